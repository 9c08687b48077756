"""A heated zone whose true dynamics are known, with its history and its site file."""

from functools import cache

import numpy as np
import pandas as pd

from tests.support.sites import DAY, HOUR, T0, bus, point, slots

NOW = T0 + 15 * DAY  # a Tuesday's midnight
TARIFF = """[tariff]
price = 0.22
periods = [{ daily = "23:00-07:00", price = 0.12 }, { daily = "07:00-11:00", price = 0.36 }]
"""
# The zone's keys for control, and the points that they name.
IN_CONTROL = """mode = "control"
control = { heating = "h", cooling = "c", heartbeat = false, fallback = { heating = 21, cooling = 24 } }
"""
_WRITE = "write = { min = 15, max = 28 }\n"
WIRING = bus(502, d=1) + point("h", 0, unit="degC") + _WRITE + point("c", 1, unit="degC") + _WRITE


def history(level=False, start=T0):
    """2 kWh/K of air and 20 of mass, joined by 2 kW/K; 300 W/K lost from the air; a setback, and 20 kW."""
    return _simulated(level, start).copy()


@cache
def _simulated(level, start):
    index, rng = slots(15 * 96 + 1, start), np.random.default_rng(0)
    days = np.arange(len(index)) / 96
    outdoor = 4 + 3 * np.sin(2 * np.pi * (days - 0.4)) + 3 * np.sin(days * 1.3)
    air, mass, rows = 19.0, 19.0, []
    for time, out in zip(index, outdoor, strict=True):
        wanted = 21 if level or 5 <= time.hour < 18 else 16
        heat = np.clip(8 * (wanted - air) + 2 * (air - mass) + 0.3 * (air - out), 0, 20)
        rows.append((air + rng.normal(0, 0.02), out, heat))
        for _ in range(15):
            air, mass = air + (heat + 2 * (mass - air) + 0.3 * (out - air)) / 120, mass + 2 * (air - mass) / 1200
    return pd.DataFrame(rows, index, ["air", "out", "heat"])


def site_text(
    plant="",
    keys="",
    more=TARIFF,
    unit="degC",
    band="low = 20, high = 25",
    setback=(16, 28),
    names=("z",),
    has_fans=False,
):
    text = f'[points.air]\nunit = "{unit}"\n[points.out]\nunit = "{unit}"\n[points.heat]\nunit = "kW"\n'
    text += f'[points.price]\n[points.rh]\nunit = "%"\n[hours]\nweekdays = "08:00-18:00"\n{more}'
    if "fan_power" not in plant and not has_fans:
        plant += "\nfan_power = 0"
    for name in names:
        text += f'[zones.{name}]\nair_temperature = "air"\noutdoor_temperature = "out"\nband = {{ {band} }}\n'
        text += f"setback = {list(setback)}\n" if setback else ""
        text += f'{keys}\n[zones.{name}.plant]\nheating = "heat"\n{plant}\n'
    return text


def at(plan, key, hour):
    """One of a plan's values, some hours after NOW."""
    return getattr(plan, key)[plan.times.index(NOW + hour * HOUR)]
