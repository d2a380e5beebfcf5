"""Write the example data sets from the copies that ship inside scikit-learn."""

import csv
from pathlib import Path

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


def main() -> None:
    cancer = load_breast_cancer()
    diagnosis = cancer.target_names[cancer.target]
    write_libsvm("cancer", cancer.data, np.where(diagnosis == "malignant", 1, -1))
    columns = [name.replace(" ", "_") for name in cancer.feature_names]
    write_csv("cancer", ["diagnosis", *columns], cancer.data, diagnosis)
    digits = load_digits()
    write_libsvm("digits", digits.data, digits.target)


if __name__ == "__main__":
    main()
