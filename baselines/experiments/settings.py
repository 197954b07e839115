"""What a comparison plays: games, learners, seeds and rounds, from arguments, a file or a suite."""

import inspect
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from itertools import chain, islice
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from mce_envs import checks, play, tasks
from mce_envs.agents import LEARNERS, resolve
from mce_envs.agents.mixtures import is_mixture
from mce_envs.arrays import get_engine
from mce_envs.baselines.experiments.scenarios import ScenarioSpec, make_change
from mce_envs.baselines.experiments.sweeps import variants
from mce_envs.baselines.experiments.target import DEFAULT_SHARE, Target, gaps_among
from mce_envs.baselines.suites import SUITES, TASK_SUITES, Suite, instances
from mce_envs.baselines.validation import Count, Integer, validated
from mce_envs.games import Game
from mce_envs.scenario import Scenario, as_scenario
from mce_envs.tasks import Task

TAIL = 0.2
RANKINGS = ("score", "rounds", "rounds_to_target")  # what `rank_by` takes beside metrics
MAX_ITEMS = 10_000  # seeds, games or learners
DEFAULT_LEARNERS = ("random", "fp", "ecfp", "ecfp:willingness=0.02", "jsfp")
DEFAULT_ENTRANTS = ("jsfp", "proportional", "q_learning", "learned")
DEFAULT_AUTHORITIES = ("no_tolls", "delta", "marginal")
_ONE_LINE = re.compile(r"(?=.*\S)[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")


@validated
class GameTable:
    """An item of `games` that is a table. With `levels` or `changes` it is a scenario."""

    game: str | None = None
    name: str | None = None
    instances: Annotated[Count, Field(le=1000)] | None = None
    levels: Any = None  # how many seeds of `game`, or a list of spec strings in its place
    changes: Annotated[list[Any], AfterValidator(lambda x: [*map(make_change, x)])] = Field(
        default_factory=list
    )

    def __post_init__(self) -> None:
        if isinstance(self.levels, list):
            if self.game or not self.levels or not all(isinstance(x, str) for x in self.levels):
                raise ValueError("a list of levels must hold spec strings, and replaces `game`")
        elif self.game is None:
            raise ValueError("the setting 'game' is missing")
        elif self.levels is not None:
            checks.check_int("levels", self.levels, 1, MAX_ITEMS)
        if self.levels and self.instances:
            raise ValueError("give instances, which are separate games, or levels, but not both")

    def source(self, game: str | None) -> str | ScenarioSpec:
        """Return the source of one variant of `game`, or of the listed levels."""
        if game is None:
            more = f" and {len(self.levels) - 1} more" * (len(self.levels) > 1)
            return ScenarioSpec(self.levels[0] + more, self.levels, self.changes)
        if self.levels:
            title = f"{game} ({self.levels} levels)"
            return ScenarioSpec(title, instances(game, self.levels), self.changes)
        return ScenarioSpec(game, [game], self.changes) if self.changes else game


@validated
class LearnerTable:
    """An item of `learners` that is a table."""

    learner: str
    name: str | None = None


