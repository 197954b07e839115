"""What other libraries, and their users, expect of an environment."""

import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from drivers import AEC, SB3, Gymnasium, Parallel, Vector, episode, played, same

import mce_envs
from mce_envs import games, metrics

ROADS = "mce_envs/ParallelRoads-v0"


def test_an_unknown_option_is_worded_as_torchrl_expects():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        gymnasium.make(ROADS, frameskip=1)


@pytest.mark.parametrize("adapter", [Parallel, AEC, Gymnasium, Vector, SB3])
def test_np_random_follows_the_seed_and_an_assigned_one_seeds_the_episodes(adapter):
    drawn = []
    for seed in (1, 1, 2):
        driver = adapter()
        driver.reset(seed)
        drawn.append(driver.env.np_random.random())
    assert drawn[0] == drawn[1] != drawn[2]
    episodes = []
    for seed in (1, 1, 2):
        driver = adapter(others="random")
        driver.env.np_random = np.random.default_rng(seed)
        episodes.append(episode(driver, 4, seed=None))
    assert same(episodes[0], episodes[1])
    assert not same(episodes[0], episodes[2])


def test_a_vector_continues_the_copies_whose_seed_is_none():
    vector = Vector(others="random")
    vector.reset([5, 6, 7])
    vector.reset([1, None, None])
    played(vector, 1)
    for copy, seeds in enumerate([[1], [6, None], [7, None]]):
        lone = Gymnasium(others="random")
        for seed in seeds:
            lone.reset(seed)
        lone.step([vector.batch.last_actions[copy, 1]])
        assert lone.batch.last_actions[0].tolist() == vector.batch.last_actions[copy].tolist()


@pytest.mark.parametrize(("limit", "rounds"), [(300, 200), (7, 7), (-1, 200)])
@pytest.mark.parametrize("form", ["make", "vector_entry_point", "sync"])
def test_gymnasiums_time_limit_can_only_shorten_an_episode(form, limit, rounds):
    options = {"max_episode_steps": limit, "n_players": 3, "observation": "time"}
    if form == "make":
        env, action = gymnasium.make(ROADS, **options), 0
    else:
        env, action = gymnasium.make_vec(ROADS, 1, vectorization_mode=form, **options), [0]
    env.reset(seed=0)
    steps = [env.step(action) for _ in range(rounds)]
    assert [bool(np.any(step[3])) for step in steps] == [False] * (rounds - 1) + [True]
    assert steps[-1][0].item() == pytest.approx(rounds / 200)
    env.reset()
    final = (env.envs[0] if form == "sync" else env).unwrapped.final_metrics
    assert final["mean_welfare"] == steps[-1][4]["mean_welfare"]


def test_a_solvers_rounding_is_a_zero_and_a_real_negative_is_refused():
    pennies = games.NormalFormGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])
    assert metrics.ne_gap(pennies, [[1, -2e-17], [0.5, 0.5]]) == 1
    with pytest.raises(ValueError, match=r"player_0 must be probabilities.*-0\.001"):
        metrics.ne_gap(pennies, [[1, -1e-3], [0.5, 0.5]])


def test_exact_fractions_are_numbers():
    half, row = Fraction(1, 2), np.array([[Fraction(1, 3), 0], [0, Decimal("0.25")]], object)
    game = games.NormalFormGame([row, row])
    assert game.payoffs([0, 0]).tolist() == [1 / 3, 1 / 3]
    assert metrics.ne_gap(game, [[half, half]] * 2) == pytest.approx((1 / 6 - 1 / 8) / 2)
    with pytest.raises(TypeError, match="payoffs must hold real numbers"):
        games.NormalFormGame([[half, None]])


@pytest.mark.slow
def test_jax_results_stay_on_the_chosen_device():
    pytest.importorskip("jax")
    script = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
import mce_envs
options = {"engine": "jax", "device": "cpu:1", "precision": "float32"}
env = mce_envs.batch_env("braess", **options)
first, info = env.reset()
results = [first, info, env.step([[0] * 6]), env.state()]
run = mce_envs.play("braess", "jsfp", 3, **options)
results += [run.metrics, run.actions, run.frequencies, run.returns]
print({(x + 1).device.id for x in jax.tree.leaves(results)})
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert shown.stdout.strip() == "{1}", shown.stderr


def test_an_option_cannot_be_changed_after_the_environment_is_built():
    for env in (mce_envs.parallel_env(), mce_envs.env(), mce_envs.batch_env(), Vector().env):
        with pytest.raises(AttributeError, match="game cannot be changed; build a new"):
            env.game = games.braess()
    with pytest.raises(AttributeError, match="n_games cannot be changed"):
        mce_envs.batch_env().n_games = 2


@pytest.mark.parametrize("form", [mce_envs.parallel_env, mce_envs.env])
def test_the_spaces_are_also_mappings_as_epymarl_reads_them(form):
    env = form("pigou:n_players=3")
    assert list(env.action_spaces) == list(env.observation_spaces) == env.possible_agents
    assert env.action_spaces["player_2"] is env.action_space("player_2")
    assert env.observation_spaces["player_2"] is env.observation_space("player_2")


@pytest.mark.parametrize("form", [mce_envs.parallel_env, mce_envs.env, mce_envs.toll_env])
def test_each_environment_has_its_own_metadata(form):
    first = form()
    first.metadata["render_modes"].append("mine")
    first.metadata["render_fps"] = 1
    assert (form().metadata["render_fps"], len(form().metadata["render_modes"])) == (10, 3)
