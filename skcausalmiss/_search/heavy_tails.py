"""A second look at the parents of nodes whose noise is far from Gaussian.

Least squares is weak there: a few far values hide real edges, and make up others.
"""

from __future__ import annotations

import numpy as np
import torch

from skcausalmiss._graph import Edges, ancestors
from skcausalmiss._model.em import StochasticEM
from skcausalmiss._model.regression import LeastSquares, Moments
from skcausalmiss._model.stepwise import select_parents

MIN_EFFICIENCY = 2.0  # of maximum likelihood over least squares


def reselect_robustly(em: StochasticEM, edges: Edges) -> Edges:
    """Choose those parents again, by Fisher scoring under the fitted noise.

    Its working response is the prediction plus the noise's pull, in which far values count little.
    """
    x, d, noise = torch.cat(em.recent), len(edges), em.model.noise
    predicted = em.model.equations.predict(x)
    pull = noise.pull(x - predicted)
    information = pull.var(dim=0)
    is_far = (information * noise.scale**2 > MIN_EFFICIENCY) & ~em.table.binary
    nodes = np.flatnonzero(is_far.cpu())
    if not len(nodes):
        return edges
    responses = (predicted + pull / information)[:, nodes]
    pool = em.constraints.allowed & ~ancestors(edges).T
    start, pool, required = (
        np.pad(mask[nodes], ((0, 0), (0, len(nodes))))
        for mask in (edges, pool, em.constraints.required)
    )
    chosen = select_parents(
        LeastSquares(Moments.of(torch.cat([x, responses], dim=1)), min(em.n_rows, len(x))),
        d + np.arange(len(nodes)),
        start=start,
        pool=pool,
        required=required,
        penalty=em.penalty,
    )
    # Two new edges may close a cycle. They then yield to the old ones.
    strength = 2.0 * edges
    strength[nodes] = chosen.parents[:, :d] * (1 + edges[nodes])
    return em.constraints.enforce(strength)
