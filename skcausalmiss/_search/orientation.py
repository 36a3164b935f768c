"""Which edges of a graph have a direction that the data can tell."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from skcausalmiss._constraints import Constraints
from skcausalmiss._graph import Edges, ancestors, compelled
from skcausalmiss._model.regression import Indices

# The deviance by which a direction must beat its reverse: a likelihood ratio of about 150.
DECISIVE = 10.0


class NodeCosts(Protocol):
    """Penalised deviances of nodes, under some constraints."""

    constraints: Constraints

    def cost(self, targets: Indices, parents: Edges) -> np.ndarray:
        """Return the cost of each target under its row of ``parents``."""


def oriented_edges(scores: NodeCosts, edges: Edges, known_share: np.ndarray | float = 1.0) -> Edges:
    """Return the edges that the noise, the knowledge or the rest of the graph orients.

    ``known_share`` is the share of rows in which both ends of each edge were observed.
    """
    effects, causes = np.nonzero(edges)
    if not len(effects):
        return edges.copy()
    column = np.arange(len(edges))
    is_cause, is_effect = causes[:, None] == column, effects[:, None] == column
    given = (edges[effects] | edges[causes]) & ~is_cause & ~ancestors(edges).T[causes]
    ends = np.concatenate([effects, causes])
    forward = scores.cost(ends, np.vstack([given | is_cause, given]))
    backward = scores.cost(ends, np.vstack([given, given | is_effect]))
    evidence = np.zeros(edges.shape)
    evidence[edges] = (backward - forward).reshape(2, -1).sum(axis=0)
    constraints = scores.constraints
    known = (evidence * known_share > DECISIVE) | constraints.precedes | ~constraints.allowed.T
    return compelled(edges, known)
