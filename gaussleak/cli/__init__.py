"""The `gaussleak` command."""

import click

from gaussleak.cli import audit, gaussian, release, transformer
from gaussleak.cli.common import Commands


@click.group(
    cls=Commands,
    commands=[
        gaussian.optimal,
        gaussian.curve,
        audit.audit,
        release.release,
        transformer.fit,
        transformer.apply,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="gaussleak")
def main() -> None:
    """Release data while hiding a private label, within a distortion budget."""
