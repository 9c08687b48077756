"""Why a zone has its setpoints, in plain words. A plan's reason is read off its result, and affects no setpoint."""

from datetime import datetime

import numpy as np

from bacs.ml.arrays import Array
from bacs.physics.bands import SUMMER, WINTER
from bacs.planning.coordination import SharedLimit, shared_limits_of
from bacs.planning.horizon import Horizon
from bacs.planning.joint import CeilingKind
from bacs.planning.limits import Limits
from bacs.planning.mpc import LIMIT_JUMP_K, MpcSolution
from bacs.planning.prediction import COOL, HEAT
from bacs.planning.ramps import SetpointPair, SetpointPolicy
from bacs.planning.rates import EnergyRates
from bacs.planning.records import Miss
from bacs.planning.temperature import Indoors
from bacs.site.plant import SIDES
from bacs.site.times import HOUR
from bacs.site.units import pretty
from bacs.site.zones import Zone

_AT_THE_LIMIT_K = 0.1
_RAMPING_K = 0.005  # from the band's setpoint: more than the rounding of a stored one
_NEAR_HUMIDITY_LIMIT_K = 0.7  # a little more than the default margin, at which the setpoint rests
_PRICE_CHANGE = 0.05  # the least share by which a price must change to count as a cause
_PEAK_SHARE = 0.5  # of the horizon
_LOOK_AHEAD_HOURS = 14  # for the cause of preheating: a night, from closing to opening
_STEADY_SLOTS = 4  # for which the plant must keep running, to count as building up rather than easing off
_FLAT_OUT = 0.98  # of the capacity
_NAME_THE_DAY_AFTER = 20 * HOUR  # beyond this, a time of day alone could be taken for today's


def for_band(zone: Zone, limits: Limits) -> str:
    comfort, outdoors = limits.comfort, limits.running_mean
    name = f"{zone.band.base} band" if zone.band.base else "zone's own band"
    if limits.is_closed[0]:
        return f"Following the setback while the {'zone' if zone.hours or zone.occupancy else 'site'} is closed."
    if comfort.heating == comfort.cooling and not comfort.adaptive:
        return f"Following the {name}."
    if outdoors is None:
        return f"Following the {name} at its widest, because no day of outdoor temperature shows the season."
    if comfort.adaptive and outdoors > comfort.adaptive.hottest:
        return f"Following the {name}, held at its upper end: it is hotter outdoors than the standard covers."
    if outdoors <= WINTER:
        return f"Following the {name} in the heating season."
    if outdoors >= SUMMER:
        return f"Following the {name} in summer."
    return f"Following the {name} between seasons."


def for_level(room: Indoors, setpoints: SetpointPair, limits: Limits, policy: SetpointPolicy) -> str:
    resting = policy.band_setpoints(limits.coolest, limits.warmest).first
    if max(abs(setpoints.heating - resting.heating), abs(setpoints.cooling - resting.cooling)) > _RAMPING_K:
        return "Ramping to where the band is going."
    if room.operative is None:
        return "The zone has no fresh temperature."
    if room.operative < setpoints.heating:
        if room.operative < limits.band.low:
            return "The zone is below its band and needs heating."
        if room.operative > limits.band.low + policy.margin and (cause := _narrowed_for(limits, HEAT)):
            return f"Heating {cause}."
        return "The zone is cool and needs heating."
    if room.operative > setpoints.cooling:
        if room.operative > limits.band.high:
            return "The zone is above its band and needs cooling."
        if room.operative < limits.band.high - policy.margin and (cause := _narrowed_for(limits, COOL)):
            return f"Cooling {cause}."
        return "The zone is warm and needs cooling."
    return "The zone needs neither heating nor cooling."


def for_air(zone: Zone, room: Indoors) -> str:
    if zone.source == "assumed":
        return "With only an air sensor, operative temperature is assumed to equal air temperature."
    if room.offset is None:
        return (
            f"Operative temperature is assumed to equal air temperature, because the {zone.source} "
            "and the air sensor have no recent values to compare."
        )
    return f"Air setpoints allow for the recent difference between the {zone.source} and the air sensor."


