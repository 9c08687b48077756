"""Dates and times as tables write them."""

import re
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from bacs.errors import BacsError
from bacs.site.times import EPOCH, HORIZON

DateOrder = Literal["dmy", "mdy", "ymd"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{1,4}}|{_MONTH})(?:\.? |[-/.])(?P<b>\d\d?|{_MONTH})(?:[.,]? |[-/.])(?P<c>\d{{1,4}})"
)
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
TIME = re.compile(_TIME, re.IGNORECASE)
STAMP = re.compile(rf"{_DATE}(?:(?:t|,? ){_TIME})?", re.IGNORECASE)


def parse_stamps(cells: "pd.Series[str]", zone: ZoneInfo, order: DateOrder | None) -> pd.DatetimeIndex:
    """Times in UTC. `cells` is indexed by line number, and every cell matches `STAMP`."""
    parts = cells.str.lower().str.extract(f"^{STAMP.pattern}$")
    written = _dates(cells, parts, order) + _time_of_day(cells, parts)
    offsets = _number(parts["hours"]) * 60 + _number(parts["minutes"])
    utc = written - pd.to_timedelta(offsets.where(parts["sign"] != "-", -offsets), unit="min")
    local = parts["utc"].isna() & parts["sign"].isna()
    if local.any():
        utc[local] = _localize(cells[local], written[local], zone)
    return pd.DatetimeIndex(utc).tz_localize("UTC").as_unit("us")


def _dates(cells: "pd.Series[str]", parts: pd.DataFrame, order: DateOrder | None) -> "pd.Series[pd.Timestamp]":
    a, b, c = (_number(parts[key]) for key in "abc")
    named_a, named_b = (parts[key].str.isalpha() for key in "ab")
    year_first = ~named_a & (parts["a"].str.len() == 4)
    unclear = ~(year_first | named_a | named_b)
    if not order and unclear.any() and c[unclear].max() <= 31 and a[unclear].nunique() < c[unclear].nunique():
        refuse(cells, unclear, "may begin with its year. Pass --date-order ymd, dmy or mdy.")
    order = order or _date_order(cells[unclear], a[unclear], b[unclear])
    year_first |= unclear & (order == "ymd")
    month_first = named_a | (unclear & (order == "mdy"))
    year = a.where(year_first, c)
    year = year.where(year >= 100, year + np.where(year < 70, 2000, 1900))
    day = c.where(year_first, b.where(month_first, a))
    fields = pd.DataFrame({"year": year, "month": a.where(month_first, b), "day": day})
    dates = pd.to_datetime(fields, errors="coerce")
    refuse(cells, dates.isna() | (fields["month"] > 12) | (day > 31), "is not a date. Check it, and --date-order.")
    years = f"{EPOCH.year} to {HORIZON.year - 1}"
    refuse(cells, ~year.between(EPOCH.year, HORIZON.year - 1), f"is not within the years {years}.")
    return dates.dt.as_unit("us")


def _date_order(cells: "pd.Series[str]", first: "pd.Series[float]", second: "pd.Series[float]") -> DateOrder:
    if (second > 12).any() and not (first > 12).any():
        return "mdy"
    if not (first > 12).any():
        refuse(cells, first != second, "could be day first or month first. Pass --date-order dmy or mdy.")
    return "dmy"


def _time_of_day(cells: "pd.Series[str]", parts: pd.DataFrame) -> "pd.Series[pd.Timedelta]":
    hour, twelve = _number(parts["hour"]), parts["half"].notna()
    seconds = hour.where(~twelve, hour % 12 + 12 * (parts["half"] == "p")) * 3600
    seconds += _number(parts["minute"]) * 60 + _number(parts["second"])
    refuse(cells, (seconds > 86_400) | (twelve & (hour > 12)), "is not a time of day.")
    return pd.to_timedelta((seconds * 1000).round(), unit="ms")


def _localize(cells: "pd.Series[str]", written: "pd.Series[pd.Timestamp]", zone: ZoneInfo) -> "pd.Series[pd.Timestamp]":
    cure = "If the file is in another zone, name it with --timezone, such as --timezone UTC."
    early, late = (
        written.dt.tz_localize(zone, ambiguous=np.full(len(written), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    refuse(cells, early.isna(), f"does not exist in {zone}, whose clocks skip that hour. {cure}")
    # In the repeated hour, the second pass begins where the stamps step back.
    backwards = -1 if written.iloc[0] > written.iloc[-1] else 1
    twice = written[early != late][::backwards]
    night = twice.dt.normalize()
    second_pass = (twice <= twice.groupby(night).shift()).groupby(night).cumsum()
    unclear = second_pass.groupby(night).transform("max") != 1
    refuse(cells[twice.index], unclear, f"happens twice in {zone}, and the rows do not show which is meant. {cure}")
    is_late = (second_pass == 1).reindex(written.index, fill_value=False)
    return early.mask(is_late, late).dt.tz_convert(None)


def _number(texts: "pd.Series[str]") -> "pd.Series[float]":
    """A field's number or month, and 0 where it is absent."""
    numbers = {
        text: _MONTHS.index(text[:3]) + 1 if text.isalpha() else float(text.replace(",", "."))
        for text in texts.dropna().unique()
    }
    return texts.map(numbers).astype(float).fillna(0)


def refuse(cells: "pd.Series[str]", wrong: "pd.Series[bool]", complaint: str) -> None:
    """Raise the complaint about the first wrong cell, if there is one."""
    if wrong.any():
        line = wrong.index[int(wrong.argmax())]
        raise BacsError(f"line {line}: {cells[line]!r:.60} {complaint}")
