"""How a forecaster does from origins that it was not trained on, and the intervals that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError
from bacs.models.forecaster.engine import REVIEWED, Record, given_by, run
from bacs.models.version import DayAhead, Document, Knowledge, Part, Resolution
from bacs.nets.network import Array
from bacs.nets.past import Origins
from bacs.nets.series import at
from bacs.nets.spread import Workers
from bacs.site.points import Point
from bacs.site.units import is_energy

_CALIBRATION_ORIGINS = 150
_CALIBRATION_DAYS = 2  # what the calibration counts for, beside the days of errors since


@dataclass(frozen=True, eq=False)
class Trial:
    """By origin, step and target."""

    forecast: Array
    measured: Array
    yesterday: Array  # the same time on the last day that was known
    scale: Array  # of the interval, the same for every step


class Skill(Part):
    target: str
    hours_ahead: float | None  # None for all of them together
    slots: int
    rmse: float
    yesterday_rmse: float
    cv_rmse: float | None  # for energy, as in ASHRAE Guideline 14
    nmbe: float | None
    coverage: float


def origins_between(record: Record, start: int, end: int, most: int) -> Origins:
    """At all times of day."""
    rows = np.arange(max(start, 1), end)
    return np.sort(
        np.random.default_rng(0).permutation(rows[record.values.notna().all(axis="columns").to_numpy()[rows - 1]])[
            :most
        ]
    )


def interval_scale(record: Record, document: Document, knowledge: Knowledge, origins: Origins) -> Array:
    """By origin and target: what the calibrated half-widths are multiplied by."""
    return np.asarray(_unrest(record, document, origins) * _correction(record, document, knowledge, origins))


def _unrest(record: Record, document: Document, origins: Origins) -> Array:
    """An interval follows the seasons. Calm narrows it only so far."""
    assert document.forecast
    recent = np.column_stack([record.past(target.name, []).unrest(origins) for target in document.targets])
    usual = np.array(document.forecast.unrest) + 1e-12
    return np.asarray(0.7 * np.where(np.isnan(recent), usual, recent) + 0.3 * usual)


def _correction(record: Record, document: Document, knowledge: Knowledge, origins: Origins) -> Array:
    """The factor by which the intervals would have held 90% of the errors that were known at each origin.

    The errors are those of a day-ahead forecast every three hours, on slots that the version was not trained on.
    """
    assert document.forecast
    factors, span = np.ones((len(origins), len(document.targets))), REVIEWED // record.site.interval
    every, unseen = record.day // 8, record.row(document.seen_until)
    earlier, steps = np.arange(every, origins.max(), every), list(range(every - 1, record.day, every))
    earlier = earlier[earlier >= max(unseen, origins.min() - span)]
    if not (document.forecast.half_widths and len(earlier)):
        return factors
    forecast, measured = _outcome(record, document, knowledge, earlier, steps)
    widths = np.array(document.forecast.half_widths[knowledge]["slot"]).T[steps]
    ratios = np.abs(forecast - measured) / (widths * _unrest(record, document, earlier)[:, None] + 1e-12)
    for factor, origin in zip(factors, origins, strict=True):
        known = ratios[(earlier[:, None] >= origin - span) & (earlier[:, None] + steps < origin)]
        for n, own in enumerate(own[~np.isnan(own)] for own in known.T):
            if days := len(own) / len(steps) ** 2:
                factor[n] += (np.quantile(own, 0.9) - 1) * days / (days + _CALIBRATION_DAYS)
    return factors


def _outcome(
    record: Record, document: Document, knowledge: Knowledge, origins: Origins, steps: Sequence[int]
) -> tuple[Array, Array]:
    """The forecast and what was measured, by origin, step and target."""
    forecast, _ = run(record, document, origins, steps, given_by(record, document, knowledge, origins, max(steps) + 1))
    return forecast, at(record.values[document.names[1]].to_numpy(), origins[:, None] + steps)


def trial(record: Record, document: Document, knowledge: Knowledge, origins: Origins, steps: Sequence[int]) -> Trial:
    if not len(origins):
        raise NotReadyError("No slot in that period has every input and target, so there is nothing to forecast from.")
    forecast, measured = _outcome(record, document, knowledge, origins, steps)
    yesterday = at(
        record.values[document.names[1]].to_numpy(), origins[:, None] + np.mod(steps, record.day) - record.day
    )
    scale = interval_scale(record, document, knowledge, origins)
    return Trial(forecast, measured, yesterday, np.broadcast_to(scale[:, None], forecast.shape))


def slots_in(resolution: Resolution, day: int) -> int:
    return {"slot": 1, "hour": day // 24, "day": day}[resolution]


def calibrate(
    record: Record, document: Document, start: int, end: int, workers: Workers
) -> tuple[dict[Knowledge, dict[Resolution, list[list[float]]]], Trial]:
    """Half-widths by target and step, of the mean over a period that starts at that step. Also the blindest trial."""
    origins, kinds = origins_between(record, start, end, _CALIBRATION_ORIGINS), get_args(Knowledge)
    trials = workers.run(partial(trial, record, document, kind, origins, range(2 * record.day)) for kind in kinds)
    widths = {
        kind: {
            by: _half_widths((own.measured - own.forecast) / own.scale, slots_in(by, record.day), record.day)
            for by in get_args(Resolution)
        }
        for kind, own in zip(kinds, trials, strict=True)
    }
    return widths, trials[-1]


def day_ahead(found: Trial, document: Document, day: int) -> dict[str, DayAhead]:
    scores = {}
    for n, target in enumerate(document.targets):
        errors = np.array(
            [values[:, :day, n] - found.measured[:, :day, n] for values in (found.forecast, found.yesterday)]
        )
        if (scored := errors[:, ~np.isnan(errors).any(axis=0)]).size:
            rmse = np.sqrt(np.mean(scored**2, axis=1))
            scores[target.name] = DayAhead(rmse=rmse[0], yesterday_rmse=rmse[1])
    return scores


def _half_widths(errors: Array, size: int, day: int) -> list[list[float]]:
    found = []
    for own in np.moveaxis(errors, 2, 0):
        means = pd.DataFrame(own.T).rolling(size, (size + 1) // 2).mean().shift(1 - size).abs()
        # A few weeks hold few independent days, so the quantile is smoothed, and may not shrink further ahead.
        widths = means.quantile(0.9, axis="columns").rolling(day // 12 + 1, 1, center=True).mean().cummax().ffill()
        found.append(widths.fillna(float(np.abs(np.nan_to_num(own)).max())).round(8).tolist())
    return found


def skill(name: str, point: Point, hours_ahead: float | None, own: Trial, half_widths: Array) -> Skill | None:
    """`own` has one target. Both errors are over the same slots."""
    scored = ~np.isnan(own.forecast + own.measured + own.yesterday)
    if not scored.any():
        return None
    errors, mean = (own.forecast - own.measured)[scored], float(own.measured[scored].mean())
    rmse, energy = float(np.sqrt(np.mean(errors**2))), mean > 0 and (point.kind == "counter" or is_energy(point.unit))
    return Skill(
        target=name,
        hours_ahead=hours_ahead,
        slots=len(errors),
        rmse=rmse,
        yesterday_rmse=np.sqrt(np.mean((own.yesterday - own.measured)[scored] ** 2)),
        cv_rmse=rmse / mean if energy else None,
        nmbe=errors.mean() / mean if energy else None,
        coverage=np.mean(np.abs(errors) <= (half_widths * own.scale)[scored]),
    )


def skills(
    record: Record, document: Document, knowledge: Knowledge, origins: Origins, hours: Sequence[float]
) -> list[Skill]:
    """For the slot that ends so many hours after the origin, and for all of those together."""
    assert document.forecast
    steps = [round(hour * record.day / 24) - 1 for hour in hours]
    found, table = trial(record, document, knowledge, origins, steps), []
    for n, target in enumerate(document.targets):
        widths = np.array(document.forecast.half_widths[knowledge]["slot"][n])[steps]
        for hour, chosen in [*((hour, [k]) for k, hour in enumerate(hours)), (None, list(range(len(hours))))]:
            own = Trial(*(values[:, chosen, n] for values in vars(found).values()))
            table.append(skill(target.name, record.site.points[target.name], hour, own, widths[chosen]))
    return [row for row in table if row]
