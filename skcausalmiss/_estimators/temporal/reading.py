"""Read a series or a panel for ``fit``: its columns by the estimator's rules, then its steps."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from skcausalmiss._data import column_names
from skcausalmiss._data.options import by_position
from skcausalmiss._data.series.clock import Clock
from skcausalmiss._data.series.grid import Grid
from skcausalmiss._data.series.keys import Keys
from skcausalmiss._data.series.lagging import Lagging, Role, constant_columns
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.temporal.fitting import Study
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._graph.lags import LaggedKnowledge
from skcausalmiss._indices import marked
from skcausalmiss._messages import name_columns
from skcausalmiss._torch import Random
from skcausalmiss._warn import warn


def read_study(
    estimator: BaseDiscovery, table: Any, keys: Keys, lags: int | str, random: Random
) -> tuple[Study, np.ndarray, Grid, Clock]:
    """Return the study, the user's rows as floats, the steps to fit, and their clock."""
    if getattr(estimator, "method", None) == "ipw":
        raise ValueError("method='ipw' weights independent rows. Use method='likelihood'.")
    names = column_names(table)
    knowledge = LaggedKnowledge.of(estimator.knowledge or Knowledge(), names)
    kinds = dict(by_position("column_kinds", estimator.column_kinds, names))
    kinds |= dict.fromkeys(keys.columns, "ignored")
    reader = clone(estimator).set_params(
        knowledge=knowledge.present, column_kinds={names[j]: kind for j, kind in kinds.items()}
    )
    reader._read(table, random)
    reader._set_aside |= dict.fromkeys(keys.columns, "it tells the time or the unit")
    # A time or a unit is never a code for a gap.
    codings = enumerate(reader._schema.codings)
    kept = (replace(c, codes=()) if j in keys.columns else c for j, c in codings)
    reader._schema = replace(reader._schema, codings=tuple(kept))
    values = reader._schema.read(reader, table)
    shown = np.delete(range(len(names)), keys.columns)
    is_seen = ~np.isnan(values[:, shown]).all(axis=1)
    if not is_seen.any():
        raise ValueError("X has no observed value beside its time and its unit.")
    grid, clock = Grid.of(keys)
    grid = grid.trimmed(is_seen)
    study = Study(reader, knowledge, constant_columns(grid.spread(values), grid), shown)
    _check_knowledge(study, lags)
    is_dated = np.array([coding.is_time for coding in reader._schema.codings]) & ~study.is_constant
    if keys.is_by_position and is_dated.any():
        warn(
            "The rows are taken for consecutive steps, in their order, although there are times in "
            f"{name_columns(names[j] for j in marked(is_dated))}. If a column tells the steps, "
            "name it in `time`."
        )
    return study, values, grid, clock


def set_aside_idle_constants(study: Study, lagging: Lagging) -> None:
    """Set aside the constant columns of a panel that has too few units for them."""
    reader, reason = study.reader, "the values never vary within a unit, and the units are too few"
    idle = reader._encoding.columns[lagging.columns[lagging.having(Role.IDLE)]].tolist()
    if idle:
        reader._set_aside |= dict.fromkeys(idle, reason)
        reader.column_kinds_[idle] = "ignored"
        linked = reader._constraints.in_required_links()
        reader._refuse_set_aside(
            [j for j in idle if linked[j]], "The knowledge requires an edge of"
        )
        where = name_columns(reader._schema.names[j] for j in idle)
        warn(f"No edges were sought for {where}: {reason}.")


def _check_knowledge(study: Study, lags: int | str) -> None:
    """Refuse a required edge that cannot hold."""
    names, is_constant = study.reader._schema.names, study.is_constant
    present = study.reader._constraints
    links = present.required | present.required_paths | present.indicator_required
    for lag, i, j in [(0, i, j) for i, j in np.argwhere(links).tolist()] + study.knowledge.required:
        edge = f"The knowledge requires {names[j]!r} to act on {names[i]!r} at lag {lag}, but"
        study.reader._refuse_set_aside([i, j], "The knowledge requires an edge of")
        if not isinstance(lags, str) and lag > lags:
            raise ValueError(f"{edge} lags={lags}. Raise lags.")
        if is_constant[i] and not is_constant[j]:
            raise ValueError(f"{edge} {names[i]!r} is constant within a unit. Leave that edge out.")
        if lag and is_constant[j]:
            raise ValueError(f"{edge} {names[j]!r} is constant within a unit. Give it no lag.")
