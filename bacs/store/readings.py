"""Measured history: one reading for each point and slot."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import sqlalchemy as sa

from bacs.site.points import Point
from bacs.site.times import EPOCH, HORIZON
from bacs.store.database import upsert_columns, upsert_tuples
from bacs.store.deriving import derive, sources
from bacs.store.frames import epoch_milliseconds, numbers, time_index, wide_frame
from bacs.store.opening import Store
from bacs.store.records import Origin, Quality, Reading
from bacs.store.tables import milliseconds, points, readings, tallies

WHOLLY_COUNTED = 0.9  # a counter's reading with less coverage is suspect: a part of a slot gives too small a sum
ORIGIN_CODES = {origin: code for code, origin in enumerate(Origin)}

# Which stored values a new value replaces. It always replaces a gap or a weather service's value. Only with "always"
# does a new gap replace a value.
Replace = Literal["gaps", "pushed", "unpolled", "all", "always"]

_ORIGINS = pd.CategoricalDtype([origin.value for origin in Origin])
_QUALITIES = pd.CategoricalDtype([quality.value for quality in Quality])
_SLOTS_A_STATEMENT = 5000
_SLOTS_WORTH_A_QUERY = 200  # reading through fewer slots is quicker than asking twice

_IS_PUSHED = (readings.c.origin == Origin.PUSHED) | (readings.c.origin == Origin.APPORTIONED)
# Two processes, or one before and after a restart, can each poll a part of one slot. The fuller reading stands.
_IS_LESS_POLLED = (readings.c.origin != Origin.POLLED) | (readings.c.coverage < sa.literal_column("excluded.coverage"))


def _gap_or(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    has_new_value = sa.literal_column("excluded.value").is_not(None)
    return readings.c.value.is_(None) | (has_new_value & (condition | (readings.c.origin == Origin.WEATHER)))


_REPLACES: dict[Replace, sa.ColumnElement[bool]] = {
    "gaps": _gap_or(sa.false()),
    "pushed": _gap_or(_IS_PUSHED),
    "unpolled": _gap_or(_IS_LESS_POLLED),
    "all": _gap_or(sa.true()),
    "always": sa.true(),
}

_QUALITY_BEFORE_OPEN_SLOT = (
    sa.select(readings.c.quality)
    .where(readings.c.point_id == tallies.c.point_id, readings.c.slot < tallies.c.slot)
    .order_by(readings.c.slot.desc())
    .limit(1)
    .scalar_subquery()
)
# What a trusted read takes from each table. An open slot has no quality yet, so it is judged by the slot before.
_IS_TRUSTED = {
    readings: readings.c.quality == Quality.GOOD.value,
    tallies: _QUALITY_BEFORE_OPEN_SLOT.is_distinct_from(Quality.SUSPECT.value),
}

_BETWEEN = sa.select(readings).where(
    readings.c.point_id.in_(sa.select(points.c.id)),  # lets the primary key serve the range
    readings.c.slot >= sa.bindparam("start"),
    readings.c.slot < sa.bindparam("end"),
)
_GOOD_COUNTS = (
    _BETWEEN.with_only_columns(readings.c.point_id, sa.func.count())
    .where(_IS_TRUSTED[readings])
    .group_by(readings.c.point_id)
)
# Asked for one at a time, each end is a single step along the index.
_ENDS = sa.select(
    *(
        sa.select(end(readings.c.slot)).where(readings.c.point_id == sa.bindparam("id")).scalar_subquery()
        for end in (sa.func.min, sa.func.max)
    )
)


def _slot_number(table: sa.Table) -> sa.ColumnElement[int]:
    return sa.type_coerce(table.c.slot, sa.BigInteger)


def _in_range(table: sa.Table) -> sa.ColumnElement[bool]:
    """The rows of the point `id` from `start` to `end`, which are in milliseconds."""
    slot = _slot_number(table)
    return sa.and_(table.c.point_id == sa.bindparam("id"), slot >= sa.bindparam("start"), slot < sa.bindparam("end"))


_ROWS_OF_POINT = (
    sa.select(
        _slot_number(readings),
        readings.c.value,
        readings.c.coverage,
        # As their codes, so that the whole result is one array of numbers.
        sa.case({origin.value: code for origin, code in ORIGIN_CODES.items()}, value=readings.c.origin),
        sa.case({quality.value: code for code, quality in enumerate(Quality)}, value=readings.c.quality),
    )
    .where(_in_range(readings))
    .order_by(readings.c.slot)
)


@dataclass(frozen=True, eq=False)
class Readings:
    """Many readings of one point: `value`, `coverage` and `origin` by slot.

    Unless the frame also has a `quality`, a reading with no value was out of range.
    """

    point: str
    frame: pd.DataFrame

    @classmethod
    def of(cls, point: str, seconds: np.ndarray, values: np.ndarray, coverage: np.ndarray, origin: Origin) -> Self:
        """`seconds` are the slots' starts, since 1970."""
        slots = time_index(seconds.astype(np.int64) * 1000)
        origins = pd.Categorical.from_codes(np.full(len(slots), ORIGIN_CODES[origin], np.int8), dtype=_ORIGINS)
        return cls(point, pd.DataFrame({"value": values, "coverage": coverage, "origin": origins}, slots))

    def __iter__(self) -> Iterator[Reading]:
        slots = pd.DatetimeIndex(self.frame.index).to_pydatetime()
        for slot, value, quality, origin, coverage in zip(slots, *self._columns(least_coverage=0), strict=True):
            yield Reading(self.point, slot, value, Quality(quality), Origin(origin), coverage)

    def columns(self, point_id: int, least_coverage: float) -> list[object]:
        """As `upsert_columns` takes them. A value with less than `least_coverage` is suspect."""
        values, *labels = self._columns(least_coverage)
        # Most readings of a file have the same quality, origin and coverage.
        shared = [column[0] if column and column.count(column[0]) == len(column) else column for column in labels]
        return [point_id, epoch_milliseconds(self.frame.index).tolist(), values, *shared]

    def _columns(self, least_coverage: float) -> list[list[Any]]:
        values, coverage = self.frame["value"].to_numpy(), self.frame["coverage"].to_numpy()
        absent = np.isnan(values)
        if "quality" in self.frame:
            qualities = self.frame["quality"].to_numpy()
        else:
            qualities = np.empty(len(values), object)
            qualities[:] = Quality.GOOD.value
            qualities[coverage < least_coverage] = Quality.SUSPECT.value
            qualities[absent] = Quality.OUT_OF_RANGE.value
        columns = np.where(absent, np.array(None), values), qualities, self.frame["origin"], coverage
        return [np.asarray(column).tolist() for column in columns]


