"""Imputers, as scikit-learn transformers."""

from skcausalmiss.impute._gain import GAINImputer
from skcausalmiss.impute._gaussian import GaussianImputer

__all__ = ["GAINImputer", "GaussianImputer"]
