"""The graph and the terms that a search starts from."""

import numpy as np
import pandas as pd
import torch

from skcausalmiss import MLiNGAM
from skcausalmiss._data import Data, Variable
from skcausalmiss._search.start import with_logarithms
from skcausalmiss._sem.layout import KNOWN_ROWS, Layout


def test_a_skewed_column_that_is_unknown_in_the_first_rows_gets_no_logarithm():
    x = torch.from_numpy(np.random.default_rng(0).exponential(size=(KNOWN_ROWS + 100, 2)) - 1)
    gaps = torch.zeros_like(x, dtype=torch.bool)
    gaps[:KNOWN_ROWS, 1] = True
    data = Data(x.masked_fill(gaps, 0), gaps, gaps, (Variable(low=-1, high=10),) * 2)
    assert [*with_logarithms(Layout.of(data), data).derived] == [0]


def test_labels_whose_effects_add_up_are_found_though_counting_would_not_afford_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(2000, 7)), columns=[*"abcdefg"])
    X["y"] = 1 * (X.sum(axis=1) - 3.5 > rng.logistic(size=2000))
    edges = MLiNGAM(random_state=0).fit(X).get_edges()
    assert {*zip(edges["cause"], edges["effect"], strict=True)} == {(c, "y") for c in "abcdefg"}
