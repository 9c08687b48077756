"""System identification for a zone: fit an RC model to its stored history, and accept it or say why not.

A model is accepted if the plant has run enough to show its effect, that effect is physically plausible and known with
confidence, and the model explains the plant's output on days that it was not fitted to. Predicting the temperature is
not enough: a model in which the plant does nothing can do that.
"""

from datetime import datetime
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from bacs.errors import BacsError, NotReadyError
from bacs.models.envelope import model as envelope
from bacs.planning import occupancy
from bacs.planning.temperature import operative_history
from bacs.planning.thermal import operative, signals, validation
from bacs.planning.thermal.daily_pattern import LocalClock
from bacs.planning.thermal.history import ThermalHistory
from bacs.planning.thermal.operative import OperativeModel
from bacs.planning.thermal.rc_model import COOLING, HEATING, RCModel, RCStructure
from bacs.site.plant import SIDES, Plant, Side
from bacs.site.schema import Site
from bacs.site.times import DAY, slot_of
from bacs.site.zones import Zone
from bacs.store import readings
from bacs.store.documents import DocumentTable
from bacs.store.opening import Store

RETRAIN = DAY  # the daily pattern goes stale within days, and a fit takes under a second
_SPAN = 42 * DAY  # of history: long enough to show a heavy building's mass, and short enough to stay in one season
_LEAST_DAYS = 3
_WELL_FOUNDED_DAYS = 7  # of history. A model from fewer can pass the tests by chance
_MOST_PLANT_ERROR = 0.8  # of how much the plant's output varies
_MOST_ERROR_K = 2.0  # over a day, unless supposing no change is worse still. It is half a typical band
_MOST_EFFECT_ERROR = 0.25  # the standard error as a share, so that the 95% interval is within half of the estimate
# What full output does to the air in some hours. Plant that does less could not end a setback in a night, and no room
# is so light that it does more.
_RISE_HOURS = 3.0
_PLAUSIBLE_RISE_K = (0.5, 60.0)
_LONGEST_TIME_CONSTANT_HOURS = 2000.0  # several times that of a building with walls a metre thick
_LEAST_MOVEMENT_K = 0.25  # in a day. With less, the plant's effect and the zone's heat capacity cannot be told apart
# A side of the plant has shown its effect once it has given this much, and has varied by this share of its peak.
_LEAST_FULL_LOAD_HOURS = 4
_LEAST_VARIATION = 0.05
_CAPACITY_QUANTILE = 0.998  # of the metered power, for an undeclared capacity. The maximum could be one bad reading

_LIKELY_CAUSES = (
    "The temperature may have been held too level to learn from, the plant's point may serve other zones too, "
    "or an input may be missing."
)
_COLUMNS: dict[Side, int] = {"heating": HEATING, "cooling": COOLING}


class RCParameters(BaseModel, frozen=True):
    """A fitted RC model, as it is stored."""

    masses: int
    emitter: bool
    rates: dict[str, float] = Field(description="Per hour")
    capacity: tuple[float, float] = Field(description="Of heating and cooling; 0 for one whose effect is not known")
    radiant: float = Field(description="The share of the surface mass in operative temperature")
    operative: OperativeModel | None = Field(None, description="Null in a model of version 0.1.0")
    gains: list[float] | None = Field(None, description="K/h for each half hour of three kinds of day")

    def rc_model(self, step_hours: float) -> RCModel:
        return _rc_model(RCStructure(self.masses, self.emitter), tuple(self.rates.items()), step_hours)

    @property
    def operative_model(self) -> OperativeModel:
        return self.operative or OperativeModel(masses=[self.radiant] if self.masses else [])


class ThermalModel(BaseModel, frozen=True):
    """The outcome of identifying a zone."""

    zone: str
    created: datetime
    declared: str = Field(description="The settings of the site file that it depends on")
    summary: str
    dynamics: RCParameters | None = Field(None, description="Null if the history cannot identify the zone")
    days: float = 0
    order: int | None = None
    time_constants_h: list[float] = []
    rmse_k: float | None = Field(None, description="Over the 24 hours ahead, on the later days that chose the order")
    no_change_rmse_k: float | None = None
    effect_error: float | None = Field(
        None, description="The standard error of the heat that it takes to move the zone, as a share of that heat"
    )
    heat_loss_w_per_k: float | None = Field(None, description="Where heat is metered")
    envelope_w_per_k: float | None = Field(None, description="The envelope estimate's U-value times `wall_area`")

    def was_learnt_at(self, time: datetime) -> bool:
        """Whether the identification at that time gave a model that is fit for use."""
        return self.dynamics is not None and self.created == time

    @property
    def is_well_founded(self) -> bool:
        """Whether it may stay in use when a later identification fails."""
        return self.dynamics is not None and not self.is_from_first_release and self.days >= _WELL_FOUNDED_DAYS

    @property
    def is_from_first_release(self) -> bool:
        """Version 0.1.0 did not test how well the plant's effect is known."""
        return self.dynamics is not None and self.effect_error is None


