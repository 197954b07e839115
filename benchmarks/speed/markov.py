"""Markov congestion games: beside MFGLib and MOMAland, and at large sizes."""

import itertools
import subprocess
import sys
from functools import partial
from typing import Any

import mce_envs
from benchmarks.speed import peer_games, workloads
from benchmarks.speed.peers import momaland
from benchmarks.speed.races import Race, race_table
from benchmarks.speed.tables import Table, duration, number
from benchmarks.speed.timing import Job

_RING = """
import re, time, numpy as np, mce_envs
n, n_states, horizon = {n}, {n_states}, {horizon}
successors = (np.arange(n_states)[:, None, None] + np.outer(range(-2, 3), [1, 0])) % n_states
rng = np.random.default_rng(0)
policy = rng.dirichlet(np.ones(5), (horizon, n_states))
start = time.process_time()
game = mce_envs.games.MarkovCongestionGame(
    (successors, np.broadcast_to([0.9, 0.1], successors.shape)),
    [{cost}] * n_states,
    np.full(n_states, 1 / n_states),
    horizon,
    n,
    rng.random((horizon, n_states, 5)),
)
mce_envs.metrics.ne_gap(game, policy)
seconds = time.process_time() - start
print(seconds, re.search(r"VmHWM:\\s+(\\d+) kB", open("/proc/self/status").read())[1])
"""
_COSTS = {"quartic": "[1, 0, 0, 0, (n_states / n) ** 4]", "`log(k / n)`": "lambda k: np.log(k / n)"}


def _ne_gap(name: str) -> Job:
    env = peer_games.mean_field_game(name)
    policy = peer_games.as_table(env, peer_games.random_mean_field_policy(env))
    return Job(partial(mce_envs.metrics.ne_gap, peer_games.with_players(env, 100), policy))


def _exploitability(name: str) -> Job:
    env = peer_games.mean_field_game(name)
    from mfglib.scoring import exploitability_score

    return Job(partial(exploitability_score, env, peer_games.random_mean_field_policy(env)))


def _rides(n: int) -> Job:
    """Whole episodes, with their resets and the hindsight regret at their ends."""
    env: Any = mce_envs.parallel_env(mce_envs.games.rides(n))
    rows = workloads.random_actions(5, n)
    actions = itertools.cycle(
        [dict(zip(env.possible_agents, x.tolist(), strict=True)) for x in rows]
    )

    def episode() -> None:
        env.reset()
        while env.agents:
            env.step(next(actions))

    return Job(episode, n * env.max_cycles)


def beside_peers() -> Table:
    targets = {"beach bar": 5, "crowd motion": 8, "building evacuation": 8}
    gaps = [
        Race(f"`ne_gap`, {x}", "MFGLib", target, partial(_ne_gap, x), partial(_exploitability, x))
        for x, target in targets.items()
    ]
    steps = [
        Race(
            f"PettingZoo, `rides`, {n:,}", "MOMAland", 1.5, partial(_rides, n), partial(momaland, n)
        )
        for n in (100, 1_000)
    ]
    return race_table(gaps + steps)


def sizes() -> Table:
    """Build a ring of states with five moves and score a shared policy, each in a fresh process."""
    table = Table(["costs", "players", "states", "steps", "time", "peak GB", "target"])
    for cost, n, n_states, horizon, limit in [
        ("quartic", 10**6, 10_000, 100, 1),
        ("quartic", 10**7, 10_000, 100, None),
        ("quartic", 10**6, 100_000, 100, None),
        ("`log(k / n)`", 10**6, 10_000, 100, None),
    ]:
        script = _RING.format(cost=_COSTS[cost], n=n, n_states=n_states, horizon=horizon)
        seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
        peak *= 1024 / 1e9
        cells = cost, f"{n:,}", f"{n_states:,}", str(horizon), duration(seconds), number(peak)
        if limit is None:
            table.add(*cells, "")
        else:
            table.add_with_target(*cells, target=f"<{limit} GB", met=peak < limit)
    return table
