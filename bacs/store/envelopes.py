"""Envelope models, as JSON documents. The newest is the site's."""

import sqlalchemy as sa

from bacs.store.opening import Store
from bacs.store.tables import envelopes


def add(store: Store, document: str) -> None:
    with store.write() as connection:
        connection.execute(envelopes.insert(), {"document": document})


def newest(store: Store) -> str | None:
    with store.read() as connection:
        document: str | None = connection.scalar(
            sa.select(envelopes.c.document).order_by(envelopes.c.id.desc()).limit(1)
        )
    return document
