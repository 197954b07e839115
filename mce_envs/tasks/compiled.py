"""The one loop of all trainers that are pure JAX functions; docs/jax-trainers.md has the protocol.

The package plays the episodes. So it counts the steps, and `act` sees one player's observation.
"""

import copy
import functools
import hashlib
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy

from mce_envs import atomic, checks
from mce_envs.adapters.functional import FunctionalEnv
from mce_envs.agents import Frozen, policy_file
from mce_envs.agents.entrants import CompiledTrainer, FeedbackError
from mce_envs.arrays import Array, get_engine
from mce_envs.arrays.sampling import in_proportion
from mce_envs.observations import Part
from mce_envs.tasks.table import get
from mce_envs.tasks.task import Task
from mce_envs.tasks.training import Progress, Training, episodes_within

Tree = Any  # a pytree of arrays

_JAX = get_engine("jax", None, "float32")
_FEWEST_CHECKPOINTS = 10
_MOST_STEPS_BETWEEN = 5_000_000
_QUIET_SECONDS = 10
_PROBES = 8


class TrainingSizes(NamedTuple):
    """What `init` is told, as Python integers.

    Attributes:
        observation, state: The lengths of a player's observation and of the global state.
        actions, agents: How many actions a player has, and how many players train in a game.
        steps, updates: The length of an episode, and how often `update` will be called.
    """

    observation: int
    state: int
    actions: int
    agents: int
    steps: int
    updates: int


class Trajectories(NamedTuple):
    """Whole episodes. `observations[t]` and `states[t]` precede `actions[t]` and `rewards[t]`."""

    observations: Array  # (steps, games, agents, d); index 0 is the reset
    logits: Array  # (steps, games, agents, m), as `act` returned them
    actions: Array  # (steps, games, agents)
    rewards: Array  # (steps, games, agents)
    states: Array  # (steps, games, s)


class _Checked:
    """Calls the functions of a trainer, and names the one that makes a mistake."""

    def __init__(self, algorithm: Any, sizes: TrainingSizes) -> None:
        self.algorithm, self.sizes, self.name = algorithm, sizes, type(algorithm).__name__
        self.is_shipped = type(algorithm).__module__.startswith("mce_envs.")

    def init(self, key: Array) -> tuple[Tree, Tree]:
        first = self._pair("init", "(weights, extras)", key, self.sizes)
        if any(np.isnan(x).any() for x in jax.tree.leaves(first[0])):
            raise ValueError(f"{self.name}.init returned weights that hold a NaN")
        return first

    def first_memory(self, weights: Tree, rows: tuple[int, ...]) -> Tree:
        """Return the memory of every player at a reset; `rows` is (games, agents)."""
        if not hasattr(self.algorithm, "first_memory"):
            return None
        memory = self._call("first_memory", weights)
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (*rows, *x.shape)), memory)

    def act(self, weights: Tree, memory: Tree, observations: Array) -> tuple[Array, Tree]:
        """Return the logits, (agents, m), and the memory of every player of one game."""

        def one_player(before: Tree, observation: Array) -> tuple[Array, Tree]:
            logits, after = self._pair("act", "(logits, memory)", weights, before, observation)
            self._check_form("act", "logits", logits, jnp.zeros(self.sizes.actions))
            self._check_form("act", "memory", after, before)
            return logits, after

        return jax.vmap(one_player)(memory, observations)

    def update(self, key: Array, weights: Tree, extras: Tree, episodes: Trajectories) -> Tree:
        after = self._pair("update", "(weights, extras)", key, weights, extras, episodes)
        self._check_form("update", "weights", after[0], weights)
        self._check_form("update", "extras", after[1], extras)
        return after

    def _call(self, name: str, *arguments: Any) -> Tree:
        def call(*arguments: Any) -> Tree:
            result = jax.tree.map(jnp.asarray, getattr(self.algorithm, name)(*arguments))
            # A weak type would change in the first update, and so differ from the next one's.
            return jax.tree.map(lambda x: x if _is_key(x) else x.astype(x.dtype), result)

        def program() -> str:
            return jax.jit(lambda *x: call(*x)).lower(*arguments).as_text()

        try:
            # Python runs only while JAX traces, so a counter or np.random would stand still.
            if name != "init" and not self.is_shipped and program() != program():
                raise ValueError("two calls differ; keep state in `extras`, and draw with `key`")
            return call(*arguments)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            message = f"{self.name}.{name} failed as a pure JAX function on arrays. {cause}"
            raise TypeError(message) from error

    def _pair(self, name: str, wanted: str, *arguments: Any) -> tuple[Tree, Tree]:
        result = self._call(name, *arguments)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"{self.name}.{name} must return {wanted}, got {result!r:.60}")
        return result

    def _check_form(self, name: str, root: str, found: Tree, wanted: Tree) -> None:
        if difference := _difference(_by_path(root, found), _by_path(root, wanted)):
            raise ValueError(f"{self.name}.{name} returned {difference}")


