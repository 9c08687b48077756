"""Chronos-2's place in forecasts, with a stand-in for the model. tests/system/test_foundation.py runs the real one."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

from bacs.errors import BacsError, NotReadyError
from bacs.models.forecaster import foundation
from bacs.models.forecaster.answers import answer, answer_running_foundation, record_foundation
from bacs.models.forecaster.forecasts import JOURNAL, Change, ForecastRequest, forecast
from bacs.models.version import active_version
from bacs.service import trainer
from bacs.service.forecasting import record_forecast
from bacs.store import jobs
from tests.support.commands import bacs
from tests.support.sites import DAY, HEAD, HOUR, T0, load

SITE = """interval = "30min"
[points.room_t]
unit = "degC"
[points.outdoor_t]
unit = "degC"
[models.m]
kind = "forecaster"
targets = ["room_t"]
inputs = ["outdoor_t"]
"""
FROM_HUB = 'foundation = { hub = "amazon/chronos-2" }\n'
SLOT = HOUR / 2
THIRD_DAY = T0 + 2 * DAY
NOW = T0 + 11 * DAY


def room(until):
    index = pd.date_range(T0, until, freq=SLOT, inclusive="left")
    outdoor = 5 + 3 * np.sin(np.arange(len(index)) * np.pi / 24) + np.random.default_rng(0).normal(0, 0.3, len(index))
    return pd.DataFrame({"room_t": 20 + 0.2 * pd.Series(outdoor, index).ewm(alpha=0.3).mean(), "outdoor_t": outdoor})


class RisingPipeline:
    """It forecasts 30, and 0.1 more in each later hour, give or take 1."""

    def __init__(self):
        self.questions = []

    def predict_quantiles(self, questions, hours, quantiles):
        self.questions += questions
        levels = 30 + 0.1 * np.arange(hours)[:, None] + [-1, 0, 1]
        return [np.array([levels for _ in question["target"]]) for question in questions], None


@pytest.fixture
def pipeline(monkeypatch):
    stand_in = RisingPipeline()
    monkeypatch.setattr(foundation, "_model_folder", lambda site, source: None)
    monkeypatch.setattr(foundation, "_pipeline", lambda folder: stand_in)
    return stand_in


@pytest.fixture
def new_site(make_store):
    store = make_store(SITE + FROM_HUB)
    load(store, room(THIRD_DAY + DAY))
    return store


@pytest.fixture(scope="module")
def training_case():
    return HEAD + SITE + FROM_HUB, room(NOW + DAY), NOW


def run_the_job(store):
    (job,) = jobs.unfinished(store)
    trainer.run(store, job)
    return jobs.get(store, job.id)


def values_of(result):
    return np.array(result.targets["room_t"].values)


def test_the_command_forecasts_from_the_third_day_and_shows_the_model_no_later_target(new_site, pipeline):
    printed = bacs("forecast", "m", "--at", THIRD_DAY.isoformat(), "--by", "hour")
    too_early = bacs("forecast", "m", "--at", (T0 + DAY).isoformat(), fails=True)
    first = pd.read_csv(io.StringIO(printed.out)).iloc[0]
    (question,) = pipeline.questions
    hourly = room(THIRD_DAY + DAY).resample("h").mean()
    assert first[["room_t", "room_t_low", "room_t_high"]].tolist() == pytest.approx([30, 29, 31])
    assert "Chronos-2's alone" in printed.err
    assert question["target"][0, -48:] == pytest.approx(hourly["room_t"][:48].to_numpy())
    assert question["future_covariates"]["outdoor_t"][:24] == pytest.approx(hourly["outdoor_t"][48:].to_numpy())
    assert "needs two days" in too_early.err


def test_the_service_leaves_the_model_to_a_job_and_answers_from_its_result(new_site, pipeline):
    record_forecast(new_site, "m", THIRD_DAY)
    asked_before_the_job = len(pipeline.questions)
    job = run_the_job(new_site)
    record_forecast(new_site, "m", THIRD_DAY + SLOT)
    later = answer(new_site, "m", ForecastRequest(THIRD_DAY + 2 * HOUR, 2 * DAY, "hour"))
    (stored,) = JOURNAL.between(new_site, "m", T0, NOW)
    assert (asked_before_the_job, len(pipeline.questions), job.state) == (0, 1, "done")
    assert "outdoor_t" not in pipeline.questions[0]["future_covariates"]
    assert (stored.time, stored.version, stored.foundation) == (THIRD_DAY, 0, True)
    assert values_of(later) == pytest.approx(30.2 + 0.1 * np.arange(48))
    assert jobs.unfinished(new_site) == []
    with pytest.raises(NotReadyError, match="no version yet"):
        answer(new_site, "m", ForecastRequest(THIRD_DAY + 7 * HOUR))
    with pytest.raises(NotReadyError, match="no version yet"):
        answer(new_site, "m", ForecastRequest(THIRD_DAY, changes={"outdoor_t": Change(shift=1)}))


def test_the_model_gets_all_targets_in_one_question_and_is_told_the_holidays(make_store, pipeline):
    site = SITE.replace('["room_t"]', '["room_t", "hall_t"]') + FROM_HUB
    store = make_store(site + '[points.hall_t]\n[hours]\nweekdays = "08:00-18:00"\nholidays = [2026-01-16]\n')
    load(store, room(NOW).assign(hall_t=18.0))
    result = foundation.run(store, "m", NOW - DAY)
    (question,) = pipeline.questions
    assert list(result.targets) == ["room_t", "hall_t"]
    assert question["target"][1, -1] == 18
    assert question["future_covariates"]["day off"][:48].tolist() == [0] * 24 + [1] * 24


def test_without_the_key_the_model_is_never_loaded(make_store, pipeline):
    store = make_store(SITE)
    load(store, room(THIRD_DAY))
    record_forecast(store, "m", THIRD_DAY)
    refused = bacs("forecast", "m", "--at", THIRD_DAY.isoformat(), fails=True)
    assert (jobs.unfinished(store), pipeline.questions) == ([], [])
    assert "no version yet" in refused.err


@pytest.mark.parametrize(
    ("site", "complaint"),
    [
        (SITE + 'foundation = "amazon/chronos-2"', "to download the model"),
        (SITE + "foundation = {}", "one of `hub` and `folder`"),
        (SITE + 'foundation = { folder = "amazon/chronos-2" }', "There is no folder"),
        (SITE.replace('kind = "forecaster"', "") + FROM_HUB, "Only a model with"),
    ],
)
def test_a_wrong_source_is_refused_with_its_cause(make_site, site, complaint):
    with pytest.raises(BacsError, match=complaint):
        make_site(site)


@pytest.mark.full
def test_a_trained_forecast_moves_towards_the_model_and_less_so_as_its_result_ages(store, pipeline):
    now, later = (ForecastRequest(start, by="hour") for start in (NOW, NOW + 3 * HOUR))
    alone_now, alone_later = (answer(store, "m", question) for question in (now, later))
    record_forecast(store, "m", NOW)
    run_the_job(store)
    fresh, aged = (answer(store, "m", question) for question in (now, later))
    with_recorded_inputs = answer(store, "m", ForecastRequest(NOW, recorded=True))
    theirs = 30 + 0.1 * np.arange(27)
    aged_weights = (values_of(aged) - values_of(alone_later)) / (theirs[3:] - values_of(alone_later))
    assert (alone_now.foundation, fresh.foundation, with_recorded_inputs.foundation) == (False, True, False)
    assert "Chronos-2 is left out" in alone_now.notes[-1]
    assert values_of(fresh) == pytest.approx((values_of(alone_now) + theirs[:24]) / 2)
    assert aged_weights[[0, 2]] / aged_weights[8] == pytest.approx([1 / 3, 2 / 3])  # of 1/4, 3/6 and 9/12


@pytest.mark.full
def test_a_model_that_has_been_wrong_loses_its_weight(store, pipeline):
    question = ForecastRequest(NOW + 21 * HOUR, by="hour")
    alone = answer(store, "m", question)
    for start in (NOW, question.start):
        record_foundation(store, "m", start)
    blended = answer(store, "m", question)
    first = foundation.stored(store, "m", NOW)
    assert first.built_in["room_t"] == pytest.approx(room(NOW + DAY)["room_t"][NOW:].resample("h").mean(), abs=0.2)
    assert blended.foundation
    assert values_of(blended) == pytest.approx(values_of(alone), abs=0.1)


@pytest.mark.full
def test_a_model_that_has_been_right_gains_weight_and_narrows_the_interval(store, pipeline):
    rows = room(NOW + DAY)[NOW:]
    question = ForecastRequest(NOW + 21 * HOUR, by="hour")
    record_foundation(store, "m", NOW)
    load(store, rows.assign(room_t=30 + 0.05 * np.arange(len(rows))))
    alone = forecast(store, active_version(store, "m"), question)
    record_foundation(store, "m", question.start)
    blended = answer(store, "m", question)
    width_alone, width = (np.subtract(one.targets["room_t"].highs, values_of(one)) for one in (alone, blended))
    assert values_of(blended) == pytest.approx(30 + 0.1 * np.arange(24), abs=0.1)
    assert (width < 0.7 * width_alone).all()


@pytest.mark.full
def test_a_job_that_waits_its_turn_costs_no_forecast(store):
    for slot in (NOW, NOW + SLOT, NOW + 3 * HOUR):
        record_forecast(store, "m", slot)
    assert [made.time for made in JOURNAL.between(store, "m", T0, NOW + DAY)] == [NOW + SLOT, NOW + 3 * HOUR]
    assert len(jobs.unfinished(store)) == 1


@pytest.mark.full
def test_without_the_extra_the_version_answers_alone_and_the_cause_is_given(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    record_forecast(store, "m", NOW)
    job = run_the_job(store)
    by_command = answer_running_foundation(store, "m", ForecastRequest(NOW))
    (stored,) = JOURNAL.between(store, "m", T0, NOW + DAY)
    assert (job.state, stored.version, stored.foundation) == ("failed", 1, False)
    assert "`foundation` extra" in job.message
    assert "`foundation` extra" in by_command.notes[-1]


@pytest.mark.full
def test_a_backtest_scores_the_forecasts_with_the_model_in_them(store, pipeline, monkeypatch):
    monkeypatch.setenv("BACS_WORKERS", "1")
    *_, overall = json.loads(bacs("backtest", "m", "--from", NOW.isoformat(), "--json").out)
    assert 0.5 < overall["rmse"] < 3  # the stand-in is 10 K too warm, so it soon loses its half of the weight


@pytest.mark.parametrize("slots_per_hour", [1, 2, 4, 12])
def test_the_hourly_means_of_a_ramp_are_spread_over_the_slots_as_that_ramp(slots_per_hour):
    ramp = 20 + np.arange(6 * slots_per_hour) / slots_per_hour
    hourly = ramp.reshape(6, -1).mean(axis=1).tolist()
    slots = 3 * slots_per_hour
    assert foundation.by_slot(hourly, 0, slots, slots_per_hour) == pytest.approx(ramp[:slots], abs=0.01)
