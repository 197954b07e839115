"""Simple experimentation dynamics."""

from dataclasses import dataclass
from typing import NamedTuple

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import exploring, rounding_error
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction


class Baseline(NamedTuple):
    """A player's usual action, and what that paid when it was last played."""

    action: Array
    reward: Array


@dataclass(frozen=True)
class SimpleExperimentation(Learner, CheckedFields):
    """Simple experimentation: now and then try any action, and adopt it if it paid more.

    From Marden, Young, Arslan and Shamma (2009). A player compares an experiment with the last
    reward of its usual action. In a weakly acyclic game, and so in any potential game, a late round
    is a pure Nash equilibrium with a probability as near 1 as one likes, if `exploration` is small
    enough. Experiments never stop, so that takes an `exploration` well below 1/n.

    Args:
        exploration: The probability that a player draws its action uniformly.
    """

    exploration: Fraction = 0.01

    def start(self, seats: Seats) -> Baseline:
        e = seats.engine
        return Baseline(e.full(seats.shape, 0, e.index), e.full(seats.shape, -e.xp.inf))

    def act(self, memory: Baseline, turn: Turn) -> tuple[Array, Baseline]:
        xp, rewards = turn.engine.xp, turn.rewards
        paid_more = rewards - rounding_error(turn.engine, rewards) > memory.reward
        keeps = paid_more | (turn.actions == memory.action)
        usual = xp.where(keeps, turn.actions, memory.action)
        baseline = Baseline(usual, xp.where(keeps, rewards, memory.reward))
        return exploring(turn, usual, self.exploration, turn.random[0]), baseline
