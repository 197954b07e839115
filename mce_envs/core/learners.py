"""Who plays which seat, and what each learner is told."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mce_envs.agents import LEARNERS, Learner, Seats, Turn
from mce_envs.agents.base import draws_of
from mce_envs.agents.mixtures import Mixture
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import uniform_actions
from mce_envs.checks import check_int, check_size
from mce_envs.games.base import Game
from mce_envs.games.inputs import checked_actions
from mce_envs.observations import parts_of
from mce_envs.observations.observer import Observer
from mce_envs.scenario import Scenario
from mce_envs.statistics import Count, Round, in_order


class LearnerInput(NamedTuple):
    """What one learner is told of the last round; see `Turn`."""

    observations: Array
    actions: Array
    rewards: Array | None


class SeatedLearner:
    """One learner, and the `players` that it plays for."""

    def __init__(
        self, e: Engine, scenario: Scenario, n_games: int, learner: Learner, players: np.ndarray
    ) -> None:
        players.flags.writeable = False
        self.learner, self.players = learner, players
        self.observer = Observer(scenario, n_games, parts_of(learner.observation), players)
        self._seats = Seats(scenario.levels[0], players, n_games, e)
        self._draws = check_int("draws", draws_of(learner, self._seats))
        self.numbers = self._draws * len(players)
        check_size("a round's random numbers", self.numbers * n_games, "play fewer games at once")
        self._is_built_in = type(learner) in LEARNERS.values()

    def seats(self, game: Game) -> Seats:
        seats = self._seats
        return (
            seats if game is seats.game else Seats(game, self.players, seats.n_games, seats.engine)
        )

    def act(
        self, game: Game, memory: Any, t: Count, told: LearnerInput, random: Array
    ) -> tuple[Array, Any]:
        """Return the learner's next actions and memory; `random` is (games, `numbers`)."""
        seats, (observations, actions, rewards) = self.seats(game), told
        e, (n_games, k) = seats.engine, actions.shape
        random = e.permute(random.reshape(n_games, random.shape[1] // k, k), (1, 0, 2))
        shape = (n_games, max(observations.shape[1], self.observer.shape[1]), observations.shape[2])
        if self._is_built_in:
            turn = Turn(seats, t, e.broadcast(observations, shape), actions, random, rewards)
            return self.learner.act(memory, turn)
        # A user's learner must not be able to change the record of the game.
        observations, actions = e.read_only(observations, shape), e.astype(actions, e.index)
        rewards = None if rewards is None else e.astype(rewards, e.real)
        turn = Turn(seats, t, observations, actions, random, rewards)
        return checked_answer(self.learner, self.learner.act(memory, turn), seats)


def checked_answer(learner: Learner, result: Any, seats: Seats) -> tuple[Array, Any]:
    """Return the actions and the memory that a user's `act` returned, or refuse them."""
    name = type(learner.original).__name__
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError(f"{name}.act must return (actions, memory), got {result!r:.60}")
    actions, memory = result
    if tuple(np.shape(actions)) != seats.shape:
        raise ValueError(
            f"{name}.act must return actions of shape (games, players) = {seats.shape}, "
            f"got {tuple(np.shape(actions))}"
        )
    e, m = seats.engine, seats.game.n_actions
    return checked_actions(e, actions, seats.shape[1], m, seats.players), memory


class LearnersMemory(NamedTuple):
    """What some learners do next, (games, k), and what they know after `round` rounds."""

    actions: Array
    memories: tuple[Any, ...]
    statistics: tuple[Any, ...]
    round: Count


class Learners:
    """Pure functions that choose the actions (games, k) of the k `players`, in increasing order.

    They keep their own statistics and their own clock, which is `head_start` rounds ahead of the
    episode's once a warm-up is over.
    """

    def __init__(
        self,
        e: Engine,
        scenario: Scenario,
        n_games: int,
        mixture: Mixture,
        players: np.ndarray,
        head_start: int = 0,
    ) -> None:
        self._engine, self.players, self._head_start = e, players, head_start
        self.groups = [
            SeatedLearner(e, scenario, n_games, group.learner, seats)
            for group, seats in zip(mixture.groups, mixture.seats(players), strict=True)
            if len(seats)
        ]
        in_turn = np.concatenate([players[:0], *(group.players for group in self.groups)])
        self._order = None if np.array_equal(in_turn, players) else np.argsort(in_turn)
        self._statistics = in_order(s for group in self.groups for s in group.observer.statistics)
        self.noise = sum(statistic.draws(scenario.stacked) for statistic in self._statistics)
        self.draws_at_reset = len(players)
        self.draws_per_round = sum(group.numbers for group in self.groups)

    def start(self, now: Round, random: Array) -> LearnersMemory:
        """Return the memory at the reset, with the first actions."""
        own = Round(now.engine, now.game, now.n_games, 0)
        own.noise = now.noise
        statistics, now.noise = own.start(self._statistics), own.noise
        actions, memories = self.first_actions(now.game, random, lambda x: x.observer.observe(own))
        return LearnersMemory(actions, memories, statistics, 0)

    def after(
        self, memory: LearnersMemory, now: Round, rewards: Array, random: Array
    ) -> LearnersMemory:
        """Return the memory after a round in which the players got `rewards` (games, n)."""
        own = Round(now.engine, now.game, now.n_games, memory.round + 1)
        own.outcome, own.rewards, own.noise = now.outcome, rewards, now.noise
        own.max_cycles = now.max_cycles + self._head_start
        statistics, now.noise = own.update(self._statistics, memory.statistics), own.noise
        inputs = []
        for group in self.groups:
            seen, seats = group.observer.observe(own), group.observer.selection(now.engine)
            inputs.append(LearnerInput(seen, now.outcome.actions[:, seats], rewards[:, seats]))
        actions, memories = self.act(now.game, memory.memories, own.t, inputs, random)
        return LearnersMemory(actions, memories, statistics, own.t)

    def first_actions(
        self, game: Game, random: Array, observe: Callable[[SeatedLearner], Array]
    ) -> tuple[Array, tuple[Any, ...]]:
        """Return the first actions, from `random` (games, k), and each learner's memory."""
        used, results = 0, []
        for group in self.groups:
            own = random[:, used : (used := used + len(group.players))]
            actions = uniform_actions(self._engine, game.n_actions, own)
            memory = group.learner.start(group.seats(game))
            if group.learner.acts_at_reset:
                told = LearnerInput(observe(group), actions, None)
                actions, memory = group.act(game, memory, 0, told, own)
            results.append((actions, memory))
        return self._joined(results)

    def act(
        self,
        game: Game,
        memories: Sequence[Any],
        t: Count,
        inputs: Sequence[LearnerInput],
        random: Array,
    ) -> tuple[Array, tuple[Any, ...]]:
        """Return the actions and memories after round t, from `draws_per_round` numbers."""
        used, results = 0, []
        for group, memory, told in zip(self.groups, memories, inputs, strict=True):
            results.append(group.act(game, memory, t, told, random[:, used : used + group.numbers]))
            used += group.numbers
        return self._joined(results)

    def _joined(self, results: list[tuple[Array, Any]]) -> tuple[Array, tuple[Any, ...]]:
        actions, memories = zip(*results, strict=True)
        e = self._engine
        joint = actions[0] if len(actions) == 1 else e.xp.concat(actions, axis=1)
        return joint if self._order is None else e.take(joint, e.constant(self._order), 1), memories
