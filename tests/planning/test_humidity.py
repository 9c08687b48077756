"""Bands for collections, and the limits that humidity sets on temperature."""

import numpy as np
import pytest

from bacs.physics.moist_air import Air
from bacs.planning import setpoints
from tests.planning.office import NOW, history
from tests.support.sites import HOUR, SLOT

ANY_SWING = "temperature_swing = 20"  # the office's history swings by 5 K


def humidity_after(move_to, temperature, humidity):
    water = Air.from_relative_humidity(temperature, humidity).humidity_ratio
    return Air(move_to, water).relative_humidity


@pytest.mark.parametrize("present", [42.0, 50.0, 58.0])
def test_no_temperature_move_pushes_humidity_out_of_its_band_or_past_its_swing(office, present):
    rows = history().assign(rh=present)
    store = office(keys='humidity = "rh"', band=f'base = "bizot-green", {ANY_SWING}', rows=rows)
    reply = setpoints.setpoint(store, "z", NOW, NOW)
    for setpoint in (reply.heating.air, reply.cooling.air):
        assert max(40, present - 10) <= humidity_after(setpoint, rows["air"].iloc[-2], present) <= min(60, present + 10)
    assert (reply.humidity.band.low, reply.humidity.setpoint) == (40, 50)


@pytest.mark.parametrize("basis", ["band", "plan"])
def test_a_collections_humidity_comes_before_its_visitors_warmth(office, office_model, basis):
    """At opening the gallery is at 16.5 °C and 44%. Its visitors' 20 °C would dry it to 35%."""
    rows, opening = history(), NOW - 16 * HOUR
    store = office(
        keys='humidity = "rh"',
        band=f'base = "bizot-green", low = 20, high = 24, {ANY_SWING}',
        rows=rows.assign(air=rows["air"] - rows["air"][opening] + 16.5, rh=44.0)[:opening],
        model=office_model if basis == "plan" else None,
    )
    reply = setpoints.setpoint(store, "z", opening, opening)
    assert 40 < humidity_after(reply.heating.air, 16.5, 44) < 44
    assert reply.basis == basis
    assert "take humidity past its limits" in reply.reason


@pytest.mark.parametrize(
    ("base", "temperature", "humidity"),
    [("AA", (13, 17), (45, 55)), ("A1", (10, 14), (35, 45)), ("A2", (10, 14), (40, 60))],
)
def test_ashraes_classes_follow_the_season_within_their_reach(office, base, temperature, humidity):
    band = f'base = "ashrae-{base}", mean_temperature = 20, mean_humidity = 50'
    store = office(keys='humidity = "rh"', band=band, rows=history().assign(air=9.0, rh=30.0), setback=(5, 30))
    reply = setpoints.setpoint(store, "z", NOW, NOW + SLOT)
    assert (reply.band.low, reply.band.high) == temperature
    assert (reply.humidity.band.low, reply.humidity.band.high) == humidity


def steady_gallery(office, keys="", **settings):
    rows = history()
    rows = rows.assign(air=20.0, heat=0.3 * (20 - rows["out"]), rh=50.0)
    band = f'base = "bizot-green", low = 19, high = 24, humidity_swing = 30{keys}'
    return office(keys='humidity = "rh"', band=band, rows=rows, **settings)


@pytest.mark.parametrize(("keys", "swing"), [("", 2), (", temperature_swing = 1", 1)])
def test_a_collection_is_planned_to_move_little_and_slowly(office, keys, swing):
    plan = setpoints.plan(steady_gallery(office, keys), "z", NOW)
    first_day = np.array([20, *plan.operative[:96]])
    assert swing / 2 < np.ptp(first_day) <= swing
    assert np.abs(np.diff(plan.heating)).max() <= 0.5 / 4 + 0.002
    assert plan.misses == []


def test_a_collection_without_a_plan_keeps_to_its_swing_too(office):
    reply = setpoints.setpoint(steady_gallery(office, model=None), "z", NOW, NOW)
    assert reply.basis == "band"
    assert 18 < reply.heating.air < reply.cooling.air < 22


@pytest.mark.parametrize(
    ("air", "humidity", "cause"),
    [(17.5, 38.0, "Cooling to keep the air from getting too dry."), (23.5, 62.0, "Heating to keep the air from")],
)
def test_a_move_for_humidity_is_not_put_down_to_temperature(office, air, humidity, cause):
    rows = history().assign(air=air, rh=humidity)
    store = office(keys='humidity = "rh"', band='base = "bizot-green"', rows=rows, model=None)
    assert cause in setpoints.setpoint(store, "z", NOW, NOW).reason


def test_the_plan_of_a_dry_gallery_says_why_it_stays_below_its_band(office):
    rows = history()
    rows = rows.assign(air=17.0, heat=0.3 * (17 - rows["out"]), rh=41.0)
    band = 'base = "bizot-green", low = 19, high = 24'
    plan = setpoints.plan(office(keys='humidity = "rh"', band=band, rows=rows, setback=None), "z", NOW)
    assert plan.misses[0].side == "below"
    assert "reaching it now would take humidity past its limits" in plan.reason
