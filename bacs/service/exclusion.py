"""Keeping out a process that must not run beside the service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from filelock import FileLock, Timeout

from bacs.errors import BacsError
from bacs.service.duties import SLOTS
from bacs.site.schema import Site
from bacs.store.claims import Claims
from bacs.store.database import Database


@contextmanager
def alone(database: Database, site: Site) -> Iterator[None]:
    """On SQLite a site has one service, since two would both poll it."""
    busy = BacsError(f"A bacs service is already running for {site.path}. Stop it first.")
    if database.file:
        try:
            held = FileLock(f"{database.file}.lock").acquire(blocking=False)
        except Timeout:
            raise busy from None
        with held:
            yield
    else:
        with closing(Claims(database)) as claims:
            if claims.take([SLOTS]) == set():
                raise busy
            yield
