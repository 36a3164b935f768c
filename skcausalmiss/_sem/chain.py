"""Stochastic EM: fit a model to completed copies of a table, and complete them anew."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._data.data import Data
from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import Indices, Mask, marked
from skcausalmiss._nodes.design import SAMPLE_ROWS, Design, Moments
from skcausalmiss._nodes.family import Linear
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.layout import Layout
from skcausalmiss._sem.model import Model
from skcausalmiss._sem.sampler import Sampler
from skcausalmiss._torch import Random

MIN_DRAWS, MAX_COPIES = 1000, 20  # a short table is copied until it has that many rows
KEPT_ROWS = 10_000  # of each sweep, for estimates that need no more
BRISK_SHARE = 0.45  # EM needs no extra sweeps when this share of the information is observed
MAX_THINNING = 16
OVERSHOOT = 0.7  # below 1, so that a step that was right already dies out


class Fitter(Protocol):
    """The part of a `Form` that the chain needs."""

    @property
    def name(self) -> str:
        """Tells the form from the others of a table."""

    @property
    def layout(self) -> Layout:
        """The nodes and the terms."""

    def fit(
        self, design: Design, nodes: Indices, parents: Edges, earlier: Equations | None = None
    ) -> Equations:
        """Fit the equations. ``earlier`` ones of the same nodes are a start."""


class Part(NamedTuple):
    """Nodes whose equations take one form, and their parents."""

    form: Fitter
    nodes: Indices
    parents: Edges


type Plan = list[Part]


def fit_model(
    plan: Plan, design: Design, earlier: Model | None = None, resting: Mask | None = None
) -> Model:
    """Fit the equations of every node, starting from ``earlier`` ones where they are alike.

    A part whose nodes are all ``resting`` keeps those, if its parents are the same.
    """
    starts = {(g.form, g.nodes.tobytes()): g for g in (earlier.groups if earlier else ())}
    groups = []
    for form, nodes, parents in plan:
        start = starts.get((form.name, nodes.tobytes()))
        rests = start and resting is not None and resting[nodes].all()
        if start and rests and np.array_equal(start.parents, parents):
            groups.append(start)
        else:
            groups.append(form.fit(design, nodes, parents, start))
    return Model(plan[0].form.layout, tuple(groups), design.moments, design.n_rows)


def sampler_of(data: Data, layout: Layout, random: Random) -> Sampler:
    """Return what redraws the unknown cells of a table."""
    if data.ties:
        return data.ties.sampler(layout, random)
    return Sampler(data.unknown.T.contiguous(), random)


@dataclass(frozen=True)
class Copies:
    """Stacked copies of a table whose rows are shuffled, so the first ones are a fair sample."""

    data: Data
    shuffle: Tensor  # where each row of a copy comes from

    @classmethod
    def of(cls, data: Data, random: Random) -> Self:
        """Shuffle a table, and copy it if it is short and has gaps."""
        n_copies = min(math.ceil(MIN_DRAWS / len(data)), MAX_COPIES) if data.unknown.any() else 1
        shuffle = random.subset(len(data), len(data))
        return cls(data[shuffle.repeat(n_copies)], shuffle)

    def first(self, n: int) -> Data:
        """Return up to ``n`` different rows."""
        return self.data[: min(n, len(self.shuffle))]

    @property
    def n_rows(self) -> float:
        """What all the copies count for."""
        return len(self.shuffle) * self.data.row_weight

    @cached_property
    def overlap(self) -> np.ndarray:
        """The share of the rows in which each two columns are both known."""
        known = (~self.data.unknown[:SAMPLE_ROWS]).float()
        return (known.T @ known / len(known)).cpu().numpy()


class Chain:
    """The sampler's state: completed copies of a table, and the model last fitted to them.

    Attributes
    ----------
    z : Tensor
        The terms of the copies, with the unknown cells drawn.
    recent : list of Tensor
        Its first rows after each sweep of the last call of `iterate`.
    moments : Moments
        Those of ``z``, pooled over that call.
    thinning : int
        How many sweeps count as one. It grows where much is missing, since EM is slow there.
    """

    model: Model

    def __init__(self, copies: Copies, layout: Layout, random: Random) -> None:
        self.copies, self.layout, self.random = copies, layout, random
        self.z, self.spans = layout.expand(copies.data), layout.spans.to(random.device)
        self.sampler = sampler_of(copies.data, layout, random)
        self.has_gaps = bool(self.sampler.has_gaps.any())
        is_drawn = np.isin(layout.owners, marked(self.sampler.has_gaps))
        self.drawn = torch.as_tensor(marked(is_drawn), device=random.device)  # of the terms
        self.recent: list[Tensor] = []
        self.moments: Moments | None = None
        self.thinning = 1

    def design(self) -> Design:
        """Return the latest draws, with the moments of the last few. A sweep outdates it."""
        return Design(self.z, self.copies.n_rows, self.spans, self.moments)

    def branch(self) -> Self:
        """Return a chain that goes its own way from here."""
        other = copy.copy(self)
        other.z = self.z.clone()
        return other

    def burn_in(self, model: Model, sweeps: int) -> None:
        """Draw the gaps for the first time, under a model that was fitted elsewhere."""
        # The first draws ignore the mechanisms, which would reject some and leave those at zero.
        columns = np.arange(self.layout.n_nodes) < self.layout.n_columns
        self.model, ignorable = model, replace(model, groups=tuple(model.among(columns)))
        for drawn_under in [ignorable] * 2 + [model] * sweeps:
            self.sampler.sweep(drawn_under, self.z)

    def iterate(self, plan: Plan, sweeps: int, is_trusted: bool = False) -> None:
        """Refit the model to the draws and redraw them, ``sweeps`` times."""
        design = Design(self.z, self.copies.n_rows, self.spans, is_trusted=is_trusted)
        moments, self.recent = [], []
        ahead = model = getattr(self, "model", None)
        for sweep in range(sweeps if self.has_gaps else 1):
            for step in range(self.thinning):
                resting = model and self._resting(model, is_turn=sweep % 2 + step > 0)
                self.model = model = fit_model(plan, design, model, resting)
                if self.has_gaps:
                    ahead = _beyond(ahead, model)
                    self.sampler.sweep(ahead, self.z)
                    design = replace(design, pooled=design.moments.redrawn(self.z, self.drawn))
            moments.append(design.moments)
            self.recent.append(self.z[:, :KEPT_ROWS].clone())
        self.moments = Moments.pooled(moments)
        self.thinning = self._needed_thinning()

    def settle(self, plan: Plan, sweeps: int, is_trusted: bool) -> None:
        """Iterate, and fit the model to all those sweeps at once, which evens out their chance."""
        self.iterate(plan, sweeps, is_trusted)
        pooled = self.z if self.z.shape[1] > KEPT_ROWS else torch.cat(self.recent, dim=1)
        design = replace(self.design(), z=pooled, is_trusted=is_trusted)
        self.model = fit_model(plan, design, self.model)

    def _resting(self, model: Model, is_turn: bool) -> Mask:
        """Mark the indicators that need no refit: they are dear, and most read no drawn cell."""
        resting, d = np.zeros(self.layout.n_nodes, dtype=bool), self.layout.n_columns
        resting[d:] = ~(model.mechanisms[:, :d] @ self.sampler.has_gaps & is_turn)
        return resting

    def _needed_thinning(self) -> int:
        """Return how many sweeps count as one: EM is as slow as the observed share is small."""
        if not self.has_gaps:
            return 1
        d, agreement = self.layout.n_columns, []
        for group in self.model.among(np.arange(self.layout.n_nodes) < d):
            first, last = (group.derivatives(self.recent[k][:, :MIN_DRAWS])[0] for k in (0, -1))
            agreement.append(torch.cosine_similarity(first.flatten(1), last.flatten(1)))
        observed = torch.cat(agreement).quantile(0.25).clamp(min=0.01).item() ** 2
        # A mechanism whose parent is mostly hidden along with it is slow too.
        known = self.copies.overlap.diagonal()
        gappy = self.layout.gappy
        seen = (known - self.copies.overlap[gappy]) / (1 - known[gappy, None]).clip(min=1e-9)
        seen[known[gappy] == 1] = 1  # an indicator that hides no cell, such as that of leaving
        hidden = ((1 - seen.clip(max=1)) * self.model.mechanisms[:, :d] * (known < 1)).max(
            initial=0
        )
        ties = self.copies.data.ties
        least = max(1 + round(2 * hidden**2), ties.least_thinning if ties else 1)
        return int(np.clip(round((BRISK_SHARE / observed) ** 1.5), least, MAX_THINNING))


def _beyond(last: Model | None, model: Model) -> Model:
    """Overshoot the step from the last draws' model to the new one, which speeds EM up."""
    if last is None or len(last.groups) != len(model.groups):
        return model
    groups = []
    for old, new in zip(last.groups, model.groups, strict=True):
        if (
            isinstance(old.predictor, Linear)
            and isinstance(new.predictor, Linear)
            and old is not new
            and old.form == new.form
            and np.array_equal(old.nodes, new.nodes)
            and np.array_equal(old.parents, new.parents)
        ):
            new = replace(new, predictor=old.predictor.towards(new.predictor, 1 + OVERSHOOT))
        groups.append(new)
    return replace(model, groups=tuple(groups))
