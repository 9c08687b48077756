"""From a grid to one series for each thing measured, whether the table is wide, long, or a day a row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property

import numpy as np

from bacs.errors import BacsError, listing
from bacs.intake.tables.cells import Cells, Floats, Integers
from bacs.intake.tables.clocks import in_utc
from bacs.intake.tables.grid import Grid
from bacs.intake.tables.headings import Heading
from bacs.intake.tables.keys import VALUE_WORDS, Keys, find_keys, is_identifier
from bacs.intake.tables.numbers import DecimalMark, Numbers, marks_shown, read_numbers
from bacs.intake.tables.stamps import DAY_MS, DateOrder
from bacs.intake.tables.timing import ENDING, Timing, by_day, day_columns, main_column, stamp_columns, timing_of
from bacs.intake.tables.zones import goes_by, zone_of
from bacs.site.names import snake_case
from bacs.site.units import conversion, converts, is_unit, usual_unit

_UNIT_WORDS = ("unit", "units", "uom", "einheit")
_ROW_NUMBERS = ("", "no", "nr", "index", "row", "record", "number", "n")
_CONDEMNED = re.compile(
    r"\b(bad|null|disabled|fault|down|invalid|unreliable|stale|failed|error|missing)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Dialect:
    """What a file may leave open."""

    timezone: tzinfo
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    keys: tuple[str, ...] = ()
    sheet: str | None = None
    time: str | None = None
    is_timezone_given: bool = False  # by the user, for this file

    def zone(self, named: tzinfo | str | None) -> tzinfo:
        """That of stamps with no offset, for a file that names this one."""
        if isinstance(named, str) and not (self.is_timezone_given or goes_by(self.timezone, named)):
            raise BacsError(
                f"It says that its times are in {named!r}, which {self.timezone} is not known as. "
                "Name their zone with --timezone, such as --timezone America/New_York."
            )
        return named if isinstance(named, tzinfo) else self.timezone


@dataclass(frozen=True, eq=False)
class Column:
    """One series, in the order of the file."""

    heading: str
    label: str  # without the unit
    unit: str | None
    times: Integers  # milliseconds since 1970 UTC
    values: Floats
    lines: Integers
    ends: Integers | None = None  # of each value's period, if the file gives them
    marks_ends: bool = False  # its heading says that a stamp ends a period
    is_state: bool = False
    outages: Integers | None = None  # the times at which the file says that there was no value
    alias: str | None = None  # the label without the place that the whole file is about
    spare: str | None = None  # why it is no measurement
    complaint: str | None = None  # why it cannot be read

    @cached_property
    def name(self) -> str:
        """The name of a new point for it."""
        label = re.sub(r"^\d+:| ?\((?:LGR )?S/N[^()]*\)", "", self.label)
        # Vendors repeat themselves: "Hall - Hall - Steam".
        return re.sub(r"(?<![^_])((?:[^_]+_){2,6})\1+", r"\1", snake_case(label[:300]))[:128].rstrip("_")


@dataclass
class Table:
    layout: str
    rows: int
    zone: tzinfo
    date_order: DateOrder | None
    columns: list[Column]
    notes: list[str] = field(default_factory=list)


def unfold(grid: Grid, dialect: Dialect) -> Table:
    grid = replace(grid, time_at=main_column(grid, dialect.time))
    timing = timing_of(grid, grid.time_at, dialect.date_order)
    days = day_columns(grid) if timing.stamps.has_no_times else None
    stamped = stamp_columns(grid)
    rest = {at: cells for at, cells in enumerate(grid.columns) if at not in {*timing.spent, *stamped, *(days or ())}}
    units = [at for at in rest if _holds_units(grid.headings[at], rest[at])]
    unit_cells = [rest.pop(at) for at in units]
    keys = find_keys(grid.headings, rest, timing.stamps.wall, dialect.keys)
    reader = _Reader(grid, dialect, keys, next(iter(unit_cells), None))
    by = " and ".join(repr(grid.headings[at].text) for at in keys.varying)
    if days:
        layout, columns = f"a day a row{by and f', by {by}'}", list(reader.days(timing, days))
    else:
        own = [at for at in rest if at not in (*keys.varying, *keys.constant)]
        layout, columns = f"long, by {by}" if by else "wide", list(reader.rows(timing, own, stamped))
    order = dialect.date_order or timing.stamps.order
    return Table(layout, len(grid.columns[0]), reader.zone, order, columns, reader.notes)


def _holds_units(heading: Heading, cells: Cells) -> bool:
    words = cells.sample(30)
    if heading.words[-1] in _UNIT_WORDS:
        return not cells[0][:1].isdigit()
    return bool(words) and all(len(word) > 1 and usual_unit(word) for word in words) and heading.words[-1] != "variable"


class _Reader:
    def __init__(self, grid: Grid, dialect: Dialect, keys: Keys, units: Cells | None) -> None:
        self._grid, self._dialect, self._keys, self._units = grid, dialect, keys, units
        self.zone, self.notes = dialect.zone(grid.zone), list[str]()
        order = np.argsort(keys.series, kind="stable").astype(np.int32)
        self._series = np.split(order, np.flatnonzero(np.diff(keys.series[order])) + 1)

    def rows(self, timing: Timing, places: list[int], stamped: list[int]) -> Iterator[Column]:
        grid, timings = self._grid, {self._grid.time_at: self._in_utc(timing, self.zone)}
        condemned = self._condemned(places)
        for at in places:
            # Where pairs of time and value stand side by side, each value goes by the stamps at its left.
            left = max((n for n in stamped if grid.time_at < n < at and n not in timing.spent), default=grid.time_at)
            left = left if any(grid.time_at < n < left for n in places) and left == at - 1 else grid.time_at
            if left not in timings:
                own = timing_of(grid, left, self._dialect.date_order or timing.stamps.order)
                named = zone_of(grid.headings[left], [])
                timings[left] = self._in_utc(own, self._dialect.zone(named) if named else self.zone)
            heading, cells, (times, ends) = grid.headings[at], grid.columns[at], timings[left]
            numbers = self._numbers(cells)
            numbers.values[condemned] = np.nan
            said_none = np.isnan(numbers.values) & ~cells.blank if np.isnan(numbers.values).any() else condemned
            spare = _why_spare(heading, numbers.values, is_first=at == 0)
            is_text = numbers.unread.any() and not np.isfinite(numbers.values).any()
            if self._keys.varying and (why := spare or "it holds text" * bool(is_text)):
                yield Column(heading.text, heading.label, None, times, numbers.values, cells.lines, spare=why)
                continue
            marks_ends = ends is None and bool(
                ENDING.intersection(word for n in timing.spent for word in grid.headings[n].words)
            )
            for rows in self._series:
                pick = rows if self._keys.varying else slice(None)
                own_times = times[rows] if self._keys.varying else times
                values, complaint = numbers.values[pick], numbers.complaint(cells, heading.text, rows)
                units = None if numbers.units is None else numbers.units[pick]
                column = self._named(heading, rows, units, own_times, values, cells.lines[pick])
                held = int(np.isfinite(values).sum() + numbers.unclear[pick].sum())
                if held or complaint or not self._keys.varying:
                    yield replace(
                        column,
                        ends=None if ends is None else ends[pick],
                        marks_ends=marks_ends,
                        outages=own_times[said_none[pick]],
                        is_state=bool(numbers.is_state[pick].any()),
                        spare=spare or _why_empty(held, int(numbers.unread[pick].sum())),
                        complaint=complaint or column.complaint,
                    )
        if unused := [grid.headings[at].text for at in stamped if at not in {*timings, *timing.spent}]:
            self.notes.append(f"The stamps under {listing(map(repr, unused))} are not used. --time chooses a column.")

    def days(self, timing: Timing, starts: dict[int, int]) -> Iterator[Column]:
        grid = self._grid
        numbers = {at: self._numbers(grid.columns[at]) for at in starts}
        values = np.column_stack([own.values for own in numbers.values()])
        times = by_day(timing.stamps, list(starts.values()), np.isfinite(values), self.zone)
        heading = Heading("", "", grid.headings[next(iter(starts))].unit)
        for rows in self._series:
            held = np.isfinite(values[rows])
            lines = np.broadcast_to(timing.stamps.cells.lines[rows, None], held.shape)[held]
            column = self._named(heading, rows, None, times[rows][held], values[rows][held], lines)
            found = (own.complaint(grid.columns[at], grid.headings[at].text, rows) for at, own in numbers.items())
            yield replace(
                column,
                ends=column.times + DAY_MS // len(starts),
                spare=None if held.any() else "it is empty",
                complaint=next(filter(None, found), column.complaint),
            )

    def _in_utc(self, timing: Timing, zone: tzinfo) -> tuple[Integers, Integers | None]:
        series = self._keys.series if self._keys.varying else None
        ends = in_utc(timing.ends, zone, series, []) if timing.ends else None
        return in_utc(timing.stamps, zone, series, self.notes), ends

    def _named(
        self,
        heading: Heading,
        rows: Integers,
        units: np.ndarray | None,
        times: Integers,
        values: Floats,
        lines: Integers,
    ) -> Column:
        keys, columns = self._keys, self._grid.columns
        whose, place = ([columns[at][rows[0]] for at in own] for own in (keys.varying, keys.constant))
        is_plain = (whose or place) and heading.words[-1] in ("", *VALUE_WORDS) and len(heading.words) == 1
        text, label = ([] if is_plain else [own or "value"] for own in (heading.text, heading.label))
        if units is None and self._units and len(values) == len(rows):
            units = self._units.words[self._units.codes[rows]]
        elif units is None and self._units:
            units = np.full(len(values), self._units[rows[0]], object)
        unit, values, complaint = _in_one_unit(values, units)
        return Column(
            " ".join(place + whose + text),
            " ".join(place + whose + label),
            unit or heading.unit,
            times,
            values,
            lines,
            alias=" ".join(whose + [heading.label] * bool(label or not whose)) if place else None,
            complaint=complaint,
        )

    def _condemned(self, places: list[int]) -> np.ndarray:
        """Rows whose value the file's own status column calls bad."""
        grid = self._grid
        status = [
            at for at in places if grid.headings[at].label.lower() in ("status", "quality", "flag", "reliability")
        ]
        bad = np.zeros(len(grid.columns[0]), bool)
        if status and (bad := grid.columns[status[0]].each(_CONDEMNED.search)).any():
            self.notes.append(
                f"{bad.sum()} rows are left out, because {grid.headings[status[0]].text!r} condemns them."
            )
        return bad

    def _numbers(self, cells: Cells) -> Numbers:
        if mark := self._dialect.decimal or max(marks_shown(cells.sample(200)), default=None):
            return read_numbers(cells, mark)
        if len(self._marks_in_file) == 1:
            return read_numbers(cells, max(self._marks_in_file))
        # Those who write decimal commas part their cells by semicolons.
        # Elsewhere, 1.200 beside 950 is as doubtful, since 0.950 would be written so.
        is_mixed = self._grid.delimiter != "," and any(word.isdecimal() for word in cells.sample(200))
        unclear = (
            self._grid.delimiter == ";"
            or (self._grid.delimiter and is_mixed)
            or (np.strings.find(cells.words, ",") >= 0).any()
        )
        return read_numbers(cells, max(marks_shown(cells.words), default=None) if unclear else "point")

    @cached_property
    def _marks_in_file(self) -> set[DecimalMark]:
        return {mark for cells in self._grid.columns for mark in marks_shown(cells.sample(200))}


