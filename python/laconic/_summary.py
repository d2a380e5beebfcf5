"""A model's summary, for a terminal and for a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any


class Summary:
    """A model's certificate and coefficient table. Print it, or end a notebook's cell with it.

    Attributes
    ----------
    info : dict
        What `laconic inspect --json` prints.
    coefficients : list of dict
        The table's rows, from which `pandas.DataFrame` makes a frame.
    """

    def __init__(self, text: str, info: dict[str, Any], notices: Sequence[str] = ()) -> None:
        self._text, self.info, self._notices = text.rstrip(), info, list(notices)
        self.coefficients: list[dict[str, Any]] = info["weights"]

    def __repr__(self) -> str:
        return "\n\n".join([self._text, *self._notices])

    def _repr_html_(self) -> str:
        facts = "\n".join([self._text.partition("\n\n")[0], *self._notices])
        present = dict.fromkeys(key for row in self.coefficients for key in row)
        keys = sorted(present, key=_place)
        head = "".join(f"<th>{escape(key.replace('_', ' '))}</th>" for key in keys)
        rows = [
            "".join(f"<td>{_cell(row.get(key))}</td>" for key in keys) for row in self.coefficients
        ]
        body = "".join(f"<tr>{row}</tr>\n" for row in rows)
        # The classes keep a notebook from reading the text between two dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(facts)}</pre>\n'
            f"<table><thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table></div>"
        )


_FIRST_COLUMNS = ["feature", "class", "weight", "standard_error", "low", "high", "p"]
_FIRST_COLUMNS += ["ratio", "ratio_low", "ratio_high"]


def _place(key: str) -> int:
    return _FIRST_COLUMNS.index(key) if key in _FIRST_COLUMNS else len(_FIRST_COLUMNS)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else escape(str(value))
