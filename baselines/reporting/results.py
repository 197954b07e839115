"""A results folder as data frames."""

import os
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mce_envs import checks, specs
from mce_envs.agents import LEARNERS
from mce_envs.baselines import stats
from mce_envs.baselines.experiments.folder import Folder, Record
from mce_envs.baselines.experiments.target import Target, gaps_among
from mce_envs.baselines.files import read_json
from mce_envs.baselines.references import Reference, anarchy_from
from mce_envs.baselines.reporting import across_games
from mce_envs.baselines.reporting.columns import (
    LAST,
    ROUNDS,
    SCORE,
    WELFARE,
    WELFARES,
    WHOLE,
    Column,
    column_to_rank,
    columns_of,
    with_ends,
)
from mce_envs.baselines.reporting.ranks import ranked
from mce_envs.baselines.reporting.saved import SavedRuns
from mce_envs.baselines.reporting.task_results import TaskResults

Welfare = TypeVar("Welfare", float, stats.Floats)

_UNKNOWN = stats.Estimate._make(np.full(3, np.nan))
_RUN = ["game", "learner", "seed"]


def score(references: Record, welfare: Welfare) -> Welfare:
    """Scale `welfare` so that random play is 0 and the optimum is 1.

    It is NaN if random play is as good as the best equilibrium: learners seek an equilibrium, so
    such a scale would not measure what they have learned.
    """
    if not references["welfare"]:
        return welfare * np.nan
    values = {name: one["value"] for name, one in references["welfare"].items()}
    random, optimum = values["random"], values["optimum"]
    equilibrium = max((values[x] for x in ("pure", "mixed") if x in values), default=optimum)
    noise = 1e-12 * max(abs(optimum), abs(random), references["gap_unit"])
    return (welfare - random) / (optimum - random if equilibrium - random > noise else np.nan)


