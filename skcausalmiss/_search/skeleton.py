"""The pairs of a table that the model does not fit.

There the likeliest graph mops up curves and uneven spreads with extra edges, and which those are
changes with every accident of the order. A rule that needs no order holds still: a pair is joined
if it is clearly dependent, and no set of other columns explains that away.
"""

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._graph.algorithms import Edges, predecessors, topological_order
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import marked
from skcausalmiss._nodes.design import ROWS_A_TERM, SAMPLE_ROWS, Moments
from skcausalmiss._search.directions.leftovers import Flaws, credit_of
from skcausalmiss._search.start import with_logarithms
from skcausalmiss._search.state import Search
from skcausalmiss._search.warm_up import WarmUp
from skcausalmiss._sem.chain import Copies
from skcausalmiss._sem.forms.form import Costs, Penalty
from skcausalmiss._sem.forms.subsets import regress_out
from skcausalmiss._sem.layout import Layout

SWEEPS_APART = 5  # between two tests of a model
COMPLETIONS = 60  # after which the draws' chance is a sixth of what the gaps themselves add
MOST_CELLS = 5_000_000  # drawn in all; a large table has few pairs near the threshold
MAX_GIVEN = 4  # columns, all of whose subsets are tried
ALL_GIVEN = 0.25  # what the set of all the other columns counts for, beside those subsets
SEPARATED = 0.8  # of a penalty: the dependence that a pair must keep, over all these sets
UNMISTAKABLE = 2.0  # times the penalty, both alone and given all the other columns
GLARING = 30.0  # times the penalty: an edge that gains so much is kept, since it is no mopping up
FAR = 2.0  # in standard deviations, where a column's bend levels off


def hold_still(search: Search) -> None:
    """If the search's model fails its tests, give it the stable pairs, in its own order."""
    chain, constraints = search.chain, search.constraints
    # The rule's tests are of independent rows, and one of them is given all the other columns.
    if chain.copies.data.ties or chain.copies.n_rows < ROWS_A_TERM * len(search.edges):
        return
    if len(search.edges) < 3 or not _is_rejected(search):
        return
    copies = Copies.of(chain.copies.first(SAMPLE_ROWS), chain.random)
    layout = with_logarithms(Layout.of(copies.data, chain.copies.data), copies.data)
    warm_up = WarmUp.of(copies, layout, constraints, search.penalty, chain.random)
    forward = predecessors(topological_order(search.edges | constraints.precedes))
    score, stable = search.score(), stable_pairs(warm_up, constraints, search.penalty) & forward
    penalties = np.where(stable, 0.0, GLARING * score.penalties)
    search.adopt(score, stable | score.select(score.nodes, stable, forward, penalties))


def _is_rejected(search: Search) -> bool:
    """Test the model. Slight flaws must show twice: one completion can have them by chance."""
    first = _flaws(search)
    if not (first.reject and first.misfit.fits and search.chain.has_gaps):
        return first.reject
    search.chain.iterate(search.plan, SWEEPS_APART)
    return _flaws(search).reject


def _flaws(search: Search) -> Flaws:
    chain = search.chain
    return Flaws.of(chain.model, chain.design(), chain.copies.overlap, search.constraints.allowed)


def stable_pairs(warm_up: WarmUp, constraints: Constraints, penalty: Penalty) -> Edges:
    """Return the joined pairs, both ways, judging by many completions that favour no graph."""
    owners, copies = warm_up.relaxation.owners, warm_up.copies
    covariance, d = _pooled_covariance(warm_up), len(constraints.allowed)
    membership = 1.0 * (owners[:, None] == np.arange(d))
    sizes = membership.sum(axis=0)
    penalties = penalty.edge + penalty.parameter * (np.outer(sizes, sizes) - 1)
    plain = covariance[: len(owners), : len(owners)]
    alone, given_all = (
        copies.n_rows
        * membership.T
        @ _squared_correlations(matrix)
        @ membership
        / penalties.clip(min=1e-9)
        for matrix in (plain, torch.linalg.inv_ex(plain).inverse)
    )
    is_clear = np.maximum(alone, given_all) * credit_of(copies.overlap) > SEPARATED
    joined = np.zeros_like(is_clear)
    owners, is_bend = np.tile(owners, 2), np.arange(2 * len(owners)) >= len(owners)
    is_possible = np.triu(is_clear & (constraints.allowed | constraints.allowed.T), 1)
    for a, b in np.argwhere(is_possible):
        # A column that explains the pair away is tied to both, and directly to one of them.
        relevance = np.sqrt(alone[a] * alone[b]) + given_all[a] + given_all[b]
        possible = ~(constraints.precedes[:, a] & constraints.precedes[:, b])
        possible[[a, b]] = False
        given = marked(possible)[np.argsort(-relevance[possible], kind="stable")][:MAX_GIVEN]
        inputs = marked(np.isin(owners, given))
        first, second = (marked((owners == end) & ~is_bend) for end in (a, b))
        kept, uses = [*inputs, *first, *second], owners[inputs, None] == given
        left, _ = regress_out(
            covariance[kept][:, kept], torch.as_tensor(uses, device=covariance.device)
        )
        k = len(first)
        gains = left[:, :k, :k].logdet() + left[:, k:, k:].logdet() - left.logdet()
        by_chance = k * len(second) - 1
        deviances = (copies.n_rows * gains.nan_to_num() - by_chance).clamp(min=0)
        # The harmonic mean is ruled by the least, but not by one set in which two paths cancel.
        of_few = (deviances + 1).reciprocal().mean().item()
        of_all = 1 / (max(given_all[a, b] * penalties[a, b] - by_chance, 0) + 1)
        least = 1 / ((1 - ALL_GIVEN) * of_few + ALL_GIVEN * of_all) - 1
        # Chance is taken off already, so further parameters pay only half their penalty.
        joined[a, b] = least > SEPARATED * (penalties[a, b] + penalty.edge) / 2
    # Near copies explain each other's pairs away, though nothing else could account for them.
    joined |= is_possible & (np.minimum(alone, given_all) > UNMISTAKABLE)
    return joined | joined.T


def _pooled_covariance(warm_up: WarmUp) -> Tensor:
    """Return the covariance of the terms, and then of a bend of each."""
    chain, n_terms, parts = warm_up.chain, len(warm_up.relaxation.owners), []
    has_bend = chain.z.new_tensor(
        ~warm_up.relaxation.layout.where("is_label")[warm_up.relaxation.owners]
    )
    for _ in range(min(COMPLETIONS, MOST_CELLS // chain.z.numel() + 3) if chain.has_gaps else 1):
        chain.thinning = 1
        chain.iterate(warm_up.plan, 1)
        x = chain.z[:n_terms]
        parts.append(Moments.of(torch.cat([x, (x / FAR).square().tanh() * has_bend[:, None]])))
    covariance = Moments.pooled(parts).covariance
    covariance.diagonal().add_(1e-9)
    return covariance


def _squared_correlations(matrix: Tensor) -> Costs:
    return (matrix.square() / matrix.diagonal() / matrix.diagonal()[:, None]).cpu().numpy()
