"""A plan as users read it: in the zone's unit, with its totals, its misses, and following the band for comparison."""

from collections.abc import Sequence

import numpy as np

from bacs.faults.symptoms import stretches
from bacs.ml.arrays import Array
from bacs.planning import reasons
from bacs.planning.coordination import CoordinatedSolution, SharedLimit, shared_limits_of
from bacs.planning.joint import CeilingKind
from bacs.planning.limits import Limits
from bacs.planning.mpc import MpcSolution
from bacs.planning.planner import ZonePlan
from bacs.planning.prediction import COOL, HEAT, ideal_thermostat
from bacs.planning.ramps import SetpointPolicy, SetpointSchedule
from bacs.planning.rates import EnergyRates
from bacs.planning.records import Miss, Operation, Plan, PlanStep, SitePeak, Totals
from bacs.site.plant import SIDES, Plant
from bacs.site.units import CELSIUS, Conversion, conversion

_NOTICEABLE_MISS_K = 0.1  # about a room sensor's resolution


def present(
    name: str, plan: ZonePlan, limits: Limits, policy: SetpointPolicy, schedule: SetpointSchedule, humidity_reason: str
) -> tuple[Plan, PlanStep]:
    """The whole plan, and its first step for the journal. `schedule` holds the plan's setpoints after rate limiting."""
    horizon, solution, rates = limits.horizon, plan.solution, plan.rates
    site = horizon.site
    zone = site.zones[name]
    assert zone.plant
    unit = site.zone_unit(zone)
    from_celsius = conversion(CELSIUS, unit)

    def shown(celsius: Array) -> list[float]:
        return list((celsius * from_celsius.factor + from_celsius.shift).round(3).tolist())

    band_schedule, by_band = _following_the_band(plan, limits, policy)
    misses = _misses(solution, limits, from_celsius.factor)
    sentences = [reasons.for_plan(solution, rates, limits, zone.plant.objective)]
    sentences += [reasons.for_miss(miss, horizon, unit) for miss in misses[:1]]
    sentences += [reasons.for_shared_limit(limit, horizon) for limit in _worth_telling(shared_limits_of(solution))]
    sentences.append(humidity_reason)
    main_side = COOL if solution.power[:, COOL].sum() > solution.power[:, HEAT].sum() else HEAT
    whole = Plan(
        time=horizon.times[0],
        zone=name,
        unit=unit,
        objective=zone.plant.objective,
        currency=site.tariff.currency,
        times=horizon.times[:-1],
        low=shown(limits.low[:-1]),
        high=shown(limits.high[:-1]),
        heating=shown(schedule.heating),
        cooling=shown(schedule.cooling),
        operative=shown(solution.operative),
        outdoor=shown(plan.outdoor),
        price=None if rates.prices is None else rates.prices[:, main_side].tolist(),
        power_kw=(solution.power * rates.bought).sum(axis=1).round(3).tolist() if rates.is_in_kw else None,
        expected=_totals(solution.power, rates, horizon.step_hours),
        following_the_band=_totals(by_band.power, rates, horizon.step_hours),
        misses=misses,
        site_peak=_site_peak(solution),
        reason=" ".join(sentence for sentence in sentences if sentence),
        notes=_notes(zone.plant, plan),
    )
    first_step = PlanStep(
        time=whole.time,
        zone=name,
        unit=unit,
        currency=whole.currency,
        outdoor=whole.outdoor[0],
        heating_price=None if rates.prices is None else rates.prices[0, HEAT],
        cooling_price=None if rates.prices is None else rates.prices[0, COOL],
        planned=_first_slot(solution, schedule, rates, horizon.step_hours, from_celsius),
        following_the_band=_first_slot(by_band, band_schedule, rates, horizon.step_hours, from_celsius),
    )
    return whole, first_step


def _following_the_band(plan: ZonePlan, limits: Limits, policy: SetpointPolicy) -> tuple[SetpointSchedule, MpcSolution]:
    """The setpoints without a plan, and what the same model does under them from the same state."""
    problem = plan.solution.problem
    at_slot_ends = policy.band_setpoints(limits.coolest[1:], limits.warmest[1:])
    schedule = policy.apply_ramp_lead(at_slot_ends, limits.horizon.step_hours)
    power = ideal_thermostat(problem.model, schedule.heating, schedule.cooling, plan.plant_capacity)
    return schedule, MpcSolution(problem, power)


