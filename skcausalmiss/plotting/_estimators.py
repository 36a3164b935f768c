"""What both displays need from an estimator or a pipeline."""

from collections.abc import Hashable
from typing import Any

from sklearn.utils.validation import check_is_fitted

from skcausalmiss._graph_estimator import GraphEstimator
from skcausalmiss.inference._steps import split_steps


def fitted_step(estimator: Any) -> tuple[list[Any], GraphEstimator, list[Hashable]]:
    """Return the steps before the causal estimator, that estimator, and its columns' names.

    Where those steps turned a frame into an array, the names are the ones that they report.
    """
    transformers, fitted = split_steps(estimator, GraphEstimator)  # type: ignore[type-abstract]
    check_is_fitted(fitted)
    names = None
    for step in transformers:
        names = getattr(step, "feature_names_in_", names)
        has_names = names is not None and hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if has_names else None
    if names is None or hasattr(fitted, "feature_names_in_"):
        names = fitted._schema.names
    return transformers, fitted, list(names)
