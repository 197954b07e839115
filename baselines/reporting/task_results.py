"""The results folder of a comparison on tasks, as data frames."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mce_envs.baselines import stats
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.reporting.columns import TEST, TRANSFER, with_ends
from mce_envs.baselines.reporting.ranks import ranked
from mce_envs.baselines.reporting.saved import SavedRuns

LEADERBOARD = Path(__file__).with_name("leaderboard.csv")
_RUN = ["task", "learner", "seed"]
_SPLITS = [TEST.key, TRANSFER.key]
_SUMMARY = ["task", "learner", "reads_game", "runs", *with_ends(TEST.key), *with_ends(TRANSFER.key)]


@cache
def _leaderboard() -> pd.DataFrame:
    return pd.read_csv(LEADERBOARD)


def leaderboard() -> pd.DataFrame:
    """Return the published scores: one row per task and entrant, with 95% intervals.

    `spec` names the entrant, `runs` counts its seeds, and `test_seed_0` is the first one's score.
    """
    return _leaderboard().copy()


class TaskResults(SavedRuns):
    """The finished runs of a comparison on tasks. `Results(path)` returns one for such a folder."""

    @cached_property
    def finals(self) -> pd.DataFrame:
        """One row per run: its score on "test" and on "transfer", and its seconds."""
        rows = [
            (*_key(run), *(run["splits"].get(x, {}).get("score") for x in _SPLITS), run["seconds"])
            for run in self._all_runs()
        ]
        frame = pd.DataFrame(rows, columns=[*_RUN, *_SPLITS, "seconds"])
        return frame.astype(dict.fromkeys(_SPLITS, float))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per run, split and round: the score of that round alone."""
        rows = [
            (*_key(run), split, round_, score)
            for run in self._all_runs()
            for split, result in run["splits"].items()
            for round_, score in enumerate(result["by_round"], 1)
        ]
        return pd.DataFrame(rows, columns=[*_RUN, "split", "round", "score"])

    @cached_property
    def travel_times(self) -> pd.DataFrame:
        """One row per run of `fleet`, split and group: its mean travel time before and after."""
        rows = [
            (*_key(run), split, who, *times)
            for run in self._all_runs()
            for split, result in run["splits"].items()
            for who, times in result.get("travel_times", {}).items()
        ]
        return pd.DataFrame(rows, columns=[*_RUN, "split", "who", "before", "after"])

    @cached_property
    def learning_curves(self) -> pd.DataFrame:
        """One row per trainer's run and point: the agent-steps so far, and the training score."""
        rows = [
            (*_key(run), *point)
            for run in self._all_runs()
            if "training" in run
            for point in zip(run["training"]["steps"], run["training"]["scores"], strict=True)
        ]
        return pd.DataFrame(rows, columns=[*_RUN, "steps", "score"])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per task and learner, best first: means across seeds, with 95% intervals.

        Its ranks are those of `standings`. Learners that read the game, and those that lack runs,
        have none.
        """
        return self.standings[self.standings["learner"].isin(self.learners)].reset_index(drop=True)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """The `summary`, ranked together with the leaderboard's main rows for the same tasks."""
        standard = [task for task, _ in self.runs if self.games[task]["standard"]]
        board = _leaderboard().query(
            "main and task in @standard", local_dict={"standard": standard}
        )
        board = board.assign(learner=board["learner"] + " (leaderboard)")[_SUMMARY]
        return self._ranked(pd.concat([self._means, board]) if len(board) else self._means)

    def notes(self) -> list[str]:
        """Return one sentence for each thing that the comparison left out on purpose."""
        notes = [
            f"Skipped {learner}: {why}."
            for task in self.games.values()
            for learner, why in task["skipped"].items()
        ]
        notes += [f"{name}: {task['note']}." for name, task in self.games.items() if task["note"]]
        tied = (
            learner
            for (task, learner), runs in self.runs.items()
            if len(runs[0]["splits"]) < len(self.games[task]["splits"])
            and "transfer_failure" not in runs[0]
        )
        return (
            notes
            + self._transfer_failures()
            + [
                f"{learner} observes ids, so its policy cannot play the larger games of transfer."
                for learner in dict.fromkeys(tied)
            ]
        )

    def complaints(self) -> list[str]:
        return super().complaints() + self._transfer_failures()

    def _transfer_failures(self) -> list[str]:
        errors = {
            (run["learner"], run["game"]): run["transfer_failure"]["error"]
            for run in self._all_runs()
            if "transfer_failure" in run
        }
        return [
            f"{learner} keeps its other scores on {task}, but failed on transfer ({error})."
            for (learner, task), error in errors.items()
        ]

    @cached_property
    def _means(self) -> pd.DataFrame:
        rows = []
        for (task, learner), runs in self.finals.groupby(["task", "learner"], sort=False):
            means = np.transpose(stats.mean_across_seeds(runs[_SPLITS].to_numpy().T))
            reads_game = self.learners[learner]["needs_game"]
            rows.append((task, learner, reads_game, len(runs), *means.ravel()))
        return pd.DataFrame(rows, columns=_SUMMARY)

    def _ranked(self, rows: pd.DataFrame) -> pd.DataFrame:
        tables = []
        for task, table in rows.reset_index(drop=True).groupby("task", sort=False):
            unfinished = self.missing[self.missing["game"] == task]["learner"]
            eligible = ~table["reads_game"] & ~table["learner"].isin(unfinished)
            tables.append(ranked(table, TEST, eligible))
        return pd.concat(tables, ignore_index=True) if tables else rows


def _key(run: Record) -> tuple[str, str, int]:
    return run["game"], run["learner"], run["seed"]
