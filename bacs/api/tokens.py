"""Tokens."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from bacs.api.access import AsAdmin
from bacs.api.bodies import Body
from bacs.api.paging import Numbered, Page
from bacs.site.roles import Role
from bacs.store import tokens
from bacs.store.tokens import Token

router = APIRouter(tags=["tokens"])


class NewToken(Body):
    name: str
    role: Role


class Secret(BaseModel):
    token: str = Field(description="It is shown only this once")


@router.get("/tokens")
def list_tokens(call: AsAdmin, pages: Numbered) -> Page[Token]:
    return pages.of(tokens.every(call.store), lambda token: token)


@router.post("/tokens", status_code=201)
def create_token(call: AsAdmin, body: NewToken) -> Secret:
    return Secret(token=tokens.create(call.store, body.name, body.role, call.now))


@router.delete("/tokens/{name:path}", status_code=204)
def revoke_token(call: AsAdmin, name: str) -> None:
    tokens.revoke(call.store, name)
