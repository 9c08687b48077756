"""Finding the table in a text file: its delimiter, its header, its time column and its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from bacs.errors import BacsError
from bacs.intake.sheets import DELIMITERS, Row, text_rows
from bacs.intake.stamps import STAMP, TIME, refuse
from bacs.site.text import read_text
from bacs.site.units import is_unit

MAX_MEGABYTES = 200
_SAMPLE = 300  # rows that show the layout


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by line number."""

    stamps: "pd.Series[str]"
    columns: list[tuple[str, "pd.Series[str]"]]  # each under its heading
    delimiter: str
    skipped_lines: list[int]  # after the last row, such as totals


def read_table(path: Path) -> Table:
    text = read_text(path, MAX_MEGABYTES)
    delimiter, (time_at, width) = _layout(text)
    rows = list(text_rows(text, delimiter))
    dated = [n for n, row in enumerate(rows) if _time_column(row.cells) == time_at and len(row.cells) >= width]
    first = dated[0]
    # A row with a spoilt stamp or too few cells is data all the same, and is reported below.
    while first and _starts_like_a_date(rows[first - 1], time_at):
        first -= 1
    header = _header(rows[:first], rows[first], time_at)
    last = max(n for n in range(dated[-1], len(rows)) if n == dated[-1] or _starts_like_a_date(rows[n], time_at))
    above = [row.cells for row in rows[:first]]
    body = [row for row in rows[first : last + 1] if row.cells not in above and not _is_comment(row, time_at)]
    for row in body:
        _check(row, header, width)
    lines = pd.Index([row.line for row in body])
    cells = {n: pd.Series([row.cells[n] for row in body], lines, dtype=str) for n in range(len(header))}
    stamps = cells.pop(time_at)
    if time_at + 1 in cells and cells[time_at + 1].str.fullmatch(TIME).any():
        stamps += " " + cells.pop(time_at + 1)
    refuse(stamps, ~stamps.str.fullmatch(STAMP), "is not a date and time. Correct it or delete the row.")
    return Table(stamps, [(header[n], cells[n]) for n in cells], delimiter, [row.line for row in rows[last + 1 :]])


def _layout(text: str) -> tuple[str, tuple[int, int]]:
    """The delimiter that sets the most stamps apart, with their column and the usual number of cells."""
    found = []
    for delimiter in DELIMITERS:
        rows = (
            [row.cells for row in islice(text_rows(text[:1_000_000], delimiter), _SAMPLE)] if delimiter in text else []
        )
        shapes = [(at, len(row)) for row in rows if len(row) > 1 and (at := _time_column(row)) is not None]
        if shapes:
            usual = max(sorted(shapes), key=shapes.count)
            # Spaces also part a date from its time, so they are the last resort.
            found.append((len(shapes) / (4 if delimiter == " " else 1), delimiter, usual))
    if not found:
        raise BacsError(
            "No row has a date and a value. A table needs a header, and a column of times such as "
            "2026-03-01 14:30 or 01/03/2026 14:30, set apart by commas, semicolons, tabs or spaces."
        )
    return max(found, key=lambda layout: layout[0])[1:]


def _time_column(cells: Sequence[str]) -> int | None:
    return next((n for n, cell in enumerate(cells) if STAMP.fullmatch(cell)), None)


def _is_comment(row: Row, time_at: int) -> bool:
    return row.cells[0].startswith("#") and _time_column(row.cells) != time_at


def _starts_like_a_date(row: Row, time_at: int) -> bool:
    return len(row.cells) > time_at and bool(re.match(r"\d+[-/.]\d", row.cells[time_at]))


def _header(above: Sequence[Row], first: Row, time_at: int) -> list[str]:
    """The headings just above the data. A row of units between the two joins them in brackets."""
    candidates = [row.cells for row in above if len(row.cells) > 1]
    if not candidates:
        raise BacsError(f"line {first.line}: The data starts with no header. Add a row that names the columns.")
    header, *earlier = (
        cells[1:] if cells[0] == "#" and len(cells) > len(first.cells) else cells for cells in candidates[::-1]
    )
    units = [cell.strip("[]()") for cell in header[time_at + 1 :] if cell.strip("-")]
    if earlier and len(earlier[0]) == len(header) and all(earlier[0][time_at:]) and all(map(is_unit, units)):
        pairs = zip(earlier[0], header, strict=True)
        header = [f"{name} [{unit.strip('[]()')}]" if unit.strip("-") else name for name, unit in pairs]
    while len(header) > time_at + 1 and not header[-1]:
        header = header[:-1]
    # Under one heading, spaces may part a date from its time.
    if len(header) == len(first.cells) - 1 and TIME.fullmatch(first.cells[min(time_at + 1, len(header))]):
        header = [*header[: time_at + 1], "", *header[time_at + 1 :]]
    return header


def _check(row: Row, header: Sequence[str], width: int) -> None:
    if not len(header) <= len(row.cells) <= max(width, len(header)) or any(row.cells[len(header) :]):
        raise BacsError(
            f"line {row.line}: The row has {len(row.cells)} cells under {len(header)} headings. "
            "Look for a cut-off row, an unnamed column, or a delimiter inside a number."
        )
