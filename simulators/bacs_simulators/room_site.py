"""The simulated room as a site: its sensors, its register map and its history."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.modbus.codec import encode
from bacs.site.schema import Site
from bacs.site.times import DAY
from bacs_simulators.room import STEP, Room
from bacs_simulators.server import Registers

_SETTLING = 5 * DAY


class Sensor(NamedTuple):
    device: str
    unit: str
    noise: float  # standard deviation


_TEMPERATURE, _POSITION, _SUN = ("degC", 0.05), ("%", 0.0), ("W/m2", 3.0)

# In the order of paper 1's inputs 2 to 20, after the time of day. Then the room's own two.
SENSORS = {
    "eahx_inner_valve": Sensor("plant", *_POSITION),
    "eahx_outer_valve": Sensor("plant", *_POSITION),
    "eahx_air_t": Sensor("plant", *_TEMPERATURE),
    "outdoor_rh": Sensor("weather", "%", 0.5),
    "sun_north": Sensor("weather", *_SUN),
    "sun_east": Sensor("weather", *_SUN),
    "sun_south": Sensor("weather", *_SUN),
    "outdoor_t": Sensor("weather", "degC", 0.1),
    "tank_t": Sensor("plant", *_TEMPERATURE),
    "return_t": Sensor("plant", *_TEMPERATURE),
    "exchanger": Sensor("plant", "%", 0.3),
    "floor_valve": Sensor("plant", *_POSITION),
    "side1_t": Sensor("rooms", *_TEMPERATURE),
    "side2_t": Sensor("rooms", *_TEMPERATURE),
    "below_t": Sensor("rooms", *_TEMPERATURE),
    "above_t": Sensor("rooms", *_TEMPERATURE),
    "floor_supply_valve": Sensor("plant", *_POSITION),
    "convector_fan": Sensor("plant", *_POSITION),
    "shutter_angle": Sensor("rooms", "degree", 0.0),
    "air_t": Sensor("rooms", *_TEMPERATURE),
    "operative_t": Sensor("rooms", *_TEMPERATURE),
}
INPUTS = ["hour_of_day", *list(SENSORS)[:19]]

# Three makers, three habits.
_WIRING = {
    "plant": (1, 'table = "holding"\ntype = "int16"\nscale = 0.01', 1),
    "weather": (2, 'table = "input"\ntype = "float32"\norder = "CDAB"', 2),
    "rooms": (3, 'table = "input"\ntype = "int32"\nscale = 0.001', 2),
}


def site_text(port: int) -> str:
    text = (
        '[site]\nname = "Simulated room"\ntimezone = "UTC"\ninterval = "20min"\npoll = "5s"\n\n'
        f'[buses.simulator]\nurl = "tcp://127.0.0.1:{port}"\n'
    )
    for device, (unit_id, wiring, width) in _WIRING.items():
        text += f'\n[devices.{device}]\nbus = "simulator"\nunit_id = {unit_id}\n'
        own = [(name, sensor) for name, sensor in SENSORS.items() if sensor.device == device]
        for number, (name, sensor) in enumerate(own):
            text += f'\n[points.{name}]\ndevice = "{device}"\naddress = {number * width}\n'
            text += f'{wiring}\nunit = "{sensor.unit}"\n'
    return text + (
        f'\n[models.room]\nkind = "estimator"\ntargets = ["operative_t"]\ninputs = {INPUTS}\n'.replace("'", '"')
        + '\n[zones.room]\nair_temperature = "air_t"\noutdoor_temperature = "outdoor_t"\n'
        'estimator = "room"\nband = "en16798-II"\n'
    )


class SimulatedRoom:
    """The room through its noisy sensors. Time only moves forward."""

    def __init__(self, seed: int, start: datetime) -> None:
        self._room = Room(seed, (start - _SETTLING).timestamp())
        self._rng = np.random.default_rng(seed + 1)
        self._noise = np.array([sensor.noise for sensor in SENSORS.values()])
        self._true: dict[str, float] = {}
        self.history(start)

    def history(self, end: datetime) -> pd.DataFrame:
        """Run up to `end`, and give a row for each step."""
        seconds = np.arange(self._room.seconds, end.timestamp(), STEP)
        rows = pd.DataFrame([self._step() for _ in seconds], pd.to_datetime(seconds, unit="s", utc=True), list(SENSORS))
        return rows.add(self._rng.standard_normal(rows.shape) * self._noise)

    def registers(self, site: Site, time: datetime) -> Registers:
        while self._room.seconds <= time.timestamp():
            self._step()
        noise = dict(zip(SENSORS, self._rng.standard_normal(len(SENSORS)) * self._noise, strict=True))
        return Registers({name: encode(site.points[name], self._true[name] + noise[name]) for name in SENSORS})

    def _step(self) -> dict[str, float]:
        self._true = self._room.step()
        return self._true
