"""Reducing a series of stamped values, imported or pushed, to slots."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd

from bacs.intake.meters import apportion, periods
from bacs.intake.polling import advance, reading_of
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.store.records import Origin, Quality, Reading, Sample
from bacs.store.tallies import Tally

_LONGEST_HOLD = 3 * 3600  # s


def spacing(values: "pd.Series[float]", interval: timedelta) -> timedelta:
    """The usual time between values. A lone value stands for its whole slot."""
    return pd.Series(values.index).diff().median().to_pytimedelta() if len(values) > 1 else interval


def on_slots(site: Site, name: str, values: "pd.Series[float]", slots: pd.DatetimeIndex) -> "pd.Series[float]":
    """Expected values at the middle of each slot. The weather runs in straight lines; anything else holds."""
    values = values.dropna().astype(float)
    if values.empty:
        return pd.Series(np.nan, slots)
    known, wanted = (pd.DatetimeIndex(times).as_unit("s").astype("int64").to_numpy() for times in (values.index, slots))
    wanted, usual = (
        wanted + site.interval.seconds / 2,
        min(spacing(values, site.interval).total_seconds(), _LONGEST_HOLD),
    )
    lasts = np.diff(known, append=known[-1] + usual)
    lasts = np.where(lasts <= _LONGEST_HOLD, lasts, usual)
    last = np.searchsorted(known, wanted, side="right") - 1
    if name in site.weather.points.values():
        found = np.interp(wanted, known, values)
    else:
        found = values.to_numpy()[last] * (
            site.interval.seconds / lasts[last] if site.points[name].kind == "counter" else 1
        )
    return pd.Series(found, slots).where((last >= 0) & (wanted < known[last] + lasts[last]))


def reduce_to_slots(
    name: str, point: Point, values: "pd.Series[float]", interval: timedelta, origin: Origin
) -> Iterator[Reading]:
    """The mean of a measurement, the last of a state or setpoint, the sum of a counter's increases."""
    values = values.dropna().sort_index()
    slots = values.where(values.between(*point.slot_limits)).groupby(pd.DatetimeIndex(values.index).floor(interval))
    reduced = slots.agg({"measurement": "mean", "counter": "sum"}.get(point.kind, "last"))
    shares = (slots.count() * (spacing(values, interval) / interval)).clip(upper=1)
    starts = pd.DatetimeIndex(reduced.index).to_pydatetime()
    for slot, value, share in zip(starts, reduced.tolist(), shares.tolist(), strict=True):
        if share:
            yield Reading(name, slot, value, Quality.GOOD, origin, share)
        else:
            yield Reading(name, slot, None, Quality.OUT_OF_RANGE, origin, 0.0)


def reduce_increases(
    site: Site, name: str, amounts: "pd.Series[float]", origin: Origin, stamps_end: bool = False
) -> Iterator[Reading]:
    """A counter's use from each stamp to the next, or with `stamps_end`, from the one before."""
    point, amounts = site.points[name], amounts.dropna().sort_index()
    step = point.longest_wait or spacing(amounts, site.interval)
    if step > site.interval:
        metered = periods(site, point, amounts, stamps_end)
        return apportion(site, name, metered[metered["amount"].between(*point.slot_limits)])
    return reduce_to_slots(name, point, amounts.shift(freq=-step) if stamps_end else amounts, site.interval, origin)


def reduce_totals(site: Site, name: str, totals: "pd.Series[float]") -> Iterator[Reading]:
    """The increases of a counter's running totals, by the same rules as if they had been polled."""
    point = site.points[name]
    totals = totals[totals.between(*point.limits)].sort_index()
    step = spacing(totals, site.interval)
    tally: Tally | None = None
    ended, breaks = [], []
    for time, total in zip(pd.DatetimeIndex(totals.index).to_pydatetime(), totals.tolist(), strict=True):
        tally, closed, unbooked = advance(
            point, tally, Sample(total, Quality.GOOD), time, site.interval, min(step, site.interval)
        )
        ended.append(closed)
        breaks += [unbooked] if unbooked else []
    yield from (
        reading_of(name, t, site.interval, Origin.IMPORTED) for t in (*ended, tally) if t and t.value is not None
    )
    yield from apportion(site, name, pd.DataFrame(breaks))
