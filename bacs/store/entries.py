"""Readings and fills, slot by slot, as they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from bacs.site.derived import SHARES
from bacs.site.times import EPOCH, HORIZON
from bacs.store import fills, readings, tables
from bacs.store.deriving import sources
from bacs.store.opening import Store
from bacs.store.records import Origin, Quality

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
    fill_spread: float | None
    fill_method: str | None


def entries(store: Store, names: Sequence[str], start: datetime, end: datetime, least: int) -> list[Entry]:
    """The first slots of a range, whole and in order: more than `least` entries, and two slots, if it has them."""
    found: list[Entry] = []
    for name in names:
        found += (_derived if store.site.points[name].derive else _stored)(store, name, start, end, least + 1)
        found.sort(key=lambda entry: entry.time)
        # Later points need not be read past the slot at which there are already enough.
        if last := next((entry.time for entry in found[least:] if entry.time > found[0].time), None):
            end = last + store.site.interval
            found = [entry for entry in found if entry.time <= last]
    return found


def newest(store: Store, name: str) -> Entry | None:
    first, end = readings.span(store, [name]) or (EPOCH, HORIZON)
    return next(iter(entries(store, [name], max(first, end - store.site.interval), end, 1)), None)


def _stored(store: Store, name: str, start: datetime, end: datetime, limit: int) -> list[Entry]:
    def first(table: sa.Table) -> dict[datetime, sa.Row[*tuple[Any, ...]]]:
        query = sa.select(table).where(
            table.c.point_id == store.point_ids[name], table.c.slot >= start, table.c.slot < end
        )
        return {row.slot: row for row in connection.execute(query.order_by(table.c.slot).limit(limit))}

    with store.read() as connection:
        read, filled = first(tables.readings), first(tables.fills)
    found = []
    for slot in sorted(read | filled)[:limit]:
        row, fill = read.get(slot), filled.get(slot)
        reading = (row.value, Quality(row.quality), Origin(row.origin), row.coverage) if row else _NO_READING
        repair = (fill.value, fill.spread, fill.method) if fill and reading[1] != Quality.GOOD else (None, None, None)
        found.append(Entry(name, slot, *reading, *repair))
    return found


def _derived(store: Store, name: str, start: datetime, end: datetime, limit: int) -> list[Entry]:
    """It has an entry wherever its first source has, and is as good as the worst of its sources."""
    first, *others = (_stored(store, source, start, end, limit) for source in sources(store.site, [name]))
    if not first:
        return []
    span = first[0].time, first[-1].time + store.site.interval
    measured, completed = readings.measured(store, [name], *span)[name], fills.completed(store, [name], *span)
    trusted = completed.values[name].mask(completed.filled[name])
    origin = Origin.APPORTIONED if store.site.points[name].derive in SHARES else Origin.DERIVED
    coverage = pd.DataFrame([(e.time, e.coverage) for own in (first, *others) for e in own]).groupby(0)[1].min()
    found = []
    for time in (entry.time for entry in first):
        value, good = measured.get(time), pd.notna(trusted.get(time))
        reading = (
            _NO_READING
            if pd.isna(value)
            else (value, Quality.GOOD if good else Quality.SUSPECT, origin, coverage[time])
        )
        is_filled = completed.filled[name].get(time, False)
        repair = (
            (completed.values[name][time], completed.spreads[name][time], "derived")
            if is_filled
            else (None, None, None)
        )
        found.append(Entry(name, time, *reading, *repair))
    return found
