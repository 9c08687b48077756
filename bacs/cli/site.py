"""Starting a site, checking it, and reading its points."""

import json
from contextlib import closing
from importlib.resources import files
from typing import Annotated

import typer

from bacs.cli.terminal import JsonOption, PointsArgument, SiteOption, print_table, say, site_at
from bacs.errors import BacsError

app = typer.Typer()


@app.command()
def init(
    name: Annotated[str | None, typer.Option(help="The default is the folder's name.")] = None,
    timezone: Annotated[str | None, typer.Option(help="An IANA zone. The default is this computer's.")] = None,
    site: SiteOption = None,
) -> None:
    """Start a site file."""
    from tzlocal import get_localzone_name

    from bacs.site.file import FILE_NAME, parse_site, site_path, toml_string

    path = site / FILE_NAME if site and not site.suffix else site_path(site)
    if path.exists():
        raise BacsError(f"{path} already exists. Edit it, or start in another folder.")
    timezone = timezone or get_localzone_name() or "UTC"
    template = files("bacs.site").joinpath("template.toml").read_text("utf-8")
    text = template.format(
        name=toml_string(name or path.absolute().parent.name or "Site"), timezone=toml_string(timezone)
    )
    parse_site(text, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    say(f"Wrote {path}, in the time zone {timezone}. Add your points to it, then run `bacs check`.")


@app.command()
def check(site: SiteOption = None) -> None:
    """Validate the site file, and that it agrees with the stored history."""
    loaded = site_at(site)
    from bacs.store.opening import check_history

    check_history(loaded)
    counts = (f"{table} {len(getattr(loaded, table))}" for table in ("buses", "devices", "points", "models", "zones"))
    print(f"{loaded.path} is valid: {', '.join(counts)}.")


@app.command()
def read(points: PointsArgument = None, as_json: JsonOption = False, site: SiteOption = None) -> None:
    """Poll once, and print each point's value and quality."""
    import logging

    from bacs.modbus.poller import Poller

    loaded = site_at(site)
    chosen = loaded.select_points(points)
    if unwired := [name for name in points or () if not chosen[name].device]:
        raise BacsError(f"Point {unwired[0]!r} has no device to poll. `bacs export` shows what is stored for it.")
    logging.disable(logging.WARNING)  # each sample carries its own cause
    with closing(Poller(loaded, chosen)) as poller:
        polled = poller.poll()
    if not polled:
        raise BacsError(
            f"No point in {loaded.path} has a device. Give one its `device`, `table`, `address` and `type`."
        )
    samples = {name: polled[name] for name in chosen if name in polled}
    if as_json:
        print(json.dumps({name: {"value": s.value, "quality": s.quality} for name, s in samples.items()}))
        for cause in dict.fromkeys(f"{chosen[name].device}: {s.cause}" for name, s in samples.items() if s.cause):
            say(cause)
        return
    rows = [
        [name, "" if s.value is None else f"{s.value:.15g}", chosen[name].unit or "", s.quality, s.cause or ""]
        for name, s in samples.items()
    ]
    print_table(["point", "value", "unit", "quality", ""], rows)
