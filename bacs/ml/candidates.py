"""The candidate models that `stacking` blends. Inputs and target are standardised to mean 0 and deviation 1.

Buildings differ in which relation still holds next month. With N(x) = W2·tanh(W1·x + B1), the candidates are

    line                     y = w·x + b                           extrapolates
    line and curves          y = w·x + Σ fⱼ(xⱼ) + b                bends, in one input at a time
    sparse line              y = w·x + b                           only the strongest inputs, whose effects last best
    sparse curves            y = Σ fⱼ(xⱼ) + b                      the same, with bends
    nets                     y = N(x) + b                          interactions; levels off beyond the training range
    line and nets            y = w·x + N(x) + b                    interactions; extrapolates
    timetable and nets       y = Σ fⱼ(xⱼ) + g(xₐ, xᵦ) + N(x) + b   a table such as hour by weekday

A few weeks of history hold few independent days, so many inputs match the target by chance. Every candidate therefore
uses few inputs, and is robust to outliers. Every `fit` returns a network with one hidden tanh layer, so that a
weighted sum of candidates is again such a network.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bacs.ml import bases
from bacs.ml.arrays import Array, Indices
from bacs.ml.bases import Basis
from bacs.ml.ensemble import weighted_sum
from bacs.ml.levenberg_marquardt import LevenbergMarquardt
from bacs.ml.metrics import rms
from bacs.ml.network import Network
from bacs.ml.optimisation import Dataset, StopRules, train
from bacs.ml.regression import ridge, robust_lasso

# Penalties of the square-root lasso: a feature enters when its covariance with the errors, in RMSEs, is higher.
_LINE_PENALTY = 0.07
_CURVE_PENALTY = 0.04
_LINE_AMONG_CURVES_PENALTY = 0.05  # lower than that of the sigmoids that could mimic a line, but not extrapolate it
_SPARSE_LINE_PENALTY = 0.2
_SPARSE_CURVES_FACTOR = 5  # on the penalties of the lines and curves
_CHOSEN_INPUT_PENALTY = 0.03  # for the line under a network, whose inputs have been chosen already
_TIMETABLE_PENALTY = 1e-4  # of ridge regression, relative to the MSE
_SIGMOIDS_EACH = 6

_TRAINING_ROUNDS = 3  # of a network. The outliers and the weight decay are reassessed before each
_ERROR_CLIP = 2.5  # in mean absolute errors; a larger error pulls a network no harder
_FIRST_DAMPING = 10
_FIRST_OUTPUT_WEIGHT = 0.3  # their standard deviation
_MAIN_INPUT_SCALE = 1.5  # of a network's most important input
_RELEVANCE_EXPONENT = 0.25  # an input with a sixteenth of that one's importance gets half its scale
_MEMBER_EXPONENT = 4  # a network's share of its ensemble is proportional to RMSE⁻⁴, since some draw poor inputs
_TINY = 1e-9  # keeps a perfect fit from dividing by zero


@dataclass(frozen=True, eq=False)
class FittingRows:
    """The rows to fit, and the regressions on them that the candidates share."""

    inputs: Array
    target: Array

    def errors(self, network: Network) -> Array:
        return self.target - network(self.inputs)[:, 0]

    @cached_property
    def line(self) -> Network:
        return self._lasso(self._lines, self.target, np.full(len(self._lines), _LINE_PENALTY))

    @cached_property
    def sparse_line(self) -> Network:
        return self._lasso(self._lines, self.target, np.full(len(self._lines), _SPARSE_LINE_PENALTY), adaptive=True)

    @cached_property
    def sparse_curves(self) -> Network:
        return self._curves(self.target, adaptive=True, penalty_factor=_SPARSE_CURVES_FACTOR)

    def line_in(self, columns: Indices) -> Network:
        basis = Basis(self._lines.neurons, self._lines.mixing[:, columns])
        return self._lasso(basis, self.target, np.full(len(columns), _CHOSEN_INPUT_PENALTY))

    @cached_property
    def line_and_curves(self) -> Network:
        """The line is fitted first, so that it takes every trend and extrapolates it."""
        return weighted_sum([self.line, self._curves(self.errors(self.line), adaptive=False)], [1, 1])

    @cached_property
    def timetable(self) -> Network:
        residuals = self.errors(self._additive)
        basis = bases.timetable(self.inputs, residuals)
        table = basis.network(ridge(basis(self.inputs), residuals, _TIMETABLE_PENALTY))
        return weighted_sum([self._additive, table], [1, 1])

    @cached_property
    def importance(self) -> Array:
        """For each input, its share of the variance of the additive model's parts."""
        hidden, output = self._additive.layers
        reads_input = hidden[:, :-1] != 0  # by neuron and input; each neuron reads one
        parts = Basis(hidden, reads_input * output[0, :-1, None])(self.inputs)
        variances = parts.var(axis=0) + _TINY
        return np.asarray(variances / variances.sum())

    @cached_property
    def _additive(self) -> Network:
        """A generalised additive model, in which lines and curves compete."""
        return self._curves(self.target, adaptive=True)

    @cached_property
    def _lines(self) -> Basis:
        return bases.lines(self.inputs, self.target)

    @cached_property
    def _lines_and_curves(self) -> Basis:
        return self._lines + bases.curves(self.inputs, _SIGMOIDS_EACH)

    def _curves(self, target: Array, adaptive: bool, penalty_factor: float = 1) -> Network:
        penalties = np.full(len(self._lines_and_curves), _CURVE_PENALTY)
        penalties[: len(self._lines)] = _LINE_AMONG_CURVES_PENALTY
        return self._lasso(self._lines_and_curves, target, penalty_factor * penalties, adaptive)

    def _lasso(self, basis: Basis, target: Array, penalties: Array, adaptive: bool = False) -> Network:
        return basis.network(robust_lasso(basis(self.inputs), target, penalties, adaptive))


