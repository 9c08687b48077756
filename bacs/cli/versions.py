"""A model's versions."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bacs.cli.terminal import (
    WHO,
    FromOption,
    JsonOption,
    ModelArgument,
    SiteOption,
    ToOption,
    print_table,
    say,
    store_at,
)
from bacs.cli.zones import WhyOption, checked_why
from bacs.errors import listing
from bacs.site.times import format_time, parse_range, wall_clock

if TYPE_CHECKING:
    from bacs.models.catalogue import Summary
    from bacs.models.version import Version
    from bacs.store.opening import Store

app = typer.Typer(no_args_is_help=True, help="List, compare, activate, export and import a model's versions.")

_LARGEST = 2**31 - 1  # that the database's integers hold
VersionOption = Annotated[
    int | None, typer.Option("--version", min=1, max=_LARGEST, help="The default is the active one.")
]


def _version(store: "Store", model: str, number: int | None) -> "Version":
    from bacs.models.version import active_version, load_version

    return load_version(store, model, number) if number else active_version(store, model)


@app.command("list")
def list_versions(model: ModelArgument, as_json: JsonOption = False, site: SiteOption = None) -> None:
    """List the versions, newest first, and the active one's live error."""
    from bacs.models import catalogue, tracking
    from bacs.store import versions

    with store_at(site) as store:
        is_forecaster = store.site.model(model).kind == "forecaster"
        summaries = [catalogue.summary(store, model, number) for number in versions.created(store, model)]
        active = next((summary.version for summary in summaries if summary.active), None)
        live = tracking.live(store, _version(store, model, active), wall_clock()) if active else None
    if as_json:
        live_fields = live and live.model_dump(mode="json")
        listed = [
            summary.model_dump(mode="json") | {"live": live_fields if summary.active else None} for summary in summaries
        ]
        print(json.dumps(listed))
        return
    rows = [_summary_row(summary) for summary in summaries]
    print_table(["version", "", "saved", "neurons", "protocol", "data until", "RMSE on later data"], rows)
    if live:
        for target, error in live.targets.items():
            scored = f"{target}, by the hour" if is_forecaster else target
            say(f"Last two days of {scored}: RMSE {error.rmse:.3g}, {error.coverage:.0%} inside the interval.")
        if live.drift:
            say("The model has drifted.")


def _summary_row(summary: "Summary") -> list[str]:
    neurons = "-".join(map(str, summary.neurons))
    row = [str(summary.version), summary.state, format_time(summary.created), neurons]
    if not summary.training:
        return [*row, "imported", "", ""]
    errors = listing(f"{rmse:.3g}" for rmse in summary.rmse.values())
    return [*row, summary.training.protocol, format_time(summary.training.end), errors]


@app.command()
def compare(
    model: ModelArgument,
    numbers: Annotated[list[int], typer.Argument(metavar="VERSION...", min=1, max=_LARGEST)],
    start: FromOption = None,
    end: ToOption = None,
    as_json: JsonOption = False,
    site: SiteOption = None,
) -> None:
    """Score versions on the same slots: by default, those that none of them was trained on."""
    from bacs.models import tracking

    with store_at(site) as store:
        first, last = parse_range(start, end, store.site.timezone)
        comparison = tracking.compare(store, model, numbers, first if start else None, last)
    if as_json:
        print(comparison.model_dump_json())
        return
    say(f"From {format_time(comparison.start)} to {format_time(comparison.end)}:")
    rows = [
        [
            str(number),
            target,
            str(error.rows),
            f"{error.rmse:.3g}",
            f"{error.bias:+.3g}",
            f"{error.coverage:.0%}",
            "trained on some of these" if number in comparison.seen_by else "",
        ]
        for number, by_target in comparison.errors.items()
        for target, error in by_target.items()
    ]
    print_table(["version", "target", "slots", "RMSE", "bias", "inside the interval", ""], rows)


@app.command()
def activate(
    model: ModelArgument,
    number: Annotated[int, typer.Argument(metavar="VERSION", min=1, max=_LARGEST)],
    why: WhyOption = "",
    site: SiteOption = None,
) -> None:
    """Make a version the active one. A running service uses it at once."""
    from bacs.models import catalogue

    with store_at(site) as store:
        catalogue.activate(store, model, number, WHO, wall_clock(), checked_why(why))
    say(f"Version {number} of {model} is now active.")


@app.command()
def rollback(model: ModelArgument, why: WhyOption = "", site: SiteOption = None) -> None:
    """Undo the last activation. Doing it again goes further back."""
    from bacs.models import catalogue

    with store_at(site) as store:
        number = catalogue.roll_back(store, model, WHO, wall_clock(), checked_why(why))
    say(f"Version {number} of {model} is now active.")


@app.command()
def report(
    model: ModelArgument,
    file: Annotated[Path, typer.Argument(help="The HTML file to write.")],
    number: VersionOption = None,
    site: SiteOption = None,
) -> None:
    """Write a version's report, as one HTML file that works offline."""
    from bacs.models.report import page

    with store_at(site) as store:
        file.write_text(page.report(store, _version(store, model, number)), "utf-8")
    say(f"Wrote {file}.")


ModelFile = Annotated[Path, typer.Argument(help="A .json or MATLAB .mat file.")]


@app.command("export")
def export_version(
    model: ModelArgument, file: ModelFile, number: VersionOption = None, site: SiteOption = None
) -> None:
    """Write a version's weights and scaling ranges."""
    from bacs.models import exchange

    with store_at(site) as store:
        exchange.export_version(_version(store, model, number), file)
    say(f"Wrote {file}.")


@app.command("import")
def import_version(
    model: ModelArgument,
    file: ModelFile,
    half_width: Annotated[
        float | None, typer.Option(min=0, max=1e20, help="Of the 90% interval, if not from history.")
    ] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Activate it. The first version always is.")] = False,
    site: SiteOption = None,
) -> None:
    """Save weights from elsewhere as a new version."""
    from bacs.models import exchange

    with store_at(site) as store:
        imported = exchange.import_version(store, model, file, half_width, activate, wall_clock())
    for target in imported.version.document.targets:
        say(f"The 90% interval of {target.name} is ±{target.half_width:.3g} {target.unit or ''}".rstrip() + ".")
    say(imported)
