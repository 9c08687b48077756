"""By how much the zones' real load exceeds their plans when it matters: at the site's peaks.

Thermostats decide the real power. If plans used all of the month's peak, each overshoot would set a new one, the next
plan would use all of that, and the peak would climb to the plant's capacity within hours. So plans leave the least room
that would have foreseen each of the recent peaks. It is an amount in kW, not a factor: plant that is flat out cannot
overshoot.

Nights have an overshoot of their own. Fans then run only for the heating or cooling, and the plant cycles: when it is
on, it draws far more than the mean that was planned.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array
from bacs.planning.records import PLAN_STEPS
from bacs.site.times import DAY
from bacs.store.opening import Store

PLANNED_LOAD_FACTOR = 1.1  # at which planned power always counts
NIGHT_OVERSHOOT_SHARE = 0.5  # of the zones' highest load in the last week, until there is evidence
# Plant that cycles is on for this share of the time. So one bad night never takes all the room under a demand charge.
LEAST_NIGHT_DUTY = 0.5
_TELLING_DAYS = 3  # of the last week, those with the highest peaks
_SAMPLED_ZONES = 30  # show the planned load well enough, and keep the query small on a large site


def overshoot(store: Store, site_load: "pd.Series[float]", unplanned: Array, zones: pd.DataFrame) -> float | None:
    """In kW. None if no plan was running at any of the peaks.

    `site_load` covers whole days, with NaN in the slots that are not to count. `unplanned` is what would be expected of
    the other load in each, and `zones` has a column for each planned zone's measured electricity.
    """
    load = site_load.to_numpy()
    peaks = _peaks(load, DAY // store.site.interval)
    means = zones.to_numpy().mean(axis=0)
    if not peaks or not means.any():
        return None
    sample = np.argsort(-means, kind="stable")[:_SAMPLED_ZONES]
    planned = _planned(store, zones.columns.to_numpy()[sample].tolist(), pd.DatetimeIndex(site_load.index[peaks]))
    planned *= means.sum() / means[sample].sum()
    if not planned.any():
        return None
    unforeseen = load[peaks] - unplanned[peaks] - PLANNED_LOAD_FACTOR * planned
    return max(float(unforeseen[planned > 0].max()), 0.0)


def _peaks(load: Array, slots_per_day: int) -> list[int]:
    """The highest slot of each telling day, and the last slot."""
    known = np.nan_to_num(load)
    daily = known.reshape(-1, slots_per_day).argmax(axis=1) + np.arange(0, len(load), slots_per_day)
    highest = daily[np.argsort(known[daily])[-_TELLING_DAYS:]]
    return [place for place in sorted({*highest.tolist(), len(load) - 1}) if known[place] > 0]


def _planned(store: Store, zones: Sequence[str], slots: pd.DatetimeIndex) -> Array:
    totals = dict.fromkeys(slots.to_pydatetime(), 0.0)
    for step in PLAN_STEPS.at(store, zones, list(totals)):
        totals[step.time] += step.planned.electricity_kw or 0
    return np.array(list(totals.values()))
