"""The cells of a workbook or a delimited file, as text."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineWorkbook

from bacs.errors import BacsError

DELIMITERS = "\t;|, "
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_workbook(path: Path) -> bool:
    """By content: loggers write text under the name .xls."""
    with path.open("rb") as file:
        return file.read(4) in _WORKBOOK_STARTS


def workbook_rows(path: Path) -> dict[str, list[Row]]:
    """Each sheet's rows that hold anything."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise BacsError(f"{path} cannot be read as a workbook: {error}. Save it again as xlsx or CSV.") from None
    return {
        name: [Row(line, tidy) for line, cells in enumerate(rows, 1) if any(tidy := [_text(cell) for cell in cells])]
        for name, rows in sheets.items()
    }


def text_rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, with white space tidied."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        for cells in reader:
            tidy = [" ".join(cell.split()) for cell in cells]
            if any(tidy):
                yield Row(reader.line_num, [cell for cell in tidy if cell] if delimiter == " " else tidy)
    except csv.Error as error:
        raise BacsError(f"line {reader.line_num}: {error}. Look for a quote that is never closed.") from None


def _text(cell: object) -> str:
    """A number is written with an exponent, which no reader can take for a thousands mark."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15e}"
    return " ".join(str(cell).split())
