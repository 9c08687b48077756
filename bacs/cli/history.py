"""Importing, exporting and filling history."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bacs.cli.terminal import (
    FromOption,
    PointsArgument,
    SiteOption,
    ToOption,
    cores,
    print_table,
    progress_bar,
    say,
    site_at,
    store_at,
)
from bacs.errors import NotReadyError, listing
from bacs.site.times import format_time, parse_range, parse_timezone, wall_clock

if TYPE_CHECKING:
    from bacs.repair.group import Group
    from bacs.store.opening import Store

app = typer.Typer()

FileArgument = Annotated[Path, typer.Argument(help="A table with a time column and a column a point.")]
TimezoneOption = Annotated[
    str | None, typer.Option(help="The zone of stamps with no offset. The default is the site's.")
]
DateOrderOption = Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Where the dates do not show it.")]
DecimalOption = Annotated[Literal["point", "comma"] | None, typer.Option(help="Where the numbers do not show it.")]


@app.command("import")
def import_file(
    file: FileArgument,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    counters: Annotated[
        Literal["totals", "increases", "increases-ending"] | None, typer.Option(help="What counters' columns hold.")
    ] = None,
    create_points: Annotated[
        bool, typer.Option("--create-points", help="Add the other columns to the site file.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite stored measurements.")] = False,
    site: SiteOption = None,
) -> None:
    """Load history from a file. A column named like a point feeds it."""
    from bacs.intake import importing
    from bacs.intake.archive import Archive, Dialect
    from bacs.site.file import adding_points
    from bacs.store.opening import open_store

    loaded = site_at(site)
    archive = Archive(file, Dialect(parse_timezone(timezone) if timezone else loaded.timezone, date_order, decimal))
    new = importing.new_points(archive, loaded) if create_points else {}
    with (
        adding_points(loaded, {name: column.unit for name, column in new.items()}) as grown,
        open_store(grown) as store,
    ):
        outcomes = importing.load(store, archive, counters, replace)
    rows = [
        [
            o.point,
            "new" * (o.point in new),
            o.heading,
            grown.points[o.point].unit or "",
            *map(str, (o.stored, o.kept, o.out_of_range)),
        ]
        for o in outcomes
    ]
    print_table(["point", "", "column", "unit", "slots stored", "already there", "out of range"], rows)
    first, last = format_time(archive.times.min()), format_time(archive.times.max())
    say(f"Read {len(archive.times)} rows, from {first} to {last}.")
    if archive.times.max() > wall_clock() + loaded.interval:
        say("Some rows lie in the future. Check the file's dates, --timezone and --date-order.")
    if skipped := [repr(column.heading) for column in importing.unclaimed(archive, grown)]:
        why = "they hold no numbers" if create_points else "no point is named like them (see --create-points)"
        say(f"Skipped columns {listing(skipped)}: {why}.")
    if archive.table.skipped_lines:
        say(f"Skipped lines {listing(archive.table.skipped_lines)}: they have no time.")
    if replace:
        say("The fills about that time, and the autoencoder, were dropped. Run `bacs fill` to make them anew.")
    if any(outcome.kept for outcome in outcomes):
        say("Slots that were already there are unchanged. --replace overwrites them.")


@app.command()
def export(
    points: PointsArgument = None,
    start: FromOption = None,
    end: ToOption = None,
    filled: Annotated[
        bool, typer.Option("--filled", help="Include fills, labelled in POINT_is_filled columns.")
    ] = False,
    site: SiteOption = None,
) -> None:
    """Print history as CSV."""
    from bacs.intake import exporting

    with store_at(site) as store:
        names = list(store.site.select_points(points))
        exporting.export(store, names, *parse_range(start, end, store.site.timezone), filled, sys.stdout)


@app.command()
def fill(
    retrain: Annotated[bool, typer.Option("--retrain", help="Train the autoencoder even if it is current.")] = False,
    site: SiteOption = None,
) -> None:
    """Train the autoencoder if need be, and fill the stored gaps."""
    from bacs.repair import filling

    with store_at(site) as store:
        now = wall_clock()
        try:
            models = filling.load(store) if filling.is_current(store, now) and not retrain else train_autoencoder(store)
        except NotReadyError as error:
            if not (counts := filling.fill_history(store, [], now)):
                raise
            say(f"{error} Until then, only gaps of up to an hour are filled.")
        else:
            counts = filling.fill_history(store, models, now)
        left = {name: filling.left_open(store, name) for name in store.site.stored_points}
    rows = [[name, str(counts[name]), str(count)] for name, count in left.items() if count or counts[name]]
    print_table(["point", "slots filled", "left open"], rows)
    say(f"Filled {counts.total()} values." + " The rest lie too far from what is known." * any(left.values()))


def train_autoencoder(store: "Store") -> list["Group"]:
    from bacs.nets.spread import Workers
    from bacs.repair import filling

    with progress_bar("Training the autoencoder") as progress:
        return filling.retrain(store, wall_clock(), Workers(cores(), progress))
