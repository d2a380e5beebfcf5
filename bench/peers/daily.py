"""Everyday jobs: a table, a tuned path, ten classes, prediction, and LIBLINEAR's interface."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cases import Case
from programs import HERE, Bench, Run, launch
from tables import Row
from training import accuracy

TABLE = Case("flights.csv", "squared", 0, 0, intercept=True)
TABLE_PEER = "Ridge solver=lsqr tol=3e-8"

# Each grid is the one that scikit-learn would choose: C from 1e-4 to 1e4 on the 6,215 rows of a
# fold, and l1 from where the model is empty down to a thousandth of that.
PATHS = {
    Case("text", "logistic", 1, 0, intercept=True, variant="path"): (
        1 / (6215 * np.geomspace(1e-4, 1e4, 20)),
        "LogisticRegressionCV solver=newton-cg tol=1e-7 l1_ratios=[0] use_legacy_attributes=false",
    ),
    Case("flights", "squared", 0, 1, intercept=True, variant="path"): (
        0.45166 * np.geomspace(1, 1e-3, 20),
        "LassoCV tol=1e-3",
    ),
}

CLASSIFIERS = {0: "logistic", 1: "squared-hinge", 2: "squared-hinge", 3: "hinge"}
CLASSIFIERS |= {5: "squared-hinge", 6: "logistic", 7: "logistic"}
REGRESSIONS = {11: "squared-epsilon-insensitive", 12: "squared-epsilon-insensitive"}
REGRESSIONS |= {13: "epsilon-insensitive"}
SOLVERS = [
    Case(data, loss, (s not in (5, 6)) / rows, (s in (5, 6)) / rows, variant=f"-s {s}")
    for data, rows, losses in (
        ("adult", 26049, CLASSIFIERS),
        ("text", 7769, CLASSIFIERS | REGRESSIONS),
        ("flights", 261877, REGRESSIONS),
    )
    for s, loss in losses.items()
]


def workflow(bench: Bench, case: Case, job: str, settings: str, *rest: object) -> Run:
    def measure() -> Run:
        command = HERE / "workflow.py", job, bench.data / case.data, settings, *rest
        run = launch(sys.executable, *command)
        return Run(seconds=run.seconds, **json.loads(run.output))

    return bench.peer(case, settings, measure)


def table(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Ridge regression from CSV, against pandas, one-hot encoding and scikit-learn."""
    peer = workflow(bench, case, "table", TABLE_PEER)
    file, output = bench.data / case.data, bench.scratch / "predictions"
    options = "--loss", "squared", "--label", "arr_delay", "--categorical", "month,day,hour"
    run = launch(bench.program, "train", file, *options, "-o", bench.model, "--json")
    launch(bench.program, "predict", bench.model, file, "-o", output, once=True)
    y = np.loadtxt(file, delimiter=",", skiprows=1, usecols=-1)
    weights = np.array([w for name, w in bench.exported().items() if name != "(intercept)"])
    value = (np.sum((y - np.loadtxt(output)) ** 2) + np.sum(weights**2)) / (2 * len(y))
    row: Row = {"laconic s": run.seconds, "Python s": peer.seconds}
    row |= {"speed ratio": peer.seconds / run.seconds, "Python s, less imports": peer.solve}
    row |= {"that ratio": peer.solve / run.seconds}
    yield "CSV to model", row | {"objective over Python's, less 1": value / peer.objective - 1}


def path(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Five folds and twenty penalties, from rows in memory to the refitted model."""
    grid, settings = PATHS[case]
    penalty = "l1" if case.l1 else "l2"
    peer = workflow(bench, case, "path", settings, case.loss, *grid)
    options = "--loss", case.loss, "--penalty", penalty, "--grid", ",".join(map(str, grid))
    run = launch(
        bench.program, "tune", bench.data / case.data, *options, "-o", bench.model, "--json"
    )
    tuning = json.loads(run.output)["tune"]
    chosen = float(peer.output)
    refit = replace(case, l2=case.l2 * chosen, l1=case.l1 * chosen)
    optimum = bench.laconic(refit, "--tol", "1e-9").objective
    row: Row = {"laconic s": run.solve, "scikit-learn s": peer.solve}
    row |= {"speed ratio": peer.solve / run.solve, "penalty": tuning["best"]}
    row |= {"scikit-learn's": chosen, "its refit's error": peer.objective / optimum - 1}
    certified = all(point["certified"] for point in tuning["path"])
    yield "A tuned path", row | {"certified": "yes" if certified else "**NO**"}


def classes(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Softmax against scikit-learn's fit, and one-versus-rest against liblinear-train."""
    liblinear, best, name = bench.peers(case)
    run = bench.laconic(case)
    row: Row = {"laconic s": run.seconds, "LIBLINEAR s": liblinear.seconds}
    row |= {"process ratio": liblinear.seconds / run.seconds, "solve s": run.solve, "peer": name}
    row |= {"its solve s": best.solve, "solver ratio": best.solve / run.solve}
    yield "Ten classes", row | accuracy(case, run)


def predict(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Predict the training file, and its much smaller test file to show the memory constant."""
    bench.train(case, ())
    launch(
        bench.program,
        "export",
        bench.model,
        "--format=liblinear",
        "-o",
        bench.liblinear_model,
        once=True,
    )
    ours, theirs = bench.scratch / "ours", bench.scratch / "theirs"
    for file in (bench.data / case.data, bench.data / f"{case.data}.test"):
        run = launch(bench.program, "predict", bench.model, file, "-o", ours)
        peer = launch("liblinear-predict", file, bench.liblinear_model, theirs)
        same = np.array_equal(np.loadtxt(ours), np.loadtxt(theirs))
        row: Row = {"case": file.name, "laconic s": run.seconds, "LIBLINEAR s": peer.seconds}
        row |= {"times faster": peer.seconds / run.seconds, "laconic MiB": run.mib}
        yield "Prediction", row | {"same labels": "yes" if same else "**NO**"}


def same_flags(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """laconic liblinear train against liblinear-train, with only -s given."""
    peer = bench.liblinear(case, case.variant)
    run = bench.as_liblinear(case, case.variant, bench.program, "liblinear", "train")
    row: Row = {"case": f"{case.data} {case.variant}", "laconic s": run.seconds}
    row |= {"LIBLINEAR s": peer.seconds, "speed ratio": peer.seconds / run.seconds}
    yield (
        "The same flags",
        row | {"objective over LIBLINEAR's, less 1": run.objective / peer.objective - 1},
    )
