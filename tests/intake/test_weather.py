from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from bacs.errors import BacsError
from bacs.intake import weather
from bacs.intake.series import on_slots
from bacs.store import outlooks
from bacs.store.entries import entries
from tests.support.sites import DAY, HOUR, SLOT, T0, load, slots
from tests.support.web import Mock

POINTS = '[points.t]\nunit = "degC"\n[points.sun]\nunit = "W/m2"\n[weather]\ntemperature = "t"\nradiation = "sun"\n'
NOW = T0 + 2 * HOUR
REPLY = {
    "hourly_units": {"temperature_2m": "°F", "shortwave_radiation": "W/m²"},
    "hourly": {
        "time": [int((T0 + n * HOUR).timestamp()) for n in range(5)],
        "temperature_2m": [32, 50, 68, None, 50],
        "shortwave_radiation": [0, 0, 100, 200, 300],
    },
}


def site(mock):
    return f'{POINTS}source = "open-meteo"\nlatitude = 51.5\nlongitude = 0\napi_key = "s3cret"\nurl = "{mock.url}"\n'


def test_open_meteo_gives_an_outlook_and_the_past_of_points_with_no_sensor(make_store):
    with Mock(REPLY) as mock:
        store = make_store(site(mock))
        for now in (NOW, NOW + HOUR):
            weather.refresh(store, now)
    (request,) = mock.requests
    assert all(part in request for part in ("timezone=GMT", "timeformat=unixtime", "latitude=51.5", "apikey=s3cret"))
    expected = outlooks.known_at(store, "t", NOW)
    assert (expected["value"].tolist(), set(expected["source"])) == (pytest.approx([10, 20, 10]), {"open-meteo"})
    assert outlooks.known_at(store, "sun", NOW)["value"][NOW + HOUR / 2] == 200
    assert outlooks.known_at(store, "t", NOW - SLOT).empty
    assert outlooks.known_at(store, "t", NOW + 2 * DAY).empty
    load(store, pd.DataFrame({"t": 7.0}, slots(1)))
    found = [(round(entry.value, 2), entry.origin) for entry in entries(store, ["t"], T0, T0 + 2 * SLOT, 9)]
    assert found == [(7, "imported"), (3.75, "weather")]


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (400, {"error": True, "reason": "No such place"}, "400: No such place"),
        (429, {}, "429"),
        (200, [], "not in Open-Meteo's form"),
    ],
)
def test_a_failed_request_names_the_cause(make_store, status, reply, message):
    with Mock(reply) as mock:
        mock.status = status
        with pytest.raises(BacsError, match=message):
            weather.refresh(store := make_store(site(mock)), NOW)
    with pytest.raises(BacsError, match="cannot be reached") as error:
        weather.refresh(store, NOW)
    assert "s3cret" not in str(error.value)


def test_an_epw_file_is_in_standard_time_with_hours_that_end_and_no_leap_day():
    hours = pd.date_range("2001-01-01", periods=8760, freq="h")
    rows = (f"1999,{t.month},{t.day},{t.hour + 1},0,?,{t.day + (t.hour + 1) / 100},0,999" + ",0" * 14 for t in hours)
    Path("year.epw").write_text("LOCATION,Town,,,,,40,-90,-6.0,0\n" + "header\n" * 7 + "\n".join(rows))
    found = weather.typical_year(Path("year.epw"), datetime(2028, 2, 29, tzinfo=UTC))
    assert found["temperature"][["2028-02-29 18:00Z", "2028-03-02 06:00Z"]].tolist() == [28.12, 1.24]
    assert found["humidity"].isna().all()


def test_a_real_epw_file(data):
    found = weather.typical_year(
        data("weather/USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"), datetime(2027, 1, 1, tzinfo=UTC)
    )
    assert (found["temperature"]["2027-01-01 07:00Z"], found["humidity"]["2027-01-01 08:00Z"]) == (-12.2, 73)


def test_a_typical_year_yields_to_a_pushed_outlook_and_a_counters_outlook_keeps_its_total(make_store):
    store = make_store(POINTS + '[points.gas]\nkind = "counter"\n')
    outlooks.save(store, NOW, "pushed", {"t": pd.Series({NOW: 7.0})})
    outlooks.save(store, NOW + HOUR, "epw", {"t": pd.Series({NOW: 0.0, NOW + HOUR: 1.0})})
    assert outlooks.known_at(store, "t", NOW + HOUR)["value"].tolist() == [7, 1]
    hourly = pd.Series([0.0, 100.0], slots(5)[::4])
    assert on_slots(store.site, "gas", hourly, slots(9)).fillna(-1).tolist() == [0] * 4 + [25] * 4 + [-1]
