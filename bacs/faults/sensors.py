"""Frozen, spiking and offset sensors in a site's stored readings, in words that an operator can act on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from bacs.errors import listing
from bacs.faults import control_actions, offsets
from bacs.faults.episodes import episodes, freezes_and_spikes
from bacs.faults.learning import norms_of
from bacs.faults.norms import Norms
from bacs.faults.symptoms import Episode, Roles
from bacs.imputation.group import GroupModel
from bacs.imputation.standardising import StandardHistory
from bacs.ml.arrays import Array
from bacs.site.schema import Site
from bacs.site.times import DAY, HOUR, slot_of
from bacs.site.units import CELSIUS, conversion, is_temperature, with_unit
from bacs.store import faults
from bacs.store.faults import SENSOR_KINDS, Fault, Finding
from bacs.store.opening import Store
from bacs.store.recent import RecentReadings

WINDOW = 4 * DAY  # that the service looks at in each slot
LEAST_HISTORY = 7 * DAY  # behind the norms; a shorter one has not shown a weekend
SMALLEST_OFFSET_KELVIN = 1.5  # rooms and air streams part from each other by less than this with nothing wrong


class GroupChecks:
    """The checks of one group's readings, between the site's names, units and times and the rules' standard units."""

    def __init__(self, store: Store, history: pd.DataFrame, norms: Norms, mean: Array, deviation: Array) -> None:
        site = store.site
        self.store = store
        self.history = history
        self.norms = norms
        self.deviation = deviation
        self.names = [str(name) for name in history]
        self.standard = StandardHistory.of(history, mean, deviation, site.interval)
        self.roles = Roles(
            judged=np.array([_is_judged(site, name) for name in self.names]),
            smallest_offsets=np.array([_smallest_offset(site, name) for name in self.names]) / deviation,
            outdoors=history.columns.isin(control_actions.outdoor_points(site)),
        )

    def episodes(self, with_offsets: bool = True) -> list[Episode]:
        if self.norms.days < LEAST_HISTORY.days:
            return []
        return (episodes if with_offsets else freezes_and_spikes)(self.norms, self.standard, self.roles)

    def is_explained(self, episode: Episode) -> bool:
        return control_actions.explains(self.store, episode, self.history)

    def finding(self, episode: Episode) -> Finding:
        site = self.store.site
        points = [self.names[column] for column in episode.columns]
        value = unit = None
        if len(points) > 1:
            subject, message = _describe_shared_freeze(site, points)
        else:
            subject = points[0]
            unit = site.points[subject].unit
            value = float(self.history[subject].iloc[episode.start :].dropna().iloc[0])
            size = episode.size * self.deviation[episode.columns[0]]
            message = _describe(episode, subject, value, size, unit)
        kind: faults.Kind = episode.kind if episode.is_sure else "disagreement"
        closed = self._time(episode.end) if episode.end < len(self.history) else None
        start, opened = self._time(episode.start), self._time(episode.found + 1)
        return Finding(kind, subject, points, message, start, opened, closed, value=value, unit=unit)

    def goes_on(self, fault: Fault) -> bool:
        """Whether an open fault lasts, though the evidence that opened it is no longer in view."""
        name = fault.points[0]
        column = self.names.index(name)
        if not self.roles.judged[column]:
            return False
        if self.history[name][self.history.index >= fault.start].nunique() <= 1:
            return True
        if fault.kind == "frozen" or not self.roles.is_temperature[column]:
            return False
        return offsets.persists(self.norms, self.standard, column, self.roles.smallest_offsets[column])

    def _time(self, row: int) -> datetime:
        first: datetime = self.history.index[0].tz_convert("UTC").to_pydatetime()
        return first + row * self.store.site.interval


def misreadings(recent: RecentReadings, groups: Iterable[GroupModel]) -> Iterator[Finding]:
    """The sensor faults of the last few days, and the older ones that go on."""
    store, now = recent.store, recent.slot
    open_faults = [fault for fault in faults.open_ones(store) if fault.kind in SENSOR_KINDS]
    for group in groups:
        history = _window(recent, group.points.tolist())
        checks = GroupChecks(store, history, norms_of(group), group.mean, group.deviation)
        known = [fault for fault in open_faults if fault.points[0] in history]
        yield from _live_findings(checks, known, now)


def _window(recent: RecentReadings, names: list[str]) -> pd.DataFrame:
    """Its whole slots, in local time, with suspect values. A point that has left the site file counts as missing."""
    site = recent.store.site
    slots = pd.date_range(recent.slot - WINDOW, recent.slot, freq=site.interval, inclusive="left", unit="us")
    missing = np.full(len(slots), np.nan)
    columns = [recent.values(name, WINDOW, trusted=False)[:-1] if name in site.points else missing for name in names]
    return pd.DataFrame(np.column_stack(columns), slots.tz_convert(site.timezone), names)