def _is_key(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jax.dtypes.prng_key))


def _by_path(root: str, tree: Tree) -> dict[str, Array]:
    return {root + jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(tree)}


def _difference(found: Mapping[str, Array], wanted: Mapping[str, Array]) -> str | None:
    """Describe the first array whose type or shape is not the wanted one."""
    for path in {**found, **wanted}:
        got, expected = (
            f"{arrays[path].dtype} of shape {arrays[path].shape}" if path in arrays else "nothing"
            for arrays in (found, wanted)
        )
        if got != expected:
            return f"{got} as {path}, where {expected} is expected"
    return None


class CompiledPolicy(Frozen):
    """A compiled trainer's `act` with its trained `weights`. It goes wherever a learner does.

    Its attribute `policy` is the function from observations to probabilities.
    """

    def __init__(
        self, trainer: _Checked, weights: Tree, observation: tuple[Part, ...], notes: dict[str, Any]
    ) -> None:
        self.trainer, self.weights, self.notes = trainer, jax.device_get(weights), notes
        with _JAX.scope():
            memory = jax.eval_shape(lambda x: trainer.first_memory(x, ()), self.weights)
        step = functools.partial(_probabilities, trainer, jax.tree.structure(weights))
        self._program = _JAX.compile_briefly(step)
        super().__init__(self._with_memory if jax.tree.leaves(memory) else self._plain, observation)

    def __repr__(self) -> str:
        return f"<policy of {self.trainer.name}, trained on {self.notes['task']}>"

    @property
    def original(self) -> object:
        return self

    def _plain(self, observations: np.ndarray) -> np.ndarray:
        return self._with_memory(observations, None)[0]

    def _with_memory(self, observations: np.ndarray, state: Tree) -> tuple[np.ndarray, Tree]:
        if (length := self.trainer.sizes.observation) != observations.shape[-1]:
            raise ValueError(
                f"the policy was trained on observations of length {length}, and this game gives "
                f"{observations.shape[-1]}"
            )
        if state is None:
            with _JAX.scope():
                state = self.trainer.first_memory(self.weights, observations.shape[:2])
        probabilities, state = self._program(jax.tree.leaves(self.weights), state, observations)
        if np.isnan(probabilities := np.asarray(probabilities)).any():
            raise ValueError(f"{self.trainer.name}.act returned NaN or infinite logits")
        return probabilities, state

    def probe(self) -> np.ndarray:
        """Return its answers to fixed observations, by which `load` knows that it is the same."""
        shape = (1, _PROBES, self.trainer.sizes.observation)
        with _JAX.scope():
            memory = self.trainer.first_memory(self.weights, shape[:2])
        for rows in np.random.RandomState(0).random_sample((2, *shape)).astype(np.float32):
            probabilities, memory = self._program(jax.tree.leaves(self.weights), memory, rows)
        return np.asarray(probabilities)

    def save(self, path: policy_file.FilePath) -> None:
        """Write the weights and the trainer's plain settings; `trainers.load` opens the file."""

        def is_plain(x: Any) -> bool:
            if type(x) in (tuple, list, dict):
                return all(map(is_plain, x.values() if isinstance(x, dict) else x))
            return x is None or isinstance(
                x, int | float | str | np.generic | np.ndarray | jax.Array
            )

        attributes = getattr(self.trainer.algorithm, "__dict__", {})
        content = {
            "trainer": self.trainer.name,
            "is_shipped": self.trainer.is_shipped,
            "settings": {
                name: x for name, x in attributes.items() if is_plain(x) and name != "_given"
            },
            "sizes": self.trainer.sizes._asdict(),
            "observation": self.observation,
            "notes": self.notes,
            "weights": _by_path("weights", self.weights),
            "probe": self.probe(),
        }
        policy_file.write(path, "compiled", content)


def _probabilities(
    trainer: _Checked, form: Any, weights: list[Array], memory: Tree, observations: Array
) -> tuple[Array, Tree]:
    act = functools.partial(trainer.act, jax.tree.unflatten(form, weights))
    logits, memory = jax.lax.map(lambda x: act(*x), (memory, observations))  # faster than `vmap`
    return jax.nn.softmax(logits), memory


