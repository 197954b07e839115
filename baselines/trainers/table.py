"""The table of SB3 algorithms, and their settings. It is plain data, and loads no torch.

Settings count in rounds, so that they fit a game of any size.
"""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, TypeAlias

from mce_envs.checks import (
    Flag,
    Fraction,
    NonNegative,
    PositiveInt,
    Probability,
    check_int,
)
from mce_envs.observations import Observation


class SB3Settings:
    """Every setting of any algorithm, with its range and its usual default.

    Attributes:
        observation: What the policy sees, such as "centroid" or "regrets".
        with_id: Whether "id" is added to it, which tells players apart.
        n_games: How many games it trains on at once, in a task.
        learning_rate: That of Adam.
        anneal: Whether it falls linearly to 0, which keeps players from switching in herds.
        update_every: The number of rounds between updates.
        hidden: The width of the network's hidden layer; an authority's has two.
        gamma: The discount. At 0 the policy looks no further than the next round. That is the
            default in repeated games, where no action changes the next round's game; in games
            with states it is 0.9.
        centred: Whether a round's mean reward is taken off each player's, to lower the variance.
            A task turns it on for selfish drivers: a term that all share would be lost.
        tensorboard: A folder for TensorBoard's logs, which then hold the gaps.
        entropy: The weight of the entropy bonus.
        epochs: The number of passes over each rollout.
        minibatches: The number of gradient steps in an epoch, each on a share of the players.
        replay: The number of past rounds that updates draw on.
        batch_size: The number of agent-steps in an update.
        exploration: The share of the rounds over which ε falls from 1 to `final_epsilon`.
        final_epsilon: The probability of a random action from then on.
    """

    observation: Observation | None = "centroid"
    with_id: Flag = True
    n_games: PositiveInt | None = None
    learning_rate: Fraction = 0.01
    anneal: Flag = False
    update_every: Annotated[int, partial(check_int, low=2)] = 20
    hidden: Annotated[int, partial(check_int, low=1, high=4096)] = 64
    gamma: Probability | None = None
    centred: Flag = False
    tensorboard: str | os.PathLike[str] | None = None
    entropy: NonNegative = 0.0
    epochs: PositiveInt = 4
    minibatches: PositiveInt = 4
    replay: PositiveInt = 50
    batch_size: Annotated[int, partial(check_int, low=1, high=100_000)] = 512
    exploration: Fraction = 0.7
    final_epsilon: Probability = 0.01


# The settings that every algorithm takes, and those that every algorithm for players takes.
_FOR_ALL = "n_games", "learning_rate", "hidden", "gamma"
_FOR_PLAYERS = "observation", "with_id", "anneal", "update_every", "centred", "tensorboard"

# A task has many levels and few rounds, and its policy must transfer to other numbers of players.
_IN_TASKS = {"with_id": False, "n_games": 16, "update_every": 4, "anneal": True}


Keywords: TypeAlias = Callable[[SB3Settings, int, int], dict[str, Any]]


@dataclass(frozen=True)
class Algorithm:
    """A row of the table.

    Attributes:
        name: What `--learner` calls it.
        model: The name of its class in Stable-Baselines3, sb3-contrib or `models.py`.
        keywords: Returns the keywords for that class, from the settings, the number of slots
            (games times agents), and the rounds between updates (for an authority, an episode).
            It may name a class of `models.CLASSES` as text. The trainer adds `learning_rate`,
            `gamma` and the network. Its docstring says in one sentence what the algorithm is.
        takes: Which `SB3Settings` it takes, beyond those that all algorithms of its role take.
        defaults: Its defaults, where they are not those of `SB3Settings`.
        in_tasks: Its defaults in tasks, where they are not the usual ones there.
        recurrent: Whether its policy has a memory.
        per_player: Whether each player has a network of its own, which its id selects.
        sets_tolls: Whether it trains the toll authority, and not players.
    """

    name: str
    model: str
    keywords: Keywords
    takes: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    in_tasks: Mapping[str, Any] = field(default_factory=dict)
    recurrent: bool = False
    per_player: bool = False
    sets_tolls: bool = False

    @property
    def setting_names(self) -> tuple[str, ...]:
        """The settings that it takes."""
        return _FOR_ALL + (() if self.sets_tolls else _FOR_PLAYERS) + self.takes

    @property
    def task_defaults(self) -> dict[str, Any]:
        """The defaults that tasks replace."""
        return {**({} if self.sets_tolls else _IN_TASKS), **self.in_tasks}

    @property
    def class_name(self) -> str:
        """What its trainer's class is called, such as "RecurrentPPO" or "TollSAC"."""
        *words, acronym = (f"toll_{self.name}" if self.sets_tolls else self.name).split("_")
        return "".join(map(str.title, words)) + acronym.upper()


