"""Tables whose causal graph is known, and gaps whose causes are known."""

from skcausalmiss.datasets._ampute import ampute
from skcausalmiss.datasets._sachs import fetch_sachs
from skcausalmiss.datasets._simulators import make_gaussian_process, make_linear, make_quadratic

__all__ = ["ampute", "fetch_sachs", "make_gaussian_process", "make_linear", "make_quadratic"]
