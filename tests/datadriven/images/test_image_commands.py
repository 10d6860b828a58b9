import pandas as pd
import pytest
from click.testing import CliRunner

from datadriven.__main__ import main
from datadriven.images import attackers, load
from datadriven.images.data import read_mnist


@pytest.fixture(autouse=True)
def few_attackers(monkeypatch):
    """The audit's other attackers have their own tests."""
    linear = attackers.default_attackers([[0]])["linear"]
    monkeypatch.setattr(attackers, "default_attackers", lambda z: {"linear": linear})
    monkeypatch.setattr(attackers, "RATES", (3e-3,))
    monkeypatch.setattr(attackers, "PROGRESS", 1)


def invoke(command, data, out, options=""):
    return CliRunner().invoke(main, [command, "--data", str(data), "--out", str(out), *options.split()])


def run(command, data, out, options):
    result = invoke(command, data, out, options)
    assert result.exit_code == 0, result.output
    return pd.read_csv(out / "results.csv", index_col="model")


def test_mnist_beats_the_baselines_and_resumes(mnist_folder, tmp_path, monkeypatch):
    table = run("mnist", mnist_folder, tmp_path, "--budget 2")
    assert table.accuracy["raw"] > 0.9
    assert table.accuracy["bottleneck"] < min(table.accuracy[["noise", "mean image"]])
    assert ((table.low <= table.accuracy) & (table.accuracy <= table.high)).all()
    assert {path.name for path in tmp_path.glob("*.png")} == {"tradeoff.png", "images-bottleneck.png"}

    x, c, _ = read_mnist(mnist_folder).test
    z = load(tmp_path / table.file["bottleneck"]).privatize(x, c, rng=0)
    assert ((z - x.numpy()) ** 2).sum() / len(x) == pytest.approx(table.distortion["bottleneck"], rel=0.15)

    monkeypatch.delattr(attackers, "Network")
    pd.testing.assert_frame_equal(run("mnist", mnist_folder, tmp_path, "--budget 2"), table)


def test_a_preset_runs_under_each_loss_and_order(mnist_folder, tmp_path):
    options = "--model paper-mnist --loss sibson --loss mutual_information --alpha 2 --alpha inf"
    schedule = "--budget 9 --rounds 2 --batch 16 --adversary-steps 2 --no-baselines"
    table = run("mnist", mnist_folder, tmp_path, f"{options} {schedule}")
    assert list(table.index.str.removeprefix("paper-mnist ")) == [
        "sibson 2",
        "sibson inf",
        "mutual_information",
    ]
    biases = [load(tmp_path / file).get_parameter("encoder.head.3.bias") for file in table.file]
    assert len({tuple(bias.tolist()) for bias in biases}) == 3
    assert table.code_accuracy.notna().all()


def test_ferg_keeps_the_expression_and_hides_the_name(ferg_folder, tmp_path):
    row = run("ferg", ferg_folder, tmp_path, "--budget 0.05 --no-baselines").loc["task-code"]
    assert row.released == "Z"
    assert row.public_accuracy > 0.9
    assert row.low < row.chance


def test_genki_keeps_the_smile_hides_gender_and_draws_what_changes(genki_file, tmp_path):
    row = run("genki", genki_file, tmp_path, "--budget 1.2 --no-baselines").loc["barycentre"]
    assert row.public_accuracy > 0.9
    assert row.accuracy < 0.65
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
def test_bad_input_gets_a_message_and_writes_nothing(request, tmp_path, command, data, options, message):
    result = invoke(command, request.getfixturevalue(data), tmp_path / "out", options)
    assert result.exit_code
    assert message in result.output
    assert not (tmp_path / "out").exists()
