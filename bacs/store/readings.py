"""Measured history."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

import pandas as pd
import sqlalchemy as sa

from bacs.site.times import EPOCH, HORIZON
from bacs.store.database import upsert
from bacs.store.deriving import derive, sources
from bacs.store.frames import wide_frame
from bacs.store.opening import Store
from bacs.store.records import Origin, Quality, Reading
from bacs.store.tables import readings, tallies

Replace = Literal["gaps", "pushed", "unpolled", "all"]

_REPLACEABLE: dict[Replace, sa.ColumnElement[bool]] = {
    "gaps": sa.false(),
    "pushed": (readings.c.origin == Origin.PUSHED) | (readings.c.origin == Origin.APPORTIONED),
    # After the clock has stepped back, a slot is polled twice. The fuller reading stands.
    "unpolled": (readings.c.origin != Origin.POLLED) | (readings.c.coverage < sa.literal_column("excluded.coverage")),
    "all": sa.true(),
}


def write(store: Store, connection: sa.Connection, new: Iterable[Reading], replace: Replace) -> None:
    """Write readings. A value takes the place of a gap, or of the kind of value that `replace` names."""
    rows = ({**reading._asdict(), "point_id": store.point_ids[reading.point]} for reading in new)
    has_value = sa.literal_column("excluded.value").is_not(None)
    upsert(
        connection,
        readings,
        rows,
        readings.c.value.is_(None) | (has_value & (_REPLACEABLE[replace] | (readings.c.origin == Origin.WEATHER))),
    )


def save(store: Store, new: Iterable[Reading], replace: Replace = "gaps") -> None:
    """Store all of the readings, or none."""
    with store.write() as connection:
        write(store, connection, new, replace)


def measured(
    store: Store,
    names: Sequence[str],
    start: datetime = EPOCH,
    end: datetime = HORIZON,
    open_slot: bool = False,
    trusted: bool = False,
) -> pd.DataFrame:
    """A column a point and a row for each slot with a reading.

    `open_slot` adds the slot being polled. `trusted` leaves out suspect values.
    """
    stored = sources(store.site, names)
    frame = wide_frame(
        store, readings.c.value, stored, start, end, readings.c.quality == Quality.GOOD if trusted else None
    )
    if open_slot:
        frame = frame.fillna(polling := wide_frame(store, tallies.c.value, stored, start, end))
        frame = pd.concat([frame, polling[~polling.index.isin(frame.index)]]).sort_index()
    return derive(store.site, frame, names)


def having(store: Store, column: str, value: str, names: Sequence[str], start: datetime, end: datetime) -> pd.DataFrame:
    """Whether each reading has a certain quality or origin."""
    return wide_frame(store, readings.c.coverage, names, start, end, readings.c[column] == value).notna()


def set_quality(
    store: Store, connection: sa.Connection, name: str, start: datetime, end: datetime, quality: Quality
) -> None:
    """Mark the values of a range as suspect, or as good again."""
    within = readings.c.point_id == store.point_ids[name], readings.c.slot >= start, readings.c.slot < end
    connection.execute(readings.update().where(*within, readings.c.value.is_not(None)), {"quality": quality})


def span(store: Store, names: Iterable[str]) -> tuple[datetime, datetime] | None:
    """From the start of the first slot with a reading to the end of the last."""
    of_point = readings.c.point_id == sa.bindparam("id")
    # Asked for one at a time, each end is a single step along the index.
    ends = [sa.select(end(readings.c.slot)).where(of_point).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    with store.read() as connection:
        rows = [
            connection.execute(sa.select(*ends), {"id": store.point_ids[name]}).one()
            for name in sources(store.site, names)
        ]
    slots = [slot for row in rows for slot in row if slot]
    return (min(slots), max(slots) + store.site.interval) if slots else None


def not_pushed(connection: sa.Connection, point_id: int, first: datetime, last: datetime) -> set[datetime]:
    query = sa.select(readings.c.slot).where(readings.c.point_id == point_id, readings.c.slot.between(first, last))
    return set(connection.scalars(query.where(~_REPLACEABLE["pushed"])))
