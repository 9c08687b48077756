"""What a zone's heating and cooling cost, in energy, money and carbon, and the MPC's objective that follows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bacs.ml.arrays import Array
from bacs.planning.limits import Limits
from bacs.planning.night_running import night_share
from bacs.planning.shared import SharedInputs
from bacs.planning.temperature import to_celsius
from bacs.planning.thermal import signals
from bacs.site.plant import SIDES, Cop, Plant, Side
from bacs.site.times import DAY
from bacs.site.zones import Zone

# Storing heat loses some of it. Each kWh is charged this share of the mean price on top of its own, so a plan uses 1%
# more energy only where that saves about 0.05% of the cost, or 0.3% if its model is in full doubt.
ENERGY_PREMIUMS = (0.05, 0.3)
# A rise in power costs as much as running that power for this long, so that plans do not chatter for a trifle.
MOVE_HOURS = 0.1
# At night a zone's fans run for the heating or cooling alone. Unless the site file says what they use, plans
# allow this many kW for each kW of heat. That is the fan's power, its own heat, and the losses of short cycles.
_NIGHT_FAN_POWER = 0.25

COP_HISTORY = 7 * DAY
_PLAUSIBLE_COP = (0.3, 15.0)  # outside this, the plant is off or only starting
_HIGHEST_HEATING_COP = 50  # above it, a boiler's efficiency was given in percent. Free cooling can really be higher
_LEAST_SPREAD_K = 1.0  # the standard deviation of outdoor temperature that is needed to fit a slope


@dataclass(frozen=True, eq=False, kw_only=True)
class EnergyRates:
    """For an hour of a unit of the plant's output. Each has a row for each slot, and a column for each side."""

    bought: Array  # kWh of electricity and fuel, with the fans
    electricity: Array  # the part of that which passes the site's meter
    cost: Array | None
    carbon: Array | None  # kg
    weights: Array  # the MPC's objective
    prices: Array | None  # of a kWh that each side buys
    share: Array  # of each side's point that is this zone's. It has no rows
    most_power: Array  # the output of each side that `peak_power` allows. It has no rows
    is_planned: np.ndarray  # for each side. False for one that is out of season, and so shows no COP
    is_in_kw: bool  # False if a side's power is known only as a share of its full output, or its COP is not known
    notes: list[str]


class _PerUnit(NamedTuple):
    """What an hour of a unit of output takes, by each objective."""

    energy: Array
    cost: Array | None
    carbon: Array | None


def energy_rates(shared: SharedInputs, zone: Zone, limits: Limits, outdoor: Array, doubt: float) -> EnergyRates:
    """`outdoor` is the expected temperature in each slot, in °C. `doubt` is that in the model, from 0 to 1."""
    site, plant, horizon = shared.site, zone.plant, limits.horizon
    assert plant
    supplies = [site.supply(plant, side) for side in SIDES]
    notes = []

    # The MPC starts a block wherever a weight changes, so a COP holds for an hour.
    hour_numbers = np.cumsum(horizon.is_on_the_hour) - horizon.is_on_the_hour[0]
    hourly_outdoor = (np.bincount(hour_numbers, outdoor) / np.bincount(hour_numbers))[hour_numbers]
    fuel = np.ones((len(outdoor), 2))
    cops = [cop_at(shared, zone, supply.cop, hourly_outdoor) for supply in supplies]
    is_planned = np.ones(2, bool)
    for column, (side, supply, cop) in enumerate(zip(SIDES, supplies, cops, strict=True)):
        if cop is not None and side == "heating" and cop.max() > _HIGHEST_HEATING_COP:
            notes.append("The heating's COP is too high, so the plan has no kWh and no cost. Write 92% as 0.92.")
        elif cop is not None:
            fuel[:, column] = 1 / cop
        elif len(plant.sides) == 2 and cops[1 - column] is not None and _is_out_of_season(shared, plant, side):
            is_planned[column] = False
        else:
            notes.append(f"{supply.cop} has shown no COP for a week, so the plan has no kWh and no cost.")

    share = np.array([site.share_of_point(plant, side) for side in SIDES])

    prices, fuel_prices = shared.prices(horizon), [supply.price for supply in supplies]

    def per_unit(fan_power: Array | float) -> _PerUnit:
        def charged(of_electricity: Array | None, of_fuels: list[float | None]) -> Array | None:
            """From the rates of a kWh bought. The fans always run on electricity."""
            if of_electricity is None:
                return None
            return np.asarray(share * (fuel * _by_side(of_electricity, of_fuels) + fan_power * of_electricity[:, None]))

        return _PerUnit(
            energy=share * (fuel + fan_power),
            cost=charged(prices, fuel_prices),
            carbon=charged(shared.carbon(horizon), [supply.carbon for supply in supplies]),
        )

    declared = per_unit(plant.fan_power)
    night_fans = _NIGHT_FAN_POWER * night_share(limits.is_closed, horizon.step_hours)[:-1, None]
    allowed_for = declared if plant.declares_its_fans else per_unit(night_fans)
    has_kw = [signals.is_metered(site, plant, side) or getattr(plant, f"{side}_capacity") for side in plant.sides]
    return EnergyRates(
        bought=declared.energy,
        electricity=share * (fuel * np.array([supply.is_electric for supply in supplies], float) + plant.fan_power),
        cost=declared.cost,
        carbon=declared.carbon,
        weights=_weights(allowed_for, plant.objective, doubt),
        prices=None if prices is None else _by_side(prices, fuel_prices),
        share=share,
        most_power=(plant.peak_power or np.inf) / (fuel + plant.fan_power).max(axis=0),
        is_planned=is_planned,
        is_in_kw=all(has_kw) and not notes,
        notes=list(dict.fromkeys(notes)),  # both sides may name one point
    )


