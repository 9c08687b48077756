"""Adaptive constraint tightening: how far inside each limit the plan stays.

A real thermostat lags and droops, so a zone that is planned to sit at a limit ends a little short of the plan. For each
limit, that shortfall s, in K, has a mean m and a standard deviation d, in which the newest value has the weight w:

    m  <- m + w (s - m)
    d² <- (1 - w) d² + w (s - m)²

The margin is m + 0.6 d (`Shortfall.margin`). Each slot's record carries m and d to the next in its `aim`.
"""

import math
from typing import Literal, NamedTuple

from bacs.planning.limits import Limits
from bacs.planning.mpc import MpcSolution
from bacs.planning.prediction import COOL, HEAT
from bacs.planning.ramps import SetpointPair, clamp
from bacs.planning.records import Aim, Setpoint, Shortfall
from bacs.site.units import CELSIUS, Conversion, conversion

_MEMORY_HOURS = 8.0  # of time at the limit, so about a working day: w is a step's share of this
_BREACH_SPEED_UP = 4  # of w, when the shortfall exceeded the margin, and so the zone left its band
_LARGEST_WEIGHT = 0.5  # w, so that one slot never outweighs all the earlier ones
_LARGEST_SURPRISE_K = 1.0  # s - m. More than this is a disturbance, such as an open door, and not the thermostat
_AT_LIMIT_K = 0.3  # beyond the margin, within which the plan counts as holding the zone at the limit
_DECIMALS = 4


class Margins(NamedTuple):
    low: Shortfall = Shortfall()
    high: Shortfall = Shortfall()


def updated_margins(previous: Setpoint | None, reached: float | None, step_hours: float) -> Margins:
    """`reached` is the operative temperature, in °C, that following the previous setpoints gave, if they were used."""
    if previous is None or previous.aim is None:
        return Margins()
    aim = previous.aim
    if aim.near is None or reached is None:
        return Margins(aim.low, aim.high)
    planned = conversion(previous.unit, CELSIUS)(aim.operative)
    if aim.near == "low":
        return Margins(_updated(aim.low, planned - reached, step_hours), aim.high)
    return Margins(aim.low, _updated(aim.high, reached - planned, step_hours))


def aim_of(solution: MpcSolution, pair: SetpointPair, limits: Limits, margins: Margins, shown: Conversion) -> Aim:
    """What the next slot needs to update the margins. `shown` converts from °C to the zone's unit."""
    planned = float(solution.operative[0])
    near = _limit_held(solution, limits, margins)
    return Aim(operative=round(shown(clamp(planned, *pair)), 3), near=near, low=margins.low, high=margins.high)


def _limit_held(solution: MpcSolution, limits: Limits, margins: Margins) -> Literal["low", "high"] | None:
    if limits.is_closed[1] and not limits.humidity:
        return None  # plant often only cycles at a setback, so a shortfall there says nothing of the day's
    planned = solution.operative[0]
    # A shortfall of plant that is flat out is not the thermostat's, and must not wind up the margin.
    is_modulating = solution.running[0] & ~solution.is_flat_out[0]
    if is_modulating[HEAT] and planned - limits.low[1] < margins.low.margin + _AT_LIMIT_K:
        return "low"
    if is_modulating[COOL] and limits.high[1] - planned < margins.high.margin + _AT_LIMIT_K:
        return "high"
    return None


def _updated(past: Shortfall, shortfall: float, step_hours: float) -> Shortfall:
    weight = step_hours / _MEMORY_HOURS
    if shortfall > past.margin:
        weight *= _BREACH_SPEED_UP
    weight = min(weight, _LARGEST_WEIGHT)
    surprise = clamp(shortfall - past.mean, -_LARGEST_SURPRISE_K, _LARGEST_SURPRISE_K)
    mean = past.mean + weight * surprise
    deviation = math.sqrt((1 - weight) * past.deviation**2 + weight * surprise**2)
    return Shortfall(mean=round(mean, _DECIMALS), deviation=round(deviation, _DECIMALS))
