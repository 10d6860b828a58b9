"""The features that the default attackers learn from. Each function fits on rows, and returns the map."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy import sparse

from gaussleak.auditing.encoding import Matrix
from gaussleak.inputs.arrays import FloatArray, IntArray

# Data with more columns than this is wide.
WIDE = 64
# Indicators for categories: the most for one column, the fewest allowed it, and the total aimed for.
MOST_INDICATORS = 32
FEWEST_INDICATORS = 4
ALL_INDICATORS = 512
# Outliers are pulled in to this many standard deviations.
FURTHEST = 8
COMPONENTS = 40
KEPT_COLUMNS = 16
SUMMARY_ROWS = 3000
SUMMARISED_FROM = 128
# Columns whose sizes are within this factor of the median size may be the coordinates of one vector.
LIKE_SIZE = 5
MOST_WORDS = 20_000
WORDS_READ = 100

_WORD = re.compile(r"[^\W\d_]+|\d+|\S")


def standardiser(x: Matrix) -> Callable[[Matrix], np.ndarray]:
    """Centred, scaled numbers, with an indicator for each common category and each column with gaps.

    Wide data is scaled by range, which keeps a rarely lit pixel from outweighing the rest.
    """
    values = x.values
    gaps = np.isnan(values)
    with_gaps = np.flatnonzero(gaps.any(axis=0))
    # The median keeps ordinary values apart in single precision, however far an outlier lies.
    ordered = np.sort(values[:SUMMARY_ROWS], axis=0)
    middle = np.count_nonzero(~gaps[:SUMMARY_ROWS], axis=0) // 2
    centre = np.nan_to_num(ordered[middle, np.arange(x.shape[1])])
    # Working in units of the range first keeps the squares of huge values finite.
    span = np.fmax.reduce(values) / 2 - np.fmin.reduce(values) / 2
    span = np.where(span > 0, span, 1)
    spread = np.nan_to_num(ordered / span - centre / span).std(axis=0)
    if x.shape[1] > WIDE:
        spread[:] = np.sqrt(np.mean(spread**2))
    scale = span * np.where(spread > 0, spread, 1)
    most = np.clip(ALL_INDICATORS // max(1, len(x.categories)), FEWEST_INDICATORS, MOST_INDICATORS)
    found = {i: np.unique(values[~gaps[:, i], i], return_counts=True) for i in x.categories}
    common = {i: ranks[np.argsort(-counts, kind="stable")[:most]] for i, (ranks, counts) in found.items()}
    # Where every category has an indicator, the ranks add nothing.
    plain = [i for i in range(x.shape[1]) if i not in found or len(found[i][0]) > most]
    centre, scale = centre[plain], scale[plain]

    def standardise(x: Matrix) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (((x.cells[:, plain] if common else x.cells) - centre) / scale).astype(np.float32)
        np.clip(scaled, -FURTHEST, FURTHEST, out=scaled)
        scaled[np.isnan(scaled)] = 0
        flags = [x.cells[:, [i]] == ranks for i, ranks in common.items()]
        return np.hstack([scaled, np.isnan(x.cells[:, with_gaps]), *flags])

    return standardise


def summariser(x: Matrix, c: IntArray, rng: np.random.Generator) -> Callable[[Matrix], np.ndarray]:
    """The standardised features or, if they are many, their principal components and the most telling."""
    standardise = standardiser(x)
    if standardise(x[:1]).shape[1] < SUMMARISED_FROM:
        return standardise
    features = standardise(x[:SUMMARY_ROWS])
    centred = features - features.mean(axis=0)
    # Subspace iteration from a random start (Halko, Martinsson & Tropp, 2011).
    axes = rng.standard_normal((centred.shape[1], COMPONENTS + 10), dtype=np.float32)
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    axes = axes @ np.linalg.svd(centred @ axes, full_matrices=False)[2][:COMPONENTS].T
    kept = _most_telling(centred, c[:SUMMARY_ROWS])

    def summarise(x: Matrix) -> np.ndarray:
        features = standardise(x)
        return np.hstack([features @ axes, features[:, kept]])

    return summarise


def _most_telling(x: np.ndarray, c: IntArray) -> IntArray:
    """The centred columns whose mean or spread differs most between the classes."""
    members = (c == np.unique(c)[:, None]).astype(x.dtype)
    explained = []
    for values in (x, abs(x)):
        centred = values - values.mean(axis=0)
        between = np.sum((members @ centred) ** 2 / members.sum(axis=1, keepdims=True), axis=0)
        explained.append(between / (np.sum(centred**2, axis=0) + 1e-12))
    return np.argsort(-np.maximum(*explained), kind="stable")[:KEPT_COLUMNS]


def row_statistics(x: Matrix) -> Callable[[Matrix], Matrix]:
    """Each row's sum, lengths, spread and extremes, and its counts of zeros, of signs and of gaps.

    They are taken over all the numbers, and over those of a like size, which finds an embedding that stands
    beside an age and an income. The length is also taken with each column centred and scaled.
    """
    known = _finite(x[:SUMMARY_ROWS].numbers)
    centre, spread = known.mean(axis=0), known.std(axis=0)
    size = np.hypot(centre, spread)
    alike = (size <= LIKE_SIZE * np.median(size)) & (size >= np.median(size) / LIKE_SIZE)
    groups = [slice(None), alike] if 2 <= alike.sum() < len(alike) else [slice(None)]

    def statistics(x: Matrix) -> Matrix:
        numbers = _finite(x.numbers)
        found = [_squared_lengths((numbers - centre) / np.where(spread > 0, spread, np.inf))]
        found += [np.isnan(x.cells).sum(axis=1), (numbers == 0).sum(axis=1), (numbers < 0).sum(axis=1)]
        for part in (numbers[:, group] for group in groups):
            found += [part.sum(axis=1), _squared_lengths(part), abs(part).sum(axis=1), part.var(axis=1)]
            found += [part.min(axis=1), part.max(axis=1)]
        return Matrix(np.column_stack(found))

    return statistics


def _finite(values: FloatArray) -> FloatArray:
    """Values that can be squared twice, with zero for a missing one."""
    return np.where(np.isnan(values), 0, values.clip(-1e50, 1e50))


def _squared_lengths(values: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->i", values, values)


def _words_and_endings(text: str) -> list[str]:
    """Endings carry over to words that were never seen, such as the surnames Petrova and Ivanova."""
    words = _WORD.findall(text.casefold())[:WORDS_READ]
    return list(dict.fromkeys(words + [f"-{word[-2:]}" for word in words if len(word) > 3]))


def word_indicators(x: Matrix) -> Callable[[Matrix], sparse.csr_array]:
    """For each column of free text, an indicator of each word, ending or sign that two rows or more hold."""

    def words(x: Matrix) -> list[list[tuple[int, str]]]:
        return [
            [(i, word) for i, text in zip(x.texts, row, strict=True) for word in _words_and_endings(text)]
            for row in zip(*x.texts.values(), strict=True)
        ]

    common = Counter(word for row in words(x) for word in row).most_common(MOST_WORDS)
    places = {word: place for place, (word, count) in enumerate(common) if count > 1}

    def indicators(x: Matrix) -> sparse.csr_array:
        rows = [[places[word] for word in row if word in places] for row in words(x)]
        columns = np.array([place for row in rows for place in row], dtype=np.intp)
        starts = np.cumsum([0, *map(len, rows)]) if rows else np.zeros(len(x) + 1, dtype=np.intp)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(x), len(places)))

    return indicators
