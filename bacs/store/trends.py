"""A point's history over any range, thinned so that its extremes are kept."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from bacs.site.times import slot_of
from bacs.store import fills, readings
from bacs.store.opening import Store
from bacs.store.tables import milliseconds


@dataclass(frozen=True)
class Trace:
    times: list[int]  # milliseconds since 1970 UTC
    values: list[float | None]  # a None breaks the line


@dataclass(frozen=True)
class Trend:
    point: str
    unit: str | None
    bucket_seconds: float  # each gives its lowest and its highest value, at their own times
    measured: Trace
    suspect: Trace
    filled: Trace


def trend(store: Store, name: str, start: datetime, end: datetime, buckets: int) -> Trend:
    point, interval = store.site.point(name), store.site.interval
    first, last = readings.span(store, [name]) or (start, start)
    start, end = slot_of(max(start, first), interval), min(end, last + fills.REACH)
    slots = pd.date_range(start, periods=max(-((start - end) // interval), 0), freq=interval)
    good, suspect = readings.good_and_suspect(store, name, slots)
    filled = good * np.nan
    if len(gaps := slots[np.isnan(good)]):
        own = fills.completed(store, [name], gaps[0], gaps[-1] + interval) if point.derive else None
        found = own.values[name].where(own.filled[name]) if own else fills.of_point(store, name, start, end)
        filled = np.where(np.isnan(good), found.reindex(slots), np.nan)
    size = max(-(-len(slots) // buckets), 1)
    longest = max(point.longest_wait * 1.5, size * interval)
    traces = (_thinned(own, start, interval, size, longest) for own in (good, suspect, filled))
    return Trend(name, point.unit, (size * interval).total_seconds(), *traces)


def _thinned(values: np.ndarray, start: datetime, interval: timedelta, size: int, longest: timedelta) -> Trace:
    """A gap breaks the line once it is longer than `longest`."""
    table = np.append(values, np.full(-len(values) % size, np.nan)).reshape(-1, size)
    held = np.flatnonzero(~np.isnan(table).all(axis=1))
    extremes = [held * size + own(table[held], axis=1) for own in (np.nanargmin, np.nanargmax)] if len(held) else [held]
    at, known = np.unique(np.concatenate(extremes)), np.flatnonzero(~np.isnan(values))
    breaks = known[:-1][np.diff(known) > longest / interval] + 1
    at = np.union1d(at, breaks)
    times = milliseconds(start) + at * (interval // timedelta(milliseconds=1))
    return Trace(times.tolist(), np.where(np.isnan(values[at]), np.array(None), values[at]).tolist())
