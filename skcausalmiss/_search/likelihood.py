"""Structural EM for linear graphs: search on the completed rows, then complete them anew."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from skcausalmiss._graph import Edges, topological_order
from skcausalmiss._model.em import StochasticEM
from skcausalmiss._search.orientation import NodeCosts, oriented_edges
from skcausalmiss._search.pairwise import causal_order
from skcausalmiss._search.reversal import graph_of_order, reverse_edges
from skcausalmiss._search.scores import NodeScores

SWEEPS = 3
FINAL_SWEEPS = 6
ORDER_ROWS = 5000  # the first order only has to be near: the reversals see more rows


def search(em: StochasticEM, rounds: Iterable[int]) -> tuple[int, bool]:
    """Fit ``em`` to the best graph found; return the rounds used, and whether it was stable."""
    em.warm_up()
    edges, n_rounds, stable = _first_graph(em), 0, False
    for _ in rounds:
        em.iterate(em.linear(edges), SWEEPS)
        n_changes = em.select_mechanisms()
        edges, earlier = improve_graph(em, edges), edges
        n_changes += (edges != earlier).sum()
        n_rounds += 1
        if stable := bool(n_changes <= edges.sum() // 50):
            break
    em.settle(em.linear(edges), FINAL_SWEEPS)
    return n_rounds, stable


def node_scores(em: StochasticEM) -> NodeScores:
    """Return the scores of nodes on the latest draws."""
    return NodeScores(em.draws, em.moments, em.n_rows, em.table.levels, em.constraints, em.penalty)


def improve_graph(em: StochasticEM, edges: Edges) -> Edges:
    """Search near ``edges``, the graph of the latest draws."""
    scores, nodes = node_scores(em), np.arange(len(edges))
    supported = scores.select(nodes, edges, edges, em.penalty / em.observed_fractions())
    banned = edges & ~supported
    allowed = ~(banned | banned.T)
    order = topological_order(edges | em.constraints.precedes)
    edges = reverse_edges(scores, graph_of_order(scores, order, supported, allowed), allowed)
    return em.constraints.enforce(edges)


def oriented(em: StochasticEM, scores: NodeCosts | None = None) -> Edges:
    """Return which edges of the fitted model the data orient; ``scores`` default to linear."""
    known = (~em.table.unknown[: len(em.recent[0])]).float()
    return oriented_edges(
        scores or node_scores(em), em.model.edges, (known.T @ known / len(known)).cpu().numpy()
    )


def _first_graph(em: StochasticEM) -> Edges:
    scores = node_scores(em)
    anything = np.ones_like(em.constraints.allowed)
    order = causal_order(em.draws[:ORDER_ROWS], em.constraints.precedes)
    edges = graph_of_order(scores, order, ~anything, anything)
    return em.constraints.enforce(reverse_edges(scores, edges, anything))
