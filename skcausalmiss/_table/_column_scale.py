"""The mean and the signed standard deviation by which one column is standardised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcausalmiss._table._canonical import canonical_sign


@dataclass(frozen=True)
class ColumnScale:
    """A column's mean and signed sd, and its two values if it is binary."""

    centre: float
    scale: float = 1.0
    pair: tuple[float, float] | None = None

    @classmethod
    def of(cls, column: np.ndarray, errors: np.ndarray) -> Self:
        """Measure the observed cells that are not `errors`."""
        x = np.ascontiguousarray(column)
        x = x.compress(~(np.isnan(x) | errors))
        if not len(x):
            return cls(0.0)
        low, high = x.min(), x.max()
        if low == high:
            return cls(low)
        pair = (low, high) if ((x == low) | (x == high)).all() else None
        # On [0, 1], neither a huge mean nor a huge or tiny unit costs precision.
        unit = (x - low) / (high - low)
        mean = unit.mean()
        unit -= mean
        sd = np.sqrt(unit @ unit / len(x))
        return cls(low + mean * (high - low), canonical_sign(unit / sd) * sd * (high - low), pair)

    def snap(self, x: np.ndarray) -> np.ndarray:
        """Move each value of a binary column to the nearer of its two."""
        if self.pair is None:
            return x
        low, high = self.pair
        return np.where(x - low > high - x, high, low)
