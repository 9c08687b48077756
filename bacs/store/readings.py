"""Measured history."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import pandas as pd
import sqlalchemy as sa

from bacs.site.times import EPOCH, HORIZON
from bacs.store.database import upsert
from bacs.store.frames import wide_frame
from bacs.store.opening import Store
from bacs.store.records import Origin, Quality, Reading
from bacs.store.tables import fills, readings, tallies

Replace = Literal["gaps", "pushed", "unpolled", "all"]

_REPLACEABLE: dict[Replace, sa.ColumnElement[bool]] = {
    "gaps": sa.false(),
    "pushed": readings.c.origin == Origin.PUSHED,
    # After the clock has stepped back, a slot is polled twice. The fuller reading stands.
    "unpolled": (readings.c.origin != Origin.POLLED) | (readings.c.coverage < sa.literal_column("excluded.coverage")),
    "all": sa.true(),
}
_NO_READING = (None, Quality.MISSING, None, 0.0)


@dataclass(frozen=True, slots=True)
class Entry:
    """One slot of one point. A fill stands beside the reading, never in its place."""

    point: str
    time: datetime
    value: float | None
    quality: Quality
    origin: Origin | None
    coverage: float
    filled: float | None
    fill_method: str | None


def write(store: Store, connection: sa.Connection, new: Iterable[Reading], replace: Replace) -> None:
    """Write readings. A value takes the place of a gap, or of the kind of value that `replace` names."""
    rows = ({**reading._asdict(), "point_id": store.point_ids[reading.point]} for reading in new)
    has_value = sa.literal_column("excluded.value").is_not(None)
    upsert(connection, readings, rows, readings.c.value.is_(None) | (has_value & _REPLACEABLE[replace]))


def save(store: Store, new: Iterable[Reading], replace: Replace = "gaps") -> None:
    """Store all of the readings, or none."""
    with store.write() as connection:
        write(store, connection, new, replace)


def measured(
    store: Store, names: Sequence[str], start: datetime = EPOCH, end: datetime = HORIZON, open_slot: bool = False
) -> pd.DataFrame:
    """A column a point and a row for each slot with a reading. `open_slot` adds the slot being polled."""
    closed = wide_frame(store, readings.c.value, names, start, end)
    if not open_slot:
        return closed
    return closed.combine_first(wide_frame(store, tallies.c.value, names, start, end))[list(names)]


def span(store: Store, names: Iterable[str]) -> tuple[datetime, datetime] | None:
    """From the start of the first slot with a reading to the end of the last."""
    of_point = readings.c.point_id == sa.bindparam("id")
    # Asked for one at a time, each end is a single step along the index.
    ends = [sa.select(end(readings.c.slot)).where(of_point).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    with store.read() as connection:
        rows = [connection.execute(sa.select(*ends), {"id": store.point_ids[name]}).one() for name in names]
    slots = [slot for row in rows for slot in row if slot]
    return (min(slots), max(slots) + store.site.interval) if slots else None


def not_pushed(connection: sa.Connection, point_id: int, first: datetime, last: datetime) -> set[datetime]:
    query = sa.select(readings.c.slot).where(readings.c.point_id == point_id, readings.c.slot.between(first, last))
    return set(connection.scalars(query.where(readings.c.origin != Origin.PUSHED)))


def newest(store: Store, name: str) -> Reading | None:
    columns = (readings.c[field] for field in Reading._fields[1:])
    query = sa.select(*columns).where(readings.c.point_id == store.point_ids[name])
    with store.read() as connection:
        row = connection.execute(query.order_by(readings.c.slot.desc()).limit(1)).first()
    return Reading(name, *row) if row else None


def entries(store: Store, names: Sequence[str], start: datetime, end: datetime, least: int) -> list[Entry]:
    """The first slots of a range, whole and in order: more than `least` entries, and two slots, if it has them."""
    found: list[Entry] = []
    with store.read() as connection:
        for name in names:
            found += _entries(connection, name, store.point_ids[name], start, end, least + 1)
            found.sort(key=lambda entry: entry.time)
            # Later points need not be read past the slot at which there are already enough.
            if last := next((entry.time for entry in found[least:] if entry.time > found[0].time), None):
                end = last + store.site.interval
                found = [entry for entry in found if entry.time <= last]
    return found


def _entries(
    connection: sa.Connection, name: str, point_id: int, start: datetime, end: datetime, limit: int
) -> list[Entry]:
    def first(table: sa.Table) -> dict[datetime, sa.Row[*tuple[Any, ...]]]:
        query = sa.select(table).where(table.c.point_id == point_id, table.c.slot >= start, table.c.slot < end)
        return {row.slot: row for row in connection.execute(query.order_by(table.c.slot).limit(limit))}

    read, filled = first(readings), first(fills)
    found = []
    for slot in sorted(read | filled)[:limit]:
        row, fill = read.get(slot), filled.get(slot)
        reading = (row.value, Quality(row.quality), Origin(row.origin), row.coverage) if row else _NO_READING
        repair = (fill.value, fill.method) if fill and reading[0] is None else (None, None)
        found.append(Entry(name, slot, *reading, *repair))
    return found
