"""Exact distances from equilibrium, as pure functions of a game and a profile.

All are in the game's own units, and never negative. In a `MarkovCongestionGame` the profile is a
policy, a player deviates to any policy of its own state and the time, and a centroid is a
population's mean occupancy.

In the examples, road 0 costs k and road 1 costs k + 0.5 for k users.

Examples:
    >>> from mce_envs.games import CongestionGame
    >>> game = CongestionGame([[0, 1], [0.5, 1]], n_players=2)
    >>> apart, half_mixed = ((1, 0), (0, 1)), ((1, 0), (0.5, 0.5))
    >>> float(ne_gap(game, apart)), float(mce_gap(game, apart))
    (0.0, 0.5)
    >>> float(ne_gap(game, half_mixed)), float(mce_gap(game, half_mixed))
    (0.25, 0.0)
    >>> float(consensus_gap(game, apart)), float(nash_conv(game, ((1, 0), (1, 0))))
    (0.25, 1.0)
    >>> float(pure_ne_gap(game, (1, 1)))
    1.5
"""

from typing import Any

from mce_envs.arrays import Array, Engine
from mce_envs.games.base import Game, Outcome, checked_game

__all__ = ["consensus_gap", "mce_gap", "nash_conv", "ne_gap", "pure_ne_gap"]


def ne_gap(game: Game, profile: Any) -> Array:
    """Return the most that any player gains by deviating: 0 exactly at a Nash equilibrium.

        max_i [ max_a U_i(a, q) - Σ_a q_ia U_i(a, q) ]

    q is `profile`, (..., n, m). The result has shape (...).
    """
    return checked_game(game).on_profile(lambda e, g, q: e.max(g.nash_gains(e, q), -1), profile)


def nash_conv(game: Game, profile: Any) -> Array:
    """Return the sum over players of the gain whose maximum is `ne_gap`, (...)."""

    def kernel(e: Engine, game: Game, q: Array) -> Array:
        return game.sum_over_players(e, game.nash_gains(e, q))

    return checked_game(game).on_profile(kernel, profile)


def mce_gap(game: Game, profile: Any) -> Array:
    """Return the most that any player gains against the centroid: 0 exactly at an MCE.

        max_i [ max_a U_i(a, c) - Σ_a q_ia U_i(a, c) ]

    q is `profile`, (..., n, m). In c, each row is the mean of q over that player's population.
    The result has shape (...).
    """

    def kernel(e: Engine, game: Game, q: Array) -> Array:
        return e.max(game.centroid_gains(e, q, game.centroids_of(e, q)), -1)

    return checked_game(game).on_profile(kernel, profile)


def consensus_gap(game: Game, profile: Any) -> Array:
    """Return the `ne_gap` of the profile in which everyone plays their centroid, (...)."""

    def kernel(e: Engine, game: Game, q: Array) -> Array:
        return e.max(game.consensus_gains(e, game.centroids_of(e, q)), -1)

    return checked_game(game).on_profile(kernel, profile)


def pure_ne_gap(game: Game, actions: Any) -> Array:
    """Return max_i [max_a u_i(a, y_-i) - u_i(y)], (...), for the joint action y, (..., n)."""
    return checked_game(game).on_actions(lambda e, g, y: Outcome(e, g, y).largest_gain(), actions)
