"""A fit to a series or a panel in plain words."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from skcausalmiss._data.series.grid import Grid
from skcausalmiss._data.series.lagging import Lagging, Role
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.summary import (
    Column,
    _aligned,
    _arrows,
    _cause_of_gaps,
    _count,
    _legend,
    _section,
    _weight,
    _wrapped,
)
from skcausalmiss._estimators.temporal.fitting import SeriesFit
from skcausalmiss._estimators.temporal.graph import LaggedGraph
from skcausalmiss._indices import Indices, marked
from skcausalmiss._labels import distinct_texts, percent


def at_lag(text: str, lag: int) -> str:
    """Name a column some steps back."""
    return f"{text}[t-{lag}]" if lag else text


def columns_of(reader: BaseDiscovery, fit: SeriesFit | None) -> list[Column]:
    """Describe every column. The first nodes of a series' model are the fitted columns."""
    if fit is None:
        return [Column(text, "ignored") for text in distinct_texts(reader._schema.names).values()]
    columns = Column.all_of(reader._schema, reader._encoding, fit.model)
    return [c._replace(kind=kind) for c, kind in zip(columns, reader.column_kinds_, strict=True)]


def describe_steps(estimator: str, grid: Grid, n_columns: int, n_lags: int) -> str:
    """Say what was fitted to how much."""
    units = f"{_count(len(grid.lengths), 'unit')} with " * grid.is_panel
    size = f"{units}{_count(len(grid.rows), 'step')} of {_count(n_columns, 'column')}"
    lines = [
        f"TemporalDiscovery around {estimator}, with {_count(n_lags, 'lag')}.",
        f"Fitted to {size}.",
    ]
    if n_absent := int((grid.rows < 0).sum()):
        lines.append(f"No row, and so all gaps: {_count(n_absent, 'step')}.")
    return "\n".join(lines)


def describe_edges(
    edges: pd.DataFrame, names: Sequence[Hashable], columns: list[Column], is_flawed: np.ndarray
) -> str:
    """List the edges of ``get_edges``."""
    if edges.empty:
        return "No edges were found."
    named, rows = dict(zip(names, columns, strict=True)), []
    arrows = _arrows(edges, names, is_flawed)
    for edge, arrow in zip(edges.itertuples(), arrows, strict=True):
        cause, effect, chance = named[edge.cause], named[edge.effect], edge.direction_probability
        ends = at_lag(cause.text, edge.lag), arrow, effect.text
        rows.append((*ends, f"{percent(chance):>4}", *_weight(edge.weight, cause, effect)))
    lines = [*_aligned(rows), "x[t-1] is x one step earlier.", *_legend({*arrows})]
    title = f"{_count(len(edges), 'edge')} (cause -> effect, chance of that direction, weight)"
    return _section(title, lines)


def describe_inputs(lagging: Lagging, fitted: Indices, columns: list[Column]) -> str:
    """Say what else the equations allow for, and which columns follow only their unit."""
    trends, constants = lagging.trends, fitted[lagging.columns[lagging.having(Role.CONSTANT)]]
    periods = ", ".join(f"{1 / frequency:.4g}" for frequency in sorted(trends.frequencies))
    names = ", ".join(columns[j].text for j in sorted(constants))
    sentences = {
        f"The equations allow for a trend of degree {trends.degree}.": trends.degree,
        f"The equations allow for cycles of these lengths, in steps: {periods}.": periods,
        "Each unit has levels of its own.": lagging.having(Role.LEVEL).any(),
        f"Constant within a unit: {names}.": names,
    }
    return "\n".join(line for text, holds in sentences.items() if holds for line in _wrapped(text))


def describe_gaps(
    graph: LaggedGraph, shares: np.ndarray, types: np.ndarray, columns: list[Column]
) -> str:
    """Say of each column with gaps what share it has, and what makes them more likely."""
    rows = []
    for i in marked(shares):
        causes = ["more often after a gap"] * int(graph.has_outages[i])
        first, *others = causes + _causes(graph.missingness[:, i], columns) or ["no cause found"]
        rows.append((columns[i].text, f"{percent(shares[i]):>4}", types[i], first))
        rows += [("", "", "", other) for other in others]
    return (
        _section(f"Gaps in {_count(len(marked(shares)), 'column')}", _aligned(rows)) if rows else ""
    )


def describe_leaving(graph: LaggedGraph, grid: Grid, columns: list[Column]) -> str:
    """Say how many units left for good, and why."""
    if not (n := int(grid.leaves.sum())):
        return ""
    title = f"{_count(n, 'unit')} ({percent(n / len(grid.lengths))}) left for good"
    return _section(title, _causes(graph.leaving, columns) or ["no cause found"])


def _causes(weights: np.ndarray, columns: list[Column]) -> list[str]:
    return [
        _cause_of_gaps(
            columns[j]._replace(text=at_lag(columns[j].text, lag)), False, weights[lag, j]
        )
        for lag, j in np.argwhere(weights).tolist()
    ]
