"""Request bodies, and their limits."""

from typing import Annotated

from fastapi import HTTPException, Path
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bacs.site.points import LARGEST

MAX_MEGABYTES, MAX_UPLOAD_MEGABYTES = 10, 100
MAX_ROWS = 10_000

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST, le=LARGEST)]
Id = Annotated[int, Path(ge=1, le=2**31 - 1)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class BodyLimit:
    """Refuses a body as soon as it is known to be too long, whether or not it declared its length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, limit = 0, MAX_UPLOAD_MEGABYTES if scope.get("path", "").endswith("/imports") else MAX_MEGABYTES

        async def counted() -> Message:
            nonlocal received
            if int(Headers(scope=scope).get("content-length", 0)) <= limit * 10**6:
                message = await receive()
                if (received := received + len(message.get("body", b""))) <= limit * 10**6:
                    return message
            raise HTTPException(413, f"The body is over the limit of {limit} MB. Send it in parts.")

        await self._app(scope, counted if scope["type"] == "http" else receive, send)
