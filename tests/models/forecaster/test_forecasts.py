import io
import json

import httpx
import numpy as np
import pandas as pd
import pytest

from bacs.api.server import address_of, listen, serving
from bacs.errors import BacsError, NotReadyError
from bacs.ml.parallel import Workers
from bacs.models import tracking
from bacs.models.forecaster import scoring
from bacs.models.forecaster.engine import ForecastData, Forecaster
from bacs.models.forecaster.forecasts import JOURNAL, ForecastRequest, forecast
from bacs.models.forecaster.futures import FROM_RECENT_DAYS
from bacs.models.training import TrainOptions, train
from bacs.models.version import active_version
from bacs.service.forecasting import record_forecast
from bacs.service.reloading import SiteReloader
from bacs.site.file import load_site
from bacs.site.roles import Role
from bacs.store import tokens
from bacs.store.opening import open_store
from bacs.web.app import create_app
from tests.support.commands import bacs
from tests.support.sites import DAY, HEAD, HOUR, T0, bus, load

SITE = f"""{HEAD}interval = "60min"
[points.room_t]
unit = "degC"
[points.supply_t]
unit = "degC"
[points.outdoor_t]
unit = "degC"
[points.gas]
unit = "kWh"
kind = "counter"
[hours]
weekdays = "08:00-18:00"
[weather]
temperature = "outdoor_t"
[models.m]
kind = "forecaster"
targets = ["room_t", "gas"]
inputs = ["outdoor_t", "supply_t", "open"]
"""
NOW = T0 + 44 * DAY + 9 * HOUR


def building():
    """The room lags its supply air by five hours, and settles 0.6 K from it for each K."""
    index, rng = pd.date_range(T0, periods=24 * 50, freq="h"), np.random.default_rng(0)
    wander = pd.DataFrame(rng.normal(size=(len(index), 2)), index).ewm(halflife=18, adjust=False).mean() * 9
    outdoor, supply = 5 + 3 * np.sin((index.hour - 9) * np.pi / 12) + wander[0].clip(-4, 4), 24 + wander[1].clip(-3, 3)
    is_open = (index.day_of_week < 5) & (index.hour >= 8) & (index.hour < 18)
    room = (5 + 0.6 * supply + 0.2 * outdoor + is_open).ewm(alpha=0.2).mean() + rng.normal(0, 0.03, len(index))
    gas = (supply - outdoor) * (0.2 + 0.5 * is_open) * rng.lognormal(0, 0.03, len(index))
    return pd.DataFrame({"room_t": room, "supply_t": supply, "outdoor_t": outdoor, "gas": gas})


@pytest.fixture(scope="module")
def training_case():
    return SITE, building(), T0 + 40 * DAY


def from_the_command(*options):
    return pd.read_csv(io.StringIO(bacs("forecast", "m", "--at", NOW.isoformat(), *options).out), index_col="time")


def test_from_a_past_time_it_follows_the_recorded_inputs_and_sees_no_later_target(store):
    found, truth = from_the_command(), building()[NOW:][:24]
    assert list(found) == ["room_t", "room_t_low", "room_t_high", "gas", "gas_low", "gas_high"]
    assert (found.index[0], len(found)) == ("2026-02-18T09:00:00Z", 24)
    assert found["room_t"].to_numpy() == pytest.approx(truth["room_t"].to_numpy(), abs=0.25)
    assert found["gas"].to_numpy() == pytest.approx(truth["gas"].to_numpy(), abs=1.5)
    load(store, building()[NOW:][["room_t", "gas"]] + 5)
    assert from_the_command().equals(found)


def test_a_day_is_a_whole_local_one_with_the_mean_temperature_and_the_sum_of_energy(store):
    hours = from_the_command("--horizon", "48h")[15:39]
    (day,) = from_the_command("--horizon", "48h", "--by", "day").itertuples()
    assert (day.Index, day.room_t, day.gas) == (
        "2026-02-19T00:00:00Z",
        pytest.approx(hours["room_t"].mean()),
        pytest.approx(hours["gas"].sum()),
    )
    assert 0 < day.gas_high - day.gas < (hours["gas_high"] - hours["gas"]).sum()
    too_far = bacs("forecast", "m", "--horizon", "49h", fails=True)
    assert "48h" in too_far.err


