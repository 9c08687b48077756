"""One zone's plan: set up its MPC problem and, once that is solved, turn the optimal power into setpoints. All in °C.

bacs does not command power. The BMS's thermostat does, so the plan is carried out by moving its setpoints along the
planned temperature. Only the first slot is used, and the plan is made again in the next (a receding horizon).
"""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError
from bacs.ml.arrays import Array
from bacs.planning.hazards import longest_gap
from bacs.planning.horizon import Horizon
from bacs.planning.limits import Limits
from bacs.planning.margins import Margins
from bacs.planning.mpc import MpcLimits, MpcProblem, MpcSolution
from bacs.planning.prediction import PredictionModel
from bacs.planning.ramps import SetpointPair, SetpointPolicy, SetpointSchedule
from bacs.planning.rates import EnergyRates, energy_rates
from bacs.planning.shared import SharedInputs
from bacs.planning.temperature import Indoors, to_celsius
from bacs.planning.thermal import signals
from bacs.planning.thermal.daily_pattern import PERIOD_COUNT, PERIODS_PER_HOUR, LocalClock
from bacs.planning.thermal.estimation import HEAT_BIAS, OPERATIVE_BIAS, check_tracking
from bacs.planning.thermal.history import ThermalHistory
from bacs.planning.thermal.identification import RCParameters, ThermalModel
from bacs.planning.thermal.rc_model import AIR, COOLING, HEATING, OUTDOOR, PLANT, SUN, with_derived_inputs
from bacs.planning.thermostat import Thermostat
from bacs.site.schema import Site
from bacs.site.times import DAY
from bacs.site.zones import Zone

HISTORY = 5 * DAY  # over which the observer runs, so that its first guess of the masses has faded
_LEAST_HISTORY_HOURS = 12  # of measured air temperature within that
# The plan's steps grow longer with the lead, which solves far faster: slots, then hours, and then two hours.
_SLOTS_UNTIL_HOURS = 2.0
_HOURS_UNTIL_HOURS = 14.0
# A recovery that is planned flat out cannot catch up if the model is wrong. So at full doubt this share of the capacity
# is kept in reserve while the zone is closed. The present slot may use it.
_RESERVE_SHARE = 0.12
_DOUBTFUL_ERROR_SHARE = 0.25  # of the error of supposing no change. A model that is this far out is doubted in full
_CYCLE_HOURS = 0.75  # plant that cycles is both on and off within this long
_OFF_SHARE = 0.3  # of its power when it is on


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedPlan:
    """A zone's problem, which `coordination` solves together with those of other zones."""

    problem: MpcProblem
    rates: EnergyRates
    outdoor: Array  # as expected in each slot
    has_outlook: bool
    plant_capacity: Array  # of heating and of cooling. `peak_power` may allow a plan less
    thermostat: Thermostat


@dataclass(frozen=True, eq=False, kw_only=True)
class ZonePlan:
    solution: MpcSolution
    goals: SetpointSchedule  # the operative setpoints that carry it out, before they are rate-limited
    rates: EnergyRates
    outdoor: Array  # as expected in each slot
    has_outlook: bool
    plant_capacity: Array  # of heating and of cooling. `peak_power` may allow a plan less
    holds_setpoints: bool


