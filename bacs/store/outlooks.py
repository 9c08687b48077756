"""What others expect of a point's future, such as the weather, with the time at which they said so."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import pandas as pd
import sqlalchemy as sa

from bacs.store.database import upsert
from bacs.store.opening import Store
from bacs.store.tables import outlooks

FRESH = timedelta(hours=24)


def save(store: Store, made: datetime, source: str, values: Mapping[str, "pd.Series[float]"]) -> None:
    rows = (
        {"point_id": store.point_ids[name], "made": made, "time": time, "value": value, "source": source}
        for name, series in values.items()
        for time, value in series.dropna().items()
    )
    with store.write() as connection:
        upsert(connection, outlooks, rows)


def known_at(store: Store, name: str, now: datetime) -> tuple["pd.Series[float]", str | None]:
    """For each time, the latest fresh word on it; and the source of the latest word of all."""
    query = sa.select(outlooks.c.time, outlooks.c.value, outlooks.c.source).order_by(outlooks.c.made)
    query = query.where(outlooks.c.point_id == store.point_ids[name], outlooks.c.made.between(now - FRESH, now))
    with store.read() as connection:
        rows = connection.execute(query).all()
    latest = {row.time: row.value for row in rows}
    series = pd.Series(list(latest.values()), pd.DatetimeIndex(list(latest), tz="UTC"), dtype=float)
    return series.sort_index(), rows[-1].source if rows else None


def last_made(store: Store, names: Sequence[str]) -> datetime | None:
    query = sa.select(sa.func.max(outlooks.c.made)).where(outlooks.c.point_id == sa.bindparam("id"))
    with store.read() as connection:
        found = [connection.scalar(query, {"id": store.point_ids[name]}) for name in names]
    return max(filter(None, found), default=None)
