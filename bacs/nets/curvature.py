"""The Gauss-Newton matrices of a network, built by whichever way costs least."""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from bacs.nets.descent import Position
from bacs.nets.network import Array

_CHUNK = 2048  # cases at a time: memory stays flat however long the history, and the work stays in cache
_MOST_KEPT = 25_000_000  # products of inputs, 100 MB


class Curvature:
    """Keeps what depends on the inputs alone from one epoch to the next."""

    def __init__(self, signal: Array) -> None:
        self._signal = signal
        self._chunks = [slice(start, start + _CHUNK) for start in range(0, signal.shape[1], _CHUNK)]
        self._input_pairs: dict[int, Array] = {}

    def of_weights(self, position: Position) -> Array:
        """JᵀJ, with a row and a column for each weight."""
        network = position.network
        if len(network.layers) == 2 and len(position.errors) == 1:
            return self._of_one_layer(position)
        matrix = np.zeros((len(position.weights),) * 2, np.float32)
        for chunk in self._chunks:
            signals = [signal[:, chunk] for signal in position.signals]
            for output in range(len(position.errors)):
                jacobian = network.jacobian(signals, output)
                matrix += jacobian @ jacobian.T
        return matrix

    def of_cases(self, position: Position) -> Array:
        """JJᵀ of a single output, with a row and a column for each case: the sum of (DᵀD)∘(AᵀA) over layers."""
        deltas = position.network.sensitivities(position.signals, np.ones_like(position.errors))
        matrix = _gram(deltas[0])
        matrix *= self._input_gram
        for delta, signal in zip(deltas[1:-1], position.signals[1:], strict=False):
            matrix += _gram(delta) * _gram(signal)
        matrix += _gram(position.signals[-2])
        return matrix

    @cached_property
    def _input_gram(self) -> Array:
        return _gram(self._signal)

    def _of_one_layer(self, position: Position) -> Array:
        """The hidden block, Σ dᵢ·dⱼ·xₐ·xᵦ, is symmetric in neurons and in inputs: a quarter of it is enough."""
        inputs, hidden = position.signals[:2]
        deltas = position.network.sensitivities(position.signals, np.ones_like(position.errors))[0]
        neurons, width = len(deltas), len(inputs)
        distinct = np.zeros((neurons * (neurons + 1) // 2, width * (width + 1) // 2), np.float32)
        cross = np.zeros((neurons * (neurons + 1), width), np.float32)
        for chunk in self._chunks:
            distinct += _pairs(deltas[:, chunk]) @ self._pairs_of_inputs(chunk).T
            cross += (hidden[:, None, chunk] * deltas[:, chunk]).reshape(len(cross), -1) @ inputs[:, chunk].T
        split = neurons * width
        matrix = np.empty((len(position.weights),) * 2, np.float32)
        blocks = distinct.take(_pair_index(width), axis=1)
        rows = matrix[:split, :split].reshape(neurons, width, neurons, width)
        for neuron, partners in enumerate(_pair_index(neurons)):
            rows[neuron] = blocks[partners].transpose(1, 0, 2)
        matrix[split:, :split] = cross.reshape(-1, split)
        matrix[:split, split:] = matrix[split:, :split].T
        matrix[split:, split:] = hidden @ hidden.T
        return matrix

    def _pairs_of_inputs(self, chunk: slice) -> Array:
        if (pairs := self._input_pairs.get(chunk.start)) is None:
            pairs = _pairs(self._signal[:, chunk])
            if len(pairs) * chunk.stop <= _MOST_KEPT:
                self._input_pairs[chunk.start] = pairs
        return pairs


def _gram(signal: Array) -> Array:
    # The copy makes NumPy call gemm. Its syrk path mirrors the triangle, which costs more than it saves.
    return signal.T.copy() @ signal


def _pairs(rows: Array) -> Array:
    """The product of each row with itself and with each later row."""
    products = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]), rows.dtype)
    start = 0
    for first, row in enumerate(rows):
        np.multiply(row, rows[first:], out=products[start : (start := start + len(rows) - first)])
    return products


@cache
def _pair_index(count: int) -> NDArray[np.intp]:
    """Where `_pairs` puts the product of rows i and j."""
    index = np.zeros((count, count), np.intp)
    upper = np.triu_indices(count)
    index[upper] = index.T[upper] = np.arange(len(upper[0]))
    return index
