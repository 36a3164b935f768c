"""Choose a family of equations and a criterion, by the cost of a quick graph under each."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from skcausalmiss._graph import Edges, predecessors
from skcausalmiss._model.em import StochasticEM
from skcausalmiss._search.criterion import EQUAL, FREE, NON_GAUSSIAN, Criterion
from skcausalmiss._search.likelihood import ORDER_ROWS
from skcausalmiss._search.nonlinear_score import NonlinearScore, Rows
from skcausalmiss._search.pairwise import causal_order
from skcausalmiss._search.regressions import (
    KERNEL_ROWS,
    Linear,
    Nonlinear,
    Regression,
    Score,
    cost_of,
    improve,
)
from skcausalmiss._search.warp import warp

DENSITY_ROUNDS = 3
HEAVY_TAIL = 0.05  # the nats a value that the warp must gain on some column to be worth a try


class Pilot(NamedTuple):
    """A family, and the graph that a local search found under it."""

    regression: Regression
    edges: Edges
    cost: float
    warped: bool = False


def choose_regression(em: StochasticEM, name: str, criterion: Criterion) -> Pilot:
    """Settle whichever of ``name`` and ``criterion`` is "auto", on the warm-up's draws."""
    # The families are compared under the criterion that holds the other two.
    general = replace(criterion, name=NON_GAUSSIAN) if criterion.name == "auto" else criterion
    linear = _try_linear(em, Linear(general))
    pilots = [linear] if name in ("auto", "linear") else []
    if name in ("auto", "quadratic"):
        pilots.append(_try(em, Nonlinear(general), linear.edges))
    if name in ("auto", "gp"):
        additive = Nonlinear(general, "additive")
        pilots.append(_try(em, additive, linear.edges))
        pilots.append(_try_warped(em, additive, pilots[-1].edges))
    best = min(pilots, key=lambda pilot: pilot.cost)
    return _simplest_criterion(em, best) if criterion.name == "auto" else best


def choose_kernel(em: StochasticEM, pilot: Pilot) -> Pilot:
    """Give a Gaussian process the joint kernel, if that beats the additive on the same rows."""
    if pilot.regression.kernel is None:
        return pilot
    # The joint kernel knows only Gaussian noise, so the additive one gets no more.
    rows = replace(Rows.of(em).first(KERNEL_ROWS), levels=0 * em.table.levels)
    criterion = pilot.regression.criterion
    if criterion.name == NON_GAUSSIAN:
        criterion = replace(criterion, name=FREE)
    additive, joint = (
        _try_density(em, Nonlinear(criterion, kernel), rows, pilot.edges)
        for kernel in ("additive", "joint")
    )
    return joint._replace(warped=pilot.warped) if joint.cost < additive.cost else pilot


def _improved(regression: Regression, score: Score, start: Edges) -> Pilot:
    edges = improve(score, start)
    return Pilot(regression, edges, cost_of(score, edges))


def _try(em: StochasticEM, regression: Regression, start: Edges) -> Pilot:
    return _improved(regression, regression.score(em, start), start)


def _try_linear(em: StochasticEM, regression: Linear) -> Pilot:
    start = predecessors(causal_order(em.draws[:ORDER_ROWS], em.constraints.precedes))
    score = regression.score(em, start)
    edges = score.polish(score.best_graph(start))
    return Pilot(regression, edges, cost_of(score, edges))


def _try_warped(em: StochasticEM, regression: Nonlinear, start: Edges) -> Pilot:
    x, log_slopes = warp(em.draws, em.table.binary)
    if log_slopes.max() < HEAVY_TAIL or regression.criterion.name == EQUAL:
        return Pilot(regression, start, math.inf)
    evidence = regression.evidence(em, replace(Rows.of(em), x=x), start)
    score = NonlinearScore(evidence, em.constraints, regression.price(em, start))
    pilot = _improved(regression, score, start)
    return pilot._replace(cost=pilot.cost - 2 * em.n_rows * log_slopes.sum().item(), warped=True)


def _try_density(em: StochasticEM, regression: Nonlinear, rows: Rows, edges: Edges) -> Pilot:
    """Search while the price of an edge follows the graph, with every density equally likely."""
    evidence = regression.evidence(em, rows, edges)
    for _ in range(DENSITY_ROUNDS):
        price = regression.price(em, edges)
        _, edges, cost, _ = _improved(
            regression, NonlinearScore(evidence, em.constraints, price), edges
        )
    n_edges = np.count_nonzero(edges)
    log_prior = betaln(n_edges + 1, math.comb(len(edges), 2) - n_edges + 1)
    return Pilot(regression, edges, cost - price * n_edges - 2 * log_prior)


def _simplest_criterion(em: StochasticEM, general: Pilot) -> Pilot:
    """Return the pilot under the narrowest criterion that the data support."""
    regression, edges = general.regression, general.edges
    equal, free = (
        replace(regression, criterion=replace(regression.criterion, name=name))
        for name in (EQUAL, FREE)
    )
    if general.warped:
        # Noise that is not additive in the user's units has a shape that says nothing of direction.
        return general._replace(regression=free)
    parameter = math.log(em.n_rows)
    shape_gain = cost_of(free.score(em, edges), edges) - general.cost
    if em.table.binary.any() or shape_gain > 2 * len(edges) * parameter:
        return general
    if isinstance(regression, Nonlinear):
        return general._replace(regression=free)
    shared = _try(em, equal, edges)
    separate = _try(em, free, shared.edges)
    return shared if shared.cost < separate.cost + (len(edges) - 1) * parameter else separate
