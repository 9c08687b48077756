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


def known_at(store: Store, name: str, now: datetime) -> pd.DataFrame:
    """For each time, the `value` and `source` of the latest fresh word on it. A typical year yields to any other."""
    query = sa.select(outlooks.c.time, outlooks.c.value, outlooks.c.source).order_by(
        outlooks.c.source != "epw", outlooks.c.made
    )
    query = query.where(outlooks.c.point_id == store.point_ids[name], outlooks.c.made.between(now - FRESH, now))
    with store.read() as connection:
        latest = {row.time: (row.value, row.source) for row in connection.execute(query)}
    return pd.DataFrame(
        list(latest.values()), pd.DatetimeIndex(list(latest), tz="UTC"), ["value", "source"]
    ).sort_index()


def last_made(store: Store, names: Sequence[str], source: str) -> datetime | None:
    query = sa.select(outlooks.c.made).where(outlooks.c.point_id == sa.bindparam("id"), outlooks.c.source == source)
    with store.read() as connection:
        found = [
            connection.scalar(query.order_by(outlooks.c.made.desc()).limit(1), {"id": store.point_ids[name]})
            for name in names
        ]
    return max(filter(None, found), default=None)
