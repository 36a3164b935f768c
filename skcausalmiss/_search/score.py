"""The one score of the search: a node and its parents to a number. Lower is better."""

from dataclasses import replace

import numpy as np

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import Indices, Mask, marked
from skcausalmiss._nodes.design import Design
from skcausalmiss._sem.chain import Part, Plan
from skcausalmiss._sem.forms.form import Choice, Costs, Form, Penalty, keys_of


class LocalScore:
    """-2 log likelihood on completed rows, plus penalties, in the form that suits each node best.

    ``inflation`` is how many times over each edge must pay its penalty to be chosen.
    """

    def __init__(
        self,
        design: Design,
        forms: list[Form],
        constraints: Constraints,
        penalty: Penalty,
        inflation: Costs | float = 1.0,
    ) -> None:
        self.design, self.forms, self.constraints, self.penalty = (
            design,
            forms,
            constraints,
            penalty,
        )
        self.scorers = [form.scorer(design, penalty) for form in forms]
        self.nodes = np.arange(len(constraints.allowed))
        self.penalties = np.broadcast_to(penalty.edge * inflation, constraints.allowed.shape)
        self.takes = np.array([form.rows[self.nodes] >= 0 for form in forms])
        self._best: dict[tuple[int, bytes], Edges] = {}

    def select(
        self, nodes: Indices, start: Edges, pool: Edges, penalties: Costs | None = None
    ) -> Edges:
        """Return the best parents for each node from its row of ``pool``."""
        allowed, required = self.constraints.allowed[nodes], self.constraints.required[nodes]
        penalties = self.penalties[nodes] if penalties is None else penalties
        choice = Choice(nodes, start.copy(), pool & allowed, required, penalties)
        parents, lowest = required.copy(), np.full(len(nodes), np.inf)
        takes = self._takers(nodes, choice.pool | required)
        has_rivals = takes.sum(axis=0) > 1
        for scorer, mask in zip(self.scorers[::-1], takes[::-1], strict=True):
            if len(rows := marked(mask)):
                chosen, costs = scorer.select(choice.take(rows)), np.zeros(len(rows))
                choice.start[rows] = scorer.head_start(choice.start[rows], chosen)
                if (rivalled := has_rivals[rows]).any():
                    costs[rivalled] = scorer.cost(nodes[rows[rivalled]], chosen[rivalled])
                    costs += (chosen * (penalties[rows] - self.penalty.edge)).sum(axis=1)
                better = costs <= lowest[rows]
                parents[rows[better]], lowest[rows[better]] = chosen[better], costs[better]
        return parents

    def best_within(self, nodes: Indices, pools: Edges) -> Edges:
        """Do as `select` from the whole of small pools, and remember the answers."""
        keys = keys_of(nodes, pools)
        if new := {key: row for row, key in enumerate(keys) if key not in self._best}:
            rows = [*new.values()]
            self._best.update(
                zip(new, self.select(nodes[rows], pools[rows], pools[rows]), strict=True)
            )
        return np.array([self._best[key] for key in keys], dtype=bool).reshape(pools.shape)

    def bar(self, edges: Edges) -> None:
        """Keep these edges from being chosen, unless they are required."""
        allowed = self.constraints.allowed & ~edges | self.constraints.required
        self.constraints = replace(self.constraints, allowed=allowed)
        self.forget()

    def forget(self) -> None:
        """Drop the choices that `best_within` remembers."""
        self._best.clear()

    def cost(self, nodes: Indices, parents: Edges) -> Costs:
        """Return each node's cost under its row of ``parents``."""
        return np.asarray(self._by_form(nodes, parents).min(axis=0))

    def total(self, edges: Edges) -> float:
        """Return the cost of a graph."""
        return float(self.cost(self.nodes, edges).sum())

    def plan(self, edges: Edges) -> Plan:
        """Return the equations that `total` has scored."""
        chosen = self.takes.argmax(axis=0)
        rivalled = marked(self.takes.sum(axis=0) > 1)
        chosen[rivalled] = self._by_form(rivalled, edges[rivalled]).argmin(axis=0)
        groups = ((form, marked(chosen == k)) for k, form in enumerate(self.forms))
        return [Part(form, nodes, edges[nodes]) for form, nodes in groups if len(nodes)]

    def _takers(self, nodes: Indices, parents: Edges) -> Mask:
        """Mark, as (forms, nodes), the forms that compete for each node with these parents."""
        takes = self.takes[:, nodes]
        for k, form in enumerate(self.forms[1:], 1):
            takes[:k, takes[k] & form.claims(parents)] = False
        return takes

    def _by_form(self, nodes: Indices, parents: Edges) -> Costs:
        costs = np.full((len(self.forms), len(nodes)), np.inf)
        takes = self._takers(nodes, parents)
        for of_form, scorer, mask in zip(costs, self.scorers, takes, strict=True):
            if mask.any():
                of_form[mask] = scorer.cost(nodes[mask], parents[mask])
        return costs
