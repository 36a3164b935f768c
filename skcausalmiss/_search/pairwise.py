"""DirectLiNGAM's order, from the pairwise likelihood ratios of Hyvärinen and Smith (2013)."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._graph import Edges
from skcausalmiss._model.regression import Indices

BLOCK_CELLS = 2**18  # residuals held at once: small enough to stay in the CPU's cache


def causal_order(x: Tensor, precedes: Edges, row_weights: Tensor | None = None) -> Indices:
    """Order the columns of ``x``: take the most exogenous, regress it out, and repeat.

    ``precedes[i, j]`` says that j must come before i.
    """
    shares = _shares(x, row_weights)
    remaining: Indices = np.arange(x.shape[1])
    columns, order = x.T, []
    while len(remaining):
        columns = _standardise(columns, shares)
        free = np.flatnonzero(~precedes[np.ix_(remaining, remaining)].any(axis=1))
        chosen = free[0]
        if len(free) > 1:
            chosen = free[int(exogeneity(likelihood_ratios(columns.T, row_weights))[free].argmax())]
        order.append(remaining[chosen])
        rest = np.delete(np.arange(len(remaining)), chosen)
        root, columns, remaining = columns[chosen], columns[rest], remaining[rest]
        columns.addr_(columns @ (root * shares), root, alpha=-1)
    return np.array(order, dtype=np.intp)


def exogeneity(ratios: Tensor) -> Tensor:
    """Return how little the `likelihood_ratios` speak against each column being a root."""
    return -ratios.clamp(max=0).square().sum(dim=1)


def likelihood_ratios(x: Tensor, row_weights: Tensor | None = None) -> Tensor:
    """Return, at [i, j], the mean log likelihood ratio of "i causes j" to "j causes i"."""
    shares = _shares(x, row_weights)
    columns = _standardise(x.T, shares)
    correlation = (columns * shares) @ columns.T
    # A zero on the diagonal makes a column's "residual on itself" the column.
    correlation.fill_diagonal_(0)
    stretch = (1 - correlation.square()).clamp(min=1e-12).rsqrt()
    negentropy = _residual_negentropy(
        columns.float(), correlation.float(), stretch.float(), shares.float()
    )
    as_cause = negentropy.diagonal()[:, None] + negentropy.T
    return as_cause - as_cause.T


def _residual_negentropy(
    columns: Tensor, correlation: Tensor, stretch: Tensor, shares: Tensor
) -> Tensor:
    """Return, at [i, j], Hyvärinen's (1998) approximate negentropy of i's residual on j."""
    d, n = columns.shape
    n_rows = min(n, BLOCK_CELLS // d)
    n_targets = min(d, BLOCK_CELLS // (d * n_rows))
    log_cosh, odd = columns.new_zeros(2, d, d, dtype=torch.float64)
    for block, weights in zip(columns.split(n_rows, dim=1), shares.split(n_rows), strict=True):
        for start in range(0, d, n_targets):
            i = slice(start, start + n_targets)
            # Twice the standardised residual, which saves a pass in each of the two terms.
            doubled = torch.addcmul(block[i, None], correlation[i, :, None], block, value=-1)
            doubled *= 2 * stretch[i, :, None]
            bell = torch.addcmul(
                doubled.new_zeros(()), doubled, doubled, value=-1 / (8 * math.log(2))
            )
            odd[i] += bell.clamp_(min=-60).exp2_().mul_(doubled) @ weights / 2
            log_cosh[i] += doubled.abs_() @ weights / 2
            log_cosh[i] -= doubled.sigmoid_().log2_() @ weights * math.log(2)
    return 79.047 * (log_cosh - math.log(2) - 0.37457).square() + 7.4129 * odd.square()


def _shares(x: Tensor, row_weights: Tensor | None) -> Tensor:
    weights = x.new_ones(len(x)) if row_weights is None else row_weights
    return weights / weights.sum()


def _standardise(columns: Tensor, shares: Tensor) -> Tensor:
    centred = columns.contiguous() - (columns @ shares)[:, None]
    return centred.div_((centred.square() @ shares).sqrt().clamp(min=1e-300)[:, None])
