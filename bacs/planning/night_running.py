"""The hours in which a zone's fans run only if the plan asks for heating or cooling.

A BMS mostly runs them by its own timetable, from some hours before opening. Heat that is stored then costs no
extra fan energy. Earlier in the night the plant cycles on for that heat alone.
"""

import numpy as np

from bacs.ml.arrays import Array

_WARM_UP_HOURS = (3, 8)  # before opening: at the first the fans are taken to run anyway, and at the second never


def night_share(is_closed: np.ndarray, step_hours: float) -> Array:
    """For each slot: 0 while the zone is open or about to open, rising to 1 long before that.

    It changes only by the hour, since the MPC starts a block wherever a weight changes.
    """
    slots = np.arange(len(is_closed))
    next_open = np.minimum.accumulate(np.where(is_closed, np.inf, slots)[::-1])[::-1]
    hours_until_open = np.ceil((next_open - slots) * step_hours)
    return np.asarray(np.interp(hours_until_open, _WARM_UP_HOURS, (0, 1)))
