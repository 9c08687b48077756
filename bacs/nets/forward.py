"""The forward protocol: blend the candidates by how they do on data later than they were fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np
from scipy.optimize import nnls

from bacs.nets.candidates import CANDIDATES, Candidate, Net
from bacs.nets.descent import Cases
from bacs.nets.ensemble import side_by_side, weighted_sum
from bacs.nets.linear import standard_scale
from bacs.nets.network import Array, Network
from bacs.nets.spread import Workers

_ORIGINS = np.linspace(0.4, 1, 7)  # each fold fits up to one of these shares of the rows, and is scored to the next
_TRIAL_MEMBERS, _FINAL_MEMBERS = 2, 4  # random starts that are averaged for a net
_SHRINKAGE = 0.03  # towards sharing the blend out
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Blend:
    """What the search chose."""

    shares: Array  # a row a target, a column a candidate
    candidate_rmse: Array  # likewise
    errors: Array  # of the blend over the folds: a row a case, a column a target
    seed: int

    def fit(self, cases: Cases, workers: Workers) -> Network:
        """One network of Eq. 15's form, in the cases' own units."""
        chosen = [(int(target), CANDIDATES[n], self.shares[target, n]) for target, n in np.argwhere(self.shares)]
        members = [
            (target, share / count, partial(_fit, candidate, cases, target, (self.seed, target, n, member)))
            for n, (target, candidate, share) in enumerate(chosen)
            for count in [_members(candidate, _FINAL_MEMBERS)]
            for member in range(count)
        ]
        networks = workers.run(task for _, _, task in members)
        return side_by_side(
            [
                weighted_sum(networks, [share * (of == target) for of, share, _ in members])
                for target in range(len(self.shares))
            ]
        )


def choose(cases: Cases, seed: int, workers: Workers) -> Blend:
    """`cases` are in order of time."""
    folds = list(pairwise((_ORIGINS * len(cases.inputs)).round().astype(int)))
    targets = range(cases.targets.shape[1])
    trials = product(targets, folds, enumerate(CANDIDATES))
    results = iter(
        workers.run(
            partial(_later_errors, candidate, cases.take(slice(end)), target, start, (seed, target, start, n))
            for target, (start, end), (n, candidate) in trials
        )
    )
    errors = [[np.column_stack([next(results) for _ in CANDIDATES]) for _ in folds] for _ in targets]
    shares = np.array([_shares(by_fold) for by_fold in errors])
    pooled = np.array([np.vstack(by_fold) for by_fold in errors])
    return Blend(shares, np.sqrt(np.mean(pooled**2, axis=1)), np.einsum("trc,tc->rt", pooled, shares), seed)


def _members(candidate: Candidate, count: int) -> int:
    return count if isinstance(candidate, Net) else 1


def _fit(candidate: Candidate, cases: Cases, target: int, seed: Sequence[int]) -> Network:
    mean, deviation = standard_scale(cases.inputs)
    # An input that is nearly always the same would otherwise be huge on the day that it is not.
    deviation = np.maximum(deviation, np.ptp(cases.inputs, axis=0) / 8)
    level, size = standard_scale(cases.targets[:, [target]])
    standard = (cases.inputs - mean) / deviation, (cases.targets[:, target] - level) / size
    network = candidate.fit(*standard, np.random.default_rng(seed))
    return network.after(1 / deviation, -mean / deviation).before(size, level)


def _later_errors(candidate: Candidate, cases: Cases, target: int, origin: int, seed: Sequence[int]) -> Array:
    earlier, later = cases.take(slice(origin)), cases.take(slice(origin, None))
    members = [_fit(candidate, earlier, target, (*seed, n)) for n in range(_members(candidate, _TRIAL_MEMBERS))]
    return np.asarray(later.targets[:, target] - np.mean([member(later.inputs)[:, 0] for member in members], axis=0))


def _shares(errors_by_fold: Sequence[Array]) -> Array:
    """Shares that are not negative, sum to 1, and give the least squared error. Every fold counts alike."""
    errors = np.vstack([fold / (np.median(np.sqrt(np.mean(fold**2, axis=0))) + 1e-12) for fold in errors_by_fold])
    products = errors.T @ errors
    products += np.diag(_SHRINKAGE * np.diag(products) + 1e-9)
    # With the sum left free, the least squares solution has the same proportions.
    root = np.linalg.cholesky(products / np.diag(products).min()).T
    shares: Array = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    shares[shares < _LEAST_SHARE * shares.sum()] = 0
    return shares / float(shares.sum())
