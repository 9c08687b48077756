"""Running `bacs` as a user does."""

import io
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx

from bacs.cli.main import main

ROOT = Path(__file__).parents[2]

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Result:
    code: int
    out: str
    err: str


def bacs(*arguments, fails=False):
    """Run a command in this process, which saves its imports."""
    out, err = io.StringIO(), io.StringIO()
    with patch.object(sys, "argv", ["bacs", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            code = end.code
    assert bool(code) == fails, err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def eventually(probe, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@dataclass
class Running:
    process: subprocess.Popen
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, pattern, seconds=180):
        def probe():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return eventually(probe, seconds)

    def client(self, token):
        address = self.wait_for(r"http://127\.0\.0\.1:\d+")[0]
        return httpx.Client(base_url=f"{address}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=30)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(30)


@contextmanager
def running(*arguments, program=(sys.executable, "-m", "bacs")):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([*program, *map(str, arguments)], stdout=log, stderr=log)
        try:
            yield Running(process, Path(log.name))
        finally:
            process.terminate()
            process.wait(30)


def every_page(client, path, **params):
    page = client.get(path, params=params).raise_for_status().json()
    yield from page["items"]
    while page["next"]:
        page = client.get(page["next"].removeprefix("/api/v1")).raise_for_status().json()
        yield from page["items"]
