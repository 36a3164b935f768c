import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import laplace
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from skcausalmiss import Knowledge, MLiNGAM
from skcausalmiss._search import structural_em, task
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.metrics import shd

pytestmark = pytest.mark.filterwarnings("ignore:Found .* gross outlier")


def fit(X, **parameters):
    return MLiNGAM(random_state=0, **parameters).fit(X)


def simulate(mechanism, n=3000, d=7, columns=3, seed=0, **options):
    X, truth = make_linear(n, d, edge_probability=0.4, noise="mixed", random_state=seed, **options)
    return *ampute(X, mechanism, rate=0.3, columns=columns, random_state=seed), truth


@pytest.mark.parametrize("mechanism", ["MCAR", "MAR", "MNAR"])
def test_graph_weights_and_mechanisms_are_recovered(mechanism):
    X, missingness, truth = simulate(mechanism)
    model = fit(X)
    assert shd(truth, model.adjacency_matrix_) == 0
    assert_allclose(model.adjacency_matrix_, truth, atol=0.1)
    assert_allclose(model.missingness_graph_, missingness, rtol=0.35)
    # Two paths from one column cancel, so only acyclicity speaks for its direct edge.
    assert model.get_edges().oriented.sum() >= 4
    assert mechanism in model.missingness_type_


@pytest.mark.parametrize("seed", range(3))
def test_undeclared_self_masking_between_two_neighbours_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(3000, 3)).cumsum(axis=1)
    X[rng.logistic(size=3000) < 3 * X[:, 1] - 1.5, 1] = np.nan
    model = fit(X)
    assert_allclose(model.adjacency_matrix_, np.eye(3, k=-1), atol=0.1)
    assert_allclose(model.missingness_graph_, np.diag([0, 3, 0]), rtol=0.35)
    assert model.missingness_type_[1] == "MNAR"


def test_declared_self_masking_is_fitted():
    X, missingness, truth = simulate("self-masking", seed=1)
    model = fit(X, knowledge=Knowledge(self_masking=np.flatnonzero(missingness.diagonal())))
    assert_array_equal(model.missingness_graph_ != 0, missingness != 0)
    assert_allclose(model.adjacency_matrix_, truth, atol=0.12)


def test_no_row_needs_to_be_complete():
    X, truth = make_linear(3000, 8, noise="mixed", random_state=0)
    gaps = np.random.default_rng(0).random(X.shape).argsort(axis=1) < 2
    assert shd(truth, fit(np.where(gaps, np.nan, X)).adjacency_matrix_) == 0


def test_columns_that_hide_each_other_do_not_bias_the_weight():
    rng = np.random.default_rng(0)
    cause = rng.laplace(size=6000)
    X = np.column_stack([cause, 1.3 * cause + 2 * rng.laplace(size=6000)])
    logits = (X / X.std(axis=0))[:, ::-1] * [-1.9, 1.8] - 1.3
    X = np.column_stack(
        [np.where(rng.logistic(size=X.shape) < logits, np.nan, X), rng.random(6000)]
    )
    assert fit(X).adjacency_matrix_[1, 0] == pytest.approx(1.3, abs=0.12)


def test_a_sharp_edged_cause_that_its_effect_hides_is_mar_and_unbiased():
    rng = np.random.default_rng(0)
    cause = rng.exponential(size=3000)
    effect = cause + rng.exponential(size=3000)
    hidden = rng.logistic(size=3000) < 2 * (effect - effect.mean()) / effect.std() - 1
    model = fit(np.column_stack([np.where(hidden, np.nan, cause), effect]))
    assert model.missingness_type_[0] == "MAR"
    assert model.adjacency_matrix_[1, 0] == pytest.approx(1, abs=0.06)


def test_binary_columns_are_causes_and_effects_with_gaps():
    problems = [simulate("MNAR", columns=5, seed=seed, n_binary=2) for seed in range(4)]
    assert np.mean([shd(truth, fit(X).adjacency_matrix_) for X, _, truth in problems]) <= 1


def test_a_skipped_panel_shares_one_mechanism():
    X, truth = make_linear(2000, 6, edge_probability=0.5, noise="mixed", random_state=0)
    X[np.random.default_rng(0).logistic(size=2000) < 1.5 * X[:, 0] / X[:, 0].std() - 1, 3:] = np.nan
    model = fit(X)
    assert_array_equal(np.argwhere(model.missingness_graph_), [[3, 0], [4, 0], [5, 0]])
    assert_allclose(model.missingness_graph_[3:, 0], 1.5 / X[:, 0].std(), rtol=0.15)
    assert shd(truth, model.adjacency_matrix_) == 0


