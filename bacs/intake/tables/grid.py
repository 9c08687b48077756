"""Finding the table among a file's rows: its delimiter, its header, its stamps and its body."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from itertools import dropwhile, islice

import numpy as np

from bacs.errors import BacsError
from bacs.intake.tables.cells import Cells, Gatherer
from bacs.intake.tables.headings import Heading, read_headings
from bacs.intake.tables.numbers import is_numeric
from bacs.intake.tables.stamps import read_clock, read_stamp
from bacs.intake.tables.zones import zone_of
from bacs.progress import Progress
from bacs.site.sheets import DELIMITERS, Row, text_rows, tidied

MAX_COLUMNS, MAX_CELLS = 20_000, 50_000_000
_SAMPLE = 1500  # rows that show the layout
_CHUNK = 250  # rows: so few that the garbage collector never has to walk them
_MOST_HELD = 1_000_000  # distinct words
_LABEL = re.compile(r"(?i).*:|.*\b(start|end|from|to|first|last|printed|created|generated|exported|date|time)\b.*")


class NoTableError(BacsError):
    def __init__(self) -> None:
        super().__init__(
            "No row has a date and a value. A table needs a header, and a column of times such as "
            "2026-03-01 14:30 or 01/03/2026 14:30, set apart by commas, semicolons, tabs or spaces."
        )


@dataclass(frozen=True, eq=False)
class Grid:
    headings: list[Heading]
    columns: list[Cells]  # of the rows that have a stamp
    time_at: int
    zone: tzinfo | str | None  # that the header names
    delimiter: str | None
    skipped_lines: list[int]  # after the last row, such as totals


@dataclass(frozen=True)
class _Shape:
    count: float  # of rows that have it
    time_at: int
    width: int
    numbers: bool  # the stamps are plain numbers

    def fits(self, cells: list[str]) -> bool:
        return len(cells) > self.time_at and read_stamp(cells[self.time_at], self.numbers) is not None


def text_grid(text: str, progress: Progress) -> Grid:
    head = text[:3_000_000]
    samples = {own: list(islice(tidied(text_rows(head, own)), _SAMPLE)) for own in DELIMITERS if own in head[:100_000]}
    shapes = {own: shape for own, rows in samples.items() if (shape := _shape(rows, numbers=False))}
    shapes = shapes or {own: shape for own, rows in samples.items() if (shape := _shape(rows, numbers=True))}
    if not shapes:
        raise NoTableError
    # Spaces also part a date from its time, so they are the last resort.
    delimiter = max(shapes, key=lambda own: shapes[own].count / (4 if own == " " else 1))
    lines = max(text.count("\n"), text.count("\r"), 1)
    rows = text_rows(text, delimiter)
    return _grid(samples[delimiter], rows, shapes[delimiter], delimiter, lambda line: progress(min(line / lines, 1)))


def sheet_grid(rows: list[Row], progress: Progress) -> Grid:
    sample = rows[:_SAMPLE]
    if not (shape := _shape(sample, numbers=False) or _shape(sample, numbers=True)):
        raise NoTableError
    return _grid(sample, rows, shape, None, lambda line: progress(line / rows[-1][0]))


def _shape(rows: list[Row], numbers: bool) -> _Shape | None:
    """The usual place of a row's first stamp, and its usual number of cells. Of equals, the one further down."""
    places = ((next((n for n, c in enumerate(row[:12]) if read_stamp(c, numbers)), None), row) for _, row in rows)
    dated = [(at, len(row)) for at, row in places if at is not None and len(row) > 1 and not _is_remark(row, at)]
    if not dated:
        return None
    time_at, count = Counter(at for at, _ in dated[::-1]).most_common(1)[0]
    widths = Counter(width for at, width in dated if at == time_at)
    shape = _Shape(count, time_at, widths.most_common(1)[0][0], numbers)
    # Any large number could be a time, so the heading has to say that it is one.
    named = any(len(row) > time_at and Heading("", row[time_at]).is_of_time for _, row in rows[:30])
    return shape if not numbers or (named and count >= 0.8 * len(rows) - 10 and not _counts_up(rows, shape)) else None


def _counts_up(rows: list[Row], shape: _Shape) -> bool:
    """Seconds since the start pass through the range of a spreadsheet's day numbers."""
    cells = (row[shape.time_at] for _, row in rows if len(row) > shape.time_at and not shape.fits(row))
    return any(re.fullmatch(r"[\d.]+", cell) for cell in cells)


def _is_remark(cells: list[str], time_at: int) -> bool:
    """Such as "Printed:, 2026-08-01"."""
    return time_at > 0 and bool(_LABEL.fullmatch(cells[time_at - 1])) and not any(cells[time_at + 1 :])


def _starts_like_a_date(cells: list[str], time_at: int) -> bool:
    return len(cells) > time_at and bool(
        re.match(r"\d+[-/.]\d|(\d+\W+)?(?!total|sum)[^\W\d]+\W+\d{4}\b", cells[time_at], re.I)
    )