class StoredSlots(NamedTuple):
    """What some consecutive slots of a point hold. Each array has NaN where a slot has no reading."""

    values: np.ndarray
    coverage: np.ndarray
    origin_codes: np.ndarray

    def is_from(self, *origins: Origin) -> np.ndarray:
        """Whether each slot has a value of one of these origins."""
        matches = [self.origin_codes == ORIGIN_CODES[origin] for origin in origins]
        return np.asarray(np.logical_or.reduce(matches) & ~np.isnan(self.values))


def save(store: Store, new: Iterable[Reading], replace: Replace = "gaps") -> None:
    """Store all of the readings, or none."""
    with store.write() as connection:
        write(store, connection, new, replace)


def write(store: Store, connection: sa.Connection, new: Iterable[Reading], replace: Replace) -> None:
    """`save`, within a transaction."""
    point_ids, declared = store.point_ids, store.site.points

    def as_row(reading: Reading) -> tuple[object, ...]:
        name, slot, value, quality, origin, coverage = reading
        if value is not None and coverage < _least_coverage(declared[name]):
            quality = Quality.SUSPECT
        return point_ids[name], milliseconds(slot), value, quality.value, origin.value, coverage

    if isinstance(new, Readings):
        columns = new.columns(point_ids[new.point], _least_coverage(declared[new.point]))
        upsert_columns(connection, readings, columns, _REPLACES[replace])
    else:
        upsert_tuples(connection, readings, map(as_row, new), _REPLACES[replace])


