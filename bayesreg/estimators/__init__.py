"""scikit-learn estimators, for pipelines and grid searches."""

from bayesreg.estimators.classifier import BayesianClassifier
from bayesreg.estimators.regressor import BayesianRegressor

__all__ = ["BayesianClassifier", "BayesianRegressor"]
