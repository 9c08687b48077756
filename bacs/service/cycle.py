"""What the service does at every poll and in every slot. The time is always an argument."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from bacs.planning import overrides, setpoints
from bacs.service.collector import Collector
from bacs.service.duties import Duties, Owned
from bacs.service.notifications.notifier import Notifier
from bacs.service.reloading import SiteReloader
from bacs.service.slot_steps import attempt, begin_slot, end_slot
from bacs.site.times import EPOCH, Clock, slot_of
from bacs.store.claims import Claims
from bacs.store.database import DatabaseError
from bacs.store.opening import Store
from bacs.store.recent import RecentReadings

_ALL_DUTIES = Duties()
_ALERT_PATIENCE_SECONDS = 3.0  # for which a tick, or the end of the service, waits for alerts to be taken


class Cycle:
    """On the wall clock, threads call `poll`, `process` and the `follow_` methods apart. `tick` does all in turn."""

    def __init__(
        self,
        reloader: SiteReloader,
        clock: Clock | None = None,
        claims: Claims | None = None,
        duties: Duties = _ALL_DUTIES,
    ) -> None:
        """With no clock, the time stands at that of the last poll."""
        self._now = EPOCH
        self._claims = claims or Claims(reloader.store)
        self._clock = clock or (lambda: self._now)
        self.collector = Collector(reloader, self._clock, self._claims, duties)
        self._notifier = Notifier()
        self._readings = RecentReadings(reloader.store, EPOCH)
        self._open_slot: datetime | None = None
        self._processed: tuple[datetime, Store, Owned] | None = None

    def tick(self, now: datetime) -> None:
        """All that is due at a time, to its end."""
        self._now = now
        self._claims.take(())  # renews the proof of the locks, on which writing depends
        self.follow_database()
        self.poll(now)
        self.collector.wait_until_idle()
        self._do_due_work()
        self.collector.wait_until_idle()
        self._send_alerts()
        self._notifier.wait(_ALERT_PATIENCE_SECONDS)

    def poll(self, now: datetime, patience: float | None = None) -> None:
        """A connection that takes longer than `patience` seconds holds up neither the others nor the next poll."""
        self._now = now
        if self.collector.poll(now, patience):
            self._open_slot = slot_of(now, self.collector.store.site.interval)

    def process(self) -> None:
        """The slot's work, once in each slot, after its first poll is stored. Otherwise there is little to do."""
        self._do_due_work()
        if self._notifier.is_time_to_look():
            self._send_alerts()

    def _do_due_work(self) -> None:
        store, owned, slot = self.collector.store, self.collector.owned, self._open_slot
        if slot and not self.collector.clock_fault:
            attempt("Loading trend logs", self.collector.store_trend_logs)
            if (slot, store, owned) != self._processed:
                self._processed = slot, store, owned
                self._process_slot(store, owned, slot)
            self._remove_expired_overrides(store)

    def follow_database(self) -> None:
        """Take up operators' commands from the database."""
        self.collector.board.read_database(self.collector.store)

    def follow_this_host(self) -> None:
        """Take up the stop file, and notice a database or a lock that has gone silent. It never waits."""
        self.collector.board.deliver()

    def close(self) -> None:
        self.collector.close()
        self._notifier.wait(_ALERT_PATIENCE_SECONDS)
        self._send_alerts(at_once=True)
        self._notifier.wait(_ALERT_PATIENCE_SECONDS)

    def _process_slot(self, store: Store, owned: Owned, slot: datetime) -> None:
        self._readings = self._readings.moved_on(store, slot)
        if owned.slots:
            begin_slot(store, slot, self._readings)
        zones = [name for name in store.site.zones if name in owned.zones]
        recorded = setpoints.record_zones(store, zones, slot, self._readings)
        controlled = {name: setpoint for name, setpoint in recorded.items() if setpoint.mode == "control"}
        attempt("Passing on the setpoints", partial(self.collector.board.post_setpoints, controlled))
        if owned.slots:
            end_slot(store, slot)
            self._notifier.retry_failed(store)

    def _remove_expired_overrides(self, store: Store) -> None:
        """So that no clock, however wrong, can bring one back."""
        known = self.collector.board.instructions.overrides
        if expired := [zone for zone, override in known.items() if override.first_end <= self._now]:
            with suppress(DatabaseError):
                overrides.remove_expired(store, expired, self._now)

    def _send_alerts(self, at_once: bool = False) -> None:
        """Among several processes only one sends, so that nobody is told twice."""
        if self.collector.owned.slots:
            with suppress(DatabaseError):  # the outbox keeps them, and the outage is logged elsewhere
                self._notifier.send(self.collector.store, self._clock(), at_once)
