import numpy as np
import pytest

from bacs.ml import stacking
from bacs.ml.candidates import FittingRows
from bacs.ml.metrics import rms
from bacs.ml.optimisation import Dataset
from bacs.ml.parallel import Workers


def blend(inputs, target):
    dataset = Dataset(inputs, target[:, None])
    network = stacking.cross_validate(dataset, 0, Workers()).fit(dataset, Workers())
    return lambda rows: network(np.array(rows, float))[:, 0]


def test_a_timetable_learns_the_hours_of_each_weekday_and_is_tame_between_days():
    hour, day = np.arange(24 * 56) % 24.0, np.arange(24 * 56) // 24 % 7.0
    inputs, busy = np.column_stack([hour / 7, day / 2]), 1.0 * ((day < 5) & (hour >= 8) & (hour < 17))
    network = FittingRows(inputs, busy).timetable
    assert np.abs(network(inputs)[:, 0] - busy).mean() < 0.04
    assert np.abs(network(inputs + np.array([0, 0.2]))).max() < 1.3


def test_a_precise_line_is_extrapolated_despite_a_duplicated_column():
    rng = np.random.default_rng(0)
    trend, noise = np.linspace(0, 10, 900) + rng.normal(0, 1, 900), rng.normal(size=900)
    inputs, target = np.column_stack([trend, trend, noise]), 2 * trend + rng.normal(0, 0.1, 900)
    estimate = blend(inputs[:600], target[:600])
    assert rms(estimate(inputs[600:]) - target[600:]) < 0.15


def test_a_wild_value_of_a_minor_input_moves_the_estimate_little():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(600, 2))
    estimate = blend(inputs, inputs @ [1, 0.1] + rng.normal(0, 0.1, 600))
    assert abs(estimate([[0, 1000]])[0]) < 2  # a straight line would give 100


def test_inputs_that_wander_by_chance_are_not_followed():
    rng = np.random.default_rng(0)
    cause, wanderers = rng.normal(size=1500), rng.normal(size=(1500, 15)).cumsum(axis=0)
    inputs, target = np.column_stack([cause, wanderers]), cause + rng.normal(0, 0.3, 1500)
    estimate = blend(inputs[:500], target[:500])
    assert rms(estimate(inputs[500:]) - cause[500:]) < 0.1


def test_the_level_follows_a_lasting_shift_but_not_a_last_wild_reading():
    inputs = np.random.default_rng(0).normal(size=(800, 1))
    noisy = inputs[:, 0] + np.random.default_rng(1).normal(0, 0.1, 800)
    after_shift = blend(inputs, noisy + (np.arange(800) >= 700))
    after_spike = blend(inputs, noisy + 30 * (np.arange(800) == 799))
    assert after_shift([[0]])[0] > 0.7
    assert after_spike([[0]])[0] == pytest.approx(0, abs=0.1)


def test_a_jump_in_the_level_does_not_bend_the_slopes():
    rng = np.random.default_rng(0)
    weather = np.sin(np.arange(800) / 150) + rng.normal(0, 0.3, 800)
    estimate = blend(weather[:, None], weather + 2 * (np.arange(800) >= 600) + rng.normal(0, 0.05, 800))
    assert estimate([[-1], [1]]) == pytest.approx([1, 3], abs=0.15)


def test_a_history_that_ends_amid_a_passing_event_keeps_its_level_and_learns_from_it():
    rng = np.random.default_rng(0)
    people = np.where(np.arange(600) >= 590, 10.0, 0)
    other_sensor = people + rng.normal(0, 1, 600)
    estimate = blend(other_sensor[:, None], 450 + 30 * people + rng.normal(0, 5, 600))
    assert estimate([[0], [10]]) == pytest.approx([450, 750], abs=70)


def test_a_target_and_an_input_that_only_start_to_vary_late_can_be_learnt():
    rng = np.random.default_rng(0)
    boiler = np.where(np.arange(400) < 300, 0, rng.uniform(0, 1000, 400))
    estimate = blend(np.column_stack([boiler, rng.normal(size=400)]), boiler / 10)
    assert estimate([[0, 0], [500, 0]]) == pytest.approx([0, 50], abs=3)


def test_inputs_of_no_importance_may_move_to_a_new_level():
    """A valve's position follows its command, and three other points are later set quite differently."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(600, 4))
    estimate = blend(inputs, np.tanh(2 * inputs[:, 0]) + rng.normal(0, 0.05, 600))
    assert estimate(inputs + np.array([0, 15, -15, 15])) == pytest.approx(estimate(inputs), abs=0.05)