def _listed(value: object, info: ValidationInfo) -> list[Any]:
    if not isinstance(value, Iterable) or isinstance(value, str | Mapping):
        return [value]
    items = list(islice(value, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"a comparison takes at most {MAX_ITEMS:,} {info.field_name}")
    return items


def _named(given: object, info: ValidationInfo) -> dict[str, object]:
    """Return name -> source for a mapping, or for a list of spec strings, objects and tables."""
    kind = str(info.field_name).removesuffix("s")
    if isinstance(given, Mapping):
        groups = (_entries(kind, source, name) for name, source in given.items())
    else:
        items = [given] if kind == "learner" and is_mixture(given) else _listed(given, info)
        groups = (_entries(kind, item) for item in items)
    named: dict[str, object] = {}
    for name, source in _listed(chain.from_iterable(groups), info):
        if not (isinstance(name, str) and _ONE_LINE.fullmatch(name)):
            raise ValueError(f"a {kind}'s name must be one line of text, got {name!r}")
        first = named.setdefault(name, source)
        if first is not source and not (isinstance(source, str | ScenarioSpec) and first == source):
            raise ValueError(f"two {kind}s are named {name!r}; give each its own name")
    if not named:
        raise ValueError(f"a comparison needs at least one {kind}")
    return named


def _entries(kind: str, item: object, name: str | None = None) -> Iterator[tuple[str, object]]:
    """Yield the names and sources that one item stands for, with sweeps and instances expanded."""
    count, source_of = None, lambda spec: spec
    if isinstance(item, Mapping):
        try:
            table = (GameTable if kind == "game" else LearnerTable)(**_lower_keys(item))
        except (TypeError, ValueError) as error:
            raise ValueError(f"in the {kind} {dict(item)}: {error}") from None
        item, name = getattr(table, kind), name or table.name
        if isinstance(table, GameTable):
            item, count, source_of = item or table.source(None), table.instances, table.source
    if isinstance(item, ScenarioSpec):
        yield str(item) if name is None else name, item
    elif not isinstance(item, str):
        default = str(resolve(item)) if is_mixture(item) else type(item).__name__
        default = item.__name__ if inspect.isfunction(item) else default
        yield default if name is None else name, item
    elif (kind, item, name) == ("learner", "all", None):
        yield from zip(LEARNERS, LEARNERS, strict=True)
    else:
        for variant, values in variants(item):
            for seed, spec in enumerate(instances(variant, count) if count else [variant]):
                suffix = f" {values}" * bool(values) + f" {seed}" * bool(count)
                source = source_of(spec)
                yield str(source) if name is None else f"{name}{suffix}", source


def _seeds(seeds: Any, info: ValidationInfo) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(checks.check_int("seeds", seeds, 1, MAX_ITEMS))
    return _listed(seeds, info)


def _distinct(seeds: list[int]) -> list[int]:
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be at least one, and must all differ, got {seeds!r:.60}")
    return sorted(seeds)


Named = Annotated[dict[str, Any], BeforeValidator(_named)]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]  # Stable-Baselines3 takes no larger one
Seeds = Annotated[list[Seed], BeforeValidator(_seeds), AfterValidator(_distinct)]


@validated
class Experiment:
    """A comparison's settings. Each field is a key of the TOML file, and of comparison.json."""

    games: Named = Field("parallel_roads", validate_default=True)
    learners: Named = Field(DEFAULT_LEARNERS, validate_default=True)
    suite: str | None = None
    rounds: Annotated[Count, Field(le=10**9)] = 3000
    seeds: Seeds = Field(10, validate_default=True)
    metrics: Annotated[list[str], BeforeValidator(_listed)] = Field(default_factory=list)
    target: str | None = None
    rank_by: str = "score"
    engine: str = "numpy"
    device: str | None = None

    def __post_init__(self) -> None:
        if "regret" in (*self.metrics, self.rank_by):
            raise ValueError("regret is a metric per player; cce_gap is its maximum")
        get_engine(self.engine, self.device)

    @classmethod
    def create(cls, file: str | os.PathLike[str] | None = None, **given: Any) -> Self:
        """Take each setting from `given`, else from the TOML `file`, the suite or the defaults."""
        chosen = _chosen(file, given)
        if "suite" not in chosen:
            return cls(**chosen)
        suite = checks.lookup("suite", chosen["suite"], SUITES | TASK_SUITES)
        assert isinstance(suite, Suite)
        own, full = cls(**suite.settings | chosen), cls(**suite.settings)
        same = (own.games, own.rounds, own.seeds) == (full.games, full.rounds, full.seeds)
        return replace(own, suite=suite.id if same else f"{suite.id} (modified)")

    def completed(self, games: Collection[Game | Scenario]) -> Self:
        """Fill in the metrics, by default those that all `games` report, and the target."""
        reported = Counter(
            name for game in games for name in as_scenario(game).stacked.default_metrics
        )
        shared = [name for name, times in reported.items() if times == len(games)]
        ranked = [] if self.rank_by in RANKINGS else [self.rank_by]
        metrics = list(dict.fromkeys([*(self.metrics or shared), "mean_welfare", *ranked]))
        for game in games:  # Refuse now, not in each run, a metric that a game cannot give.
            play(game, "random", rounds=1, metrics=metrics)
        default = next((f"{gap}={DEFAULT_SHARE}" for gap in gaps_among(metrics)), None)
        target = default if self.target is None else str(Target.parse(self.target, metrics))
        if self.rank_by.startswith("rounds") and target is None:
            raise ValueError("ranking by rounds needs a target: record a gap, such as ne_gap")
        return replace(self, metrics=metrics, target=target)


