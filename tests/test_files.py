import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gaussleak.files import replacing, replacing_all


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, OSError])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, interruption):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise interruption

    with pytest.raises(interruption):
        write()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match="absent does not exist"),
        replacing(tmp_path / "absent" / "out.csv"),
    ):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_end_leaves_the_old_file_and_nothing_else(tmp_path, ending):
    path = tmp_path / "out.csv"
    path.write_text("old")
    script = f"""
import signal, sys
from gaussleak.files import replacing, replacing_all
signal.signal(signal.{ending}, signal.SIG_DFL)
with replacing(sys.argv[1]) as outer, replacing(outer) as inner:
    inner.write_text("raw rows")
    signal.raise_signal(signal.{ending})
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -getattr(signal, ending)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_files_take_their_places_together_despite_an_interruption(tmp_path, monkeypatch):
    def write():
        with replacing_all([tmp_path / "a", tmp_path / "b"]) as scratches:
            for scratch in scratches:
                scratch.write_text("new")

    move, handler = Path.replace, signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(Path, "replace", lambda *paths: (move(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new", "new"]
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_file_for_its_owner_is_never_open_to_others(tmp_path):
    for owner_only in (True, False):  # the second replaces the first
        with replacing(tmp_path / "secret", owner_only=owner_only) as scratch:
            scratch.write_text("x")
            assert scratch.parent.stat().st_mode & 0o077 == 0
        assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