def test_a_question_asked_of_one_group_is_explained_by_the_group():
    rng = np.random.default_rng(0)
    asked, age = rng.random(2000) < 0.5, rng.uniform(-2, 2, 2000)
    model = fit(
        np.column_stack([asked, age, np.where(asked, age + rng.laplace(size=2000), np.nan)])
    )
    assert_array_equal(np.argwhere(model.missingness_graph_), [[2, 0]])
    assert_allclose(model.adjacency_matrix_, [[0, 0, 0], [0, 0, 0], [0, 1, 0]], atol=0.1)


def test_columns_never_observed_together_get_no_edge_and_no_blame():
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(2000, 3)) @ [[1, 1, -1], [0, 1, 0], [0, 0, 1]]
    X[::2, 1] = X[1::2, 2] = np.nan
    model = fit(X)
    assert_array_equal(np.argwhere(model.adjacency_matrix_), [[1, 0], [2, 0]])
    assert not model.missingness_graph_.any()


def test_gross_outliers_and_rounding_leave_the_graph():
    X, _, truth = simulate("MNAR")
    rng = np.random.default_rng(0)
    X = X.round(1) + (rng.random(X.shape) < 0.01) * rng.choice([-20, 30], X.shape) * np.nanstd(X, 0)
    with pytest.warns(UserWarning, match="gross outlier"):
        assert shd(truth, fit(X).adjacency_matrix_) == 0


def test_heavy_tails_do_not_hide_a_weak_edge():
    rng = np.random.default_rng(0)
    cause, noise = rng.uniform(-2, 2, 1000), rng.lognormal(sigma=1.2, size=1000)
    model = fit(np.column_stack([cause, 0.15 * cause + noise]))
    assert_array_equal(np.argwhere(model.adjacency_matrix_), [[1, 0]])


@pytest.mark.parametrize(
    ("weights", "is_likely"),
    [
        ([[1, 1], [0, 1]], False),
        ([[1, 1, 1], [0, 1, 1], [0, 0, 1]], False),
        ([[1, 0, 1], [0, 1, 1], [0, 0, 1]], True),
    ],
    ids=["pair", "chain", "collider"],
)
def test_gaussian_edges_get_a_direction_only_from_a_collider(weights, is_likely):
    X = np.random.default_rng(0).normal(size=(2000, len(weights))) @ weights
    edges = fit(ampute(X, random_state=0)[0]).get_edges()
    assert (edges.direction_probability > 0.8).tolist() == [is_likely] * (len(weights) - 1)


def test_a_collider_of_weak_gaussian_edges_is_not_trusted():
    noise = np.random.default_rng(0).normal(size=(1000, 3))
    X = noise @ [[1, 0.16, 0], [0, 1, 0], [0, 0.16, 1]]
    assert fit(X).get_edges().oriented.tolist() == [False, False]


@pytest.mark.parametrize("seed", [2, 3])  # tables on which the linear likelihood alone errs
def test_concentrations_keep_the_graph_of_their_logarithms(seed):
    options = {"edge_probability": 0.5, "noise": "mixed", "weight_range": (0.5, 1)}
    X, truth = make_linear(1000, 6, **options, random_state=seed)
    X, _ = ampute(np.exp(1.1 * X / X.std(axis=0)), random_state=seed)
    assert shd(truth, fit(X).adjacency_matrix_) == 0


def test_a_warning_points_at_the_users_line():
    X = np.column_stack([np.random.default_rng(0).laplace(size=(50, 2)), np.ones(50)])
    with pytest.warns(UserWarning, match="Set aside") as caught:
        fit(X)
    assert caught[0].filename == __file__


def test_the_score_is_the_log_likelihood_in_the_users_units():
    noise = np.random.default_rng(0).laplace(scale=[100, 0.5], size=(4000, 2))
    X, _ = ampute(noise @ [[1, 0.01], [0, 1]], rate=0.25, columns=[1], random_state=0)
    indicator = 0.25 * np.log(0.25) + 0.75 * np.log(0.75)
    expected = indicator - laplace(scale=100).entropy() - 0.75 * laplace(scale=0.5).entropy()
    assert fit(X).score(X) == pytest.approx(expected, abs=0.04)


def test_the_noise_settles_even_if_the_graph_is_stable_at_once(monkeypatch):
    X, _ = make_linear(1500, 7, edge_probability=0.4, noise="exponential", random_state=3)
    X, _ = ampute(X, "MNAR", rate=0.3, columns=3, random_state=3)
    score = fit(X).score(X)
    monkeypatch.setattr(structural_em, "FINAL_SWEEPS", 40)
    assert score > fit(X).score(X) - 0.009


