"""From times on a writer's clock to UTC, through both clock changes."""

from datetime import UTC, datetime, tzinfo

import numpy as np
import pandas as pd

from bacs.intake.tables.cells import Integers, Mask
from bacs.intake.tables.stamps import DAY_MS, Stamps

_CURE = "If the file is in another zone, name it with --timezone, such as --timezone UTC."
_NEVER = np.iinfo(np.int64).min


def in_utc(stamps: Stamps, zone: tzinfo, series: Integers | None, notes: list[str]) -> Integers:
    """Milliseconds since 1970. `series` tells apart the rows of different points."""
    local = np.isnan(stamps.offsets)
    utc = stamps.wall - (60_000 * np.nan_to_num(stamps.offsets)).astype(np.int64)
    if not local.any():
        return utc
    early, late = readings_of_the_clock(stamps.wall, zone)
    stamps.cells.refuse(local & (early == _NEVER), f"does not exist in {zone}, whose clocks skip that hour. {_CURE}")
    twice = local & (early != late)
    if stamps.zones is not None:
        is_late = _by_abbreviation(stamps, stamps.zones, zone, early, late)
    else:
        is_late = _by_order(stamps, twice, zone, series, notes)
    return np.where(local, np.where(is_late, late, early), utc)


def readings_of_the_clock(wall: Integers, zone: tzinfo) -> tuple[Integers, Integers]:
    """The first and the last instant at which the clock shows each time."""
    shown = pd.DatetimeIndex(wall.astype("datetime64[ms]"))
    first, second = (
        shown.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT").astype("int64").to_numpy()
        for summer in (True, False)
    )
    return np.minimum(first, second), np.maximum(first, second)


def _by_abbreviation(stamps: Stamps, names: np.ndarray, zone: tzinfo, early: Integers, late: Integers) -> Mask:
    """CST and IST each stand for several zones, so an abbreviation counts only as the given zone uses it."""

    def fits(instants: Integers) -> Mask:
        _, first, of = np.unique(stamps.wall - instants, return_index=True, return_inverse=True)
        own = [str(datetime.fromtimestamp(instants[at] / 1000, UTC).astimezone(zone).tzname()) for at in first]
        return np.asarray((names == np.strings.lower(own)[of]) | (names == ""))

    is_early, is_late = fits(early), fits(late)
    wrong = np.isnan(stamps.offsets) & ~is_early & ~is_late
    stamps.cells.refuse(wrong, f"names a time that {zone} does not keep then. Name the file's zone with --timezone.")
    return ~is_early


def _by_order(stamps: Stamps, twice: Mask, zone: tzinfo, series: Integers | None, notes: list[str]) -> Mask:
    """In the repeated hour, the second pass begins where the stamps step back."""
    is_late = np.zeros(len(twice), bool)
    if not twice.any():
        return is_late
    own = np.zeros(len(twice), np.int8) if series is None else series
    steps = np.sign(np.diff(stamps.wall[np.argsort(own, kind="stable")]))
    at = np.flatnonzero(twice)[:: -1 if steps.sum() < 0 else 1]
    wall = pd.Series(stamps.wall[at], at)
    nights = [own[at], wall // DAY_MS]
    passes = (wall <= wall.groupby(nights).shift()).groupby(nights).cumsum()
    steps_back = passes.groupby(nights).transform("max")
    # Many loggers write that hour once. Then its rows follow on from the ones before it, if there are such.
    days = pd.Series(stamps.wall).groupby([own, stamps.wall // DAY_MS])
    runs_through = ~twice[days.transform("idxmin")[at]]
    unclear = np.zeros(len(twice), bool)
    unclear[at] = (steps_back > 1) | ((steps_back == 0) & ~runs_through)
    stamps.cells.refuse(unclear, f"happens twice in {zone}, and the rows do not show which is meant. {_CURE}")
    if len(once := at[steps_back == 0]):
        notes.append(stamps.cells.complaint(once[0], "is in autumn's repeated hour, which the file has once. "))
        notes[-1] += "Its rows are taken as the first of the two."
    is_late[at] = passes == 1
    return is_late
