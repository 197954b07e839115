"""What a comparison plays on: a game or a task. Each knows how a run is played and recorded."""

import hashlib
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

import mce_envs
from mce_envs import Recorder, Run, Scenario, tasks
from mce_envs.agents import resolve
from mce_envs.agents.base import Entrant, Trainer
from mce_envs.agents.entrants import CompiledTrainer
from mce_envs.agents.mixtures import Mixture
from mce_envs.agents.tables import table_rule
from mce_envs.arrays import Array, engine_of
from mce_envs.baselines.experiments import fingerprints
from mce_envs.baselines.experiments.folder import Record, failure_record
from mce_envs.baselines.experiments.links import links_record, network_record
from mce_envs.baselines.experiments.scenarios import ScenarioSpec
from mce_envs.baselines.experiments.settings import DEFAULT_LEARNERS, defaults_of
from mce_envs.checks import check_finite
from mce_envs.core.recorder import default_rounds
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.observations import PARTS, parts_of
from mce_envs.scenario import as_scenario
from mce_envs.tasks.feedback import is_frozen, is_ranked

Progress = Callable[[float], None] | None
"""Is told how many rounds of a game have been played."""

# Past this many players times actions, a round's time is arithmetic, and a batch gains nothing.
_BATCH_ENTRIES = 2**17
_EVEN_POINTS = 20


@dataclass
class Problem(ABC):
    """A game or a task, by the name that the results give it, with the comparison's `settings`."""

    name: str
    settings: Record

    @abstractmethod
    def describe(self) -> Record:
        """Return its entry in comparison.json."""

    @abstractmethod
    def default_learners(self) -> tuple[str, ...]:
        """Return the names of those that play it unless others are given."""

    @abstractmethod
    def entrant(self, source: object) -> Entrant:
        """Return what `source` stands for here. A `FeedbackError` skips it, with a note."""

    @abstractmethod
    def play(
        self, entrant: Entrant, seeds: list[int], progress: Progress, checkpoint: Path | None
    ) -> list[Record]:
        """Play one run for each seed, and return what the results folder keeps of each.

        A training that can resume keeps its state in the file `checkpoint`.
        """

    def reads_game(self, entrant: Entrant) -> bool:
        """Say whether `entrant` reads the payoffs here, which the others must learn."""
        return entrant.needs_game

    def batch_size(self, entrant: Entrant) -> int:
        """Return how many seeds are played at once."""
        return 1

    def references(self) -> Record | None:
        """Return its reference values. A task has none: its anchors are in each score."""
        return None


