"""The one resolver: from all that users bring to a `Learner`, `Mixture`, `Authority` or `Trainer`.

Only this file looks at which attributes an object has. All later code relies on those classes.
"""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, Self

from mce_envs import specs
from mce_envs.agents.base import Authority, Entrant, Learner, Seats, Trainer, Turn, draws_of
from mce_envs.agents.frozen import Frozen, FrozenAuthority
from mce_envs.agents.mixtures import Mixture, is_mixture
from mce_envs.arrays import Array
from mce_envs.checks import check_float, check_int
from mce_envs.observations import Delayed, Noisy, Observation, Part, parts_of

Names = Mapping[str, Callable[..., Any]]

_TABLES: dict[bool, list[Callable[[], Names]]] = {False: [], True: []}
_MODEL_WRAPPERS: list[Callable[[Any, Observation, bool], Entrant]] = []


class FeedbackError(ValueError):
    """An entrant cannot play here: it is for the other role, or asks for more than is shown."""


def register(load: Callable[[], Names], for_authority: bool = False) -> None:
    """Add a table of names. It is loaded only when the earlier tables lack a name."""
    _TABLES[for_authority].append(load)


def register_models(wrap: Callable[[Any, Observation, bool], Entrant]) -> None:
    """Set the function that makes an entrant of an SB3 model, its observation and its role."""
    _MODEL_WRAPPERS.append(wrap)


def names(for_authority: bool = False, up_to: str | None = None) -> dict[str, Callable[..., Any]]:
    """Return the factory of each name for a role; with `up_to`, stop at the table that has it."""
    known: dict[str, Callable[..., Any]] = {}
    for load in _TABLES[for_authority]:
        if up_to not in known:
            known |= load()
    return known


def resolve(
    source: Any,
    observation: Observation = "centroid",
    for_authority: bool = False,
    place: str = "",
) -> Entrant:
    """Return the entrant that `source` stands for, or raise `FeedbackError`.

    Args:
        source: An entrant; a spec string such as "jsfp:forgetting=0.3"; a mixed population; a
            function of observations; an SB3 model; or an object that follows the protocol of
            learners or of trainers.
        observation: What a function or an SB3 model is shown.
        for_authority: Whether it is to set tolls.
        place: What a refusal calls the task.
    """
    entrant: Entrant
    if isinstance(source, list | tuple) or is_mixture(source):
        entrant = Mixture.of(source, partial(make_learner, observation=observation), spread=True)
    elif isinstance(source, str):
        entrant = _from_spec(source, observation, for_authority, place)
    else:
        entrant = _from_object(source, observation, for_authority)
    fits_both = entrant.sets_tolls is None and entrant.observation is None
    if bool(entrant.sets_tolls) != for_authority and not fits_both:
        raise _wrong_role(type(entrant.original).__name__, for_authority, place)
    return entrant


def _wrong_role(name: str, for_authority: bool, place: str) -> FeedbackError:
    if for_authority:
        wanted = f"an authority, such as {', '.join(names(for_authority=True))}"
        return FeedbackError(f"{place or 'toll_env'} takes {wanted}; {name} is for players")
    return FeedbackError(f"{place or 'a game'} takes a rule for players, and {name} sets tolls")


def make_learner(source: Any, observation: Observation = "centroid") -> Learner:
    """Resolve `source` where only one learner will do."""
    learner = resolve(source, observation)
    if isinstance(learner, Trainer):
        raise TypeError(
            f"{source!r:.60} is a trainer, and only a learner or a trained policy can take seats "
            "here; train it first, or hand it to compare or tasks.evaluate on its own"
        )
    if not isinstance(learner, Learner):
        raise TypeError(f"expected one learner, got the mixed population {learner}")
    return learner


def make_authority(source: Any) -> Authority:
    """Resolve `source` where only an authority will do."""
    authority = resolve(source, for_authority=True)
    if not isinstance(authority, Authority):
        raise TypeError(f"{source!r:.60} is a trainer; hand over the authority that it trains")
    return authority


def make_players(source: Any, observation: Observation = "centroid") -> Mixture:
    """Resolve a learner or a mixed population, as `play` and `others=` take them."""
    if isinstance(source, Mixture):
        return source
    make = partial(make_learner, observation=observation)
    is_mixed = isinstance(source, list | tuple) or is_mixture(source)
    return Mixture.of(source if is_mixed else [(source, 1.0)], make, spread=False)


