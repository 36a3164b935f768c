"""Causal discovery from tables with missing values, as scikit-learn estimators."""

from skcausalmiss._knowledge import Knowledge

__all__ = ["Knowledge"]
__version__ = "0.1.0"
