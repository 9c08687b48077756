"""What the service does at every poll and in every slot. The time is always an argument."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial

from bacs.control import setpoints
from bacs.errors import BacsError, NotReadyError
from bacs.intake.polling import advance, reading_of
from bacs.modbus.poller import Poller
from bacs.models import estimates
from bacs.models.version import active_version
from bacs.repair import filling
from bacs.repair.gaps import REACH
from bacs.service.schedule import queue_due_jobs
from bacs.site.times import HOUR, slot_of
from bacs.store import readings, tallies
from bacs.store.opening import Store
from bacs.store.records import Reading

logger = logging.getLogger(__name__)

_LATE_DATA = HOUR  # how long a slot may wait for pushed inputs and still get its estimate


class Cycle:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._poller = Poller(store.site, store.site.points)
        self._tallies = tallies.load(store)
        self._unsaved: list[Reading] = []
        self._slot: datetime | None = None
        unwired = [name for name in self._tallies if not store.site.points[name].device]
        tallies.forget(store, [reading_of(name, self._tallies.pop(name), store.site.interval) for name in unwired])

    def tick(self, now: datetime) -> None:
        """Poll and store. At the first poll of a slot, also fill, estimate and set the setpoints."""
        slot = slot_of(now, self._store.site.interval)
        if _attempt("Polling", partial(self._poll, now)) and slot != self._slot:
            self._slot = slot
            begin_slot(self._store, slot)

    def close(self) -> None:
        self._poller.close()

    def _poll(self, now: datetime) -> None:
        site = self._store.site
        for name, sample in self._poller.poll().items():
            tally = self._tallies.get(name)
            self._tallies[name], closed = advance(
                site.points[name], tally, sample, now, site.interval, site.settings.poll
            )
            if closed:
                self._unsaved.append(reading_of(name, closed, site.interval))
        # If the database fails, the closed slots wait for the next poll.
        tallies.save(self._store, self._tallies, self._unsaved)
        self._unsaved.clear()


def begin_slot(store: Store, slot: datetime) -> None:
    """A step that fails is logged, and the others go on."""
    _attempt("Filling gaps", partial(fill_recent, store, slot))
    for model in store.site.models:
        _attempt(f"Estimating {model}", partial(record_estimates, store, model, slot - _LATE_DATA, slot))
    for zone in store.site.zones:
        _attempt(f"Setting the setpoints of {zone}", partial(record_setpoint, store, zone, slot))
    _attempt("Scheduling", partial(queue_due_jobs, store, slot))


def fill_recent(store: Store, slot: datetime) -> None:
    """While a gap is open or has just closed, fill it anew: its far edge improves all of it."""
    names = list(filling.fillable(store.site))
    look_back = 2 * _LATE_DATA
    if readings.measured(store, names, slot - look_back, slot).count().sum() < len(names) * (
        look_back // store.site.interval
    ):
        filling.fill(store, filling.load(store), slot - REACH, slot)


def record_estimates(store: Store, model: str, start: datetime, end: datetime) -> None:
    try:
        version = active_version(store, model)
    except NotReadyError:
        return
    estimates.JOURNAL.add(store, model, estimates.between(store, version, start, end))


def record_setpoint(store: Store, zone: str, slot: datetime) -> None:
    setpoints.JOURNAL.add(store, zone, [setpoints.work_out(store, zone, slot)])


def _attempt(step: str, run: Callable[[], None]) -> bool:
    try:
        run()
    except Exception as error:
        logger.error("%s failed: %s", step, error, exc_info=not isinstance(error, BacsError))
        return False
    return True
