"""The regressors. Each states its namesake's objective as a loss and penalties of laconic's."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model, metrics, svm

from laconic import _bridge, _inputs, _matrix
from laconic._base import Certified, Fits, Path, fit_paths, total_weight
from laconic._inputs import Floats
from laconic._matrix import Matrix

Loss = tuple[str, dict[str, float]]


class Regressor(Certified):
    """What the regressors share."""

    # Whether y may have several columns, each of which is then a problem of its own.
    _multiple = False

    def _loss(self) -> Loss:
        """Return the name of laconic's loss, and its constants."""
        return "squared", {}

    def _penalties(self, n: float, targets: int) -> list[Path]:
        """Return the penalties of each target, for rows whose weights sum to n."""
        raise NotImplementedError

    def _check_targets(self, y: Floats) -> None:
        """Refuse targets that the loss cannot fit."""

    def _record(self, fits: list[Fits], y: Floats) -> None:
        """Set the fitted attributes, given a fit for each target."""
        weights = fits[0].weights[0, :, 0]
        self.coef_, self.intercept_ = weights[:-1].copy(), weights[-1]
        self.n_iter_ = int(fits[0].rounds[0])

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the targets y of the rows of X, which is an array, a sparse matrix or a frame."""
        self._check_parameters()
        loss, constants = self._loss()
        X, targets = _inputs.check_data(self, X, y, numeric=True, multiple=self._multiple)
        weight = _inputs.check_weights(sample_weight, len(targets))
        self._check_targets(targets)
        columns = targets.reshape(len(targets), -1).T
        paths = self._penalties(total_weight(weight, len(targets)), len(columns))
        request, start = self._request(loss, constants=constants), self._start(len(columns))
        fits: list[Fits] = []
        with _bridge.borrow() as bridge:
            _matrix.send(bridge, X)
            for k, path in enumerate(paths):
                init = None if start is None else start[:, k]
                fits += fit_paths(bridge, request, [path], columns[k], weight, init=init)
        self._record(fits, targets)
        self.gap_ = self._certify(fits)
        return self

    def predict(self, X: Matrix) -> Floats:
        """Return each row's prediction."""
        return self._scores(X)


class LeastSquares(Regressor):
    """A regressor for one target or several."""

    _multiple = True

    def _record(self, fits: list[Fits], y: Floats) -> None:
        weights = np.array([f.weights[0, :, 0] for f in fits])
        self.coef_ = weights[:, :-1].copy() if len(fits) > 1 else weights[0, :-1].copy()
        self.intercept_ = weights[:, -1].copy() if y.ndim == 2 else weights[0, -1]
        if not self.fit_intercept:
            self.intercept_ = 0.0


