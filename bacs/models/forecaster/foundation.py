"""Forecasts by Chronos-2, a pretrained foundation model, for a forecaster whose `foundation` key asks for them.

The model takes seconds to load and a gigabyte of memory, so the service never runs it in its own process. A job does,
and stores the result in `JOURNAL`, from which the API and the slot's work take it.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from bacs.errors import BacsError, NotReadyError, listing
from bacs.ml.arrays import Array
from bacs.ml.hourly_series import STALE_HOURS
from bacs.ml.series import at, known_mean
from bacs.models.forecaster.combination import to_slots
from bacs.models.forecaster.engine import HORIZON, SCHEDULE_FLAGS, ForecastData, is_billed
from bacs.models.forecaster.futures import known_futures
from bacs.site.schema import Foundation, Site
from bacs.site.times import DAY, HOUR, format_time
from bacs.store.journals import Journal, SlotRecord
from bacs.store.opening import Store

LONGEST_USE = 6 * HOUR  # of a stored result: the service makes one every three hours, and may miss one
CONTEXT_HOURS = 1024
SCORED_HOURS = 24  # of each stored result, for its weight in the blend
_SCORED_WINDOW = 7 * DAY  # older errors have faded
_HOURS = (HORIZON + LONGEST_USE) // HOUR
LEAST_HISTORY = 40 * HOUR  # with values: two days, less a few gaps
_QUANTILES = [0.05, 0.5, 0.95]
_DAY_OFF = "day off"  # a covariate's name, which no point can have
_MODEL_FILES = ["config.json", "*.safetensors"]  # never a pickle or code


class HourlyQuantiles(BaseModel, frozen=True):
    """Of each hour's mean. The lows and highs bound the 90% interval."""

    lows: list[float]
    medians: list[float]
    highs: list[float]


class FoundationForecast(SlotRecord, frozen=True):
    """`time` is the first slot that was not known, and the hours are counted from it."""

    targets: dict[str, HourlyQuantiles]
    foreseen: list[str]  # the inputs of whose future something was known
    built_in: dict[str, list[float]] = Field({}, description="The forecast of the scored hours without Chronos-2")


JOURNAL = Journal("foundation_forecasts", FoundationForecast)


def stored(store: Store, model: str, start: datetime) -> FoundationForecast | None:
    """The newest that can serve a forecast from `start`."""
    return JOURNAL.last(store, model, start - LONGEST_USE, start + store.site.interval)


def stored_before(store: Store, model: str, start: datetime) -> list[FoundationForecast]:
    """Those whose errors bear on a forecast from `start`."""
    return JOURNAL.between(store, model, start - _SCORED_WINDOW, start)


def run(store: Store, model: str, start: datetime, recorded: bool = False) -> FoundationForecast:
    """Run Chronos-2 in this process. With `recorded`, it takes the inputs as they turned out."""
    site = store.site
    declared = site.models[model]
    inputs_end = start + HORIZON if recorded else start
    data = ForecastData.load(
        store, declared.inputs, declared.targets, start - CONTEXT_HOURS * HOUR, inputs_end, targets_end=start
    )
    slots = pd.date_range(start, start + _HOURS * HOUR, freq=site.interval, inclusive="left", unit="us")
    futures = known_futures(store, data, [name for name in declared.inputs if name in site.points], slots)
    known = {name: futures.values[name] for name in futures.foreseen}
    return FoundationForecast(time=start, targets=predict(data, model, data.row(start), known), foreseen=list(known))


