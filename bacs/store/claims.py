"""Giving each bus, zone and job one owner among the processes that share a PostgreSQL database."""

import hashlib
import logging
import threading
from collections.abc import Iterable

import sqlalchemy as sa

from bacs.store.database import Database

logger = logging.getLogger(__name__)

LEASE = 20  # s of silence after which the server ends a session, and so frees what a hung process held

_TAKE = sa.text("SELECT pg_try_advisory_lock(key) FROM unnest(CAST(:keys AS bigint[])) AS key")


class Claims:
    """Advisory locks, on a connection of their own. On SQLite there is one service, which owns everything."""

    def __init__(self, database: Database) -> None:
        self._engine, self.is_shared = database.engine, database.file is None
        self._connection: sa.Connection | None = None
        self._held: set[str] = set()
        self._lock = threading.Lock()
        self.session = 0  # how often the connection has been lost, and the locks with it

    def take(self, names: Iterable[str]) -> set[str] | None:
        """Those of the names that are ours, now that the free ones have been taken. None if nobody can say."""
        wanted = set(names)
        if not self.is_shared:
            return wanted
        with self._lock:
            for _ in range(2):  # the second time on a new connection
                try:
                    lacking = sorted(wanted - self._held)
                    won = self._connect().scalars(_TAKE, {"keys": [_key(name) for name in lacking]}).all()
                    self._held.update(name for name, is_won in zip(lacking, won, strict=True) if is_won)
                    return wanted & self._held
                except sa.exc.DBAPIError:
                    self._drop()
            return None

    def holds(self, name: str) -> bool:
        """Asked of the server, since a session that has ended has lost its locks without a word."""
        if not self.is_shared:
            return True
        with self._lock:
            try:
                return name in self._held and bool(self._connect().scalar(sa.select(1)))
            except sa.exc.DBAPIError:
                self._drop()
                return False

    def give_up(self, name: str) -> None:
        with self._lock:
            try:
                if name in self._held:
                    self._held.remove(name)
                    self._connect().execute(sa.select(sa.func.pg_advisory_unlock(_key(name))))
            except sa.exc.DBAPIError:
                self._drop()

    def close(self) -> None:
        with self._lock:
            self._held.clear()
            self._drop()

    def _connect(self) -> sa.Connection:
        if self._connection is None:
            self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._connection.exec_driver_sql(f"SET idle_session_timeout = '{LEASE}s'")
        return self._connection

    def _drop(self) -> None:
        if self._held:
            logger.warning("This process has lost its locks, and writes to no plant until it has them again")
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self.session += 1
        self._connection, self._held = None, set()


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
