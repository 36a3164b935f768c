import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

from skcausalmiss import EncoderRLDiscovery, Knowledge, TemporalDiscovery
from skcausalmiss._data import Encoding
from skcausalmiss._graph.algorithms import is_dag
from skcausalmiss._sem.forms.curved import CurvedForm
from skcausalmiss.datasets import ampute, make_gaussian_process, make_linear, make_quadratic
from skcausalmiss.metrics import shd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

GAUSSIAN, WEIGHTS = make_linear(
    1500, 6, edge_probability=0.5, noise="gaussian", noise_scale=1.0, random_state=0
)


def fit(X, **settings):
    cheap = {"n_iter_no_change": 3, "pretrain_iter": 3, "random_state": 0}
    return EncoderRLDiscovery(**cheap | settings).fit(X)


def with_gaps(X):
    return ampute(X, rate=0.15, random_state=0)[0]


def edges_of(model):
    return set(model.to_networkx().edges)


@pytest.fixture(scope="module")
def parabola():
    """A chain a -> b -> c, curved at first, where a high b hides c, and b has gaps too."""
    rng = np.random.default_rng(0)
    a, noise, other = rng.uniform(-1.7, 1.7, (3, 2000))
    b = a**2 + a / 2 + noise / 2
    complete = np.column_stack([a, b, other - b])
    hidden = rng.random(complete.shape) < expit(np.outer(b, [0, 0, 1.5]) + np.array([-2, -2, -2.5]))
    X = np.where(hidden, np.nan, complete)
    return complete, X, fit(X)


def test_a_curved_chain_and_the_reason_for_its_gaps_are_found(parabola):
    *_, model = parabola
    assert model.regression_ != "linear"
    assert model.criterion_ == "non_gaussian"
    assert edges_of(model) == {(0, 1), (1, 2)}
    assert model.get_edges()["oriented"].all()
    assert list(model.missingness_type_) == ["MCAR", "MCAR", "MNAR"]
    assert model.missingness_graph_[2] == pytest.approx([0, 1.5, 0], abs=0.25)


def test_a_total_effect_is_the_average_slope(parabola):
    *_, model = parabola
    assert model.total_effect(0, 2) == pytest.approx(-0.5, abs=0.12)
    assert model.total_effect(2, 0) == 0


def test_the_curve_scores_and_fills_better_than_a_line(parabola):
    complete, X, model = parabola
    line = fit(X, regression="linear")
    assert model.score(X) > line.score(X) + 0.2
    error, linear_error = (np.std(m.transform(X)[:, 1] - complete[:, 1]) for m in (model, line))
    assert error < 0.8 * linear_error


def test_units_and_column_order_do_not_change_a_non_linear_fit(parabola):
    _, X, model = parabola
    unit, order = np.array([-100, 0.01, 3]), [2, 0, 1]
    expected = (model.adjacency_matrix_ * unit[:, None] / unit)[np.ix_(order, order)]
    assert fit((X * unit + 7)[:, order]).adjacency_matrix_ == pytest.approx(expected, rel=0.05)


def test_equal_variances_orient_gaussian_edges():
    model = fit(with_gaps(GAUSSIAN))
    assert (model.regression_, model.criterion_) == ("linear", "equal_variances")
    assert shd(WEIGHTS, model.adjacency_matrix_) == 0
    assert model.get_edges()["oriented"].all()
    assert model.converged_


def test_in_other_units_a_gaussian_pair_is_not_oriented():
    cause, noise = np.random.default_rng(0).normal(size=(2, 1000))
    model = fit(with_gaps(np.column_stack([cause, 10 * (cause + noise)])))
    assert model.criterion_ == "free_variances"
    assert list(model.get_edges()["oriented"]) == [False]


def test_products_of_parents_make_the_regression_quadratic():
    X, truth = make_quadratic(1000, 4, edge_probability=0.8, random_state=0)
    model = fit(with_gaps(X))
    assert model.regression_ == "quadratic"
    assert shd(truth, model.adjacency_matrix_) == 0


@pytest.mark.parametrize(("additive", "kernel"), [(True, "additive"), (False, "joint")])
def test_the_kernel_of_a_gaussian_process_is_chosen(additive, kernel):
    X, truth = make_gaussian_process(1000, 5, edge_probability=1, additive=additive, random_state=1)
    model = fit(with_gaps(X))
    assert (model.regression_, model.kernel_) == ("gp", kernel)
    assert shd(truth, model.adjacency_matrix_) <= 1


def test_noise_that_multiplies_is_warped():
    a, noise, other = np.random.default_rng(0).normal(size=(3, 800))
    model = fit(with_gaps(np.exp(np.column_stack([a, a + noise / 2, other]))))
    assert model.warped_
    assert edges_of(model) in ({(0, 1)}, {(1, 0)})


