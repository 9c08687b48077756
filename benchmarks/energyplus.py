"""The service against the tuned schedule on EnergyPlus's reference buildings, as `bacs sim compare --idf` runs it."""

from functools import partial

from bacs.cli.terminal import cores
from bacs.ml.parallel import Workers
from bacs_simulators.energyplus import comparison
from bacs_simulators.energyplus.case import FIRST_DAYS, TARIFFS, EnergyPlusCase
from bacs_simulators.energyplus.engine import EnergyPlusModel
from bacs_simulators.energyplus.idf import Idf, locate
from benchmarks.buildings import print_row

# No setting may be chosen on these. docs/benchmarks.md names the buildings and climates that are there for that.
SCORED = {"ASHRAE901_OfficeSmall": "Sterling", "RefBldgMediumOffice": "Newark", "RefBldgStand-aloneRetail": "Willard"}
_DAYS = 14


def main() -> None:
    models = [EnergyPlusModel(Idf(locate(name, ".idf")), locate(weather, ".epw")) for name, weather in SCORED.items()]
    cases = [EnergyPlusCase(model, season, _DAYS) for model in models for season in FIRST_DAYS]
    results = Workers(cores()).run(partial(comparison.compare, case, TARIFFS) for case in cases)
    print_row(
        "Building", "Season", "Tariff", "Cost", "Energy", "Peak", "Schedule, K·h", "bacs, K·h", "Fallbacks", "Alarms"
    )
    for schedule, planner in (pair for pairs in results for pair in pairs):
        changes = (f"{change:+.1%}" for change in comparison.changes(schedule, planner))
        case = planner.building, planner.season, planner.tariff
        comfort = schedule.discomfort_kh, planner.discomfort_kh
        print_row(*case, *changes, *comfort, planner.fallbacks, planner.sensor_alarms)