def test_a_live_forecast_assumes_no_input_and_says_so(store):
    version = active_version(store, "m")
    live, recorded = (forecast(store, version, ForecastRequest(NOW, recorded=flag)) for flag in (False, True))
    assert live.sources == {"outdoor_t": FROM_RECENT_DAYS, "supply_t": FROM_RECENT_DAYS}
    assert "recent days" in live.notes[0]
    assert (
        np.subtract(live.targets["room_t"].highs, live.targets["room_t"].lows)[-1]
        > 3 * np.subtract(recorded.targets["room_t"].highs, recorded.targets["room_t"].lows)[-1]
    )
    load(store, building()[NOW:] + 5)
    assert forecast(store, version, ForecastRequest(NOW)) == live
    record_forecast(store, "m", NOW)
    assert [(stored.time, len(stored.times)) for stored in JOURNAL.between(store, "m", T0, NOW + DAY)] == [(NOW, 48)]
    with pytest.raises(NotReadyError, match="no trusted value in the six hours"):
        forecast(store, version, ForecastRequest(NOW + 30 * DAY))


@pytest.mark.parametrize("recorded", [False, True])
def test_a_target_in_a_gap_is_forecast_from_its_last_value(store, tmp_path, recorded):
    version, gap_start = active_version(store, "m"), NOW - 4 * HOUR
    rows = building()
    rows.loc[gap_start:, "room_t"] = np.nan
    (folder := tmp_path / "with_gap").mkdir()
    (folder / "bacs.toml").write_text(SITE)
    with open_store(load_site(folder)) as with_gap:
        load(with_gap, rows)
        found = forecast(with_gap, version, ForecastRequest(NOW, 2 * DAY, recorded=recorded))

    no_gap = forecast(store, version, ForecastRequest(NOW, 2 * DAY, recorded=recorded))
    from_last_value = forecast(store, version, ForecastRequest(gap_start, recorded=recorded)).targets["room_t"]
    room = found.targets["room_t"]
    # Unless they are recorded, the later forecast knows four more hours of the inputs.
    assert room.values[:4] == pytest.approx(from_last_value.values[4:8], abs=0.01 if recorded else 0.2)
    assert room.highs[0] - room.lows[0] == pytest.approx(from_last_value.highs[4] - from_last_value.lows[4], rel=0.02)
    assert found.targets["gas"] == no_gap.targets["gas"]
    assert found.notes[-1].startswith("room_t has had no trusted value since 2026-02-18T05:00:00Z")


def test_an_interval_widens_once_the_version_has_been_missing(store):
    """The supply sensor turns noisy. The room itself is as steady as ever."""

    def width():
        room = forecast(store, active_version(store, "m"), ForecastRequest(NOW, recorded=True)).targets["room_t"]
        return room.highs[-1] - room.lows[-1]

    before, supply = width(), building()[NOW - 3 * DAY : NOW - HOUR][["supply_t"]]
    load(store, supply + np.random.default_rng(0).normal(0, 2, supply.shape))
    assert width() > 2 * before


def test_a_forecast_learns_of_a_lasting_change_since_the_training(store):
    """A door has stood open for four days, and keeps the room 2 K cooler than its inputs imply."""
    cooler, question = building()[T0 + 40 * DAY :][["room_t"]] - 2, ForecastRequest(NOW, recorded=True)
    load(store, cooler)
    version = active_version(store, "m")
    data = ForecastData.load(store, version.document.input_names, version.document.target_names, T0, NOW + DAY)
    trained_alone = Forecaster(version.document, data).hindcast("inputs", np.array([data.row(NOW)]), 24)[0, 23, 0]
    combined = forecast(store, version, question).targets["room_t"].values[23]
    measured = cooler["room_t"][NOW + 23 * HOUR]
    assert abs(combined - measured) < 0.6 * abs(trained_alone - measured)


