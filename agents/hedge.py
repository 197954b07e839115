"""Hedge, or exponential weights."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import in_proportion, logit_weights
from mce_envs.arrays import Array, Engine
from mce_envs.checks import CheckedFields, Flag, NonNegative
from mce_envs.observations import Regrets


class Totals(NamedTuple):
    """Each action's summed payoff less the highest such sum, and the weights that they gave."""

    payoffs: Array
    weights: Array
    temperature: Array


@dataclass(frozen=True)
class Hedge(Learner, CheckedFields):
    """Hedge: draw action a in proportion to exp(η · the summed payoff that a would have had).

    From Freund and Schapire (1997). By default each player tunes η as AdaHedge does (de Rooij, van
    Erven, Grünwald and Koolen, 2014), which ignores the payoffs' unit and zero. Its mean regret is
    then of order √(log m / t) in any game, so `cce_gap` goes to 0. Play need not settle.

    Args:
        learning_rate: A constant η, in the inverse of the payoffs' unit. The bound on the mean
            regret then keeps a term in proportion to η.
        optimistic: Count the last round twice, as a prediction of the next (Rakhlin and Sridharan,
            2013). The default η stays that of the plain rule, which their proof does not cover.
    """

    learning_rate: NonNegative | None = None
    optimistic: Flag = False
    observation = Regrets(1.0)

    def start(self, seats: Seats) -> Totals:
        e, shape = seats.engine, (seats.game.n_actions, *seats.shape)
        return Totals(e.full(shape, 0), e.full(shape, 1), e.full(seats.shape, 0))

    def act(self, memory: Totals, turn: Turn) -> tuple[Array, Totals]:
        e, newest, temperature = turn.engine, turn.by_action, memory.temperature
        payoffs = memory.payoffs + newest
        lead = e.max(payoffs, 0)
        payoffs -= lead
        if self.learning_rate is None:
            gap = _mixability_gap(e, memory, newest, payoffs, lead)
            temperature = temperature + gap / math.log(max(len(payoffs), 2))
        memory = Totals(payoffs, self._weights(e, payoffs, temperature), temperature)
        weights = memory.weights
        if self.optimistic:
            weights = self._weights(e, payoffs + newest, temperature)
        return in_proportion(e, weights, turn.random[0]), memory

    def _weights(self, e: Engine, payoffs: Array, temperature: Array) -> Array:
        if self.learning_rate is None:
            return logit_weights(e, payoffs, temperature)
        return logit_weights(e, payoffs * self.learning_rate, 1.0)


def _mixability_gap(e: Engine, before: Totals, newest: Array, payoffs: Array, lead: Array) -> Array:
    """Return log E[exp(η·x)] / η - E[x], for the `newest` payoff x under the weights `before`."""
    total = e.sum(before.weights, 0)
    growth = e.sum(logit_weights(e, payoffs, before.temperature), 0) / total
    mixed = lead + before.temperature * e.xp.log(growth)
    return e.maximum(mixed - e.dot_over_actions(before.weights, newest) / total, 0.0)
