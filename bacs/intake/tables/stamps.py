"""Dates and times as tables write them."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from bacs.errors import BacsError
from bacs.intake.tables.cells import Cells, Floats, Integers, Mask
from bacs.site.times import EPOCH, HORIZON

DateOrder = Literal["dmy", "mdy", "ymd"]

DAY_MS = 86_400_000
# How each month's name begins in English, German, French, Dutch and Spanish.
_NAMES: tuple[str, ...] = (
    "jan jän ene",
    "feb fév fev",
    "mar mär mrz mrt maa",
    "apr avr abr",
    "may mai mei",
    "jun juin",
    "jul juil",
)
_NAMES += ("aug aoû aou ago", "sep", "oct okt", "nov", "dec dez déc dic")
_MONTHS = {start: number for number, starts in enumerate(_NAMES, 1) for start in starts.split()}
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zéû]*"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?:\.? |[-/.])(\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[.,]? |[-/.])(\d{{1,4}})"
)
_MONTH_ALONE = re.compile(rf"({_MONTH})\.?(?:[ -](\d{{4}})|-(\d\d))|((?:19|20)\d\d)-(\d\d)|(\d\d?)/((?:19|20)\d\d)")
_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:]) ?(?:([ap])\.?m\.?(?![a-z]))?"
    r" ?(z|utc|gmt|[a-z]{2,3}t$)? ?(?:([-+])(\d\d?):?(\d\d)?$)?"
)
_COMPACT = re.compile(r"(20\d\d)([01]\d)([0-3]\d)(?:[ t_]?([0-2]\d):?([0-5]\d):?([0-5]\d)?(z)?)?")


class Clock(NamedTuple):
    milliseconds: int = 0  # over a day, if it is no time of day
    offset: float = np.nan  # minutes ahead of UTC
    zone: str = ""  # an abbreviation, such as bst


Fields = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each row's time as it is written."""

    cells: Cells
    wall: Integers  # milliseconds since 1970 on the writer's clock
    offsets: Floats
    zones: np.ndarray | None  # abbreviations, if there are any
    order: DateOrder | None  # that had to be told from the dates
    are_months: bool

    @property
    def has_no_times(self) -> bool:
        return not (self.wall % DAY_MS).any()


@lru_cache(100_000)
def read_clock(text: str) -> Clock | None:
    if not (match := _CLOCK.fullmatch(" ".join(text.lower().split()))):
        return None
    hour, minute, second, half, zone, sign, hours, minutes = match.groups("")
    of_day = int(hour) if not half else int(hour) % 12 + 12 * (half == "p") if int(hour) <= 12 else 99
    milliseconds = round(1000 * (3600 * of_day + 60 * int(minute) + float(second.replace(",", ".") or 0)))
    if sign or zone in ("z", "utc", "gmt"):
        return Clock(milliseconds, (-1 if sign == "-" else 1) * (60 * int(hours or 0) + int(minutes or 0)))
    return Clock(milliseconds, zone=zone)


@lru_cache(100_000)
def _read_date(text: str) -> Fields | None:
    text = re.sub(r"(?<=\d)t$", "", " ".join(text.lower().split()).strip(" ,-_'"))
    if match := _DATE.fullmatch(text):
        return match[1], match[2], match[3]
    if match := _MONTH_ALONE.fullmatch(text):
        return match[2] or match[4] or match[7] or f"20{match[3]}", match[1] or match[5] or match[6], ""
    return None


def read_stamp(text: str, numbers: bool = False) -> tuple[Fields, Clock] | None:
    """With `numbers`, 202603011430, Unix time and a spreadsheet's day number are stamps too."""
    if (colon := text.find(":")) < 0:
        fields = _read_date(text)
        return (fields, Clock()) if fields else _read_number(text) if numbers else None
    cut = colon - 1 - text[colon - 2].isdigit()
    if cut > 0 and (fields := _read_date(text[:cut])) and (clock := read_clock(text[cut:])):
        return fields, clock
    if len(ends := re.split(r" (?:to|-|\N{EN DASH}|bis) ", text)) == 2:  # a period is known by its start
        return read_stamp(ends[0]) if read_stamp(ends[1]) or read_clock(ends[1]) else None
    text = text.lower()
    if (match := _CLOCK.search(text)) and (fields := _read_date(f"{text[: match.start()]} {text[match.end() :]}")):
        return fields, read_clock(match[0]) or Clock()
    return _read_number(text) if numbers else None


