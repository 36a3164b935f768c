"""The m-LiNGAM estimator of Ceriscioli, Shimizu and Mohan (2026): inverse probability weighting."""

from dataclasses import replace

import numpy as np

from skcausalmiss._data import Data
from skcausalmiss._graph.algorithms import predecessors, topological_order
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import Indices, Mask
from skcausalmiss._methods.given import plan_keeping, stacked
from skcausalmiss._methods.weighted_regression import WeightedNode
from skcausalmiss._methods.weighting import Weighting, weighted_design, weighted_order
from skcausalmiss._nodes.design import SAMPLE_ROWS, Design
from skcausalmiss._search.discovery import Discovery
from skcausalmiss._search.mechanisms import Mechanisms
from skcausalmiss._search.order import graph_of_order, relocate_nodes
from skcausalmiss._search.score import LocalScore
from skcausalmiss._search.state import Search
from skcausalmiss._search.structural_em import Outcome
from skcausalmiss._search.task import Task
from skcausalmiss._sem.chain import Chain, Copies
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.forms.catalogue import linear_forms
from skcausalmiss._sem.forms.form import Choice
from skcausalmiss._sem.forms.linear import LinearForm
from skcausalmiss._sem.layout import Layout
from skcausalmiss._sem.model import Model

SPARE_ROWS = 3  # beyond one for each column, to measure the last regression's noise
SWEEPS = 10  # that fill the gaps, before the noise and the mechanisms are fitted to them


def fit_by_weighting(task: Task) -> Discovery:
    """Estimate the graph and its weights from the observed cells alone.

    The gaps are drawn only afterwards, for the rest of the model and to judge the directions.
    """
    _check_feasible(task.data, task.constraints)
    copies = Copies.of(task.data, task.random)
    data, layout = copies.first(len(task.data)), Layout.of(copies.data)
    chain = Chain(copies, layout, task.random)
    design = Design(chain.z[:, : len(data)], copies.n_rows, chain.spans)
    forms = [form for form in linear_forms(layout, data) if isinstance(form, LinearForm)]
    mechanisms = Mechanisms.of(layout, data, task.constraints, task.penalty)
    weighting, observed = Weighting(data), []
    if mechanisms.form:
        observed = [observed_mechanisms(mechanisms, design, data)]
        mechanisms = replace(mechanisms, parents=observed[0].parents)
        weighting = Weighting.under(observed[0], layout.gappy, data, design.z)
    order = weighted_order(weighting, task.constraints.precedes)
    if not all(form.family.is_additive for form in forms):
        order = _mixed_order(order, weighting, design, forms, task)
    groups = _equations(order, weighting, design, forms, task)

    search = Search(chain, [*forms], task.constraints, task.penalty, mechanisms)
    search.equations = plan_keeping(groups, layout)
    chain.burn_in(Model(layout, (*groups, *observed), design.moments, design.n_rows), SWEEPS)
    return Discovery.of(search, Outcome(1, converged=True))


def _check_feasible(data: Data, constraints: Constraints) -> None:
    n_complete, d = int((~data.unknown.any(dim=1)).sum()), data.values.shape[1]
    if n_complete < d + SPARE_ROWS:
        raise ValueError(
            f"Too few complete rows: X has {n_complete}, and method='ipw' needs {d + SPARE_ROWS} "
            f"for {d} columns. Use method='likelihood', which takes every row."
        )
    if (constraints.indicator_required.diagonal() & data.missing.any(dim=0).cpu().numpy()).any():
        raise ValueError(
            "method='ipw' cannot fit self_masking, because the weights would depend on the values "
            "that are missing. Use method='likelihood'."
        )


def observed_mechanisms(mechanisms: Mechanisms, design: Design, data: Data) -> Equations:
    """Choose and fit each indicator's parents on the rows that have them."""
    form, penalty = mechanisms.form, mechanisms.penalty
    assert form is not None
    layout, unknown, fits = form.layout, data.unknown.float(), []
    nodes = np.arange(layout.n_nodes)
    is_complete = (nodes < layout.n_columns) & ~np.isin(nodes, layout.gappy)

    def usable(columns: Mask) -> Design:
        rows = (unknown @ unknown.new_tensor(columns[: layout.n_columns]) == 0).nonzero()[:, 0]
        z = design.z.index_select(1, rows[:SAMPLE_ROWS])
        return Design(z, z.shape[1] * design.row_weight, design.spans)

    for k, node in enumerate(form.family.nodes[:, None]):
        parents = required = mechanisms.required[[k]]
        pool = (mechanisms.pool[[k]] | required) & (nodes != layout.gappy[k])
        # Each round needs fewer columns than the last, and so has more rows.
        while True:
            rows = usable(pool[0])
            choice = Choice(node, parents, pool, required, np.full(pool.shape, penalty.edge))
            parents = form.scorer(rows, penalty).select(choice)
            if np.array_equal(narrower := pool & (parents | is_complete), pool):
                break
            pool = narrower
        fits.append(form.fit(rows, node, parents))
    return stacked(fits)


def _mixed_order(
    order: Indices, weighting: Weighting, design: Design, forms: list[LinearForm], task: Task
) -> Indices:
    """Put the other kinds of column in their place: the pairwise ratios take them for roots.

    The likelihood decides, on complete rows that are repeated by their weight.
    """
    everything = np.ones(len(order), dtype=bool)
    shares = weighting.shares(everything[None], ~everything)[0]
    n_effective = design.row_weight / shares.square().sum().item()
    complete = replace(weighted_design(design, shares), n_rows=n_effective)
    score = LocalScore(complete, [*forms], task.constraints, task.penalty)
    edges = relocate_nodes(score, graph_of_order(score, order)) | task.constraints.precedes
    return order[topological_order(edges[np.ix_(order, order)])]


def _equations(
    order: Indices, weighting: Weighting, design: Design, forms: list[LinearForm], task: Task
) -> list[Equations]:
    """Prune the complete graph of an order, and fit what is left."""
    earlier, constraints = predecessors(order), task.constraints
    nodes = {
        i: WeightedNode(weighting, design, form, task.penalty, i, earlier[i])
        for form in forms
        for i in form.family.nodes.tolist()
    }
    pools = earlier & constraints.allowed
    strength = [nodes[i].select(pool, constraints.required[i]) for i, pool in enumerate(pools)]
    edges = constraints.enforce(np.array(strength))
    return [stacked([nodes[i].fit(edges[i]) for i in form.family.nodes.tolist()]) for form in forms]
