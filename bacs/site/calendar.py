"""Model inputs that follow from the local time of a slot."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd


def _hour(local: "pd.DatetimeIndex") -> "pd.Index[float]":
    return local.minute / 60 + local.hour


CALENDAR: dict[str, Callable[["pd.DatetimeIndex"], ArrayLike]] = {
    "hour_of_day": _hour,
    "hour_sin": lambda local: np.sin(_hour(local) * (np.pi / 12)),
    "hour_cos": lambda local: np.cos(_hour(local) * (np.pi / 12)),
    "day_of_week": lambda local: local.dayofweek,
    "weekend": lambda local: local.dayofweek >= 5,
    "day_of_year": lambda local: local.dayofyear,
}
