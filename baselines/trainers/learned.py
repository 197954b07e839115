"""Training the network of the rule `learned`, by plain policy gradient on the agents' rewards."""

import copy
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from mce_envs import __version__, checks, tasks
from mce_envs.agents import learned, rule_file
from mce_envs.arrays import Array, get_engine
from mce_envs.baselines.trainers import jax_blocks as blocks
from mce_envs.checks import (
    Flag,
    Fraction,
    PositiveInt,
    Probability,
    check_int,
    validated,
)
from mce_envs.games import DecomposableGame
from mce_envs.observations import Observation
from mce_envs.tasks.compiled import TrainingSizes, Trajectories, Tree

Weights = dict[str, Array]
FilePath = str | os.PathLike[str]

_JAX = get_engine("jax", None, "float32")
# With payoffs only, an action also buys information, which pays until the episode ends.
_DISCOUNTS = {"regrets": 0.7, "payoff": 0.98, "centroid": 0.0}
_STEERING_DISCOUNT = 0.9  # the drivers take some rounds to answer a fleet's move
# Under these first deviations, play is nearly uniform. The other weights start at 0.
_GAINS = {"from_features": 0.7, "from_cell": 0.3, "from_mean_cell": 0.3, "cell_to_logit": 0.05}


def _input_names(name: str, given: object) -> tuple[str, ...]:
    return tuple(checks.check_list(name, given, "inputs"))


@validated
class LearnedRule:
    """The compiled trainer `learned_rule`. All agents play one network.

    Attributes:
        n_games: The episodes in each update; at least 2, between which shared rewards are compared.
        units: The size of each action's cell.
        learning_rate: Adam's first rate, which falls linearly to 0.
        discount: The weight of a reward one round later; by default it suits the task's feedback.
        blind: Whether to withhold the feedback and the rewards from the network's inputs.
        without: Single inputs to withhold: "rewards", "regrets", "centroid" or "preferences".
    """

    n_games: Annotated[int, partial(check_int, low=2)] = 4
    units: Annotated[int, partial(check_int, low=1, high=rule_file.MAX_UNITS)] = 8
    learning_rate: Fraction = 0.02
    discount: Probability | None = None
    blind: Flag = False
    without: Annotated[Sequence[str], _input_names] = ()

    # What `in_task` finds out. `populations` is each agent's, or () if they share a payoff.
    inputs: ClassVar[tuple[str, ...]]
    observation: ClassVar[Observation]
    n_actions: ClassVar[int]
    populations: ClassVar[tuple[int, ...]]

    def in_task(self, task: tasks.Task, budget: int) -> Self:
        if task.feedback not in _DISCOUNTS:
            raise tasks.FeedbackError(
                f"learned is a rule for the players of a repeated game, and {task.id} has none; "
                f"train that with mce-envs compare --task {task.name} --learner ppo"
            )
        game, seats, fitted = task.scenario("train").stacked, blocks.seats_of(task), copy.copy(self)
        cells = 2 * self.units * task.rounds * self.n_games * game.cells()
        checks.check_size("an update's gradient", cells, "use fewer games or units")
        inputs = self._inputs(task)
        discount = _STEERING_DISCOUNT if task.score == "welfare" else _DISCOUNTS[task.feedback]
        shares = blocks.has_team_reward(task) or isinstance(game, DecomposableGame)
        vars(fitted).update(
            discount=discount if self.discount is None else self.discount,
            inputs=inputs,
            observation=(*learned.observed_parts(inputs), "last_action", "reward"),
            n_actions=game.n_actions,
            populations=() if shares else tuple(game.population_of[seats].tolist()),
        )
        return fitted

    def _inputs(self, task: tasks.Task) -> tuple[str, ...]:
        """Return what the task allows the network to read, less what the settings withhold."""
        allowed = {"rewards", task.feedback} & set(rule_file.INPUTS)
        withheld = {*self.without, *(allowed if self.blind else ())}
        if task.scenario("train").stacked.params.without_tolls().own_payoffs is not None:
            allowed.add("preferences")
        inputs = [name for name in rule_file.INPUTS if name in allowed]
        for name in self.without:
            checks.lookup(f"input in {task.name}", name, dict.fromkeys(inputs))
        return tuple(name for name in inputs if name not in withheld)

    def init(self, key: Array, sizes: TrainingSizes) -> tuple[Weights, Tree]:
        random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        weights = {
            name: jnp.asarray(random.normal(0, _GAINS.get(name, 0) / shape[-1] ** 0.5, shape))
            for name, shape in rule_file.weight_shapes(self.inputs, self.units).items()
        }
        adam = blocks.Adam.create(weights, self.learning_rate, sizes.updates)
        return weights, (adam, self.discount)

    def first_memory(self, weights: Weights, rows: tuple[int, int] = (1, 1)) -> Tree:
        return 0.0, learned.first_memory(_JAX, self.units, self.n_actions, *rows)

    def act(self, weights: Weights, memory: Tree, observation: Array) -> tuple[Array, Tree]:
        memory, logits = self._step(weights, memory, observation[:, None, None])
        return logits[:, 0, 0], memory

    def _step(self, weights: Weights, memory: Tree, seen: Array) -> tuple[Tree, Array]:
        """Return the next memory and the logits, (m, games, k), after `seen` (d, games, k)."""
        (t, before), m = memory, self.n_actions
        last = learned.LastRound(jnp.maximum(t, 1), seen[-1 - m : -1], seen[-1], seen[: -1 - m])
        logits, after = learned.logits(_JAX, self.inputs, weights, before, last)
        if not learned.chooses_first_actions(self.inputs):  # it starts uniformly, as learners do
            logits *= t > 0
            after = after._replace(cells=after.cells * (t > 0))
        return (t + 1, after), logits

    def update(self, key: Array, weights: Weights, extras: Tree, episodes: Trajectories) -> Tree:
        (adam, discount), actions = extras, episodes.actions
        returns = blocks.lambda_returns(self._centred(episodes.rewards), 0 * actions, discount, 1)
        advantages = returns / (returns.std(axis=(0, 2), keepdims=True) + 1e-12)

        def loss(weights: Weights) -> Array:
            first = self.first_memory(weights, actions.shape[1:])
            seen = jnp.moveaxis(episodes.observations, -1, 1)  # players last is the fast layout
            logits = jax.lax.scan(lambda *x: self._step(weights, *x), first, seen)[1]
            played = jax.nn.one_hot(actions, self.n_actions, axis=1)
            return -jnp.mean(advantages * jnp.sum(played * jax.nn.log_softmax(logits, 1), 1))

        weights, adam = adam.step(weights, jax.grad(loss)(weights))
        return weights, (adam.after_update(), discount)

    def _centred(self, rewards: Array) -> Array:
        """Return `rewards` (rounds, games, k) less the mean of each player's population."""
        if self.populations:
            peers = np.equal.outer(self.populations, self.populations)
            return rewards - rewards @ (peers / peers.sum(axis=0))
        # That mean would cancel what the players share. Use the level's and the round's instead.
        rewards -= rewards.mean(axis=0)
        return rewards - rewards.mean(axis=(1, 2), keepdims=True)


