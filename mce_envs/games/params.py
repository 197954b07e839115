"""A game's numbers. Every array has its games on axis -2, of length 1 if all share the numbers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.checks import check_size


class Tolls(NamedTuple):
    """What tells a tolled game's transfers from its welfare.

    Attributes:
        common, own_payoffs: Those of the game without tolls.
        amounts: The fixed toll on each resource, in money, (resources, games, 1).
        marginal: 1 where marginal-cost tolls are charged, else 0, (resources, games, 1).
        values_of_time: Money per unit of cost, (games, n).
    """

    common: Any
    own_payoffs: Array | None
    amounts: Array
    marginal: Array
    values_of_time: Array


class Effects(NamedTuple):
    """What a scenario's changes have done to a congestion game. None stands for "nothing".

    Attributes:
        factor, extra: Resource r costs `factor · c_r + extra`; each (resources, games, 1).
        closed: 1 where a resource is closed, else 0, (resources, games, 1).
        substitutes: The action of which each action is a copy, (m, games, populations). An action
            is its own substitute, unless its route is closed or is a detour that is not open yet.
    """

    factor: Array | None = None
    extra: Array | None = None
    closed: Array | None = None
    substitutes: Array | None = None

    def then(self, later: "Effects") -> "Effects":
        """Return these effects with `later` ones on top, whose substitutes replace these."""
        factor, extra, closed, substitutes = later
        if self.extra is not None:
            scaled = self.extra if factor is None else self.extra * factor
            extra = scaled if extra is None else scaled + extra
        if self.factor is not None:
            factor = self.factor if factor is None else self.factor * factor
        if self.closed is not None:
            closed = self.closed if closed is None else self.closed + closed * (1 - self.closed)
        return Effects(factor, extra, closed, substitutes)


NO_EFFECTS = Effects()


class Params(NamedTuple):
    """u_i(y) = own_payoffs[y_i, i] + a common part. None stands for "no such term".

    Attributes:
        common: The arrays of the common part, in the form that the game's structure reads.
        own_payoffs: (m, games, n): the preferences, less any fixed tolls.
        effects, tolls: See `Effects` and `Tolls`.
        level: In a scenario of several levels, whose numbers these are, (games, 1).
    """

    common: Any
    own_payoffs: Array | None = None
    effects: Effects = NO_EFFECTS
    tolls: Tolls | None = None
    level: Array | None = None

    def without_tolls(self) -> "Params":
        if self.tolls is None:
            return self
        common, own_payoffs = self.tolls[:2]
        return self._replace(common=common, own_payoffs=own_payoffs, tolls=None)

    def changed(self, effects: Effects) -> "Params":
        """Return these numbers with `effects` on top of their own."""
        if self.effects is not NO_EFFECTS:
            effects = self.effects.then(effects)
        return Params(self.common, self.own_payoffs, effects, self.tolls, self.level)

    def of_games(self, e: Engine, games: Array) -> "Params":
        """Return the numbers of the given games, which may repeat."""
        return map_arrays(lambda x: x if x.shape[-2] == 1 else e.take(x, games, -2), self)


def map_arrays(function: Callable[[Array], Array], tree: Any) -> Any:
    """Return nested named tuples with `function` applied to each array."""
    if tree is NO_EFFECTS:
        return tree
    if isinstance(tree, tuple):
        branches: list[Any] = [x if x is None else map_arrays(function, x) for x in tree]
        return type(tree)(*branches)
    return function(tree)


def arrays_of(tree: Any) -> list[Array]:
    if isinstance(tree, tuple):
        return [array for branch in tree for array in arrays_of(branch)]
    return [] if tree is None else [tree]


def stack(levels: Sequence[Any]) -> Any:
    """Join the levels' numbers along the games axis. What a level lacks is filled with zeros."""
    given = [level for level in levels if level is not None]
    if not given:
        return None
    first = given[0]
    if all(level is first for level in levels):
        return first
    if isinstance(first, tuple):
        return type(first)(*map(stack, zip(*levels, strict=True)))
    if all(np.array_equal(level, first) for level in levels):
        return first
    shape = np.max([level.shape for level in given], axis=0)
    shape[-2] = len(levels)
    check_size("the levels", np.prod(shape, dtype=float), "use fewer or smaller levels")
    stacked = np.zeros(shape, first.dtype)
    for place, level in enumerate(levels):
        if level is not None:
            *leading, _, last = map(slice, level.shape)
            stacked[(*leading, slice(place, place + 1), last)] = level
    return stacked
