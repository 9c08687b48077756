"""Keeping one zone's BMS on its setpoints, on its fallback, or in someone else's hands."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from bacs.control import orders
from bacs.control.outputs import WHO, Outputs
from bacs.control.records import JOURNAL
from bacs.site.plant import SIDES
from bacs.site.times import HOUR, format_time, slot_of
from bacs.store import audit, faults
from bacs.store.audit import Event
from bacs.store.database import DatabaseError
from bacs.store.faults import Finding
from bacs.store.opening import Store
from bacs.store.records import Sample
from bacs.store.shelves import Shelf

logger = logging.getLogger(__name__)

State = Literal["advising", "starting", "controlling", "overridden", "fallback", "stopped", "yielded", "shut down"]

REST = HOUR  # on the fallback, after a write has failed
_PATIENCE = 2.0  # s, for a turn at the database
_LANDED = ("confirmed", "unchanged")


class Status(BaseModel, frozen=True):
    state: State
    since: datetime | None = None
    why: str = ""
    held: dict[str, float] = Field({}, description="What each setpoint's point was last known to hold")
    yielded: dict[str, datetime] = Field({}, description="When someone else changed a point")


STATUSES = Shelf("controls", Status)


def status_of(store: Store, zone: str) -> Status:
    if store.site.zones[zone].mode == "advise":
        return Status(state="advising")
    return STATUSES.get(store, zone) or Status(state="starting")


@dataclass(frozen=True)
class _Aim:
    state: State
    why: str
    values: dict[str, float] | None = None  # None: the fallback
    who: str = WHO


class Supervisor:
    def __init__(self, outputs: Outputs) -> None:
        self.outputs, self._store, self._control = outputs, outputs.store, outputs.control
        self._started: datetime | None = None
        self._saved = self._status = STATUSES.get(self._store, outputs.zone) or Status(state="starting")
        own = outputs.control.outputs.values()
        self._held = {name: value for name, value in self._status.held.items() if name in own}
        self._yielded = {name: time for name, time in self._status.yielded.items() if name in own}
        # After a crash or a break, a point may hold a write that was never confirmed, or the controller's own fallback.
        self._excused = {name: audit.last_sent(self._store, name) for name in own}
        self._samples: Mapping[str, Sample] = {}
        self._failure: tuple[datetime, str] | None = None
        self._restored: dict[str, float] = {}
        self._refused: datetime | None = None  # when the BMS last refused the fallback
        self._beat: float | None = None

    @property
    def state(self) -> State:
        return self._status.state

    def step(self, now: datetime, samples: Mapping[str, Sample] | None = None) -> None:
        """After each poll, with its samples, and whenever there are new setpoints or orders."""
        self._samples = self._samples if samples is None else samples
        try:
            aim = self._aim(now)
        except DatabaseError:
            aim = _Aim("fallback", "The database is out of reach.")
        if self._is_reachable():
            if samples is not None and aim.state != "stopped":
                self._notice_changes(now, {name: self.outputs.polled(name, samples) for name in self._held})
            aim = self._drive(aim, now)
            if samples is not None or self._status.state not in ("controlling", "overridden", "yielded"):
                self._keep_alive(aim, now)
        elif self._samples:
            self.sit_out()
            aim = aim if aim.state == "stopped" else _Aim("fallback", "The BMS does not answer.")
        self._report(aim, now)

    def release(self, now: datetime, why: str) -> None:
        """Leave the BMS on its fallback. What someone else has set stays."""
        if self._status.state not in ("starting", "stopped", "shut down") or self._held:
            self._notice_changes(now, dict.fromkeys(self._held))
            self._refused = None
            landed = self._restore(why)
            self._held = {name: value for name, value in self._held.items() if name in self._yielded or not landed}
            self._report(_Aim("shut down", why if landed else f"{why} The fallback could not be written."), now)

    def _aim(self, now: datetime) -> _Aim:
        store, zone, interval = self._store, self.outputs.zone, self._store.site.interval
        if stop := orders.stopped(store):
            return _Aim("stopped", f"Stopped by {stop.who}" + (f": {stop.why}" if stop.why else "."))
        override = orders.override(store, zone, now)
        if self._yielded or self._failure:
            self._take_back(
                now, max(filter(None, (orders.resumed(store), override.time if override else None)), default=None)
            )
        if self._failure:
            return _Aim("fallback", self._failure[1])
        if self._control.changeover not in (None, *SIDES) and self._cools() is None:
            return _Aim("fallback", f"{self._control.changeover} does not show whether the plant heats or cools.")
        slot = slot_of(now, interval)
        setpoint = JOURNAL.last(store, zone, slot - interval, slot + interval)
        humidity = setpoint.humidity.setpoint if setpoint and setpoint.humidity else self._control.fallback.humidity
        if override:
            wanted = {
                "heating": override.heating,
                "cooling": override.cooling,
                "humidity": override.humidity or humidity,
            }
            return _Aim("overridden", override.why, self._values(wanted), override.who)
        if setpoint is None or setpoint.mode != "control":
            self._started = self._started or now
            is_new = now - self._started < min(interval, HOUR / 12) and self._status.state in ("starting", "shut down")
            return (
                _Aim(self._status.state, self._status.why, {}) if is_new else _Aim("fallback", "Planning has stopped.")
            )
        if setpoint.hazard:
            return _Aim("fallback", setpoint.hazard)
        wanted = {"heating": setpoint.heating.air, "cooling": setpoint.cooling.air, "humidity": humidity}
        return _Aim("controlling", setpoint.headline, self._values(wanted))

    def _values(self, wanted: Mapping[str, float | None]) -> dict[str, float]:
        return self.outputs.values({key: value for key, value in wanted.items() if value is not None}, self._cools())

    def _cools(self) -> bool | None:
        sample = self._samples.get(self._control.changeover or "")
        return None if sample is None or sample.value is None else sample.value >= 0.5

    def _is_reachable(self) -> bool:
        return any(self.outputs.polled(name, self._samples) is not None for name in self._control.outputs.values())

    def sit_out(self) -> None:
        """While it cannot write, the controller's watchdog may put the fallback in place."""
        self._restored.clear()
        for name in self._control.outputs.values():
            self._excused.setdefault(name, [])

    def _take_back(self, now: datetime, ordered: datetime | None) -> None:
        """In time, or when an operator says so."""
        if self._failure and (now - self._failure[0] >= REST or (ordered and ordered > self._failure[0])):
            self._failure = None
        last = max(self._yielded.values(), default=None)
        if last and (now - last >= self._control.yield_for or (ordered and ordered > last)):
            self._yielded.clear()

    def _notice_changes(self, now: datetime, polled: Mapping[str, float | None]) -> None:
        """A poll may be older than the last write, so only a fresh read counts as evidence."""
        outputs = self.outputs
        for name, hint in polled.items():
            held = self._held[name]
            if (found := hint if hint is not None and outputs.same(name, hint, held) else outputs.read(name)) is None:
                continue
            ours = [held]
            if name in self._excused:
                ours += [*self._excused.pop(name), outputs.fallback(self._cools())[name]]
            self._held[name] = found
            if not any(outputs.same(name, found, value) for value in ours):
                self._yielded[name] = now
                event = Event(now, "the BMS", "yield", name, found, f"Someone changed it from {held:g}.")
                with suppress(DatabaseError), self._store.write(_PATIENCE) as connection:
                    audit.add(connection, event)

    def _drive(self, aim: _Aim, now: datetime) -> _Aim:
        if aim.values is not None and not self._yielded:
            try:
                aim = self._write(aim, aim.values, now)
            except DatabaseError:
                aim = _Aim("fallback", "The database is out of reach.")
        if self._yielded and aim.state != "stopped":
            name, time = max(self._yielded.items(), key=lambda item: item[1])
            until = format_time(time + self._control.yield_for)
            aim = _Aim("yielded", f"Someone changed {name} at the BMS. bacs leaves it until {until}, or until resumed.")
        if aim.values is None:
            landed = self._restore(aim.why)
            if aim.state == "stopped" and landed:
                self._held.clear()  # the BMS is the operator's now
            return aim if landed else _Aim(aim.state, f"{aim.why} The fallback could not be written.")
        self._restored.clear()
        return aim

    def _write(self, aim: _Aim, values: dict[str, float], now: datetime) -> _Aim:
        outputs, is_new = self.outputs, aim.state != self._status.state
        due = {
            name: value
            for name, value in values.items()
            if name not in self._held
            or (
                not outputs.same(name, self._held[name], value)
                if is_new or aim.state == "overridden"
                else outputs.is_worth_writing(name, self._held[name], value)
            )
        }
        if due:
            self._notice_changes(now, dict.fromkeys(self._held))
        for name in () if self._yielded else outputs.in_order(due, self._held):
            event = outputs.write(name, due[name], aim.why, aim.who)
            if event.outcome in _LANDED and event.value is not None:
                self._held[name] = event.value
            elif event.outcome in ("withheld", "expired") and not outputs.is_spent(name):
                break  # the other waits too, lest they cross
            else:
                self._excused[name] = [due[name], *filter(None, [outputs.read(name)])]
                self._failure = now, f"Writing {name} failed: {event.outcome}. {event.detail}"
                return _Aim("fallback", self._failure[1])
        return aim

    def _restore(self, why: str) -> bool:
        """Write the fallback until it has landed once. Beside someone else's setpoint, it keeps its distance."""
        outputs, control = self.outputs, self._control
        values = {name: value for name, value in outputs.fallback(self._cools()).items() if name not in self._yielded}
        if control.heating and control.cooling and {control.heating, control.cooling} & self._yielded.keys():
            pair = values | {name: self._held[name] for name in self._yielded if name in self._held}
            if pair.get(control.heating, -1e9) >= pair.get(control.cooling, 1e9) - 0.5:
                values = {name: value for name, value in values.items() if name == control.humidity}
        due = {name: value for name, value in values.items() if self._restored.get(name) != value}
        now = outputs.clock()
        for name in outputs.in_order(due, self._held) if not self._refused or now - self._refused >= REST else ():
            event = outputs.write(name, due[name], why, action="fallback")
            if event.outcome in _LANDED:
                self._held[name] = self._restored[name] = due[name]
            elif event.outcome in ("rejected", "mismatch"):  # asking again at each poll would only wear it out
                self._refused = now
        return all(self._restored.get(name) == value for name, value in values.items())

    def _keep_alive(self, aim: _Aim, now: datetime) -> None:
        """On the fallback the heartbeat stops, so that the controller takes over even if no write gets through."""
        if aim.state not in ("controlling", "overridden", "yielded"):
            self._beat = None
            for name in self._control.outputs.values():
                self._excused.setdefault(name, [])
        elif event := self.outputs.beat(self._beat):
            self._beat = event.value
            if event.outcome in ("rejected", "refused"):
                self._failure = now, f"Writing the heartbeat failed. {event.detail}"

    def _report(self, aim: _Aim, now: datetime) -> None:
        zone, old = self.outputs.zone, self._status
        since = old.since if aim.state == old.state else now
        self._status = Status(state=aim.state, since=since, why=aim.why, held=self._held, yielded=self._yielded)
        if aim.state != old.state:
            level = logging.INFO if aim.state in ("controlling", "overridden") else logging.WARNING
            logger.log(level, "Zone %s: %s. %s", zone, aim.state, aim.why)
        if self._status == self._saved:
            return
        with suppress(DatabaseError), self._store.write(_PATIENCE) as connection:
            STATUSES.put(connection, zone, self._status)
            if aim.state != self._saved.state:
                faults.set_control_fault(self._store, connection, zone, _alert(zone, aim, now), now)
            self._saved = self._status


def _alert(zone: str, aim: _Aim, now: datetime) -> Finding | None:
    if aim.state == "yielded":
        return Finding("yielded", zone, [], f"Zone {zone} has yielded. {aim.why}", now, now)
    if aim.state in ("fallback", "stopped", "shut down"):
        return Finding("fallback", zone, [], f"Zone {zone} is on its fallback. {aim.why}", now, now)
    return None
