"""Training a model: search, score on later data, refit, and decide whether the new version takes over."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from bacs.models import protocols
from bacs.models.evidence import Evidence, Samples
from bacs.models.history import History, training_history
from bacs.models.prediction import calibrated_half_width, possible
from bacs.models.promotion import Verdict, judge
from bacs.models.version import Document, Later, Target, Training, Variable, Version, layers_of
from bacs.nets.descent import Cases
from bacs.nets.linear import plain_ridge
from bacs.nets.metrics import score
from bacs.nets.network import Array
from bacs.nets.scaling import Equation, MinMax
from bacs.nets.spread import Workers
from bacs.site.schema import Protocol, Site
from bacs.site.times import EPOCH, slot_of
from bacs.store import versions
from bacs.store.opening import Store

LATER_SHARE = 0.2


@dataclass(frozen=True)
class Order:
    model: str
    since: datetime = EPOCH
    until: datetime | None = None
    protocol: Protocol | None = None  # the default is the site file's
    seed: int = 0
    activate: bool = False


@dataclass(frozen=True)
class Trained:
    version: Version
    verdict: Verdict

    @property
    def training(self) -> Training:
        assert self.version.document.training
        return self.version.document.training

    def __str__(self) -> str:
        state = "is now active" if self.verdict.wins else "was saved but not activated"
        notes = self.version.document.training.notes if self.version.document.training else []
        return " ".join([f"Version {self.version.number} of {self.version.model} {state}: {self.verdict.why}.", *notes])


def train(store: Store, order: Order, now: datetime, workers: Workers) -> Trained:
    """Nothing is stored before the last step, so a training that fails or is killed changes nothing."""
    site = store.site
    protocol = order.protocol or site.model(order.model).protocol
    history = training_history(store, order.model, order.since, order.until or slot_of(now, site.interval))
    cases = history.cases(history.varying)
    split = round(len(cases.inputs) * (1 - LATER_SHARE))
    earlier, later = cases.take(slice(split)), cases.take(slice(split, None))

    found = protocols.search(protocol, cases, split, order.seed, workers.part(0, 0.6))
    estimated = found.fit(earlier, workers.part(0.6, 0.65))(later.inputs)
    verdict = Verdict(True, "that was asked for")
    if not order.activate:
        verdict = judge(store, order.model, history, split, lambda own: found.fit(own, workers.part(0.65, 0.7)))
    equation = Equation.of(found.final(workers.part(0.7, 1)), *(MinMax.of(side, found.span) for side in cases))

    targets = [str(name) for name in history.targets]
    fitted, times = equation(cases.inputs), history.times
    half_widths = calibrated_half_width(np.vstack([found.later_errors, later.targets - estimated]))
    training = Training(
        protocol=protocol,
        seed=order.seed,
        start=times[0],
        end=times[-1] + site.interval,
        rows=len(times),
        stages={
            stage: {name: score(cases.targets[rows, n], fitted[rows, n]) for n, name in enumerate(targets)}
            for stage, rows in found.stages.items()
        },
        later_start=times[split],
        later={name: _later(earlier, later, n, estimated, found.later_errors) for n, name in enumerate(targets)},
        notes=_notes(history),
    )
    document = Document(
        inputs=[_variable(site, history, name) for name in history.varying],
        constants=[_variable(site, history, name) for name in history.constant],
        targets=[
            _target(site, _variable(site, history, name), half_width)
            for name, half_width in zip(targets, half_widths, strict=True)
        ],
        scaled_to=found.span,
        layers=layers_of(equation.network),
        training=training,
    )
    samples = {
        stage: Samples.of(times[rows], cases.targets[rows], fitted[rows]) for stage, rows in found.stages.items()
    }
    samples["later"] = Samples.of(times[split:], later.targets, estimated)
    evidence = Evidence(groups=found.groups, curve=found.curve, samples=samples)
    reason = verdict.why if verdict.wins else None
    number = versions.add(store, order.model, document.model_dump_json(), evidence.model_dump_json(), now, reason)
    return Trained(Version(order.model, number, now, document), verdict)


def _variable(site: Site, history: History, name: str) -> Variable:
    values = history.inputs[name] if name in history.inputs else history.targets[name]
    return Variable.of(site, name, values.min(), values.max())


def _target(site: Site, variable: Variable, half_width: float) -> Target:
    floor, ceiling = possible(site.points[variable.name], variable.low)
    return Target(**dict(variable), half_width=half_width, floor=floor, ceiling=ceiling)


def _later(earlier: Cases, later: Cases, target: int, estimated: Array, earlier_errors: Array) -> Later:
    measured = later.targets[:, target]
    inside = None
    if len(earlier_errors):
        inside = np.mean(np.abs(measured - estimated[:, target]) <= calibrated_half_width(earlier_errors)[target])
    return Later(
        model=score(measured, estimated[:, target]),
        linear=score(measured, plain_ridge(earlier.inputs, earlier.targets[:, target])(later.inputs)[:, 0]),
        coverage=inside,
    )


def _notes(history: History) -> list[str]:
    notes = [
        f"Input {name} is constant at {history.inputs[name].iloc[0]:g}, so it was left out. "
        "Check its sensor, or take it off the model's inputs."
        for name in history.constant
    ]
    if history.filled_rows:
        notes.append(f"{history.filled_rows} rows have a filled input, because too few have all inputs measured.")
    return notes
