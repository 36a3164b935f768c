"""Predictors that are linear in the parents' terms, chosen stepwise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import Indices, marked
from skcausalmiss._nodes.design import JITTER, ROWS_A_TERM, Design, Slots, packed
from skcausalmiss._nodes.family import Fit, Linear
from skcausalmiss._nodes.newton import LikelihoodFamily
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.forms.form import Choice, Costs, Form, Penalty, Scorer, keys_of

SHORTLIST = 3  # moves tried from one set of parents before it counts as the best
MIN_GAIN = 0.1


@dataclass(frozen=True, eq=False)
class LinearForm(Form):
    """Each predictor is a weighted sum of the parents' terms."""

    def fit(
        self, design: Design, nodes: Indices, parents: Edges, earlier: Equations | None = None
    ) -> Equations:
        """Fit the equations. ``earlier`` ones of the same nodes are a start."""
        family, start = self.family_of(nodes, earlier), None
        if earlier and np.array_equal(earlier.parents, parents):
            start = earlier.predictor
        assert start is None or isinstance(start, Linear)
        family, predictor = family.refit(design, design.slots(self.terms_of(parents)), start)
        return Equations(self.name, family, parents, predictor)

    def scorer(self, design: Design, penalty: Penalty) -> LinearScorer:
        """Return what chooses and scores parents in this form."""
        return LinearScorer(self, design, penalty)

    @cached_property
    def has_one_term_a_node(self) -> bool:
        """Whether the nodes stand for themselves, so that terms need no summing by node."""
        return np.array_equal(marked(self.reads), range(self.layout.n_nodes))

    @cached_property
    def n_parameters(self) -> np.ndarray:
        """How many coefficients each node brings as a parent."""
        return np.bincount(self.layout.owners, self.reads) * len(self.family.predictor_names)


class LinearScorer(Scorer):
    """Adds, drops and swaps parents, for many nodes at once.

    Moves are ranked by a quadratic approximation, and kept only if the refit confirms them:
    score and Wald tests alone mislead on rare outcomes and under separation.
    """

    def __init__(self, form: LinearForm, design: Design, penalty: Penalty) -> None:
        super().__init__(design, penalty)
        self.form = form
        self.surcharges = penalty.parameter * (form.n_parameters - 1)
        self.reads_rows = not form.family.has_density  # least squares needs only the moments

    def select(self, choice: Choice) -> Edges:
        """Lower each node's deviance plus penalties, one move at a time."""
        parents = choice.start & choice.pool | choice.required
        for rows in self._batches(parents) if self.reads_rows else [np.arange(len(parents))]:
            parents[rows] = self._stepwise(choice.take(rows), parents[rows])
        return parents

    def compute(self, nodes: Indices, parents: Edges) -> Costs:
        """Fit each regression and its noise."""
        deviances = np.empty(len(nodes))
        for rows in self._batches(parents):
            fit = self._regress(nodes[rows], parents[rows])[0]
            deviances[rows] = fit.family.deviance(self.design, fit).cpu().numpy()
        return deviances + self._penalties(parents)

    def _penalties(self, parents: Edges) -> Costs:
        return parents @ (self.penalty.edge + self.surcharges[: parents.shape[1]])

    def _batches(self, parents: Edges) -> list[Indices]:
        sizes = parents @ self.form.n_parameters[: parents.shape[1]] if self.reads_rows else 0
        return [*self.batches(np.full(len(parents), 2) + sizes)]

    def _regress(self, nodes: Indices, parents: Edges) -> tuple[Fit, Slots]:
        slots = self.design.slots(self.form.terms_of(parents))
        return self.form.family_of(nodes).regress(self.design, slots), slots

    def _stepwise(self, choice: Choice, parents: Edges) -> Edges:
        nodes, _, pool, required, penalties = choice
        penalties = penalties + self.surcharges[: pool.shape[1]]
        lowest, active, trial = np.full(len(nodes), np.inf), np.arange(len(nodes)), parents.copy()
        shortlists = np.zeros((len(nodes), SHORTLIST, pool.shape[1]), dtype=bool)
        while len(active):
            fit, slots = self._regress(nodes[active], trial)
            deviances = fit.deviance.cpu().numpy()
            if isinstance(fit.family, LikelihoodFamily):  # there is no noise left to fit
                costs = (deviances + self._penalties(trial)).tolist()
                self.costs.update(zip(keys_of(nodes[active], trial), costs, strict=True))
            cost = deviances + (trial * penalties[active]).sum(axis=1)
            better = cost < lowest[active] - MIN_GAIN
            if len(moved := active[better]):
                parents[moved], lowest[moved] = trial[better], cost[better]
                gains = np.where(trial, -penalties[active], penalties[active])
                gains[np.where(trial, required[active], ~pool[active])] = np.inf
                is_full = ROWS_A_TERM * trial.sum(axis=1) >= self.design.n_rows
                gains[is_full[:, None] & ~trial] = np.inf
                shortlists[moved] = self._best_moves(fit, slots, trial, gains)[better]
            active = marked(shortlists[:, 0].any(axis=1))
            trial = parents[active] ^ shortlists[active, 0]
            shortlists[:, :-1], shortlists[:, -1] = shortlists[:, 1:], False
        return parents

    def _best_moves(self, fit: Fit, slots: Slots, parents: Edges, toggling: Costs) -> Edges:
        """Return the most promising moves of each regression, as masks of the nodes to toggle.

        ``toggling`` is what adding or dropping each node does to the penalties.
        """
        (n_fits, width), offered = parents.shape, ~parents & np.isfinite(toggling)
        rows, others = np.arange(n_fits)[:, None], self.design.slots(self.form.terms_of(offered))
        changes = _changes(self.design, fit, slots, others).cpu().numpy()
        # The last entry of either axis stands for "none".
        (held, of_held), (new, of_new) = self._by_node(parents), self._by_node(offered)
        change = of_held(of_new(changes).mT).mT
        change[:, :-1, :-1] += change[:, :-1, -1:] + change[:, -1:, :-1]
        change = self.design.n_rows * np.log1p(change.clip(min=JITTER - 1))
        toggling = np.pad(toggling, ((0, 0), (0, 2)), constant_values=np.inf)
        toggling[:, -1] = 0
        change += toggling[rows, held][..., None] + toggling[rows, new][:, None]
        change = change.reshape(n_fits, -1)
        best = np.argpartition(change, range(SHORTLIST), axis=1)[:, :SHORTLIST]
        slot, place = np.divmod(best, new.shape[1])
        toggled = np.stack([held[rows, slot], new[rows, place]])[..., None] == np.arange(width)
        return toggled.any(axis=0) & (change[rows, best] < -MIN_GAIN)[..., None]

    def _by_node(self, chosen: Edges) -> tuple[Indices, Callable[[Costs], Costs]]:
        """Pack the chosen nodes, and return what sums the changes of their terms on a last axis.

        An empty place holds the first number after the nodes, and the extra last one holds -1.
        """
        nodes, used = packed(chosen)
        nodes = np.column_stack([np.where(used, nodes, chosen.shape[1]), np.full(len(nodes), -1)])
        if self.form.has_one_term_a_node:
            return nodes, lambda changes: changes
        terms, used = packed(self.form.terms_of(chosen))
        owners = np.column_stack([np.where(used, self.form.layout.owners[terms], -2), nodes[:, -1]])
        return nodes, lambda changes: changes @ (owners[..., None] == nodes[:, None])


