import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from skcausalmiss.metrics import fdr, shd, tpr

CHAIN = np.eye(4, k=-1)
NAMED = pd.DataFrame(CHAIN, index=list("abcd"), columns=list("abcd"))


def scores(true, estimated):
    return shd(true, estimated), fdr(true, estimated), tpr(true, estimated)


@pytest.mark.parametrize(
    ("true", "estimated", "expected"),
    [
        (CHAIN, -1e-12 * CHAIN, (0, 0, 1)),
        (CHAIN, CHAIN.T, (3, 1, 0)),
        (CHAIN, CHAIN + CHAIN.T, (3, 0.5, 1)),
        (CHAIN, CHAIN + np.eye(4, k=-3), (1, 0.25, 1)),
        (CHAIN, 0 * CHAIN, (3, 0, 0)),
        (0 * CHAIN, CHAIN.tolist(), (3, 1, 1)),
        (np.diag([1, 1, 0]), np.diag([0, 1, 1]), (2, 0.5, 0.5)),
    ],
)
def test_known_answers(true, estimated, expected):
    assert scores(true, estimated) == expected


def test_agree_with_sets_of_edges():
    for seed in range(30):
        graphs = [nx.gnm_random_graph(7, 5 + k, 2 * seed + k, directed=True) for k in (0, 1)]
        real, found = (set(graph.edges) for graph in graphs)
        pairs = [{(a, b), (b, a)} for a, b in itertools.combinations(range(7), 2)]
        errors = sum(pair & real != pair & found for pair in pairs)
        expected = errors, len(found - real) / len(found), len(found & real) / len(real)
        assert scores(*map(nx.to_numpy_array, graphs)) == pytest.approx(expected)


def test_frames_are_aligned_by_name():
    assert scores(NAMED, NAMED.loc[list("dbac"), list("cadb")]) == (0, 0, 1)
    assert shd(NAMED.loc[list("dbac")], CHAIN) == 0
    assert shd(NAMED, NAMED.loc[list("cadb"), list("cadb")].reset_index(drop=True)) == 0
    assert shd(pd.DataFrame(CHAIN), pd.DataFrame(CHAIN)[[2, 0, 3, 1]]) == 0


@pytest.mark.parametrize("metric", [shd, fdr, tpr])
@pytest.mark.parametrize(
    ("estimated", "message"),
    [
        (CHAIN[:3], r"`estimated` must be a square matrix.*\(3, 4\)"),
        (CHAIN[0], "square matrix"),
        (object(), "such as adjacency_matrix_"),
        (np.eye(3), "4 nodes, but `estimated` has 3"),
        (np.where(CHAIN, np.nan, 0), r"NaN at \[1, 0\]"),
        (NAMED.rename(index={"d": "e"}, columns={"d": "e"}), r"only one has \['d', 'e'\]"),
        (NAMED.rename(index={"d": "e"}), "columns and rows of `estimated`"),
        (NAMED.rename(index={"d": "a"}, columns={"d": "a"}), "repeat a label"),
    ],
)
def test_bad_input_is_named(metric, estimated, message):
    with pytest.raises(ValueError, match=message):
        metric(NAMED, estimated)
