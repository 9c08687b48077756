"""Reducing polled samples to slots, one sample at a time."""

from datetime import datetime, timedelta

from bacs.site.points import Point
from bacs.site.times import slot_of
from bacs.store.records import Origin, Quality, Reading, Sample
from bacs.store.tallies import Tally

_WRAP_ZONE = 0.05  # a counter wraps from this share at the top of its range to this share at the bottom


def advance(
    point: Point, tally: Tally | None, sample: Sample, now: datetime, interval: timedelta, poll: timedelta
) -> tuple[Tally, Tally | None]:
    """The point's tally with a sample added, and the tally of the slot that this closed, if any."""
    slot = slot_of(now, interval)
    tally = tally or Tally(now, None, sample.quality, slot)
    closed = None
    if tally.slot != slot:
        closed, tally = tally, tally._replace(slot=slot, value=None, seconds=0.0)
    tally = tally._replace(time=now, sample=sample.value, quality=sample.quality)
    if sample.value is None:
        return tally, closed
    if point.kind == "counter":
        return _count(point, tally, closed, sample.value, max(interval, poll * 1.5))
    seconds = tally.seconds + poll.total_seconds()
    value = sample.value
    if point.kind == "measurement" and tally.value is not None:
        value = tally.value + (value - tally.value) * poll.total_seconds() / seconds
    return tally._replace(value=value, seconds=seconds), closed


def reading_of(name: str, tally: Tally, interval: timedelta, origin: Origin = Origin.POLLED) -> Reading:
    if tally.value is not None:
        return Reading(name, tally.slot, tally.value, Quality.GOOD, origin, min(tally.seconds / interval.seconds, 1))
    # A counter's one good total gives no increase yet.
    quality = Quality.MISSING if tally.quality == Quality.GOOD else tally.quality
    return Reading(name, tally.slot, None, quality, origin, 0.0)


def _count(
    point: Point, tally: Tally, closed: Tally | None, total: float, longest: timedelta
) -> tuple[Tally, Tally | None]:
    """Book a counter's increase, shared by time between the slot that closed and the open one."""
    before, since = tally.total, tally.counted
    increase = None if before is None else _increase(point, before, total)
    if before is not None and total < before and increase is None and not _is_reset(tally.fell_to, total):
        return tally._replace(fell_to=total), closed
    tally = tally._replace(total=total, counted=tally.time, fell_to=None)
    # After an outage, nobody knows in which slots the increase fell.
    if increase is None or since is None or not timedelta(0) < tally.time - since <= longest:
        return tally, closed
    rate = increase / (tally.time - since).total_seconds()
    if closed:
        closed = _book(closed, rate, tally.slot - since)
    return _book(tally, rate, tally.time - max(since, tally.slot)), closed


def _increase(point: Point, before: float, total: float) -> float | None:
    """None if the step is not consumption: a fall, or the leap from the 0 that a device shows as it starts."""
    if total >= before:
        return total - before if before or not total else None
    if "int" in point.type and total:
        turn = float(2 ** (16 * point.width) * abs(point.scale))
        if 0 < total - before + turn < _WRAP_ZONE * turn:
            return total - before + turn
    return None


def _is_reset(fell_to: float | None, total: float) -> bool:
    """A counter that fell was reset if it goes on counting from there. A glitch comes back."""
    return fell_to is not None and 0 < fell_to < total


def _book(tally: Tally, rate: float, duration: timedelta) -> Tally:
    if (seconds := duration.total_seconds()) <= 0:
        return tally
    return tally._replace(value=(tally.value or 0) + rate * seconds, seconds=tally.seconds + seconds)
