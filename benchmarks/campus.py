"""`bacs serve` on the wall clock, polling 10,000 points each minute while a model trains.

A slot is two minutes here, so the work of each slot comes seven times as often as by default.
BACS_POINTS sets another size.
"""

import os
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from time import sleep

import numpy as np
import pandas as pd

from bacs.intake.series import reduce_to_slots
from bacs.site.file import load_site
from bacs.site.times import slot_of, wall_clock
from bacs.store import jobs, readings
from bacs.store.opening import open_store
from bacs.store.records import Origin
from benchmarks.buildings import print_row
from benchmarks.polling import POINTS, UNITS, gateways, site_text

SLOTS, INPUTS = 3, [f"x{n}" for n in range(10)]
MODEL = "".join(f"[points.{name}]\n" for name in ["y", *INPUTS]) + f'[models.m]\ntargets = ["y"]\ninputs = {INPUTS}\n'


def status(process: int, key: str) -> float:
    """In MB."""
    return int(Path(f"/proc/{process}/status").read_text().split(f"{key}:")[1].split()[0]) / 1000


def main() -> None:
    points = int(os.environ.get("BACS_POINTS", 10_000))
    with gateways(points // (UNITS * POINTS)) as ports, tempfile.TemporaryDirectory() as folder:
        text = site_text(ports, poll="60s").replace("poll =", 'interval = "2min"\npoll =')
        Path(folder, "bacs.toml").write_text(text + MODEL)
        with open_store(site := load_site(Path(folder))) as store:
            times = pd.date_range(end=slot_of(wall_clock(), site.interval), periods=20_000, freq=site.interval)
            rows = pd.DataFrame(np.random.default_rng(0).normal(size=(len(times), 10)), times, INPUTS)
            for name, values in rows.assign(y=np.sin(rows).sum(axis="columns")).items():
                readings.save(store, reduce_to_slots(name, site.points[name], values, site.interval, Origin.IMPORTED))
            jobs.enqueue(store, "train", "m", "benchmark", wall_clock())
            command = [sys.executable, "-m", "bacs", "serve", "--port", "0", "--site", folder]
            with subprocess.Popen(command, stderr=subprocess.PIPE) as service:
                service.stderr.readline()
                first = slot_of(wall_clock(), site.interval) + site.interval
                end, training = first + SLOTS * site.interval, []
                while wall_clock() < end + timedelta(seconds=30):
                    training.append(any(job.state == "running" for job in jobs.unfinished(store)))
                    jobs.enqueue(store, "train", "m", "benchmark", wall_clock())
                    sleep(2)
                peak = status(service.pid, "VmHWM")
                service.terminate()
            whole = sum(r.coverage == 1 and r.origin == Origin.POLLED for r in readings.between(store, first, end))
    print_row("Points", "Slots with both their polls", "Of", "Time with a training running", "The service's peak, MB")
    print_row(points, whole, SLOTS * points, f"{np.mean(training):.0%}", round(peak))