class Ridge(LeastSquares, linear_model.Ridge):
    """Least squares with an L2 penalty, and a proof of how near the optimum it is.

    It minimises |y - Xw - b|^2 + alpha |w|^2, with the parameters and attributes of
    `sklearn.linear_model.Ridge`. Fitting stops once the relative gap is proved to be within `tol`,
    and `gap_` holds the bound. `solver_` names laconic's method. `positive=True` is refused.
    """

    def _penalties(self, n: float, targets: int) -> list[Path]:
        alphas = np.asarray(self.alpha, np.float64).ravel().tolist()
        if not all(0 <= alpha < np.inf for alpha in alphas):
            raise ValueError(f"alpha must be finite and not negative, but is {self.alpha}")
        if len(alphas) not in (1, targets):
            raise ValueError(f"alpha has {len(alphas)} values, and y has {targets} columns")
        return [{"l2": [alpha / n], "l1": [0.0]} for alpha in alphas * (targets // len(alphas))]

    def _record(self, fits: list[Fits], y: Floats) -> None:
        super()._record(fits, y)
        self.n_iter_, self.solver_ = np.concatenate([f.rounds for f in fits]), fits[0].method[0]


def elastic_net(alphas: list[float], l1_ratio: float) -> Path:
    """Return the path of some values of the elastic net's alpha."""
    return {"l2": [a * (1 - l1_ratio) for a in alphas], "l1": [a * l1_ratio for a in alphas]}


class SparseLeastSquares(LeastSquares):
    """What the lasso and the elastic net share."""

    dual_gap_: Any

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit the targets y of the rows of X, which is an array, a sparse matrix or a frame.

        The checks are cheap, and are made whatever check_input says.
        """
        return super().fit(X, y, sample_weight)

    def _penalties(self, n: float, targets: int) -> list[Path]:
        return [elastic_net([float(self.alpha)], float(self.l1_ratio))] * targets

    def _record(self, fits: list[Fits], y: Floats) -> None:
        super()._record(fits, y)
        rounds = [int(f.rounds[0]) for f in fits]
        # The relative gap is (P - D) / D, and scikit-learn's is P - D. A bound of D is 0.
        gaps = np.array([f.objective[0] * (1 - 1 / (1 + f.gap[0])) for f in fits])
        self.n_iter_, self.dual_gap_ = (rounds, gaps) if len(fits) > 1 else (rounds[0], gaps[0])


class ElasticNet(SparseLeastSquares, linear_model.ElasticNet):
    """Least squares with L1 and L2 penalties, and a proof of how near the optimum it is.

    It minimises |y - Xw - b|^2 / (2n) + alpha l1_ratio |w|_1 + alpha (1 - l1_ratio) |w|^2 / 2, with
    the parameters and attributes of `sklearn.linear_model.ElasticNet`. Fitting stops once the
    relative gap is proved to be within `tol`, and `gap_` holds the bound. `positive=True` is
    refused.
    """


class Lasso(SparseLeastSquares, linear_model.Lasso):
    """Least squares with an L1 penalty, and a proof of how near the optimum it is.

    It minimises |y - Xw - b|^2 / (2n) + alpha |w|_1, with the parameters and attributes of
    `sklearn.linear_model.Lasso`. Fitting stops once the relative gap is proved to be within `tol`,
    and `gap_` holds the bound. `positive=True` is refused.
    """


class LinearSVR(Regressor, svm.LinearSVR):
    """Linear support vector regression, with a proof of how near the optimum it is.

    It minimises C sum_i loss_i + |w|^2 / 2, with the parameters and attributes of
    `sklearn.svm.LinearSVR`. Fitting stops once the relative gap is proved to be within `tol`, and
    `gap_` holds the bound. The intercept is not penalised, as in `sklearn.svm.SVR`, so
    `intercept_scaling` is refused.
    """

    def _loss(self) -> Loss:
        return self.loss.replace("_", "-"), {"epsilon": float(self.epsilon)}

    def _penalties(self, n: float, targets: int) -> list[Path]:
        return [{"l2": [1 / (float(self.C) * n)], "l1": [0.0]}]

    def _record(self, fits: list[Fits], y: Floats) -> None:
        super()._record(fits, y)
        self.intercept_ = np.array([self.intercept_]) if self.fit_intercept else 0.0


class QuantileRegressor(Regressor, linear_model.QuantileRegressor):
    """Quantile regression with an L1 penalty, and a proof of how near the optimum it is.

    It minimises the mean pinball loss + alpha |w|_1, with the parameters and attributes of
    `sklearn.linear_model.QuantileRegressor`. `gap_` holds the bound on the relative gap, which is
    at most 1e-4. `solver_options` is refused.
    """

    def _loss(self) -> Loss:
        return "quantile", {"quantile": float(self.quantile)}

    def _penalties(self, n: float, targets: int) -> list[Path]:
        return [{"l2": [0.0], "l1": [float(self.alpha)]}]


class GeneralizedLinear(Regressor):
    """A regressor that minimises half the mean Tweedie deviance + alpha |w|^2 / 2."""

    def _power(self) -> float:
        raise NotImplementedError

    def _loss(self) -> Loss:
        power = self._power()
        if 1 < power < 2:
            return "tweedie", {"power": power}
        return {0.0: "squared", 1.0: "poisson", 2.0: "gamma"}[power], {}

    def _penalties(self, n: float, targets: int) -> list[Path]:
        return [{"l2": [float(self.alpha)], "l1": [0.0]}]

    def _check_targets(self, y: Floats) -> None:
        power, least = self._power(), y.min()
        if (power > 0 and least < 0) or (power == 2 and least == 0):
            needs = "positive" if power == 2 else "0 or more"
            raise ValueError(
                f"row {y.argmin()} has the target {least:g}, which is out of the valid range of "
                f"{type(self).__name__}: y must be {needs}"
            )

    def predict(self, X: Matrix) -> Floats:
        """Return each row's predicted mean."""
        scores = self._scores(X)
        return np.exp(scores) if self._power() > 0 else scores

    def score(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D^2, the share of the deviance that the model explains."""
        means, power = self.predict(X), self._power()
        return float(metrics.d2_tweedie_score(y, means, sample_weight=sample_weight, power=power))


class PoissonRegressor(GeneralizedLinear, linear_model.PoissonRegressor):
    """Poisson regression with the log link, and a proof of how near the optimum it is.

    Parameters and attributes are those of `sklearn.linear_model.PoissonRegressor`. Fitting stops
    once the relative gap is proved to be within `tol`, and `gap_` holds the bound.
    """

    def _power(self) -> float:
        return 1.0


class GammaRegressor(GeneralizedLinear, linear_model.GammaRegressor):
    """Gamma regression with the log link, and a proof of how near the optimum it is.

    Parameters and attributes are those of `sklearn.linear_model.GammaRegressor`. Fitting stops once
    the relative gap is proved to be within `tol`, and `gap_` holds the bound.
    """

    def _power(self) -> float:
        return 2.0


class TweedieRegressor(GeneralizedLinear, linear_model.TweedieRegressor):
    """Tweedie regression, with a proof of how near the optimum it is.

    Parameters and attributes are those of `sklearn.linear_model.TweedieRegressor`. Fitting stops
    once the relative gap is proved to be within `tol`, and `gap_` holds the bound. `power` is 0
    with the identity link, or from 1 to 2 with the log link. Other choices are refused, since their
    deviance is not convex in the weights.
    """

    def _power(self) -> float:
        power = float(self.power)
        link = "identity" if power == 0 else "log"
        if not (power == 0 or 1 <= power <= 2) or self.link not in ("auto", link):
            raise ValueError(
                f"laconic cannot honour power={self.power} with link={self.link!r}: it takes the "
                "power 0 with the identity link, or 1 to 2 with the log link"
            )
        return power
