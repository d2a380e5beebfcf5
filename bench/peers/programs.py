"""Run laconic and its peers on a case, and judge the models that they write."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from math import nan
from pathlib import Path

import numpy as np
from cases import BENCH, TARGET, Case, Model, load, objective, read_csv

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Run:
    """One program's figures. Those that do not apply are NaN."""

    seconds: float = nan  # the whole process
    solve: float = nan
    mib: float = nan
    objective: float = nan  # recomputed from the weights
    code: int = 0
    output: str = ""
    # The rest is laconic's alone.
    status: str = "failed"
    method: str = ""
    gap: float = nan
    rounds: float = nan


def worth_repeating(runs: list[Run]) -> bool:
    """A first run pays for fresh pages of memory, which matters little only in a long one."""
    spent = sum(run.seconds for run in runs)
    return spent < 3 if len(runs) == 1 else spent < 0.7 and len(runs) < 5


def launch(*command: object, between: tuple[object, object] = ("", ""), once: bool = False) -> Run:
    """Run a command and measure it. A short one is repeated, and its best times are kept."""
    words = [str(word) for word in (sys.executable, "-S", HERE / "launch.py", *between, *command)]
    runs: list[Run] = []
    while not runs or (not once and worth_repeating(runs)):
        run = Run(**json.loads(subprocess.check_output(words)))
        if run.output.startswith("{"):
            run = replace(run, solve=json.loads(run.output).get("solve_seconds", nan))
        runs.append(run)
    return replace(run, seconds=min(r.seconds for r in runs), solve=min(r.solve for r in runs))


def problem_options(case: Case) -> list[str]:
    options = ["--loss", case.loss]
    options += [f"--{name}={value}" for name, value in (("l2", case.l2), ("l1", case.l1)) if value]
    return options if case.intercept else [*options, "--no-intercept"]


def read_liblinear(path: Path) -> Model:
    header, _, values = path.read_text().partition("\nw\n")
    keys = {key: rest for key, *rest in map(str.split, header.splitlines())}
    bias = float(keys["bias"][0])
    columns = int(keys["nr_feature"][0])
    w = np.array(values.split(), np.float64).reshape(columns + (bias >= 0), -1)
    if "label" in keys:
        labels = np.array(keys["label"], np.float64)
        w = w[:, np.argsort(labels)] if len(labels) > 2 else w * np.sign(labels[0] - labels[1])
    return Model(w[:columns], bias * w[columns:].sum(axis=0))


@dataclass
class Bench:
    """Where the programs and files are, and what has been measured so far."""

    data: Path
    scratch: Path
    program: Path
    reuse: bool
    done: dict[tuple[Case, tuple[str, ...]], Run] = field(default_factory=dict)

    @property
    def model(self) -> Path:
        """The model of laconic's last run."""
        return self.scratch / "laconic.model"

    @property
    def liblinear_model(self) -> Path:
        return self.scratch / "liblinear.model"

    def score(self, case: Case, model: Model) -> float:
        return objective(case, *load(self.data / case.data), model)

    def exported(self) -> dict[str, list[float]]:
        """Return the last model's weights by feature."""
        table = self.scratch / "weights.csv"
        command = [str(self.program), "export", str(self.model), "--format=csv", "-o", str(table)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {row.pop("feature"): [float(v) for v in row.values()] for row in read_csv(table)}

    def weights(self, case: Case) -> Model:
        x, y = load(self.data / case.data)
        classes = 0 if case.loss == "squared" else len(np.unique(y))
        w = np.zeros((x.shape[1] + 1, classes if classes > 2 else 1))
        for feature, values in self.exported().items():
            w[-1 if feature == "(intercept)" else int(feature) - 1] = values
        return Model(w[:-1], w[-1])

    def laconic(self, case: Case, *options: str) -> Run:
        """Train with laconic's defaults, the problem's options and the options given."""
        if (case, options) not in self.done:
            self.done[case, options] = run = self.train(case, options)
            note(f"{case.name}: laconic {' '.join(options)}", run, case)
        return self.done[case, options]

    def train(self, case: Case, options: tuple[str, ...]) -> Run:
        command = ["train", self.data / case.data, "-o", self.model, "--json", *options]
        command += problem_options(case)
        run = launch(self.program, *command, once="--workers" in options)
        if run.code not in (0, 3):
            return Run()
        said = json.loads(run.output)
        run = replace(run, **{key: said[key] for key in ("status", "method", "rounds")})
        gap = nan if said["gap"] is None else said["gap"]
        return replace(run, gap=gap, objective=self.score(case, self.weights(case)))

    def saved(self, key: str, measure: Callable[[], Run]) -> Run:
        """Measure a peer and save its figures, or reuse those that were saved."""
        store = self.data / "cache" / "peers.json"
        runs = json.loads(store.read_text()) if store.exists() else {}
        if not (self.reuse and key in runs):
            runs[key] = asdict(measure())
            store.parent.mkdir(exist_ok=True)
            store.write_text(json.dumps(runs, indent=1))
        return Run(**runs[key])

    def as_liblinear(self, case: Case, flags: str, *program: object) -> Run:
        """Train with a program that has LIBLINEAR's interface."""
        data, model = self.data / case.data, self.liblinear_model
        cost = case.cost(len(load(data)[1]))
        problem = ["-c", cost / 2, "-p", 0] if case.loss == "squared" else ["-c", cost]
        run = launch(*program, "-q", *flags.split(), *problem, data, model, between=(data, model))
        if run.code != 0:
            return Run()
        return replace(run, objective=self.score(case, read_liblinear(model)))

    def liblinear(self, case: Case, flags: str) -> Run:
        def measure() -> Run:
            return self.as_liblinear(case, flags, "liblinear-train")

        return self.peer(case, f"liblinear-train {flags}", measure)

    def python(self, case: Case, settings: str) -> Run:
        def measure() -> Run:
            fields = json.dumps(asdict(case))
            run = launch(
                sys.executable, HERE / "fit.py", self.data / case.data, fields, settings, once=True
            )
            return Run(**json.loads(run.output))

        return self.peer(case, settings, measure)

    def peer(self, case: Case, settings: str, measure: Callable[[], Run]) -> Run:
        run = self.saved(f"{case.name}, {case.l2}, {case.l1}: {settings}", measure)
        note(f"{case.name}: {settings}", run, case)
        return run

    def peers(self, case: Case) -> tuple[Run, Run, str]:
        """Return LIBLINEAR's run, and the run and name of the fastest solver among all peers.

        Only runs that reach the target count.
        """
        row = next(row for row in read_csv(BENCH / "peers.csv") if row["case"] == case.name)
        runs = {}
        if row["liblinear"]:
            runs["LIBLINEAR"] = self.liblinear(case, row["liblinear"])
        if row["python"]:
            name = "glum" if row["python"].startswith("glum") else "scikit-learn"
            runs[name] = self.python(case, row["python"])
        runs = {name: run for name, run in runs.items() if case.error(run.objective) <= TARGET}
        best = min(runs, key=lambda name: runs[name].solve, default="none")
        return runs.get("LIBLINEAR", Run()), runs.get(best, Run()), best


def note(what: str, run: Run, case: Case) -> None:
    figures = f"{run.seconds:.3g} s, solve {run.solve:.3g} s, error {case.error(run.objective):.2e}"
    print(f"{what}: {figures}", file=sys.stderr, flush=True)