def load(path: Path, algorithm: Any, shipped: Mapping[str, Callable[[], Any]]) -> CompiledPolicy:
    """Return a saved policy, with the code of `algorithm`, or else of a `shipped` class."""

    def restored(x: Any) -> Any:
        return tuple(map(restored, x)) if isinstance(x, list) else x

    saved = policy_file.read(path)
    with policy_file.reading(path), _JAX.scope():
        name, notes = saved["trainer"], saved["notes"]
        if saved["is_shipped"]:
            algorithm = checks.lookup("trainer", name, shipped)()
        elif algorithm is None:
            raise ValueError(f"it holds no code, so name its trainer: load(path, {name}())")
        elif notes["is_standard"]:
            fitted = CompiledTrainer(algorithm).in_task(get(notes["task"]), notes["budget"])
            algorithm = fitted.original
        algorithm = copy.deepcopy(algorithm)
        for setting, value in saved["settings"].items():
            vars(algorithm)[setting] = restored(value)
        checked = _Checked(algorithm, TrainingSizes(**saved["sizes"]))
        first = checked.init(jax.random.key(0))[0]
        if difference := _difference(saved["weights"], wanted := _by_path("weights", first)):
            raise ValueError(f"it does not fit {checked.name}, for it has {difference}")
        weights = jax.tree.unflatten(jax.tree.structure(first), map(saved["weights"].get, wanted))
        policy = CompiledPolicy(checked, weights, tuple(saved["observation"]), notes)
        if not np.allclose(policy.probe(), saved["probe"], atol=1e-4, equal_nan=True):
            raise ValueError(
                f"{checked.name} acts differently than when it was saved; pass the trainer with "
                "the code and settings that it had then, as its `in_task` returned it"
            )
        return policy


