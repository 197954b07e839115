"""A learning rule that was itself learned: a small recurrent network, trained by RL.

These functions train under JAX, and play on every engine.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mce_envs.agents import rule_file
from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import in_proportion, logit_weights, tiny
from mce_envs.arrays import Array, Engine
from mce_envs.checks import check_size, lookup
from mce_envs.observations import Part, Regrets, parts_of
from mce_envs.statistics import Count, running_mean

_SHIPPED = Path(__file__).with_name("rules")
_PARTS: dict[str, str | Part] = {
    "regrets": Regrets(1.0),
    "centroid": "loads",  # the last round's centroid; the cells do their own averaging
    "preferences": "preferences",
}


class RuleMemory(NamedTuple):
    """What the players remember.

    Attributes:
        cells: The network's state, (units, m, games, k).
        mean_reward, scale: Fading means of the reward and of its size, (games, k).
        values, visits: Each action's fading mean reward and count, (m, games, k).
    """

    cells: Array
    mean_reward: Array
    scale: Array
    values: Array
    visits: Array


class LastRound(NamedTuple):
    """What the players learn from a round. At the reset, `played` and `rewards` are zeros.

    Attributes:
        number: How many rounds are played; 1 at the reset too.
        played: Their actions, one-hot, (m, games, k).
        rewards: (games, k).
        observed: The `observed_parts`, (parts · m, games, k).
    """

    number: Count
    played: Array
    rewards: Array
    observed: Array


def observed_parts(inputs: tuple[str, ...]) -> tuple[Part, ...]:
    """Return the observation of a rule that reads `inputs`."""
    return parts_of([_PARTS[name] for name in inputs if name in _PARTS])


def chooses_first_actions(inputs: tuple[str, ...]) -> bool:
    """Say whether a rule can tell its actions apart before round 1, and so need not be uniform."""
    return "preferences" in inputs


def _reads_rewards(inputs: tuple[str, ...]) -> bool:
    return "rewards" in inputs or "regrets" in inputs  # the rewards' size scales the regrets


def first_memory(e: Engine, units: int, m: int, n_games: int, k: int) -> RuleMemory:
    """Return the memory before round 1."""
    check_size("the network's cells", 2 * units * m * n_games * k, "play fewer games at once")
    shapes = (units, m, n_games, k), (n_games, k), (n_games, k), (m, n_games, k), (m, n_games, k)
    return RuleMemory(*(e.full(shape, 0) for shape in shapes))


def features(
    e: Engine, inputs: tuple[str, ...], memory: RuleMemory, last: LastRound
) -> tuple[Array, RuleMemory]:
    """Return each action's features, (features, m, games, k), and the memory after them.

    Rewards and regrets are squashed relative to the rewards' size, so their unit does not matter.
    """
    xp, t, played, m = e.xp, last.number, last.played, len(last.played)
    cells, mean_reward, scale, values, visits = memory
    observed = [name for name in inputs if name in _PARTS]
    seen = {name: last.observed[i * m : (i + 1) * m] for i, name in enumerate(observed)}
    rewards = last.rewards if _reads_rewards(inputs) else 0 * scale
    scale = running_mean(scale, abs(rewards), t, 0.2)
    rows = [played, played / t, played * (t / (t + 16))]

    def squashed(x: Array, share_of_scale: float) -> Array:
        return x / (abs(x) + share_of_scale * scale + tiny(e))

    if "rewards" in inputs:
        mean_reward = running_mean(mean_reward, rewards, t, 0.2)
        values = values + rewards * (t == 1)  # all start at the first reward
        surprise, visits = rewards - e.dot_over_actions(played, values), visits + played
        values = values + played * surprise * e.maximum(1 / e.maximum(visits, 1.0), 0.4)
        rows += [
            2 * played * squashed(rewards - mean_reward, 0.2),
            played * squashed(surprise, 0.2),
            2 * squashed(values - e.dot_over_actions(played, values), 0.2),
            1 / (1 + visits),
        ]
    if "regrets" in inputs:
        regrets = squashed(seen["regrets"], 1)
        # With the logarithm, a linear logit can move in proportion to the regret.
        log_regrets = xp.log(e.maximum(regrets, 1e-4))
        rows += [3 * regrets, squashed(seen["regrets"], 0.1), log_regrets / 4 + 1]
    if "centroid" in inputs:
        rows.append(2 * (m * seen["centroid"] - 1))
    if "preferences" in inputs:
        rows.append(2 * (seen["preferences"] - e.sum(seen["preferences"], 0) / m))
    stacked = xp.stack([e.broadcast(row, tuple(played.shape)) for row in rows])
    return stacked, RuleMemory(cells, mean_reward, scale, values, visits)


def logits(
    e: Engine,
    inputs: tuple[str, ...],
    weights: Mapping[str, Array],
    memory: RuleMemory,
    last: LastRound,
) -> tuple[Array, RuleMemory]:
    """Return the logits of the next actions, (m, games, k), and the next memory.

    Each action has one gated cell, which is fed its features and the mean of the player's cells.
    All actions and players share the weights, so these fit any m and n.
    """
    x, memory = features(e, inputs, memory, last)
    cells, (units, m) = memory.cells, memory.cells.shape[:2]
    common = _times(weights["from_mean_cell"], e.sum(cells, 1) / m) + weights["bias"][:, None, None]
    own = _times(weights["from_features"], x) + _times(weights["from_cell"], cells)
    activations = e.xp.tanh(own + common[:, None])
    gates, candidates = (1 + activations[:units]) / 2, activations[units:]
    cells = cells + gates * (candidates - cells)
    result = _dot(e, weights["cell_to_logit"], cells) + _dot(e, weights["features_to_logit"], x)
    return 3 * result, memory._replace(cells=cells)


def _times(matrix: Array, x: Array) -> Array:
    return (matrix @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])


def _dot(e: Engine, vector: Array, x: Array) -> Array:
    return e.xp.sum(vector[:, None, None, None] * x, axis=0)


@dataclass(frozen=True)
class Learned(Learner):
    """A learning rule that RL has found: a small recurrent network for any number of players.

    It observes what its task showed it. Given neither argument, it plays only in a task, and takes
    that task's weights.

    Args:
        task: A task's name or id, for the weights that come with the package.
        path: A file that `mce-envs train` wrote.
    """

    task: str | None = None
    path: str | os.PathLike[str] | None = None
    rule: rule_file.Rule | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.task is not None and self.path is not None:
            raise ValueError("give learned either task= or path=, not both")
        path = self.path if self.task is None else lookup("task", self.task, _shipped_files())
        if path is not None:
            object.__setattr__(self, "rule", rule_file.load(path))

    def in_task(self, task: str) -> "Learned":
        """Return this learner as it plays in `task`: with that task's weights, if it has none."""
        return self if self.rule else Learned(task.removesuffix(" (modified)"))

    @property
    def observation(self) -> tuple[Part, ...]:  # type: ignore[override]
        return observed_parts(self.rule.inputs) if self.rule else ()

    @property
    def acts_at_reset(self) -> bool:  # type: ignore[override]
        return self.rule is not None and chooses_first_actions(self.rule.inputs)

    def start(self, seats: Seats) -> RuleMemory:
        if self.rule is None:
            raise ValueError("outside a task, write learned:task=NAME or learned:path=FILE")
        units = len(self.rule.weights["cell_to_logit"])
        return first_memory(seats.engine, units, seats.game.n_actions, *seats.shape)

    def act(self, memory: RuleMemory, turn: Turn) -> tuple[Array, RuleMemory]:
        assert self.rule is not None
        e, inputs = turn.engine, self.rule.inputs
        weights = {name: e.constant(x) for name, x in self.rule.weights.items()}
        if isinstance(turn.round, int) and turn.round == 0:
            last = LastRound(1, 0 * memory.visits, 0 * memory.scale, turn.by_action)
        else:
            played = e.astype(e.one_hot(turn.actions, len(memory.visits)), e.real)
            rewards = turn.rewards if _reads_rewards(inputs) else None
            last = LastRound(turn.round, played, rewards, turn.by_action)
        values, memory = logits(e, inputs, weights, memory, last)
        return in_proportion(e, logit_weights(e, values, 1.0), turn.random[0]), memory


def _shipped_files() -> dict[str, Path]:
    """Return each file by its task's id, and the newest of each task by its name too."""
    by_id = {x.stem: x for x in sorted(_SHIPPED.glob("*.safetensors"))}
    by_id["city-v2"] = by_id["city-v1"]  # both train on the same levels
    return {name.rpartition("-v")[0]: x for name, x in by_id.items()} | by_id