def test_a_binary_column_is_a_logistic_effect_of_a_curve():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 1500))
    sick = rng.random(1500) < expit(2 * a**2 - 2.5 + b)
    model = fit(with_gaps(np.column_stack([a, b, sick])))
    assert edges_of(model) == {(0, 2), (1, 2)}
    assert model.total_effect(1, 2) == pytest.approx(0.115, abs=0.03)


def test_the_trained_policy_beats_an_untrained_one_without_local_search():
    X, truth = make_linear(2000, 12, edge_probability=0.5, noise="uniform", random_state=0)
    settings = {"regression": "linear", "refine": False, "max_iter": 120, "n_iter_no_change": None}
    trained, untrained = (fit(X, learning_rate=rate, **settings) for rate in (1e-3, 0))
    assert shd(truth, trained.adjacency_matrix_) <= 2
    assert shd(truth, untrained.adjacency_matrix_) >= 8
    assert len(trained.reward_curve_) == trained.n_iter_ == 120
    assert trained.reward_curve_[-1] > untrained.reward_curve_.max()


def test_the_published_penalties_find_the_graph():
    model = fit(
        with_gaps(GAUSSIAN),
        regression="linear",
        criterion="equal_variances",
        acyclicity="penalty",
        refine=False,
        threshold=0.3,
        max_iter=1600,
    )
    assert shd(WEIGHTS, model.adjacency_matrix_) <= 1


def test_the_threshold_is_in_the_users_units():
    plain, model = (fit(GAUSSIAN, regression="linear", threshold=size) for size in (0, 1.0))
    assert 0 < np.count_nonzero(model.adjacency_matrix_) < np.count_nonzero(WEIGHTS)
    assert_array_equal(model.adjacency_matrix_ != 0, np.abs(plain.adjacency_matrix_) > 1)


@pytest.mark.parametrize("acyclicity", ["projection", "penalty"])
@pytest.mark.parametrize("regression", ["linear", "quadratic", "gp"])
def test_after_one_step_the_graph_is_a_dag_that_obeys_the_knowledge(regression, acyclicity):
    (effect, cause), (other_effect, other_cause) = np.argwhere(WEIGHTS)[[0, -1]].tolist()
    knowledge = Knowledge(required=[(effect, cause)], forbidden=[(other_cause, other_effect)])
    settings = {"regression": regression, "acyclicity": acyclicity, "knowledge": knowledge}
    model = fit(with_gaps(GAUSSIAN[:100]), refine=False, max_iter=1, threshold=0.5, **settings)
    assert is_dag(model.adjacency_matrix_ != 0)
    assert (effect, cause) in edges_of(model)
    assert (other_cause, other_effect) not in edges_of(model)


def test_more_required_parents_than_a_curve_takes_leave_only_lines():
    X = np.random.default_rng(0).uniform(size=(60, 12))
    knowledge = Knowledge(required=[(cause, 0) for cause in range(1, 12)])
    assert np.count_nonzero(fit(X, knowledge=knowledge, max_iter=1).adjacency_matrix_[0]) == 11
    with pytest.raises(ValueError, match="requires 11 parents"):
        fit(X, regression="gp", knowledge=knowledge)


def test_the_bar_shows_the_steps(capsys):
    fit(GAUSSIAN[:200], regression="linear", refine=False, max_iter=2, verbose=True)
    assert "2/2" in capsys.readouterr().err


def test_too_many_columns_are_refused_before_they_are_examined(monkeypatch):
    monkeypatch.delattr(Encoding, "fit")
    with pytest.raises(ValueError, match=r"at most 200 columns.* got 201"):
        fit(np.zeros((20, 201)))


def test_the_limit_of_columns_counts_the_lags():
    series = np.random.default_rng(0).normal(size=(400, 41))
    with pytest.raises(ValueError, match="their lags are 205, and the limit is 200"):
        TemporalDiscovery(EncoderRLDiscovery(), lags=4).fit(series)


def test_curves_are_not_tried_where_lines_leave_nothing(monkeypatch):
    monkeypatch.delattr(CurvedForm, "scorer")
    X, truth = make_linear(2000, 8, noise="uniform", random_state=0)
    assert shd(truth, fit(with_gaps(X)).adjacency_matrix_) == 0


def test_a_pure_product_is_found_though_no_line_shows_it():
    a, b, noise = np.random.default_rng(0).uniform(-1.7, 1.7, (3, 500))
    model = fit(np.column_stack([a, b, a * b + noise]))
    assert model.regression_ == "quadratic"
    assert edges_of(model) == {(0, 2), (1, 2)}


def test_the_policy_takes_one_step_where_two_starts_agree(parabola):
    *_, model = parabola
    assert model.n_iter_ == 1
    assert model.converged_


def test_equal_variances_are_found_though_the_first_draws_defend_another_graph():
    settings = {"edge_probability": 0.5, "noise": "gaussian", "weight_range": (0.5, 2)}
    X, truth = make_linear(5000, 12, noise_scale=1, random_state=2, **settings)
    model = fit(ampute(X, random_state=2)[0])
    assert model.criterion_ == "equal_variances"
    assert shd(truth, model.adjacency_matrix_) == 0
