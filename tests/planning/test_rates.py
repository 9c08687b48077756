"""COPs, fans, and the premium on energy."""

import numpy as np
import pytest

from bacs.planning import rates, setpoints
from bacs.planning.records import PLAN_STEPS
from bacs.planning.thermal import identification
from tests.planning.office import NOW, TARIFF, history
from tests.support.sites import SLOT

COP_POINT = "[points.cop]\n"


def first_step(store):
    setpoints.record(store, "z", NOW)
    return PLAN_STEPS.last(store, "z", NOW, NOW + SLOT)


def test_a_cop_curve_is_read_at_the_expected_outdoor_temperature(office):
    store = office("heating_cop = [[10, 4], [-10, 2]]")
    planned = first_step(store).planned
    first_hour = np.mean(setpoints.plan(store, "z", NOW).outdoor[:4])
    assert planned.heating_kw / planned.bought_kw == pytest.approx(3 + first_hour / 10, abs=0.005)


def test_a_cop_point_gives_the_curve_that_it_has_followed_while_the_plant_ran(office):
    rows = history()
    rows["cop"] = np.where(rows["heat"] > 0, 3 + rows["out"] / 10, 0)
    by_point = setpoints.plan(office('heating_cop = "cop"', more=TARIFF + COP_POINT, rows=rows), "z", NOW)
    by_curve = setpoints.plan(office("heating_cop = [[-10, 2], [10, 4]]"), "z", NOW)
    assert by_point.expected.energy_kwh == pytest.approx(by_curve.expected.energy_kwh, rel=0.01)


def test_a_cop_point_without_values_gives_no_totals_rather_than_wrong_ones(office):
    plan = setpoints.plan(office('heating_cop = "cop"', more=TARIFF + COP_POINT), "z", NOW)
    assert (plan.expected.energy_kwh, plan.expected.cost, plan.power_kw) == (None, None, None)
    assert "cop has shown no COP for a week" in plan.notes[0]


@pytest.mark.parametrize("percent", ["92", "[[-10, 88], [10, 96]]"])
def test_an_efficiency_in_percent_gives_no_totals_rather_than_a_hundredth_of_them(office, percent):
    plan = setpoints.plan(office(f"heating_cop = {percent}"), "z", NOW)
    assert plan.expected.cost is None
    assert "Write 92% as 0.92" in plan.notes[0]


def test_free_cooling_may_have_any_cop(office):
    assert setpoints.plan(office("cooling_cop = 700"), "z", NOW).expected.cost > 0


@pytest.mark.parametrize("chiller_has_run", [False, True])
def test_a_chiller_needs_a_cop_only_in_its_season(office, chiller_has_run):
    def plan(cop):
        rows = history().assign(cool=0.0)
        rows.loc[rows.index[-200], "cool"] = float(chiller_has_run)
        points = COP_POINT + '[points.cool]\nunit = "kW"\n'
        store = office(f'cooling = "cool"\ncooling_capacity = 10\ncooling_cop = {cop}', rows=rows, more=TARIFF + points)
        identification.identify(store, "z", NOW)
        return setpoints.plan(store, "z", NOW)

    by_point = plan('"cop"')
    if chiller_has_run:
        assert by_point.expected.cost is None
    else:
        assert by_point.expected.cost == pytest.approx(plan(3).expected.cost, rel=0.01)
        assert "The cooling has not been seen at work lately" in by_point.notes[0]


def test_fans_are_paid_for_as_electricity_when_the_heat_is_gas(office):
    planned = first_step(office("heating_price = 0.3\nheating_cop = 0.8\nfan_power = 0.5", setback=(20, 25))).planned
    heat = planned.heating_kw
    assert heat > 1
    assert (planned.bought_kw, planned.electricity_kw) == pytest.approx((heat / 0.8 + heat / 2, heat / 2), abs=0.005)
    assert planned.cost == pytest.approx((0.3 * heat / 0.8 + 0.12 * heat / 2) / 4, abs=0.001)


def test_the_premium_keeps_energy_from_being_spent_on_a_small_saving(office, monkeypatch):
    store = office(more=TARIFF.replace("0.12", "0.19"))
    with_premium = setpoints.plan(store, "z", NOW).expected
    monkeypatch.setattr(rates, "ENERGY_PREMIUMS", (0, 0))
    without = setpoints.plan(store, "z", NOW).expected
    assert with_premium.energy_kwh < without.energy_kwh
