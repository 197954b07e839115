"""Hashes of games and scenarios, of learners' settings and of the package, to tell runs apart."""

import hashlib
import inspect
import io
import re
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle
import joblib
import numpy as np

import mce_envs
from mce_envs import Scenario, agents, baselines
from mce_envs.games import Game

_PROBES, _PROBED_PAYOFFS = 256, 2**21
_KNOWN_PACKAGES = {"mce_envs", "numpy", "scipy", "pandas", "cloudpickle", *sys.stdlib_module_names}
_SOURCE_SUFFIXES = (".py", ".safetensors")


def game_fingerprint(game: Game, probes: int = _PROBES) -> str:
    """Hash a game's defining numbers, and its payoffs at some joint actions.

    Only the latter speak for a plain `shared` function that is too large for a table.
    """
    n, m = game.n_players, game.n_actions
    # Unlike a Generator, a RandomState gives the same numbers in every NumPy version.
    random, digest = np.random.RandomState(0), hashlib.sha256(repr((n, m)).encode())
    for numbers in game.definition():
        digest.update(_rounded(numbers))
    for _ in range(min(probes, max(2, _PROBED_PAYOFFS // (n * m)))):
        actions = random.choice(m, size=n, p=random.dirichlet(np.full(m, 0.5)))
        digest.update(_rounded(game.deviation_payoffs(actions)) + _rounded(game.welfare(actions)))
    return digest.hexdigest()


def scenario_fingerprint(scenario: Scenario) -> str:
    """Hash the levels and the changes' settings."""
    probes = max(1, _PROBES // len(scenario.levels))
    parts = [game_fingerprint(level, probes) for level in scenario.levels]
    parts += map(learner_fingerprint, scenario.changes)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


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
        elif _package_of(type(value)) == "mce_envs":
            if hasattr(value, "fingerprint"):  # a trained policy, of which only weights can change
                return tuple, ()
            if "__getstate__" in vars(type(value)):  # It may pickle its functions by itself.
                return tuple, (vars(value),)
        return super().reducer_override(value)


def _package_of(code: object) -> str:
    return str(code.__module__).partition(".")[0]


def _rounded(numbers: np.ndarray) -> bytes:
    # Without its last digits, a number is the same on another machine.
    mantissas, exponents = np.frexp(numbers + 0.0)
    return bytes(mantissas.astype("<f4").tobytes() + exponents.astype("<i4").tobytes())


def learner_fingerprint(algorithm: object) -> str:
    """Hash a learner's, trainer's or change's class name and attributes, but not its code."""
    settings = {name: _digest(value) for name, value in settings_of(algorithm).items()}
    return hashlib.sha256(repr((type(algorithm).__qualname__, settings)).encode()).hexdigest()


def source_fingerprint() -> str:
    """Hash the package's source, both as it was on import and as it is now.

    After an edit this process may run either, so its runs match those of no other process.
    """
    return hashlib.sha256(repr(sorted(_IMPORTED_SOURCE | _source())).encode()).hexdigest()[:16]


def _source() -> set[bytes]:
    """Return a digest of each file that can affect a run: all but the report and the commands."""
    packages = [Path(package.__path__[0]) for package in (mce_envs, agents, baselines)]
    left_out = {packages[-1] / "reporting", packages[-1] / "cli"}
    return {
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
        for package in packages
        for path in package.rglob("[!.]*")
        if path.suffix in _SOURCE_SUFFIXES and left_out.isdisjoint(path.parents)
    }


_IMPORTED_SOURCE = _source()


def settings_of(algorithm: object) -> dict[str, Any]:
    """Return the attributes of a learner or trainer."""
    names = [field.name for field in fields(algorithm)] if is_dataclass(algorithm) else []
    return {name: getattr(algorithm, name) for name in names} | getattr(algorithm, "__dict__", {})


def stable_repr(value: object) -> str:
    """Return `repr(value)` without addresses in memory."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def _digest(value: object) -> str:
    if value is None or isinstance(value, bool | int | float | str) or inspect.isfunction(value):
        return stable_repr(value)
    if fingerprint := getattr(type(value), "fingerprint", None):
        return str(fingerprint(value))
    try:
        return str(joblib.hash(value))
    except (PicklingError, AttributeError, TypeError):
        return stable_repr(value)
