"""The real service, driving a simulated building through Modbus on a virtual clock."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from bacs.intake.series import reduce_to_slots
from bacs.service.running import Service, VirtualClock, open_service
from bacs.site.file import load_site
from bacs.store import outlooks, readings
from bacs.store.opening import Store, open_store
from bacs.store.records import Origin
from bacs_simulators.buildings import STEP
from bacs_simulators.server import free_port, modbus_servers
from bacs_simulators.trial.bms import Bms, site_text
from bacs_simulators.trial.case import DAY, Case, Run, Tariff

SLOT = 3  # steps
DAY_AHEAD_ERROR = 1.5  # K, as a standard deviation


@dataclass
class Loop:
    case: Case
    store: Store
    bms: Bms
    clock: VirtualClock
    step: int

    def advance(self) -> None:
        """Move the building and the clock on by a slot."""
        for conditions in self.case.conditions[self.step : self.step + SLOT]:
            self.bms.advance(conditions)
        self.step += SLOT
        self.clock.now += timedelta(seconds=SLOT * STEP)
        self.bms.sense(self.bms.run.steps[-SLOT:], self.case.conditions[self.step])

    def run(self, service: Service, slots: int) -> None:
        for _ in range(slots):
            if self.step % (DAY // 4) == 0:
                self._forecast()
            service.step(self.clock.now)
            self.advance()

    def _forecast(self) -> None:
        """Its error wanders with the lead, and grows from a third of its size at a day ahead."""
        rng, hourly = (
            np.random.default_rng([self.case.seed, self.step]),
            slice(self.step, self.step + 5 * DAY // 2, DAY // 24),
        )
        temperature, _, sun, _ = np.array(self.case.conditions[hourly]).T
        leads = np.arange(len(sun))
        likeness = np.linalg.cholesky(np.exp(-np.abs(leads[:, None] - leads) / 12))
        errors = (likeness @ rng.standard_normal((len(leads), 2))).T * np.sqrt(1 + 8 * leads / 24) / 3
        told = {"outdoor_t": temperature + DAY_AHEAD_ERROR * errors[0], "sun": sun * np.maximum(1 + 0.3 * errors[1], 0)}
        outlooks.save(
            self.store,
            self.clock.now,
            "pushed",
            {n: pd.Series(own, self.case.times[hourly]) for n, own in told.items()},
        )


@contextmanager
def closed_loop(case: Case, tariff: Tariff, folder: Path) -> Iterator[Loop]:
    """A site in the folder that has four weeks of ordinary operation behind it, and its BMS on loopback."""
    Path(folder, "bacs.toml").write_text(site_text(case, tariff, free_port()), "utf-8")
    with open_store(site := load_site(folder)) as store:
        bms, start, past = Bms(case, site, Run(copy.deepcopy(case.past.building))), case.scored.start, case.past.steps
        ends = range(SLOT, start + 1, SLOT)
        rows = pd.DataFrame([bms.sense(past[end - SLOT : end], case.conditions[end]) for end in ends], case.times[ends])
        for name in rows:
            point = site.points[str(name)]
            values = -rows[name].diff(-1) if point.kind == "counter" else rows[name][:-1]
            readings.save(store, reduce_to_slots(str(name), point, values, site.interval, Origin.IMPORTED))
        with modbus_servers(site, bms.registers, bms.write):
            yield Loop(case, store, bms, VirtualClock(case.start), start)


def planner(case: Case, tariff: Tariff) -> Run:
    with tempfile.TemporaryDirectory(prefix="bacs-trial-") as folder, closed_loop(case, tariff, Path(folder)) as loop:
        with open_service(loop.store, loop.clock) as service:
            loop.run(service, case.days * DAY // SLOT)
            writes = loop.bms.run.writes
        loop.bms.run.writes = writes  # without the fallback at shutdown
        return loop.bms.run
