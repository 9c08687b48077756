"""Economic model predictive control (MPC) of one zone, as a linear programme with soft constraints.

The plant's power is constant within each block j of n[j] steps (move blocking). The model is linear, so the operative
temperature y is the free response f, with the plant off, plus the forced response z. G[j, i] is what a unit of
power in block i adds at the end of block j, by the model of `prediction`. With all temperatures at a block's end:

    minimise    Σ n[j] (w[j] · u[j] + P (too_cold[j] + too_warm[j])) + R (fast_fall[j] + fast_rise[j])
                  + n[j] S (under[j] + over[j]) + move[j] + n[j] D · deep[j]  -  v · x[last]

    subject to  z[j] = Σ G[j, i] · u[i], over i <= j                                             dynamics
                y[j] = f[j] + z[j]
                low[j] <= y[j] + too_cold[j] - too_warm[j] <= high[j]                            comfort
                -n[j] ramp <= y[j] - y[j-1] + fast_fall[j] - fast_rise[j] <= n[j] ramp           ramp
                floor <= y[j] + under[j] - over[j] <= floor + swing                              swing
                move[j] >= m · (u[j] - u[j-1]),  move[j] >= 0                                    move
                min(middle, f[j]) <= y[j] + deep_cool[j] - deep_heat[j] <= max(middle, f[j])     depth
                0 <= u[j] <= capacity (1 - reserve[j])

u is the heating and cooling power, and w its price, energy or carbon. too_cold, too_warm, fast_fall, fast_rise, under
and over are slack variables, in K and never negative, with the penalties P, R and S. They make the problem feasible
in any case. `floor` is a free variable, and v is the terminal value of the heat that the plant leaves in the states x.
The ramp is relaxed where the zone moves faster by itself: see `_add_ramp`. m is the cost of raising the power by a
unit. D is the cost of each K by which the plant pushes the zone past the middle of its band: see `_add_depth_cost`.

For the method, see Drgoňa et al. (2020), "All you need to know about model predictive control for buildings".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bacs.ml.arrays import Array
from bacs.planning.linear_program import LinearProgram, Term, Variables, previous
from bacs.planning.prediction import COOL, HEAT, PredictionModel
from bacs.planning.thermal.rc_model import AIR

# The objective is scaled so that 1 is the cost of running the plant flat out for a step at the highest price.
_COMFORT_PENALTY = 100.0  # P, for 1 K for a step: so high that the band is left only when it cannot be held
_SWING_PENALTY = 20.0  # S, for 1 K for a step. The limits come first, since they allow for the last day's swing
_RAMP_PENALTY = 10.0  # R, for 1 K: the ramp gives way to comfort, but not to price
_TIE_BREAK = 1e-6  # on each unit of power, so that the plant stays off when energy is free
_WRONG_SIDE_COST = 3.0  # of running flat out. It must exceed 1, which is the most that a negative price can earn
_TINY = 1e-9  # in place of a capacity of zero, to divide by
_TINY_COST = 1e-12  # and in place of a cost of zero

LIMIT_JUMP_K = 0.5  # a limit that moves by more than this in a step is an opening or a closing, rather than a drift
_RECOVERED_SHARE = 0.85  # of the heat that is stored at the horizon. The rest is lost during setbacks
_FULL_DEMAND_SHARE = 0.25  # of the time. A zone that needs heat this often will use all that is stored
# On the power that holds the zone past the middle. It is below 1, so it never pays to run the other side.
_DEPTH_PREMIUM = 0.7
_DEPTH_STEPS = 12  # for which that power is reckoned
_LEEWAY_STEPS = 4  # in which the zone may use its present distance from the setpoints
_RUNNING_SHARE = 0.01  # of its capacity, above which the plant counts as on
_LEAST_CAPACITY = 1e-6  # for that purpose, so that rounding does not turn on a side that has none
_FLAT_OUT_SHARE = 0.99


@dataclass(frozen=True, eq=False, kw_only=True)
class MpcLimits:
    low: Array  # °C of operative temperature, at the end of each step
    high: Array
    capacity: Array  # of heating and of cooling
    ramp: float  # K a step
    reserve: Array | float = 0.0  # the share of the capacity that is not to be counted on, in each step
    leeway: tuple[float, float] = (0.0, 0.0)  # K by which the zone can now fall, and rise, before a setpoint holds it
    swing: float = np.inf  # K between the horizon's coolest and warmest moments
    middle: float | None = None  # °C. Heating above it, or cooling below it, has a cost of its own


@dataclass(frozen=True, eq=False)
class MpcProblem:
    model: PredictionModel
    limits: MpcLimits
    weights: Array  # w: what a unit of heating, and of cooling, costs in each step
    may_change: np.ndarray  # the steps at which the power may change, besides those at which a weight or a limit does
    present_power: Array | None = None  # of heating and of cooling, in the step before the first
    move_steps: float = 0.0  # m, as the steps for which the extra power could run at the mean weight
    doubt: float = 0.0  # how little the thermal model is trusted, from 0 to 1. It scales the depth cost

    @property
    def full_cost(self) -> float:
        """Of running the plant flat out for a step at the highest weight."""
        return max(float(np.max(np.abs(self.weights) * self.limits.capacity)), _TINY_COST)


@dataclass(frozen=True, eq=False)
class MpcSolution:
    """Each array has a row for each step, and temperatures are those at the step's end."""

    problem: MpcProblem
    power: Array  # of heating and of cooling

    @cached_property
    def states(self) -> Array:
        return self.problem.model.states(self.power)

    @cached_property
    def operative(self) -> Array:
        return self.problem.model.operative(self.states)

    @cached_property
    def running(self) -> np.ndarray:
        """Whether the heating, and the cooling, is on."""
        capacity = np.maximum(self.problem.limits.capacity, _LEAST_CAPACITY)
        return np.asarray(self.power > _RUNNING_SHARE * capacity)

    @cached_property
    def ends_a_block(self) -> np.ndarray:
        """Whether the limits were imposed at the step's end. Within a long block the temperature may stray a little."""
        return np.isin(np.arange(1, len(self.power) + 1), _blocks(self.problem).ends)

    @cached_property
    def is_flat_out(self) -> np.ndarray:
        """Whether the heating, and the cooling, is at its capacity."""
        return np.asarray(self.power >= _FLAT_OUT_SHARE * self.problem.limits.capacity)


