"""Scoring with a fitted model, from JSON. This package needs NumPy alone, until it is given a frame."""

from bayesreg.serving.joined import ClassScorer, CompoundScorer
from bayesreg.serving.linear import Scorer
from bayesreg.serving.posterior import PosteriorScorer

__all__ = ["ClassScorer", "CompoundScorer", "PosteriorScorer", "Scorer"]
