"""The sampler and the importance weights, against sums over a grid."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

from skcausalmiss._model.equations import LinearEquations
from skcausalmiss._model.mechanisms import Mechanisms
from skcausalmiss._model.model import CausalModel
from skcausalmiss._model.noise import Noise
from skcausalmiss._model.posterior import log_likelihood, posterior_means
from skcausalmiss._model.sampler import Sampler
from skcausalmiss._model.simulation import total_effects
from skcausalmiss._model.table import GappyTable
from skcausalmiss._torch import Random


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


# a -> b -> c and a -> s -> c, where s is binary; a hides b, and s hides a.
LEVELS = tensor([[0, 0, -1, 0], [0, 0, 1, 0]])
WEIGHTS = tensor([[0, 0, 0, 0], [0.8, 0, 0, 0], [1.2, 0, 0, 0], [0, -0.7, 0.5, 0]])
ON_INDICATORS = torch.zeros(4, 9, dtype=torch.float64)
ON_INDICATORS[1, 0], ON_INDICATORS[0, 2] = 1.5, -1.0
MIXTURE = [tensor(part)[:, None].repeat(1, 4) for part in ([0.7, 0.3], [-0.3, 0.7], [0.6, 1.3])]
MODEL = CausalModel(
    LinearEquations(WEIGHTS, tensor([0, 0, 0, 0])),
    Noise(tensor([1, 1, 1, 1]), *MIXTURE),
    Mechanisms(ON_INDICATORS),
    LEVELS,
)
ROWS = [[np.nan, np.nan, np.nan, 1.0], [np.nan, 0.5, 1.0, -1.0], [0.3, np.nan, np.nan, 0.0]]


def exact(row):
    """Return the row's likelihood and its cells' means."""
    line, gaps = np.linspace(-8, 8, 321), np.isnan(row)
    axes = [[x] if not np.isnan(x) else [-1, 1] if j == 2 else line for j, x in enumerate(row)]
    a, b, s, c = cells = np.meshgrid(*axes)
    density = expit(1.2 * a * s) * 0.05 ** gaps[:2].sum()
    for e in a, b - 0.8 * a, c + 0.7 * b - 0.5 * s:
        density = density * (0.7 * norm.pdf(e, -0.3, 0.6) + 0.3 * norm.pdf(e, 0.7, 1.3))
    for logit, is_missing in zip([-s, 1.5 * a, 0, 0], gaps, strict=True):
        density = density * expit(logit if is_missing else -logit)
    return density.sum(), [np.average(cell, weights=density) for cell in cells]


def table_of(rows):
    values = tensor(rows)
    return GappyTable(values.nan_to_num(), values.isnan(), values.isnan(), LEVELS)


@pytest.mark.parametrize("row", ROWS)
def test_importance_sampling_gives_the_likelihood_and_the_means(row):
    likelihood, means = exact(row)
    assert log_likelihood(MODEL, table_of([row])).item() == pytest.approx(
        np.log(likelihood), abs=0.12
    )
    assert_allclose(posterior_means(MODEL, table_of([row]))[0], means, atol=0.15)


@pytest.mark.parametrize("row", ROWS)
def test_the_chain_ends_in_the_posterior(row):
    table = table_of([row] * 5000)
    draws, sampler = table.values.clone(), Sampler(table, Random(0, torch.device("cpu")))
    draws[:, 2] = 1
    for _ in range(30):
        sampler.sweep(MODEL, draws)
    assert_allclose(draws.mean(dim=0), exact(row)[1], atol=0.05)


def test_an_effect_through_a_binary_node_is_the_average_slope():
    a = np.linspace(-8, 8, 321)
    density = 0.7 * norm.pdf(a, -0.3, 0.6) + 0.3 * norm.pdf(a, 0.7, 1.3)
    on_s = np.average(2 * 1.2 * expit(1.2 * a) * expit(-1.2 * a), weights=density)
    assert_allclose(total_effects(MODEL, 0), [1, 0.8, on_s, 0.5 * on_s - 0.56], atol=0.02)
    assert_allclose(total_effects(MODEL, 2), [0, 0, 1, 0.5])
