"""Trains from tables and files as the command does, and uses the models that it writes."""

import csv
import json
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from laconic import _bridge, _command, _matrix
from laconic._base import show_progress
from laconic._inputs import SPARSE_FORMATS, Floats, Labels
from laconic._summary import Summary

FilePath = str | os.PathLike[str]
# A path, a list of paths, or a pandas or Polars frame or an Arrow table.
Data = Any


def _is_table(data: object) -> bool:
    return _matrix.is_frame(data) or hasattr(data, "column_names")


def _is_files(data: object) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike)


def _storable(column: Any) -> Any:
    """Return a pandas column in a form that Parquet can hold, and that means the same."""
    import pandas as pd

    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    # pandas.cut gives intervals, and a spreadsheet may give numbers among text.
    kind = pd.api.types.infer_dtype(column.cat.categories if is_category else column)
    if kind in ("interval", "period", "mixed", "mixed-integer") and (
        is_category or column.map(pd.api.types.is_scalar).all()
    ):
        return column.astype(object).map(str, na_action="ignore").astype("string")
    return column


def _write_parquet(table: Data, path: str) -> None:
    if hasattr(table, "write_parquet"):
        table.write_parquet(path, compression="uncompressed")
    elif hasattr(table, "to_parquet"):
        table = table.rename(columns=str)
        for at, dtype in enumerate(table.dtypes):
            if dtype.kind == "O":
                table.isetitem(at, _storable(table.iloc[:, at]))
        table.to_parquet(path, index=False, compression=None)
    else:
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, path, compression=None)


class _Scratch:
    """A private temporary folder, through which frames and models reach the command."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        # What messages call each file.
        self.names: dict[str, str] = {}

    def path(self, name: str, extension: str) -> str:
        path = os.path.join(self._folder, f"{len(self.names)}.{extension}")
        self.names[path] = name
        return path

    def place(self, value: object, name: str) -> object:
        """Return the path of a file that holds a frame or a model, or any other value as it is."""
        if isinstance(value, Model):
            Path(path := self.path(name, "model")).write_bytes(value._content)
        elif _is_table(value):
            _write_parquet(value, path := self.path(name, "parquet"))
        else:
            return value
        return path

    def paths(self, data: Data) -> list[str]:
        """Return the files that hold some data."""
        if _is_table(data):
            return [str(self.place(data, "the frame"))]
        if not _is_files(data):
            raise ValueError(
                f"the data must be a frame, a path or a list of paths, not {type(data).__name__}; "
                "the estimators, such as laconic.LogisticRegression, fit arrays"
            )
        paths = [os.fsdecode(p) for p in (data if isinstance(data, list | tuple) else [data])]
        # The command would take these for flags, or for standard input.
        return [os.path.join(".", path) if path.startswith("-") else path for path in paths]


@contextmanager
def _scratch() -> Iterator[_Scratch]:
    with tempfile.TemporaryDirectory(prefix="laconic-") as folder:
        yield _Scratch(folder)


class Model:
    """A trained model, from `train`, `tune` or `load`.

    Attributes
    ----------
    info : dict
        What the command printed with --json, such as "status", "objective" and "test".
    notices : list of str
        What training said of the data, such as a column that it left out.
    """

    def __init__(self, content: bytes, info: dict[str, Any], notices: Sequence[str] = ()) -> None:
        self._content, self.info, self.notices = content, info, list(notices)

    def __repr__(self) -> str:
        facts = ", ".join(f"{key}={self.info.get(key)!r}" for key in ("loss", "features", "gap"))
        return f"<laconic.Model {facts}>"

    @property
    def gap_(self) -> float:
        """The proved bound on (P - P*) / P*, or infinity if there is none."""
        gap = self.info.get("gap")
        return np.inf if gap is None else float(gap)

    @property
    def classes_(self) -> Labels:
        """A classifier's classes, in order: numbers or booleans if all are spelt so, or text."""
        if "classes" not in self.info:
            raise AttributeError("a regression has no classes")
        names = self.info["classes"]
        try:
            values = [json.loads(name) for name in names]
        except ValueError:
            return np.array(names, object)
        spelt = [json.dumps(value) for value in values] == names
        if spelt and {type(value) for value in values} in ({int}, {float}, {bool}):
            return np.array(values)
        return np.array(names, object)

    def predict(self, data: Data, **options: Any) -> Labels:
        """Return each row's class, or its predicted value.

        data is a frame, a path or a list of paths, whose columns are matched by name and read as in
        training. Keywords are the reading flags of `laconic predict`, such as encoding="latin1".

        data may also be an array or a sparse matrix of the model's features. For a model of LIBSVM
        text, zero_based says whether its first column is the index 0, where that is in doubt.
        """
        values = self._values("predictions", data, **options)
        return self.classes_[values.astype(np.intp)] if "classes" in self.info else values

    def predict_proba(self, data: Data, **options: Any) -> Floats:
        """Return a row of probabilities, in the order of `classes_`, for data as in `predict`."""
        return self._values("probabilities", data, **options).reshape(-1, len(self.classes_))

    def decision_function(self, data: Data, **options: Any) -> Floats:
        """Return the scores x.w + b, for data as in `predict`: one a row, or one for each class.

        Of two classes, a positive score predicts info["positive"].
        """
        scores, classes = self._values("scores", data, **options), len(self.info.get("classes", []))
        return scores.reshape(-1, classes) if classes > 2 else scores

    def _values(
        self, kind: str, data: Data, zero_based: bool | None = None, **options: object
    ) -> Floats:
        request: dict[str, object] = {"kind": kind, "flags": _command.flags(options)}
        with _scratch() as scratch, _bridge.borrow() as bridge:
            if _is_table(data) or _is_files(data):
                if zero_based is not None:
                    raise ValueError("zero_based is for a matrix, not for a frame or a file")
                request["paths"] = [os.path.abspath(path) for path in scratch.paths(data)]
            elif options:
                raise ValueError(f"{', '.join(options)} is for a frame or a file, not for a matrix")
            else:
                request["zeroBased"] = None if zero_based is None else bool(zero_based)
                X = check_array(data, accept_sparse=SPARSE_FORMATS, ensure_all_finite=False)
                _matrix.send(bridge, X)
            try:
                *notices, (_, (values,)) = bridge.ask({"predict": request}, self._content)
            except ValueError as error:
                raise ValueError(_command.rename(str(error), scratch.names)) from None
        _command.tell(_command.rename(head["notice"], scratch.names) for head, _ in notices)
        return np.frombuffer(values)

    def summary(self, **options: object) -> Summary:
        """Return the certificate and the coefficient table, as `laconic inspect` shows them.

        Keywords are that command's flags: level=0.99 widens the intervals, and top=0 lists all.
        """
        with _scratch() as scratch:
            args = ["inspect", str(scratch.place(self, "the model")), *_command.flags(options)]
            shown = _command.run(args, scratch.names)
            info = json.loads(_command.run([*args, "--json"], scratch.names).text)
        return Summary(shown.text, info, shown.notices)

    def save(self, path: FilePath) -> None:
        """Write the model's file, which `load` and every command open."""
        with _bridge.borrow() as bridge:
            ((answer, _),) = bridge.ask({"save": os.path.abspath(path)}, self._content)
        if "failure" in answer:
            raise OSError(answer["failure"])

    def export(self, path: FilePath, format: str, **options: object) -> None:
        """Write the model in another format, such as "onnx" or "csv", as `laconic export` does."""
        with _scratch() as scratch:
            args = _command.flags({"output": path, "format": format, **options})
            model = str(scratch.place(self, "the model"))
            _command.tell(_command.run(["export", model, *args], scratch.names).notices)


