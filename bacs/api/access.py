"""Who is calling, and what they may do."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from bacs.site.roles import Role
from bacs.site.times import parse_time, slot_of
from bacs.store import tokens
from bacs.store.opening import Store

_BEARER = HTTPBearer(auto_error=False, description="Make one with `bacs token create NAME --role ROLE`.")


@dataclass(frozen=True)
class Call:
    """A request that has been let in. It is a route's only way to the store, so no route can forget to ask."""

    store: Store
    now: datetime
    caller: str
    role: Role

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise HTTPException(403, f"Token {self.caller!r} has the role {self.role}. This needs {role} or higher.")

    def slot(self, at: str | None = None) -> datetime:
        site = self.store.site
        return slot_of(parse_time(at, site.timezone) if at else self.now, site.interval)


def _requires(role: Role) -> Any:
    def admit(request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> Call:
        store: Store = request.app.state.current.store
        if not (token := given and tokens.find(store, given.credentials)):
            cause = "The token is unknown or revoked." if given else "Send the header `Authorization: Bearer TOKEN`."
            cure = "Make a token with `bacs token create NAME --role ROLE`."
            raise HTTPException(401, f"{cause} {cure}", {"WWW-Authenticate": "Bearer"})
        call = Call(store, request.app.state.clock(), token.name, token.role)
        call.require(role)
        return call

    return Depends(admit)


AsViewer = Annotated[Call, _requires(Role.VIEWER)]
AsJob = Annotated[Call, _requires(Role.JOB)]
AsOperator = Annotated[Call, _requires(Role.OPERATOR)]
AsAdmin = Annotated[Call, _requires(Role.ADMIN)]
