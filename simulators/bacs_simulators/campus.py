"""The simulated room and gallery as one site: their sensors, their register map and their history."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.modbus.codec import encode
from bacs.site.schema import Site
from bacs.site.times import DAY
from bacs_simulators.gallery import CLOSES, CLOSES_ON_THURSDAY, FLOW, OPENS, Gallery
from bacs_simulators.room import STEP, Room
from bacs_simulators.server import Registers

_SETTLING = 5 * DAY


class Sensor(NamedTuple):
    device: str
    unit: str | None
    noise: float  # standard deviation


_TEMPERATURE, _POSITION, _SUN = ("degC", 0.05), ("%", 0.0), ("W/m2", 3.0)

# In the order of paper 1's inputs 2 to 20, after the time of day. Then the room's own two.
ROOM = {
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
GALLERY = {
    "gallery_t": Sensor("ahu", *_TEMPERATURE),
    "gallery_rh": Sensor("ahu", "%", 0.2),
    "supply_t": Sensor("ahu", *_TEMPERATURE),
    "supply_rh": Sensor("ahu", "%", 0.3),
    "visitors": Sensor("ahu", None, 0.0),
    "gas": Sensor("meters", "kWh", 0.0),
    "electricity": Sensor("meters", "kWh", 0.0),
}
SENSORS = ROOM | GALLERY
METERS = ["gas", "electricity"]
ROOM_INPUTS = ["hour_of_day", *list(ROOM)[:19]]
GALLERY_TARGETS = ["gallery_t", "gallery_rh", *METERS]
GALLERY_INPUTS = ["outdoor_t", "outdoor_rh", "sun_south", "supply_t", "supply_rh", "visitors", "open"]

# Each maker has its own habits: a unit id, the wiring of a point, and the registers that it takes.
_WIRING = {
    "plant": (1, 'table = "holding"\ntype = "int16"\nscale = 0.01', 1),
    "weather": (2, 'table = "input"\ntype = "float32"\norder = "CDAB"', 2),
    "rooms": (3, 'table = "input"\ntype = "int32"\nscale = 0.001', 2),
    "ahu": (4, 'table = "holding"\ntype = "float32"', 2),
    "meters": (5, 'table = "input"\ntype = "uint32"\nscale = 0.001\nkind = "counter"', 2),
}

_MODELS = f"""
[points.gallery_load]
derive = "room_load"
unit = "kW"

[points.gallery_load.from]
flow = {FLOW}
supply_temperature = "supply_t"
supply_humidity = "supply_rh"
room_temperature = "gallery_t"
room_humidity = "gallery_rh"

[hours]
daily = "{OPENS}:00-{CLOSES}:00"
thursday = "{OPENS}:00-{CLOSES_ON_THURSDAY}:00"

[weather]
temperature = "outdoor_t"
humidity = "outdoor_rh"
radiation = "sun_south"

[models.room]
kind = "estimator"
targets = ["operative_t"]
inputs = {ROOM_INPUTS}

[models.gallery]
kind = "forecaster"
targets = {GALLERY_TARGETS}
inputs = {GALLERY_INPUTS}

[zones.room]
air_temperature = "air_t"
outdoor_temperature = "outdoor_t"
estimator = "room"
band = "en16798-II"

[zones.gallery]
air_temperature = "gallery_t"
band = {{ low = 18, high = 24 }}
""".replace("'", '"')


def site_text(port: int) -> str:
    text = (
        '[site]\nname = "Simulated room and gallery"\ntimezone = "UTC"\ninterval = "20min"\npoll = "5s"\n\n'
        f'[buses.simulator]\nurl = "tcp://127.0.0.1:{port}"\n'
    )
    for device, (unit_id, wiring, width) in _WIRING.items():
        text += f'\n[devices.{device}]\nbus = "simulator"\nunit_id = {unit_id}\n'
        own = [(name, sensor) for name, sensor in SENSORS.items() if sensor.device == device]
        for number, (name, sensor) in enumerate(own):
            text += f'\n[points.{name}]\ndevice = "{device}"\naddress = {number * width}\n{wiring}\n'
            text += f'unit = "{sensor.unit}"\n' if sensor.unit else ""
    return text + _MODELS


class Campus:
    """Both buildings through their noisy sensors. Time only moves forward."""

    def __init__(self, seed: int, start: datetime) -> None:
        seconds = (start - _SETTLING).timestamp()
        self._room, self._gallery = Room(seed, seconds), Gallery(seed, seconds)
        self._rng = np.random.default_rng(seed + 1)
        self._noise = np.array([sensor.noise for sensor in SENSORS.values()])
        self._true: dict[str, float] = {}
        self._totals = dict.fromkeys(METERS, 10_000.0)
        self.history(start)

    def history(self, end: datetime) -> pd.DataFrame:
        """Run up to `end`, and give a row for each step. A meter's value is its use in the step."""
        seconds = np.arange(self._room.seconds, end.timestamp(), STEP)
        rows = pd.DataFrame([self._step() for _ in seconds], pd.to_datetime(seconds, unit="s", utc=True), list(SENSORS))
        return rows.add(self._rng.standard_normal(rows.shape) * self._noise)

    def registers(self, site: Site, time: datetime) -> Registers:
        while self._room.seconds <= time.timestamp():
            self._step()
        to_come = (self._room.seconds - time.timestamp()) / STEP
        shown = self._true | {name: total - to_come * self._true[name] for name, total in self._totals.items()}
        noise = dict(zip(SENSORS, self._rng.standard_normal(len(SENSORS)) * self._noise, strict=True))
        return Registers({name: encode(site.points[name], shown[name] + noise[name]) for name in SENSORS})

    def _step(self) -> dict[str, float]:
        self._true = self._room.step() | self._gallery.step()
        self._totals = {name: total + self._true[name] for name, total in self._totals.items()}
        return self._true
