"""A survey of buildings, from a workbook or a delimited file."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.errors import BacsError, listing, suggestion
from bacs.intake.archive import snake_case
from bacs.intake.numbers import DecimalMark, marks_shown, parse_numbers
from bacs.intake.sheets import DELIMITERS, Row, is_workbook, text_rows, workbook_rows
from bacs.intake.stamps import refuse
from bacs.nets.network import Array
from bacs.site.text import read_text

MAX_MEGABYTES = 20
LEAST_BUILDINGS, MOST_BUILDINGS, MOST_TYPES = 30, 10_000, 20
LIMITS = {"year": (1000, 2200), "area": (1, 1e7), "u_value": (0.01, 20)}


class Headings(NamedTuple):
    year: str
    area: str
    type: str
    u_value: str


@dataclass(frozen=True, eq=False)
class Survey:
    inputs: Array  # a row a building: year, area in m², and the number of its type
    u_values: Array  # W/m²K
    types: list[str]
    skipped: list[str]  # where rows lack a value


def read_survey(
    path: Path, headings: Headings, types: Sequence[str] = (), decimal: DecimalMark | None = None
) -> Survey:
    """Every sheet that has the four headings counts. Titles above them, and legends and totals below, do not."""
    sheets = list(_sheets(path))
    tables = [(place, table) for place, rows in sheets if (table := _table(rows, headings)) is not None]
    if not tables:
        cells = [cell for _, rows in sheets for row in rows[:30] for cell in row.cells]
        absent = [h for h in headings if snake_case(h) not in map(snake_case, cells)] or list(headings)
        raise BacsError(
            f"{path} has no row of headings with {absent[0]!r} and the other three. {suggestion(absent[0], cells)}"
        )
    found = pd.concat([_numbers(path, place, table, headings, decimal) for place, table in tables])
    found["type"] = found["type"].groupby(found["type"].map(type_key, na_action="ignore").to_numpy()).transform("first")
    whole = found.dropna()
    known = {type_key(name): name for name in whole["type"]}
    if unknown := [name for name in types if type_key(name) not in known]:
        raise BacsError(f"{path} has no building of type {unknown[0]!r}. {suggestion(unknown[0], known.values())}")
    names = list(dict.fromkeys(known[type_key(name)] for name in types)) or [known[key] for key in sorted(known)]
    chosen = whole[whole["type"].isin(names)]
    if not LEAST_BUILDINGS <= len(chosen) <= MOST_BUILDINGS:
        raise BacsError(f"{path} has {len(chosen)} whole rows. A survey needs {LEAST_BUILDINGS} to {MOST_BUILDINGS}.")
    if len(names) > MOST_TYPES:
        raise BacsError(f"{path} has over {MOST_TYPES} types: {listing(names)}. Choose some with --types.")
    inputs = np.column_stack([chosen["year"], chosen["area"], chosen["type"].map(names.index)])
    return Survey(inputs, chosen["u_value"].to_numpy(), names, found.index.difference(whole.index, sort=False).tolist())


def type_key(name: str) -> str:
    """What two spellings of one type have in common."""
    return unicodedata.normalize("NFKC", name).casefold().strip(" .")


def _sheets(path: Path) -> Iterator[tuple[str, list[Row]]]:
    """A text file is offered once for each delimiter. Only the right one sets the headings apart."""
    if not is_workbook(path):
        text = read_text(path, MAX_MEGABYTES)
        yield from (("", list(text_rows(text, delimiter))) for delimiter in DELIMITERS.rstrip(" ") if delimiter in text)
    elif path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise BacsError(f"{path} is over the limit of {MAX_MEGABYTES} MB.")
    else:
        yield from ((f"sheet {name!r} ", rows) for name, rows in workbook_rows(path).items())


def _table(rows: Sequence[Row], headings: Headings) -> pd.DataFrame | None:
    """The four columns as text, and whether each row has more cells than the header."""
    wanted = [snake_case(heading) for heading in headings]
    for number, header in enumerate(rows[:100]):
        names = [snake_case(cell) for cell in header.cells]
        if set(wanted) <= set(names):
            columns = [names.index(name) for name in wanted]
            body = [row for row in rows[number + 1 :] if row.cells != header.cells]
            cells = [[[*row.cells, *[""] * len(names)][n] for n in columns] for row in body]
            table = pd.DataFrame(cells, [row.line for row in body], Headings._fields, dtype=str)
            return table.assign(overflows=[any(row.cells[len(names) :]) for row in body])
    return None


def _numbers(
    path: Path, place: str, table: pd.DataFrame, headings: Headings, decimal: DecimalMark | None
) -> pd.DataFrame:
    table = table[table[list(LIMITS)].sum(axis="columns").astype(str).str.contains(r"\d")]
    found = pd.DataFrame({"type": table["type"].replace("", np.nan)})
    try:
        refuse(
            table["type"],
            table["overflows"].astype(bool),
            "has more cells than the header. Look for a delimiter in a number.",
        )
        # A row with neither type nor year is a total, and its numbers need not be a building's.
        table = table.mask((table["type"] == "") | (table["year"] == ""), "")
        for key, (low, high) in LIMITS.items():
            shown = marks_shown(table[key]) or marks_shown(table[list(LIMITS)].to_numpy().ravel())
            found[key] = parse_numbers(getattr(headings, key), table[key], decimal or max(shown, default=None))
            refuse(
                table[key],
                (found[key] < low) | (found[key] > high),
                f"is no {key}: that lies within {low:g} to {high:g}.",
            )
    except BacsError as error:
        raise BacsError(f"{path}: {place}{error}") from None
    return found.set_axis([f"{place}line {line}" for line in found.index])
