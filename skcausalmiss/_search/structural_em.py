"""Structural EM: search on the completed rows, then complete them anew, until nothing changes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._indices import marked
from skcausalmiss._nodes.design import Moments
from skcausalmiss._search.directions.misfit import Misfit
from skcausalmiss._search.order import PATIENCE, relocate_nodes, reselect
from skcausalmiss._search.score import LocalScore
from skcausalmiss._search.self_masking import find_self_masking
from skcausalmiss._search.state import Search
from skcausalmiss._sem.chain import MAX_THINNING, Chain, Copies
from skcausalmiss._sem.forms.form import Penalty

SWEEPS = 3
FINAL_SWEEPS = 5
STEADY_ROWS = 4000  # from here on, the chance in a sweep is too small to need more of them
MAX_SETTLINGS = 4
REFIT_GAIN = 10.0  # nats, from refitting the equations to new draws
SETTLED_GAIN = 0.003  # nats a cell
DRIFT = 6.0  # standard errors, of a table of at most DRIFT_ROWS
DRIFT_ROWS = 10_000
MAX_STRETCH = 9
BURN_IN_SWEEPS = 6


class Proposer:
    """Offers the next graph. This one searches near the last; a method may do otherwise."""

    @property
    def is_done(self) -> bool:
        """Whether the search may end once the graph is stable."""
        return True

    def propose(self, score: LocalScore, edges: Edges) -> Edges:
        """Return a graph, given the one that the rows were completed under."""
        return relocate_nodes(score, reselect(score, edges), PATIENCE)


class Outcome(NamedTuple):
    """How a search ended."""

    n_rounds: int
    converged: bool


def structural_em(
    search: Search, proposer: Proposer, rounds: Iterable[object], *, self_masking: bool = True
) -> Outcome:
    """Take ``search`` to the best graph that ``proposer`` finds, in at most these ``rounds``."""
    moments = search.chain.design().moments
    search.chain.iterate(search.plan, SWEEPS - 1)
    changes: list[int] = []
    stable, stretch = False, 1
    for _ in rounds:
        chain, edges, mechanisms = search.chain, search.edges, search.mechanisms.parents
        chain.thinning = min(chain.thinning * stretch, MAX_THINNING)
        chain.iterate(search.plan, SWEEPS)
        # A slow drift hides in a short round, so rounds grow longer for as long as there is one.
        is_drifting = _has_drifted(search, moments, DRIFT if stretch == 1 else DRIFT / 3)
        stretch = 3 * stretch if is_drifting and stretch < MAX_STRETCH else 1
        moments, score = chain.design().moments, search.review()
        search.adopt(score, proposer.propose(score, edges))
        changes.append(
            int((search.edges != edges).sum() + (search.mechanisms.parents != mechanisms).sum())
        )
        stable = stretch == 1 and _is_stable(changes, int(search.edges.sum()))
        stable = stable and not (self_masking and find_self_masking(search))
        if stable and proposer.is_done:
            break
    return Outcome(len(changes), stable)


def settle(search: Search) -> None:
    """Fit the final model, for as long as it gains: a graph is often stable before its noise."""
    chain = search.chain
    sweeps = FINAL_SWEEPS if chain.copies.n_rows < STEADY_ROWS else SWEEPS
    # A complete table keeps plain least squares, which any other tool can confirm.
    is_trusted = chain.has_gaps and Misfit.of(chain.model, chain.design()).fits
    for _ in range(MAX_SETTLINGS):
        earlier = chain.model
        chain.settle(search.plan, sweeps, is_trusted)
        z, columns = chain.recent[-1], np.arange(chain.layout.n_nodes) < chain.layout.n_columns
        gains = chain.model.log_densities(z, columns) - earlier.log_densities(z, columns)
        if gains.sum() < REFIT_GAIN + SETTLED_GAIN * gains.numel():
            break


def carried_over(search: Search, copies: Copies, penalty: Penalty) -> Search:
    """Return the search of a sample, carried over to all the rows."""
    pilot = search.chain
    chain = Chain(copies, pilot.layout, pilot.random)
    chain.thinning = pilot.thinning
    chain.burn_in(pilot.model, BURN_IN_SWEEPS)
    mechanisms = replace(search.mechanisms, penalty=penalty)
    return replace(search, chain=chain, penalty=penalty, mechanisms=mechanisms)


def _has_drifted(search: Search, earlier: Moments, limit: float) -> bool:
    """Tell whether a measured line has moved by ``limit`` standard errors since ``earlier``."""
    now, layout = search.chain.design(), search.chain.layout
    nodes = marked(layout.where("has_density"))
    if not search.chain.has_gaps or not len(nodes):
        return False
    slots = now.slots(search.chain.model.parents[nodes][:, layout.owners] & layout.plain)
    weights, _, variances = now.least_squares(nodes, slots)
    step = (weights - replace(now, pooled=earlier).least_squares(nodes, slots)[0])[:, 0]
    moved = torch.linalg.vecdot(step @ now.covariance, step) / variances
    return bool(moved.max() > limit**2 / min(now.n_rows, DRIFT_ROWS))


def _is_stable(changes: list[int], n_edges: int) -> bool:
    """Tell whether the changes have ended, or are down to a few edges that flicker by chance."""
    if changes[-1] <= n_edges // 50:
        return True
    return len(changes) > 3 and min(changes[:-1]) <= changes[-1] <= max(n_edges / 4, 4)
