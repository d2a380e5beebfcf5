"""Linear models, trained to a certified optimum.

The estimators take the place of their namesakes in scikit-learn:

    from laconic import LogisticRegression

    model = LogisticRegression().fit(X, y)
    model.gap_  # a proved bound on (P - P*) / P*, where P is the objective

`train`, `tune` and `certify` mirror the commands of those names, `load` opens a model file, and
`encode` and `decode` compress vectors.
"""

from laconic._bridge import BridgeError
from laconic._classifiers import LinearSVC, LogisticRegression
from laconic._codec import decode, encode
from laconic._command import certify
from laconic._cross_validation import ElasticNetCV, LassoCV, LogisticRegressionCV
from laconic._model import Model, load, train, tune
from laconic._regressors import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LinearSVR,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    TweedieRegressor,
)
from laconic._summary import Summary

__all__ = [
    "BridgeError",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Model",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "Summary",
    "TweedieRegressor",
    "certify",
    "decode",
    "encode",
    "load",
    "train",
    "tune",
]

__version__ = "0.1.0"

# Pickles name a class by its module, so they keep opening when the private modules change.
for _name in __all__:
    globals()[_name].__module__ = __name__
