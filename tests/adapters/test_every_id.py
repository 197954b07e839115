"""Each library's own checker, over every named game. Any warning fails the test."""

import importlib
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from drivers import same
from gymnasium.utils.env_checker import check_env
from named_games import REPEATED
from pettingzoo_checks import check_both_apis, checkers

import mce_envs

pytestmark = pytest.mark.parametrize("entry", REPEATED.values(), ids=list(REPEATED))
# PettingZoo's checkers take time quadratic in the number of agents.
sizes = pytest.mark.parametrize(
    "size", [{"n_players": 5}, pytest.param({}, marks=pytest.mark.slow)], ids=["small", "default"]
)


def module_of(entry):
    return getattr(mce_envs, f"{entry.name}_v{entry.version}")


@sizes
def test_pettingzoo_checkers(entry, size):
    def parallel(**options):
        return module_of(entry).parallel_env(**size | {"max_cycles": 4} | options)

    def aec(**options):
        return module_of(entry).env(**size | {"max_cycles": 4} | options)

    check_both_apis(parallel, aec, cycles=4, aec_cycles=10)
    checkers.max_cycles_test(module_of(entry))


def test_the_module_imports_and_its_functions_pickle(entry):
    module = importlib.import_module(f"mce_envs.{entry.name}_v{entry.version}")
    assert module is module_of(entry)
    for name in ("env", "raw_env", "parallel_env"):
        assert (
            len(pickle.loads(pickle.dumps(getattr(module, name)))(n_players=7).possible_agents) == 7
        )


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_pettingzoo_makes_the_game(entry):
    actions = np.arange(7) % 2
    for form, kind in (("parallel", pettingzoo.ParallelEnv), ("aec", pettingzoo.AECEnv)):
        env = pettingzoo.make(form, f"mce_envs/{entry.id}", n_players=7, max_cycles=3)
        assert isinstance(env, kind)
        assert env.max_cycles == 3
        assert same(env.game.payoffs(actions), entry.make(n_players=7).payoffs(actions))


def test_gymnasium_checker(entry):
    check_env(gymnasium.make(f"mce_envs/{entry.id}").unwrapped)


def test_sb3_checker(entry):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    checker.check_env(gymnasium.make(f"mce_envs/{entry.id}"), skip_render_check=False)


def test_the_native_vector_env_equals_gymnasiums_own_over_several_episodes(entry):
    options = {"num_envs": 3, "max_cycles": 3, "metrics": ("ne_gap", "welfare", "regret")}
    native = gymnasium.make_vec(f"mce_envs/{entry.id}", **options)
    looped = gymnasium.make_vec(f"mce_envs/{entry.id}", vectorization_mode="sync", **options)
    assert type(native).__module__.startswith("mce_envs")
    assert native.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.NEXT_STEP
    assert native.observation_space == looped.observation_space
    native.action_space.seed(0)
    results = [(native.reset(seed=3), looped.reset(seed=3))]
    for actions in (native.action_space.sample() for _ in range(9)):
        results.append((native.step(actions), looped.step(actions)))
    for (*arrays, info), (*expected, expected_info) in results:
        assert info.keys() == expected_info.keys()
        pairs = zip(
            [*arrays, *map(info.get, info)], [*expected, *map(expected_info.get, info)], strict=True
        )
        for array, reference in pairs:
            assert (array.dtype, array.shape) == (reference.dtype, reference.shape)
            np.testing.assert_allclose(array, reference, rtol=1e-9, atol=1e-9)


def test_sb3s_wrappers_monitor_and_normalise_the_vec_env(entry):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    game = entry.make()
    monitored = vec_env.VecMonitor(mce_envs.sb3_vec_env(game, 2, max_cycles=2))
    env = vec_env.VecNormalize(monitored, clip_obs=np.inf)
    env.seed(0)
    first = env.unnormalize_obs(env.reset())
    actions = np.random.default_rng(0).integers(game.n_actions, size=(2, 2, game.n_players))
    for joint in actions:
        _, _, dones, infos = env.step(joint.ravel())
    assert dones.all()
    assert all(info["TimeLimit.truncated"] for info in infos)
    returns = game.payoffs(actions).sum(0).ravel()
    np.testing.assert_allclose([info["episode"]["r"] for info in infos], returns, 1e-5, 1e-5)
    np.testing.assert_allclose(env.get_original_obs(), first, atol=1e-5)
    centroid = np.bincount(actions[:, 1].ravel(), minlength=game.n_actions) / actions[:, 1].size
    last = env.unnormalize_obs(infos[-1]["terminal_observation"])
    np.testing.assert_allclose(last, centroid, atol=1e-5)
