"""History as CSV, in the form that `bacs import` reads back."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TextIO

import pandas as pd

from bacs.intake.tables.archive import FILLED_SUFFIX
from bacs.site.times import DAY, chunks
from bacs.store import fills, readings
from bacs.store.opening import Store


def write_csv(out: TextIO, headings: Sequence[str], frames: Iterable[pd.DataFrame]) -> None:
    """A `time` column in UTC, then the frames' columns."""
    pd.DataFrame(columns=["time", *map(as_text, headings)]).to_csv(out, index=False, lineterminator="\n")
    for frame in frames:
        frame.to_csv(out, header=False, date_format="%Y-%m-%dT%H:%M:%SZ", float_format="%.15g", lineterminator="\n")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def export(store: Store, names: Sequence[str], start: datetime, end: datetime, filled: bool, out: TextIO) -> None:
    flags = [name + FILLED_SUFFIX for name in names] if filled else []
    write_csv(out, [*names, *flags], _frames(store, names, start, end, filled))


def _frames(store: Store, names: Sequence[str], start: datetime, end: datetime, filled: bool) -> Iterator[pd.DataFrame]:
    if span := readings.span(store, store.site.points):
        for first, last in chunks(max(start, span[0]), min(end, span[1]), 90 * DAY):
            if filled:
                completed = fills.completed(store, names, first, last)
                yield pd.concat([completed.values, completed.filled.astype(int)], axis="columns", sort=True)
            else:
                yield readings.measured(store, names, first, last)
