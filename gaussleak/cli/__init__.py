"""The `gaussleak` command."""

import importlib.util

import click

from gaussleak.cli.common import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gaussleak")
def main() -> None:
    """Release data while hiding a private label, within a distortion budget."""


for module, names in {"gaussian": ["optimal", "curve"], "audit": ["audit"], "release": ["release", "apply"]}.items():
    if importlib.util.find_spec(f"gaussleak.cli.{module}"):
        for name in names:
            main.add_command(getattr(importlib.import_module(f"gaussleak.cli.{module}"), name))
