"""The exact optimum of a small game, by trying every way to count its players on its actions."""

from collections.abc import Sequence

import numpy as np

from mce_envs.arrays import NUMPY
from mce_envs.arrays.sparse import count_vectors
from mce_envs.games import CongestionGame, DecomposableGame, Game
from mce_envs.games.params import NO_EFFECTS, Effects

_ROUNDS_AT_ONCE = 16  # so that their totals stay in the cache
_NEVER = -1e200  # the reward for a closed action; -inf would give NaN where nobody takes it


def is_anonymous(game: Game) -> bool:
    """Say whether a player's payoff depends on the others only through their counts."""
    return isinstance(game, CongestionGame | DecomposableGame) and game.n_populations == 1


def highest_welfare(rounds: Sequence[Game], n_games: int = 1) -> np.ndarray:
    """Return the highest welfare of any joint action, (games, rounds).

    `rounds` are one anonymous game under each round's changes, with the numbers of `n_games`
    copies. The welfare is linear in those changes, so a matrix product scores many rounds at once.

    >>> from mce_envs import games
    >>> highest_welfare([games.braess(60)]).round(9).tolist()
    [[-83.0]]
    """
    game = rounds[0].without_transfers()
    if not is_anonymous(game):
        raise ValueError("the welfare score needs a congestion game with one population")
    counts = count_vectors(game.n_players, game.n_actions)
    unchanged = game.params._replace(effects=NO_EFFECTS)
    if isinstance(game, DecomposableGame):  # it has no resources, so nothing changes
        shared = game.structure.value(NUMPY, unchanged.common, counts[..., None].astype(float))
        best = (shared[:, 0] + _best_preferences(game, counts) / game.n_players).max()
        return np.full((n_games, len(rounds)), best)

    assert isinstance(game, CongestionGame)
    loads = game.loads_of(NUMPY, counts[..., None].astype(float)).T
    places = loads.astype(np.int64) + np.arange(len(loads))[:, None] * (game.n_players + 1)
    weights = [_weights(game, one.params.effects, n_games) for one in rounds]
    highest = []
    for copy, by_round in enumerate(np.transpose(weights, (2, 0, 1))):
        level = game.replaced(params=unchanged.of_games(NUMPY, [copy]))
        terms = np.concatenate([total_rewards(level, game.n_players).take(places), loads, counts])
        own = _best_preferences(level, counts)
        distinct, rows = np.unique(by_round, axis=0, return_inverse=True)
        blocks = np.split(distinct, range(_ROUNDS_AT_ONCE, len(distinct), _ROUNDS_AT_ONCE))
        totals = np.concatenate([(block @ terms + own).max(axis=1) for block in blocks])
        highest.append(totals[rows.ravel()])
    return np.array(highest) / game.n_players


def _weights(game: CongestionGame, effects: Effects, n_games: int) -> np.ndarray:
    """Return the weights of the resources' rewards, their loads and the counts, (terms, games)."""
    factor, extra, _, substitutes = effects
    weights = np.zeros((2 * game.n_resources + game.n_actions, n_games, 1))
    rewards, loads, counts = np.split(weights, [game.n_resources, 2 * game.n_resources])
    rewards += 1.0 if factor is None else factor
    loads -= 0.0 if extra is None else extra
    if substitutes is not None:  # a copy of another action adds no outcome
        counts += _NEVER * (substitutes != np.arange(game.n_actions)[:, None, None])
    return weights[..., 0]


def total_rewards(game: CongestionGame, most: int) -> np.ndarray:
    """Return what all users of a resource get at the loads 0 to `most`, (resources, most + 1).

    Past a resource's highest possible load, the entries repeat.
    """
    loads = np.minimum(np.arange(most + 1.0), game.route_sets.users[:, None])
    return loads * game.without_transfers().rewards_at(NUMPY, loads[..., None])[0, ..., 0]


def best_preferences_by_sum(steps: np.ndarray, preferences: np.ndarray) -> np.ndarray:
    """Return the highest total of `preferences` (n, m) for each sum of `steps`; -inf if none."""
    best = np.zeros(1)
    for row in preferences:
        joined = np.full(len(best) + steps.max(), -np.inf)
        for step, preference in zip(steps, row, strict=True):
            reached = joined[step : step + len(best)]
            np.maximum(reached, best + preference, out=reached)
        best = joined
    return best


def _best_preferences(game: Game, counts: np.ndarray) -> np.ndarray | float:
    """Return the highest total of the players' preferences for each of `counts` (m, vectors)."""
    if game.params.own_payoffs is None:
        return 0.0
    # The counts are the digits of one sum. The first follows from the others.
    steps = np.append(0, (game.n_players + 1) ** np.arange(game.n_actions - 1))
    return best_preferences_by_sum(steps, game.preferences)[steps @ counts]
