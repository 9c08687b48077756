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
        for at, (_, header) in enumerate(rows[:10]):
            if {"column", "point"} <= set(keys := [cell.lower() for cell in header]):
                pairs = (dict(zip(keys, cells, strict=False)) for _, cells in rows[at + 1 :])
                return {_plain(own["column"]): _plain(own.get("point", "")) for own in pairs if own.get("column")}
    raise BacsError(f"{path} is no mapping. Its header must be `column,point`. --save-mapping writes one.")


def _plain(cell: str) -> str:
    return cell.removeprefix("'")


def save_mapping(path: Path, mapping: Mapping[str, str]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("column", "point"), *(map(as_text, pair) for pair in mapping.items())])
