"""Running the service."""

import socket
from typing import TYPE_CHECKING, Annotated

import typer

from bacs.cli.terminal import SiteOption, say, store_at, until_stopped, wait

if TYPE_CHECKING:
    from collections.abc import Callable

    from bacs.service.running import Service

app = typer.Typer()

DEFAULT_PORT = 8000
LOOPBACK = "127.0.0.1"

PortOption = Annotated[int, typer.Option(min=0, max=65_535, help="The API's port; 0 takes any free one.")]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    port: PortOption = DEFAULT_PORT,
    site: SiteOption = None,
) -> None:
    """Poll, store, estimate, retrain and serve the API, until stopped."""
    with until_stopped(), store_at(site) as store:
        from bacs.api.server import address_of, listen
        from bacs.service.running import open_service
        from bacs.store import tokens

        with open_service(store) as service, listen(host, port) as listener:
            greeting = f"Serving {store.site.settings.name} at {address_of(listener)}, with the API's pages at /docs."
            if not tokens.every(store):
                greeting += "\nThere is no token yet. Make one with `bacs token create NAME --role viewer`."
            run_live(service, listener, lambda: say(greeting))


def run_live(service: "Service", listener: socket.socket, announce: "Callable[[], None]") -> None:
    from bacs.api.app import create_app
    from bacs.api.server import serving
    from bacs.site.times import wall_clock

    with service.on_wall_clock(), serving(create_app(service.current, wall_clock), listener):
        announce()
        wait()
