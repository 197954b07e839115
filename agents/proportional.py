"""Proportional switching."""

from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import in_proportion, rounding_error, tiny
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Fraction, Positive
from mce_envs.observations import Regrets

_MOST_WILLING = 0.9  # some inertia always remains
_COLLAPSE = 50.0  # players' own moves hardly ever shrink a spread by this factor in one round


def huge_cost_has_ended(
    turn: Turn, spread: Array, last: Array, scale: Array
) -> tuple[Array, Array]:
    """Return which players' `scale` is outdated, and the next value of `last`; all (games, k).

    A spread is the difference between a player's best and worst action. A scale is outdated when a
    spread of about its size collapses at once. A tie has no size, so it is passed over.
    """
    e, payoff_size = turn.engine, last if turn.known_rewards is None else turn.known_rewards
    is_tie = spread <= _COLLAPSE * rounding_error(e, payoff_size)
    has_ended = ~is_tie & (_COLLAPSE * spread < last) & (scale < _COLLAPSE * last)
    return has_ended, e.xp.where(is_tie, last, spread)


@dataclass(frozen=True)
class Proportional(Learner, CheckedFields):
    """Proportional switching: the more a player could gain, the likelier it is to move.

    An action's gain is its regret less that of the current action. A player moves with the
    probability min(rate · largest gain / scale, 0.9), to a better action drawn in proportion to
    its gain. Moves thin out near an equilibrium, so one rate suits any number of players.

    Args:
        rate: The probability of moving for a gain of one `scale`.
        scale: A gain, in the payoffs' unit. By default it is the widest difference between its
            best and its worst action that the player has seen, which ignores the unit and zero.
            It starts afresh when that difference falls 50-fold at once, as after a huge cost.
        forgetting: The weight of the newest round in the regrets; None is the plain mean.
    """

    rate: Positive = 0.4
    scale: Positive | None = None
    forgetting: Fraction | None = 1.0

    @property
    def observation(self) -> Regrets:  # type: ignore[override]
        return Regrets(self.forgetting)

    def draws(self, seats: Seats) -> int:
        return 2

    def start(self, seats: Seats) -> tuple[Array, Array]:
        e = seats.engine
        return e.full(seats.shape, self.scale or tiny(e)), e.full(seats.shape, 0)

    def act(self, memory: tuple[Array, Array], turn: Turn) -> tuple[Array, tuple[Array, Array]]:
        e, regrets, (scale, last) = turn.engine, turn.by_action, memory
        best, own = e.max(regrets, 0), e.chosen(regrets, turn.actions)
        if self.scale is None:
            spread = best - e.xp.min(regrets, axis=0)
            is_outdated, last = huge_cost_has_ended(turn, spread, last, scale)
            scale = e.xp.where(is_outdated, spread, e.xp.maximum(scale, spread))
        moves = turn.random[0] < e.minimum((best - own) / scale * self.rate, _MOST_WILLING)
        better = in_proportion(e, e.maximum(regrets - own, 0.0), turn.random[1])
        return e.xp.where(moves, better, turn.actions), (scale, last)
