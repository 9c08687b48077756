"""What the service stores for its zones in each slot."""

import pytest

from bacs.planning import setpoints
from bacs.planning.records import PLAN_STEPS, PLANS, SETPOINTS
from bacs.store import control_changes
from bacs.store.control_changes import ControlChange, ControlReason, ControlState
from tests.planning.office import IN_CONTROL, NOW, TARIFF, WIRING
from tests.support.sites import DAY, HOUR, SLOT, T0


def stored(store, name):
    journals = [journal.between(store, name, NOW - DAY, NOW + DAY) for journal in (SETPOINTS, PLAN_STEPS)]
    return *journals, PLANS.get(store, name)


def test_the_first_step_of_each_plan_is_kept(office):
    store = office("heating_cop = 2", keys="ramp = 4")
    setpoints.record(store, "z", NOW - SLOT)
    setpoints.record(store, "z", NOW)
    records, steps, plan = stored(store, "z")
    step, planned = steps[-1], steps[-1].planned
    assert [each.time for each in steps] == [NOW - SLOT, NOW]
    assert (step.heating_price, step.outdoor) == (0.12, plan.outdoor[0])
    assert (planned.heating_setpoint, planned.operative) == (records[-1].heating.operative, plan.operative[0])
    assert planned.bought_kw == plan.power_kw[0] > 1
    assert (planned.heating_kw, planned.cooling_kw) == (pytest.approx(2 * planned.bought_kw, abs=0.002), 0)
    assert planned.cost == pytest.approx(0.12 * planned.bought_kw / 4, abs=1e-4)
    # The plan is preheating, whereas the band would rest at the setback.
    assert step.following_the_band.heating_setpoint == 16.5
    assert step.following_the_band.heating_kw < planned.heating_kw
    assert step.following_the_band.operative < planned.operative


def test_when_the_solver_fails_the_zone_follows_its_band_and_its_old_plan_is_withdrawn(office, office_model, caplog):
    setpoints.record(office(), "z", NOW - SLOT)
    unsolvable = office_model.dynamics.model_copy(update={"capacity": (-1, 0)})
    store = office(model=office_model.model_copy(update={"dynamics": unsolvable}))
    setpoints.record(store, "z", NOW)
    records, steps, plan = stored(store, "z")
    assert [record.basis for record in records] == ["plan", "band"]
    assert "There is no plan, because the solver failed." in records[-1].reason
    assert ([step.time for step in steps], plan) == ([NOW - SLOT], None)
    assert "Infeasible" in caplog.text


def test_zones_that_are_recorded_together_get_what_each_gets_alone(office):
    """The zones differ in their horizon, their band and their outdoor point, so they may not share those."""
    other = '[zones.other]\nair_temperature = "air"\noutdoor_temperature = "air"\n'
    short = '[zones.short]\nair_temperature = "air"\noutdoor_temperature = "out"\nsetback = [15, 30]\n'
    short += 'plant = { heating = "heat", horizon = "24h" }\n'
    store = office(more=TARIFF + other + short, names=[f"z{number}" for number in range(20)])
    compared = ["other", "short", "z0", "z19"]
    setpoints.record_zones(store, store.site.zones, NOW)
    together = [stored(store, name) for name in compared]
    for name in compared:
        setpoints.record(store, name, NOW)
    assert [stored(store, name) for name in compared] == together
    assert [len(plan.times) for _, _, plan in together[1:]] == [96, 144, 144]


def test_a_zone_that_fails_is_logged_and_the_others_are_recorded(office, caplog):
    store = office(names=["first", "last"])
    setpoints.record_zones(store, ["first", "gone", "last"], NOW)
    assert PLANS.get(store, "first")
    assert PLANS.get(store, "last")
    assert "Setting the setpoints of gone failed" in caplog.text


@pytest.mark.parametrize(
    ("state", "plant", "learns"),
    [
        ("controlling", "", True),
        ("overridden", "", False),
        ("fallback", "", False),
        ("controlling", "peak_power = 1", False),
    ],
    ids=["followed", "overridden", "fallback", "flat out"],
)
def test_the_margin_learns_only_where_the_thermostat_could_have_followed_the_plan(office, state, plant, learns):
    """The zone falls to its setback, though the plan holds it at 20 °C."""
    store = office(plant, keys=IN_CONTROL, more=TARIFF + WIRING, setback=None)
    with store.write() as connection:
        control_changes.add(connection, ControlChange("z", T0, ControlState(state), ControlReason.SETPOINTS, ""))
    for step in range(4):
        setpoints.record(store, "z", NOW - 6 * HOUR + step * SLOT)
    records, _, _ = stored(store, "z")
    assert (records[-1].aim.low.margin > 0.2) == learns
