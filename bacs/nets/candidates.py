"""The models that the forward protocol blends. Each is a network of Eq. 15's form, fitted to standard units.

Buildings differ in what carries over to next month: a straight line, a few inputs, curves that level off
beyond the data, or interactions. And some drift, so that only the recent past is a guide.
"""

from dataclasses import dataclass

import numpy as np

from bacs.nets.descent import Cases, Stops, train
from bacs.nets.ensemble import as_tanh, weighted_sum
from bacs.nets.levenberg import LevenbergMarquardt
from bacs.nets.linear import boost, ridge
from bacs.nets.network import Array, Network, nguyen_widrow

_RECENT_HALF_LIFE = 0.06  # as a share of the history
_RIDGE_PENALTY = 1e-3
_STEPS_PER_INPUT = 6


@dataclass(frozen=True)
class Line:
    """Ridge regression, or with `boosts`, a line in the few inputs that matter most."""

    recent: bool
    boosts: int = 0

    def __str__(self) -> str:
        return (f"line, {self.boosts} boosts" if self.boosts else "ridge") + ", recent" * self.recent

    def fit(self, inputs: Array, target: Array, rng: np.random.Generator) -> Network:
        weights = _row_weights(len(target), self.recent)
        if self.boosts:
            return as_tanh(boost(inputs, target, weights, self.boosts), inputs)
        return as_tanh(ridge(inputs, target, weights, _RIDGE_PENALTY), inputs)


@dataclass(frozen=True)
class Curves:
    """A curve for each input, boosted from tanh steps between its quantiles."""

    recent: bool
    boosts: int

    def __str__(self) -> str:
        return f"curves, {self.boosts} boosts" + ", recent" * self.recent

    def fit(self, inputs: Array, target: Array, rng: np.random.Generator) -> Network:
        hidden = np.vstack([_steps(inputs, column) for column in range(inputs.shape[1])])
        features = np.tanh(inputs @ hidden[:, :-1].T + hidden[:, -1])
        output = boost(features, target, _row_weights(len(target), self.recent), self.boosts)
        return Network((hidden, output.layers[0]), ("tanh",))


@dataclass(frozen=True)
class Net:
    """A network trained by Levenberg-Marquardt with weight decay, alone or on what a line leaves over."""

    decay: float  # for each row
    on_line: bool
    neurons: int = 12
    epochs: int = 30
    most_rows: int = 4000

    def __str__(self) -> str:
        return f"{'line and ' * self.on_line}{self.neurons} neurons, decay {self.decay:g}"

    def fit(self, inputs: Array, target: Array, rng: np.random.Generator) -> Network:
        line = Line(recent=False).fit(inputs, target, rng)
        rest = target - line(inputs)[:, 0] * self.on_line
        size = rest.std() + 1e-9
        # Neighbouring slots say much the same, so each member of an ensemble draws its own rows.
        rows = rng.permutation(len(target))[: self.most_rows]
        start = nguyen_widrow([inputs.shape[1], self.neurons, 1], ["tanh"], rng, span=(-2, 2))
        trainer = LevenbergMarquardt(decay=self.decay * len(rows), mu=1)
        net = train(start, Cases(inputs[rows], rest[rows, None] / size), trainer, Stops(self.epochs)).network
        whole = weighted_sum([net, line], [size, self.on_line])
        drift = _row_weights(len(target), recent=True) @ (target[:, None] - whole(inputs))
        return whole.before(np.ones(1), drift)


Candidate = Line | Curves | Net

CANDIDATES: tuple[Candidate, ...] = (
    *(Line(recent, boosts) for recent in (False, True) for boosts in (0, 100, 1000)),
    *(Curves(recent, boosts) for recent in (False, True) for boosts in (100, 1000)),
    Net(1e-2, on_line=True),
    Net(1e-3, on_line=True),
    Net(1e-4, on_line=False),
)


def _row_weights(count: int, recent: bool) -> Array:
    weights: Array = 0.5 ** (np.linspace(1, 0, count) / _RECENT_HALF_LIFE) if recent else np.ones(count)
    return weights / float(weights.sum())


def _steps(inputs: Array, column: int) -> Array:
    """Neurons that each rise between two quantiles of one input."""
    knots = np.unique(np.quantile(inputs[:, column], np.linspace(0.01, 0.99, _STEPS_PER_INPUT + 1)))
    knots = knots if len(knots) > 1 else np.array([inputs[:, column].min(), inputs[:, column].max()])
    widths = np.diff(knots).clip(0.1)
    neurons = np.zeros((len(widths), inputs.shape[1] + 1))
    neurons[:, column], neurons[:, -1] = 1 / widths, -(knots[1:] + knots[:-1]) / 2 / widths
    return neurons
