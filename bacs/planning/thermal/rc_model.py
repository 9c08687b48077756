"""A zone as a resistance-capacitance (RC) model: its air, up to two thermal masses, and optionally a slow emitter.

With air temperature Ta and the masses' temperatures Tm and Td, in °C, and time in hours:

    dTa/dt = air_mass (Tm - Ta) + air_deep (Td - Ta) + Σ air_outdoor (To - Ta) - air_neighbours Ta
             + Σ air_sun S + ventilation O (To - Tr) + open O + constant + E
    dTm/dt = mass_air (Ta - Tm)
    dTd/dt = deep_air (Ta - Td)

Walls and floors delay the weather, so each sum has three terms: the outdoor temperature To, or the sun S in its point's
unit, as it is and through two first-order lags. O is 1 while the zone is in use, and Tr is a usual room temperature.
The neighbours' temperature is taken as steady, and is part of `constant`. E is the plant's effect on the air, in K/h,
from heating Qh and cooling Qc:

    E = heating Qh - cooling Qc                       without an emitter
    dE/dt = emitter (heating Qh - cooling Qc - E)     with one, such as a radiator that takes time to warm

The lower-case names are the keys of `RCModel.rates`, and a missing one is 0. A rate between two nodes is 1/(RC), per
hour, and is never negative, so heat only flows from warm to cold.

Models that version 0.1.0 stored have their masses in series instead (`mass_deep`, `deep_mass`), with the sun on the
first (`mass_sun`) and a loss from the last (`mass_outdoor`).
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm, get_blas_funcs

from bacs.ml.arrays import Array

# The columns of the inputs u. Heating and cooling are in kW, or in shares of full output where kW are not known.
MEASURED_COUNT = 6
INPUT_COUNT = 11
OUTDOOR, HEATING, COOLING, SUN, OPEN, CONSTANT = range(MEASURED_COUNT)
FAST_OUTDOOR, SLOW_OUTDOOR, FAST_SUN, SLOW_SUN, VENTILATION = range(MEASURED_COUNT, INPUT_COUNT)
PLANT = [HEATING, COOLING]
OUTDOOR_RATES = {"air_outdoor": OUTDOOR, "air_outdoor_fast": FAST_OUTDOOR, "air_outdoor_slow": SLOW_OUTDOOR}
SUN_RATES = {"air_sun": SUN, "air_sun_fast": FAST_SUN, "air_sun_slow": SLOW_SUN}

_OUTDOOR_LAG_HOURS = (4.0, 24.0)  # a light wall and a heavy one
_SUN_LAG_HOURS = (1.5, 8.0)  # furniture, and a floor slab
_ROOM_CELSIUS = 22.0  # Tr

# The positions in the state x. The emitter, if there is one, comes after the masses.
AIR, SURFACE_MASS, DEEP_MASS = range(3)
EMITTER = -1


class RCStructure(NamedTuple):
    masses: int  # 0, 1 or 2
    emitter: bool = False

    @property
    def order(self) -> int:
        """The number of states."""
        return 1 + self.masses + int(self.emitter)


@dataclass(frozen=True, eq=False)
class RCModel:
    structure: RCStructure
    rates: Mapping[str, float]
    step_hours: float

    @cached_property
    def continuous(self) -> tuple[Array, Array]:
        """A and B of dx/dt = A x + B u."""
        structure, rates = self.structure, defaultdict(float, self.rates)
        a = np.zeros((structure.order, structure.order))
        b = np.zeros((structure.order, INPUT_COUNT))

        def link(node: int, neighbour: int, rate: float) -> None:
            a[node, node] -= rate
            a[node, neighbour] += rate

        def link_to_outdoors(node: int, rate: float) -> None:
            a[node, node] -= rate
            b[node, OUTDOOR] += rate

        for name, column in OUTDOOR_RATES.items():
            a[AIR, AIR] -= rates[name]
            b[AIR, column] = rates[name]
        for name, column in SUN_RATES.items():
            b[AIR, column] = rates[name]
        a[AIR, AIR] -= rates["air_neighbours"]
        b[AIR, VENTILATION] = rates["ventilation"]
        b[AIR, OPEN] = rates["open"]
        b[AIR, CONSTANT] = rates["constant"]
        if structure.masses >= 1:
            link(AIR, SURFACE_MASS, rates["air_mass"])
            link(SURFACE_MASS, AIR, rates["mass_air"])
            b[SURFACE_MASS, SUN] = rates["mass_sun"]
        if structure.masses == 2:
            link(AIR, DEEP_MASS, rates["air_deep"])
            link(DEEP_MASS, AIR, rates["deep_air"])
            link(SURFACE_MASS, DEEP_MASS, rates["mass_deep"])
            link(DEEP_MASS, SURFACE_MASS, rates["deep_mass"])
            link_to_outdoors(DEEP_MASS, rates["mass_outdoor"])
        elif structure.masses == 1:
            link_to_outdoors(SURFACE_MASS, rates["mass_outdoor"])

        if structure.emitter:
            a[AIR, EMITTER] = 1
            a[EMITTER, EMITTER] = -rates["emitter"]
            b[EMITTER, PLANT] = self.plant_effect * rates["emitter"]
        else:
            b[AIR, PLANT] = self.plant_effect
        return a, b

    @property
    def plant_effect(self) -> Array:
        """K/h of the air, for a unit of heating and of cooling."""
        return np.array([self.rates["heating"], -self.rates["cooling"]])

    @cached_property
    def discrete(self) -> tuple[Array, Array]:
        """A and B of x[k+1] = A x[k] + B u[k], by zero-order hold: exact for inputs that are constant in a step."""
        order = self.structure.order
        augmented = np.zeros((order + INPUT_COUNT, order + INPUT_COUNT))
        augmented[:order] = np.hstack(self.continuous)
        transition = expm(augmented * self.step_hours)
        return transition[:order, :order], transition[:order, order:]

    @property
    def time_constants(self) -> list[float]:
        """In hours, shortest first."""
        a, _ = self.continuous
        return sorted((-1 / np.linalg.eigvals(a).real).tolist())

    @property
    def heat_loss(self) -> float:
        """The further steady heating that 1 K of colder weather needs. In kW/K if the heating is in kW."""
        a, b = self.continuous
        steady_rise = -np.linalg.solve(a, b)[AIR]
        return float(steady_rise[list(OUTDOOR_RATES.values())].sum() / steady_rise[HEATING])

    @cached_property
    def heat_per_error(self) -> float:
        """The unknown heat, in K/h of the air like `plant_effect`, that a one-step error of 1 K stands for."""
        a, _ = self.continuous
        decay = -a[AIR, AIR]
        return float(decay / -np.expm1(-decay * self.step_hours))

    def rise(self, side: int, power: float, hours: float) -> float:
        """How far that much heating or cooling moves the air in that time, in K."""
        a, b = self.continuous
        states = np.linalg.solve(a, (expm(a * hours) - np.eye(len(a))) @ b[:, side])
        return float(abs(states[AIR]) * power)

    def observe(self, air: Array, inputs: Array) -> tuple[Array, Array]:
        """The states at each step, and the error of each one-step prediction of the air (measured minus predicted).

        This is a reduced-order observer. The air is taken as measured, and the hidden states (the masses and the
        emitter) are simulated from it. They start at their steady state for the mean of the first day.
        """
        a, b = self.discrete
        # A slot's temperature is sampled during the slot, so a fitted share, `lead`, of the next slot's heat counts.
        inputs = inputs.copy()
        inputs[:-1, PLANT] += self.rates["lead"] * np.diff(inputs[:, PLANT], axis=0)

        states = np.empty((len(air), len(a)))
        states[:, AIR] = air
        if len(a) > 1:
            hidden = slice(1, None)
            forcing = np.outer(air, a[hidden, AIR]) + inputs @ b[hidden].T
            first_day = forcing[: round(24 / self.step_hours)].mean(axis=0)
            steady_state = np.linalg.solve(np.eye(len(a) - 1) - a[hidden, hidden], first_day)
            states[:, hidden] = simulate(a[hidden, hidden], steady_state, forcing)[:-1]
        predicted_air = states @ a[AIR] + inputs @ b[AIR]
        return states, air[1:] - predicted_air[:-1]

    def impulse_response(self, steps: int) -> Array:
        """How much of a 1 K disturbance of the air is left in the air after 0, 1, ... `steps` - 1 steps."""
        a, _ = self.discrete
        disturbed = np.eye(len(a))[AIR]
        return simulate(a, disturbed, np.zeros((steps - 1, len(a))))[:, AIR]


def with_derived_inputs(measured: Array, step_hours: float) -> Array:
    """All the model's inputs, from the measured ones, which must have no gaps."""
    outdoor, sun = measured[:, OUTDOOR], measured[:, SUN]
    derived = [lagged(outdoor, hours, step_hours) for hours in _OUTDOOR_LAG_HOURS]
    derived += [lagged(sun, hours, step_hours) for hours in _SUN_LAG_HOURS]
    return np.column_stack([measured, *derived, measured[:, OPEN] * (outdoor - _ROOM_CELSIUS)])


