"""What a file says of the time zone of its stamps."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from bacs.intake.tables.headings import Heading

_OFFSET = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+]) ?(\d\d?)(?::?(\d\d))?)?")
# Windows names a zone that has summer time by its winter offset: "(UTC+01:00) Amsterdam, Berlin".
_WINDOWS = re.compile(rf"{_OFFSET.pattern}\) ?[a-z].*")
_ABBREVIATION = re.compile(r"\b(?:(?:[ECMPAH]|AK|A[ECW]|NZ)[SD]T|[CEW]ES?T|[BIJK]ST)\b|(?<=\()[ECMP]T(?=\))")
_SPELT_OUT = re.compile(r"(?:[A-Z][\w.]* )+(?:Standard|Daylight) Time|(?:Eastern|Central|Mountain|Pacific) Time")


def zone_of(heading: Heading, above: Sequence[list[str]]) -> tzinfo | str | None:
    """The zone that the heading of the stamps names, or a row such as "Time zone: UTC+01:00".

    A name that several zones go by, such as CST, is left as text.
    """
    for text in _statements(heading, above):
        if (name := re.search(r"[A-Z]\w+/[\w/+-]+", text)) and name[0] in available_timezones():
            return ZoneInfo(name[0])
        if vague := _WINDOWS.search(text):
            return vague[0].strip()
        if vague := _SPELT_OUT.search(text):
            return vague[0]
        if (match := _OFFSET.search(text)) and int(match[2] or 0) <= 14:
            return timezone(_offset(match))
        if vague := _ABBREVIATION.search(text):
            return vague[0]
    return None


def goes_by(zone: tzinfo, name: str) -> bool:
    seasons = [datetime(2025, month, 1, tzinfo=zone) for month in (1, 7)]
    if match := _WINDOWS.match(name):
        return _offset(match) == min(time.utcoffset() or timedelta() for time in seasons)
    initials = "".join(word[0] for word in name.split()) if " " in name else name
    own = [str(time.tzname()) for time in seasons]
    return initials in {*own, *(short[0] + "T" for short in own if re.fullmatch("[ECMP][SD]T", short))}


def _statements(heading: Heading, above: Sequence[list[str]]) -> Iterator[str]:
    yield re.sub(r"(?<=[a-z])(?=UTC|GMT)", " ", heading.text)
    rows = (" ".join(row) for row in above if len([*filter(None, row)]) <= 2)
    yield from (row for row in rows if re.search(r"(?i)time ?zone|utc offset|times? (are )?in", row))


def _offset(match: re.Match[str]) -> timedelta:
    return timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
