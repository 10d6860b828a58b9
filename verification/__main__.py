"""`python -m verification` prints the tables of docs/papers.md."""

import click

from verification import tables


@click.command()
@click.option("--full", is_flag=True, help="Give every claim's finding, functions and test.")
def main(full):
    """Print the verdicts as Markdown."""
    click.echo(tables.full() if full else tables.brief())


main()
