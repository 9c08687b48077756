"""Training a site's autoencoders on its stored history, and filling its stored gaps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError
from bacs.nets.spread import Workers
from bacs.repair import autoencoder
from bacs.repair.autoencoder import Autoencoder
from bacs.repair.gaps import fill_long, fill_short
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.site.times import DAY, chunks, slot_of
from bacs.store import fills, readings
from bacs.store.fills import REACH, Fill
from bacs.store.opening import Store

LEAST_HISTORY = 3 * DAY
MOST_HISTORY = 120 * DAY
RETRAIN = 7 * DAY
GROUP_SIZE = 48


def fillable(site: Site) -> dict[str, Point]:
    """A counter's gap would have to add up to the meter's total, which a reconstruction does not."""
    return {name: point for name, point in site.points.items() if point.kind != "counter"}


def load(store: Store) -> list[Autoencoder]:
    return [Autoencoder.from_bytes(archive) for archive in fills.load_autoencoders(store)]


def is_current(store: Store, now: datetime) -> bool:
    """Whether the autoencoders are recent and know every point that has enough history."""
    created = fills.autoencoders_created(store)
    if created is None or now - created >= RETRAIN:
        return False
    known = {str(name) for model in load(store) for name in model.points}
    return _learnable(store, [name for name in fillable(store.site) if name not in known]).empty


def retrain(store: Store, now: datetime, workers: Workers) -> list[Autoencoder]:
    site = store.site
    names = list(fillable(site))
    groups = (_learnable(store, group.tolist()) for group in np.array_split(names, len(names) // GROUP_SIZE + 1))
    models = workers.run(partial(autoencoder.train, group, site.interval) for group in groups if not group.empty)
    if not models:
        raise NotReadyError(
            f"The autoencoder needs {LEAST_HISTORY.days} days of history, and no point has that much. "
            "Load some with `bacs import`, or let the service collect it."
        )
    fills.save_autoencoders(store, [model.to_bytes() for model in models], now)
    return models


def fill(store: Store, models: Sequence[Autoencoder], start: datetime, end: datetime) -> Counter[str]:
    """Fill what can be filled in a range of whole slots, and count the fills of each point."""
    counts: Counter[str] = Counter()
    for first, last in chunks(start, end, 60 * DAY):
        history = _on_grid(store, list(fillable(store.site)), first - REACH - DAY, min(last + REACH, end))
        new = [found for found in _fills(store.site, models, history) if first <= found.slot < last]
        fills.save(store, new)
        counts.update(found.point for found in new)
    return counts


def fill_history(store: Store, models: Sequence[Autoencoder], now: datetime) -> Counter[str]:
    span = readings.span(store, fillable(store.site))
    return fill(store, models, span[0], min(span[1], slot_of(now, store.site.interval))) if span else Counter()


def _fills(site: Site, models: Sequence[Autoencoder], history: pd.DataFrame) -> Iterator[Fill]:
    points = fillable(site)
    for name, point in points.items():
        yield from fill_short(history[name], point, site.interval)
    for model in models:
        # A point that has left the site file is one more that is missing.
        yield from fill_long(model, history.reindex(columns=model.points), points, site.interval)


def _learnable(store: Store, names: list[str]) -> pd.DataFrame:
    """The latest history of those points that have enough."""
    history = readings.measured(store, names).dropna(how="all")
    # Counting slots, not dates, lets an old archive train a site that has only just gone live.
    history = history.tail(MOST_HISTORY // store.site.interval)
    hours = history.notna().groupby(pd.DatetimeIndex(history.index).floor("h")).any().sum()
    history = history.loc[:, hours >= 24 * LEAST_HISTORY.days].dropna(how="all")
    if history.empty:
        return history
    # A break longer than the autoencoder's window is as good as any other, so it is cut short.
    days = pd.DatetimeIndex(history.index).normalize().unique()
    offsets = pd.timedelta_range(-DAY, 2 * DAY, freq=store.site.interval, closed="left")
    grid = days.repeat(len(offsets)) + np.tile(offsets, len(days))
    return history.reindex(grid.unique().sort_values()).tz_convert(store.site.timezone)


def _on_grid(store: Store, names: list[str], start: datetime, end: datetime) -> pd.DataFrame:
    grid = pd.date_range(start, end, freq=store.site.interval, inclusive="left", unit="us")
    return readings.measured(store, names, start, end).reindex(grid).tz_convert(store.site.timezone)
