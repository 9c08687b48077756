"""The MPC against optima that are worked out on paper.

The zone has one state, and y[k+1] = keeps * y[k] + heating - cooling, so it decays towards 0 °C. It starts at 20 °C.
"""

from dataclasses import replace

import numpy as np
import pytest

from bacs.planning import mpc
from bacs.planning.linear_program import SolverError
from bacs.planning.mpc import MpcLimits, MpcProblem
from bacs.planning.prediction import COOL, HEAT, PredictionModel, ideal_thermostat


def problem(prices, keeps=0.9, low=20.0, high=30.0, capacity=10.0, ramp=100.0, swing=np.inf, gain=0.0, blocks=None):
    steps = len(prices)
    model = PredictionModel(
        a=np.array([[keeps]]),
        b=np.array([[1.0, -1.0]]),
        c=np.array([1.0]),
        offset=np.zeros(steps + 1),
        initial_state=np.array([20.0]),
        disturbance=np.full((steps, 1), gain),
    )
    limits = MpcLimits(
        low=np.full(steps, low), high=np.full(steps, high), capacity=np.full(2, capacity), ramp=ramp, swing=swing
    )
    may_change = np.ones(steps, bool) if blocks is None else np.array(blocks, bool)
    return MpcProblem(model, limits, np.column_stack([prices, prices]).astype(float), may_change)


@pytest.mark.parametrize(
    ("case", "heating", "temperatures"),
    [
        # Each step loses 2 K at 20 °C, and a warmer zone loses more, so nothing is stored.
        (problem([1, 1, 1]), [2, 2, 2], [20, 20, 20]),
        # Stored heat costs 1 / 0.9 = 1.11 a step later, which is more than 1.1.
        (problem([1, 1.1]), [2, 2], [20, 20]),
        # It costs 1 / 0.81 two steps later, which is less than 3. So the first step heats to 20 / 0.81.
        (problem([1, 3, 3]), [20 / 0.81 - 18, 0, 0], [20 / 0.81, 20 / 0.9, 20]),
        # The upper limit, the capacity and the swing each stop that at 23 °C. The last step then lacks 20 - 0.81 * 23.
        (problem([1, 3, 3], high=23), [5, 0, 1.37], [23, 20.7, 20]),
        (problem([1, 3, 3], capacity=5), [5, 0, 1.37], [23, 20.7, 20]),
        (problem([1, 3, 3], swing=3), [5, 0, 1.37], [23, 20.7, 20]),
        # The ramp stops it at 21 °C.
        (problem([1, 3, 3], ramp=1), [3, 1.1, 2], [21, 20, 20]),
        # With too little capacity the band cannot be held, and the plant runs flat out.
        (problem([1, 1], capacity=1), [1, 1], [19, 18.1]),
        # One block, with only its end bound to 20 °C: 0.81 * 20 + 1.9 u = 20.
        (problem([1, 1], low=np.array([18, 20]), blocks=[1, 0]), [2, 2], [20, 20]),
        # At a negative price it heats to the upper limit, but does not cool at the same time to burn more.
        (problem([-1], high=23), [5], [23]),
    ],
    ids=["flat", "small rise", "peak", "band", "capacity", "swing", "ramp", "too weak", "block", "negative price"],
)
def test_it_finds_the_known_optimum(case, heating, temperatures):
    solution = mpc.solve(case)
    assert solution.power[:, HEAT] == pytest.approx(heating, abs=1e-6)
    assert solution.power[:, COOL] == pytest.approx(0, abs=1e-6)
    assert solution.operative == pytest.approx(temperatures, abs=1e-6)


@pytest.mark.parametrize(
    ("move_steps", "present", "heating"),
    [(0.0, 2.0, [2 + 2 / 0.9, 0]), (0.1, 2.0, [2, 2]), (0.1, 5.0, [2 + 2 / 0.9, 0]), (0.1, np.nan, [2 + 2 / 0.9, 0])],
)
def test_power_is_not_raised_for_a_trifle(move_steps, present, heating):
    """Each kW that is bought a step early saves 0.9 * 1.2 - 1 = 0.08. Raising the power by it costs 0.1 * 1.1."""
    case = replace(problem([1, 1.2]), move_steps=move_steps, present_power=np.array([present, 0]))
    assert mpc.solve(case).power[:, HEAT] == pytest.approx(heating, abs=1e-6)


