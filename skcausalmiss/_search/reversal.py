"""Local search over DAGs by reversing edges."""

from __future__ import annotations

import numpy as np

from skcausalmiss._graph import Edges, ancestors, is_dag, predecessors
from skcausalmiss._model.regression import Indices
from skcausalmiss._search.scores import NodeScores

MIN_GAIN = 1.0


def graph_of_order(scores: NodeScores, order: Indices, start: Edges, allowed: Edges) -> Edges:
    """Return the best parents of each node among those before it."""
    return scores.select(np.arange(len(order)), start, predecessors(order) & allowed)


def total_cost(scores: NodeScores, edges: Edges) -> float:
    """Return the penalised deviance of a graph."""
    return scores.cost(np.arange(len(edges)), edges).sum()


def reverse_edges(scores: NodeScores, edges: Edges, allowed: Edges) -> Edges:
    """Reverse edges while that lowers the cost; both ends choose anew among their joint parents."""
    edges, precedes = edges.copy(), scores.constraints.precedes
    changed = np.ones(len(edges), dtype=bool)
    reversible = np.zeros_like(edges)
    while changed.any():
        was_reversible = reversible
        detour = edges.astype(np.float32) @ ancestors(edges).astype(np.float32) > 0
        reversible = edges & ~detour & ~precedes
        effects, causes = np.nonzero(reversible & (~was_reversible | changed | changed[:, None]))
        if not len(effects):
            break
        ends = np.concatenate([effects, causes])
        pools = np.tile(edges[effects] | edges[causes], (2, 1))
        moves = np.arange(len(effects))
        pools[moves, causes] = pools[len(moves) + moves, causes] = False
        pools[len(moves) + moves, effects] = True
        parents = scores.select(ends, pools, pools & allowed[ends])
        gains = scores.cost(ends, edges[ends]) - scores.cost(ends, parents)
        gains = gains.reshape(2, -1).sum(axis=0)
        changed[:] = False
        for move in sorted(np.flatnonzero(gains > MIN_GAIN), key=lambda move: -gains[move]):
            pair = [move, len(moves) + move]
            trial = edges.copy()
            trial[ends[pair]] = parents[pair]
            if not changed[ends[pair]].any() and is_dag(trial | precedes):
                edges, changed[ends[pair]] = trial, True
    return edges
