"""Score every entrant on the tasks, and write the leaderboard that the package ships.

python benchmarks/leaderboard.py learners runs             # default and tuned reference learners
python benchmarks/leaderboard.py learned runs weights      # after benchmarks/learned.py
python benchmarks/leaderboard.py trainers runs
python benchmarks/leaderboard.py table runs                # writes the CSV file and the manual's

Each run is kept in the folder, so a command resumes. Empty it after a change of the code.
"""

import argparse
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mce_envs import tasks
from mce_envs.agents import LEARNERS
from mce_envs.baselines import stats
from mce_envs.baselines.experiments.comparison import Batch
from mce_envs.baselines.experiments.folder import file_name, read_json, write_json
from mce_envs.baselines.experiments.problems import TaskProblem
from mce_envs.baselines.reporting.columns import with_ends
from mce_envs.baselines.reporting.leaderboard import LEADERBOARD, leaderboard
from mce_envs.baselines.suites import SUITES

PAGE = Path(__file__).parent.parent / "docs" / "leaderboard.md"
COLUMNS = [
    *("task", "learner", "spec", "reads_game", "main", "runs"),
    *(*with_ends("test"), *with_ends("transfer"), "test_seed_0"),
]
TUNED = json.loads(Path(__file__).with_name("tuned.json").read_text())
IDS = SUITES["tasks-v1"]["tasks"]  # steering.py plays the runs of the last two
SEEDS, SPLITS = range(5), ["test", "transfer"]
TRAINERS = {"ppo": "ppo", "recurrent_ppo": "recurrent_ppo", "ppo on ids": "ppo:observation=id"}
BLIND = ("blind network", "even split", "best fixed split", "ppo on ids")
MAIN = ("learned", "ppo", "recurrent_ppo", "sac", "best_constant", "blind")
STEERING = ("sac", "best_constant", "marginal tuned", "jsfp", "random", "blind")
LEARNED = {
    "": "learned",
    "-blind": "blind network",
    "-without-centroid": "learned without centroid",
}


class Entry(NamedTuple):
    task: str
    row: str
    spec: str
    seed: int


def even_split(observations: np.ndarray) -> np.ndarray:
    """Player i always takes action i mod 6."""
    return np.broadcast_to(np.arange(observations.shape[1]) % 6, observations.shape[:2])


def learners(task: str, seed: int, weights: Path | None) -> Iterator[Entry]:
    yield Entry(task, "even split", f"{__name__}:even_split", seed)
    for name in LEARNERS:
        if (name, task) != ("distributed_ecfp", "city-v1"):  # it is defined for one population
            yield Entry(task, name, name, seed)
    for name, spec in TUNED[task].items():
        yield Entry(task, f"{name} tuned", spec, seed)


def learned(task: str, seed: int, weights: Path | None) -> Iterator[Entry]:
    assert weights, "name the folder of weights"
    for ending, row in LEARNED.items():
        if (path := weights / f"{tasks.get(task).name}-{seed}{ending}.safetensors").exists():
            yield Entry(task, row, f"learned:path={path}", seed)


def trainers(task: str, seed: int, weights: Path | None) -> Iterator[Entry]:
    return (Entry(task, row, spec, seed) for row, spec in TRAINERS.items())


def play(folder: Path, entry: Entry) -> None:
    """Save one run, as `compare` plays it; nothing if the task refuses the entrant."""
    path = folder / entry.task / f"{file_name(entry.row)}-{entry.seed}.json"
    if path.exists():
        return
    problem = TaskProblem(
        entry.task, {"budget": tasks.BUDGET, "split": "test"}, tasks.get(entry.task)
    )
    try:
        entrant = problem.entrant(entry.spec)
    except tasks.FeedbackError:
        return
    if reads_game := entrant.needs_game:  # unranked, and slow on large games
        problem.splits = SPLITS[:1]
    *_, runs, failure = Batch(problem, entry.row, entrant, [entry.seed]).play()
    if failure:
        raise RuntimeError(f"{entry}: {failure['traceback']}")
    for run in runs:
        spec = "" if entry.row in (*LEARNED.values(), "even split") else entry.spec
        write_json(path, run | {"spec": spec, "reads_game": reads_game})
        print(
            *entry, f"{run['splits']['test']['score']:.3f}", f"{run['seconds']:.1f} s", flush=True
        )