def prepare_plan(
    shared: SharedInputs,
    zone: Zone,
    model: ThermalModel,
    room: Indoors,
    limits: Limits,
    policy: SetpointPolicy,
    margins: Margins,
    last: SetpointPair | None,
    is_resuming: bool,
) -> PreparedPlan:
    """Raises NotReadyError if the zone's data do not allow a plan. That is judged more strictly if the zone is
    resuming its plans after a spell on its band.
    """
    site, plant, horizon = shared.site, zone.plant, limits.horizon
    dynamics = model.dynamics
    assert plant
    assert dynamics
    was_open, will_be_open = shared.was_open(zone, HISTORY), shared.opening(zone, horizon).starts_open
    # The present slot is both the last of the history and the first of the horizon.
    periods = _local_clock(horizon.slots[0], site.interval, len(horizon.slots), site.timezone).periods(
        np.concatenate([was_open[:-1], will_be_open, will_be_open[-1:]])
    )
    history = signals.history(site, zone, lambda name: shared.recent(name, HISTORY), was_open, periods[: len(was_open)])
    _check_fresh(site, zone, history)

    points = signals.signal_points(site, zone)
    weather = shared.weather(points.outdoor, horizon, persists=True)
    outdoor = to_celsius(site, points.outdoor, weather.values)
    sun = shared.weather(points.sun, horizon, persists=False).values if points.sun else None
    expected = signals.inputs_without_plant(outdoor, sun, will_be_open)
    prediction = _prediction_model(dynamics, history, expected, periods[len(was_open) - 1 :], room, is_resuming)

    doubt = _doubt(model)
    rates = energy_rates(shared, zone, limits, outdoor, doubt)
    low, high = _tightened(limits, margins, policy.deadband)
    plant_capacity = np.where(rates.is_planned, dynamics.capacity, 0.0)
    mpc_limits = MpcLimits(
        low=low,
        high=high,
        capacity=np.minimum(plant_capacity, rates.most_power),
        ramp=policy.ramp * horizon.step_hours,
        reserve=doubt * _RESERVE_SHARE * np.append(False, limits.is_closed[1:-1]),
        leeway=_leeway(limits, last, float(prediction.free_response[0])),
        swing=limits.swing,
        middle=float(low.max() + high.min()) / 2,
    )
    recent_power = history.inputs[-1 - round(_CYCLE_HOURS / horizon.step_hours) : -1, PLANT]  # in whole slots
    is_cycling = bool(limits.is_closed[0]) and _is_cycling(recent_power.sum(axis=1))
    problem = MpcProblem(
        prediction,
        mpc_limits,
        rates.weights,
        may_change=_may_change(horizon, periods[len(was_open) - 1 : -1]),
        present_power=recent_power.mean(axis=0) if is_cycling else recent_power[-1],
        doubt=doubt,
    )
    return PreparedPlan(
        problem=problem,
        rates=rates,
        outdoor=outdoor,
        has_outlook=weather.has_outlook,
        plant_capacity=plant_capacity,
        thermostat=Thermostat.of(site, plant, problem, limits, last, is_cycling),
    )


def finish_plan(prepared: PreparedPlan, solution: MpcSolution, policy: SetpointPolicy, step_hours: float) -> ZonePlan:
    return ZonePlan(
        solution=solution,
        goals=prepared.thermostat.setpoints(solution, policy, step_hours),
        rates=prepared.rates,
        outdoor=prepared.outdoor,
        has_outlook=prepared.has_outlook,
        plant_capacity=prepared.plant_capacity,
        holds_setpoints=prepared.thermostat.holds_setpoints,
    )


def _doubt(model: ThermalModel) -> float:
    """From 0, for a model that foresees a day exactly, to 1. A plan stores heat more boldly the better its model is."""
    if not (model.rmse_k and model.no_change_rmse_k):
        return 1.0
    return min(model.rmse_k / model.no_change_rmse_k / _DOUBTFUL_ERROR_SHARE, 1.0)


def _leeway(limits: Limits, last: SetpointPair | None, operative: float) -> tuple[float, float]:
    """How far the zone is from each setpoint. One that must be kept steady gets none, so its plant slows a drift."""
    if last is None or np.isfinite(limits.swing):
        return 0.0, 0.0
    return max(operative - last.heating, 0), max(last.cooling - operative, 0)


def _is_cycling(power: Array) -> bool:
    return bool(power.min() < _OFF_SHARE * power.max())


def _check_fresh(site: Site, zone: Zone, history: ThermalHistory) -> None:
    points = signals.signal_points(site, zone)
    recent = slice(-round(longest_gap(zone) / site.interval) - 1, None)
    needed = [
        (points.air, history.air[recent]),
        (points.outdoor, history.inputs[recent, OUTDOOR]),
        (points.heating, history.inputs[recent, HEATING]),
        (points.cooling, history.inputs[recent, COOLING]),
        (points.sun, history.inputs[:, SUN]),  # it matters less, so any value in the history will do
    ]
    for name, values in needed:
        if np.isnan(values).all():
            raise NotReadyError(f"{name} has no fresh, trusted value")
    if (~np.isnan(history.air)).sum() * history.step_hours < _LEAST_HISTORY_HOURS:
        raise NotReadyError(f"under {_LEAST_HISTORY_HOURS} hours of its recent temperature are known")


