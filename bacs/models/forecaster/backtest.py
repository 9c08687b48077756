"""Backtesting: scoring a forecaster out of sample, on the site's own history."""

from dataclasses import replace
from datetime import datetime

from bacs.errors import BacsError, NotReadyError
from bacs.ml.arrays import Indices
from bacs.ml.parallel import Workers
from bacs.models.forecaster import foundation, scoring
from bacs.models.forecaster.blending import Blend
from bacs.models.forecaster.combination import hourly_means
from bacs.models.forecaster.engine import ForecastData, Forecaster
from bacs.models.forecaster.foundation import SCORED_HOURS, FoundationForecast
from bacs.models.forecaster.scoring import ForecastTrial, Skill
from bacs.models.prediction import clip_to_limits
from bacs.models.training import TrainOptions, select_model
from bacs.models.version import Knowledge
from bacs.store import readings
from bacs.store.opening import Store

HOURS = (3, 6, 9, 12, 15, 18, 21, 24, 36, 48)
# These bound the time that it takes.
_MOST_ORIGINS = 1000
_MOST_FOUNDATION_ORIGINS = 100


def backtest(
    store: Store, model: str, start: datetime, end: datetime, knowledge: Knowledge, workers: Workers
) -> list[Skill]:
    """Train a version on the history before `start`, and score it by horizon up to `end`. Nothing is saved."""
    if store.site.model(model).kind != "forecaster":
        raise BacsError(f'{model!r} is an estimator. A backtest needs a model with kind = "forecaster".')
    span = readings.span(store, store.site.models[model].targets)
    if not span or min(end, span[1]) <= start:
        raise NotReadyError("The targets have no readings in that range. Give an earlier --from.")
    end = min(end, span[1])
    selection = select_model(store, TrainOptions(model, until=start), start, workers.part(0, 0.5))
    document, _ = selection.fit(workers.part(0.5, 1))
    data = ForecastData.load_for_origins(store, document, start, end)
    forecaster = Forecaster(document, data)
    has_foundation = store.site.models[model].foundation is not None
    most = _MOST_FOUNDATION_ORIGINS if has_foundation else _MOST_ORIGINS
    origins = scoring.origins_between(data, data.row(start), data.row(end), most)
    result = scoring.trial(forecaster, knowledge, origins, days=2)
    if has_foundation:
        result = _with_foundation(result, forecaster, model, knowledge, origins)
    return scoring.skills(forecaster, knowledge, result, HOURS)


def _with_foundation(
    result: ForecastTrial, forecaster: Forecaster, model: str, knowledge: Knowledge, origins: Indices
) -> ForecastTrial:
    """Chronos-2's weight at each origin is learnt from its results at the earlier ones."""
    data, targets = forecaster.data, forecaster.document.target_names
    forecasts, scales = result.forecast.copy(), result.scale.copy()
    first_days = hourly_means(result.forecast, data.slots_per_hour)[:, :SCORED_HOURS]
    earlier: list[FoundationForecast] = []
    for number, origin in enumerate(origins):
        known = {name: data.values[name].to_numpy()[origin:] for name in forecaster.known_inputs(knowledge)}
        try:
            quantiles = foundation.predict(data, model, origin, known)
        except NotReadyError:  # just after a break, as in a live forecast, the version answers alone
            continue
        blend = Blend.learn(data, targets, origin, earlier)
        forecasts[number] = blend(forecasts[number], quantiles, 0, data.slots_per_hour)
        scales[number] *= blend.width_factors
        built_in = dict(zip(targets, first_days[number].T.tolist(), strict=True))
        time = data.values.index[origin]
        earlier.append(FoundationForecast(time=time, targets=quantiles, foreseen=list(known), built_in=built_in))
    return replace(result, forecast=clip_to_limits(forecaster.document, forecasts), scale=scales)
