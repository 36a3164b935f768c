"""What the imputers share: they see a table as numbers, with contrasts for a nominal column."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from torch import Tensor

from skcausalmiss._data import MIN_ROWS, Data, Encoding, read_table, rows_to_fit
from skcausalmiss._indices import marked
from skcausalmiss._nodes.nominal import Contrasts
from skcausalmiss._sem.relaxed import Relaxation
from skcausalmiss._sklearn import output_library
from skcausalmiss._torch import Random


class BaseImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """An imputer that reads and restores tables as the estimators of graphs do."""

    _parameter_constraints: ClassVar[dict] = {
        "missing_values": "no_validation",
        "column_kinds": [Mapping, None],
        "bounds": [Mapping, None],
        "mask_outliers": ["boolean"],
        "device": [str, Integral, torch.device],
        "random_state": ["random_state"],
    }

    missing_values: Any
    column_kinds: Mapping | None
    bounds: Mapping | None
    mask_outliers: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, random: Random) -> np.ndarray:
        """Read the table for `fit`; return the rows to learn from."""
        values, self._schema = read_table(
            self,
            X,
            missing_values=self.missing_values,
            column_kinds=self.column_kinds,
            min_rows=MIN_ROWS,
        )
        return rows_to_fit(values, random)[0]

    def _encode(self, values: np.ndarray, keep: Collection[int] = ()) -> Data:
        """Learn the columns' kinds and scales; return the columns that are fitted."""
        self._encoding, data = Encoding.fit(
            values,
            self._schema,
            column_kinds=self.column_kinds,
            bounds=self.bounds,
            keep=keep,
            outliers=self.mask_outliers,
        )
        self.column_kinds_ = np.array(self._encoding.kinds, dtype=object)
        return data

    def _restore(
        self, X: Any, values: np.ndarray, z: Tensor | None, rng: np.random.Generator | None = None
    ) -> Any:
        """Fill ``X`` from the fitted columns' means, or with ``rng`` from their draws."""
        guesses = values[:, :0] if z is None else z.double().cpu().numpy()
        filled = self._encoding.fill(values, guesses, rng)
        return self._schema.restore(filled, X, output=output_library(self))


def columns_from(means: Tensor, relaxation: Relaxation) -> Tensor:
    """Turn the means of the terms into those of the columns, or their most probable labels."""
    layout, owners = relaxation.layout, relaxation.owners
    columns = means[:, marked(np.diff(owners, prepend=-1))].double()
    for column, (_, features) in layout.derived.items():
        if isinstance(features, Contrasts):
            terms = means[:, marked(owners == column)].double().T
            columns[:, column] = features.chances(terms).argmax(dim=0)
    return columns
