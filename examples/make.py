"""Write the example data: real sets from the copies inside scikit-learn, and made-up tables."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_digits

HERE = Path(__file__).resolve().parent


def split(rows: int) -> dict[str, NDArray[np.bool_]]:
    """Hold out every fifth row; the keys are the files' suffixes."""
    held_out = np.arange(rows) % 5 == 4
    return {"": ~held_out, "-test": held_out}


def write_libsvm(name: str, x: NDArray[np.float64], y: NDArray[np.int64]) -> None:
    for suffix, rows in split(len(y)).items():
        with (HERE / f"{name}{suffix}.svm").open("w", newline="\n") as file:
            for label, row in zip(y[rows], x[rows], strict=True):
                print(label, *(f"{j + 1}:{v:g}" for j, v in enumerate(row) if v), file=file)


def write_csv(name: str, header: list[str], x: NDArray[np.float64], y: NDArray[np.str_]) -> None:
    for suffix, rows in split(len(y)).items():
        with (HERE / f"{name}{suffix}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            for label, row in zip(y[rows], x[rows], strict=True):
                writer.writerow([label, *(f"{v:g}" for v in row)])


def write_table(name: str, columns: dict[str, NDArray[Any]]) -> None:
    with (HERE / f"{name}.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def patients(rows: int = 600) -> dict[str, NDArray[Any]]:
    """Draw a trial whose drug halves the odds of relapse, at clinics that differ."""
    random = np.random.default_rng(1)
    clinic, stage = random.integers(40, size=rows), random.integers(3, size=rows)
    age, treated = random.integers(30, 81, size=rows), random.integers(2, size=rows)
    smokes = random.random(rows) < 0.3
    score = -2.2 + 0.03 * age + 0.6 * stage + 0.5 * smokes - np.log(2) * treated
    score += 0.5 * random.normal(size=40)[clinic]
    return {
        "clinic": np.array([f"C{k + 1:02}" for k in clinic]),
        "age": age,
        "stage": np.array(["I", "II", "III"])[stage],
        "smoker": np.where(smokes, "yes", "no"),
        "treatment": np.where(treated, "drug", "placebo"),
        "relapse": np.where(random.random(rows) < 1 / (1 + np.exp(-score)), "yes", "no"),
    }


def policies(rows: int = 3000) -> dict[str, NDArray[Any]]:
    """Draw motor policies with a Poisson number of claims, each of a gamma amount."""
    random = np.random.default_rng(2)
    zone, age = random.integers(3, size=rows), random.integers(18, 81, size=rows)
    value = np.round(np.exp(random.normal(9.6, 0.5, size=rows)), -2).astype(int)
    years = np.round(np.minimum(random.uniform(0.1, 1.5, size=rows), 1), 2)
    rate = 0.2 * np.array([1.6, 1, 1.25])[zone] * (1 + 1.5 * np.exp(-(age - 18) / 8))
    claims = random.poisson(rate * years)
    amount = np.round(random.gamma(2 * claims, 900 * (value / 15000) ** 0.5)).astype(int)
    return {
        "zone": np.array(["city", "rural", "town"])[zone],
        "age": age,
        "value": value,
        "years": years,
        "claims": claims,
        "amount": amount,
    }


def main() -> None:
    cancer = load_breast_cancer()
    diagnosis = cancer.target_names[cancer.target]
    write_libsvm("cancer", cancer.data, np.where(diagnosis == "malignant", 1, -1))
    columns = [name.replace(" ", "_") for name in cancer.feature_names]
    write_csv("cancer", ["diagnosis", *columns], cancer.data, diagnosis)
    digits = load_digits()
    write_libsvm("digits", digits.data, digits.target)
    write_table("patients", patients())
    table = policies()
    write_table("policies", table)
    claimed = table["claims"] > 0
    claims = {name: table[name][claimed] for name in ("zone", "age", "value", "claims")}
    cost = np.round(table["amount"][claimed] / claims["claims"]).astype(int)
    write_table("claims", {**claims, "cost": cost})


if __name__ == "__main__":
    main()
