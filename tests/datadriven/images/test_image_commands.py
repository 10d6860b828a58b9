from functools import partial

import pandas as pd
import pytest
from click.testing import CliRunner

from datadriven.__main__ import main
from datadriven.images import attackers, load
from datadriven.images.data import read_mnist
from gaussleak.auditing import default_attackers


@pytest.fixture(autouse=True)
def _few_attackers(monkeypatch):
    """The audit's other attackers have their own tests."""
    linear = {"linear": default_attackers([[0]])["linear"]}
    monkeypatch.setattr(attackers.gl, "audit", partial(attackers.gl.audit, attackers=linear))
    monkeypatch.setattr(attackers, "RATES", (3e-3,))
    monkeypatch.setattr(attackers, "PROGRESS", 1)


def invoke(command, data, out, options=""):
    return CliRunner().invoke(main, [command, "--data", str(data), "--out", str(out), *options.split()])


def run(command, data, out, options):
    result = invoke(command, data, out, options)
    assert result.exit_code == 0, result.output
    return pd.read_csv(out / "results.csv", index_col="model")


def test_mnist_hides_the_digit_where_noise_does_not_and_resumes(mnist_folder, tmp_path, monkeypatch, seed):
    options = f"--budget 2.5 --seed {seed}"
    table = run("mnist", mnist_folder, tmp_path, options)
    learned = table.loc["local-barycentre"]
    assert learned.accuracy < 0.75 < 0.9 < min(table.accuracy[["raw", "noise"]])
    assert ((table.low <= table.accuracy) & (table.accuracy <= table.high)).all()
    assert "balanced groups" in table.index
    assert {path.name for path in tmp_path.glob("*.png")} == {"tradeoff.png", "images-local-barycentre.png"}

    x, c, _ = read_mnist(mnist_folder).split(seed).test
    privatizer = load(tmp_path / learned.file)
    errors = (privatizer.privatize(x, c, rng=seed) - x.numpy()) ** 2
    assert errors.sum() / len(x) == pytest.approx(privatizer.distortion, rel=1e-4)
    assert privatizer.distortion == pytest.approx(learned.distortion, rel=1e-3)

    monkeypatch.delattr(attackers, "NetworkAttacker")
    pd.testing.assert_frame_equal(run("mnist", mnist_folder, tmp_path, options), table)


def test_a_preset_runs_under_each_loss_and_order(mnist_folder, tmp_path):
    options = "--model paper-mnist --loss sibson --loss mutual_information --alpha 2 --alpha inf"
    schedule = "--budget 9 --rounds 2 --batch 16 --adversary-steps 2 --no-baselines --code-only --narrower 4"
    table = run("mnist", mnist_folder, tmp_path, f"{options} {schedule}")
    assert list(table.index.str.removeprefix("paper-mnist ")) == [
        "sibson 2",
        "sibson inf",
        "mutual_information",
    ]
    biases = [
        load(tmp_path / file).modules.get_parameter("privatizer.encoder.head.3.bias") for file in table.file
    ]
    assert len({tuple(bias.tolist()) for bias in biases}) == 3
    assert (table.released == "Z").all()


def test_ferg_keeps_the_expression_and_hides_the_name(ferg_folder, tmp_path, seed):
    table = run("ferg", ferg_folder, tmp_path, f"--budget 0.05 --no-baselines --seed {seed} --seeds 5")
    assert (table.released == "Z").all()
    (means,) = pd.read_csv(tmp_path / "summary.csv").itertuples()
    assert means.seeds == 5
    assert means.accuracy == pytest.approx(table.accuracy.mean(), abs=1e-3)
    assert means.low < means.accuracy < 0.75
    assert means.public_accuracy > 0.9


def test_genki_keeps_the_smile_hides_gender_and_draws_what_changes(genki_file, tmp_path, seed):
    row = run("genki", genki_file, tmp_path, f"--budget 1.2 --no-baselines --seed {seed}").loc["barycentre"]
    assert row.public_accuracy > 0.9
    assert row.accuracy < 0.75
    assert {path.stem for path in tmp_path.glob("*-*.png")} == {
        f"{kind}-barycentre" for kind in ("images", "changes", "mistakes")
    }


def test_other_data_in_the_same_folder_is_run_afresh(faces_file, ferg_folder, tmp_path):
    first = run("ferg", faces_file, tmp_path, "--public pose --budget 0.3 --no-baselines")
    second = run("ferg", ferg_folder, tmp_path, "--budget 0.3 --no-baselines")
    assert (first.chance.item(), second.chance.item()) == (0.25, 0.5)


@pytest.mark.parametrize(
    ("command", "data", "options", "message"),
    [
        ("mnist", "tmp_path", "", "holds neither train-images"),
        ("mnist", "mnist_folder", "--budget nan", "--budget must be finite and above 0"),
        ("mnist", "mnist_folder", "--rounds 5", "name a paper's model"),
        ("genki", "genki_file", "--model fnnp --alpha 3", "--alpha needs --loss sibson"),
        ("genki", "faces_file", "", "must be a MATLAB file"),
        ("ferg", "tmp_path", "", "holds no faces"),
        ("ferg", "faces_file", "", "identity and expression"),
        ("ferg", "genki_file", "", "or an .npz file"),
        ("ferg", "faces_file", "--model bottleneck", "--variant task has the models"),
    ],
)
@pytest.mark.parametrize("seed", [0])
def test_bad_input_gets_a_message_and_writes_nothing(
    request, tmp_path, command, data, options, message, seed
):
    result = invoke(command, request.getfixturevalue(data), tmp_path / "out", options)
    assert result.exit_code
    assert message in result.output
    assert not (tmp_path / "out").exists()
