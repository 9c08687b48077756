"""When retraining is due.

It goes by the age of the last training, not by the time of day, so neither a restart nor a clock change can
skip a run or double one.
"""

from datetime import datetime, timedelta

from bacs.errors import NotReadyError
from bacs.models.version import active_version
from bacs.repair import filling
from bacs.site.times import DAY
from bacs.store import fills, jobs, readings, versions
from bacs.store.opening import Store

RETRY = DAY / 4


def queue_due_jobs(store: Store, now: datetime) -> None:
    site = store.site
    # A site that has only just begun to collect has nothing to learn from.
    span = readings.span(store, site.points)
    if span is None or span[1] - span[0] < filling.LEAST_HISTORY:
        return
    if filling.fillable(site):
        _queue_if_due(store, "fill", None, fills.autoencoders_created(store), filling.RETRAIN, now)
    for name, model in site.models.items():
        if model.retrain:
            _queue_if_due(store, "train", name, _last_trained(store, name), model.retrain, now)


def _last_trained(store: Store, model: str) -> datetime | None:
    try:
        active_version(store, model)
    except NotReadyError:
        return None
    return versions.last_created(store, model)


def _queue_if_due(
    store: Store, kind: jobs.Kind, model: str | None, trained: datetime | None, period: timedelta, now: datetime
) -> None:
    tried = jobs.last(store, kind, model)
    if (trained is None or now - trained >= period) and (tried is None or now - tried.created >= min(RETRY, period)):
        jobs.enqueue(store, kind, model, "schedule", now)