@dataclass(frozen=True, eq=False)
class _ProblemByBlock:
    """The problem on its blocks. Each array has a value for each block."""

    starts: np.ndarray  # the first step
    ends: np.ndarray  # the step after the last
    sizes: np.ndarray  # n
    free: Array  # f at the block's end
    free_change: Array  # of f during the block
    low: Array
    high: Array

    @property
    def needs_heat(self) -> np.ndarray:
        """Whether the zone, left alone, would be in the lower half of its band or below it."""
        return self.free < (self.low + self.high) / 2


@dataclass(frozen=True, eq=False)
class _ZoneVariables:
    """Each field has a variable for each block."""

    heating: Variables
    cooling: Variables
    forced: Variables  # z


@dataclass(frozen=True, eq=False)
class PowerVariables:
    """Where a zone's power lies in a linear programme."""

    problem: MpcProblem
    by_step: Variables  # a row for each step, with the variables of its heating and of its cooling

    def solution(self, optimum: Array) -> MpcSolution:
        # The solver keeps to bounds only within its tolerance.
        return MpcSolution(self.problem, np.clip(optimum[self.by_step], 0, self.problem.limits.capacity))


def solve(problem: MpcProblem) -> MpcSolution:
    """Raises SolverError if the solver fails."""
    program = LinearProgram()
    power = add_zone(program, problem, problem.full_cost)
    return power.solution(program.solve())


def add_zone(program: LinearProgram, problem: MpcProblem, scale: float) -> PowerVariables:
    """Add a zone's variables and constraints. Its weights are divided by `scale`, and its penalties are not."""
    blocks = _blocks(problem)
    variables = _add_variables(program, problem, blocks, scale)
    _add_comfort(program, blocks, variables)
    _add_ramp(program, problem, blocks, variables)
    if np.isfinite(problem.limits.swing):
        _add_swing(program, problem, blocks, variables)
    if problem.limits.middle is not None and problem.doubt:
        _add_depth_cost(program, problem, blocks, variables, scale)
    if problem.move_steps:
        _add_move_cost(program, problem, variables, scale)
    by_block = np.column_stack([variables.heating, variables.cooling])
    return PowerVariables(problem, np.repeat(by_block, blocks.sizes, axis=0))


