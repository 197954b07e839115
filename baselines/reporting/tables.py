"""Which tables a comparison has, and what their notes say. Others lay them out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.references import Reference, anarchy_from
from mce_envs.baselines.reporting import columns as col
from mce_envs.baselines.reporting.columns import LEARNER, NOTHING, Column, Table
from mce_envs.baselines.reporting.results import Results

REFERENCE_NAMES = {
    "random": "random play",
    "mixed": "symmetric mixed equilibrium",
    "pure": "pure equilibrium",
    "worst_pure": "worst pure equilibrium",
    "optimum": "optimum",
    "optimum_bound": "upper bound on the optimum",
}
_SCORES = {
    "gap": "0 is uniform play, and 1 a Nash equilibrium",
    "game": "0 is random play, and 1 the optimum",
    "regret": "0 is uniform play, and 1 an equilibrium",
    "welfare": "0 is the drivers left alone, and 1 the optimum",
}


def across_games(results: Results) -> list[Table]:
    """Return the tables that sum up several games or tasks."""
    if len(results.games) == 1 or not results.runs:
        return []
    return ([_overview(results)] if results.on_tasks else []) + _ranking(results)


def of_game(results: Results, game: str) -> list[Table]:
    """Return the ranking of one game or task, in its own units, and then its other tables."""
    rows, details = results.standings.query(f"{results.kind} == @game"), []
    if values := results.reference_records.get(game, {}).get("welfare"):
        listed = ", ".join(
            f"{REFERENCE_NAMES[name]} {col.WELFARE.text(one['value'])} ({one['status']})"
            for name, one in values.items()
        )
        details.append(f"Welfare of {listed}.")
        references = {name: Reference(*map(x.get, Reference._fields)) for name, x in values.items()}
        if anarchy := anarchy_from(references):
            bound = "" if anarchy.status == "exact" else "at least "
            details.append(f"Price of anarchy: {bound}{anarchy.value:.4g} ({anarchy.status}).")
    if results.on_tasks:
        feedback = f"at most {results.games[game]['feedback']}"
        rows = rows.assign(sees=rows["reads_game"].map({True: "anything", False: feedback}))
    others = [_groups(results, game), _travel_times(results, game)]
    return [_ranked_table(results, game, rows, details), *(table for table in others if table.rows)]


def count(how_many: int, noun: str) -> str:
    """Return "1 game" or "2,000 games"."""
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def _ranking(results: Results) -> list[Table]:
    if results.ranking.empty:
        return []
    details = []
    if results.gaps:
        details.append("Gaps are in each game's gap unit: the mean pure_ne_gap of random play.")
    if results.on_tasks:
        details.append(f"The tasks are {', '.join(results.ranked_games)}.")
    return [_ranked_table(results, None, results.ranking, details)]


def _ranked_table(
    results: Results, game: str | None, rows: pd.DataFrame, details: list[str]
) -> Table:
    """Return the table of one game, or across games, with the columns that `rows` have values in.

    What is ranked comes first, then the gaps, since a terminal shows only the first few columns.
    """
    by, filled = results.ranked_column(game), [*rows.dropna(axis=1, how="all"), "steps"]
    columns = [
        x for x in (*results.measured, col.SECONDS) if x.key in filled and x.name != "welfare"
    ]
    first = [x for x in columns if x.window != col.WHOLE and (x.is_gap or x == col.ROUNDS)]
    first += [x for x in columns if results.on_tasks and (x.window == by.window or x == col.STEPS)]
    columns = [col.RANK, LEARNER, *dict.fromkeys([by, *first, *columns]), col.SEES]
    rows = rows.assign(sees=rows["sees"] + ["; reads the game" * x for x in rows["reads_game"]])
    title = game or f"Ranking across {count(len(results.ranked_games), results.kind)}"
    note = f"{'Means' if game else 'Interquartile means'} of {_seeds(results, rows, game)}"
    if by.name == "score" and (game or not results.on_tasks):
        note += f" Score: {_SCORES[results.games.get(game or '', {}).get('score', 'game')]}."
    text = " ".join([*_how_measured(results, game, rows), *details])
    return Table(title, columns, rows.to_dict("records"), note, by, n_labels=2, details=text)


def _overview(results: Results) -> Table:
    """Return each learner's score on each task; the comparison's own learners come first."""
    by, standings = results.rank_by, results.standings
    rows: dict[str, Record] = {name: {} for name in results.learners}
    for one in standings.to_dict("records"):
        row = rows.setdefault(one["learner"], {})
        row["learner"] = one["learner"]
        row["sees"] = "the game, unranked" if one["reads_game"] else "each task's feedback"
        row |= zip(col.with_ends(one["task"]), map(one.get, col.with_ends(by.key)), strict=True)
    columns = [LEARNER, *(by._replace(name=x, key=x) for x in results.played_games), col.SEES]
    note = f"Means of {_seeds(results, standings, 'each task')} {NOTHING}: no row there."
    played = [row for row in rows.values() if row]
    return Table(
        f"Scores on {by.window}", columns, played, note, details=" ".join(_steps(standings))
    )


def _groups(results: Results, game: str) -> Table:
    """Return the payoff of each group of the mixed populations in one game."""
    payoff = Column("mean_payoff", "mean_payoff", col.WHOLE, "z.5g")
    columns = [*col.text_columns("learner", "group"), Column("players", "players", "", ","), payoff]
    note = (
        "Each group's payoff per player and round, tolls included. The groups are spread evenly "
        "over the players, unless they list their seats."
    )
    rows = results.groups.query("game == @game").to_dict("records")
    return Table(f"Groups of the mixed populations on {game}", columns, rows, note, payoff, 2)


def _travel_times(results: Results, task: str) -> Table:
    """Return what a fleet does to its own travel time and to the others'."""
    runs = results.travel_times.query(f"{results.kind} == @task")
    runs = runs[runs["split"] == results.rank_by.window]
    means = runs.groupby(["learner", "who"], sort=False)[["before", "after"]].mean().reset_index()
    columns = col.text_columns("learner", "who") + [
        Column(x, x, "", ".3f") for x in means.columns[2:]
    ]
    note = "Before: the settled drivers keep all seats. After: agents take theirs."
    return Table(f"Travel times on {task}", columns, means.to_dict("records"), note, n_labels=2)


