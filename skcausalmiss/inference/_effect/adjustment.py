"""What to adjust for, from the cause's neighbourhood in the graph and from the knowledge.

The parents of a cause block every back door, and so does any larger set without a descendant of
it. So only the open edges at the cause can change the answer (Maathuis et al. 2009). Everything
here is in the user's column indices.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import Any, Self

import numpy as np

from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._graph.algorithms import Edges, ancestors
from skcausalmiss._graph.knowledge import as_columns
from skcausalmiss._indices import Mask, marked
from skcausalmiss._messages import name_columns
from skcausalmiss._names import column_index
from skcausalmiss.inference._effect.question import Question

MAX_SETS = 8  # every way to direct three edges; of more, those that span the answers

type Parents = frozenset[int]  # the open neighbours that are taken to cause the cause


@dataclass(frozen=True)
class Neighbourhood:
    """The columns around a cause.

    Attributes
    ----------
    always : mask
        Adjusted for, however the open edges point.
    doubtful : mask
        Joined to the cause by an open edge, and adjusted for where it points to the cause.
    start : set
        Those that do so in the fitted graph.
    leads : matrix
        ``[i, j]`` says that j is sure to come before i.
    may_be_reversed, is_reversed : bool
        Whether the effect may be, or is found to be, a parent of the cause.
    """

    always: Mask
    doubtful: Mask
    start: Parents
    leads: Edges
    may_be_reversed: bool = False
    is_reversed: bool = False

    @classmethod
    def of(cls, estimator: BaseDiscovery, question: Question, adjust: Any) -> Self:
        """Read the fitted graph, or check the columns that the user names."""
        x, y, names = question.cause, question.effect, question.names
        known = estimator._constraints
        no_path = known.forbidden_paths | known.precedes.T | ~ancestors(known.allowed)
        if no_path[y, x]:
            raise ValueError(
                f"The knowledge leaves no way from {names[x]!r} to {names[y]!r}: it puts the "
                "effect before its cause, or rules out every path. Swap the two, or correct the "
                "knowledge and fit again."
            )
        edges, column = estimator.adjacency_matrix_ != 0, np.arange(len(names))
        sure = edges & (estimator._oriented | no_path.T)
        earlier, later = no_path[:, x] & (column != x), no_path[x] & ~no_path[:, x]
        is_outcome = np.isin(column, [y, *question.fitted[question.outcomes]])
        is_outcome &= ~earlier & (column != x)
        ends = is_outcome | (column == x)
        if adjust is not None:
            follows = _reached(sure, ends) | _reached(edges, ends) & later
            given = _checked(estimator, question, adjust, follows & ~earlier & ~sure[x] | ends)
            return cls(given, np.zeros_like(given), frozenset(), sure)

        is_open = edges & ~sure | (edges & ~sure).T
        before_x = ancestors(sure)[x] | earlier
        doubtful = is_open[x] & ~before_x & ~_reached(sure, column == x)
        # A missing edge may be a weak one, so the effect counts as a child of the cause.
        may_follow = _reached((sure | is_open) & ~before_x[:, None], ends | later)
        # The effect's other parents sharpen the estimate, and may have a weak edge to the cause.
        helpful = (edges | is_open)[is_outcome].any(axis=0) & ~may_follow
        parents = (edges | is_open)[x] & before_x
        always = (earlier | parents | helpful) & question.sums.any(axis=1) & ~ends
        reversal = (doubtful | parents)[is_outcome].all(), parents[is_outcome].all()
        doubtful &= ~is_outcome
        start = frozenset(marked(doubtful & edges[x]).tolist())
        leads = ancestors(sure | known.precedes)
        return cls(always, doubtful, start, leads, *map(bool, reversal))

    def adjusted(self, parents: Parents) -> Mask:
        """Mark the adjustment set that goes with some directions."""
        return self.always | np.isin(range(len(self.always)), [*parents])

    def directions(self, rough: Callable[[Mask], float]) -> list[Parents]:
        """Return a few ways to direct the open edges, the fitted one first.

        ``rough`` is a quick estimate for an adjustment set. It finds the lowest and the highest
        answer, and the edges that matter most.
        """

        def answer(parents: Parents) -> float:
            return rough(self.adjusted(parents))

        fitted, doubtful = answer(self.start), marked(self.doubtful).tolist()
        doubtful.sort(key=lambda j: -abs(answer(self._turned(self.start, j)) - fitted))
        lowest = self._descend(answer)
        highest = self._descend(lambda parents: -answer(parents))
        ways = dict.fromkeys([self.start, lowest, highest])
        for parents in islice(self._nearby(doubtful), MAX_SETS**2):
            ways.setdefault(parents)
        return [*ways][:MAX_SETS]

    def _turned(self, parents: Parents, column: int) -> Parents:
        """Turn one edge, and those that would then close a cycle."""
        if column in parents:
            return parents - {column, *marked(self.leads[:, column]).tolist()}
        return parents | {column, *marked(self.leads[column] & self.doubtful).tolist()}

    def _descend(self, cost: Callable[[Parents], float]) -> Parents:
        best, doubtful = self.start, marked(self.doubtful).tolist()
        while (step := min([best, *(self._turned(best, j) for j in doubtful)], key=cost)) != best:
            best = step
        return best

    def _nearby(self, doubtful: list[int]) -> Iterator[Parents]:
        """Yield the directions with one edge turned, then with two, and so on."""
        sizes = range(1, len(doubtful) + 1)
        for columns in chain.from_iterable(combinations(doubtful, size) for size in sizes):
            parents = self.start
            for column in columns:
                parents = self._turned(parents, column)
            yield parents


def _reached(steps: Edges, sources: Mask) -> Mask:
    return sources | ancestors(steps)[:, sources].any(axis=1)


def _checked(estimator: BaseDiscovery, question: Question, adjust: Any, follows: Mask) -> Mask:
    names, given = question.names, np.zeros(len(question.names), dtype=bool)
    given[[column_index(column, names) for column in as_columns(adjust, "adjust")]] = True
    estimator._refuse_set_aside(marked(given & ~question.sums.any(axis=1)), "adjust names")
    if (given & follows).any():
        raise ValueError(
            f"adjust names {name_columns(names[j] for j in marked(given & follows))}, but "
            f"adjusting for {names[question.cause]!r}, {names[question.effect]!r} or a descendant "
            "of either biases the effect. Leave it out or, if it really comes first, say so in "
            "`knowledge` and fit again."
        )
    return given
