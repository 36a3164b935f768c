"""When a model's pairs are replaced by the stable ones."""

import numpy as np
import pytest

from skcausalmiss._search.skeleton import _flaws, _is_rejected
from skcausalmiss.datasets import ampute
from tests.search.tasks import search_of


@pytest.mark.parametrize("is_real", [False, True])
def test_slight_flaws_count_only_if_they_outlast_one_completion(is_real):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(3000, 10))
    X[:, 1::2] += 2 * X[:, ::2]
    X[:, 1::2] += is_real * 0.4 * rng.uniform(-1, 1, size=(3000, 1))
    chain = (search := search_of(ampute(X, rate=0.2, random_state=0)[0])).chain
    chain.iterate(search.plan, 5)
    if not is_real:
        shared = chain.z.new_tensor(rng.normal(size=3000))
        chain.z[1:10:2] += 0.5 * shared * chain.copies.data.unknown.T[1::2]
    flaws = _flaws(search)
    assert flaws.reject
    assert flaws.misfit.fits
    assert _is_rejected(search) == is_real
