"""Seeded random small scenarios, each beside its levels' definitions by enumeration."""

import itertools
from typing import NamedTuple

import enumeration
import numpy as np

from mce_envs import Scenario, changes, games

ROUTES, SIZES, RESOURCES = [[[0, 1], [2], [0, 2]], [[1], [1, 2]]], [2, 2], 3
N, M = 4, 3


class Rotating(changes.Change):
    """A user's own change: in round t, resource t mod 3 costs double, plus 0.5."""

    largest_factor, largest_extra = 2, 0.5

    def apply(self, memory, day):
        e = day.engine
        hit = e.astype(e.arange(RESOURCES) == day.round % RESOURCES, e.real)
        return 1 + hit, 0.5 * hit, memory


PLANNED = [changes.Event(2, 3, [0, 2], factor=1.5, extra=-0.7), Rotating()]
CLOSURES = [changes.Closure(2, 2, [0]), changes.Closure(3, 3, [2])]
CLOSED = {2: {0}, 3: {2}}  # by round


def planned(t):
    """The factors and extras of `PLANNED` in round t."""
    event, turn = np.array([1, 0, 1]) * (2 <= t <= 3), np.arange(RESOURCES) == t % RESOURCES
    return (1 + 0.5 * event) * (1 + turn), -0.7 * event + 0.5 * turn


class Known(NamedTuple):
    game: enumeration.Enumerated
    untolled: enumeration.Enumerated
    values_of_time: np.ndarray
    preferences: np.ndarray


def with_copies(known, costs, routes, sizes, closed):
    """Make each action through a `closed` resource a copy of the cheapest open one."""
    table = []
    for options, size in zip(routes, sizes, strict=True):
        taken = [options[a % len(options)] for a in range(M)]
        alone = [sum(enumeration.as_function(costs[r])(1.0) for r in route) for route in taken]
        is_open = [not closed & set(route) for route in taken]
        cheapest = min(itertools.compress(range(M), is_open), key=alone.__getitem__)
        table += [[a if is_open[a] else cheapest for a in range(M)]] * size

    def copied(game):
        def payoff(i, y):
            return game.payoff(i, tuple(row[a] for row, a in zip(table, y, strict=True)))

        return enumeration.Enumerated(payoff, sizes, M)

    preferences = np.take_along_axis(known.preferences, np.array(table), 1)
    return Known(copied(known.game), copied(known.untolled), known.values_of_time, preferences)


def congestion_level(rng, routes, sizes, kind, tolls):
    costs = [rng.normal(size=rng.integers(1, 5)).tolist() for _ in range(RESOURCES)]
    if kind == "table":
        scale = rng.uniform(1, 2)
        costs[1] = lambda k: np.sin(scale * k)
    own = rng.normal(size=(N, M)) * rng.integers(2)
    game = games.CongestionGame(costs, routes, sizes, own)
    amounts, values = np.zeros(RESOURCES), np.ones(N)
    if tolls == "fixed":
        amounts, values = rng.uniform(0, 2, RESOURCES), rng.uniform(0.5, 2, N)
        game = game.with_tolls(amounts, values)
    elif tolls == "marginal":
        values *= 3
        game = game.with_tolls(values_of_time=3)

    def known(factor=(1,) * RESOURCES, extra=(0,) * RESOURCES, closed=frozenset()):
        changed = [
            lambda k, c=cost, f=f, x=x: f * enumeration.as_function(c)(k) + x
            for cost, f, x in zip(costs, factor, extra, strict=True)
        ]
        tolled = enumeration.congestion(
            changed, routes, sizes, own, tolls == "marginal", amounts / values[:, None]
        )
        plain = Known(tolled, enumeration.congestion(changed, routes, sizes, own), values, own)
        return with_copies(plain, costs, routes, sizes, closed) if closed else plain

    return game, known


def other_level(rng, family):
    own, matrix = rng.normal(size=(N, M)) * rng.integers(2), np.cov(rng.normal(size=(M, 5)))
    weights, steps = rng.normal(size=M), rng.integers(4, size=M)
    table = rng.normal(size=(N, *[M] * N))

    def counts(y):
        return np.bincount(y, minlength=M)

    if family == "normal form":
        own *= 0
        game, known = (
            games.NormalFormGame(table),
            enumeration.Enumerated(lambda i, y: table[i][y], [N], M),
        )
    else:
        shared, of_joint_action = {
            "plain": (lambda c: np.cos(c @ weights), lambda y: np.cos(counts(y) @ weights)),
            "separable": (
                games.Separable([lambda k, w=w: np.sin(w * k) for w in weights]),
                lambda y: np.sin(weights * counts(y)).sum(),
            ),
            "pairwise": (
                games.Pairwise(matrix),
                lambda y: sum(matrix[pair] for pair in itertools.combinations(y, 2)),
            ),
            "aggregative": (
                games.Aggregative(steps, lambda x: np.sin(weights[0] * x)),
                lambda y: np.sin(weights[0] * steps[list(y)].sum()),
            ),
        }[family]
        game, known = (
            games.DecomposableGame(own, shared),
            enumeration.decomposable(own, of_joint_action),
        )
    return game, lambda: Known(known, known, np.ones(N), own)


_PARALLEL = [[[r] for r in range(RESOURCES)]], [N]
_CONGESTION = {
    "parallel polynomial": (_PARALLEL, ["polynomial"] * 3, [None] * 3),
    "parallel table, tolled": (
        _PARALLEL,
        ["polynomial", "table", "table"],
        ["marginal", None, "fixed"],
    ),
    "routed polynomial, tolled": ((ROUTES, SIZES), ["polynomial"] * 3, ["fixed", "marginal", None]),
    "routed table": ((ROUTES, SIZES), ["table", "polynomial", "table"], [None] * 3),
}
_CONGESTION |= {f"{family}, closures": case for family, case in [*_CONGESTION.items()][1:]}
FAMILIES = [*_CONGESTION, "plain", "separable", "pairwise", "aggregative", "normal form"]


def make(family, seed, more_changes=()):
    """Return a scenario of three levels, and the definition of each level in round t."""
    rng = np.random.default_rng(seed)
    if family not in _CONGESTION:
        levels, known = zip(*(other_level(rng, family) for _ in range(3)), strict=True)
        return Scenario(levels), lambda level, t: known[level]()
    layout, *kinds = _CONGESTION[family]
    levels, known = zip(
        *(congestion_level(rng, *layout, *kind) for kind in zip(*kinds, strict=True)), strict=True
    )

    closures, closed = (CLOSURES, CLOSED) if family.endswith("closures") else ([], {})

    def definition(level, t, factor=1):
        factors, extras = planned(t)
        return known[level](factors * factor, extras, closed.get(t)) if t else known[level]()

    return Scenario(levels, [*PLANNED, *closures, *more_changes]), definition
