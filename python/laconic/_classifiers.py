"""The classifiers.

scikit-learn minimises C sum_i s_i loss_i + penalty(w), where s_i is a row's weight times that of
its class. Divided by C n, with n the sum of the s_i, that is laconic's objective.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model, svm

from laconic import _bridge, _inputs, _matrix
from laconic._base import Certified, Fits, Path, fit_paths, total_weight
from laconic._inputs import Floats, Labels
from laconic._matrix import Matrix


def penalties(costs: Iterable[float], l1_ratio: float, n: float) -> Path:
    """Return the path of some values of C, for rows whose weights sum to n."""
    strengths = [1 / (float(cost) * n) for cost in costs]
    return {"l2": [s * (1 - l1_ratio) for s in strengths], "l1": [s * l1_ratio for s in strengths]}


class Classifier(Certified):
    """What the classifiers share."""

    classes_: Labels

    def decision_function(self, X: Matrix) -> Floats:
        """Return each row's score: one for the second of two classes, or one for each of more."""
        scores = self._scores(X)
        return scores.ravel() if scores.ndim == 2 and scores.shape[1] == 1 else scores

    def predict(self, X: Matrix) -> Labels:
        """Return each row's class."""
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _set_weights(self, weights: Floats) -> None:
        self.coef_, self.intercept_ = np.ascontiguousarray(weights[:-1].T), weights[-1].copy()


class Logistic(Classifier):
    """What logistic regression shares with its cross-validation."""

    def set_callbacks(self, *callbacks: object) -> Self:
        """Refuse scikit-learn's callbacks, which would never be called."""
        if callbacks:
            raise ValueError("laconic cannot honour callbacks; verbose=1 shows a fit's progress")
        return self

    def _ratio(self, l1_ratio: float | None) -> float:
        """Return the share of l1 in the penalty, which the older parameter penalty overrides."""
        penalty = getattr(self, "penalty", "deprecated")
        if penalty == "elasticnet" and l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio")
        if penalty in ("l1", "l2") and 0 < (l1_ratio or 0) < 1:
            raise ValueError(f"penalty={penalty!r} contradicts the l1_ratio {l1_ratio}; drop one")
        return {"l1": 1.0, "l2": 0.0}.get(penalty, float(l1_ratio or 0))


def centre(weights: Floats, penalised: bool) -> Floats:
    """Shift a softmax's weights to the optimum that scikit-learn gives, which changes no loss.

    The intercepts then sum to zero, and so do each feature's weights if there is no penalty.
    """
    if weights.shape[-1] > 1:
        free = weights[..., -1:, :] if penalised else weights
        free -= free.mean(axis=-1, keepdims=True)
    return weights


class LogisticRegression(Logistic, linear_model.LogisticRegression):
    """Logistic or softmax regression, with a proof of how near the optimum it is.

    Parameters and attributes are those of `sklearn.linear_model.LogisticRegression`. Fitting stops
    once the relative gap is proved to be within `tol`, and `gap_` holds the bound. Any `solver`
    goes with any penalty, and the intercept is never penalised.
    """

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classes y of the rows of X, which is an array, a sparse matrix or a frame."""
        self._check_parameters()
        cost = np.inf if getattr(self, "penalty", "deprecated") is None else self.C
        l1_ratio = self._ratio(self.l1_ratio)
        X, labels = _inputs.check_data(self, X, y, numeric=False)
        weight = _inputs.check_weights(sample_weight, len(labels))
        classes, codes = _inputs.number_classes(labels)
        class_weights = _inputs.weigh_classes(self.class_weight, classes, labels, weight)
        if weight is not None:
            _inputs.require_each_class(classes, codes, weight)
        if class_weights is not None:
            weight = _inputs.multiply(weight, class_weights[codes])
            _inputs.require_each_class(classes, codes, weight)

        request = self._request("logistic", len(classes))
        path = penalties([cost], l1_ratio, total_weight(weight, len(codes)))
        init = self._start(len(classes) if len(classes) > 2 else 1)
        with _bridge.borrow() as bridge:
            _matrix.send(bridge, X, self._threads())
            (fits,) = fit_paths(bridge, request, [path], codes, weight, init=init)
        self.classes_, self.n_iter_ = classes, fits.rounds
        self._set_weights(centre(fits.weights[0], cost < np.inf))
        self.gap_ = self._certify([fits])
        return self


class LinearSVC(Classifier, svm.LinearSVC):
    """A linear support vector classifier, with a proof of how near the optimum it is.

    Parameters and attributes are those of `sklearn.svm.LinearSVC`. Fitting stops once the relative
    gap is proved to be within `tol`, and `gap_` holds the bound. The intercept is not penalised, as
    in `sklearn.svm.SVC`, so `intercept_scaling` is refused.
    """

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classes y of the rows of X, which is an array, a sparse matrix or a frame."""
        self._check_parameters()
        X, labels = _inputs.check_data(self, X, y, numeric=False)
        weight = _inputs.check_weights(sample_weight, len(labels))
        classes, codes = _inputs.number_classes(labels)
        class_weights = _inputs.weigh_classes(self.class_weight, classes, labels, weight)
        if weight is not None:
            _inputs.require_each_class(classes, codes, weight)

        jobs: Iterable[tuple[int, Any, Floats | None]] = [(len(classes), codes, weight)]
        if class_weights is not None:
            weighted = _inputs.multiply(weight, class_weights[codes])
            _inputs.require_each_class(classes, codes, weighted)
            jobs = [(2, codes, weighted)]
        if class_weights is not None and len(classes) > 2:
            # As in LIBLINEAR, a class has its weight only while it is the one against the rest.
            plain = 1.0 if weight is None else weight
            jobs = (
                (2, codes == k, np.where(codes == k, weighted, plain)) for k in range(len(classes))
            )

        fits: list[Fits] = []
        with _bridge.borrow() as bridge:
            _matrix.send(bridge, X)
            for count, target, row_weight in jobs:
                request = self._request(self.loss.replace("_", "-"), count)
                n = total_weight(row_weight, len(codes))
                path = penalties([self.C], float(self.penalty == "l1"), n)
                fits += fit_paths(bridge, request, [path], target, row_weight)
        self.classes_, self.n_iter_ = classes, max(int(f.rounds[0]) for f in fits)
        self._set_weights(np.hstack([f.weights[0] for f in fits]))
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.gap_ = self._certify(fits)
        return self