def table(folder: Path) -> pd.DataFrame:
    """Return one row per task and entrant. `main` marks those that `compare` shows."""
    runs = pd.DataFrame(
        run | {split: scores["score"] for split, scores in run["splits"].items()}
        for task in IDS
        for run in map(read_json, sorted(folder.glob(f"{task}/*.json")))
    )
    rows = []
    for key, seeds in runs.groupby(["game", "learner", "spec", "reads_game"], sort=False):
        means = np.transpose(stats.mean_across_seeds(seeds[SPLITS].to_numpy(float).T))
        first = seeds.set_index("seed").loc[0, "test"]
        rows.append((*key, False, len(seeds), *means.ravel(), first))
    tables = []
    for _, board in pd.DataFrame(rows, columns=COLUMNS).groupby("task", sort=False):
        board = board.sort_values("test", ascending=False)
        blind = board[board["learner"].isin(BLIND)].head(1)
        board = pd.concat([board, blind.assign(learner="blind", spec=blind["learner"])])
        main = [*MAIN, *best_tuned(board)["learner"].head(2)]
        tables.append(board.assign(main=board["learner"].isin(main)))
    return pd.concat(tables).round(4)


def best_tuned(board: pd.DataFrame) -> pd.DataFrame:
    """Return the tuned learners that keep to their task's feedback, best first."""
    rows = board[board["learner"].str.endswith(" tuned") & ~board["reads_game"]]
    return rows.sort_values("test", ascending=False)


def markdown(board: pd.DataFrame) -> dict[str, str]:
    """Return the tables of the manual's page, by the name of their place in it."""
    best = best_tuned(board).groupby("task").head(1).assign(learner="best tuned learner")
    rows = pd.concat([board, best]).set_index(["learner", "task"])

    def cell(row: str, task: str, split: str, digits: int = 2) -> str:
        value = rows[split].get((row, task), np.nan)
        return "" if np.isnan(value) else f"{value:z.{digits if value > -10 else 0}f}"

    def with_interval(row: str, task: str) -> str:
        if not (score := cell(row, task, "test", 3)):
            return ""
        one = rows.loc[row, task]
        margin = f"±{one['test_high'] - one['test']:.3f}" * bool(one["runs"] > 1)
        return score + margin + f" ({one['runs']})" * bool(one["runs"] < len(SEEDS))

    def test_and_transfer(row: str, task: str) -> str:
        return "; ".join(filter(None, (with_interval(row, task), cell(row, task, "transfer"))))

    def default_and_tuned(row: str, task: str) -> str:
        return "→".join(filter(None, (cell(x, task, "test") for x in (row, f"{row} tuned"))))

    def lines(names: list[str], text: Callable[[str, str], str], ids: list[str]) -> str:
        header = ["", *(tasks.get(task).name for task in ids)]
        body = [[name, *(text(name, task) for task in ids)] for name in names]
        return "\n".join(f"|{'|'.join(x)}|" for x in (header, [":--", *["--:"] * len(ids)], *body))

    main = ["learned", "best tuned learner", "ppo", "recurrent_ppo"]
    six, steering = list(TUNED), [task for task in IDS if task not in TUNED]
    by_score = board[board["task"].isin(six)].groupby("learner")["test"].max()
    order = sorted(LEARNERS, key=lambda x: -by_score.filter([x, f"{x} tuned"]).max())
    readers = [name for name in order if LEARNERS[name].needs_game]
    return {
        "test": lines([*main, "blind"], with_interval, six),
        "transfer": lines(main, lambda row, task: cell(row, task, "transfer"), six),
        "learners": lines([name for name in order if name not in readers], default_and_tuned, six),
        "readers": lines(readers, default_and_tuned, six),
        "steering": lines([*main, *STEERING], test_and_transfer, steering),
    }


def publish(board: pd.DataFrame) -> None:
    """Replace the rows of the tasks in `board`, and the manual's tables."""
    others = leaderboard().query("task not in @board.task")
    board = pd.concat([board, others]) if len(others) else board
    board.to_csv(LEADERBOARD, index=False, lineterminator="\n")
    text = PAGE.read_text(encoding="utf-8")
    for name, lines in markdown(board).items():
        text = re.sub(rf"(<!--{name}-->\n\n)(\|.*\n)*", rf"\g<1>{lines}\n", text)
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parts = {"learners": learners, "learned": learned, "trainers": trainers}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=[*parts, "table"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("weights", type=Path, nargs="?")
    parser.add_argument("--row", action="append", help="play only these rows")
    given = parser.parse_args()
    if given.part == "table":
        publish(table(given.folder))
    else:
        for seed in SEEDS:
            for task in TUNED:
                for entry in parts[given.part](task, seed, given.weights):
                    if entry.row in (given.row or [entry.row]):
                        play(given.folder, entry)