def span(values: pd.Series, column: Column) -> str:
    """Return the range of the finite `values`, such as "0.95" or "0.93 to 0.95"."""
    values = values[np.isfinite(values)]
    return " to ".join(dict.fromkeys(map(column.text, (values.min(), values.max()))))


def _seeds(results: Results, rows: pd.DataFrame, game: str | None) -> str:
    """Say how many seeds are behind `rows`, which are of one game or across games."""
    seeds = rows["runs"] // (1 if game else len(results.ranked_games))
    of_all = "" if game else f" on all {results.kind}s"
    if seeds.max() == 1:
        return f"1 seed{of_all}, so there are no intervals, and the order may be luck."
    return f"{span(seeds, col.RANK)} seeds{of_all}, with 95% intervals."


def _steps(rows: pd.DataFrame) -> Iterator[str]:
    """Say how long the trainers among `rows` have trained."""
    if "steps" in rows and (rows["steps"] > 0).any():
        steps = span(rows["steps"][rows["steps"] > 0], col.STEPS)
        yield f"The package counted {steps} agent-steps in a training."


def _how_measured(results: Results, game: str | None, rows: pd.DataFrame) -> Iterator[str]:
    """Say what the ranks and rounds of `rows` mean, in one game or across games."""
    if "rounds" in results.settings:
        yield f"A run has {count(results.settings['rounds'], 'round')}."
    else:
        yield "The intervals hold the task's levels fixed."
    yield (
        "Rank: 1 plus the number of rows that are clearly better by "
        f"{results.ranked_column(game)}, and never better than the rank above."
    )
    yield from _steps(rows)
    if target := results.target:
        level = f"{target.level:g} " + ("gap units" if target.relative else "in the game's units")
        if target.relative and game:
            level += f" ({target.in_game(results.reference_records[game]['gap_unit']):.3g})"
        yield (
            f"Rounds: the median from which the curve of {target.metric} stays within {level}; "
            f"{NOTHING} if fewer than half get there."
        )
        if not game:
            yield "They are the interquartile mean of the games' own medians."
