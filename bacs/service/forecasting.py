"""Storing a forecast every three hours. One that needs Chronos-2 is made by a job, outside the service's process."""

from contextlib import suppress
from datetime import datetime

from bacs.errors import BacsError, NotReadyError
from bacs.models.forecaster import answers, forecasts, foundation
from bacs.models.forecaster.engine import HORIZON
from bacs.site.times import HOUR, slot_of
from bacs.store import jobs, readings
from bacs.store.opening import Store

_PERIOD = 3 * HOUR


def record_forecast(store: Store, model: str, slot: datetime) -> None:
    """Call it in every slot. If the job has stored no forecast by the next slot, one is made without waiting for it."""
    if not (store.site.models[model].foundation and _leave_to_job(store, model, slot)):
        _store_if_due(store, model, slot)


def run_job(store: Store, slot: datetime) -> str:
    """One job serves all the forecasters, since loading Chronos-2 takes longer than running it."""
    outcomes = []
    has_failed = False
    for name in [name for name, model in store.site.models.items() if model.foundation]:
        try:
            answers.record_foundation(store, name, slot)
            outcomes.append(f"{name}: Chronos-2 has forecast it.")
        except BacsError as error:
            outcomes.append(f"{name}: {error}")
            has_failed |= not isinstance(error, NotReadyError)
        _store_if_due(store, name, slot)
    if has_failed:
        raise BacsError(" ".join(outcomes))
    return " ".join(outcomes)


def _leave_to_job(store: Store, model: str, slot: datetime) -> bool:
    """Queue the period's job if it is due. True in the slot in which it was queued."""
    last_job = jobs.last(store, "forecast", None)
    if last_job and slot_of(slot, _PERIOD) <= last_job.created <= slot:
        return last_job.created == slot and last_job.state in ("queued", "running")
    span = readings.span(store, store.site.models[model].targets)
    if span is None or slot - span[0] < foundation.LEAST_HISTORY:
        return False
    # A job from an earlier period may still be waiting its turn. Then no other is queued, and nothing waits for it.
    return jobs.enqueue(store, "forecast", None, "schedule", slot).created == slot


def _store_if_due(store: Store, model: str, slot: datetime) -> None:
    period_start = slot_of(slot, _PERIOD)
    if forecasts.JOURNAL.last(store, model, period_start, period_start + _PERIOD):
        return
    with suppress(NotReadyError):
        question = forecasts.ForecastRequest(slot, HORIZON, by="hour")
        forecasts.JOURNAL.add(store, model, [answers.answer(store, model, question)])
