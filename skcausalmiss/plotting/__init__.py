"""Pictures of a causal graph and of the gaps in a table, in matplotlib."""

from skcausalmiss.plotting._graph import GraphDisplay
from skcausalmiss.plotting._missingness import MissingnessDisplay

__all__ = ["GraphDisplay", "MissingnessDisplay"]
