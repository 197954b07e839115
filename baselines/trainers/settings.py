"""The baselines' settings, as plain data. All of them count in rounds, so they fit any game."""

import operator
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, SkipValidation, model_validator

from mce_envs import checks
from mce_envs.agents.base import Trainer
from mce_envs.baselines.validation import Count, Fraction, Number, Probability, validated
from mce_envs.games import CongestionGame
from mce_envs.observations import PARTS, Observation, parts_of
from mce_envs.tasks import Task
from mce_envs.tasks.feedback import shown

if TYPE_CHECKING:
    from mce_envs.baselines.trainers.trained import Trained

_Interval = Annotated[Count, Field(ge=2)]
_Width = Annotated[Count, Field(le=4096)]


@validated
class Baseline(Trainer):
    """What all baselines share. In a task, `in_tasks` and its observation replace the defaults.

    Attributes:
        observation: What the policy sees, such as "centroid" or "regrets".
        with_id: Whether "id" is added to it, which tells players apart.
        n_games: How many games it trains on at once, in a task.
        learning_rate: That of Adam.
        anneal: Whether it falls linearly to 0, which keeps players from switching in herds.
        update_every: The number of rounds between updates.
        hidden: The width of the network's one hidden layer.
        gamma: The discount. At 0 the policy looks no further than the next round.
        centred: Whether a round's mean reward is taken off each player's, to lower the variance.
            A task turns it on for selfish drivers: a term that all share would be lost.
        tensorboard: A folder for TensorBoard's logs, which then hold the gaps.
    """

    algorithm: ClassVar[str]  # its module and class here, which load torch
    in_tasks: ClassVar[dict[str, Any]] = {
        "with_id": False,
        "n_games": 16,
        "update_every": 4,
        "anneal": True,
    }

    observation: SkipValidation[Observation] = "centroid"
    with_id: bool = True
    n_games: Count | None = None
    learning_rate: Fraction = 0.01
    anneal: bool = False
    update_every: _Interval = 20
    hidden: _Width = 64
    gamma: Probability = 0.0
    centred: bool = False
    tensorboard: SkipValidation[str | os.PathLike[str] | None] = None

    def __post_init__(self) -> None:
        if self.tensorboard is not None:
            checks.check_path("tensorboard", self.tensorboard)
        given = self.observation
        parts = tuple(given) if isinstance(given, list | tuple) else (given,)
        if PARTS["id"] not in parts_of(parts) and self.with_id:
            parts += ("id",)
        object.__setattr__(self, "observation", parts)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_what_was_given(cls, arguments: Any, make: Callable[[Any], Self]) -> Self:
        vars(made := make(arguments))["_given"] = arguments.kwargs or {}
        return made

    @property
    def task_settings(self) -> dict[str, Any]:
        """The settings that were given, over the defaults of tasks."""
        return self.in_tasks | vars(self)["_given"]

    def in_task(self, task: Task, budget: int | None = None) -> Self:
        """Return this trainer with the defaults of a task, and with its noise and delay."""
        on_roads = isinstance(task.scenario("train").stacked, CongestionGame)
        settings: dict[str, Any] = {
            "centred": on_roads and task.score == "regret"
        } | self.task_settings
        settings["observation"] = shown(task, settings.get("observation", task.observation))
        return type(self)(**settings)

    def train(self, env: Any, seed: int, rounds: int) -> "Trained":
        """Learn from exactly `rounds` rounds of a `parallel_env` or `batch_env`; return the policy.

        The result depends on `seed` alone, and the caller's random generators are left as they are.
        """
        return checks.require("mce_envs.baselines.trainers.training", "rl").train(
            self, env, seed, rounds
        )

    @property
    def rounds_held(self) -> int:
        """How many rounds of observations are in memory at once."""
        return self.update_every

    def arguments(self, agents: int) -> dict[str, Any]:
        """Return the keywords for SB3's class, when it plays for so many agents."""
        falling = partial(operator.mul, self.learning_rate)  # by the share that is left
        return {
            "learning_rate": falling if self.anneal else self.learning_rate,
            "gamma": self.gamma,
        }


@validated
class ActorCritic(Baseline):
    """A baseline that learns from its latest rounds alone.

    Attributes:
        entropy: The weight of the entropy bonus.
    """

    entropy: Annotated[Number, Field(ge=0)] = 0.0

    def arguments(self, agents: int) -> dict[str, Any]:
        return super().arguments(agents) | {"n_steps": self.update_every, "ent_coef": self.entropy}


@validated
class PPO(ActorCritic):
    """Proximal policy optimisation, with one network for all players.

    Attributes:
        epochs: The number of gradient steps on each rollout.
    """

    algorithm = "algorithms:PPO"

    epochs: Count = 4

    def arguments(self, agents: int) -> dict[str, Any]:
        return super().arguments(agents) | {
            "batch_size": self.update_every * agents,
            "n_epochs": self.epochs,
        }


@validated
class RecurrentPPO(PPO):
    """PPO with an LSTM, from sb3-contrib, with one network for all players.

    Attributes:
        minibatches: The number of gradient steps in an epoch, each on a share of the players.
    """

    algorithm = "recurrent:RecurrentPPO"

    in_tasks = PPO.in_tasks | {"n_games": 4, "update_every": 16}

    hidden: _Width = 32
    epochs: Count = 2
    minibatches: Count = 4

    def arguments(self, agents: int) -> dict[str, Any]:
        players = max(1, agents // self.minibatches)
        return super().arguments(agents) | {"batch_size": self.update_every * players}


@validated
class IPPO(PPO):
    """Independent PPO: each player has its own actor and critic, and learns from its own rounds."""

    algorithm = "algorithms:IndependentPPO"

    in_tasks = PPO.in_tasks | {"with_id": True}

    hidden: _Width = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if PARTS["id"] not in parts_of(self.observation):
            raise ValueError("ippo needs with_id: the id selects the player's own network")


@validated
class A2C(ActorCritic):
    """Advantage actor-critic, with one network for all players."""

    algorithm = "algorithms:A2C"

    update_every: _Interval = 10

    def arguments(self, agents: int) -> dict[str, Any]:
        return super().arguments(agents) | {"use_rms_prop": False}


@validated
class DQN(Baseline):
    """Deep Q-learning with one network for all players, each of whom explores on its own.

    Attributes:
        replay: The number of past rounds that updates draw on.
        batch_size: The number of agent-steps in an update.
        exploration: The share of the rounds over which ε falls from 1 to `final_epsilon`.
        final_epsilon: The probability of a random action from then on.
    """

    algorithm = "algorithms:PerPlayerDQN"

    learning_rate: Fraction = 0.002
    anneal: bool = True
    update_every: _Interval = 4
    replay: Count = 50
    batch_size: Annotated[Count, Field(le=100_000)] = 512
    exploration: Fraction = 0.7
    final_epsilon: Probability = 0.01

    @property
    def rounds_held(self) -> int:
        return 2 * self.replay  # each observation, and the next one

    def arguments(self, agents: int) -> dict[str, Any]:
        return super().arguments(agents) | {
            "train_freq": self.update_every,
            "buffer_size": self.replay * agents,
            "batch_size": self.batch_size,
            "learning_starts": 0,
            "target_update_interval": 10 * self.update_every * agents,
            "exploration_fraction": self.exploration,
            "exploration_final_eps": self.final_epsilon,
        }
