"""Values pushed over REST, as they came."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

import sqlalchemy as sa

from bacs.site.times import slot_of
from bacs.store import readings
from bacs.store.database import upsert
from bacs.store.opening import Store
from bacs.store.records import Reading
from bacs.store.tables import pushes

Values = Mapping[datetime, float]


def save(store: Store, new: Mapping[str, Values], reduce: Callable[[str, Values], Iterable[Reading]]) -> int:
    """Keep each point's values, and make the slots that they touch anew from all that was pushed to them.

    Gives the number of values that are not used, because their slot holds a polled or imported one.
    """
    unused = 0
    interval = store.site.interval
    with store.write() as connection:
        for name, values in new.items():
            point_id = store.point_ids[name]
            upsert(connection, pushes, ({"point_id": point_id, "time": t, "value": v} for t, v in values.items()))
            slots = {slot_of(time, interval) for time in values}
            # A bill ends where the next begins, so it is spread anew together with its neighbours.
            point = store.site.points[name]
            reach = 2 * point.longest_wait * (point.kind == "counter")
            first, end = min(slots) - reach, max(slots) + interval + reach
            query = sa.select(pushes.c.time, pushes.c.value).where(pushes.c.point_id == point_id)
            about = connection.execute(query.where(pushes.c.time >= first - reach, pushes.c.time < end + reach))
            touched = {t: v for t, v in about if reach or slot_of(t, interval) in slots}
            readings.write(store, connection, (r for r in reduce(name, touched) if first <= r.slot < end), "pushed")
            taken = readings.not_pushed(connection, point_id, min(slots), max(slots))
            unused += sum(slot_of(time, interval) in taken for time in values)
    return unused
