"""What tells one comparison's runs from another's: hashes of games, entrants and the package."""

import hashlib
import importlib.metadata
import inspect
import io
import platform
import re
import sys
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from pickle import PicklingError
from typing import Any, Protocol, runtime_checkable

import cloudpickle
import joblib
import numpy as np

import mce_envs
from mce_envs import Scenario, agents, baselines
from mce_envs.agents.base import Entrant, Trainer
from mce_envs.agents.entrants import Impaired
from mce_envs.agents.frozen import Frozen, FrozenAuthority
from mce_envs.agents.mixtures import Mixture
from mce_envs.authorities import AUTHORITIES
from mce_envs.baselines.experiments.folder import SOURCE, Record, file_name
from mce_envs.baselines.trainers import SB3Trainer
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.observations import Delayed, Noisy, Part, RunningMean, parts_of

_PROBES, _PROBED_PAYOFFS = 256, 2**21
_KNOWN_PACKAGES = {
    *("mce_envs", "numpy", "scipy", "pandas", "cloudpickle", *sys.stdlib_module_names),
    *("torch", "stable_baselines3", "sb3_contrib", "gymnasium", "jax", "jaxlib", "flax", "optax"),
}
_FUNCTIONS = Frozen, FrozenAuthority  # Their weights have no stable hash, so they are own code.
_SOURCE_SUFFIXES = (".py", ".safetensors")


RULES: dict[str, Any] = agents.LEARNERS | AUTHORITIES | {"mirror_descent": agents.MirrorDescent}
"""The built-in entrants that are not trained, by name."""

_TRAINERS_PACKAGES = ("stable-baselines3", "sb3-contrib", "torch", "jax", "flax", "optax")
_OTHER_PACKAGES = ("numpy", "scipy", "pandas", "matplotlib", "pettingzoo", "gymnasium", "joblib")
_SIGHTS = {
    "Frequencies": "everyone's play",
    "LastActions": "everyone's play",
    "Centroids": "centroid",
    "LocalCentroid": "neighbours",
    "OwnFrequencies": "own play",
    "LastAction": "own play",
}


@runtime_checkable
class _Weights(Protocol):
    """A trained policy that hashes its own weights, since its pickle differs each time."""

    def fingerprint(self) -> str: ...


def versions() -> dict[str, str]:
    """Return the versions of Python and the packages, and a hash of this package's source."""
    own = {"mce-envs": mce_envs.__version__, SOURCE: source_fingerprint()}
    return {"python": platform.python_version()} | own | _installed()


