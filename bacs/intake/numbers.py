"""Numbers as tables write them."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from bacs.intake.stamps import refuse

DecimalMark = Literal["point", "comma"]

_NO_VALUE = (
    *("", "-", "--", "---", "?", "\N{EN DASH}", "\N{EM DASH}", "nan", "na", "n/a", "n.a.", "null", "none", "missing"),
    *("no data", "nodata", "data loss", "err", "error", "#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#null!"),
)
_WORDS = {
    **dict.fromkeys(_NO_VALUE, np.nan),
    **dict.fromkeys(("on", "true", "yes"), 1.0),
    **dict.fromkeys(("off", "false", "no"), 0.0),
}
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"
_FORMS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(rf"[-+]?(?=\.?\d)([1-9]\d?\d?([,{_GROUPING}]\d{{3}})+|\d*)(\.\d*)?(e[-+]?\d+)?|[-+]?inf"),
    "comma": re.compile(rf"[-+]?(?=,?\d)([1-9]\d?\d?([.{_GROUPING}]\d{{3}})+|\d*)(,\d*)?(e[-+]?\d+)?|[-+]?inf"),
}
_PLAIN: dict[DecimalMark, dict[int, int | None]] = {
    "point": str.maketrans("", "", "," + _GROUPING),
    "comma": str.maketrans(",", ".", "." + _GROUPING),
}


def marks_shown(cells: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that some cell cannot be read without. 1,234 shows neither."""
    shown: set[DecimalMark] = set()
    for cell in map(_tidy, cells):
        if len(fits := [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]) == 1:
            shown.add(fits[0])
    return shown


def is_numeric(cells: "pd.Series[str]") -> bool:
    """Whether most of the cells that hold anything are numbers or states."""
    held = [cell for cell in map(_tidy, cells.unique()) if cell not in _NO_VALUE]
    return 2 * sum(cell in _WORDS or any(f.fullmatch(cell) for f in _FORMS.values()) for cell in held) > len(held)


def parse_numbers(heading: str, cells: "pd.Series[str]", mark: DecimalMark | None) -> "pd.Series[float]":
    """With no decimal mark to go by, a number that depends on it is refused."""
    if mark is None:
        unclear = cells.str.fullmatch(r"[-+]?[\d.,]*\d[.,]\d{3}")
        refuse(cells, unclear, f"in {heading!r} may have a decimal or a thousands mark. Pass --decimal point or comma.")
    form, plain = _FORMS[mark or "point"], _PLAIN[mark or "point"]
    numbers = {}
    for cell in cells.unique():
        if (tidy := _tidy(cell)) in _WORDS:
            numbers[cell] = _WORDS[tidy]
        elif form.fullmatch(tidy):
            numbers[cell] = float(tidy.translate(plain))
        else:
            refuse(cells, cells == cell, f"in {heading!r} is not a number. Correct it, or leave the cell empty.")
    return cells.map(numbers).astype(float)


def _tidy(cell: str) -> str:
    # A spreadsheet keeps a number as text behind an apostrophe.
    return cell.lower().replace("\N{MINUS SIGN}", "-").removeprefix("'")
