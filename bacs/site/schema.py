"""The site file as a whole."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from bacs.errors import BacsError, NotFoundError, suggestion
from bacs.site.alarms import Alarm
from bacs.site.alerts import Alerts
from bacs.site.buses import Bus, Device
from bacs.site.fields import MAX_NAME_LENGTH, Duration, Headings, Table, validator
from bacs.site.holidays import Holidays
from bacs.site.hours import Hours, OpeningHours
from bacs.site.outside import Weather
from bacs.site.plant import Plant, SharedPlant, Side, Supply
from bacs.site.points import Point
from bacs.site.tariff import Tariff
from bacs.site.times import HOUR, parse_timezone
from bacs.site.zones import Zone

T = TypeVar("T")
Protocol = Literal["forward", "interleaved", "layered"]  # of training


def _timezone(name: object) -> ZoneInfo:
    if name in ("EST", "MST"):
        raise BacsError(f"{name} keeps no summer time. Name a place, such as America/New_York or America/Phoenix.")
    return parse_timezone(str(name))


class Settings(Table):
    name: str = Field(min_length=1)
    timezone: Annotated[ZoneInfo, BeforeValidator(validator(_timezone))]
    interval: Duration = timedelta(minutes=15)
    poll: Duration = timedelta(seconds=60)
    database: str = "bacs.db"
    points_file: str | None = None
    points_headings: Headings = None
    keep: Duration | None = None
    cluster: str | None = Field(None, pattern=r"^(tcp|tls)://\S+$")
    spool: str = "bacs.spool"
    spool_megabytes: int = Field(200, ge=1)

    @property
    def stall(self) -> timedelta:
        """The time without a stored poll after which the service counts as stalled."""
        return 3 * self.poll + timedelta(seconds=15)

    @property
    def is_on_postgresql(self) -> bool:
        """Only then can processes on several hosts serve the site."""
        return self.database.startswith("postgres") and "://" in self.database

    @field_validator("interval")
    @classmethod
    def _divides_an_hour(cls, interval: timedelta) -> timedelta:
        if HOUR % interval or interval % timedelta(minutes=1):
            raise ValueError('Use a whole number of minutes that divides an hour, such as "15min" or "20min".')
        return interval

    @model_validator(mode="after")
    def _polls_every_slot(self) -> Self:
        if not timedelta(milliseconds=100) <= self.poll <= self.interval:
            raise ValueError('`poll` must be at least "100ms" and at most `interval`.')
        if self.keep and self.keep < timedelta(days=30):
            raise ValueError('`keep` must be at least "30d". Leave it out to keep everything.')
        return self


class Foundation(Table):
    """Where Chronos-2 comes from. The two are separate keys, so that a mistyped folder is never sent to the hub."""

    hub: str | None = Field(None, pattern=r"^[\w.-]+/[\w.-]+$")
    folder: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.hub is None) == (self.folder is None):
            raise ValueError('Give one of `hub` and `folder`, such as { hub = "amazon/chronos-2" }.')
        return self


class Model(Table):
    kind: Literal["estimator", "forecaster"] = "estimator"
    targets: list[str] = Field(min_length=1, max_length=10)
    inputs: list[str] = Field(min_length=1, max_length=100)
    protocol: Protocol = "forward"
    retrain: Duration | None = timedelta(days=7)
    foundation: Foundation | None = None

    @field_validator("foundation", mode="before")
    @classmethod
    def _is_of_a_forecaster(cls, foundation: Any, info: ValidationInfo) -> Any:
        if info.data.get("kind") == "estimator":
            raise ValueError('Only a model with kind = "forecaster" can use a foundation model.')
        if isinstance(foundation, str | bool):
            raise ValueError('Write { hub = "amazon/chronos-2" } to download the model, or { folder = "PATH" }.')
        return foundation

    @field_validator("retrain", mode="before")
    @classmethod
    def _never(cls, retrain: Any) -> Any:
        return None if retrain == "never" else retrain

    @field_validator("inputs")
    @classmethod
    def _with_calendar_inputs(cls, inputs: list[str], info: ValidationInfo) -> list[str]:
        clock = ["hour_of_day", "day_of_week"] if info.data.get("kind") == "forecaster" else []
        return inputs + [name for name in clock if name not in inputs]

    @model_validator(mode="after")
    def _names_each_point_once(self) -> Self:
        names = self.targets + self.inputs
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"{', '.join(twice)} is listed twice. A point is one input or one target.")
        return self


class SiteSource(NamedTuple):
    """Where a site was read from. Pydantic hands it to the site as the `context` of validation."""

    path: Path
    notes: list[str]
    spreadsheets: list[Path]


class Site(Table):
    settings: Settings = Field(alias="site")
    buses: dict[str, Bus] = {}
    devices: dict[str, Device] = {}
    points: dict[str, Point] = {}
    models: dict[str, Model] = {}
    zones: dict[str, Zone] = {}
    plants: dict[str, SharedPlant] = {}
    holidays: Holidays = Holidays()
    declared_hours: Hours = Field(Hours(), alias="hours")
    declared_tariff: Tariff = Field(Tariff(), alias="tariff")
    weather: Weather = Weather()
    alarms: dict[str, Alarm] = {}
    alerts: Alerts = Alerts()

    _source: SiteSource = PrivateAttr()

    def model_post_init(self, source: SiteSource) -> None:
        self._source = source

    @property
    def path(self) -> Path:
        return self._source.path

    @property
    def notes(self) -> list[str]:
        """What was passed over when the site's spreadsheets were read, and its templates' exceptions."""
        return self._source.notes

    @property
    def spreadsheets(self) -> list[Path]:
        """The files that it was read from, beside the site file: maps, and lists of points and of rooms."""
        return self._source.spreadsheets

    @property
    def interval(self) -> timedelta:
        return self.settings.interval

    @property
    def timezone(self) -> ZoneInfo:
        return self.settings.timezone

    @cached_property
    def hours(self) -> Hours:
        """With the site's holidays."""
        return self.declared_hours.observing(self.holidays.days)

    @cached_property
    def tariff(self) -> Tariff:
        """With the site's holidays."""
        return self.declared_tariff.observing(self.holidays.days)

    def hours_of(self, zone: Zone) -> OpeningHours:
        """A zone's own hours, or else the site's. It closes on the same holidays as the site, unless it says so."""
        if zone.hours is None:
            return self.hours
        if "site_holidays" not in zone.hours.model_fields_set:
            return zone.hours.observing(self.hours.holidays)
        return zone.hours.observing(self.declared_hours.holidays + self.holidays.days)

    def has_hours(self, zone: Zone) -> bool:
        """Whether anything says when the zone is in use."""
        return bool(zone.hours or zone.occupancy or self.hours.model_fields_set)

    def supply(self, plant: Plant, side: Side) -> Supply:
        if name := plant.shared_plant(side):
            shared = self.plants[name]
            return Supply(shared.cop, shared.price, shared.carbon)
        if side == "heating":
            return Supply(plant.heating_cop, plant.heating_price, plant.heating_carbon)
        return Supply(plant.cooling_cop, None, None)

    def share_of_point(self, plant: Plant, side: Side) -> float:
        """A zone's part of what its heating or cooling point shows. Zones that name the same point have equal parts."""
        return 1 / max(self._zones_on_point[getattr(plant, side), side], 1)

    @cached_property
    def _zones_on_point(self) -> Counter[tuple[str, Side]]:
        plants = (zone.plant for zone in self.zones.values() if zone.plant)
        return Counter((getattr(plant, side), side) for plant in plants for side in plant.sides)

    def point(self, name: str) -> Point:
        return _look_up("point", name, self.points)

    def model(self, name: str) -> Model:
        return _look_up("model", name, self.models)

    def zone(self, name: str) -> Zone:
        return _look_up("zone", name, self.zones)

    @cached_property
    def device_points(self) -> dict[str, dict[str, Point]]:
        """Each device's points."""
        found: dict[str, dict[str, Point]] = {name: {} for name in self.devices}
        for name, point in self.points.items():
            if point.device in found:
                found[point.device][name] = point
        return found

    @cached_property
    def connections(self) -> frozenset[str]:
        """The connections and serial ports of its buses."""
        return frozenset(bus.connection for bus in self.buses.values())

    @cached_property
    def writers(self) -> dict[str, list[str]]:
        """The zones that write each point, which is one in a valid site."""
        found: dict[str, list[str]] = {}
        for name, zone in self.zones.items():
            for point in zone.control.points if zone.control else ():
                found.setdefault(point, []).append(name)
        return found

    @cached_property
    def plant_points(self) -> set[str]:
        """Valves, loads, COPs and occupancy, for which jumps and flat spells are normal."""
        named: list[object] = [self.tariff.meter, *(plant.cop for plant in self.plants.values())]
        for zone in self.zones.values():
            named.append(zone.occupancy)
            if plant := zone.plant:
                named += [plant.heating, plant.cooling, plant.heating_cop, plant.cooling_cop]
        return {name for name in named if isinstance(name, str)}

    def zone_unit(self, zone: Zone) -> str:
        """The unit of a zone's temperatures, which is that of its air sensor."""
        return str(self.points[zone.air_temperature].unit)

    def describe_device(self, device: str) -> str:
        """Where a device is, for pages and messages, such as "unit 3 at tcp://192.0.2.7:502"."""
        return f"{self.devices[device].describe()} at {self.bus_of(device).url}"

    def connection_of(self, zone: Zone) -> str | None:
        """The connection on which a zone writes."""
        return self.bus_of(self.control_device(zone)).connection if zone.control else None

    def control_device(self, zone: Zone) -> str:
        """The device of a zone's first setpoint. All that the zone writes is on that device's connection."""
        assert zone.control
        return str(self.points[zone.control.points[0]].device)

    def bus_of(self, device: str) -> Bus:
        return self.buses[self.devices[device].bus]

    @cached_property
    def stored_points(self) -> dict[str, Point]:
        """All but the derived ones."""
        return {name: point for name, point in self.points.items() if not point.derive}

    def select_points(self, names: list[str] | None) -> dict[str, Point]:
        """The named points, or all of them if none is named."""
        return {name: self.point(name) for name in names or self.points}


def unknown(what: str, name: str, declared: Mapping[str, object]) -> str:
    name = name[:MAX_NAME_LENGTH]
    return f"The site file has no {what} called {name!r}. {suggestion(name, declared)}"


def _look_up(what: str, name: str, declared: Mapping[str, T]) -> T:
    if name not in declared:
        raise NotFoundError(unknown(what, name, declared))
    return declared[name]
