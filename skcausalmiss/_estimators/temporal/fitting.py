"""Run an estimator's own search on the table of a series."""

import warnings
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import torch

from skcausalmiss._data import MIN_ROWS, Schema
from skcausalmiss._data.series.grid import Grid
from skcausalmiss._data.series.lagging import Lagging, Role, with_constants_known
from skcausalmiss._data.series.trends import count_random_walks
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.temporal.constants import among_units
from skcausalmiss._estimators.temporal.graph import LaggedGraph
from skcausalmiss._estimators.temporal.rules import as_knowledge, constraints_of
from skcausalmiss._graph.lags import LaggedKnowledge
from skcausalmiss._indices import Indices, Mask
from skcausalmiss._search.structural_em import Outcome
from skcausalmiss._sem.model import Model
from skcausalmiss._sem.series.tied import SharedCells, marginal_opening
from skcausalmiss._sem.series.timeline import Series
from skcausalmiss._torch import CPU, Random, moved

FIRST_LAGS, MOST_LAGS = 4, 32  # that "auto" tries
# Between random walks, the deviance that an edge explains by chance is about this much larger.
SPURIOUS = 1.5


@dataclass(frozen=True)
class SeriesFit:
    """The model of one step, that of a unit's first steps, and what is published of them."""

    lagging: Lagging
    model: Model
    opening: Model
    graph: LaggedGraph
    outcome: Outcome


@dataclass(frozen=True)
class Study:
    """A table that has been read.

    Attributes
    ----------
    reader : estimator
        Has read the columns as if the rows were independent, and lends its search.
    is_constant : ndarray of shape (n_features,)
        The user's columns that never vary within a unit.
    shown : ndarray
        The positions of those other than the time and the unit.
    """

    reader: BaseDiscovery
    knowledge: LaggedKnowledge
    is_constant: Mask
    shown: Indices

    def is_seen(self, values: np.ndarray) -> Mask:
        """Mark the user's rows that have more than a time and a unit."""
        return np.asarray(~np.isnan(values[:, self.shown]).all(axis=1))

    def at_steps(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        """Return the user's floats in the order of the steps."""
        return with_constants_known(grid.spread(values), grid, self.is_constant)

    def series(self, fit: SeriesFit, cells: np.ndarray, grid: Grid) -> Series:
        """Return the tracks of later steps, on the device of the model."""
        tracks = fit.lagging.tracks_of(self.reader._encoding.data(cells), grid)
        return Series(fit.lagging, grid, tracks.to(fit.model.moments.mean.device))

    def fit(self, values: np.ndarray, grid: Grid, n_lags: int, random: Random) -> SeriesFit:
        """Fit the rows of ``values`` that the grid holds."""
        encoding, cells = self.reader._encoding, self.at_steps(values, grid)
        self._check_size(grid, n_lags)
        data = self.reader._as_fitted(cells)
        lagging = Lagging.of(data, grid, n_lags, self.is_constant[encoding.columns])
        series = Series(lagging, grid, lagging.tracks_of(data, grid).to(random.device))
        ties = SharedCells(series, torch.arange(len(series.steps), device=random.device), [])
        present = self.reader._constraints
        n_units = int((grid.lengths > n_lags).sum())
        constraints = constraints_of(lagging, present, self.knowledge, encoding.columns, n_units)

        searcher, table = copy(self.reader), replace(series.table(), ties=ties)
        searcher._encoding = of_nodes = lagging.encoding(encoding, lagging.tracks)
        searcher._schema = Schema([*range(len(lagging.tracks))], of_nodes._codings)
        searcher.column_kinds_ = np.array(of_nodes.kinds, dtype=object)
        if count_random_walks(data.with_nan().numpy()[:, lagging.varying], grid) > 1:
            searcher.sparsity *= SPURIOUS
        searcher.knowledge = as_knowledge(constraints)
        floats = np.column_stack(
            [cells[:, encoding.columns], series.tracks.values[:, len(data.variables) :].cpu()]
        )[lagging.places(grid, series.steps).T, lagging.tracks]
        with warnings.catch_warnings(action="ignore"):  # a learner's would be of unnamed nodes
            found = searcher._run(table, floats, constraints, random)

        graph = LaggedGraph.of(found, lagging, encoding)
        opening = marginal_opening(found.model, lagging)
        for sampler in ties.samplers:
            with torch.inference_mode():
                opening = sampler.fit_opening(found.model)
                if lagging.having(Role.CONSTANT).any():
                    known = encoding.constraints(present)
                    by_units = among_units(found.model, sampler, known, self.reader.sparsity)
                    graph = graph.with_constants(*by_units, lagging, encoding)
        models = moved((found.model, opening), random.device, CPU)
        return SeriesFit(lagging, *models, graph, found.outcome)

    def fit_any_lags(self, values: np.ndarray, grid: Grid, random: Random) -> SeriesFit:
        """Offer more lags for as long as the score takes the last, and keep those that it takes."""
        n_varying = np.count_nonzero(~self.is_constant[self.reader._encoding.columns])
        least = max([1, *(lag for lag, *_ in self.knowledge.required)])
        # Most steps must stay rows, and outnumber the terms as any regression's should.
        room = (np.median(grid.lengths[grid.units]) - 1) / 3, len(grid.rows) / MIN_ROWS / n_varying
        most = max(int(min(*room, MOST_LAGS, self.reader._max_columns / 2 / n_varying)), least)
        offered = min(max(FIRST_LAGS, least), most)
        while (fit := self.fit(values, grid, offered, random)).graph.depth == offered < most:
            offered = min(2 * offered, most)
        taken = max(fit.graph.depth, least)
        return fit if taken == offered else self.fit(values, grid, taken, random)

    def refit(
        self, values: np.ndarray, grid: Grid, n_lags: int, random: Random, *, replace: bool = True
    ) -> SeriesFit:
        """Fit a resample of the units, or of blocks of one series, read as the whole table was."""
        grid = grid.trimmed(self.is_seen(values))
        grid = grid.resampled(random.numpy, n_lags, with_replacement=replace)
        with warnings.catch_warnings(action="ignore"):
            return self.fit(values, grid, n_lags, random)

    def _check_size(self, grid: Grid, n_lags: int) -> None:
        n_rows = int((grid.ages >= n_lags).sum())
        is_constant = self.is_constant[self.reader._encoding.columns]
        n_terms = len(is_constant) + n_lags * int(np.count_nonzero(~is_constant))
        if n_rows < max(MIN_ROWS - 1, n_terms + 1):
            raise ValueError(
                f"Too few steps: {n_rows} have {n_lags} step(s) of their unit before them, and "
                f"the columns with their lags are {n_terms}. Lower lags, select fewer columns, or "
                "check time and unit."
            )
        if n_terms > (limit := self.reader._max_columns):
            raise ValueError(
                f"The columns with their lags are {n_terms:,}, and the limit is {limit}. "
                "Lower lags, resample to longer steps, or select fewer columns."
            )
