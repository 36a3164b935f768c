import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from skcausalmiss._model.bases import Monomials, Waves, available, describe, expand
from skcausalmiss._model.nonlinear import ridge
from skcausalmiss._search.subsets import (
    BANDWIDTHS,
    SIGNAL_SHARES,
    best_within,
    kernel_deviances,
    members,
    ridge_deviances,
)

N = 70
X = np.random.default_rng(0).normal(size=(N, 3))
Y = np.sin(2 * X[:, 0]) * X[:, 2] + np.random.default_rng(1).normal(size=N) / 3


def test_the_best_subset_is_the_one_that_trying_all_finds():
    costs = np.random.default_rng(0).normal(size=32)
    expected = [min((s for s in range(32) if s | p == p), key=costs.take) for p in range(32)]
    assert_array_equal(best_within(costs), expected)


@pytest.mark.parametrize("build", [Monomials.of, Waves.additive])
def test_ridge_deviances_are_those_of_the_gaussian_process(build):
    basis = build(3, torch.device("cpu"))
    terms, (uses, prior) = expand(basis, torch.from_numpy(X)), describe(basis)
    covariance = ridge(terms, prior, torch.from_numpy(Y[:, None]), N).covariance
    features, y = ((terms - terms.mean(dim=0)) * prior.sqrt()).numpy(), Y - Y.mean()
    expected = []
    for kept in available(uses, members(3)):
        kernel = np.eye(N) + features[:, kept] @ features[:, kept].T
        scale = y @ np.linalg.solve(kernel, y) / N
        expected.append(N * np.log(scale) + np.linalg.slogdet(kernel)[1])
    assert_allclose(ridge_deviances(covariance, uses, prior, N), expected, atol=1e-6)


def test_kernel_deviances_are_those_of_a_loop_over_rows():
    y = (Y - Y.mean()) / Y.std()

    def deviance(x, bandwidth, share):
        total = 0
        for row in range(N):
            weights = np.exp(-np.square(x[:row] - x[row]).sum(axis=1) / (2 * bandwidth**2))
            precision = weights.sum() + 1 / share
            doubt = 1 - share * weights.sum() / precision
            total += (y[row] - weights @ y[:row] / precision) ** 2 / doubt + np.log(doubt)
        return total

    expected = [N] + [
        min(deviance(X[:, kept], width, share) for width in BANDWIDTHS for share in SIGNAL_SHARES)
        for kept in members(3)[1:]
    ]
    found = kernel_deviances(torch.from_numpy(X), torch.from_numpy(Y))
    assert_allclose(found - N * np.log(Y.var()) + N, expected, atol=0.3)
    assert_array_equal(members(3)[found.argmin()], [True, False, True])
