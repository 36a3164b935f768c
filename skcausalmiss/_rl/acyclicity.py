"""Two ways to reward sampled graphs, which may have cycles, so that the search ends in a DAG."""

from __future__ import annotations

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from skcausalmiss._constraints import Constraints
from skcausalmiss._graph import Edges, predecessors

# The schedule of Zhu, Ng and Chen (2020), in fifths of the range of the costs.
RANGE = 5.0
CYCLE_STEP = 1.0
TRACE_FACTOR = 10.0
MAX_TRACE_WEIGHT = 0.01


class Score(Protocol):
    """Penalised deviances: lower is better."""

    constraints: Constraints

    def of_orders(self, orders: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the cost of the best graph that each order allows."""

    def of_graphs(self, graphs: Edges) -> NDArray[np.float64]:
        """Return the cost of each graph as it is."""


def project(graphs: Edges, precedes: Edges) -> NDArray[np.intp]:
    """Order each graph's nodes: take the one with the fewest remaining parents, and repeat."""
    n_graphs, d, _ = graphs.shape
    parents = graphs + d * precedes.astype(np.float32)
    waiting_for, each = parents.sum(axis=2), np.arange(n_graphs)
    orders = np.empty((n_graphs, d), dtype=np.intp)
    for position in range(d):
        orders[:, position] = taken = waiting_for.argmin(axis=1)
        waiting_for -= parents[each, :, taken]
        waiting_for[each, taken] = np.inf
    return orders


def cyclicity(graphs: Edges) -> NDArray[np.float64]:
    """Return ``tr(exp(A)) - d`` for each graph: zero for a DAG, and positive otherwise."""
    exponential = torch.matrix_exp(torch.from_numpy(graphs).double())
    return (exponential.diagonal(dim1=1, dim2=2) - 1).sum(dim=1).numpy()


class Projection:
    """Rewards the order that a graph projects onto, and remembers the best order."""

    def __init__(self) -> None:
        self.best: NDArray[np.intp] | None = None

    def start_round(self, score: Score) -> None:
        """Judge graphs by ``score`` from now on."""
        self.score = score
        self.lowest = np.inf if self.best is None else score.of_orders(self.best[None])[0]

    def reward(self, graphs: Edges) -> NDArray[np.float64]:
        """Return the reward of each graph."""
        orders = project(graphs, self.score.constraints.precedes)
        costs = self.score.of_orders(orders)
        if costs.min() < self.lowest:
            self.lowest, self.best = costs.min(), orders[costs.argmin()]
        return -costs

    def best_dag(self) -> Edges:
        """Return the complete DAG of the best order."""
        assert self.best is not None
        return predecessors(self.best)

    def has_dag(self) -> bool:
        """Tell whether the policy has found a DAG."""
        return True


class Penalty:
    """Rewards ``-(cost + lambda_1 [has a cycle] + lambda_2 cyclicity)``, as published.

    Both weights rise with each round. The best graph is the best DAG, once there is one.
    """

    def __init__(self) -> None:
        self.best: Edges | None = None
        self.n_rounds = 0

    def start_round(self, score: Score) -> None:
        """Judge graphs by ``score`` from now on, and raise the penalties."""
        self.score, self.lowest, self.is_cyclic = score, np.inf, True
        d = len(score.constraints.allowed)
        empty = np.zeros((d, d), dtype=bool)
        highest, lowest = score.of_graphs(np.stack([empty, ~np.eye(d, dtype=bool)]))
        unit = max(abs(highest - lowest), 1.0) / RANGE
        self.n_rounds += 1
        exponent = min(self.n_rounds - round(d / 3), 0)
        self.cycle_weight = unit * min(self.n_rounds * CYCLE_STEP, RANGE)
        self.trace_weight = unit * min(TRACE_FACTOR**exponent, MAX_TRACE_WEIGHT)
        if self.best is not None:
            self.reward(self.best[None])

    def reward(self, graphs: Edges) -> NDArray[np.float64]:
        """Return the reward of each graph."""
        constraints = self.score.constraints
        graphs = graphs & constraints.allowed | constraints.required
        orders = project(graphs, constraints.precedes)
        position = orders.argsort(axis=1)
        cyclic = (graphs & (position[:, :, None] < position[:, None])).sum(axis=(1, 2)) > 0
        costs = self.score.of_graphs(graphs)
        costs += self.cycle_weight * cyclic + self.trace_weight * cyclicity(graphs)
        winner = np.lexsort([costs, cyclic])[0]
        if (cyclic[winner], costs[winner]) < (self.is_cyclic, self.lowest):
            self.is_cyclic, self.lowest = cyclic[winner], costs[winner]
            self.best, self.order = graphs[winner], orders[winner]
        return -costs

    def best_dag(self) -> Edges:
        """Return the best graph, without the edges that close a cycle."""
        assert self.best is not None
        return self.best & predecessors(self.order)

    def has_dag(self) -> bool:
        """Tell whether the policy has found a DAG."""
        return not self.is_cyclic
