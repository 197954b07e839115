"""What a comparison plays: games, learners, seeds and rounds, from arguments, a file or a suite."""

import inspect
import math
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, fields
from functools import partial
from itertools import chain, islice, product
from typing import Annotated, Any, NamedTuple, Self

from mce_envs import checks, play, tasks
from mce_envs.agents import LEARNERS, resolve
from mce_envs.agents.mixtures import is_mixture
from mce_envs.arrays import get_engine
from mce_envs.baselines.experiments.scenarios import ScenarioSpec, make_change
from mce_envs.baselines.suites import SUITE_IDS, SUITES, instances
from mce_envs.checks import (
    Text,
    check_int,
    validated,
)
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.scenario import Scenario, as_scenario

TAIL = 0.2
RANKINGS = ("score", "rounds", "rounds_to_target")  # what `rank_by` takes beside metrics
MAX_ITEMS, _MAX_VARIANTS = 10_000, 1000  # seeds, games or learners; and those of one sweep
DEFAULT_LEARNERS = {
    "game": ("random", "fp", "ecfp", "ecfp:willingness=0.02", "jsfp"),
    "Markov game": ("random", "fp", "ecfp", "jsfp", "mirror_descent"),
    "task": ("jsfp", "proportional", "q_learning", "learned"),
    "Markov task": ("random", "ecfp", "mirror_descent"),
    "tolls": ("no_tolls", "delta", "marginal"),
}
_FOR_GAMES = ("games", "rounds", "metrics", "target", "rank_by", "engine", "device")
_ONE_LINE = re.compile(r"(?=.*\S)[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_NUMBER = r"\s*[-+]?\.?\d[\d_.]*(?:[eE][-+]?\d+)?\s*"
_ALTERNATIVES = re.compile(rf"(?<==)((?:{_NUMBER}\|)+{_NUMBER})(?=,|\+\s|$)")


def gaps_among(metrics: Iterable[str]) -> list[str]:
    """Return those of `metrics` that measure a gain from deviating."""
    return [x for x in metrics if x.endswith("_gap") or x in ("nash_conv", "dynamic_regret")]


class Target(NamedTuple):
    """The gap that learners are timed to reach: in the game's units, or in its gap units."""

    metric: str
    level: float
    relative: bool

    @classmethod
    def parse(cls, text: str, metrics: Iterable[str]) -> "Target":
        """Read "ne_gap=0.01" or "ne_gap=5%", where the gap is one of `metrics`.

        >>> Target.parse("ne_gap=5%", ["ne_gap"])
        Target(metric='ne_gap', level=0.05, relative=True)
        """
        metric, _, number = (part.strip() for part in str(text).partition("="))
        try:
            level = float(number.removesuffix("%"))
        except ValueError:
            level = math.nan
        if not 0 <= level < math.inf:
            raise ValueError(f"target must look like ne_gap=0.01 or ne_gap=5%, got {text!r}")
        metric = checks.lookup("recorded gap", metric, {name: name for name in gaps_among(metrics)})
        relative = number.endswith("%")
        return cls(metric, level / 100 if relative else level, relative)

    def in_game(self, gap_unit: float) -> float:
        """Return the level in a game's own units."""
        return self.level * gap_unit if self.relative else self.level

    def __str__(self) -> str:
        level = f"{100 * self.level:g}%" if self.relative else f"{self.level:g}"
        return f"{self.metric}={level}"


@validated
class GameTable:
    """An item of `games` that is a table. With `levels` or `changes` it is a scenario."""

    game: Text | None = None
    name: Text | None = None
    instances: Annotated[int, partial(check_int, low=1, high=1000)] | None = None
    levels: Any = None  # how many seeds of `game`, or a list of spec strings in its place
    changes: Annotated[Sequence[Any], partial(checks.check_list, of="changes")] = ()

    def __post_init__(self) -> None:
        vars(self)["changes"] = [*map(make_change, self.changes)]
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

    learner: Text
    name: Text | None = None


def _listed(name: str, value: object) -> list[Any]:
    if not isinstance(value, Iterable) or isinstance(value, str | Mapping):
        return [value]
    items = list(islice(value, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"a comparison takes at most {MAX_ITEMS:,} {name}")
    return items


def _named(kind: str, given: object, everyone: Sequence[str] = ()) -> dict[str, object]:
    """Return name -> source for a mapping, or for a list of spec strings, objects and tables.

    `everyone` is what the learner "all" stands for.
    """
    if isinstance(given, Mapping) and kind != "task":
        groups = (_entries(kind, source, name) for name, source in given.items())
    else:
        items = [given] if kind == "learner" and is_mixture(given) else _listed(f"{kind}s", given)
        if kind == "learner":
            items = [x for one in items for x in (everyone if _is_all(one) else [one])]
        groups = (_entries(kind, item) for item in items)
    named: dict[str, object] = {}
    for name, source in _listed(f"{kind}s", chain.from_iterable(groups)):
        if not (isinstance(name, str) and _ONE_LINE.fullmatch(name)):
            raise ValueError(f"a {kind}'s name must be one line of text, got {name!r}")
        first = named.setdefault(name, source)
        is_data = isinstance(source, str | ScenarioSpec | tasks.Task)
        if first is not source and not (is_data and first == source):
            raise ValueError(f"two {kind}s are named {name!r}; give each its own name")
    if not named:
        raise ValueError(f"a comparison needs at least one {kind}")
    return named


def _is_all(learner: object) -> bool:
    return isinstance(learner, str) and learner == "all"


def defaults_of(task: tasks.Task) -> tuple[str, ...]:
    """Return the entrants that play a task unless others are given."""
    kind = "tolls" if task.sets_tolls else "Markov task" if task.score == "gap" else "task"
    return DEFAULT_LEARNERS[kind]


def _variants(spec: str) -> list[tuple[str, str]]:
    """Return each spec string that a sweep stands for, with the values that it takes.

    >>> _variants("jsfp:willingness=0.1|0.5")
    [('jsfp:willingness=0.1', '0.1'), ('jsfp:willingness=0.5', '0.5')]
    """
    pieces = _ALTERNATIVES.split(spec)  # fixed text and alternatives, in turn
    choices = [piece.split("|") if k % 2 else [piece] for k, piece in enumerate(pieces)]
    size = math.prod(map(len, choices))
    checks.check_int("the number of variants in a sweep", size, 1, _MAX_VARIANTS)
    return [("".join(one), " ".join(map(str.strip, one[1::2]))) for one in product(*choices)]


def _entries(kind: str, item: object, name: str | None = None) -> Iterator[tuple[str, object]]:
    """Yield the names and sources that one item stands for, with sweeps and instances expanded."""
    count, source_of = None, lambda spec: spec
    if isinstance(item, Mapping) and kind != "task":
        try:
            table = (GameTable if kind == "game" else LearnerTable)(**_lower_keys(item))
        except (TypeError, ValueError) as error:
            raise ValueError(f"in the {kind} {dict(item)}: {error}") from None
        item, name = getattr(table, kind), name or table.name
        if isinstance(table, GameTable):
            item, count, source_of = item or table.source(None), table.instances, table.source
    if kind == "task":
        yield tasks.get(item).id, tasks.get(item)  # type: ignore[arg-type]
    elif isinstance(item, ScenarioSpec):
        yield str(item) if name is None else name, item
    elif not isinstance(item, str):
        default = str(resolve(item)) if is_mixture(item) else type(item).__name__
        default = item.__name__ if inspect.isfunction(item) else default
        yield default if name is None else name, item
    else:
        for variant, values in _variants(item):
            for seed, spec in enumerate(instances(variant, count) if count else [variant]):
                suffix = f" {values}" * bool(values) + f" {seed}" * bool(count)
                source = source_of(spec)
                yield str(source) if name is None else f"{name}{suffix}", source


def _seeds(name: str, given: Any) -> list[int]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = range(check_int(name, given, 1, MAX_ITEMS))
    # Stable-Baselines3 takes no larger one.
    seeds = [check_int("each of seeds", seed, 0, 2**32 - 1) for seed in _listed(name, given)]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be at least one, and must all differ, got {seeds!r:.60}")
    return sorted(seeds)


@validated
class Experiment:
    """A comparison's options, on games or on tasks. Each is a key of the TOML file."""

    games: Annotated[dict[str, Any], lambda _, x: _named("game", x)] = field(default_factory=dict)
    tasks: Annotated[dict[str, Any], lambda _, x: _named("task", x)] = field(default_factory=dict)
    learners: Any = None  # Without any, each game or task has its own.
    suite: Text | None = None
    seeds: Annotated[list[int], _seeds] = field(default_factory=lambda: [*range(5)])  # games get 10
    budget: Annotated[int, partial(check_int, low=1, high=10**12)] | None = None
    split: Text | None = None
    rounds: Annotated[int, partial(check_int, low=1, high=10**9)] | None = None
    metrics: Annotated[Sequence[str], _listed] = ()
    target: Text | None = None
    rank_by: Text = "score"
    engine: Text = "numpy"
    device: Text | None = None

    def __post_init__(self) -> None:
        given, everyone = self.learners, [*chain(LEARNERS, *map(defaults_of, self.tasks.values()))]
        vars(self)["learners"] = {} if given is None else _named("learner", given, everyone)
        if "regret" in (*self.metrics, self.rank_by):
            raise ValueError("regret is a metric per player; cce_gap is its maximum")
        if self.budget and not self.tasks:
            raise ValueError("budget is for trainers on tasks; on games they play the rounds")
        if self.split is not None and not self.tasks:
            raise ValueError("split is for tasks; a game has no splits")
        if self.tasks:
            split = self.split or ("validation" if self._has_sweep() else "test")
            vars(self)["split"] = checks.lookup("split", split, {x: x for x in tasks.SPLITS})
        get_engine(self.engine, self.device)

    def _has_sweep(self) -> bool:
        """Say whether two learners' spec strings differ only in their options' numbers."""
        texts = {source for source in self.learners.values() if isinstance(source, str)}
        return len({re.sub(f"={_NUMBER}", "=", text) for text in texts}) < len(texts)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the options among a function's arguments; "experiment" names the TOML file."""
        given = {x.name: arguments.get(x.name) for x in fields(cls)}
        return cls.create(arguments.get("experiment"), **given)

    @classmethod
    def create(cls, file: str | os.PathLike[str] | None = None, **given: Any) -> Self:
        """Take each option from `given`, else from the TOML `file`, the suite or the defaults."""
        chosen = {} if file is None else _read(file)
        chosen |= {name: value for name, value in given.items() if value is not None}
        suite = checks.lookup("suite", chosen["suite"], SUITE_IDS) if "suite" in chosen else None
        base = SUITES[suite] if suite else {}
        if "tasks" not in base | chosen:
            base = {"games": "parallel_roads", "seeds": 10} | base
        elif misplaced := [x for x in _FOR_GAMES if x in chosen] + ["suite"] * ("games" in base):
            raise ValueError(
                f"a task fixes its own games, rounds and score, so {misplaced[0]} cannot be set"
            )
        own = cls(**base | chosen)
        if suite:
            whole, fixed = cls(**base), ("games", "tasks", "rounds", "seeds", "budget", "split")
            is_same = all(getattr(own, name) == getattr(whole, name) for name in fixed)
            vars(own)["suite"] = suite if is_same else f"{suite} (modified)"
        return own

    def settings(self, games: Collection[Game | Scenario]) -> dict[str, Any]:
        """Return the settings of comparison.json, with every default filled in.

        The default metrics are those that all `games` report.
        """
        common = {"suite": self.suite, "seeds": self.seeds}
        if self.tasks:
            budget = self.budget or tasks.BUDGET
            return common | {"tasks": [*self.tasks], "budget": budget, "split": self.split}
        reported = Counter(x for game in games for x in as_scenario(game).stacked.default_metrics)
        shared = [name for name, times in reported.items() if times == len(games)]
        ranked = [] if self.rank_by in RANKINGS else [self.rank_by]
        metrics = list(dict.fromkeys([*(self.metrics or shared), "mean_welfare", *ranked]))
        for game in games:  # Refuse now, not in each run, a metric that a game cannot give.
            play(game, "random", rounds=1, metrics=metrics)
        default = next((f"{gap}=5%" for gap in gaps_among(metrics)), None)
        target = default if self.target is None else str(Target.parse(self.target, metrics))
        if self.rank_by.startswith("rounds") and target is None:
            raise ValueError("ranking by rounds needs a target: record a gap, such as ne_gap")
        given = {name: getattr(self, name) for name in _FOR_GAMES if name != "games"}
        # A round of a Markov game is a whole play, which takes about a hundred times as long.
        is_markov = all(isinstance(as_scenario(x).stacked, MarkovCongestionGame) for x in games)
        given["rounds"] = self.rounds or (500 if is_markov else 3000)
        return common | given | {"metrics": metrics, "target": target, "tail": TAIL}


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
