"""Independent Q-learning."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import best_of, exploring
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction


@dataclass(frozen=True)
class QLearning(Learner, CheckedFields):
    """Independent Q-learning: mostly take the action whose own rewards have been highest.

    Watkins's rule (1989) for a single state: Q(a) moves towards each reward that a brings. Every
    Q(a) starts at the player's first reward, so the payoffs' zero does not matter. Each player
    explores on its own. Among other learners its rewards are not stationary, and nothing is proven.

    Args:
        step_size: The weight of the newest reward.
        exploration: The probability of a uniformly drawn action. By default it is √(m / (m + t)).
    """

    step_size: Fraction = 0.1
    exploration: Fraction | None = None

    def draws(self, seats: Seats) -> int:
        return 2

    def start(self, seats: Seats) -> tuple[Array, Array]:
        e = seats.engine
        return e.full((seats.game.n_actions, *seats.shape), 0), e.full(seats.shape, 0)

    def act(self, memory: tuple[Array, Array], turn: Turn) -> tuple[Array, tuple[Array, Array]]:
        e, m, (values, first_reward) = turn.engine, turn.seats.game.n_actions, memory
        first_reward = first_reward + turn.rewards * (turn.round == 1)  # `values` count from here
        error = turn.rewards - first_reward - e.chosen(values, turn.actions)
        values = e.add_chosen(values, turn.actions, self.step_size * error)
        greedy = best_of(e, values + first_reward, turn.random[0])
        exploration = self.exploration or (m / (m + turn.round)) ** 0.5
        return exploring(turn, greedy, exploration, turn.random[1]), (values, first_reward)
