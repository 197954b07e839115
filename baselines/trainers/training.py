"""Running a row of the table for an exact number of rounds."""

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from pettingzoo import AECEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from mce_envs import authorities
from mce_envs.adapters.base import writable_rows
from mce_envs.adapters.batch import BatchEnv
from mce_envs.adapters.policy import batch_of
from mce_envs.adapters.sb3 import GameVecEnv, GapLogger
from mce_envs.arrays import NUMPY
from mce_envs.baselines.trainers.models import CLASSES, FastTanh, ScaledParts, StandardisedParts
from mce_envs.baselines.trainers.table import Algorithm, SB3Settings
from mce_envs.baselines.trainers.trained import Trained, TrainedAuthority
from mce_envs.checks import check_int, check_path, check_size, lookup
from mce_envs.core.recorder import Recorder
from mce_envs.observations import PARTS, parts_of
from mce_envs.observations.parts import Features, Zero
from mce_envs.tasks.seeding import seeded

_MARKOV_GAMMA = 0.9


def train(
    algorithm: Algorithm, settings: SB3Settings, env: Any, seed: int, rounds: int
) -> Trained | TrainedAuthority:
    """Let `algorithm` play `rounds` rounds of `env`, and return its policy."""
    seed, rounds = check_int("seed", seed), check_int("rounds", rounds, 1)
    batch = authorities.batch_of(env) if algorithm.sets_tolls else _players_batch(env)
    if (gamma := settings.gamma) is None:
        gamma = _MARKOV_GAMMA if batch.dynamics.terminates else 0.0
    if algorithm.sets_tolls:
        if rounds % (update_every := batch.max_cycles):
            raise ValueError(f"steps must be whole episodes of {update_every}, got {rounds}")
        # Observations stay as they are, so that the model is all there is to keep.
        slots: VecEnv = VecNormalize(_Slots(batch, bootstraps=True), norm_obs=False, gamma=gamma)
        network: dict[str, Any] = {"net_arch": [settings.hidden] * 2}
    else:
        _check_fit(algorithm, settings, batch)
        update_every = settings.update_every
        standardiser = _RewardStandardiser(batch.n_games * batch.n_agents, settings.centred)
        # Agents that see the time play to a known end, after which there is nothing to bootstrap.
        bootstraps = gamma > 0 and PARTS["time"] not in parts_of(settings.observation)
        slots = _Slots(batch, bootstraps, None if env is batch else env, standardiser)
        network = _players_network(settings, batch)
    slots.seed(seed)
    slots.action_space.seed(seed if algorithm.sets_tolls else seed + 1)

    keywords = algorithm.keywords(settings, slots.num_envs, update_every)
    keywords = {"policy": "MlpPolicy", **keywords}
    keywords |= {key: CLASSES.get(x, x) for key, x in keywords.items() if isinstance(x, str)}
    keywords["policy_kwargs"] = network | keywords.get("policy_kwargs", {})
    falling = partial(operator.mul, settings.learning_rate)  # by the share that is left
    keywords["learning_rate"] = falling if settings.anneal else settings.learning_rate
    make, run = lookup("SB3 class", algorithm.model, CLASSES), f"{algorithm.name}_seed{seed}"
    with _isolated(seed), _logging(settings, run, batch, rounds) as (logger, recorder):
        model = make(env=slots, gamma=gamma, device="cpu", **keywords)
        model.set_logger(logger)
        callbacks = [_Rounds(rounds, update_every, recorder), _Moments(model.policy)]
        model.learn(rounds * slots.num_envs, callbacks, log_interval=None)
    return TrainedAuthority(model) if algorithm.sets_tolls else Trained(model, settings.observation)


def _players_batch(env: Any) -> BatchEnv:
    if isinstance(env, AECEnv):
        raise TypeError("env must come from mce_envs.parallel_env or batch_env, got the AEC form")
    return env if isinstance(env, BatchEnv) else batch_of(env)


