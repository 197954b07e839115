"""The papers' learners on a Markov congestion game, where a round is one whole play.

Each rule is a pure function. From the learner, its memory, the last round, the number of rounds
played and two uniform numbers per column, (2, games, k), it gives the next tables and memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mce_envs.agents.base import Learner
from mce_envs.agents.best_reply import BestReply
from mce_envs.agents.choosing import best_of, logit, rounding_error
from mce_envs.agents.ecfp import ECFP
from mce_envs.agents.fp import FP
from mce_envs.agents.jsfp import JSFP
from mce_envs.agents.mirror_descent import Descent, MirrorDescent, first_descent
from mce_envs.agents.random import Random
from mce_envs.arrays import Array, Engine
from mce_envs.games.markov.plays import Plays
from mce_envs.games.markov.process import deterministic, expected_sum, regrets_of
from mce_envs.statistics import Count, running_mean

_WILLINGNESS = 0.1  # JSFP's default here: with 0.5 the players overshoot for ever

Choice = tuple[Array, Any]


def _ecfp(ecfp: ECFP, frequencies: Array, last: Plays, t: Count, random: Array) -> Choice:
    """A best reply to every other player having its population's mean frequency."""
    e, game = last.engine, last.game
    frequencies = running_mean(frequencies, last.occupancy, t, ecfp.step_size)
    rewards = game.expected_under(e, game.centroids_of(e, frequencies))
    values = game.spread(e, game.process.action_values(e, rewards), frequencies)
    reply = _reply(e, values, random[0], ecfp.smoothing)
    return e.xp.where(random[1] < ecfp.willingness, reply, last.tables), frequencies


def _fp(fp: FP, frequencies: Array, last: Plays, t: Count, random: Array) -> Choice:
    """A best reply to every other player's own frequency."""
    e, game = last.engine, last.game
    frequencies = running_mean(frequencies, last.occupancy, t, None)
    values = game.process.action_values(e, game.expected_under(e, frequencies))
    return _reply(e, values, random[0]), frequencies


def _jsfp(jsfp: JSFP, rewards: Array, last: Plays, t: Count, random: Array) -> Choice:
    """Now and then a best reply to the mean rewards of the past, if it beats the own table."""
    e, game = last.engine, last.game
    rewards = running_mean(rewards, last.rewards, t, jsfp.forgetting)
    values = game.process.action_values(e, rewards)
    gains = expected_sum(e, last.occupancy, regrets_of(e, values))
    tolerance = game.horizon * rounding_error(e, expected_sum(e, last.occupancy, abs(rewards)))
    moves = (gains > tolerance) & (random[1] < (jsfp.willingness or _WILLINGNESS))
    return e.xp.where(moves, _reply(e, values, random[0]), last.tables), rewards


def _descend(learner: MirrorDescent, memory: Descent, last: Plays, t: Count, _: Array) -> Choice:
    return learner.descend(memory, last, t)


def _reply(e: Engine, values: Array, random: Array, smoothing: float = 0.0) -> Array:
    """Return a best table for the action `values`, with ties broken at random, or their logit."""
    by_action = e.xp.moveaxis(values, 1, 0)
    if smoothing:
        return e.xp.moveaxis(logit(e, by_action, smoothing), 0, 1)
    return deterministic(e, best_of(e, by_action, random), len(by_action))


class TableRule(NamedTuple):
    """How a learner chooses tables.

    Attributes:
        choose: The rule.
        acts_alone: Whether each player has its own table, which starts deterministic and random.
            Otherwise a population can share one, which starts uniform.
        start: Returns the memory before round 1, for tables of a shape.
    """

    choose: Callable[[Any, Any, Plays, Count, Array], Choice]
    acts_alone: Callable[[Any], bool]
    start: Callable[[Engine, tuple[int, ...]], Any] = lambda e, shape: e.full(shape, 0)


_RULES: dict[type[Learner], TableRule] = {
    ECFP: TableRule(_ecfp, lambda ecfp: ecfp.willingness < 1),
    FP: TableRule(_fp, lambda _: True),
    JSFP: TableRule(_jsfp, lambda _: True),
    BestReply: TableRule(_jsfp, lambda _: True),
    Random: TableRule(lambda _, memory, last, *rest: (last.tables, memory), lambda _: False),
    MirrorDescent: TableRule(_descend, lambda _: False, first_descent),
}


def table_rule(learner: Learner) -> TableRule:
    """Return the rule of `learner`. A subclass has none, since its own `act` would be ignored."""
    if type(learner) not in _RULES:
        raise ValueError(
            f"{type(learner.original).__name__} cannot play a Markov congestion game, where a "
            "round is a whole play; ecfp, fp, jsfp, best_reply, random and mirror_descent can. "
            "Score any other policy with metrics.ne_gap, or play it in an environment"
        )
    return _RULES[type(learner)]
