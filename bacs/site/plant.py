"""What heats and cools a zone, and plant that several zones share."""

from itertools import pairwise
from math import isfinite
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from bacs.site.fields import Duration, KeyValueError, Table
from bacs.site.times import HOUR

Side = Literal["heating", "cooling"]

SIDES: tuple[Side, Side] = ("heating", "cooling")


def _is_number(given: Any) -> bool:
    return isinstance(given, int | float) and not isinstance(given, bool) and isfinite(given)


def _is_pair(given: Any) -> bool:
    return isinstance(given, list) and len(given) == 2 and all(map(_is_number, given))


def _checked_cop(given: Any) -> Any:
    """Pydantic would report a mistake once for each of the three forms."""
    if isinstance(given, str) and given:
        return given
    if _is_number(given) and given > 0:
        return given
    is_curve = isinstance(given, list) and len(given) >= 2 and all(map(_is_pair, given))
    if not is_curve or any(cop <= 0 for _, cop in given):
        raise ValueError(
            "A COP is a number above 0, the name of a point, or pairs of outdoor temperature and COP, "
            "such as [[-10, 2.1], [7, 3.6]]."
        )
    curve = sorted(given)
    if any(colder[0] == warmer[0] for colder, warmer in pairwise(curve)):
        raise ValueError("Give each outdoor temperature one COP. The temperature comes first in each pair.")
    return curve


# A constant, a point's name, or a curve: pairs of outdoor temperature, in the unit of the outdoor sensor, and COP.
Cop = Annotated[float | str | list[list[float]], BeforeValidator(_checked_cop)]


class Supply(NamedTuple):
    """What one side of a zone's plant buys."""

    cop: Cop
    price: float | None  # of a kWh of another fuel than the site's electricity
    carbon: float | None

    @property
    def is_electric(self) -> bool:
        return self.price is None and self.carbon is None


class SharedPlant(Table):
    """A boiler, a chiller or one side of a heat pump, which serves several zones."""

    capacity: PositiveFloat | None = None
    cop: Cop = 1.0
    price: float | None = None
    carbon: float | None = None


class Envelope(Table):
    year: float
    area: PositiveFloat
    type: str
    wall_area: PositiveFloat


class Plant(Table):
    heating: str | None = None
    cooling: str | None = None
    heating_capacity: PositiveFloat | None = None
    cooling_capacity: PositiveFloat | None = None
    heating_from: str | None = None
    cooling_from: str | None = None
    heating_cop: Cop = 1.0
    cooling_cop: Cop = 1.0
    fan_power: float = Field(0.0, ge=0, le=1)
    heating_price: float | None = None
    heating_carbon: float | None = None
    sun: str | None = None
    objective: Literal["cost", "energy", "carbon"] = "cost"
    peak_power: PositiveFloat | None = None
    horizon: Duration = 36 * HOUR
    envelope: Envelope | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.heating or self.cooling):
            raise ValueError("Name the point that shows the plant's `heating`, its `cooling`, or both.")
        if not 24 * HOUR <= self.horizon <= 48 * HOUR:
            raise ValueError('`horizon` must be from "24h" to "48h".')
        return self

    @model_validator(mode="after")
    def _describes_each_supply_once(self) -> Self:
        for side in SIDES:
            shared = self.shared_plant(side)
            if shared is None:
                continue
            if not getattr(self, side):
                raise KeyValueError(f"{side}_from", f"Name the point that shows this zone's `{side}` too.")
            for key in ("cop", "price", "carbon"):
                if f"{side}_{key}" in self.model_fields_set:
                    message = f"The {side} comes from shared plant. Give `{key}` in [plants.{shared}] instead."
                    raise KeyValueError(f"{side}_{key}", message)
        return self

    @property
    def declares_its_fans(self) -> bool:
        """Whether `fan_power` is given, if only as 0."""
        return "fan_power" in self.model_fields_set

    @property
    def sides(self) -> list[Side]:
        """Those that it has."""
        return [side for side in SIDES if getattr(self, side)]

    def shared_plant(self, side: Side) -> str | None:
        return self.heating_from if side == "heating" else self.cooling_from
