"""The tables and the figure of docs/leaderboard.md, all computed from the shipped data."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import mce_envs
from mce_envs import tasks
from mce_envs.baselines import Results, leaderboard, stats
from mce_envs.baselines.reporting.leaderboard import learning_curves

PAGE = Path(__file__).parents[2] / "docs" / "leaderboard.md"
FIGURE = PAGE.parent / "images" / "leaderboard.png"
ROADS = ("settle", "incidents", "noisy", "bandit")  # They share their levels.
TABLES = {
    "roads": ROADS,
    "other-games": ("centroid", "city", "fleet", "tolls"),
    "markov": ("rides", "evacuation"),
}
PAPERS = ("fp", "ecfp", "ecfp tuned", "jsfp", "jsfp tuned")
BEST_RULE = "best rule"
REFERENCES = ("learned", "even split", "blind", "marginal tuned")


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the task's `name`, and a `label` such as "ppo, 1M"."""
    budgets = rows["budget"].map(lambda x: "" if np.isnan(x) else f", {millions(x)}")
    return rows.assign(name=rows["task"].str.partition("-")[0], label=rows["learner"] + budgets)


def millions(steps: float) -> str:
    return f"{steps / 1e6:.3g}M"


def with_best_rule(rows: pd.DataFrame) -> pd.DataFrame:
    """Add a copy of each task's ranked rule with the best score on "validation"."""
    rules = rows[rows["learner"].str.endswith(" tuned") & ~rows["reads_game"]]
    best = rules.loc[rules.groupby("task")["validation"].idxmax(), ["task", "learner"]]
    return pd.concat([rows, rules.merge(best).assign(label=BEST_RULE)], ignore_index=True)


