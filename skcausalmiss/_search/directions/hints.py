"""Weak signs of direction that need no model.

Each hint lies between -1 and 1, and changes its sign when the edge is turned round.
"""

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._data.data import Data
from skcausalmiss._indices import Indices, marked
from skcausalmiss._nodes.design import Design
from skcausalmiss._search.directions.curves import line_and_bends
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.layout import Layout

HINT_ROWS = 2000
KINDS = "binary", "nominal", "ordinal", "count", "semicontinuous"


def hints_of(
    data: Data, layout: Layout, design: Design, causes: Indices, effects: Indices
) -> dict[str, Costs]:
    """Return each hint for each of the edges. ``design`` holds ``data`` with its gaps drawn."""
    x, known = data.values[:HINT_ROWS].T.float(), ~data.unknown[:HINT_ROWS].T
    kinds = np.array([variable.kind for variable in data.variables])
    ranges = np.array([variable.high - variable.low for variable in data.variables])
    is_scale = ~np.isin(kinds, ["binary", "nominal"])
    both = is_scale[causes] & is_scale[effects]
    hints = {kind: 1.0 * (kinds[causes] == kind) - (kinds[effects] == kind) for kind in KINDS}
    for name, (trait, usual) in _traits(x, known, ranges, data.row_weight).items():
        trait = np.where(kinds == "binary" if name == "balance" else is_scale, trait, usual)
        hints[name] = np.tanh(trait[causes] - trait[effects])
    inputs, outputs = np.concatenate([causes, effects]), np.concatenate([effects, causes])
    forward, backward = _unexplained(x, known, inputs, outputs).view(2, -1).cpu().numpy()
    # The error in units of the column's range is smaller from cause to effect (Blöbaum's RECI).
    lead = np.nan_to_num(backward - forward + np.log(ranges[effects] / ranges[causes]))
    hints["curve"] = both * np.tanh(3 * lead)
    related = _relatedness(layout, design)
    hints["aloof"] = np.tanh(4 * (related[effects] - related[causes]))
    return hints


def _relatedness(layout: Layout, design: Design) -> Costs:
    """Return each column's mean correlation with the others. An effect inherits its causes'."""
    terms = marked(layout.plain & (layout.owners < layout.n_columns))
    correlations = torch.corrcoef((design.sample[terms, :HINT_ROWS] / 2).tanh()).nan_to_num()
    members = 1.0 * (layout.owners[terms, None] == np.arange(layout.n_columns))
    squares = members.T @ correlations.square().cpu().numpy() @ members
    return np.asarray(np.sqrt(squares.clip(max=1)).mean(axis=1))


def _traits(
    x: Tensor, known: Tensor, ranges: Costs, row_weight: float
) -> dict[str, tuple[Costs, float]]:
    """Describe each column, and say what stands in where the description does not apply."""
    n_known, squares = known.sum(dim=1).clamp(min=1), x.square()
    moments = torch.stack([(squares * x).sum(dim=1), squares.square().sum(dim=1)]) / n_known
    skewness, kurtosis = moments.abs().cpu().numpy()
    # A balanced binary column is as even as a coin that was tossed, to within this many errors.
    imbalance = skewness * np.sqrt(n_known.cpu().numpy() * row_weight) / 2
    gaussian_range = 2 * np.sqrt(2 * np.log(n_known.cpu().numpy() + 1)) - 1
    return {
        "compact": (-np.log(ranges / gaussian_range) - np.log(kurtosis.clip(min=1) / 3) / 2, 0.0),
        "symmetry": (-np.log1p(skewness), -0.3),
        "balance": (2 * np.exp(-imbalance / 3), 0.0),
    }


def _unexplained(x: Tensor, known: Tensor, inputs: Indices, outputs: Indices) -> Tensor:
    """Return the log of the error that a curve leaves."""
    used = (known[inputs] & known[outputs]).float()
    terms = (
        torch.nn.functional.pad(line_and_bends(x), (0, 0, 1, 0), value=1)[inputs] * used[:, None]
    )
    gram = terms @ terms.mT
    gram.diagonal(dim1=1, dim2=2).add_(1)
    y = (x[outputs] * used)[:, None]
    left = y - y @ terms.mT @ torch.linalg.inv_ex(gram).inverse @ terms
    return (left.square().sum(dim=(1, 2)) / used.sum(dim=1).clamp(min=1)).log() / 2
