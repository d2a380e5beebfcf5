"""Synthetic problems of shapes that laconic was not tuned on, beside liblinear-train."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from cases import TARGET, Case
from programs import Bench, Run
from tables import Row
from training import verdict


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    per_row: int  # all columns, or else this many draws from a power law
    classes: int = 2
    positive: float = 0.5


SHAPES = {
    "tiny": Shape(100, 10, 10),
    "wide": Shape(500, 2_000_000, 2_000),
    "wide-dense": Shape(100, 20_000, 20_000),
    "tall": Shape(1_000_000, 4, 4),
    "square": Shape(1_500, 1_500, 1_500),
    "classes": Shape(10_000, 2_000, 30, classes=100),
    "rare": Shape(100_000, 5_000, 20, positive=0.002),
    "usual": Shape(50_000, 20_000, 40),
    "usual-x10": Shape(500_000, 20_000, 40),
}
PATIENCE = "--max-time", "10s"
# LIBLINEAR's solvers for a loss and a penalty, each with its default -e.
SOLVERS = {
    ("logistic", False): {0: 0.01, 7: 0.1},
    ("squared-hinge", False): {2: 0.01, 1: 0.1},
    ("hinge", False): {3: 0.1},
    ("squared", False): {11: 0.01, 12: 0.1},
    ("logistic", True): {6: 0.01},
}


def problem(data: str, loss: str, cost: float = 1, l1: bool = False, options: str = "") -> Case:
    penalty = 1 / (cost * SHAPES[data].rows)
    variant = f"C={cost:g} {options}" if cost != 1 else options
    return Case(data, loss, 0 if l1 else penalty, penalty if l1 else 0, variant=variant)


CASES = [
    *(problem(data, "logistic") for data in SHAPES),
    *(problem(data, "hinge") for data in ("wide", "tall", "square", "rare", "usual")),
    *(problem(data, "squared-hinge") for data in ("wide-dense", "classes", "rare")),
    *(problem(data, "squared") for data in ("wide", "tall", "square", "usual")),
    *(problem(data, "logistic", 10, l1=True) for data in ("wide", "square", "rare", "usual")),
    *(problem("usual", loss, cost) for loss in ("logistic", "hinge") for cost in (1e-3, 100)),
    *(
        problem("usual", loss, options=f"--tol {tolerance}")
        for loss in ("logistic", "hinge")
        for tolerance in ("1e-2", "1e-8")
    ),
    *(problem("usual", "logistic", options=f"--workers {k}") for k in (2, 16, 64, 256)),
    *(problem("tall", "hinge", options=f"--workers {k}") for k in (2, 256)),
]


def make(path: Path) -> None:
    """Write a shape's file, unless it exists: unit rows, and noisy labels from a linear model."""
    if path.exists():
        return
    from sklearn.datasets import dump_svmlight_file

    shape = SHAPES[path.name]
    n, d, k = shape.rows, shape.columns, shape.per_row
    rng = np.random.RandomState(n + d)
    if k == d:
        x = sp.csr_matrix(rng.standard_normal((n, d)) + rng.standard_normal((n, 1)))
    else:
        columns = rng.permutation(d)[(d * rng.random_sample(n * k) ** 3).astype(np.int64)]
        x = sp.csr_matrix((rng.exponential(size=n * k), columns, np.arange(n + 1) * k), (n, d))
        x.sum_duplicates()
    x = sp.csr_matrix(x.multiply(1 / sp.linalg.norm(x, axis=1)[:, None]))
    x.data = x.data.round(5)
    x.eliminate_zeros()
    z = x @ rng.standard_normal((d, shape.classes))
    z += 0.3 * z.std() * rng.logistic(size=z.shape)
    positive = z[:, 0] > np.quantile(z[:, 0], 1 - shape.positive)
    y = z.argmax(axis=1) if shape.classes > 2 else np.where(positive, 1, -1)
    partial = path.with_suffix(".partial")
    dump_svmlight_file(x, y, str(partial), zero_based=False)
    partial.replace(path)


def best_liblinear(bench: Bench, case: Case, tolerance: float) -> tuple[Run, str]:
    """Tighten each solver's -e tenfold until it meets the tolerance, and return the fastest."""
    best, flags = Run(), "never"
    if case.loss == "logistic" and SHAPES[case.data].classes > 2:
        return best, "no softmax"
    for solver, default in SOLVERS[case.loss, case.l1 > 0].items():
        previous = inf
        for step in range(-1, 7):
            attempt = f"-s {solver} -e {default / 10**step:g}"
            run = bench.liblinear(case, attempt)
            # An unchanged objective after a long run means that it met its limit on iterations.
            if run.seconds > best.seconds or (run.objective == previous and run.solve > 1):
                break
            if case.error(run.objective) <= tolerance:
                best, flags = run, attempt
                break
            previous = run.objective
    return best, flags


def shape(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Whole-process times. The optimum comes from a tight run, with its objective recomputed."""
    options = case.variant[case.variant.find("--") :].split() if "--" in case.variant else []
    tolerance = float(options[1]) if "--tol" in options else TARGET
    plain = replace(case, variant="")
    tight = bench.saved(
        f"optimum of {plain}", lambda: bench.train(plain, ("--tol", "1e-10", *PATIENCE))
    )
    plain = replace(plain, optimum=tight.objective)
    peer, flags = best_liblinear(bench, plain, tolerance)
    run = bench.laconic(plain, *options, *PATIENCE)
    row: Row = {"method": run.method, "rounds": run.rounds, "laconic s": run.seconds}
    row |= {"solve s": run.solve, "MiB": run.mib, "LIBLINEAR": flags, "its s": peer.seconds}
    row |= {"its solve s": peer.solve, "speed ratio": peer.seconds / run.seconds}
    yield "Other shapes", row | {"certified": verdict(plain, run, tolerance)}
