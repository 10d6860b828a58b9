"""Sweeps that run on any joblib backend, and resume where they were stopped."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import joblib
from tqdm.auto import tqdm

from gaussleak.files import replacing

VERSION = 1


def sweep(
    run: Callable[..., Any],
    points: Iterable[Mapping[str, Any]],
    folder: str | Path,
    *,
    jobs: int | None = None,
    progress: bool = True,
) -> list[Any]:
    """`[run(**point) for point in points]`, through joblib. Points and results are JSON values.

    Each result is written to `folder` as it arrives, and a point found there is not run again. A point is
    known by the function's name and its arguments, so put in it everything that the result depends on. Only
    the calling process touches the folder: the workers of a cluster need no shared disk.

    Parameters
    ----------
    run : callable
        The function to call.
    points : iterable of dict
        The keyword arguments of each call.
    folder : str or Path
        Where the results are kept.
    jobs : int, optional
        joblib's `n_jobs`. By default it follows `joblib.parallel_config`, as the backend does.
    progress : bool
        Whether to show progress on a terminal.

    Returns
    -------
    list
        The results, in the order of the points.

    Examples
    --------
    >>> import datadriven
    >>> def square(number):
    ...     return number**2
    >>> datadriven.sweep(square, [{"number": 2}, {"number": 3}], "results")
    [4, 9]
    """
    points, name = list(points), getattr(run, "func", run).__qualname__
    Path(folder).mkdir(parents=True, exist_ok=True)
    keys = (json.dumps([VERSION, name, point], sort_keys=True).encode() for point in points)
    paths = [Path(folder, f"{hashlib.sha256(key).hexdigest()[:20]}.json") for key in keys]
    waiting = {path: point for path, point in zip(paths, points, strict=True) if not path.exists()}
    arrivals = _arrivals([joblib.delayed(_tagged)(path, run, point) for path, point in waiting.items()], jobs)
    for path, result in tqdm(arrivals, "Sweep", len(waiting), unit="point", disable=not progress or None):
        with replacing(path) as scratch:
            scratch.write_text(json.dumps({"version": VERSION, "point": waiting[path], "result": result}))
    return [_result(path) for path in paths]


def _arrivals(calls: list[Any], jobs: int | None) -> Iterator[Any]:
    """The results as they are finished, or in waves on a backend that can only return a whole list."""
    try:
        parallel, wave = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1), len(calls) + 1
    except ValueError:
        parallel = joblib.Parallel(jobs, batch_size=1)
        wave = joblib.effective_n_jobs(parallel.n_jobs)
    for start in range(0, len(calls), wave):
        yield from parallel(calls[start : start + wave])


def _tagged(path: Path, run: Callable[..., Any], point: Mapping[str, Any]) -> tuple[Path, Any]:
    return path, run(**point)


def _result(path: Path) -> Any:
    try:
        return json.loads(path.read_text())["result"]
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged; delete it to run that point again") from None
