"""Setpoints that follow a band by linear ramps. Temperatures are in °C."""

from dataclasses import dataclass
from typing import NamedTuple

from bacs.physics.bands import Band


class Pair(NamedTuple):
    heating: float
    cooling: float


@dataclass(frozen=True)
class Policy:
    margin: float  # K inside each limit of the band
    deadband: float  # K between heating and cooling, at least
    ramp: float  # K/h

    def resting(self, band: Band) -> Pair:
        """Heat to just above the lower limit, and cool to just below the upper."""
        margin = max(min(self.margin, (band.high - band.low - self.deadband) / 2), 0)
        return Pair(band.low + margin, band.high - margin)

    def goal(self, band: Band, coming: Band, hours_until: float) -> Pair:
        """Start early enough to be inside the coming band when it takes effect."""
        now, then = self.resting(band), self.resting(coming)
        slack = self.ramp * hours_until
        return Pair(max(now.heating, then.heating - slack), min(now.cooling, then.cooling + slack))

    def toward(self, last: float, goal: float, hours: float) -> float:
        return clamp(goal, last - self.ramp * hours, last + self.ramp * hours)

    def step(self, last: Pair, goal: Pair, hours: float, band: Band) -> Pair:
        """One move along the ramp. The band and the deadband win over it."""
        heating = clamp(self.toward(last.heating, goal.heating, hours), band.low, band.high - self.deadband)
        cooling = clamp(self.toward(last.cooling, goal.cooling, hours), band.low + self.deadband, band.high)
        if cooling - heating >= self.deadband:
            return Pair(heating, cooling)
        # The one that is moving inward pushes the other along.
        if heating > last.heating:
            return Pair(heating, heating + self.deadband)
        return Pair(cooling - self.deadband, cooling)


def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
