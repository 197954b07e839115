"""Regret matching: over all rounds or the last few, and its plus and predictive forms."""

from dataclasses import dataclass
from typing import NamedTuple

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import bernoulli, in_proportion, tiny
from mce_envs.agents.inertia import Experience
from mce_envs.agents.window import empty_window, remembered, rows_filled
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, Flag, Fraction, PositiveInt
from mce_envs.observations import Regrets


class Memory(NamedTuple):
    """Each player's experience, and what else its form of the rule needs.

    Attributes:
        window: With a finite memory, the regrets of the last rounds.
        totals: With `plus` or `predictive`, the summed regrets, (m, games, k).
        strategy: With those, the probabilities that its regrets gave for the last round.
    """

    experience: Experience
    window: Array | None = None
    totals: Array | None = None
    strategy: Array | None = None


@dataclass(frozen=True)
class RegretMatching(Learner, CheckedFields):
    """Regret matching: draw an action in proportion to its positive regret.

    A player without regret keeps its action. The plain rule is Hart and Mas-Colell's (2000) on
    unconditional regrets: in any game `cce_gap` goes to 0 almost surely, but play need not settle.
    With a finite memory and inertia, play converges to a pure Nash equilibrium almost surely in a
    weakly acyclic game (Young, as section I of Marden, Arslan and Shamma reviews it).

    `plus` and `predictive` keep the first guarantee. As in their papers, they measure regret
    against the player's mixed strategy, and not against the action drawn from it.

    Args:
        memory: Over how many of the last rounds regrets count; None is all of them.
        willingness: The probability that a player draws at all. By default it is 1, and that of
            `BestReply` with a finite memory.
        plus: Regret matching+ (Tammelin, 2014): a summed regret never falls below 0.
        predictive: Count the last round twice, as a prediction of the next. With `plus`, this is
            predictive regret matching+ (Farina, Kroer and Sandholm, 2021).
    """

    memory: PositiveInt | None = None
    willingness: Fraction | None = None
    plus: Flag = False
    predictive: Flag = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory and (self.plus or self.predictive):
            raise ValueError("plus and predictive count all rounds, so they take no memory")

    @property
    def observation(self) -> Regrets:  # type: ignore[override]
        return Regrets(1.0 if self.memory or self.plus or self.predictive else None)

    def start(self, seats: Seats) -> Memory:
        e, m = seats.engine, seats.game.n_actions
        experience = Experience.empty(seats, bool(self.memory) and self.willingness is None)
        if self.memory:
            return Memory(experience, window=empty_window(seats, self.memory))
        if self.plus or self.predictive:
            shape = (m, *seats.shape)
            return Memory(experience, totals=e.full(shape, 0), strategy=e.full(shape, 1 / m))
        return Memory(experience)

    def act(self, memory: Memory, turn: Turn) -> tuple[Array, Memory]:
        e, regrets, willingness = turn.engine, turn.by_action, self.willingness or 1.0
        experience, window, totals, strategy = memory
        best = e.max(regrets, 0)
        experience = experience.with_tolerance(turn, best, self.memory and 1 / self.memory)
        if window is not None:
            experience = experience.with_record(turn, best, 1.0)
            willingness = self.willingness or experience.willingness(turn, best, 0.0)
            window = remembered(turn, window, regrets)
            regrets = e.sum(window, 0) / rows_filled(turn, window)
            best = e.max(regrets, 0)
        elif totals is not None:
            newest = regrets - e.dot_over_actions(strategy, regrets)
            totals = e.maximum(totals + newest, 0.0) if self.plus else totals + newest
            regrets = (totals + newest if self.predictive else totals) / turn.round
            best = e.max(regrets, 0)

        has_regret, weights = best > experience.tolerance, e.maximum(regrets, 0.0)
        is_willing, random = bernoulli(e, willingness, turn.random[0])
        actions = e.xp.where(
            has_regret & is_willing, in_proportion(e, weights, random), turn.actions
        )

        if strategy is not None:
            stay = e.astype(e.one_hot(turn.actions, len(weights)), e.real)
            strategy = e.xp.where(has_regret, weights / (e.sum(weights, 0) + tiny(e)), stay)
        return actions, Memory(experience, window, totals, strategy)
