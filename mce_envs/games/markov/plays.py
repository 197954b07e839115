"""Playing a Markov game: whole plays of tables, scored exactly, and single steps, sampled.

States, actions and uniform random numbers are (games, n). The step t may be traced.
"""

from typing import Any

from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import in_proportion
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.process import expected_sum, picked, rows_of


class Plays:
    """All that follows when each column plays its table in `actions`, as `Outcome` is for actions.

    Attributes:
        occupancy, rewards: Each column's, as tables; the rewards are expected, against the others.
        counts: The table of each population's summed occupancy.
        payoffs: The expected returns, (games, n), or (games, 1) if all players are alike.
    """

    def __init__(self, e: Engine, game: MarkovCongestionGame, actions: Array) -> None:
        self.engine, self.game, self.actions = e, game, actions
        self.occupancy = game.occupancy_of(e, actions)
        self.rewards = game.expected_under(e, self.occupancy)
        self.counts = game.centroids_of(e, self.occupancy) * e.constant(game.headcounts)
        returns = expected_sum(e, self.occupancy, self.rewards)
        self.payoffs = (
            returns if returns.shape[-1] == game.n_players else game.to_players(e, returns)
        )
        self.welfare = game.sum_over_players(e, returns) / game.n_players

    def largest_gain(self) -> Array:
        """Return the most that any player gains by another table, (games,)."""
        return self.engine.max(self.game.gains(self.engine, self.occupancy, self.rewards), -1)

    def mean_gain(self) -> Array:
        e, game = self.engine, self.game
        return (
            game.sum_over_players(e, game.gains(e, self.occupancy, self.rewards)) / game.n_players
        )


def first_states(e: Engine, game: MarkovCongestionGame, random: Array) -> Array:
    """Draw where the players start, by bisection: a row per player would hold n × S numbers."""
    totals = e.accumulate(game.process.start)
    threshold = random * game.of_players(e, totals, game.n_states - 1)
    states = e.full(tuple(random.shape), 0, e.index)
    for bit in reversed(range((game.n_states - 1).bit_length())):
        further = e.minimum(states + 2**bit, game.n_states - 1)
        states = e.xp.where(game.of_players(e, totals, further - 1) <= threshold, further, states)
    return states


def counts_of(e: Engine, indexes: Array, length: int) -> Array:
    """Return how many players have each of 0 to `length` - 1 in `indexes`, (length, games, 1)."""
    n_games = indexes.shape[0]
    cells = indexes if n_games == 1 else indexes * n_games + e.arange(n_games)[:, None]
    return e.bincount(cells, length * n_games).reshape(length, n_games, 1)


class Step:
    """All that follows when players in `states` take `actions` in step t.

    Attributes:
        payoffs: What each player gets, (games, n).
        welfare: Their mean, (games,).
    """

    def __init__(
        self, e: Engine, game: MarkovCongestionGame, t: Any, states: Array, actions: Array
    ) -> None:
        process, self._engine, self._game = game.process, e, game
        self.states, self.actions = states, actions
        self._cells = actions * game.n_states + states
        self._own = process.rewards[t % len(process.rewards)]
        self._used = self.at_choices(process.resources)
        loads = counts_of(e, self._used, game.n_resources + 1)
        now, self._joined = game.params.common.costs.now_and_joined(e, loads)
        self._crowding = game.of_players(e, now, self._used)
        self.payoffs = self.at_choices(self._own) + self._crowding
        self.welfare = e.sum_over_players(self.payoffs) / game.n_players

    def at_choices(self, x: Array) -> Array:
        """Return the entry of `x` (..., m, S, games, k) at each player's action and state."""
        flat = x.reshape(*x.shape[:-4], -1, *x.shape[-2:])
        return self._game.of_players(self._engine, flat, self._cells)

    def next_states(self, random: Array) -> Array:
        e, process = self._engine, self._game.process
        drawn = in_proportion(e, self.at_choices(process.probabilities), random)
        return e.chosen(self.at_choices(process.successors), drawn)

    def deviations(self) -> Array:
        """Return what each player would have got for each action and state, (m, S, games, n)."""
        e, game = self._engine, self._game
        by_resource = e.set_chosen(self._joined, self._used, self._crowding)
        rewards = picked(e, by_resource, rows_of(e, game.process.resources, len(self._used)))
        rewards += game.to_players(e, self._own)
        return rewards


def hindsight_regret(
    e: Engine, game: MarkovCongestionGame, states: Array, actions: Array, steps: Any
) -> Array:
    """Return the players' mean of Σ_t [max_a Q_i(t, s_t, a) - Q_i(t, s_t, a_t)], (games,).

    Q_i is optimal against the resources that the others really used. `states` and `actions` are
    (horizon, games, n). The sum is over the first `steps` steps, so 0 steps cost nothing, under
    `jax.jit` too. It goes back one step at a time, and never holds a whole table per player.
    """
    _, n_games, n = states.shape
    if isinstance(steps, int) and not steps:
        return e.full((n_games,), 0)
    successors = rows_of(e, game.process.successors, n_games)

    def backward(so_far: tuple[Array, Array], steps_left: Any) -> tuple[Array, Array]:
        t = steps - 1 - steps_left
        step = Step(e, game, t, states[t], actions[t])
        q = step.deviations()
        q += game.process.expected_next(e, so_far[1], successors)
        values = e.max(q, 0)
        return so_far[0] + (e.chosen(values, states[t]) - step.at_choices(q)), values

    nothing = e.full((n_games, n), 0), e.full((game.n_states, n_games, n), 0)
    return e.sum_over_players(e.loop(backward, nothing, 0, steps)[0]) / n
