"""A picture gallery in metre-thick stone, like paper 3's, as a network of heat and moisture capacities.

A constant-volume air handler mixes outdoor and return air, cools it to dry it, heats it from a gas boiler, and
humidifies it with electric steam. Walls and frames take up moisture and give it back. Visitors come by the hours.
"""

import math
from collections.abc import Sequence

import numpy as np

from bacs_simulators.room import STEP
from bacs_simulators.weather import Season, Waves, relative_humidity, water_in_air

FLOW, FRESH = 3.0, 0.3  # kg/s of supply air, and the share of it from outdoors
OPENS, CLOSES, CLOSES_ON_THURSDAY = 10, 17, 19

_CP, _LATENT = 1006.0, 2.5e6  # J/(kg·K), J/kg
_AIR, _PLASTER, _STONE = 9e6, 6e7, 9e8  # J/K
_AIR_PLASTER, _PLASTER_STONE, _STONE_OUTDOORS, _SKYLIGHTS = 3000.0, 1500.0, 500.0, 350.0  # W/K
_DRY_AIR, _BUFFER, _UPTAKE = 3600.0, 30_000.0, 0.9  # kg of air; kg of air that the fabric stands for; kg/s


class Gallery:
    def __init__(self, seed: int, seconds: float) -> None:
        self._weather = Season(np.random.default_rng(seed))  # the same as the room's
        rng = np.random.default_rng([seed, 1])
        self._crowd, self._setpoint, self._humidity_setpoint = Waves(rng, 0.1, 6), Waves(rng, 2, 12), Waves(rng, 2, 12)
        self._air = self._plaster = self._stone = 21.0
        self._water = self._buffer = water_in_air(21, 55)
        self.seconds = seconds - seconds % STEP

    @property
    def is_open(self) -> bool:
        return OPENS <= self.seconds / 3600 % 24 < self._closes

    @property
    def _closes(self) -> int:
        return CLOSES_ON_THURSDAY if self.seconds // 86_400 % 7 == 0 else CLOSES

    def step(self, setpoints: Sequence[float] | None = None) -> dict[str, float]:
        """Advance by one step. The meters' values are their use during it.

        `setpoints` are for heating, cooling and RH. Without them it holds the room near 21 °C and 55%.
        """
        weather, hour, day = self._weather.at(self.seconds), self.seconds / 3600 % 24, (self.seconds // 86_400 + 3) % 7
        closes, is_open = self._closes, self.is_open
        crowd = max(1 + 0.3 * self._crowd(self.seconds), 0.1) * (1.5 if day >= 5 else 1)
        visitors = is_open * 45 * crowd * math.sqrt(abs(math.sin(math.pi * (hour - OPENS) / (closes - OPENS))))

        mixed = FRESH * weather.temperature + (1 - FRESH) * self._air
        mixed_water = FRESH * water_in_air(weather.temperature, weather.humidity) + (1 - FRESH) * self._water
        target, target_water = (
            21 + 0.4 * self._setpoint(self.seconds),
            water_in_air(21, 55 + 2 * self._humidity_setpoint(self.seconds)),
        )
        supply = min(max(target + 2.5 * (target - self._air), 15), 30)
        if setpoints:
            demand = max(setpoints[0] + 0.3 - self._air, 0) - max(self._air - setpoints[1] + 0.3, 0)
            supply, target_water = min(max(self._air + 6 * demand, 13), 32), water_in_air(self._air, setpoints[2])
        supply_water = min(target_water + 1.5 * (target_water - self._water), water_in_air(supply, 92))
        # To dry the air, the coil takes part of it down towards its own temperature. The boiler makes up for that.
        dried = max(mixed_water - supply_water, 0)
        off_coil = min(supply, mixed - 3500 * dried)
        cooling = FLOW * (_CP * (mixed - off_coil) + _LATENT * dried)
        heating, steam = FLOW * _CP * (supply - off_coil), FLOW * _LATENT * max(supply_water - mixed_water, 0)
        lights = 1500 + 4500 * is_open
        values = {
            "gallery_t": self._air,
            "gallery_rh": relative_humidity(self._air, self._water),
            "supply_t": supply,
            "supply_rh": relative_humidity(supply, supply_water),
            "visitors": round(visitors),
            "gas": (400 + heating / 0.88) * STEP / 3.6e6,
            "electricity": (2800 + lights + steam + cooling / 3.2) * STEP / 3.6e6,
        }

        to_plaster, to_stone = (
            _AIR_PLASTER * (self._air - self._plaster),
            _PLASTER_STONE * (self._plaster - self._stone),
        )
        gains = 80 * visitors + 0.6 * lights + _SKYLIGHTS * (weather.temperature - self._air)
        self._air += (FLOW * _CP * (supply - self._air) + gains - to_plaster) * STEP / _AIR
        self._plaster += (to_plaster - to_stone + 0.4 * lights + 6 * weather.south) * STEP / _PLASTER
        self._stone += (to_stone + _STONE_OUTDOORS * (weather.temperature - self._stone)) * STEP / _STONE
        uptake = _UPTAKE * (self._water - self._buffer)
        self._water += (FLOW * (supply_water - self._water) + 2e-5 * visitors - uptake) * STEP / _DRY_AIR
        self._buffer += uptake * STEP / _BUFFER
        self.seconds += STEP
        return values
