"""Imputers, as scikit-learn transformers."""

from skcausalmiss.impute._gain import GAINImputer

__all__ = ["GAINImputer"]
