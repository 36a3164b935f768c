import numpy as np
import pandas as pd
import pytest

from skcausalmiss.datasets import ampute


@pytest.fixture(scope="session")
def table():
    """a -> b -> c and a -> c, with weights 1, 2 and -1, where b and c hide each other."""
    a, b, c = np.random.default_rng(0).uniform(-1, 1, size=(3, 600))
    X = pd.DataFrame({"c": c + 2 * (a + b) - a, "a": a, "b": a + b})
    return ampute(X, "MNAR", columns=["b", "c"], weight_range=1.5, random_state=0)[0]
