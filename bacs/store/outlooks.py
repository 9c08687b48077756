"""What others expect of a point's future, such as the weather, with the time at which they said so."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import sqlalchemy as sa

from bacs.store.database import upsert
from bacs.store.opening import Store
from bacs.store.tables import outlooks

FRESH = timedelta(hours=24)

_KNOWN = (
    sa.select(sa.type_coerce(outlooks.c.time, sa.BigInteger), outlooks.c.value, outlooks.c.source)
    .where(
        outlooks.c.point_id == sa.bindparam("id"), outlooks.c.made.between(sa.bindparam("first"), sa.bindparam("last"))
    )
    .order_by(outlooks.c.source != "epw", outlooks.c.made)
)


def save(store: Store, made: datetime, source: str, values: Mapping[str, "pd.Series[float]"]) -> None:
    rows = (
        {"point_id": store.point_ids[name], "made": made, "time": time, "value": value, "source": source}
        for name, series in values.items()
        for time, value in series.dropna().items()
    )
    with store.write() as connection:
        upsert(connection, outlooks, rows)


def known_at(store: Store, name: str, now: datetime, fresh: timedelta = FRESH) -> pd.DataFrame:
    """For each time, the `value` and `source` of the latest fresh word on it. A typical year yields to any other."""
    with store.read() as connection:
        rows = connection.execute(_KNOWN, {"id": store.point_ids[name], "first": now - fresh, "last": now}).all()
    latest = dict(sorted({time: (value, source) for time, value, source in rows}.items()))
    times = pd.DatetimeIndex((np.array([*latest], np.int64) * 1000).view("datetime64[us]"), tz="UTC")
    values, sources = (np.array([own[at] for own in latest.values()], kind) for at, kind in enumerate((float, object)))
    return pd.DataFrame({"value": values, "source": sources}, times)


def last_made(store: Store, names: Sequence[str], source: str) -> datetime | None:
    query = sa.select(outlooks.c.made).where(outlooks.c.point_id == sa.bindparam("id"), outlooks.c.source == source)
    with store.read() as connection:
        found = [
            connection.scalar(query.order_by(outlooks.c.made.desc()).limit(1), {"id": store.point_ids[name]})
            for name in names
        ]
    return max(filter(None, found), default=None)
