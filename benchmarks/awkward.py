"""A wide family of simulated tables, from those that meet every assumption to those that meet few.

The judge of directions is calibrated on them, so they hold what we believe of real tables: a column
without causes is often designed or demographic, and so even, balanced or bounded, while counts,
rare events and skewed amounts are more often outcomes. Most wide tables are surveys, in which
everything is a little related to everything else.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import zscore

Rng = np.random.Generator

STYLES = {
    "linear": 0.14,  # these four meet the assumptions
    "gaussian": 0.04,
    "families": 0.08,
    "labels": 0.05,
    "blurred": 0.1,  # linear, but for hidden causes and errors of measurement
    "awkward": 0.33,  # a few strong edges, with flaws of every kind
    "survey": 0.26,  # the same flaws, among many weak edges and hidden causes
}
FLAWS = {"awkward": (0.3, 1), "survey": (0.7, 1)}
STRENGTHS = {"awkward": (-1, 1.3), "survey": (-1, 1), "blurred": (0, 1.7)}  # as logarithms
OUTCOMES = {
    "measured": 0.33,
    "skewed": 0.2,
    "bounded": 0.04,
    "binary": 0.17,
    "rating": 0.1,
    "count": 0.07,
    "pile": 0.05,
    "label": 0.04,
}
ROOTS = {"even": 0.33, "levels": 0.1, "coin": 0.1, "bumpy": 0.17, "label": 0.05, "outcome": 0.25}
DESIGNED = {"even": 0.33, "levels": 0.07, "coin": 0.4, "label": 0.08, "outcome": 0.12}


def simulate(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table with gaps, and its graph as ``[effect, cause]``."""
    rng = np.random.default_rng([seed, 12])
    style = _choose(rng, STYLES)
    n = int(np.exp(rng.uniform(np.log(300 if style == "survey" else 60), np.log(4000))))
    world = _World(rng, n, style, rng.uniform(*FLAWS.get(style, (0, 0))))
    weights, loadings = _survey(rng) if style == "survey" else _sparse(rng, style, world.flaw)
    d, hidden = len(weights), [world.noise() for _ in loadings.T]
    signals, columns = np.zeros((d, n)), {}
    for i, row in enumerate(np.hstack([weights, loadings])):
        causes = [x for x, weight in zip([*signals, *hidden], row, strict=True) if weight]
        columns[i], signal = world.effect(causes, row[row != 0]) if causes else world.root()
        signals[i] = np.nan_to_num(zscore(signal)) if np.ptp(signal) else 0
    table = pd.DataFrame({i: world.recorded(column) for i, column in columns.items()})
    return table.mask(_gaps(rng, signals)), weights != 0


