"""Weighting two forecasters by their latest errors. With d days of errors, the odds of one against the other are

    prior odds · (the other's MAE / its MAE) ^ (5·d / (d + 2))

Errors fade with a time constant of two days. They are absolute, not squared, so that one bad day does not decide.
"""

import numpy as np

from bacs.ml.arrays import Array, Indices

_POWER = 5
_PRIOR_DAYS = 2
_FADING_HOURS = 48


def odds_factor(errors: Array, other_errors: Array, ages: Indices, hours_per_error: int = 1) -> float:
    """What the prior odds are multiplied by. The arrays have one shape, and errors count only where both have one.

    `ages` are in whole hours: 1 for the hour that has just ended, and less for one that has not, which is ignored.
    """
    (mae, other_mae), trust = faded_errors(np.array([errors, other_errors]), ages, hours_per_error)
    return float((other_mae / mae) ** (_POWER * trust))


def faded_errors(errors: Array, ages: Indices, hours_per_error: int = 1) -> tuple[Array, float]:
    """The MAE of each forecaster along the first axis, and d / (d + 2). An hour forecast twice adds to d only once."""
    counts = (ages > 0) & ~np.isnan(errors).any(axis=0)
    fading = np.exp(-ages[counts] / _FADING_HOURS)
    days = np.exp(-np.unique(ages[counts]) / _FADING_HOURS).sum() * hours_per_error / 24
    maes = np.abs(errors[:, counts]) @ fading / (fading.sum() or 1) + 1e-12
    return maes, float(days / (days + _PRIOR_DAYS))