ALGORITHMS: list[Algorithm] = []


def row(name: str, model: str, **columns: Any) -> Callable[[Keywords], Keywords]:
    """Add a row to the table, with the decorated function as its `keywords`; see `Algorithm`."""

    def add(keywords: Keywords) -> Keywords:
        ALGORITHMS.append(Algorithm(name, model, keywords, **columns))
        return keywords

    return add


_FULL_BATCH = {"policy": "CategoricalPolicy", "rollout_buffer_class": "FullBatchBuffer"}
_AUTHORITY = {"observation": None, "learning_rate": 0.003, "anneal": True, "gamma": 0.8}


@row("ppo", "PPO", takes=("entropy", "epochs"), in_tasks={"learning_rate": 0.005, "entropy": 0.02})
def _ppo(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """Proximal policy optimisation, with one network for all players."""
    updates = {"n_steps": rounds, "n_epochs": s.epochs, "batch_size": rounds * slots}
    return _FULL_BATCH | updates | {"ent_coef": s.entropy}


@row(
    "recurrent_ppo",
    "SequencePPO",
    takes=("entropy", "epochs", "minibatches"),
    defaults={"hidden": 32, "epochs": 2},
    in_tasks={"n_games": 4, "update_every": 16},
    recurrent=True,
)
def _recurrent_ppo(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """PPO with an LSTM, from sb3-contrib, with one network for all players."""
    shared = {"shared_lstm": True, "enable_critic_lstm": False}  # nearly twice as fast
    return {
        "policy": "MlpLstmPolicy",
        "policy_kwargs": {"net_arch": [], "lstm_hidden_size": s.hidden, **shared},
        "n_steps": rounds,
        "n_epochs": s.epochs,
        "batch_size": rounds * max(1, slots // s.minibatches),
        "ent_coef": s.entropy,
    }


@row("a2c", "A2C", takes=("entropy",), defaults={"update_every": 10})
def _a2c(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """Advantage actor-critic, with one network for all players."""
    return _FULL_BATCH | {"n_steps": rounds, "ent_coef": s.entropy, "use_rms_prop": False}


@row(
    "dqn",
    "PerPlayerDQN",
    takes=("replay", "batch_size", "exploration", "final_epsilon"),
    defaults={"learning_rate": 0.002, "anneal": True, "update_every": 4},
)
def _dqn(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """Deep Q-learning with one network for all players, each of whom explores on its own."""
    return {
        "train_freq": rounds,
        "buffer_size": s.replay * slots,
        "batch_size": s.batch_size,
        "learning_starts": 0,
        "target_update_interval": 10 * rounds * slots,
        "exploration_fraction": s.exploration,
        "exploration_final_eps": s.final_epsilon,
    }


@row(
    "ippo",
    "PPO",
    takes=("entropy", "epochs"),
    defaults={"hidden": 8},
    in_tasks={"with_id": True},
    per_player=True,
)
def _ippo(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """Independent PPO: each player has its own actor and critic, and learns from its own rounds."""
    # Normalising advantages over a batch, or clipping the gradient's norm, would couple players.
    uncoupled = {"normalize_advantage": False, "max_grad_norm": math.inf}
    return _ppo(s, slots, rounds) | uncoupled | {"policy": "IndependentPolicy"}


@row("ppo", "PPO", defaults=_AUTHORITY | {"n_games": 64}, sets_tolls=True)
def _toll_ppo(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """PPO on standardised rewards, with an update after each episode of all games."""
    rollout = rounds * slots
    batch_size = rollout if rollout % 4 or rollout < 8 else rollout // 4
    updates = {"n_steps": rounds, "n_epochs": 5, "batch_size": batch_size}
    return updates | {"gae_lambda": 0.8, "policy_kwargs": {"log_std_init": -1.2}}


@row("sac", "SAC", defaults=_AUTHORITY | {"n_games": 128}, sets_tolls=True)
def _toll_sac(s: SB3Settings, slots: int, rounds: int) -> dict[str, Any]:
    """SAC on standardised rewards, with an update after each step of all games."""
    replay = {"learning_starts": rounds * slots, "buffer_size": 200_000}
    return replay | {"tau": 0.02, "ent_coef": "auto_0.1"}
