"""Online mirror descent, which is also the solver of Markov congestion games."""

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import logit
from mce_envs.arrays import Array, Engine
from mce_envs.checks import check_float
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import Plays
from mce_envs.games.markov.process import expected_sum, regrets_of
from mce_envs.statistics import Count

_GROWTH, _CUT = 1.05, 0.7


class Descent(NamedTuple):
    """The table of summed action values, and what sets the rate of each column, (games, k)."""

    scores: Array
    rate: Array
    first_rate: Array
    regret: Array


@dataclass(frozen=True)
class MirrorDescent(Learner):
    """Online mirror descent, for Markov congestion games only.

    From Pérolat and others (2022). Each population plays the softmax of the summed action values
    of its own past tables. They prove convergence in continuous time, for a mean-field game whose
    costs rise with the crowd. With n players and steps of finite size it is only measured.

    Args:
        learning_rate: The constant weight of each round's action values. The default, None,
            ignores the payoffs' unit. It starts at 0.5 over the table's mean regret per step, grows
            by 5% when that regret falls, and is cut by 30% when it rises, down to 1/t of its start.
    """

    learning_rate: float | None = None
    needs_game = True

    def __post_init__(self) -> None:
        if self.learning_rate is not None:
            check_float("learning_rate", self.learning_rate, 1e-300)

    def start(self, seats: Seats) -> NoReturn:
        raise ValueError(
            "mirror_descent plays tables, in `play` and `compare` on a Markov congestion game; "
            "in a repeated game use hedge"
        )

    def act(self, memory: None, turn: Turn) -> NoReturn:
        self.start(turn.seats)

    def descend(self, memory: Descent, last: Plays, t: Count) -> tuple[Array, Descent]:
        """Return the tables after round t, and the next memory."""
        e, game, where = last.engine, last.game, last.engine.xp.where
        regrets = regrets_of(e, game.process.action_values(e, last.rewards, last.actions))
        regret = expected_sum(e, last.occupancy, regrets) / game.horizon
        first = memory.first_rate + (t == 1) * 0.5 / where(regret > 0, regret, 1.0)
        rate = where(regret > memory.regret, _CUT * memory.rate, memory.rate)
        rate = e.xp.maximum(where(regret < memory.regret, _GROWTH * rate, rate), first / t)
        scores = memory.scores - (self.learning_rate or rate) * regrets
        tables = e.xp.moveaxis(logit(e, e.xp.moveaxis(scores, 1, 0), 1.0), 0, 1)
        return tables, Descent(scores, rate, first, regret)


def first_descent(e: Engine, shape: tuple[int, ...]) -> Descent:
    """Return the memory before round 1, for tables of `shape`."""
    return Descent(e.full(shape, 0), *[e.full(shape[-2:], 0)] * 3)


def solve(e: Engine, game: MarkovCongestionGame, rounds: int = 300) -> Array:
    """Return an approximate equilibrium of each copy in `game`: mirror descent's last table."""
    uniform = game.uniform_policy(e, game.n_copies, game.n_populations)

    def one_round(so_far: tuple[Array, Descent], t: Count) -> tuple[Array, Descent]:
        return MirrorDescent().descend(so_far[1], Plays(e, game, so_far[0]), t)

    return e.loop(one_round, (uniform, first_descent(e, uniform.shape)), 1, rounds + 1)[0]
