"""Reducing polled samples to slots, one sample at a time."""

from datetime import datetime, timedelta

from bacs.site.points import Point
from bacs.site.times import slot_of
from bacs.store.records import Origin, Quality, Reading, Sample
from bacs.store.tallies import Tally

_WRAP_ZONE = 0.05  # a counter wraps from this share at the top of its range to this share at the bottom
_LEAP, _LEAP_SHARE = 100, 0.1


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
    trusted = tally._replace(total=total, counted=tally.time, doubted=None)
    if before is None or since is None:
        return trusted, closed
    increase = _increase(point, before, total)
    # After an outage, nobody knows in which slots the increase fell. And a device shows 0 as it starts.
    if increase is not None and (not timedelta(0) < tally.time - since <= longest or (total and not before)):
        return trusted, closed
    if increase is None or _is_leap(tally, before, increase):
        # A glitch comes back. A counter that was reset or exchanged counts on from where it went.
        doubted = tally.doubted
        goes_on = doubted is not None and 0 < doubted < total and not _is_leap(tally, doubted, total - doubted)
        return (trusted if goes_on else tally._replace(doubted=total)), closed
    rate = increase / (tally.time - since).total_seconds()
    if closed:
        closed = _book(closed, rate, tally.slot - since)
    trusted = trusted._replace(largest=max(tally.largest, increase))
    return _book(trusted, rate, tally.time - max(since, tally.slot)), closed


def _increase(point: Point, before: float, total: float) -> float | None:
    """None for a fall that is no wrap."""
    if total >= before:
        return total - before
    if "int" in point.type and total:
        turn = float(2 ** (16 * point.width) * abs(point.scale))
        if 0 < total - before + turn < _WRAP_ZONE * turn:
            return total - before + turn
    return None


def _is_leap(tally: Tally, before: float, increase: float) -> bool:
    """Far beyond any step so far, and a large part of all that the meter has ever counted."""
    return increase > _LEAP * tally.largest and increase > _LEAP_SHARE * before * (1 if tally.largest else _LEAP)


def _book(tally: Tally, rate: float, duration: timedelta) -> Tally:
    if (seconds := duration.total_seconds()) <= 0:
        return tally
    return tally._replace(value=(tally.value or 0) + rate * seconds, seconds=tally.seconds + seconds)
