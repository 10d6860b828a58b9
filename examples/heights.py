"""What adults' heights give away about their sex, and the best ways to hide it.

Usage: python examples/heights.py Howell1.csv [BUDGET]

Howell1.csv is Nancy Howell's census, as published with McElreath's Statistical Rethinking. The budget is a
mean squared change of height, in cm².
"""

from pathlib import Path

import click

import gaussleak as gl


@click.command(help=__doc__)
@click.argument("census", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("budget", type=click.FloatRange(min=0), default=9.0)
def main(census: Path, budget: float) -> None:
    adults = gl.read_table(census).query("age >= 18")
    model = gl.BinaryGaussian.fit(adults["height"], adults["male"])
    print(f"{len(adults)} adults (class 1 is male): {model}")
    print(f"Estimated for the raw heights: accuracy {model.map_accuracy():.4f}")
    print(f"\nUpper bounds that allow for the fit's error, at a budget of {budget:g} cm²:")
    mechanisms = {
        "best shift": gl.optimal_affine(model, budget),
        "best shift with noise": gl.optimal_noisy_affine(model, budget),
        "best of all": gl.optimal_mechanism(model, budget),
    }
    for name, mechanism in mechanisms.items():
        print(
            f"  {name}: accuracy {mechanism.map_accuracy():.4f}, "
            f"maximal leakage {mechanism.maximal_leakage():.4f} nats, "
            f"mutual information {mechanism.mutual_information():.4f} nats"
        )
        if isinstance(mechanism, gl.AffineMechanism):
            print(f"    {mechanism}")
    try:
        mechanisms["best shift"].privatize(adults["height"], adults["male"])
    except ValueError as refusal:
        print(f"\nThe recorded heights cannot be shifted safely: {refusal}")


if __name__ == "__main__":
    main()
