"""From the buses to stored slots, whether or not the database is there."""

import logging
from collections.abc import Collection
from datetime import datetime
from time import monotonic

import pandas as pd

from bacs.intake.meters import apportion
from bacs.intake.polling import advance, reading_of
from bacs.modbus.poller import Poller
from bacs.service.spool import Spool
from bacs.store import devices, readings, tallies
from bacs.store.database import DatabaseError
from bacs.store.opening import Store
from bacs.store.records import Reading, Sample

logger = logging.getLogger(__name__)

_MOST_HELD = 500_000  # readings in memory, when the spool cannot take them either


class Collector:
    def __init__(self, store: Store, lines: Collection[str], before: "Collector | None" = None) -> None:
        """It polls the devices on `lines`, and carries on from where the store, or the collector `before`, stands."""
        site = store.site
        self.store, self.lines = store, lines
        self.storing: bool = before is None or before.storing
        self._spool = Spool.of(site)
        self._unsaved: list[Reading] = before._unsaved if before else []
        points = {name: p for name, p in site.points.items() if p.device and site.bus_of(p.device).line in lines}
        known = tallies.load(store)
        self._tallies: dict[str, tallies.Tally] = {}
        for name, tally in (known | (before._tallies if before else {})).items():
            if name in points and tally.fingerprint == points[name].fingerprint:
                self._tallies[name] = tally
            elif name in points or (before and name in before._tallies) or not site.points[name].device:
                # Its wiring or its owner has changed, so its samples so far end here.
                self._unsaved.append(reading_of(name, tally, site.interval))
        self._unwired = [store.point_ids[name] for name in known if not site.points[name].device]
        self.poller = Poller(site, points, devices.load(store))

    def poll(self, now: datetime) -> dict[str, Sample]:
        site, samples = self.store.site, self.poller.poll(now)
        points, interval, period = site.points, site.interval, site.settings.poll
        for name, sample in samples.items():
            self._tallies[name], closed, unbooked = advance(
                points[name], self._tallies.get(name), sample, now, interval, period
            )
            if closed:
                self._unsaved.append(reading_of(name, closed, interval))
            if unbooked:
                self._unsaved += apportion(site, name, pd.DataFrame([unbooked]))
        return samples

    def save(self) -> None:
        patience = self.store.site.settings.poll.total_seconds() / 4
        try:
            with self.store.write(patience) as connection:
                tallies.save(self.store, connection, self._tallies, self._declared(self._unsaved))
                tallies.forget(connection, self._unwired)
                devices.save(connection, self.poller.health.values())
            self._unsaved.clear()
            self._unwired.clear()
            self._replay(patience)
        except DatabaseError as error:
            if self.storing:
                logger.warning("Readings go to the spool until they can be stored. %s", error)
            self.storing = False
            self._hold()
        else:
            if not self.storing:
                logger.info("Readings are stored again")
            self.storing = True

    def close(self) -> None:
        self.poller.close()
        if self._unsaved or not self.storing:
            self.save()
        if not self.storing:
            self._unsaved += [reading_of(name, own, self.store.site.interval) for name, own in self._tallies.items()]
            self._hold()

    def _declared(self, batch: list[Reading]) -> list[Reading]:
        return [reading for reading in batch if reading.point in self.store.point_ids]

    def _replay(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        for count, batch in enumerate(self._spool.batches()):
            if count and monotonic() > deadline:
                return
            with self.store.write(seconds) as connection:
                readings.write(self.store, connection, self._declared(batch), "unpolled")

    def _hold(self) -> None:
        try:
            if self._unsaved:
                self._spool.add(self._unsaved)
            self._unsaved.clear()
        except OSError as error:
            if len(self._unsaved) > _MOST_HELD:
                logger.error("%d readings are lost. The spool failed: %s", len(self._unsaved) - _MOST_HELD, error)
                del self._unsaved[_MOST_HELD:]
