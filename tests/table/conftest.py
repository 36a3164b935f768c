import warnings

import numpy as np
import pytest

from skcausalmiss._table import Scaling


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def linear(rng):
    """Simulate a complete linear table."""

    def simulate(n, d, noise=rng.laplace):
        weights = rng.uniform(0.5, 1.2, (d, d)) * rng.choice([-1, 1], (d, d))
        weights *= np.tril(rng.random((d, d)) < 3 / d, -1)
        return np.linalg.solve(np.eye(d) - weights, noise(size=(d, n))).T

    return simulate


@pytest.fixture
def hide(rng):
    return lambda X, share: np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.fixture
def fit():
    """Fit a scaling, whatever it warns of."""

    def quietly(X, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            warnings.simplefilter("error", RuntimeWarning)
            return Scaling.fit(X, range(X.shape[1]), **options)

    return quietly


@pytest.fixture
def set_aside(fit):
    return lambda X, **options: set(range(X.shape[1])) - set(fit(X, **options).columns.tolist())
