"""All that is measured of a graph's directions, before any of it is weighed."""

from typing import NamedTuple, Self

import numpy as np

from skcausalmiss._graph.algorithms import Edges, ancestors
from skcausalmiss._search.directions.colliders import Triples
from skcausalmiss._search.directions.hints import hints_of
from skcausalmiss._search.directions.leftovers import Flaws
from skcausalmiss._search.directions.misfit import FLAWED
from skcausalmiss._search.directions.soundness import (
    CLEAR,
    like_readings,
    signs_of_edges,
    signs_of_graph,
)
from skcausalmiss._search.score import LocalScore
from skcausalmiss._sem.chain import Copies
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.model import Model


class Evidence(NamedTuple):
    """The arrays have an entry for each edge, in the order of ``numpy.nonzero(edges)``."""

    edges: Edges
    verdict: Costs  # the deviance by which the model prefers the arrow to its reverse
    fit: dict[str, Costs]  # what tells whether the verdict can be trusted
    hints: dict[str, Costs]
    triples: Triples
    is_flawed: np.ndarray  # whether the arrow is the likelier one, and yet its equation fails

    @classmethod
    def of(cls, score: LocalScore, model: Model, copies: Copies) -> Self:
        """Measure the graph of a model, on the completed copies that ``score`` reads."""
        edges, layout = model.edges, model.layout
        effects, causes = np.nonzero(edges)
        overlap = copies.overlap[effects, causes]
        verdict, strength = (part * overlap for part in _verdicts(score, edges))
        flaws = Flaws.of(model, score.design, copies.overlap, score.constraints.allowed)
        misfit, shared = flaws.misfit, signs_of_graph(model, score.design, flaws)
        fit = {name: np.full(len(effects), value) for name, value in shared.items()}
        fit |= signs_of_edges(model, misfit, verdict)
        fit["reading"] = like_readings(model, score.design, misfit, verdict)
        fit["unseen"] = -np.log(overlap.clip(min=0.01))
        fit["weak edge"] = np.exp(-strength.clip(min=0) / (4 * CLEAR))
        hints = hints_of(copies.data, layout, score.design, causes, effects)
        # Between two measurements, the hints only stand in for the curve that a line lacks.
        is_modelled = np.isin(
            effects, [node for g in model.groups if g.is_curved for node in g.nodes]
        )
        is_modelled &= layout.where("has_density")[[causes, effects]].all(axis=0)
        hints = {name: hint * ~is_modelled for name, hint in hints.items()}
        hints["verdict"] = np.tanh(verdict / (CLEAR + 0.05 * score.design.n_rows))
        strengths = np.zeros(edges.shape)
        strengths[edges] = strength.clip(min=0)
        triples = Triples.of(edges, layout, score.design, copies.overlap, strengths)
        is_flawed = (misfit.surprise[edges] > FLAWED) & (verdict >= 0)
        return cls(edges, verdict, fit, hints, triples, is_flawed)


def _verdicts(score: LocalScore, edges: Edges) -> tuple[Costs, Costs]:
    """Return by how much each arrow beats its reverse, and beats no edge at all.

    Both ends get the same other parents, so that only the equations can tell the two apart.
    """
    effects, causes = np.nonzero(edges)
    is_cause, is_effect = causes[:, None] == score.nodes, effects[:, None] == score.nodes
    shared = (edges[effects] | edges[causes]) & ~is_cause & ~ancestors(edges).T[causes]
    nodes = np.concatenate([effects, causes, effects, causes])
    parents = np.vstack([shared | is_cause, shared, shared, shared | is_effect])
    with_cause, cause_alone, effect_alone, with_effect = score.cost(nodes, parents).reshape(4, -1)
    return effect_alone + with_effect - with_cause - cause_alone, effect_alone - with_cause
