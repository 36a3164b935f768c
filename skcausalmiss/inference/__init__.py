"""From a fitted graph to an answer: how sure it is, and whether its assumptions hold."""

from skcausalmiss.inference._bootstrap import bootstrap
from skcausalmiss.inference._checks import check_assumptions
from skcausalmiss.inference._result import BootstrapResult

__all__ = ["BootstrapResult", "bootstrap", "check_assumptions"]
