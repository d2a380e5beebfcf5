"""Checks an estimator's input as scikit-learn does, but without copying the matrix.

scikit-learn's own checks take longer than a small fit, so input that would plainly pass them goes
round them. The child looks for NaN and infinity in the matrix while it packs it.
"""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from laconic._matrix import Matrix, is_frame

Floats = NDArray[np.float64]
Labels = NDArray[Any]

SPARSE_FORMATS = ("csr", "csc")
_PLAIN_TYPES = (np.ndarray, sp.csr_array, sp.csr_matrix, sp.csc_array, sp.csc_matrix)


def is_plain(X: Matrix) -> bool:
    """Report whether X is a matrix of numbers that needs no conversion."""
    return type(X) in _PLAIN_TYPES and X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape


def _is_plain_vector(values: object) -> bool:
    if type(values) is not np.ndarray or values.ndim != 1:
        return False
    return (
        bool(np.isfinite(values).all()) if values.dtype.kind == "f" else values.dtype.kind in "iub"
    )


def check_data(
    estimator: BaseEstimator, X: Matrix, y: ArrayLike, *, numeric: bool, multiple: bool = False
) -> tuple[Matrix, Labels]:
    """Check X and y, and record the features of X in the estimator. A frame stays a frame.

    y holds numbers if numeric is set, and may have several columns if multiple is.
    """
    labels: Any = y
    if not _is_plain_vector(y):
        labels = validate_data(estimator, y=y, y_numeric=numeric, multi_output=multiple)
        if sp.issparse(labels):
            raise ValueError("y must be dense, not a sparse matrix")
    if is_plain(X):
        estimator.n_features_in_ = X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    elif is_frame(X) and 0 not in X.shape:
        validate_data(estimator, X, skip_check_array=True)
    else:
        X = validate_data(estimator, X, accept_sparse=SPARSE_FORMATS, ensure_all_finite=False)
    if X.shape[0] != len(labels):
        check_consistent_length(X, labels)
    return X, np.asarray(labels, np.float64) if numeric else labels


def check_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    """Return the rows' weights as an array, or None if there are none."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    if not _is_plain_vector(sample_weight):
        sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    weight = np.asarray(sample_weight, np.float64)
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weight.shape}, and X has {rows} rows")
    if weight.min() < 0:
        raise ValueError(f"row {weight.argmin()} has the negative sample_weight {weight.min()}")
    if not weight.any():
        raise ValueError("every sample_weight is zero; at least one must be positive")
    return weight


def number_classes(y: Labels) -> tuple[Labels, NDArray[np.intp]]:
    """Return the sorted classes, and the position of each label among them."""
    if y.dtype.kind not in "iubf":
        check_classification_targets(y)
    ordered = np.sort(y) if y.dtype.kind != "O" else np.array(sorted(set(y)), object)
    classes = ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))]
    if y.dtype.kind == "f" and (classes != np.trunc(classes)).any():
        check_classification_targets(y)
    if len(classes) == 1:
        raise ValueError(f"only one class, {classes[0]}: a classifier needs rows of two or more")
    if len(classes) == 2:
        return classes, (y == classes[1]).astype(np.intp)
    return classes, classes.searchsorted(y)


def weigh_classes(
    class_weight: object, classes: Labels, y: Labels, weight: Floats | None
) -> Floats | None:
    """Return the weight of each class, or None if class_weight is."""
    if class_weight is None:
        return None
    with np.errstate(divide="ignore"):
        weights: Floats = compute_class_weight(
            class_weight, classes=classes, y=y, sample_weight=weight
        )
    if not (weights >= 0).all():
        raise ValueError(f"class_weight must not be negative, but is {class_weight}")
    return weights


def multiply(weight: Floats | None, factor: Floats) -> Floats:
    """Multiply the rows' weights, which are all 1 if they are None."""
    return factor if weight is None else weight * factor


def require_each_class(
    classes: Labels, codes: NDArray[np.intp], weight: Floats | None, where: str = ""
) -> None:
    """Refuse rows in which some class has no weight, since its intercept then has no optimum."""
    present = np.bincount(codes, weight, len(classes)) > 0
    if not present.all():
        raise ValueError(
            f"the class {classes[present.argmin()]} has no row with a positive weight{where}: "
            "remove its rows, or give it more"
        )