@dataclass
class GameProblem(Problem):
    """A game or a scenario. All entrants play the same rounds, and are scored on that play."""

    game: Game | Scenario
    source: object

    def __post_init__(self) -> None:
        first = as_scenario(self.game).levels[0]
        self.markov = first if isinstance(first, MarkovCongestionGame) else None

    def default_learners(self) -> tuple[str, ...]:
        return DEFAULT_LEARNERS["Markov game" if self.markov else "game"]

    def describe(self) -> Record:
        game, is_text = self.game, isinstance(self.source, str | ScenarioSpec)
        record = {
            "source": str(self.source) if is_text else fingerprints.stable_repr(game),
            "n_players": game.n_players,
            "n_actions": game.n_actions,
            "n_populations": game.n_populations,
            "fingerprint": fingerprints.game_fingerprint(game),
            "own_code": fingerprints.has_own_code(game),
        }
        if isinstance(game, Scenario):
            changes = [fingerprints.stable_repr(change) for change in game.changes]
            record["scenario"] = {"levels": len(game.levels), "changes": changes}
        if self.markov:
            record |= {"horizon": self.markov.horizon, "grid": self.markov.grid}
        return record

    def entrant(self, source: object) -> Entrant:
        if isinstance(entrant := resolve(source), CompiledTrainer):
            name = type(entrant.original).__name__
            raise ValueError(
                f"{name} trains on tasks only: give --task, or a tasks.Task of your games"
            )
        if self.markov:
            members: list[Any] = [entrant]
            if isinstance(entrant, Mixture):
                members = [group.learner for group in entrant.groups]
            try:
                for member in members:
                    table_rule(member)
            except ValueError as error:
                raise tasks.FeedbackError(str(error)) from None
        if isinstance(entrant, Mixture):
            entrant.seats(np.arange(self.game.n_players))  # It refuses groups that do not fit.
        return entrant

    def batch_size(self, entrant: Entrant) -> int:
        per_player = math.prod(self.markov.strategy_shape) if self.markov else self.game.n_actions
        entries = self.game.n_players * per_player
        return 1 if isinstance(entrant, Trainer) else max(1, _BATCH_ENTRIES // entries)

    def references(self) -> Record:
        from mce_envs.baselines.references import reference_record  # It loads SciPy.

        return reference_record(self.name, self.game) | network_record(self.game)

    def play(
        self, entrant: Entrant, seeds: list[int], progress: Progress, checkpoint: Path | None
    ) -> list[Record]:
        run = self._run(entrant, seeds, progress)
        return [self._record(entrant, run, index) for index in range(len(seeds))]

    def _run(self, entrant: Entrant, seeds: list[int], progress: Progress) -> Run:
        """Let a learner play one game for each seed, or a trainer its one seed."""
        game, settings, rounds = self.game, self.settings, self.settings["rounds"]
        at = sorted({*default_rounds(as_scenario(game), rounds), *even_rounds(rounds)})
        options = {"metrics": settings["metrics"], "at": at, "tail": settings["tail"]}
        if not isinstance(entrant, Trainer):
            options |= {"engine": settings["engine"], "device": settings["device"]}
            return mce_envs.play(game, entrant, rounds, seeds, progress=progress, **options)
        recorder = Recorder(game, rounds, **options)
        options = {"max_cycles": rounds, "metrics": (), "recorder": recorder}
        if entrant.observation is not None:
            options["observation"] = entrant.observation
        entrant.train(mce_envs.parallel_env(game, **options), seeds[0], rounds)
        return recorder.run()

    def _record(self, entrant: Entrant, run: Run, index: int) -> Record:
        """Return the record of one game of `run`."""
        length, engine = self.settings["rounds"], engine_of(run.returns)

        def values(name: str, array: Array, rounds: list[int] | None = None) -> object:
            own = engine.to_numpy(array)[index]
            check_finite(name, own)
            return (own if rounds is None else own[np.searchsorted(run.rounds, rounds)]).tolist()

        def curves(rounds: list[int]) -> Record:
            metrics = {name: values(name, array, rounds) for name, array in run.metrics.items()}
            return {"rounds": rounds, "metrics": metrics}

        record = curves(default_rounds(as_scenario(self.game), length))
        record["counts"] = values("counts", run.counts, record["rounds"])
        if self.markov:
            record["crowd"] = values("crowd", run.crowd)
        elif self.game.n_populations == 1:
            record["centroids"] = values("centroids", run.centroids, record["rounds"])
        record["even"] = curves(even_rounds(length))
        record["tail"] = {name: values(name, array) for name, array in run.tail_metrics.items()}
        if isinstance(entrant, Mixture):
            payoffs = engine.to_numpy(run.returns)[index] / length
            seats = entrant.seats(np.arange(len(payoffs)))
            record["groups"] = [
                {"learner": group.name, "players": len(own), "mean_payoff": payoffs[own].mean()}
                for group, own in zip(entrant.groups, seats, strict=True)
                if len(own)
            ]
        if isinstance(self.game, Scenario):
            record["level"] = int(run.levels[index])
        return record | links_record(run.game_at(game=index), run.actions[index])


def even_rounds(length: int) -> list[int]:
    """Return the evenly spaced rounds that a run also records, which marl-eval needs."""
    step = max(1, length // _EVEN_POINTS)
    return list(range(step, length + 1, step))


@dataclass
class TaskProblem(Problem):
    """A task. A run trains the entrant, if it trains, and then scores it on each split."""

    task: tasks.Task

    def __post_init__(self) -> None:
        self.splits, self.note = [self.settings["split"]], None
        if self.splits == ["test"]:
            try:
                self.task.scenario("transfer")
                self.splits.append("transfer")
            except OSError as error:  # a real city, on a machine that cannot download it
                self.note = f"transfer is left out, as {error}"

    def describe(self) -> Record:
        task, scored = self.task, self.task.scenario(self.splits[0])
        # The function `levels` matters only for its games, and the package's source speaks for
        # those of a standard task.
        fields = {name: value for name, value in vars(task).items() if name != "levels"}
        scenarios = [] if task.is_standard else [*map(task.scenario, ("train", *self.splits))]
        rules = [fields, self.splits, *map(fingerprints.game_fingerprint, scenarios)]
        return {
            "source": "mce_envs.tasks" if task.is_standard else "a task of your own",
            "n_players": scored.n_players,
            "n_actions": scored.n_actions,
            "fingerprint": hashlib.sha256(fingerprints.stable_repr(rules).encode()).hexdigest(),
            "own_code": fingerprints.has_own_code((type(task), fields, scenarios)),
            **{key: getattr(task, key) for key in ("summary", "feedback", "score", "rounds")},
            "standard": task.is_standard,
            "splits": self.splits,
            "note": self.note,
        }

    def entrant(self, source: object) -> Entrant:
        entrant = tasks.entrant_of(self.task, source)
        if isinstance(entrant, Mixture):  # It refuses groups that do not fit.
            options = self.task.options(self.splits[0])
            entrant.seats(np.array(options.get("seats", range(options["game"].n_players))))
        return entrant

    def default_learners(self) -> tuple[str, ...]:
        return defaults_of(self.task)

    def reads_game(self, entrant: Entrant) -> bool:
        return not isinstance(entrant, Trainer) and not is_ranked(self.task, entrant)

    def play(
        self, entrant: Entrant, seeds: list[int], progress: Progress, checkpoint: Path | None
    ) -> list[Record]:
        (seed,), (main, *others) = seeds, self.splits
        record: Record = {}
        if isinstance(entrant, Trainer):
            budget = self.settings["budget"]
            training = tasks.train(self.task, entrant, seed, budget, checkpoint=checkpoint)
            entrant, record["policy"] = self.entrant(training.policy), _saved(training.policy)
            curve = {"steps": training.steps.tolist(), "scores": _json(training.scores)}
            record["training"] = curve | {"split": training.split}
        record["splits"] = {main: self._score(entrant, main, seed)}
        if others and self._can_transfer(entrant):
            try:
                record["splits"]["transfer"] = self._score(entrant, "transfer", seed)
            except Exception as error:  # The training and the test score still stand.
                record["transfer_failure"] = failure_record(error)
        return [record]

    def _score(self, entrant: Entrant, split: str, seed: int) -> Record:
        result = tasks.evaluate(self.task, entrant, split, seed)
        names = "score", "low", "high", "reward"
        record: Record = dict(zip(names, _json(getattr(result, x) for x in names), strict=True))
        record["by_round"] = _json(result.by_round)
        return record | ({"travel_times": result.travel_times} if result.travel_times else {})

    def _can_transfer(self, entrant: Entrant) -> bool:
        """Say no for a frozen policy of ids, if "transfer" has another number of players."""
        sizes = {self.task.scenario(split).n_players for split in self.splits}
        has_ids = PARTS["id"] in parts_of(entrant.observation or ())
        return not (is_frozen(entrant) and has_ids and len(sizes) > 1)


@runtime_checkable
class _Savable(Protocol):
    def save(self, path: Path) -> None: ...


def _saved(policy: object) -> bytes | None:
    """Return the file that a trained policy's `save` writes; None if it cannot be saved."""
    # An SB3 model with classes of the user's own raises TypeError, since a file holds no code.
    with tempfile.TemporaryDirectory() as folder, suppress(TypeError):
        if isinstance(policy, _Savable):
            policy.save(path := Path(folder, "policy.safetensors"))
            return path.read_bytes()
    return None


def _json(values: Iterable[float]) -> list[float | None]:
    """Return `values` for strict JSON, which has no NaN."""
    return [float(value) if math.isfinite(value) else None for value in values]
