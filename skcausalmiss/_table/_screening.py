"""Columns that cannot be modelled, judged one at a time: empty, constant, scarce or ID-like."""

from collections.abc import Collection, Sequence

import numpy as np

from skcausalmiss._table._profile import Profile

_FEWEST_CELLS = 10
# A measurement on a grid has about one tie for every two adjacent pairs, so that this many pairs
# and no tie come by chance less than once in 3,000 columns.
_FEWEST_ADJACENT = 20

EMPTY = "no value is observed"
CONSTANT = "the values are constant"
SCARCE = "too few values are observed"
IDENTIFIER = (
    "the values number the rows, like an ID (if they are a real variable, such as time, require "
    "one of its edges in `knowledge`)"
)


def screen(
    sample: np.ndarray, profiles: Sequence[Profile], n_rows: int, keep: Collection[int]
) -> dict[int, str]:
    """Return the reason for each column that has to be set aside, and refuse too wide a table."""
    reasons = {}
    for j, profile in enumerate(profiles):
        if profile.n_distinct < 2:
            reasons[j] = CONSTANT if profile.count else EMPTY
        elif profile.count < min(_FEWEST_CELLS, n_rows / 2):
            reasons[j] = SCARCE
    usable = [j for j in range(len(profiles)) if j not in reasons]
    numbering = [j for j in usable if _numbers_the_rows(sample, j, profiles[j])]
    if len(numbering) > max(1, len(usable) / 2):  # a table of ranks
        numbering = [j for j in numbering if _is_monotone(sample[:, j])]
    reasons |= {j: IDENTIFIER for j in numbering if j not in keep}
    if (n_columns := len(profiles) - len(reasons)) > n_rows:
        raise ValueError(
            f"X has more columns ({n_columns}) than rows with an observed value ({n_rows}), too "
            "few to find a graph. Select fewer columns, or transpose X if its rows are variables."
        )
    return reasons


def _numbers_the_rows(sample: np.ndarray, j: int, profile: Profile) -> bool:
    """Tell whether values crowd a grid, and yet two rows share one only if they are copies.

    That holds of an ID in any unit, in a fold and in a resample, which has 63% distinct rows.
    """
    if profile.n_adjacent < _FEWEST_ADJACENT or profile.n_distinct < profile.count / 2:
        return False
    rows = sample[np.argsort(sample[:, j])]
    tied = rows[1:, j] == rows[:-1, j]
    return np.array_equal(rows[1:][tied], rows[:-1][tied], equal_nan=True)


def _is_monotone(column: np.ndarray) -> bool:
    steps = np.diff(column[~np.isnan(column)])
    return bool((steps >= 0).all() or (steps <= 0).all())
