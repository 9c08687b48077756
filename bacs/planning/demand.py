"""What a demand charge means for a plan: the peak that costs nothing more, and the price of a kW above it.

A peak that the month has already set is paid for, so it is free. So is one that the rest of the month will force
anyway. Above that, a kW is charged once, but serves on every hard day that is left, so one horizon bears only a part.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array
from bacs.planning.horizon import Horizon
from bacs.site.schema import Site
from bacs.site.times import DAY

_HARD_SHARE = 0.5  # of a month's days, on which a plan works to keep the peak down: most working days
_HIGHEST_QUANTILE = 0.8  # of the last week's days. The hardest may not come again, and a peak cannot be taken back


class BillingMonth(NamedTuple):
    """One that a horizon touches."""

    counts: np.ndarray  # for each slot, whether it can set this month's peak
    peak_so_far: float | None  # kW
    free_peak: float  # kW
    price: float  # of a kW above that, for this horizon


def month_so_far(site: Site, slot: datetime) -> timedelta:
    start, _ = site.tariff.billing_month(slot.astimezone(site.timezone).date())
    return (slot - _midnight(site, start).to_pydatetime()) // site.interval * site.interval


def billing_months(horizon: Horizon, month_load: "pd.Series[float]", day_levels: Array) -> list[BillingMonth]:
    """`month_load` is the site's load since the month began. `day_levels` come from `least_daily_peaks`."""
    site, tariff = horizon.site, horizon.site.tariff
    local = horizon.slots.tz_convert(site.timezone)
    counts = tariff.counts_for_demand(local)
    first_start, _ = tariff.billing_month(local[0].date())
    months = []
    for start, end in sorted({tariff.billing_month(local[0].date()), tariff.billing_month(local[-1].date())}):
        is_within = np.asarray((local >= _midnight(site, start)) & (local < _midnight(site, end)))
        charge = tariff.demand_charge_on(start)
        if not charge or not (counts & is_within).any():
            continue
        days_beyond = max((_midnight(site, end).to_pydatetime() - horizon.times[-1]) / DAY, 0.0)
        horizons_beyond = days_beyond * DAY / (len(local) * site.interval)
        so_far = peak_of(site, month_load) if start == first_start else None
        months.append(
            BillingMonth(
                counts=counts & is_within,
                peak_so_far=so_far,
                free_peak=max(so_far or 0, _peak_to_come(day_levels, days_beyond)),
                price=charge / (1 + _HARD_SHARE * horizons_beyond),
            )
        )
    return months


def peak_of(site: Site, load: "pd.Series[float]") -> float | None:
    """The highest demand, as the bill counts it."""
    local = pd.DatetimeIndex(load.index).tz_convert(site.timezone)
    counted = load[site.tariff.counts_for_demand(local)]
    if window := site.tariff.demand_window:
        # What is missing from a window counts as nothing, so that the peak is never overstated.
        counted = counted.resample(window).sum(min_count=1) / (window // site.interval)
    return None if counted.isna().all() else float(counted.max())


def least_daily_peaks(site: Site, slots: pd.DatetimeIndex, unplanned: Array, planned: Array) -> Array:
    """For each past 24 hours, the peak that would be left if the planned load could be moved at will and with no loss.

    The planned energy fills the valleys of the other load, as water would. No real plan can do better.
    """
    per_day = DAY // site.interval
    counts = site.tariff.counts_for_demand(slots.tz_convert(site.timezone)) & ~np.isnan(unplanned)
    levels = []
    for start in range(0, len(slots), per_day):
        day = slice(start, start + per_day)
        if not counts[day].any():
            continue
        level = unplanned[day][counts[day]].max()
        if counts[day].all():  # otherwise there are hours in which load is free
            level = max(level, (unplanned[day] + planned[day]).mean())
        levels.append(level)
    return np.array(levels)


def _peak_to_come(day_levels: Array, days: float) -> float:
    """The highest of n days is expected at the quantile n / (n + 1)."""
    if days < 1 or not len(day_levels):
        return 0.0
    return float(np.quantile(day_levels, min(days / (days + 1), _HIGHEST_QUANTILE)))


def _midnight(site: Site, day: date) -> pd.Timestamp:
    return pd.Timestamp(datetime.combine(day, time(), site.timezone).astimezone(UTC))
