"""What the estimators share: their parameters' checks, the call that fits, and their scores."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, TypedDict

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted, validate_data

from laconic._bridge import Bridge, Head
from laconic._inputs import SPARSE_FORMATS, Floats, is_plain
from laconic._matrix import Matrix

DEFAULT_TOL = 1e-4
# A matrix that is not float64 is converted this many values at a time, which stay in the cache.
CONVERT_VALUES = 1 << 16

# The parameters that have the meaning that scikit-learn gives them.
HONOURED = frozenset(
    {"C", "Cs", "alpha", "alphas", "eps", "l1_ratio", "l1_ratios", "penalty"}
    | {"class_weight", "epsilon", "fit_intercept", "link", "loss", "power", "quantile"}
    | {"max_iter", "n_jobs", "random_state", "tol", "verbose", "warm_start"}
    | {"cv", "refit", "scoring", "use_legacy_attributes"}
)
# These choose one of scikit-learn's routes to the optimum, and leave the problem as it is.
ROUTES = frozenset(["copy_X", "dual", "precompute", "selection", "solver"])
# Any other parameter is refused unless it has its default, for these reasons.
REASONS = {
    "intercept_scaling": "the intercept is never penalised, so it needs no scaling",
    "multi_class": "it trains each class against the rest",
    "positive": "it has no constraints on the weights",
    "solver_options": "it does not use SciPy's linprog",
}


class Path(TypedDict, total=False):
    """Asks for a fit at each pair of penalties, on some of the matrix's parts or on all."""

    l2: list[float]
    l1: list[float]
    train: list[int]
    test: list[int]


@dataclass
class Fits:
    """The fits along one path. Each field has an entry for each fit."""

    status: list[str]
    method: list[str]
    gap: Floats
    objective: Floats
    rounds: NDArray[np.int32]
    score: Floats
    # A fit has a row for each feature and one of intercepts, and a column for each output.
    weights: Floats


