"""The sentences that open a report: what was played, and what was found."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from mce_envs import specs
from mce_envs.agents.mixtures import is_mixture
from mce_envs.baselines.reporting.columns import ROUNDS, WELFARE, columns_of
from mce_envs.baselines.reporting.results import Results, ranked
from mce_envs.baselines.reporting.tables import count, span
from mce_envs.registry import GAMES

_ONE_SEED = "One seed cannot tell a better learner from a lucky one, so there is no winner to name."
# For each gap: the share of the gap unit that it must end within, and what that means.
_EQUILIBRIA = {
    "pure_ne_gap": (0, "Played a pure Nash equilibrium in the last round"),
    "ne_gap": (0.01, "Reached a Nash equilibrium in frequencies (to 1% of the gap unit)"),
    "mce_gap": (0.01, "Reached a mean-centric equilibrium in frequencies (to 1% of the gap unit)"),
}
_NAMED = 4  # learners in one sentence
_CROWD = 0.9  # of the players, on one action


def findings(results: Results) -> list[str]:
    """Return a few sentences on the whole comparison."""
    if not results.runs:
        return ["No run has finished yet."]
    if results.on_tasks:
        games = [None] * (len(results.ranked_games) > 1) + results.played_games
        verdicts = dict.fromkeys(text for game in games for text in _verdicts(results, game))
        return [*verdicts, *_which_split(results), *results.notes()]
    if len(results.games) == 1:
        return game_findings(results, *results.games) + results.notes()
    sizes = [game["n_players"] for game in results.games.values()]
    players = f"{min(sizes):,} to " * (min(sizes) < max(sizes)) + count(max(sizes), "player")
    return [
        f"The {len(sizes)} games have {players}.",
        *_games_left_out(results),
        *_verdicts(results, None),
        *_equilibria(results, results.finals),
        *_worse_than_random_in_games(results),
        *results.notes(),
    ]


def game_findings(results: Results, game: str) -> list[str]:
    """Return a few sentences on one game."""
    if results.on_tasks:
        return [results.games[game]["summary"]]
    table = results.summary[results.summary["game"] == game]
    return [
        _description(results, game),
        _stakes(results, game),
        *_verdicts(results, game),
        *_equilibria(results, results.finals.query("game == @game")),
        *_worse_than_random(results, game, table),
        *_inertia(results, table),
    ]


def _description(results: Results, name: str) -> str:
    game, network = results.games[name], results.reference_records[name].get("network")
    players = count(game["n_players"], "player")
    if network:
        return (
            f"{name} is a road network of {count(len(network['init_node']), 'link')}, on which "
            f"{players} choose routes for {count(game['n_populations'], 'pair')} of origin and "
            "destination."
        )
    entry = GAMES.get(specs.parse(game["source"])[0])
    size = f"{name} has {players}, with {count(game['n_actions'], 'action')} each."
    return f"{size} {entry.summary}" if entry else size


def _verdicts(results: Results, game: str | None) -> Iterator[str]:
    """Say who does best in one game, or across games."""
    if len(results.settings["seeds"]) == 1:
        yield _ONE_SEED
        return
    table = results.standings.query(f"{results.kind} == @game") if game else results.ranking
    if table.empty:
        return
    by, first = results.ranked_column(game), table[table["rank"].isin([1])]
    if table["rank"].count() > 1 and np.isfinite(first[by.key]).any():
        verdict = "ranks first" if len(first) == 1 else "share the first rank"
        where = f" on {game}" * results.on_tasks if game else f" across {results.kind}s"
        yield f"{_names(first['learner'])} {verdict}{where} by {by}, at {span(first[by.key], by)}."
        own = table[table["learner"].isin(results.learners) & table["rank"].notna()]
        if len(own) and (best := own.iloc[0])["rank"] > 1:  # The leaderboard's rows lead.
            yield f"The highest here is {best['learner']}, at {by.text(best[by.key])}."
        if game is None and len(first) == 1:
            pair = results.improvement.iloc[0]
            yield (
                f"A run of {pair['learner']} beats a run of {pair['other']} on the same "
                f"{results.kind} with probability {pair['probability']:.2f}."
            )
    if results.target:
        yield _fastest(results, table)


def _which_split(results: Results) -> Iterator[str]:
    if results.rank_by.window == "validation":
        yield "These scores are for tuning. Score the setting that you choose with --split test."


def _equilibria(results: Results, finals: pd.DataFrame) -> Iterator[str]:
    """Say who reached each kind of equilibrium, and in how many of the runs in `finals`."""
    fixed = {
        game: record["gap_unit"]
        for game, record in results.reference_records.items()
        if not results.games[game].get("scenario", {}).get("changes")
    }
    finals = finals[finals["game"].isin(fixed)]
    for gap, (share, claim) in _EQUILIBRIA.items():
        if gap in results.gaps and len(finals):
            is_reached = finals[columns_of(gap)[-1].key] <= share * finals["game"].map(fixed)
            tally = is_reached.groupby(finals["learner"], sort=False).agg(["sum", "size"])
            listed = [
                f"{_names(rows.index)} in {reached:,} of {count(runs, 'run')}"
                for (reached, runs), rows in reversed([*tally.groupby(["sum", "size"])])
                if reached
            ]
            yield f"{claim}: {'; '.join(listed) or 'nobody'}."


def _games_left_out(results: Results) -> Iterator[str]:
    names = [name for name in results.played_games if name not in results.scored_games]
    if names and results.ranked_column().name == "score":
        yield (
            f"For lack of a score, the ranking leaves out {_names(names)}; one by "
            "dynamic_regret would not."
        )


def _stakes(results: Results, game: str) -> str:
    if scenario := results.games[game].get("scenario"):
        changes = f", under {' and '.join(scenario['changes'])}" * bool(scenario["changes"])
        return (
            f"It is a scenario of {count(scenario['levels'], 'level')}{changes}. All learners meet "
            "the same episodes. No one optimum holds for them, so there is no score."
        )
    if horizon := results.games[game].get("horizon"):
        steps = count(horizon, "step")
        return f"A round is one play of {steps}. No optimum is known, so there is no score."
    values = results.reference_records[game]["welfare"]
    random, optimum = (WELFARE.text(values[name]["value"]) for name in ("random", "optimum"))
    about = "about " * (values["random"]["status"] != "exact")
    best = "the optimum" if values["optimum"]["status"] == "exact" else "the best outcome found"
    text = f"Random play gives a welfare of {about}{random} per player, and {best} {optimum}."
    if game not in results.scored_games:
        text += " No known equilibrium is better than random play, so there is no score."
    return text


def _fastest(results: Results, table: pd.DataFrame) -> str:
    is_timed = np.isfinite(table[ROUNDS.key])
    if not is_timed.any():
        return f"No learner reaches the target {results.target} reliably."
    by_rounds, never = ranked(table, ROUNDS, is_timed), table["learner"][~is_timed]
    first = by_rounds[by_rounds["rank"].isin([1])]
    others = f"; {_do(never, 'miss', 'misses')} it too often to be timed" if len(never) else ""
    return (
        f"{_do(first['learner'], 'reach', 'reaches')} the target {results.target} "
        f"{'soonest, ' * (len(table) > len(first))}in round "
        f"{span(first[ROUNDS.key], ROUNDS)}{others}."
    )


def _below_random(results: Results, table: pd.DataFrame) -> pd.Series:
    """Return the learners of `table` whose whole interval lies below random play."""
    random = results.references.query("reference == 'random'").set_index("game")["welfare"]
    highest = table[f"{WELFARE.key}_high"].map(WELFARE.as_shown)
    below = highest < table["game"].map(random.map(WELFARE.as_shown))
    sources = table["learner"].map(lambda name: results.learners[name]["source"])
    return table["learner"][below & (sources != "random")]


def _worse_than_random(results: Results, game: str, table: pd.DataFrame) -> Iterator[str]:
    worse = list(_below_random(results, table))
    crowding = [name for name in worse if _largest_share(results, game, name) >= _CROWD]
    reason = ": in a round, nearly all players crowd onto the same action"
    for names, why in ((crowding, reason), ([one for one in worse if one not in crowding], "")):
        if names:
            yield f"{_do(names, 'do', 'does')} worse than random play{why}."
    values = results.reference_records[game]["welfare"]
    if worse and "pure" in values and values["pure"]["value"] < values["random"]["value"]:
        welfare = WELFARE.text(values["pure"]["value"])
        yield f"So does the pure equilibrium, at {welfare}: in this game selfish play is wasteful."


def _worse_than_random_in_games(results: Results) -> Iterator[str]:
    times = _below_random(results, results.summary).value_counts()
    if len(times):
        listed = _names(f"{name} in {count(games, 'game')}" for name, games in times.items())
        yield f"Worse than random play: {listed}. Each game's section says more."


def _largest_share(results: Results, game: str, learner: str) -> float:
    """Return the late mean share of the most chosen action; 0 where that means nothing."""
    if results.games[game]["n_populations"] != 1:
        return 0.0
    runs = results.runs[game, learner]
    late = np.array(runs[0]["rounds"]) > (1 - results.settings["tail"]) * results.settings["rounds"]
    counts = np.array([run["counts"] for run in runs])[:, late]
    return float(counts.max(axis=-1).mean() / results.games[game]["n_players"])


def _inertia(results: Results, table: pd.DataFrame) -> Iterator[str]:
    """Say why ECFP does better with inertia than without, if the table shows that it does."""
    with_inertia, without = [], []
    for row in table.sort_values(WELFARE.key, ascending=False).to_dict("records"):
        source = results.learners[row["learner"]]["source"]
        name, options = ("", {}) if is_mixture(source) else specs.parse(source)
        if name == "ecfp" and options.get("willingness", 1) < 1:
            with_inertia.append(row | options)
        elif name == "ecfp" and not options:
            without.append(row)
    if with_inertia and without and with_inertia[0]["score"] > without[0]["score"] + 0.1:
        slow, plain = with_inertia[0], without[0]
        yield (
            f"Under {plain['learner']}, players who are alike see the same centroid, so they all "
            f"switch to the same best reply at once. {slow['learner']} adds inertia: a player "
            f"replies only with probability {slow['willingness']:g} in a round, so few move "
            f"together, and {WELFARE} rises from {WELFARE.text(plain[WELFARE.key])} to "
            f"{WELFARE.text(slow[WELFARE.key])}."
        )


def _names(names: Iterable[str]) -> str:
    *rest, last = listed = list(names)
    if len(listed) > _NAMED:
        rest, last = listed[: _NAMED - 1], f"{len(listed) - _NAMED + 1} others"
    return f"{', '.join(rest)} and {last}" if rest else last


def _do(names: Collection[str], plural: str, singular: str) -> str:
    """Return `names` as the subject of a verb."""
    return f"{_names(names)} {singular if len(names) == 1 else plural}"
