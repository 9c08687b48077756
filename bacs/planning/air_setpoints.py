"""From operative setpoints to the air setpoints that a thermostat needs. Temperatures are in °C."""

from bacs.physics.bands import Band
from bacs.planning.limits import writable
from bacs.planning.mpc import MpcSolution
from bacs.planning.ramps import SetpointPair, SetpointPolicy, clamp
from bacs.planning.thermal.rc_model import AIR
from bacs.site.schema import Site
from bacs.site.zones import Zone

# A setpoint that is far from the air temperature does nothing, so a small change of it is not worth a write.
_IDLE_CLEARANCE_K = 0.5  # a change is skipped if it is smaller, by this much, than the distance from the air
_LARGEST_SKIPPED_K = 1.5
# Plant that cycles while a zone is closed makes the air swing, and each new plan with it. The setpoint need not follow.
_LEAST_ADVANCE_K = 0.4
_LEAST_RETREAT_K = 3.0  # while that side is still to run
_TOLERATED_LAG_K = 0.2  # of the smoothed offset. It is more than sensors' noise, and less than the usual margin
_AIR_BAND_MARGIN_K = 0.3  # for the thermostat's own error, inside a band that the air itself must keep to


def from_plan(
    solution: MpcSolution, operative: SetpointPair, last_air: SetpointPair | None, max_offset: float, deadband: float
) -> SetpointPair:
    """The air temperatures that give the operative setpoints, with the surfaces as planned for the slot's end."""
    planned_air = float(solution.states[0, AIR])
    planned_operative = float(solution.operative[0])
    air_share = float(solution.problem.model.c[AIR])

    def air_for(setpoint: float, last: float | None) -> float:
        air = planned_air + (setpoint - planned_operative) / air_share
        air = clamp(air, setpoint - max_offset, setpoint + max_offset)
        if last is None or abs(last - setpoint) > max_offset:
            return air
        distance = min(abs(air - planned_air), abs(last - planned_air))
        is_worth_writing = abs(air - last) >= min(distance - _IDLE_CLEARANCE_K, _LARGEST_SKIPPED_K)
        return air if is_worth_writing else last

    heating = air_for(operative.heating, last_air.heating if last_air else None)
    cooling = air_for(operative.cooling, last_air.cooling if last_air else None)
    spread = max(deadband - (cooling - heating), 0) / 2
    return SetpointPair(heating - spread, cooling + spread)


def steadied(air: SetpointPair, last_air: SetpointPair, solution: MpcSolution, deadband: float) -> SetpointPair:
    """For plant that cycles: keep a working setpoint until the plan has clearly moved away from it."""
    heats, cools = solution.running[0]
    if heats and -_LEAST_RETREAT_K < air.heating - last_air.heating < _LEAST_ADVANCE_K:
        return SetpointPair(last_air.heating, max(air.cooling, last_air.heating + deadband))
    if cools and -_LEAST_RETREAT_K < last_air.cooling - air.cooling < _LEAST_ADVANCE_K:
        return SetpointPair(min(air.heating, last_air.cooling - deadband), last_air.cooling)
    return air


def from_offset(operative: SetpointPair, offset: float) -> SetpointPair:
    """Without a model, operative minus air temperature is assumed to stay at its recent value."""
    return SetpointPair(operative.heating - offset, operative.cooling - offset)


def caught_up(air: SetpointPair, lag: float, policy: SetpointPolicy, step_hours: float) -> SetpointPair:
    """The smoothed offset lags behind the latest, as when the sun reaches a zone. The side that must then work harder
    makes that up, by at most one step of the ramp.
    """
    excess = policy.rate_limit(0, lag - clamp(lag, -_TOLERATED_LAG_K, _TOLERATED_LAG_K), step_hours)
    if excess > 0:
        return SetpointPair(min(air.heating, air.cooling - excess - policy.deadband), air.cooling - excess)
    if excess < 0:
        return SetpointPair(air.heating - excess, max(air.cooling, air.heating - excess + policy.deadband))
    return air


def within_air_band(air: SetpointPair, band: Band, deadband: float) -> SetpointPair:
    """A collection's limits are limits of the air, whatever the operative temperature is."""
    low, high = band.low + _AIR_BAND_MARGIN_K, band.high - _AIR_BAND_MARGIN_K
    return SetpointPair(clamp(air.heating, low, high - deadband), clamp(air.cooling, low + deadband, high))


def within_write_limits(air: SetpointPair, site: Site, zone: Zone) -> SetpointPair:
    heating = clamp(air.heating, *writable(site, zone, "heating"))
    cooling = clamp(air.cooling, *writable(site, zone, "cooling"))
    return SetpointPair(heating, cooling)
