"""A model's forecast from whatever it has: its active version, Chronos-2, or both."""

from datetime import datetime

import numpy as np

from bacs.errors import BacsError, NotReadyError
from bacs.models.forecaster import first_days, forecasts, foundation
from bacs.models.forecaster.forecasts import Forecast, ForecastRequest
from bacs.models.forecaster.foundation import SCORED_HOURS, FoundationForecast
from bacs.models.version import active_version
from bacs.site.times import HOUR
from bacs.store.opening import Store


def answer(store: Store, model: str, question: ForecastRequest) -> Forecast:
    """For the service's own process: it never runs Chronos-2, but takes what the last job stored."""
    has_foundation = store.site.model(model).foundation
    return _answer(store, model, question, foundation.stored(store, model, question.start) if has_foundation else None)


def answer_running_foundation(store: Store, model: str, question: ForecastRequest) -> Forecast:
    """For a command. If Chronos-2 fails, a trained version answers alone, and a note gives the cause."""
    if not store.site.model(model).foundation:
        return answer(store, model, question)
    question.slots(store.site)  # refuses a wrong horizon before the model is loaded
    try:
        by_foundation = foundation.run(store, model, question.start, question.recorded)
    except BacsError as failure:
        try:
            version = active_version(store, model)
        except NotReadyError as untrained:
            raise NotReadyError(f"{failure} {untrained}") from None
        result = forecasts.forecast(store, version, question)
        return result.model_copy(update={"notes": [*result.notes, str(failure)]})
    return _answer(store, model, question, by_foundation)


def record_foundation(store: Store, model: str, start: datetime) -> None:
    """For a job. Chronos-2's result is stored with the built-in forecast, so that later blends can compare the two."""
    result = foundation.run(store, model, start)
    try:
        alone = forecasts.forecast(store, active_version(store, model), ForecastRequest(start, SCORED_HOURS * HOUR))
    except NotReadyError:
        built_in = {}
    else:
        by_hour = {name: np.reshape(series.values, (SCORED_HOURS, -1)) for name, series in alone.targets.items()}
        built_in = {name: slots.mean(axis=1).tolist() for name, slots in by_hour.items()}
    foundation.JOURNAL.add(store, model, [result.model_copy(update={"built_in": built_in})])


def _answer(store: Store, model: str, question: ForecastRequest, by_foundation: FoundationForecast | None) -> Forecast:
    try:
        version = active_version(store, model)
    except NotReadyError:
        if by_foundation is None or question.changes:
            raise
        return first_days.forecast(store, model, question, by_foundation)
    return forecasts.forecast(store, version, question, by_foundation)
