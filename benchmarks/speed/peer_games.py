"""Parallel roads in the formats of Gambit and QuantEcon, and MFGLib's games in ours."""

import io
from typing import Any

import numpy as np

from mce_envs.games import CongestionGame, MarkovCongestionGame


def road_costs(game: CongestionGame) -> np.ndarray:
    """Return what each road costs at the loads 1 to n, (roads, n)."""
    n, roads = game.n_players, np.arange(game.n_actions)[:, None, None]
    on_road = np.arange(n) <= np.arange(n)[:, None]
    return -game.payoffs(np.where(on_road, roads, (roads + 1) % game.n_actions))[..., 0]


def first_players_payoffs(costs: np.ndarray) -> np.ndarray:
    """Return player 0's payoff for each joint action, (m, ..., m). All players are alike."""
    m, n = costs.shape
    payoffs = np.empty((m,) * n)
    for road in range(m):
        others = sum(axis == road for axis in np.indices((m,) * (n - 1), sparse=True))
        payoffs[road] = -costs[road][others]
    return payoffs


def gambit_profile(costs: np.ndarray, profile: np.ndarray) -> Any:
    """Return `profile` (n, m) in Gambit's action-graph game, where a road affects only itself."""
    import pygambit

    m, n = costs.shape
    lines = ["#AGG", f"{n} {m} 0", f"{m} " * n, *[" ".join(map(str, range(m)))] * n]
    lines += [f"1 {road}" for road in range(m)]
    for row in costs:
        lines += [f"1 {n}", *(f"[{load}] {-cost:.17f}" for load, cost in enumerate(row, 1))]
    game = pygambit.read_agg(io.StringIO("\n".join(lines) + "\n"))
    return game.mixed_strategy_profile(profile.tolist())


def quantecon_fictitious_play(costs: np.ndarray) -> Any:
    from quantecon.game_theory import FictitiousPlay, NormalFormGame, Player

    player = Player(first_players_payoffs(costs))
    return FictitiousPlay(NormalFormGame([player] * costs.shape[1]))


MEAN_FIELD_GAMES = {  # MFGLib's name and options; T=20 is 21 steps
    "beach bar": ("beach_bar", {"n": 20, "bar_loc": 10}),
    "crowd motion": ("crowd_motion", {}),
    "building evacuation": ("building_evacuation", {}),
}


def mean_field_game(name: str) -> Any:
    """Return one of MFGLib's environments."""
    import mfglib.alg  # noqa: F401 (mfglib.scoring cannot be imported before it)
    from mfglib.env import Environment

    make, options = MEAN_FIELD_GAMES[name]
    return getattr(Environment, make)(T=20, **options)


def with_players(env: Any, n: int) -> MarkovCongestionGame:
    """Return MFGLib's `env`, in which a state costs the logarithm of its share, for n players."""
    import torch

    n_states, m = env.n_states, env.n_actions
    full = torch.ones(*env.S, *env.A) / m  # a share of 1 in every state, which costs nothing
    return MarkovCongestionGame(
        env.prob(0, full).reshape(n_states, n_states, m).permute(1, 2, 0),
        [lambda k: np.log(k / n)] * n_states,
        env.mu0.flatten(),
        env.T + 1,
        n,
        np.stack([env.reward(t, full).reshape(n_states, m) for t in range(env.T + 1)]),
    )


def as_table(env: Any, policy: Any) -> np.ndarray:
    """Return a policy of MFGLib's as (horizon, S, m)."""
    return policy.reshape(env.T + 1, env.n_states, env.n_actions).numpy()


def random_mean_field_policy(env: Any) -> Any:
    import torch

    shape = env.T + 1, *env.S, *env.A
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).softmax(-1)
