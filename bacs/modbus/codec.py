"""Between a point's value and the 16-bit words on the wire."""

import math
import struct
from collections.abc import Sequence

from bacs.errors import BacsError
from bacs.site.points import ByteOrder, DataType, Point
from bacs.store.records import Quality, Sample

_FORMATS: dict[DataType, str] = {
    "bool": ">H",
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "uint32": ">I",
    "int64": ">q",
    "uint64": ">Q",
    "float32": ">f",
    "float64": ">d",
}


def decode(point: Point, words: Sequence[int]) -> Sample:
    data = _to_bytes(words, point.order)
    raw = int.from_bytes(data)
    (number,) = struct.unpack(_FORMATS[point.type], data)
    if (
        not math.isfinite(number)
        or _is_float_sentinel(point, number)
        or any(raw == code % (1 << 8 * len(data)) for code in point.sentinels if isinstance(code, int))
    ):
        return Sample(None, Quality.SENTINEL, f"the device sent 0x{data.hex().upper()}, which means no value")
    if point.bit is not None:
        number = raw >> point.bit & 1
    elif point.type == "bool":
        number = int(raw != 0)
    value = _scaled(point, number)
    low, high = point.limits
    if not low <= value <= high:
        return Sample(None, Quality.OUT_OF_RANGE, f"{value:g} is outside the limits, {low:g} to {high:g}")
    return Sample(value, Quality.GOOD)


def encode(point: Point, value: float) -> list[int]:
    """The words that decode to the nearest value that the point's type can hold."""
    number = (value - point.offset) / point.scale
    try:
        if point.bit is not None:
            return raw_words(point, bool(round(number)) << point.bit)
        data = struct.pack(_FORMATS[point.type], number if "float" in point.type else round(number))
    except (struct.error, OverflowError, ValueError):
        raise BacsError(f"{value:g} does not fit a {point.type} with a scale of {point.scale:g}.") from None
    return raw_words(point, int.from_bytes(data))


def raw_words(point: Point, raw: int) -> list[int]:
    """The words that hold a pattern of bits, in the point's byte order."""
    words = struct.unpack(f">{point.width}H", (raw % (1 << 16 * point.width)).to_bytes(2 * point.width))
    # Every order is its own inverse.
    return list(struct.unpack(f">{point.width}H", _to_bytes(words, point.order)))


def _is_float_sentinel(point: Point, number: float) -> bool:
    return "float" in point.type and any(math.isclose(number, code, rel_tol=2e-7) for code in point.sentinels)


def _to_bytes(words: Sequence[int], order: ByteOrder) -> bytes:
    """The value's bytes, most significant first."""
    ordered = words[::-1] if order in ("CDAB", "DCBA") else words
    return struct.pack(f"{'<' if order in ('BADC', 'DCBA') else '>'}{len(words)}H", *ordered)


def _scaled(point: Point, number: float) -> float:
    """Binary fractions would otherwise show 215 times 0.1 as 21.500000000000004."""
    if point.type == "float32":
        # The shortest decimal that is the same float32.
        packed = struct.pack(">f", number)
        decimals = (float(f"{number:.{digits}g}") for digits in (7, 8, 9))
        number = next((x for x in decimals if abs(x) < 3.4e38 and struct.pack(">f", x) == packed), number)
    if point.scale == 1 and point.offset == 0:
        return float(number)
    return float(f"{number * point.scale + point.offset:.15g}")
