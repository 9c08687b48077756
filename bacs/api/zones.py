"""Zones and their setpoints."""

from fastapi import APIRouter
from pydantic import BaseModel

from bacs.api.access import AsViewer
from bacs.api.paging import At, Numbered, Page, Timed
from bacs.control import setpoints
from bacs.control.setpoints import Setpoint

router = APIRouter(tags=["zones"])


class ZoneReply(BaseModel):
    name: str
    setpoint: Setpoint


@router.get("/zones")
def list_zones(call: AsViewer, pages: Numbered) -> Page[ZoneReply]:
    """Every zone, with its present setpoints."""
    return pages.of(
        call.store.site.zones,
        lambda name: ZoneReply(name=name, setpoint=setpoints.work_out(call.store, name, call.slot())),
    )


@router.get("/zones/{name}/setpoint")
def get_setpoint(call: AsViewer, name: str, at: At = None) -> Setpoint:
    """The band, the operative setpoints inside it, and the air setpoints that achieve them."""
    call.store.site.zone(name)
    slot = call.slot(at)
    # The present is worked out anew, because the site file or the data may have changed since the slot began.
    return (setpoints.setpoint if slot < call.slot() else setpoints.work_out)(call.store, name, slot)


@router.get("/zones/{name}/setpoints")
def list_setpoints(call: AsViewer, name: str, pages: Timed) -> Page[Setpoint]:
    """The setpoints that the service stored."""
    call.store.site.zone(name)
    return pages.of_journal(setpoints.JOURNAL, call.store, name)
