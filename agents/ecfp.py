"""Empirical centroid fictitious play."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import best_of, in_proportion, logit_weights
from mce_envs.agents.everyone import expected_payoffs, under_centroids
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction, NonNegative
from mce_envs.observations import Centroids


@dataclass(frozen=True)
class ECFP(Learner, CheckedFields):
    """Empirical centroid fictitious play: a best reply to everyone playing the centroid.

    From Swenson, Kar and Xavier, equation 4. Under A.2 the frequencies converge to the set of
    mean-centric equilibria (Theorem 2), and under A.3 the centroid converges to the set of
    consensus equilibria (Theorem 1). Identical players all take the same action in a round, so the
    welfare can be poor all the while. Neither theorem covers the options.

    Args:
        smoothing: A temperature, in the payoffs' unit: a player draws its action in proportion to
            exp(expected payoff / smoothing), which spreads a crowd. 0 is the best reply.
        step_size: The weight of the newest round in the centroid; None is the plain mean.
        willingness: Inertia: the probability that a player replies, and does not repeat its action.
    """

    smoothing: NonNegative = 0.0
    step_size: Fraction | None = None
    willingness: Fraction = 1.0
    needs_game = True

    @property
    def observation(self) -> Centroids:  # type: ignore[override]
        return Centroids(self.step_size)

    def draws(self, seats: Seats) -> int:
        return 1 if self.willingness == 1 else 2

    def act(self, memory: None, turn: Turn) -> tuple[Array, None]:
        e, payoffs = turn.engine, expected_payoffs(turn, under_centroids)
        if self.smoothing:
            reply = in_proportion(e, logit_weights(e, payoffs, self.smoothing), turn.random[0])
        else:
            reply = best_of(e, payoffs, turn.random[0])
        if self.willingness == 1:
            return reply, None
        return e.xp.where(turn.random[1] < self.willingness, reply, turn.actions), None
