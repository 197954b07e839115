"""All that follows from one joint action."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from mce_envs.arrays import Array, Engine

if TYPE_CHECKING:
    from mce_envs.games.base import Game


class Choices:
    """A joint action (games, n), and its `counts` of players, (m, games, populations)."""

    def __init__(self, e: Engine, game: "Game", actions: Array) -> None:
        m, n_games, populations = game.n_actions, actions.shape[0], game.n_populations
        cells = actions  # each player's place in the flattened counts
        if n_games * populations > 1:
            cells = actions * (n_games * populations)
        if n_games > 1:
            cells += (e.arange(n_games) * populations)[:, None]
        if populations > 1:
            cells += e.constant(game.population_of)
        self.engine, self.actions, self.cells = e, actions, cells
        self.counts = e.bincount(cells, m * n_games * populations).reshape(m, n_games, populations)

    def look_up(self, table: Array) -> Array:
        """Return each player's entry (..., games, n) of `table` (..., m, games, populations)."""
        return self.engine.take(table.reshape(*table.shape[:-3], -1), self.cells, -1)


class Switches(Protocol):
    """The common part of the payoffs: as played, (games, n), and after each lone switch."""

    payoffs: Array

    def deviations(self) -> Array:
        """Return a new array of what each player would get on each action, (m, games, n)."""

    def gains(self) -> Array | None:
        """Return the best gain of a player on each action, (m, games, populations).

        A gain of 0 may show as a loss. It is None if players on one action are not alike.
        """


class SwitchTable:
    """Switches among players who are alike. A player on action a gets `stay[a]`.

    After a switch to b it gets `table()[b, a]`, (m, m, games, populations), computed on demand.
    """

    def __init__(self, choices: Choices, stay: Array, table: Callable[[], Array]) -> None:
        self._choices, self._stay, self._make_table = choices, stay, table
        self.payoffs = choices.look_up(stay)

    @cached_property
    def _table(self) -> Array:
        return self._make_table()

    def deviations(self) -> Array:
        return self._choices.look_up(self._table)

    def gains(self) -> Array:
        return self._choices.engine.max(self._table, 0) - self._stay


class Outcome:
    """The joint `actions` (games, n) of `game`. Its arrays are shared: read them only.

    Attributes:
        counts: The number of players who chose each action, (m, games, populations).
        payoffs: u_i(y), (games, n).
    """

    _welfare: Array | None = None
    _deviations: Array | None = None

    def __init__(self, e: Engine, game: "Game", actions: Array) -> None:
        params, choices = game.params, Choices(e, game, actions)
        self.engine, self.game, self.actions, self.counts = e, game, actions, choices.counts
        if params.effects.substitutes is not None:
            driven = choices.look_up(e.broadcast(params.effects.substitutes, choices.counts.shape))
            choices = Choices(e, game, driven)
        self._choices, self._switches = choices, game.structure.switches(e, params, choices)
        self.payoffs = self._switches.payoffs
        if params.own_payoffs is not None:
            self.payoffs = self.payoffs + self._chosen(params.own_payoffs)

    @property
    def welfare(self) -> Array:
        """The mean of the payoffs without tolls, which are transfers, (games,)."""
        if self._welfare is None:
            payoffs = self.untolled_payoffs if self.game.params.tolls else self.payoffs
            self._welfare = self.engine.sum_over_players(payoffs) / float(self.game.n_players)
        return self._welfare

    @cached_property
    def untolled_payoffs(self) -> Array:
        """The payoffs without tolls, (games, n)."""
        params, common = self.game.params.without_tolls(), self._switches.payoffs
        if params.common is not self.game.params.common:  # marginal-cost tolls are in that part
            common = self.game.structure.switches(self.engine, params, self._choices).payoffs
        return common if params.own_payoffs is None else common + self._chosen(params.own_payoffs)

    @property
    def deviations(self) -> Array:
        """u_i(a, y_-i), (m, games, n)."""
        if self._deviations is None:
            own, common = self.game.params.own_payoffs, self._switches.deviations()
            deviations = common if own is None else common + own
            self._deviations = self.game.as_chosen(self.engine, deviations)
        return self._deviations

    def largest_gain(self) -> Array:
        """Return the most that any player gains by switching alone, (games,)."""
        e = self.engine
        if (gains := self._gains_by_action()) is not None:
            return e.max_per_game(gains, self.counts)
        return e.max(e.max(self.deviations, 0) - self.payoffs, -1)

    def mean_gain(self) -> Array:
        """Return the mean over players of the most that each gains by switching alone, (games,)."""
        e = self.engine
        if (gains := self._gains_by_action()) is not None:
            totals = e.dot_over_actions(self.counts, e.maximum(gains, 0.0))
        else:
            totals = e.max(self.deviations, 0) - self.payoffs
        return e.sum_over_players(totals) / self.game.n_players

    def potential(self) -> Array:
        """Return the potential, (games,)."""
        e, params = self.engine, self.game.params
        common = self.game.structure.potential(e, params, self._choices)
        if params.own_payoffs is None:
            return common
        return common + e.sum_over_players(self._chosen(params.own_payoffs))

    def mean_own_payoff(self) -> Array:
        """Return the players' mean of `Params.own_payoffs` at their actions, (games,) or (1,)."""
        e, own = self.engine, self.game.params.own_payoffs
        if own is None:
            return e.full((1,), 0)
        return e.sum_over_players(self._chosen(own)) / self.game.n_players

    def _gains_by_action(self) -> Array | None:
        """Return `Switches.gains` if they are the players' whole gains."""
        params = self.game.params
        is_whole = params.own_payoffs is None and params.effects.substitutes is None
        return self._switches.gains() if is_whole else None

    def _chosen(self, own_payoffs: Array) -> Array:
        """Return f_i(y_i), (games, n)."""
        e, actions, (_, n_games, n) = self.engine, self._choices.actions, own_payoffs.shape
        if n_games > 1:
            return e.chosen(own_payoffs, actions)
        return e.take(own_payoffs.reshape(-1), actions * n + e.arange(n))
