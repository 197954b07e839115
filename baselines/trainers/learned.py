"""Train the rule `learned` by policy gradient, with the environment inside the `jit`.

All agents play one network. It learns from their rewards alone, on the task's split "train".
"""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from mce_envs import __version__, checks, tasks
from mce_envs.agents import Seats, Turn, learned, rule_file
from mce_envs.arrays import Array, get_engine
from mce_envs.arrays.sampling import in_proportion, uniform_actions
from mce_envs.baselines.trainers.checkpoints import SavedTraining
from mce_envs.core.dynamics import Dynamics, State
from mce_envs.core.options import make_dynamics
from mce_envs.core.rng import Draws
from mce_envs.games import DecomposableGame
from mce_envs.observations import Regrets

Weights = dict[str, Array]
FilePath = str | os.PathLike[str]

_UPDATES_PER_SAVE = 50
# With payoffs only, an action also buys information, which pays until the episode ends.
_DISCOUNTS = {"regrets": 0.7, "payoff": 0.98, "centroid": 0.0}
_STEERING_DISCOUNT = 0.9  # the drivers take some rounds to answer a fleet's move


@dataclass(frozen=True)
class Settings:
    """All that decides the trained weights, beside the task.

    Args:
        seed: It draws the first weights and every episode.
        updates: The number of gradient steps.
        n_games: The episodes in each of them.
        units: The size of each action's cell.
        learning_rate: Adam's first rate, which falls to 0 along a cosine.
        discount: The weight of a reward one round later; by default it suits the task's feedback.
        blind: Whether to withhold the feedback and the rewards from the network's inputs.
        without: Single inputs to withhold: "rewards", "regrets", "centroid" or "preferences".
    """

    seed: int = 0
    updates: int = 1600
    n_games: int = 4
    units: int = 8
    learning_rate: float = 0.02
    discount: float | None = None
    blind: bool = False
    without: Sequence[str] = ()

    def __post_init__(self) -> None:
        checks.check_int("seed", self.seed, 0, 2**32 - 1)
        checks.check_int("updates", self.updates, 1, 10**9)
        checks.check_int("n_games", self.n_games, 2)  # shared rewards are compared between games
        checks.check_int("units", self.units, 1, rule_file.MAX_UNITS)
        checks.check_fraction("learning_rate", self.learning_rate)
        if self.discount is not None:
            checks.check_float("discount", self.discount, 0, 1)
        checks.check_bool("blind", self.blind)
        vars(self)["without"] = tuple(checks.check_list("without", self.without, "inputs"))


class Trajectories(NamedTuple):
    """The agents' rewards and their actions' log-probabilities, and the metrics at the end."""

    rewards: Array  # (rounds, games, k)
    log_probabilities: Array
    metrics: dict[str, Array]


