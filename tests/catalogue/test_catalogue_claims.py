"""What each named game claims to meet, against its enumerated payoffs and against the docs."""

import inspect
import itertools
from pathlib import Path

import numpy as np
import pytest
from named_games import MARKOV, REPEATED

from mce_envs import games
from mce_envs.registry import Assumptions, Entry

ROOT = Path(__file__).parents[2]
SMALLER = {
    "beach": {"n_sections": 3},
    "gaussian_squeeze": {"n_actions": 3},
    "parallel_roads": {"n_roads": 3},
}
VARIANTS = [(name, {}) for name in REPEATED] + [
    ("beach", {"reward": "share"}),
    ("random_decomposable", {"preference_scale": 0}),
]


def indicators(keys):
    columns = {key: column for column, key in enumerate(dict.fromkeys(keys))}
    return np.eye(len(columns))[[columns[key] for key in keys]]


def is_a_sum(values, *parts):
    """Say whether `values` is a sum of one free function of each part's keys."""
    design = np.hstack([indicators(keys) for keys in parts])
    fit = design @ np.linalg.lstsq(design, values, rcond=None)[0]
    return np.abs(fit - values).max() < 1e-9


def enumerated_assumptions(game):
    """Fit every form to all payoffs. A term that ignores one's own action changes no gain."""
    n = game.n_players
    joint = list(itertools.product(range(game.n_actions), repeat=n))
    payoffs = game.payoffs(joint).ravel()
    cells = list(itertools.product(joint, range(n)))
    private = [(i, y[i]) for y, i in cells]
    shared = [tuple(sorted(y)) for y, _ in cells]
    of_others = [(i, y[:i] + y[i + 1 :]) for y, i in cells]

    def answer(*form):
        if is_a_sum(payoffs, *form):
            return "yes"
        return "same gains" if is_a_sum(payoffs, of_others, *form) else "no"

    return Assumptions(
        "yes" if game.n_populations == 1 else "no",
        answer(private, shared),
        answer(shared),
        "yes" if is_a_sum(payoffs, of_others, [y for y, _ in cells]) else "no",
    )


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_claims_hold_by_enumeration(name, options):
    entry, small = REPEATED[name], {"n_players": 4, **SMALLER.get(name, {}), **options}
    assert entry.assumptions(**options) == enumerated_assumptions(entry.make(**small))


def test_the_enumeration_can_say_no():
    pennies = np.array([[1, -1], [-1, 1]])
    found = enumerated_assumptions(games.NormalFormGame([pennies, -pennies]))
    assert found == ("yes", "no", "no", "no")


def test_two_populations_meet_none_of_the_three():
    def two_towns():
        costs = [[0, 1], [1, 2], [0, 3]]
        return games.CongestionGame(costs, [[[0], [1]], [[1], [2]]], n_players=[2, 2])

    assert Entry(two_towns).assumptions() == ("no", "no", "no", "yes")
    assert enumerated_assumptions(two_towns()) == ("no", "no", "no", "yes")


def test_nothing_is_claimed_of_a_table_of_payoffs():
    with pytest.raises(TypeError, match="neither a congestion game nor a decomposable game"):
        Entry(lambda: games.NormalFormGame(np.zeros((2, 2, 2)))).assumptions()


@pytest.mark.parametrize(("name", "options"), VARIANTS + [(x, {}) for x in MARKOV], ids=str)
def test_the_docs_make_the_same_claims(name, options):
    entry, docs = (REPEATED | MARKOV)[name], ROOT / "docs" / "games"
    text = name + "".join(f":{key}={value}" for key, value in options.items())
    row = f"| `{entry.id}` | {' | '.join(entry.assumptions(**options))} |"
    page = f"{name.replace('_', '-')}.md"
    assert f"| [`{text}`]({page}) {row}" in (docs / "index.md").read_text("utf-8")
    assert f"| `{text}` {row}" in (docs / page).read_text("utf-8")


def test_every_game_of_the_catalogue_is_listed_and_exported():
    exported = inspect.getmembers(games, inspect.isfunction)
    names = {name for name, make in exported if make.__module__ == games.catalogue.__name__}
    assert names == set(REPEATED)
    assert all(getattr(games, name) is entry.make for name, entry in REPEATED.items())
