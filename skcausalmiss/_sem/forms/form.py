"""What the search and the chain ask of a form of equation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import Indices, Mask
from skcausalmiss._nodes.design import Design
from skcausalmiss._nodes.family import NodeFamily
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.layout import Layout

type Costs = NDArray[np.float64]

BATCH_CELLS = 2**20  # bounds the memory of the regressions that are fitted at once
MAX_REMEMBERED = 2**19  # costs: a policy that samples graphs asks for millions


class Penalty(NamedTuple):
    """The deviance that an edge must explain, and what each further parameter adds to that."""

    edge: float
    parameter: float

    @classmethod
    def of(cls, n_rows: float, n_columns: int, sparsity: float) -> Self:
        """Charge an edge about BIC's penalty, plus one for the number of edges that are tried."""
        log_rows, search = math.log(max(n_rows, 3)), 2 * math.log(max(n_columns / 2.5, 1))
        return cls(sparsity * (1.3 * log_rows + search), sparsity * 0.7 * log_rows)


class Choice(NamedTuple):
    """What some nodes may choose their parents from. Each field has a row for each node."""

    nodes: Indices
    start: Edges
    pool: Edges
    required: Edges
    penalties: Costs  # of each edge

    def take(self, rows: Indices) -> Choice:
        """Return the choice of some of the nodes."""
        return Choice._make(field[rows] for field in self)


@dataclass(frozen=True, eq=False)
class Form(ABC):
    """A form of equation, for the nodes of ``family``. Their parents are among the ``reads``."""

    name: str
    layout: Layout
    family: NodeFamily
    reads: Mask  # the terms that stand for the parents

    @cached_property
    def rows(self) -> Indices:
        """Each node's row in the family, or -1."""
        rows = np.full(self.layout.n_nodes, -1)
        rows[self.family.nodes] = np.arange(len(self.family.nodes))
        return rows

    def terms_of(self, parents: Edges) -> Mask:
        """Mark the terms that each row of ``parents`` allows."""
        owners = self.layout.owners
        return parents.take(owners, axis=1, mode="clip") & self.reads & (owners < parents.shape[1])

    def family_of(self, nodes: Indices, earlier: Equations | None = None) -> NodeFamily:
        """Return the family of some nodes, going on from ``earlier`` equations of theirs."""
        if earlier and self.family.resumes(earlier.family):
            return earlier.family
        is_whole = np.array_equal(nodes, self.family.nodes)
        return self.family if is_whole else self.family[self.rows[nodes]]

    def claims(self, parents: Edges) -> Mask:
        """Mark the rows of ``parents`` for which the forms that are listed earlier stand back."""
        return np.zeros(len(parents), dtype=bool)

    @abstractmethod
    def fit(
        self, design: Design, nodes: Indices, parents: Edges, earlier: Equations | None = None
    ) -> Equations:
        """Fit the equations. ``earlier`` ones of the same nodes are a start."""

    @abstractmethod
    def scorer(self, design: Design, penalty: Penalty) -> Scorer:
        """Return what chooses and scores parents in this form, on some completed rows."""


class Scorer(ABC):
    """Chooses and scores parents in one form. Lower is better."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        self.design, self.penalty = design, penalty
        self.costs = Memo()

    @abstractmethod
    def select(self, choice: Choice) -> Edges:
        """Return the parents that are worth their penalties."""

    @abstractmethod
    def compute(self, nodes: Indices, parents: Edges) -> Costs:
        """Return what `cost` remembers."""

    def head_start(self, start: Edges, chosen: Edges) -> Edges:
        """Return where the forms that are listed earlier should start, given this one's choice."""
        return start

    def cost(self, nodes: Indices, parents: Edges) -> Costs:
        """Return each node's -2 log likelihood, plus the penalty on its parents."""
        return self.costs.recall(nodes, parents, self.compute)

    def batches(self, cells_in_row: Indices) -> Iterator[Indices]:
        """Split regressions into batches of alike size and bounded memory."""
        order = np.argsort(cells_in_row, kind="stable")
        sizes = cells_in_row[order] * self.design.sample.shape[1]
        while len(order):
            length = max(1, np.count_nonzero(sizes * np.arange(1, len(order) + 1) <= BATCH_CELLS))
            yield order[:length]
            order, sizes = order[length:], sizes[length:]


class Memo(dict[tuple[int, bytes], float]):
    """Numbers that are known for some nodes and parents."""

    def recall(
        self, nodes: Indices, parents: Edges, compute: Callable[[Indices, Edges], Costs]
    ) -> Costs:
        """Look them up, after computing the new ones all at once."""
        if len(self) > MAX_REMEMBERED:
            self.clear()
        keys = keys_of(nodes, parents)
        if new := {key: row for row, key in enumerate(keys) if key not in self}:
            rows = [*new.values()]
            self.update(zip(new, compute(nodes[rows], parents[rows]).tolist(), strict=True))
        return np.array([self[key] for key in keys])


def keys_of(nodes: Indices, parents: Edges) -> list[tuple[int, bytes]]:
    """Name each node together with its row of ``parents``."""
    bits = np.ascontiguousarray(np.packbits(parents, axis=1))
    return list(zip(nodes.tolist(), bits.view(f"V{bits.shape[1]}")[:, 0].tolist(), strict=True))
