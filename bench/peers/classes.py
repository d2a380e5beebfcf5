"""Softmax on many classes, beside scikit-learn's L-BFGS."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import Case
from programs import Bench
from tables import Row
from training import verdict

ROWS, PER_ROW = 10_000, 16
# The features and classes of each set. The first three show how the cost grows with the classes.
SETS = {f"{k}-classes-{d}": (d, k) for d, k in ((300, 500), (300, 1000), (300, 2000), (3000, 1000))}
CASES = [Case(name, "logistic", 1 / ROWS, 0, intercept=True) for name in SETS]


def make(path: Path) -> None:
    """Write a set, unless it exists. Labels that owe nothing to the features suit L-BFGS best."""
    if path.exists():
        return
    features, classes = SETS[path.name]
    rng = np.random.RandomState(features)
    rows = (np.sort(rng.choice(features, PER_ROW, replace=False)) + 1 for _ in range(ROWS))
    lines = (f"{i % classes} {':1 '.join(map(str, row))}:1\n" for i, row in enumerate(rows))
    path.write_text("".join(lines))


def softmax(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """scikit-learn gets its default tolerance, and its time counts even if it stops short."""
    peer = bench.python(case, "LogisticRegression solver=lbfgs")
    tight = bench.saved(f"optimum of {case}", lambda: bench.train(case, ("--tol", "1e-7")))
    case = replace(case, optimum=tight.objective)
    run = bench.laconic(case)
    row: Row = {"solve s": run.solve, "MiB": run.mib, "scikit-learn s": peer.solve}
    row |= {"its error": case.error(peer.objective), "speed ratio": peer.solve / run.solve}
    yield "Many classes", row | {"certified": verdict(case, run)}