@cache  # A process goes on running what it has imported, whatever is installed later.
def _installed() -> dict[str, str]:
    found = {}
    for package in (*_OTHER_PACKAGES, *_TRAINERS_PACKAGES, "ray"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def describe_entrant(name: str, source: object, entrant: Entrant, manifest: Record) -> Record:
    """Return a learner's entry for `manifest`, whose settings and versions are filled in."""
    trains, is_policy = isinstance(entrant, Trainer), type(entrant) in _FUNCTIONS
    attributes = {} if is_policy else _attributes(entrant.original)
    on_tasks, kind = "tasks" in manifest["settings"], type(entrant.original)
    if isinstance(entrant, _Weights):
        attributes = {"weights": entrant.fingerprint()}
    elif isinstance(entrant, SB3Trainer):
        attributes = entrant.task_settings if on_tasks else entrant.settings
    libraries = _TRAINERS_PACKAGES if trains else [manifest["settings"].get("engine")]
    used = {"mce-envs", SOURCE, "numpy", *libraries}
    return {
        "name": name,
        "id": file_name(name),
        "kind": "trainer" if trains else "policy" if is_policy else "learner",
        "source": source if isinstance(source, str) else f"{kind.__module__}:{kind.__qualname__}",
        "observation": "as each task shows it" if on_tasks else stable_repr(entrant.observation),
        "sees": "each task's feedback" if on_tasks else sight(entrant),
        "needs_game": bool(entrant.needs_game),
        "is_rule": _is_rule(entrant),
        "settings": {key: stable_repr(x) for key, x in attributes.items() if key[0] != "_"},
        "packages": {key: version for key, version in manifest["versions"].items() if key in used},
        "fingerprint": _hash(kind, attributes, stable_repr(entrant.observation)),
        "own_code": has_own_code(entrant),
    }


def _is_rule(entrant: Entrant) -> bool:
    """Say whether this is a built-in rule, which has never been trained."""
    if isinstance(entrant, Mixture):
        return all(_is_rule(group.learner) for group in entrant.groups)
    if isinstance(entrant, Impaired):
        return _is_rule(entrant.learner)
    is_reference = entrant.needs_game and not has_own_code(entrant)  # such as a task's oracle
    return is_reference or type(entrant) in RULES.values()


def sight(entrant: Entrant) -> str:
    """Say in a few words what an entrant may see beyond its own payoff.

    >>> [sight(agents.resolve(name)) for name in ("ecfp", "jsfp", "jsfp:noise=0.2,delay=2")]
    ['centroid', 'regrets', 'noisy delayed regrets']
    """

    def of_part(part: Part) -> str:
        kind = type(part).__name__
        if isinstance(part, Noisy | Delayed):
            return f"{kind.lower()} {of_part(part.part)}"
        if isinstance(part, RunningMean):
            return of_part(part.part)
        return _SIGHTS.get(kind, kind.lower())

    if entrant.observation is None:
        return "the default observation"
    return ", ".join(dict.fromkeys(map(of_part, parts_of(entrant.observation)))) or "own payoff"


def game_fingerprint(game: Game | Scenario, probes: int = _PROBES) -> str:
    """Hash a game's defining numbers, and its payoffs at some joint actions.

    Only the latter speak for a plain `shared` function that is too large for a table. Of a
    scenario it hashes the levels, and the changes' settings.
    """
    if isinstance(game, Scenario):
        levels = [game_fingerprint(x, max(1, probes // len(game.levels))) for x in game.levels]
        return _hash(Scenario, {}, levels, [_hash(type(x), _attributes(x)) for x in game.changes])
    n, m = game.n_players, game.n_actions
    # Unlike a Generator, a RandomState gives the same numbers in every NumPy version.
    random, digest = np.random.RandomState(0), hashlib.sha256(repr((n, m)).encode())
    for numbers in game.definition():
        digest.update(_rounded(numbers))
    if not isinstance(game, MarkovCongestionGame):  # whose definition is complete
        weights = random.dirichlet(np.full(m, 0.5), min(probes, max(2, _PROBED_PAYOFFS // (n * m))))
        actions = np.array([random.choice(m, size=n, p=p) for p in weights])
        digest.update(_rounded(game.deviation_payoffs(actions)) + _rounded(game.welfare(actions)))
    return digest.hexdigest()


def has_own_code(value: object) -> bool:
    """Say whether `value` holds, at any depth, a class or function of the user's.

    No hash can tell whether such code has changed: it may read any global, file or other module.

    >>> has_own_code(agents.JSFP()), has_own_code({"rate": [joblib.hash]})
    (False, True)
    """
    try:
        _KnownCodePickler(io.BytesIO()).dump(value)
    except (PicklingError, TypeError):
        return True
    return False


class _KnownCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Visits all that an object holds, closures included, and stops at unknown code."""

    def reducer_override(self, value: Any) -> Any:
        if inspect.isclass(value) or inspect.isfunction(value):
            methods = inspect.getmembers(value, inspect.isfunction)  # one may have been patched
            code = [value, *(method for name, method in methods if not name.startswith("_"))]
            if not _KNOWN_PACKAGES.issuperset(map(_package_of, code)):
                raise PicklingError(value)
        elif type(value) in _FUNCTIONS:
            raise PicklingError(value)
        elif _package_of(type(value)) == "mce_envs" and "__getstate__" in vars(type(value)):
            return tuple, (vars(value),)  # It may pickle its functions by itself.
        return super().reducer_override(value)


def _package_of(code: object) -> str:
    return str(code.__module__).partition(".")[0]


def _rounded(numbers: np.ndarray) -> bytes:
    # Without its last digits, a number is the same on another machine.
    mantissas, exponents = np.frexp(numbers + 0.0)
    return bytes(mantissas.astype("<f4").tobytes() + exponents.astype("<i4").tobytes())


def _hash(kind: type, attributes: dict[str, Any], *rest: object) -> str:
    """Hash an object's class name and attributes, but not its code."""
    digests = {name: _digest(value) for name, value in attributes.items()}
    return hashlib.sha256(repr((kind.__qualname__, digests, rest)).encode()).hexdigest()


def source_fingerprint() -> str:
    """Hash the package's source, both as it was on import and as it is now.

    After an edit this process may run either, so its runs match those of no other process.
    """
    return hashlib.sha256(repr(sorted(_IMPORTED_SOURCE | _source())).encode()).hexdigest()[:16]


def _source() -> set[bytes]:
    """Return a digest of each file that can affect a run: all but the report and the commands."""
    packages = [Path(package.__path__[0]) for package in (mce_envs, agents, baselines)]
    left_out = {packages[-1] / "reporting", packages[-1] / "cli.py"}
    return {
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
        for package in packages
        for path in package.rglob("[!.]*")
        if path.suffix in _SOURCE_SUFFIXES and left_out.isdisjoint([path, *path.parents])
    }


_IMPORTED_SOURCE = _source()


def _attributes(value: object) -> dict[str, Any]:
    names = [field.name for field in fields(value)] if is_dataclass(value) else []
    return {name: getattr(value, name) for name in names} | getattr(value, "__dict__", {})


def stable_repr(value: object) -> str:
    """Return `repr(value)` without addresses in memory."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def _digest(value: object) -> str:
    if value is None or isinstance(value, bool | int | float | str) or inspect.isfunction(value):
        return stable_repr(value)
    if isinstance(value, _Weights):
        return value.fingerprint()
    try:
        return str(joblib.hash(value))
    except Exception:  # A user's attribute may be a lock, or an optimiser that joblib cannot sort.
        return stable_repr(value)
