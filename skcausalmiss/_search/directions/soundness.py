"""The signs by which a model's verdict on each of its arrows can be trusted, or cannot."""

import numpy as np
from scipy.special import expit

from skcausalmiss._nodes.continuous import EqualVariances
from skcausalmiss._nodes.design import Design
from skcausalmiss._search.directions.leftovers import PRIOR_LOG_ODDS, Flaws
from skcausalmiss._search.directions.misfit import FLAWED, TEST_ROWS, Misfit
from skcausalmiss._search.pairwise import approximate_negentropy, standardise
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.model import Model

CLEAR = 10.0  # in deviance: a likelihood ratio of about 150
DECISIVE = 6.0  # a log Bayes factor
FAKED = 0.15  # about the largest verdict a row that an error of measurement brings about


def signs_of_graph(model: Model, design: Design, flaws: Flaws) -> dict[str, float]:
    """Return the signs that all the edges share."""
    misfit, _, tangle = flaws
    flawed = _flaws(misfit).sum() / max(int(np.count_nonzero(misfit.freedom)), 1)
    measured = model.layout.where("has_density")[: len(model.edges)].mean()
    n_sound = _count_sound(model, misfit)
    sparse = np.tanh(max(-tangle, 0) / DECISIVE)
    # Two columns leave no pair apart, and often nothing else to test.
    is_true = expit(-flaws.log_odds) * (len(model.edges) > 2)
    return {
        "constant": 1.0,
        "flawed share": flawed,
        "sound edges": np.log1p(n_sound),
        "discrete share": 1 - measured,
        # Only where all three hold has the model had a real chance to fail, and passed.
        "sound table": (measured * (1 - flawed)) ** 3 * n_sound / (n_sound + 1),
        "flawless graph": (1 - flawed) ** 3 * np.log(model.edges.sum()),
        "sparse": sparse,
        "tangled": np.tanh(max(tangle, 0) / DECISIVE),
        "exact graph": expit(-PRIOR_LOG_ODDS - tangle),
        "true model": is_true,
        "true mixed model": is_true * sparse * (0 < measured < 1),
        "no noise": float(measured == 0),
        "two columns": float(len(model.edges) == 2),
        "rows": np.log(min(design.n_rows, TEST_ROWS) / 1000),
    }


def signs_of_edges(model: Model, misfit: Misfit, verdict: Costs) -> dict[str, Costs]:
    """Return the signs that come from each edge's own equation."""
    edges, has_noise = model.edges, model.layout.where("has_density")
    effects, causes = np.nonzero(edges)
    excess = (misfit.statistic - misfit.freedom)[edges].clip(min=0)
    return {
        "size": np.arcsinh(np.abs(verdict).clip(max=100 * CLEAR) / CLEAR),
        "surprise": misfit.surprise[edges].clip(0, 2 * FLAWED),
        "coarse flaw": np.tanh((misfit.coarse[edges] / CLEAR) ** 2),
        "misfit over verdict": np.log1p(10 * excess / (np.abs(verdict) + CLEAR)),
        "discrete cause": 1.0 * ~has_noise[causes],
        "discrete effect": 1.0 * ~has_noise[effects],
    }


def like_readings(model: Model, design: Design, misfit: Misfit, verdict: Costs) -> Costs:
    """Return how far each effect might be no more than a noisy reading, from 0 to 1.

    A cause that is measured with an error looks like an effect with Gaussian noise, and passes the
    tests. Other sound edges make that less likely.
    """
    shapes, n_rows = (
        _shapes(model, design)[np.nonzero(model.edges)[0]],
        min(design.n_rows, TEST_ROWS),
    )
    is_gaussian = np.exp(-shapes / (CLEAR + np.abs(verdict).clip(max=FAKED * n_rows) / 4))
    return np.asarray(is_gaussian / (1 + max(_count_sound(model, misfit) - 1, 0) / 3))


def _flaws(misfit: Misfit) -> Costs:
    """Return how surely each edge fails its test, from 0 to 1."""
    return np.tanh((misfit.surprise.clip(min=0) / FLAWED) ** 2)


def _count_sound(model: Model, misfit: Misfit) -> float:
    """Count the edges that pass the whole test, which takes an effect with a noise."""
    has_noise = model.layout.where("has_density")[: len(model.edges), None]
    return float(((misfit.freedom > 0) * has_noise * (1 - _flaws(misfit))).sum())


def _shapes(model: Model, design: Design) -> Costs:
    """Return the deviance by which each column's distance from its mean is not Gaussian."""
    z, shapes = design.sample[:, :TEST_ROWS], np.full(model.layout.n_columns, np.inf)
    shares, n = z.new_full(z.shape[1:], 1 / z.shape[1]), min(z.shape[1], design.n_rows)
    for group in model.among(model.layout.where("has_density")):
        if isinstance(group.family, EqualVariances):  # its verdict does not rest on the shapes
            continue
        residuals = z[group.nodes] - group.family.mean(group.predictor(z))[:, 0].float()
        negentropies = approximate_negentropy(standardise(residuals, shares), shares)
        shapes[group.nodes] = 2 * n * negentropies.cpu().numpy()
    return shapes
