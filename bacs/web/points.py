"""Points, their trends, their devices, and uploads."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import HTMLResponse

from bacs.api import points
from bacs.site.buses import modicon
from bacs.site.times import DAY, format_time, parse_range
from bacs.store import devices, faults, readings
from bacs.web.charts import Chart
from bacs.web.overview import Offset
from bacs.web.rendering import PAGE_SIZE, Visitor, page_router

router = page_router()

RANGES = {"Day": 1, "Week": 7, "Month": 30, "Year": 365}


@router.get("/points")
def points_page(visit: Visitor, search: Annotated[str, Query(max_length=200)] = "", offset: Offset = 0) -> HTMLResponse:
    store = visit.call.store
    names = points.matching(store.site, search)
    return visit.page(
        "points",
        search=search,
        offset=offset,
        count=len(names),
        points=points.describe(store, names[offset : offset + PAGE_SIZE]),
        health=devices.load(store),
        suspect=_suspect(visit),
    )


@router.get("/points/devices")
def devices_page(visit: Visitor, offset: Offset = 0) -> HTMLResponse:
    health = sorted(devices.load(visit.call.store).values(), key=lambda own: own.up is not False)
    return visit.page("devices", devices=health[offset : offset + PAGE_SIZE + 1], offset=offset)


@router.get("/points/upload")
def upload_page(visit: Visitor) -> HTMLResponse:
    return visit.page("upload")


@router.get("/points/trend")
def trend_page(
    visit: Visitor,
    point: str,
    days: Annotated[int, Query(ge=1, le=20_000)] = 7,
    start: Annotated[str, Query(alias="from")] = "",
    end: Annotated[str, Query(alias="to")] = "",
) -> HTMLResponse:
    store, site = visit.call.store, visit.call.store.site
    declared, span = site.point(point), readings.span(store, [point])
    first, last = parse_range(start, end, site.timezone, lenient=True)
    # A point that is no longer fed is shown up to its last reading.
    last = last if end else visit.call.now if not span or span[1] > visit.call.now - days * DAY else span[1]
    first = first if start else last - days * DAY
    chart = Chart(site, point, declared.unit, first, last)
    chart.history(store, point)
    return visit.page(
        "trend",
        point=points.describe(store, [point])[0],
        declared=declared,
        modicon=modicon(declared.table, declared.address),
        health=devices.load(store).get(declared.device or ""),
        suspect=_suspect(visit),
        chart=chart,
        ranges=RANGES,
        days=None if start or end else days,
        download={"point": point, "from": format_time(first), "to": format_time(last)},
    )


def _suspect(visit: Visitor) -> set[str]:
    own = (f for f in faults.open_ones(visit.call.store) if f.kind in faults.SUSPECT_KINDS and not f.false_alarm)
    return {name for fault in own for name in fault.points}
