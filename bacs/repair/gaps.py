"""Values for the gaps in a history: a straight line over short ones, the autoencoder over the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd

from bacs.nets.network import Array
from bacs.repair.autoencoder import Autoencoder, Rows
from bacs.site.points import Point
from bacs.store.fills import REACH, Fill, Method

LONGEST_LINE = timedelta(hours=1)
BLIND_REACH = timedelta(hours=6)  # in place of REACH, while hardly any other point of the group is measured
_HARDLY_ANY = 0.2


@dataclass(frozen=True, eq=False)
class Gaps:
    """The missing slots of one point after its first measurement, each with the edges of its gap."""

    rows: Rows
    before: Rows
    after: Rows  # the same as `before` where the gap has no far edge yet

    @classmethod
    def of(cls, values: Array) -> Self:
        known, rows = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
        following = np.searchsorted(known, rows)
        rows, following = rows[following > 0], following[following > 0]
        return cls(rows, known[following - 1], known[following.clip(max=len(known) - 1)])

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(self.rows[chosen], self.before[chosen], self.after[chosen])

    @property
    def behind(self) -> Array:
        return (self.rows - self.before).astype(float)

    @property
    def ahead(self) -> Array:
        return np.where(self.after > self.rows, self.after - self.rows, np.inf)

    def are_short(self, interval: timedelta) -> np.ndarray:
        return self.behind + self.ahead - 1 <= LONGEST_LINE / interval


def fill_short(series: "pd.Series[float]", point: Point, interval: timedelta) -> Iterator[Fill]:
    """Over an hour or less, nothing beats a straight line. A state or setpoint holds its value."""
    values = series.to_numpy()
    gaps = Gaps.of(values)
    gaps = gaps.where(gaps.are_short(interval))
    if not gaps.rows.size:
        return
    along = gaps.behind / (gaps.behind + gaps.ahead)
    rise = values[gaps.after] - values[gaps.before]
    known = np.flatnonzero(~np.isnan(values))
    # A random walk tied to both edges.
    spreads = np.sqrt(np.mean(np.diff(values[known]) ** 2 / np.diff(known)) * along * gaps.ahead)
    filled = values[gaps.before] + rise * (along if point.kind == "measurement" else along > 0.5)
    yield from _fills(series, gaps, filled, spreads, "line")


def fill_long(
    model: Autoencoder, history: pd.DataFrame, points: dict[str, Point], interval: timedelta
) -> Iterator[Fill]:
    """The autoencoder's reconstruction, corrected by its known errors at the edges of each gap."""
    windows = model.windows(history, interval)
    missing = np.isnan(windows.values)
    others_known = (~missing).sum(axis=1) / max(len(model.points) - 1, 1)
    for column, name in enumerate(history):
        series = history[name]
        gaps = Gaps.of(series.to_numpy())
        reach = np.where(others_known[gaps.rows] >= _HARDLY_ANY, REACH / interval, BLIND_REACH / interval)
        gaps = gaps.where(~gaps.are_short(interval) & (np.minimum(gaps.behind, gaps.ahead) <= reach))
        if name not in points or not gaps.rows.size:
            continue
        # The edges are reconstructed with the same points hidden, so that their errors are like the gap's.
        inside, first, last = (
            model.reconstruct(windows, rows, missing[gaps.rows])[:, column]
            for rows in (gaps.rows, gaps.before, gaps.after)
        )
        informed = others_known[gaps.rows]
        error, memory = (
            informed * both[0, column] + (1 - informed) * both[1, column] for both in (model.error, model.memory)
        )
        first_share, last_share, unexplained = _bridge(memory**gaps.behind, memory**gaps.ahead)
        standard = windows.values[:, column]
        inside = inside + first_share * (standard[gaps.before] - first) + last_share * (standard[gaps.after] - last)
        values = inside * model.deviation[column] + model.mean[column]
        seen = np.union1d(series.dropna(), [model.low[column], model.high[column]])
        spreads = error * np.sqrt(unexplained) * model.deviation[column]
        yield from _fills(series, gaps, _possible(values, seen, points[str(name)]), spreads, "autoencoder")


def _bridge(to_first: Array, to_last: Array) -> tuple[Array, Array, Array]:
    """For an error that fades like an AR(1) process: each edge's share in it, and the variance left over."""
    both = to_first * to_last
    first_share, last_share = ((to_first - to_last * both) / (1 - both**2), (to_last - to_first * both) / (1 - both**2))
    return first_share, last_share, 1 - first_share * to_first - last_share * to_last


def _possible(values: Array, seen: Array, point: Point) -> Array:
    """Within what the point has shown, and for a state or setpoint, one of the values that it has taken."""
    if point.kind == "measurement":
        return values.clip(seen[0], seen[-1])
    return seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, values)]


def _fills(series: "pd.Series[float]", gaps: Gaps, values: Array, spreads: Array, method: Method) -> Iterator[Fill]:
    slots = pd.DatetimeIndex(series.index)[gaps.rows].tz_convert("UTC").to_pydatetime()
    for slot, value, spread in zip(slots, values.tolist(), spreads.tolist(), strict=True):
        yield Fill(str(series.name), slot, value, spread, method)
