"""What a results folder records of its comparison, so that it can tell one from another."""

import importlib.metadata
import platform
from contextlib import suppress
from dataclasses import fields
from types import NoneType, SimpleNamespace
from typing import Any

import mce_envs
from mce_envs.authorities import Model
from mce_envs.baselines.experiments import fingerprints
from mce_envs.baselines.experiments.algorithms import Algorithm, is_trainer, sight
from mce_envs.baselines.experiments.folder import (
    FORMAT,
    FORMAT_VERSION,
    SOURCE,
    TASKS_FORMAT_VERSION,
    Record,
)
from mce_envs.baselines.experiments.scenarios import ScenarioSpec
from mce_envs.baselines.experiments.settings import TAIL, Experiment
from mce_envs.baselines.files import file_name
from mce_envs.baselines.trainers import SB3Trainer
from mce_envs.games import Game
from mce_envs.scenario import Scenario
from mce_envs.tasks.entrants import is_function

_PACKAGES = (
    *("numpy", "scipy", "pandas", "matplotlib", "pettingzoo", "gymnasium"),
    *("stable-baselines3", "sb3-contrib", "torch", "jax", "joblib", "ray"),
)


def describe(
    experiment: Experiment, games: dict[str, Game | Scenario], algorithms: dict[str, Algorithm]
) -> Record:
    """Return the content of comparison.json."""
    versions = _versions()
    settings = {
        field.name: getattr(experiment, field.name)
        for field in fields(experiment)
        if field.name not in ("games", "learners")
    }
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": settings | {"tail": TAIL},
        "games": [_game(name, game, experiment) for name, game in games.items()],
        "learners": [
            _learner(name, source, algorithms[name], experiment.engine, versions)
            for name, source in experiment.learners.items()
        ],
        "versions": versions,
    }


def describe_tasks(
    settings: Record, tasks: list[Record], sources: dict[str, object], entrants: dict[str, Any]
) -> Record:
    """Return the content of comparison.json for a comparison on tasks."""
    versions = _versions()
    return {
        "format": FORMAT,
        "format_version": TASKS_FORMAT_VERSION,
        "settings": settings,
        "games": tasks,
        "learners": [_entrant(name, sources[name], x, versions) for name, x in entrants.items()],
        "versions": versions,
    }


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "mce-envs": mce_envs.__version__}
    versions[SOURCE] = fingerprints.source_fingerprint()
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def _entrant(name: str, source: object, entrant: Any, versions: dict[str, str]) -> Record:
    """Describe an entrant. A function's weights have no stable hash, so it counts as own code."""
    is_policy = is_function(entrant) or isinstance(entrant, Model | NoneType)
    shown = SimpleNamespace(observation=()) if is_policy else entrant
    record = _learner(name, source, shown, "numpy", versions)  # type: ignore[arg-type]
    if is_policy:
        record |= {
            "kind": "policy",
            "settings": {},
            "own_code": entrant is not None,
            "source": source if isinstance(source, str) else name,
        }
    elif isinstance(entrant, SB3Trainer):
        record["settings"] = {
            key: repr(value)
            for key, value in entrant.task_settings.items()
            if key not in ("observation", "centred")
        }
    return record | {"observation": "as each task shows it", "sees": "each task's feedback"}


def _game(name: str, game: Game | Scenario, experiment: Experiment) -> Record:
    source = experiment.games[name]
    if isinstance(game, Scenario):
        changes = [fingerprints.stable_repr(change) for change in game.changes]
        fingerprint = fingerprints.scenario_fingerprint(game)
        own = {"scenario": {"levels": len(game.levels), "changes": changes}}
    else:
        fingerprint, own = fingerprints.game_fingerprint(game), {}
    return {
        "name": name,
        "id": file_name(name),
        "source": str(source)
        if isinstance(source, str | ScenarioSpec)
        else fingerprints.stable_repr(game),
        "n_players": game.n_players,
        "n_actions": game.n_actions,
        "n_populations": game.n_populations,
        "fingerprint": fingerprint,
        "own_code": fingerprints.has_own_code(game),
    } | own


def _learner(
    name: str, source: object, algorithm: Algorithm, engine: str, versions: dict[str, str]
) -> Record:
    kind, trains = type(algorithm), is_trainer(algorithm)
    used = ["mce-envs", SOURCE, "numpy", *(["stable-baselines3", "torch"] if trains else [engine])]
    return {
        "name": name,
        "id": file_name(name),
        "kind": "trainer" if trains else "learner",
        "source": source if isinstance(source, str) else f"{kind.__module__}:{kind.__qualname__}",
        "observation": fingerprints.stable_repr(algorithm.observation),
        "sees": sight(algorithm),
        "needs_game": bool(getattr(algorithm, "needs_game", False)),
        "settings": {
            key: fingerprints.stable_repr(value)
            for key, value in fingerprints.settings_of(algorithm).items()
            if not key.startswith("_")
        },
        "packages": {package: versions[package] for package in used if package in versions},
        "fingerprint": fingerprints.learner_fingerprint(algorithm),
        "own_code": fingerprints.has_own_code(algorithm),
    }
