"""Every kind of matrix gives the same model, and bad input a ValueError."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import laconic


def long_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(X):
    """Return CSR rows that run backwards, and that hold each value as two halves."""
    mirror = sp.csr_array(X[:, ::-1])
    arrays = mirror.data.repeat(2) / 2, (X.shape[1] - 1 - mirror.indices).repeat(2)
    return sp.csr_array((*arrays, mirror.indptr * 2), X.shape)


def mixed_frame(X):
    return pd.DataFrame(X).add_prefix("x").astype({"x0": "float32", "x1": "Float64"})


KINDS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "big-endian": lambda X: X.astype(">f8"),
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "csr float32": lambda X: sp.csr_array(X.astype(np.float32)),
    "csr int64": lambda X: long_indices(sp.csr_array(X)),
    "csc int64": lambda X: long_indices(sp.csc_matrix(X)),
    "untidy csr": untidy,
    "pandas": mixed_frame,
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(laconic._matrix, "WHOLE_VALUES", 500)


# The tall matrix takes every slot, and a row of the wide one fits none.
@pytest.fixture(scope="module", params=[(40, 5), (80_000, 20), (6, 400_000)], ids=str)
def problem(request):
    random = np.random.default_rng(1)
    X = random.normal(size=request.param).astype(np.float32).astype(np.float64)
    X[random.random(X.shape) < 0.65] = 0
    y = X[:, :3].sum(axis=1) + random.normal(size=len(X))
    # Ridge regression with no intercept has a closed form.
    if len(X) > X.shape[1]:
        return X, y, np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)
    return X, y, X.T @ np.linalg.solve(X @ X.T + np.eye(len(X)), y)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_matrix_gives_the_closed_form(problem, kind):
    X, y, want = problem
    if X.shape[1] > 1000 and kind in ("pandas", "polars"):
        X = X[:, :50]
        want = X.T @ np.linalg.solve(X @ X.T + np.eye(len(X)), y)
    given = KINDS[kind](X)
    model = laconic.Ridge(fit_intercept=False, tol=1e-10).fit(given, y)
    # The objective exceeds its least value by at least the squared distance from the optimum.
    least = np.sum((y - X @ want) ** 2) + np.sum(want**2)
    assert np.sum((model.coef_ - want) ** 2) <= 1e-10 * least
    assert_allclose(model.predict(given), X @ model.coef_, atol=1e-12)
    assert hasattr(model, "feature_names_in_") == (kind in ("pandas", "polars"))


@pytest.mark.parametrize("kind", KINDS)
def test_cross_validation_takes_every_kind(rows, kind):
    X, targets, _ = rows
    X = X.astype(np.float32).astype(np.float64)
    for model, y in (
        (laconic.LassoCV(alphas=4), targets["number"]),
        (laconic.LogisticRegressionCV(Cs=3, scoring="f1_macro"), targets["three"]),
    ):
        want = model.set_params(tol=1e-10).fit(X, y).coef_
        assert_allclose(model.fit(KINDS[kind](X), y).coef_, want, atol=1e-4)


def test_whole_numbers_and_series(rows):
    X, targets, weight = rows
    counts = (X > 0).astype(np.uint8)
    want = laconic.LogisticRegression().fit(counts.astype(float), targets["two"], weight).coef_
    for given, series in ((counts, pd.Series), (counts > 0, pl.Series), (counts.tolist(), list)):
        model = laconic.LogisticRegression().fit(given, series(targets["two"]), series(weight))
        assert_allclose(model.coef_, want)
        assert list(model.classes_) == ["no", "yes"]


@pytest.mark.parametrize("kind", ["fortran", "csr", "csc", "pandas", "polars"])
def test_a_nan_is_named_by_row_and_column(kind):
    X = np.ones((150_000, 16))
    X[140_001, 3] = np.nan
    with pytest.raises(ValueError, match="row 140001 has the value NaN in column 3"):
        laconic.Ridge().fit(KINDS[kind](X), np.arange(len(X)))
    model = laconic.Lasso(alpha=9).fit(KINDS[kind](X[:3]), [1, 2, 4])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(KINDS[kind](X[140_000:]))


def test_bad_input_is_refused_and_the_next_fit_works(rows):
    X, targets, weight = rows
    y = targets["two"]
    broken = sp.csr_array(X)
    broken.indices[7] = 99
    for arguments, message in (
        ((broken, y), "row 1 has a value in column 99"),
        ((X, y[1:]), "inconsistent"),
        ((X, np.full(len(X), "cat")), "only one class, cat"),
        ((X, targets["number"]), "continuous"),
        ((X, y, -weight), "negative"),
        ((X, y, weight * (y == "yes")), "the class no has no row"),
        ((pd.DataFrame({"a": y}), y), "could not convert"),
    ):
        with pytest.raises(ValueError, match=message):
            laconic.LogisticRegression().fit(*arguments)
    with pytest.raises(ValueError, match="y must be 0 or more"):
        laconic.PoissonRegressor().fit(X, targets["number"])
    assert laconic.LogisticRegression().fit(X, y).gap_ <= 1e-4