def _check_fit(algorithm: Algorithm, settings: SB3Settings, batch: BatchEnv) -> None:
    """Refuse an environment with other observations or actions, or one that is too large."""
    name, observer = algorithm.name, batch.dynamics.observer
    if observer.parts != (parts_of(settings.observation) or (Zero(),)):
        raise ValueError(
            f"{name} needs the observation {settings.observation}: "
            "build the environment with observation=trainer.observation"
        )
    if not batch.engine.is_like(NUMPY) or batch.dynamics.action_shape:
        raise ValueError(f"{name} needs discrete actions, and the engine numpy in float64")
    if settings.n_games not in (None, batch.n_games):
        raise ValueError(
            f"n_games={settings.n_games} needs a task, or a batch_env of as many games; "
            f"this environment has {batch.n_games}"
        )
    keywords, per_row = algorithm.keywords(settings, 1, settings.update_every), observer.shape[-1]
    # A replay buffer holds each observation, and the next one.
    rounds_held = 2 * keywords.get("buffer_size", 0) or settings.update_every
    if algorithm.recurrent:  # the buffer's four states, and the gates' gradients
        per_row += 16 * settings.hidden
    if algorithm.per_player:  # each row gathers its player's weights
        per_row += settings.hidden * (per_row - batch.scenario.n_players + batch.scenario.n_actions)
    check_size(
        f"the memory of {name}",
        rounds_held * batch.n_games * batch.n_agents * per_row,
        "the id grows with the square of the number of players: use fewer players, or a shared "
        "network with with_id=false",
    )


def _players_network(settings: SB3Settings, batch: BatchEnv) -> dict[str, Any]:
    """Return SB3's `policy_kwargs`: one hidden layer, on inputs that have no unit."""
    observer = batch.dynamics.observer
    columns = list(zip(observer.parts, observer.spans, strict=True))
    signed = [(part, span) for part, span in columns if part.bounds(batch.scenario)[0] < 0]
    in_payoffs = [span for part, span in signed if not isinstance(part.original, Features)]
    # Beside a reward, the size of a regret means something. A reward has no largest entry.
    has_reward = any(part.original == PARTS["reward"] for part in observer.parts)
    scaling = {"in_payoffs": [], "compressed": in_payoffs} if has_reward else {}
    ids = dict(columns).get(PARTS["id"], slice(0))
    # In one repeated game, play settles: what spread is left of a centroid or a regret is noise,
    # and amplifying it makes players switch in herds. A reward needs its mean taken off anyway.
    varies = has_reward or len(batch.scenario.levels) > 1 or batch.dynamics.terminates
    return {
        "net_arch": [settings.hidden],
        "activation_fn": FastTanh,
        "features_extractor_class": StandardisedParts if varies else ScaledParts,
        "features_extractor_kwargs": {"in_payoffs": in_payoffs, "ids": ids} | scaling,
    }


class _RewardStandardiser:
    """Measures each player's reward from its own mean so far, in its own mean deviation.

    It adds no constant to the divisor, so neither the payoffs' unit nor their zero matters.
    """

    def __init__(self, players: int, centred: bool) -> None:
        self._mean, self._deviation, self._rounds = np.zeros(players), np.zeros(players), 0
        self._centred = centred

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        """Return one row for the rewards (..., agents) of all games."""
        rewards = (rewards - rewards.mean(-1, keepdims=True) if self._centred else rewards).ravel()
        self._rounds += 1
        weight = 1 / self._rounds
        self._mean += weight * (rewards - self._mean)
        excess = rewards - self._mean
        self._deviation += weight * (np.abs(excess) - self._deviation)
        return excess / np.where(self._deviation > 0, self._deviation, 1)