def cop_at(shared: SharedInputs, zone: Zone, cop: Cop, outdoor: Array) -> Array | None:
    """At some outdoor temperatures, in °C. None for a point that has shown no COP lately."""
    assert zone.outdoor_temperature
    if isinstance(cop, list):
        temperatures, cops = np.array(cop, float).T
        return np.interp(outdoor, to_celsius(shared.site, zone.outdoor_temperature, temperatures), cops)
    if isinstance(cop, str):
        point, sensor = cop, zone.outdoor_temperature
        curve = shared.once(("cop", point, sensor), lambda: _measured_curve(shared, point, sensor))
        return None if curve is None else np.interp(outdoor, *curve)
    return np.full(len(outdoor), float(cop))


def _is_out_of_season(shared: SharedInputs, plant: Plant, side: Side) -> bool:
    """Whether the side has stayed off for as long as COPs are remembered, as a chiller does in winter."""
    power = signals.plant_power(shared.site, plant, side, shared.recent(getattr(plant, side), COP_HISTORY))
    return not np.any(power > 0)


def _measured_curve(shared: SharedInputs, point: str, sensor: str) -> tuple[Array, Array] | None:
    """A straight line of COP against outdoor temperature, as its two ends. It is not extended beyond what was seen."""
    cops = shared.recent(point, COP_HISTORY)
    outdoor = to_celsius(shared.site, sensor, shared.recent(sensor, COP_HISTORY))
    is_plausible = (cops >= _PLAUSIBLE_COP[0]) & (cops <= _PLAUSIBLE_COP[1])
    if not is_plausible.any():
        return None
    is_paired = is_plausible & ~np.isnan(outdoor)
    if not is_paired.any() or outdoor[is_paired].std() < _LEAST_SPREAD_K:
        return np.zeros(1), np.array([np.median(cops[is_plausible])])
    cops, outdoor = cops[is_paired], outdoor[is_paired]
    ends = np.array([outdoor.min(), outdoor.max()])
    return ends, np.clip(np.polyval(np.polyfit(outdoor, cops, 1), ends), cops.min(), cops.max())


def _by_side(of_electricity: Array, of_fuels: list[float | None]) -> Array:
    """Another fuel has a flat rate."""
    return np.column_stack(
        [of_electricity if flat is None else np.full(len(of_electricity), flat) for flat in of_fuels]
    )


def _weights(rates: _PerUnit, objective_name: str, doubt: float) -> Array:
    """Energy is minimised where that is the objective, and also where the site has no rates for the chosen one."""
    bought, cost = rates.energy, rates.cost
    objective = getattr(rates, objective_name)
    if objective is None:
        objective = bought
    premium = np.interp(doubt, (0, 1), ENERGY_PREMIUMS)
    weights = objective + premium * np.abs(objective / bought).mean(axis=0) * bought
    if cost is not None and cost.any() and objective.any():
        # Zones are weighed against each other and against the demand charge, so all weights have the size of money.
        weights = weights * (np.abs(cost).mean() / np.abs(objective).mean())
    return np.asarray(weights)
