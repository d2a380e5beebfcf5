"""Each estimator gives the model of its namesake in scikit-learn, in the same attributes."""

import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import laconic

# These describe the route to the optimum.
OWN = {"n_iter_", "solver_", "dual_gap_"}
SAGA = {"solver": "saga"}
# With an intercept, LIBLINEAR solves another problem.
PLAIN = {"fit_intercept": False}
CASES = [
    ("LogisticRegression", "two", {}),
    ("LogisticRegression", "three", {"C": 0.1, "class_weight": "balanced"}),
    ("LogisticRegression", "two", {"C": 3, "class_weight": {"no": 4}} | PLAIN),
    ("LogisticRegression", "two", {"C": 0.1, "l1_ratio": 1} | SAGA),
    ("LogisticRegression", "three", {"C": 0.2, "l1_ratio": 0.3} | SAGA),
    ("LogisticRegression", "two", {"C": 0.1, "penalty": "l1", "l1_ratio": 1} | SAGA),
    ("LinearSVC", "two", {"C": 0.3, "class_weight": "balanced"} | PLAIN),
    ("LinearSVC", "three", {"loss": "hinge"} | PLAIN),
    ("LinearSVC", "three", {"class_weight": {-5: 3, 15: 0.5}} | PLAIN),
    ("LinearSVC", "two", {"penalty": "l1", "C": 0.05} | PLAIN),
    ("LinearSVR", "number", {"C": 0.1} | PLAIN),
    ("LinearSVR", "number", {"loss": "squared_epsilon_insensitive", "epsilon": 0.4} | PLAIN),
    ("Ridge", "number", {"alpha": 30}),
    ("Ridge", "column", {}),
    ("Ridge", "column", PLAIN),
    ("Ridge", "columns", {"alpha": np.array([1.0, 90])}),
    ("Lasso", "number", {"alpha": 0.1}),
    ("Lasso", "column", {"alpha": 0.1}),
    ("Lasso", "columns", {"alpha": 0.2} | PLAIN),
    ("ElasticNet", "columns", {"alpha": 0.2, "l1_ratio": 0.3}),
    ("PoissonRegressor", "count", {"alpha": 0.3}),
    ("GammaRegressor", "positive", {"alpha": 0.3}),
    ("TweedieRegressor", "number", {}),
    ("TweedieRegressor", "count", {"power": 1.4, "alpha": 0.1}),
    ("TweedieRegressor", "count", {"power": 1, "link": "log"} | PLAIN),
    ("TweedieRegressor", "positive", {"power": 2}),
    ("LassoCV", "number", {"alphas": 12}),
    ("LassoCV", "number", {"alphas": [0.01, 1, 0.1], "cv": TimeSeriesSplit(3)} | PLAIN),
    ("ElasticNetCV", "number", {"alphas": 5, "l1_ratio": [0.2, 0.9], "eps": 0.01}),
    ("ElasticNetCV", "number", {"alphas": 5, "cv": ShuffleSplit(4, random_state=0)}),
    ("LogisticRegressionCV", "two", {"Cs": 4}),
    ("LogisticRegressionCV", "three", {"Cs": [1, 0.01], "class_weight": "balanced"}),
    ("LogisticRegressionCV", "two", {"Cs": [0.01, 1], "scoring": "roc_auc"} | PLAIN),
    (
        "LogisticRegressionCV",
        "three",
        {"Cs": 3, "scoring": "neg_log_loss", "use_legacy_attributes": False},
    ),
    (
        "LogisticRegressionCV",
        "two",
        {"Cs": [0.2, 1, 5], "l1_ratios": [0.1, 0.9], "cv": KFold(2), "scoring": "neg_log_loss"}
        | SAGA,
    ),
]


def tight(estimator, tol):
    settings = {"tol": tol, "max_iter": 1_000_000}
    return estimator.set_params(**{k: settings[k] for k in settings if hasattr(estimator, k)})