def _distinct_tasks(given: object, info: ValidationInfo) -> list[Task]:
    found: dict[str, Task] = {}
    for task in map(tasks.get, _listed(given, info)):
        if found.setdefault(task.id, task) != task:
            raise ValueError(f"two tasks are named {task.id!r}; give each its own name")
    if not found:
        raise ValueError("a comparison needs at least one task")
    return list(found.values())


def _entrants(given: object, info: ValidationInfo) -> dict[str, object]:
    """In a task, "all" holds `learned` too. With `tolls`, it also holds authorities."""
    has_all = "all" in (
        [given] if isinstance(given, str) else given if isinstance(given, list | tuple) else ()
    )
    sets_tolls = any(task.sets_tolls for task in info.data.get("tasks", ()))
    added = ("learned", *DEFAULT_AUTHORITIES * sets_tolls) if has_all else ()
    return _named(given, info) | {name: name for name in added}


@validated
class TaskExperiment:
    """The settings of a comparison on tasks, which fix their own games, rounds and score."""

    tasks: Annotated[list[Any], BeforeValidator(_distinct_tasks)]
    learners: Annotated[dict[str, Any], BeforeValidator(_entrants)] = Field(default_factory=dict)
    suite: str | None = None
    seeds: Seeds = Field(5, validate_default=True)
    budget: Annotated[Count, Field(le=10**12)] | None = None

    def __post_init__(self) -> None:
        if not self.learners:
            for task in self.tasks:
                names = DEFAULT_AUTHORITIES if task.sets_tolls else DEFAULT_ENTRANTS
                self.learners.update(zip(names, names, strict=True))


def make_experiment(
    file: str | os.PathLike[str] | None = None, **given: Any
) -> Experiment | TaskExperiment:
    """Return the settings of a comparison on games or on tasks, as `Experiment.create` does."""
    chosen = _chosen(file, given)
    suite = chosen.get("suite")
    suite = TASK_SUITES.get(suite) if isinstance(suite, str) else None
    if suite is None and "tasks" not in chosen:
        if "budget" in chosen:
            raise ValueError("budget is for trainers on tasks; on games they play the rounds")
        return Experiment.create(**chosen)
    for name in chosen.keys() & {field.name for field in fields(Experiment)} - {
        "learners",
        "seeds",
    }:
        if name != "suite" or suite is None:
            raise ValueError(
                f"a task fixes its own games, rounds and score, so {name} cannot be set"
            )
    if suite is not None:
        is_modified = bool(chosen.keys() & {"tasks", "seeds", "budget"})
        chosen["suite"] = suite.id + " (modified)" * is_modified
        chosen.setdefault("tasks", suite.tasks)
    return TaskExperiment(**chosen)


def _chosen(file: str | os.PathLike[str] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    chosen = {} if file is None else _read(file)
    return chosen | {name: value for name, value in given.items() if value is not None}


def _read(file: str | os.PathLike[str]) -> dict[str, Any]:
    path = checks.check_path("experiment", file)
    try:
        content = _lower_keys(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, which TOML requires") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not content:
        raise ValueError(f"{path} holds no setting")
    return content


def _lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {str(key).lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError(f"a setting is given twice among {', '.join(table)}")
    return lowered
