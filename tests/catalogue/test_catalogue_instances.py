"""Default instances, sizes and parameters of the named games."""

import inspect
import pickle

import numpy as np
import pytest
from named_games import REPEATED

from mce_envs import games, metrics, play
from mce_envs.registry import make_game

# An id promises the same payoffs for ever. If a fingerprint changes, raise the game's version.
PINNED = {
    "beach": ("Beach-v0", 100, 6, 346.547475827),
    "braess": ("Braess-v0", 6, 3, -947.302375878),
    "channel_selection": ("ChannelSelection-v0", 100, 4, -3389.88892685),
    "coordination": ("Coordination-v0", 100, 3, 929.95628305),
    "el_farol": ("ElFarol-v0", 100, 2, -13.9685621174),
    "gaussian_squeeze": ("GaussianSqueeze-v0", 100, 10, 17098.6872864),
    "minority": ("Minority-v0", 101, 2, -0.485193555449),
    "parallel_roads": ("ParallelRoads-v0", 100, 10, -144.842933779),
    "pigou": ("Pigou-v0", 100, 2, -27.380400778),
    "random_decomposable": ("RandomDecomposable-v0", 12, 4, -54.7168978978),
    "beach:reward=share": ("Beach-v0", 100, 6, 8.18302093057),
    "random_decomposable:preference_scale=0": ("RandomDecomposable-v0", 12, 4, -61.8335398084),
}


def fingerprint(game):
    """Return a weighted mean of all deviation payoffs at ten uneven joint actions."""
    joint = np.minimum(np.arange(game.n_players) % np.arange(2, 12)[:, None], game.n_actions - 1)
    payoffs = game.deviation_payoffs(joint).ravel()
    return payoffs @ np.sqrt(np.arange(1, payoffs.size + 1)) / payoffs.size


def sized(text, n):
    return make_game(f"{text}{',' if ':' in text else ':'}n_players={n}")


def test_every_game_is_pinned():
    assert set(REPEATED) <= set(PINNED)


@pytest.mark.parametrize("text", PINNED)
def test_the_default_instance_is_pinned_and_survives_pickling(text):
    game = pickle.loads(pickle.dumps(make_game(text)))
    found = REPEATED[text.partition(":")[0]].id, game.n_players, game.n_actions
    assert found == PINNED[text][:3]
    assert fingerprint(game) == pytest.approx(PINNED[text][3], rel=1e-10)


@pytest.mark.parametrize("n", [1, 2, 3, 1000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("text", PINNED)
def test_every_game_plays_at_any_size(text, n):
    run = play(sized(text, n), "ecfp", rounds=3, at=[3])
    assert run.actions.shape == (1, n)
    assert all(np.isfinite(values).all() for values in run.metrics.values())


@pytest.mark.parametrize("text", PINNED)
def test_gains_neither_vanish_nor_explode_with_size(text):
    gaps = []
    for n in (1000, 100_000):
        game = sized(text, n)
        lopsided = np.maximum(np.arange(n) % 100 - 1, 0) * game.n_actions // 150
        gaps.append(metrics.pure_ne_gap(game, lopsided))
    assert gaps[0] > 0.01
    assert gaps[1] == pytest.approx(gaps[0], rel=0.25)


def parameters(name):
    return list(inspect.signature(REPEATED[name].make).parameters)


@pytest.mark.parametrize("name", REPEATED)
def test_every_parameter_is_checked_by_name(name):
    assert parameters(name)[0] == "n_players"
    for key in parameters(name):
        for bad in (-1, "many", float("nan"), float("inf"), True, [2]):
            with pytest.raises((TypeError, ValueError), match=key):
                REPEATED[name].make(**{key: bad})
    for bad in (0, 2.5, 10**12):
        with pytest.raises((TypeError, ValueError), match="n_players"):
            REPEATED[name].make(bad)


@pytest.mark.parametrize("name", REPEATED)
def test_a_small_numpy_integer_gives_the_same_game(name):
    make = REPEATED[name].make
    assert fingerprint(make(np.int8(120))) == fingerprint(make(120))


@pytest.mark.parametrize("name", [name for name in REPEATED if "seed" in parameters(name)])
def test_the_seed_chooses_the_game(name):
    first, again, other = (fingerprint(REPEATED[name].make(seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beach:reward=shares", "Did you mean 'share'"),
        ("beach:capacity=0", "capacity must be at least"),
        ("el_farol:n_players=10,capacity=60", "capacity must be from 0 to 10"),
        ("gaussian_squeeze:width=0", "width must be at least"),
        ("gaussian_squeeze:n_players=2000000", "lower n_players or n_actions"),
        ("gaussian_squeeze:n_players=5000,n_actions=1000", "n_actions must be from 1 to 200"),
        ("channel_selection:n_players=20000000,n_channels=1000", "n_players × n_channels"),
        ("elfarol", "Did you mean 'el_farol'"),
        ("coordination:tolls=true", "tolls need a congestion game"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        make_game(text)


@pytest.mark.parametrize("make", [games.beach, games.coordination, games.gaussian_squeeze])
def test_one_action_leaves_nothing_to_gain(make):
    assert metrics.ne_gap(make(5, 1), np.ones((5, 1))) == 0


def test_keywords_win_over_the_text():
    game = make_game("parallel_roads:n_players=5,n_roads=3", n_players=7, tolls=True)
    assert (game.n_players, game.n_actions, game.has_tolls) == (7, 3, True)
    assert fingerprint(make_game(None, seed=2)) == fingerprint(games.parallel_roads(seed=2))


def test_a_finished_game_takes_only_tolls():
    game = games.braess()
    assert make_game(game) is game
    assert make_game(game, tolls=True).has_tolls
    with pytest.raises(ValueError, match="takes no options"):
        make_game(game, n_players=12)
