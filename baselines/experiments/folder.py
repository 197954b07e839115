"""A results folder: where each thing is kept, and which comparison may write into it.

docs/results-format.md describes the format. Every later version must go on reading version 1.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import filelock

from mce_envs.atomic import cannot_write
from mce_envs.baselines.files import read_json, write_json

FORMAT = "mce-envs results"
FORMAT_VERSION, TASKS_FORMAT_VERSION = 1, 2  # release 0.1 must refuse the runs of tasks
DEFAULT_NAME = "results"
SOURCE = "mce-envs source"  # its hash stands among the versions
REPORT_FILES = (
    "report.html",
    "results.csv",
    "summary.csv",
    "tables.md",
    "tables.tex",
    "marl_eval.json",
    "figures",
)
_DATA_FILES = ("runs", "references", "failures")
_SETTINGS_OF_A_RUN = ("rounds", "tail", "metrics", "engine", "device", "budget")

Record: TypeAlias = dict[str, Any]
"""One JSON object of the folder: the manifest, a game or a learner in it, or a run."""


@dataclass(frozen=True)
class Folder:
    """The files of one comparison."""

    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path / "comparison.json"

    def run_path(self, game: Record, learner: Record, seed: int) -> Path:
        return self.path.joinpath("runs", learner["id"], game["id"], f"seed-{seed}.json")

    def references_path(self, game: Record) -> Path:
        # The fingerprint keeps the values of an edited game apart from those of the old one.
        return self.path / "references" / f"{game['id']}-{game['fingerprint'][:16]}.json"

    def failure_path(self, game: Record, learner: Record) -> Path:
        return self.path.joinpath("failures", learner["id"], f"{game['id']}.json")

    def manifest(self) -> Record:
        """Return the folder's settings, games, learners and package versions."""
        if not self.manifest_path.is_file():
            raise ValueError(f"{self.path} is not a results folder: it has no comparison.json")
        manifest = read_json(self.manifest_path)
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise ValueError(f"{self.manifest_path} was not written by mce-envs")
        if manifest.get("format_version") not in (FORMAT_VERSION, TASKS_FORMAT_VERSION):
            raise ValueError(
                f"{self.path} has format version {manifest.get('format_version')}, and this "
                f"mce-envs reads versions up to {TASKS_FORMAT_VERSION}; upgrade mce-envs"
            )
        return manifest

    def finished(self, manifest: Record) -> Iterator[tuple[Record, Record, int]]:
        """Yield the game, learner and seed of each run of `manifest` that is saved here."""
        for run in itertools.product(
            manifest["games"], manifest["learners"], manifest["settings"]["seeds"]
        ):
            if self.run_path(*run).is_file():
                yield run

    def obstacle(self, manifest: Record) -> str | None:
        """Say why the comparison `manifest` may not write here, or return None if it may.

        It may if every saved run is one that it would play itself. So a comparison can resume,
        grow, or mend a learner that never finished a run, and can do nothing else.
        """
        if self.path.exists() and not self.path.is_dir():
            return "it is a file"
        if not self.manifest_path.exists():
            taken = (name for name in REPORT_FILES + _DATA_FILES if (self.path / name).exists())
            return next((f"it holds {name}, which no comparison wrote" for name in taken), None)
        saved = self.manifest()
        reasons = (_difference(saved, manifest, *run) for run in self.finished(saved))
        return next((f"it holds another comparison: {why}" for why in reasons if why), None)

    def refuse_own_code(self, manifest: Record) -> None:
        """Refuse to reuse saved runs whose code, then or now, is the user's own."""
        for one in (self.manifest(), manifest) if self.manifest_path.exists() else ():
            for game, learner, _ in self.finished(one):
                for entry in (learner, game):
                    if entry.get("own_code"):
                        raise ValueError(
                            f"{self.path} holds runs of {entry['name']!r}, which involves your "
                            "own code, and mce-envs cannot tell whether that has changed. If it "
                            "has not, keep them with --resume (resume=True). If it has, start "
                            "anew with another --out (out=)"
                        )

    @contextmanager
    def claim(self, manifest: Record, resume: bool) -> Iterator[None]:
        """Make this the folder of `manifest`, and keep other comparisons out meanwhile."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"another comparison is writing into {self.path} now") from None
        except OSError as error:
            raise cannot_write(self.path, error) from error
        try:
            self._refuse_if_taken(manifest)  # Another comparison may have come and gone.
            if not resume:
                self.refuse_own_code(manifest)
            if self.manifest_path.exists():
                self._drop_outdated_references(manifest)
            write_json(self.manifest_path, manifest, indent=2)
            yield
        finally:
            lock.release()

    def refusal(self, obstacle: str) -> ValueError:
        return ValueError(f"cannot use {self.path}, as {obstacle}. Choose another --out")

    def _refuse_if_taken(self, manifest: Record) -> None:
        if obstacle := self.obstacle(manifest):
            raise self.refusal(obstacle)

    def _drop_outdated_references(self, manifest: Record) -> None:
        is_outdated = self.manifest()["versions"].get(SOURCE) != manifest["versions"][SOURCE]
        played = {game["name"] for game, _, _ in self.finished(manifest)}
        for game in manifest["games"]:
            if is_outdated or game["name"] not in played:
                self.references_path(game).unlink(missing_ok=True)


def default_folders() -> Iterator[Folder]:
    """Yield results, results-2, results-3, and so on."""
    yield Folder(Path(DEFAULT_NAME))
    for number in itertools.count(2):
        yield Folder(Path(f"{DEFAULT_NAME}-{number}"))


def _difference(saved: Record, new: Record, game: Record, learner: Record, seed: int) -> str | None:
    """Say why a saved run is not one of the new comparison's, or return None if it is."""
    for package, version in learner["packages"].items():
        if new["versions"].get(package) != version:
            return f"its runs used {package} {version}, not {new['versions'].get(package)}"
    for kind, entry in (("game", game), ("learner", learner)):
        match = next((other for other in new[f"{kind}s"] if other["name"] == entry["name"]), None)
        if match is None:
            return f"it has runs of the {kind} {entry['name']!r}, which this one lacks"
        if match["fingerprint"] != entry["fingerprint"]:
            runs = f"runs/{entry['id']}" if kind == "learner" else f"runs/*/{entry['id']}"
            return (
                f"the {kind} {entry['name']!r} has changed since its runs "
                f"(delete {runs} there to play them again)"
            )
    if seed not in new["settings"]["seeds"]:
        return f"it has runs with seed {seed}, which this one lacks"
    for name in _SETTINGS_OF_A_RUN:
        if (old := saved["settings"].get(name)) != new["settings"].get(name):
            return f"its runs have {name} = {old}, not {new['settings'].get(name)}"
    return None
