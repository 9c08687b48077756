"""One zone's setpoints for one slot: by its plan if one can be made, and otherwise by its band. Nothing is stored.

A zone is first prepared, then its MPC problem is solved with those of other zones, and then it is finished.
"""

import logging
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from bacs.errors import NotReadyError
from bacs.physics.bands import Band
from bacs.planning import air_setpoints, presentation, reasons
from bacs.planning.hazards import disagreement_of, hazard_of
from bacs.planning.limits import Limits, zone_limits
from bacs.planning.margins import Margins, aim_of, updated_margins
from bacs.planning.mpc import MpcSolution
from bacs.planning.optimal_start import with_optimal_start
from bacs.planning.planner import HISTORY, PreparedPlan, ZonePlan, finish_plan, prepare_plan
from bacs.planning.ramps import SetpointPair, SetpointPolicy, SetpointSchedule, clamp
from bacs.planning.records import SETPOINTS, Level, Moisture, Plan, PlanStep, Range, Setpoint, Temperature
from bacs.planning.shared import SharedInputs
from bacs.planning.temperature import Indoors, indoors, to_celsius
from bacs.planning.thermal import identification
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR
from bacs.site.units import CELSIUS, conversion
from bacs.site.zones import Zone
from bacs.store import control_changes
from bacs.store.control_changes import ControlState

logger = logging.getLogger(__name__)

_LEAST_TIME_ON_BAND = HOUR  # so that a cause that comes and goes does not move the setpoints to and fro
_SOLVER_FAILED = "There is no plan, because the solver failed."


class Decision(NamedTuple):
    setpoint: Setpoint
    plan: Plan | None
    first_step: PlanStep | None


@dataclass(frozen=True)
class _Situation:
    """What is known of the zone before anything is decided."""

    name: str
    zone: Zone
    slot: datetime
    room: Indoors
    limits: Limits
    policy: SetpointPolicy
    max_offset: float  # K between operative and air setpoints
    previous: Setpoint | None  # the latest record of the last day, from which the setpoints ramp

    @property
    def last(self) -> SetpointPair | None:
        """That record's operative setpoints, in °C."""
        if not self.previous:
            return None
        celsius = conversion(self.previous.unit, CELSIUS)
        return SetpointPair(celsius(self.previous.heating.operative), celsius(self.previous.cooling.operative))


@dataclass(frozen=True)
class _PlanAttempt:
    prepared: PreparedPlan | None = None
    plan: ZonePlan | None = None  # once it is solved
    margins: Margins = field(default_factory=Margins)
    why_not: str = ""


class PreparedZone(NamedTuple):
    situation: _Situation
    attempt: _PlanAttempt

    @property
    def plan(self) -> PreparedPlan | None:
        """What is to be solved. None for a zone that follows its band."""
        return self.attempt.prepared


class _Ramped(NamedTuple):
    """The values that may only move along the ramp, in °C and K."""

    setpoints: SetpointPair  # operative
    target: float
    offset: float  # operative minus air


def prepare(shared: SharedInputs, name: str) -> PreparedZone:
    situation = _situation(shared, name)
    return PreparedZone(situation, _try_to_plan(shared, situation))


def finish(shared: SharedInputs, prepared: PreparedZone, solution: MpcSolution | None) -> Decision:
    """`solution` is None if there was nothing to solve, or if the solver failed."""
    situation, attempt = prepared
    name, zone, limits, policy = situation.name, situation.zone, situation.limits, situation.policy
    if attempt.prepared and solution:
        attempt = replace(attempt, plan=finish_plan(attempt.prepared, solution, policy, limits.horizon.step_hours))
    elif attempt.prepared:
        attempt = _PlanAttempt(why_not=_SOLVER_FAILED)
    ramped = _ramp(situation, _wanted(shared, situation, attempt.plan))
    air = _air_setpoints(shared.site, situation, attempt.plan, ramped)

    plan = first_step = None
    humidity_reason = reasons.for_humidity(limits, situation.room)
    if attempt.plan:
        schedule = policy.follow(ramped.setpoints, attempt.plan.goals, limits.outermost, limits.horizon.step_hours)
        plan, first_step = presentation.present(name, attempt.plan, limits, policy, schedule, humidity_reason)
        sentences = [plan.reason]
    else:
        level = reasons.for_level(situation.room, ramped.setpoints, limits, policy)
        sentences = [reasons.for_band(zone, limits), level, attempt.why_not, humidity_reason]
    if not plan or situation.room.offset is None:
        sentences.append(reasons.for_air(zone, situation.room))
    reason = " ".join(sentence for sentence in sentences if sentence)

    hazard = (
        (hazard_of(shared, zone) or disagreement_of(situation.room, situation.max_offset)) if zone.control else None
    )
    return Decision(_record(shared.site, situation, attempt, ramped, air, hazard, reason), plan, first_step)


