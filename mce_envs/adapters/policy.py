"""A learner as a policy for the agents of a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mce_envs.adapters.batch import BatchEnv
from mce_envs.agents.entrants import make_players
from mce_envs.arrays import NUMPY
from mce_envs.checks import check_finite, check_type
from mce_envs.core.learners import LearnerInput, Learners, SeatedLearner
from mce_envs.core.rng import Draws, Rng, checked_seeds
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.observations import Centroid, Centroids, Part
from mce_envs.observations.observer import Observer
from mce_envs.observations.parts import IN_MARKOV_GAMES, name_of


class Policy:
    """Calls `learner` for all agents of the parallel environment `env`.

    Call it once a round: `act(observations)` after a reset, and `act(observations, rewards)` after
    a step. It reads the round and the agents' last actions from `env`, so it notices a reset. With
    the same seed and float64 observations it chooses the same actions as `play`.

    Args:
        learner: A learner, its name, or a mixed population, as in `play`.
        env: A `parallel_env` whose observation includes the learner's, perhaps noisy or delayed.
        seed: The seed of the learner's random choices.
    """

    def __init__(self, learner: Any, env: Any, seed: int | None = 0) -> None:
        batch = batch_of(env)
        self._batch, self._agents = batch, list(env.unwrapped.possible_agents)
        game, offered = batch.dynamics.game, batch.dynamics.observer
        mixture = make_players(learner, offered.parts)
        self._learners = learners = Learners(NUMPY, batch.scenario, 1, mixture, batch.players)
        self._columns = [_columns(game, group, offered) for group in learners.groups]
        self._counted = [_counted(game, group) for group in learners.groups]
        at_reset = Draws(0, 0, batch.n_agents, 0)
        per_round = Draws(0, 0, learners.draws_per_round, 0)
        self._rng = Rng("float64", 1, at_reset, per_round, for_policy=True)
        self._seed = checked_seeds(seed, 1)
        self._random: np.ndarray | None = None
        self._memories: tuple[Any, ...] = ()
        self._answered, self._actions = (0, 0), np.empty(0)
        self._asked: tuple[np.ndarray, np.ndarray | None] = np.empty(0), None

    def __call__(
        self, observations: Mapping[str, Any], rewards: Mapping[str, float] | None = None
    ) -> dict[str, Any]:
        """Return each agent's next action. The same call again in one round returns the same."""
        batch = self._batch
        if batch.episodes == 0:
            raise RuntimeError("call env.reset() before the policy")
        rows = _values(
            "observations", observations, self._agents, batch.dynamics.observer.shape[2:]
        )
        paid = None if rewards is None else _values("rewards", rewards, self._agents, ())
        now = batch.episodes, batch.round
        if now == self._answered:
            self._check_repeated(rows, paid)
        elif batch.round == 0:
            first = self._rng.reset(self._seed, batch.max_cycles).actions
            seen = dict(zip(self._learners.groups, self._inputs(rows, None), strict=True))
            self._actions, self._memories = self._learners.first_actions(
                batch.game_in_play(), first, lambda group: seen[group].observations
            )
            self._seed = self._random = None
        elif self._answered == (batch.episodes, batch.round - 1):
            self._act(rows, paid)
        else:
            raise RuntimeError("the policy missed a round: call it in every round from reset on")
        if now != self._answered:
            self._answered, self._asked = now, (rows, paid)
        if batch.dynamics.action_shape:
            weights = np.eye(batch.scenario.n_actions, dtype=np.float32)[self._actions[0]]
            return dict(zip(self._agents, weights, strict=True))
        return dict(zip(self._agents, self._actions[0].tolist(), strict=True))

    def _check_repeated(self, rows: np.ndarray, paid: np.ndarray | None) -> None:
        first_rows, first_paid = self._asked
        same_rewards = paid is None or (first_paid is not None and (paid == first_paid).all())
        if not same_rewards or not (rows == first_rows).all():
            raise RuntimeError(
                "the policy got new observations or rewards, but its environment has not played "
                "another round; build a policy for each environment"
            )

    def _act(self, rows: np.ndarray, paid: np.ndarray | None) -> None:
        batch, space = self._batch, self._batch.single_observation_space
        if ((rows < space.low) | (rows > space.high)).any():
            raise ValueError("observations must lie in the environment's observation space")
        if self._random is None:  # kept if this call is refused, so that the next gets the same
            self._random = self._rng.next_round().actions
        self._actions, self._memories = self._learners.act(
            batch.game_in_play(),
            self._memories,
            batch.round,
            self._inputs(rows, paid),
            self._random,
        )
        self._random = None

    def _inputs(self, rows: np.ndarray, paid: np.ndarray | None) -> list[LearnerInput]:
        batch, inputs = self._batch, []
        for group, columns, counted in zip(
            self._learners.groups, self._columns, self._counted, strict=True
        ):
            agents = np.searchsorted(batch.players, group.players)
            seen = (rows if rows.shape[1] == 1 else rows[:, agents])[..., columns]
            if group.observer.shared and (seen == seen[:, :1]).all():
                seen = seen[:, :1]
            inputs.append(
                LearnerInput(
                    _unrounded(seen, counted * batch.round),
                    None if batch.last_actions is None else batch.last_actions[:, group.players],
                    None if paid is None else paid[:, agents],
                )
            )
        return inputs


