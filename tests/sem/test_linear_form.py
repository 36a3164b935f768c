"""The choice of parents for one node."""

import numpy as np
import pytest
import torch

from skcausalmiss._data import Data, Variable
from skcausalmiss._nodes.design import Design, Moments
from skcausalmiss._nodes.family import Linear
from skcausalmiss._sem.forms.catalogue import linear_forms
from skcausalmiss._sem.forms.form import Choice, Penalty
from skcausalmiss._sem.layout import Layout
from skcausalmiss._torch import sparse_for

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 5)) @ RNG.normal(size=(5, 5)) / 2 + 1


def equation_of(y, x, start=None):
    """Return the equation that ``y``, the last column, chooses among the others."""
    values = torch.tensor(np.column_stack([x, y]), dtype=torch.float64)
    own = Variable("binary", 0.0, 1.0, (0.0, 1.0)) if y.dtype == bool else Variable()
    gaps, d = values.isnan(), x.shape[1]
    data = Data(values, gaps, gaps, (*[Variable()] * d, own))
    layout, node = Layout.of(data), np.array([d])
    form = next(form for form in linear_forms(layout, data) if d in form.family.nodes)
    design, pool = Design(layout.expand(data), len(y), layout.spans), np.arange(d + 1)[None] < d
    start = np.zeros_like(pool) if start is None else np.array([[*start, 0]], dtype=bool)
    choice = Choice(node, start, pool, np.zeros_like(pool), np.full(pool.shape, 12.0))
    return form.fit(design, node, form.scorer(design, Penalty(12.0, 5.0)).select(choice))


def parents_of(equation):
    return np.flatnonzero(equation.parents).tolist()


def test_correlated_parents_are_told_from_the_other_columns():
    y = X[:, 1] - X[:, 3] + np.random.default_rng(1).normal(size=len(X))
    assert parents_of(equation_of(y, X)) == [1, 3]


def test_a_parent_that_separates_perfectly_is_found_and_stays_finite():
    equation = equation_of(X[:, 2] > 1, X)
    assert parents_of(equation) == [2]
    assert 10 < equation.predictor.weights[0, 0, 2] < 200


def test_one_coincidence_of_rare_events_is_no_edge():
    rows = np.arange(2000)
    cause = np.isin(rows, [0, 1, 2, 3, 4])[:, None] * 1.0  # a score test would give about 80
    assert not parents_of(equation_of(np.isin(rows, [4, 5, 6, 7, 8]), cause))


@pytest.mark.parametrize("start", [[0, 0], [0, 1], [1, 1]])
def test_a_proxy_gives_way_to_the_real_parent(start):
    cause, blur, noise = np.random.default_rng(2).normal(size=(3, 300))
    x = np.column_stack([cause, cause + 0.2 * blur])
    assert parents_of(equation_of(cause + noise, x, start)) == [0]


def test_sparse_weights_give_the_same_predictors_as_dense_ones():
    z = torch.from_numpy(RNG.normal(size=(40, 1000)))
    weights = torch.from_numpy(RNG.normal(size=(30, 40)) * (RNG.random((30, 40)) < 0.05))
    assert sparse_for(weights, 1000).is_sparse
    predictors = Linear(weights[:, None], z.new_ones(30, 1))(z)
    torch.testing.assert_close(predictors[:, 0], weights @ z + 1)


def test_moments_that_are_brought_up_to_date_equal_fresh_ones():
    z, terms = torch.tensor(X.T), torch.tensor([1, 3])
    earlier = Moments.of(z)
    z[terms] = z[terms].square()
    torch.testing.assert_close(earlier.redrawn(z, terms), Moments.of(z))
