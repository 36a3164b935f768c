"""Causal discovery from tables with missing values, as scikit-learn estimators."""

from skcausalmiss._direct_lingam import DirectLiNGAM
from skcausalmiss._encoder_rl import EncoderRLDiscovery
from skcausalmiss._function_discovery import FunctionDiscovery
from skcausalmiss._impute_then_discover import ImputeThenDiscover
from skcausalmiss._knowledge import Knowledge
from skcausalmiss._mlingam import MLiNGAM

__all__ = [
    "DirectLiNGAM",
    "EncoderRLDiscovery",
    "FunctionDiscovery",
    "ImputeThenDiscover",
    "Knowledge",
    "MLiNGAM",
]
__version__ = "0.1.0"
