"""A file of history, as series of numbers under the names of points."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from bacs.errors import BacsError, listing, suggestion
from bacs.intake.tables.grid import Grid, NoTableError, sheet_grid, text_grid
from bacs.intake.tables.layouts import Column, Dialect, Table, unfold
from bacs.progress import Progress, no_progress
from bacs.site.names import snake_case
from bacs.site.points import Point
from bacs.site.schema import Site, unknown
from bacs.site.sheets import is_workbook, workbook_rows
from bacs.site.text import decode, read_bytes
from bacs.site.units import conversion, converts

MAX_MEGABYTES = 250  # also of a zip file's contents
MAX_MEMBERS = 1000
FILLED_SUFFIX = "_is_filled"  # of the columns by which an export labels its filled values

_Part = tuple[str, Callable[[Progress], Grid]]


class Archive:
    """Every table of a file: each sheet of a workbook, and each member of a zip file."""

    def __init__(self, path: Path, dialect: Dialect, progress: Progress = no_progress, name: str | None = None) -> None:
        self.name = name or str(path)
        self.tables: dict[str, Table] = {}
        self.notes: list[str] = []
        with self.naming_the_file():
            parts = _chosen(list(_parts(read_bytes(path, MAX_MEGABYTES))), dialect.sheet)
        count = len(parts)
        while parts:
            part, read = parts.pop(0)
            with self.naming_the_file(part):
                try:
                    grid = read(lambda share: progress(1 - (len(parts) + 1 - share) / count))
                except NoTableError:
                    if not parts and not self.tables:
                        raise
                    self.notes.append(f"Skipped {part}: it has no table with times.")
                    continue
                del read  # and the text with it
                self.tables[part] = table = unfold(grid, dialect)
            if grid.skipped_lines:
                table.notes.append(f"Skipped lines {listing(grid.skipped_lines)}: they have no time.")
            self.notes += [f"{part}: {note}" if part else note for note in table.notes]
        with self.naming_the_file():
            self.columns = _joined({part: _without_fills(table.columns) for part, table in self.tables.items()})

    @property
    def times(self) -> pd.DatetimeIndex:
        """Every distinct time, in order."""
        shared = {id(column.times): column.times for column in self.columns}
        return _index(np.sort(pd.unique(np.concatenate([np.empty(0, np.int64), *shared.values()]))))

    def feeds(self, site: Site, mapping: Mapping[str, str] | None = None) -> dict[str, Column]:
        """The column that feeds each point: the one that is mapped to it, that its `column` names, or named like it."""
        mapped = {snake_case(heading): name for heading, name in (mapping or {}).items()}
        exact = {point.column or name: name for name, point in site.stored_points.items()}
        alike = {snake_case(wanted): name for wanted, name in exact.items() if name not in mapped.values()}
        feeds: dict[str, Column] = {}
        for column in self.columns:
            # An export puts an apostrophe before a name that a spreadsheet would take for a formula.
            heading, spellings = column.heading.removeprefix("'"), self.spellings(column)
            name = next((mapped[own] for own in spellings if own in mapped), None)
            if name is None:
                name = heading if heading in site.stored_points else exact.get(heading)
                name = None if name in mapped.values() else name
                name = name or next((alike[own] for own in spellings if own in alike), None)
            elif name and name not in site.stored_points:
                raise BacsError(f"{unknown('point', name, site.stored_points)} --create-points adds it.")
            if name in feeds:
                raise BacsError(
                    f"{self.name}: Both {feeds[name].heading!r} and {column.heading!r} would feed point {name!r}. "
                    "Rename one of the columns, or choose with --map."
                )
            if name:
                feeds[name] = column
        return feeds

    @staticmethod
    def spellings(column: Column) -> list[str]:
        return [own for own in (snake_case(column.heading), column.name, snake_case(column.alias or "")) if own]

    def rows(self, column: Column, point: Point) -> pd.DataFrame:
        """The column's `value` by time, in order and in the point's unit, with the `end` of its period if known."""
        with self.naming_the_file():
            if column.complaint:
                raise BacsError(column.complaint)
            values = column.values
            # A log holds a sentinel as the device sent it, or scaled like any other value.
            for code in (own for declared in point.sentinels for own in _as_logged(point, declared)):
                values = np.where(np.isclose(values, code, rtol=0, atol=1e-8), np.nan, values)
            at = _distinct(column, values)
            rows = {"value": _converted(self._with_unit(column, point), point, values[at])}
            rows |= {} if column.ends is None else {"end": _index(column.ends[at])}  # type: ignore[dict-item]
            return pd.DataFrame(rows, _index(column.times[at]))

    def outages(self, column: Column) -> "pd.Series[float]":
        return pd.Series(np.nan, _index(np.empty(0, np.int64) if column.outages is None else column.outages))

    def _with_unit(self, column: Column, point: Point) -> Column:
        """A word in brackets that is no usual unit still counts as one if it converts to the point's."""
        if column.unit or not point.unit or not (match := re.search(r"[(\[]([^()\[\]]+)[)\]]$", column.heading)):
            return column
        for unit in (match[1], *["TR"] * (match[1].lower() in ("ton", "tons"))):  # of refrigeration
            if converts(unit, point.unit):
                return replace(column, unit=unit)
        self.notes.append(
            f"{match[1]!r} is no unit that is known, so {column.heading!r} is taken to be in {point.unit}."
        )
        return column

    @contextmanager
    def naming_the_file(self, part: str = "") -> Iterator[None]:
        try:
            yield
        except BacsError as error:
            place = f"{self.name}, {part}" if part else self.name
            raise BacsError(str(error) if str(error).startswith(self.name) else f"{place}: {error}") from None