def load(path: FilePath) -> Model:
    """Open a model file: one of laconic's, compressed or not, or one of LIBLINEAR's."""
    model = Model(Path(path).read_bytes(), {})
    with _scratch() as scratch:
        args = ["inspect", str(scratch.place(model, os.fsdecode(path))), "--top=1", "--json"]
        model.info = json.loads(_command.run(args, scratch.names).text)
    del model.info["weights"]
    return model


def train(
    data: Data, formula: str | None = None, *, verbose: bool = False, **options: Any
) -> Model:
    """Train a model as `laconic train` does, from a frame, a path or a list of paths.

    Each keyword is one of the command's flags, with _ for -, and has the same default:

        >>> laconic.train(claims, "count ~ age + C(zone)", loss="poisson", l2=0).summary()

    True gives a flag that takes no value, a list gives A,B and a dict gives A=X,B=Y. `test` may be
    a frame, and `init` a Model. No file is written unless `output` names one. `verbose` prints the
    gap as it falls. Where the command would exit with code 3, this warns with ConvergenceWarning.
    """
    return _train("train", data, {"formula": formula, **options}, verbose)


def tune(data: Data, formula: str | None = None, **options: Any) -> Model:
    """Choose the penalty by cross-validation and train with it, as `laconic tune` does.

    The arguments are those of `train`, and info["tune"] describes the search.
    """
    return _train("tune", data, {"formula": formula, **options}, verbose=False)


def _train(command: str, data: Data, options: dict[str, Any], verbose: bool) -> Model:
    with _scratch() as scratch:
        options = {name: scratch.place(value, name) for name, value in options.items()}
        output = options["output"] = options.get("output") or scratch.path("the model", "model")
        watch = None
        if verbose:
            options["trace"] = options.get("trace") or scratch.path("the trace", "csv")
            watch = _Trace(options["trace"]).show
        args = [command, *scratch.paths(data), *_command.flags(options), "--json"]
        result = _command.run(args, scratch.names, watch)
        if watch:
            watch()
        info = json.loads(result.text)
        content = Path(info["model"]).read_bytes()
        if output in scratch.names:
            del info["model"]
    verdict = None if result.certified else result.notices.pop()
    _command.tell(result.notices)
    if verdict:
        warnings.warn(verdict, ConvergenceWarning, stacklevel=3)
    return Model(content, info, result.notices)


class _Trace:
    """Follows the file to which the command adds a row as each round ends."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._shown = Path(path), 0

    def show(self) -> None:
        text = self._path.read_text() if self._path.exists() else ""
        rows = list(csv.DictReader(text[: text.rfind("\n") + 1].splitlines()))
        if len(rows) > self._shown:
            self._shown, last = len(rows), rows[-1]
            show_progress(f"round {last['round']}", float(last["objective"]), float(last["gap"]))
