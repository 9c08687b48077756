"""Combining the trained forecaster with two members that are made from the last weeks, by their latest errors.

The trained forecaster knows the whole history, and each slot's place in its hour. The Gaussian process and the similar
days are worked out anew for each forecast, so they follow a turning season. All are combined as hourly means, counted
from the origin.

Their errors come from hindcasts: a day-ahead forecast from every sixth hour of the last two weeks. Only errors known by
the origin count and, for the trained forecaster, only those after its training. `member_weights` turns them into each
member's odds against the process.

The interval's half-width is

    calibrated width(step) · daily volatility · (1 + (q - 1)·d / (d + 0.5))

with d days of errors. q is the factor that would have made the hindcasts' intervals hold 90%, the later ones counting
for more. This is a form of adaptive conformal prediction.
"""

from dataclasses import dataclass

import numpy as np

from bacs.ml import gaussian_process, similar_days
from bacs.ml.arrays import Array, Indices
from bacs.ml.hourly_series import HourlySeries
from bacs.ml.member_weights import odds_factor
from bacs.ml.metrics import COVERAGE
from bacs.ml.series import following, interpolation_matrix, known_mean
from bacs.models.forecaster.engine import HINDCAST_WINDOW, Forecaster, schedule_inputs
from bacs.models.prediction import clip_to_limits
from bacs.models.version import Knowledge
from bacs.site.times import HOUR

_HINDCAST_SPACING_HOURS = 6
_HINDCAST_HOURS = 24
_ERRORS_PER_DAY = _HINDCAST_HOURS * 24 / _HINDCAST_SPACING_HOURS
_WINDOW_HOURS = HINDCAST_WINDOW // HOUR
_REFIT_HOURS = 14 * 24  # when many origins are scored at once, those within this span share one fit of the process

_PRIOR_WEIGHTS = np.array([3, 1, 1])  # of the process, the trained forecaster and the similar days
_WIDTH_PRIOR_DAYS = 0.5  # the training's calibration counts for this many days of errors
_WIDTH_FADING_HOURS = 5 * 24  # the time constant with which the widths forget an error
# The volatility mixes the last two weeks' with the training period's, so that a calm spell cannot close the interval.
_RECENT_SHARE = 0.7
_TRAINING_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class CombinedForecast:
    values: Array  # by origin, step and target
    scale: Array  # by origin and target: what the calibrated half-widths are multiplied by


@dataclass(frozen=True, eq=False)
class _Hindcasts:
    """Hourly means, by origin, hour ahead and target. The origins are rows of the hourly grid."""

    origins: Indices
    measured: Array
    trained: Array  # NaN from an origin that the version was trained on
    half_widths: Array  # NaN if the version has no intervals yet


def combine(forecaster: Forecaster, knowledge: Knowledge, origins: Indices, trained: Array) -> CombinedForecast:
    """`trained` is the trained forecaster's result, by origin, step and target, for a whole number of hours.

    The origins must rise, and lie whole hours apart. The inputs that `knowledge` names are read from the forecaster's
    data, after the origins too.
    """
    slots_per_hour = forecaster.data.slots_per_hour
    first_slot = int(origins[0] % slots_per_hour)
    hourly_origins = origins // slots_per_hour
    trained_means = hourly_means(trained, slots_per_hour)
    hindcasts = _hindcasts(forecaster, knowledge, hourly_origins, first_slot)
    series = _hourly_series(forecaster, knowledge, first_slot)

    means = np.empty_like(trained_means)
    scale = _volatility(forecaster, origins)
    fits = (hourly_origins - hourly_origins[0]) // _REFIT_HOURS
    for fit in np.unique(fits):
        chosen = fits == fit
        for target, of_target in enumerate(series):
            means[chosen, :, target], factors = _combine_target(
                of_target, hourly_origins[chosen], trained_means[chosen, :, target], hindcasts, target
            )
            scale[chosen, target] *= factors
    values = trained + to_slots(means - trained_means, slots_per_hour)
    return CombinedForecast(clip_to_limits(forecaster.document, values), scale)


def hourly_means(values: Array, slots_per_hour: int) -> Array:
    """From an array by origin, step and target to one by origin, hour and target."""
    return np.asarray(values.reshape(len(values), -1, slots_per_hour, values.shape[2]).mean(axis=2))


def to_slots(changes: Array, slots_per_hour: int) -> Array:
    """The reverse, for a change to a forecast: a broken line that starts from zero and has those hourly means."""
    hours = changes.shape[1]
    # In half slots, so that each hour's middle is a whole number. The last known slot is at -2.
    middles = [2 * slots_per_hour * hour + slots_per_hour - 1 for hour in range(hours)]
    lines = interpolation_matrix(range(0, 2 * hours * slots_per_hour, 2), [-2, *middles])[:, 1:]
    means_of_lines = lines.reshape(hours, slots_per_hour, hours).mean(axis=1)
    return np.asarray(lines @ np.linalg.inv(means_of_lines) @ np.nan_to_num(changes))


