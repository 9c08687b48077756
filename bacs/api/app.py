"""The application: its routes, its description and its pages."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from bacs.api import envelope, faults, forecasts, imports, models, points, problems, site, tokens, versions, zones
from bacs.api.bodies import BodyLimit
from bacs.service.reloading import Current
from bacs.site.times import Clock

PREFIX = "/api/v1"


def create_app(current: Current, clock: Clock) -> FastAPI:
    app = FastAPIOffline(
        title="bacs",
        version=version("bacs-control"),
        description="Readings, estimates and setpoints of one site. Times are ISO 8601, and replies give them in UTC.",
        redoc_url=None,  # it fetches its logo from the internet
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.current, app.state.clock = current, clock
    app.add_middleware(BodyLimit)
    problems.install(app)
    for module in (site, points, imports, models, versions, forecasts, zones, faults, envelope, tokens):
        app.include_router(module.router, prefix=PREFIX, responses=problems.DOCUMENTED)

    @app.get("/health", tags=["service"])
    def health() -> dict[str, str]:
        """Needs no token. It fails if the database cannot be reached."""
        with current.store.read():
            return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return app
