"""Replying to what all players did, for learners that know the game."""

from collections.abc import Callable
from typing import NamedTuple

from mce_envs.agents.base import Turn
from mce_envs.arrays import Array, Engine
from mce_envs.games.base import Game, Outcome
from mce_envs.games.params import Params

_CELLS_AT_ONCE = 1 << 21
_BELIEFS_AT_ONCE = 256  # in a large game, each may need a whole distribution of loads


class Beliefs(NamedTuple):
    """Observations that are mixed strategies, each of which is taken as a game of its own.

    Attributes:
        game: The game of each belief.
        strategies: (m, beliefs, rows), with a row per player or per population.
        copies: The copy of the batch that each belief is about.
    """

    engine: Engine
    game: Game
    strategies: Array
    copies: Array


def expected_payoffs(turn: Turn, common_payoffs: Callable[[Beliefs], Array]) -> Array:
    """Return what each action would pay the learner's seats, (m, games, k or 1).

    `common_payoffs` gives the payoffs' common part, (m, beliefs, populations or n).
    """
    e, seats, game = turn.engine, turn.seats, turn.seats.game
    n_games, viewers, length = turn.observations.shape
    rows = turn.observations.reshape(n_games * viewers, -1, game.n_actions)
    by_action = e.permute(rows, (2, 0, 1))
    strategies = by_action.reshape(-1).reshape(by_action.shape)  # players last in memory too
    if viewers > 1 or len(seats.players) == 1:  # noise may have made them no distributions
        strategies = e.maximum(strategies, 1e-30)
        strategies = strategies / e.sum(strategies, 0)
    if viewers == 1:
        common = common_payoffs(Beliefs(e, game, strategies, slice(None)))
        common = seats.select(
            game.to_players(e, common) if common.shape[-1] < game.n_players else common
        )
    else:
        most = max(_BELIEFS_AT_ONCE, _CELLS_AT_ONCE // game.cells())
        step = max(1, min(most, _CELLS_AT_ONCE // length))
        common = _of_each_viewer(turn, common_payoffs, strategies, step)
    own = game.params.own_payoffs
    return common if own is None else common + seats.select(game.as_chosen(e, own))


def _of_each_viewer(
    turn: Turn, common_payoffs: Callable[[Beliefs], Array], strategies: Array, step: int
) -> Array:
    e, game, (n_games, k) = turn.engine, turn.seats.game, turn.seats.shape
    step, pieces, are_alike = step if e.chunk_cells else n_games * k, [], game.n_copies == 1
    for first in range(0, n_games * k, step):
        beliefs = first + e.arange(min(step, n_games * k - first))
        copies = game if are_alike else game.replaced(params=_common_part(e, game, beliefs // k))
        common = common_payoffs(
            Beliefs(e, copies, strategies[:, first : first + step], beliefs // k)
        )
        if common.shape[-1] > 1:
            column = e.constant(turn.seats.players)[beliefs % k]
            if common.shape[-1] < game.n_players:
                column = e.constant(game.population_of)[column]
            common = common[:, beliefs - first, column, None]
        pieces.append(common)
    return e.xp.concat(pieces, axis=1).reshape(-1, n_games, k)


def _common_part(e: Engine, game: Game, copies: Array) -> Params:
    """Return the numbers of `copies`, without those per player, which would take time n²."""
    return game.params._replace(own_payoffs=None, tolls=None).of_games(e, copies)


def under_profile(beliefs: Beliefs) -> Array:
    e, game, profile, _ = beliefs
    return game.as_chosen(e, game.structure.expected(e, game.params, game.as_driven(e, profile)))


def under_centroids(beliefs: Beliefs) -> Array:
    e, game, centroids, _ = beliefs
    driven = game.as_driven(e, centroids)
    return game.as_chosen(e, game.structure.expected_under_centroids(e, game.params, driven))


def summed_deviations(e: Engine, game: Game, samples: Array) -> Array:
    """Return the common part of Σ_y u_i(a, y_-i), over the joint actions (beliefs, y, n)."""
    n_beliefs, n_samples, n = samples.shape
    params = _common_part(e, game, e.arange(n_beliefs * n_samples) // n_samples)
    deviations = Outcome(e, game.replaced(params=params), samples.reshape(-1, n)).deviations
    return e.sum(deviations.reshape(-1, n_beliefs, n_samples, n), 2)
