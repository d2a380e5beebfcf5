"""The jobs of formulas.py as a Python user writes them. Each prints its figures as JSON.

    python formula_peers.py glum|statsmodels|words|pairs FILE

Each job imports only what it needs, and its own clock starts after that.
"""

import json
import sys
import time

import numpy as np
import pandas as pd

# The peers' cr() spans the same curves as ns(), given the same knots.
TERMS = (
    "cr(age, knots={knots}, constraints='center') + sex + sex:bonus + C(zone) + body"
    " + np.log(value) + bonus + I(bonus**2)"
)


def read_policies(file: str) -> tuple[pd.DataFrame, str]:
    table = pd.read_csv(file, engine="pyarrow")
    return table, "claims ~ " + TERMS.format(knots=table.age.quantile([0.25, 0.5, 0.75]).tolist())


def mean_deviance(y: np.ndarray, mean: np.ndarray) -> float:
    return float(2 * np.mean(y * np.log(np.maximum(y, 1) / mean) - y + mean))


def with_glum(file: str) -> dict[str, object]:
    from glum import GeneralizedLinearRegressor

    start = time.perf_counter()
    table, formula = read_policies(file)
    offset = np.log(table.years)
    model = GeneralizedLinearRegressor(family="poisson", alpha=0, formula=formula, drop_first=True)
    model.fit(table, offset=offset)
    seconds = time.perf_counter() - start
    mean = model.predict(table, offset=offset)
    checked = time.perf_counter() - start - seconds
    deviance = mean_deviance(table.claims.to_numpy(), mean)
    return {"solve": seconds, "objective": deviance, "checked": checked}


def with_statsmodels(file: str) -> dict[str, object]:
    from statsmodels.formula.api import glm
    from statsmodels.genmod.families import Poisson

    start = time.perf_counter()
    table, formula = read_policies(file)
    fit = glm(formula, table, family=Poisson(), offset=np.log(table.years)).fit()
    seconds = time.perf_counter() - start
    return {"solve": seconds, "objective": fit.deviance / len(table), "checked": 0}


def with_scikit_learn(file: str, longest: int) -> dict[str, object]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    start = time.perf_counter()
    table = pd.read_csv(file, engine="pyarrow")
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, longest)), LogisticRegression())
    pipeline.fit(table.text, table.type)
    seconds = time.perf_counter() - start
    test = pd.read_csv(f"{file}.test")
    accuracy = f"{pipeline.score(test.text, test.type):.4f}"
    return {"solve": seconds, "output": accuracy, "checked": time.perf_counter() - start - seconds}


if __name__ == "__main__":
    job, name = sys.argv[1:]
    if job in ("words", "pairs"):
        figures = with_scikit_learn(name, 2 if job == "pairs" else 1)
    else:
        figures = with_glum(name) if job == "glum" else with_statsmodels(name)
    json.dump(figures, sys.stdout)
