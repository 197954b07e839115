"""Aspiration learning."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import uniform_actions
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction, NonNegative, check_float


@dataclass(frozen=True)
class Aspiration(Learner, CheckedFields):
    """Aspiration learning: stay while the cost is at most a level, which drifts towards the cost.

    A player needs only its own reward, and its cost is minus that. After round t it leaves for a
    random other action with the probability clip(c · (cost - level) / |cost| / √t, 0, 0.5). Then
    level += k · (min(cost, level + |level|) - level), so one huge cost cannot ruin the level.

    It weighs a cost against its size, so unlike the other learners it depends on the payoffs' zero.
    Nothing is proven: play freezes when the levels have caught up with the costs.

    Args:
        sensitivity: c, how readily a player leaves.
        step_size: k, how fast its level moves.
        level: The first level, as a cost; by default the first cost less half its size.
    """

    sensitivity: NonNegative = 4.0
    step_size: Fraction = 0.03
    level: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.level is not None and check_float("level", self.level) == 0:
            raise ValueError("level must not be 0: it can at most double, so it would never rise")

    def draws(self, seats: Seats) -> int:
        return 2

    def start(self, seats: Seats) -> Array:
        return seats.engine.full(seats.shape, self.level or 0)

    def act(self, level: Array, turn: Turn) -> tuple[Array, Array]:
        e, m, cost = turn.engine, turn.seats.game.n_actions, -turn.rewards
        level = e.xp.where(level == 0, cost - abs(cost) / 2, level)  # 0 stands for no level yet
        urge = self.sensitivity * (cost - level) / turn.round**0.5
        leaves = (turn.random[0] * abs(cost) < urge) & (turn.random[0] < 0.5)
        other = (turn.actions + 1 + uniform_actions(e, max(m - 1, 1), turn.random[1])) % m
        level = level + self.step_size * e.xp.minimum(cost - level, abs(level))
        return e.xp.where(leaves, other, turn.actions), level
