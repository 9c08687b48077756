"""Filled values, kept apart from measured ones, and the autoencoders that make them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import pandas as pd
import sqlalchemy as sa

from bacs.store import readings
from bacs.store.database import upsert
from bacs.store.frames import wide_frame
from bacs.store.opening import Store
from bacs.store.tables import autoencoders, fills, points

Method = Literal["line", "autoencoder"]

REACH = timedelta(days=3)  # the furthest that a fill may lie from a measurement of its point


class Fill(NamedTuple):
    point: str
    slot: datetime
    value: float
    spread: float  # the standard deviation of its expected error
    method: Method


@dataclass(frozen=True)
class Completed:
    """Measured values, with fills in their gaps."""

    values: pd.DataFrame
    spreads: pd.DataFrame  # NaN wherever the value is not a fill

    @property
    def filled(self) -> pd.DataFrame:
        return self.spreads.notna()


def save(store: Store, new: Iterable[Fill]) -> None:
    with store.write() as connection:
        upsert(connection, fills, ({**fill._asdict(), "point_id": store.point_ids[fill.point]} for fill in new))


def completed(store: Store, names: Sequence[str], start: datetime, end: datetime, open_slot: bool = False) -> Completed:
    """A fill counts only while its slot has no measured value, so late data takes its place."""
    measured = readings.measured(store, names, start, end, open_slot)
    measured, filled = measured.align(wide_frame(store, fills.c.value, names, start, end), axis="index")
    spreads = wide_frame(store, fills.c.spread, names, start, end).reindex(measured.index)
    gaps = measured.isna()
    return Completed(measured.mask(gaps, filled), spreads.where(gaps))


def discard(connection: sa.Connection, start: datetime, end: datetime) -> None:
    """Drop the fills of a range, and the autoencoders, because what they rested on has changed."""
    every_point = fills.c.point_id.in_(sa.select(points.c.id))  # lets the primary key serve the range
    connection.execute(fills.delete().where(every_point, fills.c.slot >= start, fills.c.slot < end))
    connection.execute(autoencoders.delete())


def save_autoencoders(store: Store, archives: Sequence[bytes], now: datetime) -> None:
    rows = ({"id": n, "created": now, "arrays": archive} for n, archive in enumerate(archives))
    with store.write() as connection:
        connection.execute(autoencoders.delete())
        upsert(connection, autoencoders, rows)


def load_autoencoders(store: Store) -> list[bytes]:
    with store.read() as connection:
        return list(connection.scalars(sa.select(autoencoders.c.arrays).order_by(autoencoders.c.id)))


def autoencoders_created(store: Store) -> datetime | None:
    with store.read() as connection:
        created: datetime | None = connection.scalar(sa.select(sa.func.max(autoencoders.c.created)))
    return created
