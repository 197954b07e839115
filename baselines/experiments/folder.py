"""A results folder: where each thing is kept, and which comparison may write into it.

docs/results-format.md describes the format. Every later version must go on reading it.
"""

import hashlib
import itertools
import json
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import filelock

from mce_envs.atomic import cannot_write, write_bytes
from mce_envs.checks import check_path

FORMAT = "mce-envs results"
GAMES_VERSION, TASKS_VERSION = 1, 2  # release 0.1 must refuse the runs of tasks
SOURCE = "mce-envs source"  # its hash stands among the versions
_OWN_FILES = (
    *("report.html", "results.csv", "summary.csv", "tables.md", "tables.tex", "marl_eval.json"),
    *("figures", "runs", "references", "failures", "policies", "checkpoints"),
    "learning_curves.csv",
)
_SETTINGS_OF_A_RUN = ("rounds", "tail", "metrics", "engine", "device", "budget", "split")

Record: TypeAlias = dict[str, Any]
"""One JSON object of the folder: the manifest, a game or a learner in it, or a run."""


def write_json(path: Path, content: Record, indent: int | None = None) -> None:
    """Write strict JSON, in which every float keeps its exact value."""
    write_bytes(path, (json.dumps(content, allow_nan=False, indent=indent) + "\n").encode())


def read_json(path: Path) -> Any:
    """Read what `write_json` wrote."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}); restore it or delete it") from error


@cache
def file_name(name: str) -> str:
    """Return a name that every file system accepts, and that differs for different names."""
    readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40].rstrip("-")
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{readable or 'x'}-{digest}"


def make_manifest(settings: Record, games: list[Record], versions: dict[str, str]) -> Record:
    """Return the content of comparison.json, as yet without learners. Tasks count as `games`."""
    version = TASKS_VERSION if "tasks" in settings else GAMES_VERSION
    content = {"settings": settings, "games": games, "learners": [], "versions": versions}
    return {"format": FORMAT, "format_version": version} | content


def failure_record(error: BaseException) -> Record:
    """Return what a folder keeps of the error that is being handled."""
    message = " ".join(f"{type(error).__name__}: {error}".split())
    return {"error": message, "traceback": traceback.format_exc()}


@dataclass(frozen=True)
class Folder:
    """The files of one comparison. Games and learners are given by their names."""

    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path / "comparison.json"

    def run_path(self, game: str, learner: str, seed: int, kind: str = "runs") -> Path:
        """Return the file of a run; or its file among the "policies" or the "checkpoints"."""
        name = f"seed-{seed}.{'json' if kind == 'runs' else 'safetensors'}"
        return self.path.joinpath(kind, file_name(learner), file_name(game), name)

    def failure_path(self, game: str, learner: str) -> Path:
        return self.path.joinpath("failures", file_name(learner), f"{file_name(game)}.json")

    def references_path(self, entry: Record) -> Path:
        # The fingerprint keeps the values of an edited game apart from those of the old one.
        return self.path / "references" / f"{entry['id']}-{entry['fingerprint'][:16]}.json"

    def has_runs(self, game: str, learner: str, seeds: Iterable[int]) -> bool:
        return all(self.run_path(game, learner, seed).is_file() for seed in seeds)

    def manifest(self) -> Record:
        """Return the folder's settings, games, learners and package versions."""
        if not self.manifest_path.is_file():
            raise ValueError(f"{self.path} is not a results folder: it has no comparison.json")
        manifest = read_json(self.manifest_path)
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise ValueError(f"{self.manifest_path} was not written by mce-envs")
        if manifest.get("format_version") not in (GAMES_VERSION, TASKS_VERSION):
            raise ValueError(
                f"{self.path} has format version {manifest.get('format_version')}, and this "
                f"mce-envs reads versions up to {TASKS_VERSION}; upgrade mce-envs"
            )
        return manifest

    def saved(self, manifest: Record, kind: str = "runs") -> list[tuple[Record, Record, int]]:
        """Return the game's entry, the learner's entry and the seed of each saved run."""
        seeds = manifest["settings"]["seeds"]
        return [
            (game, learner, seed)
            for game, learner, seed in itertools.product(
                manifest["games"], manifest["learners"], seeds
            )
            if self.run_path(game["name"], learner["name"], seed, kind).is_file()
        ]

    def _begun(self, manifest: Record) -> list[tuple[Record, Record, int]]:
        """Return the runs that are finished, and those whose training has a checkpoint."""
        return self.saved(manifest) + self.saved(manifest, "checkpoints")

    def obstacle(self, manifest: Record) -> str | None:
        """Say why the comparison `manifest` may not write here, or return None if it may.

        It may if every saved run is one that it would play itself. So a comparison can resume,
        grow, or mend a learner that never finished a run, and can do nothing else.
        """
        if self.path.exists() and not self.path.is_dir():
            return "it is a file"
        if not self.manifest_path.exists():
            taken = (name for name in _OWN_FILES if (self.path / name).exists())
            return next((f"it holds {name}, which no comparison wrote" for name in taken), None)
        saved = self.manifest()
        reasons = (_difference(saved, manifest, *run) for run in self._begun(saved))
        return next((f"it holds another comparison: {why}" for why in reasons if why), None)

    @contextmanager
    def claim(self, manifest: Record, resume: bool) -> Iterator[None]:
        """Make this the folder of `manifest`, and keep other comparisons out meanwhile."""
        self._check(manifest, resume)  # before any file changes
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"another comparison is writing into {self.path} now") from None
        except OSError as error:
            raise cannot_write(self.path, error) from error
        try:
            self._check(manifest, resume)  # Another comparison may have come and gone.
            played = {game["name"] for game, _, _ in self.saved(manifest)}
            for game in manifest["games"]:
                if game["name"] not in played:  # Only its runs show that the code is the same.
                    self.references_path(game).unlink(missing_ok=True)
            write_json(self.manifest_path, manifest, indent=2)
            yield
        finally:
            lock.release()

    def _check(self, manifest: Record, resume: bool) -> None:
        """Refuse another comparison's folder; and without `resume`, runs of the user's code."""
        if obstacle := self.obstacle(manifest):
            raise ValueError(f"cannot use {self.path}, as {obstacle}. Choose another --out")
        if not resume and (name := self.own_code(manifest)):
            raise ValueError(
                f"{self.path} holds runs of {name!r}, which involves your own code, and mce-envs "
                "cannot tell whether that has changed. If it has not, keep them with --resume "
                "(resume=True). If it has, start anew with another --out (out=)"
            )

    def own_code(self, manifest: Record) -> str | None:
        """Name a game or learner of `manifest` that has runs here, and is or was own code."""
        if not self.manifest_path.is_file():
            return None
        old = self.manifest()
        was_own = {
            entry["name"] for entry in old["games"] + old["learners"] if entry.get("own_code")
        }
        entries = (entry for game, learner, _ in self._begun(manifest) for entry in (learner, game))
        return next((x["name"] for x in entries if x["own_code"] or x["name"] in was_own), None)


