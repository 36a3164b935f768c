"""The summaries, on stacks of graphs that are written out here."""

from collections import Counter
from itertools import islice

import networkx as nx
import numpy as np
import pytest

from skcausalmiss import Knowledge, MLiNGAM
from skcausalmiss.inference import BootstrapResult, _paths
from skcausalmiss.inference._estimates import Estimates


def result_of(edge_lists, knowledge=None):
    """Return the result of resamples with these (cause, effect, weight), on three columns."""
    fitted = MLiNGAM(knowledge=knowledge).fit(np.random.default_rng(0).uniform(size=(99, 3)))
    resamples = []
    for edges in edge_lists:
        weights = np.zeros((3, 3))
        for cause, effect, weight in edges:
            weights[effect, cause] = weight
        resamples.append(Estimates.of(fitted)._replace(weights=weights, oriented=weights > 1))
    return BootstrapResult(fitted, resamples, {}, confidence=0.5)


def test_the_weight_is_where_present_and_the_interval_counts_absence_as_zero():
    result = result_of([[]] * 4 + [[(0, 1, 1)], [(0, 1, 2)], [(0, 1, 9)]])
    assert result.edges.to_dict("records") == [
        {"cause": 0, "effect": 1, "frequency": 3 / 7, "weight": 2, "lower": 0, "upper": 2}
        | {"estimate": 0, "n_resamples": 7, "oriented_frequency": 2 / 7}
    ]


def test_no_edge_gives_empty_tables():
    result = result_of([[], []])
    assert result.edges.empty
    assert result.paths(0, 1).empty
    assert nx.is_empty(result.consensus())


def test_a_cyclic_vote_loses_its_rarest_edge():
    a, b, c = (0, 1, 1), (1, 2, 1), (2, 0, 1)
    result = result_of([[a, b]] * 3 + [[a, c]] * 2 + [[b, c]] * 2)
    assert (result.edges["frequency"] > 0.5).sum() == 3
    assert set(result.consensus().edges) == {(0, 1), (1, 2)}


def test_a_pair_that_is_split_between_directions_stays_unoriented():
    result = result_of([[(0, 1, 2)]] * 3 + [[(1, 0, 2)]] * 2 + [[]] * 2)
    result.estimator._oriented[1, 0] = True
    assert list(result.consensus(0.5).edges(data="oriented")) == [(0, 1, False)]
    assert list(result.consensus(0.4).edges(data="oriented")) == [(0, 1, True)]


def test_resamples_alone_do_not_orient_the_consensus():
    assert list(result_of([[(0, 1, 2)]] * 3).consensus().edges(data="oriented")) == [(0, 1, False)]


def test_the_consensus_joins_no_edges_into_a_forbidden_path():
    knowledge = Knowledge.from_lingam([[-1, -1, -1], [-1, -1, -1], [0, -1, -1]])
    result = result_of([[(0, 1, 1)]] * 3 + [[(1, 2, 1)]] * 2, knowledge)
    assert list(result.consensus(0.3).edges) == [(0, 1)]


def random_dags(n, d, density):
    rng = np.random.default_rng(0)
    return np.tril(rng.normal(size=(n, d, d)) * (rng.random((n, d, d)) < density), -1)


def test_paths_come_in_order_of_frequency_and_agree_with_networkx():
    stack, order = random_dags(30, 7, 0.6), [0, 5, 4, 3, 2, 1, 6]
    stack[:10] = stack[:10][:, order][:, :, order]
    counts = Counter(
        tuple(path) for graph in stack for path in nx.all_simple_paths(nx.DiGraph(graph.T), 0, 6)
    )
    paths = list(_paths.frequent_paths(stack, 0, 6))
    assert sorted(paths) == sorted(counts)
    assert [counts[path] for path in paths] == sorted(counts.values(), reverse=True)


def test_a_complete_graph_gives_its_first_paths_without_listing_all():
    complete = np.tril(np.ones((2, 60, 60)), -1)
    assert len(set(islice(_paths.frequent_paths(complete, 0, 59), 20))) == 20


def test_the_search_for_paths_gives_up_with_a_warning(monkeypatch):
    monkeypatch.setattr(_paths, "MAX_STEPS", 100)
    with pytest.warns(UserWarning, match="too few paths"):
        list(_paths.frequent_paths(random_dags(20, 40, 0.5), 0, 39))