def _situation(shared: SharedInputs, name: str) -> _Situation:
    zone, slot = shared.site.zone(name), shared.slot
    celsius = conversion(shared.site.zone_unit(zone), CELSIUS)
    room = indoors(shared.store, zone, slot, shared.readings)
    horizon = shared.horizon(zone.plant.horizon if zone.plant else DAY)
    policy = SetpointPolicy(
        margin=zone.kelvins("margin", celsius),
        deadband=zone.kelvins("deadband", celsius),
        ramp=zone.kelvins("ramp", celsius),
    )
    return _Situation(
        name=name,
        zone=zone,
        slot=slot,
        room=room,
        limits=zone_limits(shared, zone, horizon, room),
        policy=policy,
        max_offset=zone.kelvins("max_offset", celsius),
        previous=SETPOINTS.last(shared.store, name, slot - DAY, slot),
    )


def _try_to_plan(shared: SharedInputs, situation: _Situation) -> _PlanAttempt:
    zone, room, limits = situation.zone, situation.room, situation.limits
    if not zone.plant:
        return _PlanAttempt()
    model = identification.current(shared.store, situation.name)
    if not model or not model.dynamics:
        return _PlanAttempt(why_not="There is no plan, because its history has not yet given a thermal model.")

    reached = room.latest if _was_followed(shared, situation) else None
    margins = updated_margins(situation.previous, reached, limits.horizon.step_hours)
    is_resuming = situation.previous is not None and situation.previous.basis == "band"
    try:
        prepared = prepare_plan(
            shared, zone, model, room, limits, situation.policy, margins, situation.last, is_resuming
        )
    except NotReadyError as error:
        return _PlanAttempt(why_not=f"There is no plan, because {error}.")
    except (ArithmeticError, np.linalg.LinAlgError, ValueError) as error:
        logger.error("Planning %s failed: %s", situation.name, error)
        return _PlanAttempt(why_not=_SOLVER_FAILED)
    if is_resuming and _has_just_left_its_plan(shared, situation):
        return _PlanAttempt(why_not="There is no plan, because a zone that leaves its plan waits an hour to resume it.")
    return _PlanAttempt(prepared, margins=margins)


def _has_just_left_its_plan(shared: SharedInputs, situation: _Situation) -> bool:
    records = SETPOINTS.between(shared.store, situation.name, situation.slot - _LEAST_TIME_ON_BAND, situation.slot)
    return any(record.basis == "plan" for record in records)


def _was_followed(shared: SharedInputs, situation: _Situation) -> bool:
    """Whether the plant ran on bacs's setpoints throughout the last slot."""
    last_slot = situation.slot - shared.site.interval
    if not situation.previous or situation.previous.time != last_slot:
        return False
    change = control_changes.latest(shared.store, situation.name)
    return change is not None and change.state == ControlState.CONTROLLING and change.time <= last_slot


def _wanted(shared: SharedInputs, situation: _Situation, plan: ZonePlan | None) -> _Ramped:
    """Where the values would be now if they did not have to ramp."""
    limits, room = situation.limits, situation.room
    goals = plan.goals if plan else _band_goals(shared, situation)
    safe = limits.humidity_safe
    setpoints = SetpointPair(min(goals.first.heating, safe.high), max(goals.first.cooling, safe.low))

    if plan:
        target = float(plan.solution.operative[0])
    elif room.operative is not None:
        target = room.operative
    else:
        target = (setpoints.heating + setpoints.cooling) / 2
    return _Ramped(setpoints, target, clamp(room.offset or 0, -situation.max_offset, situation.max_offset))


def _band_goals(shared: SharedInputs, situation: _Situation) -> SetpointSchedule:
    zone, limits, policy = situation.zone, situation.limits, situation.policy
    goals = policy.band_setpoints(limits.coolest, limits.warmest)
    if not (zone.plant and zone.setback):
        return policy.apply_ramp_lead(goals, limits.horizon.step_hours)
    air = to_celsius(shared.site, zone.air_temperature, shared.recent(zone.air_temperature, HISTORY))
    return with_optimal_start(goals, policy, air, limits.horizon.step_hours)


