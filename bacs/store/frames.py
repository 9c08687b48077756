"""Rows of point and slot, read as a table."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from bacs.store.opening import Store


def numbers(result: sa.CursorResult[*tuple[Any, ...]]) -> np.ndarray:
    """Straight from the driver, which takes a third of the time."""
    with result:
        return np.array([*chain.from_iterable(result.cursor.fetchall())], float).reshape(-1, len(result.keys()))


def wide_frame(
    store: Store,
    column: sa.Column[Any],
    names: Sequence[str],
    start: datetime,
    end: datetime,
    only: sa.ColumnElement[bool] | None = None,
) -> pd.DataFrame:
    """A numeric column of a table, with a column a point and a row for each slot that any of them has."""
    table = column.table
    query = sa.select(
        sa.type_coerce(table.c.slot, sa.BigInteger), column if only is None else sa.case((only, column))
    ).where(table.c.point_id == sa.bindparam("id"), table.c.slot >= start, table.c.slot < end)
    with store.read() as connection:
        series = [numbers(connection.execute(query, {"id": store.point_ids[name]})) for name in names]
    slots = np.unique(np.concatenate([np.empty(0), *(rows[:, 0] for rows in series)]))
    values = np.full((len(slots), len(names)), np.nan)
    for position, rows in enumerate(series):
        values[np.searchsorted(slots, rows[:, 0]), position] = rows[:, 1]
    index = pd.to_datetime(slots.astype(np.int64), unit="ms", utc=True).as_unit("us").rename("time")
    return pd.DataFrame(values, index=index, columns=list(names))
