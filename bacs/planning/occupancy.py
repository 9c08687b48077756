"""When a zone is in use: by its hours, and by its occupancy point if it has one.

A point shows only the present, and a zone must be warm before people come. So a zone with a point and no hours of its
own is expected to be in use at the times of the week at which it usually has been.
"""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array
from bacs.planning.horizon import Horizon, sample_times, slots_of_day
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR
from bacs.site.zones import Zone

PATTERN_SPAN = 28 * DAY  # enough weeks to outvote an odd one, and few enough to follow a new timetable

_OCCUPIED = 0.2  # a slot's mean of a state or a count. Less is someone passing through
_USUALLY = 0.5  # of the weeks
_HOLD = HOUR  # for which people who are there now are expected to stay


class Opening(NamedTuple):
    """When a zone is expected to be in use over a horizon."""

    starts_open: np.ndarray  # for each slot, whether it is open at the slot's start
    is_closed: np.ndarray  # for each boundary, whether it is closed throughout the slot that starts there
    closed_share: Array  # for each boundary, the part of that slot that passes before it opens

    def next_opening(self, horizon: Horizon) -> datetime | None:
        opens = (np.flatnonzero(self.is_closed[:-1] & ~self.is_closed[1:]) + 1).tolist()
        if not opens:
            return None
        first: int = opens[0]
        return horizon.times[first] + horizon.site.interval * float(self.closed_share[first])


def by_hours(zone: Zone, horizon: Horizon) -> Opening:
    site = horizon.site
    hours = site.hours_of(zone)
    samples = sample_times(horizon.boundaries, site.interval)
    is_open = hours.is_open(samples.tz_convert(site.timezone)).reshape(len(horizon.boundaries), -1)
    return Opening(
        starts_open=hours.is_open(horizon.slots.tz_convert(site.timezone)),
        is_closed=np.asarray(~is_open.any(axis=1)),
        closed_share=is_open.argmax(axis=1) / is_open.shape[1],
    )


def by_point(zone: Zone, horizon: Horizon, past_slots: pd.DatetimeIndex, values: Array) -> Opening:
    """`values` are the occupancy point's on `past_slots`, which end with the horizon's first slot."""
    site = horizon.site
    declared = by_hours(zone, horizon)
    is_open = ~declared.is_closed
    if zone.hours is None:
        # Where the history says nothing, the site's hours stand in. With none, comfort comes first.
        usual = _usual_share(site, past_slots[:-1], values[:-1], horizon.boundaries)
        otherwise = is_open if site.hours.names_a_day else np.ones(len(is_open), bool)
        is_open = np.where(np.isnan(usual), otherwise, usual >= _USUALLY)
        is_open &= ~site.hours.is_holiday(horizon.boundaries.tz_convert(site.timezone))
    # The present slot may have only just begun, so the one before counts too.
    if (values[-2:] > _OCCUPIED).any():
        is_open[: _HOLD // site.interval + 1] = True
    closed_share = declared.closed_share if zone.hours else np.zeros(len(is_open))
    return Opening(starts_open=is_open[:-1], is_closed=~is_open, closed_share=closed_share)


def was_open(site: Site, zone: Zone, slots: pd.DatetimeIndex, read: Callable[[str], Array]) -> np.ndarray:
    """Whether the zone was in use in some past slots. `read` gives a point's values on them."""
    declared = site.hours_of(zone).is_open(slots.tz_convert(site.timezone))
    if not zone.occupancy:
        return declared
    values = read(zone.occupancy)
    return np.where(np.isnan(values), declared, values > _OCCUPIED)


def _usual_share(site: Site, past_slots: pd.DatetimeIndex, values: Array, coming: pd.DatetimeIndex) -> Array:
    """For each coming slot, the share of the past weeks in which the zone was in use then. NaN if none is known."""
    per_day = DAY // site.interval

    def slots_of_week(slots: pd.DatetimeIndex) -> np.ndarray:
        return np.asarray(slots.tz_convert(site.timezone).day_of_week * per_day + slots_of_day(site, slots))

    counts = ~np.isnan(values) & ~site.hours.is_holiday(past_slots.tz_convert(site.timezone))
    places = slots_of_week(past_slots)[counts]
    known = np.bincount(places, minlength=7 * per_day)
    occupied = np.bincount(places, values[counts] > _OCCUPIED, minlength=7 * per_day)
    shares = np.where(known > 0, occupied / np.maximum(known, 1), np.nan)
    return np.asarray(shares[slots_of_week(coming)])
