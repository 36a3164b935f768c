import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skcausalmiss import Knowledge
from skcausalmiss.impute import GaussianImputer

COVARIANCE = np.array([[1.0, 0.6, 0.3], [0.6, 1.0, 0.5], [0.3, 0.5, 1.0]])
COMPLETE = np.random.default_rng(0).multivariate_normal(np.zeros(3), COVARIANCE, 3000)
TABLE = np.where(np.random.default_rng(1).random(COMPLETE.shape) < 0.2, np.nan, COMPLETE)
ROW = np.array([np.nan, np.nan, 1.5])


@pytest.fixture(scope="module")
def sampler():
    return GaussianImputer(sample_posterior=True, random_state=0).fit(TABLE)


def test_means_are_the_conditional_means():
    filled = GaussianImputer(random_state=0).fit(TABLE).transform([ROW])
    assert_allclose(filled[0], 1.5 * COVARIANCE[2], atol=0.1)


def test_draws_have_the_conditional_distribution(sampler):
    draws = sampler.transform(np.tile(ROW, (4000, 1)))
    assert_allclose(draws.mean(axis=0), 1.5 * COVARIANCE[2], atol=0.15)
    assert_allclose(np.cov(draws.T), COVARIANCE - np.outer(*COVARIANCE[[2, 2]]), atol=0.12)


def test_each_call_draws_anew_and_a_seed_repeats_the_series():
    first, second = (
        GaussianImputer(sample_posterior=True, random_state=0).fit(TABLE[:200]) for _ in range(2)
    )
    series = [first.transform([ROW]) for _ in range(2)]
    assert series[0][0, 0] != series[1][0, 0]
    assert_array_equal([second.transform([ROW]) for _ in range(2)], series)


def test_draws_carry_the_uncertainty_of_the_parameters():
    x = COMPLETE[:200, :1].copy()
    table = np.hstack([np.where(np.arange(200)[:, None] < 100, x, np.nan), COMPLETE[200:400, :1]])
    imputer = GaussianImputer(sample_posterior=True, random_state=0).fit(table)
    means = [imputer.transform(np.tile([np.nan, 0], (1000, 1)))[:, 0].mean() for _ in range(20)]
    assert np.std(means) == pytest.approx(1 / np.sqrt(100), rel=0.4)


@pytest.mark.parametrize("sample_posterior", [False, True])
def test_gaps_that_follow_a_hidden_value_leave_no_bias(sample_posterior):
    rng, table = np.random.default_rng(2), COMPLETE.copy()
    table[rng.random(3000) < 0.4, 1] = np.nan
    table[rng.random(3000) < expit(2.5 * COMPLETE[:, 1]), 2] = np.nan
    filled = GaussianImputer(sample_posterior=sample_posterior, random_state=0).fit_transform(table)
    # Only the correction knows that column 1 is high where column 2 is missing.
    both = np.isnan(table[:, 1:]).all(axis=1)
    assert COMPLETE[both, 1].mean() > 0.5
    assert filled[both, 1].mean() == pytest.approx(COMPLETE[both, 1].mean(), abs=0.12)


@pytest.mark.parametrize("sample_posterior", [False, True])
def test_an_empty_column_stays_in_place(sample_posterior):
    table = np.insert(TABLE[:100], 1, np.nan, axis=1)
    with pytest.warns(UserWarning, match="column 1"):
        filled = GaussianImputer(sample_posterior=sample_posterior).fit_transform(table)
    assert_array_equal(filled[:, 1], 0)
    assert_array_equal(filled[~np.isnan(table)], table[~np.isnan(table)])


def test_a_rare_level_is_drawn_at_its_rate():
    table = np.column_stack([COMPLETE[:, 0], np.random.default_rng(3).random(3000) < 0.04])
    table[::3, 1] = np.nan
    drawn = GaussianImputer(sample_posterior=True, random_state=0).fit_transform(table)[::3, 1]
    assert set(drawn) == {0, 1}
    assert drawn.mean() == pytest.approx(0.04, abs=0.02)


def test_units_and_column_order_change_nothing():
    unit, order = np.array([1e-3, -20, 1e4]), [2, 0, 1]
    plain, other = (
        GaussianImputer(sample_posterior=True, random_state=0).fit_transform(X)
        for X in (TABLE[:300], (TABLE[:300] * unit + 5)[:, order])
    )
    assert_allclose((other - 5) / unit[order], plain[:, order], atol=1e-5)


@pytest.mark.filterwarnings("error:Set aside")
def test_a_required_cause_of_gaps_is_not_taken_for_an_id():
    day = np.arange(300.0)
    table = np.column_stack([day, day / 50 + COMPLETE[:300, 0]])
    table[np.random.default_rng(0).random(300) < day / 500, 1] = np.nan
    imputer = GaussianImputer(knowledge=Knowledge(required_missingness=(0, 1)), random_state=0)
    assert imputer.fit(table).transform([[250, np.nan]])[0, 1] == pytest.approx(5, abs=0.4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("skew", [1, -1])
def test_self_masking_is_on_the_declared_side_whatever_the_skew(sign, skew):
    rng = np.random.default_rng(0)
    X = np.column_stack([skew * rng.gamma(8, size=3000), rng.normal(size=3000)])
    X[:, 0] = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()
    X[:, 1] += X[:, 0]
    gaps = rng.random(3000) < expit(sign * X[:, 0] - 1.5)
    side = {"self_masking_high" if sign > 0 else "self_masking_low": [0]}
    imputer = GaussianImputer(knowledge=Knowledge(**side), random_state=0)
    filled = imputer.fit_transform(np.where(gaps[:, None] & [True, False], np.nan, X))
    assert filled[gaps, 0].mean() == pytest.approx(X[gaps, 0].mean(), abs=0.25)


def test_an_outlier_can_be_declared_genuine():
    X = np.vstack([TABLE, [1e4, 0, 0]])
    with pytest.warns(UserWarning, match="mask_outliers=False"):
        masked = GaussianImputer(random_state=0).fit(X)
    kept = GaussianImputer(mask_outliers=False, random_state=0).fit(X)
    row = [[np.nan, 0, 0]]
    assert abs(masked.transform(row)[0, 0]) < 0.1
    assert kept.transform(row)[0, 0] > 2
