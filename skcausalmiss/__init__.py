"""Causal discovery from tables with missing values, as scikit-learn estimators."""

__version__ = "0.1.0"
