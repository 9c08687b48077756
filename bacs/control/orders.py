"""What operators have ordered: overrides, and the stop. Both are in the store, so they outlast a restart."""

from datetime import datetime

from pydantic import BaseModel, Field

from bacs.control.records import Level, Setpoint
from bacs.errors import BacsError, NotFoundError
from bacs.site.schema import Site
from bacs.site.times import DAY, format_time
from bacs.site.units import CELSIUS, conversion
from bacs.store import audit, signals
from bacs.store.audit import Event
from bacs.store.opening import Store
from bacs.store.shelves import Shelf

LONGEST_OVERRIDE = 14 * DAY
CHANGED, _STOP, _RESUMED = "orders", "stop", "resumed"
_LIVEABLE = (5.0, 35.0)  # °C


class Order(BaseModel, frozen=True):
    time: datetime
    who: str
    why: str


class Override(Order, frozen=True):
    """Air setpoints, in the zone's unit."""

    until: datetime
    heating: float
    cooling: float
    humidity: float | None = Field(description="In % RH")


_OVERRIDES = Shelf("overrides", Override)


def override(store: Store, zone: str, now: datetime) -> Override | None:
    found = _OVERRIDES.get(store, zone)
    return found if found and now < found.until else None


def overridden(setpoint: Setpoint, order: Override | None) -> Setpoint:
    if order is None:
        return setpoint
    heating, cooling = (
        Level(air=air, operative=round(air + setpoint.offset, 3)) for air in (order.heating, order.cooling)
    )
    humidity = setpoint.humidity
    changes = {
        "basis": "override",
        "heating": heating,
        "cooling": cooling,
        "humidity": humidity.model_copy(update={"setpoint": order.humidity})
        if humidity and order.humidity
        else humidity,
        "operative": min(max(setpoint.operative, heating.operative), cooling.operative),
        "reason": f"Overridden by {order.who} until {format_time(order.until)}"
        + (f": {order.why}" if order.why else "."),
    }
    return setpoint.model_copy(update=changes)


def set_override(store: Store, present: Setpoint, order: Order, until: datetime, wanted: dict[str, float]) -> Override:
    """A setpoint that is not `wanted` stays as it is, unless the deadband pushes it."""
    site, zone = store.site, store.site.zones[present.zone]
    if not order.time < until <= order.time + LONGEST_OVERRIDE:
        raise BacsError(f"An override must end in the future, within the limit of {LONGEST_OVERRIDE.days} days.")
    if not wanted or ("humidity" in wanted and not present.humidity):
        raise BacsError("Give `heating` or `cooling`, or `humidity` for a zone whose band limits it.")
    to_celsius = conversion(present.unit, CELSIUS)
    deadband = round(zone.kelvins("deadband", to_celsius) / to_celsius.factor, 6)
    # The plan's present setpoints may be a night's setback, so the fallback is the better partner.
    usual = {"heating": present.heating.air, "cooling": present.cooling.air}
    usual |= zone.control.fallback.model_dump(exclude_none=True) if zone.control else {}
    heating = wanted.get("heating", min(usual["heating"], wanted.get("cooling", usual["cooling"]) - deadband))
    cooling = wanted.get("cooling", max(usual["cooling"], heating + deadband))
    if cooling - heating < deadband - 1e-6:
        raise BacsError(f"`cooling` must be above `heating` by the deadband, {deadband:g} {present.unit}, or more.")
    made = Override(**dict(order), until=until, heating=heating, cooling=cooling, humidity=wanted.get("humidity"))
    for key, value in made.model_dump(include={"heating", "cooling", "humidity"}, exclude_none=True).items():
        low, high = allowed(site, present.zone, key)
        if not low - 1e-9 <= value <= high + 1e-9 and (key in wanted or (zone.control and getattr(zone.control, key))):
            raise BacsError(f"`{key}` would be {value:g}, and must be within {low:g} to {high:g}.")
    shown = ", ".join(f"{key} {getattr(made, key):g}" for key in ("heating", "cooling", *wanted.keys() & {"humidity"}))
    with store.write() as connection:
        _OVERRIDES.put(connection, present.zone, made)
        signals.touch(connection, CHANGED)
        detail = f"{shown}, until {format_time(until)}"
        audit.add(connection, Event(order.time, order.who, "override", present.zone, None, order.why, detail=detail))
    return made


def allowed(site: Site, name: str, key: str) -> tuple[float, float]:
    """The limits of a zone's `heating`, `cooling` or `humidity` setpoint, in the zone's unit."""
    zone = site.zones[name]
    unit = "%" if key == "humidity" else str(site.points[zone.air_temperature].unit)
    output = zone.control and (getattr(zone.control, key) or (key != "humidity" and zone.control.setpoint))
    if output and (write := (point := site.points[output]).write):
        return conversion(str(point.unit), unit).both((write.min, write.max))
    return (20, 80) if key == "humidity" else conversion(CELSIUS, unit).both(_LIVEABLE)


def end_override(store: Store, zone: str, order: Order) -> None:
    if not override(store, zone, order.time):
        raise NotFoundError(f"Zone {zone!r} has no override.")
    with store.write() as connection:
        _OVERRIDES.put(connection, zone, None)
        signals.touch(connection, CHANGED)
        audit.add(connection, Event(order.time, order.who, "release", zone, None, order.why))


def stopped(store: Store) -> Order | None:
    return Order.model_validate_json(text) if (text := signals.get(store, _STOP)) else None


def resumed(store: Store) -> datetime | None:
    return datetime.fromisoformat(text) if (text := signals.get(store, _RESUMED)) else None


def stop(store: Store, order: Order) -> None:
    with store.write() as connection:
        signals.put(connection, _STOP, order.model_dump_json())
        signals.touch(connection, CHANGED)
        audit.add(connection, Event(order.time, order.who, "stop", store.site.settings.name, None, order.why))


def resume(store: Store, order: Order) -> None:
    """It also takes back the zones that have yielded."""
    with store.write() as connection:
        signals.put(connection, _STOP, "")
        signals.put(connection, _RESUMED, order.time.isoformat())
        signals.touch(connection, CHANGED)
        audit.add(connection, Event(order.time, order.who, "resume", store.site.settings.name, None, order.why))
