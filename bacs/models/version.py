"""A version of a model, and the JSON document that it is stored as. docs/model-files.md describes the format.

The field names here are those of stored and exported documents, so they must not change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property, lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from bacs.errors import NotReadyError, listing
from bacs.ml.arrays import Array
from bacs.ml.direct_forecast import DirectForecaster
from bacs.ml.metrics import Metrics
from bacs.ml.network import Activation, Network
from bacs.ml.scaling import SYMMETRIC, MinMax, ScaledNetwork, Span
from bacs.ml.trees import Trees
from bacs.site.schema import Site
from bacs.site.times import EPOCH
from bacs.site.units import same_unit
from bacs.store import versions
from bacs.store.opening import Store
from bacs.store.trials import Trial


class StrictModel(BaseModel):
    """Immutable, with no unknown field and no NaN or infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Variable(StrictModel):
    name: str
    unit: str | None = None
    calendar: bool = Field(False, description="True for a built-in calendar input")
    low: float = Field(description="The lowest value in training")
    high: float = Field(description="The highest value in training")

    @staticmethod
    def of(site: Site, name: str, low: float, high: float) -> "Variable":
        point = site.points.get(name)
        return Variable(name=name, unit=point and point.unit, calendar=not point, low=low, high=high)


class Target(Variable):
    half_width: float = Field(0, ge=0, description="Of the 90% interval, for measured inputs inside the training range")
    floor: float | None = Field(None, description="No estimate goes below this")
    ceiling: float | None = Field(None, description="No estimate goes above this")


class Layer(StrictModel):
    weights: list[list[float]] = Field(description="A row for each neuron")
    biases: list[float]
    activation: Activation | Literal["linear"]


class HoldoutScores(StrictModel):
    """A target's scores on the last fifth of the history, from a fit to the rest. `linear` is ridge regression."""

    model: Metrics
    linear: Metrics
    coverage: float | None = Field(description="The share inside a 90% interval calibrated on earlier rows alone")


class Training(StrictModel):
    protocol: str
    seed: int
    start: AwareDatetime
    end: AwareDatetime
    rows: int
    stages: dict[str, dict[str, Metrics]] = Field(
        description="For a published protocol's own split: by stage and target"
    )
    later_start: AwareDatetime
    later: dict[str, HoldoutScores] = Field(description="For a forecaster, those of the estimator inside it")
    trial: Trial | None = Field(None, description="Null if it was not compared with an active version")
    notes: list[str] = []


Knowledge = Literal["inputs", "weather", "nothing"]  # which inputs' future is known when a forecast is made
Resolution = Literal["slot", "hour", "day"]
HalfWidths = dict[Knowledge, dict[Resolution, list[list[float]]]]


class StoredTrees(StrictModel):
    """Gradient-boosted trees, with a row for each tree."""

    columns: list[list[int]]
    thresholds: list[list[float]]
    leaves: list[list[float]]


class ForecastStage(StrictModel):
    """The forecaster of one point: linear weights for each anchor step and, for a target, trees that correct them."""

    drivers: list[str] = Field(description="The inputs whose future it uses")
    centres: list[list[float]] = Field(description="The features' means")
    weights: list[list[float]]
    unaided: list[list[float]] = Field(description="The weights of a forecast from the point's own history alone")
    trees: StoredTrees | None = None

    @classmethod
    def of(cls, drivers: list[str], forecaster: DirectForecaster) -> Self:
        stored_trees = None
        if trees := forecaster.trees:
            stored_trees = StoredTrees(
                columns=trees.columns.tolist(), thresholds=trees.thresholds.tolist(), leaves=trees.leaves.tolist()
            )
        return cls(
            drivers=drivers,
            centres=forecaster.feature_means.tolist(),
            weights=forecaster.weights.tolist(),
            unaided=forecaster.univariate_weights.tolist(),
            trees=stored_trees,
        )

    @property
    def forecaster(self) -> DirectForecaster:
        trees = None
        if self.trees:
            trees = Trees(np.array(self.trees.columns), np.array(self.trees.thresholds), np.array(self.trees.leaves))
        return DirectForecaster(np.array(self.centres), np.array(self.weights), np.array(self.unaided), trees)


class DayAhead(StrictModel):
    """RMSE over the first 24 hours, on later data, with nothing known of the future."""

    rmse: float
    yesterday_rmse: float


class Forecasting(StrictModel):
    """What a forecaster adds to its estimator."""

    stages: dict[str, ForecastStage] = Field(description="By point, in the order in which they run")
    half_widths: HalfWidths = Field({}, description="By target and step, as multiples of the daily volatility")
    unrest: list[float] = Field([], description="Each target's daily volatility: its mean change from day to day")
    day_ahead: dict[str, DayAhead] = {}

    def widths(self, knowledge: Knowledge, resolution: Resolution = "slot") -> Array:
        """The calibrated half-widths, by step and target."""
        return np.transpose(self.half_widths[knowledge][resolution])


