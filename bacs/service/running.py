"""Driving the cycle, by the wall clock or by a virtual one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from filelock import FileLock, Timeout

from bacs.errors import BacsError
from bacs.service.cycle import Cycle
from bacs.service.dispatch import Dispatcher
from bacs.service.reloading import Current
from bacs.site.times import Clock, slot_of, wall_clock
from bacs.store.opening import Store

logger = logging.getLogger(__name__)

# It would log each run, and each poll that it holds back while a slow one ends. Coverage shows those.
logging.getLogger("apscheduler").setLevel(logging.ERROR)


@dataclass
class VirtualClock:
    now: datetime

    def __call__(self) -> datetime:
        return self.now


class _EveryMultiple(BaseTrigger):  # type: ignore[misc]
    """APScheduler's interval trigger counts from the last run, so an extra poll at start would shift them all."""

    def __init__(self, period: Callable[[], timedelta]) -> None:
        self._period = period

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return slot_of(now, self._period()) + self._period()


def _logging_once(step: Callable[[], None]) -> Callable[[], None]:
    """A step that runs every second says that it fails when it begins to, and not again."""
    last = None

    def run() -> None:
        nonlocal last
        try:
            step()
        except BacsError as error:
            if last != (last := str(error)):
                logger.error("%s", error)
        else:
            last = None

    return run


@dataclass(frozen=True)
class Service:
    current: Current
    cycle: Cycle
    dispatcher: Dispatcher

    @property
    def store(self) -> Store:
        return self.current.store

    @contextmanager
    def on_wall_clock(self) -> Iterator[None]:
        """Poll now, then at every multiple of the poll period."""

        def poll() -> timedelta:
            return self.store.site.settings.poll

        def tick() -> None:
            # Without the scheduler's few milliseconds of delay, a poll at a slot's start falls exactly on it.
            self.cycle.poll(slot_of(wall_clock(), min(poll(), timedelta(seconds=1))))

        with self.running_jobs() as scheduler:
            scheduler.add_job(tick, _EveryMultiple(poll), next_run_time=wall_clock())
            # In a thread of its own, so that a slow slot delays no poll.
            scheduler.add_job(self.cycle.process, "interval", seconds=0.5)
            yield

    @contextmanager
    def running_jobs(self) -> Iterator[BackgroundScheduler]:
        # By default, a run that is over a second late is dropped.
        scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        for step in (self.current.follow, self.dispatcher.step):
            scheduler.add_job(_logging_once(step), "interval", seconds=1)
        scheduler.start()
        try:
            yield scheduler
        finally:
            scheduler.shutdown(wait=True)

    def run_in_step(self, clock: VirtualClock, end: datetime) -> Iterator[datetime]:
        """Move the clock from poll to poll as far as `end`, as fast as the work allows, yielding after each."""
        while True:
            slot = slot_of(clock.now, self.store.site.interval)
            self.cycle.tick(clock.now)
            self.dispatcher.drain()
            yield clock.now
            if clock.now >= end:
                return
            clock.now = min(clock.now + self.store.site.settings.poll, slot + self.store.site.interval)


@contextmanager
def open_service(store: Store, clock: Clock = wall_clock) -> Iterator[Service]:
    """A site has one service: two would both poll it."""
    lock = FileLock(f"{store.file or store.site.path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BacsError(
            f"Another bacs service is already running for {store.site.path}. Use that one, or stop it first."
        ) from None
    try:
        current = Current(store)
        with closing(Cycle(current, clock)) as cycle, closing(Dispatcher(current)) as dispatcher:
            yield Service(current, cycle, dispatcher)
    finally:
        lock.release()
