"""Versions of models, as JSON documents, and which of them is active."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from bacs.errors import NotFoundError
from bacs.store.opening import Store
from bacs.store.tables import activations, versions

_ACTIVE = (
    sa.select(activations.c.number)
    .where(activations.c.model == sa.bindparam("model"))
    .order_by(activations.c.id.desc())
    .limit(1)
)


class Stored(NamedTuple):
    number: int
    created: datetime
    document: str


def add(store: Store, model: str, document: str, now: datetime, activate_because: str | None) -> int:
    """Save the next version, and activate it in the same transaction if there is a reason to."""
    with store.write() as connection:
        last = connection.scalar(sa.select(sa.func.max(versions.c.number)).where(versions.c.model == model))
        key = {"model": model, "number": (number := (last or 0) + 1)}
        connection.execute(versions.insert(), {**key, "created": now, "document": document})
        if activate_because:
            connection.execute(activations.insert(), {**key, "time": now, "reason": activate_because})
    return int(number)


def get(store: Store, model: str, number: int) -> Stored:
    query = sa.select(versions.c.number, versions.c.created, versions.c.document)
    with store.read() as connection:
        row = connection.execute(query.where(versions.c.model == model, versions.c.number == number)).first()
    if row is None:
        raise NotFoundError(f"Model {model!r} has no version {number}.")
    return Stored(*row)


def active_number(store: Store, model: str) -> int | None:
    with store.read() as connection:
        number: int | None = connection.scalar(_ACTIVE, {"model": model})
    return number


def last_created(store: Store, model: str) -> datetime | None:
    with store.read() as connection:
        created: datetime | None = connection.scalar(
            sa.select(sa.func.max(versions.c.created)).where(versions.c.model == model)
        )
    return created
