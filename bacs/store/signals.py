"""Single values by which the processes of one site tell each other things."""

import sqlalchemy as sa

from bacs.store.database import Database, upsert
from bacs.store.tables import settings


def get(database: Database, key: str) -> str | None:
    with database.read() as connection:
        value: str | None = connection.scalar(sa.select(settings.c.value).where(settings.c.key == key))
    return value


def put(connection: sa.Connection, key: str, value: str) -> None:
    upsert(connection, settings, [{"key": key, "value": value}])