class ModelArtifact(StrictModel):
    """All that is needed to evaluate a version: its network, its scaling ranges and its intervals."""

    format: Literal[1] = 1
    inputs: list[Variable]
    constants: list[Variable] = Field([], description="Declared inputs that never varied, and were left out")
    targets: list[Target]
    scaled_to: Span = SYMMETRIC
    layers: list[Layer]
    adaptive_intervals: bool = Field(False, description="The intervals follow the latest errors, where known")
    forecast: Forecasting | None = None
    training: Training | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = len(self.inputs)
        for number, layer in enumerate(self.layers, 1):
            if {len(row) for row in layer.weights} != {width} or len(layer.weights) != len(layer.biases):
                raise ValueError(
                    f"W{number} needs {width} columns, and a row for each of its {len(layer.biases)} biases"
                )
            if (layer.activation == "linear") != (number == len(self.layers)):
                raise ValueError("the last layer, and no other, must be linear")
            width = len(layer.biases)
        if not (self.inputs and self.layers) or width != len(self.targets):
            raise ValueError(f"the last layer has {width} neurons for {len(self.targets)} targets")
        if flat := [variable.name for variable in (*self.inputs, *self.targets) if variable.low >= variable.high]:
            raise ValueError(f"the range of {listing(flat)} is empty. Leave a constant input out")
        if self.scaled_to[0] >= self.scaled_to[1] or len(set(self.input_names)) < len(self.inputs):
            raise ValueError("`scaled_to` must rise, and each input must have a name of its own")
        return self

    @property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    @property
    def point_inputs(self) -> list[str]:
        """The names of the inputs that are points, not calendar inputs."""
        return [variable.name for variable in self.inputs if not variable.calendar]

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @property
    def hidden_neurons(self) -> list[int]:
        return [len(layer.biases) for layer in self.layers[:-1]]

    @property
    def seen_until(self) -> datetime:
        """The end of the training data."""
        return self.training.end if self.training else EPOCH

    @property
    def expected_rmse(self) -> dict[str, float]:
        """By target, on later data: of a forecaster's day-ahead forecasts, or of an estimator's estimates."""
        if self.forecast:
            return {name: scores.rmse for name, scores in self.forecast.day_ahead.items()}
        return {name: scores.model.rmse for name, scores in self.training.later.items()} if self.training else {}

    @cached_property
    def equation(self) -> ScaledNetwork:
        return ScaledNetwork(self._scaling(self.inputs), network_of(self.layers), self._scaling(self.targets))

    def _scaling(self, variables: Sequence[Variable]) -> MinMax:
        lows = np.array([variable.low for variable in variables])
        highs = np.array([variable.high for variable in variables])
        return MinMax(lows, highs, self.scaled_to)

    def misfit(self, site: Site, model: str) -> str | None:
        """Why the site file no longer suits this version, if it does not."""
        declared = site.models[model]
        if (declared.kind == "forecaster") != bool(self.forecast):
            return f"it is not {'an estimator' if self.forecast else 'a forecaster'}"
        if self.target_names != declared.targets:
            return f"it estimates {listing(self.target_names)}, not the declared targets"
        if extra := [name for name in self.input_names if name not in declared.inputs]:
            return f"it needs {listing(extra)}, not among the declared inputs"
        for variable in (*self.inputs, *self.targets):
            point = site.points.get(variable.name)
            if variable.calendar != (point is None):
                return f"{variable.name} was {'a calendar input' if point else 'a point'} when it was trained"
            if point and variable.unit and not same_unit(variable.unit, point.unit or ""):
                return f"it takes {variable.name} in {variable.unit}"
        return None


def network_of(layers: Sequence[Layer]) -> Network:
    matrices = tuple(np.column_stack([layer.weights, layer.biases]) for layer in layers)
    return Network(matrices, tuple(layer.activation for layer in layers if layer.activation != "linear"))


def layers_of(network: Network) -> list[Layer]:
    activations: list[Activation | Literal["linear"]] = [*network.activations, "linear"]
    return [
        Layer(weights=layer[:, :-1].tolist(), biases=layer[:, -1].tolist(), activation=activation)
        for layer, activation in zip(network.layers, activations, strict=True)
    ]


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    created: datetime
    document: ModelArtifact


def load_version(store: Store, model: str, number: int) -> Version:
    stored = versions.get(store, model, number)
    return Version(model, number, stored.created, ModelArtifact.model_validate_json(stored.document))


@cache
def _cached_loader(model: str) -> Callable[[Store, str, int], Version]:
    """A version never changes. Only the last one used is kept in memory for each model, since they are large."""
    return lru_cache(1)(load_version)


def usable_version(store: Store, model: str, number: int) -> Version:
    store.site.model(model)
    version = _cached_loader(model)(store, model, number)
    if misfit := version.document.misfit(store.site, model):
        raise NotReadyError(
            f"Version {number} of {model!r} does not suit the site file: {misfit}. {_how_to_train(model)}"
        )
    return version


def active_version(store: Store, model: str) -> Version:
    store.site.model(model)
    if (number := versions.active_number(store, model)) is None:
        if saved := versions.created(store, model):
            raise NotReadyError(
                f"No version of {model!r} is active. Activate one, as in `bacs versions activate {model} {max(saved)}`."
            )
        raise NotReadyError(f"Model {model!r} has no version yet. {_how_to_train(model)}")
    return usable_version(store, model, number)


def _how_to_train(model: str) -> str:
    return f"Train it with `bacs train {model}`, or POST to /api/v1/models/{model}/train."
