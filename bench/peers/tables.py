"""Markdown tables."""

from math import isnan
from statistics import geometric_mean

Row = dict[str, str | float]


def cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if isnan(value):
        return "-"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.1e}" if 0 < abs(value) < 1e-3 else f"{value:.3g}"


def print_table(title: str, rows: list[Row]) -> None:
    """Print rows. Columns whose heading ends in "ratio" get their geometric mean and range."""
    if not rows:
        return
    headings = list(rows[0])
    lines = [headings, ["---"] * len(headings), *([cell(v) for v in row.values()] for row in rows)]
    ratios = {
        heading: [v for row in rows if not isinstance(v := row[heading], str) and v > 0]
        for heading in headings
        if heading.endswith("ratio")
    }
    if len(rows) > 1 and ratios:
        for name, summary in (("geometric mean", geometric_mean), ("least", min), ("most", max)):
            cells = [cell(summary(ratios[h])) if ratios.get(h) else "" for h in headings[1:]]
            lines.append([f"**{name}**", *cells])
    print(
        f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True
    )
