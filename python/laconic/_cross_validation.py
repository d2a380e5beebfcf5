"""The estimators that choose their penalty by cross-validation, along warm-started paths."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config, linear_model
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.metadata_routing import process_routing

from laconic import _bridge, _inputs, _matrix
from laconic._base import Fits, fit_paths, total_weight
from laconic._classifiers import Logistic, LogisticRegression, centre, penalties
from laconic._folds import Folds
from laconic._inputs import Floats, Labels
from laconic._matrix import Matrix
from laconic._regressors import SparseLeastSquares, elastic_net

Params = dict[str, Any]

# The scorers that the child applies itself, with its name for each and the sign to give it.
METRICS = {"accuracy": ("accuracy", 1), "neg_log_loss": ("log-loss", -1)}
DEFAULT_FOLDS = 5
IN_A_FOLD = "In some fold, "


def _whole(X: Matrix) -> Matrix:
    """Return X as a matrix whose rows can be gathered. Its faults are named before they are."""
    if _matrix.is_frame(X):
        return check_array(X, accept_sparse="csr", input_name="X")
    assert_all_finite(X, input_name="X")
    return X


def _route(
    estimator: BaseEstimator, weight: Floats | None, params: Params
) -> tuple[Params, Params]:
    """Return the metadata for the splitter, such as groups, and that for the scorer."""
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", sample_weight=weight, **params)
        return routed.splitter.split, routed["scorer"].score if "scorer" in routed else {}
    if params:
        raise ValueError(
            f"fit takes {', '.join(params)} only after "
            "sklearn.set_config(enable_metadata_routing=True)"
        )
    return {}, {} if weight is None else {"sample_weight": weight}


def _numbers(name: str, values: ArrayLike, low: float, high: float) -> Floats:
    """Return a parameter's list of values, which must lie from low to high."""
    numbers = np.atleast_1d(np.asarray(values, np.float64))
    if numbers.ndim > 1 or len(numbers) == 0 or not ((low <= numbers) & (numbers <= high)).all():
        raise ValueError(f"{name} must list numbers from {low:g} to {high:g}, but is {values!r}")
    return numbers


def _require_weight(folds: Folds, weight: Floats | None) -> None:
    if weight is not None and not all(weight[s].any() for split in folds.splits for s in split):
        raise ValueError("every sample_weight in some fold is zero; choose other folds with cv")


