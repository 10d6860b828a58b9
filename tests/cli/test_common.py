"""What all commands share, tried on a command that only reads and writes."""

import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import gaussleak as gl
from gaussleak.cli import main
from gaussleak.cli.common import Commands
from gaussleak.cli.outputs import drafting, output_option
from gaussleak.cli.tables import drop_option, file_argument, load_table, private_option, reading_options

PEOPLE = "Survey\n\nName;Sex;race;age;seen\nAda;f;a;31;31.01.2024\n;;;;\nADA;m;b;58;02.04.2024\n"


@click.command()
@file_argument
@private_option
@drop_option
@output_option
@reading_options
def copy(output, **source):
    with drafting([source["file"]], output) as drafts:
        table, private, dropped = load_table(**source)
        gl.write_table(table, drafts[output])
    click.echo(f"{private} {dropped}")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words, text=PEOPLE: CliRunner().invoke(Commands(commands=[copy]), f"copy {words}", text)


def test_a_command_says_how_it_read_standard_input(run):
    result = run("- --private sex --drop name -o out.csv")
    assert result.stderr == (
        "Read standard input: 2 rows, 5 columns (2 text, 1 left as stored, 1 numeric, 1 date or time); "
        "skipped 1 title row; skipped 2 empty rows.\n"
    )


@pytest.mark.parametrize("words", ["--private sex --private RACE", "--private sex,race --private Sex"])
def test_every_private_column_counts(run, words):
    assert run(f"- {words} --drop name,sex --case merge -o out.csv").stdout == "['Sex', 'race'] ['Name']\n"
    assert gl.read_table("out.csv").Name.tolist() == ["Ada", "ADA"]


def test_a_file_without_a_header_is_not_quoted_and_can_be_named(run):
    rows = "172.9,male\n167.8,female\n188.2,male\n"
    for private in ("sex", "male"):
        result = run(f"- --private {private} -o out.csv", rows)
        assert (result.exit_code, "172" in result.output, "male" in result.output) == (1, False, False)
    assert run("- --names height,sex --private sex -o out.csv", rows).exit_code == 0
    assert gl.read_table("out.csv").height.tolist() == [172.9, 167.8, 188.2]


def test_nothing_is_written_into_the_folder_that_is_read(run):
    assert "in the folder that is read" in run(". --private sex -o out.parquet").stderr


SINGLE = [
    (name, option)
    for name, command in main.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not option.multiple
]


@pytest.mark.parametrize(("name", "option"), SINGLE)
def test_no_option_drops_a_second_value(name, option):
    value = [] if option.is_flag else ["1"] * option.nargs
    words = [name, option.opts[0], *value, (option.secondary_opts or option.opts)[-1], *value]
    result = CliRunner().invoke(main, words)
    assert (result.exit_code, "more than once" in result.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_console_that_is_not_utf8_gets_the_whole_summary(encoding):
    script = """
import click
from gaussleak.cli.common import Commands
Commands(commands=[click.Command("show", callback=lambda: click.echo("\\u8eab\\u9577 0.51"))])(["show"])
"""
    environment = {**os.environ, "PYTHONIOENCODING": encoding}
    assert b" 0.51" in subprocess.check_output([sys.executable, "-c", script], env=environment)