def for_humidity(limits: Limits, room: Indoors) -> str:
    """Empty, unless humidity or the daily swing has moved a limit that now matters."""
    for limiting_side, is_short in (
        (COOL, limits.coolest[0] < limits.low[0]),
        (HEAT, limits.warmest[0] > limits.high[0]),
    ):
        if is_short:
            what = "humidity past its limits" if _is_by_humidity(limits, limiting_side) else "the day's swing too far"
            return f"The setpoints stay short of the band, because reaching it now would take {what}."
    if room.latest is None:
        return ""
    for side, narrowed in ((HEAT, limits.coolest[0]), (COOL, limits.warmest[0])):
        if _narrowed_for(limits, side) and abs(room.latest - narrowed) < _NEAR_HUMIDITY_LIMIT_K:
            what = "humidity keeps to its limits" if _is_by_humidity(limits, side) else "the day's swing stays small"
            return f"The setpoints are narrowed, so that {what}."
    return ""


def _is_by_humidity(limits: Limits, side: int) -> bool:
    """Whether humidity is stricter than the daily swing at the limit that this side holds."""
    humidity, swing = limits.humidity, limits.swing_limits
    if not humidity or not swing:
        return humidity is not None
    return bool(humidity.coolest[0] >= swing.coolest[0] if side == HEAT else humidity.warmest[0] <= swing.warmest[0])


def _narrowed_for(limits: Limits, side: int) -> str | None:
    """Why that side holds a limit inside the band. None if it does not."""
    is_narrowed = limits.coolest[0] > limits.low[0] if side == HEAT else limits.warmest[0] < limits.high[0]
    if not is_narrowed:
        return None
    if not _is_by_humidity(limits, side):
        return "to limit the day's swing of temperature"
    return "to keep the air from getting too damp" if side == HEAT else "to keep the air from getting too dry"


def for_plan(solution: MpcSolution, rates: EnergyRates, limits: Limits, objective: str) -> str:
    per_unit = rates.carbon if objective == "carbon" else rates.cost
    # The rate of a kWh bought shows the tariff alone, whereas the MPC's weights also follow the COP.
    tariff = np.ones_like(rates.bought) if per_unit is None or objective == "energy" else per_unit / rates.bought
    if solution.running[0].any():
        return _for_running(solution, tariff, rates.bought, limits, objective)
    return _for_idling(solution, tariff, limits, objective)


def for_shared_limit(limit: SharedLimit, horizon: Horizon) -> str:
    """Empty, unless the limit shapes the plan."""
    if limit.kind == CeilingKind.PEAK_LIMIT and (start := _first(limit.excess > 0)) is not None:
        return (
            f"The site's limit of {limit.level:.4g} kW cannot be held from {_clock(horizon.times[start], horizon)}: "
            f"its load may reach {limit.level + limit.excess.max():.4g} kW."
        )
    if not limit.is_reached.any():
        return ""
    if limit.kind == CeilingKind.CAPACITY:
        return f"The zones of {limit.plant} share all of its {limit.level:.4g} kW at times."
    if limit.kind == CeilingKind.PEAK_LIMIT:
        return f"The zones keep the site under its limit of {limit.level:.4g} kW."
    return f"The zones keep the site's peak to {limit.level + limit.excess.max():.1f} kW, for the demand charge."


def for_miss(miss: Miss, horizon: Horizon, unit: str) -> str:
    start, end = _clock(miss.start, horizon), _clock(miss.end, horizon)
    return f"The band cannot be held from {start} to {end}: up to {miss.by:.1f} {pretty(unit)} {miss.side} it."


