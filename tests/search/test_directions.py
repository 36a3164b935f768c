"""The judge of directions, and the pairs that hold still."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from benchmarks.calibration import calibrate, gather, stacked, targets_of
from skcausalmiss import EncoderRLDiscovery, Knowledge, MLiNGAM
from skcausalmiss._graph.algorithms import is_dag
from skcausalmiss._search.directions.colliders import Triples
from skcausalmiss._search.directions.judge import calibrated, chances_of
from skcausalmiss._search.directions.leftovers import Flaws
from skcausalmiss._search.directions.misfit import FLAWED, Misfit
from skcausalmiss._search.directions.propagation import propagate, ties_of
from skcausalmiss.datasets import make_linear
from tests.search.tasks import search_of

N = 2000


def fit(X, **parameters):
    return MLiNGAM(random_state=0, **parameters).fit(X)


def pairs_of(model):
    return set(map(frozenset, model.to_networkx().edges))


@pytest.mark.parametrize(
    ("pairs", "triples"),
    [
        ([(0, 1), (2, 1), (2, 3), (3, 4)], [(1, 0, 2), (2, 1, 3), (3, 2, 4)]),
        ([(0, 1), (1, 2), (0, 2)], []),
    ],
    ids=["path", "triangle"],
)
def test_propagation_gives_the_marginals_of_all_acyclic_orientations(pairs, triples):
    rng, joined = np.random.default_rng(0), np.zeros((5, 5), dtype=bool)
    joined[tuple(np.transpose(pairs))] = True
    own, colliders = rng.normal(0, 1.5, (5, 5)) * joined, rng.normal(0, 2, len(triples))
    middles, *ends = np.array(triples, dtype=int).reshape(-1, 3).T
    graphs, weights = [], []
    for turns in product([1, -1], repeat=len(pairs)):
        graph = np.zeros_like(joined)
        for pair, turn in zip(pairs, turns, strict=True):
            graph[pair[::turn]] = True
        log_weight = (own * graph).sum() + colliders @ graph[middles, ends].all(axis=0)
        graphs.append(graph)
        weights.append(is_dag(graph) * np.exp(log_weight))
    listed = Triples(middles, *ends, *[None] * 4)
    beliefs = propagate(own[joined], *ties_of(joined, listed), colliders)
    exact = np.average(graphs, axis=0, weights=weights)
    assert_allclose(expit(beliefs), exact[joined], atol=0.005)


@pytest.mark.parametrize(
    ("effect", "is_flawed"),
    [
        (lambda x, noise: x + noise, False),
        (lambda x, noise: x + 0.3 * x**2 + noise, True),
        (lambda x, noise: x + (1 + 0.3 * x) * noise, True),
    ],
    ids=["line", "bend", "uneven spread"],
)
def test_an_equation_fails_its_test_only_if_it_is_wrong(effect, is_flawed):
    x, noise = np.random.default_rng(0).uniform(-1.5, 1.5, (2, N))
    chain = search_of(np.column_stack([x, effect(x, noise)]), Knowledge(roots=0)).chain
    assert (Misfit.of(chain.model, chain.design()).surprise[1, 0] > FLAWED) == is_flawed


@pytest.mark.parametrize("loading", [0, 0.22])
def test_a_faint_hidden_cause_of_all_the_columns_shows_in_the_pairs_left_apart(loading):
    noises = np.random.default_rng(0).laplace(size=(N, 9))
    chain = search_of(noises[:, 1:] + loading * noises[:, :1]).chain
    fitted = chain.model, chain.design(), chain.copies.overlap
    assert Misfit.of(*fitted[:2]).fits
    assert Flaws.of(*fitted, ~np.eye(8, dtype=bool)).reject == bool(loading)
    assert not Flaws.of(*fitted, chain.model.edges).reject


@pytest.mark.parametrize("seed", range(8))
def test_a_cause_that_is_measured_with_an_error_is_not_called_the_effect(seed):
    rng = np.random.default_rng(seed)
    truth = rng.gamma(1.2, size=1000)
    X = np.column_stack([truth + rng.normal(0, 0.8, 1000), truth + rng.exponential(0.4, 1000)])
    assert fit(X).get_edges().query("cause == 1").oriented.sum() == 0


@pytest.mark.parametrize("loading", [0, 0.22])
def test_a_collider_counts_only_if_the_columns_left_apart_are_unrelated(loading):
    noises = np.random.default_rng(0).normal(size=(N, 14))
    X = noises[:, 1:]
    X[:, 3:] += loading * noises[:, :1]
    X[:, 2] += X[:, 0] + X[:, 1]
    edges = fit(X).get_edges().query("cause < 3 and effect < 3")
    assert edges.oriented.tolist() == [not loading] * 2


def test_the_calibration_fits_its_tables_better_than_the_published_weights_and_a_coin():
    cases = [case for case in map(gather, range(12)) if case]
    stack, targets = stacked(cases), np.concatenate([*map(targets_of, cases)])
    own, published = (chances_of(*stack, w) - targets for w in (calibrate(cases), calibrated()))
    assert own @ own < published @ published < np.sum((0.5 - targets) ** 2)


def test_where_the_model_is_true_the_arrows_are_sure():
    X, truth = make_linear(N, 8, edge_probability=0.4, noise="mixed", random_state=0)
    model = fit(X)
    assert np.array_equal(model.adjacency_matrix_ != 0, truth != 0)
    assert model.get_edges().direction_probability.min() > 0.9


def test_a_pair_with_a_hidden_cause_stays_open_and_the_summary_says_why():
    rng = np.random.default_rng(0)
    hidden = rng.exponential(size=(5000, 1))
    model = fit(hidden + rng.normal(size=(5000, 2)) * [0.8, 0.6])
    assert model.get_edges().oriented.tolist() == [False]
    assert "hidden common cause" in " ".join(model.summary().split())
    with pytest.warns(UserWarning, match=r"rests on edges .*(0 -- 1|1 -- 0)"):
        model.total_effect(0, 1)


@pytest.mark.parametrize(
    "outcome",
    [
        lambda arm, rng: rng.poisson(1 + 2 * arm),
        lambda arm, rng: arm + (1 + arm) * rng.normal(size=N),
    ],
    ids=["count", "wider"],
)
def test_an_outcome_is_not_said_to_cause_a_randomised_arm(outcome):
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=N)
    edges = fit(pd.DataFrame({"arm": arm, "outcome": outcome(arm, rng)})).get_edges()
    assert edges.cause.tolist() == ["arm"]


def test_knowledge_carries_on_to_the_edge_that_it_forces_with_less_than_certainty():
    X = np.random.default_rng(0).normal(size=(N, 3)).cumsum(axis=1)
    edges = fit(X, knowledge=Knowledge(required=(0, 1))).get_edges()
    assert edges[["cause", "effect"]].to_numpy().tolist() == [[0, 1], [1, 2]]
    assert edges.direction_probability[0] == 1
    assert 0.85 < edges.direction_probability[1] < 1


@pytest.mark.parametrize("unit", [1, 0.67])
def test_two_equal_variances_buy_no_direction(unit):
    x, noise = np.random.default_rng(0).normal(size=(2, N))
    model = EncoderRLDiscovery(n_iter_no_change=2, random_state=0)
    model.fit(np.column_stack([x, unit * (0.7 * x + noise)]))
    assert model.criterion_ == "equal_variances"
    assert model.get_edges().direction_probability.item() < 0.6


def test_no_extra_edge_mops_up_a_curve():
    x, *noises = np.random.default_rng(0).uniform(-2, 2, (3, N))
    X = np.column_stack([x, *(x + 0.3 * x**2 + noise for noise in noises)])
    assert pairs_of(fit(X)) == {frozenset({0, 1}), frozenset({0, 2})}


def test_a_bend_is_not_taken_for_self_masking():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (2, N))
    y = np.where(rng.random(N) < expit(2 * x - 0.7), np.nan, x + x**2 + 0.3 * noise)
    assert fit(np.column_stack([x, y])).missingness_type_[1] == "MAR"


@pytest.mark.parametrize("side", [1, -1])
def test_values_beyond_a_limit_of_detection_are_filled_there(side):
    X = np.random.default_rng(0).laplace(size=(1000, 3)).cumsum(axis=1)
    hidden = side * X[:, 0] > 0.5
    X[hidden, 0] = np.nan
    assert (side * fit(X).transform(X)[hidden, 0] > 0.5).mean() > 0.95


@pytest.mark.parametrize("side", [1, -1])
def test_self_masking_that_nothing_identifies_gets_no_sign_but_the_users(side):
    rng = np.random.default_rng(0)
    X = side * rng.gamma(4, size=(N, 2))
    X[rng.random(N) < expit(side * X[:, 0] - 5), 0] = np.nan
    with pytest.warns(UserWarning, match="self_masking_high"):
        model = fit(X, knowledge=Knowledge(self_masking=0))
    assert (model.missingness_graph_[0, 0], model.missingness_type_[0]) == (0, "MNAR")
    told = fit(X, knowledge=Knowledge(self_masking_high=0))
    assert told.missingness_graph_[0, 0] == pytest.approx(1 / np.nanstd(X[:, 0]), rel=0.01)
    assert told.transform(X)[:, 0].mean() > np.nanmean(X[:, 0]) + 0.1
    assert "assumed" in told.summary()


@pytest.mark.parametrize("seed", range(3))
def test_a_column_with_no_neighbour_is_never_found_to_mask_itself(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(500, 2))
    X[rng.random(500) < expit(2 * X[:, 1] + 1), 0] = np.nan
    assert fit(X).missingness_graph_[0, 0] == 0
