from hashlib import sha256

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from skcausalmiss.datasets import _sachs, fetch_sachs

NAMES = ["raf", "mek", "plc", "pip2", "pip3", "erk", "akt", "pka", "pkc", "p38", "jnk"]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    """A local file of made-up numbers that stands for the download."""
    path = tmp_path / "source.txt"
    table = pd.DataFrame(np.arange(900.0 * 11).reshape(900, 11), columns=NAMES)
    table.to_csv(path, sep="\t", index=False)
    monkeypatch.setattr(_sachs, "_URL", path.as_uri().replace("file://", "file://localhost"))
    monkeypatch.setattr(_sachs, "_SHA256", sha256(path.read_bytes()).hexdigest())
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
    return path


def test_gives_the_observational_rows_and_the_consensus_graph():
    X, truth = fetch_sachs()
    assert X.shape == (853, 11)
    assert X.loc[1, "mek"] == 12
    graph = nx.relabel_nodes(nx.DiGraph(truth.T), dict(enumerate(X.columns)))
    assert graph.number_of_edges() == 17
    assert nx.is_path(graph, ["pkc", "pka", "raf", "mek", "erk", "akt"])
    assert nx.is_directed_acyclic_graph(graph)


def test_downloads_once_into_data_home(source, tmp_path):
    fetch_sachs(data_home=tmp_path / "mine")
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["sachs.2005.continuous.txt"]
    source.unlink()
    for download in (True, False):
        X, _ = fetch_sachs(
            observational=False, data_home=tmp_path / "mine", download_if_missing=download
        )
        assert len(X) == 900


def test_wrong_download_leaves_nothing_behind(source, tmp_path):
    source.write_text("something else")
    with pytest.raises(OSError, match=r"checksum.*Save a copy as"):
        fetch_sachs()
    assert not list((tmp_path / "home").iterdir())


def test_damaged_copy_is_replaced_only_if_downloads_are_allowed(tmp_path):
    with pytest.raises(OSError, match="absent or damaged"):
        fetch_sachs(download_if_missing=False)
    (tmp_path / "home" / "sachs.2005.continuous.txt").write_text("cut short")
    with pytest.raises(OSError, match="absent or damaged"):
        fetch_sachs(download_if_missing=False)
    with pytest.warns(UserWarning, match="checksum"):
        assert len(fetch_sachs()[0]) == 853
