import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

from skcausalmiss._model.noise import Noise
from skcausalmiss._model.shape import negentropy

FAMILIES = [stats.norm(), stats.laplace(), stats.uniform(-1, 2), stats.expon(-1)]
RESIDUALS = torch.tensor(np.column_stack([f.rvs(20_000, random_state=0) for f in FAMILIES]))
NOISE = Noise.gaussian(RESIDUALS.std(dim=0)).refit(RESIDUALS, len(RESIDUALS), steps=100)


def test_the_mixture_comes_close_to_each_entropy():
    assert_allclose(
        -NOISE.log_density(RESIDUALS).mean(0), [f.entropy() for f in FAMILIES], atol=0.1
    )


def test_the_density_integrates_to_one_and_the_pull_is_its_slope():
    grid = torch.linspace(-20, 20, 8001, dtype=torch.float64)[:, None].expand(-1, 4)
    log_density = NOISE.log_density(grid).double()
    assert_allclose(log_density.exp().sum(0) * 0.005, 1, atol=1e-3)
    slope = (log_density[2:] - log_density[:-2]) / 0.01
    assert_allclose(NOISE.pull(grid)[1:-1][3700:4300], -slope[3700:4300], atol=0.05)


def test_a_value_far_out_has_a_finite_density():
    assert NOISE.log_density(torch.full((1, 4), 1e30, dtype=torch.float64)).isfinite().all()


def test_negentropy_is_zero_for_a_gaussian_and_ranks_the_others():
    found = negentropy((RESIDUALS / RESIDUALS.std(dim=0)).T, len(RESIDUALS)).numpy()
    exact = np.array([stats.norm(scale=f.std()).entropy() - f.entropy() for f in FAMILIES])
    assert found[0] == pytest.approx(0, abs=1e-3)
    assert (np.diff(found) > 0).all()
    assert_allclose(found[1:], exact[1:], rtol=0.4)
