"""The report for a privacy officer: one page, with no script and nothing to fetch."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from datetime import UTC, datetime
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from gaussleak.files import replacing
from gaussleak.inputs.arrays import rounded_up
from gaussleak.releasing import summary
from gaussleak.releasing.distributions import Bin
from gaussleak.releasing.findings import Findings


def write_report(
    found: Findings,
    plots: dict[Hashable, list[Bin]],
    settings: dict[str, Any],
    table: pd.DataFrame,
    files: list[Path],
    path: Path,
) -> None:
    if any(path.exists() and path.samefile(file) for file in files):
        raise ValueError(f"cannot write {path}: it is one of the files that the report describes")
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(source).render(
        found=found,
        summary=summary,
        rounded_up=rounded_up,
        plots=plots,
        settings=dict(_settings(found, settings)),
        hashes=list(_hashes(files, table)),
        version=metadata.version("gaussleak"),
        date=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def _settings(found: Findings, given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Never the seed."""
    settings = {
        "Private columns": list(found.certificates),
        "Identifier, passed untouched": found.id,
        "Kept untouched": found.kept,
        "Dropped": found.dropped,
        "Person column": found.person,
        "Least group size": found.group_size,
        "Limit on balanced accuracy": given["max_balanced_accuracy"],
        "Distortion budget": given["budget"],
        "Bands": given["bands"],
        "Weights": None if given["weights"] is None else dict(given["weights"]),
    }
    for name, value in settings.items():
        if isinstance(value, Mapping):
            value = [f"{column}: {setting}" for column, setting in value.items()]
        yield (
            name,
            "none"
            if value is None or value == []
            else ", ".join(map(str, value if isinstance(value, list) else [value])),
        )


def _hashes(files: list[Path], table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for file in files:
        for part in sorted(filter(Path.is_file, file.rglob("*"))) if file.is_dir() else [file]:
            with part.open("rb") as content:
                yield str(part.relative_to(file.parent)), hashlib.file_digest(content, "sha256").hexdigest()
    if not files:
        text = table.to_csv(index=False, lineterminator="\n")
        yield (
            "The released table, as pandas writes CSV with no index",
            hashlib.sha256(text.encode()).hexdigest(),
        )
