"""Telling apart what a meter's column can hold: running totals, or the use in periods that its stamps start or end."""

from datetime import tzinfo
from typing import Literal

import numpy as np
import pandas as pd

from bacs.intake.series import spacing
from bacs.intake.tables.layouts import Column
from bacs.site.names import snake_case
from bacs.site.times import DAY
from bacs.site.units import is_amount

Counters = Literal["totals", "increases", "increases-ending"]

_OF_TOTALS = {"cumulative", "accumulated", "index", "counter", "register", "odometer", "zahlerstand", "read", "stand"}
_OF_USE = {"consumption", "usage", "use", "used", "interval", "delta", "verbrauch"}


def looks_metered(column: Column) -> bool:
    """By its unit or, with none, by its name. A counter never counts down."""
    words = set(snake_case(column.label).split("_"))
    is_named = is_amount(column.unit) if column.unit else bool(words & {"energy", "consumption", "usage"})
    return is_named and not words & {"level", "volume", "tank", "price", "cost"} and _seldom_negative(column.values)


def _seldom_negative(values: np.ndarray) -> bool:
    return bool(np.sum(values < 0) <= 0.01 * np.isfinite(values).sum())


def holds_totals(column: Column, values: "pd.Series[float]") -> bool | None:
    """A total falls only in a reset or a glitch, and use falls about as often as it rises. None if it is unclear."""
    steps, words = np.diff(values.to_numpy()), set(snake_case(column.label).split("_"))
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    says_totals, says_use = bool(words & _OF_TOTALS), bool(words & _OF_USE)
    # Use too may rise for half a year, or through a morning, but then by much of its size.
    is_steady = rises >= 2 and np.median(steps[steps > 0]) < (0.03 if rises >= 5 else 0.005) * values.min()
    if not values.any() or (falls >= 2 and falls >= rises / 3):
        return False
    if falls <= rises / 20 and (is_steady or rises >= 12):
        return True if is_steady or says_totals or not says_use or rises >= 200 else None
    if column.ends is not None and not says_totals:
        return False if "reading" not in words or falls else None  # bills
    if falls and falls >= rises / 2 and values.min() > 0 and np.median(np.abs(steps)) > 0.02 * values.min():
        return True if words & _OF_TOTALS else False if steps[steps < 0].min() > -0.9 * values.max() else None
    return True if words & _OF_TOTALS else False if words & _OF_USE else None


def stamps_end(column: Column, values: "pd.Series[float]", zone: tzinfo) -> bool | None:
    """Days of half hours that run from 00:30 to 00:00 are stamped at their ends. None for bills that do not show it."""
    if column.marks_ends or column.ends is not None:
        return column.marks_ends
    step, local = spacing(values, DAY), pd.DatetimeIndex(values.index).tz_convert(zone)
    if step >= 27 * DAY:
        return False if local.is_month_start.all() else True if local.is_month_end.all() else None
    first, last = (pd.Timestamp(int(end(column.times)), unit="ms", tz=zone) for end in (np.min, np.max))
    return step < DAY and first - first.normalize() == step and last == last.normalize()
