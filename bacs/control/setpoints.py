"""A zone's setpoints for one slot, with the reason for them."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from bacs.control.ramps import Pair, Policy, clamp
from bacs.control.temperature import Indoors, daily_means, indoors
from bacs.physics.bands import SUMMER, WINTER, Band, Comfort, running_mean
from bacs.site.times import DAY, HOUR
from bacs.site.units import CELSIUS, conversion
from bacs.site.zones import Source, Zone
from bacs.store.journals import Journal, SlotRecord
from bacs.store.opening import Store


class Limits(BaseModel, frozen=True):
    low: float
    high: float


class Level(BaseModel, frozen=True):
    operative: float
    air: float = Field(description="The air setpoint that achieves it")


class Temperature(BaseModel, frozen=True):
    air: float | None
    operative: float | None
    source: Source = Field(description="Where `operative` comes from")
    filled: list[str] = Field(description="The estimator's inputs that were filled")
    outside_range: list[str] = Field(description="The estimator's inputs that lie outside its training range")


class Setpoint(SlotRecord, frozen=True):
    zone: str
    unit: str
    mode: Literal["advise"]
    band: Limits
    operative: float = Field(description="The present target: the room's temperature, held between the two setpoints")
    heating: Level
    cooling: Level
    offset: float = Field(description="Operative minus air temperature, smoothed and bounded")
    assumed: bool = Field(description="True when operative temperature is not known, and is taken to be the air's")
    temperature: Temperature
    running_mean: float | None = Field(description="Running mean outdoor temperature")
    reason: str


JOURNAL = Journal("setpoints", Setpoint)


@dataclass(frozen=True)
class _Levels:
    """In °C."""

    pair: Pair
    target: float
    offset: float


def setpoint(store: Store, name: str, slot: datetime) -> Setpoint:
    """What the service recorded for a slot, or else what follows from the store and the site file now."""
    recorded = JOURNAL.between(store, name, slot, slot + store.site.interval)
    return recorded[0] if recorded else work_out(store, name, slot)


def work_out(store: Store, name: str, slot: datetime) -> Setpoint:
    site = store.site
    zone = site.zone(name)
    unit = str(site.points[zone.air_temperature].unit)
    to_celsius, from_celsius = conversion(unit, CELSIUS), conversion(CELSIUS, unit)
    policy = Policy(*(zone.kelvins(key, to_celsius) for key in ("margin", "deadband", "ramp")))
    comfort = zone.band.comfort(to_celsius)

    days = daily_means(store, zone.outdoor_temperature, slot) if zone.outdoor_temperature else []
    outdoors = running_mean(days[1:])
    band = comfort.band(outdoors)
    midnight = datetime.combine(slot.astimezone(site.timezone).date() + timedelta(1), time(), site.timezone)
    goal = policy.goal(band, comfort.band(running_mean(days)), (midnight - slot) / HOUR)

    room = indoors(store, zone, slot)
    bound = zone.kelvins("max_offset", to_celsius)
    wanted = _Levels(
        goal, sum(goal) / 2 if room.operative is None else room.operative, clamp(room.offset or 0, -bound, bound)
    )
    last, hours = _last_levels(store, name, slot) or (wanted, 0)
    pair = policy.step(last.pair, goal, hours, band)
    target = clamp(policy.toward(last.target, wanted.target, hours), *pair)
    offset = clamp(policy.toward(last.offset, wanted.offset, hours), -bound, bound)

    def shown(celsius: float) -> float:
        return round(from_celsius(celsius), 3)

    ramping = any(abs(now - rest) > 0.005 for now, rest in zip(pair, policy.resting(band), strict=True))
    return Setpoint(
        time=slot,
        zone=name,
        unit=unit,
        mode=zone.mode,
        band=Limits(low=shown(band.low), high=shown(band.high)),
        operative=shown(target),
        heating=Level(operative=shown(pair.heating), air=shown(pair.heating - offset)),
        cooling=Level(operative=shown(pair.cooling), air=shown(pair.cooling - offset)),
        offset=round(offset * from_celsius.factor, 3),
        assumed=room.offset is None,
        temperature=Temperature(
            air=None if room.air is None else shown(room.air),
            operative=None if room.operative is None else shown(room.operative),
            source=room.source,
            filled=room.estimate.filled if room.estimate else [],
            outside_range=room.estimate.outside_range if room.estimate else [],
        ),
        running_mean=None if outdoors is None else shown(outdoors),
        reason=" ".join(
            [
                _why_band(zone, comfort, outdoors),
                "Ramping to where the band is going." if ramping else _why_level(room, pair, band),
                _why_air(zone, room),
            ]
        ),
    )


def _last_levels(store: Store, name: str, slot: datetime) -> tuple[_Levels, float] | None:
    """Where the ramps stood, and how many hours ago."""
    last = JOURNAL.last(store, name, slot - DAY, slot)
    if last is None:
        return None
    to_celsius = conversion(last.unit, CELSIUS)
    pair = Pair(to_celsius(last.heating.operative), to_celsius(last.cooling.operative))
    return _Levels(pair, to_celsius(last.operative), last.offset * to_celsius.factor), (slot - last.time) / HOUR


def _why_band(zone: Zone, comfort: Comfort, outdoors: float | None) -> str:
    name = f"{zone.band.base} band" if zone.band.base else "zone's own band"
    if comfort.heating == comfort.cooling and not comfort.adaptive:
        return f"Following the {name}."
    if outdoors is None:
        return f"Following the {name} at its widest, because no day of outdoor temperature shows the season."
    if comfort.adaptive and outdoors > comfort.adaptive.hottest:
        return f"Following the {name}, held at its upper end: it is hotter outdoors than the standard covers."
    season = "in the heating season" if outdoors <= WINTER else "in summer" if outdoors >= SUMMER else "between seasons"
    return f"Following the {name} {season}."


def _why_level(room: Indoors, pair: Pair, band: Band) -> str:
    if room.operative is None:
        return "The zone has no fresh temperature."
    if room.operative < pair.heating:
        return f"The zone is {'below its band' if room.operative < band.low else 'cool'} and needs heating."
    if room.operative > pair.cooling:
        return f"The zone is {'above its band' if room.operative > band.high else 'warm'} and needs cooling."
    return "The zone needs neither heating nor cooling."


def _why_air(zone: Zone, room: Indoors) -> str:
    if zone.source == "assumed":
        return "With only an air sensor, operative temperature is assumed to equal air temperature."
    if room.offset is None:
        return (
            f"Operative temperature is assumed to equal air temperature, because the {zone.source} "
            "and the air sensor have no recent values to compare."
        )
    return f"Air setpoints allow for the recent difference between the {zone.source} and the air sensor."