@lru_cache(maxsize=4)
def _local_clock(slot: datetime, interval: timedelta, steps: int, timezone: tzinfo) -> LocalClock:
    """From the start of the history to the end of the horizon. It is the same for most zones."""
    count = HISTORY // interval + steps + 1
    return LocalClock.of(pd.date_range(slot - HISTORY, periods=count, freq=interval).tz_convert(timezone))


def _prediction_model(
    dynamics: RCParameters,
    history: ThermalHistory,
    expected: Array,
    periods: np.ndarray,
    room: Indoors,
    is_resuming: bool,
) -> PredictionModel:
    """The RC model from its present state, on the expected inputs, and corrected for its recent errors.

    `periods` are those of the daily pattern, at each of the horizon's boundaries.
    """
    step_hours = history.step_hours
    rc_model = dynamics.rc_model(step_hours)
    gains = np.array(dynamics.gains or np.zeros(PERIOD_COUNT)) * step_hours
    air, past_inputs = history.interpolated
    states, errors = rc_model.observe(air, past_inputs)
    # An error that rests on an interpolated value says nothing about the model.
    errors = np.where(history.is_measured, errors - gains[history.periods[:-1]], np.nan)
    check_tracking(rc_model, errors, np.array(dynamics.capacity), is_resuming)

    # The lagged weather runs on from the past.
    inputs = with_derived_inputs(np.vstack([history.inputs_without_gaps[:-1], expected, expected[-1:]]), step_hours)
    inputs = inputs[-len(periods) :]
    hours_ahead = np.arange(len(periods)) * step_hours
    a, b = rc_model.discrete
    disturbance = inputs[:-1] @ b.T
    disturbance[:, AIR] += gains[periods[:-1]] + HEAT_BIAS.ahead(errors, hours_ahead[1:], step_hours)

    operative = dynamics.operative_model
    c = operative.state_weights(len(a))
    recent = slice(-len(room.recent_operative), None)
    modelled = states[recent] @ c + operative.offsets(past_inputs[recent], history.periods[recent])
    bias = OPERATIVE_BIAS.ahead(room.recent_operative - modelled, hours_ahead, step_hours)
    return PredictionModel(
        a=a,
        b=b[:, PLANT],
        c=c,
        offset=operative.offsets(inputs, periods) + bias,
        initial_state=states[-1],
        disturbance=disturbance,
    )


def _may_change(horizon: Horizon, periods: np.ndarray) -> np.ndarray:
    """The slots at which the planned power may change."""
    lead_hours = np.arange(len(periods)) * horizon.step_hours
    is_even_hour = periods // PERIODS_PER_HOUR % 2 == 0
    is_step = horizon.is_on_the_hour & (is_even_hour | (lead_hours < _HOURS_UNTIL_HOURS))
    return np.asarray(is_step | (lead_hours < _SLOTS_UNTIL_HOURS))


def _tightened(limits: Limits, margins: Margins, deadband: float) -> tuple[Array, Array]:
    """The MPC's limits for each slot: the tighter of those at its start and its end, less the margins."""
    low = np.maximum(limits.coolest[:-1], limits.coolest[1:])
    high = np.minimum(limits.warmest[:-1], limits.warmest[1:])
    # In a narrow band both margins shrink alike, so that the deadband still fits between them.
    share = np.clip((high - low - deadband) / (margins.low.margin + margins.high.margin), 0, 1)
    if not limits.humidity:
        # Nobody is there to feel a small shortfall from the setback.
        share = np.where(limits.is_closed[:-1] & limits.is_closed[1:], 0, share)
    low = low + margins.low.margin * share
    high = high - margins.high.margin * share
    return low, np.maximum(high, low)
