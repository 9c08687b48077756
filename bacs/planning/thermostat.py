"""From a plan's power to the operative setpoints that make a thermostat deliver it. Temperatures are in °C."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bacs.ml.arrays import Array
from bacs.planning.limits import Limits
from bacs.planning.mpc import MpcProblem, MpcSolution
from bacs.planning.night_running import night_share
from bacs.planning.prediction import COOL, HEAT
from bacs.planning.ramps import SetpointPair, SetpointPolicy, SetpointSchedule
from bacs.site.plant import SIDES, Plant
from bacs.site.schema import Site

_LEAD_HOURS = 0.25  # a thermostat needs an error before it acts, so its setpoint runs this far ahead
# Where the plan runs the plant flat out, the setpoint lies further on still, or the thermostat would throttle it.
_FLAT_OUT_PUSH_K = 0.7
_DROOP_GAIN = 0.8  # below 1, so that the allowance for a thermostat's droop fades once it is not needed
_LARGEST_DROOP_K = 1.0
_ARRIVAL_SLOTS = 3  # before opening, in which the setpoints follow the plan closely, so that the zone arrives on time


@dataclass(frozen=True, eq=False, kw_only=True)
class Thermostat:
    """What a zone's setpoints must allow for."""

    lead_hours: float
    droop: Array | float  # K by which each side's setpoint lies beyond the planned temperature, in each step
    # For each side, whether the plant can give no more than the plan's capacity. A learnt one may be far too low.
    is_capacity_firm: np.ndarray
    holds_setpoints: bool  # whether they are kept steady, rather than follow the swings of plant that cycles

    @classmethod
    def of(
        cls, site: Site, plant: Plant, problem: MpcProblem, limits: Limits, last: SetpointPair | None, is_cycling: bool
    ) -> Self:
        minds_peak = site.tariff.limits_the_peak or plant.peak_power is not None
        declared = np.array([getattr(plant, f"{side}_capacity") or np.inf for side in SIDES])
        return cls(
            # A quick thermostat would reach a setpoint that runs ahead too soon, with more power than was planned.
            lead_hours=0 if minds_peak else _LEAD_HOURS,
            droop=_droop(problem, limits, last) if minds_peak and not is_cycling else 0.0,
            is_capacity_firm=declared <= problem.limits.capacity,
            holds_setpoints=is_cycling and _may_hold_setpoints(limits, minds_peak),
        )

    def setpoints(self, solution: MpcSolution, policy: SetpointPolicy, step_hours: float) -> SetpointSchedule:
        """Where a side is to run, its setpoint is the planned temperature. Elsewhere it guards its limit."""
        limits = solution.problem.limits
        heats, cools = solution.running[:, HEAT], solution.running[:, COOL]
        steps = np.arange(len(heats))
        planned = solution.operative[np.minimum(steps + round(self.lead_hours / step_hours), steps[-1])]
        push = np.maximum(_FLAT_OUT_PUSH_K * (solution.is_flat_out & self.is_capacity_firm), self.droop)
        heating = np.where(heats, np.clip(planned + push[:, HEAT], limits.low, limits.high), limits.low)
        cooling = np.where(cools, np.clip(planned - push[:, COOL], limits.low, limits.high), limits.high)
        # The idle side gives way, so that the deadband does not hold the working one back.
        heating = np.where(cools, np.minimum(heating, cooling - policy.deadband), heating)
        cooling = np.where(heats, np.maximum(cooling, heating + policy.deadband), cooling)
        return policy.apply_ramp_lead(SetpointSchedule(heating, cooling), step_hours)


def _droop(problem: MpcProblem, limits: Limits, last: SetpointPair | None) -> Array | float:
    """A proportional thermostat gives less than the plan asks, so a recovery with no lead would end late.

    The error that it needed in the last slot is added to its setpoint, until the zone opens or reaches its band.
    """
    if last is None or problem.present_power is None:
        return 0.0
    operative = problem.model.free_response[0]
    errors = np.clip([last.heating - operative, operative - last.cooling], 0, _LARGEST_DROOP_K)
    is_recovering = np.array([operative < problem.limits.low.max(), operative > problem.limits.high.min()])
    return np.outer(limits.is_closed[:-1], _DROOP_GAIN * errors * (is_recovering & (problem.present_power > 0)))


def _may_hold_setpoints(limits: Limits, minds_peak: bool) -> bool:
    """A held setpoint may lie far from the air. When the fans start for the day, all zones would then run flat out."""
    if limits.humidity:
        return False
    if minds_peak:
        return bool(night_share(limits.is_closed, limits.horizon.step_hours)[0] > 0)
    return bool(limits.is_closed[:_ARRIVAL_SLOTS].all())
