"""A PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bacs_simulators.server import free_port

_USER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


class Postgres:
    def __init__(self, folder):
        self.folder, self.port, self._numbers = folder, free_port(), itertools.count()
        self._run("initdb", "-D", folder, "-U", "bacs", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        self._run("pg_ctl", "-D", self.folder, "-w", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder} -F", "start")

    def stop(self):
        self._run("pg_ctl", "-D", self.folder, "-w", "-m", "fast", "stop")

    def new_database(self):
        self._run(
            "createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "bacs", name := f"test{next(self._numbers)}"
        )
        return f"postgresql://bacs@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]]
        path = shutil.which(program, path=os.pathsep.join(folders))
        assert path, "Install PostgreSQL's server."
        subprocess.run([path, *arguments], user=_USER, check=True, cwd="/", stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)
        (server := Postgres(folder)).start()
        yield server
        server.stop()
