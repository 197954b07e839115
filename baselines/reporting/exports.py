"""Tables as Markdown, LaTeX and CSV, in which users' names stay text; and marl-eval's JSON."""

import html
import re
import unicodedata

import numpy as np
import pandas as pd

from mce_envs.baselines.experiments.folder import Record, file_name
from mce_envs.baselines.experiments.problems import even_rounds
from mce_envs.baselines.reporting.columns import Table
from mce_envs.baselines.reporting.results import Results

LATEX_PREAMBLE = r"% Needs \usepackage{booktabs,adjustbox}"
# pdfLaTeX knows Greek letters, as in "Ours (α=0.1)", only as mathematics.
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {c: f"$\\{name.title() if c.isupper() else name.lower()}$" for c, name in _GREEK.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
# An underscore between letters or digits never starts emphasis, so names stay easy to read.
_MARKDOWN = re.compile(r"[\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_TABLE = r"""\begin{{table}}
\centering
\caption{{{caption}}}
\label{{tab:{label}}}
\adjustbox{{max width=\linewidth}}{{%
\begin{{tabular}}{{{columns}}}
\toprule
{head}
\midrule
{body}
\bottomrule
\end{{tabular}}}}
\end{{table}}
"""
_FORMULA = r"^(\s*[=+\-@])"


def markdown(table: Table) -> str:
    """Return a heading, the table and its note."""
    header = list(map(str, table.columns))
    rules = ["--:" if column.format else ":--" for column in table.columns]
    rows = [[_markdown_text(cell) for cell in row] for row in table.text_rows(in_full=True)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rules, *rows))
    return f"## {_markdown_text(table.title)}\n\n{lines}\n\n{paragraph([table.caption])}"


def paragraph(sentences: list[str]) -> str:
    """Return sentences as a paragraph of Markdown."""
    # A name such as "1. Ours" or "- Ours" would start a list.
    return re.sub(r"^\s*(\d*)([-+.)])", r"\1\\\2", _markdown_text(" ".join(sentences))) + "\n"


def latex(table: Table) -> str:
    """Return a `table` environment, which needs the packages booktabs and adjustbox."""
    title, names = table.title.translate(_LATEX), [column.name for column in table.columns]
    is_number = [bool(column.format) for column in table.columns]
    rows = [names, [column.window for column in table.columns], *table.text_rows(in_full=True)]
    lines = [" & ".join(map(_latex_text, row, is_number)) + r" \\" for row in rows]
    return _LATEX_TABLE.format(
        caption=f"{title}. {_latex_text(table.caption, has_numbers=True)}",
        label=file_name(table.title),
        columns="".join("r" if one else "l" for one in is_number),
        head="\n".join(lines[:2]),
        body="\n".join(lines[2:]),
    )


def csv(frame: pd.DataFrame) -> str:
    """Return CSV text. A name that a spreadsheet would run as a formula gets an apostrophe."""
    texts = frame.filter(["game", "task", "learner", "sees"]).astype(str)
    names = {key: texts[key].str.replace(_FORMULA, r"'\1", regex=True) for key in texts}
    return str(frame.assign(**names).to_csv(index=False, lineterminator="\n"))


def _markdown_text(text: str) -> str:
    escaped = html.escape(_MARKDOWN.sub(r"\\\g<0>", text), quote=False)
    # Not every Markdown accepts a backslash before these, and all accept an entity.
    return escaped.replace("$", "&#36;").replace("~", "&#126;")


def _latex_text(text: str, has_numbers: bool) -> str:
    escaped = text.translate(_LATEX)
    return re.sub(r"(?<![a-z])-(?=\d)", "$-$", escaped) if has_numbers else escaped


def marl_eval(results: Results) -> Record:
    """Return environment -> game -> learner -> seed -> step -> metrics.

    marl-eval needs the same runs for everyone, so learners that lack some are left out, and so are
    tasks that the ranking leaves out. It takes steps to be evenly spaced.
    """
    games = results.ranked_games if results.on_tasks else results.played_games
    left_out = set(results.missing["learner"]).union(*(results.games[x]["skipped"] for x in games))
    # It refuses a comma in the name of an algorithm.
    game_keys, learner_keys = _keys(results.games), _keys(results.learners, comma=";")
    data: dict[str, Record] = {}
    for (game, learner), runs in results.runs.items():
        if learner not in left_out and game in games:
            by_seed = {f"seed_{run['seed']}": _marl_eval_run(results, run) for run in runs}
            data.setdefault(game_keys[game], {})[learner_keys[learner]] = by_seed
    return {"mce_envs": data}


def _marl_eval_run(results: Results, run: Record) -> Record:
    """Return a run's steps, and its final values. marl-eval's plots look for a "return"."""
    if results.on_tasks:
        final = {"score": run["splits"][results.rank_by.window]["score"]}
        steps = even_rounds(results.settings["budget"])[1::2]
        recorded, scores = (run.get("training", {}).get(key) for key in ("steps", "scores"))
        # What has no learning curve is level at its score.
        curves = {"score": np.interp(steps, recorded or [0], scores or [final["score"]])}
    else:
        # Only runs of 0.1, which have no evenly spaced rounds, are really interpolated.
        steps, even = even_rounds(results.settings["rounds"]), run.get("even", run)
        curves = {name: np.interp(steps, even["rounds"], x) for name, x in even["metrics"].items()}
        final = dict(run["tail"])
    for values in (curves, final):
        values["return"] = values["score" if results.on_tasks else "mean_welfare"]
        if "score" not in values and results.scored_games == results.played_games:
            values["score"] = results.score(run["game"], values["return"])
    return {
        f"step_{k + 1}": {"step_count": step} | {name: [x[k]] for name, x in curves.items()}
        for k, step in enumerate(steps)
    } | {"absolute_metrics": {name: [x] for name, x in final.items()}}


def _keys(entries: dict[str, Record], comma: str = ",") -> dict[str, str]:
    """Map names to lower case, with `comma` for a comma; to their ids where two then clash."""
    keys = {name: name.lower().replace(",", comma) for name in entries}
    taken = list(keys.values())
    return {
        name: entries[name]["id"] if taken.count(key) > 1 else key for name, key in keys.items()
    }
