"""Bands of temperature and humidity for collections, after the Bizot Green Protocol and ASHRAE's museum classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bacs.physics.bands import Band

_MAGNUS_B, _MAGNUS_C = 17.62, 243.12


@dataclass(frozen=True)
class Tolerance:
    """How far a quantity may stray from the collection's annual mean."""

    short_term: float  # either side of the season's level
    seasonal: Band  # of the season's level
    outer: Band

    def band(self, annual: float, seasonal: float | None) -> Band:
        """`seasonal` is the mean of the last 30 days."""
        level = annual + float(np.clip(0 if seasonal is None else seasonal - annual, *self.seasonal))
        level = float(np.clip(level, self.outer.low + self.short_term, self.outer.high - self.short_term))
        return Band(level - self.short_term, level + self.short_term)


@dataclass(frozen=True)
class Conservation:
    temperature: Band | Tolerance  # °C
    humidity: Band | Tolerance  # %
    daily_swing: float | None = None  # points of RH in 24 hours


_TEMPERATURES, _HUMIDITIES = Band(10, 25), Band(35, 65)

CONSERVATION = {
    "bizot-green": Conservation(Band(16, 25), Band(40, 60), daily_swing=10),
    "ashrae-AA": Conservation(Tolerance(2, Band(-5, 5), _TEMPERATURES), Tolerance(5, Band(0, 0), _HUMIDITIES)),
    "ashrae-A1": Conservation(Tolerance(2, Band(-10, 5), _TEMPERATURES), Tolerance(5, Band(-10, 10), _HUMIDITIES)),
    "ashrae-A2": Conservation(Tolerance(2, Band(-10, 5), _TEMPERATURES), Tolerance(10, Band(0, 0), _HUMIDITIES)),
}


def temperature_at(temperature: float, humidity: float, wanted: NDArray[np.float64]) -> NDArray[np.float64]:
    """The temperature, °C, at which air with the same water in it has the `wanted` RH, by Magnus's formula."""
    exponent = _MAGNUS_B * temperature / (_MAGNUS_C + temperature) + np.log(max(humidity, 1) / np.maximum(wanted, 1))
    return np.asarray(_MAGNUS_C * exponent / (_MAGNUS_B - exponent))
