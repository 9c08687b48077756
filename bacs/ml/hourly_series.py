"""An hourly series with its inputs and calendar, as `gaussian_process` and `similar_days` take it."""

from dataclasses import dataclass

import numpy as np

from bacs.ml.arrays import Array, Indices

STALE_HOURS = 6  # no forecast is made from an origin whose last known hour is older than this


@dataclass(frozen=True, eq=False)
class HourlySeries:
    """A row for every hour, with NaN in the gaps. The inputs and the calendar run on into the hours to forecast."""

    values: Array
    inputs: Array  # by hour and input
    hour_of_day: Array
    weekday: Array
    is_day_off: Array

    @property
    def clock(self) -> Indices:
        """Hours since the first row. It jumps with the clocks, so that a schedule repeats after exactly 24 of them."""
        hours = self.hour_of_day.astype(int)
        return np.cumsum(np.diff(hours, prepend=hours[0]) % 24)