def terminal_value(problem: MpcProblem) -> Array:
    """v: what 1 K in each state at the horizon is worth, as the cheapest heating or cooling that it saves later.

    Without it, the plan would never charge a mass that gives its heat back over days. It is negative for a zone that
    needs cooling, and zero for one that needs each as often as the other.
    """
    model, limits = problem.model, problem.limits
    order = len(model.a)
    # The last two thirds of the horizon, a day by default, show what the zone will need afterwards.
    late = slice(model.steps // 3, None)
    free = model.free_response[1:][late]
    cold_share = np.mean(free < limits.low[late])
    warm_share = np.mean(free > limits.high[late])
    side = HEAT if cold_share >= warm_share else COOL
    if order == 1 or not limits.capacity[side]:
        return np.zeros(order)

    # While a thermostat holds the air, the hidden states decay and pass their heat to it: a geometric series.
    hidden = slice(1, None)
    passed_to_air = model.a[AIR, hidden] @ np.linalg.inv(np.eye(order - 1) - model.a[hidden, hidden])
    air_equivalent = np.append(1, passed_to_air)
    power_saved = air_equivalent / (air_equivalent @ model.b[:, side])

    demand = min(abs(cold_share - warm_share) / _FULL_DEMAND_SHARE, 1)
    cheapest = max(problem.weights[:, side].min(), 0)
    return np.asarray(_RECOVERED_SHARE * demand * cheapest * power_saved)


def _blocks(problem: MpcProblem) -> _ProblemByBlock:
    limits, free = problem.limits, problem.model.free_response
    low_change, high_change = np.diff(limits.low), np.diff(limits.high)
    tightens = (low_change > LIMIT_JUMP_K) | (high_change < -LIMIT_JUMP_K)
    loosens = (low_change < -LIMIT_JUMP_K) | (high_change > LIMIT_JUMP_K)

    is_start = problem.may_change.copy()
    is_start[0] = True
    is_start[1:] |= (np.diff(problem.weights, axis=0) != 0).any(axis=1)
    # Limits are imposed at the ends of blocks, so one must end with the first and with the last step of a tight limit.
    is_start[2:] |= tightens[:-1]
    is_start[1:] |= loosens

    starts = np.flatnonzero(is_start)
    ends = np.append(starts[1:], problem.model.steps)
    return _ProblemByBlock(
        starts=starts,
        ends=ends,
        sizes=ends - starts,
        free=free[ends],
        free_change=free[ends] - free[starts],
        low=limits.low[ends - 1],
        high=limits.high[ends - 1],
    )


def _add_variables(
    program: LinearProgram, problem: MpcProblem, blocks: _ProblemByBlock, scale: float
) -> _ZoneVariables:
    """The power and the forced response, with their bounds and costs, and the dynamics that tie them together."""
    model, capacity = problem.model, problem.limits.capacity
    # What a unit of power throughout a block leaves at the end of each block: a step up, less a later step up.
    since_start = np.maximum(blocks.ends[:, None] - blocks.starts, 0)
    since_end = np.maximum(blocks.ends[:, None] - blocks.ends, 0)
    step_response = model.c @ model.step_response
    effect = step_response[since_start] - step_response[since_end]
    state_at_horizon = model.step_response[since_start[-1]] - model.step_response[since_end[-1]]
    worth_at_horizon = terminal_value(problem) @ state_at_horizon
    usable = 1 - np.broadcast_to(problem.limits.reserve, model.steps)[blocks.starts]

    def power(side: int, is_needed: np.ndarray) -> Variables:
        weights = problem.weights[blocks.starts, side] / scale
        # At a negative price it would pay to heat and cool at once, so only the side that is needed gets that price.
        weights = np.where((weights < 0) & ~is_needed, _WRONG_SIDE_COST / max(capacity[side], _TINY), weights)
        costs = (weights + _TIE_BREAK) * blocks.sizes - worth_at_horizon[:, side] / scale
        return program.add_variables(costs, upper=capacity[side] * usable)

    zeros = np.zeros(len(blocks.starts))
    variables = _ZoneVariables(
        heating=power(HEAT, blocks.needs_heat),
        cooling=power(COOL, ~blocks.needs_heat),
        forced=program.add_variables(zeros, lower=-np.inf),
    )
    terms: list[Term] = [(-1, variables.forced)]
    for side, power_variables in ((HEAT, variables.heating), (COOL, variables.cooling)):
        if capacity[side]:
            terms.append((effect[:, :, side], power_variables))
    program.add_constraints(zeros, terms, zeros)
    return variables


def _add_comfort(program: LinearProgram, blocks: _ProblemByBlock, variables: _ZoneVariables) -> None:
    terms = [(1, variables.forced), *_slack(program, _COMFORT_PENALTY * blocks.sizes)]
    program.add_constraints(blocks.low - blocks.free, terms, blocks.high - blocks.free)


def _slack(program: LinearProgram, penalties: Array) -> list[Term]:
    """Terms that let a block of rows break either bound, at a penalty for each K."""
    return [(sign, program.add_variables(penalties)) for sign in (1, -1)]


def _add_ramp(program: LinearProgram, problem: MpcProblem, blocks: _ProblemByBlock, variables: _ZoneVariables) -> None:
    """The temperature follows a setpoint, and setpoints may only ramp.

    A falling heating setpoint holds the temperature up, so a zone that is heated cannot fall faster than the ramp. No
    setpoint stops the sun from warming it faster, so the plant is not asked to. For a cooled zone it is the reverse.
    A setpoint that is far from the zone holds nothing back at first.
    """
    capacity = problem.limits.capacity
    is_heated = blocks.needs_heat & (capacity[HEAT] > 0)
    is_cooled = ~blocks.needs_heat & (capacity[COOL] > 0)
    # These bound the change of the forced response. A bound that includes 0 allows the plant to do nothing.
    allowed = problem.limits.ramp * blocks.sizes
    free_fall, free_rise = np.outer(problem.limits.leeway, blocks.starts < _LEEWAY_STEPS)
    lower = -allowed - is_heated * free_fall - blocks.free_change
    upper = allowed + is_cooled * free_rise - blocks.free_change
    lower = np.where(is_heated, lower, np.minimum(lower, 0))
    upper = np.where(is_cooled, upper, np.maximum(upper, 0))

    slack = _slack(program, np.full(len(lower), _RAMP_PENALTY))
    program.add_constraints(lower, [(1, variables.forced), (-1, previous(variables.forced)), *slack], upper)


def _add_swing(program: LinearProgram, problem: MpcProblem, blocks: _ProblemByBlock, variables: _ZoneVariables) -> None:
    """All temperatures lie in one window of height `swing`, whose floor the solver chooses."""
    floor = np.repeat(program.add_variables(np.zeros(1), lower=-np.inf), len(blocks.starts))
    terms = [(1, variables.forced), (-1, floor), *_slack(program, _SWING_PENALTY * blocks.sizes)]
    program.add_constraints(-blocks.free, terms, problem.limits.swing - blocks.free)


def _add_depth_cost(
    program: LinearProgram, problem: MpcProblem, blocks: _ProblemByBlock, variables: _ZoneVariables, scale: float
) -> None:
    """A linear model finds the fifth kelvin of storage as good as the first, so a plan would use the whole band.

    A real zone that is pushed far from its neighbours and from its history loses more, and its plant is less efficient.
    """
    model, middle = problem.model, problem.limits.middle
    assert middle is not None
    power_per_kelvin = 1 / np.abs(model.c @ model.step_response[min(_DEPTH_STEPS, model.steps)])
    costs = problem.doubt * _DEPTH_PREMIUM * power_per_kelvin * np.maximum(problem.weights.min(axis=0), 0) / scale
    deep_heat, deep_cool = (program.add_variables(cost * blocks.sizes) for cost in costs)
    terms = [(1, variables.forced), (1, deep_cool), (-1, deep_heat)]
    program.add_constraints(np.minimum(middle - blocks.free, 0), terms, np.maximum(middle - blocks.free, 0))


def _add_move_cost(program: LinearProgram, problem: MpcProblem, variables: _ZoneVariables, scale: float) -> None:
    """Only rises are charged, since each fall follows one."""
    unit_costs = problem.move_steps * np.abs(problem.weights).mean(axis=0) / scale
    count = len(variables.heating)
    terms: list[Term] = [(-1, program.add_variables(np.ones(count)))]
    for unit_cost, power in zip(unit_costs.tolist(), (variables.heating, variables.cooling), strict=True):
        terms += [(unit_cost, power), (-unit_cost, previous(power))]
    upper = np.zeros(count)
    is_known = problem.present_power is not None and not np.isnan(problem.present_power).any()
    upper[0] = unit_costs @ problem.present_power if is_known else np.inf
    program.add_constraints(np.full(count, -np.inf), terms, upper)