def train(
    task: Task,
    trainer: CompiledTrainer,
    observation: tuple[Part, ...],
    seed: int,
    budget: int,
    score: Callable[[CompiledPolicy], float],
    checkpoint: Path | None,
    progress: Progress | None,
) -> Training:
    """Make as many whole updates as fit `budget`, and score checkpoints; see `tasks.train`."""
    env, n_games = _environment(task, observation), checks.check_int("n_games", trainer.n_games, 1)
    per_update = env.max_cycles * n_games * env.n_agents
    updates = episodes_within(budget, per_update, n_games)
    cells = per_update * (env.observation_size + env.n_actions)
    checks.check_size("an update's episodes", cells, "use fewer games")
    shapes = env.observation_size, env.state_size, env.n_actions, env.n_agents, env.max_cycles
    checked = _Checked(trainer.original, TrainingSizes(*shapes, updates))
    count = min(updates, max(_FEWEST_CHECKPOINTS, budget // _MOST_STEPS_BETWEEN))
    ends = (np.arange(count + 1) * updates // count).tolist()
    notes = {"task": task.id, "is_standard": task.is_standard, "seed": seed, "budget": budget}
    title = f"{checked.name} on {task.id}, seed {seed}"
    progress = progress or _printer(title, updates * per_update)

    with _JAX.scope():
        first_key, key = jnp.asarray(np.random.SeedSequence(seed).generate_state(4)).reshape(2, 2)
        arrays, form = jax.tree.flatten(checked.init(jax.random.wrap_key_data(first_key)))
        weights = jax.tree.unflatten(form, arrays)[0]
        if task.score == "gap" and jax.tree.leaves(checked.first_memory(weights, ())):
            raise FeedbackError(
                f"the task {task.id} scores a policy without memory, so "
                f"{checked.name}.first_memory must return None"
            )
        loop = functools.partial(_loop, checked, env, n_games, form)
        # The program holds all that decides the weights: the trainer's code, and even the levels.
        code = jax.jit(loop).lower(key, arrays, 0, 0).as_text() if checkpoint else ""
    saved = _SavedTraining(checkpoint, f"{title}, {updates:,} updates", code, arrays)
    arrays, scores = saved.resume()
    program = _JAX.compile_briefly(loop)

    def policy() -> CompiledPolicy:
        return CompiledPolicy(checked, jax.tree.unflatten(form, arrays)[0], observation, notes)

    for begin, end in zip(ends[len(scores) : -1], ends[len(scores) + 1 :], strict=True):
        done, arrays, bad_logits, bad_weights = program(key, arrays, begin, end)
        if bad_logits:
            raise ValueError(f"{checked.name}.act returned NaN or infinite logits in update {done}")
        if bad_weights:
            raise ValueError(f"{checked.name}.update put a NaN into the weights in update {done}")
        scores.append(score(policy()))
        saved.save(arrays, scores)
        progress(end * per_update, scores[-1])
    return Training(policy(), np.array(ends[1:]) * per_update, np.array(scores), "validation")


@functools.lru_cache(maxsize=8)  # JAX keeps what it has traced with the environment
def _environment(task: Task, observation: tuple[Part, ...]) -> FunctionalEnv:
    options: dict[str, Any] = task.options("train") | {"observation": observation, "metrics": ()}
    return FunctionalEnv(precision="float32", **options)


def _loop(
    trainer: _Checked,
    env: FunctionalEnv,
    n_games: int,
    form: Any,
    key: Array,
    arrays: list[Array],
    begin: int,
    end: int,
) -> tuple[Array, list[Array], Array, Array]:
    """Make the updates from `begin` to `end` on the flat (weights, extras), or stop at a NaN.

    Return the number made, the arrays, and whether the logits and the weights hold a NaN.
    """

    def one_update(carry: Tree) -> Tree:
        number, (weights, extras) = carry[0], jax.tree.unflatten(form, carry[1])
        keys = jax.random.split(jax.random.fold_in(jax.random.wrap_key_data(key), number), 3)
        episodes = _play(trainer, env, n_games, weights, keys[0], keys[1])
        weights, extras = trainer.update(keys[2], weights, extras, episodes)
        bad_logits = ~jnp.isfinite(episodes.logits.max(-1)).all()  # -inf rules an action out
        bad_weights = jnp.array([jnp.isnan(x).any() for x in jax.tree.leaves(weights)]).any()
        return number + 1, jax.tree.leaves((weights, extras)), bad_logits, bad_weights

    def goes_on(carry: Tree) -> Array:
        return (carry[0] < end) & ~carry[2] & ~carry[3]

    return jax.lax.while_loop(goes_on, one_update, (begin, arrays, np.False_, np.False_))


def _play(
    trainer: _Checked, env: FunctionalEnv, n_games: int, weights: Tree, key: Array, own_key: Array
) -> Trajectories:
    """Play one whole episode in each game; `own_key` draws the actions."""

    def one_step(carry: Tree, random: tuple[Array, Array]) -> tuple[Tree, Trajectories]:
        (state, observations, memory), (keys, uniform) = carry, random
        logits, memory = jax.vmap(trainer.act, (None, 0, 0))(weights, memory, observations)
        actions = in_proportion(_JAX, jnp.moveaxis(jax.nn.softmax(logits), -1, 0), uniform)
        states = jax.vmap(env.global_state)(state)
        state, following, rewards, *_ = jax.vmap(env.step)(keys, state, actions)
        played = Trajectories(observations, logits, actions, rewards, states)
        return (state, following, memory), played

    keys = jax.random.split(key, (1 + env.max_cycles, n_games))
    uniform = jax.random.uniform(own_key, (env.max_cycles, n_games, env.n_agents))
    state, observations, _ = jax.vmap(env.reset)(keys[0])
    first = state, observations, trainer.first_memory(weights, (n_games, env.n_agents))
    return jax.lax.scan(one_step, first, (keys[1:], uniform))[1]


class _SavedTraining:
    """The file, if `path` is one, from which the same `code` and `first` arrays resume."""

    def __init__(self, path: Path | None, title: str, code: str, first: list[Array]) -> None:
        self._path, self._first = path, first
        if path is not None:
            digest = hashlib.sha256(code.encode() + self._content(first, [], {})).hexdigest()
            self._header = {"training": title, "digest": digest}

    def resume(self) -> tuple[list[Array], list[float]]:
        """Return the arrays and the scores of the last checkpoint; without one, the first."""
        if self._path is None:
            return self._first, []
        if not self._path.exists():
            self.save(self._first, [])  # a folder that cannot be written to shows now
            self._path.unlink()
            return self._first, []
        try:
            with safetensors.safe_open(self._path, "numpy") as file:
                if (header := file.metadata() or {}) != self._header:
                    raise ValueError(
                        f"{self._path} is from another training, or from other code or settings "
                        f"({header.get('training')}); finish that one, or delete the file"
                    )
                arrays = [file.get_tensor(str(i)) for i in range(len(self._first))]
                for i in (i for i, first in enumerate(self._first) if _is_key(first)):
                    arrays[i] = jax.random.wrap_key_data(arrays[i])
                return arrays, file.get_tensor("scores").tolist()
        except safetensors.SafetensorError as error:
            raise ValueError(
                f"{self._path} is damaged ({error}); delete it to start anew"
            ) from None

    def save(self, arrays: list[Array], scores: list[float]) -> None:
        if self._path is not None:
            atomic.write_bytes(self._path, self._content(arrays, scores, self._header))

    @staticmethod
    def _content(arrays: list[Array], scores: list[float], header: dict[str, str]) -> bytes:
        plain = [jax.random.key_data(x) if _is_key(x) else x for x in arrays]
        named = {str(i): np.asarray(x) for i, x in enumerate(plain)}
        return safetensors.numpy.save(named | {"scores": np.array(scores)}, header)


def _printer(title: str, total: int) -> Progress:
    start = time.monotonic()

    def show(steps: int, score: float) -> None:
        if time.monotonic() - start > _QUIET_SECONDS:
            print(f"{title}: {steps:,} of {total:,} steps, validation {score:.3f}", file=sys.stderr)

    return show