def _least_coverage(point: Point) -> float:
    return WHOLLY_COUNTED if point.kind == "counter" else 0


def delete(connection: sa.Connection, point_id: int, slots: pd.Index) -> None:
    statement = readings.delete().where(
        readings.c.point_id == point_id, _slot_number(readings).in_(sa.bindparam("slots"))
    )
    keys = epoch_milliseconds(slots).tolist()
    for first in range(0, len(keys), _SLOTS_A_STATEMENT):
        connection.execute(statement, {"slots": keys[first : first + _SLOTS_A_STATEMENT]})


def set_quality(
    store: Store, connection: sa.Connection, name: str, start: datetime, end: datetime, quality: Quality
) -> None:
    """Mark the values of a range as suspect, or as good again."""
    within = readings.c.point_id == store.point_ids[name], readings.c.slot >= start, readings.c.slot < end
    connection.execute(readings.update().where(*within, readings.c.value.is_not(None)), {"quality": quality})


def stored_rows(connection: sa.Connection, point_id: int, start: datetime, end: datetime) -> pd.DataFrame:
    """A point's `value`, `coverage`, `origin` and `quality` by slot, within a transaction."""
    slots, values, coverage, origins, qualities = _rows_of_point(
        connection, point_id, milliseconds(start), milliseconds(end)
    ).T
    columns = {
        "value": values,
        "coverage": coverage,
        "origin": pd.Categorical.from_codes(origins.astype(np.int8), dtype=_ORIGINS),
        "quality": pd.Categorical.from_codes(qualities.astype(np.int8), dtype=_QUALITIES),
    }
    return pd.DataFrame(columns, time_index(slots))


def stored_slots(connection: sa.Connection, point_id: int, slots: np.ndarray) -> StoredSlots:
    """For consecutive slots, given in milliseconds. It is several times as fast as `stored_rows` for a few."""
    rows = _rows_of_point(connection, point_id, int(slots[0]), int(slots[-1]) + 1)
    table = np.full((len(slots), len(StoredSlots._fields)), np.nan)
    table[slots.searchsorted(rows[:, 0])] = rows[:, 1:-1]
    return StoredSlots(*table.T)


def _rows_of_point(connection: sa.Connection, point_id: int, start: int, end: int) -> np.ndarray:
    return numbers(connection.execute(_ROWS_OF_POINT, {"id": point_id, "start": start, "end": end}))


def measured(
    store: Store,
    names: Sequence[str],
    start: datetime = EPOCH,
    end: datetime = HORIZON,
    open_slot: bool = False,
    trusted: bool = False,
) -> pd.DataFrame:
    """A column for each point, and a row for each slot with a reading.

    `open_slot` adds the slot being polled, but not a counter's. `trusted` leaves out suspect values, and the open slot
    that follows one.
    """

    def read(table: sa.Table, point_names: Sequence[str]) -> pd.DataFrame:
        return wide_frame(store, table.c.value, point_names, start, end, _IS_TRUSTED[table] if trusted else None)

    stored = sources(store.site, names)
    frame = read(readings, stored)
    if open_slot:
        polling = read(tallies, [name for name in stored if _shows_open_slot(store.site.points[name])])
        frame, polling = frame.align(polling.reindex(columns=stored), axis="index")
        frame = frame.mask(frame.isna(), polling)
    return derive(store.site, frame, names)


