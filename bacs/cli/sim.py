"""Simulators."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bacs.cli.importing import DateOrderOption, DecimalOption, FileArgument, TimezoneOption
from bacs.cli.serve import DEFAULT_PORT, LOOPBACK
from bacs.cli.terminal import FromOption, SiteOption, ToOption, progress_bar, say, site_at, until_stopped, wait
from bacs.errors import BacsError, listing
from bacs.site.times import format_time, parse_range, parse_timezone, slot_of

if TYPE_CHECKING:
    from bacs.site.schema import Site
    from bacs_simulators.replay import Replay

app = typer.Typer(no_args_is_help=True, help="Stand in for a building.")

_MODBUS_PORT = 5020


@app.command()
def replay(
    file: FileArgument,
    speed: Annotated[float, typer.Option(min=0, max=1e6, help="Archive seconds per real second; 0 holds still.")] = 1,
    in_step: Annotated[bool, typer.Option("--in-step", help="Run the service too, on the archive's clock.")] = False,
    start: FromOption = None,
    end: ToOption = None,
    outage: Annotated[list[str] | None, typer.Option(metavar="[DEVICE@]START/DURATION", help="No answer.")] = None,
    bad: Annotated[list[str] | None, typer.Option(metavar="[POINT@]START/DURATION", help="No value.")] = None,
    print_site: Annotated[bool, typer.Option("--print-site", help="Print a site file that fits, and exit.")] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help="Serve every column on this Modbus port.")] = None,
    api_port: Annotated[int, typer.Option(min=0, max=65_535, help="The API's port, with --in-step.")] = DEFAULT_PORT,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    site: SiteOption = None,
) -> None:
    """Serve an archive over Modbus on loopback.

    It serves the site's points at their declared registers. With no site file, or with --port, it serves every
    column as a float32 and prints the site file that fits.
    """
    from bacs.intake.tables.archive import Archive
    from bacs.intake.tables.layouts import Dialect
    from bacs.site.file import parse_site, site_path
    from bacs_simulators.replay import Replay, Spell, at_speed, site_text
    from bacs_simulators.server import modbus_servers

    own_map = print_site or port is not None or not (site or site_path(site).exists())
    if own_map and in_step:
        raise BacsError("--in-step runs a site's service, so it needs a site file. Get one with --print-site.")
    declared = None if own_map else site_at(site)
    zone = parse_timezone(timezone or "UTC") if timezone or not declared else declared.timezone
    archive = Archive(file, Dialect(zone, date_order, decimal))
    if not declared:
        units = {column.name: column.unit for column in archive.columns if column.name and not column.spare}
        print(text := site_text(file.stem, units, port or _MODBUS_PORT), end="", flush=True)
        if print_site:
            return
    served = declared or parse_site(text, Path("bacs.toml"))
    outages, spoilt = ([Spell.parse(spell, zone) for spell in spells or ()] for spells in (outage, bad))
    source = Replay(archive, served, outages, spoilt)
    first, last = parse_range(start, end, zone)
    first, last = max(first, source.start), min(last, source.end)
    if first >= last:
        raise BacsError(
            f"The archive runs from {format_time(source.start)} to {format_time(source.end)}. Choose a range in it."
        )
    if source.unfed:
        say(f"No column feeds {listing(source.unfed)}, which will have no value.")
    with until_stopped():
        if in_step:
            _run_in_step(source, served, first, last, api_port)
        clock = at_speed(first, speed)
        with modbus_servers(served, lambda: source.at(first + (clock() - first) % (last - first))):
            urls = listing(bus.url for bus in served.buses.values())
            say(f"Replaying from {format_time(first)} at {speed:g} times real time, in a loop, on {urls}.")
            wait()


def _run_in_step(source: "Replay", site: "Site", start: datetime, end: datetime, port: int) -> None:
    from bacs.api.app import create_app
    from bacs.api.server import address_of, listen, serving
    from bacs.service.running import VirtualClock, open_service
    from bacs.store.opening import open_store
    from bacs_simulators.server import modbus_servers

    clock = VirtualClock(start := slot_of(start, site.interval))
    with (
        open_store(site) as store,
        open_service(store) as service,
        listen(LOOPBACK, port) as listener,
        modbus_servers(site, lambda: source.at(clock.now)),
        serving(create_app(service.current, clock), listener),
    ):
        with progress_bar("Replaying") as progress:
            for now in service.run_in_step(clock, end):
                progress((now - start) / (end - start))
        with service.running_jobs():
            say(f"The clock now stands at {format_time(clock.now)}. Serving at {address_of(listener)} until Ctrl-C.")
            wait()
