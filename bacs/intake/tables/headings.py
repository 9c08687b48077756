"""What the rows above a table say of its columns: their names and their units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from bacs.errors import BacsError
from bacs.intake.tables.numbers import is_numeric
from bacs.intake.tables.stamps import read_clock
from bacs.site.names import snake_case
from bacs.site.units import is_unit, usual_unit

_OF_TIME = re.compile(r"date|time|stamp|epoch|datum|zeit|fecha|hora|heure|tijd|^(ts|day|month|period|start|from)\b")
_BRACKETS = re.compile(r"(.*?),? ?(?:\(((?:[^()]|\([^()]*\))+)\)|\[([^\[\]]+)\])")
_FULL_WIDTH = str.maketrans("\uff08\uff09\uff3b\uff3d\u3010\u3011", "()[][]")  # as East Asian keyboards type them
_COMPASS = re.compile(r"[(\[][NSE][)\]]")


@dataclass(frozen=True)
class Heading:
    text: str
    label: str  # without the unit
    unit: str | None = None

    @cached_property
    def words(self) -> list[str]:
        return snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.label)).split("_")

    @property
    def is_of_time(self) -> bool:
        return bool(_OF_TIME.search(" ".join(self.words)))


def read_headings(above: Sequence[list[str]], first: list[str], time_at: int) -> list[Heading]:
    """`above` are the rows that hold anything, down to `first`, the first row of data."""
    block = _header_rows(above, first, time_at)
    width = max(len(row) - next(n for n, cell in enumerate(row[::-1]) if cell) for row in block)
    block = [[cell.translate(_FULL_WIDTH) for cell in [*row, *[""] * width][:width]] for row in block]
    others = [n for n in range(width) if n != time_at and any(row[n] for row in block)]
    rows_of_units = [row for row in block[1:] if _is_of_units(row, others, time_at)]
    names = _names([row for row in block if row not in rows_of_units], others, time_at)
    # A key block names columns, or gives their units, in rows such as "Point_1:, AH1.SAT" and "Humidity = %rh".
    keys = [re.split(r" ?[=:] ?", row[0], maxsplit=1) + row[1:] for row in above if re.search("[=:]", row[0])]
    said = {key: value for key, *rest in keys if (value := next(filter(None, rest), None))}
    has_compass = any(_COMPASS.search(name) for name in names)
    headings = []
    for n, name in enumerate(names):
        unit = _unit(rows_of_units[0][n].strip("[]()")) if rows_of_units else None
        if n != time_at and name in said and not Heading(name, name).is_of_time:
            name, unit = (name, own) if (own := usual_unit(said[name])) else (said[name], unit)
        label, own = (name, None) if has_compass and name.endswith(("(W)", "[W]")) else _label_and_unit(name)
        headings.append(Heading(name, label, unit or own))
    return headings


def _header_rows(above: Sequence[list[str]], first: list[str], time_at: int) -> list[list[str]]:
    """The rows just above the data that span its columns."""
    block: list[list[str]] = []
    for row in above[::-1]:
        row = row[1:] if row[0] == "#" and len(row) > len(first) else row
        # Under one heading, spaces may part a date from its time.
        if len(row) == len(first) - 1 and len(first) > time_at + 2 and read_clock(first[time_at + 1]):
            row = row if Heading("", row[min(time_at + 1, len(row) - 1)]).is_of_time else _widened(row, time_at)
        spans = sum(map(bool, row)) > (time_at < len(row) and bool(row[time_at])) and any(row[1:])
        if block and (row[0].endswith(":") or abs(len(row) - len(block[0])) > 1 or len(block) == 8):
            break
        if spans:
            block.append(row)
    if not block:
        raise BacsError("The data starts with no header. Add a row that names the columns.")
    return block[::-1]


def _widened(row: list[str], time_at: int) -> list[str]:
    return [*row[: time_at + 1], "", *row[time_at + 1 :]]


def _is_of_units(row: list[str], others: list[int], time_at: int) -> bool:
    cells = [cell for n in others if (cell := row[n].strip("[]()-"))]
    if row[0].lower().rstrip(":") in ("unit", "units") or not cells:
        return True
    is_named = Heading("", row[time_at]).is_of_time and row[time_at].lower() != "ts"
    return not is_named and 2 * sum(bool(_unit(cell)) for cell in cells) >= len(cells)


def _names(block: list[list[str]], others: list[int], time_at: int) -> list[str]:
    """The nearest row that tells the columns apart, by choice one that also names the time. Or else several, joined."""

    def tells_apart(row: list[str]) -> bool:
        cells = [row[n] for n in others if n > time_at or row[n]]
        return all(cells) and len(set(cells)) == len(cells) and (len(block) == 1 or not is_numeric(cells))

    times = [row[time_at] for row in block if Heading("", row[time_at]).is_of_time and row[time_at].lower() != "ts"]
    if whole := sorted(filter(tells_apart, block), key=lambda row: row[time_at] in times):
        names = list(whole[-1])
    else:
        names = list(block[-1])
        for row in block[-2::-1]:
            # A cell that was merged over several columns stands in the first of them.
            spread = list(accumulate(row[time_at + 1 :], _or_left))
            if not tells_apart(names) and any(spread):
                names[time_at + 1 :] = [f"{a} {b}".strip() for a, b in zip(spread, names[time_at + 1 :], strict=True)]
    names[time_at] = " ".join(dict.fromkeys(times)) or names[time_at]
    return names


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _unit(text: str) -> str | None:
    """Pint takes almost any short word for a unit, so only one that is built like a unit is left to it."""
    return usual_unit(text) or (
        text if (re.search(r"[/°²³]|^[kMG][A-Z]", text) or text in _PLAIN) and is_unit(text) else None
    )


_PLAIN = ("m", "mm", "cm", "s", "h", "L", "l", "liter", "litre", "dB", "degree", "degrees", "mV", "J", "m2", "inHg")


def _label_and_unit(text: str) -> tuple[str, str | None]:
    """From "T (°C)", "T [°C] (serial 1)", "Temp, °C (serial 1)", "T/°C", "co2__ppm", or "kWh" alone."""
    label = text
    while match := _BRACKETS.fullmatch(label):
        inside = (match[2] or match[3]).strip()
        among = (usual_unit(word) for word in re.split(r"[,;] ?", inside) if len(word) > 1)
        if unit := _unit(inside) or next(filter(None, among), None):
            return (match[1] or text) + text[match.end() :], unit
        label = match[1]
    if len(label) > 1 and (unit := usual_unit(label)):
        return text.lower(), unit
    for match in re.finditer(r", ?|/|__|(?:[ _]in)?[ _]|(?=°)", label):
        rest = label[match.end() :]
        # "Wing C" and "phase_A" name places.
        if match.start() and (len(rest) > 1 or rest == "%" or match[0] == "/") and (unit := usual_unit(rest)):
            return label[: match.start()] + text[len(label) :], unit
    return text, None
