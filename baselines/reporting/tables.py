"""Which tables a comparison has, and what their notes say. Others lay them out."""

import pandas as pd

from mce_envs.baselines.references import Reference, anarchy_from
from mce_envs.baselines.reporting import columns as col
from mce_envs.baselines.reporting.columns import LEARNER, NOTHING, Column, Table
from mce_envs.baselines.reporting.results import Results
from mce_envs.tasks import BUDGET

REFERENCE_NAMES = {
    "random": "random play",
    "mixed": "symmetric mixed equilibrium",
    "pure": "pure equilibrium",
    "worst_pure": "worst pure equilibrium",
    "optimum": "optimum",
    "optimum_bound": "upper bound on the optimum",
}
_SCORES = {
    "game": "mean_welfare scaled to 0 for random play and 1 for the optimum",
    "regret": "0 for uniform play, and 1 for a pure equilibrium in every round",
    "welfare": "0 for the drivers left alone, and 1 for the optimum in every round",
}


def across_games(results: Results) -> list[Table]:
    """Return the tables that sum up several games or tasks."""
    if len(results.games) == 1 or not results.runs:
        return []
    return [_overview(results)] if results.on_tasks else _ranking(results)


def of_game(results: Results, game: str) -> list[Table]:
    """Return the ranking of one game or task, in its own units, and then its other tables."""
    by, rows = results.ranked_column(game), results.standings.query(f"{results.kind} == @game")
    note = ["Means across seeds.", _how_measured(results, game)]
    if values := results.reference_records.get(game, {}).get("welfare"):
        listed = ", ".join(
            f"{REFERENCE_NAMES[name]} {col.WELFARE.text(one['value'])} ({one['status']})"
            for name, one in values.items()
        )
        note.append(f"Welfare of {listed}.")
        references = {name: Reference(*map(x.get, Reference._fields)) for name, x in values.items()}
        if anarchy := anarchy_from(references):
            bound = "" if anarchy.status == "exact" else "at least "
            note.append(f"Price of anarchy: {bound}{anarchy.value:.4g} ({anarchy.status}).")
    if results.on_tasks:
        feedback = f"at most {results.games[game]['feedback']}"
        rows = rows.assign(sees=rows["reads_game"].map({True: "anything", False: feedback}))
    others = [_groups(results, game), _travel_times(results, game)]
    return [_ranked_table(results, game, rows, by, " ".join(note)), *(x for x in others if x.rows)]


def count(how_many: int, noun: str) -> str:
    """Return "1 game" or "2,000 games"."""
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def _ranking(results: Results) -> list[Table]:
    if results.ranking.empty:
        return []
    note = (
        f"Interquartile means over all games and seeds. {_how_measured(results, None)} "
        "Gaps are in each game's gap unit: the mean pure_ne_gap of random play."
    )
    title = f"Ranking across {count(len(results.ranked_games), results.kind)}"
    return [_ranked_table(results, title, results.ranking, results.ranked_column(), note)]


def _ranked_table(
    results: Results, title: str, frame: pd.DataFrame, by: Column, note: str
) -> Table:
    """Return the columns that `frame` has values in: what is ranked, welfare, speed, the rest."""
    first = [by.name, "score", "mean_welfare", "rounds", "seconds"]
    order = list(dict.fromkeys(first + results.metrics))
    columns = [
        column
        for column in sorted([*results.measured, col.SECONDS], key=lambda x: order.index(x.name))
        if column == by
        or (column.name != "welfare" and column.key in frame.dropna(axis=1, how="all"))
    ]
    frame = frame.assign(sees=frame["sees"] + ["; reads the game" * x for x in frame["reads_game"]])
    return Table(
        title, [col.RANK, LEARNER, col.SEES, *columns], frame.to_dict("records"), note, by, 2
    )


def _overview(results: Results) -> Table:
    """Return each learner's score on each task; the comparison's own learners come first."""
    by, rows = results.rank_by, {name: {"learner": name} for name in results.learners}
    for one in results.standings.to_dict("records"):
        row = rows.setdefault(one["learner"], {"learner": one["learner"]})
        row["sees"] = "the game, unranked" if one["reads_game"] else "each task's feedback"
        row |= zip(col.with_ends(one["task"]), map(one.get, col.with_ends(by.key)), strict=True)
    columns = [by._replace(name=task, key=task) for task in results.played_games]
    note = f"Means across seeds. {NOTHING}: skipped, or not among the leaderboard's main rows."
    played = [row for row in rows.values() if "sees" in row]
    return Table("Test scores", [LEARNER, col.SEES, *columns], played, note)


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
    runs = results.travel_times.query(f"{results.kind} == @task and split != 'transfer'")
    means = runs.groupby(["learner", "who"], sort=False)[["before", "after"]].mean().reset_index()
    columns = col.text_columns("learner", "who") + [
        Column(x, x, "", ".3f") for x in means.columns[2:]
    ]
    note = "Means on test. Before: the settled drivers keep all seats. After: agents take theirs."
    return Table(f"Travel times on {task}", columns, means.to_dict("records"), note, n_labels=2)


def _how_measured(results: Results, game: str | None) -> str:
    """Say what the intervals, ranks, scores and rounds mean, in one game or across games."""
    settings, target, by = results.settings, results.target, results.ranked_column(game)
    seeds, text = len(settings["seeds"]), ""
    if "rounds" in settings:
        text += f"{count(settings['rounds'], 'round')}, "
    if seeds == 1:
        text += f"1 seed, so there are no intervals, and the order by {by} may be luck."
    else:
        text += (
            f"{seeds:,} seeds, with 95% intervals. Rank: 1 plus the number of rows that are "
            f"clearly better by {by}, and never better than the rank above."
        )
    if game is None or game in results.scored_games:
        text += f" Score: {_SCORES[results.games.get(game or '', {}).get('score', 'game')]}."
    if len(results.learning_curves):
        other = f", where the leaderboard's had {BUDGET:,}" * (settings["budget"] != BUDGET)
        text += f" Trainers had {settings['budget']:,} agent-steps on train{other}."
    if target:
        level = f"{target.level:g} " + ("gap units" if target.relative else "in the game's units")
        if target.relative and game:
            level += f" ({target.in_game(results.reference_records[game]['gap_unit']):.3g})"
        text += (
            f" Rounds: the median from which the curve of {target.metric} stays within {level}; "
            f"{NOTHING} if fewer than half get there."
        )
        text += "" if game else " They are the interquartile mean of the games' own medians."
    return text