def _sparse(rng: Rng, style: str, flaw: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of the columns on each other, and those of hidden causes on them."""
    d = 2 if rng.random() < (0.65 if flaw or style == "blurred" else 0.3) else rng.integers(3, 13)
    # In a complete graph, every pair that the search leaves apart would be its mistake.
    density = min(rng.uniform(2, 4) / (d - 1), 1 if d == 2 else 0.6)
    edges = np.tril(rng.random((d, d)) < density, -1)
    n_hidden = rng.poisson((0.5 if style == "blurred" else flaw) * d / 3)
    shared = rng.random((d, n_hidden)) < min(0.8, 2.5 / d)
    shared &= (edges.any(axis=1) | (rng.random(d) < 0.5))[:, None]
    return tuple(
        mask * rng.uniform(0.3, 1.2, mask.shape) * rng.choice([-1, 1], mask.shape)
        for mask in (edges, shared)
    )


def _survey(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Do the same for stages of life: most things move all that follows, and few do so much.

    The first stage is what a study fixes or is born with, such as an arm, age and sex. Hidden
    traits bear on all the others. Advantages go together, so most weights have one sign, and
    knowing a common effect then cancels the correlation of its causes.
    """
    n_designed, n_others = rng.integers(1, 4), rng.integers(3, 11)
    stages = np.sort([0] * n_designed + [*rng.integers(1, rng.integers(3, 5), size=n_others)])
    d, is_later = len(stages), stages[:, None] > 0
    edges = np.tril(
        rng.random((d, d)) < np.where(stages[:, None] > stages, 0.85, 0.2 * is_later), -1
    )
    weights = edges * rng.normal(0.15, 0.12, (d, d)) * rng.lognormal(0, 0.8, (d, d))
    shared = (rng.random((d, 1 + rng.poisson(d / 3))) < 0.6) & is_later
    return weights.clip(-2, 2), shared * rng.normal(0.6, 0.45, shared.shape)


@dataclass
class _World:
    """Draws the columns of one table. ``flaw`` is the chance of each departure from the model."""

    rng: Rng
    n: int
    style: str
    flaw: float

    def noise(self) -> np.ndarray:
        rng, n = self.rng, self.n
        if self.style == "gaussian" or rng.random() < 0.05 + self.flaw * 0.7:
            return rng.normal(size=n)
        shapes = rng.laplace, rng.uniform, rng.exponential, rng.gumbel, rng.logistic
        return zscore(shapes[rng.integers(len(shapes))](size=n)) * rng.choice([-1, 1])

    def root(self) -> tuple[np.ndarray, np.ndarray]:
        rng, n = self.rng, self.n
        match (
            _choose(rng, DESIGNED if self.style == "survey" else ROOTS) if self.flaw else "outcome"
        ):
            case "even":
                x = rng.beta(*rng.uniform(1, 2.5, 2) ** rng.integers(2), n)
            case "levels":
                x = rng.integers(rng.integers(3, 15), size=n) ** rng.choice([1, 1, 2])
            case "coin":
                x = rng.random(n) < rng.choice([0.5, rng.uniform(0.4, 0.5), rng.uniform(0.1, 0.5)])
            case "bumpy":
                part = rng.integers(k := rng.integers(2, 5), size=n)
                x = rng.normal(size=k)[part] * 2 + rng.uniform(0.3, 1.5, k)[part] * self.noise()
            case "label":
                return self._labels([], np.zeros(0))
            case _:
                return self.effect([], np.zeros(0))
        return x, 1.0 * x

    def effect(
        self, causes: list[np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the column, and the number through which it acts on others."""
        rng, n = self.rng, self.n
        kind = _choose(rng, OUTCOMES) if self.flaw or self.style == "families" else "measured"
        if kind == "label" or self.style == "labels":
            return self._labels(causes, weights)
        mean = sum((w * self._bent(x) for w, x in zip(weights, causes, strict=True)), np.zeros(n))
        if len(causes) > 1 and rng.random() < self.flaw / 2:
            mean += rng.normal(0, 0.5) * weights[0] * (causes[0] * causes[1]).clip(-4, 4)
        mean *= np.exp(rng.uniform(*STRENGTHS.get(self.style, (0, 0.7))))
        noise = self.noise()
        if rng.random() < self.flaw * 0.8:
            noise *= np.exp(rng.uniform(-0.2, 0.6) * np.tanh(mean / (mean.std() + 0.1)))
        latent = mean + (
            noise if self.flaw or kind in ("measured", "skewed") else rng.logistic(size=n)
        )
        z, mean = zscore(latent), mean / max(mean.std(), 1)
        match kind:
            case "skewed":
                y = np.exp(rng.uniform(0.25, 1) * z.clip(-5, 5))
            case "bounded":
                y = expit(rng.uniform(1, 2) * z + rng.normal(0, 0.7))
            case "binary":
                y = z > abs(rng.normal(0, 0.9)) * bool(self.flaw or rng.random() < 0.4)
            case "rating":
                y = np.round(rng.uniform(2, 4) + rng.uniform(0.8, 1.5) * z).clip(
                    1, rng.integers(3, 8)
                )
            case "count":
                spread = rng.gamma(size := rng.uniform(1, 10), 1 / size, n)
                y = rng.poisson(rng.uniform(0.7, 4) * spread * np.exp(0.5 * mean.clip(-5, 5)))
            case "pile" if rng.random() < self.flaw:
                y = np.maximum(z, rng.uniform(-1, 0.7))
            case "pile":
                y = (z > rng.uniform(-0.7, 0.7)) * rng.lognormal(0.3 * mean, 0.7)
            case _:
                y = latent
        return y, (latent if rng.random() < self.flaw / 2 else 1.0 * y)

    def recorded(self, column: np.ndarray) -> np.ndarray:
        """Now and then measure a number with an error, or round it."""
        if column.dtype.kind != "f" or len(np.unique(column)) < 0.9 * self.n:
            return column
        if self.rng.random() < (0.55 if self.style == "blurred" else self.flaw / 2):
            column = column + self.rng.uniform(0.1, 0.8) * column.std() * self.rng.normal(
                size=self.n
            )
        if self.rng.random() < self.flaw / 2:
            column = np.round(column / column.std() * self.rng.uniform(2, 15))
        return column

    def _bent(self, x: np.ndarray) -> np.ndarray:
        rng = self.rng
        if rng.random() > self.flaw or not np.ptp(x):
            return x
        rate, shift = rng.uniform(0.4, 1.2), rng.normal(0, 0.7)
        curves = (
            np.tanh(rate * (x - shift)),
            np.exp(0.7 * rate * x.clip(-4, 4)),
            np.log(x - x.min() + rate),
            np.logaddexp(0, 3 * (x - shift)),
            x + 0.4 * rate * (x.clip(-4, 4) - shift) ** 2,
        )
        curve = curves[rng.integers(len(curves))]
        return zscore(curve) if np.ptp(curve) else x

    def _labels(
        self, causes: list[np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rng, k = self.rng, self.rng.integers(2, 6)
        logits = np.tile(rng.normal(0, 0.7, k), (self.n, 1))
        for x, weight in zip(causes, weights, strict=True):
            logits += np.outer(x, rng.normal(0, 1.3 * abs(weight), k))
        if self.style == "labels" and causes:
            combination = np.unique(np.round(causes, 6), axis=1, return_inverse=True)[1]
            logits += rng.normal(0, 1.2, (combination.max() + 1, k))[combination]
        codes = (softmax(logits, axis=1).cumsum(axis=1)[:, :-1] < rng.random((self.n, 1))).sum(1)
        return np.array([*"abcde"], dtype=object)[codes], rng.normal(size=k)[codes]


def _gaps(rng: Rng, signals: np.ndarray) -> np.ndarray:
    d, n = signals.shape
    rates = rng.choice([0, 0, 0.05, 0.2, 0.45]) * (rng.random(d) < rng.choice([0.5, 1]))
    causes = signals[(np.arange(d) + rng.integers(1, d, d)) % d] * rng.choice([0, 1.2])
    return (rng.random((d, n)) < 2 * rates[:, None] * expit(causes)).T


def _choose(rng: Rng, chances: dict[str, float]) -> str:
    return str(rng.choice([*chances], p=[*chances.values()]))