def _first_slot(
    solution: MpcSolution, schedule: SetpointSchedule, rates: EnergyRates, step_hours: float, from_celsius: Conversion
) -> Operation:
    totals = _totals(solution.power[:1], rates, step_hours)
    delivered = solution.power[0] * rates.share
    return Operation(
        heating_setpoint=round(from_celsius(schedule.first.heating), 3),
        cooling_setpoint=round(from_celsius(schedule.first.cooling), 3),
        operative=round(from_celsius(solution.operative[0]), 3),
        heating_kw=round(delivered[HEAT], 3) if rates.is_in_kw else None,
        cooling_kw=round(delivered[COOL], 3) if rates.is_in_kw else None,
        bought_kw=totals.peak_kw,
        electricity_kw=round(solution.power[0] @ rates.electricity[0], 3) if rates.is_in_kw else None,
        cost=totals.cost,
        carbon_kg=totals.carbon_kg,
    )


def _totals(power: Array, rates: EnergyRates, step_hours: float) -> Totals:
    """Over as many of the first slots as `power` has."""
    if not rates.is_in_kw:
        return Totals(energy_kwh=None, cost=None, carbon_kg=None, peak_kw=None)
    output = power * step_hours
    bought_kwh = output * rates.bought[: len(power)]

    def total(per_unit: Array | None) -> float | None:
        return None if per_unit is None else round(np.sum(output * per_unit[: len(power)]), 4)

    return Totals(
        energy_kwh=round(bought_kwh.sum(), 3),
        cost=total(rates.cost),
        carbon_kg=total(rates.carbon),
        peak_kw=round(bought_kwh.sum(axis=1).max() / step_hours, 3),
    )


def _worth_telling(limits: Sequence[SharedLimit]) -> list[SharedLimit]:
    """At the turn of a month there are two demand charges. The present month's is the first."""
    first_of_each = {(limit.kind, limit.plant): limit for limit in reversed(limits)}
    return list(reversed(first_of_each.values()))


def _site_peak(solution: MpcSolution) -> SitePeak | None:
    for limit in shared_limits_of(solution):
        if limit.kind == CeilingKind.DEMAND_CHARGE:
            return SitePeak(
                so_far_kw=None if limit.peak_so_far is None else round(limit.peak_so_far, 3),
                free_kw=round(limit.level, 3),
                planned_kw=round(limit.level + limit.excess.max(), 3),
            )
    return None


def _misses(solution: MpcSolution, limits: Limits, units_per_k: float) -> list[Miss]:
    """The spells in which the band cannot be held, earliest first."""
    times, operative = limits.horizon.times, solution.operative
    misses = []
    for side, name, inward, limit in ((HEAT, "below", 1, limits.low), (COOL, "above", -1, limits.high)):
        # The temperature at a slot's end must meet the band of that slot, and that of the next.
        outside_own, outside_next = inward * (limit[:-1] - operative), inward * (limit[1:] - operative)
        distance = np.maximum(outside_own, outside_next)
        for first, end in stretches(distance > _NOTICEABLE_MISS_K):
            if not (solution.ends_a_block | solution.is_flat_out[:, side])[first:end].any():
                continue  # a later plan has shorter blocks there, and the power to hold the band
            start = first if outside_own[first] > _NOTICEABLE_MISS_K else first + 1  # as at an opening
            end_time = max(times[end], times[start] + limits.horizon.site.interval)
            worst = round(distance[first:end].max() * units_per_k, 2)
            misses.append(Miss(start=times[start], end=end_time, side=name, by=worst))
    return sorted(misses, key=lambda miss: miss.start)


def _notes(plant: Plant, plan: ZonePlan) -> list[str]:
    notes = list(plan.rates.notes)
    if isinstance(plan.solution, CoordinatedSolution):
        notes += plan.solution.notes
    for side, capacity in zip(SIDES, plan.solution.problem.limits.capacity, strict=True):
        if getattr(plant, side) and not capacity:
            notes.append(f"The {side} has not been seen at work lately, so it follows the band.")
    if not plan.has_outlook:
        notes.append("No fresh weather outlook covers the next day, so recent days stand in.")
    return notes
