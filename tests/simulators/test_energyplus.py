"""The comparison on EnergyPlus models."""

import json

import pytest

from bacs.errors import BacsError
from bacs_simulators.energyplus import comparison, schedules
from bacs_simulators.energyplus.case import ORDINARY, EnergyPlusCase, Schedule, Score
from bacs_simulators.energyplus.engine import EnergyPlusModel
from bacs_simulators.energyplus.idf import Idf, locate
from bacs_simulators.energyplus.plant import zone_plants
from tests.support.commands import bacs

pytest.importorskip("pyenergyplus")


def reference(name):
    return Idf(locate(name, ".idf"))


def edited(tmp_path, old, new):
    path = tmp_path / "my office.idf"
    path.write_text(reference("RefBldgSmallOffice").path.read_text("latin-1").replace(old, new), "latin-1")
    return path


def test_a_rooftop_units_coils_belong_to_its_one_zone():
    zones = zone_plants(reference("RefBldgSmallOffice"))
    assert len(zones) == 5
    assert [variable.key for variable in zones[0].heating + zones[0].cooling] == [
        "PSZ-AC:1_HEATC",
        "PSZ-AC:1_COOLC DXCOIL",
    ]


def test_a_vav_zone_has_its_reheat_coil_and_the_load_of_its_supply_air():
    zone = zone_plants(reference("RefBldgMediumOffice"))[0]
    assert [variable.key for variable in zone.heating] == [f"{zone.name} VAV BOX REHEAT COIL"]
    assert zone.cooling == [(zone.name, "Zone Air System Sensible Cooling Energy")]


def test_a_lobby_with_only_a_heater_has_no_cooling():
    zones = zone_plants(reference("RefBldgStand-aloneRetail"))
    assert [zone.name for zone in zones if not zone.has_cooling] == ["FRONT_ENTRY"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--idf", "Office", "--weather", "Denver"], "Give more of the name"),
        (["--idf", "lighthouse.idf", "--weather", "Denver"], "is no file"),
        (["--idf", "RefBldgSmallOffice"], "needs --weather"),
        (["--idf", __file__, "--weather", "Denver"], "has no Zone object"),
        (["--idf", "RefBldgSmallOffice", "--weather", "Denver", "--season", "spring"], "no 'spring'"),
        (["--idf", "RefBldgSmallOffice", "--weather", "Denver", "--tariff", "flat"], "time-of-use, demand or both"),
        (["--tariff", "demand"], "Give --idf"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_cause(options, cause):
    assert cause in bacs("sim", "compare", *options, fails=True).err


def test_a_model_with_no_dual_setpoint_is_refused(tmp_path):
    path = edited(tmp_path, "ThermostatSetpoint:DualSetpoint", "ThermostatSetpoint:SingleHeating")
    with pytest.raises(BacsError, match="no zone with both"):
        zone_plants(Idf(path))


def test_energyplus_own_complaint_is_passed_on(tmp_path):
    model = EnergyPlusModel(Idf(edited(tmp_path, "Lights,", "Lamps,")), locate("Chicago", ".epw"))
    with pytest.raises(BacsError, match=r"could not run .*Lamps"):
        schedules.run_schedule(EnergyPlusCase(model, "winter", days=1), ORDINARY, past_days=0)


def test_the_tuned_schedule_is_the_cheapest_comfortable_one_for_each_tariff():
    tried = {
        Schedule(0, 1): Score(90, 20, 0, 0, discomfort_kh=3, worst_zone_kh=3),
        Schedule(2, 1): Score(100, 50, 0, 0, discomfort_kh=0.9, worst_zone_kh=1),
        Schedule(8, 1): Score(110, 30, 0, 0, discomfort_kh=0.2, worst_zone_kh=1),
    }
    case = EnergyPlusCase(None, "winter")
    assert [schedules.tuned(case, tried, tariff).preheat_hours for tariff in ("time-of-use", "demand")] == [2, 8]


def test_where_no_schedule_is_comfortable_the_rival_does_not_run_day_and_night_for_a_trifle():
    tried = {
        Schedule(0, 1): Score(90, 0, 0, 0, discomfort_kh=7, worst_zone_kh=9),
        Schedule(5, 1): Score(100, 0, 0, 0, discomfort_kh=4.6, worst_zone_kh=9),
        Schedule(72, 2.5): Score(170, 0, 0, 0, discomfort_kh=4, worst_zone_kh=9),
    }
    assert schedules.tuned(EnergyPlusCase(None, "winter"), tried, "time-of-use") == Schedule(5, 1)


@pytest.mark.full
def test_the_service_stays_in_control_of_the_small_office_and_keeps_it_comfortable(monkeypatch):
    monkeypatch.setattr(schedules, "_PREHEAT_HOURS", (3,))  # the whole search would take longer than the rest
    options = ["--idf", "ASHRAE901_OfficeSmall", "--weather", "Denver", "--season", "winter", "--days", 2]
    printed = bacs("sim", "compare", *options, "--tariff", "time-of-use", "--json").out
    schedule, planner = (comparison.BuildingScore(**row) for row in json.loads(printed))
    assert (planner.fallbacks, planner.sensor_alarms) == (0, 0)
    assert planner.writes > 50
    assert planner.discomfort_kh < 0.2
    assert planner.cost < 1.01 * schedule.cost
