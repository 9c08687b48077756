"""Identifying a zone whose true dynamics are known."""

import json

import numpy as np
import pandas as pd
import pytest

from bacs.errors import NotReadyError
from bacs.planning import setpoints
from bacs.planning.thermal import identification
from bacs.service import trainer
from bacs.service.schedule import queue_due_jobs
from bacs.store import jobs
from tests.planning.office import NOW, history
from tests.support.commands import bacs
from tests.support.sites import DAY, HOUR, T0, load


def test_the_model_finds_the_zones_time_constants_and_heat_loss(office):
    office(model=None)
    model = json.loads(bacs("identify", "z", "--json").out)
    assert model["effect_error"] < 0.05
    assert model["rmse_k"] < 0.1
    assert model["heat_loss_w_per_k"] == pytest.approx(300, rel=0.08)
    fastest, *_, slowest = model["time_constants_h"]
    assert [fastest, slowest] == pytest.approx([0.81, 82.5], rel=0.12)


def test_zones_on_one_meter_each_have_their_part_of_its_heat_loss(office):
    model = identification.learn(office(model=None, names=("a", "b")), "a", NOW)
    assert model.heat_loss_w_per_k == pytest.approx(150, rel=0.08)


@pytest.mark.parametrize(
    ("rows", "now", "why"),
    [
        (lambda: history(level=True), NOW, "held too level"),
        (history, T0 + 2 * DAY, "3 are needed"),
        (lambda: history().assign(heat=0.0), NOW, "hardly run"),
        (lambda: history().assign(heat=np.random.default_rng(0).uniform(0, 20, 1441)), NOW, "may serve other zones"),
        (lambda: history().assign(heat=20 - history()["heat"]), NOW, "may serve other zones"),
    ],
    ids=["level", "short", "no heat", "unrelated heat", "inverted valve"],
)
def test_a_history_that_cannot_tell_says_so_and_the_band_is_followed(office, rows, now, why):
    store = office(rows=rows(), model=None)
    model = identification.identify(store, "z", now)
    reply = setpoints.setpoint(store, "z", NOW + 7 * HOUR, NOW)
    assert why in model.summary
    assert model.dynamics is None
    assert (reply.basis, reply.band.low, reply.heating.operative) == ("band", 16, 20.5)
    with pytest.raises(NotReadyError, match="no plan"):
        setpoints.plan(store, "z", NOW)


def test_an_earlier_model_stays_in_use_when_the_history_no_longer_identifies_the_zone(office, office_model):
    store = office(rows=history().assign(heat=0.0))
    outcome = identification.identify(store, "z", NOW)
    assert "stays in use" in outcome.summary
    assert identification.current(store, "z") == office_model


def test_a_model_from_a_few_days_is_dropped_when_a_longer_history_does_not_bear_it_out(office, office_model):
    store = office(rows=history().assign(heat=0.0), model=office_model.model_copy(update={"days": 5.5}))
    assert "follows its band" in identification.identify(store, "z", NOW).summary
    assert identification.current(store, "z").dynamics is None


def test_identify_fails_and_says_why_when_it_learns_no_model(office):
    office(rows=history().assign(heat=0.0))
    assert "hardly run" in bacs("identify", "z", fails=True).err


def test_identify_until_leaves_the_model_in_service_alone(office, office_model):
    store = office()
    shown = json.loads(bacs("identify", "z", "--until", (T0 + 9 * DAY).isoformat(), "--json").out)
    assert shown["days"] < 9
    assert identification.current(store, "z") == office_model


def test_one_job_identifies_all_the_zones_once_a_day(office):
    store = office(names=("z", "y"))
    for now in (NOW + HOUR, NOW + DAY):
        queue_due_jobs(store, now)
    [job] = [job for job in jobs.unfinished(store) if job.kind == "identify"]
    trainer.run(store, job)
    assert [identification.current(store, name).created for name in "zy"] == [NOW + DAY] * 2


def first_release_model(declared, **changes):
    """As version 0.1.0 stored the office."""
    rates = {"air_outdoor": 0.15, "heating": 0.5, "cooling": 0.5, "air_sun": 0.0, "open": 0.0, "air_mass": 1.0}
    rates |= {"mass_air": 0.1, "mass_outdoor": 1e-5, "mass_sun": 0.0, "constant": 0.0, "lead": 0.0}
    dynamics = {"masses": 1, "emitter": False, "rates": rates | changes, "capacity": [20, 0], "radiant": 0}
    stored = {"zone": "z", "created": NOW, "declared": declared, "summary": "", "dynamics": dynamics, "rmse_k": 0.1}
    return identification.ThermalModel.model_validate(stored)


def test_a_model_of_the_first_release_plans_as_a_new_one_does(office, office_model):
    new = setpoints.plan(office(), "z", NOW)
    old = setpoints.plan(office(model=first_release_model(office_model.declared)), "z", NOW)
    assert old.expected.cost == pytest.approx(new.expected.cost, rel=0.1)


@pytest.mark.parametrize("changes", [{"heating": 0.001}, {"air_outdoor": 1e-4}], ids=["no effect", "no loss"])
def test_an_implausible_model_of_the_first_release_is_not_used(office, office_model, changes):
    model = identification.current(office(model=first_release_model(office_model.declared, **changes)), "z")
    assert model.dynamics is None
    assert "not plausible" in model.summary


@pytest.mark.parametrize("until", ["2021-09-18", "2021-10-02", "2021-12-24"])
def test_a_real_room_whose_cooling_hardly_shows_in_its_temperature_gets_no_model(make_store, data, until):
    rows = pd.read_csv(data("archives/combined_Room3.csv"), index_col=0)
    rows = rows.set_axis(pd.to_datetime(rows.index, utc=True)).resample("15min").mean()
    store = make_store(
        """
        [points]
        air.unit = "degC"
        out.unit = "degC"
        cooling.unit = "kW"
        [zones.z]
        air_temperature = "air"
        outdoor_temperature = "out"
        plant = { cooling = "cooling" }
        """
    )
    columns = {
        "air": rows["air_temperature"],
        "out": rows["dry_bulb_temp"],
        "cooling": 12 * rows["chilled_water_energy"],
    }
    load(store, pd.DataFrame(columns).dropna())
    model = identification.learn(store, "z", pd.Timestamp(until, tz="UTC").to_pydatetime())
    assert model.dynamics is None
    assert "whole days" not in model.summary
