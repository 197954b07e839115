"""Scenarios in a comparison: written as data, and told apart from fixed games."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mce_envs import specs, tasks
from mce_envs.changes import Change, Closure, Drift, Event, Incidents
from mce_envs.games import Game
from mce_envs.registry import GAMES, make_game
from mce_envs.scenario import Scenario, as_scenario

_CHANGES = {"closure": Closure, "event": Event, "incidents": Incidents, "drift": Drift}


@dataclass(frozen=True)
class ScenarioSpec:
    """A scenario whose games are still spec strings, so that it is cheap to make and compare."""

    title: str  # of its levels
    levels: list[str]
    changes: Sequence[Change]

    def __str__(self) -> str:
        return " + ".join([self.title, *(type(change).__name__ for change in self.changes)])

    def build(self) -> Scenario:
        return Scenario([make_game(level) for level in self.levels], self.changes)


def make_change(given: str | Mapping[str, Any] | Change) -> Change:
    """Return the change of a spec string, or of a table that names it under "change".

    >>> make_change("drift:scale=0.1") == make_change({"change": "drift", "scale": 0.1})
    True
    """
    if isinstance(given, Change):
        return given
    table = {"change": given} if isinstance(given, str) else given
    if not isinstance(table, Mapping) or not isinstance(table.get("change"), str):
        raise ValueError(
            'each of changes must look like "drift:scale=0.1" or {change = "drift", scale = 0.1}, '
            f"got {given!r:.60}"
        )
    name, options = specs.parse(table["change"])
    options |= {key: value for key, value in table.items() if key != "change"}
    change = specs.instantiate(name, specs.find("change", name, _CHANGES), options)
    if not isinstance(change, Change):
        raise TypeError(f"{name} must make a Change, got {change!r:.60}")
    return change


def make_entry(source: object) -> Game | Scenario:
    """Return what an item of `games` stands for. A scenario in which nothing varies is a game."""
    is_task = isinstance(source, str) and source in {*tasks.NAMES} - {*GAMES}
    if is_task and not Path(str(source)).exists():
        raise ValueError(f"{source} is a task: give it as --task, or in tasks=")
    game = source.build() if isinstance(source, ScenarioSpec) else make_game(source)
    scenario = as_scenario(game)
    return scenario if scenario.varies else scenario.levels[0]
