"""`warm_up`: the learners settle in all seats, and the agents then take theirs."""

import pickle

import numpy as np
import pytest

import mce_envs
from mce_envs import Scenario, changes, games
from mce_envs.agents import Learner
from mce_envs.observations import Noisy

SEATS = [1, 4]
ROADS = Scenario(
    [games.parallel_roads(6, 3, seed) for seed in range(3)], [changes.Incidents(0.3, 2, 3)]
)
OPTIONS = {"others": "jsfp:noise=0.05", "seats": SEATS, "warm_up": 7, "max_cycles": 5}


class Spy(Learner):
    """Keeps every turn, and plays the round's number."""

    observation = ("own_frequencies", "time")

    def __init__(self):
        self.turns = []

    def act(self, memory, turn):
        self.turns.append(turn)
        return turn.actions * 0 + turn.round % 3, None


def test_the_learners_remember_the_warm_up_and_the_agents_start_afresh():
    spy, game = Spy(), games.braess(6)
    closed = Scenario(game, [changes.Event(1, extra=100)])
    options = OPTIONS | {"others": spy, "observation": "own_frequencies", "reward_mode": "welfare"}
    env = mce_envs.batch_env(closed, metrics="mean_welfare", **options)
    assert np.allclose(env.reset(seed=0)[0], 1 / 3)
    assert [turn.round for turn in spy.turns] == [*range(1, 8)]
    for turn in spy.turns:
        assert np.allclose(turn.rewards, game.payoffs(turn.actions))

    observations, rewards, *_, info = env.step([[0, 2]])
    assert env.last_actions.tolist() == [[1, 0, 1, 1, 2, 1]]
    assert observations.tolist() == [[[1, 0, 0], [0, 0, 1]]]
    assert info["mean_welfare"] == rewards[0, 0] == env.current_game().welfare(env.last_actions)
    history, last = np.array([turn.actions[0] for turn in spy.turns]), spy.turns[-1]
    assert last.round == 8
    assert np.allclose(last.observations[0, :, :3], np.eye(3)[history].mean(axis=0))
    assert np.allclose(last.observations[0, :, 3], 8 / 12)
    assert np.allclose(last.rewards, env.current_game().payoffs(env.last_actions))


def test_the_drivers_have_settled_by_the_first_round():
    def on_short_road(warm_up):
        env = mce_envs.batch_env(games.pigou(40), 8, others="jsfp", seats=4, warm_up=warm_up)
        env.reset(seed=0)
        env.step(np.ones((8, 4), int))
        return env.last_actions[:, 4:].mean()

    assert on_short_road(0) < 0.6
    assert on_short_road(100) > 0.95


def episode(env):
    rounds = [env.step(np.full((2, 2), t % 3)) for t in range(env.max_cycles)]
    return np.array([np.asarray(observations) for observations, *_ in rounds])


@pytest.mark.parametrize("engine", ["numpy", "jax", "torch"])
def test_engines_and_pickles_play_alike(engine):
    pytest.importorskip(engine)
    options = OPTIONS | {"observation": Noisy("regrets", 0.1), "metrics": ()}
    plain, other = (mce_envs.batch_env(ROADS, 2, engine=e, **options) for e in ("numpy", engine))
    plain.reset(seed=3)
    other.reset(seed=3)
    assert np.allclose(episode(plain), episode(pickle.loads(pickle.dumps(other))), atol=1e-6)


def test_the_levels_and_changes_do_not_depend_on_it():
    met = []
    for warm_up in (0, 7):
        env = mce_envs.batch_env(ROADS, 2, **OPTIONS | {"warm_up": warm_up})
        env.reset(seed=1)
        episode(env)
        met.append(env.current_game(1))
    assert met[0].equals(met[1])


def test_it_runs_under_jit_and_vmap():
    jax = pytest.importorskip("jax")
    env = mce_envs.functional_env(games.pigou(40), others="jsfp", seats=1, warm_up=100, metrics=())

    def first_reward(key):
        return env.step(key, env.reset(key)[0], [1])[2]

    assert jax.jit(jax.vmap(first_reward))(jax.random.split(jax.random.key(0), 4)).max() < -0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warm_up": -1, "others": "jsfp"}, "warm_up must be from 0 to"),
        ({"warm_up": 5}, "warm_up needs learners"),
        ({"warm_up": 10**9, "others": "jsfp"}, "warm_up must be from 0 to 1,000,000"),
        ({"warm_up": 5, "others": [("jsfp", 4)]}, "add up to 6 players"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mce_envs.batch_env("braess", **options)
