import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skcausalmiss import MLiNGAM


def test_the_summary_tells_the_whole_fit():
    rng = np.random.default_rng(0)
    dose, noise = rng.uniform(-1, 1, (2, 1000))
    sex = rng.choice(["female", "male"], 1000)
    hidden = rng.random(1000) < np.where(sex == "male", 0.5, 0.1)
    level = np.where(hidden, np.nan, noise - 2 * dose)
    X = pd.DataFrame({"dose\nmg": dose, "level": level, "sex": sex, "site": 1}).reindex(range(1003))
    with pytest.warns(UserWarning, match="site"):
        summary = MLiNGAM(random_state=0).fit(X).summary()
    text, n = " ".join(summary.split()), hidden.sum()
    assert repr(summary) == str(summary)
    for part in [
        "MLiNGAM fitted to 1,000 rows and 4 columns.",
        f"{n} gaps ({n / 4000:.0%}) and {1000 - n} complete rows. Left out: 3 empty rows.",
        r"1 edge (cause -> effect, weight): dose\nmg -> level -",
        "No edges: sex.",
        f"level {n} ({n / 1000:.0%}) MAR more often when sex is 'male'",
        "1 column set aside, with no edges: site: the values are constant.",
        "Converged after",
    ]:
        assert part in text


def test_the_summary_admits_doubt():
    X = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=1)
    with pytest.warns(UserWarning, match="follow exactly"):
        model = MLiNGAM(random_state=0).fit(np.c_[X, X.sum(axis=1)])
    model.converged_ = False
    for part in ["do not tell which", "follow exactly from", "Not converged", "has no gaps"]:
        assert part in model.summary()


def test_the_summary_needs_a_fit():
    with pytest.raises(NotFittedError):
        MLiNGAM().summary()
