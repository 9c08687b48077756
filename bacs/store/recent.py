"""The last days of some points, kept in memory from one slot to the next.

Plans look back a week in every slot, and reading that afresh would take longer than solving them. So only the last
hours, where late values and revisions come, are read again, for all the points at once. Four times a day all is read
afresh, which takes up older changes such as an import.
"""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from bacs.site.times import HOUR, slot_of
from bacs.store import readings
from bacs.store.opening import Store

_READ_AGAIN = 6 * HOUR
_KEPT_FOR = 6 * HOUR
_MOST_MISSING = 0.5  # of a history. An emptier one is quick to read, and may be waiting for an import


class RecentReadings:
    """Histories that end with one slot. It does not see what is stored after a point was first asked for."""

    def __init__(self, store: Store, slot: datetime) -> None:
        self.store = store
        self.slot = slot
        self._histories: dict[tuple[str, bool], np.ndarray] = {}
        self._earlier: dict[bool, dict[str, np.ndarray]] = {}  # the last slot's, until they are first needed

    def values(self, name: str, span: timedelta, trusted: bool = True) -> np.ndarray:
        """From `span` before the slot up to and including it. NaN where there is no value. It is read-only."""
        count = span // self.store.site.interval + 1
        if earlier := self._earlier.pop(trusted, None):
            self._continue(earlier, trusted)
        history = self._histories.get((name, trusted))
        if history is None or len(history) < count:
            history = readings.on_slots(self.store, [name], self._slots(count), trusted=trusted)[:, 0]
            self._keep(name, trusted, history)
        return history[-count:]

    def moved_on(self, store: Store, slot: datetime) -> "RecentReadings":
        """The histories for another slot. Only the very next one takes anything over."""
        later = RecentReadings(store, slot)
        is_next = store is self.store and slot == self.slot + store.site.interval
        if is_next and slot_of(slot, _KEPT_FOR) == slot_of(self.slot, _KEPT_FOR):
            later._earlier = {trusted: self._worth_keeping(trusted) for trusted in (True, False)}
        return later

    def _worth_keeping(self, trusted: bool) -> dict[str, np.ndarray]:
        return {
            name: history
            for (name, is_trusted), history in self._histories.items()
            if is_trusted == trusted and np.count_nonzero(np.isnan(history)) <= _MOST_MISSING * len(history)
        }

    def _continue(self, earlier: dict[str, np.ndarray], trusted: bool) -> None:
        interval = self.store.site.interval
        slots = self._slots(_READ_AGAIN // interval + 1)
        frame = readings.measured(self.store, list(earlier), slots[0], self.slot + interval, True, trusted)
        for (name, history), latest in zip(earlier.items(), frame.reindex(slots).to_numpy().T, strict=True):
            self._keep(name, trusted, np.concatenate([history[1 : 1 - len(slots)], latest]))

    def _keep(self, name: str, trusted: bool, history: np.ndarray) -> None:
        history.flags.writeable = False
        self._histories[name, trusted] = history

    def _slots(self, count: int) -> pd.DatetimeIndex:
        return pd.date_range(end=self.slot, periods=count, freq=self.store.site.interval)