def _as_logged(point: Point, code: float) -> list[float]:
    bits = 16 * point.width
    signed = code - (1 << bits) if point.type.startswith("int") and code >= 1 << bits - 1 else code
    return [code, signed, signed * point.scale + point.offset]


def _index(milliseconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((milliseconds * 1000).view("datetime64[us]"), tz="UTC")


def _parts(data: bytes, name: str = "") -> Iterator[_Part]:
    if is_workbook(data):
        sheets = workbook_rows(data)
        yield from ((f"{name} sheet {sheet!r}".strip(), partial(sheet_grid, rows)) for sheet, rows in sheets.items())
    elif data.startswith(b"PK\x03\x04") and not name:
        for member, content in _members(data):
            try:
                yield from _parts(content, member)
            except BacsError as error:
                raise BacsError(f"{member}: {error}") from None
    else:
        yield name, partial(text_grid, decode(data))


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Pictures, manuals and what an operating system adds are passed over."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            members = [
                own
                for own in packed.infolist()
                if not (own.is_dir() or (path := PurePosixPath(own.filename)).name.startswith("."))
                and path.suffix.lower() not in (".pdf", ".png", ".jpg", ".jpeg", ".doc", ".docx", ".db", ".zip")
            ]
            if len(members) > MAX_MEMBERS or sum(own.file_size for own in members) > MAX_MEGABYTES * 10**6:
                raise BacsError(f"Unpacked, it is over the limit of {MAX_MEGABYTES} MB or {MAX_MEMBERS} files.")
            yield from ((own.filename, packed.read(own)) for own in members)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BacsError(f"It cannot be unpacked: {error}. Unpack it, and import its files.") from None


def _chosen(parts: list[_Part], wanted: str | None) -> list[_Part]:
    chosen = [part for part in parts if wanted is None or part[0] == wanted or part[0].endswith(f"sheet {wanted!r}")]
    if not chosen:
        names = [name.removeprefix("sheet ").strip("'") for name, _ in parts if name]
        raise NoTableError if wanted is None else BacsError(f"It has no sheet {wanted!r}. {suggestion(wanted, names)}")
    return chosen


