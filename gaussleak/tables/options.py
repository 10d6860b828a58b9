"""The choices that settle how a file is read."""

from collections.abc import Collection
from dataclasses import dataclass

from gaussleak.inputs import checks
from gaussleak.inputs.spelling import tidy
from gaussleak.tables.cells import MISSING


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`. The `unparsed` columns stay as the file stores them, text or not."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    text: Collection[str] = ()
    header: bool | None = None
    names: Collection[str] = ()
    quotes: bool | None = None
    date_order: str | None = None
    sheet: str | None = None
    unparsed: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "not_missing", "text", "names"):
            texts = getattr(self, name)
            object.__setattr__(self, name, [texts] if isinstance(texts, str) else [*map(str, texts)])
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(
                f"separator must be one character, and no quote or line break, got {self.separator!r}"
            )
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, [".", ","])
        if self.date_order is not None:
            checks.choice("date_order", self.date_order, ["dmy", "mdy", "ymd"])
        if self.header is not None and not isinstance(self.header, bool):
            raise ValueError(f"header must be True, False or None, got {self.header!r}")

    @property
    def missing_texts(self) -> set[str]:
        return {*MISSING, *self.missing} - {*self.not_missing}


def is_listed(name: str, names: Collection[str]) -> bool:
    """Whether a name is among those that a user typed, whatever their letter case and spaces."""
    return tidy(name).casefold() in {tidy(other).casefold() for other in names}