class Results(SavedRuns):
    """The finished runs in a results folder. Opening a folder never changes it.

    `target`, such as "ne_gap=0.01", and `rank_by`, which is "score", "rounds" or a recorded metric,
    replace those of the comparison. A comparison on tasks opens as `TaskResults`.
    """

    def __new__(
        cls, path: str | os.PathLike[str] | None = None, target: Any = None, rank_by: Any = None
    ) -> Any:
        if (
            path is None
            or "tasks" not in Folder(checks.check_path("path", path)).manifest()["settings"]
        ):
            return super().__new__(cls)
        if target or rank_by:
            raise ValueError("target and rank_by are for games; a task is ranked by its score")
        return TaskResults(path)

    def __init__(
        self, path: str | os.PathLike[str], target: str | None = None, rank_by: str | None = None
    ) -> None:
        super().__init__(path)
        self.metrics: list[str] = self.settings["metrics"]
        self.gaps = gaps_among(self.metrics)
        target = target or self.settings["target"]
        self.target = Target.parse(target, self.metrics) if target else None
        self.rank_by = column_to_rank(
            rank_by or self.settings.get("rank_by", "score"), self.metrics
        )
        if self.rank_by == ROUNDS and self.target is None:
            raise ValueError(
                "ranking by rounds needs a target, and this comparison recorded no gap"
            )

        self.reference_records: dict[str, Record] = {
            name: read_json(self._folder.references_path(self.games[name]))
            for name in dict.fromkeys(game for game, _ in self.runs)
        }
        """The reference values of each game that has runs."""

    def score(self, game: str, welfare: Welfare) -> Welfare:
        """Return the score of a welfare in one of the games."""
        return score(self.reference_records[game], welfare)

    @cached_property
    def scored_games(self) -> list[str]:
        """The games that have runs and a score: fixed ones, where learning pays."""
        return [game for game in self.reference_records if not np.isnan(self.score(game, 0.0))]

    @cached_property
    def scenarios(self) -> list[str]:
        """The games that have runs and are scenarios."""
        return [game for game in self.reference_records if "scenario" in self.games[game]]

    @cached_property
    def ranked_games(self) -> list[str]:
        """The games of the ranking: all that have runs, or those with a score if it needs one."""
        needs_score = self.ranked_column().name == "score"
        return self.scored_games if needs_score else list(self.reference_records)

    def price_of_anarchy(self, game: str) -> Reference | None:
        """Return one game's price of anarchy, if its reference values give one."""
        values = self.reference_records[game]["welfare"]
        return anarchy_from(
            {name: Reference(*map(one.get, Reference._fields)) for name, one in values.items()}
        )

    def has_common_actions(self, game: str) -> bool:
        """Say whether an action's number means the same for all players, so that counts add up."""
        entry = self.games[game]
        if "n_populations" in entry:
            return entry["n_populations"] == 1
        from mce_envs import networks  # Folders of 0.1 tell only by the game's source.

        source = specs.parse(entry["source"])[0]
        return not (
            networks.is_spec(source) or "NetworkGame" in source or "n_pairs" in entry["source"]
        )

    def ranked_column(self, game: str | None = None) -> Column:
        """Return the column that ranks the learners in one game, or across games."""
        by = self.rank_by
        if game is None:
            return Column("score", by.window) if by.name in WELFARES else by
        if game in self.scenarios:  # The last fifth may hold none of its changes.
            return Column(WELFARE.name, WHOLE) if by == SCORE else by
        random, optimum = (
            self.reference_records[game]["welfare"][name]["value"] for name in ("random", "optimum")
        )
        # Where random play is dreadful, scores crowd at 1. The welfare has their order, and digits.
        is_useless = game not in self.scored_games or optimum - random > 10 * abs(optimum) > 0
        return WELFARE if by == SCORE and is_useless else by

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per run and recorded round: game, learner, seed, round, and each metric."""
        rows = [
            (run["game"], run["learner"], run["seed"], *values)
            for run in self._all_runs()
            for values in zip(run["rounds"], *map(run["metrics"].get, self.metrics), strict=True)
        ]
        return pd.DataFrame(rows, columns=[*_RUN, "round", *self.metrics])

    @cached_property
    def loads(self) -> pd.DataFrame:
        """One row per run, recorded round and action: how many players chose it."""
        rows = [
            (run["game"], run["learner"], run["seed"], round_, action, players)
            for run in self._all_runs()
            for round_, counts in zip(run["rounds"], run["counts"], strict=True)
            for action, players in enumerate(counts)
        ]
        return pd.DataFrame(rows, columns=[*_RUN, "round", "action", "players"])

    @cached_property
    def finals(self) -> pd.DataFrame:
        """One row per run: score and metrics, rounds to the target, and seconds.

        A plain name holds the last fifth of the rounds, and one after `whole_` the whole run.
        """
        rows = [
            (
                *(run[key] for key in _RUN),
                *(self._value(run, column) for column in self._measured),
                self._rounds_to_target(run),
                run["seconds"],
            )
            for run in self._all_runs()
        ]
        keys = [column.key for column in self._measured]
        return pd.DataFrame(rows, columns=[*_RUN, *keys, ROUNDS.key, "seconds"])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per game and learner, best first: means across seeds, with 95% intervals."""
        keys, tables = [column.key for column in self._measured], []
        for game, of_game in self.finals.groupby("game", sort=False):
            rows = []
            for learner, runs in of_game.groupby("learner", sort=False):
                values = runs[keys].to_numpy(float).T
                means = np.transpose(stats.mean_across_seeds(np.nan_to_num(values)))
                means[np.isnan(values[:, 0])] = np.nan
                estimates = dict(zip(keys, map(stats.Estimate._make, means), strict=True))
                rows.append({"game": game} | self._row(learner, runs, estimates))
            table = pd.DataFrame(rows)
            finished = table["runs"] == len(self.settings["seeds"])
            by, noise = self.ranked_column(game), self._rounding(game, table[WELFARE.key].max())
            tables.append(ranked(table, by, finished, noise * by.is_gap))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """One row per learner, best first: interquartile means over all games and seeds.

        Gaps are in each game's gap unit. Only `ranked_games` count, and only learners that have
        finished every run.
        """
        by = self.ranked_column()
        keys = [c.key for c in self._measured if c.name == "score" or c.is_gap or c == by]
        rows = []
        for learner, runs in self._comparable.items():
            estimates = {
                key: _UNKNOWN
                if runs[key].isna().any()
                else stats.interquartile_mean_across_games(_by_game(runs, key))
                for key in keys
            }
            rows.append(self._row(learner, runs, estimates))
        table = pd.DataFrame(rows)
        if not rows:
            return table
        return ranked(table, by, table["runs"] > 0, 1e-9)

    @cached_property
    def improvement(self) -> pd.DataFrame:
        """One row per ordered pair of the ranking's learners, with a 95% interval.

        `probability` is that of a run of `learner` being better than one of `other` on the same
        game, by what is ranked.
        """
        return across_games.improvement(self._merits)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """One row per ranked learner and threshold: the share of its runs that are better."""
        return across_games.profiles(self._merits, self.rank_by.sign)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """One row per game, mixed population and group: its mean payoff over the whole run."""
        rows = []
        for (game, learner), runs in self.runs.items():
            for group in zip(*(run.get("groups", ()) for run in runs), strict=True):
                payoff = stats.mean_across_seeds(np.array([one["mean_payoff"] for one in group]))
                rows.append(
                    (game, learner, group[0]["learner"], group[0]["players"], *map(float, payoff))
                )
        columns = ["game", "learner", "group", "players", *with_ends("mean_payoff")]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def references(self) -> pd.DataFrame:
        """One row per game and reference value: its welfare, score, status and method."""
        rows = [
            (game, name, one["value"], self.score(game, one["value"]), one["status"], one["method"])
            for game, record in self.reference_records.items()
            for name, one in record["welfare"].items()
        ]
        columns = ["game", "reference", "welfare", "score", "status", "method"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def _measured(self) -> list[Column]:
        """The columns of the score and the metrics; those of the whole run come last."""
        columns = [column for name in ("score", *self.metrics) for column in columns_of(name)]
        columns += [Column("score", LAST)] * (self.rank_by.name == "welfare")
        return sorted(columns, key=lambda column: column.window == WHOLE)

    def _value(self, run: Record, column: Column) -> float:
        if column.name == "score":
            welfare = "welfare" if column.window == LAST else "mean_welfare"
            return self.score(run["game"], self._value(run, Column(welfare, column.window)))
        return (
            run["metrics"][column.name][-1] if column.window == WHOLE else run["tail"][column.name]
        )

    @cached_property
    def _comparable(self) -> dict[str, pd.DataFrame]:
        """The `finals` of each finished learner on the ranked games, with gaps in gap units."""
        finals = self.finals[self.finals["game"].isin(self.ranked_games)].copy()
        units = {game: record["gap_unit"] or 1.0 for game, record in self.reference_records.items()}
        gaps = [column.key for column in self._measured if column.is_gap]
        finals[gaps] = finals[gaps].div(finals["game"].map(units), axis=0)
        finals = finals[~finals["learner"].isin(self.missing["learner"])]
        return {str(name): runs for name, runs in finals.groupby("learner", sort=False)}

    @cached_property
    def _merits(self) -> dict[str, stats.Floats]:
        """What is ranked, (games, seeds), best learner first. More is better, and rounding ties."""
        by, learners = self.ranked_column(), self.ranking.get("learner", ())
        return {
            name: by.sign * _by_game(self._comparable[name], by.key).round(12) for name in learners
        }

    def _rounding(self, game: str, welfare: float) -> float:
        """Return the gap that is only rounding. A steep cost makes the gap unit too coarse."""
        unit = self.reference_records[game]["gap_unit"]
        return 1e-9 * min(unit, abs(welfare) or unit)

    def _rounds_to_target(self, run: Record) -> float:
        if self.target is None:
            return np.nan
        level = self.target.in_game(self.reference_records[run["game"]]["gap_unit"])
        level += self._rounding(run["game"], run["tail"]["mean_welfare"])  # so that 0 can be met
        gaps = np.array(run["metrics"][self.target.metric])
        return float(stats.rounds_to_reach(np.array(run["rounds"]), gaps, level))

    def _row(
        self, learner: str, runs: pd.DataFrame, estimates: dict[str, stats.Estimate]
    ) -> Record:
        entry, rounds = self.learners[learner], _by_game(runs, ROUNDS.key)
        row = {"learner": learner, "sees": entry["sees"], "runs": len(runs)}
        for key, estimate in (estimates | {ROUNDS.key: stats.typical_rounds(rounds)}).items():
            row |= zip(with_ends(key), map(float, estimate), strict=True)
        for low in (f"{column.key}_low" for column in self._measured if column.is_gap):
            row[low] = np.maximum(row[low], 0)  # No gap is negative.
        return row | {
            "reached_target": np.isfinite(rounds).mean() if self.target else np.nan,
            "seconds": runs["seconds"].mean(),
            "reads_game": _reads_game(entry),
        }


def _by_game(runs: pd.DataFrame, key: str) -> stats.Floats:
    """Return one column of a learner's `finals` as (games, seeds)."""
    return runs[key].to_numpy(float).reshape(runs["game"].nunique(), -1)


def _reads_game(learner: Record) -> bool:
    # Folders of 0.1 do not say, but name the built-in learners.
    built_in = LEARNERS.get(learner["source"].partition(":")[0])
    return learner.get("needs_game", getattr(built_in, "needs_game", False))
