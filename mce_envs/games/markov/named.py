"""The named Markov congestion games."""

import numpy as np

from mce_envs.checks import check_int
from mce_envs.games.catalogue import checked_players, listed
from mce_envs.games.markov import MarkovCongestionGame

_MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])  # up, down, left, right, stay
_FAILURE = 0.1  # the probability that a move, or a step of charging, has no effect


@listed(version=0)
def beach_bar(n_players: int = 100, n_places: int = 20, horizon: int = 21) -> MarkovCongestionGame:
    """Bathers on a line of places want to be near its one bar, but not in a crowd.

    The actions are left, stay and right. After each, a bather drifts one place further to either
    side with probability 1/4. A step costs the distance to the bar in the middle, 1 / `n_places`
    for a move, and log(k / n) among k bathers. They start anywhere. This is the usual example of a
    mean-field game, after Perrin and others (2020), with the numbers that MFGLib gives it.

    >>> from mce_envs.metrics import ne_gap
    >>> round(float(ne_gap(beach_bar(), np.full((21, 20, 3), 1 / 3))), 4)
    77.7346
    """
    n, places = checked_players(n_players), np.arange(check_int("n_places", n_places, 1, 100_000))
    moves = np.array([-1, 0, 1])
    successors = (places[:, None, None] + moves[:, None] + moves).clip(0, n_places - 1)
    offsets = (n_places // 2 - places)[:, None]
    return MarkovCongestionGame(
        (successors, np.broadcast_to([0.25, 0.5, 0.25], successors.shape)),
        [lambda k: np.log(k / n)] * n_places,
        np.full(n_places, 1 / n_places),
        horizon,
        n,
        rewards=-abs(offsets) - abs(moves) / n_places,
    )


@listed(version=0)
def rides(n_players: int = 60, seed: int = 0) -> MarkovCongestionGame:
    """Taxis on a 6 by 6 grid follow three surges of demand, and share what they find.

    There are 16 steps. The actions are up, down, left, right and stay; a move costs 0.05, and
    fails with probability 0.1. Taxis start anywhere. The reward is the sum of three Gaussian bumps
    (height 1 to 3, standard deviations of 1 cell and 3 steps), which peak at uniform places and
    times. A cell with k taxis costs 9 k / n.

    The 14 features, each scaled to at most 1 in size, are each bump's offset (2), time to its peak
    and height, with the bumps listed by time; and then the position (2).
    """
    n, rng = checked_players(n_players), np.random.default_rng(check_int("seed", seed))
    side, horizon = 6, 16
    cells, peaks = _cells(side), rng.uniform(0, side - 1, (3, 2))
    times, heights = np.sort(rng.uniform(0, horizon - 1, 3)), rng.uniform(1, 3, 3)
    offsets, waits = peaks - cells[:, None], times - np.arange(horizon)[:, None, None]
    demand = heights * np.exp(-(offsets**2).sum(-1) / 2 - (waits / 3) ** 2 / 2)
    down, right = np.moveaxis(offsets, -1, 0) / (side - 1)
    bumps = np.stack(np.broadcast_arrays(down, right, waits / horizon, heights / 3), axis=-1)
    position = np.broadcast_to(2 * cells / (side - 1) - 1, (horizon, side**2, 2))
    return MarkovCongestionGame(
        _failing(_neighbours(side)),
        [[0, 9 / n]] * side**2,
        np.full(side**2, 1 / side**2),
        horizon,
        n,
        rewards=demand.sum(-1, keepdims=True) - 0.05 * _MOVES.any(axis=1),
        features=np.dstack([bumps.reshape(horizon, side**2, -1), position]),
        grid=(side, side),
    )


@listed(version=0)
def evacuation(n_players: int = 60, seed: int = 0) -> MarkovCongestionGame:
    """A crowd leaves a 7 by 7 floor with walls by two exits, and jams if all take the nearest.

    There are 20 steps, and the actions of `rides`, which fail as there. The floor is connected, 12
    of its cells are walls, and the exits are absorbing cells on its border. The crowd starts on the
    other cells in proportion to exp(-d² / 6), where d is the straight distance to a random one. A
    step inside costs 1 + 90 (k - 1) / n among k people, and an exit nothing.

    The 68 features, each scaled to about 1 in size, are each move's change of the walking distance
    to each exit (8); the walking distances (3) and offsets (6) of the exits and the crowd's
    centre; the position (2); and the walls (49).
    """
    n, rng = checked_players(n_players), np.random.default_rng(check_int("seed", seed))
    side = 7
    cells, states = _cells(side), np.arange(side**2)
    on_border = (cells % (side - 1) == 0).any(axis=1)
    while True:
        walls = rng.permutation(states) < side**2 // 4
        exits = rng.choice(states[on_border & ~walls], 2, replace=False)
        is_exit = np.isin(states, exits)
        inside = ~walls & ~is_exit
        goals = np.append(exits, rng.choice(states[inside]))
        neighbours = np.where(walls[_neighbours(side)], states[:, None], _neighbours(side))
        distances = _walking_distances(neighbours, goals)
        if np.isfinite(distances[~walls]).all():
            break
    neighbours[~inside] = states[~inside, None]
    distances[walls] = 0
    offsets = cells[goals] - cells[:, None]
    crowd = inside * np.exp(-(offsets[:, -1] ** 2).sum(-1) / 6)
    features = [
        distances[neighbours[:, :-1], :2] - distances[:, None, :2],
        distances / (2 * (side - 1)),
        offsets / (side - 1),
        2 * cells / (side - 1) - 1,
        np.tile(walls, (side**2, 1)),
    ]
    return MarkovCongestionGame(
        _failing(neighbours),
        [[1 - 90 / n, 90 / n]] * side**2,
        crowd / crowd.sum(),
        20,
        n,
        resources=np.tile(np.where(is_exit, -1, states)[:, None], len(_MOVES)),
        features=np.hstack([x.reshape(side**2, -1) for x in features]),
        grid=(side, side),
    )


@listed(version=0)
def charging(n_players: int = 60) -> MarkovCongestionGame:
    """Electric cars choose when to charge on one grid, each before its own deadline.

    A car's state is the units of charge that it lacks, 0 to 4, and the steps until it leaves, 0 to
    12. It starts with 1 to 4 units to go and 4 to 12 steps, uniformly. Action 0 waits. Action 1
    uses the grid, and adds a unit with probability 0.9. That costs 4 (k / n)² among k cars, and a
    price that falls from 1 to 0 over the 12 steps. Each unit that a car leaves without costs 3.

    The features are the missing units over 4, and the steps left over 12.
    """
    n, units, horizon = checked_players(n_players), 4, 12
    missing, left = np.indices((units + 1, horizon + 1)).reshape(2, -1, 1)
    charges = (missing > 0) & (left > 0) & np.array([False, True])
    unchanged = missing * (horizon + 1) + np.maximum(left - 1, 0)
    at_departure = (left == 1) * (missing - (1 - _FAILURE) * charges)
    parked = ((missing > 0) & (left >= 4)).ravel()
    return MarkovCongestionGame(
        _failing(unchanged - charges * (horizon + 1), unchanged),
        [[0, 0, 4 / n**2]],
        parked / parked.sum(),
        horizon,
        n,
        rewards=-np.linspace(1, 0, horizon)[:, None, None] * charges - 3 * at_departure,
        resources=charges - 1,
        features=np.hstack([missing / units, left / horizon]),
        grid=(units + 1, horizon + 1),
    )


def _cells(side: int) -> np.ndarray:
    """Return the row and column of each state of a square grid, (S, 2)."""
    return np.indices((side, side)).reshape(2, -1).T


def _neighbours(side: int) -> np.ndarray:
    """Return the state to which each move leads, (S, m). One that would leave the grid stays."""
    return (_cells(side)[:, None] + _MOVES).clip(0, side - 1) @ (side, 1)


def _failing(intended: np.ndarray, otherwise: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Return transitions to the `intended` states (S, m), which on a failure stay by default."""
    otherwise = np.arange(len(intended))[:, None] if otherwise is None else otherwise
    successors = np.dstack(np.broadcast_arrays(intended, otherwise))
    return successors, np.broadcast_to([1 - _FAILURE, _FAILURE], successors.shape)


def _walking_distances(neighbours: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Return the fewest moves from each state to each of `goals`, (S, goals); inf without a way."""
    distances = np.where(np.arange(len(neighbours))[:, None] == goals, 0, np.inf)
    while ((nearer := distances[neighbours].min(axis=1) + 1) < distances).any():
        distances = np.minimum(distances, nearer)
    return distances
