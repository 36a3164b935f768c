"""DirectLiNGAM (Shimizu et al., 2011) as a plain function."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from skcausalmiss._constraints import Constraints
from skcausalmiss._model.regression import Indices


class OrderedGraph(NamedTuple):
    """An order of the columns, causes first, and the weights of a graph that follows it."""

    order: Indices
    weights: NDArray[np.float64]


def direct_lingam(z: Tensor, constraints: Constraints) -> OrderedGraph:
    """Fit complete rows whose columns are linearly independent and have about unit variance."""
    from skcausalmiss._search.accelerated import AcceleratedLiNGAM

    columns = (z - z.mean(dim=0)).T.contiguous().cpu().numpy()
    fitted = AcceleratedLiNGAM(constraints, len(z), z.device).fit(columns.T)
    return OrderedGraph(np.array(fitted.causal_order_), fitted.adjacency_matrix_)
