"""Blending Chronos-2's forecast into the built-in one.

They start with equal weights. Replaying Chronos-2 would take minutes, so its errors come from its stored results, each
of which also holds the built-in forecast from the same start. `member_weights` turns those errors into odds.

The interval was calibrated on the built-in forecast. It is scaled by how much the blend would have changed the errors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bacs.ml.arrays import Array
from bacs.ml.member_weights import faded_errors, odds_factor
from bacs.ml.series import following, known_mean
from bacs.models.forecaster.combination import hourly_means, to_slots
from bacs.models.forecaster.engine import ForecastData
from bacs.models.forecaster.foundation import SCORED_HOURS, FoundationForecast, HourlyQuantiles, by_slot


@dataclass(frozen=True, eq=False)
class Blend:
    """Each array has a value for each of the targets."""

    targets: Sequence[str]
    weights: Array  # of Chronos-2
    width_factors: Array

    @classmethod
    def learn(
        cls, data: ForecastData, targets: Sequence[str], origin: int, results: Sequence[FoundationForecast]
    ) -> Self:
        """From the hours of the results that had ended by the origin."""
        weights, width_factors = np.transpose([_learn_target(data, name, origin, results) for name in targets])
        return cls(targets, weights, width_factors)

    def __call__(self, values: Array, quantiles: Mapping[str, HourlyQuantiles], age: int, slots_per_hour: int) -> Array:
        """Move a forecast, by step and target, towards Chronos-2's, which was made `age` slots earlier.

        An older one has not seen the latest values, so it counts for less in the first hours.
        """
        steps = len(values)
        theirs = values.copy()
        for column, name in enumerate(self.targets):
            if name in quantiles:
                theirs[:, column] = by_slot(quantiles[name].medians, age, steps, slots_per_hour)
        slots_ahead = np.arange(slots_per_hour, steps + 1, slots_per_hour)
        weights = np.outer(slots_ahead / (slots_ahead + age), self.weights)
        changes = weights * hourly_means((theirs - values)[None], slots_per_hour)
        return np.asarray(values + to_slots(changes, slots_per_hour)[0])


def _learn_target(
    data: ForecastData, name: str, origin: int, results: Sequence[FoundationForecast]
) -> tuple[float, float]:
    results = [result for result in results if name in result.targets and name in result.built_in]
    slots_per_hour = data.slots_per_hour
    rows = np.array([data.row(result.time) for result in results], int)
    slots = following(data.values[name].to_numpy(), rows, SCORED_HOURS * slots_per_hour)
    measured = known_mean(slots.reshape(len(rows), SCORED_HOURS, slots_per_hour).T).T
    ages = (origin - rows[:, None]) // slots_per_hour - np.arange(SCORED_HOURS)

    theirs = np.reshape([result.targets[name].medians[:SCORED_HOURS] for result in results], ages.shape) - measured
    built_in = np.reshape([result.built_in[name] for result in results], ages.shape) - measured
    odds = odds_factor(theirs, built_in, ages)
    weight = odds / (1 + odds)
    (blend_mae, built_in_mae), trust = faded_errors(np.array([built_in + weight * (theirs - built_in), built_in]), ages)
    return weight, float((blend_mae / built_in_mae) ** trust)
