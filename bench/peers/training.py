"""The main job: the cases of optima.csv, on one machine."""

from collections.abc import Iterator
from math import nan

from cases import TARGET, Case, load, read_cases
from programs import Bench, Run
from tables import Row

# The optima are written with 12 digits.
ROUNDING = 1e-11


def verdict(case: Case, run: Run, tolerance: float = TARGET) -> str:
    """Say whether a run of laconic ended certified, and its certificate holds."""
    error = case.error(run.objective)
    if run.gap < error - ROUNDING:
        return "**FALSE GAP**"
    if run.status != "converged":
        return f"**{run.status.upper()}**"
    return "yes" if error <= tolerance else "**MISSED**"


def accuracy(case: Case, run: Run) -> Row:
    return {"error": case.error(run.objective), "gap": run.gap, "certified": verdict(case, run)}


def with_intercept(case: Case) -> Case:
    return next(c for c in read_cases("optima-fitted.csv") if c.name == case.name and c.intercept)


def peers(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """The peers alone."""
    liblinear, best, name = bench.peers(case)
    row: Row = {"LIBLINEAR s": liblinear.seconds, "its solve s": liblinear.solve}
    row |= {"its MiB": liblinear.mib, "best solver": name, "solve s": best.solve}
    yield "Peers, to 1e-4", row


def speed(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """Whole-process time, solver time, memory and accuracy on one machine.

    laconic fits an intercept, as it does by default. The fastest peers have none that is free
    of the penalty, so the peers keep the problem without one, for which their flags were tuned.
    """
    liblinear, best, name = bench.peers(case)
    case = with_intercept(case)
    run = bench.laconic(case)
    large = load(bench.data / case.data)[0].nnz > 20e6
    row: Row = {"laconic s": run.seconds, "LIBLINEAR s": liblinear.seconds}
    row |= {"speed ratio": liblinear.seconds / run.seconds}
    row |= {"laconic MiB": run.mib, "LIBLINEAR MiB": liblinear.mib}
    yield "File to model", row | {"memory ratio": run.mib / liblinear.mib if large else nan}
    row = {"method": run.method, "laconic s": run.solve, "best peer": name, "its s": best.solve}
    yield "Solver alone", row | {"speed ratio": best.solve / run.solve} | accuracy(case, run)


def one_thread(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """laconic on one thread, while the peers keep all cores."""
    liblinear, best, _ = bench.peers(case)
    case = with_intercept(case)
    run = bench.laconic(case, "--threads", "1")
    row: Row = {"process s": run.seconds, "LIBLINEAR ratio": liblinear.seconds / run.seconds}
    row |= {"solve s": run.solve, "best solver ratio": best.solve / run.solve}
    yield "One thread", row | {"certified": verdict(case, run)}


def intercept(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    """The same problems with an intercept, against tight scikit-learn fits."""
    full = with_intercept(case)
    run = bench.laconic(full)
    without = Run() if case.intercept else bench.laconic(case)
    row: Row = {"solve s": run.solve, "without s": without.solve}
    row |= {"cost ratio": run.solve / without.solve}
    yield "With an intercept", row | accuracy(full, run)