def namesake(ours, X, y, **fit):
    name = type(ours).__name__
    theirs = (getattr(linear_model, name, None) or getattr(svm, name))(**ours.get_params())
    with warnings.catch_warnings(action="ignore"):
        return tight(theirs, 1e-10).fit(X, y, **fit)


def assert_alike(ours, theirs, name):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), name
        for key in theirs:
            assert_alike(ours[key], theirs[key], name)
        return
    assert np.shape(ours) == np.shape(theirs), name
    if np.asarray(theirs).dtype.kind == "f":
        assert_allclose(ours, theirs, rtol=2e-4, atol=2e-4, err_msg=name)
    else:
        assert np.array_equal(ours, theirs), name


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "target", "params"), CASES)
def test_the_model_is_the_namesake_s(rows, name, target, params, weighted):
    X, targets, weight = rows
    y, weight = targets[target], weight if weighted else None
    ours = tight(getattr(laconic, name)(**params), 1e-10).fit(X, y, sample_weight=weight)
    theirs = namesake(ours, X, y, sample_weight=weight)
    assert 0 <= ours.gap_ <= 1e-10
    for attribute, value in vars(theirs).items():
        if attribute in OWN:
            assert value is None or np.shape(getattr(ours, attribute)) == np.shape(value)
        elif attribute.endswith("_") and not attribute.startswith("_"):
            assert_alike(getattr(ours, attribute), value, attribute)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(theirs, method):
            assert_alike(getattr(ours, method)(X), getattr(theirs, method)(X), method)
    assert_alike(ours.score(X, y), theirs.score(X, y), "score")


def test_the_svms_intercept_is_that_of_the_kernel_machines(rows):
    X, targets, _ = rows
    for ours, theirs, y in (
        (laconic.LinearSVC(loss="hinge", C=0.5), svm.SVC(C=0.5), targets["two"]),
        (laconic.LinearSVR(epsilon=0.2), svm.SVR(epsilon=0.2), targets["number"] + 100),
    ):
        ours.set_params(tol=1e-10).fit(X, y)
        theirs.set_params(kernel="linear", tol=1e-9).fit(X, y)
        assert_allclose(np.ravel(ours.coef_), theirs.coef_[0], atol=1e-4)
        assert_alike(ours.intercept_, theirs.intercept_, "intercept_")


@pytest.mark.filterwarnings("ignore:.*no gap can be proved")
@pytest.mark.parametrize("alpha", [0, 0.02, 1])
def test_quantile_regression_reaches_the_optimum_of_the_linear_program(rows, alpha):
    X, targets, weight = rows
    y = targets["number"]
    ours = laconic.QuantileRegressor(quantile=0.8, alpha=alpha).fit(X, y, weight)
    own, least = (
        mean_pinball_loss(y, model.predict(X), alpha=0.8, sample_weight=weight)
        + alpha * np.abs(model.coef_).sum()
        for model in (ours, namesake(ours, X, y, sample_weight=weight))
    )
    assert own / least - 1 <= min(ours.gap_, 1e-4) + 1e-12


@pytest.mark.parametrize("tol", [1e-1, 1e-2, 1e-4])
def test_the_gap_bounds_the_error(rows, tol):
    X, targets, _ = rows
    y = targets["three"]
    ours = laconic.LogisticRegression(C=5, tol=tol).fit(X, y)
    own, least = (
        5 * log_loss(y, model.predict_proba(X), normalize=False) + np.sum(model.coef_**2) / 2
        for model in (ours, namesake(ours, X, y))
    )
    assert own / least - 1 <= ours.gap_ <= tol


