"""A trained policy: act with it, evaluate it, save it and load it."""

import hashlib
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.save_util import load_from_zip_file

from mce_envs import atomic, checks
from mce_envs.adapters.batch import BatchEnv
from mce_envs.agents import Learner, Seats, Turn
from mce_envs.agents.choosing import in_proportion
from mce_envs.agents.frozen import as_agents_see
from mce_envs.arrays import Array
from mce_envs.baselines.trainers.isolation import isolated
from mce_envs.checks import check_int, check_numeric
from mce_envs.core.recorder import Recorder, Run
from mce_envs.observations import Observation, parts_of
from mce_envs.registry import GameLike, make_game

_SAVED_AS = "mce_envs_policy"

_State: TypeAlias = tuple[torch.Tensor, ...] | None  # an LSTM's, or None at an episode's start


class Trained:
    """The SB3 `model` that a baseline trained, and the `observation` that it needs.

    It always samples its actions: a shared policy's likeliest action can be the same for everyone.
    It goes wherever a learner does.
    """

    def __init__(self, model: Any, observation: Observation) -> None:
        self.model, self.observation = model, observation
        setattr(model, _SAVED_AS, (type(model), observation))  # SB3 saves a model's attributes

    def __getstate__(self) -> bytes:
        # The model holds its training environment and buffers, which SB3's own format leaves out.
        content = io.BytesIO()
        self.model.save(content)
        return content.getvalue()

    def __setstate__(self, content: bytes) -> None:
        self.model, self.observation = _read(io.BytesIO(content), "the pickle")

    def fingerprint(self) -> str:
        """Hash the weights. A pickle's hash would not do: SB3 writes the time into it."""
        weights = torch.nn.utils.parameters_to_vector(self.model.policy.parameters())
        return hashlib.sha256(weights.detach().numpy().tobytes()).hexdigest()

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

    def step(self, observations: Any, state: _State) -> tuple[np.ndarray, _State]:
        """Return `probabilities`, and the next state of a recurrent policy; start from None."""
        observations = check_numeric("observations", observations)
        (length,), m = self.model.observation_space.shape, self.model.action_space.n
        if observations.shape[-1:] != (length,):
            raise ValueError(
                f"observations must have shape (..., {length}), got {observations.shape}"
            )
        rows = torch.tensor(observations.reshape(-1, length), dtype=torch.float32)
        with torch.no_grad():
            if isinstance(self.model, DQN):
                epsilon, best = self.model.exploration_rate, self.model.q_net(rows).argmax(1)
                probs = epsilon / m + (1 - epsilon) * (best.numpy()[:, None] == np.arange(m))
            elif lstm := getattr(self.model.policy, "lstm_actor", None):
                state = state or (torch.zeros(1, len(rows), lstm.hidden_size),) * 2
                goes_on = torch.zeros(len(rows))
                found, state = self.model.policy.get_distribution(rows, state, goes_on)
                probs = found.distribution.probs.numpy()
            else:
                probs = self.model.policy.get_distribution(rows).distribution.probs.numpy()
        return probs.astype(np.float64).reshape(*observations.shape[:-1], m), state

    def act(self, observations: Any, random: np.random.Generator) -> Any:
        """Sample actions: a dict for `parallel_env`'s dict, or (...) for an array (..., d)."""
        if isinstance(observations, Mapping):
            actions = self.act(list(observations.values()), random)
            return dict(zip(observations, actions.tolist(), strict=True))
        return _sampled(self.probabilities(observations), random)

    def check_fit(self, length: int, n_actions: int) -> None:
        """Refuse a game with another length of observations or number of actions."""
        trained_on = self.model.observation_space.shape[0], int(self.model.action_space.n)
        if (length, n_actions) != trained_on:
            raise ValueError(
                f"the policy was trained with (observation length, actions) = {trained_on}, "
                f"and this game gives {length, n_actions}"
            )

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
        recorder = Recorder(game, rounds, metrics)
        options |= {"observation": self.observation, "max_cycles": rounds, "metrics": ()}
        env = BatchEnv(game, recorder=recorder, **options)
        self.check_fit(env.spec.observer.shape[-1], game.n_actions)
        random = np.random.default_rng([check_int("seed", seed), 1])  # apart from the other seats'
        observations, state = env.reset(seed)[0], None
        for _ in range(rounds):
            probabilities, state = self.step(observations, state)
            observations, *_ = env.step(_sampled(probabilities, random))
        return recorder.run()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to exactly `path`, as SB3's zip file."""
        atomic.save(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Trained":
        """Return the policy that `save` wrote."""
        path = checks.check_path("path", path)
        with path.open("rb") as file:
            return cls(*_read(file, str(path)))


@dataclass(frozen=True)
class TrainedLearner(Learner):
    """A `trained` policy in the learners' protocol. Its memory is the LSTM's state, if any."""

    trained: Trained

    acts_at_reset = True

    @property
    def observation(self) -> Observation:
        return self.trained.observation

    def start(self, seats: Seats) -> _State:
        return None

    def act(self, state: _State, turn: Turn) -> tuple[Array, _State]:
        e, rows = turn.engine, as_agents_see(turn)
        self.trained.check_fit(rows.shape[-1], turn.seats.game.n_actions)
        probabilities, state = self.trained.step(rows, state)
        weights = e.asarray(np.moveaxis(probabilities, -1, 0).copy())
        return in_proportion(e, weights, turn.random[0]), state


def _sampled(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    totals = probabilities.cumsum(-1)
    draws = random.random((*totals.shape[:-1], 1)) * totals[..., -1:]
    return (totals <= draws).sum(-1)


def _read(file: io.BufferedIOBase, name: str) -> tuple[Any, Observation]:
    """Return the model and the observation in a saved policy."""
    with isolated(0):  # building a network draws its weights
        try:
            algorithm, observation = (load_from_zip_file(file, device="cpu")[0] or {})[_SAVED_AS]
        except (KeyError, ValueError):
            raise ValueError(f"{name} is not a policy that Trained.save wrote") from None
        model = algorithm.load(file, device="cpu")
    if not parts_of(observation) and model.observation_space.shape != (1,):
        observation = "centroid"  # what release 0.1.0 showed to a policy with no parts
    return model, observation
