"""Which columns of a table say when, and the time that they give each row."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from bacs.errors import BacsError, suggestion
from bacs.intake.tables.cells import Cells, Integers
from bacs.intake.tables.clocks import readings_of_the_clock
from bacs.intake.tables.grid import Grid
from bacs.intake.tables.stamps import DAY_MS, DateOrder, Stamps, parse_stamps, read_clock, read_stamp
from bacs.site.names import snake_case

ENDING = {"end", "ending", "to", "until", "till", "stop", "bis", "ende", "fin", "tot", "hasta"}
_STARTING = {"start", "starting", "from", "begin", "von", "debut", "van", "desde"}
_OF_A_CLOCK = re.compile(r"(?i)[ap]\.?m\.?|z|utc|gmt|[a-z]{2,3}t|(utc|gmt)?[-+]\d\d?:\d\d")
_OF_ZONE = re.compile(r"(?i)time ?zone|^tz$|offset")
_PERIOD = re.compile(
    r"[\[(]?(?:[a-z]+[ _]?)?(\d\d?:\d\d(?::00)?(?: ?[ap]m)?)( ?- ?\d\d?:\d\d)?[\])]?(?: ?[(\[]?[a-z]+\d?[)\]]?)?"
)
_NUMBERED = re.compile(r"(?:hh|he|h|p|hour|period|interval|kwh)?[ _]?(\d\d?)")


@dataclass(frozen=True, eq=False)
class Timing:
    stamps: Stamps
    ends: Stamps | None  # of each row's period
    spent: set[int]  # the columns that it takes


def main_column(grid: Grid, named: str | None) -> int:
    """Of several columns of stamps: one that varies, and that is plainly the time or else starts a period."""
    if named:
        places = {snake_case(heading.text): at for at, heading in enumerate(grid.headings)}
        if snake_case(named) not in places:
            raise BacsError(f"It has no column {named!r}. {suggestion(named, (own.text for own in grid.headings))}")
        return places[snake_case(named)]

    def rank(at: int) -> tuple[bool, bool, bool]:
        words = grid.headings[at].words
        return (
            len(grid.columns[at].words) == 1,
            words not in (["time"], ["timestamp"]),
            not _STARTING.intersection(words),
        )

    return min(stamp_columns(grid), key=rank)


def timing_of(grid: Grid, at: int, order: DateOrder | None) -> Timing:
    """Of the rows, by the stamps in a column."""
    closing = [n for n in stamp_columns(grid) if n > at and ENDING.intersection(grid.headings[n].words)]
    if not closing or ENDING.intersection(grid.headings[at].words):
        stamps, spent = _stamps(grid, at, order)
        months = stamps.wall.astype("datetime64[ms]").astype("datetime64[M]") + 1 if stamps.are_months else None
        ends = None if months is None else replace(stamps, wall=months.astype("datetime64[ms]").astype(np.int64))
        return Timing(stamps, ends, spent)
    with suppress(BacsError):  # Bills start on the 1st, so it may be their ends that show the order.
        order = order or _stamps(grid, closing[0], None)[0].order
    stamps, spent = _stamps(grid, at, order)
    ends, also = _stamps(grid, closing[0], order or stamps.order)
    if stamps.has_no_times and ends.has_no_times and _includes_its_last_day(stamps.wall, ends.wall):
        ends = replace(ends, wall=ends.wall + DAY_MS)
    ends.cells.refuse(ends.wall - stamps.wall < -DAY_MS / 24, "is before the start of its period.")
    return Timing(stamps, ends, spent | also)


def stamp_columns(grid: Grid) -> list[int]:
    def holds_stamps(cells: Cells) -> bool:
        return bool(words := cells.sample(5)) and all(map(read_stamp, words))

    return [at for at, cells in enumerate(grid.columns) if at == grid.time_at or holds_stamps(cells)]


def _stamps(grid: Grid, at: int, order: DateOrder | None) -> tuple[Stamps, set[int]]:
    """A column of times beside the dates belongs to them."""
    dates = grid.columns[at]
    beside = (n for n in (at + 1, at - 1, at + 2) if 0 <= n < len(grid.columns))
    times = next((n for n in beside if 2 * len([*filter(read_clock, w := grid.columns[n].sample(20))]) > len(w)), None)
    has_times = any((stamp := read_stamp(word)) and stamp[1][0] for word in dates.sample(20))
    spent = {at} if times is None or has_times else {at, times}
    clocks = grid.columns[times] if times is not None and not has_times else None
    for n in range(max(spent) + 1, min(max(spent) + 3, len(grid.columns))):
        words, heading = grid.columns[n].sample(30), grid.headings[n]
        if not has_times and not clocks and heading.words[0] in ("hour", "he", "hr") and all(map(str.isdecimal, words)):
            # Hours that run from 1 to 24 are named by their ends.
            first = int(min(map(int, words)) > 0 and ("24" in words or heading.words[-1] in ("he", *ENDING)))
            hours = [f"{int(word) - first}:00" if word.isdecimal() else word for word in grid.columns[n].words]
            clocks = replace(grid.columns[n], words=np.array(hours, dates.words.dtype))
        elif words and all(map(_OF_A_CLOCK.fullmatch, words)) and (len(words[0]) < 3 or _OF_ZONE.search(heading.text)):
            dates, clocks = (dates, clocks.joined(grid.columns[n])) if clocks else (dates.joined(grid.columns[n]), None)
        else:
            break
        spent.add(n)
    return parse_stamps(dates, clocks, order), spent


def _includes_its_last_day(starts: Integers, ends: Integers) -> bool:
    """1 to 31 January does, and 1 January to 1 February does not."""
    meets, follows = np.isin(ends, starts) & (ends > starts), np.isin(ends + DAY_MS, starts)
    if meets.any() or follows.any():
        return bool(follows.sum() > meets.sum())
    first, last = (pd.DatetimeIndex(wall.astype("datetime64[ms]")) for wall in (starts, ends))
    return bool((first.day != last.day).any() or (starts == ends).any())


def day_columns(grid: Grid) -> dict[int, int] | None:
    """If each row is a day, the start of each column's period, in milliseconds from midnight."""
    texts = {at: heading.text.lower() for at, heading in enumerate(grid.headings)}
    matches = {at: match for at, text in texts.items() if (match := _PERIOD.fullmatch(text))}
    clocks = [clock.milliseconds for match in matches.values() if (clock := read_clock(match[1]))]
    if len(matches) < 12:
        matches = {at: match for at, text in texts.items() if (match := _NUMBERED.fullmatch(text))}
        numbers = [int(match[1]) for match in matches.values()]
        if len(numbers) not in (24, 48, 96) or numbers != [*range(numbers[0], numbers[0] + len(numbers))]:
            return None
        clocks = [number * DAY_MS // len(numbers) for number in numbers]
    step = DAY_MS // len(matches)
    starts = [n * step for n in range(len(matches))]
    if DAY_MS % len(matches) or [c % DAY_MS for c in clocks] not in (starts, [*starts[1:], 0]):
        raise BacsError("Its columns are times of day, but do not cover a day in equal steps. Look for a lost column.")
    return dict(zip(matches, starts, strict=True))


def by_day(stamps: Stamps, starts: list[int], held: np.ndarray, zone: tzinfo) -> Integers:
    """The start of each cell's period, in UTC, with a row a day. `held` marks the cells that have a value."""
    wall = (stamps.wall[:, None] + np.array(starts)).ravel()
    early, late = (own.reshape(held.shape) for own in readings_of_the_clock(wall, zone))
    written = wall.reshape(held.shape) - (60_000 * np.nan_to_num(stamps.offsets[:, None])).astype(np.int64)
    local = np.isnan(stamps.offsets)
    stamps.cells.refuse(
        local & (held & ((early < 0) | (early != late))).any(axis=1),
        f"has 24 hours of values, but the clocks change that day in {zone}. Meters often keep to UTC or to winter "
        "time: name theirs with --timezone, such as --timezone UTC.",
    )
    return np.where(local[:, None], early, written)
