"""Zones that share a meter, a plant or the site's peak, from the site file to their stored plans."""

import numpy as np
import pandas as pd
import pytest

from bacs.planning import coordination, loads, setpoints
from bacs.planning.overshoot import PLANNED_LOAD_FACTOR
from bacs.planning.records import PLANS
from bacs.planning.shared import SharedInputs
from bacs.planning.thermal import identification
from bacs.store import outlooks
from tests.planning.office import IN_CONTROL, NOW, TARIFF, WIRING, history
from tests.support.sites import DAY, HOUR, SLOT, load

THREE = ["a", "b", "c"]
METER = 'meter = "site"\n[points.site]\nunit = "kW"\n'
BOILER = 'heating_from = "boiler"'


def with_meter(other_load=10.0):
    rows = history()
    return rows.assign(site=rows["heat"] + other_load)


def plans(store, names=None):
    setpoints.record_zones(store, names or store.site.zones, NOW)
    return [PLANS.get(store, name) for name in names or store.site.zones]


def total_kw(found):
    return np.sum([plan.power_kw for plan in found], axis=0)


def test_zones_that_name_the_same_meter_count_its_energy_and_its_saving_once(office):
    (alone,) = plans(office())
    shared = plans(office(names=THREE))
    assert total_kw(shared) == pytest.approx(alone.power_kw, abs=0.01)
    assert sum(plan.following_the_band.cost for plan in shared) == pytest.approx(alone.following_the_band.cost, 1e-3)


def test_zones_keep_to_the_capacity_of_their_boiler_and_pay_for_its_fuel(office):
    boiler = "[plants.boiler]\ncapacity = 9\ncop = 0.9\nprice = 0.08\n"
    found = plans(office(BOILER, more=TARIFF + boiler, names=THREE))
    assert total_kw(found).max() == pytest.approx(9 / 0.9, abs=0.01)
    assert [plan.misses for plan in found] == [[], [], []]
    assert found[0].expected.cost == pytest.approx(0.08 * found[0].expected.energy_kwh, 1e-3)
    assert "The zones of boiler share all of its 9 kW at times." in found[0].reason


def test_the_sites_other_load_counts_towards_its_peak_limit(office):
    found = plans(office(more=f"{TARIFF}peak_limit = 21\n{METER}", rows=with_meter(10), names=THREE))
    assert total_kw(found).max() == pytest.approx((21 - 10) / 1.1, abs=0.01)
    assert "The zones keep the site under its limit of 21 kW." in found[0].reason


def test_a_peak_limit_that_cannot_be_held_is_said_and_the_band_is_kept(office):
    (plan,) = plans(office(more=f"{TARIFF}peak_limit = 12\n{METER}", rows=with_meter(10)))
    assert plan.misses == []
    assert "The site's limit of 12 kW cannot be held from" in plan.reason


def test_heating_by_another_fuel_is_outside_the_peak_but_its_fans_are_not(office):
    tariff = f"{TARIFF}peak_limit = 1.1\n"
    (without_fans,) = plans(office("heating_price = 0.08", more=tariff))
    (with_fans,) = plans(office("heating_price = 0.08\nfan_power = 0.1", more=tariff))
    assert without_fans.expected.peak_kw > 12
    assert with_fans.expected.peak_kw == pytest.approx(10 + 1, abs=0.01)


def test_a_peak_that_the_month_has_set_is_free_until_the_next_month(office):
    def plan_with(billing_day):
        tariff = f"{TARIFF}demand_charge = 15\nbilling_day = {billing_day}\n{METER}"
        return plans(office(more=tariff, rows=with_meter(10)))[0]

    paid, new = plan_with((NOW - 5 * DAY).day), plan_with(NOW.day)
    assert paid.site_peak.planned_kw <= paid.site_peak.so_far_kw == 30
    assert paid.expected.peak_kw == pytest.approx((30 - 10) / PLANNED_LOAD_FACTOR, abs=0.01)
    assert new.site_peak.so_far_kw is None
    assert new.expected.peak_kw < 0.8 * paid.expected.peak_kw
    assert new.misses == []
    assert "for the demand charge" in new.reason


def test_a_month_does_not_begin_by_chasing_a_peak_that_its_working_days_will_exceed(office):
    """The month begins on a Saturday. On weekdays, other load alone reaches 60 kW."""
    saturday, rows = NOW - 3 * DAY, history()
    rows = with_meter(np.where((rows.index.day_of_week < 5) & (rows.index.hour == 12), 60, 5))
    store = office(more=f"{TARIFF}demand_charge = 15\nbilling_day = {saturday.day}\n{METER}", rows=rows)
    plan = setpoints.plan(store, "z", saturday + HOUR)
    assert plan.site_peak.so_far_kw < 20
    assert plan.site_peak.free_kw == pytest.approx(60)
    assert "demand charge" not in plan.reason


def test_a_demand_window_averages_a_short_spike(office):
    rows = with_meter(10)
    rows.loc[NOW - 2 * DAY - 12 * HOUR : NOW - 2 * DAY - 12 * HOUR + SLOT, "site"] = [100, 20]
    (plan,) = plans(office(more=f'{TARIFF}demand_charge = 15\ndemand_window = "30min"\n{METER}', rows=rows))
    assert plan.site_peak.so_far_kw == 60


def test_a_dead_meter_is_named_and_the_zones_own_load_stands_in(office):
    (plan,) = plans(office(more=f"{TARIFF}demand_charge = 15\n{METER}"))
    assert plan.site_peak.so_far_kw == 20
    assert "site has had no trusted value for a week" in plan.notes[0]


