"""The rival: a setback schedule whose start and margin are tuned with hindsight, on the very days that score it."""

import math

from bacs_simulators.closed_loop.case import PAST_DAYS
from bacs_simulators.energyplus.case import EnergyPlusCase, Schedule, Score, Tariff
from bacs_simulators.energyplus.engine import Record

_TOLERATED_KH_A_DAY = 1 / 14  # of discomfort, in the mean zone
_PREHEAT_HOURS = (72, 12, 8, 5, 3, 2, 1, 0)  # the first is longer than a weekend, so it has no setback
_MARGINS_K = (-1.0, 2.5)  # the range that is searched. The largest leaves 1 K between heating and cooling
_FIRST_STEP_K = 0.5
_CLOSE_ENOUGH_K = 0.04
_CLOSE_ENOUGH_SHARE = 0.85  # of the tolerated discomfort
_MOST_RUNS = 6  # for each start
_SEARCH_PAST_DAYS = 5  # a trial run skips most of the history, which the building has forgotten by the scored days


def run_schedule(case: EnergyPlusCase, schedule: Schedule, past_days: int = PAST_DAYS) -> Record:
    setpoints = case.setpoints(schedule)
    return case.run(lambda step, _: setpoints[step], past_days)


def search(case: EnergyPlusCase) -> dict[Schedule, Score]:
    """For each start, the margins that were tried on the way to the least that is comfortable."""
    tried = _search_starts(case, _usual_tolerance(case))
    if _tolerance(case, tried) > _usual_tolerance(case):
        tried |= _search_starts(case, _tolerance(case, tried))
    return tried


def tuned(case: EnergyPlusCase, tried: dict[Schedule, Score], tariff: Tariff) -> Schedule:
    """The cheapest comfortable schedule."""
    tolerated = _tolerance(case, tried)
    comfortable = [schedule for schedule, score in tried.items() if score.discomfort_kh <= tolerated]
    return min(comfortable, key=lambda schedule: tried[schedule].cost(tariff))


def _usual_tolerance(case: EnergyPlusCase) -> float:
    return _TOLERATED_KH_A_DAY * case.days


def _tolerance(case: EnergyPlusCase, tried: dict[Schedule, Score]) -> float:
    """Where the plant is too small to hold the band, the tolerance counts from the least discomfort that was reached.

    The most comfortable schedule of all would run flat out day and night, and any controller would beat it.
    """
    usual = _usual_tolerance(case)
    least = min(score.discomfort_kh for score in tried.values())
    return usual if least <= usual else least + usual


def _search_starts(case: EnergyPlusCase, tolerated: float) -> dict[Schedule, Score]:
    tried: dict[Schedule, Score] = {}
    margin = 1.0
    for preheat in _PREHEAT_HOURS:
        by_margin = _search_margin(case, preheat, margin, tolerated)
        tried |= {Schedule(preheat, margin): score for margin, score in by_margin.items()}
        comfortable = [margin for margin, score in by_margin.items() if score.discomfort_kh <= tolerated]
        if not comfortable and preheat != _PREHEAT_HOURS[0]:
            break  # a later start would be worse still
        margin = min(comfortable, default=margin)
    return tried


def _search_margin(case: EnergyPlusCase, preheat: float, margin: float, tolerated: float) -> dict[float, Score]:
    """Bracket the margin, and then interpolate: the square root of discomfort is nearly linear in it."""
    scores: dict[float, Score] = {}
    too_little = enough = None
    step = _FIRST_STEP_K
    while margin not in scores and len(scores) < _MOST_RUNS:
        scores[margin] = case.score(run_schedule(case, Schedule(preheat, margin), _SEARCH_PAST_DAYS))
        discomfort = scores[margin].discomfort_kh
        if _CLOSE_ENOUGH_SHARE * tolerated <= discomfort <= tolerated:
            break
        if discomfort > tolerated:
            too_little = margin
        else:
            enough = margin

        if too_little is None or enough is None:
            margin += step if enough is None else -step
            step *= 2
        elif enough - too_little <= _CLOSE_ENOUGH_K:
            break
        else:
            worse, better = (math.sqrt(scores[end].discomfort_kh) for end in (too_little, enough))
            aim = math.sqrt(tolerated * (1 + _CLOSE_ENOUGH_SHARE) / 2)
            margin = too_little + (enough - too_little) * (worse - aim) / (worse - better)
        margin = round(min(max(margin, _MARGINS_K[0]), _MARGINS_K[1]), 2)
    return scores
