"""The child processes: forks, threads, Ctrl-C, faults and memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import laconic

# This prints a line once it has begun, and would then go on for minutes.
LONG_FIT = """
import laconic, numpy as np
random = np.random.default_rng(0)
X, y = random.normal(size=(3000, 300)), random.integers(2, size=3000)
def fit():
    laconic.LogisticRegressionCV(Cs=20, cv=1000, n_jobs=1, verbose=1).fit(X, y)
"""


def fit(cost):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 12))  # large enough to pass through the shared memory
    return laconic.LogisticRegression(C=cost, tol=1e-9).fit(X, X[:, 0] > X[:, 1] ** 2).coef_


def children(pid=None):
    return [p for p in psutil.Process(pid).children() if p.name() == "laconic-bridge"]


def python(code, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], text=True, **pipes, **options)


def assert_ends(process):
    deadline = time.monotonic() + 20
    try:
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "a child was left behind"
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass


def test_threads_get_their_own_answers():
    costs = [0.001, 0.1, 10] * 4
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(fit, costs)), [fit(cost) for cost in costs], atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_can_fit_while_a_thread_of_its_parent_does():
    want, stop = fit(1), threading.Event()

    def keep_fitting():
        while not stop.is_set():
            assert_allclose(fit(1), want)

    with ThreadPoolExecutor(1) as threads:
        busy = threads.submit(keep_fitting)
        try:
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert_allclose(pool.map_async(fit, [1] * 4).get(60), [want] * 4)
        finally:
            stop.set()
    busy.result()


def test_a_pipeline_in_a_parallel_grid_search(rows):
    X, targets, _ = rows
    pipeline = make_pipeline(StandardScaler(), laconic.LinearSVC())
    grid = {"linearsvc__C": [1e-4, 1], "linearsvc__loss": ["hinge", "squared_hinge"]}
    alone, shared = (GridSearchCV(pipeline, grid, n_jobs=n).fit(X, targets["two"]) for n in (1, 2))
    assert_allclose(shared.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])
    stored = pickle.dumps(shared)
    assert b"laconic._" not in stored
    assert pickle.loads(stored).score(X, targets["two"]) == alone.score(X, targets["two"]) > 0.7


def test_an_idle_child_that_died_is_replaced():
    want = fit(1)
    for child in children():
        child.kill()
        assert_ends(child)
    assert_allclose(fit(1), want)


@pytest.mark.parametrize(
    ("victim", "sent", "caught"),
    [
        ("group", signal.SIGINT, "KeyboardInterrupt"),
        ("child", signal.SIGKILL, "BridgeError"),
        ("child", signal.SIGABRT, "BridgeError"),
    ],
)
def test_the_interpreter_survives_a_fit_that_is_cut_short(victim, sent, caught):
    rest = """
import psutil, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    fit()
except BaseException as error:
    print(type(error).__name__, len(psutil.Process().children()))
print(laconic.Ridge().fit(X, y).gap_ <= 1e-4)
"""
    with python(LONG_FIT + rest, start_new_session=True) as process:
        try:
            assert process.stdout.readline().startswith("laconic:")
            if victim == "group":
                os.killpg(process.pid, sent)
            else:
                children(process.pid)[0].send_signal(sent)
            output, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (output.splitlines()[-2:], errors) == ([f"{caught} 0", "True"], "")


def test_a_child_ends_with_an_interpreter_that_is_killed():
    with python(LONG_FIT + "fit()") as process:
        process.stdout.readline()
        (child,) = children(process.pid)
        process.kill()
    assert_ends(child)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset a peak of memory")
@pytest.mark.parametrize(
    "make",
    [
        "X",
        "np.asfortranarray(X)",
        "X.astype(np.float32)",
        "spread(X)",
        "spread(X).tocsc()",
        "pd.DataFrame(X).astype({0: np.float32})",
    ],
)
def test_a_fit_makes_one_copy_of_the_matrix(make):
    code = f"""
import re, laconic, numpy as np, pandas as pd, psutil, scipy.sparse as sp
def peak(pid):
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{{pid}}/status").read())[1])
def spread(X):
    columns = np.tile(np.arange(0, 300, 3, np.int32), len(X))
    return sp.csr_array((X.ravel(), columns, np.arange(0, X.size + 1, 100, np.int32)))
X = np.random.default_rng(0).random((200_000, 100))
y = X[:, 0] + X[:, 1] * X[:, 2]
laconic.Ridge().fit(X[:20_000], y[:20_000])
X = {make}
size = X.nnz * 12 if sp.issparse(X) else X.size * (4 if "{make}".startswith("X.") else 8)
pids = ["self", psutil.Process().children()[0].pid]
for pid in pids:
    open(f"/proc/{{pid}}/clear_refs", "w").write("5")
before = sum(map(peak, pids))
laconic.Ridge(alpha=1e4).fit(X, y)
print((sum(map(peak, pids)) - before) / size)
"""
    with python(code) as process:
        output, errors = process.communicate()
    assert errors == ""
    assert 0.5 < float(output) < 1.5
