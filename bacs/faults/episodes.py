"""All the sensor checks of one group. Freezes and spikes are left out of the search for offsets."""

from dataclasses import replace

import numpy as np

from bacs.faults.freezes import freezes
from bacs.faults.norms import Norms
from bacs.faults.offsets import offsets
from bacs.faults.spikes import spikes
from bacs.faults.symptoms import Episode, Roles
from bacs.imputation.standardising import StandardHistory


def episodes(norms: Norms, history: StandardHistory, roles: Roles) -> list[Episode]:
    found = freezes_and_spikes(norms, history, roles)
    cleaned = history.values.copy()
    for episode in found:
        cleaned[episode.start : episode.end, episode.columns] = np.nan
    return found + offsets(norms, replace(history, values=cleaned), roles)


def freezes_and_spikes(norms: Norms, history: StandardHistory, roles: Roles) -> list[Episode]:
    return [*freezes(norms, history, roles), *spikes(norms, history, roles)]