def predict(data: ForecastData, model: str, origin: int, known: Mapping[str, Array]) -> dict[str, HourlyQuantiles]:
    """For each target that is measured slot by slot. `known` holds the future of some inputs, by step.

    The targets are forecast together, so each informs the others. The model has no calendar, and is told the days off.
    """
    site, slots_per_hour = data.site, data.slots_per_hour
    declared = site.models[model]
    assert declared.foundation
    hour, first_slot = divmod(origin, slots_per_hour)

    context = np.s_[max(hour - CONTEXT_HOURS, 0) : hour]
    pasts = {
        name: data.hourly([name], first_slot)[context, 0] for name in declared.targets if not is_billed(site, name)
    }
    if not pasts:
        return {}
    _check_history(pasts, data.values.index[origin])

    # A version's data lack the inputs that were constant in its training.
    inputs = [name for name in declared.inputs if name in data.values]
    flags = [name for name in inputs if name in SCHEDULE_FLAGS and name not in site.points]
    points = [name for name in inputs if name in site.points]
    _, _, is_day_off = data.calendar.T
    candidates = {name: data.hourly([name], first_slot)[context, 0] for name in (*points, *flags)}
    candidates[_DAY_OFF] = is_day_off[first_slot::slots_per_hour][context]
    covariates = {name: past for name, past in candidates.items() if len(np.unique(past[~np.isnan(past)])) > 1}

    steps = np.arange(_HOURS * slots_per_hour)
    futures = {name: at(values, steps) for name, values in known.items()}
    futures |= {name: at(data.values[name].to_numpy(), origin + steps) for name in flags}
    futures[_DAY_OFF] = at(is_day_off, origin + steps)
    question = {
        "target": np.array(list(pasts.values())),
        "past_covariates": covariates,
        "future_covariates": {
            name: known_mean(values.reshape(_HOURS, -1).T) for name, values in futures.items() if name in covariates
        },
    }
    pipeline = _pipeline(_model_folder(site, declared.foundation))
    (quantiles,), _ = pipeline.predict_quantiles([question], _HOURS, _QUANTILES)
    results = {}
    for name, of_target in zip(pasts, np.asarray(quantiles, float), strict=True):
        lows, medians, highs = np.sort(of_target, axis=1).T.tolist()
        results[name] = HourlyQuantiles(lows=lows, medians=medians, highs=highs)
    return results


def _check_history(pasts: Mapping[str, Array], start: datetime) -> None:
    lacking = [
        name
        for name, past in pasts.items()
        if np.count_nonzero(~np.isnan(past)) < LEAST_HISTORY // HOUR or np.isnan(past[-STALE_HOURS:]).all()
    ]
    if lacking:
        raise NotReadyError(
            f"No forecast by Chronos-2 from {format_time(start)}: {listing(lacking)} needs two days of trusted values, "
            "and one in the six hours before."
        )


def by_slot(hourly: Sequence[float], skipped_slots: int, steps: int, slots_per_hour: int) -> Array:
    """Hourly means as a smooth line, for so many steps after the first slots."""
    # The line starts in the slot before the first, at the value that the trend of the first two hours implies.
    hours_back = (slots_per_hour + 1) / (2 * slots_per_hour)  # from the middle of the first hour
    start = hourly[0] - hours_back * (hourly[1] - hourly[0])
    changes = np.array(hourly)[None, :, None] - start
    return np.asarray(start + to_slots(changes, slots_per_hour)[0, skipped_slots : skipped_slots + steps, 0])


def _model_folder(site: Site, foundation: Foundation) -> Path:
    try:
        import chronos  # noqa: F401
        from huggingface_hub import snapshot_download
    except ImportError:
        raise BacsError("Chronos-2 is not installed. Install bacs-control with the `foundation` extra.") from None
    if foundation.folder:
        return site.path.parent / foundation.folder
    # A copy that was downloaded before is used without asking the hub, so the model never changes unasked.
    for is_local in (True, False):
        try:
            folder = Path(
                snapshot_download(str(foundation.hub), allow_patterns=_MODEL_FILES, local_files_only=is_local)
            )
        except Exception as error:  # the hub's client passes on the errors of several libraries
            cause = _first_line(error)
            continue
        if all(any(folder.glob(pattern)) for pattern in _MODEL_FILES):
            return folder
        cause = "it has no weights in the safetensors format"
    raise BacsError(f"{foundation.hub} cannot be fetched from the model hub: {cause}. Check the name and the network.")


@cache
def _pipeline(folder: Path) -> Any:
    import torch
    from chronos import Chronos2Pipeline
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    torch.set_num_threads(1)  # the other cores are for polling and the API
    try:
        return Chronos2Pipeline.from_pretrained(folder, local_files_only=True, use_safetensors=True)
    except Exception as error:  # a wrong or damaged file can raise anything
        raise BacsError(
            f"{folder} holds no Chronos-2 model: {_first_line(error)}. It needs config.json and model.safetensors."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
