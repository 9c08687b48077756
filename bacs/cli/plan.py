"""`bacs plan`: a zone's plan, and its totals against the schedule."""

from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from bacs.cli.terminal import JsonOption, SiteOption, print_table, say, store_at
from bacs.site.times import HOUR, parse_time, slot_of, wall_clock

if TYPE_CHECKING:
    from bacs.planning.records import Plan, SitePeak

app = typer.Typer()

_COLUMNS = ("low", "high", "heating", "cooling", "operative", "price", "power_kw")


@app.command()
def plan(
    zone: Annotated[str, typer.Argument(help="A zone of the site file.")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The default is now.")] = None,
    as_json: JsonOption = False,
    site: SiteOption = None,
) -> None:
    """Print a zone's plan, and its totals against the schedule. It writes nothing."""
    with store_at(site) as store:
        from bacs.planning import setpoints

        timezone, interval = store.site.timezone, store.site.interval
        made = setpoints.plan(store, zone, slot_of(parse_time(at, timezone) if at else wall_clock(), interval))
    if as_json:
        print(made.model_dump_json())
        return
    _print_slots(made, timezone)
    say(" ".join([f"Temperatures are operative, in {made.unit}.", made.reason, *made.notes]))
    _print_totals(made, len(made.times) * interval / HOUR)
    if made.site_peak:
        say(_about_the_peak(made.site_peak))


def _print_slots(made: "Plan", timezone: ZoneInfo) -> None:
    columns = {key: getattr(made, key) for key in _COLUMNS if getattr(made, key)}
    rows = [
        [f"{time.astimezone(timezone):%a %H:%M}", *(f"{values[number]:.2f}" for values in columns.values())]
        for number, time in enumerate(made.times)
    ]
    print_table(["time", *columns], rows)


def _print_totals(made: "Plan", hours: float) -> None:
    planned, schedule = made.expected, made.following_the_band
    if planned.energy_kwh is None:
        say("There are no totals. They need a meter, or a valve with its capacity in the site file, and a known COP.")
        return
    totals = [
        (f"cost, {made.currency}" if made.currency else "cost", planned.cost, schedule.cost),
        ("energy, kWh", planned.energy_kwh, schedule.energy_kwh),
        ("peak, kW", planned.peak_kw, schedule.peak_kw),
        ("carbon, kg", planned.carbon_kg, schedule.carbon_kg),
    ]
    rows = [
        [name, f"{by_plan:.2f}", f"{by_schedule:.2f}", f"{by_plan / by_schedule - 1:+.0%}" if by_schedule > 0 else ""]
        for name, by_plan, by_schedule in totals
        if by_plan is not None and by_schedule is not None
    ]
    say(f"The totals are estimates for {hours:g} hours. The schedule is the band and its setback, on the same model.")
    print()
    print_table(["total", "plan", "schedule", "change"], rows)


def _about_the_peak(peak: "SitePeak") -> str:
    so_far = "is not known yet" if peak.so_far_kw is None else f"is {peak.so_far_kw:.1f} kW so far"
    return f"The site's peak of this billing month {so_far}. The plans keep it to {peak.planned_kw:.1f} kW."
