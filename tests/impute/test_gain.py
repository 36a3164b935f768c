import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from skcausalmiss._methods.rl.imnet import ImNet
from skcausalmiss._torch import Random
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.impute import GAINImputer

COMPLETE, _ = make_linear(1000, 5, edge_probability=0.8, noise="uniform", random_state=0)
TABLE, _ = ampute(COMPLETE, rate=0.2, random_state=0)
GAPS = np.isnan(TABLE)


def test_it_beats_the_means_and_keeps_observed_cells():
    filled = GAINImputer(max_iter=400, random_state=0).fit_transform(TABLE)
    error = ((filled - COMPLETE) / COMPLETE.std(axis=0))[GAPS]
    assert_array_equal(filled[~GAPS], COMPLETE[~GAPS])
    assert np.sqrt(np.mean(error**2)) < 0.75


def test_units_column_order_and_torchs_own_state_change_nothing():
    unit, order, state = np.array([1e-3, -5, 1, 1e4, 2]), [3, 0, 4, 2, 1], torch.get_rng_state()
    filled = GAINImputer(max_iter=10, random_state=0).fit_transform(TABLE)
    with torch.no_grad():
        other = GAINImputer(max_iter=10, random_state=0).fit_transform((TABLE * unit)[:, order])
    assert_allclose(other / unit[order], filled[:, order], atol=1e-3)
    assert torch.equal(torch.get_rng_state(), state)


def test_labels_come_back_and_an_empty_column_stays():
    arm = pd.Series(np.where(COMPLETE[:, 0] > 0, "drug", "placebo")).mask(GAPS[:, 0])
    frame = pd.DataFrame({"arm": arm, "empty": np.nan, "dose": TABLE[:, 1]})
    with pytest.warns(UserWarning, match="empty"):
        filled = GAINImputer(max_iter=10, random_state=0).fit_transform(frame)
    assert list(filled) == list(frame)
    assert set(filled["arm"]) == {"drug", "placebo"}
    assert filled.notna().all(axis=None)


def test_the_network_fills_a_column_of_which_it_has_seen_no_value():
    x = torch.tensor([[0.0, torch.nan], [1.0, torch.nan]])
    assert ImNet(x, Random(0, x.device))(x).isfinite().all()