@validated
class Settings(LearnedRule):
    """All that decides the weights of `train`, beside the task.

    Attributes:
        seed: It draws the first weights and every episode.
        updates: The number of gradient steps.
    """

    seed: Annotated[int, check_int] = 0
    updates: PositiveInt = 1600


def train(
    task: str | tasks.Task,
    out: FilePath,
    settings: Settings | None = None,
    *,
    tensorboard: FilePath | None = None,
    progress: Callable[[int, dict[str, float]], object] | None = None,
) -> learned.Learned:
    """Train a rule on `task`, write it to `out`, and return it as a learner.

    Until then a checkpoint lies beside `out`, from which the same call resumes.

    Args:
        task: A task or its name.
        out: A new file for the weights.
        settings: By default `Settings()`.
        tensorboard: A folder for the learning curve.
        progress: Called after each checkpoint, with the number of updates made and its score.
    """
    task, settings, out = tasks.get(task), settings or Settings(), checks.check_path("out", out)
    _check_unused(out)
    inputs = settings.in_task(task, 0).inputs
    per_update = task.rounds * settings.n_games * len(blocks.seats_of(task))
    budget, checkpoint = settings.updates * per_update, out.with_name(f"{out.name}.checkpoint")
    with _curve(tensorboard) as log:

        def note(steps: int, score: float) -> None:
            log("validation/score", score, steps // per_update)
            if progress is not None:
                progress(steps // per_update, {"validation score": score})

        training = tasks.train(
            task, settings, settings.seed, budget, checkpoint=checkpoint, progress=note
        )
    notes = {"task": task.id, "seed": str(settings.seed), "command": _command(task, settings)}
    notes |= {"agent_steps": str(budget), "mce_envs_version": __version__}
    _check_unused(out)  # a file may have come meanwhile; the checkpoint then keeps the weights
    rule_file.save(rule_file.Rule(inputs, training.policy.weights, notes), out)
    checkpoint.unlink()
    return learned.Learned(path=out)


def _check_unused(out: Path) -> None:
    if out.exists() and not out.is_file():
        raise ValueError(f"out must name a file, such as rule.safetensors; {out} is not one")
    if out.exists() and out.stat().st_size:
        raise ValueError(f"{out} already exists; move it away, or give another out")


def _command(task: tasks.Task, settings: Settings) -> str:
    """Return the command line that repeats a training."""
    command = [f"mce-envs train --task {task.id} --seed {settings.seed}"]
    for field in dataclasses.fields(settings):
        option, value = f"--{field.name.replace('_', '-')}", getattr(settings, field.name)
        if field.name == "without":
            command += [f"{option} {one}" for one in value]
        elif field.name != "seed" and value != field.default:
            command.append(option if value is True else f"{option} {value}")
    return " ".join(command)


@contextmanager
def _curve(folder: FilePath | None) -> Iterator[Callable[[str, float, int], None]]:
    """Yield the function that adds a point to a curve in TensorBoard."""
    if folder is None:
        yield lambda name, value, step: None
        return
    checks.require("tensorboard", "train")
    from tensorboard.summary import Writer

    with closing(Writer(str(checks.check_path("tensorboard", folder)))) as writer:

        def log(name: str, value: float, step: int) -> None:
            writer.add_scalar(name, value, step)
            writer.flush()

        yield log
