"""Texts that may be one value typed in several ways, such as Yes, yes and YES."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def tidy(text: object) -> str:
    """Text with single spaces between its words, and its accents in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split())


def variants(column: pd.Series, known: Collection[str | None] = ()) -> dict[str, str]:
    """The usual spelling of each text that differs from it only in letter case, or by a closing full stop.

    A spelling in `known` is usual; otherwise the most common one is. A pandas categorical has no variants,
    since its categories are declared.
    """
    if column.dtype.name == "category" or column.dtype.kind not in "OU":
        return {}
    usual = {_loosely(text): text for text in reversed(list(known)) if text is not None}
    found = {}
    for text in column.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        if not isinstance(text, str) or (plain := tidy(text)) in known:
            continue
        if (spelling := usual.setdefault(_loosely(plain), plain)) != plain:
            found[text] = spelling
    return found


def check_spelling(column: pd.Series, name: str) -> None:
    """Refuse variants, which may be one value (Male, male) or two (AA, Aa)."""
    if found := variants(column):
        row = np.argmax(column.isin(found).to_numpy(bool)) + 1
        raise ValueError(
            f"{name} has values that differ only in letter case or by a full stop; row {row} has a less "
            "usual spelling. If they mean the same, spell them alike (--case merge). If not, make the column "
            "a pandas categorical (--case keep)."
        )


def check_known_spelling(column: pd.Series, name: str, known: Collection[str | None]) -> None:
    """Refuse variants of the `known` texts, which a fitted mechanism would not recognise."""
    if found := [text for text, usual in variants(column, known).items() if usual in known]:
        row = np.argmax(column.isin(found).to_numpy(bool)) + 1
        raise ValueError(
            f"{name} has a value in row {row} that was not fitted, but differs from a fitted one only in "
            "letter case or by a full stop. Spell it as it was fitted (--case merge). If it means something "
            "else, fit again on rows that have both, and make the column a pandas categorical both there and "
            "here (--case keep)."
        )


def has_variants(texts: Collection[str]) -> bool:
    """Whether any two of these different texts may be one value."""
    return len(set(map(_loosely, texts))) < len(texts)


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".") or text