@dataclass(frozen=True)
class RegressionCandidate:
    label: str  # in the training report
    regression: Callable[[FittingRows], Network]

    def fit(self, sample: FittingRows, rng: np.random.Generator, repeats: int) -> Network:
        return self.regression(sample)


@dataclass(frozen=True)
class NetworksCandidate:
    """An ensemble of small networks. Each draws a few inputs, the more important ones more often.

    A minor input is scaled down, so that weight decay holds its weights lower, as in automatic relevance determination.
    Otherwise a network leans on it by chance, and goes wrong when that input moves to a new level.
    """

    label: str
    base: Callable[[FittingRows, Indices], Network] | None  # of the drawn inputs; the network learns its errors
    inputs: int
    neurons: int
    decay: float  # for each row, relative to the RMSE
    epochs: int
    members: int = 1

    def fit(self, sample: FittingRows, rng: np.random.Generator, repeats: int) -> Network:
        networks = [self._fit_member(sample, rng) for _ in range(self.members * repeats)]
        merit = np.array([rms(sample.errors(network)) + _TINY for network in networks]) ** -_MEMBER_EXPONENT
        return weighted_sum(networks, merit / merit.sum())

    def _fit_member(self, sample: FittingRows, rng: np.random.Generator) -> Network:
        width = sample.inputs.shape[1]
        columns = rng.choice(width, min(self.inputs, width), replace=False, p=sample.importance)
        base = self.base(sample, columns) if self.base else None
        target = sample.errors(base) if base else sample.target
        scale = float(rms(target)) + _TINY
        importance = sample.importance[columns]
        input_scales = _MAIN_INPUT_SCALE * (importance / importance.max()) ** _RELEVANCE_EXPONENT
        small_hidden, output = self._train(sample.inputs[:, columns] * input_scales, target / scale, rng).layers

        hidden = np.zeros((self.neurons, width + 1))
        hidden[:, [*columns, -1]] = small_hidden * np.append(input_scales, 1)
        network = Network((hidden, scale * output), ("tanh",))
        return weighted_sum([base, network], [1, 1]) if base else network

    def _train(self, inputs: Array, target: Array, rng: np.random.Generator) -> Network:
        """Levenberg-Marquardt with weight decay. Clipping each round's errors amounts to a Huber loss."""
        width = inputs.shape[1]
        # Gentle slopes at the start, where Nguyen-Widrow's would be steep, lead to a smooth function.
        hidden = np.column_stack([rng.normal(0, width**-0.5, (self.neurons, width)), np.linspace(-1, 1, self.neurons)])
        network = Network((hidden, rng.normal(0, _FIRST_OUTPUT_WEIGHT, (1, self.neurons + 1))), ("tanh",))
        fitted: Array = np.zeros(len(target))
        for _ in range(_TRAINING_ROUNDS):
            errors = target - fitted
            limit = _ERROR_CLIP * np.abs(errors).mean()
            clipped = Dataset(inputs, (fitted + errors.clip(-limit, limit))[:, None])
            decay = self.decay * len(target) * float(rms(errors)) + _TINY
            trainer = LevenbergMarquardt(decay, mu=_FIRST_DAMPING)
            network = train(network, clipped, trainer, StopRules(self.epochs // _TRAINING_ROUNDS)).network
            fitted = network(inputs)[:, 0]
        return network


Candidate = RegressionCandidate | NetworksCandidate

CANDIDATES: tuple[Candidate, ...] = (
    RegressionCandidate("line", lambda sample: sample.line),
    RegressionCandidate("line and curves", lambda sample: sample.line_and_curves),
    RegressionCandidate("sparse line", lambda sample: sample.sparse_line),
    RegressionCandidate("sparse curves", lambda sample: sample.sparse_curves),
    NetworksCandidate("nets", None, inputs=4, neurons=8, decay=0.001, epochs=24, members=2),
    NetworksCandidate("line and nets", FittingRows.line_in, inputs=6, neurons=10, decay=0.002, epochs=24),
    NetworksCandidate(
        "timetable and nets", lambda sample, _: sample.timetable, inputs=6, neurons=8, decay=0.005, epochs=12
    ),
)
