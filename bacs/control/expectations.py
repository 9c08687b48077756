"""What is expected of the weather, the price and the carbon intensity, slot by slot."""

import numpy as np
import pandas as pd

from bacs.intake.series import on_slots
from bacs.nets.network import Array
from bacs.site.times import DAY, HOUR
from bacs.store import outlooks
from bacs.store.opening import Store

_PERSISTENCE = 4 * HOUR  # with which the weather's present departure from what was expected fades
_PRICES_STAND = 3 * DAY  # tomorrow's are published at noon today


def weather(store: Store, name: str, slots: pd.DatetimeIndex, past: Array, persists: bool) -> tuple[Array, bool]:
    """In the point's unit, and whether an outlook covers the first day. `past` ends with the present slot.

    Where none does, the last three days stand in.
    """
    site, day = store.site, DAY // store.site.interval
    usual = past[-3 * day - 1 : -1][-((len(past) - 1) // day) * day :].reshape(-1, day).mean(axis=0)
    told = on_slots(site, name, outlooks.known_at(store, name, slots[0])["value"], slots).to_numpy()
    expected = np.where(np.isnan(told), np.resize(usual, len(slots)), told)
    if persists:
        expected += (past[-1] - expected[0]) * np.exp(-np.arange(len(slots)) * (site.interval / _PERSISTENCE))
    return expected, not np.isnan(told[:day]).any()


def prices(store: Store, slots: pd.DatetimeIndex) -> Array | None:
    tariff = store.site.tariff
    if tariff.price is None:
        return None
    return _pushed(store, tariff.price_point, slots, tariff.prices(slots.tz_convert(store.site.timezone)))


def carbon(store: Store, slots: pd.DatetimeIndex) -> Array | None:
    tariff = store.site.tariff
    if tariff.carbon is None:
        return None
    return _pushed(store, tariff.carbon_point, slots, np.full(len(slots), tariff.carbon))


def _pushed(store: Store, name: str | None, slots: pd.DatetimeIndex, declared: Array) -> Array:
    """Past the last that was pushed, the day before stands in, and then what is declared."""
    if not name:
        return declared
    told = outlooks.known_at(store, name, slots[0] + store.site.interval, _PRICES_STAND)["value"]
    values = np.full(len(slots), np.nan)
    for days in range(3):
        values = np.where(np.isnan(values), on_slots(store.site, name, told, slots - days * DAY), values)
    return np.where(np.isnan(values), declared, values)
