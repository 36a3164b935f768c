"""Slight flaws all over a graph, which no single test of an equation shows."""

from typing import NamedTuple, Self

import numpy as np
import torch

from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._nodes.design import Design
from skcausalmiss._search.directions.misfit import TEST_ROWS, Misfit
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.model import Model

# In most real tables everything is a little bent, and a little related to everything else. A
# chi-square statistic then comes out this many times as large as under a true model.
INFLATION = 2.5
MISSED = 9.0  # for each degree of freedom: a larger statistic is one flaw, and no sign of many
PRIOR_LOG_ODDS = -2.0  # of flaws, in a model that the search chose and that no single test rejects


class Flaws(NamedTuple):
    """The tests of a model. The last two are log Bayes factors."""

    misfit: Misfit
    bends: float  # that the edges are bent, or their spreads uneven
    tangle: float  # that the columns which the graph leaves apart are still related

    @classmethod
    def of(cls, model: Model, design: Design, overlap: Costs, allowed: Edges) -> Self:
        """Test a model.

        ``overlap`` is the share of the rows in which each two columns are both known. Columns that
        are not ``allowed`` an edge, such as the lags of a series, may be related as they like.
        """
        misfit = Misfit.of(model, design)
        bends = _inflated(misfit.coarse, misfit.coarse_freedom, overlap)
        return cls(misfit, bends, _tangle(model, design, overlap, allowed))

    @property
    def log_odds(self) -> float:
        """The log odds of slight flaws of either kind."""
        return PRIOR_LOG_ODDS + self.bends + self.tangle

    @property
    def reject(self) -> bool:
        """Whether the model has clear flaws, or else more likely than not slight ones."""
        return not self.misfit.fits or self.log_odds > 0


def credit_of(overlap: Costs | float) -> Costs:
    """Return what a statistic counts for: where most cells are drawn, it shows their chance."""
    return np.minimum(2 * overlap, 1)


def _tangle(model: Model, design: Design, overlap: Costs, allowed: Edges) -> float:
    z, edges = design.sample[:, :TEST_ROWS], model.edges
    groups = model.among(np.arange(model.layout.n_nodes) < len(edges))
    slopes = [group.derivatives(z)[0] for group in groups]
    owners = np.concatenate(
        [group.nodes.repeat(part.shape[1]) for group, part in zip(groups, slopes, strict=True)]
    )
    correlations = torch.cat([part.flatten(0, 1) for part in slopes]).corrcoef().nan_to_num_()
    statistics = min(z.shape[1], design.n_rows) * correlations.square().cpu().numpy()
    pairs = np.ix_(owners, owners)
    apart = np.triu((allowed | allowed.T) & ~(edges | edges.T), 1)[pairs]
    return _inflated(statistics, 1.0 * apart, overlap[pairs])


def _inflated(statistics: Costs, freedom: Costs, overlap: Costs) -> float:
    """Return the log Bayes factor that chi-square statistics are inflated."""
    # A drawn cell follows the model, so only the known ones can show its flaws.
    inflation = 1 + (INFLATION - 1) * overlap
    gains = np.minimum(statistics, MISSED * freedom) * (1 - 1 / inflation)
    return float((gains - freedom * np.log(inflation)).sum() / 2 * credit_of(overlap.mean()))
