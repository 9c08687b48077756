"""Plans for a zone whose true dynamics are known."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from bacs.planning import setpoints
from bacs.planning.records import SETPOINTS
from bacs.planning.thermal import identification
from bacs.site.file import parse_site
from bacs.store import outlooks
from bacs.store.opening import open_store
from tests.planning.office import NOW, TARIFF, at, history, site_text
from tests.support.sites import DAY, HEAD, HOUR, SLOT, load


def hourly(values):
    return pd.Series(values, pd.date_range(NOW, periods=len(values), freq="h"))


def test_it_preheats_before_the_peak_keeps_the_band_and_the_ramp_and_says_why(office):
    plan = setpoints.plan(office(keys="ramp = 4"), "z", NOW)
    assert at(plan, "operative", 6.75) > 22
    assert at(plan, "power_kw", 8) < 0.5 * at(plan, "power_kw", 6)
    assert (np.array(plan.operative[:-1]) >= np.array(plan.low[1:]) - 0.02).all()
    assert np.abs(np.diff(plan.heating)).max() <= 1.001
    assert (len(plan.times), plan.misses, plan.reason) == (144, [], "Preheating before the 07:00 peak price.")
    assert plan.expected.cost < 0.85 * plan.following_the_band.cost
    assert plan.expected.cost == pytest.approx(np.dot(plan.power_kw, plan.price) / 4, rel=1e-3)


def test_less_heat_is_stored_at_night_where_fans_may_have_to_run_for_it(office):
    tariff = TARIFF.replace("0.36", "0.22")
    without_fans, with_fans = (
        setpoints.plan(office("heating_cop = 3", has_fans=has_fans, more=tariff), "z", NOW)
        for has_fans in (False, True)
    )
    assert sum(with_fans.power_kw[:12]) < 0.5 * sum(without_fans.power_kw[:12])
    # Shortly before opening the fans run anyway. Their guessed power is no part of the cost that is shown.
    assert at(with_fans, "power_kw", 6) >= at(without_fans, "power_kw", 6)
    assert with_fans.expected.cost == pytest.approx(np.dot(with_fans.power_kw, with_fans.price) / 4, rel=1e-3)


def test_less_heat_is_stored_on_the_word_of_a_poorer_model(office, office_model):
    poorer = office_model.model_copy(update={"rmse_k": office_model.no_change_rmse_k / 2})
    bold, wary = (setpoints.plan(office(model=model), "z", NOW) for model in (office_model, poorer))
    assert max(wary.operative) < max(bold.operative) - 0.5
    assert wary.expected.energy_kwh < bold.expected.energy_kwh


@pytest.mark.parametrize("limit", ["", "peak_limit = 100\n"])
def test_the_setpoint_lies_beyond_the_plan_where_a_declared_capacity_is_used_in_full(office, limit):
    store = office("heating_capacity = 20", more=TARIFF + limit)
    identification.identify(store, "z", NOW)
    plan = setpoints.plan(store, "z", NOW)
    flat_out = np.flatnonzero(np.array(plan.power_kw[:16]) > 19.9)[4:]
    leads = np.array(plan.heating)[flat_out] - np.array(plan.operative)[flat_out]
    assert len(leads)
    assert leads.min() > 0.5


def test_no_setpoint_lies_beyond_the_plan_where_peak_power_holds_the_plant_back(office):
    store = office("heating_capacity = 30\nheating_cop = 1\npeak_power = 20")
    identification.identify(store, "z", NOW)
    plan = setpoints.plan(store, "z", NOW)
    held_back = np.flatnonzero(np.array(plan.power_kw[:16]) > 19.9)[4:]
    assert len(held_back)
    assert (np.array(plan.heating)[held_back] - np.array(plan.operative)[held_back]).max() < 0.1


def test_under_a_peak_limit_a_recovery_allows_for_the_droop_of_its_thermostat(office):
    rows = history()
    rows.loc[NOW - 3 * SLOT : NOW - SLOT, "heat"] = 6.0
    store = office(rows=rows, more=TARIFF + "peak_limit = 8\n")
    fresh = setpoints.setpoint(store, "z", NOW, NOW)

    def lead_after(error):
        heating = fresh.heating.model_copy(update={"operative": fresh.temperature.operative + error})
        with store.write() as connection:
            last = fresh.model_copy(update={"time": NOW - SLOT, "heating": heating})
            SETPOINTS.write(connection, "z", [last], anew=True)
        plan = setpoints.plan(store, "z", NOW)
        return plan.heating[0] - plan.operative[0]

    assert lead_after(0.5) - lead_after(0) == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize(("last_slots", "is_held"), [([9.0, 0.0, 9.0], True), ([6.0, 6.0, 6.0], False)])
def test_a_setpoint_is_held_through_the_swings_of_plant_that_cycles_at_night(office, last_slots, is_held):
    rows = history()
    rows.loc[NOW - 3 * SLOT : NOW - SLOT, "heat"] = last_slots
    store = office(rows=rows)
    fresh = setpoints.setpoint(store, "z", NOW, NOW)
    higher = fresh.heating.model_copy(update={"air": fresh.heating.air + 1})
    SETPOINTS.add(store, "z", [fresh.model_copy(update={"time": NOW - SLOT, "heating": higher})])
    air = setpoints.setpoint(store, "z", NOW, NOW).heating.air
    assert air == pytest.approx(higher.air if is_held else fresh.heating.air, abs=0.01)


@pytest.mark.parametrize(("charge", "is_held"), [("", True), ("demand_charge = 1\n", False)])
def test_under_a_demand_charge_no_setpoint_is_held_into_the_hours_when_the_fans_start(office, charge, is_held):
    start = NOW + 5 * HOUR + 2 * SLOT
    rows = history()
    rows = pd.concat([rows, rows.loc[NOW - DAY + SLOT : start - DAY].shift(freq=DAY)])
    rows.loc[start - 3 * SLOT : start - SLOT, "heat"] = [9.0, 0.0, 9.0]
    store = office(rows=rows, more=TARIFF + charge)
    fresh = setpoints.setpoint(store, "z", start, start)
    higher = fresh.heating.model_copy(update={"air": fresh.heating.air + 1})
    SETPOINTS.add(store, "z", [fresh.model_copy(update={"time": start - SLOT, "heating": higher})])
    air = setpoints.setpoint(store, "z", start, start).heating.air
    assert air == pytest.approx(higher.air if is_held else fresh.heating.air, abs=0.01)


def test_each_objective_gives_the_least_of_what_it_names(office):
    totals = {}
    for objective in ("cost", "energy", "carbon"):
        store = office(f'objective = "{objective}"', more=TARIFF + 'carbon = 0.2\ncarbon_point = "price"\n')
        outlooks.save(store, NOW, "pushed", {"price": hourly([0.9] * 4 + [0.1] * 20)})
        totals[objective] = setpoints.plan(store, "z", NOW).expected
    assert min(totals, key=lambda objective: totals[objective].cost) == "cost"
    assert min(totals, key=lambda objective: totals[objective].energy_kwh) == "energy"
    assert min(totals, key=lambda objective: totals[objective].carbon_kg) == "carbon"


def test_pushed_prices_are_followed_even_below_zero(office):
    store = office(keys="ramp = 4", more='[tariff]\nprice = 0.2\nprice_point = "price"\n')
    outlooks.save(store, NOW - 11 * HOUR, "pushed", {"price": hourly([0.2] * 13 + [-0.1] * 2 + [0.2] * 9)})
    plan = setpoints.plan(store, "z", NOW)
    assert at(plan, "price", 13.5) == -0.1
    assert at(plan, "power_kw", 14) > 2 * at(plan, "power_kw", 11)
    assert max(plan.operative) <= 25


def test_a_price_that_changes_inside_a_slot_is_averaged(office):
    plan = setpoints.plan(office(more=TARIFF.replace("07:00", "07:05")), "z", NOW)
    assert at(plan, "price", 7) == pytest.approx((0.12 + 2 * 0.36) / 3)


def test_a_band_that_cannot_be_held_still_gets_a_plan_that_says_when_and_by_how_much(office):
    plan = setpoints.plan(office("peak_power = 4"), "z", NOW)
    miss = plan.misses[0]
    assert (plan.expected.peak_kw, miss.side) == (4, "below")
    assert (miss.start, miss.end) == (NOW + 8 * HOUR, NOW + 18 * HOUR)
    assert miss.by == pytest.approx(20 - min(plan.operative[31:71]), abs=0.01)
    assert "The band cannot be held from 08:00 to 18:00" in plan.reason


def test_a_dip_inside_a_long_block_is_no_miss(office):
    plan = setpoints.plan(office(more="[tariff]\nprice = 0.2\n"), "z", NOW - 15 * HOUR)
    assert (np.array(plan.low[1:]) - plan.operative[:-1]).max() > 0.1
    assert plan.misses == []


def test_peak_power_does_not_hold_back_the_schedule_that_a_plan_is_compared_with(office):
    free = setpoints.plan(office(), "z", NOW)
    limited = setpoints.plan(office("peak_power = 8"), "z", NOW)
    assert limited.following_the_band == free.following_the_band
    assert limited.expected.peak_kw <= 8 < limited.following_the_band.peak_kw


@pytest.mark.parametrize("cop", ["3", "[[-10, 2], [10, 4]]"])
def test_a_zone_that_sinks_back_to_its_limit_is_not_said_to_preheat(office, cop):
    noon = NOW - 12 * HOUR
    store = office(f"heating_cop = {cop}", more="[tariff]\nprice = 0.2\n", has_fans=True)
    plan = setpoints.plan(store, "z", noon)
    assert plan.operative[0] > 20.2 > plan.operative[8]
    assert plan.reason == "Easing off the heating along the ramp."


def test_a_holiday_is_a_day_of_setback(office):
    plan = setpoints.plan(office(more=f"holidays = [{NOW.date()}]\n{TARIFF}"), "z", NOW)
    assert set(plan.low[:96]) == {16}


def test_a_fahrenheit_zone_gets_the_same_plan(office, office_model, tmp_path_factory):
    celsius = setpoints.plan(office(), "z", NOW)
    rows = history()
    rows[["air", "out"]] = rows[["air", "out"]] * 1.8 + 32
    text = HEAD + site_text(unit="degF", band="low = 68, high = 77", setback=(60.8, 82.4))
    with open_store(parse_site(text, tmp_path_factory.mktemp("fahrenheit") / "bacs.toml")) as store:
        load(store, rows)
        with store.write() as connection:
            identification.THERMAL_MODELS.put(connection, "z", office_model)
        plan = setpoints.plan(store, "z", NOW)
    assert plan.heating == pytest.approx(np.array(celsius.heating) * 1.8 + 32, abs=0.02)


def test_the_plan_corrects_for_heat_that_the_model_does_not_know_of(office):
    store = office()
    usual = setpoints.plan(store, "z", NOW)
    last_day = history()[-96:]
    load(store, last_day.assign(heat=last_day["heat"] - 1))
    corrected = setpoints.plan(store, "z", NOW)
    assert corrected.expected.energy_kwh < usual.expected.energy_kwh - 10


def with_unexplained_heat(kilowatts):
    """For the last six hours, the meter shows that much heat that the zone does not get."""
    rows = history()
    rows.loc[rows.index[-25:], "heat"] += kilowatts
    return rows


def test_a_model_that_has_lost_track_gives_way_to_the_band_and_is_no_hazard(office):
    reply = setpoints.setpoint(office(rows=with_unexplained_heat(12)), "z", NOW, NOW)
    assert (reply.basis, reply.hazard) == ("band", None)
    assert "thermal model is out" in reply.reason


@pytest.mark.parametrize(("had_a_model", "basis"), [(True, "plan"), (False, "band")])
def test_an_error_that_would_not_end_a_plan_may_still_keep_one_from_starting(office, office_model, had_a_model, basis):
    earlier = office_model if had_a_model else office_model.model_copy(update={"dynamics": None})
    setpoints.record(office(model=earlier), "z", NOW - 8 * HOUR)
    reply = setpoints.setpoint(office(rows=with_unexplained_heat(6)), "z", NOW, NOW)
    assert reply.basis == basis


def test_a_zone_that_has_left_its_plan_waits_an_hour_to_resume_it(office, office_model):
    setpoints.record(office(), "z", NOW - 6 * SLOT)
    setpoints.record(office(model=office_model.model_copy(update={"dynamics": None})), "z", NOW - 5 * SLOT)
    store = office()
    for slots_ago in (4, 3, 2, 1):
        setpoints.record(store, "z", NOW - slots_ago * SLOT)
    bases = [record.basis for record in SETPOINTS.between(store, "z", NOW - DAY, NOW)]
    assert bases == ["plan", "band", "band", "band", "band", "plan"]


def test_a_stale_input_gives_no_plan_and_is_named(office):
    reply = setpoints.setpoint(office(), "z", NOW + 2 * HOUR, NOW)
    assert reply.basis == "band"
    assert "air has no fresh, trusted value" in reply.reason


@pytest.mark.parametrize(
    ("day", "ahead_of_utc"), [(datetime(2026, 3, 29, tzinfo=UTC), HOUR), (datetime(2026, 10, 25, tzinfo=UTC), 0 * HOUR)]
)
def test_opening_hours_and_prices_keep_to_the_local_clock_through_a_change(office, day, ahead_of_utc):
    plan = setpoints.plan(office(rows=history(start=day - 15 * DAY)), "z", day)
    assert plan.times[plan.low.index(20)] == day + DAY + 8 * HOUR - ahead_of_utc
    assert plan.times[plan.price.index(0.36)] == day + 7 * HOUR - ahead_of_utc
