"""Importing a large file, against pandas.read_csv and a bare sqlite3 executemany. Each runs as a process of its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.buildings import print_row

PEER = """
import sqlite3, pandas as pd
from itertools import repeat
rows = pd.read_csv("in.csv")
slots = pd.to_datetime(rows.pop("time")).to_numpy("datetime64[ms]").astype("int64").tolist()
with sqlite3.connect("peer.db") as db:
    db.execute("CREATE TABLE r (point INTEGER, slot INTEGER, value REAL, PRIMARY KEY (point, slot)) WITHOUT ROWID")
    insert = "INSERT INTO r VALUES (?, ?, ?)"
    if "point" in rows:
        db.executemany(insert, zip(rows["point"].factorize()[0].tolist(), slots, rows["value"].tolist()))
    else:
        for number, name in enumerate(rows):
            db.executemany(insert, zip(repeat(number), slots, rows[name].tolist()))
"""


# A process's peak of memory starts from its parent's size, so a small one starts it.
TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def run(folder: str, *arguments: str) -> list[float]:
    """Seconds, and the peak of memory in MB."""
    return [*map(float, subprocess.check_output([sys.executable, "-c", TIMER, *arguments], cwd=folder).split())]


def write(folder: str, rows: int, points: int, layout: str) -> None:
    times = pd.date_range("2015-01-01", periods=rows, freq="15min").strftime("%Y-%m-%d %H:%M").rename("time")
    values = np.random.default_rng(0).normal(500, 100, (rows, points)).round(3)
    table = pd.DataFrame(values, times, [f"p{n}" for n in range(points)])
    (table if layout == "wide" else table.melt(var_name="point", ignore_index=False)).to_csv(Path(folder, "in.csv"))
    head = '[site]\nname = "Benchmark"\ntimezone = "UTC"\n'
    Path(folder, "bacs.toml").write_text(head + "".join(f"[points.{name}]\n" for name in table))


def main() -> None:
    print_row("Layout", "Values", "bacs, s", "MB", "pandas and sqlite3, s", "MB", "Ratio")
    for layout, rows in (("wide", 10_000), ("wide", 100_000), ("long", 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, rows, 50, layout)
            ours, theirs = run(folder, "-m", "bacs", "import", "in.csv"), run(folder, "-c", PEER)
            print_row(
                layout, f"{50 * rows:,}", ours[0], round(ours[1]), theirs[0], round(theirs[1]), ours[0] / theirs[0]
            )
