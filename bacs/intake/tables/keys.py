"""Which columns of a long table say whose values a row holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bacs.errors import BacsError, suggestion
from bacs.intake.tables.cells import Cells, Integers
from bacs.intake.tables.headings import Heading
from bacs.intake.tables.numbers import is_missing, is_numeric
from bacs.site.names import snake_case

# The last word of a heading, from the most telling to the least.
_NAMING = (
    *("point", "tag", "name", "variable", "parameter", "metric", "measurement", "quantity", "property", "sensor"),
    *("location", "room", "zone", "meter", "transmitter", "device", "logger", "channel", "object", "field"),
)
_WIDER = ("source", "site", "building", "facility")
_NUMBERING = ("mpan", "mprn", "mpr", "id", "serial")
_REMARKING = (
    "status",
    "quality",
    "flag",
    "flags",
    "note",
    "notes",
    "comment",
    "state",
    "mode",
    "type",
    "event",
    "reliability",
)
VALUE_WORDS = ("value", "val", "reading", "wert", "valeur", "valor", "waarde", "state")


@dataclass(frozen=True, eq=False)
class Keys:
    varying: list[int]  # columns that tell the series apart
    constant: list[int]  # at most one, which says what the whole file is about
    series: Integers  # each row's


def is_identifier(heading: Heading) -> bool:
    return heading.words[-1] in _NUMBERING or "serial" in heading.words


def find_keys(headings: Sequence[Heading], columns: Mapping[int, Cells], wall: Integers, named: Sequence[str]) -> Keys:
    """A column is a key if its heading says so, or if stamps repeat and it tells their rows apart."""
    candidates = _named(headings, columns, named) if named else _candidates(headings, columns)
    has_value_column = any(headings[at].words[-1] in VALUE_WORDS for at in columns)
    series, varying, constant = np.zeros(len(wall), np.int32), list[int](), list[int]()
    repeats = _repeats(wall, series) if candidates else 0
    for at in candidates:
        word, own = headings[at].words[-1], columns[at].groups()
        finer = pd.factorize(series.astype(np.int64) * (own.max() + 1) + own)[0].astype(np.int32)
        left = _repeats(wall, finer) if repeats else 0
        is_said = named or word in (*_NAMING, *_WIDER, "mpan", "mprn", "mpr")
        # An id that is new in each row numbers the rows.
        is_hinted = is_identifier(headings[at]) or (has_value_column and word not in _REMARKING)
        is_implied = is_hinted and not varying and 2 * own.max() < len(wall)
        if not own.any():
            constant += (
                [at]
                if word in (*_NAMING, *_NUMBERING) and word != "serial" and "time" not in headings[at].words
                else []
            )
        elif finer.max() > series.max() and (is_said or is_implied or (repeats > 0.1 and left < 0.75 * repeats)):
            columns[at].refuse(columns[at].blank, f"under {headings[at].text!r} leaves open whose row this is.")
            series, repeats = finer, left
            varying.append(at)
    return Keys(sorted(varying), [at for at in constant[:1] if not (varying and is_identifier(headings[at]))], series)


def _named(headings: Sequence[Heading], columns: Mapping[int, Cells], named: Sequence[str]) -> list[int]:
    places = {snake_case(headings[at].text): at for at in columns}
    if unknown := [name for name in named if snake_case(name) not in places]:
        raise BacsError(f"It has no column {unknown[0]!r}. {suggestion(unknown[0], (h.text for h in headings))}")
    return [places[snake_case(name)] for name in named]


def _candidates(headings: Sequence[Heading], columns: Mapping[int, Cells]) -> list[int]:
    """Columns of text or of ids that are seldom empty, the most telling first."""
    ranks = {word: rank for rank, word in enumerate((*_NAMING, *_WIDER, *_NUMBERING))}
    found = [
        at
        for at, cells in columns.items()
        if (is_identifier(headings[at]) or _is_text(cells)) and cells.blank.mean() < 0.1
    ]
    return sorted(found, key=lambda at: ranks.get(headings[at].words[-1], len(ranks)))


def _is_text(cells: Cells) -> bool:
    words = [word for word in cells.sample(50) if not is_missing(word)]
    return bool(words) and not is_numeric(words)


def _repeats(wall: Integers, series: Integers) -> float:
    """The share of rows whose stamp an earlier row of their series has."""
    marks = np.sort(series.astype(np.int64) << 43 | wall)
    return float(np.sum(marks[1:] == marks[:-1]) / len(marks))