def on_slots(
    store: Store, names: Sequence[str], slots: pd.DatetimeIndex, trusted: bool = True, open_slot: bool = True
) -> np.ndarray:
    """`measured` as a plain array, for consecutive slots. It is for the many small reads of each slot's cycle."""
    site, stored = store.site, sources(store.site, names)
    values = np.full((len(slots), len(stored)), np.nan)
    if len(slots):
        step = site.interval.seconds * 1000
        start = milliseconds(slots[0])
        end = start + step * len(slots)
        with store.read() as connection:
            for column, name in enumerate(stored):
                query = _values_query(trusted, open_slot and _shows_open_slot(site.points[name]))
                rows = numbers(connection.execute(query, {"id": store.point_ids[name], "start": start, "end": end}))
                rows = rows[np.argsort(rows[:, 2], kind="stable")]  # a reading comes last, and so wins
                values[(rows[:, 0].astype(np.int64) - start) // step, column] = rows[:, 1]
    if stored == list(names):
        return values
    return derive(site, pd.DataFrame(values, columns=stored), names).to_numpy()


def _shows_open_slot(point: Point) -> bool:
    """A part of a slot gives a fair mean, but too small a sum."""
    return point.kind != "counter"


@cache
def _values_query(trusted: bool, open_slot: bool) -> sa.Executable:
    """Rows of slot, value, and 0 for the open slot or 1 for a reading."""

    def values_of(table: sa.Table, rank: int) -> sa.Select[*tuple[Any, ...]]:
        wanted = _in_range(table), table.c.value.is_not(None), _IS_TRUSTED[table] if trusted else sa.true()
        return sa.select(_slot_number(table), table.c.value, sa.literal_column(str(rank))).where(*wanted)

    closed = values_of(readings, 1)
    return sa.union_all(closed, values_of(tallies, 0)) if open_slot else closed


def good_and_suspect(store: Store, name: str, slots: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
    """Both on consecutive slots. Suspect values are rare, so they are read only where a good one is lacking."""
    good = on_slots(store, [name], slots, open_slot=False)[:, 0]
    suspect = np.full(len(slots), np.nan)
    lacking = np.flatnonzero(np.isnan(good))
    if len(lacking):
        for group in np.split(lacking, np.flatnonzero(np.diff(lacking) > _SLOTS_WORTH_A_QUERY) + 1):
            values = on_slots(store, [name], slots[group[0] : group[-1] + 1], trusted=False, open_slot=False)
            suspect[group] = values[group - group[0], 0]
    return good, suspect


def counts(store: Store, start: datetime, end: datetime) -> Counter[str]:
    """How many good readings each point has in a short range."""
    with store.read() as connection:
        by_id = dict(connection.execute(_GOOD_COUNTS, {"start": start, "end": end}).all())
    return Counter({name: by_id[point_id] for name, point_id in store.point_ids.items() if point_id in by_id})


def between(store: Store, start: datetime, end: datetime) -> list[Reading]:
    """Every point's readings in a short range."""
    names = {point_id: name for name, point_id in store.point_ids.items()}
    with store.read() as connection:
        rows = connection.execute(_BETWEEN, {"start": start, "end": end}).all()
    return [Reading(names[point_id], *rest) for point_id, *rest in rows if point_id in names]


def having(store: Store, column: str, value: str, names: Sequence[str], start: datetime, end: datetime) -> pd.DataFrame:
    """Whether each reading has a certain quality or origin."""
    return wide_frame(store, readings.c.coverage, names, start, end, readings.c[column] == value).notna()


def span(store: Store, names: Iterable[str]) -> tuple[datetime, datetime] | None:
    """From the start of the first slot with a reading to the end of the last."""
    with store.read() as connection:
        rows = [connection.execute(_ENDS, {"id": store.point_ids[name]}).one() for name in sources(store.site, names)]
    slots = [slot for row in rows for slot in row if slot]
    return (min(slots), max(slots) + store.site.interval) if slots else None


def not_pushed(connection: sa.Connection, point_id: int, first: datetime, last: datetime) -> set[datetime]:
    """The slots, from `first` to `last` inclusive, whose reading came some other way."""
    query = sa.select(readings.c.slot).where(readings.c.point_id == point_id, readings.c.slot.between(first, last))
    return set(connection.scalars(query.where(~_IS_PUSHED)))