THERMAL_MODELS = DocumentTable("thermal_models", ThermalModel)


def plant_of(site: Site, name: str) -> Plant:
    plant = site.zone(name).plant
    if not plant:
        raise NotReadyError(f"Zone {name!r} has no `plant` table, which names the points of its heating or cooling.")
    return plant


def current(store: Store, name: str) -> ThermalModel | None:
    """The zone's stored model, unless the site file has since changed something that it depends on."""
    zone = store.site.zones[name]
    model = THERMAL_MODELS.get(store, name) if zone.plant else None
    if not model or model.declared != _fingerprint(store.site, zone):
        return None
    if model.dynamics and model.is_from_first_release and (why := _implausibility(model.dynamics)):
        return _without_dynamics(store.site, name, model.created, why)
    return model


def identify(store: Store, name: str, now: datetime) -> ThermalModel:
    """Learn and store the zone's model. If the history cannot identify the zone, a well-founded earlier model
    stays in use.
    """
    model = learn(store, name, now)
    earlier = current(store, name)
    if not model.dynamics and earlier and earlier.is_well_founded:
        summary = f"{model.summary} The model of {earlier.created:%Y-%m-%d} stays in use."
        return earlier.model_copy(update={"summary": summary})
    if not model.dynamics:
        model = model.model_copy(update={"summary": f"{model.summary} The zone follows its band."})
    with store.write() as connection:
        THERMAL_MODELS.put(connection, name, model)
    return model


def learn(store: Store, name: str, until: datetime) -> ThermalModel:
    """What the history up to a time gives. Nothing is stored."""
    plant_of(store.site, name)
    try:
        return _accepted_model(store, name, until)
    except NotReadyError as error:
        return _without_dynamics(store.site, name, until, str(error))


def _without_dynamics(site: Site, name: str, created: datetime, why: str) -> ThermalModel:
    return ThermalModel(zone=name, created=created, declared=_fingerprint(site, site.zones[name]), summary=why)


@lru_cache(maxsize=1024)
def _rc_model(structure: RCStructure, rates: tuple[tuple[str, float], ...], step_hours: float) -> RCModel:
    """A model keeps its matrices, so each slot's plan need not work them out again."""
    return RCModel(structure, dict(rates), step_hours)


def _fingerprint(site: Site, zone: Zone) -> str:
    """Stored models are compared with this text, so a change of its format would discard them all."""
    assert zone.plant
    settings = *signals.signal_points(site, zone), zone.source, zone.plant.heating_capacity, zone.plant.cooling_capacity
    return ", ".join(map(str, settings))


def _accepted_model(store: Store, name: str, now: datetime) -> ThermalModel:
    site = store.site
    zone, plant = site.zones[name], plant_of(site, name)
    slots = _training_slots(store, zone, now)
    read = cache(lambda point: readings.on_slots(store, [point], slots)[:, 0])
    is_open = occupancy.was_open(site, zone, slots, read)
    periods = LocalClock.of(slots.tz_convert(site.timezone)).periods(is_open)
    history = signals.history(site, zone, read, is_open, periods)

    # Each origin has a day of data after it, so the data run a day past the last one.
    days = len(history.origins) * history.step_hours / 24 + 1 if len(history.origins) else 0
    if days < _LEAST_DAYS:
        raise NotReadyError(
            f"There are {days:.1f} whole days of temperature, weather and plant; {_LEAST_DAYS} are needed."
        )
    excited = [side for side in SIDES if _is_excited(history, side)]
    if not excited:
        raise NotReadyError("The plant has hardly run or varied, so its effect is not known.")

    fitted = validation.fit_and_validate(history, both_sides_ran=len(excited) == len(SIDES))
    if not fitted:
        raise NotReadyError(f"The plant's output shows no effect on the temperature. {_LIKELY_CAUSES}")
    (model, effect_error), errors = fitted
    model, operative_model = operative.fit(model, history, operative_history(store, zone, slots))
    parameters = RCParameters(
        masses=model.structure.masses,
        emitter=model.structure.emitter,
        rates=model.rates,
        capacity=tuple(_capacity(site, plant, history, side, side in excited) for side in SIDES),
        radiant=sum(operative_model.masses),
        operative=operative_model,
        gains=validation.gain_pattern(model, history).round(3).tolist(),
    )
    if why := _doubt(errors, effect_error) or _implausibility(parameters):
        raise NotReadyError(f"{why} {_LIKELY_CAUSES}")

    knows_heat_loss = "heating" in excited and signals.is_metered(site, plant, "heating")
    time_constants = ", ".join(f"{hours:.3g}" for hours in model.time_constants)
    return ThermalModel(
        zone=name,
        created=now,
        declared=_fingerprint(site, zone),
        summary=f"A model of order {model.structure.order}, with time constants of {time_constants} h, "
        f"is {errors.day_ahead_k:.2f} K out over the day ahead.",
        dynamics=parameters,
        days=round(days, 1),
        order=model.structure.order,
        time_constants_h=model.time_constants,
        rmse_k=errors.day_ahead_k,
        no_change_rmse_k=errors.persistence_k,
        effect_error=effect_error,
        heat_loss_w_per_k=1000 * model.heat_loss * site.share_of_point(plant, "heating") if knows_heat_loss else None,
        envelope_w_per_k=_envelope_loss(store, plant),
    )


