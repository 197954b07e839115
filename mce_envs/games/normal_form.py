"""Small games given by their whole table of payoffs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mce_envs.arrays import NUMPY, Array, Engine
from mce_envs.checks import check_finite, check_numeric, check_size
from mce_envs.expectations.count_tables import look_up
from mce_envs.games.base import Choices, Game
from mce_envs.games.params import Params

_MAX_PAYOFFS = 20_000_000


class NormalFormGame(Game):
    """u_i(y) = payoffs[i, y_0, ..., y_(n-1)], for `payoffs` of shape (n, m, ..., m).

    All players form one population. `potential` is refused unless the game has an exact one.

    Examples:
        >>> pennies = NormalFormGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])
        >>> pennies.payoffs([0, 1]).tolist()
        [-1.0, 1.0]
    """

    def __init__(self, payoffs: Any) -> None:
        shape = check_numeric("payoffs", payoffs).shape
        if len(shape) < 2 or shape[1:] != shape[1:2] * shape[0]:
            raise ValueError(
                f"payoffs must have shape (n, m, ..., m), with one axis of m actions for each of "
                f"the n players; got {shape}"
            )
        n, m = shape[:2]
        check_size("payoffs", n * m**n, "use a CongestionGame or a DecomposableGame", _MAX_PAYOFFS)
        self._set_size([n], m)
        self.table = check_finite("payoffs", payoffs)
        self.structure = _Tables([self.table])
        self.params = Params(self.table.reshape(1, -1))

    def definition(self) -> list[np.ndarray]:
        return [self.table]

    def cells(self) -> int:
        return max(super().cells(), self.table[0].size // self.n_actions)

    def _common_bounds(self) -> tuple[float, float]:
        return float(np.ptp(self.table)), float(abs(self.table).max())

    def _shared_structure(self, levels: Sequence[Self]) -> tuple["_Tables", list[Params]]:
        return _Tables([level.table for level in levels]), [level.params for level in levels]


class _Tables:
    """The structure of these `tables`. `Params.common` holds a flattened one for each game."""

    def __init__(self, tables: list[np.ndarray]) -> None:
        self._unchecked = tables  # those not yet known to have a potential
        self.n, self.m = tables[0].shape[:2]
        self.strides = self.m ** np.arange(self.n)[::-1]

    def payoffs_at(self, e: Engine, table: Array, cells: Array) -> Array:
        """Return each player's payoff in the joint action numbered `cells` (..., games, n or 1)."""
        return look_up(e, table, cells + e.arange(self.n) * self.m**self.n)

    def switches(self, e: Engine, params: Params, choices: Choices) -> "_Switches":
        return _Switches(self, params.common, choices)

    def potential(self, e: Engine, params: Params, choices: Choices) -> Array:
        for table in self._unchecked:
            self._check_potential(table)
        self._unchecked = []
        return self._path_sum(e, params.common, choices.actions)

    def _path_sum(self, e: Engine, table: Array, actions: Array) -> Array:
        """Return the summed gains as the players leave action 0 one after another."""
        moves = actions * e.constant(self.strides)
        after = e.xp.cumulative_sum(moves, axis=-1)
        gains = self.payoffs_at(e, table, after) - self.payoffs_at(e, table, after - moves)
        return e.sum_over_players(gains)

    def _check_potential(self, table: np.ndarray) -> None:
        everyone = np.indices(table.shape[1:]).reshape(self.n, -1).T
        potential = self._path_sum(NUMPY, table.reshape(1, -1), everyone).reshape(table.shape[1:])
        tolerance = 1e-9 * np.ptp(potential) + 1e-13 * np.abs(table).max()
        for i in range(self.n):
            if np.ptp(table[i] - potential, axis=i).max() > tolerance:
                raise ValueError(f"this game has no potential: none matches player_{i}'s gains")

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        n, m, copies = self.n, self.m, params.common.shape[0]
        tables = e.permute(params.common, (1, 0)).reshape(n, *[m] * n, copies)
        payoffs = []
        for i in range(n):
            others = [j for j in range(n) if j != i]
            values = e.permute(tables[i], (*others, i, n)).reshape(-1, copies)
            for j in others:
                by_action = values.reshape(m, -1, values.shape[-1])
                values = e.dot_over_actions(by_action, profile[:, None, :, j])
            payoffs.append(e.broadcast(values, tuple(profile.shape[:2])))
        return e.xp.stack(payoffs, axis=-1)

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        return self.expected(e, params, e.broadcast(centroids, (*centroids.shape[:2], self.n)))


class _Switches:
    def __init__(self, structure: _Tables, table: Array, choices: Choices) -> None:
        self._structure, self._table, self._choices = structure, table, choices
        e = choices.engine
        self._cell = e.sum_over_players(choices.actions * e.constant(structure.strides))[:, None]
        self.payoffs = structure.payoffs_at(e, table, self._cell)

    def deviations(self) -> Array:
        e, structure = self._choices.engine, self._structure
        moves = e.arange(structure.m)[:, None, None] - self._choices.actions
        cells = self._cell + moves * e.constant(structure.strides)
        return structure.payoffs_at(e, self._table, cells)

    def gains(self) -> None:
        return None
