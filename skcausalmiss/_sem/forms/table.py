"""A label whose parents are labels: a table of its chances under each of their combinations."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import Indices, Mask, marked
from skcausalmiss._nodes.design import Design
from skcausalmiss._nodes.family import Linear
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.forms.form import Choice, Costs, Form, Memo, Penalty, Scorer

MAX_COMBINATIONS = 1024
PRIOR_ROWS = 0.5  # in each combination, spread as the labels are in all


class Lookup(NamedTuple):
    """Log odds that are read from a table."""

    combination: Linear  # the number of each row's combination
    logits: Tensor  # (nodes, predictors, combinations)

    def __call__(self, z: Tensor) -> Tensor:
        """Return the log odds for each row."""
        index = self.combination(z).round_().clamp_(0, self.logits.shape[2] - 1).long()
        return self.logits.to(z).gather(2, index.expand(-1, self.logits.shape[1], -1))

    def take(self, rows: Indices) -> Lookup:
        """Return the tables of some nodes."""
        return Lookup(self.combination.take(rows), self.logits[rows])


@dataclass(frozen=True, eq=False)
class TableForm(Form):
    """The parents interact freely. ``reads`` marks the values of the columns that are labels.

    ``is_sole`` spares a search the regressions of labels on labels, which are dear.
    """

    is_sole: bool = False

    def claims(self, parents: Edges) -> Mask:
        """Mark the parents that a table can hold, if it is to be their only form."""
        return self.is_sole & (self.n_combinations(parents) <= MAX_COMBINATIONS)

    @cached_property
    def grids(self) -> np.ndarray:
        """The number of each column's levels, its first, and their distance."""
        columns = self.layout.variables[: self.layout.n_columns]
        levels = [v.levels if self.reads[j] else (0, 1) for j, v in enumerate(columns)]
        return np.array([(len(row), row[0], row[1] - row[0]) for row in levels]).T

    @property
    def n_labels(self) -> int:
        """The number of the nodes' own levels."""
        return len(self.family.predictor_names) + 1

    def n_combinations(self, parents: Edges) -> np.ndarray:
        """Count each row's combinations; infinity if a parent is no label."""
        sizes = np.where(self.reads[: parents.shape[1]], self.grids[0], np.inf)
        return np.where(parents, sizes, 1).prod(axis=1)

    def numbering(self, design: Design, parents: Edges) -> Linear:
        """Return the function that numbers the combinations."""
        sizes, first, distance = self.grids
        strides = np.where(parents, sizes, 1).cumprod(axis=1) / sizes * parents / distance
        weights = design.z.new_zeros(len(parents), 1, len(design.z))
        weights[:, 0, : len(sizes)] = weights.new_tensor(strides)
        return Linear(weights, design.z.new_tensor(-strides @ first)[:, None])

    def counts(self, design: Design, nodes: Indices, parents: Edges) -> Tensor:
        """Count each label under each combination, as (nodes, labels, combinations)."""
        size, (_, first, distance) = int(self.n_combinations(parents).max()), self.grids
        # The node's own label, and its place in the batch, are the leading digits.
        weights, intercepts = self.numbering(design, parents)
        rows: Indices = np.arange(len(nodes))
        weights[rows, 0, nodes] = weights.new_tensor(size / distance[nodes])
        intercepts += weights.new_tensor(0.5 - size * first[nodes] / distance[nodes])[:, None]
        cells = Linear(weights, intercepts)(design.sample).int()[:, 0]
        cells += cells.new_tensor(rows[:, None] * size * self.n_labels)
        counts = cells.flatten().bincount(minlength=len(nodes) * size * self.n_labels)
        return counts.view(len(nodes), self.n_labels, size).double() * design.row_weight

    def fit(
        self, design: Design, nodes: Indices, parents: Edges, earlier: Equations | None = None
    ) -> Equations:
        """Fill the tables."""
        counts = self.counts(design, nodes, parents)
        totals = counts.sum(dim=2, keepdim=True) + PRIOR_ROWS
        logs = (counts + PRIOR_ROWS * totals / totals.sum(dim=1, keepdim=True)).log()
        lookup = Lookup(self.numbering(design, parents), logs[:, 1:] - logs[:, :1])
        return Equations(self.name, self.family_of(nodes), parents, lookup)

    def scorer(self, design: Design, penalty: Penalty) -> TableScorer:
        """Return what chooses and scores parents in this form."""
        return TableScorer(self, design, penalty)


class TableScorer(Scorer):
    """Counting is so cheap that every single move is tried."""

    def __init__(self, form: TableForm, design: Design, penalty: Penalty) -> None:
        super().__init__(design, penalty)
        self.form, self.deviances = form, Memo()

    def select(self, choice: Choice) -> Edges:
        """Add or drop one parent at a time."""
        nodes, start, pool, required, penalties = choice
        pool = pool & self.form.reads[: pool.shape[1]] & ~required
        parents, itself = (
            start & pool | required,
            np.eye(pool.shape[1] + 1, pool.shape[1], k=-1) > 0,
        )
        too_large = self.form.n_combinations(parents) > MAX_COMBINATIONS
        parents[too_large] = required[too_large]
        active = np.arange(len(nodes))
        while len(active):
            # The first move of each node is none at all.
            which, moves = np.nonzero(np.column_stack([np.ones(len(active)), pool[active]]))
            trials, costs = (
                parents[active[which]] ^ itself[moves],
                np.full((len(active), len(itself)), np.inf),
            )
            costs[which, moves] = self.deviances.recall(
                nodes[active[which]], trials, self._deviances
            )
            costs[which, moves] += (trials * penalties[active[which]]).sum(axis=1)
            best = costs.argmin(axis=1)
            parents[active] ^= itself[best]
            active = active[best > 0]
        return parents

    def head_start(self, start: Edges, chosen: Edges) -> Edges:
        """Spare a regression the labels that counting has found idle."""
        return chosen | start & ~self.form.reads[: start.shape[1]]

    def compute(self, nodes: Indices, parents: Edges) -> Costs:
        """Return the cost, or infinity where a linear predictor would be the same table."""
        n_parents = parents.sum(axis=1)
        costs = self.deviances.recall(nodes, parents, self._deviances)
        costs += self.penalty.edge * n_parents
        return np.where((n_parents > 1) | self.form.is_sole, costs, np.inf)

    def _deviances(self, nodes: Indices, parents: Edges) -> Costs:
        """Return the deviances, with the penalty on the combinations that occur."""
        deviances, sizes = np.full(len(nodes), np.inf), self.form.n_combinations(parents)
        usable = marked(sizes <= MAX_COMBINATIONS)
        usable = usable[np.argsort(sizes[usable], kind="stable")]
        for batch in self.batches(np.full(len(usable), 2)):
            rows = usable[batch]
            counts = self.form.counts(self.design, nodes[rows], parents[rows])
            totals = counts.sum(dim=1)
            logs = counts.xlogy(counts).sum(dim=(1, 2)) - totals.xlogy(totals).sum(dim=1)
            n_free = (totals.clamp(max=1).sum(dim=1) - 1) * (self.form.n_labels - 1)
            deviances[rows] = (self.penalty.parameter * n_free - 2 * logs).cpu().numpy()
        return deviances - self.penalty.parameter * parents.sum(axis=1)