def test_the_first_holiday_is_forecast_as_a_closed_day(store, tmp_path):
    (tmp_path / "bacs.toml").write_text(SITE.replace("[weather]", "holidays = [2026-02-19]\n[weather]"))
    with open_store(load_site(tmp_path)) as closed:
        made = forecast(closed, active_version(closed, "m"), ForecastRequest(NOW, 2 * DAY, recorded=True))
    noon = building().loc[made.times[27]]
    assert made.targets["gas"].values[27] == pytest.approx(0.2 * (noon["supply_t"] - noon["outdoor_t"]), rel=0.25)


def test_what_ifs_and_pushed_weather_over_rest(store):
    headers = {"Authorization": f"Bearer {tokens.create(store, 'me', Role.JOB, NOW)}"}
    with (
        listen("127.0.0.1", 0) as listener,
        serving(create_app(SiteReloader(store), lambda: NOW), listener),
        httpx.Client(base_url=f"{address_of(listener)}/api/v1", headers=headers) as api,
    ):
        plain = api.get("/models/m/forecast").json()
        cooler = api.post("/models/m/forecast", json={"inputs": {"supply_t": {"shift": -1}}}).json()
        frost = [{"point": "outdoor_t", "time": (NOW + n * HOUR).isoformat(), "value": -6} for n in range(30)]
        pushed = api.post("/outlooks", json={"readings": frost})
        assert pushed.status_code == 204
        cold = api.get("/models/m/forecast").json()
        for inputs in (
            {"room_t": {"shift": 1}},
            {"supply_t": {}},
            {"supply_t": {"values": [1]}},
            {"supply_t": {"value": 900}},
        ):
            refused = api.post("/models/m/forecast", json={"inputs": inputs})
            assert refused.status_code == 422
    assert cooler["targets"]["room_t"]["values"][-1] - plain["targets"]["room_t"]["values"][-1] == pytest.approx(
        -0.6, abs=0.15
    )
    assert cooler["sources"]["supply_t"].startswith("what-if")
    assert (cold["sources"]["outdoor_t"], cold["notes"], cold["outside_range"][0]) == ("pushed", [], "outdoor_t")
    assert sum(cold["targets"]["gas"]["values"]) > 1.2 * sum(plain["targets"]["gas"]["values"])


def test_among_many_origins_none_has_its_forecast_or_its_interval_from_later_targets(store):
    document = active_version(store, "m").document

    def first():
        data = ForecastData.load(store, document.input_names, document.target_names, T0, NOW + 4 * DAY)
        found = scoring.trial(Forecaster(document, data), "inputs", data.row(NOW) + np.array([0, 48]), days=1)
        return np.array([found.forecast[0], found.scale[0]])

    before = first()
    load(store, building()[NOW:][["room_t", "gas"]] + 5)
    assert first() == pytest.approx(before)


@pytest.mark.full
def test_a_backtest_scores_by_horizon_against_yesterday_and_saves_nothing(store, monkeypatch):
    monkeypatch.setenv("BACS_WORKERS", "2")
    found = json.loads(bacs("backtest", "m", "--from", "2026-02-05", "--known", "inputs", "--json").out)
    room, gas = (skill for skill in found if skill["hours_ahead"] is None)
    assert len(found) == 2 * 11
    assert room["rmse"] < room["yesterday_rmse"] / 3
    assert room["cv_rmse"] is None
    assert gas["cv_rmse"] < 0.15
    assert abs(gas["nmbe"]) < 0.05
    assert 0.75 < gas["coverage"] <= 1
    listed = bacs("versions", "list", "m", "--json")
    assert len(json.loads(listed.out)) == 1


def test_nmbe_is_positive_when_more_was_used_than_forecast(store):
    rows = building()[T0 + 40 * DAY :]
    load(store, rows.assign(gas=1.5 * rows["gas"]))
    document = active_version(store, "m").document
    data = ForecastData.load(store, document.input_names, document.target_names, T0, T0 + 42 * DAY)
    forecaster = Forecaster(document, data)
    trial = scoring.trial(forecaster, "inputs", np.array([data.row(T0 + 40 * DAY)]), days=1)
    *_, gas = scoring.skills(forecaster, "inputs", trial, [3, 12, 24])
    assert 0.2 < gas.nmbe < 0.45


