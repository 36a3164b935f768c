from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcausalmiss._table import Scaling


@pytest.fixture
def flagged(fit):
    def in_user_order(X):
        scaling, errors = fit(X), np.zeros(X.shape, bool)
        errors[:, scaling.columns] = scaling.outliers(scaling.standardise(X))
        return errors

    return in_user_order


@pytest.mark.parametrize("whole_rows", [False, True])
@pytest.mark.parametrize("size", [8, 30, 1e3, 1e200, "typo"])
def test_gross_errors_are_caught(size, whole_rows, rng, linear, hide, flagged):
    X = hide(linear(2000, 10) + 20, 0.15)
    wrong = (rng.random((2000, 1 if whole_rows else 10)) < 0.01) & ~np.isnan(X)
    shifts = np.nanstd(X, axis=0) * rng.choice([-1, 1], X.shape)
    errors = flagged(np.where(wrong, 100 * X if size == "typo" else X + size * shifts, X))
    assert errors[wrong].mean() > 0.95
    assert errors[~wrong].mean() < 0.002


@pytest.mark.parametrize("family", ["laplace", "exponential", "gumbel", "lognormal", "standard_t"])
def test_heavy_tails_are_left_alone(family, rng, linear, hide, flagged):
    noise = partial(rng.standard_t, 3) if family == "standard_t" else getattr(rng, family)
    shares = [flagged(hide(linear(2000, 10, noise), 0.15)).mean() for _ in range(5)]
    assert np.mean(shares) < (0.002 if family == "standard_t" else 0.0005)


def test_rare_and_zero_inflated_values_are_ordinary(rng, flagged):
    n = 3000
    X = np.column_stack(
        [
            rng.random(n) < 0.002,
            rng.choice([0, 1, 2, 9], n, p=[0.9, 0.08, 0.015, 0.005]),
            (rng.random(n) < 0.03) * rng.gamma(2, size=n),
            (rng.random(n) < 0.4) * rng.normal(100, 5, n),
            rng.poisson(0.05, n),
        ]
    )
    assert not flagged(X).any()


@pytest.mark.parametrize("effect", [6, 10, 100])
def test_the_large_effect_of_a_rare_cause_is_genuine(effect, rng, hide, flagged):
    X = rng.normal(size=(2000, 3))
    X[:, 0] = rng.random(2000) < 0.01
    X[:, 1] += effect * X[:, 0]
    X[:, 2] += X[:, 1]
    assert not flagged(hide(X, 0.1)).any()


def test_a_typo_is_named_and_leaves_its_column_binary(rng):
    X = np.column_stack([rng.normal(size=200), rng.integers(2, size=200)])
    X[5, 1] = 100
    with pytest.warns(UserWarning, match=r"1 gross outlier\(s\) in column 'sex'"):
        scaling = Scaling.fit(X, ["age", "sex"])
    assert scaling.columns[scaling.binary].tolist() == [1]


def test_an_error_outside_the_sample_is_caught(rng, flagged):
    X = rng.normal(size=(100_000, 2))
    X[[11, 50_000, 99_999], 0] = -999
    assert_array_equal(flagged(X), X == -999)


def test_rows_are_judged_one_by_one(linear, hide, fit):
    X = hide(linear(300, 4), 0.1)
    X[:3, 0] = 500
    scaling = fit(X)
    z = scaling.standardise(X)[:20]
    assert scaling.outliers(z)[:3].any(axis=1).all()
    assert_array_equal(np.vstack([scaling.outliers(row[None]) for row in z]), scaling.outliers(z))
