"""Mistakes between a zone and the points that it names."""

from collections.abc import Iterator, Sequence

from bacs.physics.bands import SUMMER, WINTER
from bacs.site.control_checks import control_mistakes
from bacs.site.plant import SIDES, Plant, Side
from bacs.site.points import Point
from bacs.site.schema import Site, unknown
from bacs.site.units import CELSIUS, conversion, converts, is_temperature
from bacs.site.zones import LIVEABLE_CELSIUS, Zone

_COLLECTION_MEAN_CELSIUS = (10.0, 25.0)  # the annual means for which ASHRAE's museum classes hold
_ROUNDING_KELVINS = 1e-9  # what a conversion from °F may lose

KeyMistakes = Iterator[tuple[str, str]]  # a key of the zone, and what is wrong with it


def zone_mistakes(site: Site, name: str) -> list[tuple[str, str]]:
    zone = site.zones[name]
    if found := list(_sources(site, zone)):
        return found  # the other checks need the zone's unit
    found += _band(site, zone)
    if zone.plant:
        found += [("plant", message) for message in _plant(site, zone, zone.plant)]
    if zone.control:
        found += [("control", message) for message in control_mistakes(site, zone, zone.control)]
    return found


def _sources(site: Site, zone: Zone) -> KeyMistakes:
    keys = ("air_temperature", "outdoor_temperature", "operative_temperature", "globe_temperature")
    temperatures = [(key, getattr(zone, key)) for key in keys if getattr(zone, key) is not None]
    temperatures += [("surfaces", name) for name in zone.surfaces or ()]
    if zone.estimator in site.models:
        if site.models[zone.estimator].kind != "estimator":
            yield "estimator", f"{zone.estimator!r} is a forecaster. Name an estimator."
        temperatures.append(("estimator", site.models[zone.estimator].targets[0]))
    elif zone.estimator is not None:
        yield "estimator", unknown("model", zone.estimator, site.models)
    for key, name in temperatures:
        if name not in site.points:
            yield key, unknown("point", name, site.points)
        elif not is_temperature(site.points[name].unit):
            yield key, f'Point {name!r} must be a temperature. Give it unit = "degC" or "degF".'
    if zone.humidity and zone.humidity not in site.points:
        yield "humidity", unknown("point", zone.humidity, site.points)
    elif zone.humidity and not converts(site.points[zone.humidity].unit, "%"):
        yield "humidity", f'Point {zone.humidity!r} must be a relative humidity. Give it unit = "%".'


def _band(site: Site, zone: Zone) -> KeyMistakes:
    unit = site.zone_unit(zone)
    to_celsius = conversion(unit, CELSIUS)
    comfort = zone.band.comfort(to_celsius)
    if comfort.adaptive and zone.outdoor_temperature is None:
        yield "band", "An adaptive band follows the weather. Give the zone an `outdoor_temperature`."
    if zone.band.humidity_band() and not zone.humidity:
        yield "band", "This band limits humidity. Give the zone its `humidity` point."
    mean = zone.band.mean_temperature
    if mean is not None and not _is_within(to_celsius(mean), _COLLECTION_MEAN_CELSIUS):
        low, high = conversion(CELSIUS, unit).both(_COLLECTION_MEAN_CELSIUS)
        yield "band", f"`mean_temperature` is in {unit}, like the air sensor, and must lie within {low:g} to {high:g}."
    if zone.setback and not site.has_hours(zone):
        yield ("setback", "A setback needs the site's [hours], or the zone's `hours` or `occupancy`.")
    if zone.occupancy is not None and zone.occupancy not in site.points:
        yield "occupancy", unknown("point", zone.occupancy, site.points)
    elif zone.occupancy and not _shows_presence(site.points[zone.occupancy]):
        yield "occupancy", f"Point {zone.occupancy!r} must be 0 when the zone is empty: a state, or a count of people."
    through_the_year = [comfort.band(outdoor) for outdoor in (WINTER, (WINTER + SUMMER) / 2, SUMMER)]
    if message := _wrong_limits(zone, unit, [comfort.heating, comfort.cooling, *through_the_year]):
        yield "band", message
    if zone.setback and (message := _wrong_limits(zone, unit, [to_celsius.both(zone.setback)])):
        yield "setback", message


def _shows_presence(point: Point) -> bool:
    return point.unit is None or point.unit == "%"


def _wrong_limits(zone: Zone, unit: str, bands_celsius: Sequence[tuple[float, float]]) -> str | None:
    to_celsius = conversion(unit, CELSIUS)
    if not all(_is_within(limit, LIVEABLE_CELSIUS) for band in bands_celsius for limit in band):
        low, high = conversion(CELSIUS, unit).both(LIVEABLE_CELSIUS)
        return f"Limits are in {unit}, like the air sensor, and must lie within {low:g} to {high:g}."
    deadband = zone.kelvins("deadband", to_celsius)
    if any(high - low < deadband - _ROUNDING_KELVINS for low, high in bands_celsius):
        return (
            f"The upper limit must be above the lower by the `deadband`, {deadband / to_celsius.factor:.3g}, or more."
        )
    return None


def _is_within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]


def _plant(site: Site, zone: Zone, plant: Plant) -> Iterator[str]:
    if not zone.outdoor_temperature:
        yield "A plan follows the weather. Give the zone an `outdoor_temperature`."
    if plant.objective == "carbon" and site.tariff.carbon is None:
        yield "The carbon objective needs `carbon` in [tariff]."
    for key in ("price", "carbon"):
        if getattr(plant, f"heating_{key}") is not None and getattr(site.tariff, key) is None:
            yield f"`heating_{key}` is the exception to the site's `{key}`. Give that too, in [tariff]."
    if plant.sun and plant.sun not in site.points:
        yield unknown("point", plant.sun, site.points)
    named = (plant.heating_from, plant.cooling_from)
    missing = [name for name in named if name is not None and name not in site.plants]
    for name in missing:
        yield unknown("shared plant", name, site.plants)
    for cop in (plant.heating_cop, plant.cooling_cop):
        if isinstance(cop, str) and cop not in site.points:
            yield unknown("point", cop, site.points)
    if not missing:
        yield from _heat_inputs(site, plant)


def _is_added_up(site: Site, plant: Plant, side: Side) -> bool:
    """Whether that side's power counts towards a limit that it shares with other zones."""
    shared = plant.shared_plant(side)
    if shared and site.plants[shared].capacity:
        return True
    return site.tariff.limits_the_peak and (site.supply(plant, side).is_electric or plant.fan_power > 0)


def _heat_inputs(site: Site, plant: Plant) -> Iterator[str]:
    for side in SIDES:
        name = getattr(plant, side)
        if not name:
            continue
        if name not in site.points:
            yield unknown("point", name, site.points)
            continue
        point = site.points[name]
        if converts(point.unit, "kWh" if point.kind == "counter" else "kW"):
            continue
        is_position = point.kind != "counter" and (point.unit is None or converts(point.unit, "%"))
        needs_kilowatts = plant.peak_power or (plant.heating and plant.cooling) or _is_added_up(site, plant, side)
        if not is_position:
            yield f"{name!r} must be a power, a counter of energy, a position in %, or a state of 0 or 1."
        elif needs_kilowatts and not getattr(plant, f"{side}_capacity"):
            yield f"{name!r} is a position, so give the kW that it stands for when open, in `{side}_capacity`."
