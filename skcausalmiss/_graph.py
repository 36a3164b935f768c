"""Pure functions on graphs. Every matrix is indexed ``[effect, cause]``."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Edges = NDArray[np.bool_]


def ancestors(edges: Edges) -> Edges:
    """Return the matrix whose ``[i, j]`` says that a directed path leads from j to i."""
    reach = edges.copy()
    for node in range(len(reach)):
        reach[reach[:, node]] |= reach[node]
    return reach


def is_dag(edges: Edges) -> bool:
    """Tell whether the graph has no directed cycle."""
    return not ancestors(edges).diagonal().any()


def topological_order(edges: Edges) -> NDArray[np.intp]:
    """Return the nodes of a DAG, causes first."""
    return np.argsort(ancestors(edges).sum(axis=1), kind="stable")


def predecessors(order: NDArray[np.intp]) -> Edges:
    """Return the complete DAG of an order: ``[i, j]`` says that j comes before i."""
    position = np.argsort(order)
    return position[:, None] > position