class _Slots(GameVecEnv):
    """`sb3_vec_env` for training: the slots share one `info`, which saves a dict for each.

    Args:
        bootstraps: Whether SB3 is to add the value of what follows an episode that is truncated.
        parallel_env: If given, the batch is stepped through it, so that its wrappers take effect.
        flatten_rewards: Turns the rewards (..., agents) into the row that SB3 gets.
    """

    def __init__(
        self,
        batch: BatchEnv,
        bootstraps: bool,
        parallel_env: Any = None,
        flatten_rewards: Callable[[np.ndarray], np.ndarray] = np.ravel,
    ) -> None:
        self._fill_slots(batch)
        self._bootstraps, self._flatten_rewards = bootstraps, flatten_rewards
        self._env = parallel_env
        self.action_space = batch.dynamics.action_space()  # its own: training seeds it
        if parallel_env is not None:
            self._agents = list(parallel_env.possible_agents)
            self.observation_space = parallel_env.observation_space(self._agents[0])

    def reset(self) -> np.ndarray:
        if self._env is None:
            return writable_rows(self.batch, self.batch.begin(self._take_seed())[0])
        return self._stacked(self._env.reset(seed=self._take_seed())[0])

    def step_wait(self) -> Any:
        batch = self.batch
        if self._env is None:
            actions = self._actions.reshape(batch.n_games, -1, *self._actions.shape[1:])
            observations, rewards, _, _, metrics = batch.step(actions)
            rows, ended = writable_rows(batch, observations), batch.is_over
            infos = [{name: float(x.mean()) for name, x in metrics.items()}] * self.num_envs
        else:
            by_agent = dict(zip(self._agents, self._actions.tolist(), strict=True))
            observations, rewards, terminations, truncations, info = self._env.step(by_agent)
            rows, rewards = self._stacked(observations), self._stacked(rewards)
            ended = terminations[self._agents[0]] or truncations[self._agents[0]]
            infos = [info[agent] for agent in self._agents]
        return self._result(rows, self._flatten_rewards(rewards), ended, infos, self._bootstraps)

    def _stacked(self, by_agent: dict[str, Any]) -> np.ndarray:
        return np.array([by_agent[agent] for agent in self._agents])


class _Moments(BaseCallback):
    """Adds each rollout's observations to the policy's running moments, after its update."""

    def __init__(self, policy: torch.nn.Module) -> None:
        super().__init__()
        self._layers = [x for x in policy.modules() if isinstance(x, StandardisedParts)]
        self._observations: list[np.ndarray] = []

    def _on_step(self) -> bool:
        self._observations.append(self.locals["new_obs"])
        return True

    def _on_rollout_start(self) -> None:
        for layer in self._layers if self._observations else ():
            layer.update(np.concatenate(self._observations))
        self._observations.clear()


class _Rounds(GapLogger):
    """Stops in mid-rollout, where SB3 would play on, and writes the logs after every rollout."""

    def __init__(self, rounds: int, update_every: int, recorder: Recorder | None) -> None:
        super().__init__()
        self._rounds, self._whole_rollouts = rounds, rounds % update_every == 0
        self._recorder = recorder

    def _on_step(self) -> bool:
        return self._whole_rollouts or self.n_calls < self._rounds

    def _on_rollout_end(self) -> None:
        if self._recorder:
            for name, values in self._recorder.checkpoints[-1].metrics.items():
                self.logger.record(f"game/{name}", float(values.mean()))
        elif self.logger.output_formats:
            super()._on_rollout_end()
        self.logger.dump(self.num_timesteps)


@contextmanager
def _logging(
    settings: SB3Settings, run: str, batch: BatchEnv, rounds: int
) -> Iterator[tuple[Logger, Recorder | None]]:
    """Yield SB3's logger, and a recorder if it wants metrics and the environment reports none."""
    with ExitStack() as stack:
        logger, recorder = Logger(None, []), None  # SB3's own would leave an empty folder behind
        if settings.tensorboard is not None:
            logger = configure_logger(0, str(check_path("tensorboard", settings.tensorboard)), run)
            stack.callback(logger.close)
        if logger.output_formats and not batch.metric_names and not batch.dynamics.terminates:
            rollouts = range(settings.update_every, rounds + 1, settings.update_every)
            recorder = Recorder(batch.scenario, rounds, at=rollouts, n_games=batch.n_games)
            batch.recorders.append(recorder)
            stack.callback(batch.recorders.pop)
        yield logger, recorder


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """Seed the global generators, on one thread so that sums keep their order; then restore all."""
    with seeded(seed), torch.enable_grad(), ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        yield
