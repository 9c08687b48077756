"""Spreading what a meter counted over a long period across the slots in it."""

from datetime import timedelta

import numpy as np
import pandas as pd

from bacs.intake.polling import Unbooked
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.site.times import DAY, slot_of
from bacs.store import readings
from bacs.store.database import Transaction
from bacs.store.opening import Store
from bacs.store.readings import Readings
from bacs.store.records import Origin

_MINUTE = pd.Timedelta(minutes=1)


def periods(site: Site, point: Point, amounts: "pd.Series[float]", stamps_end: bool) -> pd.DataFrame:
    """`start`, `end` and `amount` of each value. It reaches to the next stamp, unless a row is absent between."""
    stamps = pd.DatetimeIndex(amounts.index).tz_convert(site.timezone)
    sign = -1 if stamps_end else 1
    step = point.period if isinstance(point.period, timedelta) else pd.Series(stamps).diff().median()
    if point.period == "month" or step >= DAY:
        if stamps_end and stamps.is_month_end.all() and (stamps == stamps.normalize()).all():
            # A bill that is dated 31 January includes that day.
            stamps = (stamps.tz_localize(None) + DAY).tz_localize(site.timezone, nonexistent="shift_forward")
        # By the local calendar, in which a day may have 23 hours.
        months = 1 if point.period == "month" else round(step / (30.44 * DAY)) * (step >= 28 * DAY)
        offset = pd.DateOffset(months=sign * months) if months else sign * step
        naive = stamps.tz_localize(None) + offset
        usual = naive.tz_localize(site.timezone, ambiguous=np.zeros(len(stamps), bool), nonexistent="shift_forward")
    else:
        usual = stamps + sign * step
    neighbour = pd.DatetimeIndex(pd.Series(stamps).shift(-sign))
    other = neighbour.where((neighbour - stamps) / (usual - stamps) <= 1.5, usual)
    start, end = (other, stamps) if stamps_end else (stamps, other)
    return pd.DataFrame({"start": start, "end": end, "amount": amounts.to_numpy()})


def apportion(site: Site, name: str, metered: pd.DataFrame) -> Readings:
    """Evenly over the days, and within a day by opening hours. Every period's total is kept."""
    if metered.empty:
        return Readings.of(name, np.empty(0), np.empty(0), np.empty(0), Origin.APPORTIONED)
    start, end = (pd.DatetimeIndex(metered[key]).tz_convert("UTC").round("min") for key in ("start", "end"))
    # Two days to either side complete the local days at the ends.
    first, last = start.min().floor("D") - pd.Timedelta(days=2), end.max().ceil("D") + pd.Timedelta(days=2)
    minutes = pd.date_range(first, last, freq="min", inclusive="left").tz_convert(site.timezone)
    weights = pd.Series(np.where(site.hours.is_open(minutes), site.hours.open_weight, 1.0))
    weights /= weights.groupby(minutes.tz_localize(None).normalize()).transform("sum")
    shares, use, covered = weights.to_numpy(), np.zeros(len(minutes)), np.zeros(len(minutes))
    for a, b, amount in zip((start - first) // _MINUTE, (end - first) // _MINUTE, metered["amount"], strict=True):
        within = slice(a, max(b, a + 1))
        use[within] += amount * shares[within] / shares[within].sum()
        covered[within] = 1
    size = site.interval // _MINUTE
    use, covered = use.reshape(-1, size).sum(axis=1), covered.reshape(-1, size).mean(axis=1)
    starts = first.timestamp() + site.interval.seconds * np.flatnonzero(covered)
    return Readings.of(name, starts, use[covered > 0], covered[covered > 0], Origin.APPORTIONED)


def book(store: Store, connection: Transaction, name: str, unbooked: Unbooked) -> None:
    """Spread a break's use over the parts of its slots that have no reading, less what readings there account for."""
    interval, (since, end, amount) = store.site.interval, unbooked
    start = slot_of(since, interval)
    slots = apportion(store.site, name, pd.DataFrame([Unbooked(start, end, 1)])).frame
    known = readings.of_point(connection, store.point_ids[name], start, end).reindex(slots.index)
    values, coverage = (known[key].to_numpy(float, na_value=0) for key in ("value", "coverage"))
    within = np.ones(len(slots))
    within[0] -= (since - start) / interval
    room = np.where(known["origin"] == Origin.APPORTIONED, 0, np.minimum(1 - coverage, within))
    within[0] *= known["origin"].iloc[0] != Origin.POLLED  # that was counted before the break
    if (is_open := room > 1e-6).any():
        shares = slots["value"].to_numpy() * room
        slots["value"] = values + max(amount - values @ within, 0) * shares / shares.sum()
        slots["coverage"] = (coverage + room).round(6)
        readings.write(store, connection, Readings(name, slots[is_open]), "all")
