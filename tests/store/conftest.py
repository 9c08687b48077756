"""The store's tests run on SQLite, and in `make test-full` on a PostgreSQL of their own."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile

import pytest

from bacs_simulators.server import free_port

_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    folders = os.pathsep.join([*sorted(glob.glob("/usr/lib/postgresql/*/bin")), os.environ["PATH"]])  # noqa: PTH207
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()

    def run(program, *arguments):
        path = shutil.which(program, path=folders)
        assert path, "Install PostgreSQL's server."
        subprocess.run([path, *arguments], user=user, check=True, cwd="/", stdout=subprocess.DEVNULL)

    def new_database():
        run("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "bacs", name := f"test{next(_numbers)}")
        return f"postgresql://bacs@127.0.0.1:{port}/{name}"

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "-D", folder, "-U", "bacs", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-D", folder, "-w", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start")
        yield new_database
        run("pg_ctl", "-D", folder, "-w", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def database(request):
    return "bacs.db" if request.param == "sqlite" else request.getfixturevalue("postgres")()