def choose(manifest: Record, out: str | os.PathLike[str] | None) -> Folder:
    """Return the folder `out`; without it, the first of results, results-2, ... that fits.

    It never passes runs of own code under the same names, so that `claim` refuses: such code may
    differ only by chance, and a killed training must not silently start again elsewhere.
    """
    if out is not None:
        return Folder(check_path("out", out))
    names = itertools.chain(["results"], (f"results-{number}" for number in itertools.count(2)))
    folders = map(Folder, map(Path, names))
    return next(x for x in folders if x.obstacle(manifest) is None or x.own_code(manifest))


def _difference(saved: Record, new: Record, game: Record, learner: Record, seed: int) -> str | None:
    """Say why a saved run is not one of the new comparison's, or return None if it is."""
    for package, version in learner["packages"].items():
        if new["versions"].get(package) != version:
            return f"its runs used {package} {version}, not {new['versions'].get(package)}"
    for name in _SETTINGS_OF_A_RUN:
        if (old := saved["settings"].get(name)) != new["settings"].get(name):
            return f"its runs have {name} = {old}, not {new['settings'].get(name)}"
    for kind, entry in (("game", game), ("learner", learner)):
        match = next((other for other in new[f"{kind}s"] if other["name"] == entry["name"]), None)
        if match is None:
            return f"it has runs of the {kind} {entry['name']!r}, which this one lacks"
        if match["fingerprint"] != entry["fingerprint"]:
            runs = f"runs/{entry['id']}" if kind == "learner" else f"runs/*/{entry['id']}"
            return (
                f"the {kind} {entry['name']!r} has changed since its runs, or is made at random "
                f"(delete {runs} there to play them again)"
            )
    if seed not in new["settings"]["seeds"]:
        return f"it has runs with seed {seed}, which this one lacks"
    return None