def _hindcasts(forecaster: Forecaster, knowledge: Knowledge, hourly_origins: Indices, first_slot: int) -> _Hindcasts:
    data, targets = forecaster.data, forecaster.document.target_names
    slots_per_hour = data.slots_per_hour
    candidates = np.arange(_HINDCAST_SPACING_HOURS, hourly_origins[-1], _HINDCAST_SPACING_HOURS)
    next_origins = hourly_origins[np.searchsorted(hourly_origins, candidates)]
    origins = candidates[next_origins - candidates <= _WINDOW_HOURS]
    slots = origins * slots_per_hour + first_slot
    measured = following(data.hourly(targets, first_slot), origins, _HINDCAST_HOURS)

    trained = np.full(measured.shape, np.nan)
    is_unseen = (slots >= forecaster.first_unseen_row) & ~np.isnan(measured).all(axis=(1, 2))
    if is_unseen.any():
        by_slot = forecaster.hindcast(knowledge, slots[is_unseen], _HINDCAST_HOURS * slots_per_hour)
        trained[is_unseen] = hourly_means(by_slot, slots_per_hour)

    half_widths = np.full(measured.shape, np.nan)
    if forecaster.parameters.half_widths:
        by_hour = forecaster.parameters.widths(knowledge, "hour")[::slots_per_hour][:_HINDCAST_HOURS]
        half_widths = by_hour * _volatility(forecaster, slots)[:, None]
    return _Hindcasts(origins, measured, trained, half_widths)


def _hourly_series(forecaster: Forecaster, knowledge: Knowledge, first_slot: int) -> list[HourlySeries]:
    """For each target. A billed one is left empty: its latest slots each hold a share of later use."""
    data, document = forecaster.data, forecaster.document
    inputs = data.hourly([*forecaster.known_inputs(knowledge), *schedule_inputs(document)], first_slot)
    hour_of_day, weekday, is_day_off = data.calendar[first_slot :: data.slots_per_hour][: len(inputs)].T
    has_stage = [name in forecaster.parameters.stages for name in document.target_names]
    targets = np.where(has_stage, data.hourly(document.target_names, first_slot), np.nan)
    return [HourlySeries(values, inputs, hour_of_day, weekday, is_day_off) for values in targets.T]


def _combine_target(
    series: HourlySeries, origins: Indices, trained: Array, hindcasts: _Hindcasts, target: int
) -> tuple[Array, Array]:
    """One target's hourly means by origin and hour ahead, and the factor on each origin's half-widths."""
    in_reach = (hindcasts.origins >= origins[0] - _WINDOW_HOURS) & (hindcasts.origins < origins[-1])
    past_origins = hindcasts.origins[in_reach]
    measured = hindcasts.measured[in_reach, :, target]
    past_trained = hindcasts.trained[in_reach, :, target]

    all_origins = np.concatenate([past_origins, origins])
    hours = trained.shape[1]
    longest = max(hours, _HINDCAST_HOURS)
    process = gaussian_process.forecast(series, origins[0], all_origins, longest)
    similar = similar_days.forecast(series, all_origins, longest)
    past, now = np.s_[: len(past_origins), :_HINDCAST_HOURS], np.s_[len(past_origins) :, :hours]
    past_members = np.array([process[past], past_trained, similar[past]])
    members = np.array([process[now], trained, similar[now]])

    ages = all_origins[:, None, None] - (past_origins[:, None] + np.arange(_HINDCAST_HOURS))
    ages[ages > _WINDOW_HOURS] = 0  # by origin, hindcast and hour ahead; only those above 0 count
    member_errors = past_members - measured
    weights = np.stack([_weights(member_errors, of_origin, longest) for of_origin in ages], axis=1)

    past_errors = _weighted_mean(past_members, weights[:, *past]) - measured
    errors_in_widths = np.abs(past_errors) / (hindcasts.half_widths[in_reach, :, target] + 1e-12)
    factors = [_width_factor(errors_in_widths, of_origin) for of_origin in ages[len(past_origins) :]]
    return _weighted_mean(members, weights[:, *now]), np.array(factors)


def _weights(errors: Array, ages: Indices, hours: int) -> Array:
    """By member and hour ahead. The first hour has its own, since only the trained forecaster sees the last slot."""
    factors = np.ones((len(errors), hours))
    for span, hours_per_error in ((np.s_[:1], _HINDCAST_SPACING_HOURS), (np.s_[1:], 1)):
        of_process, *of_others = errors[..., span]
        for member, of_member in enumerate(of_others, 1):
            factors[member, span] = odds_factor(of_member, of_process, ages[:, span], hours_per_error)
    return np.asarray(_PRIOR_WEIGHTS[:, None] * factors)


def _weighted_mean(members: Array, weights: Array) -> Array:
    """Over the members that have a value."""
    return np.asarray(known_mean(weights * members) / known_mean(np.where(np.isnan(members), np.nan, weights)))


def _width_factor(errors_in_widths: Array, ages: Indices) -> float:
    is_known = (ages > 0) & ~np.isnan(errors_in_widths)
    if not is_known.any():
        return 1
    days = is_known.sum() / _ERRORS_PER_DAY
    fading = np.exp(-ages[is_known] / _WIDTH_FADING_HOURS)
    needed = np.quantile(errors_in_widths[is_known], COVERAGE, weights=fading, method="inverted_cdf")
    return float(1 + (needed - 1) * days / (days + _WIDTH_PRIOR_DAYS))


def _volatility(forecaster: Forecaster, origins: Indices) -> Array:
    """By origin and target: how much it changes from day to day. This makes the interval follow the seasons."""
    histories = (forecaster.data.history(name) for name in forecaster.document.target_names)
    recent = np.column_stack([history.daily_volatility(origins) for history in histories])
    in_training = np.array(forecaster.parameters.unrest) + 1e-12
    return np.asarray(_RECENT_SHARE * np.where(np.isnan(recent), in_training, recent) + _TRAINING_SHARE * in_training)
