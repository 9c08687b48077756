"""Series on a full grid of slots, with NaN in the gaps."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bacs.nets.network import Array


def at(values: Array, rows: NDArray[np.intp]) -> Array:
    """`rows` may have any shape. NaN beyond either end."""
    found: Array = values[rows.clip(0, len(values) - 1)]
    found[(rows < 0) | (rows >= len(values))] = np.nan
    return found


def following(values: Array, origins: NDArray[np.intp], steps: int) -> Array:
    """By origin and step. The origin itself is the first."""
    return at(values, origins[:, None] + np.arange(steps))


def rates(hours: tuple[float, ...], day: int) -> Array:
    """The share of the way that a first-order lag goes in a slot, for each time constant."""
    return np.asarray(1 - np.exp(-24 / (day * np.array(hours))))


def trailing_mean(values: Array, slots: int) -> Array:
    """NaN unless half of those slots have a value."""
    return pd.DataFrame(values).rolling(slots, min_periods=slots // 2).mean().to_numpy().reshape(values.shape)


def known_mean(values: Array) -> Array:
    """Over the first axis. NaN where none is known."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.where(count > 0, np.nansum(values, axis=0) / count.clip(1), np.nan)