class _Choice(NamedTuple):
    actions: Array
    log_probabilities: Array
    memory: learned.RuleMemory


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
        tensorboard: A folder for the learning curves.
        progress: Called after each checkpoint, with the number of updates made and the mean
            metrics of the episodes since the last one.
    """
    task, settings, out = tasks.get(task), settings or Settings(), checks.check_path("out", out)
    _check_unused(out)
    if task.feedback not in _DISCOUNTS:
        raise ValueError(
            f"learned is a rule for players, and {task.id} has one authority; train that with "
            f"mce-envs compare --task {task.name} --learner ppo"
        )
    inputs = _inputs(task, settings)
    spec = _spec(task, inputs, settings.n_games)
    cells = 2 * settings.units * task.rounds * settings.n_games * spec.game.cells()
    checks.check_size("an update's gradient", cells, "use fewer games or units")
    discount = _STEERING_DISCOUNT if task.score == "welfare" else _DISCOUNTS[task.feedback]
    discount = discount if settings.discount is None else settings.discount
    schedule = optax.cosine_decay_schedule(settings.learning_rate, settings.updates)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule, b2=0.99))

    def loss(weights: Weights, key: Array) -> tuple[Array, dict[str, Array]]:
        episodes = play_episodes(spec, task.rounds, inputs, weights, key)
        chosen = slice(0 if learned.chooses_first_actions(inputs) else 1, None)
        advantages = _advantages(spec, episodes.rewards[chosen], discount)
        metrics = jax.tree.map(jnp.mean, {"reward": episodes.rewards, **episodes.metrics})
        return -jnp.mean(advantages * episodes.log_probabilities[chosen]), metrics

    @jax.jit
    def update(weights: Weights, moments: Any, seed: Array, number: int) -> tuple[Any, ...]:
        key = jax.random.fold_in(jax.random.key(seed), number)
        gradient, metrics = jax.grad(loss, has_aux=True)(weights, key)
        change, moments = optimizer.update(gradient, moments)
        return optax.apply_updates(weights, change), moments, metrics

    notes = _notes(task, settings, steps_per_update=task.rounds * spec.n_games * len(spec.players))
    weights, seed = _first_weights(inputs, settings), np.uint32(settings.seed)
    with spec.engine.scope():
        moments = optimizer.init(weights)
        # Two tasks can have one id. The program holds all that they differ in, even their levels.
        code = update.lower(weights, moments, seed, 0).as_text()
    checkpoint = SavedTraining(out, notes | {"program": hashlib.sha256(code.encode()).hexdigest()})
    done, (weights, moments) = checkpoint.resume((weights, moments))
    with _curves(tensorboard) as log, spec.engine.scope():
        while done < settings.updates:
            history = []
            for number in range(done, min(done + _UPDATES_PER_SAVE, settings.updates)):
                weights, moments, metrics = update(weights, moments, seed, number)
                history.append(jax.device_get(metrics))
            done += len(history)
            means = {name: float(np.mean([x[name] for x in history])) for name in metrics}
            checkpoint.save(done, (weights, moments))
            log(done, means)
            if progress is not None:
                progress(done, means)
    _check_unused(out)  # a file may have come meanwhile; the checkpoint then keeps the weights
    rule_file.save(rule_file.Rule(inputs, weights, notes), out)
    checkpoint.remove()
    return learned.Learned(path=out)


def _check_unused(out: Path) -> None:
    if out.exists() and not out.is_file():
        raise ValueError(f"out must name a file, such as rule.safetensors; {out} is not one")
    if out.exists() and out.stat().st_size:
        raise ValueError(f"{out} already exists; move it away, or give another out")


def play_episodes(
    spec: Dynamics, rounds: int, inputs: tuple[str, ...], weights: Weights, key: Array
) -> Trajectories:
    """Play one episode in each of `spec`'s games, with the network in the agents' seats."""
    e, m = spec.engine, spec.game.n_actions
    seats = Seats(spec.game, spec.players, spec.n_games, e)

    def choose(memory: learned.RuleMemory, turn: Turn) -> _Choice:
        logits, memory = learned.logits(inputs, weights, memory, turn)
        log_policy = jax.nn.log_softmax(logits, axis=0)
        actions = in_proportion(e, jnp.exp(log_policy), turn.random[0])
        return _Choice(actions, jnp.sum(log_policy * e.one_hot(actions, m), axis=0), memory)

    def one_round(carry: tuple[State, _Choice], random: Draws[Array]) -> tuple[Any, Trajectories]:
        state, (actions, log_probabilities, memory) = carry
        state, now = spec.step(state, actions, random)
        observations, rewards, metrics = spec.observe(now)
        turn = Turn(seats, state.round, observations, actions, random.actions[None], rewards)
        return (state, choose(memory, turn)), Trajectories(rewards, log_probabilities, metrics)

    def draw(key: Array, counts: Draws[int], *rows: int) -> Draws[Array]:
        counts = counts._replace(actions=len(spec.players))  # the agents draw theirs here
        numbers = jax.random.uniform(key, (*rows, spec.n_games, sum(counts)))
        return Draws(*jnp.split(numbers, np.cumsum(counts)[:-1], axis=-1))

    first_key, later_key = jax.random.split(key)
    random = draw(first_key, spec.draws_at_reset)
    state, now = spec.reset(spec.draw_levels(e, random), rounds, random)
    if spec.warm_up:
        numbers = draw(jax.random.fold_in(first_key, 1), spec.draws_in_warm_up, spec.warm_up)
        state = jax.lax.scan(lambda s, x: (spec.rehearse(s, x), None), state, numbers)[0]
    memory = learned.first_memory(seats, len(weights["cell_to_logit"]))
    first = _Choice(uniform_actions(e, m, random.actions), e.full(seats.shape, 0), memory)
    if learned.chooses_first_actions(inputs):
        observations = spec.observe(now)[0]
        first = choose(memory, Turn(seats, 0, observations, None, random.actions[None], None))
    later = draw(later_key, spec.draws_per_round, rounds)
    _, episodes = jax.lax.scan(one_round, (state, first), later)
    return episodes._replace(metrics={name: x[-1] for name, x in episodes.metrics.items()})


def _advantages(spec: Dynamics, rewards: Array, discount: float) -> Array:
    """Return discounted sums of `rewards` (rounds, games, k) less a baseline, scaled per game."""
    if spec.options.reward_mode != "own" or isinstance(spec.game, DecomposableGame):
        # The players' mean would cancel what they share. Use the level's and the round's instead.
        rewards -= rewards.mean(axis=0)
        rewards -= rewards.mean(axis=(1, 2), keepdims=True)
    else:
        population = spec.game.population_of[spec.players]
        peers = population[:, None] == population
        rewards -= rewards @ (peers / peers.sum(axis=0))
    lags = np.arange(len(rewards)) - np.arange(len(rewards))[:, None]
    returns = jnp.tensordot(np.triu(discount ** abs(lags)), rewards, axes=1)
    return returns / (returns.std(axis=(0, 2), keepdims=True) + 1e-12)


def _inputs(task: tasks.Task, settings: Settings) -> tuple[str, ...]:
    """Return what the task allows the network to read, less what the settings withhold."""
    allowed = {"rewards", task.feedback} & set(rule_file.INPUTS)
    withheld = {*settings.without, *(allowed if settings.blind else ())}
    if task.scenario("train").stacked.params.without_tolls().own_payoffs is not None:
        allowed.add("preferences")
    inputs = [name for name in rule_file.INPUTS if name in allowed]
    for name in settings.without:
        checks.lookup(f"input in {task.name}", name, dict.fromkeys(inputs))
    return tuple(name for name in inputs if name not in withheld)


def _spec(task: tasks.Task, inputs: tuple[str, ...], n_games: int) -> Dynamics:
    options = task.options("train")
    parts = learned.observed_parts(inputs)
    options["observation"] = [
        task.regrets(x.forgetting) if isinstance(x, Regrets) else x for x in parts
    ]
    e = get_engine("jax", None, "float32")
    return make_dynamics(e, options.pop("game"), n_games, options, "environment")[1]


def _first_weights(inputs: tuple[str, ...], settings: Settings) -> Weights:
    """Return weights under which play is nearly uniform."""
    rng = np.random.default_rng(settings.seed)
    gains = {"from_features": 0.7, "from_cell": 0.3, "from_mean_cell": 0.3, "cell_to_logit": 0.05}
    return {
        name: rng.normal(0, gains.get(name, 0) / shape[-1] ** 0.5, shape).astype(np.float32)
        for name, shape in rule_file.weight_shapes(inputs, settings.units).items()
    }


def _notes(task: tasks.Task, settings: Settings, steps_per_update: int) -> dict[str, str]:
    """Return what the file records of its training."""
    command = [f"mce-envs train --task {task.id} --seed {settings.seed}"]
    for name, value in dataclasses.asdict(settings).items():
        option = f"--{name.replace('_', '-')}"
        if name == "without":
            command += [f"{option} {one}" for one in value]
        elif name != "seed" and value != getattr(Settings, name):
            command.append(option if value is True else f"{option} {value}")
    return {
        "task": task.id,
        "seed": str(settings.seed),
        "command": " ".join(command),
        "agent_steps": str(settings.updates * steps_per_update),
        "mce_envs_version": __version__,
    }


@contextmanager
def _curves(folder: FilePath | None) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Yield the function that adds a point to each of TensorBoard's curves."""
    if folder is None:
        yield lambda done, means: None
        return
    summary = checks.require("tensorboard.summary", "train")
    writer = summary.Writer(str(checks.check_path("tensorboard", folder)))

    def log(done: int, means: dict[str, float]) -> None:
        for name, value in means.items():
            writer.add_scalar(f"train/{name}", value, done)
        writer.flush()

    try:
        yield log
    finally:
        writer.close()