def _ramp(situation: _Situation, wanted: _Ramped) -> _Ramped:
    """Move from the previous record towards what is wanted. With no such record, start there."""
    policy, previous = situation.policy, situation.previous
    if previous and situation.last:
        celsius = conversion(previous.unit, CELSIUS)
        last = _Ramped(situation.last, celsius(previous.operative), previous.offset * celsius.factor)
        hours = (situation.slot - previous.time) / HOUR
    else:
        last, hours = wanted, 0

    lowest, highest = situation.limits.outermost
    setpoints = policy.step(last.setpoints, wanted.setpoints, hours, Band(float(lowest[0]), float(highest[0])))
    target = clamp(policy.rate_limit(last.target, wanted.target, hours), *setpoints)
    offset = clamp(policy.rate_limit(last.offset, wanted.offset, hours), -situation.max_offset, situation.max_offset)
    return _Ramped(setpoints, target, offset)


def _air_setpoints(site: Site, situation: _Situation, plan: ZonePlan | None, ramped: _Ramped) -> SetpointPair:
    previous, deadband = situation.previous, situation.policy.deadband
    if plan:
        last_air = None
        if previous:
            last_air = SetpointPair(
                *conversion(previous.unit, CELSIUS).both((previous.heating.air, previous.cooling.air))
            )
        air = air_setpoints.from_plan(plan.solution, ramped.setpoints, last_air, situation.max_offset, deadband)
        if last_air and plan.holds_setpoints:
            air = air_setpoints.steadied(air, last_air, plan.solution, deadband)
    else:
        air = air_setpoints.from_offset(ramped.setpoints, ramped.offset)
        lag = _offset_lag(situation, ramped.offset)
        air = air_setpoints.caught_up(air, lag, situation.policy, situation.limits.horizon.step_hours)
    if situation.limits.air_band:
        air = air_setpoints.within_air_band(air, situation.limits.air_band, deadband)
    if situation.zone.control:
        air = air_setpoints.within_write_limits(air, site, situation.zone)
    return air


def _offset_lag(situation: _Situation, offset: float) -> float:
    """The latest offset less the smoothed one, for an open zone that should have a plan and need not be kept steady."""
    room, limits = situation.room, situation.limits
    must_keep_up = situation.zone.plant and not limits.is_closed[0] and np.isinf(limits.swing)
    if not must_keep_up or room.operative is None or room.air is None:
        return 0.0
    return clamp(room.operative - room.air, -situation.max_offset, situation.max_offset) - offset


def _record(
    site: Site,
    situation: _Situation,
    attempt: _PlanAttempt,
    ramped: _Ramped,
    air: SetpointPair,
    hazard: str | None,
    reason: str,
) -> Setpoint:
    """The decision as it is stored, in the zone's unit."""
    room, limits = situation.room, situation.limits
    unit = site.zone_unit(situation.zone)
    from_celsius = conversion(CELSIUS, unit)

    def shown(celsius: float | None) -> float | None:
        return None if celsius is None else round(from_celsius(celsius), 3)

    moisture = None
    if humidity := limits.humidity:
        band = Range(low=humidity.band.low, high=humidity.band.high)
        moisture = Moisture(value=humidity.value, band=band, setpoint=round(humidity.setpoint, 1))
    aim = None
    if attempt.plan:
        aim = aim_of(attempt.plan.solution, ramped.setpoints, limits, attempt.margins, from_celsius)
    return Setpoint(
        time=situation.slot,
        zone=situation.name,
        unit=unit,
        mode=situation.zone.mode,
        basis="plan" if attempt.plan else "band",
        band=Range(low=shown(limits.band.low), high=shown(limits.band.high)),
        operative=shown(ramped.target),
        heating=Level(operative=shown(ramped.setpoints.heating), air=shown(air.heating)),
        cooling=Level(operative=shown(ramped.setpoints.cooling), air=shown(air.cooling)),
        humidity=moisture,
        offset=round(ramped.offset * from_celsius.factor, 3),
        assumed=room.offset is None,
        temperature=Temperature(
            air=shown(room.air),
            operative=shown(room.operative),
            source=room.source,
            filled=room.estimate.filled if room.estimate else [],
            outside_range=room.estimate.outside_range if room.estimate else [],
        ),
        running_mean=shown(limits.running_mean),
        aim=aim,
        hazard=hazard,
        is_open=limits.is_open,
        reason=reason,
    )
