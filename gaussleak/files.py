"""Writing files whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

# By default these end a process at once, with no chance to tidy up.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Each scratch folder in use, and the process that made it.
_folders: dict[Path, int] = {}


@contextmanager
def replacing(path: str | Path, *, owner_only: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same file name, and move it onto `path` only if the block succeeds.

    Nobody else can open the scratch path. With `owner_only`, that stays so for the finished file.
    """
    with replacing_all([Path(path)]) as (scratch,):
        yield scratch
        if owner_only:
            scratch.chmod(0o600)


@contextmanager
def replacing_all(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Like `replacing`, for files that take their places together. SIGTERM leaves no scratch file."""
    with ExitStack() as stack:
        unhandled = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]
        stack.enter_context(_handling(unhandled, _tidy_and_end))
        scratches = [stack.enter_context(_scratch(path)) for path in paths]
        yield scratches
        # A signal between two of the moves would leave new files beside old ones, so it has to wait.
        waiting: list[int] = []
        with _handling([signal.SIGINT, *_ENDINGS], lambda number, _: waiting.append(number)):
            for scratch, path in zip(scratches, paths, strict=True):
                if path.exists():  # whoever could not read the old file cannot read the new one
                    scratch.chmod(scratch.stat().st_mode & (path.stat().st_mode | 0o700))
                scratch.replace(path)
        for number in waiting:
            signal.raise_signal(number)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"cannot write {path}: it exists and is not a regular file")
    # The name is on record before the folder exists, since a signal can come at any moment.
    folder = path.absolute().with_name(f".partial-{os.urandom(8).hex()}")
    _folders[folder] = os.getpid()
    try:
        folder.mkdir(mode=0o700)
        yield folder / path.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        del _folders[folder]


@contextmanager
def _handling(numbers: list[signal.Signals], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle these signals for a while. Python lets only the main thread do so."""
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not None:  # None is a handler from outside Python
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _tidy_and_end(number: int, _: Any) -> None:
    for folder, process in list(_folders.items()):
        if process == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container ignores the signal
