"""Writing a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | Path, *, owner_only: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same file name, and move it onto `path` only if the block succeeds.

    Nobody else can open the scratch path. With `owner_only`, that stays so for the finished file.
    """
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"cannot write {path}: it exists and is not a regular file")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if owner_only:
            scratch.chmod(0o600)
        scratch.replace(path)
