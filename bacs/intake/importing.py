"""Loading an archive into the store."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from bacs.errors import BacsError, listing
from bacs.intake.archive import Archive, Column
from bacs.intake.series import reduce_increases, reduce_to_slots, reduce_totals
from bacs.site.schema import Site
from bacs.store import fills, readings
from bacs.store.opening import Store
from bacs.store.records import Origin, Reading

Counters = Literal["totals", "increases", "increases-ending"]


@dataclass(frozen=True)
class Imported:
    """What became of one column, in slots."""

    point: str
    heading: str
    stored: int
    kept: int  # already had a measurement, which stands
    out_of_range: int


def unclaimed(archive: Archive, site: Site) -> list[Column]:
    fed = archive.feeds(site).values()
    return [column for column in archive.columns if column not in fed and column.name]


def new_points(archive: Archive, site: Site) -> dict[str, Column]:
    """A name for each numeric column that feeds no point."""
    named: dict[str, Column] = {}
    for column in unclaimed(archive, site):
        if not column.is_numeric or (column.name in site.points and site.points[column.name].derive):
            continue
        if column.name in named or column.name in site.points:
            raise BacsError(f"{archive.path}: The name {column.name!r} is taken. Rename column {column.heading!r}.")
        named[column.name] = column
    return named


def load(store: Store, archive: Archive, counters: Counters | None, replace: bool) -> list[Imported]:
    """Store every column that feeds a point, or none."""
    feeds = archive.feeds(store.site)
    if not feeds:
        raise BacsError(
            f"{archive.path}: No column is named like a point. It has "
            f"{listing(repr(column.heading) for column in archive.columns)}. "
            "Pass --create-points, or give a point its `column` in the site file."
        )
    outcomes: list[Imported] = []
    with store.write() as connection:
        new = _readings(store, archive, feeds, counters, replace, outcomes)
        readings.write(store, connection, new, "all" if replace else "gaps")
        if replace:
            fills.discard(connection, archive.times.min() - fills.REACH, archive.times.max() + fills.REACH)
    return outcomes


def _readings(
    store: Store,
    archive: Archive,
    feeds: Mapping[str, Column],
    counters: Counters | None,
    replace: bool,
    outcomes: list[Imported],
) -> Iterator[Reading]:
    """One column at a time, to keep memory low. Each adds its outcome."""
    interval = store.site.interval
    for name, column in feeds.items():
        slots = list(_reduce(store.site, archive, name, column, counters))
        good = [reading.slot for reading in slots if reading.value is not None]
        kept = 0
        if good and not replace:
            stored = readings.measured(store, [name], min(good), max(good) + interval).dropna()
            kept = int(stored.index.isin(good).sum())
            spread = {reading.slot: reading.value for reading in slots if reading.origin == Origin.APPORTIONED}
            if spread and kept < len(good) and (stored[name] - pd.Series(spread)).abs().max() > 1e-9:
                raise BacsError(
                    f"{archive.path}: A period of {name!r} overlaps one that is stored, so part of it would be lost. "
                    "Import both in one file, with --replace."
                )
        outcomes.append(Imported(name, column.heading, len(good) - kept, kept, len(slots) - len(good)))
        yield from slots


def _reduce(site: Site, archive: Archive, name: str, column: Column, counters: Counters | None) -> Iterator[Reading]:
    point = site.points[name]
    values = archive.values(column, point)
    if point.kind != "counter":
        return reduce_to_slots(name, point, values, site.interval, Origin.IMPORTED)
    if counters is None:
        raise BacsError(
            f"{archive.path}: {name!r} is a counter. Pass --counters totals if its column holds the meter's running "
            "total, increases if it holds the use from each stamp on, or increases-ending for the use up to each."
        )
    if counters == "totals":
        return reduce_totals(site, name, values)
    return reduce_increases(site, name, values, Origin.IMPORTED, stamps_end=counters == "increases-ending")
