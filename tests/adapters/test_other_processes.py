"""Environments in other processes."""

import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from drivers import AEC, Batch, Gymnasium, Parallel, Vector, episode, played, same

from mce_envs import games

CONTINUE = """
import pickle, sys
import drivers
driven = pickle.load(sys.stdin.buffer)
results = [[drivers.played(d, 3), drivers.episode(d, 3, 1)] for d in driven]
assert not {"torch", "jax", "scipy", "pandas", "matplotlib", "networkx", "PIL"} & set(sys.modules)
pickle.dump(results, sys.stdout.buffer)
"""


def python(code, stdin=b"", **variables):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), **variables}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, input=stdin, env=variables, capture_output=True, check=False)


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_games_made_of_lambdas_continue_in_a_new_process_whatever_its_hash_seed(hash_seed):
    made = [
        games.CongestionGame([lambda k: np.sqrt(k), lambda k: k**2 / 9], n_players=6),
        games.DecomposableGame(np.eye(6, 3), lambda counts: counts.max(axis=-1)),
        games.DecomposableGame(np.eye(6, 2), games.Separable([lambda k: -k, lambda k: -k * k])),
    ]
    adapters = [Parallel, AEC, Batch, Gymnasium, Vector]
    driven = [adapter(game, observation=("regrets", "id")) for game in made for adapter in adapters]
    for driver in driven:
        episode(driver, 2)
    child = python(CONTINUE, pickle.dumps(driven), PYTHONHASHSEED=hash_seed)
    assert child.returncode == 0, child.stderr.decode()
    assert same(pickle.loads(child.stdout), [[played(d, 3), episode(d, 3, 1)] for d in driven])


def test_without_sb3_one_line_names_the_extra():
    saved = Path(__file__).parents[1] / "trainers" / "policies_v2" / "ppo.zip"
    child = python(f"""
import sys
sys.modules["stable_baselines3"] = sys.modules["torch"] = None
import mce_envs
from mce_envs.baselines.trainers import TRAINERS, load
train = lambda: TRAINERS["ppo"]().train(None, 0, 1)
for call in mce_envs.sb3_vec_env, train, lambda: load({str(saved)!r}):
    try:
        call()
    except ModuleNotFoundError as error:
        print(error)
""")
    lines = child.stdout.decode().splitlines()
    assert ["extra 'rl'" in line for line in lines] == [True] * 3, child.stderr.decode()


@pytest.mark.slow
def test_spawned_gymnasium_workers_equal_the_native_vector_env():
    make = partial(gymnasium.make_vec, "mce_envs/Braess-v0", 2, max_cycles=2)
    spawned = make(vectorization_mode="async", vector_kwargs={"context": "spawn"})
    try:
        results = [
            [env.reset(seed=0)[0], *(env.step(np.array([0, 2]))[:4] for _ in range(5))]
            for env in (spawned, make())
        ]
    finally:
        spawned.close()
    assert same(*results)


@pytest.mark.slow
def test_sb3s_spawned_workers_find_the_id_by_its_module():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    make = partial(gymnasium.make, "mce_envs:mce_envs/Braess-v0")
    results = []
    for env in (vec_env.SubprocVecEnv([make], "spawn"), vec_env.DummyVecEnv([make])):
        env.seed(0)
        results.append([env.reset(), env.step(np.array([2]))[0]])
        env.close()
    assert same(*results)
