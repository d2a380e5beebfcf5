"""Whole jobs as a scikit-learn user writes them. Each prints its figures as JSON.

python workflow.py table FILE SETTINGS
python workflow.py path FILE SETTINGS LOSS PENALTY...
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from cases import Case, Model, load, objective
from fit import estimator, options
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import OneHotEncoder

FOLDS = 5


def table(file: Path, settings: str) -> dict[str, object]:
    """Ridge regression from the flights table. The clock starts after the imports."""
    start = time.perf_counter()
    frame = pd.read_csv(file, engine="pyarrow")
    y = frame.pop("arr_delay").to_numpy(np.float64)
    numbers = frame[["distance", "dep_delay"]]
    # Scaling these two columns would speed the solver, but change the problem.
    levels = OneHotEncoder().fit_transform(frame.drop(columns=numbers.columns))
    x = sp.hstack([sp.csr_matrix(numbers.to_numpy(np.float64)), levels], format="csr")
    case = Case(file.name, "squared", 1 / len(y), 0, intercept=True)
    peer = estimator(case, len(y), settings).fit(x, y)
    seconds = time.perf_counter() - start
    model = Model(peer.coef_[:, None], np.atleast_1d(peer.intercept_))
    return {"solve": seconds, "objective": objective(case, x, y, model)}


def path(file: Path, settings: str, loss: str, *penalties: str) -> dict[str, object]:
    """Cross-validate the penalties and refit. The output is the penalty of the refit."""
    x, y = load(file)
    grid = np.array(penalties, np.float64)
    common = {"n_jobs": -1, "max_iter": 100_000} | options(settings)
    if loss == "logistic":
        costs = 1 / (grid * len(y) * (FOLDS - 1) / FOLDS)
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        peer = LogisticRegressionCV(Cs=costs, cv=folds, scoring="neg_log_loss", **common)
    else:
        x = x.tocsc()
        peer = LassoCV(alphas=grid, cv=KFold(FOLDS, shuffle=True, random_state=0), **common)
    start = time.perf_counter()
    peer.fit(x, y)
    seconds = time.perf_counter() - start
    l2, l1 = (1 / (np.ravel(peer.C_)[0] * len(y)), 0) if loss == "logistic" else (0, peer.alpha_)
    model = Model(np.atleast_2d(peer.coef_).T, np.atleast_1d(peer.intercept_))
    value = objective(Case(file.name, loss, l2, l1, intercept=True), x, y, model)
    return {"solve": seconds, "objective": value, "output": str(l2 or l1)}


if __name__ == "__main__":
    job, name, *rest = sys.argv[1:]
    figures = table(Path(name), *rest) if job == "table" else path(Path(name), *rest)
    json.dump(figures, sys.stdout)
