"""The entrant "oracle" of each task. It knows the game and controls all agents, so has no rank."""

from typing import cast

import numpy as np

from mce_envs.agents.base import Authority, Entrant, Learner, Turn, View
from mce_envs.agents.choosing import rounding_error
from mce_envs.arrays import NUMPY
from mce_envs.arrays.sparse import count_vectors
from mce_envs.games import CongestionGame, Game
from mce_envs.games.base import Outcome, even_split
from mce_envs.tasks.task import Task

_TOLL_STEPS = 2 * [0.5**k for k in range(1, 7)]  # shares of `max_toll`; twice, to leave a plateau


def oracle_of(task: Task) -> Entrant:
    """Return the reference that shows how much there is to win in `task`."""
    if task.sets_tolls:
        return BestTolls()
    if task.score == "gap":
        return Solver()
    return BestSplit() if task.score == "welfare" else LastEquilibrium()


class Solver(Entrant):
    """Stands for the equilibrium that mirror descent finds in each level of a Markov task."""

    needs_game = True


def copies(game: Game, chosen: np.ndarray) -> Game:
    """Return `game` with the numbers of the `chosen` copies, which may repeat."""
    return game.replaced(params=game.params.of_games(NUMPY, chosen))


def equilibrium_from(game: Game, actions: np.ndarray) -> np.ndarray:
    """Return the pure equilibria (games, n) that best replies reach from `actions`.

    In each copy the player who gains most moves. That raises the potential, so it ends.
    """
    actions, moving = actions.copy(), np.arange(len(actions))
    while len(moving):
        outcome = Outcome(NUMPY, copies(game, moving), actions[moving])
        gains = outcome.deviations.max(axis=0) - outcome.payoffs
        can_gain = gains.max(axis=1) > 100 * rounding_error(NUMPY, abs(outcome.payoffs).max(axis=1))
        rows, players = np.flatnonzero(can_gain), gains.argmax(axis=1)[can_gain]
        moving = moving[rows]
        actions[moving, players] = outcome.deviations[:, rows, players].argmax(axis=0)
    return actions


class LastEquilibrium(Learner):
    """Splits evenly in round 1, and then plays a pure equilibrium of the last round's game."""

    needs_game = acts_at_reset = True

    def act(self, memory: None, turn: Turn) -> tuple[np.ndarray, None]:
        game = turn.seats.game
        if turn.actions.shape[1] < game.n_players:
            raise ValueError("the oracle of a regret task needs all seats")
        if turn.round:
            return equilibrium_from(game, turn.actions), None
        game.potential(turn.actions)  # Without one it raises, where best replies might cycle.
        return even_split(game, turn.seats.n_games), None


class BestSplit(Learner):
    """Keeps a fleet in each level's best fixed split, given that the others reach equilibrium."""

    needs_game = acts_at_reset = True

    def act(self, memory: None, turn: Turn) -> tuple[np.ndarray, None]:
        if turn.round:
            return turn.actions, None
        game, (n_games, size) = turn.seats.game, turn.seats.shape
        if not isinstance(game, CongestionGame) or game.n_populations > 1:
            raise ValueError("the oracle of a fleet needs a congestion game with one population")
        totals = count_vectors(game.n_players, game.n_actions)
        uses = game.loads_of(NUMPY, np.eye(game.n_actions)[..., None])  # (m, resources)
        loads, splits = (uses.T @ totals)[..., None], []
        for copy in np.arange(n_games)[:, None]:
            now, joined = cast(CongestionGame, copies(game, copy)).rewards_at(NUMPY, loads)[..., 0]
            payoffs = uses @ now
            switched = (uses[:, None] * uses) @ (now - joined) + (uses @ joined)[:, None]
            # The others can sit only where nobody gains by switching; the fleet fills the rest.
            content = totals * (switched.max(axis=0) <= payoffs + 1e-9 * abs(payoffs))
            has_room = content.sum(axis=0) >= game.n_players - size
            best = np.where(has_room, (totals * payoffs).sum(axis=0), -np.inf).argmax()
            routes = np.arange(game.n_actions)
            forced, free = (
                routes.repeat((totals - content)[:, best]),
                routes.repeat(content[:, best]),
            )
            spread = np.linspace(0, len(free), size - len(forced), endpoint=False).astype(int)
            splits.append(np.concatenate([forced, free[spread]]))
        return np.array(splits), None


class BestTolls(Authority):
    """Sets the tolls whose equilibrium has the highest welfare in the last round's game.

    A compass search finds them: from no tolls, it tries to raise or lower each by ever smaller
    steps. It remembers the welfare of an even split, by which it notices that a game has changed.
    """

    needs_game = True

    def act(self, memory: np.ndarray | None, view: View) -> tuple[np.ndarray, np.ndarray]:
        assert view.game is not None
        tolls = view.tolls.copy()
        signature = view.game.welfare(even_split(view.game, len(tolls)))
        if len(changed := np.flatnonzero(signature != memory)):
            tolls[changed] = _best_tolls(view, changed)
        return tolls, signature


def _best_tolls(view: View, chosen: np.ndarray) -> np.ndarray:
    """Return the best actions that the search finds for the `chosen` copies."""
    k, count = len(view.tollable), len(chosen)
    moves = np.vstack([np.zeros(k), np.eye(k), -np.eye(k)])
    game = cast(CongestionGame, copies(cast(Game, view.game), chosen.repeat(len(moves))))
    assert game.params.tolls is not None
    amounts = game.params.tolls.amounts + np.zeros((count * len(moves), 1))
    shares, actions = np.zeros((count, k)), even_split(game, count)
    for step in _TOLL_STEPS:
        tried = np.clip(shares[:, None] + step * moves, 0, 1).reshape(-1, k)
        amounts[view.tollable, :, 0] = tried.T * view.max_toll
        tolled = game.replaced(params=game.charging(NUMPY, game.params, amounts))
        ends = equilibrium_from(tolled, actions.repeat(len(moves), axis=0))
        best = tolled.welfare(ends).reshape(count, -1).argmax(axis=1) + len(moves) * np.arange(
            count
        )
        shares, actions = tried[best], ends[best]
    return shares
