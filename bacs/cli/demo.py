"""A simulated site, from nothing to a running service."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bacs.cli.history import train_autoencoder
from bacs.cli.models import train_with_progress
from bacs.cli.serve import DEFAULT_PORT, LOOPBACK, run_live
from bacs.cli.terminal import progress_bar, say, store_at, until_stopped
from bacs.errors import BacsError
from bacs.site.roles import Role
from bacs.site.times import DAY, chunks, slot_of, wall_clock

if TYPE_CHECKING:
    import socket
    from datetime import datetime

    from bacs.store.opening import Store
    from bacs_simulators.campus import Campus

app = typer.Typer()

_HISTORY = 42 * DAY


@app.command()
def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65_535, help="The default is 8000, or any free port.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the weather and the sensor noise.")] = 1,
) -> None:
    """Run a simulated room and gallery in a temporary folder: six weeks of history, models, and live polling."""
    with until_stopped(), _listen(port) as listener, tempfile.TemporaryDirectory(prefix="bacs-demo-") as folder:
        from bacs.api.server import address_of
        from bacs.models.training import Order
        from bacs.service.running import open_service
        from bacs.store import tokens
        from bacs_simulators import campus
        from bacs_simulators.server import free_port, modbus_servers

        path = Path(folder, "bacs.toml")
        path.write_text(campus.site_text(free_port()), "utf-8")
        with store_at(path) as store:
            site = store.site
            now = slot_of(wall_clock(), site.interval)
            room = campus.Campus(seed, now - _HISTORY)
            _load_history(store, room, now)
            train_autoencoder(store)
            later = train_with_progress(store, Order("room")).training.later["operative_t"]
            say(f"On simulated days that it had not seen, its error was {later.model.rmse:.2f} K (RMSE).")
            token = tokens.create(store, "demo", Role.ADMIN, wall_clock())
            with modbus_servers(site, lambda: room.registers(site, wall_clock())), open_service(store) as service:
                run_live(service, listener, lambda: _announce(address_of(listener), token, path))


def _listen(port: int | None) -> "socket.socket":
    from bacs.api.server import listen

    try:
        return listen(LOOPBACK, DEFAULT_PORT if port is None else port)
    except BacsError:
        if port is not None:
            raise
        return listen(LOOPBACK, 0)


def _load_history(store: "Store", room: "Campus", end: "datetime") -> None:
    from bacs.intake.series import reduce_to_slots
    from bacs.store import readings
    from bacs.store.records import Origin

    site = store.site
    with progress_bar("Simulating six weeks") as progress:
        for _, last in chunks(end - _HISTORY, end, 7 * DAY):
            week = room.history(last)
            for name, point in site.stored_points.items():
                readings.save(store, reduce_to_slots(name, point, week[name], site.interval, Origin.IMPORTED))
            progress(1 - (end - last) / _HISTORY)


def _announce(address: str, token: str, path: Path) -> None:
    print(
        f"\nThe simulated room and gallery are live.\n\n"
        f"  Address    {address}\n"
        f"  API pages  {address}/docs\n"
        f"  Token      {token}\n"
        f"  Site file  {path}\n\n"
        f'  curl -H "Authorization: Bearer {token}" {address}/api/v1/zones/room/setpoint\n\n'
        "The gallery's forecaster is training in the background. /api/v1/jobs shows how far it is.\n"
        "Ctrl-C stops it and deletes its folder.",
        flush=True,
    )
