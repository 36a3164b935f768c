import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

from skcausalmiss._model.bases import Monomials, Waves
from skcausalmiss._model.mechanisms import Mechanisms
from skcausalmiss._model.model import CausalModel
from skcausalmiss._model.noise import Noise
from skcausalmiss._model.nonlinear import fit_basis
from skcausalmiss._model.posterior import log_likelihood, posterior_means
from skcausalmiss._model.sampler import Sampler
from skcausalmiss._model.table import GappyTable
from skcausalmiss._torch import Random

CPU = torch.device("cpu")
A, B, NOISE = np.random.default_rng(0).normal(size=(3, 3000))
COLLIDER = np.array([[0, 0, 0], [0, 0, 0], [1, 1, 0]], dtype=bool)


def fit(basis, effect, levels=(0.0, 0.0)):
    x = torch.from_numpy(np.column_stack([A, B, effect]))
    levels = x.new_tensor(levels)[:, None] * x.new_tensor([0, 0, 1])
    equations = fit_basis(x, basis, COLLIDER, levels, len(x))
    return equations, equations.predict(x)[:, 2].numpy()


@pytest.mark.parametrize(
    ("basis", "signal"),
    [
        (Monomials.of(3, CPU), A * B - A**2),
        (Waves.additive(3, CPU), np.sin(2 * A) + np.abs(B)),
        (Waves.joint(COLLIDER, Random(0, CPU)), 2 * np.sin(A) * np.cos(B)),
    ],
    ids=["quadratic", "additive", "joint"],
)
def test_each_basis_recovers_a_function_of_its_kind(basis, signal):
    equations, fitted = fit(basis, signal + NOISE / 2)
    assert np.std(fitted - signal) < 0.15 * np.std(signal)
    assert ((equations.weights != 0).numpy() == COLLIDER).all()


def test_the_strength_of_a_straight_line_is_its_slope():
    equations, _ = fit(Monomials.of(3, CPU), 2 * A - 0.5 * B + NOISE / 10)
    assert_allclose(equations.weights[2], [2, -0.5, 0], atol=0.02)


def test_a_binary_column_gets_log_odds():
    is_high = norm.cdf(NOISE) < expit(A**2 - B - 1)
    _, logits = fit(Monomials.of(3, CPU), 2.0 * is_high - 1, levels=(-1.0, 1.0))
    assert np.median(np.abs(logits - (A**2 - B - 1))) < 0.1


def test_draws_means_and_likelihood_agree_with_quadrature_on_two_modes():
    equations, _ = fit(Monomials.of(3, CPU), A**2 + A / 2 + NOISE / 100)
    values = torch.tensor([[0.0, 0.3, 2.0]], dtype=torch.float64).repeat(2000, 1)
    gaps = torch.tensor([[True, False, False]]).repeat(2000, 1)
    table = GappyTable(values, gaps, gaps, values.new_zeros(2, 3))
    noise = Noise.gaussian(values.new_tensor([1, 1, 0.4]))
    model = CausalModel(equations, noise, Mechanisms.at_random(gaps), table.levels)
    grid = np.linspace(-5, 5, 2001)
    density = norm.pdf(grid) * norm.pdf(0.3) * norm.pdf(2, grid**2 + grid / 2, 0.4)
    mean, evidence = np.average(grid, weights=density), density.sum() * 0.005
    indicators = model.mechanisms.log_probability(values[:1], gaps[:1]).item()

    sampler, draws = Sampler(table, Random(0, CPU)), values.clone()
    for _ in range(40):
        sampler.sweep(model, draws)
    assert draws[:, 0].mean() == pytest.approx(mean, abs=0.1)
    assert posterior_means(model, table[:1])[0, 0] == pytest.approx(mean, abs=0.1)
    assert log_likelihood(model, table[:1]) - indicators == pytest.approx(np.log(evidence), abs=0.1)
