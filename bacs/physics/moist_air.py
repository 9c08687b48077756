"""States of moist air, by PsychroLib's ASHRAE formulae."""

from dataclasses import dataclass
from typing import Self

import psychrolib

psychrolib.SetUnitSystem(psychrolib.SI)

SEA_LEVEL = 101_325.0  # Pa


@dataclass(frozen=True)
class Air:
    temperature: float  # °C
    humidity_ratio: float  # kg of water per kg of dry air
    pressure: float = SEA_LEVEL  # Pa

    @classmethod
    def from_relative_humidity(cls, temperature: float, percent: float, pressure: float = SEA_LEVEL) -> Self:
        return cls(temperature, psychrolib.GetHumRatioFromRelHum(temperature, percent / 100, pressure), pressure)

    @property
    def relative_humidity(self) -> float:
        """In %."""
        return 100 * float(psychrolib.GetRelHumFromHumRatio(self.temperature, self.humidity_ratio, self.pressure))

    @property
    def dew_point(self) -> float:
        """In °C."""
        return float(psychrolib.GetTDewPointFromHumRatio(self.temperature, self.humidity_ratio, self.pressure))

    @property
    def enthalpy(self) -> float:
        """In J per kg of dry air."""
        return float(psychrolib.GetMoistAirEnthalpy(self.temperature, self.humidity_ratio))


def mix(fresh: Air, returned: Air, fresh_share: float) -> Air:
    """Mix two streams by their share of dry mass. Water and enthalpy are conserved; RH is not."""
    water = fresh_share * fresh.humidity_ratio + (1 - fresh_share) * returned.humidity_ratio
    enthalpy = fresh_share * fresh.enthalpy + (1 - fresh_share) * returned.enthalpy
    return Air(psychrolib.GetTDryBulbFromEnthalpyAndHumRatio(enthalpy, water), water, returned.pressure)
