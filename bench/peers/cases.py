"""The benchmark's problems, their data, and an objective that shares no code with any solver."""

import csv
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]

BENCH = Path(__file__).resolve().parent.parent
TARGET = 1e-4
EPSILON = 0.1  # the width of the epsilon-insensitive losses


@dataclass(frozen=True)
class Case:
    """A problem on the file called data, with its optimum if that is known."""

    data: str
    loss: str
    l2: float
    l1: float
    intercept: bool = False
    optimum: float = float("nan")
    variant: str = ""  # tells apart cases that would have one name

    @property
    def name(self) -> str:
        kind = f"L1-{self.loss}" if self.l1 else self.loss
        kind = {"squared": "ridge", "L1-squared": "lasso"}.get(kind, kind)
        return f"{self.data} {kind} {self.variant}".strip()

    def cost(self, rows: int) -> float:
        """Return the C of LIBLINEAR and scikit-learn."""
        return 1 / (rows * (self.l1 or self.l2))

    def error(self, value: float) -> float:
        return (value - self.optimum) / self.optimum


@dataclass(frozen=True)
class Model:
    """Weights, with a row for each column, and intercepts. Classes are in sorted order."""

    w: Floats
    b: Floats


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def to_case(row: dict[str, str]) -> Case:
    l2, l1, optimum = (float(row[key]) for key in ("l2", "l1", "optimum"))
    return Case(row["data"], row["loss"], l2, l1, row.get("intercept") == "yes", optimum)


def read_cases(name: str) -> list[Case]:
    return [to_case(row) for row in read_csv(BENCH / name)]


@lru_cache(maxsize=1)
def load(path: Path) -> tuple[sp.csr_matrix, Floats]:
    """Read a LIBSVM file with scikit-learn, and keep a binary copy for the next time."""
    copy = path.parent / "cache" / f"{path.name}.npz"
    if not copy.exists() or copy.stat().st_mtime < path.stat().st_mtime:
        from sklearn.datasets import load_svmlight_file

        x, y = load_svmlight_file(str(path), zero_based=False)
        index, start = x.indices.astype(np.int32), x.indptr.astype(np.int32)
        copy.parent.mkdir(exist_ok=True)
        partial = copy.with_suffix(".partial.npz")
        np.savez(partial, value=x.data, index=index, start=start, shape=x.shape, y=y)
        partial.replace(copy)
    with np.load(copy) as saved:
        arrays = saved["value"], saved["index"], saved["start"]
        return sp.csr_matrix(arrays, shape=tuple(saved["shape"])), saved["y"]


def objective(case: Case, x: sp.csr_matrix, y: Floats, model: Model) -> float:
    """Return P of the model: the mean loss plus the penalties."""
    z = x @ model.w + model.b
    power = 2 if case.loss.startswith("squared") else 1
    if case.loss == "squared":
        losses = (y - z[:, 0]) ** 2 / 2
    elif case.loss.endswith("insensitive"):
        losses = np.maximum(0, np.abs(y - z[:, 0]) - EPSILON) ** power
    else:
        own = y[:, None] == np.unique(y)[-z.shape[1] :]
        margin = np.where(own, z, -z)
        if case.loss == "logistic":
            losses = logsumexp(z, axis=1) - z[own] if z.shape[1] > 1 else np.logaddexp(0, -margin)
        else:
            losses = np.maximum(0, 1 - margin) ** power
    penalty = case.l2 / 2 * np.sum(model.w**2) + case.l1 * np.sum(np.abs(model.w))
    return float(np.sum(losses) / len(y) + penalty)
