"""Times cvxpy with Clarabel on the bisection for EF21's worst-case rate.

Usage: peer.py MU,MU,... L,L,... EPS STEP REPEATS. Prints a JSON object.

The SDP is laconic's max-margin program, built here from the recursion. The rate is a parameter, so
cvxpy compiles the problem once, and that compilation is left out of the time.
"""

import itertools
import json
import sys
import time
import warnings

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Fact = tuple[Array, Array]  # a quadratic form, and weights on the function values


def inner(a: Array, b: Array) -> Array:
    return (np.outer(a, b) + np.outer(b, a)) / 2


def facts(rounds: list[Array], mu: list[float], big_l: list[float], eps: float) -> list[Fact]:
    """Lists what is known of rounds whose rows are x, then each worker's d, g and residual."""
    n = len(mu)
    values = np.eye(n * len(rounds))
    zero, no_value = 0 * rounds[0][0], 0 * values[0]
    known = []
    for i in range(n):
        points = [(zero, zero, no_value)]
        for t, z in enumerate(rounds):
            d, g, r = z[1 + i], z[1 + n + i], z[1 + 2 * n + i]
            known.append((eps * inner(g - d, g - d) - inner(r, r), no_value))
            points.append((z[0], g, values[t * n + i]))
        for (xa, ga, fa), (xb, gb, fb) in itertools.permutations(points, 2):
            dx, dg = xa - xb, ga - gb
            curve = inner(dg, dg) + mu[i] * big_l[i] * inner(dx, dx) - 2 * mu[i] * inner(dg, dx)
            known.append((-inner(gb, dx) - curve / (2 * (big_l[i] - mu[i])), fa - fb))
    return known


def program(
    mu: list[float], big_l: list[float], eps: float, step: float
) -> tuple[cp.Problem, cp.Parameter]:
    n = len(mu)
    k = 1 + 3 * n
    basis = np.eye(k + 2 * n)
    now = basis[:k]
    d_next = now[1 + n : 1 + 2 * n] - now[1 + 2 * n :]
    later = np.vstack([now[0] - step * d_next.mean(axis=0), d_next, basis[k:]])

    def weigh(known: list[Fact]) -> tuple[cp.Variable, cp.Expression, cp.Expression]:
        weights = cp.Variable(len(known))
        forms = np.array([form.ravel() for form, _ in known]).T
        values = np.array([value for _, value in known]).T
        return weights, cp.reshape(forms @ weights, known[0][0].shape, "C"), values @ weights

    lam, form1, values1 = weigh(facts([np.eye(k)], mu, big_l, eps))
    nu, form2, values2 = weigh(facts([now, later], mu, big_l, eps))
    rho, t = cp.Parameter(nonneg=True), cp.Variable()
    quadratic, p = cp.Variable((k, k), symmetric=True), cp.Variable(n)
    s1 = quadratic - form1
    s2 = rho * (now.T @ quadratic @ now) - later.T @ quadratic @ later - form2
    diagonal = cp.hstack([p - values1, cp.hstack([rho * p, -p]) - values2, lam, nu])
    constraints = [
        s1 >> t * np.eye(k),
        s2 >> t * np.eye(k + 2 * n),
        diagonal >= t,
        cp.trace(s1) + cp.trace(s2) + cp.sum(diagonal) == 1,
    ]
    return cp.Problem(cp.Maximize(t), constraints), rho


def bisect(problem: cp.Problem, rho: cp.Parameter) -> float:
    low, high = 0.0, 4.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        rho.value = middle
        try:
            certified = problem.solve(solver=cp.CLARABEL, max_threads=1) > 0
        except cp.SolverError:
            certified = False
        low, high = (low, middle) if certified else (middle, high)
    return high


def main() -> None:
    warnings.simplefilter("ignore")
    mu, big_l = ([float(x) for x in text.split(",")] for text in sys.argv[1:3])
    problem, rho = program(mu, big_l, float(sys.argv[3]), float(sys.argv[4]))
    rho.value = 1.0
    problem.solve(solver=cp.CLARABEL, max_threads=1)
    seconds, rate = [], 0.0
    for _ in range(int(sys.argv[5])):
        start = time.perf_counter()
        rate = bisect(problem, rho)
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(seconds), "rate": rate, "version": cp.__version__}))


if __name__ == "__main__":
    main()