def test_a_fit_with_no_proof_warns(rows):
    X, targets, _ = rows
    for ours, target, reason in (
        (laconic.LogisticRegression(C=np.inf), "three", "no penalty"),
        (laconic.LogisticRegression(penalty=None), "two", "no penalty"),
        (laconic.Ridge(alpha=0), "number", "no penalty"),
        (laconic.LogisticRegressionCV(Cs=3, refit=False), "two", "refit=False"),
    ):
        with pytest.warns(ConvergenceWarning, match=reason):
            tight(ours, 1e-10).fit(X, targets[target])
        assert ours.gap_ == np.inf
        assert_alike(ours.coef_, namesake(ours, X, targets[target]).coef_, "coef_")
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert laconic.LogisticRegression(max_iter=1).fit(X, targets["two"]).gap_ > 1e-4
    with pytest.warns(ConvergenceWarning, match="no optimum"):
        laconic.LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)


def test_collinear_columns_with_no_penalty_predict_alike(rows):
    X, targets, _ = rows
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.ones(len(X))])
    for ours, target, method in (
        (laconic.LogisticRegression(C=np.inf), "three", "predict_proba"),
        (laconic.PoissonRegressor(alpha=0), "count", "predict"),
    ):
        with pytest.warns(ConvergenceWarning, match="no penalty"):
            ours.fit(X, targets[target])
        theirs = namesake(ours, X, targets[target])
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "word"),
    [
        (laconic.Lasso(positive=True), "positive"),
        (laconic.Ridge(positive=True), "positive"),
        (laconic.ElasticNetCV(positive=True), "positive"),
        (laconic.LinearSVC(multi_class="crammer_singer"), "multi_class"),
        (laconic.LinearSVC(intercept_scaling=10), "intercept_scaling"),
        (laconic.LinearSVR(epsilon=-1), "epsilon"),
        (laconic.TweedieRegressor(power=3), "power"),
        (laconic.TweedieRegressor(link="log"), "link"),
        (laconic.QuantileRegressor(solver_options={"maxiter": 1}), "solver_options"),
        (laconic.Lasso(tol=0), "tol"),
        (laconic.Lasso(alpha=-1), "alpha"),
        (laconic.Ridge(alpha=np.array([np.nan])), "alpha"),
        (laconic.LogisticRegression(solver="adam"), "solver"),
        (laconic.LogisticRegression(penalty="l2", l1_ratio=0.5), "l1_ratio"),
        (laconic.LogisticRegressionCV(Cs=[1, -1]), "Cs"),
        (laconic.ElasticNetCV(l1_ratio=0), "l1_ratio"),
        (laconic.LassoCV(cv=[([0, 0, 1], [2])]), "twice"),
    ],
)
def test_what_cannot_be_honoured_is_refused(rows, estimator, word):
    X, targets, _ = rows
    with pytest.raises(ValueError, match=word):
        estimator.fit(X, targets["three"] + 10)


def test_a_warm_start_is_sooner(rows):
    X, targets, _ = rows
    model = laconic.LogisticRegression(warm_start=True, tol=1e-8)
    for y in (targets["three"], targets["two"]):
        cold = model.fit(X, y).n_iter_[0]
        assert model.fit(X, y).n_iter_[0] < cold


def test_groups_reach_the_splitter(rows):
    X, targets, _ = rows
    groups = np.arange(len(X)) % 7
    ours = laconic.LassoCV(cv=GroupKFold(3), alphas=5, tol=1e-10)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.fit(X, targets["number"], groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        ours.fit(X, targets["number"], groups=groups)
        theirs = namesake(ours, X, targets["number"], groups=groups)
        logistic = laconic.LogisticRegressionCV(cv=GroupKFold(3), Cs=3)
        logistic.fit(X, targets["two"], groups=groups)
    assert_alike(ours.mse_path_, theirs.mse_path_, "mse_path_")
    assert logistic.scores_["yes"].shape == (3, 3)


def test_verbose_shows_the_gap(rows, capsys):
    X, targets, _ = rows
    model = laconic.LogisticRegression(verbose=1).fit(X, targets["two"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) > 1 and f"gap {model.gap_:.1e}" in lines[-1]
    clone(model).set_params(verbose=0).fit(X, targets["two"])
    assert capsys.readouterr().out == ""
