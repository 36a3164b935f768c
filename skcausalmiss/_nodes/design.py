"""Completed rows as regressions read them. Tensors here have one row for each term."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._indices import Indices, Mask

SAMPLE_ROWS = 50_000  # bounds whatever the moments alone cannot give; rows are in random order
ROWS_A_TERM = 3  # the fewest that a regression needs
JITTER = 1e-12  # keeps an exactly dependent term from breaking a factorisation


class Moments(NamedTuple):
    """The means and the mean products of the terms."""

    mean: Tensor
    products: Tensor

    @classmethod
    def of(cls, z: Tensor) -> Self:
        """Return the moments of ``z``, whose shape is (terms, rows)."""
        return cls(z.mean(dim=1), z @ z.T / z.shape[1])

    @classmethod
    def pooled(cls, parts: list[Self]) -> Self:
        """Return the moments of several tables of one size, stacked."""
        return cls(*(torch.stack(moment).mean(dim=0) for moment in zip(*parts, strict=True)))

    def redrawn(self, z: Tensor, terms: Tensor) -> Moments:
        """Return the moments of ``z``, in which only some terms have changed since these."""
        changed = z.index_select(0, terms)
        rows = (changed @ z.T).div_(z.shape[1])
        products = self.products.index_copy(0, terms, rows).index_copy_(1, terms, rows.T)
        return Moments(self.mean.index_copy(0, terms, changed.mean(dim=1)), products)

    @property
    def covariance(self) -> Tensor:
        """The covariance matrix."""
        covariance = torch.addr(self.products, self.mean, self.mean, alpha=-1)
        covariance.diagonal().add_(JITTER)
        return covariance


class Slots(NamedTuple):
    """Sets of terms of different sizes, packed to the left of one rectangle."""

    terms: Tensor  # (sets, largest size)
    used: Tensor

    @classmethod
    def of(cls, chosen: Mask, device: torch.device) -> Self:
        """Pack a (sets, terms) mask."""
        return cls(*(torch.as_tensor(part, device=device) for part in packed(chosen)))

    def pack(self, dense: Tensor) -> Tensor:
        """Pick each set's terms from ``dense``, whose shape is (sets, any, terms)."""
        return dense.gather(2, self._index(dense)) * self.used[:, None]

    def unpack(self, values: Tensor, n_terms: int) -> Tensor:
        """Invert `pack`, with zeros for the other terms."""
        dense = values.new_zeros(*values.shape[:2], n_terms)
        return dense.scatter_(2, self._index(values), values * self.used[:, None])

    def gram(self, covariance: Tensor) -> Tensor:
        """Return each set's block of ``covariance``, padded with the identity."""
        gram = covariance.take(self.terms[:, :, None] * len(covariance) + self.terms[:, None])
        identity = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
        return gram.where(self.used[:, :, None] & self.used[:, None], identity)

    def _index(self, like: Tensor) -> Tensor:
        return self.terms[:, None].expand(-1, like.shape[1], -1)


def packed(chosen: Mask) -> tuple[Indices, Mask]:
    """Return the positions that each row marks, followed by others, and which are its own."""
    sizes = chosen.sum(axis=1)
    width = sizes.max(initial=1)
    return np.argsort(~chosen, axis=1, kind="stable")[:, :width], np.arange(width) < sizes[:, None]


@dataclass(frozen=True)
class Design:
    """Completed rows, which count as ``n_rows`` independent ones.

    ``z`` has the shape (terms, rows), and begins with the nodes' own values. ``spans`` is a
    typical difference in each term. ``pooled`` may hold the moments of several completions.
    ``ridges`` are added to the variance of each term that least squares takes as an input.
    ``is_trusted`` says that the model fits, so that the shape of a noise may speak for the weights.
    """

    z: Tensor
    n_rows: float
    spans: Tensor
    pooled: Moments | None = None
    ridges: Tensor | None = None
    is_trusted: bool = False

    @cached_property
    def moments(self) -> Moments:
        """The moments of the terms."""
        return self.pooled or Moments.of(self.z)

    @cached_property
    def covariance(self) -> Tensor:
        """The covariance of the terms."""
        return self.moments.covariance

    def full_rank(self, terms: Indices | slice, share: float = 1.0) -> Tensor:
        """Return some terms' covariance, shrunk if a ``share`` of the rows is too few for it."""
        covariance = self.covariance[terms][:, terms].clone()
        shrinkage = max(len(covariance) / (share * self.n_rows) - 1 / ROWS_A_TERM, 0) / ROWS_A_TERM
        covariance.diagonal().add_(shrinkage + 100 * JITTER)
        return covariance

    @cached_property
    def sample(self) -> Tensor:
        """The first rows, in float32."""
        return self.z[:, :SAMPLE_ROWS].float()

    @property
    def row_weight(self) -> float:
        """What one row counts for."""
        return self.n_rows / self.z.shape[1]

    @property
    def n_sampled(self) -> float:
        """What `sample` counts for."""
        return self.row_weight * min(self.z.shape[1], SAMPLE_ROWS)

    def slots(self, chosen: Mask) -> Slots:
        """Pack a (regressions, terms) mask."""
        return Slots.of(chosen, self.z.device)

    def inputs(self, slots: Slots) -> Tensor:
        """Return (regressions, slots + 1, rows) of the sample: the terms, and a constant."""
        terms, used = (torch.nn.functional.pad(part, (0, 1)) for part in slots)
        inputs = self.sample.index_select(0, terms.flatten()).view(*terms.shape, -1)
        inputs *= used[..., None].float()
        inputs[:, -1] = 1
        return inputs

    def least_squares(self, responses: Indices, slots: Slots) -> tuple[Tensor, Tensor, Tensor]:
        """Regress terms on terms; return the weights, the intercepts and the variances left."""
        index = torch.as_tensor(responses, device=self.covariance.device)
        rows = self.covariance.index_select(0, index)
        with_response = slots.pack(rows[:, None])
        gram = slots.gram(self.covariance)
        if self.ridges is not None:
            gram.diagonal(dim1=1, dim2=2).add_(self.ridges[slots.terms])
        solved = torch.linalg.solve_ex(gram, with_response.mT).result.mT
        variances = self.covariance.diagonal().take(index) - (solved * with_response).sum(
            dim=(1, 2)
        )
        weights, mean = slots.unpack(solved, len(self.covariance)), self.moments.mean
        return weights, mean.take(index[:, None]) - weights @ mean, variances.clamp_(min=JITTER)