class SparseLeastSquaresCV(SparseLeastSquares):
    """What the cross-validations of the lasso and the elastic net share."""

    def _grid(self, X: Matrix, y: Floats, weight: Floats | None, l1_ratios: Floats) -> Floats:
        """Return a row of falling alphas for each ratio. By default the first makes coef_ zero."""
        if not isinstance(self.alphas, Integral):
            alphas = _numbers("alphas", self.alphas, 0, np.finfo(float).max)
            return np.tile(np.sort(alphas)[::-1], (len(l1_ratios), 1))
        if not l1_ratios.all():
            raise ValueError("with l1_ratio=0 no alpha makes coef_ zero, so list them in alphas")
        residual = y - np.average(y, weights=weight) if self.fit_intercept else y
        slope = np.abs(_inputs.multiply(weight, residual) @ X).max() / total_weight(weight, len(y))
        least, highs = np.finfo(float).resolution, slope / l1_ratios
        lows = np.where(highs > least, highs * self.eps, least)
        grid = np.geomspace(np.maximum(highs, least), lows, int(self.alphas), axis=1)
        return np.sort(grid)[:, ::-1]

    def fit(  # type: ignore[override]
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Choose the penalty with the least mean squared error on the folds, and fit all rows.

        With metadata routing, params may hold the groups of a splitter.
        """
        self._check_parameters()
        l1_ratios = _numbers("l1_ratio", getattr(self, "l1_ratio", 1), 0, 1)
        X, y = _inputs.check_data(self, X, y, numeric=True)
        X, weight = _whole(X), _inputs.check_weights(sample_weight, len(y))
        for_splitter, _ = _route(self, weight, params)
        folds = Folds(check_cv(self.cv).split(X, y, **for_splitter), len(y))
        _require_weight(folds, weight)
        grid = self._grid(X, y, weight, l1_ratios)

        paths = [
            folds.path(split, elastic_net(alphas, l1_ratio))
            for alphas, l1_ratio in zip(grid.tolist(), l1_ratios.tolist(), strict=True)
            for split in range(len(folds.splits))
        ]
        request = self._request("squared")
        targets, weight = folds.arrange(y), folds.arrange(weight)
        with _bridge.borrow() as bridge:
            _matrix.send(bridge, X, self._threads(), folds.parts)
            scoring = request | {"metric": "mse", "weights": False}
            tried = fit_paths(bridge, scoring, paths, targets, weight, weight)
            errors = np.reshape([f.score for f in tried], (len(grid), len(folds.splits), -1))
            best = np.unravel_index(errors.mean(axis=1).argmin(), grid.shape)
            self.alpha_, l1_ratio = grid[best], l1_ratios[best[0]]
            path = elastic_net([float(self.alpha_)], float(l1_ratio))
            fits = fit_paths(bridge, request, [path], targets, weight)

        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = l1_ratio
        self.alphas_ = grid if len(grid) > 1 and isinstance(self.alphas, Integral) else grid[0]
        self.mse_path_ = np.squeeze(errors.swapaxes(1, 2))
        self._record(fits, y)
        self.gap_ = self._certify(fits)
        self._certify(tried, IN_A_FOLD)
        return self


class LassoCV(SparseLeastSquaresCV, linear_model.LassoCV):
    """`Lasso`, with alpha chosen by cross-validation.

    Parameters and attributes are those of `sklearn.linear_model.LassoCV`. Every fit is proved to be
    within `tol` of its optimum, and `gap_` holds the bound of the last. The folds share all cores,
    unless `n_jobs` says how many.
    """


class ElasticNetCV(SparseLeastSquaresCV, linear_model.ElasticNetCV):
    """`ElasticNet`, with alpha and l1_ratio chosen by cross-validation.

    Parameters and attributes are those of `sklearn.linear_model.ElasticNetCV`. Every fit is proved
    to be within `tol` of its optimum, and `gap_` holds the bound of the last. The folds share all
    cores, unless `n_jobs` says how many.
    """


class LogisticRegressionCV(Logistic, linear_model.LogisticRegressionCV):
    """`LogisticRegression`, with C and l1_ratio chosen by cross-validation.

    Parameters and attributes are those of `sklearn.linear_model.LogisticRegressionCV`. Every fit is
    proved to be within `tol` of its optimum, and `gap_` holds the bound of the last. With
    `refit=False` the model is a mean of the folds', which has no proof. The folds share all cores,
    unless `n_jobs` says how many.
    """

    # The types of these depend on use_legacy_attributes.
    C_: Any
    l1_ratio_: Any
    scores_: Any
    coefs_paths_: Any

    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Choose the penalty with the best mean score on the folds, and fit all rows.

        With metadata routing, params may hold metadata for the splitter and the scorer.
        """
        self._check_parameters()
        costs, l1_ratios = self._grid()
        X, labels = _inputs.check_data(self, X, y, numeric=False)
        X, weight = _whole(X), _inputs.check_weights(sample_weight, len(labels))
        self.classes_, codes = _inputs.number_classes(labels)
        for_splitter, for_scorer = _route(self, weight, params)
        # By default there are fewer folds if no class has a row for each of the usual five.
        cv = (
            int(np.clip(np.bincount(codes).max(), 2, DEFAULT_FOLDS)) if self.cv is None else self.cv
        )
        splitter = check_cv(cv, labels, classifier=True)
        folds = Folds(splitter.split(X, labels, **for_splitter), len(labels))
        _require_weight(folds, weight)
        _inputs.require_each_class(self.classes_, codes, weight)
        class_weights = _inputs.weigh_classes(self.class_weight, self.classes_, labels, weight)
        if class_weights is not None:
            weight = _inputs.multiply(weight, class_weights[codes])

        paths = []
        for split, (train, _) in enumerate(folds.splits):
            own = None if weight is None else weight[train]
            _inputs.require_each_class(self.classes_, codes[train], own, " in some fold")
            n = total_weight(own, len(train))
            paths += [folds.path(split, penalties(costs, ratio, n)) for ratio in l1_ratios]
        scoring = "accuracy" if self.scoring in (None, "warn") else self.scoring
        metric, sign = "", 0
        if isinstance(scoring, str) and for_scorer.keys() <= {"sample_weight"}:
            metric, sign = METRICS.get(scoring, (metric, sign))

        request = self._request("logistic", len(self.classes_))
        arrays = folds.arrange(codes), folds.arrange(weight)
        with _bridge.borrow() as bridge:
            _matrix.send(bridge, X, self._threads(), folds.parts)
            test_weight = folds.arrange(for_scorer.get("sample_weight")) if metric else None
            tried = fit_paths(bridge, request | {"metric": metric}, paths, *arrays, test_weight)
            # These have an axis for the folds, one for the ratios and one for the values of C.
            shape = (len(folds.splits), len(l1_ratios), len(costs))
            weights = centre(np.array([f.weights for f in tried]), penalised=True)
            weights = weights.reshape(*shape, *weights.shape[2:])
            scores = sign * np.reshape([f.score for f in tried], shape)
            if not metric:
                scores = self._apply(get_scorer(scoring), for_scorer, weights, folds, X, labels)
            cost, l1_ratio, mean = self._choose(scores, weights, costs, l1_ratios)
            fits: list[Fits] = []
            if self.refit:
                path = penalties([cost], l1_ratio, total_weight(weight, len(codes)))
                # From a cold start, the model does not depend on where the folds' fits stopped.
                fits = fit_paths(bridge, request, [path], *arrays)

        self._set_weights(centre(fits[0].weights[0], cost < np.inf) if fits else mean)
        self.Cs_, self.C_, self.l1_ratio_ = costs, cost, l1_ratio
        self._record_paths(scores, weights, np.reshape([f.rounds for f in tried], shape))
        self.gap_ = self._certify(fits) if fits else np.inf
        if not fits:
            self._warn("with refit=False it is the mean of the folds' models")
        self._certify(tried, IN_A_FOLD)
        return self

    def _lists_ratios(self) -> bool:
        return not (self.l1_ratios is None or isinstance(self.l1_ratios, str))

    def _grid(self) -> tuple[Floats, list[float]]:
        """Return the values of C and the shares of l1 to try."""
        if isinstance(self.Cs, Integral):
            costs = np.logspace(-4, 4, int(self.Cs))
        else:
            costs = _numbers("Cs", self.Cs, np.finfo(float).tiny, np.inf)
        if not self._lists_ratios():
            return costs, [self._ratio(None)]
        return costs, [self._ratio(ratio) for ratio in _numbers("l1_ratios", self.l1_ratios, 0, 1)]

    def _apply(
        self, scorer: Any, metadata: Params, weights: Floats, folds: Folds, X: Matrix, y: Labels
    ) -> Floats:
        """Return a scorer's score of every fit, on the rows that its fold held out."""
        model = LogisticRegression()
        model.classes_, model.n_features_in_ = self.classes_, X.shape[1]
        scores = np.empty(weights.shape[:3])
        for split, (_, test) in enumerate(folds.splits):
            held_out = X[test], y[test]
            own = {
                name: np.asarray(value)[test] if np.shape(value)[:1] == y.shape else value
                for name, value in metadata.items()
            }
            for point in np.ndindex(scores.shape[1:]):
                model._set_weights(weights[split][point])
                scores[split][point] = scorer(model, *held_out, **own)
        return scores

    def _choose(
        self, scores: Floats, weights: Floats, costs: Floats, l1_ratios: list[float]
    ) -> tuple[float, float, Floats]:
        """Return the best C and ratio, and the folds' mean weights there.

        With no refit, each fold has a best of its own, and these are averaged. Of equal scores, the
        earliest C wins.
        """
        folds = len(scores)
        by_cost = scores.swapaxes(1, 2).reshape(folds, -1)
        best = (
            np.full(folds, by_cost.sum(axis=0).argmax()) if self.refit else by_cost.argmax(axis=1)
        )
        cost, ratio = np.divmod(best, len(l1_ratios))
        mean = weights[np.arange(folds), ratio, cost].mean(axis=0)
        if self.refit:
            return float(costs[cost[0]]), l1_ratios[ratio[0]], mean
        return float(costs[cost].mean()), float(np.take(l1_ratios, ratio).mean()), mean

    def _record_paths(self, scores: Floats, weights: Floats, rounds: Labels) -> None:
        """Set the attributes of the search, in the layout that use_legacy_attributes asks for."""
        paths = (weights if self.fit_intercept else weights[..., :-1, :]).swapaxes(3, 4)
        listed = self._lists_ratios()
        self.l1_ratios_ = np.asarray(self.l1_ratios if listed else [None])
        if not getattr(self, "use_legacy_attributes", False):
            self.scores_, self.coefs_paths_, self.n_iter_ = scores, paths, rounds
            return

        def legacy(values: Labels) -> Labels:
            return values.swapaxes(1, 2) if listed else values[:, 0]

        classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self.scores_ = {name: legacy(scores) for name in classes}
        self.coefs_paths_ = {name: legacy(paths[:, :, :, k]) for k, name in enumerate(classes)}
        self.n_iter_ = legacy(rounds)[np.newaxis]
        self.C_ = np.full(len(classes), self.C_)
        self.l1_ratio_ = np.full(len(classes), self.l1_ratio_ if listed else None)
