"""Weigh the evidence into the probability of each arrow."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from skcausalmiss._graph.algorithms import Edges, predecessors, topological_order
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import Mask
from skcausalmiss._nodes.continuous import EqualVariances
from skcausalmiss._search.directions.colliders import BY_CHANCE, Triples
from skcausalmiss._search.directions.evidence import Evidence
from skcausalmiss._search.directions.propagation import CERTAIN, Ties, propagate, ties_of
from skcausalmiss._search.directions.soundness import CLEAR
from skcausalmiss._search.score import LocalScore
from skcausalmiss._sem.chain import Copies
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.model import Model

SURE = 0.85  # the chance from which an arrow counts as oriented
HINT_CAP = 2.5  # the log odds that all the hints together can reach
# The share of verdicts that say nothing if the effect looks like a noisy reading. No simulation can
# tell it, since the two give the same table.
MISREAD = 2 / 3
COLLIDER_CAP = 4.0  # of the log ratio of two dependences
# Two variances agree by chance one time in five, and hardly one table in fifty has them equal.
LOG_COINCIDENCE, LOG_ODDS_OF_EQUALITY = np.log(5), -np.log(50)

type Weights = Mapping[str, Mapping[str, float]]


@cache
def calibrated() -> Weights:
    """Return the weights that ``python -m benchmarks.calibration`` fitted to simulated tables."""
    return json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8"))


class Judgement(NamedTuple):
    """Matrices, as [effect, cause], that hold both directions of each joined pair."""

    chances: Costs
    is_flawed: Edges  # neither direction fits: the likelier one fails its test

    @classmethod
    def of(cls, score: LocalScore, model: Model, copies: Copies) -> Self:
        """Judge the pairs that a fitted model joins."""
        edges, constraints = model.edges, score.constraints
        if not edges.any():
            return cls(np.zeros(edges.shape), edges)
        evidence, is_flawed = Evidence.of(score, model, copies), np.zeros_like(edges)
        is_known, ties = (
            (constraints.precedes | ~constraints.allowed.T)[edges],
            ties_of(edges, evidence.triples),
        )
        is_flawed[edges], chances = evidence.is_flawed, np.zeros(edges.shape)
        chances[edges] = chances_of(evidence, ties, calibrated(), is_known, _trust_in_units(model))
        chances += ((1 - chances) * edges).T
        return cls(chances, is_flawed | is_flawed.T)

    def doubting(self, arrows: Edges) -> Self:
        """Return the judgement with no more than an even chance for some arrows."""
        return self._replace(chances=np.where(arrows, self.chances.clip(max=0.5), self.chances))

    def likeliest(self, edges: Edges, constraints: Constraints) -> Edges:
        """Return the DAG on the same pairs that follows the chances, if the knowledge lets it."""
        # A tie stays as it is, and a cycle is broken at its most doubtful arrow.
        leaning = (self.chances + 1e-6 * edges - 0.5).clip(min=0) * (edges | edges.T)
        order = topological_order(constraints.enforce(leaning) | constraints.precedes)
        turned = (edges | edges.T) & predecessors(order)
        return turned if np.array_equal(constraints.enforce(1.0 * turned), turned) else edges


def chances_of(
    evidence: Evidence,
    ties: tuple[Ties, Ties],
    weights: Weights,
    is_known: Mask | bool = False,
    units: float = 1.0,
) -> Costs:
    """Return the chance of each arrow. ``units`` is the trust in a verdict that reads the units."""
    own, by_model = (
        np.where(is_known, CERTAIN, logit(chances).clip(-CERTAIN / 2, CERTAIN / 2))
        for chances in own_chances(evidence, weights, units)
    )
    factors = _combine(weights["colliders"], collider_signs(evidence.triples))
    by_colliders = expit(propagate(own, *ties, factors))
    # A column's traits hint alike at all its edges, so round a triangle they would count twice.
    without = expit(own - by_model + propagate(by_model, *ties, 0 * factors))
    # One hidden cause fakes many colliders, so they count together, as far as the graph is exact.
    trust = evidence.fit["exact graph"] * expit(_combine(weights["collider trust"], evidence.fit))
    return np.where(is_known, 1.0, trust * by_colliders + (1 - trust) * without)


def own_chances(evidence: Evidence, weights: Weights, units: float = 1.0) -> tuple[Costs, Costs]:
    """Believe the model's verdict as far as the model fits, and the hints for the rest.

    Also return the chances without any hint.
    """
    trust = expit(_combine(weights["trust"], evidence.fit)) * units
    trust *= 1 - MISREAD * evidence.fit["reading"]
    by_hints = HINT_CAP * np.tanh(_combine(weights["hints"], evidence.hints) / HINT_CAP)
    by_hints *= expit(_combine(weights["hint trust"], evidence.fit)) * units
    by_hints *= 1 - evidence.fit["true model"]
    slope, level = weights["model"]["slope"], weights["model"]["level"]
    by_model = trust * expit(level * np.arcsinh(slope * evidence.verdict / level))
    return by_model + (1 - trust) * expit(by_hints), by_model + (1 - trust) / 2


def collider_signs(triples: Triples) -> dict[str, Costs]:
    """Return what speaks for a collider."""
    ratio = triples.ratio.clip(-COLLIDER_CAP, COLLIDER_CAP)
    # The sign is best where one dependence is gone, and both edges are surely there.
    is_clean = np.exp(1 - np.sqrt(triples.least / BY_CHANCE))
    is_firm = triples.weakest / (triples.weakest + 4 * CLEAR)
    return {
        "ratio": ratio,
        "clean ratio": ratio * is_clean,
        "firm ratio": ratio * is_firm,
        "firm graph": np.where(triples.is_collider, is_firm, -is_firm),
    }


def _combine(weights: Mapping[str, float], values: Mapping[str, Costs | float]) -> Costs:
    return np.asarray(sum(weight * values[name] for name, weight in weights.items()))


def _trust_in_units(model: Model) -> float:
    """Equal variances are evidence only as far as their fit would be a coincidence."""
    tied = sum(len(g.nodes) for g in model.groups if isinstance(g.family, EqualVariances))
    return float(expit(LOG_ODDS_OF_EQUALITY + (tied - 1) * LOG_COINCIDENCE)) if tied else 1.0
