"""Playing a Markov game: whole plays of tables, scored exactly, and single steps, sampled.

States, actions and uniform random numbers are (games, n). The step t may be traced.
"""

from typing import Any, NamedTuple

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


class Trace(NamedTuple):
    """What `hindsight_regret` needs of a step, or with a leading axis of all steps.

    Attributes:
        cells: Each player's action and state, as a · S + s, (games, n).
        used, paid: Each player's resource, and minus its cost, (games, n).
        joined: Minus each resource's cost for one more user, (resources, games, 1).
    """

    cells: Array
    used: Array
    paid: Array
    joined: Array


class Step:
    """All that follows when players in `states` take `actions` in step t.

    Attributes:
        payoffs: What each player gets, (games, n).
        welfare: Their mean, (games,).
    """

    def __init__(
        self, e: Engine, game: MarkovCongestionGame, t: Any, states: Array, actions: Array
    ) -> None:
        self.engine, self.game, self.actions = e, game, actions
        (process, costs), cells = game.params.common, actions * game.n_states + states
        used = game.of_players(e, process.resources, cells, 2)
        both = costs.now_and_joined(e, counts_of(e, used, game.n_resources + 1))
        paid, own = game.of_players(e, both[0], used), process.rewards[t % len(process.rewards)]
        self.trace = Trace(cells, used, paid, both[1])
        self.payoffs = game.of_players(e, own, cells, 2) + paid
        self.welfare = e.sum_over_players(self.payoffs) / float(game.n_players)

    def next_states(self, random: Array) -> Array:
        e, game, cells = self.engine, self.game, self.trace.cells
        drawn = in_proportion(e, game.of_players(e, game.process.probabilities, cells, 2), random)
        cells = drawn * (game.n_actions * game.n_states) + cells
        return game.of_players(e, game.process.successors, cells, 3)


def hindsight_regret(e: Engine, game: MarkovCongestionGame, trace: Trace, steps: Any) -> Array:
    """Return the players' mean of Σ_t [max_a Q_i(t, s_t, a) - Q_i(t, s_t, a_t)], (games,).

    Q_i is optimal against the resources that the others really used. The sum is over the first
    `steps` steps, so 0 steps cost nothing, under `jax.jit` too. It goes back one step at a time,
    and never holds a whole table per player.
    """
    process, (_, n_games, n) = game.process, trace.cells.shape
    if isinstance(steps, int) and not steps:
        return e.full((n_games,), 0)
    successors = rows_of(e, process.successors, n_games)
    resources = rows_of(e, process.resources, n_games)
    players = e.arange(n_games * n).reshape(n_games, n)
    chosen = trace.cells * (n_games * n) + players
    visited = trace.cells % game.n_states * (n_games * n) + players

    def backward(so_far: tuple[Array, Array], steps_left: Any) -> tuple[Array, Array]:
        t = steps - 1 - steps_left
        crowding = e.set_chosen(trace.joined[t], trace.used[t], trace.paid[t])
        q = process.expected_next(e, so_far[1], successors)
        q += game.to_players(e, process.rewards[t % len(process.rewards)])
        if not game.pays_by_state:
            q += picked(e, crowding, resources)
        values = e.max(q, 0)
        regrets = e.take(values.reshape(-1), visited[t]) - e.take(q.reshape(-1), chosen[t])
        if game.pays_by_state:  # such a cost changes no regret, and is cheaper to add now
            values += picked(e, crowding, resources[0])
        return so_far[0] + regrets, values

    nothing = e.full((n_games, n), 0), e.full((game.n_states, n_games, n), 0)
    return e.sum_over_players(e.loop(backward, nothing, 0, steps)[0]) / n
