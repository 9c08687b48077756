"""A forecast by Chronos-2 alone, for a forecaster that has no trained version yet."""

import numpy as np
import pandas as pd

from bacs.errors import NotReadyError, listing
from bacs.ml.arrays import Array
from bacs.ml.metrics import COVERAGE
from bacs.models.forecaster import forecasts
from bacs.models.forecaster.engine import HINDCAST_WINDOW, ForecastData
from bacs.models.forecaster.forecasts import Forecast, ForecastRequest, Series
from bacs.models.forecaster.foundation import FoundationForecast, by_slot
from bacs.models.forecaster.futures import FROM_RECENT_DAYS, known_futures
from bacs.models.prediction import target_limits
from bacs.store.opening import Store

NO_VERSION = 0


def forecast(store: Store, model: str, question: ForecastRequest, foundation: FoundationForecast) -> Forecast:
    site = store.site
    declared = site.models[model]
    if lacking := [name for name in declared.targets if name not in foundation.targets]:
        raise NotReadyError(f"Chronos-2 has no forecast of {listing(lacking)}. Train {model!r} with `bacs train`.")
    inputs = [name for name in declared.inputs if name in site.points]
    start, slots = question.start, question.slots(site)
    data = ForecastData.load(store, inputs, declared.targets, start - HINDCAST_WINDOW, question.inputs_end, start)
    periods = forecasts.periods_of(site, slots, question.by)
    age = (start - foundation.time) // site.interval

    targets = {}
    for name in declared.targets:
        quantiles, point = foundation.targets[name], site.points[name]
        lows, medians, highs = (
            by_slot(level, age, len(slots), data.slots_per_hour)
            for level in (quantiles.lows, quantiles.medians, quantiles.highs)
        )
        scatter = _scatter_within_hours(data, name) if question.by == "slot" else 0
        levels = np.array(
            [medians, medians - np.hypot(medians - lows, scatter), medians + np.hypot(highs - medians, scatter)]
        )
        means = np.array([levels[:, period].mean(axis=1) for period in periods]).T
        floor, ceiling = target_limits(point, data.values[name].min())
        targets[name] = Series.of(point, periods, *np.clip(means, floor, ceiling))

    provenance = known_futures(store, data, inputs, slots).provenance
    controlled = forecasts.controlled_zones(site, inputs, declared.targets)
    return Forecast(
        time=start,
        model=model,
        version=NO_VERSION,
        foundation=True,
        by=question.by,
        times=[slots[period[0]] for period in periods],
        targets=targets,
        sources={
            name: ", then ".join(provenance[name]) if name in foundation.foreseen else FROM_RECENT_DAYS
            for name in inputs
        },
        outside_range=[],
        ignores_plans_of=controlled,
        notes=[*forecasts.notes_on_plans(controlled), "No version is active yet, so this is Chronos-2's alone."],
    )


def _scatter_within_hours(data: ForecastData, name: str) -> float:
    """How far 90% of the slots lie from the mean of the hour around them."""
    values: pd.Series[float] = data.values[name]
    deviations: Array = (values - values.rolling(data.slots_per_hour, 1, center=True).mean()).dropna().to_numpy()
    return float(np.quantile(np.abs(deviations), COVERAGE)) if len(deviations) else 0
