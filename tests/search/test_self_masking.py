"""Which indicators are worth a trial of self-masking."""

import numpy as np
import pytest
from scipy.special import expit

from skcausalmiss._search.self_masking import _suspects
from tests.search.tasks import search_of


@pytest.mark.parametrize(("cause_of_gaps", "is_close"), [(0, False), (1, True)])
def test_gaps_that_follow_one_of_two_neighbours_need_no_gentle_trial(cause_of_gaps, is_close):
    rng = np.random.default_rng(0)
    # The first column has 4 / 4.5 of the variance of what both neighbours predict for the second.
    X = (rng.uniform(-1, 1, size=(5000, 3)) * [2, 1, 1]).cumsum(axis=1)
    logits = 1.5 * X[:, cause_of_gaps] / X[:, cause_of_gaps].std() - 1
    X[rng.random(5000) < expit(logits), 1] = np.nan
    assert _suspects(search_of(X)) == [(0, 1, is_close)]
