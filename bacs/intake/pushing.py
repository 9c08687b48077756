"""Values that a program posts."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import pandas as pd

from bacs.errors import BacsError
from bacs.intake.series import reduce_increases, reduce_to_slots
from bacs.site.schema import Site, unknown
from bacs.site.times import format_time
from bacs.store import outlooks, pushes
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
        _check(site, pushed)
        if pushed.time > now + site.interval:
            raise BacsError(
                f"{pushed.point} at {format_time(pushed.time)} lies in the future. Check the sender's clock."
            )
        by_point[pushed.point][pushed.time] = pushed.value

    def reduce(name: str, own: pushes.Values) -> Iterable[Reading]:
        if site.points[name].kind == "counter" and site.points[name].period:
            return reduce_increases(site, name, pd.Series(own), Origin.PUSHED)
        return reduce_to_slots(name, site.points[name], pd.Series(own), site.interval, Origin.PUSHED)

    return pushes.save(store, by_point, reduce)


def push_outlook(store: Store, values: Iterable[Push], now: datetime) -> None:
    """Store what is expected of some points, as known from now on."""
    by_point: dict[str, dict[datetime, float]] = defaultdict(dict)
    for pushed in values:
        _check(store.site, pushed)
        by_point[pushed.point][pushed.time] = pushed.value
    outlooks.save(store, now, "pushed", {name: pd.Series(own) for name, own in by_point.items()})


def _check(site: Site, pushed: Push) -> None:
    name, time, value = pushed
    if name not in site.points:
        raise BacsError(unknown("point", name, site.points))
    if site.points[name].derive:
        raise BacsError(f"{name!r} is derived. Send the points that it follows from.")
    low, high = site.points[name].slot_limits
    if not low <= value <= high:
        raise BacsError(
            f"{name} at {format_time(time)}: {value:g} is outside the point's limits, {low:g} to {high:g}. "
            "Check the unit, or set `min` and `max` in the site file."
        )
