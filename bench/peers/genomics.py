"""Cross-validated L1 paths on dense, correlated columns, beside R's cv.glmnet on one thread."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from cases import TARGET, Case, Floats, Model, load
from programs import HERE, Bench, Run, launch
from tables import Row

FOLDS, PENALTIES, SPAN = 10, 100, 100
# Columns come in blocks, in which each has this correlation with the one before.
BLOCK, CORRELATION, TRUE_WEIGHTS = 50, 0.9, 30


@dataclass(frozen=True)
class Design:
    rows: int
    columns: int
    loss: str


SETS = {
    "100x7000": Design(100, 7_000, "squared"),
    "500x20000": Design(500, 20_000, "squared"),
    "500x20000-classes": Design(500, 20_000, "logistic"),
    "20000x300-classes": Design(20_000, 300, "logistic"),
}
CASES = [Case(name, design.loss, 0, 1, intercept=True) for name, design in SETS.items()]


def make(path: Path) -> None:
    """Write a set's file, unless it exists. The noise has half the spread of the signal."""
    if path.exists():
        return
    design = SETS[path.name]
    rng = np.random.RandomState(design.rows + design.columns)
    x = rng.standard_normal((design.rows, design.columns))
    for j in range(design.columns):
        if j % BLOCK:
            x[:, j] = CORRELATION * x[:, j - 1] + np.sqrt(1 - CORRELATION**2) * x[:, j]
    x = x.round(5)
    z = x[:, rng.choice(design.columns, TRUE_WEIGHTS, replace=False)] @ rng.normal(
        size=TRUE_WEIGHTS
    )
    z += 0.5 * z.std() * rng.normal(size=design.rows)
    y = z.round(5) if design.loss == "squared" else np.where(z > 0, 1, -1)
    unfinished = path.with_suffix(".partial")
    with unfinished.open("w") as file:
        for label, row in zip(y, x, strict=True):
            print(label, *(f"{j + 1}:{value:.5f}" for j, value in enumerate(row)), file=file)
    unfinished.replace(path)


def glmnet(bench: Bench, case: Case, grid: Floats, threshold: float) -> Run:
    """Time cv.glmnet on a matrix in memory, and judge the last model of its path on all rows."""
    x, y = load(bench.data / case.data)
    numbers = bench.scratch / "glmnet"
    np.concatenate([x.shape, [len(grid)], grid, y, x.toarray().ravel("F")]).tofile(numbers)
    family = "gaussian" if case.loss == "squared" else "binomial"
    command = ["Rscript", str(HERE / "glmnet.R"), str(numbers), family, str(FOLDS), str(threshold)]
    seconds, intercept, *weights = map(float, subprocess.check_output(command).split())
    model = Model(np.array(weights)[:, None], np.array([intercept]))
    return Run(solve=seconds, objective=bench.score(case, model))


def path(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Both sides get the same penalties, from the largest useful one down."""
    x, y = load(bench.data / case.data)
    target = y if case.loss == "squared" else (y > 0).astype(float)
    largest = np.abs(x.T @ (target - target.mean())).max() / len(y)
    grid = np.geomspace(largest, largest / SPAN, PENALTIES)
    last = replace(case, l1=grid[-1])
    last = replace(last, optimum=bench.laconic(last, "--tol", "1e-8").objective)
    for threshold in (1e-7, 1e-9):
        peer = bench.peer(
            last, f"glmnet {threshold}", partial(glmnet, bench, last, grid, threshold)
        )
        if last.error(peer.objective) <= TARGET:
            break
    options = "--loss", case.loss, "--penalty", "l1", "--grid", ",".join(map(str, grid))
    file = bench.data / case.data
    run = launch(
        bench.program, "tune", file, *options, "--folds", FOLDS, "-o", bench.model, "--json"
    )
    certified = all(point["certified"] for point in json.loads(run.output)["tune"]["path"])
    row: Row = {"laconic s": run.solve, "cv.glmnet s": peer.solve, "its thresh": threshold}
    row |= {"its error": last.error(peer.objective), "speed ratio": peer.solve / run.solve}
    yield "L1 paths", row | {"certified": "yes" if certified else "**NO**"}
