"""Values that a program posts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from bacs.errors import BacsError
from bacs.intake.series import reduce_to_slots
from bacs.site.schema import Site, unknown
from bacs.site.times import format_time
from bacs.store import pushes
from bacs.store.opening import Store
from bacs.store.records import Origin, Reading


class Push(NamedTuple):
    point: str
    time: datetime
    value: float


def push(store: Store, values: Iterable[Push], now: datetime) -> int:
    """Store all the values, or none, and count those that another origin's value keeps from being used."""
    site = store.site
    by_point: dict[str, dict[datetime, float]] = defaultdict(dict)
    for pushed in values:
        _check(site, pushed, now)
        by_point[pushed.point][pushed.time] = pushed.value

    def reduce(name: str, own: pushes.Values) -> Iterator[Reading]:
        return reduce_to_slots(name, site.points[name], pd.Series(own), site.interval, Origin.PUSHED)

    return pushes.save(store, by_point, reduce)


def _check(site: Site, pushed: Push, now: datetime) -> None:
    name, time, value = pushed
    if name not in site.points:
        raise BacsError(unknown("point", name, site.points))
    point = site.points[name]
    low, high = point.slot_limits
    if not low <= value <= high:
        raise BacsError(
            f"{name} at {format_time(time)}: {value:g} is outside the point's limits, {low:g} to {high:g}. "
            "Check the unit, or set `min` and `max` in the site file."
        )
    if time > now + site.interval:
        raise BacsError(f"{name} at {format_time(time)} lies in the future. Check the sender's clock and offset.")