def _changes(design: Design, fit: Fit, slots: Slots, others: Slots) -> Tensor:
    """Return the share by which a quadratic loss changes, as (fits, slots + 1, others + 1).

    The last row is for adding each of the ``others``, and the last column for dropping each slot.
    The rest is what doing both changes beyond their sum.
    """
    slopes, information = fit.family.gradients(design, fit)
    information.diagonal(dim1=1, dim2=2).add_(JITTER)
    root = torch.linalg.cholesky_ex(information).L
    slopes = torch.linalg.solve_triangular(root, others.pack(slopes), upper=False)
    weights = root.mT @ slots.pack(fit.predictor.weights)
    covariance = design.covariance
    inverse = torch.linalg.inv_ex(slots.gram(covariance)).inverse
    cross = covariance.take(slots.terms[..., None] * len(covariance) + others.terms[:, None])
    cross *= slots.used[..., None]
    projection, variances = inverse @ cross, inverse.diagonal(dim1=1, dim2=2)[..., None]
    unexplained = covariance.diagonal().take(others.terms) - (projection * cross).sum(dim=1)
    unexplained = unexplained.clamp_(min=JITTER)[:, None]
    steps = slopes / unexplained
    squares = weights.square().sum(dim=1)[..., None]
    if fit.wald is not None:
        # A weight that has run off to separate a few rows is large, but cheap to lose.
        shrunk = squares.minimum(fit.wald[..., None] * variances / design.n_sampled)
        weights, squares = weights * (shrunk / (squares + JITTER)).sqrt().mT, shrunk
    moved = steps.square().sum(dim=1, keepdim=True) * projection - 2 * weights.mT @ steps
    swapping = (squares + projection * moved) / (variances + projection.square() / unexplained)
    dropping = squares / variances
    adding = torch.nn.functional.pad(-(slopes * steps).sum(dim=1, keepdim=True), (0, 1))
    return torch.cat([torch.cat([swapping - dropping, dropping], dim=2), adding], dim=1)
