"""Self-masking: a column whose own value decides whether it is missing.

Stepwise selection cannot find it. Gaps drawn without it say nothing that their neighbours do
not, so the neighbours get the blame. Each suspect is therefore tried in a chain of its own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from skcausalmiss._indices import marked
from skcausalmiss._search.directions.misfit import FLAWED, Misfit
from skcausalmiss._search.state import Search
from skcausalmiss._sem.chain import KEPT_ROWS, Part, fit_model
from skcausalmiss._sem.forms.bases import Waves
from skcausalmiss._sem.forms.curved import CurvedForm
from skcausalmiss._sem.forms.linear import LinearForm
from skcausalmiss._sem.posterior import log_likelihood

# A suspect's expected value explains at least this much of what its indicator's parents do.
SUSPICIOUS_SHARE = 0.85
# Short of a cut, self-masking leaves the expected value's direction as it is, and so nearly all.
GENTLE_SHARE = 0.95
# The outermost 2% of a Gaussian's values span about one standard deviation, not a fifth.
EDGE_SHARE, EDGE_SPAN = 0.02, 0.2
TRIAL_SWEEPS, TRIAL_THINNING = 4, 3
TRIAL_DRAWS = 32
FLAWED_SHARE = 0.2  # of the tests may fail: other columns may be self-masked too


class Suspect(NamedTuple):
    """An indicator that follows what the other columns predict for its own."""

    indicator: int
    side: int  # 1 if the high values are missing, and -1 if the low
    is_close: bool  # whether it does so as closely as gentle self-masking would, but for chance


def find_self_masking(search: Search) -> bool:
    """Adopt self-masking where it has the better penalised likelihood; tell if anything changed."""
    if _give_up_impure(search):
        return True
    found = False
    for indicator, side, is_close in _suspects(search):
        column = int(search.chain.layout.gappy[indicator])
        may_be_gentle = is_close and _fits_elsewhere(search, column)
        gentle = _self_masked(search, indicator) if may_be_gentle else None
        trials = [gentle] if gentle else []
        if _ends_abruptly(search, indicator, side):
            trials.append(_censored(_self_masked(search, indicator), indicator, side))
        if not trials:
            continue
        # All run equally long, or a trial would win just by being further converged.
        thinning = max(search.chain.thinning, TRIAL_THINNING)
        costs = [_settled_cost(trial, thinning) for trial in trials]
        best = trials[costs.index(min(costs))]
        # Self-masking rests on the shape of the noise, so a tie goes to the other explanation.
        bar = min(costs) + search.penalty.edge
        if (
            bar < _settled_cost(search, thinning)
            and (best is not gentle or _fits_around(best, column))
            and bar < _curved_cost(search, column, thinning)
        ):
            search.chain, search.mechanisms, found = best.chain, best.mechanisms, True
    return found


def fix_unidentified(search: Search) -> None:
    """Take the weight of a self-masked column that has no neighbours out of the data's hands.

    Only the shape of its own noise would speak for it, and that can say anything. It is 1 for each
    standard deviation on the side that the knowledge gives, and else it is left out.
    """
    mechanisms, layout = search.mechanisms, search.chain.layout
    own = layout.gappy[:, None] == np.arange(layout.n_nodes)
    is_alone = ~(search.edges | search.edges.T).any(axis=1)[layout.gappy]
    declared = search.constraints.indicator_required.diagonal()[layout.gappy] & is_alone
    if declared.any():
        sides = np.sign(mechanisms.limits.clip(-1, 1).sum(axis=1, keepdims=True))
        kept = ~(own & declared[:, None] & (sides == 0))
        search.mechanisms = replace(
            mechanisms,
            required=mechanisms.required & kept,
            parents=mechanisms.parents & kept,
            limits=np.where(declared[:, None] & (sides != 0), sides, mechanisms.limits),
        )
        search.chain.iterate(search.plan, TRIAL_SWEEPS * TRIAL_THINNING)


def _fits_elsewhere(search: Search, column: int) -> bool:
    """Tell whether the model fits the rest of the table.

    A gentle self-masking shows only in the shapes of residuals, and so does any flaw of the model.
    """
    is_other = np.arange(len(search.edges)) != column
    misfit = Misfit.of(search.chain.model, search.chain.design())
    surprises = misfit.surprise[(misfit.freedom > 0) & is_other & is_other[:, None]]
    return bool((surprises > FLAWED).sum() <= max(FLAWED_SHARE * len(surprises), 1))


def _fits_around(trial: Search, column: int) -> bool:
    """Tell whether self-masking leaves no clear flaw in the column's equation or its children's."""
    surprise = Misfit.of(trial.chain.model, trial.chain.design()).surprise
    return bool(max(surprise[column].max(), surprise[:, column].max()) < 2 * FLAWED)


def _curved_cost(search: Search, column: int, thinning: int) -> float:
    """Return the cost without self-masking, if the lines at the column may bend."""
    around, parts, n_curves = search.edges[:, column].copy(), [], 0
    around[column] = search.edges[column].any()
    for form, nodes, parents in search.equations:
        bends = around[nodes] & isinstance(form, LinearForm)
        if bends.any():
            assert isinstance(form, LinearForm)
            curved = CurvedForm(
                f"curved {form.name}", form.layout, form.family, form.reads, [], Waves
            )
            parts.append(Part(curved, nodes[bends], parents[bends]))
            n_curves += int(parents[bends].sum())
        if not bends.all():
            parts.append(Part(form, nodes[~bends], parents[~bends]))
    if not n_curves:
        return np.inf
    rival = replace(search, chain=search.chain.branch(), equations=parts)
    return _settled_cost(rival, thinning) + search.penalty.parameter * n_curves


def _self_masked(search: Search, indicator: int) -> Search:
    """Return a branch in which the column alone explains its gaps."""
    required, parents = search.mechanisms.required.copy(), search.mechanisms.parents.copy()
    required[indicator, search.chain.layout.gappy[indicator]] = True
    parents[indicator] = required[indicator]
    mechanisms = replace(search.mechanisms, required=required, parents=parents)
    return replace(search, chain=search.chain.branch(), mechanisms=mechanisms)


def _ends_abruptly(search: Search, indicator: int, side: int) -> bool:
    """Tell whether the known values of a measurement stop dead, as at a limit of detection."""
    layout, data = search.chain.layout, search.chain.copies.first(KEPT_ROWS)
    column = int(layout.gappy[indicator])
    known = (side * data.values[~data.unknown[:, column], column]).sort(descending=True).values
    if not (len(known) and layout.families[column].has_density):
        return False
    return bool(known[0] - known[int(EDGE_SHARE * len(known))] < EDGE_SPAN)


def _censored(trial: Search, indicator: int, side: int) -> Search:
    """Put the draws beyond the known values: EM would take ages to turn a slope into a step."""
    chain, column = trial.chain, int(trial.chain.layout.gappy[indicator])
    variable, gaps = chain.layout.variables[column], chain.copies.data.unknown[:, column]
    drawn = side * chain.z[column, gaps]
    ranks = (drawn.argsort(descending=True).argsort() + 1) / len(drawn)
    limit = variable.high if side > 0 else variable.low
    chain.z[column, gaps] = limit - side * drawn.std(correction=0) * ranks.log().double()
    chain.layout.refresh(chain.z, [column])
    chain.model = fit_model(
        trial.plan, replace(chain.design(), pooled=None)
    )  # not from the old noise
    return trial


def _give_up_impure(search: Search) -> bool:
    """Rule out any undeclared self-masking that has come to need other parents beside it.

    Its weight then only makes up for what the mixture misses of a sharp-edged noise.
    """
    mechanisms, knowledge, layout = search.mechanisms, search.constraints, search.chain.layout
    own = layout.gappy[:, None] == np.arange(layout.n_nodes)
    undeclared = own & ~knowledge.indicator_required.diagonal()[layout.gappy, None]
    rivals = (mechanisms.parents & ~mechanisms.required)[:, : layout.n_columns]
    impure = undeclared & mechanisms.required & rivals.any(axis=1)[:, None]
    required, parents = mechanisms.required & ~impure, mechanisms.parents & ~impure
    search.mechanisms = replace(mechanisms, required=required, parents=parents)
    barred = np.diag(impure.any(axis=0)[: layout.n_columns])
    search.constraints = replace(knowledge, indicator_allowed=knowledge.indicator_allowed & ~barred)
    return bool(impure.any())


def _suspects(search: Search) -> list[Suspect]:
    """Return the suspects, the likeliest first."""
    layout, parents = search.chain.layout, search.mechanisms.parents
    d, gappy = layout.n_columns, layout.gappy
    is_open = (search.constraints.indicator_allowed.diagonal() & layout.is_number[:d])[gappy]
    # Without a neighbour, nothing but a guess at the noise's shape could speak for it.
    is_open &= (
        ~parents[np.arange(len(gappy)), gappy] & (search.edges | search.edges.T).any(1)[gappy]
    )
    indicators = marked(is_open & parents[:, :d].any(axis=1) & ~parents[:, d:].any(axis=1))
    if not len(indicators):
        return []
    design, columns = search.chain.design(), gappy[indicators]
    terms = marked(layout.plain & (layout.owners < d))
    own = np.arange(len(columns)), np.searchsorted(terms, columns)
    precision = torch.linalg.inv_ex(design.full_rank(terms)).inverse[own[1]]
    precision /= -precision[own][:, None]
    precision[own] = 0
    expected = precision.new_zeros(len(columns), len(layout.owners))
    expected[:, terms] = precision
    causes = design.slots(parents[indicators][:, layout.owners] & layout.plain)
    blamed = design.least_squares(d + indicators, causes)[0][:, 0]
    with_indicator = design.covariance[d + indicators]
    trends = (expected * with_indicator).sum(dim=1)
    by_itself = trends.square() / (expected @ design.covariance * expected).sum(dim=1)
    explained = (blamed * with_indicator).sum(dim=1)
    left = design.covariance.diagonal()[d + indicators] - explained
    by_chance = search.penalty.edge * left / design.n_rows
    is_close = (by_itself + by_chance > GENTLE_SHARE * explained).tolist()
    share = (by_itself / explained).cpu().numpy()
    ranked = np.argsort(-share)[: np.count_nonzero(share > SUSPICIOUS_SHARE)]
    return [Suspect(int(indicators[k]), 1 if trends[k] > 0 else -1, is_close[k]) for k in ranked]


def _settled_cost(search: Search, thinning: int) -> float:
    """Run a chain; return the observed data's deviance plus the penalty on its mechanisms."""
    chain = search.chain
    chain.thinning = thinning
    chain.iterate(search.plan, TRIAL_SWEEPS)
    chain.thinning = thinning
    chain.settle(search.plan, TRIAL_SWEEPS, is_trusted=True)
    rows = chain.copies.first(KEPT_ROWS)
    deviance = (
        -2 * chain.copies.n_rows * log_likelihood(chain.model, rows, TRIAL_DRAWS).mean().item()
    )
    return deviance + search.penalty.edge * int(search.mechanisms.parents.sum())
