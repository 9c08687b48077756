"""Numbers as tables write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import numpy as np

from bacs.intake.tables.cells import Cells, Floats, Mask
from bacs.site.units import usual_unit

DecimalMark = Literal["point", "comma"]

_NO_VALUE = (
    *("", "-", "--", "---", "----", "?", "???", "*", "***", "\N{EN DASH}", "\N{EM DASH}", "nan", "na", "n/a", "n.a."),
    *("null", "nil", "none", "missing", "no data", "nodata", "no value", "no reading", "data loss", "err", "error"),
    *("bad", "fault", "invalid", "offline", "unknown", "unavailable", "undefined", "comm fail", "i/o timeout"),
    *("#n/a", "#nv", "#value!", "#div/0!", "#num!", "#ref!", "#null!"),
)
_STATES = {
    **dict.fromkeys(("on", "true", "yes", "open", "active", "running", "enabled", "occupied"), 1.0),
    **dict.fromkeys(("off", "false", "no", "closed", "inactive", "stopped", "disabled", "unoccupied"), 0.0),
}
_WORDS = dict.fromkeys(_NO_VALUE, np.nan) | _STATES
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"
_FORMS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(rf"[-+]?(?=\.?\d)([1-9]\d?\d?([,{_GROUPING}]\d{{3}})+|\d*)(\.\d*)?(e[-+]?\d+)?|[-+]?inf"),
    "comma": re.compile(rf"[-+]?(?=,?\d)([1-9]\d?\d?([.{_GROUPING}]\d{{3}})+|\d*)(,\d*)?(e[-+]?\d+)?|[-+]?inf"),
}
_PLAIN: dict[DecimalMark, dict[int, int | None]] = {
    "point": str.maketrans("", "", "," + _GROUPING),
    "comma": str.maketrans(",", ".", "." + _GROUPING),
}
_UNCLEAR = re.compile(r"[-+]?[\d.,]*\d[.,]\d{3}")
_WITH_UNIT = re.compile(r"(.*\d) ?([^\d\s.,].{0,7})")
_OF_A_WORKBOOK = re.compile(r"-?\d\.\d{15}e[-+]\d+")


@dataclass(frozen=True, eq=False)
class Numbers:
    """Of each row."""

    values: Floats
    unread: Mask  # it holds other text
    unclear: Mask  # it depends on a decimal mark that is not known
    is_state: Mask  # it is a word such as ON
    units: np.ndarray | None  # that the cells carry, if any does

    def complaint(self, cells: Cells, heading: str, rows: np.ndarray) -> str | None:
        causes = (
            (self.unclear, "may have a decimal or a thousands mark. Pass --decimal point or comma."),
            (self.unread, "is not a number. Correct it, or leave the cell empty."),
        )
        found = ((rows[wrong[rows]], why) for wrong, why in causes)
        return next((cells.complaint(own[0], f"in {heading!r} {why}") for own, why in found if len(own)), None)


def marks_shown(words: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that some cell cannot be read without. 1,234 shows neither."""
    shown: set[DecimalMark] = set()
    for word in (_parts(word)[0] for word in words if not _OF_A_WORKBOOK.fullmatch(word)):
        if len(fits := [mark for mark, form in _FORMS.items() if form.fullmatch(word)]) == 1:
            shown.add(fits[0])
    return shown


def is_missing(word: str) -> bool:
    return word.lower() in _NO_VALUE


def is_numeric(words: Iterable[str]) -> bool:
    """Whether most of the words that hold anything are numbers or states."""
    held = [word for word, _ in map(_parts, words) if word not in _NO_VALUE]
    return 2 * sum(word in _WORDS or any(f.fullmatch(word) for f in _FORMS.values()) for word in held) > len(held)


def read_numbers(cells: Cells, mark: DecimalMark | None) -> Numbers:
    values, plain = _plain(cells.words, mark)
    flags, units = np.zeros((3, len(values)), bool), {}
    for at in np.flatnonzero(~plain).tolist():
        values[at], flag, unit = _read(cells.words[at], mark)
        if flag is not None:
            flags[flag, at] = True
        elif unit:
            units[at] = unit
    unread, unclear, is_state = flags[:, cells.codes] if flags.any() else np.zeros((3, len(cells)), bool)
    of_rows = np.array([units.get(at, "") for at in range(len(values))], object)[cells.codes] if units else None
    return Numbers(values[cells.codes], unread, unclear, is_state, of_rows)


def _plain(words: np.ndarray, mark: DecimalMark | None) -> tuple[Floats, Mask]:
    """The numbers that can be read all at once, and which they are."""
    values, plain = np.full(len(words), np.nan), words != ""
    if mark == "point" and (np.strings.find(words, "_") < 0).all():
        with suppress(ValueError):
            values[plain] = (words if plain.all() else words[plain]).astype(float)
            return values, np.ones(len(words), bool)
    digits = (
        np.strings.replace(np.strings.lstrip(words, "-"), "," if mark == "comma" else ".", "", 1) if mark else words
    )
    found = np.strings.isdecimal(digits) & ~np.strings.startswith(words, "--")
    values[found] = (np.strings.replace(words[found], ",", ".") if mark == "comma" else words[found]).astype(float)
    return values, found | ~plain


@lru_cache(10_000)
def _read(text: str, mark: DecimalMark | None) -> tuple[float, int | None, str | None]:
    """The value, which flag it raises (unread, unclear or state), and its unit."""
    word, own_unit = _parts(text)
    own_mark: DecimalMark = "point" if _OF_A_WORKBOOK.fullmatch(word) else mark or "point"
    if word in _WORDS:
        return _WORDS[word], 2 if word in _STATES else None, None
    if mark is None and _UNCLEAR.fullmatch(word):
        return np.nan, 1, None
    if _FORMS[own_mark].fullmatch(word):
        return float(word.translate(_PLAIN[own_mark])), None, own_unit
    return np.nan, 0, None


def _parts(word: str) -> tuple[str, str | None]:
    """The number or word, and any unit after it. A spreadsheet keeps a number as text behind an apostrophe."""
    word = " ".join(word.split()).replace("\N{MINUS SIGN}", "-").removeprefix("'")
    if (match := _WITH_UNIT.fullmatch(word)) and not match[2].startswith(("e", "E")) and (unit := _unit(match[2])):
        return match[1], unit
    return word.lower(), None


_unit = cache(usual_unit)
