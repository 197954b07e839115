"""Learners and trainers, under one table of names."""

import copy
from collections.abc import Callable
from typing import TypeAlias, TypeGuard

from mce_envs.agents import NAMED, Learner, from_spec, make_learner, resolve
from mce_envs.agents.mixtures import Mixture, is_mixture
from mce_envs.baselines.trainers import TRAINERS, SB3Trainer, Trainer, import_sb3
from mce_envs.observations import Delayed, Noisy, Part, RunningMean, parts_of
from mce_envs.tasks import entrants

Algorithm: TypeAlias = Learner | Trainer | Mixture

ALGORITHMS: dict[str, Callable[..., Algorithm]] = {**NAMED, **TRAINERS}

_SIGHTS = {
    "Frequencies": "everyone's play",
    "LastActions": "everyone's play",
    "Centroid": "centroid",
    "Centroids": "centroid",
    "LocalCentroid": "neighbours",
    "OwnFrequencies": "own play",
    "LastAction": "own play",
}


def make_algorithm(source: object) -> Algorithm:
    """Return a new learner or trainer from a spec string, or a copy of an object."""
    if is_mixture(source):
        source = resolve(source)
    made = from_spec(source, ALGORITHMS) if isinstance(source, str) else source
    require_extra(made)
    # A trainer may keep what it learns, and no run may start from another's.
    return copy.deepcopy(
        made if is_trainer(made) or isinstance(made, Mixture) else make_learner(made)
    )


def require_extra(algorithm: object) -> None:
    """Refuse a missing extra before any run, and load torch before a run's clock starts."""
    if isinstance(algorithm, SB3Trainer):
        import_sb3()


def is_trainer(algorithm: object) -> TypeGuard[Trainer]:
    """Say whether an object follows the protocol of trainers."""
    return entrants.is_trainer(algorithm)


def sight(algorithm: Algorithm) -> str:
    """Say in a few words what a learner or trainer may see beyond its own payoff.

    >>> [sight(make_algorithm(name)) for name in ("ecfp", "jsfp", "jsfp:noise=0.2,delay=2")]
    ['centroid', 'regrets', 'noisy delayed regrets']
    """
    parts = parts_of(algorithm.observation or ())
    return ", ".join(dict.fromkeys(map(_sight_of, parts))) or "own payoff"


def _sight_of(part: Part) -> str:
    kind = type(part).__name__
    if isinstance(part, Noisy | Delayed):
        return f"{kind.lower()} {_sight_of(part.part)}"
    return (
        _sight_of(part.part) if isinstance(part, RunningMean) else _SIGHTS.get(kind, kind.lower())
    )
