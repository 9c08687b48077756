"""What the service does at every poll and in every slot. The time is always an argument."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

import pandas as pd

from bacs.control import setpoints
from bacs.errors import BacsError, NotReadyError
from bacs.intake import weather
from bacs.intake.meters import apportion
from bacs.intake.polling import advance, reading_of
from bacs.modbus.poller import Poller
from bacs.models import estimates
from bacs.models.forecaster import forecasts
from bacs.models.forecaster.engine import HORIZON
from bacs.models.version import active_version
from bacs.repair import filling
from bacs.service import alerts
from bacs.service.schedule import queue_due_jobs
from bacs.site.times import HOUR, slot_of
from bacs.store import readings, tallies
from bacs.store.database import DatabaseError
from bacs.store.fills import REACH
from bacs.store.opening import Store
from bacs.store.records import Reading

logger = logging.getLogger(__name__)

_LATE_DATA = HOUR  # how long a slot may wait for pushed inputs and still get its estimate
_FORECASTS_KEPT = 3 * HOUR  # how often a forecast is stored
_PATIENCE_AT_SHUTDOWN = 60.0  # s


class Cycle:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._poller = Poller(store.site, store.site.points)
        self._tallies = tallies.load(store)
        self._unsaved: list[Reading] = []
        self._storing = True
        self._open_slot: datetime | None = None
        self._processed: datetime | None = None
        unwired = [name for name in self._tallies if not store.site.points[name].device]
        tallies.forget(store, [reading_of(name, self._tallies.pop(name), store.site.interval) for name in unwired])

    def tick(self, now: datetime) -> None:
        self.poll(now)
        self.process()

    def poll(self, now: datetime) -> None:
        """While the database is busy or down, polling goes on, and the closed slots wait in memory."""
        site = self._store.site
        for name, sample in self._poller.poll().items():
            tally = self._tallies.get(name)
            self._tallies[name], closed, unbooked = advance(
                site.points[name], tally, sample, now, site.interval, site.settings.poll
            )
            if closed:
                self._unsaved.append(reading_of(name, closed, site.interval))
            if unbooked:
                self._unsaved += apportion(site, name, pd.DataFrame([unbooked]))
        try:
            self._save(site.settings.poll.total_seconds() / 4)
        except DatabaseError as error:
            if self._storing:
                logger.warning("Readings are held in memory until they can be stored. %s", error)
            self._storing = False
        else:
            if not self._storing:
                logger.info("The held readings are stored")
            self._storing, self._open_slot = True, slot_of(now, site.interval)

    def process(self) -> None:
        """Once in each slot, after its first poll is stored: fill, estimate and set the setpoints."""
        if (slot := self._open_slot) and slot != self._processed:
            self._processed = slot
            begin_slot(self._store, slot)

    def close(self) -> None:
        self._poller.close()
        if not self._storing:
            self._save(_PATIENCE_AT_SHUTDOWN)

    def _save(self, patience: float) -> None:
        tallies.save(self._store, self._tallies, self._unsaved, patience)
        self._unsaved.clear()


def begin_slot(store: Store, slot: datetime) -> None:
    """A step that fails is logged, and the others go on."""
    _attempt("Fetching the weather", partial(weather.refresh, store, slot))
    _attempt("Checking for faults", partial(alerts.watch, store, slot))
    _attempt("Filling gaps", partial(fill_recent, store, slot))
    for name in store.site.models:
        _attempt(f"Estimating {name}", partial(record_estimates, store, name, slot - _LATE_DATA, slot))
    for zone in store.site.zones:
        _attempt(f"Setting the setpoints of {zone}", partial(record_setpoint, store, zone, slot))
    for name, model in store.site.models.items():
        if model.kind == "forecaster" and slot == slot_of(slot, _FORECASTS_KEPT):
            _attempt(f"Forecasting {name}", partial(record_forecast, store, name, slot))
    _attempt("Scheduling", partial(queue_due_jobs, store, slot))
    _attempt("Sending alerts", partial(alerts.notify, store))


def fill_recent(store: Store, slot: datetime) -> None:
    """While a gap is open or has just closed, fill it anew: its far edge improves all of it."""
    look_back = 2 * _LATE_DATA
    known = readings.measured(store, list(store.site.stored_points), slot - look_back, slot, trusted=True).count()
    if names := known.index[known < look_back // store.site.interval].tolist():
        filling.fill(store, filling.load(store), slot - REACH, slot, names)


def record_forecast(store: Store, model: str, slot: datetime) -> None:
    with suppress(NotReadyError):
        question = forecasts.Question(slot, HORIZON, by="hour")
        forecasts.JOURNAL.add(store, model, [forecasts.forecast(store, active_version(store, model), question)])


def record_estimates(store: Store, model: str, start: datetime, end: datetime) -> None:
    try:
        version = active_version(store, model)
    except NotReadyError:
        return
    estimates.JOURNAL.add(store, model, estimates.between(store, version, start, end))


def record_setpoint(store: Store, zone: str, slot: datetime) -> None:
    setpoints.JOURNAL.add(store, zone, [setpoints.work_out(store, zone, slot)])


def _attempt(step: str, run: Callable[[], None]) -> None:
    try:
        run()
    except Exception as error:
        logger.error("%s failed: %s", step, error, exc_info=not isinstance(error, BacsError))
