"""Everything that is made from a results folder: the page, figures, tables and exports."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from mce_envs.atomic import write_bytes
from mce_envs.baselines.experiments.workers import count_jobs, with_joblib
from mce_envs.baselines.reporting import columns, exports, figures, findings, tables
from mce_envs.baselines.reporting.axes import Style, picture
from mce_envs.baselines.reporting.leaderboard import learning_curves
from mce_envs.baselines.reporting.results import PUBLISHED, Results
from mce_envs.baselines.reporting.sweeps import sweep_curves

Drawings = dict[str, Callable[[], Figure]]
"""What draws each figure, by the name of its file."""

_FIGURES_WORTH_WORKERS = 12


def write_report(results: Results, jobs: int = 1) -> Path:
    """Write report.html, the CSV files, tables, PDF figures and marl-eval's JSON into the folder.

    Return the path of report.html. `jobs` processes draw the figures.
    """
    if not isinstance(results, Results):
        raise TypeError(f"results must come from compare() or Results(), got {results!r:.60}")
    sentences, across = findings.findings(results), tables.across_games(results)
    by_game = {game: tables.of_game(results, game) for game in results.played_games}
    every = across + [table for own in by_game.values() for table in own]
    texts = {
        "results.csv": exports.csv(results.curves),
        "summary.csv": exports.csv(results.summary),
        "tables.md": "\n".join([exports.paragraph(sentences), *map(exports.markdown, every)]),
        "tables.tex": "\n".join([exports.LATEX_PREAMBLE, *map(exports.latex, every)]),
        "marl_eval.json": json.dumps(exports.marl_eval(results), allow_nan=False),
    }
    if results.on_tasks:
        texts["learning_curves.csv"] = exports.csv(results.learning_curves)
    for name, text in texts.items():
        # The byte-order mark is what makes a spreadsheet read other alphabets as UTF-8.
        marked = name.endswith(".csv") and not text.isascii()
        write_bytes(results.path / name, text.encode("utf-8-sig" if marked else "utf-8"))

    learners = dict.fromkeys([*results.learners, *results.standings["learner"]])
    styles = {learner: Style(number) for number, learner in enumerate(learners)}
    drawings, jobs = _drawings(results, styles), count_jobs(jobs)
    with with_joblib(jobs if len(drawings) >= _FIGURES_WORTH_WORKERS else 1) as execute:
        pictures = {x.name: x for x in execute([partial(picture, *x) for x in drawings.items()])}
    for name, drawn in pictures.items():
        write_bytes(results.path / "figures" / f"{name}.pdf", drawn.pdf)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"tables": tables, "columns": columns, "findings": findings}
    shown = {"results": results, "styles": styles, "pictures": pictures, "sentences": sentences}
    page = environment.get_template("report.html.jinja").render(
        shown, across=across, by_game=by_game
    )
    write_bytes(results.path / "report.html", page.encode())
    return results.path / "report.html"


def _drawings(results: Results, styles: figures.Styles) -> Drawings:
    drawings: Drawings = {}
    # If no run reached the target that is ranked, there is nothing to draw.
    if len(results.games) > 1 and not results.profiles.empty:
        by = results.ranked_column()
        drawings["ranking"] = partial(figures.ranking, results.ranking, by, styles)
        drawings["profiles"] = partial(figures.profiles, results.profiles, by, styles)
    for number, panel in enumerate(sweep_curves(results), 1):
        drawings[f"sweep-{number}"] = partial(figures.sweep, panel, styles)
    for game in results.played_games:
        own = _drawings_of_game(results, game, styles)
        drawings |= {f"{results.games[game]['id']}-{kind}": draw for kind, draw in own.items()}
    return drawings


def _drawings_of_game(results: Results, game: str, styles: figures.Styles) -> Drawings:
    frames = results.summary, results.curves, results.learning_curves
    summary, curves, training = (frame[frame[results.kind] == game] for frame in frames)
    if results.on_tasks:
        by_round = curves[curves["split"] == results.rank_by.window]
        scores = results.standings.query("task == @game").set_index("learner")[results.rank_by.key]
        if len(training):
            budget = results.settings["budget"]
            published = learning_curves().query(f"task == @game and budget == {budget}")
            published = published.assign(learner=published["learner"] + PUBLISHED)
            training = pd.concat([training, published[published["learner"].isin(scores.index)]])
        oracle = scores.filter(["oracle", "oracle" + PUBLISHED]).max()
        return {"curves": partial(figures.task_curves, by_round, training, oracle, styles)}
    entry, references = results.games[game], results.reference_records[game]
    runs = {learner: runs for (name, learner), runs in results.runs.items() if name == game}
    has_changes = bool(entry.get("scenario", {}).get("changes"))
    own = figures.GameFigures(runs, styles, summary, curves, references, results.gaps, has_changes)
    drawings: Drawings = {"convergence": own.convergence}
    if results.gaps:
        drawings["gaps"] = own.gaps_beside_welfare
    if network := references.get("network"):
        drawings["links"] = own.busiest_links
        if "ends" in network:
            drawings["map"] = own.maps
    elif "grid" in entry:
        drawings["crowd"] = partial(own.crowd, entry["grid"])
    elif entry["n_populations"] == 1:  # Otherwise an action's number has several meanings.
        drawings["loads"] = partial(own.strips, "counts", "share of players on each action")
    if all("centroids" in first for first, *_ in runs.values()):
        drawings["centroid"] = partial(
            own.strips, "centroids", "centroid: each action's share so far"
        )
    return drawings
