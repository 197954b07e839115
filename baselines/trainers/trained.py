"""A trained SB3 policy: act with it, evaluate it, save it and load it."""

import base64
import hashlib
import io
import json
import pickle
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from mce_envs.adapters.batch import BatchEnv
from mce_envs.agents import Learner, Turn, policy_file
from mce_envs.agents.base import Authority, View
from mce_envs.agents.choosing import in_proportion
from mce_envs.agents.frozen import as_agents_see
from mce_envs.arrays import Array
from mce_envs.baselines.trainers.models import CLASSES
from mce_envs.checks import check_int, check_numeric
from mce_envs.core.recorder import Recorder, Run
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.observations import Observation, parts_of
from mce_envs.registry import GameLike, make_game
from mce_envs.scenario import Scenario, as_scenario
from mce_envs.tasks.seeding import seeded

_State: TypeAlias = tuple[torch.Tensor, ...] | None  # an LSTM's, or None at an episode's start

# A model's attributes of these types are its settings, apart from those of one process.
_PLAIN, _LOCAL = (bool, int, float, str, type, NoneType), ("start_time", "_custom_logger")

# What the zip files of earlier releases call classes that have another name today.
_RENAMED = {
    "Tanh": "FastTanh",
    "RecurrentPPO": "SequencePPO",
    "IndependentPPO": "PPO",
    "_IndependentPolicy": "IndependentPolicy",
}


