"""Joint strategy fictitious play with inertia."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import bernoulli, one_of
from mce_envs.agents.inertia import Experience
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction
from mce_envs.observations import Regrets


@dataclass(frozen=True)
class JSFP(Learner, CheckedFields):
    """Joint strategy fictitious play: move to the action of highest regret, but not every time.

    From Marden, Arslan and Shamma's conference paper (2005), sections IV and V. A player keeps an
    action that is still among the best. Otherwise it takes a best one with the probability
    `willingness`. In a potential game play converges to a pure Nash equilibrium almost surely, for
    any willingness that keeps away from 0 and 1 (Theorem 4.1 without forgetting, and 5.1 with it).
    The full proof (Marden's dissertation, 2007, section 3.2.3) also needs that no player is
    indifferent between two actions, or that all pure equilibria are strict.

    Args:
        willingness: A constant, of which 1 is no inertia. The paper's 0.5 oscillates from about
            1,000 players on. The default, None, works at any size and ignores the payoffs' unit
            and zero: clip(0.5 · gain / (record - own) / √t, min(1/n, 0.5), 0.5). Here `own` is the
            mean payoff that the current action would have had, `gain` is how much higher that of
            the best action is, and `record` is the highest such payoff so far.
        forgetting: The weight of the newest round, 0.03 in the paper; None is the plain mean.
    """

    willingness: Fraction | None = None
    forgetting: Fraction | None = 0.5

    @property
    def observation(self) -> Regrets:  # type: ignore[override]
        return Regrets(self.forgetting)

    def start(self, seats: Seats) -> Experience:
        return Experience.empty(seats, default_willingness=self.willingness is None)

    def act(self, memory: Experience, turn: Turn) -> tuple[Array, Experience]:
        e, regrets = turn.engine, turn.by_action
        best, own = e.max(regrets, 0), e.chosen(regrets, turn.actions)
        memory = memory.with_tolerance(turn, best, self.forgetting)
        memory = memory.with_record(turn, best, self.forgetting)
        willingness = self.willingness or memory.willingness(turn, best, own)

        can_gain = own < best - memory.tolerance
        is_willing, random = bernoulli(e, willingness, turn.random[0])
        reply = one_of(e, self._replies(regrets, best, own, memory.tolerance), random)
        return e.xp.where(can_gain & is_willing, reply, turn.actions), memory

    def _replies(self, regrets: Array, best: Array, own: Array, tolerance: Array) -> Array:
        """Mark the actions among which a player who moves chooses: the best ones."""
        return regrets >= best - tolerance