def _first_row(sample: list[Row], shape: _Shape) -> int:
    dated = [n for n, (_, row) in enumerate(sample) if shape.fits(row) and not _is_remark(row, shape.time_at)]
    # A title may begin with a date, but has no header above it.
    first = next((n for n in dated if any(any(row[1:]) and not shape.fits(row) for _, row in sample[:n])), dated[0])
    # A row with a spoilt stamp is data all the same, and is reported.
    while (
        first
        and _starts_like_a_date(row := sample[first - 1][1], shape.time_at)
        and is_numeric(row[shape.time_at + 1 :])
    ):
        first -= 1
    return first


def _grid(
    sample: list[Row], rows: Iterable[Row], shape: _Shape, delimiter: str | None, progress: Callable[[int], None]
) -> Grid:
    first = _first_row(sample, shape)
    (first_line, first_cells), above = sample[first], [cells for _, cells in sample[:first]]
    try:
        headings = read_headings(above, first_cells, shape.time_at)
    except BacsError as error:
        raise BacsError(f"line {first_line}: {error}") from None
    if len(headings) > MAX_COLUMNS:
        raise BacsError(f"It has over the limit of {MAX_COLUMNS:,} columns. Import it in parts.")
    body = dropwhile(lambda row: row[0] < first_line, rows)
    columns, misfits = _body(body, [*first_cells, *[""] * len(headings)][: len(headings)], shape.width, progress)
    if len(columns) <= shape.time_at:
        raise BacsError(f"line {first_line}: The header ends before the column of times. Name every column.")
    columns, skipped = _dated_rows(_with_dates_filled(columns, shape.time_at), shape, above)
    if wrong := columns[0].lines[np.isin(columns[0].lines, list(misfits))][:1].tolist():
        raise BacsError(
            f"line {wrong[0]}: The row has {misfits[wrong[0]]} cells under {len(headings)} headings. "
            "Look for a cut-off row, an unnamed column, or a delimiter inside a number."
        )
    beside = [
        own
        for own in headings[shape.time_at + 1 : shape.time_at + 2]
        if own.is_of_time and read_clock(first_cells[shape.time_at + 1])
    ]
    said = [[own.text, cells[0]] for own, cells in zip(headings, columns, strict=True) if len(cells.words) == 1]
    zones = (zone_of(own, above + said) for own in (headings[shape.time_at], *beside))
    return Grid(headings, columns, shape.time_at, next(filter(None, zones), None), delimiter, skipped)


def _body(
    rows: Iterator[Row], first: list[str], usual: int, progress: Callable[[int], None]
) -> tuple[list[Cells], dict[int, int]]:
    """The columns, and the number of cells in each line that has too few or too many."""
    columns, width = [Gatherer(repeats=not re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in first], len(first)
    lines, misfits = [], {}
    while chunk := list(islice(rows, _CHUNK)):
        numbers, cells = zip(*chunk, strict=True)
        lines.append(np.array(numbers, np.int32))
        if len(lines) * _CHUNK * width > MAX_CELLS:
            raise BacsError(f"It has over the limit of {MAX_CELLS:,} cells. Import it in parts.")
        for line, row in chunk if {*map(len, cells)} != {width} else ():
            if not min(width, usual) <= len(row) <= max(width, usual) or "".join(row[width:]).strip():
                misfits[line] = len(row)
            row[width:] = [""] * (width - len(row))
        for column, own in zip(columns, zip(*cells, strict=True), strict=True):
            column.add(own)
        if sum(len(column.held) for column in columns) > _MOST_HELD:
            for column in columns:
                column.pack()
        progress(numbers[-1])
    every = np.concatenate(lines)
    return [column.finish(every) for column in columns], misfits


def _with_dates_filled(columns: list[Cells], time_at: int) -> list[Cells]:
    """Beside a column of times, a date may stand in the first row of its day alone."""
    dates = columns[time_at]
    if time_at + 1 == len(columns) or not dates.blank.any() or not read_clock(columns[time_at + 1][0]):
        return columns
    follows = dates.blank & columns[time_at + 1].each(read_clock)
    source = np.maximum.accumulate(np.where(follows, 0, np.arange(len(dates))))
    return [*columns[:time_at], Cells(dates.words, dates.codes[source], dates.lines), *columns[time_at + 1 :]]


def _dated_rows(columns: list[Cells], shape: _Shape, above: list[list[str]]) -> tuple[list[Cells], list[int]]:
    """Without blank rows, comments, repeated headers and footers. Any other row with no stamp is a mistake."""
    stamps = columns[shape.time_at]
    dated = stamps.each(lambda word: read_stamp(word, shape.numbers))
    if dated.all():
        return columns, []
    known = {tuple(filter(None, cells[: len(columns)])) for cells in above}
    last, footer = np.flatnonzero(dated).max(initial=0), []
    for row in np.flatnonzero(~dated & ~np.all([own.blank for own in columns], axis=0)).tolist():
        cells = [own[row] for own in columns]
        if tuple(filter(None, cells)) in known or cells[0].startswith("#"):
            continue
        if row <= last or _starts_like_a_date(cells, shape.time_at):
            raise BacsError(stamps.complaint(row, "is not a date and time. Correct it or delete the row."))
        footer.append(int(stamps.lines[row]))
    lines = stamps.lines[dated]
    return [own.rows(dated, lines) for own in columns], footer
