"""The weather to come, from Open-Meteo or from a typical year."""

import io
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from bacs.errors import BacsError
from bacs.intake.series import on_slots
from bacs.site.outside import WEATHER_UNITS, Weather
from bacs.site.text import read_text
from bacs.site.times import DAY, HOUR, slot_of
from bacs.site.units import conversion
from bacs.store import outlooks, readings
from bacs.store.opening import Store
from bacs.store.records import Origin, Quality, Reading

REFRESH = 3 * HOUR

_OPEN_METEO = {
    "temperature": "temperature_2m",
    "humidity": "relative_humidity_2m",
    "radiation": "shortwave_radiation",
    "wind": "wind_speed_10m",
}
# The column of each quantity, and the value from which on it means "missing".
_EPW = {"temperature": (6, 99.9), "humidity": (8, 999), "radiation": (13, 9999), "wind": (21, 999)}

Hourly = dict[str, "pd.Series[float]"]  # by quantity, in the units of WEATHER_UNITS


def refresh(store: Store, now: datetime) -> None:
    """Store a new outlook if one is due. Past hours become readings of the points that have no sensor."""
    site, weather = store.site, store.site.weather
    last = outlooks.last_made(store, list(weather.points.values()), weather.source)
    if weather.source == "pushed" or (last and timedelta(0) <= now - last < REFRESH):
        return
    hourly = (
        open_meteo(weather)
        if weather.source == "open-meteo"
        else typical_year(site.path.parent / str(weather.file), now)
    )
    values = {}
    for quantity, name in weather.points.items():
        series = conversion(WEATHER_UNITS[quantity], str(site.points[name].unit))(hourly[quantity])
        # Radiation is the mean of the hour before its stamp.
        series = series.shift(freq="-30min") if quantity == "radiation" else series
        values[name] = series.where(series.between(*site.points[name].limits))
    outlooks.save(
        store, now, weather.source, {name: series[now - HOUR : now + 3 * DAY] for name, series in values.items()}
    )
    if weather.source == "open-meteo":
        past = pd.date_range(end=slot_of(now, site.interval), periods=2 * DAY // site.interval, freq=site.interval)[:-1]
        unmeasured = {
            name: on_slots(site, name, values[name], past).dropna() for name in values if not site.points[name].device
        }
        new = (
            Reading(name, slot, value, Quality.GOOD, Origin.WEATHER, 1.0)
            for name, series in unmeasured.items()
            for slot, value in zip(pd.DatetimeIndex(series.index).to_pydatetime(), series.tolist(), strict=True)
        )
        readings.save(store, new)


def open_meteo(weather: Weather) -> Hourly:
    # A named zone would get one offset for the whole reply, across a clock change too.
    query = {
        "timezone": "GMT",
        "timeformat": "unixtime",
        "wind_speed_unit": "ms",
        "past_days": "2",
        "forecast_days": "4",
    }
    query |= {"latitude": str(weather.latitude), "longitude": str(weather.longitude)}
    query |= {"hourly": ",".join(_OPEN_METEO[quantity] for quantity in weather.points)}
    try:
        reply = httpx.get(
            weather.url, params=query | ({"apikey": weather.api_key} if weather.api_key else {}), timeout=10
        )
        if reply.status_code != 200:
            reason = reply.json().get("reason") if reply.status_code == 400 else reply.reason_phrase
            raise BacsError(f"Open-Meteo answered {reply.status_code}: {reason!s:.200}")
        body = reply.json()
        times = pd.to_datetime(np.array(body["hourly"]["time"], np.int64), unit="s", utc=True)
        return {
            quantity: conversion(body["hourly_units"][key], WEATHER_UNITS[quantity])(
                pd.Series(np.array(body["hourly"][key], float), times).sort_index()
            )
            for quantity, key in _OPEN_METEO.items()
            if quantity in weather.points
        }
    except httpx.HTTPError as error:
        # The error's own text could hold the key.
        raise BacsError(f"Open-Meteo cannot be reached ({type(error).__name__}).") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BacsError("The weather service's reply is not in Open-Meteo's form. Check `url`.") from None


def typical_year(path: Path, now: datetime, days: int = 4) -> Hourly:
    """From a day before `now` to some `days` after. An EPW file's hours 1 to 24 end then, in local standard time."""
    text = read_text(path, 20)
    try:
        offset = timedelta(hours=float(text.splitlines()[0].split(",")[8]))
        rows = pd.read_csv(io.StringIO(text), skiprows=8, header=None).groupby([1, 2, 3]).first()
        times = pd.date_range(slot_of(now, HOUR) - DAY, periods=(days + 1) * 24, freq="h") - offset % HOUR
        began = times + offset - HOUR
        # A typical year has no 29 February.
        dates = np.where((began.month == 2) & (began.day == 29), 28, began.day)
        own = rows.loc[list(zip(began.month, dates, began.hour + 1, strict=True))].set_axis(times)
        return {
            quantity: own[column].astype(float).where(own[column] < none) for quantity, (column, none) in _EPW.items()
        }
    except (ValueError, KeyError, IndexError, TypeError):
        raise BacsError(
            f"{path} is not an EPW file with every hour of these days. Check `file` in [weather]."
        ) from None
