"""Reducing a series of stamped values, imported or pushed, to slots."""

from collections.abc import Iterator
from datetime import timedelta

import pandas as pd

from bacs.intake.polling import advance, reading_of
from bacs.site.points import Point
from bacs.store.records import Origin, Quality, Reading, Sample
from bacs.store.tallies import Tally


def spacing(values: "pd.Series[float]", interval: timedelta) -> timedelta:
    """The usual time between values. A lone value stands for its whole slot."""
    return pd.Series(values.index).diff().median().to_pytimedelta() if len(values) > 1 else interval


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


def reduce_totals(name: str, point: Point, totals: "pd.Series[float]", interval: timedelta) -> Iterator[Reading]:
    """The increases of a counter's running totals, by the same rules as if they had been polled."""
    totals = totals[totals.between(*point.limits)].sort_index()
    step = min(spacing(totals, interval), interval)
    tally: Tally | None = None
    ended = []
    for time, total in zip(pd.DatetimeIndex(totals.index).to_pydatetime(), totals.tolist(), strict=True):
        tally, closed = advance(point, tally, Sample(total, Quality.GOOD), time, interval, step)
        ended.append(closed)
    return (reading_of(name, t, interval, Origin.IMPORTED) for t in (*ended, tally) if t and t.value is not None)
