import itertools

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcausalmiss import Knowledge


def digraph(matrix):
    return nx.DiGraph(np.asarray(matrix).T)


def obeys(graph, knowledge):
    """Read the knowledge as its documentation does, with networkx."""
    if not nx.is_directed_acyclic_graph(graph):
        return False
    edges, paths = set(graph.edges), set(nx.transitive_closure_dag(graph).edges)
    tier = {column: k for k, columns in enumerate(knowledge.tiers) for column in columns}
    within = {(a, b) for a, b in edges if a in tier and tier[a] == tier.get(b)}
    return (
        edges >= set(knowledge.required)
        and paths >= set(knowledge.required_paths)
        and edges.isdisjoint(knowledge.forbidden)
        and paths.isdisjoint(knowledge.forbidden_paths)
        and not any(a in knowledge.sinks or b in knowledge.roots for a, b in edges)
        and all(tier[a] <= tier[b] for a, b in paths if a in tier and b in tier)
        and (knowledge.edges_within_tiers or not within)
    )


def random_knowledge(rng, d):
    def pairs(most):
        return [rng.choice(d, 2, replace=False) for _ in range(rng.integers(most + 1))]

    tier = rng.integers(-2, 3, d)
    return Knowledge(
        tiers=[np.flatnonzero(tier == k) for k in range(3)],
        edges_within_tiers=rng.random() < 0.7,
        roots=np.flatnonzero(rng.random(d) < 0.15),
        sinks=np.flatnonzero(rng.random(d) < 0.15),
        required=pairs(2),
        forbidden=pairs(2),
        required_paths=pairs(2),
        forbidden_paths=pairs(2),
    )


def consistent_knowledge(rng, d):
    while True:
        knowledge = random_knowledge(rng, d)
        try:
            return knowledge, knowledge.resolve(range(d))
        except ValueError:
            continue


@pytest.fixture(scope="module")
def all_dags():
    """The 543 DAGs on four nodes."""
    ways = ([[], [(a, b)], [(b, a)]] for a, b in itertools.combinations(range(4), 2))
    graphs = [nx.empty_graph(4, nx.DiGraph) for _ in range(3**6)]
    for graph, edges in zip(graphs, itertools.product(*ways), strict=True):
        graph.add_edges_from(itertools.chain(*edges))
    return [graph for graph in graphs if nx.is_directed_acyclic_graph(graph)]


def test_constraints_describe_exactly_the_graphs_that_obey(all_dags):
    rng = np.random.default_rng(0)
    for _ in range(25):
        knowledge, constraints = consistent_knowledge(rng, 4)
        obeying = [nx.to_numpy_array(g).T > 0 for g in all_dags if obeys(g, knowledge)]
        assert_array_equal(constraints.allowed, np.any(obeying, axis=0))
        for edges in obeying:
            assert_array_equal(constraints.enforce(edges * rng.random((4, 4))), edges)
            assert nx.is_directed_acyclic_graph(digraph(edges | constraints.precedes))


def test_only_impossible_knowledge_is_refused(all_dags):
    rng = np.random.default_rng(1)
    refused = []
    for _ in range(30):
        knowledge = random_knowledge(rng, 4)
        try:
            knowledge.resolve(range(4))
        except ValueError as error:
            if "names no column on the way" not in str(error):
                refused.append(knowledge)
    assert len(refused) > 10
    assert not any(obeys(graph, knowledge) for knowledge in refused for graph in all_dags)


def test_enforce_obeys_and_drops_no_edge_needlessly():
    rng = np.random.default_rng(2)
    for _ in range(150):
        d = rng.integers(3, 9)
        knowledge, constraints = consistent_knowledge(rng, d)
        strength = rng.random((d, d)) * (rng.random((d, d)) < rng.random())
        edges = constraints.enforce(strength)
        graph, order = digraph(edges), digraph(constraints.precedes)
        assert obeys(graph, knowledge)
        assert set(nx.transitive_closure_dag(order).edges) == set(order.edges)
        assert nx.is_directed_acyclic_graph(nx.compose(graph, order))
        for dropped in digraph((strength > 0) & ~edges).edges:
            assert not obeys(nx.compose(graph, nx.DiGraph([dropped])), knowledge)


def test_enforce_breaks_a_cycle_at_its_weakest_edge_that_is_not_required():
    strength = np.array([[0, 0, 2.0], [3, 0, 0], [0, 1, 0]])
    free, bound = Knowledge().resolve(range(3)), Knowledge(required=(1, 2)).resolve(range(3))
    assert set(digraph(free.enforce(strength)).edges) == {(0, 1), (2, 0)}
    assert set(digraph(bound.enforce(strength)).edges) == {(0, 1), (1, 2)}


def test_enforce_takes_a_boolean_matrix():
    assert Knowledge().resolve(range(4)).enforce(np.ones((4, 4), dtype=bool)).sum() == 6


def test_required_paths_add_as_few_edges_as_they_need():
    constraints = Knowledge(required_paths=[(0, 1), (1, 2), (0, 2)]).resolve(range(3))
    assert set(digraph(constraints.enforce(np.zeros((3, 3)))).edges) == {(0, 1), (1, 2)}


def test_roots_come_first_and_sinks_last():
    precedes = Knowledge(roots="b", sinks="a").resolve(list("abc")).precedes
    assert set(digraph(precedes).edges) == {(1, 0), (1, 2), (2, 0)}


def test_take_is_resolving_in_another_order():
    knowledge = Knowledge(
        tiers=["a", ["b", "c"]], required=("c", "b"), forbidden_paths=("d", "b"), self_masking="c"
    )
    taken = knowledge.resolve(list("abcde")).take([2, 0, 3, 1])
    for name, expected in vars(knowledge.resolve(list("cadb"))).items():
        assert_array_equal(getattr(taken, name), expected)


def test_order_outlives_a_column_that_is_left_out():
    constraints = Knowledge(required=[(0, 1), (1, 2)]).resolve(range(4)).take([0, 2, 3])
    backwards = np.array([[0, 0, 1.0], [0, 0, 0], [0, 2, 0]])
    assert set(digraph(constraints.enforce(backwards)).edges) == {(1, 2)}
