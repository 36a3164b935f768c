"""Causal discovery from tables with missing values, as scikit-learn estimators."""

from skcausalmiss._direct_lingam import DirectLiNGAM
from skcausalmiss._encoder_rl import EncoderRLDiscovery
from skcausalmiss._knowledge import Knowledge
from skcausalmiss._mlingam import MLiNGAM

__all__ = ["DirectLiNGAM", "EncoderRLDiscovery", "Knowledge", "MLiNGAM"]
__version__ = "0.1.0"
