"""Faults."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from bacs.api.access import AsOperator, AsViewer
from bacs.api.bodies import Body, Id
from bacs.api.paging import Numbered, Page
from bacs.store import faults
from bacs.store.faults import Fault

router = APIRouter(prefix="/faults", tags=["faults"])


class Acknowledgement(Body):
    false_alarm: bool = Field(False, description="The sensor was right, so its readings are good again")


@router.get("")
def list_faults(
    call: AsViewer,
    pages: Numbered,
    only_open: Annotated[bool, Query(alias="open", description="Leave out closed ones")] = False,
) -> Page[Fault]:
    """Newest first."""
    return pages.of_slice(faults.newest_first(call.store, only_open, pages.offset, pages.limit + 1))


@router.post("/{id}/acknowledge")
def acknowledge(call: AsOperator, id: Id, body: Acknowledgement | None = None) -> Fault:
    """It stays open for as long as its cause lasts."""
    return faults.acknowledge(call.store, id, call.caller, bool(body and body.false_alarm), call.now)
