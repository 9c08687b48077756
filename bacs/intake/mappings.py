"""Which column feeds which point, as users say it and as a file keeps it."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from bacs.errors import BacsError
from bacs.intake.exporting import as_text
from bacs.site.sheets import sheets_of


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """From COLUMN=POINT. With no point, the column is skipped."""
    mapping = {}
    for pair in pairs:
        heading, equals, name = pair.rpartition("=")
        if not equals or not heading.strip():
            raise BacsError(f"{pair!r} must be COLUMN=POINT, or COLUMN= to skip the column.")
        mapping[heading.strip()] = name.strip()
    return mapping


def read_mapping(path: Path) -> dict[str, str]:
    for _, rows in sheets_of(path, 10):
        if rows and [cell.lower() for cell in rows[0][1][:2]] == ["column", "point"]:
            return {cells[0].removeprefix("'"): [*cells, ""][1].removeprefix("'") for _, cells in rows[1:] if cells[0]}
    raise BacsError(f"{path} is no mapping. Its header must be `column,point`. --save-mapping writes one.")


def save_mapping(path: Path, mapping: Mapping[str, str]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("column", "point"), *(map(as_text, pair) for pair in mapping.items())])
