"""Log-linear learning."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import in_proportion, logit_weights, uniform_actions
from mce_envs.agents.proportional import huge_cost_has_ended
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Flag, NonNegative
from mce_envs.observations import Regrets
from mce_envs.statistics import running_mean

Memory = tuple[Array, Array, Array]  # the mean spread, the rounds that it covers, the last spread


@dataclass(frozen=True)
class LogLinear(Learner, CheckedFields):
    """Log-linear learning: one random player a round makes a noisy best reply to the last round.

    It draws action a in proportion to exp(β · u_i(a, y_-i)), and the others stay. From Blume
    (1993). With a constant β, play in a potential game visits each joint action in proportion to
    exp(β · potential) in the long run, so a large β selects the potential's maxima.

    Args:
        beta: β, in the inverse of the payoffs' unit. The default, None, has no unit and cools
            down: √t over the player's mean difference between its best and worst action. That
            long-run distribution does not hold for it. The mean starts afresh when that
            difference falls 50-fold at once, as after a huge cost.
        warm_up: With k seats, let each revise with probability 1/t in the rounds t up to k, since
            one reviser a round would take k rounds to move a crowd. The long run is the same.
    """

    beta: NonNegative | None = None
    warm_up: Flag = True
    observation = Regrets(1.0)

    def draws(self, seats: Seats) -> int:
        return 2

    def start(self, seats: Seats) -> Memory:
        mean, rounds, last = (seats.engine.full(seats.shape, 0) for _ in range(3))
        return mean, rounds, last

    def act(self, memory: Memory, turn: Turn) -> tuple[Array, Memory]:
        e, regrets, (mean, rounds, last) = turn.engine, turn.by_action, memory
        if self.beta is None:
            spread = e.max(regrets, 0) - e.xp.min(regrets, axis=0)
            is_outdated, last = huge_cost_has_ended(turn, spread, last, mean)
            rounds = e.xp.where(is_outdated, 1.0, rounds + 1)
            mean = running_mean(mean, spread, rounds, None)
            weights = logit_weights(e, regrets, mean / turn.round**0.5)
        else:
            weights = logit_weights(e, regrets * self.beta, 1.0)
        drawn = in_proportion(e, weights, turn.random[0])
        return e.xp.where(self._revisers(turn), drawn, turn.actions), (mean, rounds, last)

    def _revisers(self, turn: Turn) -> Array:
        e, k, random = turn.engine, turn.seats.shape[1], turn.random[1]
        one = e.arange(k) == uniform_actions(e, k, random[:, :1])
        if not self.warm_up:
            return one
        coming = turn.round + 1
        return (one & (coming > k)) | ((random < 1 / coming) & (coming <= k))