def _live_findings(checks: GroupChecks, open_faults: list[Fault], now: datetime) -> Iterator[Finding]:
    # An offset takes half a day to confirm and most of the work to find, so a new one is looked for once an hour.
    with_offsets = bool(open_faults) or now - slot_of(now, HOUR) < checks.store.site.interval
    findings = {episode: checks.finding(episode) for episode in checks.episodes(with_offsets)}
    continued = set()
    for fault in open_faults:
        signs = [episode for episode, finding in findings.items() if _continues(finding, fault)]
        continued.update(signs)
        if signs:
            yield _revised(checks, fault, max(signs, key=lambda episode: (episode.is_sure, episode.end)), now)
        elif checks.goes_on(fault) and not any(_supersedes(finding, fault) for finding in findings.values()):
            yield fault.as_finding()
    for episode, finding in findings.items():
        if episode not in continued and is_reported_live(episode, checks.standard) and not checks.is_explained(episode):
            yield finding


def _continues(finding: Finding, fault: Fault) -> bool:
    """Weaker signs of an open fault are part of it, and no fault of their own."""
    overlaps = finding.closed is None or finding.closed > fault.start
    is_same_point = not set(finding.points).isdisjoint(fault.points)
    return overlaps and is_same_point and finding.kind in (fault.kind, "disagreement")


def _supersedes(finding: Finding, fault: Fault) -> bool:
    return fault.kind == "disagreement" and finding.closed is None and fault.subject in finding.points


def _revised(checks: GroupChecks, fault: Fault, episode: Episode, now: datetime) -> Finding:
    """An open fault, with its size, start and end as the latest evidence gives them."""
    finding = checks.finding(episode)
    # Once a fault's beginning nears the edge of the window, it was judged better before.
    if finding.kind == fault.kind and fault.start >= now - WINDOW + DAY:
        return finding
    if fault.kind == "frozen":
        return replace(fault.as_finding(), closed=None if checks.goes_on(fault) else finding.closed or now)
    described = checks.finding(replace(episode, is_sure=fault.kind == "offset"))
    return replace(fault.as_finding(), message=described.message, closed=finding.closed)


def is_reported_live(episode: Episode, window: StandardHistory) -> bool:
    """Of episodes that have ended, two sorts are left out.

    Those of the window's first day were judged better before, with the day that led up to them. And an offset was
    either reported while it lasted, or only appears now because the window has moved.
    """
    has_ended = episode.end < len(window.values)
    return not has_ended or (episode.kind != "offset" and episode.start >= window.slots_per_day)


def _is_judged(site: Site, name: str) -> bool:
    """Only measurements by the site's own sensors are judged.

    States, setpoints and a zone's plant are rightly constant and rightly jump. A counter has rules of its own.
    """
    point = site.points.get(name)
    if point is None or not point.checks or point.kind != "measurement" or point.derive:
        return False
    is_fetched = site.weather.source == "open-meteo" and name in site.weather.points.values() and not point.device
    return not is_fetched and name not in site.plant_points


def _smallest_offset(site: Site, name: str) -> float:
    """In the point's unit. It is infinite for anything but a temperature."""
    point = site.points.get(name)
    if point is None or not is_temperature(point.unit):
        return np.inf
    return SMALLEST_OFFSET_KELVIN * conversion(CELSIUS, str(point.unit)).factor


def _describe(episode: Episode, name: str, value: float, size: float, unit: str | None) -> str:
    reading = with_unit(value, unit, digits=4)
    amount = with_unit(abs(size), unit, digits=2)
    if episode.kind == "spike":
        return f"{name} jumped to {reading} for one slot, {amount} from its neighbours. If it recurs, check its wiring."
    if episode.kind == "frozen" and not episode.is_sure:
        return (
            f"{name} has read {reading} for far longer than usual. It may be that steady, so its readings stay in use. "
            "Check it."
        )
    if episode.kind == "frozen":
        return f"{name} is frozen at {reading}, though it normally keeps moving. Check the sensor and its controller."
    side = "higher" if size > 0 else "lower"
    doubt = "" if episode.is_sure else " That may be real, so its readings stay in use."
    return (
        f"{name} reads about {amount} {side} than the other points imply.{doubt} "
        "Check it against a reference, and look for a change near it."
    )


def _describe_shared_freeze(site: Site, names: list[str]) -> tuple[str, str]:
    """The subject and the message."""
    devices = {site.points[name].device for name in names}
    device = devices.pop() if len(devices) == 1 else None
    if device:
        return device, f"Device {device} is frozen: {listing(names)} stopped moving together. Check or restart it."
    return listing(names), f"{listing(names)} stopped moving together. Check the controller or logger that they share."
