"""Time the Python package's estimators beside scikit-learn's, and print Markdown tables.

The package must be installed. docs/python.md explains the method. The exit code is 1 if a fit of
laconic's was not certified, or was further from the optimum than it claimed.
"""

import argparse
import itertools
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from cases import BENCH, TARGET, Case, Floats, Model, load, objective, read_cases, read_csv
from fit import estimator
from sklearn import datasets, linear_model, metrics, preprocessing, svm
from sklearn.base import clone
from tables import Row, print_table
from threadpoolctl import threadpool_limits
from training import ROUNDING

import laconic

Estimator = Any
Matrix = Any

# scikit-learn's fastest settings for an error of 1e-4, where peers.csv names another peer or none.
OWN_BEST = {
    "adult logistic": "LogisticRegression solver=newton-cg tol=0.0003",
    "adult-raw logistic": "LogisticRegression solver=newton-cholesky tol=3",
    "flights ridge": "Ridge solver=lsqr tol=1e-5",
    "cov-like logistic": "LogisticRegression solver=newton-cg tol=1e-4",
    "fashion-shirt squared-hinge": "LinearSVC dual=false tol=0.0003",
    "rcv1-like hinge": "LinearSVC tol=0.01",
    "clicks-like L1-logistic": "LogisticRegression solver=liblinear tol=0.0003",
}
# A measurement is repeated for this many seconds.
PATIENCE = 1.0


class Clock:
    """Wall time or, after use_cpu, the CPU time of this process and its children on Linux."""

    def __init__(self) -> None:
        self.now: Callable[[], float] = time.perf_counter

    def use_cpu(self) -> None:
        # This is how clock_getcpuclockid numbers the clock of a process.
        clocks = [(~child.pid << 3) | 2 for child in psutil.Process().children()]
        self.now = lambda: time.process_time() + sum(map(time.clock_gettime, clocks))


CLOCK = Clock()


def seconds(run: Callable[[], object], patience: float = PATIENCE) -> float:
    """Return the lower quartile of the times of as many runs as there is patience for."""
    times: list[float] = []
    while sum(times) < patience:
        start = CLOCK.now()
        run()
        times.append(CLOCK.now() - start)
    return float(np.quantile(times, 0.25, method="lower"))


def race(ours: Estimator, theirs: Estimator, X: Matrix, y: Floats) -> Row:
    """Time both estimators' fit and predict on the same matrix."""
    fit, its_fit = (seconds(lambda e=e: e.fit(X, y)) for e in (ours, theirs))  # type: ignore[misc]
    predict, its_predict = (
        seconds(lambda e=e: e.predict(X), PATIENCE / 4)  # type: ignore[misc]
        for e in (ours, theirs)
    )
    row: Row = {"fit ms": 1e3 * fit, "theirs": 1e3 * its_fit, "fit ratio": its_fit / fit}
    row |= {"predict ratio": its_predict / predict}
    return row | {"total ratio": (its_fit + its_predict) / (fit + predict)}


def verdict(ours: Estimator, error: float = 0) -> str:
    if error > ours.gap_ + ROUNDING:
        return "**FALSE GAP**"
    return "yes" if ours.gap_ <= TARGET else "**NO**"


def twin(theirs: Estimator) -> Estimator:
    """Return laconic's estimator of the same problem, with everything else at its default."""
    ours = getattr(laconic, type(theirs).__name__)()
    routes = {"solver", "tol", "max_iter", "dual", "precompute", "random_state", "n_jobs"}
    return ours.set_params(**{k: v for k, v in theirs.get_params().items() if k not in routes})


def suited(X: Matrix, by_column: bool) -> Matrix:
    """Return the layout that suits scikit-learn."""
    if X.nnz > X.shape[0] * X.shape[1] / 3:
        return X.toarray()
    return X.tocsc() if by_column else X


def large(case: Case, folder: Path) -> Row:
    """Race on one of the benchmark's cases."""
    listed = {row["case"]: row["python"] for row in read_csv(BENCH / "peers.csv")}
    settings = OWN_BEST.get(case.name) or listed[case.name]
    X, y = load(folder / case.data)
    theirs = estimator(case, len(y), settings)
    ours = twin(theirs)
    row = race(ours, theirs, suited(X, settings.startswith("Lasso")), y)
    own, its = (
        case.error(objective(case, X, y, Model(np.atleast_2d(e.coef_).T, np.zeros(1))))
        for e in (ours, theirs)
    )
    return row | {"their error": its, "certified": verdict(ours, own)}


def small_objective(model: Estimator, X: Floats, y: Floats) -> float:
    """Return the objective that scikit-learn documents for an estimator, or a multiple of it."""
    squares, sizes = np.sum(model.coef_**2), np.sum(np.abs(model.coef_))
    match type(model).__name__:
        case "LogisticRegression":
            losses = metrics.log_loss(y, model.predict_proba(X), normalize=False)
        case "LinearSVC":
            signs = np.where(y[:, None] == model.classes_, 1, -1)
            losses = np.sum(np.maximum(0, 1 - signs * model.decision_function(X)) ** 2)
        case "LinearSVR":
            losses = np.sum(np.abs(y - model.predict(X)))
        case "Ridge":
            return float(np.sum((y - model.predict(X)) ** 2) + model.alpha * squares)
        case "Lasso" | "ElasticNet":
            penalty = model.l1_ratio * sizes + (1 - model.l1_ratio) * squares / 2
            return float(np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * penalty)
        case "QuantileRegressor":
            return float(metrics.mean_pinball_loss(y, model.predict(X)) + model.alpha * sizes)
        case name:
            power = getattr(model, "power", 1 if name == "PoissonRegressor" else 2)
            deviance = metrics.mean_tweedie_deviance(y, model.predict(X), power=power)
            return float(deviance + model.alpha * squares)
    return float(model.C * losses + squares / 2)


