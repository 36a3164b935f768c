"""Make a resample read its columns as the whole table did."""

from typing import Any, NamedTuple, Self

import pandas as pd

from skcausalmiss._data import Schema, as_table, column_names
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.graph_estimator import GraphEstimator


class Reading(NamedTuple):
    """The labels, the spellings, the codes for a gap and the kinds that a fit has settled on.

    Left to itself, a resample takes repeated names for labels, and rare values for other kinds.
    """

    schema: Schema
    kinds: dict[int, str] | None  # by position; None for an estimator that knows no kinds

    @classmethod
    def of(cls, fitted: GraphEstimator) -> Self:
        """Take the reading of a fitted estimator."""
        if not isinstance(fitted, BaseDiscovery):
            return cls(fitted._schema, None)
        encoding = fitted._encoding
        kinds = {j: fitted.column_kinds_[j] for j in encoding.declarable_kinds}
        # A redundant column must stay in sight, to fill gaps and to pass on effects.
        for relation in encoding.relations:
            del kinds[relation.target]
            if fitted._schema.codings[relation.target].is_unordered:
                kinds[relation.target] = "nominal"
        return cls(fitted._schema, kinds)

    def fit(self, estimator: GraphEstimator, X: Any) -> GraphEstimator:
        """Fit an estimator to some of the rows. Its parameters are changed."""
        names = self.schema.names
        if column_names(as_table(X)) != names:
            raise ValueError("The pipeline gives other columns than on the whole table.")
        if self.kinds is None:
            return estimator.fit(X)
        values = self.schema.read(estimator, X)
        estimator.set_params(
            column_kinds={names[j]: kind for j, kind in self.kinds.items()},
            missing_values=dict.fromkeys(names, ()),
            bounds=None,  # they may be labels or dates, and bear on nothing but fills
        )
        return estimator.fit(pd.DataFrame(values, columns=pd.Index(names, tupleize_cols=False)))