def batch_of(env: Any) -> BatchEnv:
    """Return the `BatchEnv` under a PettingZoo environment, wrapped or not."""
    batch = getattr(getattr(env, "unwrapped", None), "batch", None)
    if not isinstance(batch, BatchEnv) or not hasattr(env, "possible_agents"):
        raise TypeError(f"env must come from mce_envs.parallel_env, got {env!r:.60}")
    return batch


def _values(
    name: str, by_agent: Mapping[str, Any], agents: list[str], shape: tuple[int, ...]
) -> np.ndarray:
    """Return (1, agents, *shape); an array that all agents share is held once."""
    check_type(name, by_agent, Mapping, "the dict that the environment returned")
    try:
        given = [by_agent[agent] for agent in agents]
    except KeyError as error:
        raise ValueError(f"{name} must hold a value for every agent; {error} has none") from None
    is_one_array = bool(shape) and all(value is given[0] for value in given)
    values = check_finite(name, given[:1] if is_one_array else given)
    if values.shape[1:] != shape:
        raise ValueError(
            f"{name} must have the environment's shape {shape}, got {values.shape[1:]}"
        )
    return values[None]


def _counted(game: Game, group: SeatedLearner) -> np.ndarray:
    """Return `Part.counted` for each entry of the learner's observations."""
    observer, rows = group.observer, group.observer.shape[1]
    blocks = [
        np.broadcast_to(part.counted(game, observer.players[:rows]), (rows, length))
        for part, length in zip(observer.parts, observer.lengths, strict=True)
    ]
    return np.hstack([np.empty((rows, 0)), *blocks])


def _unrounded(observations: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Undo float32's rounding of frequencies, so that a learner sees the ties that there are."""
    exact = np.round(observations * denominators) / np.maximum(denominators, 1)
    is_rounded = abs(exact - observations) <= np.finfo(np.float32).eps * exact
    return np.where(is_rounded, exact, observations)


def _columns(game: Game, group: SeatedLearner, offered: Observer) -> np.ndarray:
    """Return where the learner's parts lie in the environment's observation."""
    spans = list(zip(offered.parts, offered.spans, strict=True))
    columns = np.arange(offered.shape[-1])
    places = {_plainest(part.original, game): columns[span] for part, span in spans}
    places |= {_plainest(part, game): columns[span] for part, span in spans}
    wanted = [_plainest(part, game) for part in group.observer.parts]
    if not set(wanted) <= set(places):
        advice = "build it with observation=learner.observation"
        if isinstance(game, MarkovCongestionGame) and {*map(type, wanted)} - {*IN_MARKOV_GAMES}:
            advice = "no step of a Markov game shows that. In `play`, learners pick whole tables"
        raise ValueError(
            f"{type(group.learner.original).__name__} needs the observation "
            f"{_named(group.observer)}, and the environment gives {_named(offered)}; {advice}"
        )
    return np.concatenate([np.arange(0), *(places[part] for part in wanted)])


def _plainest(part: Part, game: Game) -> Part:
    if isinstance(part, Centroids) and game.n_populations == 1:
        return Centroid(part.step_size)
    return part


def _named(observer: Observer) -> str:
    return " and ".join(map(name_of, observer.parts))