def _from_spec(text: str, observation: Observation, for_authority: bool, place: str) -> Entrant:
    name, options = specs.parse(text)
    table = names(for_authority, up_to=name)
    if name not in table and name in names(not for_authority):
        raise _wrong_role(name, for_authority, place)
    found = specs.find("authority" if for_authority else "learner", name, table)
    parameters = inspect.signature(found).parameters if callable(found) else {}
    # A function that needs an argument is a policy, and one that needs none builds an entrant.
    needs_arguments = any(
        one.default is one.empty and one.kind is not one.VAR_KEYWORD for one in parameters.values()
    )
    if needs_arguments and not options and not isinstance(found, type):
        return _from_object(found, observation, for_authority)
    impairments = {x: options.pop(x) for x in {"noise", "delay"} & (options.keys() - parameters)}
    entrant = _from_object(specs.instantiate(name, found, options), observation, for_authority)
    if impairments and not isinstance(entrant, Learner):  # then they are options like any other
        return _from_object(
            specs.instantiate(name, found, options | impairments), observation, for_authority
        )
    return Impaired(entrant, **impairments) if impairments else entrant


def _from_object(source: Any, observation: Observation, for_authority: bool) -> Entrant:
    def has(*attributes: str) -> bool:
        return all(hasattr(source, name) for name in attributes)

    if isinstance(source, Entrant):
        return source
    if isinstance(source, type):
        raise TypeError(f"expected an object, not a class: write {source.__name__}()")
    if has("as_learner"):  # a trained policy, whose own `act` has another meaning
        return source.as_learner()
    if has("init", "act", "update"):
        return CompiledTrainer(source)
    if has("observation", "start", "act"):
        return OwnLearner(source)
    if has("predict", "action_space"):
        return _MODEL_WRAPPERS[-1](source, observation, for_authority)
    if has("observation", "train") and not has("forward"):  # a torch module has `train` too
        return OwnTrainer(source)
    if callable(source):
        return FrozenAuthority(source) if for_authority else Frozen(source, observation)
    if has("act") and (has("init") or has("update")):
        raise TypeError(f"the trainer {type(source).__name__} needs `init`, `act` and `update`")
    if has("train"):
        raise TypeError(
            f"the trainer {type(source).__name__} needs an attribute `observation`; "
            "`observation = None` takes the task's own"
        )
    wanted = (
        "authority must be a name, an Authority"
        if for_authority
        else "learner must be a name, or have `observation`, `start` and `act`"
    )
    raise TypeError(
        f"{wanted}, or be a trainer, an SB3 model or a function of observations; got {source!r:.60}"
    )


class OwnTrainer(Trainer):
    """A user's object that follows the protocol of trainers."""

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.observation = trainer, getattr(trainer, "observation", None)
        self.n_games = getattr(trainer, "n_games", self.n_games)

    @property
    def original(self) -> object:
        return self.trainer

    def in_task(self, task: Any, budget: int) -> Self:
        if not hasattr(self.trainer, "in_task"):
            return self
        if (fitted := copy.deepcopy(self.trainer).in_task(task, budget)) is None:
            raise TypeError(f"{type(self.trainer).__name__}.in_task must return the trainer")
        return type(self)(fitted)

    def train(self, env: Any, seed: int, rounds: int) -> Any:
        return self.trainer.train(env, seed, rounds)


class CompiledTrainer(OwnTrainer):
    """An object with the pure JAX functions `init`, `act` and `update`; `tasks.train` runs them."""

    n_games = 1
    sets_tolls = False

    def train(self, env: Any, seed: int, rounds: int) -> NoReturn:
        name = type(self.trainer).__name__
        raise TypeError(f"{name} trains on tasks only; `tasks.Task` makes one of your own games")


class OwnLearner(Learner):
    """A user's object that follows the protocol of learners. Subclasses change what it sees."""

    def __init__(self, learner: Any, observation: Observation | None = None) -> None:
        self.learner = learner
        self.observation = learner.observation if observation is None else observation
        self.needs_game = getattr(learner, "needs_game", False)
        self.acts_at_reset = getattr(learner, "acts_at_reset", False)

    @property
    def original(self) -> object:
        return self.learner

    def draws(self, seats: Seats) -> int:
        return draws_of(self.learner, seats) if hasattr(self.learner, "draws") else 1

    def start(self, seats: Seats) -> Any:
        return self.learner.start(seats)

    def act(self, memory: Any, turn: Turn) -> tuple[Array, Any]:
        return self.learner.act(memory, turn)


@dataclass(unsafe_hash=True)
class Impaired(OwnLearner):
    """`learner`, with each part of its observation `delay` rounds late, and then with `noise`.

    In a spec string these two are options of every learner, as in "jsfp:noise=0.2,delay=2". Its
    own actions and rewards stay as they are.
    """

    learner: Any
    noise: float = 0.0
    delay: int = 0

    def __post_init__(self) -> None:
        learner = make_learner(self.learner)
        check_float("noise", self.noise, 0)
        check_int("delay", self.delay)
        parts: tuple[Part, ...] = parts_of(learner.observation)
        if not parts:
            raise ValueError(f"noise and delay act on observations, and {learner!r} has none")
        parts = tuple(Delayed(part, self.delay) if self.delay else part for part in parts)
        parts = tuple(Noisy(part, self.noise) if self.noise else part for part in parts)
        super().__init__(learner, parts)

    @property
    def original(self) -> object:
        return self
