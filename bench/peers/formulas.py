"""From a raw table to a model, by a formula: an insurance tariff, and a filter for messages."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case
from programs import HERE, Bench, Run, launch
from tables import Row

POLICIES = Case("policies.csv", "poisson", 0, 0, intercept=True)
MESSAGES = Case("messages.csv", "logistic", 0, 0, intercept=True)
PAIRS = Case("messages.csv", "logistic", 0, 0, intercept=True, variant="pairs")
CASES = [POLICIES, MESSAGES, PAIRS]

TARIFF = (
    "claims ~ ns(age, 4) + sex + sex:bonus + C(zone) + body + log(value) + bonus + I(bonus^2)"
    " + offset(log(years))"
)


def make_policies(path: Path, rows: int = 1_000_000) -> None:
    rng = np.random.default_rng(1)
    bodies = np.array(["sedan", "hatch", "wagon", "van", "coupe", "pickup", "suv", "bus"])
    age, bonus = rng.integers(18, 90, rows), rng.integers(0, 16, rows)
    male, zone = rng.random(rows) < 0.55, rng.integers(1, 21, rows)
    body, value = rng.integers(0, len(bodies), rows), np.exp(rng.normal(9.5, 0.7, rows)).round()
    years = rng.uniform(0.05, 1, rows).round(3)
    score = -3.2 + 0.9 * np.exp((18 - age) / 9) + 0.15 * np.log(value) - 0.05 * bonus
    score += male * (0.2 - 0.01 * bonus) + rng.normal(0, 0.2, 21)[zone]
    score += rng.normal(0, 0.15, len(bodies))[body]
    columns = {"policy": np.arange(rows) + 7_000_000, "age": age, "sex": np.where(male, "M", "F")}
    columns |= {"zone": zone, "body": bodies[body], "value": value.astype(int), "bonus": bonus}
    columns |= {"years": years, "claims": rng.poisson(years * np.exp(score))}
    pd.DataFrame(columns).to_csv(path, index=False)


def make_messages(path: Path, rows: int = 200_000, held_out: int = 20_000) -> None:
    """Write messages of about 16 words from Zipf's law. Spam prefers some of the words."""
    rng = np.random.default_rng(2)
    letters, size = np.array(list("etaoinshrdlcumwfgypbvk")), 60_000
    lengths = np.clip(rng.poisson(1 + 0.5 * np.log(np.arange(size) + 2)), 2, 14)
    words = np.array(["".join(rng.choice(letters, n)) for n in lengths])
    usual = 1 / (np.arange(size) + 3.0) ** 1.1
    shares = [usual, usual * np.exp(rng.normal(0, 0.9, size))]
    spam, counts = rng.random(rows + held_out) < 0.2, 3 + rng.poisson(13, rows + held_out)
    draws = [words[rng.choice(size, counts.sum(), p=p / p.sum())] for p in shares]
    tokens = np.where(np.repeat(spam, counts), draws[1], draws[0])
    marks = rng.choice(["", ",", ".", "!", "?"], len(tokens), p=[0.88, 0.04, 0.04, 0.02, 0.02])
    texts = np.split(np.char.add(tokens, marks), np.cumsum(counts)[:-1])
    table = pd.DataFrame({"type": np.where(spam, "spam", "ham")})
    table["text"] = [" ".join(text).capitalize() for text in texts]
    table[:rows].to_csv(path, index=False)
    table[rows:].to_csv(f"{path}.test", index=False)


MAKERS = {POLICIES.data: make_policies, MESSAGES.data: make_messages}


def make(path: Path) -> None:
    if not path.exists():
        MAKERS[path.name](path)


def peer(bench: Bench, case: Case, job: str) -> Run:
    def measure() -> Run:
        run = launch(sys.executable, HERE / "formula_peers.py", job, bench.data / case.data)
        figures = json.loads(run.output)
        # The time that the peer takes to check its model is no part of the job.
        return Run(seconds=run.seconds - figures.pop("checked"), mib=run.mib, **figures)

    return bench.peer(case, job, measure)


def compare(run: Run, name: str, other: Run) -> Row:
    row: Row = {"peer": name, "laconic s": run.seconds, "Python s": other.seconds}
    row |= {"speed ratio": other.seconds / run.seconds, "Python s, less imports": other.solve}
    row |= {"that ratio": other.solve / run.seconds}
    row |= {"laconic MiB": run.mib, "Python MiB": other.mib}
    return row | {"certified": "yes" if run.code == 0 else "**NO**"}


def formula(bench: Bench, case: Case) -> Iterator[tuple[str, Row]]:
    file = bench.data / case.data
    train = bench.program, "train", file, "-o", bench.model, "--json"
    if case == POLICIES:
        run = launch(*train, "--loss", "poisson", "--l2", "0", "--formula", TARIFF)
        check = launch(bench.program, "predict", bench.model, file, "--json", once=True)
        for name in ("glum", "statsmodels"):
            other = peer(bench, case, name)
            excess = json.loads(check.output)["deviance"] / other.objective - 1
            row = compare(run, name, other) | {"deviance over Python's, less 1": excess}
            yield "A formula on a million rows", row
        return
    run = launch(*train, "--formula", f"type ~ words(text, {2 if case == PAIRS else 1})")
    check = launch(bench.program, "predict", bench.model, f"{file}.test", "--json", once=True)
    other = peer(bench, case, case.variant or "words")
    row = compare(run, "scikit-learn", other) | {
        "accuracy": f"{json.loads(check.output)['accuracy']:.4f}"
    }
    yield "Messages to a model", row | {"Python's accuracy": other.output}
