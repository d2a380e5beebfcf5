"""Sends a matrix to a child in pieces, so that the child's copy is the only whole one."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array

from laconic._bridge import SLOT_BYTES, Bridge

# An array, a sparse matrix or a data frame. Their libraries share no type.
Matrix = Any
Indices = NDArray[np.intp]

# Rows that must be converted or gathered first are taken in slabs. Each slab of a CSC matrix costs
# a pass over all of it, so there are few; a matrix of up to WHOLE_VALUES is a single one.
SLABS, WHOLE_VALUES = 12, 3 << 20
# A piece leaves room in its slot for a last row start, and for aligning its arrays.
PIECE_BYTES = SLOT_BYTES - 64


def is_frame(X: Matrix) -> bool:
    """Report whether X is a pandas or Polars data frame."""
    return hasattr(X, "columns") and hasattr(X, "dtypes") and hasattr(X, "to_numpy")


def default_threads() -> int:
    """Return the limit that joblib sets on the threads in each of its workers, or 0 for none."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else 0


def send(
    bridge: Bridge, X: Matrix, threads: int = 0, parts: Sequence[Indices] | None = None
) -> None:
    """Send all the rows of X or, part after part, those that parts lists."""
    shape = {"cols": X.shape[1], "parts": len(parts) if parts else 1}
    bridge.post({"begin": shape | {"threads": threads or default_threads()}})
    for part, rows in enumerate(parts) if parts else [(0, None)]:
        for slab in _slabs(X, rows):
            single = bool(slab.dtype == np.float32)
            piece = {"part": part, "single": single}
            if isinstance(slab, np.ndarray):
                _send_dense(bridge, piece, slab, np.float32 if single else np.float64)
            else:
                _send_csr(bridge, piece, slab, np.float32 if single else np.float64)


def _slabs(X: Matrix, rows: Indices | None) -> Iterator[Matrix]:
    """Yield the given rows of X, or all of them, as arrays or CSR matrices."""
    if rows is None and (isinstance(X, np.ndarray) or (sp.issparse(X) and X.format == "csr")):
        yield X
        return
    total = X.shape[0]
    values = X.nnz if sp.issparse(X) else total * X.shape[1]
    step = total if values <= WHOLE_VALUES else -(-total // SLABS)
    for start in range(0, total if rows is None else len(rows), step):
        if rows is not None:
            slab = X[rows[start : start + step]]
        elif step >= total:
            slab = X
        else:
            slab = (X.iloc if hasattr(X, "iloc") else X)[start : start + step]
        if is_frame(slab):
            slab = check_array(slab, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        if sp.issparse(slab):
            slab = slab.tocsr()
        yield slab


def _send_dense(bridge: Bridge, piece: dict[str, int], X: NDArray[Any], value: type) -> None:
    step = max(1, PIECE_BYTES // (X.shape[1] * np.dtype(value).itemsize))
    for start in range(0, len(X), step):
        rows = X[start : start + step]
        bridge.post_piece(piece | {"rows": len(rows)}, [(rows, value)])


def _send_csr(bridge: Bridge, piece: dict[str, int], X: Matrix, value: type) -> None:
    starts, total = X.indptr, X.shape[0]
    long = not (starts.dtype == X.indices.dtype == np.int32)
    index = np.dtype(np.int64 if long else np.int32)
    # The bytes that come before each row.
    before = starts * np.int64(index.itemsize + np.dtype(value).itemsize)
    before += np.arange(0, len(starts) * index.itemsize, index.itemsize)
    first = 0
    while first < total:
        end = max(first + 1, int(before.searchsorted(before[first] + PIECE_BYTES, "right")) - 1)
        at = slice(starts[first], starts[end])
        bridge.post_piece(
            piece | {"rows": end - first, "long": long},
            [(starts[first : end + 1], index), (X.indices[at], index), (X.data[at], value)],
        )
        first = end
