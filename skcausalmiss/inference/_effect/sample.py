"""The rows that an effect is estimated from, with their survey weights and clusters."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skcausalmiss._data import Data
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._indices import Indices, marked
from skcausalmiss._torch import Random

MIN_CLUSTERS = 6  # with fewer, not even a sign test on the clusters can reach 5%


@dataclass(frozen=True)
class Sample:
    """Rows that are not empty and have some weight.

    Attributes
    ----------
    weights : ndarray
        Their sum is 1.
    clusters : ndarray
        Numbered from 0. Without ``groups`` each row is one.
    n_errors : ndarray
        How many cells of each node the fit took for gross errors. They count as unknown.
    """

    data: Data
    weights: np.ndarray
    clusters: Indices
    n_errors: np.ndarray

    @classmethod
    def of(
        cls, estimator: BaseDiscovery, X: Any, sample_weight: Any, groups: Any, random: Random
    ) -> Self:
        """Read a table as the fit read its own."""
        values = estimator._schema.read(estimator, X)
        weights, clusters = _weights(sample_weight, len(values)), _clusters(groups, len(values))
        rows = marked(~np.isnan(values).all(axis=1) & (weights > 0))
        if not len(rows):
            raise ValueError("X has no row with an observed value and a sample_weight above zero.")
        rows = random.numpy.permutation(rows)  # the engine takes the first rows for a fair sample
        values, clusters = values[rows], pd.factorize(clusters[rows])[0]
        if groups is not None and clusters.max() + 1 < MIN_CLUSTERS:
            raise ValueError(
                f"groups has {clusters.max() + 1} cluster(s), and an error among clusters needs at "
                f"least {MIN_CLUSTERS}. Pass smaller clusters, or leave out groups and adjust for "
                "the cluster as a column of X."
            )
        data = replace(
            estimator._as_fitted(values),
            # Clusters already allow for rows that are copies of each other.
            row_weight=estimator._row_weight if groups is None else 1.0,
        )
        n_errors = (data.unknown & ~data.missing).sum(dim=0).numpy()
        return cls(data, weights[rows] / weights[rows].sum(), clusters, n_errors)

    @property
    def n_clusters(self) -> int:
        """The number of independent units."""
        return int(self.clusters.max()) + 1

    @property
    def is_clustered(self) -> bool:
        """Whether any rows share a cluster."""
        return self.n_clusters < len(self.clusters)

    @property
    def is_weighted(self) -> bool:
        """Whether the weights differ."""
        return not np.allclose(self.weights, self.weights[0], rtol=1e-9, atol=0)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted sum of each cluster's values, along the last axis."""
        weighted = values * self.weights
        if not self.is_clustered:
            return weighted
        return np.apply_along_axis(lambda row: np.bincount(self.clusters, row), -1, weighted)


def _for_each_row(given: Any, parameter: str, n_rows: int) -> np.ndarray:
    cells = np.asarray(given)
    if cells.shape != (n_rows,):
        raise ValueError(
            f"{parameter} needs one value for each of the {n_rows} rows of X, but has the shape "
            f"{cells.shape}. For a column of a frame, pass the column itself and not its name."
        )
    if n_gaps := pd.isna(cells).sum():
        raise ValueError(
            f"{parameter} is missing in {n_gaps} row(s). Fill them in, or drop them from X too."
        )
    return cells


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    cells = _for_each_row(sample_weight, "sample_weight", n_rows)
    weights = pd.to_numeric(cells, errors="coerce").astype(float)
    if n_bad := np.count_nonzero(~np.isfinite(weights) | (weights < 0)):
        raise ValueError(
            f"sample_weight is negative, infinite or not a number in {n_bad} row(s). Pass how many "
            "members of the population each row stands for, or 0 to leave a row out."
        )
    return weights


def _clusters(groups: Any, n_rows: int) -> Indices:
    if groups is None:
        return np.arange(n_rows)
    return pd.factorize(_for_each_row(groups, "groups", n_rows))[0]
