"""Recompute optima-fitted.csv: run each row's tight scikit-learn fit, and print the new row."""

import argparse
import re
from pathlib import Path

from cases import BENCH, load, objective, read_csv, to_case
from fit import fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py filled")
    parser.add_argument("--cases", default="", help="a regular expression for the cases' names")
    args = parser.parse_args()
    for row in read_csv(BENCH / "optima-fitted.csv"):
        case = to_case(row)
        if re.search(args.cases, case.name):
            x, y = load(args.data / case.data)
            model, _ = fit(case, x, y, row["fit"])
            row["optimum"] = f"{objective(case, x, y, model):.12g}"
            print(",".join(row.values()), flush=True)


if __name__ == "__main__":
    main()
