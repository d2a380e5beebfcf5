"""Arranges a matrix's rows so that every fold of a cross-validation is a list of whole parts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from laconic._base import Path
from laconic._matrix import Indices


class Folds:
    """The splits of a cross-validation.

    A part holds the rows that each split treats alike: K folds have K parts. The child keeps one
    copy of each part, whichever splits it serves.
    """

    def __init__(self, splits: Iterable[tuple[ArrayLike, ArrayLike]], rows: int) -> None:
        every = np.arange(rows)
        self.splits: list[tuple[Indices, Indices]] = []
        for train, test in splits:
            if np.size(train) == 0 or np.size(test) == 0:
                raise ValueError("cv gave a split with no rows to train on, or none to test on")
            self.splits.append((every[np.asarray(train)], every[np.asarray(test)]))
        if not self.splits:
            raise ValueError("cv gave no splits")
        part = np.zeros(rows, np.intp)
        for chosen in (side for split in self.splits for side in split):
            times = np.bincount(chosen, minlength=rows)
            if times.max() > 1:
                raise ValueError(
                    "cv lists a row twice in one fold; give it a sample_weight instead"
                )
            # Divide each part into the rows that were chosen and the rest, and number them anew.
            part = 2 * part + times
            part = (np.cumsum(np.bincount(part) > 0) - 1)[part]
        self._part = part
        self.order = np.argsort(part, kind="stable")
        self.parts: list[Indices] = np.split(self.order, np.cumsum(np.bincount(part))[:-1])

    def arrange(self, values: NDArray[Any] | None) -> Any:
        """Put a value for each row in the order of the parts."""
        return None if values is None else values[self.order]

    def path(self, split: int, penalties: Path) -> Path:
        """Return the request for a path on one split."""
        train, test = (np.flatnonzero(np.bincount(self._part[s])) for s in self.splits[split])
        return {**penalties, "train": train.tolist(), "test": test.tolist()}
