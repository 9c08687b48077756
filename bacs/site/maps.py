"""Points kept in spreadsheets: a site's list of points, and the register maps that devices share."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bacs.errors import BacsError, suggestion
from bacs.site.fields import keys_of
from bacs.site.points import Point, Write
from bacs.site.sheets import Row, sheets_of

MAX_MEGABYTES = 50

_KEYS = [key for key in keys_of(Point) if key not in ("write", "derive", "from")]
COLUMNS = ["name", *_KEYS, *(f"write_{key}" for key in keys_of(Write)), "notes"]
_TEXT = ("name", "device", "unit", "column", "read_back")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Listed(NamedTuple):
    """A row, as the keys that a point has in the site file."""

    line: int
    name: str
    keys: dict[str, Any]
    mistake: str | None = None


def listed_points(path: Path) -> list[Listed]:
    """From every sheet that has a header with a `name` column."""
    if not path.is_file():
        raise BacsError(f"There is no file {path}.")
    found = [(rows, at) for _, rows in sheets_of(path, MAX_MEGABYTES) if (at := _header_at(rows)) is not None]
    if not found:
        raise BacsError(f"{path} needs a header with `name` and other keys of a point, such as `address` and `type`.")
    return [point for rows, at in found for point in _points(rows[at], rows[at + 1 :])]


def _key(heading: str) -> str:
    return re.sub(r"[ .]", "_", heading.lower())


def _header_at(rows: list[Row]) -> int | None:
    headings = ({*map(_key, cells)}.intersection(COLUMNS) for _, cells in rows[:20])
    return next((at for at, known in enumerate(headings) if "name" in known and len(known) > 1), None)


def _points(header: Row, rows: list[Row]) -> Iterator[Listed]:
    keys = [_key(heading) for heading in header[1]]
    for at, key in enumerate(keys):
        if key and key not in COLUMNS:
            yield Listed(header[0], "", {}, f"Unknown column {header[1][at]!r}. {suggestion(key, COLUMNS)}")
        elif key and key in keys[:at]:
            yield Listed(header[0], "", {}, f"There are two columns called {key!r}. Delete one.")
    for line, cells in rows:
        if cells[0].startswith("#") or cells == header[1]:
            continue
        given = {key: cell for key, cell in zip(keys, cells, strict=False) if cell and key in COLUMNS[:-1]}
        name = given.pop("name", "").removeprefix("'")
        try:
            if any(cell and not key for key, cell in zip([*keys, *[""] * len(cells)], cells, strict=False)):
                raise BacsError("A cell has no heading. Look for a delimiter inside a number or a note.")
            if given and not name:
                raise BacsError("The row has no `name`.")
            if name:
                yield Listed(line, name, _typed(given))
        except BacsError as error:
            yield Listed(line, name, {}, str(error))


def _typed(cells: dict[str, str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for column, cell in cells.items():
        key = column.removeprefix("write_")
        table = keys if key == column else keys.setdefault("write", {})
        if key == "sentinels":
            table[key] = [_value(code) for code in re.split(r"[;\s]+|,\s+|,(?=0x)", cell.strip("[]"))]
        else:
            table[key] = cell if key in _TEXT else cell.upper() if key == "order" else _value(cell)
    return keys


def _value(cell: str) -> object:
    """What is not a number stays text, for the point's own rules to judge."""
    text = cell.lower().removeprefix("'").replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"0x[\da-f]{1,16}", text):
        return int(text, 16)
    if re.fullmatch(r"[-+]?[1-9]\d?\d?,\d{3}", text):
        raise BacsError(f"{cell!r} may have a decimal or a thousands mark. Write it with a point, or with no mark.")
    if re.fullmatch(r"[-+]?\d{1,20}(\.0)?", text):
        return int(text.removesuffix(".0"))
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return {"true": True, "yes": True, "false": False, "no": False}.get(text, text)
