"""Evaluating a version on rows of inputs, with a 90% interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bacs.models.version import Document
from bacs.nets.network import Array

LEVEL = 0.9
_DEVIATIONS = 1.645  # of a normal error, at that level


@dataclass(frozen=True, eq=False)
class Predictions:
    values: Array  # a row a case, a column a target
    half_widths: Array
    outside: NDArray[np.bool_]  # a row a case, a column an input


def predict(document: Document, inputs: Array, spreads: Array | None = None) -> Predictions:
    """`spreads` holds the standard deviation of each filled input, and 0 for a measured one."""
    equation = document.equation
    low, high = equation.inputs.low, equation.inputs.high
    beyond = np.maximum(np.maximum(low - inputs, inputs - high), 0) / (high - low)
    half_widths = np.outer(widening(beyond), [target.half_width for target in document.targets])
    if spreads is not None and spreads.any():
        for target in range(len(document.targets)):
            from_fills = np.linalg.norm(equation.slopes(inputs, target) * spreads, axis=1)
            half_widths[:, target] = np.hypot(half_widths[:, target], _DEVIATIONS * from_fills)
    return Predictions(equation(inputs), half_widths, beyond > 0)


def widening(beyond: Array) -> Array:
    """Nothing was learnt outside the training range. `beyond` is how far out each input lies, in its ranges."""
    return np.asarray(1 + 2 * np.linalg.norm(beyond, axis=1))


def calibrated_half_width(errors: Array) -> Array:
    """For each column of errors on unseen cases."""
    return np.asarray(np.quantile(np.abs(errors), LEVEL, axis=0, method="higher"))
