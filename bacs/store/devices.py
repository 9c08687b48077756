"""How each device has been answering."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from bacs.store.database import upsert
from bacs.store.opening import Store
from bacs.store.tables import devices


@dataclass
class Health:
    name: str
    up: bool | None = None  # None until it has been polled
    polled: datetime | None = None
    last_good: datetime | None = None
    last_error: datetime | None = None
    cause: str | None = None  # of the last error
    requests: int = 0
    errors: int = 0
    latency_ms: float | None = None  # of a reply, smoothed


def load(store: Store) -> dict[str, Health]:
    with store.read() as connection:
        stored = {row.name: Health(*row) for row in connection.execute(sa.select(devices))}
    return {name: stored.get(name) or Health(name) for name in store.site.devices}


def last_polled(store: Store, name: str) -> datetime | None:
    with store.read() as connection:
        polled: datetime | None = connection.scalar(sa.select(devices.c.polled).where(devices.c.name == name))
    return polled


def save(connection: sa.Connection, health: Iterable[Health]) -> None:
    upsert(connection, devices, map(vars, health))