def _doubt(errors: validation.Errors, effect_error: float) -> str | None:
    if errors.persistence_k < _LEAST_MOVEMENT_K:
        return f"The temperature moves only {errors.persistence_k:.2f} K in a day."
    if effect_error > _MOST_EFFECT_ERROR:
        return f"The heat that it takes to move the zone has a standard error of {effect_error:.0%}."
    if errors.plant_share > _MOST_PLANT_ERROR:
        return f"On later days, the best model's error is {errors.plant_share:.0%} of the plant's variation."
    if errors.day_ahead_k > max(_MOST_ERROR_K, errors.persistence_k):
        return (
            f"The best model is {errors.day_ahead_k:.2f} K out over a day, "
            f"and supposing no change is {errors.persistence_k:.2f} K out."
        )
    return None


def _implausibility(parameters: RCParameters) -> str | None:
    model = parameters.rc_model(step_hours=1)
    least, most = _PLAUSIBLE_RISE_K
    for side, capacity in zip(SIDES, parameters.capacity, strict=True):
        rise = model.rise(_COLUMNS[side], capacity, _RISE_HOURS)
        # One side may be weak, as a reheat coil is, but not the stronger of the two.
        if rise > most or (rise < least and capacity == max(parameters.capacity)):
            return f"It is not plausible that full {side} moves the air {rise:.2g} K in {_RISE_HOURS:g} hours."
    if model.time_constants[-1] > _LONGEST_TIME_CONSTANT_HOURS:
        return f"A time constant of {model.time_constants[-1]:,.0f} hours is not plausible."
    return None


def _training_slots(store: Store, zone: Zone, now: datetime) -> pd.DatetimeIndex:
    """They end now, or at the last air temperature if that is earlier, as it is for an imported archive."""
    end = slot_of(now, store.site.interval)
    if stored := readings.span(store, [zone.air_temperature]):
        end = min(end, stored[1])
    return pd.date_range(end - _SPAN, end, freq=store.site.interval, inclusive="left")


def _is_excited(history: ThermalHistory, side: Side) -> bool:
    """Whether a side of the plant has run and varied enough for its effect to be learnt."""
    _, inputs = history.interpolated
    power = inputs[:, _COLUMNS[side]]
    peak = power.max()
    if not peak:
        return False
    full_load_hours = power.sum() * history.step_hours / peak
    return bool(full_load_hours >= _LEAST_FULL_LOAD_HOURS and power.std() > _LEAST_VARIATION * peak)


def _capacity(site: Site, plant: Plant, history: ThermalHistory, side: Side, is_excited: bool) -> float:
    """In the unit of the side's input. A capacity of 0 leaves that side out of the plan, to follow the band."""
    declared: float | None = getattr(plant, f"{side}_capacity")
    if declared and getattr(plant, side):
        return declared
    if not is_excited:
        return 0
    if signals.is_metered(site, plant, side):
        return float(np.nanquantile(history.inputs[:, _COLUMNS[side]], _CAPACITY_QUANTILE))
    return 1  # the input is a share of full output


def _envelope_loss(store: Store, plant: Plant) -> float | None:
    """The walls' heat loss by the envelope model, in W/K. It is only shown for comparison, so it may be missing."""
    walls = plant.envelope
    if not walls:
        return None
    try:
        [estimate] = envelope.estimate(envelope.load(store), [(walls.year, walls.area, walls.type)])
    except BacsError:
        return None
    return estimate.u_value * walls.wall_area