def small_jobs() -> Iterator[tuple[Estimator, dict[str, list[Any]], Floats, Floats]]:
    """Yield scikit-learn's estimators, each with its choices of solver and 150 rows to fit."""
    iris = datasets.load_iris(return_X_y=True)
    X, y = (part[:150] for part in datasets.load_diabetes(return_X_y=True))
    X = preprocessing.scale(X)
    solvers = ["lbfgs", "newton-cholesky"]
    yield linear_model.LogisticRegression(), {"solver": [*solvers, "newton-cg", "sag"]}, *iris
    # With an intercept, scikit-learn's SVMs solve another problem.
    yield svm.LinearSVC(fit_intercept=False), {"dual": [True, False]}, *iris
    yield svm.LinearSVR(fit_intercept=False), {}, X, preprocessing.scale(y)
    yield linear_model.Ridge(), {"solver": ["cholesky", "svd", "lsqr"]}, X, y
    yield linear_model.Lasso(), {"precompute": [False, True]}, X, y
    yield linear_model.ElasticNet(), {"precompute": [False, True]}, X, y
    yield linear_model.PoissonRegressor(), {"solver": solvers}, X, y
    yield linear_model.GammaRegressor(), {"solver": solvers}, X, y
    yield linear_model.TweedieRegressor(power=1.5), {"solver": solvers}, X, y
    yield linear_model.QuantileRegressor(alpha=0.01), {"solver": ["highs-ds", "highs-ipm"]}, X, y


def small(theirs: Estimator, choices: dict[str, list[Any]], X: Floats, y: Floats) -> Row:
    """Race against the fastest solver and tolerance that come within 1e-4 of the best objective."""
    if hasattr(theirs, "tol"):
        choices = choices | {"tol": np.logspace(0, -8, 17).tolist(), "max_iter": [100_000]}
    ours = twin(theirs).fit(X, y)
    rivals = [
        clone(theirs).set_params(**dict(zip(choices, values, strict=True))).fit(X, y)
        for values in itertools.product(*choices.values())
    ]
    own, *values = (small_objective(model, X, y) for model in (ours, *rivals))
    least = min(own, *values)
    best = min(
        (
            rival
            for rival, value in zip(rivals, values, strict=True)
            if value <= least * (1 + TARGET)
        ),
        key=lambda rival: seconds(lambda: rival.fit(X, y), PATIENCE / 50),
    )
    row = race(ours, best, X, y) | {"their error": small_objective(best, X, y) / least - 1}
    return row | {"certified": verdict(ours, own / least - 1)}


def correlated(rows: int, columns: int) -> tuple[Floats, Floats]:
    """Return Gaussian columns whose neighbours have a correlation of 0.9, with 30 true weights."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    for j in range(1, columns):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    signal = X[:, random.choice(columns, 30, replace=False)] @ random.normal(size=30)
    return X, signal + random.normal(size=rows) * signal.std() / 2


def cv_data(name: str, folder: Path) -> tuple[Matrix, Floats]:
    if name == "diabetes":
        X, y = datasets.load_diabetes(return_X_y=True)
    elif name == "cancer":
        X, y = datasets.load_breast_cancer(return_X_y=True)
        X = preprocessing.scale(X)
    elif " x " in name:
        X, y = correlated(*map(int, name.split(" x ")))
    else:
        X, y = load(folder / name)
    return X, y


CV_JOBS = [
    *(("LogisticRegressionCV", data) for data in ("cancer", "adult", "text")),
    *(("LassoCV", data) for data in ("diabetes", "200 x 2000", "20000 x 300", "flights")),
    *(("ElasticNetCV", data) for data in ("diabetes", "200 x 2000", "20000 x 300", "adult")),
]


def cross_validation(name: str, data: str, folder: Path) -> Row:
    """Race two namesakes at their defaults."""
    ours, theirs = getattr(laconic, name)(), getattr(linear_model, name)()
    return race(ours, theirs, *cv_data(data, folder)) | {"certified": verdict(ours)}


def jobs(folder: Path) -> Iterator[tuple[str, str, Callable[..., Row], tuple[Any, ...]]]:
    """Yield each job's part, its name, and the function that runs it with its arguments."""
    for case in read_cases("optima.csv"):
        yield "large", case.name, large, (case, folder)
    for job in small_jobs():
        yield "small", type(job[0]).__name__, small, job
    for name, data in CV_JOBS:
        yield "cv", f"{name}, {data}", cross_validation, (name, data, folder)


def main() -> int:
    titles = {"large": "The benchmark's cases", "small": "150 rows", "cv": "Cross-validation"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py filled")
    parser.add_argument("--parts", default=",".join(titles), help="any of %(default)s")
    parser.add_argument("--cases", default="", help="a regular expression, such as 'text|Lasso'")
    parser.add_argument("--cpu", action="store_true", help="use one thread, and count CPU time")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    laconic.Ridge().fit([[0], [1]], [0, 1])  # this starts the child process
    if args.cpu:
        os.environ["OMP_NUM_THREADS"] = "1"
        threadpool_limits(1)
        CLOCK.use_cpu()
    failed = False
    for wanted in args.parts.split(","):
        rows: list[Row] = [
            {"case": name, **run(*arguments)}
            for part, name, run, arguments in jobs(args.data)
            if part == wanted and re.search(args.cases, name)
        ]
        print_table(titles[wanted], rows)
        failed = failed or any(row["certified"] != "yes" for row in rows)
    return failed


if __name__ == "__main__":
    sys.exit(main())
