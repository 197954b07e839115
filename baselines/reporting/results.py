"""A results folder as data frames."""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mce_envs import checks, networks, specs, tasks
from mce_envs.agents import resolve
from mce_envs.baselines import stats, trainers
from mce_envs.baselines.experiments.fingerprints import RULES
from mce_envs.baselines.experiments.folder import Folder, Record, read_json
from mce_envs.baselines.experiments.settings import RANKINGS, Target, gaps_among
from mce_envs.baselines.reporting import columns as col
from mce_envs.baselines.reporting.columns import ROUNDS, SCORE, STEPS, WELFARE, Column, with_ends
from mce_envs.baselines.reporting.leaderboard import leaderboard

Welfare = TypeVar("Welfare", float, stats.Floats)

PUBLISHED = " (leaderboard)"  # ends the names of its rows
_NOT_PLAYED = "not played yet"
_THRESHOLDS = 200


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


def ranked(table: pd.DataFrame, by: Column, eligible: pd.Series) -> pd.DataFrame:
    """Return `table`, best first, with a rank for each `eligible` row that has a value.

    A rank is 1 plus the number of rows that are clearly better: their whole interval is, in the
    digits that are shown. It is never better than the rank of the row above,
    which a wide interval would otherwise allow. Rows without a rank come last.
    """
    table = table.assign(rank=eligible & table[by.key].notna())
    table = table.sort_values(["rank", by.key], ascending=[False, by.sign < 0], ignore_index=True)
    eligible, shown = table.pop("rank"), by.sign * table[with_ends(by.key)].map(by.as_shown)
    worst, best = shown.min(axis=1).to_numpy(), shown.max(axis=1).to_numpy()
    better = np.sum(worst[eligible] > best[:, None], axis=1)
    ranks = pd.Series(1 + better).cummax().where(eligible).astype("Int64")
    table.insert(table.columns.get_loc("learner"), "rank", ranks)
    return table


