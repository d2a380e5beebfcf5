"""scikit-learn's own checks of an estimator, with no expected failures."""

import inspect

import pytest
from sklearn import linear_model, svm
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import laconic

NAMES = [name for name in laconic.__all__ if hasattr(getattr(laconic, name), "fit")]


def test_there_are_thirteen_estimators():
    assert len(NAMES) == 13


# Some checks fit targets that leave no loss, where no relative gap exists.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    estimator = getattr(laconic, name)()
    results = check_estimator(estimator, on_fail=None)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 50 and not failures
    check_dataframe_column_names_consistency(name, estimator)


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_of_the_namesake_is_known(name):
    from laconic._base import HONOURED, REASONS, ROUTES

    ours, theirs = getattr(laconic, name), getattr(linear_model, name, None) or getattr(svm, name)
    assert ours().get_params() == theirs().get_params()
    assert ours().get_params().keys() <= HONOURED | ROUTES | REASONS.keys()
    assert "sklearn" not in inspect.getfile(ours.fit)
