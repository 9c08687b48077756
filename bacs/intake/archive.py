"""A file of history, as series of numbers under the names of points."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from bacs.errors import BacsError
from bacs.intake.numbers import DecimalMark, is_numeric, marks_shown, parse_numbers
from bacs.intake.stamps import DateOrder, parse_stamps, refuse
from bacs.intake.table import Table, read_table
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.site.units import conversion, is_unit

FILLED_SUFFIX = "_is_filled"  # of the columns by which an export labels its filled values


@dataclass(frozen=True)
class Dialect:
    """What a file may leave open."""

    timezone: ZoneInfo
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    cells: "pd.Series[str]"

    @cached_property
    def _label_and_unit(self) -> tuple[str, str | None]:
        match = re.fullmatch(r"(.+?),? ?(?:[(\[]([^(\[]+)[)\]]|(°[CF]))", self.heading)
        if match and is_unit(unit := match[2] or match[3]):
            return match[1], unit
        return self.heading, None

    @property
    def unit(self) -> str | None:
        return self._label_and_unit[1]

    @property
    def name(self) -> str:
        """The name of a new point for this column."""
        return snake_case(re.sub(r"^\d+:", "", self._label_and_unit[0]))

    @property
    def is_numeric(self) -> bool:
        return is_numeric(self.cells)


class Archive:
    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path = path
        self._decimal = dialect.decimal
        with self._naming_the_file():
            self.table: Table = read_table(path)
            self.times = parse_stamps(self.table.stamps, dialect.timezone, dialect.date_order)
        self.columns = _without_fills([Column(heading, cells) for heading, cells in self.table.columns])

    def feeds(self, site: Site) -> dict[str, Column]:
        """The column that feeds each point: the one that its `column` names, or else the one named like it."""
        exact = {point.column or name: name for name, point in site.stored_points.items()}
        alike = {snake_case(wanted): name for wanted, name in exact.items()}
        feeds: dict[str, Column] = {}
        for column in self.columns:
            # An export puts an apostrophe before a name that a spreadsheet would take for a formula.
            heading = column.heading.removeprefix("'")
            name = heading if heading in exact.values() else exact.get(heading)
            if not (name := name or (column.name and (alike.get(snake_case(heading)) or alike.get(column.name)))):
                continue
            if name in feeds:
                raise BacsError(
                    f"{self.path}: Both {feeds[name].heading!r} and {column.heading!r} would feed point {name!r}. "
                    "Rename one of the columns."
                )
            feeds[name] = column
        return feeds

    def values(self, column: Column, point: Point) -> "pd.Series[float]":
        """The column's numbers by time, in order, in the point's unit."""
        with self._naming_the_file():
            numbers = parse_numbers(column.heading, column.cells, self._decimal_mark(column))
            # A log holds a sentinel as the device sent it, or scaled like any other value.
            for code in point.sentinels:
                numbers = numbers.mask((numbers == code) | ((numbers - point.offset - code * point.scale).abs() < 1e-9))
            rows = pd.DataFrame({"time": self.times, "value": numbers}, index=numbers.index).dropna().drop_duplicates()
            refuse(
                self.table.stamps,
                rows["time"].duplicated(),
                f"has a second, different value of {column.heading!r}. Give each sensor a column of its own.",
            )
            values = rows.set_index("time")["value"].sort_index()
            if {"K"} & {column.unit, point.unit} and column.unit and point.unit and column.unit != point.unit:
                raise BacsError(f"{column.heading!r} may be a temperature or a difference, so K is not converted.")
            try:
                return conversion(column.unit, point.unit)(values).round(10) if column.unit and point.unit else values
            except BacsError as error:
                raise BacsError(f"{column.heading!r} is not in the unit of its point: {error}") from None

    def _decimal_mark(self, column: Column) -> DecimalMark | None:
        if self._decimal:
            return self._decimal
        if shown := marks_shown(column.cells.unique()):
            return max(shown)
        if len(self._marks_in_file) == 1:
            return max(self._marks_in_file)
        # Those who write decimal commas part their cells by semicolons.
        return None if self.table.delimiter == ";" or column.cells.str.contains(",").any() else "point"

    @cached_property
    def _marks_in_file(self) -> set[DecimalMark]:
        return {mark for column in self.columns for mark in marks_shown(column.cells.unique())}

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except BacsError as error:
            message = str(error)
            raise BacsError(message if message.startswith(str(self.path)) else f"{self.path}: {message}") from None


def snake_case(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain).lower()))


def _without_fills(columns: list[Column]) -> list[Column]:
    """Filled values of an export must not come back as measurements. Its second half of columns labels them."""
    values, flags = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    if [column.heading + FILLED_SUFFIX for column in values] != [flag.heading for flag in flags]:
        return columns
    return [Column(c.heading, c.cells.mask(flag.cells == "1", "")) for c, flag in zip(values, flags, strict=True)]