def _in_one_unit(values: Floats, units: np.ndarray | None) -> tuple[str | None, Floats, str | None]:
    """The first of the units that the values come in, the values in it, and why that cannot be."""
    words = [] if units is None else [word for word in dict.fromkeys(units[~np.isnan(values)].tolist()) if word]
    found = [usual_unit(word) or (word if is_unit(word) else None) for word in words]
    if len(set(found)) > 1:
        if not all(own and converts(own, str(found[0])) for own in found):
            return None, values, f"One series has several units: {listing(words)}. Name their column with --key."
        for word, own in zip(words, found, strict=True):
            factor, shift = conversion(str(own), str(found[0]))
            values = np.where(units == word, np.round(values * factor + shift, 10), values)
    return next(iter(found), None), values, None


def _why_empty(held: int, unread: int) -> str | None:
    return None if held > unread else "it holds text" if unread else "it is empty"


def _why_spare(heading: Heading, values: Floats, is_first: bool) -> str | None:
    counts_up = np.sum(np.diff(values) != 1) <= len(values) / 10
    if counts_up and ("_".join(heading.words) in _ROW_NUMBERS or (is_first and len(values) > 5 and values[0] <= 1)):
        return "it numbers the rows"
    if is_identifier(heading):
        return "it is an identifier"
    if not heading.text:
        return "it has no heading"
    return "it repeats the time" if heading.words[-1] in ("time", "date", "timestamp") and values[0] > 3e4 else None
