"""Columns that hold the same labels under other names, such as a code and what it stands for."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from skcausalmiss._data.relations import TOLERANCE, Recoding
from skcausalmiss._data.scales import NominalScale, Scale

# Shared rows beyond two for each label, so that nothing matches by chance.
_SPARE_ROWS = 6
# Spread rows that tell nearly all pairs apart, and those that do so where most cells are gaps.
_FEW_ROWS, _MORE_ROWS = 50, 2000


def find_recodings(
    values: np.ndarray, columns: Sequence[int], scales: Sequence[Scale], keep: Collection[int]
) -> list[Recoding]:
    """Find the copies among the nominal and ordinal `columns`, which are in canonical order.

    A column in `keep` stays, or else a nominal one, or else the one with fewer gaps. Numbers that
    are linear in each other are left to the search for linear relations.
    """
    nominal = {j for j in columns if isinstance(scales[j], NominalScale)}
    sizes = {j: size for j in columns if (size := sum(map(len, scales[j].levels))) > 2}
    gaps = {j: np.count_nonzero(np.isnan(values[:, j])) for j in sizes}
    ranked = sorted(sizes, key=lambda j: (j not in keep, j not in nominal, gaps[j]))
    few, more = (values[:: max(1, len(values) // n)] for n in (_FEW_ROWS, _MORE_ROWS))
    cells = {j: few[:, j].tolist() for j in ranked}
    found: dict[int, Recoding] = {}
    for source, target in combinations(ranked, 2):
        if sizes[source] != sizes[target] or source in found or target in found:
            continue
        seen = set(zip(cells[source], cells[target], strict=True))
        if sum(not math.isnan(a + b) for a, b in seen) > sizes[source]:
            continue
        if len(np.unique(_shared(more, source, target))) > sizes[source]:
            continue
        pairs = _one_to_one(_shared(values, source, target), sizes[source])
        if pairs is not None and ({source, target} & nominal or not _is_linear(pairs)):
            found[target] = Recoding(target, np.array([source]), np.ones(1), 0.0, pairs)
    return list(found.values())


def _shared(values: np.ndarray, first: int, second: int) -> np.ndarray:
    """Return the rows in which two columns are known, as complex numbers."""
    both = values[:, first] + 1j * values[:, second]
    return both[~np.isnan(both)]


def _one_to_one(both: np.ndarray, size: int) -> np.ndarray | None:
    """Return the pairs of values, if each of the `size` values of a column has one partner."""
    pairs = np.unique(both)
    is_one_to_one = len(pairs) == len(set(pairs.real)) == len(set(pairs.imag)) == size
    is_sure = len(both) >= 2 * size + _SPARE_ROWS
    return np.array([pairs.real, pairs.imag]) if is_one_to_one and is_sure else None


def _is_linear(pairs: np.ndarray) -> bool:
    first, second = (pairs - pairs[:, :1]) / (pairs[:, -1:] - pairs[:, :1])
    return bool(np.abs(first - second).max() < TOLERANCE)