def _for_running(solution: MpcSolution, tariff: Array, bought: Array, limits: Limits, objective: str) -> str:
    problem, horizon = solution.problem, limits.horizon
    if solution.running[0, COOL]:
        side, limit, inward = COOL, problem.limits.high, -1
        limit_name, storing = "upper", "Precooling"
    else:
        side, limit, inward = HEAT, problem.limits.low, 1
        limit_name, storing = "lower", "Preheating"

    is_at_the_limit = inward * (solution.operative - limit) < _AT_THE_LIMIT_K
    if is_at_the_limit[0]:
        if cause := _narrowed_for(limits, side):
            return f"{SIDES[side].capitalize()} just enough {cause}."
        band_name = "setback" if limits.is_closed[0] and limits.is_closed[1] else "band"
        return f"{SIDES[side].capitalize()} just enough to hold the {limit_name} limit of the {band_name}."

    # The plant is doing more than the limit needs, so the cause is whichever comes first: a price rise or an opening.
    # Once the zone is back at its limit, the stored heat is spent. So the search ends one slot after that.
    look_ahead = round(_LOOK_AHEAD_HOURS / horizon.step_hours)
    back_at_the_limit = _first(is_at_the_limit)
    ahead = slice(0, look_ahead if back_at_the_limit is None else min(back_at_the_limit + 2, look_ahead))
    prices = tariff[ahead, side]
    rise = _first_rise(prices)
    tightening = _first(inward * (limit[ahead] - limit[0]) > LIMIT_JUMP_K)
    if rise is not None and (tightening is None or rise <= tightening + 1):
        # The highest price is no peak if it is the ordinary one, as where the only other is a cheap night.
        is_highest = np.isclose(tariff[:, side], prices.max())
        cause = "peak price" if is_highest[rise] and is_highest.mean() < _PEAK_SHARE else "rise in price"
        if objective == "carbon":
            cause = "dirtier power"
        return f"{storing} before the {_clock(horizon.times[rise], horizon)} {cause}."
    if tightening is not None and (coming := _tighter_limit(limits, side)):
        return f"{storing} for {coming}."
    is_easing = inward * (solution.operative[_STEADY_SLOTS] - solution.operative[0]) < -_AT_THE_LIMIT_K
    if not is_easing and (reason := _for_the_plants_sake(storing, solution, bought, side, ahead)):
        return reason
    band_limit = limits.low[0] if side == HEAT else limits.high[0]
    if inward * (band_limit - problem.model.free_response[0]) > _AT_THE_LIMIT_K:
        return f"{SIDES[side].capitalize()} towards the band."
    return f"Easing off the {SIDES[side]} along the ramp."


def _for_the_plants_sake(storing: str, solution: MpcSolution, bought: Array, side: int, ahead: slice) -> str | None:
    """Why heat is stored with no price rise or opening ahead. `storing` is the sentence's first word."""
    if any(limit.is_reached[ahead].any() for limit in shared_limits_of(solution)):
        return f"{storing}, to spread the load."
    if _first_rise(bought[ahead, side]) is not None:
        return f"{storing} while the weather gives the plant a better COP."
    keeps_running = solution.running[1 : 1 + _STEADY_SLOTS, side].all()
    if keeps_running and solution.power[ahead, side].max() >= _FLAT_OUT * solution.problem.limits.capacity[side]:
        return f"{storing}, because the plant will not have power to spare later."
    return None


def _tighter_limit(limits: Limits, side: int) -> str | None:
    """The plan's own limit tightens early, to allow for the thermostat, so the time comes from the zone's limits."""
    horizon = limits.horizon
    opening = limits.opening.next_opening(horizon) if limits.is_closed[0] else None
    if opening and opening - horizon.times[0] <= (_LOOK_AHEAD_HOURS + 1) * HOUR:
        return f"opening at {_clock(opening, horizon)}"
    inward = limits.coolest - limits.coolest[0] if side == HEAT else limits.warmest[0] - limits.warmest
    change = _first(inward > LIMIT_JUMP_K)
    return None if change is None else f"the limit that holds from {_clock(horizon.times[change], horizon)}"


def _for_idling(solution: MpcSolution, tariff: Array, limits: Limits, objective: str) -> str:
    start = _first(np.asarray(solution.running.any(axis=1)))
    if start is None:
        return "The zone is expected to stay in its band with no heating or cooling."
    side = COOL if solution.running[start, COOL] else HEAT
    until = f"with no {SIDES[side]} until {_clock(limits.horizon.times[start], limits.horizon)}"
    prices = tariff[:, side]
    if prices[start] < prices[0] - _PRICE_CHANGE * abs(prices[0]):
        cause = "dirtier power" if objective == "carbon" else "higher price"
        return f"Coasting through the {cause}, {until}."
    return f"{'Resting while closed' if limits.is_closed[0] else 'Coasting'}, {until}."


def _clock(time: datetime, horizon: Horizon) -> str:
    local = time.astimezone(horizon.site.timezone)
    return f"{local:%H:%M on %A}" if time - horizon.times[0] > _NAME_THE_DAY_AFTER else f"{local:%H:%M}"


def _first_rise(rates: Array) -> int | None:
    return _first(rates > rates[0] + _PRICE_CHANGE * abs(rates[0]))


def _first(flags: np.ndarray) -> int | None:
    return int(flags.argmax()) if flags.any() else None
