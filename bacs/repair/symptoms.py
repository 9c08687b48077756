"""From departures of single slots to episodes, each with the one point, or the points, to blame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bacs.nets.network import Array
from bacs.repair.autoencoder import Mask, Windows
from bacs.repair.norms import Norms, run_lengths

SMALLEST_OFFSET = 1.0  # K. Offsets are looked for in temperatures, from the size at which they matter.


@dataclass(frozen=True)
class Episode:
    """In rows of the history."""

    kind: Literal["frozen", "spike", "offset"]
    columns: tuple[int, ...]
    start: int
    found: int  # the row with which it became known
    end: int  # the history's length, if it has not ended
    size: float = 0.0  # in standard units


def episodes(norms: Norms, windows: Windows, judged: Mask, smallest_offsets: Array) -> list[Episode]:
    """`judged` marks the points that may be blamed. An offset smaller than a point's smallest is let pass."""
    found = [*_frozen(norms, windows, judged), *_spikes(norms, windows, judged)]
    # Values that are known to be wrong must not make the others look wrong.
    values = windows.values.copy()
    for episode in found:
        values[episode.start : episode.end, episode.columns] = np.nan
    smallest = np.where(judged, smallest_offsets, np.inf)
    # One wrong sensor makes others look wrong. So the clearest is blamed, and the rest are judged again without it.
    while offsets := list(_offsets(norms, replace(windows, values=values), smallest)):
        (column,) = max(offsets, key=lambda episode: abs(episode.size) / norms.level[episode.columns[0]]).columns
        for episode in (episode for episode in offsets if episode.columns == (column,)):
            found.append(episode)
            values[episode.start : episode.end, column] = np.nan
        smallest[column] = np.inf
    return found


def stretches(flags: np.ndarray) -> list[tuple[int, int]]:
    """The start and end of each run of true flags."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], flags, [0]]))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _frozen(norms: Norms, windows: Windows, judged: Mask) -> Iterator[Episode]:
    """Points that froze within a slot of each other make one episode."""
    flags, runs = norms.frozen(windows) & judged, run_lengths(windows.values)
    alone: dict[tuple[int, int], Episode] = {}
    for column in np.flatnonzero(flags.any(axis=0)).tolist():
        for row, _ in stretches(flags[:, column]):
            first = row - int(runs[row, column]) + 1
            end = row + next(iter(np.flatnonzero(np.diff(runs[row:, column]) <= 0).tolist()), len(runs) - row - 1) + 1
            # The first of the equal values was still true.
            alone.setdefault((first, column), Episode("frozen", (column,), first + 1, row, end))
    merged: list[Episode] = []
    for _, own in sorted(alone.items()):
        if merged and own.start - (last := merged[-1]).start <= 1 and abs(own.end - last.end) <= 1:
            merged[-1] = replace(
                last, columns=tuple(sorted(last.columns + own.columns)), found=min(last.found, own.found)
            )
        else:
            merged.append(own)
    yield from merged


def _spikes(norms: Norms, windows: Windows, judged: Mask) -> Iterator[Episode]:
    for row, column in np.argwhere(norms.spiked(windows) & judged).tolist():
        size = windows.values[row, column] - windows.values[[row - 1, row + 1], column].mean()
        yield Episode("spike", (column,), row, row + 1, row + 1, float(size))


def _guilty(errors: Array, limits: Array, weights: Array, column: int) -> np.ndarray:
    """Where a point is beyond its limit, and no point that is further beyond its own accounts for that."""
    errors, points = np.nan_to_num(errors), len(limits)
    ratios, own = np.abs(errors) / limits, errors[:, [column]]
    passed_on = -errors * (weights[:points, column] + weights[points : 2 * points, column] / 2)
    excused = (ratios > ratios[:, [column]]) & (passed_on * own > 0.25 * own**2)
    return np.asarray((ratios[:, column] > 1) & ~excused.any(axis=1))


def _offsets(norms: Norms, windows: Windows, smallest: Array) -> Iterator[Episode]:
    offsets, steps, half_day = norms.offsets(windows), norms.steps(windows), windows.day // 2
    for column in np.flatnonzero(np.isfinite(smallest)).tolist():
        own, end = offsets[:, column], 0
        drifted = _guilty(offsets, norms.level, norms.level_weights, column) & (np.abs(own) > smallest[column])
        onsets = [
            (start + half_day // 2, start - half_day, own[start])
            for start, stop in stretches(drifted)
            if stop - start > half_day // 2
        ]
        # A jump that no other point shares is believed on less evidence: that it is still there half a day later.
        sudden = _guilty(steps, norms.step, norms.step_weights, column) & (np.abs(steps[:, column]) > smallest[column])
        for row, _ in stretches(sudden):
            if (
                row + half_day < len(own)
                and (own[row + half_day] - own[row - 1]) / steps[row, column] > 0.5
                and own[row + half_day] / steps[row, column] > 0.3
            ):
                onsets.append((row + half_day, row, steps[row, column]))
        for found, start, size in sorted(onsets):
            if found >= end:
                # It lasts until the point agrees with the others again. A slot without a verdict ends nothing.
                agrees = own[found:] / size < 0.3
                start, end = max(start, end), found + int(np.argmax(agrees)) if agrees.any() else len(own)
                yield Episode(
                    "offset", (column,), start, found, max(end, found + 1), float(np.nanmedian(own[found : end + 1]))
                )
