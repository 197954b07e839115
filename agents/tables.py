"""The papers' learners on a Markov congestion game, where a round is one whole play.

Each rule is a pure function. From the learner, its memory, the last round, the number of rounds
played and two uniform numbers per column, (2, games, k), it gives the next tables and memory.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from mce_envs.agents.base import Learner
from mce_envs.agents.best_reply import BestReply
from mce_envs.agents.choosing import best_of, logit, rounding_error, uniform_actions
from mce_envs.agents.ecfp import ECFP
from mce_envs.agents.fp import FP
from mce_envs.agents.jsfp import JSFP
from mce_envs.agents.mirror_descent import Descent, MirrorDescent, first_descent
from mce_envs.agents.mixtures import Mixture
from mce_envs.agents.random import Random
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.numpy_engine import keep_freed_memory
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import Plays
from mce_envs.games.markov.process import deterministic, expected_sum, regrets_of
from mce_envs.statistics import Count, Round, running_mean

_WILLINGNESS = 0.1  # JSFP's default here: with 0.5 the players overshoot for ever

Choice = tuple[Array, Any]


def _ecfp(ecfp: ECFP, frequencies: Array, last: Plays, t: Count, random: Array) -> Choice:
    """A best reply to every other player having its population's mean frequency."""
    e, game = last.engine, last.game
    frequencies = running_mean(frequencies, last.occupancy, t, ecfp.step_size)
    rewards = game.expected_under(e, game.centroids_of(e, frequencies))
    values = game.spread(e, game.process.action_values(e, rewards), frequencies)
    reply = _reply(e, values, random[0], ecfp.smoothing)
    return e.xp.where(random[1] < ecfp.willingness, reply, last.actions), frequencies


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
    return e.xp.where(moves, _reply(e, values, random[0]), last.actions), rewards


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
        acts_alone: Whether each player needs its own table; otherwise a population shares one.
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
    Random: TableRule(lambda _, memory, last, *rest: (last.actions, memory), lambda _: False),
    MirrorDescent: TableRule(_descend, lambda _: False, first_descent),
}


def table_rule(learner: Learner) -> TableRule:
    """Return the rule of `learner`. A subclass has none, since its own `act` would be ignored."""
    if type(learner) not in _RULES:
        raise ValueError(
            f"{type(learner.original).__name__} cannot play a Markov congestion game. Only ecfp, "
            "fp, jsfp, best_reply, random and mirror_descent can, without noise and delay. Score "
            "any other policy with metrics.ne_gap, or play it in an environment"
        )
    return _RULES[type(learner)]


class NextTables(NamedTuple):
    """The tables that are played next, and each group's memory."""

    actions: Array
    memories: tuple[Any, ...]


class TableLearners:
    """Learners in all seats. A population shares one column, unless its players can differ.

    The first tables are uniform, but JSFP's are deterministic and random.
    In a mixed population each rule runs for every player, and counts in its own seats.
    """

    noise = 0

    def __init__(self, game: MarkovCongestionGame, n_games: int, mixture: Mixture) -> None:
        players = np.arange(game.n_players)
        groups = zip(mixture.groups, mixture.seats(players), strict=True)
        seated = [(x.learner, table_rule(x.learner), seats) for x, seats in groups if len(seats)]
        alone = [rule.acts_alone(learner) for learner, rule, _ in seated]
        k = game.n_populations if alone == [False] else game.n_players
        game.check_tables(n_games, k)
        keep_freed_memory(8 * math.prod(game.strategy_shape) * n_games * k)
        self._groups = [(*group[:2], np.isin(players[:k], group[2])) for group in seated]
        # JSFP keeps a table that nothing beats, so from a mixed one it might never turn pure.
        self._starts_pure = np.any([x[2] & isinstance(x[0], JSFP) for x in self._groups], axis=0)
        self.draws_at_reset = int(self._starts_pure.any()) * game.horizon * game.n_states * k
        self.draws_per_round = 2 * k

    def start(self, now: Round, random: Array) -> NextTables:
        e, game, k = now.engine, cast(MarkovCongestionGame, now.game), len(self._starts_pure)
        tables, (horizon, m, n_states) = game.uniform_policy(e, now.n_games, k), game.strategy_shape
        if self.draws_at_reset:
            random = e.permute(random.reshape(-1, horizon, n_states, k), (1, 2, 0, 3))
            drawn = deterministic(e, uniform_actions(e, m, random), m)
            tables = e.xp.where(e.constant(self._starts_pure), drawn, tables)
        return NextTables(tables, tuple(x[1].start(e, tables.shape) for x in self._groups))

    def after(self, memory: NextTables, now: Round, rewards: Array, random: Array) -> NextTables:
        e, tables, memories = now.engine, memory.actions, []
        random = e.permute(random.reshape(now.n_games, 2, -1), (1, 0, 2))
        for (learner, rule, seats), own in zip(self._groups, memory.memories, strict=True):
            chosen, own = rule.choose(learner, own, cast(Plays, now.outcome), now.t, random)
            tables = chosen if seats.all() else e.xp.where(e.constant(seats), chosen, tables)
            memories.append(own)
        return NextTables(tables, tuple(memories))
