"""Effects that are planted come back, and the errors are those of statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.treatment.treatment_effects import TreatmentEffect

from skcausalmiss import Knowledge, MLiNGAM
from skcausalmiss.inference import estimate_effect
from skcausalmiss.inference._effect.pooling import Pooled
from tests.estimators import DISCOVERERS
from tests.inference.effects import fitted, hidden, holds, mediated, normal


def test_a_number_on_complete_data_agrees_with_least_squares():
    a, x, y = normal(3, 2000)
    X = pd.DataFrame({"a": a, "x": 5 - 3 * (a + x), "y": 10 * (x + 2 * a + y)})
    result = estimate_effect(fitted(X), X, "x", "y")
    reference = sm.OLS(X["y"], sm.add_constant(X[["a", "x"]])).fit(cov_type="HC2")
    assert_allclose(result.estimate, reference.params["x"], atol=0.1 * result.std_error)
    assert_allclose(result.std_error, reference.bse["x"], rtol=0.02)
    assert (result.missing_information, result.n_imputations) == (0, 0)


def test_a_label_on_complete_data_agrees_with_statsmodels_aipw():
    a, x, y = normal(3, 2000)
    x = 1.0 * (0.4 * a + x > 0)
    X = pd.DataFrame({"a": a, "x": x, "y": x * (1 + a) + a + y})
    inputs = sm.add_constant(a)
    chance = sm.Logit(x, inputs).fit(disp=False)
    reference = TreatmentEffect(sm.OLS(X["y"].to_numpy(), inputs), x, results_select=chance).aipw()
    result = estimate_effect(fitted(X), X, "x", "y")
    assert_allclose(result.estimate, reference.effect[0], rtol=1e-3)
    assert_allclose(result.std_error, reference.sd[0], rtol=0.02)


def test_weights_and_clusters_agree_with_statsmodels():
    (y, level), clinic = normal(2, 1200), np.arange(1200) // 12
    X = pd.DataFrame({"x": 1.0 * (clinic % 2), "y": clinic % 2 + y + level[clinic]})
    weights = np.random.default_rng(1).uniform(1, 5, 1200)
    result = estimate_effect(fitted(X), X, "x", "y", sample_weight=weights, groups=clinic)
    reference = sm.WLS(X["y"], sm.add_constant(X["x"]), weights)
    reference = reference.fit(cov_type="cluster", cov_kwds={"groups": clinic})
    assert_allclose(result.estimate, reference.params["x"], rtol=1e-6)
    assert_allclose(result.std_error, reference.bse["x"], rtol=0.02)
    assert result.degrees_of_freedom == 99


def test_rubins_rules_by_hand():
    pooled = Pooled.of(np.array([1.0, 2.0, 3.0]), np.full(3, 4.0), freedom=10)
    assert_allclose(pooled, [2, (16 / 3) ** 0.5, 1 / (1 / 32 + 13 / 82.5), 0.25])


@pytest.mark.parametrize("estimator", DISCOVERERS, ids=lambda e: type(e).__name__)
def test_every_estimator_undoes_gaps_that_mislead_the_complete_rows(estimator):
    X = mediated(2000)
    rows = X.dropna()
    naive = sm.OLS(rows["y"], sm.add_constant(rows[["a", "x"]])).fit()
    result = estimate_effect(fitted(X, estimator), X, "x", "y", n_imputations=10)
    assert holds(result, 0.7, width=0.25)
    assert naive.params["x"] < 0.7 - 3 * result.std_error
    assert result.adjustment_set == ["a"]
    assert result.identified


def test_a_pruned_edge_neither_zeroes_an_effect_nor_drops_a_confounder():
    a, x, y = normal(3, 2000)
    X = pd.DataFrame({"a": a, "x": a + x, "y": hidden(0.3 * (a + x) + a + y, 0)})
    model = fitted(X, MLiNGAM(sparsity=1e4))
    assert not model.adjacency_matrix_.any()
    result = estimate_effect(model, X, "x", "y", n_imputations=10)
    assert holds(result, 0.3, width=0.2)
    assert 0.25 < result.missing_information < 0.8


def test_curved_and_interacting_confounders_with_gaps():
    a, b, x, y = normal(4, 2000)
    x += a**2 + a * b
    X = pd.DataFrame({"a": a, "b": hidden(b, -2), "x": x, "y": hidden(x + a**2 + a * b + y, a - 1)})
    assert holds(estimate_effect(fitted(X), X, "x", "y", n_imputations=5), 1, width=0.25)


def test_a_curved_effect_is_an_average_derivative_or_a_contrast():
    x, y = np.random.default_rng(0).exponential(size=2000), normal(1, 2000)[0]
    X = pd.DataFrame({"x": x, "y": x**2 + y})
    model = fitted(X, MLiNGAM(mask_outliers=False))
    assert_allclose(estimate_effect(model, X, "x", "y").estimate, 2 * x.mean(), rtol=0.1)
    assert holds(estimate_effect(model, X, "x", "y", values=(3, 1)), -8, width=0.8)
    with pytest.warns(UserWarning, match="Overlap is poor"):
        estimate_effect(model, X, "x", "y", values=(1, 50))


def test_labels_at_both_ends():
    rng = np.random.default_rng(0)
    region = rng.integers(3, size=2000)
    diet = np.where(rng.random(2000) < 0.4, region, rng.integers(3, size=2000))
    is_well = rng.random(2000) < 0.1 + 0.3 * (diet == 1) + 0.4 * (region == 1)
    X = pd.DataFrame(
        {
            "region": hidden(np.array(["n", "s", "w"])[region], -2),
            "diet": hidden(np.array(["meat", "fish", "greens"])[diet], -2),
            "state": hidden(np.where(is_well, "well", rng.choice(["ill", "dead"], 2000)), -2),
        }
    )
    model, options = fitted(X), {"values": ("meat", "fish"), "n_imputations": 5}
    result = estimate_effect(model, X, "diet", "state", label="well", **options)
    assert holds(result, 0.3, width=0.16)
    assert "fish instead of meat changes the chance that state is well" in result.summary()
    with pytest.raises(ValueError, match="Pass label="):
        estimate_effect(model, X, "diet", "state", **options)
    with pytest.raises(ValueError, match="Pass values="):
        estimate_effect(model, X, "diet", "state", label="well")


def test_the_imputations_know_a_weight_that_no_column_tells():
    is_rare, x = np.random.default_rng(1).random((2, 3000)) < 0.5
    y = hidden(4.0 * is_rare * x + normal(1, 3000)[0], 2.0 * is_rare - 1)
    X, weights = pd.DataFrame({"x": x, "y": y}), np.where(is_rare, 1, 4)
    result = estimate_effect(fitted(X), X, "x", "y", sample_weight=weights, n_imputations=5)
    assert holds(result, 0.8, width=0.4)


def test_clusters_that_are_wholly_hidden_add_no_certainty():
    (y, level), clinic = normal(2, 1200), np.arange(1200) // 20
    X = pd.DataFrame({"x": 1.0 * (clinic % 2), "y": (clinic % 2 + y + level[clinic])})
    X.loc[clinic >= 30, "y"] = np.nan
    model = fitted(X)
    seen = estimate_effect(model, X[:600], "x", "y", groups=clinic[:600])
    result = estimate_effect(model, X, "x", "y", groups=clinic)
    assert_allclose(result.std_error, seen.std_error, rtol=0.2)


def test_a_total_and_its_parts_may_be_the_effect_or_a_confounder():
    before, x, noise = normal(3, 1000)
    X = pd.DataFrame({"before": before, "x": x + before})
    X["gain"] = 2 * X["x"] - before + noise
    X["after"] = X["before"] + X["gain"]
    knowledge = Knowledge(tiers=["before", "x", ["gain", "after"]])
    with pytest.warns(UserWarning, match="Set aside"):
        model = MLiNGAM(knowledge=knowledge, random_state=0).fit(X)
    for effect in "gain", "after":
        assert holds(estimate_effect(model, X, "x", effect), 2, width=0.15)


def test_groups_that_hardly_overlap_are_reported():
    a, x, y = normal(3, 1000)
    X = pd.DataFrame({"a": a, "x": a + 0.2 * x > 0, "y": a + y})
    with pytest.warns(UserWarning, match="Overlap is poor"):
        result = estimate_effect(fitted(X), X, "x", "y")
    assert result.extrapolated > 0.4
    assert "Overlap is poor" in result.summary()


def test_the_digits_are_the_same_whatever_the_backend(capsys):
    X = mediated(400)
    model, before = fitted(X), X.copy()
    alone = estimate_effect(model, X, "x", "y", n_imputations=3)
    assert not capsys.readouterr().err
    with parallel_config("threading"):
        shared = estimate_effect(model, X, "x", "y", n_imputations=3, n_jobs=2, verbose=True)
    assert "3/3" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(shared)).alternatives.equals(alone.alternatives)
    assert estimate_effect(model, X, "x", "y", n_imputations=3, random_state=1).lower != alone.lower
    assert X.equals(before)


def test_a_pipeline_answers_in_the_units_that_its_estimator_sees():
    X = mediated(400)
    model = MLiNGAM(knowledge=Knowledge(tiers=[0, 1, 2, 3]), random_state=0)
    plain = estimate_effect(fitted(X), X, "x", "y", n_imputations=3)
    pipeline = make_pipeline(StandardScaler(), model).fit(X)
    scaled = estimate_effect(pipeline, X, "x", "y", n_imputations=3)
    ratio = X["y"].std(ddof=0) / X["x"].std(ddof=0)
    assert_allclose(scaled.estimate * ratio, plain.estimate, rtol=1e-3)
    assert scaled.adjustment_set == ["a"]


@pytest.fixture(scope="module")
def study():
    X = mediated(300).assign(site=1.0)
    with pytest.warns(UserWarning, match="Set aside"):
        return fitted(X), X


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cause": "site", "effect": "y"}, "'site', which is set aside"),
        ({"effect": "site"}, "'site', which is set aside"),
        ({"cause": "y", "effect": "x"}, "puts the effect before its cause"),
        ({"effect": "x"}, "both the cause and the effect"),
        ({"cause": "X"}, "Did you mean 'x'"),
        ({"adjust": ["a", "m"]}, "names column 'm', but .* descendant"),
        ({"adjust": "y"}, "names column 'y'"),
        ({"values": 1}, "must be a pair"),
        ({"values": (1, 1)}, "two different values"),
        ({"label": 1}, "has no labels"),
        ({"sample_weight": np.r_[-1, np.ones(299)]}, "negative.* in 1 row"),
        ({"sample_weight": np.r_[np.nan, np.ones(299)]}, "missing in 1 row"),
        ({"sample_weight": np.zeros(300)}, "above zero"),
        ({"sample_weight": np.arange(300) < 1}, "Pass rows in which the cause varies"),
        ({"sample_weight": np.arange(300) < 5}, "too few for 3 coefficients"),
        ({"groups": np.arange(300) % 3}, "3 cluster.* at least 6"),
        ({"groups": "site"}, "pass the column itself"),
        ({"n_imputations": 1}, "n_imputations"),
    ],
)
def test_bad_input_names_the_remedy(study, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_effect(*study, **{"cause": "x", "effect": "y"} | options)
