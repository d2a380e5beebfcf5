"""Run laconic beside LIBLINEAR, scikit-learn and glum, and print Markdown tables.

docs/benchmarks.md explains the method. The exit code is 1 if a run of laconic was not certified.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import classes
import daily
import formulas
import genomics
import shapes
import training
from cases import BENCH, Case, read_cases
from programs import Bench
from tables import Row, print_table

Part = Callable[[Bench, Case], Iterator[tuple[str, Row]]]

MAIN = read_cases("optima.csv")
SOFTMAX, ONE_VS_REST = (c for c in read_cases("optima-fitted.csv") if c.data == "fashion")
PARTS: dict[str, tuple[Part, list[Case]]] = {
    "peers": (training.peers, MAIN),
    "speed": (training.speed, MAIN),
    "one-thread": (training.one_thread, MAIN),
    "intercept": (training.intercept, [*MAIN, SOFTMAX]),
    "table": (daily.table, [daily.TABLE]),
    "formulas": (formulas.formula, formulas.CASES),
    "path": (daily.path, list(daily.PATHS)),
    "glmnet": (genomics.path, genomics.CASES),
    "classes": (daily.classes, [SOFTMAX, ONE_VS_REST]),
    "many-classes": (classes.softmax, classes.CASES),
    "against-rest": (shapes.shape, [shapes.problem("classes", "squared-hinge")]),
    "workers": (shapes.shape, [c for c in shapes.CASES if "--workers" in c.variant]),
    "predict": (daily.predict, [c for c in MAIN if c.name == "rcv1-like logistic"]),
    "liblinear": (daily.same_flags, daily.SOLVERS),
    "shapes": (shapes.shape, shapes.CASES),
}
DEFAULT_PARTS = "speed,one-thread,intercept"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python bench/peers", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py filled")
    parser.add_argument("--parts", default=DEFAULT_PARTS, help=f"any of {','.join(PARTS)}")
    parser.add_argument("--cases", default="", help="a regular expression, such as 'text|hinge'")
    parser.add_argument(
        "--reuse", action="store_true", help="take peers' figures from earlier runs"
    )
    parser.add_argument("--laconic", type=Path, help="the binary; by default it is built")
    args = parser.parse_args()
    args.parts = args.parts.split(",")
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    return args


def measure(bench: Bench, parts: list[str], pattern: str) -> dict[str, list[Row]]:
    """Run the parts case by case, so that the figures in one ratio are close in time."""
    tables: dict[str, list[Row]] = defaultdict(list)
    for case in dict.fromkeys(case for part in parts for case in PARTS[part][1]):
        if not re.search(pattern, case.name):
            continue
        if case.data in shapes.SHAPES:
            shapes.make(bench.data / case.data)
        if case.data in genomics.SETS:
            genomics.make(bench.data / case.data)
        if case.data in formulas.MAKERS:
            formulas.make(bench.data / case.data)
        if case.data in classes.SETS:
            classes.make(bench.data / case.data)
        if not (bench.data / case.data).exists():
            print(f"{case.name}: left out, as {bench.data / case.data} is missing", file=sys.stderr)
            continue
        for part, cases in (PARTS[name] for name in parts):
            for title, row in part(bench, case) if case in cases else ():
                tables[title].append({"case": case.name, **row})
    return tables


def main() -> int:
    args = arguments()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        program = args.laconic.resolve() if args.laconic else scratch / "laconic"
        if not args.laconic and args.parts != ["peers"]:
            subprocess.run(
                ["go", "build", "-o", program, "./cmd/laconic"], cwd=BENCH.parent, check=True
            )
        bench = Bench(args.data.resolve(), scratch, program, args.reuse)
        tables = measure(bench, args.parts, args.cases)
    for title, rows in tables.items():
        print_table(title, rows)
    return any(row.get("certified", "yes") != "yes" for rows in tables.values() for row in rows)


if __name__ == "__main__":
    sys.exit(main())