class Results:
    """The finished runs of a comparison on games or on tasks. Opening a folder never changes it.

    `target`, such as "ne_gap=0.01", and `rank_by`, which is "score", "rounds" or a recorded metric,
    replace those of a comparison on games. On tasks, the data frames have a column "task" in place
    of "game", and all that is said here of a game holds for a task.

    Attributes:
        kind: "game" or "task".
        games, learners: The entries of comparison.json, by name.
        runs: The records of each (game, learner) that has any, in the order of the seeds.
        reference_records: The reference values of each game that has runs; tasks have none.
        trainers: What `compare` has just played, by name. `policy` may need their code.
    """

    def __init__(
        self, path: str | os.PathLike[str], target: str | None = None, rank_by: str | None = None
    ) -> None:
        self.path = checks.check_path("path", path)
        self._folder = folder = Folder(self.path)
        self.manifest = folder.manifest()
        self.settings: Record = self.manifest["settings"]
        self.on_tasks = "tasks" in self.settings
        self.kind = "task" if self.on_tasks else "game"
        self.games: dict[str, Record] = {game["name"]: game for game in self.manifest["games"]}
        self.learners: dict[str, Record] = {one["name"]: one for one in self.manifest["learners"]}
        _fill_in_old_entries(self.games.values(), self.learners.values())
        self.runs: dict[tuple[str, str], list[Record]] = {}
        for game, learner, seed in folder.saved(self.manifest):
            pair = game["name"], learner["name"]
            self.runs.setdefault(pair, []).append(read_json(folder.run_path(*pair, seed)))
        self.trainers: dict[str, object] = {}
        self.played_games = list(dict.fromkeys(game for game, _ in self.runs))
        self.reference_records: dict[str, Record] = {
            name: read_json(folder.references_path(self.games[name]))
            for name in (() if self.on_tasks else self.played_games)
        }

        if self.on_tasks and (target or rank_by):
            raise ValueError("target and rank_by are for games; a task is ranked by its score")
        self.metrics: list[str] = self.settings.get("metrics", [])
        self.gaps = gaps_among(self.metrics)
        target = target or self.settings.get("target")
        self.target = Target.parse(target, self.metrics) if target else None
        main = col.split_score(self.settings.get("split", "test")) if self.on_tasks else SCORE
        known = dict.fromkeys(RANKINGS, ROUNDS) | {"score": main}
        known |= {name: col.columns_of(name)[-1] for name in self.metrics}
        rank_by = rank_by or self.settings.get("rank_by", "score")
        self.rank_by = checks.lookup("recorded quantity to rank by", rank_by, known)
        if self.rank_by == ROUNDS and self.target is None:
            raise ValueError("ranking by rounds needs a target, and no gap was recorded")

    def __repr__(self) -> str:
        planned = len(self.finals) + self.missing["runs"].sum()
        return f"<Results in {self.path}: {len(self.finals)} of {planned} runs>"

    # The runs, as they were saved.

    @cached_property
    def finals(self) -> pd.DataFrame:
        """One row per run, with its seconds.

        On games it has the score, the metrics and the rounds to the target. A plain name holds the
        last fifth of the rounds, and one after `whole_` the whole run. On tasks it has the score
        and the mean reward on each split, and the agent-`steps` of training that were counted.
        """
        keys = [column.key for column in self.measured] + ["seconds"]
        frame = self._frame(
            keys, lambda run: [[*(self._value(run, x) for x in self.measured), run["seconds"]]]
        )
        return frame.astype(dict.fromkeys(keys, float))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row per run and recorded round, with each metric.

        On tasks, one row per run, split and round, with the score of that round alone.
        """

        def rows(run: Record) -> Iterable[Sequence[object]]:
            if not self.on_tasks:
                return zip(run["rounds"], *map(run["metrics"].get, self.metrics), strict=True)
            by_split = ((split, one["by_round"]) for split, one in run["splits"].items())
            return ((split, *point) for split, scores in by_split for point in enumerate(scores, 1))

        columns = ["split", "round", "score"] if self.on_tasks else ["round", *self.metrics]
        return self._frame(columns, rows)

    @cached_property
    def loads(self) -> pd.DataFrame:
        """One row per run on a game, recorded round and action: how many players chose it."""

        def rows(run: Record) -> Iterable[Sequence[object]]:
            for round_, counts in zip(run.get("rounds", ()), run.get("counts", ()), strict=True):
                yield from ((round_, *pair) for pair in enumerate(counts))

        return self._frame(["round", "action", "players"], rows)

    @cached_property
    def travel_times(self) -> pd.DataFrame:
        """One row per run of `fleet`, split and group: its mean travel time before and after."""

        def rows(run: Record) -> Iterable[Sequence[object]]:
            for split, one in run.get("splits", {}).items():
                yield from ((split, who, *x) for who, x in one.get("travel_times", {}).items())

        return self._frame(["split", "who", "before", "after"], rows)

    @cached_property
    def learning_curves(self) -> pd.DataFrame:
        """One row per trainer's run on a task and point: the agent-steps so far, and the score.

        `scored_on` is "validation", or "training episodes", which include exploration.
        """

        def rows(run: Record) -> Iterable[Sequence[object]]:
            training = run.get("training", {"steps": [], "scores": []})
            on = "validation" if training.get("split") == "validation" else "training episodes"
            return zip(training["steps"], training["scores"], itertools.repeat(on))

        return self._frame(["steps", "score", "scored_on"], rows)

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
    def missing(self) -> pd.DataFrame:
        """One row per game and learner that lacks runs: how many, the error and its traceback."""
        rows = []
        for game, learner in itertools.product(self.games, self.learners):
            lacking = len(self.settings["seeds"]) - len(self.runs.get((game, learner), ()))
            if lacking and learner not in self.games[game]["skipped"]:
                path = self._folder.failure_path(game, learner)
                why = read_json(path) if path.is_file() else {"error": _NOT_PLAYED}
                rows.append((game, learner, lacking, why["error"], why.get("traceback", "")))
        return pd.DataFrame(rows, columns=["game", "learner", "runs", "error", "traceback"])

    def failures(self) -> list[str]:
        """Return one sentence for each learner that failed, and one for runs not played yet."""
        is_waiting, sentences = self.missing["error"] == _NOT_PLAYED, []
        if waiting := self.missing[is_waiting]["runs"].sum():
            sentences.append(f"{waiting} runs are {_NOT_PLAYED}; repeat the comparison")
        for learner, rows in self.missing[~is_waiting].groupby("learner", sort=False):
            where = f"On {rows['game'].iloc[0]}: {rows['error'].iloc[0]}"
            sentences.append(f"{learner} lacks {rows['runs'].sum()} of its runs. {where}")
        for (task, learner), runs in self.runs.items():
            if errors := [x["transfer_failure"]["error"] for x in runs if "transfer_failure" in x]:
                sentences.append(f"On {task}, {learner} failed on transfer only: {errors[0]}")
        return sentences

    def notes(self) -> list[str]:
        """Return one sentence for each thing that the comparison left out on purpose."""
        notes = [
            f"{name}: {game['note']}." for name, game in self.games.items() if game.get("note")
        ]
        for learner in self.learners:
            if reasons := [
                x for game in self.games.values() if (x := game["skipped"].get(learner))
            ]:
                more = f" It is also skipped on {len(reasons) - 1} more." * (len(reasons) > 1)
                notes.append(f"Skipped {learner}: {reasons[0]}.{more}")
        for (task, learner), (run, *_) in self.runs.items() if self.on_tasks else ():
            if [*run["splits"]] != self.games[task]["splits"] and "transfer_failure" not in run:
                notes.append(f"{learner} observes ids, so it cannot play transfer's larger games.")
        return list(dict.fromkeys(notes))

    # Trained policies.

    def policy(self, task: str, learner: str, seed: int = 0, trainer: object = None) -> Any:
        """Return the policy that a trainer learned on a task, given by its name or id.

        A file holds no code. So if the folder was opened anew, the policy of a JAX trainer of your
        own needs that `trainer`, as an object or a spec string.
        """
        by_name = {name.rpartition("-v")[0]: name for name in sorted(self.games)}
        task = by_name.get(task, task)
        checks.lookup("task", task, self.games)
        checks.lookup("learner", learner, self.learners)
        if not (path := self._folder.run_path(task, learner, seed, "policies")).is_file():
            raise ValueError(
                f"{self.path} keeps no policy of {learner} on {task} with seed {seed}; a policy is "
                "kept only from a finished run of a trainer, and only if it has `save`"
            )
        trainer = self.trainers.get(learner) if trainer is None else trainer
        return trainers.load(
            path, resolve(trainer).original if isinstance(trainer, str) else trainer
        )

    def verify(self) -> pd.DataFrame:
        """Score each kept policy of a standard task again. One row per run and split.

        `matches` says whether the `stored` score and the one `found` now agree to 1e-6.
        """

        def rows(run: Record) -> Iterable[Sequence[object]]:
            task, seed = run["game"], run["seed"]
            if run.get("has_policy") and self.games[task]["standard"]:
                policy = self.policy(task, run["learner"], seed)
                for split, one in run["splits"].items():
                    stored, found = one["score"], tasks.evaluate(task, policy, split, seed).score
                    yield split, stored, found, abs(found - stored) <= 1e-6

        return self._frame(["split", "stored", "found", "matches"], rows)

    # Means across seeds, and their ranks.

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per game and learner, best first: means across seeds, with 95% intervals.

        A learner that lacks runs has no rank. On a task, neither has one that reads the game, nor
        a trainer whose steps the package could not count.
        """
        own = self.standings["learner"].isin(self.learners)
        return self.standings[own].reset_index(drop=True)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """The rows of `summary`, among the leaderboard's main rows for the same standard tasks.

        Those are its rules, and its trainers of the same budget. It has only "test" and "transfer".
        """
        tables = []
        for game, finals in self.finals.groupby(self.kind, sort=False):
            rows = [
                {self.kind: game} | self._row(runs, self.measured, _mean_of_one_game)
                for _, runs in finals.groupby("learner", sort=False)
            ]
            table, by = pd.DataFrame(rows), self.ranked_column(game)
            if self.games[game].get("standard") and by.window == "test":
                board = leaderboard().query("main and task == @game")
                board = board[board["budget"].isna() | (board["budget"] == self.settings["budget"])]
                board = board.assign(learner=board["learner"] + PUBLISHED)
                table = pd.concat([table, board.filter(table.columns)], ignore_index=True)
            unfinished = table["learner"].isin(self.missing.query("game == @game")["learner"])
            tables.append(ranked(table, by, ~unfinished & self._may_rank(table)))
        nothing = pd.DataFrame(columns=[self.kind, "rank", "learner"])
        return pd.concat(tables or [nothing], ignore_index=True)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """One row per game, mixed population and group: its mean payoff over the whole run."""
        rows = []
        for pair, runs in self.runs.items():
            for group in zip(*(run.get("groups", ()) for run in runs), strict=True):
                payoff = stats.mean_across_seeds(np.array([one["mean_payoff"] for one in group]))
                rows.append((*pair, group[0]["learner"], group[0]["players"], *map(float, payoff)))
        columns = ["game", "learner", "group", "players", *with_ends("mean_payoff")]
        return pd.DataFrame(rows, columns=columns)

    # Across games.

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """One row per learner, best first: interquartile means over all games and seeds.

        Gaps are in each game's gap unit. Only `ranked_games` count, and only learners that have
        finished every run on all of them.
        """
        by, average = self.ranked_column(), stats.interquartile_mean_across_games
        columns = [
            x for x in self.measured if x.name == "score" or x.is_gap or x in (by, ROUNDS, STEPS)
        ]
        table = pd.DataFrame([self._row(x, columns, average) for x in self._comparable.values()])
        return ranked(table, by, self._may_rank(table)) if len(table) else table

    @cached_property
    def improvement(self) -> pd.DataFrame:
        """One row per ordered pair of the ranking's learners, with a 95% interval.

        `probability` is that of a run of `learner` being better than one of `other` on the same
        game, by what is ranked.
        """
        values = self._ranked_values
        pairs: dict[tuple[str, str], tuple[float, ...]] = {}
        for x, y in itertools.combinations(values, 2):
            value, low, high = map(float, stats.probability_of_improvement(values[x], values[y]))
            pairs |= {(x, y): (value, low, high), (y, x): (1 - value, 1 - high, 1 - low)}
        rows = [(*pair, *pairs[pair]) for pair in itertools.permutations(values, 2)]
        return pd.DataFrame(rows, columns=["learner", "other", *with_ends("probability")])

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """One row per ranked learner and threshold: the share of its runs that are better."""
        levels = np.unique(list(self._ranked_values.values()))
        levels = levels[np.isfinite(levels)]
        if len(levels) > _THRESHOLDS:
            levels = levels[np.linspace(0, len(levels) - 1, _THRESHOLDS).round().astype(int)]
        levels, rows = np.concatenate([np.nextafter(levels[:1], -np.inf), levels]), []
        for learner, values in self._ranked_values.items():
            profile = self.rank_by.sign * levels, *stats.performance_profile(values, levels)
            rows += [(learner, *row) for row in sorted(zip(*profile, strict=True))]
        return pd.DataFrame(rows, columns=["learner", "threshold", *with_ends("share")])

    # What is measured and ranked.

    def score(self, game: str, welfare: Welfare) -> Welfare:
        """Return the score of a welfare in one of the games."""
        return score(self.reference_records[game], welfare)

    @cached_property
    def scored_games(self) -> list[str]:
        """Those of `played_games` that have a score: tasks, and fixed games where learning pays."""
        return [x for x in self.played_games if self.on_tasks or not np.isnan(self.score(x, 0.0))]

    @property
    def ranked_games(self) -> list[str]:
        """The games of the ranking: all that have runs, or those with a score if it needs one.

        Of those, it takes the ones that no learner with runs had to skip, if there are any.
        """
        games = self.scored_games if self.ranked_column().name == "score" else self.played_games
        learners = {learner for _, learner in self.runs}
        return [game for game in games if learners.isdisjoint(self.games[game]["skipped"])] or games

    def ranked_column(self, game: str | None = None) -> Column:
        """Return the column that ranks the learners in one game, or across games."""
        by = self.rank_by
        if game is None:
            return col.column_of("score", by.window) if by.name in col.WELFARES else by
        if by != SCORE:
            return by
        if "scenario" in self.games[game]:
            return col.column_of(WELFARE.name, col.WHOLE)  # Its last fifth may hold no change.
        if not (values := self.reference_records[game]["welfare"]):
            return WELFARE
        # Where random play is dreadful, scores crowd at 1. The welfare has their order, and digits.
        random, optimum = values["random"]["value"], values["optimum"]["value"]
        is_crowded = optimum - random > 10 * abs(optimum) > 0
        return WELFARE if is_crowded or game not in self.scored_games else SCORE

    @cached_property
    def measured(self) -> list[Column]:
        """The columns that each run has a value in. Those of the whole run follow the others."""
        if self.on_tasks:
            splits = [self.rank_by.window] + ["transfer"] * (self.rank_by.window == "test")
            rewards = [Column("reward", f"{x}_reward", x, "z.4g") for x in splits]
            return [
                *itertools.chain(*zip(map(col.split_score, splits), rewards, strict=True)),
                STEPS,
            ]
        columns = [column for name in ("score", *self.metrics) for column in col.columns_of(name)]
        columns += [col.column_of("score", col.LAST)] * (self.rank_by.name == "welfare")
        return [*sorted(columns, key=lambda column: column.window == col.WHOLE), ROUNDS]

    def _value(self, run: Record, column: Column) -> float | None:
        if column == STEPS:
            untrained = [0 if self.learners[run["learner"]]["is_rule"] else None]
            return (run.get("training", {}).get("steps") or untrained)[-1]
        if self.on_tasks:
            return run["splits"].get(column.window, {}).get(column.name)
        if column == ROUNDS:
            return self._rounds_to_target(run)
        name = column.name
        if name == "score":
            name = "welfare" if column.window == col.LAST else "mean_welfare"
        value = run["metrics"][name][-1] if column.window == col.WHOLE else run["tail"][name]
        if column.is_gap and abs(value) <= self._rounding(run):
            return 0.0
        return self.score(run["game"], value) if column.name == "score" else value

    def _rounds_to_target(self, run: Record) -> float:
        if self.target is None:
            return np.nan
        level = self.target.in_game(self.reference_records[run["game"]]["gap_unit"])
        level += self._rounding(run)  # so that 0 can be met
        gaps = np.array(run["metrics"][self.target.metric])
        return float(stats.rounds_to_reach(np.array(run["rounds"]), gaps, level))

    def _rounding(self, run: Record) -> float:
        """Return the gap that is only rounding. A steep cost makes the gap unit too coarse."""
        unit = self.reference_records[run["game"]]["gap_unit"]
        size = abs(run["tail"]["mean_welfare"])
        return max(1e-9 * min(unit, size or unit), 1e-13 * size)

    def _may_rank(self, table: pd.DataFrame) -> pd.Series:
        """Say which rows may have a rank: on tasks, those that keep to the feedback and budget."""
        if not self.on_tasks:
            return table["runs"] > 0
        trains = [self.learners.get(name, {}).get("kind") == "trainer" for name in table["learner"]]
        return ~table["reads_game"] & ~(table["steps"].isna() & np.array(trains))

    def _frame(
        self, columns: list[str], rows_of: Callable[[Record], Iterable[Sequence[object]]]
    ) -> pd.DataFrame:
        """Return the `rows_of` every run, each after the game, learner and seed of its run."""
        runs = itertools.chain.from_iterable(self.runs.values())
        rows = [(x["game"], x["learner"], x["seed"], *row) for x in runs for row in rows_of(x)]
        return pd.DataFrame(rows, columns=[self.kind, "learner", "seed", *columns])

    def _row(
        self,
        runs: pd.DataFrame,
        columns: list[Column],
        average: Callable[[stats.Floats], stats.Estimate],
    ) -> Record:
        """Sum up one learner's `finals`: the `average` of each column, with its interval."""
        entry = self.learners[runs["learner"].iloc[0]]
        row = {"learner": entry["name"], "sees": entry["sees"], "runs": len(runs)}
        for column in columns:
            values, estimate = self._by_game(runs, column), np.full(3, np.nan)
            if column == STEPS:  # a limit that every run has kept to, and no estimate
                row["steps"] = values.max()
                continue
            if not np.isnan(values).any():
                estimate = np.array((stats.typical_rounds if column == ROUNDS else average)(values))
            estimate[1] = np.maximum(estimate[1], 0 if column.is_gap else -np.inf)
            row |= zip(with_ends(column.key), estimate.tolist(), strict=True)
            if column == ROUNDS:
                row["reached_target"] = np.isfinite(values).mean() if self.target else np.nan
        reads = any(entry["name"] in self.games[x].get("read_by", ()) for x in set(runs[self.kind]))
        return row | {"seconds": runs["seconds"].mean(), "reads_game": reads or entry["needs_game"]}

    def _by_game(self, runs: pd.DataFrame, column: Column) -> stats.Floats:
        """Return one column of a learner's `finals` as (games, seeds)."""
        return runs[column.key].to_numpy(float).reshape(runs[self.kind].nunique(), -1)

    @cached_property
    def _comparable(self) -> dict[str, pd.DataFrame]:
        """The `finals` of each learner of the ranking, with gaps in gap units."""
        finals = self.finals[self.finals[self.kind].isin(self.ranked_games)].copy()
        units = {game: record["gap_unit"] or 1.0 for game, record in self.reference_records.items()}
        for key in (column.key for column in self.measured if column.is_gap):
            finals[key] /= finals["game"].map(units)
        left_out = set(self.missing["learner"])
        left_out.update(*(self.games[game]["skipped"] for game in self.ranked_games))
        groups = finals.groupby("learner", sort=False)
        return {str(name): runs for name, runs in groups if name not in left_out}

    @cached_property
    def _ranked_values(self) -> dict[str, stats.Floats]:
        """What is ranked, (games, seeds), best learner first. More is better, and rounding ties."""
        by, learners = self.ranked_column(), self.ranking.get("learner", ())
        return {x: by.sign * self._by_game(self._comparable[x], by).round(12) for x in learners}


def _mean_of_one_game(values: stats.Floats) -> stats.Estimate:
    return stats.mean_across_seeds(values[0])


def _fill_in_old_entries(games: Iterable[Record], learners: Iterable[Record]) -> None:
    """Add the keys that earlier releases did not write, from what their entries do tell."""
    for game in games:
        game.setdefault("skipped", {})
        if "n_populations" not in game and "splits" not in game:
            source = game["source"]
            is_network = networks.is_spec(specs.parse(source)[0]) or "NetworkGame" in source
            game["n_populations"] = None if is_network or "n_pairs" in source else 1
    for learner in learners:
        rule = RULES.get(learner["source"].partition(":")[0])
        learner.setdefault("needs_game", rule is not None and rule.needs_game)
        learner.setdefault("is_rule", rule is not None)
