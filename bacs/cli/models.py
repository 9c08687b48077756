"""Training models and predicting with them."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bacs.cli.terminal import (
    FromOption,
    JsonOption,
    ModelArgument,
    SiteOption,
    ToOption,
    cores,
    print_table,
    progress_bar,
    say,
    store_at,
)
from bacs.errors import NotReadyError
from bacs.site.times import DAY, chunks, format_time, parse_range, parse_time, wall_clock

if TYPE_CHECKING:
    from bacs.models.training import Order, Trained
    from bacs.store.opening import Store

app = typer.Typer()


@app.command()
def train(
    model: ModelArgument,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Use only the history before this.")] = None,
    protocol: Annotated[Literal["forward"], typer.Option(help="How to search.")] = "forward",
    seed: Annotated[int, typer.Option(min=0, help="The same seed and history give the same model.")] = 0,
    activate: Annotated[bool, typer.Option("--activate", help="Activate it even if it does no better.")] = False,
    as_json: JsonOption = False,
    site: SiteOption = None,
) -> None:
    """Search, score on later data, and save a version."""
    from bacs.models.training import Order

    with store_at(site) as store:
        store.site.model(model)
        trained = train_with_progress(
            store, Order(model, parse_time(until, store.site.timezone) if until else None, seed, activate)
        )
    training = trained.version.document.training
    if as_json:
        head = {"model": model, "version": trained.version.number, "active": trained.verdict.wins}
        print(json.dumps(head | training.model_dump(mode="json")))
        return
    say(f"Scores on the slots from {format_time(training.later_start)} on, which the scored network had not seen:")
    rows = [
        [name, *(f"{x:.3g}" for x in (s.model.rmse, s.model.mae, s.linear.rmse)), f"{s.coverage:.0%}"]
        for name, s in training.later.items()
    ]
    print_table(["target", "RMSE", "MAE", "linear model's RMSE", "inside the 90% interval"], rows)


def train_with_progress(store: "Store", order: "Order") -> "Trained":
    from bacs.models import training
    from bacs.nets.spread import Workers

    with progress_bar(f"Training {order.model}") as progress:
        trained = training.train(store, order, wall_clock(), Workers(cores(), progress))
    for message in (*trained.version.document.training.notes, trained):
        say(message)
    return trained


@app.command()
def predict(
    model: ModelArgument,
    start: FromOption = None,
    end: ToOption = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add `filled` and `outside_range` columns.")] = False,
    site: SiteOption = None,
) -> None:
    """Print the active version's estimates for stored history, as CSV."""
    import pandas as pd

    from bacs.intake.exporting import as_text, write_csv
    from bacs.models import estimates
    from bacs.models.version import active_version
    from bacs.store import readings

    counts = {"rows": 0, "filled": 0, "outside_range": 0}

    def frames() -> Iterator[pd.DataFrame]:
        for piece in chunks(max(first, span[0]), min(last, span[1]), 90 * DAY) if span else ():
            rows = {}
            for estimate in estimates.between(store, version, *piece):
                labels = {"filled": estimate.filled, "outside_range": estimate.outside_range}
                numbers = [x for t in estimate.targets.values() for x in (t.value, t.low, t.high)]
                rows[estimate.time] = [*numbers, *(as_text(" ".join(names)) for names in labels.values() if explain)]
                for key, names in {"rows": True, **labels}.items():
                    counts[key] += bool(names)
            yield pd.DataFrame.from_dict(rows, orient="index")

    with store_at(site) as store:
        version = active_version(store, model)
        first, last = parse_range(start, end, store.site.timezone)
        span = readings.span(store, store.site.points)
        headings = [target.name + side for target in version.document.targets for side in ("", "_low", "_high")]
        write_csv(sys.stdout, headings + ["filled", "outside_range"] * explain, frames())
    if not counts["rows"]:
        raise NotReadyError("No slot in that range has every input. Check the range, or close gaps with `bacs fill`.")
    say(
        f"Version {version.number} estimated {counts['rows']} slots: {counts['filled']} with a filled input, "
        f"{counts['outside_range']} with one outside the training range. Slots that lack an input have no row."
    )
