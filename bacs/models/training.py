"""Training a model: search, score on later data, refit, and decide whether the new version takes over."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from bacs.errors import BacsError, NotReadyError, listing
from bacs.models.history import History, training_history
from bacs.models.prediction import calibrated_half_width
from bacs.models.promotion import Verdict, judge
from bacs.models.version import Document, Later, Target, Training, Variable, Version, layers_of
from bacs.nets import forward
from bacs.nets.descent import Cases
from bacs.nets.linear import plain_ridge
from bacs.nets.metrics import score
from bacs.nets.network import Array
from bacs.nets.scaling import Equation, MinMax
from bacs.nets.spread import Workers
from bacs.site.schema import Site
from bacs.site.times import slot_of
from bacs.store import versions
from bacs.store.opening import Store

LATER_SHARE = 0.2


@dataclass(frozen=True)
class Order:
    model: str
    until: datetime | None = None
    seed: int = 0
    activate: bool = False


@dataclass(frozen=True)
class Trained:
    version: Version
    verdict: Verdict

    def __str__(self) -> str:
        state = "is now active" if self.verdict.wins else "was saved but not activated"
        return f"Version {self.version.number} of {self.version.model} {state}: {self.verdict.why}."


def train(store: Store, order: Order, now: datetime, workers: Workers) -> Trained:
    """Nothing is stored before the last step, so a training that fails or is killed changes nothing."""
    site = store.site
    history = training_history(store, order.model, order.until or slot_of(now, site.interval))
    names = _varying_inputs(history, order.model)
    cases = history.cases(names)
    split = round(len(cases.inputs) * (1 - LATER_SHARE))
    earlier, later = cases.take(slice(split)), cases.take(slice(split, None))

    blend = forward.choose(earlier, order.seed, workers.part(0, 0.7))
    later_errors = later.targets - blend.fit(earlier, workers.part(0.7, 0.8))(later.inputs)
    verdict = Verdict(True, "that was asked for")
    if not order.activate:
        verdict = judge(store, order.model, history, names, split, lambda own: blend.fit(own, workers.part(0.8, 0.9)))
    equation = Equation.of(blend.fit(cases, workers.part(0.9, 1)), *map(MinMax.of, cases))

    half_widths = calibrated_half_width(np.vstack([blend.errors, later_errors]))
    constants = [str(name) for name in history.inputs if name not in names]
    document = Document(
        inputs=[_variable(site, history, name) for name in names],
        constants=[_variable(site, history, name) for name in constants],
        targets=[
            Target(**dict(_variable(site, history, str(name))), half_width=half_width)
            for name, half_width in zip(history.targets, half_widths, strict=True)
        ],
        layers=layers_of(equation.network),
        training=Training(
            protocol="forward",
            seed=order.seed,
            start=history.times[0],
            end=history.times[-1] + site.interval,
            rows=len(history.times),
            later_start=history.times[split],
            later={
                str(name): _later(earlier, later, target, later_errors[:, target], blend.errors[:, target])
                for target, name in enumerate(history.targets)
            },
            notes=_notes(history, constants),
        ),
    )
    number = versions.add(store, order.model, document.model_dump_json(), now, verdict.why if verdict.wins else None)
    return Trained(Version(order.model, number, now, document), verdict)


def _varying_inputs(history: History, model: str) -> list[str]:
    if flat := [name for name in history.targets if history.targets[name].nunique() == 1]:
        raise NotReadyError(
            f"Target {listing(flat)} is constant over the whole history, so {model!r} has nothing to learn. "
            "Check the sensor and its address with `bacs read`."
        )
    if names := [str(name) for name in history.inputs if history.inputs[name].nunique() > 1]:
        return names
    raise BacsError(
        f"Every input of {model!r} is constant over the whole history: {listing(history.inputs)}. "
        "Check those points with `bacs read`, or add an input that varies."
    )


def _variable(site: Site, history: History, name: str) -> Variable:
    values = history.inputs[name] if name in history.inputs else history.targets[name]
    point = site.points.get(name)
    return Variable(name=name, unit=point and point.unit, calendar=not point, low=values.min(), high=values.max())


def _later(earlier: Cases, later: Cases, target: int, errors: Array, earlier_errors: Array) -> Later:
    measured = later.targets[:, target]
    return Later(
        model=score(measured, measured - errors),
        linear=score(measured, plain_ridge(earlier.inputs, earlier.targets[:, target])(later.inputs)[:, 0]),
        coverage=np.mean(np.abs(errors) <= calibrated_half_width(earlier_errors)),
    )


def _notes(history: History, constants: list[str]) -> list[str]:
    notes = [
        f"Input {name} is constant at {history.inputs[name].iloc[0]:g}, so it was left out. "
        "Check its sensor, or take it off the model's inputs."
        for name in constants
    ]
    if history.filled_rows:
        notes.append(f"{history.filled_rows} rows have a filled input, because too few have all inputs measured.")
    return notes
