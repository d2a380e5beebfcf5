"""Fit a case with scikit-learn or glum, from a matrix in memory.

Settings name an estimator and its options, such as "LogisticRegression solver=newton-cg tol=1e-4".
The penalties come from the case.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from cases import Case, Floats, Model, load, objective
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning


def parse(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


def options(settings: str) -> dict[str, object]:
    return {key: parse(value) for key, value in (pair.split("=") for pair in settings.split()[1:])}


def estimator(case: Case, rows: int, settings: str) -> Any:  # noqa: ANN401 (they share no type)
    name = settings.split()[0]
    common = {"fit_intercept": case.intercept, "max_iter": 100_000} | options(settings)
    cost, l1_ratio = case.cost(rows), 1.0 if case.l1 else 0.0
    match name:
        case "LogisticRegression":
            return linear_model.LogisticRegression(
                C=cost, l1_ratio=l1_ratio, random_state=0, **common
            )
        case "LinearSVC":
            loss = case.loss.replace("-", "_")
            return svm.LinearSVC(C=cost, loss=loss, random_state=0, **common)
        case "SVC":
            return svm.SVC(C=cost, kernel="linear", **options(settings))
        case "Ridge":
            return linear_model.Ridge(alpha=1 / cost, **common)
        case "Lasso":
            return linear_model.Lasso(alpha=case.l1, **common)
        case "glum":
            from glum import GeneralizedLinearRegressor

            family = {"logistic": "binomial", "squared": "normal"}[case.loss]
            return GeneralizedLinearRegressor(
                family=family, alpha=case.l1 or case.l2, l1_ratio=l1_ratio, **common
            )
    raise ValueError(f"unknown estimator {name}")


def fit(case: Case, x: sp.csr_matrix, y: Floats, settings: str) -> tuple[Model, float]:
    """Return the model and the seconds that fitting took, given the layout that suits it."""
    rows, columns = x.shape
    by_column = settings.startswith(("Lasso", "glum"))
    given = x.toarray() if x.nnz > rows * columns / 3 else x.tocsc() if by_column else x
    if settings.startswith("glum") and case.loss == "logistic":
        y = (y == y.max()).astype(np.float64)
    peer = estimator(case, rows, settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        start = time.perf_counter()
        peer.fit(given, y)
        seconds = time.perf_counter() - start
    return Model(np.atleast_2d(peer.coef_).T, np.atleast_1d(peer.intercept_)), seconds


def main() -> None:
    """Take a file, a case as JSON and settings; print the fit's seconds and objective as JSON."""
    path, fields, settings = sys.argv[1:]
    case = Case(**json.loads(fields))
    x, y = load(Path(path))
    model, seconds = fit(case, x, y, settings)
    if seconds < 0.5:
        seconds = min(fit(case, x, y, settings)[1] for _ in range(3))
    json.dump({"solve": seconds, "objective": objective(case, x, y, model)}, sys.stdout)


if __name__ == "__main__":
    main()