def fit_paths(
    bridge: Bridge,
    request: Head,
    paths: Sequence[Path],
    y: NDArray[Any],
    weight: Floats | None = None,
    test_weight: Floats | None = None,
    init: Floats | None = None,
) -> list[Fits]:
    """Fit paths on the matrix that the bridge holds. python/bridge/fit.go describes the request."""
    arrays = (y, weight, test_weight, init)
    segments = [b"" if a is None else np.ascontiguousarray(a, np.float64) for a in arrays]
    classes = request.get("classes", 0)
    done: dict[int, Fits] = {}
    for head, answer in bridge.ask({"fit": request | {"paths": paths}}, *segments):
        if "round" in head:
            show_progress(f"round {head['round']}", *np.frombuffer(answer[0]))
            continue
        gap, objective, rounds, score = np.frombuffer(answer[0]).reshape(-1, 4).T
        outputs = classes if classes > 2 else 1
        weights = np.frombuffer(answer[1])
        weights = weights.reshape(len(gap), len(weights) // len(gap) // outputs, outputs)
        done[head["path"]] = Fits(
            head["status"], head["method"], gap, objective, rounds.astype(np.int32), score, weights
        )
        if request["verbose"]:
            show_progress(f"{head['status'][-1]} in round {rounds[-1]:.0f}", objective[-1], gap[-1])
    return [done[i] for i in range(len(paths))]


def show_progress(when: str, objective: float, gap: float) -> None:
    """Print a line for verbose."""
    bound = f"gap {gap:.1e}" if np.isfinite(gap) else "no proved gap"
    print(f"laconic: {when}, objective {objective:.7g}, {bound}", flush=True)


def total_weight(weight: Floats | None, rows: int) -> float:
    """Return the n of the objective."""
    return float(rows if weight is None else weight.sum())


class Certified(BaseEstimator):
    """The base of laconic's estimators. Each also inherits the parameters of its namesake."""

    gap_: float
    coef_: Any
    intercept_: Any
    n_iter_: Any

    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("laconic."):
            cls._defaults = cls().get_params()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags

    def _check_parameters(self) -> None:
        # A default needs no check, and checking them all would take as long as a small fit.
        given = {
            name: value
            for name, default in self._defaults.items()
            if type(value := getattr(self, name)) is not type(default) or value != default
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)
        for name, value in given.items():
            if name not in HONOURED and name not in ROUTES and value != self._defaults[name]:
                reason = REASONS.get(name, "it does not know this parameter")
                raise ValueError(f"laconic cannot honour {name}={value!r}: {reason}")
            if name in ("tol", "max_iter") and value == 0:
                raise ValueError(f"laconic cannot honour {name}=0: it must be positive")

    def _tol(self) -> float:
        return float(getattr(self, "tol", DEFAULT_TOL))

    def _threads(self) -> int:
        n_jobs = getattr(self, "n_jobs", None)
        return 0 if n_jobs is None else int(effective_n_jobs(n_jobs))

    def _request(
        self, loss: str, classes: int = 0, constants: dict[str, float] | None = None
    ) -> Head:
        """Return the request to fit a loss, with the values of its constants."""
        options = {
            "loss": loss,
            "parameters": constants,
            "noIntercept": not self.fit_intercept,
            "tol": self._tol(),
        }
        # Rounds are not scikit-learn's iterations, so its usual limits must not cut a fit short.
        limit, usual = getattr(self, "max_iter", None), self._defaults.get("max_iter")
        if limit is not None and (usual is None or limit < usual):
            options["maxRounds"] = int(limit)
        state = getattr(self, "random_state", None)
        if isinstance(state, Integral):
            options["seed"] = int(state)
        elif state is not None:
            options["seed"] = int(check_random_state(state).randint(2**31))
        verbose = bool(getattr(self, "verbose", False))
        return {"options": options, "classes": classes, "weights": True, "verbose": verbose}

    def _start(self, outputs: int) -> Floats | None:
        """Return the weights of the last fit, if warm_start asks for them and they suit."""
        if not getattr(self, "warm_start", False) or not hasattr(self, "coef_"):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_)
        if coef.shape != (outputs, self.n_features_in_):
            return None
        return np.vstack([coef.T, np.broadcast_to(self.intercept_, outputs)])

    def _certify(self, fits: Iterable[Fits], what: str = "") -> float:
        """Return the largest gap of the fits, and warn unless it is within the tolerance."""
        gap, status = max(pair for f in fits for pair in zip(f.gap.tolist(), f.status, strict=True))
        if gap <= self._tol():
            return gap
        if status == "converged":
            reason = (
                "it converged, but no gap can be proved with no penalty, or if the optimum is 0"
            )
        elif status == "no-optimum":
            reason = "there is no optimum, since the weights grow without bound; add a penalty"
        elif status == "max-rounds":
            reason = f"it reached max_iter={self.max_iter} with a gap of {gap:.2g}; raise max_iter"
        else:
            reason = f"it {status} with a gap of {gap:.2g}; raise tol or the penalty"
        self._warn(reason, what)
        return gap

    def _warn(self, reason: str, what: str = "") -> None:
        message = f"{what}{type(self).__name__} is not certified to tol={self._tol():g}: {reason}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _scores(self, X: Matrix) -> Floats:
        """Return X coef_' + intercept_. That takes less time than sending X to a child would."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        suits = is_plain(X) and X.shape[1] == getattr(self, "n_features_in_", None)
        if not suits or hasattr(self, "feature_names_in_"):
            X = validate_data(
                self, X, accept_sparse=SPARSE_FORMATS, ensure_all_finite=False, reset=False
            )
        coef = (self.coef_.toarray() if sp.issparse(self.coef_) else np.asarray(self.coef_)).T
        dense = isinstance(X, np.ndarray)
        with np.errstate(invalid="ignore", over="ignore"):
            if dense and X.dtype != np.float64 and X.size > CONVERT_VALUES:
                step = max(1, CONVERT_VALUES // X.shape[1])
                scores = np.concatenate([X[i : i + step] @ coef for i in range(0, len(X), step)])
            else:
                scores = X @ coef
            # A NaN in X shows in the scores, unless the BLAS skips the weights that are zero.
            if not np.isfinite((X if dense and not coef.all() else scores).sum()):
                assert_all_finite(X, input_name="X")
        scores += self.intercept_
        return scores