def test_a_grid_search_needs_no_scorer():
    X, _, truth = simulate("MNAR", seed=1)
    grid = [0.05, 1.0, 60.0]
    errors = [shd(truth, fit(X, sparsity=sparsity).adjacency_matrix_) for sparsity in grid]
    search = GridSearchCV(MLiNGAM(random_state=0), {"sparsity": grid}, cv=3).fit(X)
    assert min(errors[0], errors[2]) > errors[1] + 1
    assert search.best_params_ == {"sparsity": 1.0}


def test_a_long_table_gains_the_edges_that_its_pilot_misses(monkeypatch):
    monkeypatch.setattr(task, "PILOT_ROWS", 500)
    weights = np.array([[0, 0, 0], [1, 0, 0], [0, 0.06, 0]])
    noise = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    X, _ = ampute(noise @ np.linalg.inv(np.eye(3) - weights).T, "MAR", random_state=0)
    assert_allclose(fit(X).adjacency_matrix_, weights, rtol=0.3)


def test_a_long_table_gets_a_round_even_if_its_pilot_used_them_all(monkeypatch):
    monkeypatch.setattr(task, "PILOT_ROWS", 300)
    X = np.random.default_rng(0).uniform(size=(1000, 2)).cumsum(axis=1)
    X[::5, 1] = np.nan
    model = fit(X, max_iter=1)
    assert model.n_iter_ == 2
    assert_allclose(model.adjacency_matrix_, [[0, 0], [1, 0]], atol=0.1)


def test_a_long_table_with_sharp_noise_gets_no_false_edge():
    X, truth = make_linear(30_000, 20, edge_probability=0.15, noise="uniform", random_state=0)
    X, _ = ampute(X, rate=0.1, random_state=0)
    assert shd(truth, fit(X).adjacency_matrix_) == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_search_starts_near_the_graph_when_most_cells_are_missing():
    X, truth = make_linear(4000, 14, edge_probability=0.25, noise="mixed", random_state=1)
    X, _ = ampute(X, rate=0.6, random_state=0)
    assert shd(truth, fit(X, max_iter=1).adjacency_matrix_) < 0.6 * np.count_nonzero(truth)


def test_dense_gaussian_equations_keep_most_of_their_skeleton():
    settings = {"edge_probability": 0.5, "weight_range": (0.5, 2), "noise_scale": 1}
    X, truth = make_linear(5000, 12, noise="gaussian", random_state=1, **settings)
    found, true = fit(X).adjacency_matrix_ != 0, truth != 0
    assert np.triu((found | found.T) != (true | true.T)).sum() < true.sum() / 5


def test_a_binary_effect_keeps_its_direction_on_a_long_table():
    rng = np.random.default_rng(0)
    dose = rng.uniform(-2, 2, 200_000)
    X = np.column_stack([dose, rng.logistic(size=len(dose)) < 1.5 * dose])
    assert_allclose(fit(X).adjacency_matrix_, [[0, 0], [1.5, 0]], atol=0.1)


def test_stopping_early_warns_and_verbose_shows_a_bar(capsys):
    X, *_ = simulate("self-masking", n=1000)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(X, max_iter=1, verbose=True)
    assert (model.n_iter_, model.converged_) == (1, False)
    assert "MLiNGAM" in capsys.readouterr().err


def test_sharp_noise_gives_weights_more_precise_than_least_squares():
    errors = []
    for seed in range(6):
        cause, noise = np.random.default_rng(seed).uniform(-1, 1, (2, 1000))
        X = np.column_stack([cause, cause + noise])
        X[::20, 1] = np.nan
        ours = fit(X).adjacency_matrix_[1, 0]
        errors.append([ours - 1, np.polyfit(cause, cause + noise, 1)[0] - 1])
    ours, least_squares = np.linalg.norm(errors, axis=0)
    assert ours < 0.8 * least_squares


def test_the_weight_is_the_slope_of_the_mean_where_a_skewed_noise_widens():
    rng = np.random.default_rng(0)
    cause = rng.uniform(0, 2, 5000)
    X = np.column_stack([cause, cause + (1 + cause) * (rng.exponential(size=5000) - 1)])
    X[::5, 1] = np.nan
    assert fit(X, knowledge=Knowledge(roots=0)).total_effect(0, 1) == pytest.approx(1, abs=0.12)


def test_the_effect_of_a_binary_cause_is_between_its_two_values():
    rng = np.random.default_rng(0)
    dose = rng.choice([10, 50], 1000)
    X = np.column_stack([dose, 0.1 * dose + rng.uniform(-1, 1, 1000)])
    assert fit(X, knowledge=Knowledge(roots=0)).total_effect(0, 1) == pytest.approx(4, abs=0.1)