def markdown(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = header, [":--", *["--:"] * (len(header) - 1)], *body
    return "\n".join(f"|{'|'.join(cells)}|" for cells in lines)


def number(value: float, digits: int = 2) -> str:
    return "" if np.isnan(value) else f"{value:z.{digits if value > -10 else 0}f}"


class Tables:
    """The page's tables, from one row per task and label."""

    def __init__(self) -> None:
        self.rows = with_best_rule(labelled(leaderboard()))
        self.names = list(self.rows["name"].unique())
        self.trainers = self.rows.dropna(subset="budget").sort_values("budget", kind="stable")
        main = ["oracle", BEST_RULE, *self.trainers["label"].unique(), *REFERENCES]
        self.main = [label for label in main if label in self.rows["label"].to_numpy()]
        self._cells = {(row.label, row.name): row for row in self.rows.itertuples()}

    def all(self) -> dict[str, str]:
        """Return each table by the name of its place in the page."""
        return {
            "headroom": self.headroom(),
            **{place: self.grid(self.main, names, self.score) for place, names in TABLES.items()},
            "families": self.families(),
            "transfer": self.grid(self.main, self.names, lambda row: number(row.transfer)),
            "rules": self.rules(),
            "effort": self.effort(),
        }

    def grid(self, labels: Iterable[str], names: Sequence[str], text: Callable[..., str]) -> str:
        """Return a table of the `text` of each row, without empty lines and columns."""
        cells = {key: text(row) for key, row in self._cells.items() if key[0] in labels}
        names = [name for name in names if any((label, name) in cells for label in labels)]
        body = [[label, *(cells.get((label, name), "") for name in names)] for label in labels]
        return markdown(["", *names], (line for line in body if any(line[1:])))

    def score(self, row: pd.Series) -> str:
        """Return a score with its margin and its mean reward; in bold, the best of its budget."""
        text = f"{number(row.test, 3)}±{row.test_high - row.test:.3f}"
        rivals = self.trainers.query("task == @row.task and budget == @row.budget")
        text = f"**{text}**" if row.test == rivals["test"].max() else text
        return f"{text} ({row.test_reward:.3g})" if np.isfinite(row.test_reward) else text

    def headroom(self) -> str:
        """Return each task's highest rule and trainers, and what separates them from the oracle."""
        budgets, body = self.trainers["budget"].unique(), []
        for name, rows in self.rows.groupby("name", sort=False):
            groups = [rows["label"] == BEST_RULE, *(rows["budget"] == x for x in budgets)]
            best = [rows[group].nlargest(1, "test") for group in groups]
            cells = [
                "".join(
                    f"{x.learner.removesuffix(' tuned')} {x.test:.2f}" for x in top.itertuples()
                )
                for top in best
            ]
            oracle, highest = self._cells["oracle", name].test, pd.concat(best)["test"].max()
            body.append([name, *cells, number(oracle), number(oracle - highest)])
        header = ["task", BEST_RULE, *(f"best at {millions(x)}" for x in budgets)]
        return markdown([*header, "oracle", "headroom"], body)

    def families(self) -> str:
        """Return means in which the tasks on roads count as one, with intervals across seeds."""
        runs = with_best_rule(labelled(leaderboard(seeds=True)))
        scores = runs.pivot_table("test", ["label", "seed"], "name")
        scores["roads"] = scores[list(ROADS)].mean(axis=1, skipna=False)
        repeated = ["roads", "centroid", "city", "fleet"]
        columns = {"roads": ["roads"], "repeated games": repeated}
        columns["all families"] = [*repeated, *TABLES["markov"]]

        def cell(label: str, families: list[str]) -> str:
            by_seed = scores.loc[label].reindex(columns=families).dropna().mean(axis=1)
            if by_seed.empty:
                return ""
            mean, _, high = stats.mean_across_seeds(by_seed.to_numpy())
            return f"{number(mean, 3)}±{high - mean:.3f}"

        body = [[label, *(cell(label, x) for x in columns.values())] for label in self.main]
        return markdown(["", *columns], (line for line in body if any(line[1:])))

    def rules(self) -> str:
        """Return the ranked rules' scores with their defaults, and tuned."""
        tuned = self.rows[self.rows["label"].str.endswith(" tuned") & ~self.rows["reads_game"]]
        order = tuned.groupby("label")["test"].max().sort_values(ascending=False).index

        def both(row: pd.Series) -> str:
            return f"{number(row.test)}→{number(self._cells[f'{row.label} tuned', row.name].test)}"

        return self.grid(list(order.str.removesuffix(" tuned")), self.names, both)

    def effort(self) -> str:
        """Return how many settings, seeds and steps stand behind each kind of row."""

        def span(values: pd.Series, text: Callable[[float], str] = "{:.0f}".format) -> str:
            return " to ".join(dict.fromkeys(map(text, (values.min(), values.max()))))

        def line(title: str, rows: pd.DataFrame) -> list[str]:
            steps = span(rows["steps"], millions) if rows["steps"].any() else "0"
            return [title, span(rows["tried"].fillna(1)), span(rows["runs"]), steps]

        body = [line("tuned rules", self.rows[self.rows["label"].str.endswith(" tuned")])]
        for budget, rows in self.trainers.groupby("budget"):
            body.append(line(f"every trainer at {millions(budget)}", rows))
        references = (x for x in ("learned", "blind") if x in self.main)
        body += [line(x, self.rows[self.rows["label"] == x]) for x in references]
        return markdown(["", "settings tried on each task", "seeds", "agent-steps counted"], body)

    def papers(self) -> str:
        """Return the papers' rules, with the gaps of their frequencies; this plays them again."""

        def cells(row: pd.Series) -> list[str]:
            task, gaps = tasks.get(row.task), ["ne_gap", "mce_gap"]
            scenario = task.scenario("test")
            levels = range(len(scenario.levels))
            options = {"n_games": len(levels), "level": levels, "metrics": gaps, "at": []}
            ends = mce_envs.play(scenario, row.spec, task.rounds, **options).metrics
            return [number(row.test), *(f"{ends[gap][:, -1].mean():.3f}" for gap in gaps)]

        names = "settle", "centroid"
        body = [
            [label, *(x for name in names for x in self._or_blank(cells, label, name))]
            for label in (*PAPERS, "random")
        ]
        return markdown(["", *(x for name in names for x in (name, "ne_gap", "mce_gap"))], body)

    def _or_blank(self, cells: Callable[..., list[str]], label: str, name: str) -> list[str]:
        return cells(self._cells[label, name]) if (label, name) in self._cells else [""] * 3


def draw(rows: pd.DataFrame) -> None:
    """Save each task's mean learning curves, with the best rule and the oracle as lines."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    curves = labelled(learning_curves()).dropna(subset="budget")
    colours = {name: f"C{k}" for k, name in enumerate(curves["learner"].unique())}
    figure, legend = Figure(figsize=(12, 5.6), layout="constrained"), {}
    panels = figure.subplots(2, 5, sharex=True, sharey=True).flat
    for axes, (name, own) in zip(panels, rows.groupby("name", sort=False), strict=False):
        for label, style in (("oracle", "-"), (BEST_RULE, "--")):
            for score in own.loc[own["label"] == label, "test"]:
                legend[label] = axes.axhline(score, color="black", linestyle=style, linewidth=1)
        for label, points in curves[curves["name"] == name].groupby("label", sort=False):
            row, mean = own[own["label"] == label].iloc[0], points.groupby("steps")["score"].mean()
            style = "-" if points["scored_on"].iloc[0] == "validation" else ":"
            colour = colours[row["learner"]]
            (legend[row["learner"]],) = axes.plot(mean, style, color=colour, linewidth=1.3)
            axes.plot(row["steps"], row["test"], "o", color=colour, markersize=4.5)
        axes.set(title=name, xscale="log", ylim=(-0.05, 1.03))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda steps, _: millions(steps)))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#ececec")
    figure.supxlabel("agent-steps of training")
    figure.supylabel("score")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=10, frameon=False)
    figure.savefig(FIGURE, dpi=110)


def fill(tables: dict[str, str]) -> None:
    """Put each table under the comment with its name."""
    text = PAGE.read_text(encoding="utf-8")
    for place, table in tables.items():
        text = re.sub(rf"(<!--{place}-->\n\n)(\|.*\n)*", rf"\g<1>{table}\n", text)
    PAGE.write_text(text, encoding="utf-8")


def fixed_games(folder: Path) -> str:
    """Return the ranking of a comparison on games, in three columns."""
    pairs = [[x.learner, f"{x.score:z.3f}"] for x in Results(folder).ranking.itertuples()]
    height = -(-len(pairs) // 3)
    body = ([x for pair in pairs[line::height] for x in pair] for line in range(height))
    return markdown(["learner", "score"] * 3, body)


def publish(core: Path) -> None:
    """Rewrite the tables and the figure; that of the fixed games only if `core` has been played."""
    tables = Tables()
    fill(tables.all() | {"papers": tables.papers()})
    if core.exists():
        fill({"core": fixed_games(core)})
    draw(tables.rows)
