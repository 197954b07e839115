"""What the learners with inertia remember: when two regrets tie, and how willing to be."""

from typing import NamedTuple

from mce_envs.agents.base import Seats, Turn
from mce_envs.agents.choosing import rounding_error, tiny
from mce_envs.arrays import Array
from mce_envs.statistics import running_mean


class Experience(NamedTuple):
    """Each player's summary of its payoffs, (games, k). `best` below is its highest regret.

    Attributes:
        tolerance: The rounding error of its mean regrets, within which they tie.
        mean_reward: Its mean reward; None under a constant willingness, which needs no rewards.
        record: The highest mean payoff that any of its actions has had.
    """

    tolerance: Array
    mean_reward: Array | None
    record: Array

    @classmethod
    def empty(cls, seats: Seats, default_willingness: bool) -> "Experience":
        e, shape = seats.engine, seats.shape
        mean_reward = e.full(shape, 0) if default_willingness else None
        return cls(e.full(shape, 0), mean_reward, e.full(shape, -e.xp.inf))

    def with_tolerance(self, turn: Turn, best: Array, forgetting: float | None) -> "Experience":
        """Return it with the last round's rounding error, for regrets under `forgetting`."""
        # A mean over rounds, since the last reward alone can be 0.
        size = abs(best) if turn.known_rewards is None else abs(best) + abs(turn.rewards)
        tolerance = running_mean(
            self.tolerance, rounding_error(turn.engine, size), turn.round, forgetting
        )
        return Experience(tolerance, self.mean_reward, self.record)

    def with_record(self, turn: Turn, best: Array, forgetting: float | None) -> "Experience":
        """Return it with the last reward in `mean_reward` and `record`, if it keeps those."""
        if self.mean_reward is None:
            return self
        mean_reward = running_mean(self.mean_reward, turn.rewards, turn.round, forgetting)
        record = turn.engine.xp.maximum(self.record, mean_reward + best)
        return Experience(self.tolerance, mean_reward, record)

    def willingness(self, turn: Turn, best: Array, own: Array) -> Array:
        """Return clip(0.5 · gain / (record - own payoff) / √t, min(1/n, 0.5), 0.5).

        `own` is the regret of the current action, so the gain is `best - own`.
        """
        e, gain = turn.engine, best - own
        room = e.maximum(self.record - (self.mean_reward + best) + gain, tiny(e))
        wanted = gain / room * (0.5 / turn.round**0.5)  # at most 0.5, since gain <= room
        return e.maximum(wanted, min(1 / turn.seats.game.n_players, 0.5))