def lagged(values: Array, hours: float, step_hours: float) -> Array:
    """The mean over each step of a first-order lag with that time constant. It starts at the first day's mean."""
    if not hours:
        return values
    pole = np.exp(-step_hours / hours)
    start = values[: round(24 / step_hours)].mean()
    at_step_start = _first_order(pole, np.append(start, (1 - pole) * values[:-1]))
    return np.asarray(values + (at_step_start - values) * (1 - pole) * hours / step_hours)


def simulate(a: Array, initial: Array, forcing: Array) -> Array:
    """The states x[0] = initial and x[k+1] = A x[k] + forcing[k], a row for each.

    In the coordinates of A's eigenvectors each state is a first-order filter.
    """
    poles, modes, to_modes = modes_of(a)
    modal_forcing = to_modes @ np.vstack([initial, forcing]).T
    modal_states = [_first_order(pole, series) for pole, series in zip(poles, modal_forcing, strict=True)]
    return np.asarray((modes @ modal_states).real.T)


def _first_order(pole: complex, forcing: Array) -> Array:
    """x[k] = pole x[k-1] + forcing[k]. That is a bidiagonal system, which BLAS solves without a Python loop."""
    diagonals = np.full((2, len(forcing)), -pole, order="F")
    solve_banded = get_blas_funcs("tbsv", (diagonals, forcing))
    return np.asarray(solve_banded(1, diagonals, forcing, lower=True, diag=True))


def modes_of(a: Array) -> tuple[Array, Array, Array]:
    """A's eigenvalues, its eigenvectors, and their inverse. They are kept, since each slot asks for the same."""
    return _modes_of(a.tobytes(), len(a))


@lru_cache(maxsize=4096)
def _modes_of(entries: bytes, order: int) -> tuple[Array, Array, Array]:
    poles, modes = np.linalg.eig(np.frombuffer(entries).reshape(order, order))
    return poles, modes, np.linalg.inv(modes)
