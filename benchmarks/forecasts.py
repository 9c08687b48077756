"""Day-ahead forecasts, as `bacs forecast --by hour` gives them, against Chronos-2 and three simpler peers.

bacs is trained once for each period. With the `foundation` extra, it runs Chronos-2 in its own way, and learns that
member's weight from the earlier starts. The service would have eight times as many results to learn from.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from bacs.errors import NotReadyError
from bacs.ml.parallel import Workers
from bacs.models.forecaster import foundation
from bacs.models.forecaster.forecasts import Forecast, ForecastRequest, forecast
from bacs.models.training import TrainOptions, train
from bacs.models.version import Version
from bacs.site.times import EPOCH, HORIZON
from bacs.store import journals
from bacs.store.opening import Store
from benchmarks import forecast_peers as peers
from benchmarks.buildings import print_row, site_of
from benchmarks.forecast_tasks import HOURS_AHEAD, Period, scoring_periods, tuning_periods

_UNITS = {"temperature": "degC", "humidity": "%", "radiation": "W/m2"}
_RATIOS = ["bacs", "With the extra", "Yesterday", "Ridge", "Boosted trees"]
_COVERAGES = ["Inside the interval", "Inside, with the extra"]


def forecasts_of_period(period: Period) -> dict[tuple[str, str], np.ndarray]:
    """For each case and target: the value, low and high, by start and hour. First plain, then with the extra."""
    model = f'[models.m]\nkind = "forecaster"\ntargets = {list(period.targets)}\n'
    model += f"inputs = {period.inputs or ['hour_of_day']}\n"
    model += 'foundation = { hub = "amazon/chronos-2" }\n[weather]\n'
    model += "".join(f'{quantity} = "{name}"\n' for quantity, name in period.weather.items())
    units = {name: _UNITS[quantity] for quantity, name in period.weather.items()}
    with site_of(period.slots, model, period.timezone, units) as store:
        options = TrainOptions("m", until=period.test_time)
        version = train(store, options, period.test_time, Workers(cpu_count())).version
        return forecasts_of_version(store, version, period)


def forecasts_of_version(store: Store, version: Version, period: Period) -> dict[tuple[str, str], np.ndarray]:
    results = {}
    for case in period.cases:
        made = [_forecast_both_ways(store, version, at, case) for at in period.hourly.index[period.starts]]
        for target in period.targets:
            by_start = [[one.targets[target] for one in both] for both in made]
            levels = np.array([[(one.values, one.lows, one.highs) for one in both] for both in by_start])
            results[case, target] = np.moveaxis(levels, 0, 2)
        with store.write() as connection:  # so that one case learns nothing from another
            journals.discard(connection, EPOCH, HORIZON)
    return results


def _forecast_both_ways(store: Store, version: Version, start: datetime, case: str) -> tuple[Forecast, Forecast]:
    question = ForecastRequest(start, by="hour", recorded=case == "inputs")
    plain = forecast(store, version, question)
    try:
        result = foundation.run(store, version.model, start, question.recorded)
    except NotReadyError:  # just after a break
        return plain, plain
    built_in = {name: series.values for name, series in plain.targets.items()}
    foundation.JOURNAL.add(store, version.model, [result.model_copy(update={"built_in": built_in})])
    return plain, forecast(store, version, question, result)


def scores(period: Period, results: dict[tuple[str, str], np.ndarray]) -> Iterator[dict[str, object]]:
    """A row for each task. All are scored on the same hours."""
    hourly, starts = period.hourly, period.starts
    local = hourly.index.tz_convert(period.timezone)
    clock = np.column_stack([local.hour, local.day_of_week])
    inputs = hourly[period.inputs].to_numpy(float, copy=True)
    for (case, target), (plain, with_extra) in results.items():
        series = hourly[target].to_numpy(copy=True)
        question = series, inputs, case == "inputs", starts
        chronos = peers.chronos(*question)
        with threadpool_limits(1):  # on small tables, threads only get in each other's way
            others = [peers.yesterday(series, starts), peers.ridge(*question, clock), peers.trees(*question, clock)]
        measured = series[np.add.outer(starts, np.arange(HOURS_AHEAD))]
        errors = np.array([chronos[..., 1], plain[0], with_extra[0], *others]) - measured
        scored = ~np.isnan(errors).any(axis=0)
        chronos_rmse, *rmse = np.sqrt(np.mean(errors[:, scored] ** 2, axis=1))
        inside = [(lows <= measured) & (measured <= highs) for _, lows, highs in (plain, with_extra)]
        coverages = [np.mean(flags[~np.isnan(measured)]) for flags in inside]
        yield {
            "Task": f"{period.title}: {period.targets[target]}",
            "Days of history": round(hourly[target][: starts[0]].count() / 24),
            "Inputs": {"inputs": "known", "nothing": "unknown"}[case] if period.inputs else "none",
            "Chronos-2's RMSE": float(chronos_rmse),
            **dict(zip(_RATIOS, rmse / chronos_rmse, strict=True)),
            **dict(zip(_COVERAGES, coverages, strict=True)),
        }


def print_scores(title: str, rows: Iterable[dict[str, object]]) -> None:
    table = pd.DataFrame(rows)
    means = {name: f"{gmean(table[name]):.2f}" for name in _RATIOS}
    table[_RATIOS] = table[_RATIOS].map("{:.2f}".format)
    table[_COVERAGES] = table[_COVERAGES].map("{:.0%}".format)
    print(f"\n{title}: RMSE as a multiple of Chronos-2's\n")
    print_row(*table.columns)
    for row in table.itertuples(index=False):
        print_row(*row)
    print_row("Geometric mean", *(means.get(name, "") for name in table.columns[1:]))


def main() -> None:
    for title, periods in (
        ("Archives that only score", scoring_periods),
        ("Those that chose settings", tuning_periods),
    ):
        print_scores(title, (row for period in periods() for row in scores(period, forecasts_of_period(period))))
