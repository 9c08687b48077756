"""Running queued jobs one at a time, each in a process of its own."""

import logging
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

from bacs.service.reloading import Current
from bacs.store import jobs
from bacs.store.jobs import Job

logger = logging.getLogger(__name__)

_INTERRUPTED = "The service stopped during this job. Start it again."


class Dispatcher:
    def __init__(self, current: Current) -> None:
        self._current = current
        self._running: tuple[Job, subprocess.Popen[bytes]] | None = None
        jobs.fail_running(current.store, _INTERRUPTED)

    def step(self) -> None:
        """Note a job that has ended, and start the next. It never waits."""
        if self._running:
            job, process = self._running
            if process.poll() is None:
                return
            jobs.fail_running(
                self._current.store, f"The training process ended with code {process.returncode}. See the log."
            )
            ended = jobs.get(self._current.store, job.id)
            logger.log(logging.INFO if ended.state == "done" else logging.WARNING, "Job %d: %s", job.id, ended.message)
            self._running = None
        if queued := jobs.oldest_queued(self._current.store):
            self._start(queued)

    def drain(self) -> None:
        """Run every queued job to its end, as a virtual clock must before it moves on."""
        self.step()
        while self._running:
            self._running[1].wait()
            self.step()

    def close(self) -> None:
        if self._running and (process := self._running[1]).poll() is None:
            with suppress(ProcessLookupError):
                # The whole group, so that its workers go with it.
                os.killpg(process.pid, signal.SIGTERM) if hasattr(os, "killpg") else process.terminate()
            process.wait()
            jobs.fail_running(self._current.store, _INTERRUPTED)

    def _start(self, job: Job) -> None:
        # -P keeps the working folder off the module path. A session of its own keeps Ctrl-C for the service.
        command = [sys.executable, "-P", "-m", "bacs.service.trainer"]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self._running = job, process
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin as pipe:
            jobs.update(self._current.store, job.id, state="running")
            pickle.dump((self._current.store.site, job), pipe)
