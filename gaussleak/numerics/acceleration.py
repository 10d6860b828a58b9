"""Summing alternating series quickly (Cohen, Rodriguez Villegas and Zagier, 2000)."""

import functools
import itertools
import math

# Each further term divides the error by 3 + √8.
DIGITS_PER_TERM = math.log10(3 + math.sqrt(8))


@functools.lru_cache(maxsize=32)
def tapering_weights(terms: int) -> tuple[tuple[int, ...], int]:
    """Numerators, and their common denominator d, of the weights for the first `terms` terms of a series.

    If the terms alternate and their sizes are the moments of a positive measure on [0, 1], the weighted sum
    is within 1/d of the whole series, relative to its first term.
    """
    chebyshev = [terms * math.comb(terms + j, 2 * j) * 4**j // (terms + j) for j in range(terms + 1)]
    denominator = sum(chebyshev)
    return tuple(denominator - head for head in itertools.accumulate(chebyshev[:-1])), denominator
