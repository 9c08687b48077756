"""What the planner is compared with: a constant setpoint, a tuned schedule, and an oracle."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import hankel
from scipy.optimize import linprog

from bacs_simulators.trial.case import DAY, HOURS, Case, Run, Tariff

TOLERATED = 0.5  # K·h of discomfort, for which the constant setpoint and the schedule are tuned
_PREHEATS = (0, 1, 2, 3, 4, 5, 6, 7, 9, 12)
_ALWAYS = 72  # hours of preheat that leave no setback
_STEPS = 3  # of the building in one of the oracle's


@dataclass(frozen=True)
class Accounts:
    """Every run is charged for the heat, or in summer the cold, that it ends without against the `reference`."""

    case: Case
    tariff: Tariff
    reference: Run

    @property
    def worth(self) -> float:
        """The kWh bought for each kWh stored."""
        building = self.reference.building
        return 1 / building.heating_cop if sum(self.reference.table.heat) >= 0 else -1 / building.cooling_cop  # type: ignore[call-overload]

    @property
    def price(self) -> float:
        """The lowest, at which it could be bought back. At a higher one, it would pay to stock up in the last night."""
        return float(self.case.prices(self.tariff).min())

    def owed(self, run: Run) -> float:
        return max((self.reference.building.stored_kwh - run.building.stored_kwh) * self.worth, 0)

    def energy(self, run: Run) -> float:
        return float(self.case.bought(run).sum() * HOURS + self.owed(run))

    def cost(self, run: Run) -> float:
        return float(
            self.case.bought(run) @ self.case.prices(self.tariff)[self.case.scored] * HOURS
        ) + self.price * self.owed(run)


def _just_comfortable(case: Case, preheat: float) -> Run:
    """With the air setpoints as near the limits as comfort allows."""
    low, high = -0.5, 2.0
    best = case.schedule(preheat, high, case.scored, case.past.building)
    for _ in range(6 if case.discomfort(best) <= TOLERATED else 0):
        run = case.schedule(preheat, middle := (low + high) / 2, case.scored, case.past.building)
        low, high, best = (low, middle, run) if case.discomfort(run) <= TOLERATED else (middle, high, best)
    return best


def constant(case: Case) -> Run:
    return _just_comfortable(case, _ALWAYS)


def schedules(case: Case) -> list[Run]:
    return [_just_comfortable(case, preheat) for preheat in _PREHEATS]


def tuned(accounts: Accounts, runs: list[Run]) -> Run:
    """It is tuned with hindsight, on the very weeks that score it."""
    return min(runs, key=lambda run: (max(accounts.case.discomfort(run), TOLERATED), accounts.cost(run)))


def oracle(accounts: Accounts) -> Run:
    """It knows the building and the future, and sets the heat itself, with no thermostat, ramp or humidity to mind.

    The building is probed from outside, so this serves for any that is nearly linear.
    """
    case = accounts.case
    steps = case.days * DAY // _STEPS
    idle, pulse = _open_loop(case, np.zeros(steps)), _open_loop(case, np.eye(steps)[0])
    temperature, stored = (pulse[1] - idle[1]).T
    model, heat, run = _realise(temperature), np.zeros(steps), idle
    for _ in range(2):  # the second pass makes up for what the linear model lacks
        free = run[1][:, 0] - np.convolve(heat, temperature)[:steps], run[1][-1, 1] - heat @ stored[::-1]
        heat = _cheapest(accounts, model, free[0], stored[::-1], free[1])
        run = _open_loop(case, heat)
    return run[0]


def _open_loop(case: Case, heat: np.ndarray) -> tuple[Run, np.ndarray]:
    run, ends = Run(copy.deepcopy(case.past.building)), []
    for step, conditions in enumerate(case.conditions[case.scored]):
        run.apply(conditions, heat[step // _STEPS], np.nan, np.nan)
        ends.append((run.building.operative, run.building.stored_kwh))
    return run, np.array(ends)[_STEPS - 1 :: _STEPS]


def _realise(pulse: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, B and C that give the pulse response, by Ho and Kalman's method."""
    half = min(len(pulse) // 2, 400)
    now, later = (hankel(pulse[at : half + at], pulse[half + at - 1 : 2 * half + at - 1]) for at in (0, 1))
    left, sizes, right = np.linalg.svd(now)
    order = min(int(np.sum(sizes > 1e-6 * sizes[0])), 8)
    left, roots, right = left[:, :order], np.sqrt(sizes[:order]), right[:order]
    return (left.T @ later @ right.T) / np.outer(roots, roots), roots * right[:, 0], left[0] * roots


def _cheapest(
    accounts: Accounts, model: tuple[np.ndarray, ...], free: np.ndarray, stored: np.ndarray, stored_anyway: float
) -> np.ndarray:
    """The variables are heating, cooling, discomfort, the states, and the kWh owed at the end."""
    case, (a, b, c), steps = accounts.case, model, len(free)
    building, hours, each = case.past.building, _STEPS * HOURS, sparse.eye_array(steps)
    band = case.band[case.scored].reshape(steps, _STEPS, 2)
    # The temperature at a step's end bounds the next step too.
    low = np.maximum(band[:, :, 0].max(axis=1), np.roll(band[:, 0, 0], -1))
    high = np.minimum(band[:, :, 1].min(axis=1), np.roll(band[:, 0, 1], -1))
    push, see = sparse.kron(each, b[:, None]), sparse.kron(each, c[None])
    dynamics = sparse.eye_array(steps * len(a)) - sparse.kron(sparse.eye_array(steps, k=-1), a)
    owes = -accounts.worth * stored[None]
    rows: Any = sparse.block_array(
        [
            [-push, push, None, dynamics, None],
            [None, None, -each, -see, None],
            [None, None, -each, see, None],
            [owes, -owes, None, None, -np.ones((1, 1))],
        ],
        format="csr",
    )
    limits = [*(free - low), *(high - free), accounts.worth * (stored_anyway - accounts.reference.building.stored_kwh)]
    price, states = case.prices(accounts.tariff)[case.scored][::_STEPS] * hours, steps * len(a)
    penalty = np.full(steps, 100 * building.heating_kw * hours)
    costs = np.concatenate(
        [price / building.heating_cop, price / building.cooling_cop, penalty, np.zeros(states), [accounts.price]]
    )
    sizes = [(0, building.heating_kw), (0, building.cooling_kw), (0, np.inf), (-np.inf, np.inf), (0, np.inf)]
    bounds = np.repeat(sizes, [steps, steps, steps, states, 1], axis=0)
    found = linprog(costs, rows[states:], np.array(limits), rows[:states], np.zeros(states), bounds.tolist())
    assert found.x is not None, found.message
    return np.asarray(found.x[:steps] - found.x[steps : 2 * steps])
