"""Energy used against energy forecast, and what the plans are expected to save."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd
from fastapi.responses import HTMLResponse

from bacs.models.forecaster.forecasts import JOURNAL
from bacs.site.times import DAY, HOUR
from bacs.store import readings
from bacs.store.opening import Store
from bacs.web.charts import Chart, forecast_of
from bacs.web.rendering import Visitor, page_router
from bacs.web.zones import plan_of

router = page_router()

_PAST, _MOST_METERS = 3 * DAY, 12


@dataclass(frozen=True)
class Meter:
    chart: Chart
    used: float | None  # in the last 24 whole hours
    foreseen: float | None  # for the same hours
    coming: float | None  # in the next 24


@router.get("/energy")
def energy_page(visit: Visitor) -> HTMLResponse:
    call, site = visit.call, visit.call.store.site
    forecast = [name for model in site.models.values() if model.kind == "forecaster" for name in model.targets]
    names = sorted(
        (name for name, point in site.points.items() if point.kind == "counter"), key=lambda n: n not in forecast
    )
    return visit.page(
        "energy",
        meters=[_meter(call.store, name, call.now) for name in names[:_MOST_METERS]],
        more=len(names[_MOST_METERS:]),
        plans=[plan for name, zone in site.zones.items() if zone.plant and (plan := plan_of(call, name))],
    )


def _meter(store: Store, name: str, now: datetime) -> Meter:
    site = store.site
    hour = now.astimezone(site.timezone).replace(minute=0, second=0, microsecond=0).astimezone(now.tzinfo)
    hours = pd.date_range(hour - _PAST, hour, freq="h", inclusive="left")
    slots = readings.measured(store, [name], hours[0], hour)[name]
    by_hour = slots.groupby((pd.DatetimeIndex(slots.index) - hours[0]) // HOUR).sum(min_count=HOUR // site.interval)
    used = by_hour.reindex(range(len(hours))).set_axis(hours)
    before = pd.Series(_day_ahead(store, name, hours[0], hour), dtype=float).reindex(hours)
    chart = Chart(site, name, f"{site.points[name].unit or ''} an hour".strip(), hours[0], hour + 1.5 * DAY, now)
    chart.line("Used", "bars", hours, used)
    chart.line("Forecast the day before", "planned", hours + HOUR / 2, before)
    coming = None
    if found := forecast_of(store, [name], now):
        chart.forecast(*found)
        ahead = [
            value for time, value in zip(found[0].times, found[0].targets[name].values, strict=True) if time >= hour
        ]
        coming = sum(ahead[:24]) if len(ahead) >= 24 else None
    total, foreseen = (None if own[-24:].isna().any() else float(own[-24:].sum()) for own in (used, before))
    return Meter(chart, total, foreseen, coming)


def _day_ahead(store: Store, name: str, start: datetime, end: datetime) -> dict[datetime, float]:
    """For each hour, the last forecast that was made at least half a day before it."""
    models = (model for model, own in store.site.models.items() if name in own.targets)
    return {
        time: value
        for model in models
        for made in JOURNAL.between(store, model, start - DAY, end)
        if name in made.targets
        for time, value in zip(made.times, made.targets[name].values, strict=True)
        if time - made.time >= DAY / 2
    }