def test_limits_that_lie_further_apart_than_the_swing_are_kept():
    solution = mpc.solve(problem([1, 1], low=np.array([18, 24]), high=np.array([19, 30]), swing=2))
    assert solution.operative == pytest.approx([19, 24])


def test_it_precools_for_a_peak():
    """The zone gains 1 K a step and loses nothing, so all three steps' cooling is bought in the cheap one."""
    solution = mpc.solve(problem([1, 3, 3], keeps=1.0, gain=1.0, low=10.0, high=20.0))
    assert solution.power[:, COOL] == pytest.approx([3, 0, 0], abs=1e-6)
    assert solution.operative == pytest.approx([18, 19, 20])


def test_the_plant_is_not_asked_to_slow_a_warming_that_stays_in_the_band():
    solution = mpc.solve(problem([1, 1], keeps=1.0, gain=2.0, high=40.0, ramp=0.5))
    assert solution.power == pytest.approx(np.zeros((2, 2)), abs=1e-6)


def test_heat_left_in_a_mass_is_valued_by_what_it_gives_back():
    """While the air is held, 1 K in the mass gives it 0.2 / (1 - 0.9) = 2 K in all. A unit of heating gives 0.5 K."""
    model = PredictionModel(
        a=np.array([[0.5, 0.2], [0.05, 0.9]]),
        b=np.array([[0.5, -0.5], [0.0, 0.0]]),
        c=np.array([1.0, 0.0]),
        offset=np.zeros(4),
        initial_state=np.array([20.0, 20.0]),
        disturbance=np.zeros((3, 2)),
    )
    prices = problem([4, 3, 5])
    value = mpc.terminal_value(MpcProblem(model, prices.limits, prices.weights, prices.may_change))
    assert value == pytest.approx(0.85 * 3 * np.array([1, 2]) / 0.5)


@pytest.mark.parametrize(("leeway", "cooling"), [(0.0, 2), (1.5, 0.5), (3.0, 0)])
def test_the_plant_does_not_slow_a_drift_that_its_setpoint_leaves_room_for(leeway, cooling):
    """The zone would warm by 3 K, and the setpoint moves 1 K a step."""
    case = problem([1], keeps=1.0, low=10, ramp=1, gain=3)
    solution = mpc.solve(replace(case, limits=replace(case.limits, leeway=(0, leeway))))
    assert solution.power[0, COOL] == pytest.approx(cooling, abs=1e-6)


def test_a_reserve_of_capacity_starts_a_recovery_earlier():
    case = problem([1.01, 1], keeps=1.0, low=np.array([20, 24]), capacity=4)
    wary = replace(case, limits=replace(case.limits, reserve=np.array([0, 0.25])))
    assert mpc.solve(case).power[:, HEAT] == pytest.approx([0, 4], abs=1e-6)
    assert mpc.solve(wary).power[:, HEAT] == pytest.approx([1, 3], abs=1e-6)


@pytest.mark.parametrize(("gain", "cause"), [(np.nan, "not a number"), (1e30, "too large")])
def test_a_problem_with_an_unusable_number_is_refused(gain, cause):
    with pytest.raises(SolverError, match=cause):
        mpc.solve(problem([1, 1], gain=gain))


def test_a_problem_without_a_solution_raises_the_solvers_message():
    with pytest.raises(SolverError, match="Infeasible"):
        mpc.solve(problem([1, 1], capacity=-1))


def test_an_ideal_thermostat_gives_what_holds_its_setpoint_up_to_the_capacity():
    model = problem([1, 1, 1]).model
    power = ideal_thermostat(model, np.array([20.0, 25.0, 10.0]), np.array([30.0, 30.0, 18.0]), np.array([4.0, 4.0]))
    assert power == pytest.approx(np.array([[2, 0], [4, 0], [0, 0.9 * 22 - 18]]))