def _read_number(text: str) -> tuple[Fields, Clock] | None:
    if match := _COMPACT.fullmatch(text.lower()):
        year, month, day, hour, minute, second, utc = match.groups("")
        clock = read_clock(f"{hour or 0}:{minute or '00'}:{second or '00'}{utc}")
        return clock and ((year, month, day), clock)
    if not re.fullmatch(r"\d{1,19}([.,]\d+)?(e\+\d\d)?", text):
        return None
    number, offset = float(text.replace(",", ".")), 0.0
    if 36_526 <= number < 73_051:  # the years 2000 to 2099
        milliseconds, offset = round((number - 25_569) * 86_400) * 1000, np.nan
    elif scale := next((scale for scale in (1, 1e3, 1e6, 1e9) if 1e9 <= number / scale < 4e9), None):
        milliseconds = round(number / scale * 1000)
    else:
        return None
    date = EPOCH + timedelta(milliseconds // DAY_MS)
    return (str(date.year), str(date.month), str(date.day)), Clock(milliseconds % DAY_MS, offset)


def parse_stamps(dates: Cells, times: Cells | None, order: DateOrder | None) -> Stamps:
    """The stamps of a column of dates and times, or of dates beside a column of times."""
    numbers: dict[Fields, int] = {}
    clocks: dict[Clock, int] = {}
    codes = np.full((2, len(dates.words)), -1, np.int32)
    for at, word in enumerate(dates.words):
        if stamp := read_stamp(word, numbers=True):
            codes[0, at] = numbers.setdefault(stamp[0], len(numbers))
            codes[1, at] = clocks.setdefault(stamp[1], len(clocks))
    date_of, clock_of = codes[:, dates.codes]
    dates.refuse(date_of < 0, "is not a date and time. Correct it or delete the row.")
    if times is not None:
        clocks = {}
        clock_of = times.each(lambda w: clocks.setdefault(c, len(clocks)) if (c := _time_alone(w)) else -1, np.int32)
        times.refuse(clock_of < 0, "is not a time of day. Correct it or delete the row.")
    days, told = _days(dates, list(numbers), date_of, order)
    milliseconds, offsets, zones = (np.array(field) for field in zip(*clocks, strict=True))
    (times or dates).refuse(milliseconds[clock_of] > DAY_MS, "is not a time of day.")
    wall = days[date_of] * DAY_MS + milliseconds[clock_of]
    return Stamps(
        dates,
        wall,
        offsets[clock_of],
        zones[clock_of] if any(zones) else None,
        told,
        not any(own[2] for own in numbers),
    )


def _time_alone(word: str) -> Clock | None:
    """A workbook shows 24:00 as a day's duration."""
    return read_clock("24:00" if word == "1 day, 0:00:00" else word)


def _days(
    cells: Cells, dates: list[Fields], of: Integers, order: DateOrder | None
) -> tuple[Integers, DateOrder | None]:
    """Each date's number since 1970."""
    a, b, c = np.array([[_number(x) for x in own] for own in dates]).T
    named_a, named_b = (np.array([own[at].isalpha() for own in dates]) for at in (0, 1))
    year_first = ~named_a & np.array([len(own[0]) == 4 for own in dates])
    unclear = ~(year_first | named_a | named_b)
    told = None
    if not order and unclear.any():
        if c[unclear].max() <= 31 and len(set(a[unclear])) < len(set(c[unclear])):
            cells.refuse(unclear[of], "may begin with its year. Pass --date-order ymd, dmy or mdy.")
        order = told = _date_order(cells, a, b, unclear, of)
    year_first |= ~named_a & (c <= 31) & (order == "ymd")
    month_first = named_a | (unclear & (order == "mdy"))
    years = np.asarray(np.where(year_first, a, c))
    years = years + np.where(years >= 100, 0, np.where(years < 70, 2000, 1900))
    months, days = np.where(month_first, a, b), np.where(year_first, c, np.where(month_first, b, a))
    outside = (years < EPOCH.year) | (years >= HORIZON.year)
    cells.refuse(outside[of], f"is not within the years {EPOCH.year} to {HORIZON.year - 1}.")
    numbers = np.zeros(len(dates), np.int64)
    for at, fields in enumerate(zip(years, months, days, strict=True)):
        try:
            numbers[at] = (date(*fields) - EPOCH.date()).days
        except ValueError:
            raise BacsError(
                cells.complaint(int(np.argmax(of == at)), "is not a date. Check it, and --date-order.")
            ) from None
    return numbers, told


def _number(field: str) -> int:
    return _MONTHS.get(field[:4]) or _MONTHS[field[:3]] if field.isalpha() else int(field or 1)


def _date_order(cells: Cells, first: Integers, second: Integers, unclear: Mask, of: Integers) -> DateOrder:
    if (first[unclear] > 12).any():
        return "dmy"
    if (second[unclear] > 12).any():
        return "mdy"
    cells.refuse((unclear & (first != second))[of], "could be day first or month first. Pass --date-order dmy or mdy.")
    return "dmy"
