"""The examples in the README and the docs run as shown, and the site builds."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import gaussleak as gl
from gaussleak.cli import main

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```(pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_commands(block):
    for command, *shown in (step.split("\n", 1) for step in block.replace("\\\n", "").split("$ ")[1:]):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "gaussleak", "other commands belong in a sh block"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        expected = "".join(shown).strip()
        assert (result.exit_code != 0) == ("Error:" in expected), result.output
        printed = (result.stderr if result.exit_code else result.stdout).strip()
        assert not expected or doctest.OutputChecker().check_output(expected, printed, FLAGS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "console":
            run_commands(block)
            continue
        example = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
        assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
        names = example.globs


def test_the_site_builds_without_warnings(tmp_path):
    build = [sys.executable, "-m", "sphinx", "-W", "--quiet", ROOT / "docs", tmp_path]
    result = subprocess.run(build, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    api = (tmp_path / "api.html").read_text("utf-8")
    assert [name for name in gl.__all__ if f"gaussleak.{name}" not in api] == []


def test_every_command_and_option_is_documented():
    page = (ROOT / "docs" / "cli.md").read_text("utf-8")
    for name, command in main.commands.items():
        options = [max(option.opts, key=len) for option in command.params if option.opts[0].startswith("-")]
        assert [word for word in [f"gaussleak {name}", *options] if word not in page] == []