class TrainedModel:
    """An SB3 `model`, the `observation` that it needs, and the scaling of any `VecNormalize`."""

    def __init__(self, model: Any, observation: Observation | None = None) -> None:
        self.model, self.observation = model, observation
        self._stored_scaling: Sequence[Any] | None = None

    @property
    def _scaling(self) -> Sequence[Any] | None:
        """The mean, deviation and clip with which a `VecNormalize` scaled the observations."""
        if (env := self.model.get_vec_normalize_env()) and env.norm_obs:
            return env.obs_rms.mean, np.sqrt(env.obs_rms.var + env.epsilon), env.clip_obs
        return self._stored_scaling

    def _rows(self, observations: np.ndarray) -> np.ndarray:
        """Return observations (..., d) as the model met them in training, (rows, d)."""
        if observations.shape[-1:] != (shape := self.model.observation_space.shape):
            raise ValueError(
                f"the policy was trained with observations of shape {shape}, and gets "
                f"{observations.shape[-1:]}. Train it on this game and observation, or name a "
                "model's own observation in agents.resolve(model, observation)"
            )
        rows = observations.reshape(-1, *shape)
        if scaling := self._scaling:
            mean, deviation, clip = map(np.asarray, scaling)
            rows = np.clip((rows - mean) / deviation, -clip, clip)
        return rows.astype(np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        # The model holds its training environment and buffers, which a copy must leave out.
        return _rebuild, (self._content(),)

    def fingerprint(self) -> str:
        """Hash the weights and moments. A pickle's hash would not do: it holds addresses."""
        arrays = self.model.policy.state_dict().values()
        return hashlib.sha256(b"".join(x.numpy().tobytes() for x in arrays)).hexdigest()

    def save(self, path: policy_file.FilePath) -> None:
        """Write the weights and settings to exactly `path`, for `trainers.load`."""
        policy_file.write(path, "sb3", self._content(), CLASSES)

    def _content(self) -> dict[str, Any]:
        """Return what `_rebuild` needs: arrays, plain values, and classes."""
        model = self.model
        plain = {k: x for k, x in vars(model).items() if isinstance(x, _PLAIN) and k not in _LOCAL}
        plain |= {"policy_kwargs": model.policy_kwargs, "learning_rate": model.lr_schedule(1.0)}
        return {
            "model": type(model),
            "observation": self.observation,
            "observation_space": _bounds(model.observation_space),
            "action_space": _bounds(model.action_space),
            "settings": plain,
            "scaling": self._scaling,
            "weights": model.get_parameters(),
        }


class Trained(TrainedModel):
    """A policy for players. It goes wherever a learner does.

    It always samples its actions: a shared policy's likeliest action can be the same for everyone.
    """

    observation: Observation

    def as_learner(self) -> "TrainedLearner":
        """Return this policy in the learners' protocol. `play` calls it itself."""
        return TrainedLearner(self)

    def probabilities(self, observations: Any) -> np.ndarray:
        """Return the probability of each action, (..., m), for observations (..., d)."""
        probabilities, state = self.step(observations, None)
        if state is not None:
            raise TypeError(
                "a recurrent policy needs its state: call step(observations, state), or hand the "
                "policy to mce_envs.policy or play"
            )
        return probabilities

    __call__ = probabilities  # as a frozen policy, which a Markov task calls on all its states

    def step(self, observations: Any, state: _State) -> tuple[np.ndarray, _State]:
        """Return `probabilities`, and the next state of a recurrent policy; start from None."""
        observations = check_numeric("observations", observations)
        rows, m = torch.from_numpy(self._rows(observations)), self.model.action_space.n
        model, policy = self.model, self.model.policy
        with torch.no_grad():
            if isinstance(self.model, OffPolicyAlgorithm):  # ε-greedy, as DQN is
                epsilon, best = model.exploration_rate, policy._predict(rows)
                probs = epsilon / m + (1 - epsilon) * (best.numpy()[:, None] == np.arange(m))
            elif isinstance(policy, RecurrentActorCriticPolicy):
                layers, _, width = policy.lstm_hidden_state_shape
                state = state or (torch.zeros(layers, len(rows), width),) * 2
                found, state = model.policy.get_distribution(rows, state, torch.zeros(len(rows)))
                probs = found.distribution.probs.numpy()
            else:
                probs = policy.get_distribution(rows).distribution.probs.numpy()
        return probs.astype(np.float64).reshape(*observations.shape[:-1], m), state

    def act(self, observations: Any, random: np.random.Generator) -> Any:
        """Sample actions: a dict for `parallel_env`'s dict, or (...) for an array (..., d)."""
        if isinstance(observations, Mapping):
            actions = self.act(list(observations.values()), random)
            return dict(zip(observations, actions.tolist(), strict=True))
        return _sampled(self.probabilities(observations), random)

    def check_actions(self, game: Game | Scenario) -> None:
        """Refuse a game with another number of actions."""
        if game.n_actions != (m := self.model.action_space.n):
            raise ValueError(f"the policy was trained with {m} actions, not {game.n_actions}")

    def evaluate(
        self,
        game: GameLike = None,
        rounds: int = 200,
        seed: int = 0,
        metrics: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Run:
        """Play one episode without learning, and score it as `play` does.

        `options`, such as `others` and `seats`, are those of `batch_env`.
        """
        game = make_game(game)
        if isinstance(as_scenario(game).stacked, MarkovCongestionGame):
            raise ValueError(
                "a Markov game scores a policy exactly, without playing it: call "
                "metrics.ne_gap(game, trained(game.observations()))"
            )
        recorder = Recorder(game, rounds, metrics)
        options |= {"observation": self.observation, "max_cycles": rounds, "metrics": ()}
        env = BatchEnv(game, recorder=recorder, **options)
        self.check_actions(game)
        random = np.random.default_rng([check_int("seed", seed), 1])  # apart from the other seats'
        observations, state = env.reset(seed)[0], None
        for _ in range(rounds):
            probabilities, state = self.step(observations, state)
            observations, *_ = env.step(_sampled(probabilities, random))
        return recorder.run()


@dataclass(frozen=True)
class TrainedLearner(Learner):
    """A `trained` policy in the learners' protocol. Its memory is the LSTM's state, if any."""

    trained: Trained

    acts_at_reset = True

    @property
    def observation(self) -> Observation:  # type: ignore[override]
        return self.trained.observation

    def as_function(self) -> Any:
        return self.trained.probabilities

    def act(self, state: _State, turn: Turn) -> tuple[Array, _State]:
        e, rows = turn.engine, as_agents_see(turn)
        self.trained.check_actions(turn.seats.game)
        probabilities, state = self.trained.step(rows, state)
        weights = e.asarray(np.moveaxis(probabilities, -1, 0).copy())
        return in_proportion(e, weights, turn.random[0]), state


class TrainedAuthority(TrainedModel, Authority):
    """A policy for the toll authority, which plays its mean action."""

    def act(self, state: Any, view: View) -> tuple[np.ndarray, Any]:
        return self.model.predict(self._rows(view.observations), state, deterministic=True)


def _sampled(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    totals = probabilities.cumsum(-1)
    draws = random.random((*totals.shape[:-1], 1)) * totals[..., -1:]
    return (totals <= draws).sum(-1)


def from_file(path: Path) -> TrainedModel:
    """Return the policy that `save` wrote."""
    content = policy_file.read(path, "torch", CLASSES)
    with policy_file.reading(path):
        return _rebuild(content)


def _rebuild(content: dict[str, Any]) -> TrainedModel:
    """Build a model from `TrainedModel._content`, in the steps of SB3's own `load`."""
    settings, observation = content["settings"], content["observation"]
    with seeded(0):  # building a network draws its weights
        model = content["model"](
            settings["policy_class"], None, device="cpu", _init_setup_model=False
        )
        vars(model).update(settings)
        model.observation_space = _space(content["observation_space"])
        model.action_space = _space(content["action_space"])
        model._setup_model()
    model.set_parameters(content["weights"])
    kind = TrainedAuthority if observation is None else Trained
    trained = kind(model, tuple(observation) if isinstance(observation, list) else observation)
    trained._stored_scaling = content["scaling"]
    return trained


def _bounds(space: spaces.Discrete | spaces.Box) -> int | list[np.ndarray]:
    return int(space.n) if isinstance(space, spaces.Discrete) else [space.low, space.high]


def _space(bounds: int | list[Array]) -> spaces.Space:
    """Undo `_bounds`."""
    if isinstance(bounds, int):
        return spaces.Discrete(bounds)
    low, high = map(np.asarray, bounds)
    return spaces.Box(low, high, dtype=low.dtype.type)


class _ReleasedUnpickler(pickle.Unpickler):
    """Finds today's classes under the paths that releases 0.1.0 and 0.2.0 pickled."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("mce_envs.baselines.trainers."):
            return CLASSES[_RENAMED.get(name, name)]
        return super().find_class(module, name)


def from_zip(path: Path) -> Trained:
    """Return the policy in a zip file of SB3's, as releases 0.1.0 and 0.2.0 saved it."""
    with policy_file.reading(path), zipfile.ZipFile(path) as archive:
        unpickled = {
            key: _ReleasedUnpickler(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
            for key, value in json.loads(archive.read("data")).items()
            if isinstance(value, dict) and ":serialized:" in value
        }
        kind, observation = unpickled["mce_envs_policy"]
    with seeded(0), path.open("rb") as file:
        model = kind.load(file, device="cpu", custom_objects=unpickled)
    if not parts_of(observation) and model.observation_space.shape != (1,):
        observation = "centroid"  # what release 0.1.0 showed to a policy with no parts
    return Trained(model, observation)
