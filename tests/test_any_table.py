"""Whatever the table, a fit gives a finite DAG that obeys its knowledge, or a clear refusal."""

import os
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skcausalmiss
from skcausalmiss import Knowledge, MLiNGAM
from skcausalmiss._graph.algorithms import is_dag

N_TABLES = int(os.environ.get("SKCAUSALMISS_RANDOM_TABLES", 15))

COLUMNS = [
    lambda x, rng: x,
    lambda x, rng: x * 1e-9 + 1e-3,
    lambda x, rng: x + 1e9,
    lambda x, rng: np.exp(2 * x.clip(-10, 10)),
    lambda x, rng: x.round().astype(int),
    lambda x, rng: np.maximum(x - 1, 0),
    lambda x, rng: x > 0,
    lambda x, rng: x > np.quantile(x, 0.97),
    lambda x, rng: np.where(x > 0, "yes", "no"),
    lambda x, rng: pd.cut(x, [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"]),
    lambda x, rng: pd.array(x, dtype="Float32"),
    lambda x, rng: pd.array(x, dtype="float64[pyarrow]"),
    lambda x, rng: np.array([*"abcd"])[np.digitize(x, [-1, 0, 1])],
    lambda x, rng: rng.poisson(np.exp(x.clip(-3, 2))),
    lambda x, rng: pd.to_datetime(x.clip(-99, 99) * 100, unit="D").round("D"),
    lambda x, rng: np.ones_like(x),
    lambda x, rng: rng.permutation(len(x)),
]
GAPS = [
    lambda x, other, rng: np.zeros(len(x), dtype=bool),
    lambda x, other, rng: rng.random(len(x)) < rng.choice([0.01, 0.2, 0.6, 0.95]),
    lambda x, other, rng: other > 0,
    lambda x, other, rng: other <= 0,
    lambda x, other, rng: x > 0.5,
    lambda x, other, rng: np.arange(len(x)) > rng.integers(len(x)),
]


def random_table(rng):
    n, d = rng.choice([6, 12, 30, 100, 400]), rng.choice([1, 2, 3, 5, 8])
    weights = np.triu(rng.normal(size=(d, d)) * (rng.random((d, d)) < 0.5), 1) + np.eye(d)
    latent = (
        rng.standard_t(rng.choice([2, 30]), (n, d)) * rng.choice([1, 1, 1, 1e-3, 0], d) @ weights
    )
    table = {}
    for j, x in enumerate(latent.T):
        column = pd.Series(rng.choice(COLUMNS)(x, rng))
        table[f"c{j}"] = column.mask(rng.choice(GAPS)(x, latent[:, 0], rng))
    return pd.DataFrame(table)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(N_TABLES))
def test_a_fit_is_sound_or_refused(discoverer, seed):
    rng = np.random.default_rng(seed)
    X = random_table(rng)
    d = X.shape[1]
    root, *others = rng.permutation(d).tolist()
    required = [(others[0], others[1])] if d > 2 else []
    forbidden = [(root, others[-1])] if d > 1 else []
    discoverer.set_params(knowledge=Knowledge(roots=[root], required=required, forbidden=forbidden))
    try:
        discoverer.fit(X)
    except ValueError as error:
        raised_in = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        if type(error) is not ValueError or not raised_in.is_relative_to(skcausalmiss.__path__[0]):
            raise
        return
    edges = discoverer.adjacency_matrix_ != 0
    assert np.isfinite([discoverer.adjacency_matrix_, discoverer.missingness_graph_]).all()
    assert is_dag(edges)
    assert not edges[root].any()
    assert not any(edges[effect, cause] for cause, effect in forbidden)
    assert all(edges[effect, cause] for cause, effect in required)
    assert np.isfinite(discoverer.score(X))
    has_values = X.notna().any().to_numpy()
    assert pd.DataFrame(discoverer.transform(X)).loc[:, has_values].notna().all(axis=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_guessed_code_that_went_through_float32_is_filled():
    X = np.random.default_rng(0).uniform(size=(300, 2)).cumsum(axis=1)
    X[:20, 1] = 99.9
    widened = X.astype(np.float32).astype(float)
    fitted = MLiNGAM(random_state=0).fit(widened)
    assert fitted.transform(widened).max() < 3
    assert fitted.transform(X).max() < 3


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_error_stays_masked_after_the_fit_where_a_total_gave_its_cell():
    parts = np.random.default_rng(0).uniform(size=(500, 2)).cumsum(axis=1)
    X = pd.DataFrame({"a": parts[:, 0], "b": parts[:, 1], "total": parts.sum(axis=1)})
    X.loc[0] = 0.5, np.nan, 300
    fitted = MLiNGAM(random_state=0).fit(X)
    assert len(fitted.outliers_) == 1
    assert fitted._as_fitted(X.to_numpy()).values.abs().max() < 5
