"""Recording each slot's setpoints and plans, and reading them back."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice

from bacs.errors import BacsError, NotReadyError, listing
from bacs.planning import coordination, overrides
from bacs.planning.decision import Decision, PreparedZone, finish, prepare
from bacs.planning.records import PLAN_STEPS, PLANS, SETPOINTS, Plan, Setpoint
from bacs.planning.shared import SharedInputs
from bacs.planning.thermal import identification
from bacs.store.opening import Store
from bacs.store.recent import RecentReadings

logger = logging.getLogger(__name__)

# Each commit waits for the disk. A batch shares that wait, and is small enough not to hold up polling or write-back.
_ZONES_PER_COMMIT = 20
_MANY_ZONES = 25  # up to here, reading all their loads again takes no longer than a plan


def setpoint(store: Store, name: str, slot: datetime, now: datetime) -> Setpoint:
    """What the service recorded for a slot, or else what follows from the store and the site file now."""
    found = without_override(store, name, slot, now)
    is_present = slot <= now < slot + store.site.interval
    override = overrides.override(store, name, now) if is_present else found.override
    return overrides.overridden(found, override, store.site)


def without_override(store: Store, name: str, slot: datetime, now: datetime) -> Setpoint:
    site = store.site
    is_present = slot <= now < slot + site.interval
    # A zone that only advises by its band is worked out again, since data may have come in during the slot.
    # What was planned, or may have been written to the plant, stands for its slot.
    is_recomputed = is_present and not (site.zone(name).plant or site.zone(name).control)
    recorded = [] if is_recomputed else SETPOINTS.between(store, name, slot, slot + site.interval)
    return recorded[0] if recorded else _decide(SharedInputs(store, slot), name).setpoint


def plan(store: Store, name: str, slot: datetime) -> Plan:
    """The plan that was recorded for a slot, or else a new one. Raises NotReadyError if none can be made."""
    identification.plant_of(store.site, name)
    stored = PLANS.get(store, name)
    if stored and stored.time == slot:
        return stored
    decision = _decide(SharedInputs(store, slot), name)
    if decision.plan is None:
        model = identification.current(store, name)
        cure = "" if model and model.dynamics else f" Run `bacs identify {name}`, or wait for the service."
        raise NotReadyError(decision.setpoint.reason + cure)
    return decision.plan


def record(store: Store, name: str, slot: datetime) -> None:
    """Record one zone's setpoints and plan, and raise any error."""
    shared = SharedInputs(store, slot)
    _save(store, [_with_override(shared, _decide(shared, name))])


def record_zones(
    store: Store, names: Iterable[str], slot: datetime, readings: RecentReadings | None = None
) -> dict[str, Setpoint]:
    """Record the setpoints and plans of many zones. A zone that fails is logged and left out, and the others go on."""
    decisions = _decide_all(SharedInputs(store, slot, readings), names)
    recorded: dict[str, Setpoint] = {}
    while batch := list(islice(decisions, _ZONES_PER_COMMIT)):
        try:
            _save(store, batch)
        except Exception as error:
            _log_failure(f"Storing the setpoints of {listing([each.setpoint.zone for each in batch])}", error)
        else:
            recorded |= {decision.setpoint.zone: decision.setpoint for decision in batch}
    return recorded


def _decide(shared: SharedInputs, name: str) -> Decision:
    """One zone's decision, in the company of the zones that it is planned with. It raises that zone's errors."""
    zone = prepare(shared, name)
    if not zone.plan:
        return finish(shared, zone, None)
    companions = coordination.companions(shared.site, name)
    zones = _prepare_all(shared, [other for other in companions if other != name]) | {name: zone}
    is_large = len(shared.site.zones) > _MANY_ZONES
    loads = _kept_for_the_slot(shared.store, shared.slot) if is_large else shared
    solutions = dict(coordination.solve(loads, _requests(zones)))
    return finish(shared, zone, solutions[name])


@lru_cache(1)
def _kept_for_the_slot(store: Store, slot: datetime) -> SharedInputs:
    """A page may ask for every zone in turn, and each needs the past loads of all. Those hardly change in a slot."""
    return SharedInputs(store, slot)


def _decide_all(shared: SharedInputs, names: Iterable[str]) -> Iterator[Decision]:
    zones = _prepare_all(shared, names)
    unplanned = [(name, None) for name, zone in zones.items() if not zone.plan]
    for name, solution in chain(unplanned, coordination.solve(shared, _requests(zones))):
        try:
            yield _with_override(shared, finish(shared, zones[name], solution))
        except Exception as error:
            _log_failure(f"Setting the setpoints of {name}", error)


def _prepare_all(shared: SharedInputs, names: Iterable[str]) -> dict[str, PreparedZone]:
    zones = {}
    for name in names:
        try:
            zones[name] = prepare(shared, name)
        except Exception as error:
            _log_failure(f"Setting the setpoints of {name}", error)
    return zones


def _requests(zones: Mapping[str, PreparedZone]) -> dict[str, coordination.PlanRequest]:
    return {
        name: coordination.PlanRequest(zone.plan.problem, zone.plan.rates) for name, zone in zones.items() if zone.plan
    }


def _with_override(shared: SharedInputs, decision: Decision) -> Decision:
    """The record keeps bacs's own setpoints, with the override beside them, since they take over when it ends."""
    override = overrides.override(shared.store, decision.setpoint.zone, shared.slot)
    return decision._replace(setpoint=decision.setpoint.model_copy(update={"override": override}))


def _save(store: Store, decisions: Sequence[Decision]) -> None:
    with store.write() as connection:
        for decision in decisions:
            name = decision.setpoint.zone
            SETPOINTS.write(connection, name, [decision.setpoint], anew=True)
            if store.site.zones[name].plant:
                PLANS.put(connection, name, decision.plan)
            if decision.first_step:
                PLAN_STEPS.write(connection, name, [decision.first_step], anew=True)


def _log_failure(step: str, error: Exception) -> None:
    logger.error("%s failed: %s", step, error, exc_info=not isinstance(error, BacsError))
