"""The named games.

To add one, mark its function `@listed(version=0)`, and import it in `games/__init__.py`.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mce_envs.checks import MAX_PLAYERS, check_float, check_int, check_size, lookup
from mce_envs.games.base import Game
from mce_envs.games.congestion import CongestionGame
from mce_envs.games.decomposable import Aggregative, DecomposableGame, Pairwise, Separable

Maker = TypeVar("Maker", bound=Callable[..., Game])

VERSIONS: dict[Callable[..., Game], int] = {}
_MAX_CHOICES = 1000
# Together these keep `gaussian_squeeze` inside the limits of `Aggregative`.
_MAX_TOTAL, _MAX_AMOUNTS = 10_000_000, 200
_MAX_DEGREE = 20  # keeps `pigou`'s n_players ** degree far inside the range of a float


def listed(*, version: int) -> Callable[[Maker], Maker]:
    """Put a game in the registry. Raise `version` when the same parameters give other payoffs."""

    def add(make: Maker) -> Maker:
        VERSIONS[make] = version
        return make

    return add


def checked_players(n_players: int) -> int:
    return check_int("n_players", n_players, 1, MAX_PLAYERS)


def checked_size(n_players: int, name: str, n_choices: int) -> tuple[int, int]:
    """Return the numbers of players and actions, before an array of that shape is made."""
    n, m = checked_players(n_players), check_int(name, n_choices, 1, _MAX_CHOICES)
    check_size(f"n_players × {name}", n * m, "lower one of them")
    return n, m


@listed(version=0)
def beach(
    n_players: int = 100,
    n_sections: int = 6,
    capacity: float | None = None,
    reward: str = "total",
) -> Game:
    """Visitors choose a section of a beach, which yields less once it is crowded.

    A section with x visitors yields x·exp(-x / capacity). With `reward="total"` everyone is paid
    the yield of the whole beach; with `reward="share"`, an equal share of their own section's.
    By default `capacity` is 6% of the visitors, and at least 1.

    >>> round(float(beach().payoffs([0, 1, 2, 3, 4] * 6 + [5] * 70)[0]), 6)
    11.036983
    """
    n, m = checked_size(n_players, "n_sections", n_sections)
    scale = max(1.0, 6 * n / 100) if capacity is None else check_float("capacity", capacity, 1e-6)
    if lookup("reward", reward, {"total": True, "share": False}):
        return DecomposableGame(np.zeros((n, m)), Separable([lambda x: x * np.exp(-x / scale)] * m))
    return CongestionGame([lambda x: -np.exp(-x / scale)] * m, n_players=n)


@listed(version=0)
def braess(n_players: int = 6) -> CongestionGame:
    """Drivers choose between two routes and a shortcut that makes everyone slower.

    With x = 6 · load / n_players, the five links cost 10x, 50 + x, 50 + x, 10x and 10 + x. Action 0
    uses links 0 and 1, action 1 links 2 and 3, and the shortcut, action 2, links 0, 4 and 3.

    >>> braess().payoffs([0, 0, 1, 1, 2, 2]).tolist()
    [-92.0, -92.0, -92.0, -92.0, -92.0, -92.0]
    """
    x = 6 / checked_players(n_players)
    costs = [[0, 10 * x], [50, x], [50, x], [0, 10 * x], [10, x]]
    return CongestionGame(costs, routes=[[0, 1], [2, 3], [0, 4, 3]], n_players=n_players)


@listed(version=0)
def channel_selection(
    n_players: int = 100, n_channels: int = 4, interference: float = 1.0, seed: int = 0
) -> DecomposableGame:
    """Radios choose a channel by its private quality, and all pay for the interference.

    `seed` draws each radio's quality on each channel uniformly from 0 to 1. Every pair on one
    channel costs all radios interference · n_channels / n_players, so joining a channel with the
    mean load costs about `interference` at any size.
    """
    n, m = checked_size(n_players, "n_channels", n_channels)
    per_pair = check_float("interference", interference, 0, 1e12) * m / n
    quality = np.random.default_rng(check_int("seed", seed)).uniform(0, 1, (n, m))
    return DecomposableGame(quality, Pairwise(-per_pair * np.eye(m)))


@listed(version=0)
def coordination(n_players: int = 100, n_actions: int = 3) -> DecomposableGame:
    """A team is paid for every pair that agrees on a convention, and more for a better one.

    Convention a is worth (a + 1) / n_actions. Each pair on it pays everyone that worth divided by
    n_players - 1, so a player who joins all the others adds exactly its worth.

    >>> coordination(3, 2).payoffs([[0, 0, 0], [0, 1, 1], [1, 1, 1]])[:, 0].tolist()
    [0.75, 0.5, 1.5]
    """
    n, m = checked_size(n_players, "n_actions", n_actions)
    worth = np.arange(1, m + 1) / m
    return DecomposableGame(np.zeros((n, m)), Pairwise(np.diag(worth) / max(n - 1, 1)))


@listed(version=0)
def el_farol(
    n_players: int = 100, capacity: int | None = None, penalty: float = 1.0
) -> CongestionGame:
    """People stay at home or go to a bar, which is fun only if few enough go.

    Staying at home, action 0, pays 0. Going pays 1 if at most `capacity` go, and -`penalty`
    otherwise. By default `capacity` is 60% of the players, rounded down.

    >>> el_farol(3, capacity=1).payoffs([[0, 0, 1], [0, 1, 1]]).tolist()
    [[0.0, 0.0, 1.0], [0.0, -1.0, -1.0]]
    """
    n = checked_players(n_players)
    seats = 3 * n // 5 if capacity is None else check_int("capacity", capacity, 0, n)
    crowded = check_float("penalty", penalty, 0, 1e12)
    return CongestionGame([[0], lambda going: np.where(going <= seats, -1.0, crowded)], n_players=n)


@listed(version=0)
def gaussian_squeeze(
    n_players: int = 100,
    n_actions: int = 10,
    target: float | None = None,
    width: float | None = None,
) -> DecomposableGame:
    """A team chooses amounts, and is paid most when their sum is a little above a target.

    Action a adds a to the sum x, and everyone is paid x·exp(-(x - target)² / width²). By default
    `target` is 4/9 of the largest sum and `width` is 2/9 of it: 400 and 200 at the default size.

    >>> round(float(gaussian_squeeze().payoffs([4] * 55 + [5] * 45)[0]), 4)
    423.0326
    """
    n, m = checked_players(n_players), check_int("n_actions", n_actions, 1, _MAX_AMOUNTS)
    largest = n * (m - 1)
    check_size("the table of sums", largest, "lower n_players or n_actions", _MAX_TOTAL)
    centre = 4 * largest / 9 if target is None else check_float("target", target, 0, _MAX_TOTAL)
    scale = 2 * max(largest, 1) / 9 if width is None else check_float("width", width, 1e-6)
    squeeze = Aggregative(np.arange(m), lambda x: x * np.exp(-(((x - centre) / scale) ** 2)))
    return DecomposableGame(np.zeros((n, m)), squeeze)


@listed(version=0)
def minority(n_players: int = 101) -> CongestionGame:
    """Players choose one of two sides, and the smaller side wins.

    The minority is paid 1 and the majority -1. A tie, which needs an even `n_players`, pays 0.

    >>> minority(3).payoffs([0, 1, 1]).tolist()
    [1.0, -1.0, -1.0]
    """
    n = checked_players(n_players)
    return CongestionGame([lambda side: np.sign(2 * side - n)] * 2, n_players=n)


@listed(version=0)
def parallel_roads(n_players: int = 100, n_roads: int = 10, seed: int = 0) -> CongestionGame:
    """Drivers choose one of several roads with random quadratic costs.

    This is the example of Marden, Arslan and Shamma's paper on joint strategy fictitious play.
    A road costs a + b·x + c·x², where x is its load over the mean load, so that payoffs are of
    order 1 at any size. `seed` draws a, b and c uniformly from 0.1 to 1.
    """
    n, m = checked_size(n_players, "n_roads", n_roads)
    coefficients = np.random.default_rng(check_int("seed", seed)).uniform(0.1, 1, (m, 3))
    per_driver = coefficients * (m / n) ** np.arange(3)
    return CongestionGame(per_driver.tolist(), n_players=n)


@listed(version=0)
def pigou(n_players: int = 100, degree: int = 1) -> CongestionGame:
    """Drivers choose between a wide, slow road and a short one that fills up.

    Road 0 always costs 1. Road 1 costs (load / n_players) ** `degree`, so it is never the worse
    choice, and once all have taken it, it is no faster than road 0.

    >>> pigou(4).payoffs([0, 0, 1, 1]).tolist()
    [-1.0, -1.0, -0.5, -0.5]
    """
    n, degree = checked_players(n_players), check_int("degree", degree, 1, _MAX_DEGREE)
    return CongestionGame([[1], [0] * degree + [1 / n**degree]], n_players=n)


@listed(version=0)
def random_decomposable(
    n_players: int = 12, n_actions: int = 4, preference_scale: float = 1.0, seed: int = 0
) -> DecomposableGame:
    """A seeded random game that meets A.2, or A.3 with `preference_scale=0`.

    Each pair of players, on actions a and b, pays everyone W[a, b] / (n_players - 1). W is
    symmetric and uniform from -1 to 1, less 1 on the diagonal, which makes mixed equilibria
    common. Private payoffs are uniform from 0 to `preference_scale`. A seed gives the same W at
    any number of players.
    """
    n, m = checked_size(n_players, "n_actions", n_actions)
    scale = check_float("preference_scale", preference_scale, 0, 1e12)
    rng = np.random.default_rng(check_int("seed", seed))
    upper = np.triu(rng.uniform(-1, 1, (m, m)))
    pairs = upper + np.triu(upper, 1).T - np.eye(m)
    return DecomposableGame(rng.uniform(0, scale, (n, m)), Pairwise(pairs / max(n - 1, 1)))
