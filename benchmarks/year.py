"""The service's memory through a simulated year of the demo site, retraining included. BACS_DAYS sets a shorter run."""

import logging
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bacs.service.running import VirtualClock, open_service
from bacs.site.file import load_site
from bacs.store import jobs
from bacs.store.opening import open_store
from bacs_simulators import campus
from bacs_simulators.server import free_port, modbus_servers
from benchmarks.buildings import print_row
from benchmarks.campus import status

START = datetime(2025, 1, 1, tzinfo=UTC)


def main() -> None:
    logging.disable(logging.WARNING)
    days, clock = int(os.environ.get("BACS_DAYS", 365)), VirtualClock(START)
    buildings = campus.Campus(1, START, has_setback=True)
    print_row("Day", "Memory, MB", "Jobs so far")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bacs.toml").write_text(campus.site_text(free_port()).replace('poll = "5s"', 'poll = "20min"'))
        with (
            open_store(site := load_site(Path(folder))) as store,
            modbus_servers(site, lambda: buildings.registers(site, clock.now), buildings.write),
            open_service(store, clock) as service,
        ):
            for now in service.run_in_step(clock, START + timedelta(days)):
                if not (now - START) % timedelta(7):
                    print_row(
                        (now - START).days,
                        round(status(os.getpid(), "VmRSS")),
                        len(jobs.newest_first(store, 0, 10_000)),
                    )