def _without_fills(columns: list[Column]) -> list[Column]:
    """Filled values of an export must not come back as measurements. Its second half of columns labels them."""
    values, flags = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    if [column.heading + FILLED_SUFFIX for column in values] != [flag.heading for flag in flags]:
        return columns
    return [replace(c, values=np.where(f.values == 1, np.nan, c.values)) for c, f in zip(values, flags, strict=True)]


def _joined(tables: dict[str, list[Column]]) -> list[Column]:
    """A heading that is in several tables is one series if they follow each other, and else one for each table."""
    by_heading: dict[tuple[str, str | None], list[tuple[str, Column]]] = {}
    for part, columns in tables.items():
        for column in columns:
            by_heading.setdefault((column.heading, column.unit), []).append((part, column))
    joined = []
    for own in by_heading.values():
        parts, columns = zip(*own, strict=True)  # type: ignore[assignment]
        if len(set(parts)) < max(len(parts), 2):
            joined += columns
        elif _overlap(columns):
            names = (PurePosixPath(part.split("sheet ")[-1].strip("'")).stem for part in parts)
            joined += [
                replace(c, heading=f"{name} {c.heading}", label=f"{name} {c.label}", alias=None)
                for name, c in zip(names, columns, strict=True)
            ]
        else:
            keys = ["times", "values", "lines", *["ends"] * all(c.ends is not None for c in columns)]
            arrays = {"ends": None} | {key: np.concatenate([getattr(c, key) for c in columns]) for key in keys}
            complaint = next((f"{part}: {c.complaint}" for part, c in own if c.complaint), None)
            spare = columns[0].spare if all(c.spare for c in columns) else None
            joined.append(replace(columns[0], **arrays, complaint=complaint, spare=spare))  # type: ignore[arg-type]
    return joined


def _overlap(columns: list[Column]) -> bool:
    """Two exports of one series may share some time, but then they agree in it."""

    def within(column: Column, first: int, last: int) -> set[tuple[int, float]]:
        own = (first <= column.times) & (column.times <= last) & ~np.isnan(column.values)
        return set(zip(column.times[own].tolist(), column.values[own].tolist(), strict=True))

    ordered = sorted((column for column in columns if len(column.times)), key=lambda column: column.times.min())
    shared = ((a, b, (b.times.min(), min(a.times.max(), b.times.max()))) for a, b in pairwise(ordered))
    return any(within(a, *span) != within(b, *span) for a, b, span in shared)


def _distinct(column: Column, values: np.ndarray) -> np.ndarray:
    """The rows that have a value, in order of time, without those that merely repeat another."""
    at = np.flatnonzero(~np.isnan(values))
    at = at[np.argsort(column.times[at], kind="stable")]
    steps = np.diff(column.times[at])
    clash = (steps == 0) & (np.diff(values[at]) != 0)
    # A log of changes may hold two within the resolution of its stamps.
    if clash.any() and (clash.mean() > 0.1 or np.mean(steps == np.median(steps)) > 0.5):
        raise BacsError(
            f"line {column.lines[at[1:][clash][0]]}: Its time has a second, different value of {column.heading!r}. "
            "If a column says whose value each row holds, name it with --key."
        )
    return np.asarray(at[np.append(True, (steps > 0) | clash)[: len(at)]])


def _converted(column: Column, point: Point, values: np.ndarray) -> np.ndarray:
    if not (column.unit and point.unit) or column.unit == point.unit:
        return values
    if "K" in (column.unit, point.unit):
        raise BacsError(f"{column.heading!r} may be a temperature or a difference, so K is not converted.")
    try:
        factor, shift = conversion(column.unit, point.unit)
    except BacsError as error:
        raise BacsError(f"{column.heading!r} is not in the unit of its point: {error}") from None
    return values if (factor, shift) == (1, 0) else np.round(values * factor + shift, 10)