def test_groups_and_processes_keep_to_one_limit_between_them(office):
    names = [f"z{number}" for number in range(coordination.GROUP_SIZE + 2)]
    store = office(more=f"{TARIFF}peak_limit = 11\n", names=names)
    in_one_process = total_kw(plans(store))
    in_two = total_kw(plans(store, names[:3]) + plans(store, names[3:]))
    assert (in_one_process.max(), in_two.max()) == pytest.approx((10, 10), abs=0.01)


def test_a_zone_without_a_plan_counts_as_other_load(office):
    """Its half of the meter reaches 10 kW at 05:00, when its schedule starts."""
    store = office(more=f"{TARIFF}peak_limit = 14\n", names=["planned", "unplanned"])
    with store.write() as connection:
        identification.THERMAL_MODELS.put(connection, "unplanned", None)
    plan, _ = plans(store)
    power = pd.Series(plan.power_kw, plan.times)
    assert power[NOW + 5 * HOUR] <= (14 - 10) / 1.1 + 0.01 < power[NOW + 4 * HOUR]


def test_one_zones_failure_leaves_the_others_their_plans_and_their_limit(office, office_model, caplog):
    store = office(more=f"{TARIFF}peak_limit = 11\n", names=THREE)
    unsolvable = office_model.dynamics.model_copy(update={"capacity": (-1, 0)})
    with store.write() as connection:
        identification.THERMAL_MODELS.put(connection, "b", office_model.model_copy(update={"dynamics": unsolvable}))
    first, broken, last = plans(store)
    assert broken is None
    assert total_kw([first, last]).max() == pytest.approx(10 * 2 / 3, abs=0.01)
    assert "Planning b failed" in caplog.text


@pytest.mark.parametrize("count", [3, 26])
def test_a_plan_that_is_asked_for_is_the_one_that_the_service_would_record(office, count):
    store = office(more=f"{TARIFF}peak_limit = 11\n", names=[f"z{number}" for number in range(count)])
    recorded = plans(store)[1]
    with store.write() as connection:
        PLANS.put(connection, "z1", None)
    assert setpoints.plan(store, "z1", NOW) == recorded


def plans_around_an_overshoot(office, factor):
    """The first plan of a month, and the next, after the zone has drawn so many times what was planned."""
    tariff = f"{TARIFF}demand_charge = 40\nbilling_day = {NOW.day}\n{WIRING}"
    store = office(keys=IN_CONTROL, more=tariff, rows=history()[: NOW - SLOT])
    load(store, history().tail(1)[["air", "out"]])
    (first,) = plans(store)
    now = history().tail(1).assign(heat=factor * first.power_kw[0])
    load(store, pd.concat([now, now.shift(freq=SLOT)]))
    return first, setpoints.plan(store, "z", NOW + SLOT)


def test_plans_leave_room_for_the_overshoot_that_set_the_peak(office):
    """Using all of that peak would set a higher one in the next slot."""
    first, second = plans_around_an_overshoot(office, 1.5)
    assert second.site_peak.so_far_kw == pytest.approx(1.5 * first.power_kw[0], abs=0.01)
    assert second.power_kw[0] == pytest.approx(first.power_kw[0], rel=0.1)


def test_a_large_overshoot_at_night_leaves_the_plan_half_of_the_peak(office):
    _, second = plans_around_an_overshoot(office, 3)
    assert second.power_kw[0] == pytest.approx(second.site_peak.so_far_kw / 2 / PLANNED_LOAD_FACTOR, abs=0.01)


def test_the_other_load_is_expected_to_follow_the_weather(office):
    """It was 10 kW more for each 10 K of cold, and the last day was the mildest."""
    rows = history()
    colder = np.where(rows.index >= NOW - DAY, 0, 5 * (rows.index.day % 3))
    store = office(rows=rows.assign(out=10.0 - colder))
    shared = SharedInputs(store, NOW)
    horizon = shared.horizon(DAY)
    past = 20 + 10 - shared.recent("out", loads.WEEK)[:-1]

    def expected_at_noon(outdoor):
        outlooks.save(store, NOW, "pushed", {"out": pd.Series(outdoor, horizon.boundaries)})
        return loads.expected(SharedInputs(store, NOW), past, horizon, "out").usual[60]

    assert (expected_at_noon(10.0), expected_at_noon(0.0)) == pytest.approx((20, 30), abs=1.5)


def test_only_the_hours_that_count_set_the_peak_and_are_kept_low(office):
    hours = 'demand_hours = { weekdays = "12:00-18:00" }\n'
    (plan,) = plans(office(more=f"[tariff]\nprice = 0.2\ndemand_charge = 15\n{hours}"))
    rows = history()
    afternoons = rows[(rows.index.day_of_week < 5) & (rows.index.hour >= 12) & (rows.index.hour < 18)]
    assert plan.site_peak.so_far_kw == pytest.approx(afternoons["heat"].max(), abs=0.01)
    assert max(plan.power_kw[48:72]) <= plan.site_peak.so_far_kw < plan.expected.peak_kw


def test_a_plan_across_the_turn_of_the_month_starts_the_new_peak_afresh(office):
    (plan,) = plans(office(more=f"{TARIFF}demand_charge = 15\nbilling_day = {(NOW + DAY).day}\n"))
    assert max(plan.power_kw[:96]) == pytest.approx(20 / 1.1, abs=0.01)
    assert max(plan.power_kw[96:]) < 10
