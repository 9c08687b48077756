"""Units of points: their spellings, conversion, and the values that they can plausibly take."""

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from bacs.errors import BacsError

if TYPE_CHECKING:
    import pandas as pd
    import pint

Values = TypeVar("Values", float, "pd.Series[float]")

CELSIUS = "degC"

# Pint alone would read C as coulomb and F as farad.
_SPELLINGS = {
    re.compile(r"(deg(rees?)?|[°º])?[ _-]?c(elsius)?|℃", re.IGNORECASE): "degC",
    re.compile(r"(deg(rees?)?|[°º])?[ _-]?f(ahrenheit)?|℉", re.IGNORECASE): "degF",
    re.compile("mp/h"): "mph",
    re.compile(r"% ?r\.?[hf]\.?|rh ?%|rh ?\(%\)", re.IGNORECASE): "%",
    re.compile("mmbtu", re.IGNORECASE): "MMBtu",
    re.compile("mmbtu(/hr?|h)", re.IGNORECASE): "MMBtu/h",
    re.compile("kbtu(/hr?|h)|mbh", re.IGNORECASE): "kBtu/h",
    re.compile("btu(/hr?|h)", re.IGNORECASE): "Btu/h",
    re.compile("dth|de[kc]atherms?", re.IGNORECASE): "Dth",
    re.compile("tons?[ -]?(h|hrs?|hours?)", re.IGNORECASE): "TRh",
}
# In US trade M is a thousand, and elsewhere a million.
_AMBIGUOUS = re.compile(r"m(btu|lbs?|gal)(/hr?|h)?", re.IGNORECASE)
# Pint knows thousands of words as units, "case" and "point" among them. These are the ones that buildings use.
_USUAL = (
    *("%", "ppm", "ppb", "lux", "lx", "W/m2", "kW", "Wh", "kWh", "kJ", "GJ", "BTU", "kBTU", "therm", "kVA", "m3"),
    *("gal", "ft3", "m3/h", "m3/s", "L/s", "cfm", "gpm", "m/s", "km/h", "mph", "Pa", "hPa", "kPa", "bar", "mbar"),
    *("psi", "Hz", "rpm", "kg", "kg/s", "g/kg", "kgal", "klb"),
)
_ANY_CASE = {unit.lower(): unit for unit in _USUAL}
_ANY_CASE |= {"therms": "therm", "ccf": "ccf", "mcf": "mcf", "gallons": "gal", "litres": "L", "liters": "L"}
_ANY_CASE |= {"volts": "V", "amps": "A", "watts": "W", "percent": "%", "kvar": "kvar", "kvarh": "kvarh"}

# Wide enough for a boiler or a sensor's small offset, narrow enough to catch a wrong type or scale.
_TEMPERATURE_LIMITS = (-60.0, 200.0)
_LIMITS = {"%": (-5.0, 105.0), "ppm": (0.0, 50_000.0), "W/m2": (-50.0, 2000.0), "lux": (-100.0, 200_000.0)}


class Conversion(NamedTuple):
    """Every unit conversion that a building needs is a straight line."""

    factor: float
    shift: float

    def __call__(self, values: Values) -> Values:
        return values * self.factor + self.shift

    def both(self, limits: Sequence[float]) -> tuple[float, float]:
        return self(limits[0]), self(limits[1])


@cache
def _registry() -> "pint.UnitRegistry[float]":
    import pint

    registry: pint.UnitRegistry[float] = pint.UnitRegistry()
    registry.define("var = volt * ampere")
    registry.define("varh = var * hour")
    registry.define("ccf = 100 * foot ** 3")
    registry.define("mcf = 1000 * foot ** 3")
    registry.define("MMBtu = 1e6 * Btu")
    registry.define("Dth = 10 * therm")
    registry.define("TR = refrigeration_ton")
    registry.define("TRh = TR * hour")
    registry.define("ppb = 1e-9")
    registry.define("cfm = foot ** 3 / minute")
    registry.define("gpm = gallon / minute")
    return registry