@pytest.mark.full
def test_the_live_error_and_the_listed_score_are_those_of_the_forecasts(store):
    for hours in range(0, 72, 3):
        record_forecast(store, "m", NOW + hours * HOUR)
    now, truth = NOW + 3 * DAY, building()["room_t"]
    errors = [
        value - truth[time]
        for made in JOURNAL.between(store, "m", NOW, now)
        for time, value in zip(made.times[:24], made.targets["room_t"].values, strict=False)
        if now - 2 * DAY <= time < now
    ]
    version = active_version(store, "m")
    live = tracking.live(store, version, now)
    (listed,) = json.loads(bacs("versions", "list", "m", "--json").out)
    assert live.targets["room_t"].rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert not live.drift
    assert listed["rmse"]["room_t"] == version.document.forecast.day_ahead["room_t"].rmse
    assert len(tracking.daily_errors(store, "m", NOW, now)) == 2 * 4

    load(store, building()[NOW:].assign(room_t=truth + 5))
    assert tracking.live(store, version, now).drift


@pytest.mark.parametrize(("mode", "ignored"), [("advise", []), ("control", ["room"])])
def test_a_forecast_says_that_it_ignores_the_plan_of_a_controlled_zone(store, tmp_path, mode, ignored):
    zone = f"""
        [points.sp]
        device = "d"
        table = "holding"
        address = 0
        type = "int16"
        unit = "degC"
        write = {{ min = 10, max = 30 }}
        [zones.room]
        air_temperature = "room_t"
        mode = "{mode}"
        control = {{ setpoint = "sp", changeover = "heating", fallback = {{ heating = 20 }}, heartbeat = false }}
    """
    (tmp_path / "bacs.toml").write_text(SITE + bus(1, d=1) + zone)
    with open_store(load_site(tmp_path)) as controlled:
        result = forecast(controlled, active_version(controlled, "m"), ForecastRequest(NOW))
    assert result.ignores_plans_of == ignored
    assert any("ignores what bacs plans for room" in note for note in result.notes) == bool(ignored)


def test_versions_of_a_forecaster_are_compared_by_forecasts_with_nothing_known(store):
    """150 hours of the ten unseen days each start a forecast, which is scored at up to 24 steps."""
    room = tracking.compare(store, "m", [1], None).errors[1]["room_t"]
    assert room.rows > 150 * 20
    assert 0.25 < room.rmse < 1
    assert 0.75 < room.coverage < 1


@pytest.mark.full
def test_a_new_forecaster_is_judged_by_its_forecasts(store):
    trained = train(store, TrainOptions("m", since=T0 + 30 * DAY), T0 + 50 * DAY, Workers(2))
    assert "RMSE from" in trained.verdict.why


@pytest.mark.full
def test_a_billed_target_is_forecast_without_its_latest_slots_and_half_hour_zones_have_days(make_store):
    text = SITE.replace("Europe/London", "Asia/Kolkata").replace('"counter"', '"counter"\nperiod = "1d"')
    store = make_store(text[text.index("[points") :], text[: text.index("[points")])
    rows = building()[NOW - 12 * DAY : NOW]
    load(store, rows.assign(gas=rows["gas"][:-30]))
    version = train(store, TrainOptions("m"), NOW, Workers(2)).version
    assert 20 < forecast(store, version, ForecastRequest(NOW, 2 * DAY, "day")).targets["gas"].values[0] < 400


def test_an_input_that_follows_from_a_target_is_refused(make_site):
    leak = '[points.half]\nderive = "share"\nfrom = { total = "room_t", fraction = 0.5 }\nunit = "degC"\n'
    with pytest.raises(BacsError, match="give away the future of 'room_t'"):
        make_site(SITE[SITE.index("[points") :].replace('"open"', '"half"') + leak)
