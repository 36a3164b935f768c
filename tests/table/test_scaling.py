import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata, skew

from skcausalmiss._table import Scaling


@pytest.fixture
def mixed(rng, linear, hide):
    X = linear(400, 6)
    X[:, 1] = X[:, 1] > 1
    X[:, 2] = X[:, 2].round()
    X[:3, 3] = 1e3
    return hide(np.column_stack([X, X[:, 4] + X[:, 5], rng.exponential(size=400)]), 0.15)


@pytest.fixture
def balanced(rng):
    """Columns that no statistic of one column tells apart, or gives a sign."""
    return rng.permuted(np.tile([[0.0], [1.0]], (30, 5)), axis=0)


@pytest.fixture
def factorial():
    """Columns that their correlations do not tell apart either."""
    return np.tile(np.indices((2, 2, 3, 3)).reshape(4, -1).T, (2, 1)).astype(float)


@pytest.mark.parametrize("table", ["mixed", "balanced", "factorial"])
def test_units_origins_signs_and_order_change_nothing(table, request, rng, fit):
    X = request.getfixturevalue(table)
    d = X.shape[1]
    scaling = fit(X)
    z = scaling.standardise(X)
    for _ in range(10):
        order = rng.permutation(d)
        unit = rng.choice([-1, 1], d) * 10 ** rng.uniform(-150, 150, d)
        Y = ((X + rng.choice([0, 50, 1e9], d)) * unit)[:, order]
        other = fit(Y)
        assert_array_equal(order[other.columns], scaling.columns)
        assert_allclose(other.standardise(Y), z, atol=1e-5)
        assert_allclose(other.levels, scaling.levels, atol=1e-5)
        assert_array_equal(other.outliers(other.standardise(Y)), scaling.outliers(z))


def test_z_is_standard_without_its_outliers(mixed, fit):
    scaling = fit(mixed)
    z = scaling.standardise(mixed)
    assert scaling.outliers(z).any()
    z[scaling.outliers(z)] = np.nan
    assert_allclose(np.nanmean(z, axis=0), 0, atol=1e-12)
    assert_allclose(np.nanstd(z, axis=0), 1)
    assert (skew(z, nan_policy="omit") >= 0).all()
    assert scaling.columns[scaling.binary].tolist() == [1]
    assert_array_equal(scaling.levels[:, scaling.binary][:, 0], np.unique(z[:, scaling.binary])[:2])
    assert not scaling.levels[:, ~scaling.binary].any()


@pytest.mark.parametrize("n", [50, 25_000])
def test_empty_rows_change_nothing(n, rng, linear, hide, fit):
    X = hide(linear(n, 3), 0.1)
    padded = np.insert(X, rng.integers(n, size=3 * n), np.nan, axis=0)
    assert pickle.dumps(fit(padded)) == pickle.dumps(fit(X))


def test_fill_changes_only_the_gaps(mixed, rng, fit):
    scaling = pickle.loads(pickle.dumps(fit(mixed)))
    before, gaps = mixed.copy(), np.isnan(mixed)
    z = rng.normal(size=(len(mixed), len(scaling.columns)))
    filled = scaling.fill(mixed, z)
    assert_array_equal(mixed, before)
    assert_array_equal(filled[~gaps], mixed[~gaps])
    assert set(filled[:, 1]) == {0, 1}
    continuous = gaps[:, scaling.columns] & ~scaling.binary
    assert_allclose(scaling.standardise(filled)[continuous], z[continuous])


def test_awkward_columns_are_named_once_for_each_reason(rng):
    n = 60
    X = np.full((n, 7), np.nan)
    X[:, 0], X[1:, 1], X[:, 2], X[:, 3] = rng.normal(size=n), 0.1, 7, np.arange(n)
    X[:3, 4], X[:3, 5] = [1, 2, 6], [5, 8, 8]
    with pytest.warns(UserWarning, match="Set aside") as caught:
        scaling = Scaling.fit(X, ["x", "c1", "c2", "id", "few", "pair", "empty"])
    assert sorted(str(warning.message).split(", with")[0] for warning in caught) == [
        "Set aside column 'empty'",
        "Set aside column 'id'",
        "Set aside columns 'c1', 'c2'",
        "Set aside columns 'few', 'pair'",
    ]
    filled = scaling.fill(X, scaling.standardise(X))
    assert (filled[:, 1] == 0.1).all()
    assert_allclose(filled[-1, 4:], [3, 8, 0])


def test_no_column_need_remain(fit):
    X = np.array([[1, np.nan]] * 5)
    scaling = fit(X)
    z = scaling.standardise(X)
    assert z.shape == scaling.outliers(z).shape == (5, 0)
    assert scaling.levels.shape == (2, 0)
    assert_array_equal(scaling.fill(X, z), [[1, 0]] * 5)


def test_more_columns_than_rows_are_refused(rng, fit):
    with pytest.raises(ValueError, match=r"more columns \(30\) than rows.*\(20\)"):
        fit(rng.normal(size=(20, 30)))


def test_an_id_is_found_in_folds_resamples_and_other_units(rng, linear, set_aside):
    X = np.column_stack([linear(300, 3), 0.37 * np.arange(300) - 5])
    for rows in (np.arange(300), rng.permutation(300)[:150], rng.integers(300, size=300)):
        assert set_aside(X[rows]) == {3}
    assert set_aside(X, keep=[3]) == set()


@pytest.mark.parametrize("n", [15, 40, 200, 3000])
def test_measurements_are_no_id(n, rng, set_aside):
    for _ in range(10):
        counts = [rng.integers(n, size=n), rng.integers(5 * n, size=n), rng.poisson(n * n, n)]
        X = np.column_stack([*counts, np.sort(rng.random(n)), rng.normal(size=n).round(2)])
        assert set_aside(X) == set_aside(X[rng.integers(n, size=n)]) == set()


def test_a_table_of_ranks_has_no_id(linear, set_aside):
    assert set_aside(rankdata(linear(100, 4), axis=0)) == set()