@cache
def _parse(unit: str) -> "pint.Unit | None":
    # Pint evaluates arithmetic, so only names, slashes and small powers reach it.
    if not re.fullmatch(r"(1/)?[^\d*^()]+(\^?\d[^\d*^()]+)*(\^?\d)?", unit) or len(unit) > 40:
        return None
    spelt = next((name for pattern, name in _SPELLINGS.items() if pattern.fullmatch(unit)), unit)
    try:
        return _registry().Unit(re.sub(r"(?<=[a-z])([23])\b", r"**\1", spelt))
    except Exception:  # Pint's parser raises whatever its tokenizer or evaluator does
        return None


def is_unit(text: str) -> bool:
    return _parse(text) is not None


def usual_unit(text: str) -> str | None:
    """The unit that a file's word stands for, if it is one that buildings use."""
    plain = text.strip().replace("²", "2").replace("³", "3").replace("^", "")
    plain = {"MWH": "MWh", "Mwh": "MWh"}.get(plain, plain)
    if plain in ("W", "V", "A", "K", "MW", "MWh", "MJ", "mA", "TR") or _AMBIGUOUS.fullmatch(plain):
        return plain
    spelt = (name for pattern, name in _SPELLINGS.items() if pattern.fullmatch(plain))
    return _ANY_CASE.get(plain.lower()) or next(spelt, None)


def is_amount(unit: str | None) -> bool:
    """Whether it is what a meter counts: energy or volume."""
    parsed = _parse(unit) if unit else None
    return parsed is not None and any(parsed.is_compatible_with(other) for other in ("J", "liter"))


def checked_unit(unit: str) -> str:
    if match := _AMBIGUOUS.fullmatch(unit):
        raise BacsError(
            f"The M of {unit} is a thousand in US trade, and a million elsewhere. For a thousand write k{match[1]}. "
            "A million Btu is MMBtu."
        )
    if not is_unit(unit):
        raise BacsError(
            f"{unit!r} is not a known unit. Write one like degC, degF, %, W/m2, kW, kWh, m3 or ppm, or leave it out."
        )
    return unit


def same_unit(first: str, second: str) -> bool:
    return first == second or (is_unit(first) and _parse(first) == _parse(second))


def is_temperature(unit: str | None) -> bool:
    return unit is not None and any(same_unit(unit, scale) for scale in ("degC", "degF", "K"))


def is_energy(unit: str | None) -> bool:
    """Or power."""
    parsed = _parse(unit) if unit else None
    return parsed is not None and any(parsed.is_compatible_with(other) for other in ("J", "W"))


@cache
def conversion(source: str, target: str) -> Conversion:
    if same_unit(source, target):
        return Conversion(1.0, 0.0)
    if _AMBIGUOUS.fullmatch(source):
        checked_unit(source)
    if not (is_unit(source) and is_unit(target)):
        raise BacsError(f"{source} cannot be converted to {target}.")
    try:
        zero, far = (_registry().Quantity(x, _parse(source)).m_as(_parse(target)) for x in (0.0, 1e6))
    except TypeError:
        raise BacsError(f"{source} cannot be converted to {target}.") from None
    return Conversion(float(f"{(far - zero) / 1e6:.14g}"), float(f"{zero:.14g}"))


@cache
def converts(source: str | None, target: str) -> bool:
    try:
        return source is not None and bool(conversion(source, target))
    except BacsError:
        return False


@cache
def plausible_limits(unit: str | None) -> tuple[float, float]:
    if unit is None:
        return -math.inf, math.inf
    # Kelvin gets no limits, because it also measures differences.
    if is_temperature(unit) and not same_unit(unit, "K"):
        return conversion(CELSIUS, unit).both(_TEMPERATURE_LIMITS)
    return next((limits for name, limits in _LIMITS.items() if same_unit(unit, name)), (-math.inf, math.inf))


def pretty(unit: str | None) -> str:
    """As it is written for people."""
    text = (unit or "").replace("degC", "°C").replace("degF", "°F")
    return re.sub(r"(?<=[mt])[23]\b", lambda power: "²³"[int(power[0]) - 2], text)
