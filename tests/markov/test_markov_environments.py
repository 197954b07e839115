"""A Markov game in every form of environment: its rules, its metrics, its end and its options."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from markov_enumeration import random_game, random_policy, uniform_policy
from named_games import MARKOV
from pettingzoo_checks import check_both_apis

import mce_envs
from mce_envs import Recorder, Scenario, changes, games
from mce_envs.agents import Frozen
from mce_envs.observations import Noisy

close = {"rel": 1e-9, "abs": 1e-9}
EVERY_PART = ("features", "time", "loads", "last_action", "reward", "id")


def small_levels(tabulated=False):
    return [random_game(seed, (3, 2), tabulated, (3, 3, 2)) for seed in range(3)]


def episode(env, seed=0):
    """Return the states, the actions and all results of one episode of random actions."""
    rng, states, actions = np.random.default_rng(seed), [], []
    results = [env.reset(seed=seed)]
    while not env.is_over:
        states.append(np.asarray(env.states))
        chosen = rng.integers(env.scenario.n_actions, size=(env.n_games, env.n_agents))
        results.append(env.step(chosen))
        actions.append(np.asarray(env.last_actions))
    return np.array(states), np.array(actions), results


@pytest.mark.parametrize(("tabulated", "paying_by_state"), [(False, 0), (True, 1), (False, 3)])
def test_rewards_and_metrics_equal_a_plain_recomputation(tabulated, paying_by_state):
    knowns = small_levels(tabulated)
    for known in knowns[:paying_by_state]:
        known.resources[:, 1] = known.resources[:, 0]
    env = mce_envs.batch_env(Scenario([known.game() for known in knowns]), 5)
    states, actions, (first, *steps) = episode(env)
    assert len(set(env.levels)) > 1
    assert {name: x.tolist() for name, x in first[1].items()} == {
        "welfare": [0] * 5,
        "hindsight_regret": [0] * 5,
    }
    for g, known in enumerate(knowns[level] for level in env.levels):
        s, a, total = states[:, g], actions[:, g], 0.0
        assert (known.transitions[s[:-1], a[:-1], s[1:]] > 0).all()
        for t, (_, rewards, terminated, truncated, info) in enumerate(steps):
            used = known.resources[s[t], a[t]]
            expected = [known.reward(i, t, s[t, i], a[t, i], np.delete(used, i)) for i in range(5)]
            total += np.mean(expected)
            assert rewards[g] == pytest.approx(expected, **close)
            assert info["welfare"][g] == pytest.approx(total, **close)
            regret = known.hindsight_regret(s, a) if t == 2 else 0
            assert info["hindsight_regret"][g] == pytest.approx(regret, **close)
            assert (terminated[g], truncated[g]) == (t == 2, False)


@pytest.mark.parametrize("rows", [(), (2,), (5,)])
def test_sampled_plays_agree_with_the_exact_occupancy_and_welfare(rows):
    known, n_games = small_levels()[0], 20_000
    game, policy = known.game(), random_policy(known, *rows)
    tables, options = known.per_player(policy), {"action_mode": "mixed", "metrics": "welfare"}
    env = mce_envs.batch_env(game, n_games, others=policy, seats=[3], **options)
    env.reset(seed=0)
    for t, expected in enumerate(known.per_player(game.occupancy(policy)).swapaxes(0, 1)):
        states = env.states
        info = env.step(tables[3, t, states[:, 3:4]])[-1]
        found = np.eye(6)[2 * states + env.last_actions].mean(axis=0)
        assert found == pytest.approx(expected.reshape(5, 6), abs=4 * 0.5 / n_games**0.5)
    error = info["welfare"].std() / n_games**0.5
    assert info["welfare"].mean() == pytest.approx(game.welfare(policy), abs=4 * error)


@pytest.mark.parametrize("own_features", [False, True])
def test_observations_and_the_state_show_what_they_say(own_features):
    rng = np.random.default_rng(0)
    levels = [
        known.game(features=rng.normal(size=(2, steps, 3, 4)) if own_features else None)
        for known, steps in zip(small_levels(), (3, 1, 3), strict=True)
    ]
    env = mce_envs.batch_env(Scenario(levels), 3, observation=EVERY_PART)
    seen, _ = env.reset(seed=0, options={"level": [1, 2, 0]})
    last_actions, rewards, population_of = np.zeros((3, 5, 2)), np.zeros((3, 5)), [0, 0, 0, 1, 1]
    for t in range(3):
        for g, states in enumerate(env.states):
            default = levels[env.levels[g]].observations()[population_of, t, states]
            loads = np.tile(np.bincount(states, minlength=3) / 5, (5, 1))
            expected = np.hstack([default, loads, last_actions[g], rewards[g, :, None], np.eye(5)])
            assert (seen[g] == expected.astype(np.float32)).all()
            assert all(row in env.single_observation_space for row in seen[g])
            shares = [np.eye(3)[x].mean(axis=0) for x in (states[:3], states[3:])]
            assert env.state()[g] == pytest.approx([*shares[0], *shares[1], t / 3])
        actions = rng.integers(2, size=(3, 5))
        seen, rewards, *_ = env.step(actions)
        last_actions = np.eye(2)[actions]
    assert env.state()[0] in env.state_space


@pytest.mark.parametrize("mode", ["team", "welfare"])
def test_shared_rewards(mode):
    known = small_levels()[0]
    own = episode(mce_envs.batch_env(known.game(), others=random_policy(known), seats=[1, 4]))[2]
    options = {"others": random_policy(known), "seats": [1, 4], "reward_mode": mode}
    shared = episode(mce_envs.batch_env(known.game(), **options))[2]
    expected = own[1][1].mean() if mode == "team" else own[1][4]["welfare"][0]
    assert shared[1][1].tolist() == [pytest.approx([expected] * 2)]


@pytest.mark.parametrize("engine", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_the_engines_play_alike(engine):
    pytest.importorskip(engine)
    knowns = small_levels(tabulated=True)
    scenario = Scenario([known.game() for known in knowns])
    options = {"observation": EVERY_PART, "others": random_policy(knowns[0], 2), "seats": 3}
    envs = [mce_envs.batch_env(scenario, 4, engine=x, **options) for x in ("numpy", engine)]
    (states, _, expected), (found_states, _, found) = map(episode, envs)
    assert (found_states == states).all()
    for (*arrays, info), (*wanted, wanted_info) in zip(found, expected, strict=True):
        for x, y in zip([*arrays, *info.values()], [*wanted, *wanted_info.values()], strict=True):
            assert np.asarray(x) == pytest.approx(y, abs=1e-9)


@pytest.mark.slow
def test_the_functional_form_under_jit_and_vmap():
    jax = pytest.importorskip("jax")
    knowns = small_levels()
    env = mce_envs.functional_env(Scenario([known.game() for known in knowns]))

    def play(key):
        def step(state, key):
            actions = jax.random.randint(key, (5,), 0, 2)
            after, _, rewards, done, info = env.step(key, state, actions)
            return after, (env.states(state), actions, rewards, done, info["hindsight_regret"])

        state = env.reset(key)[0]
        return state.level, *jax.lax.scan(step, state, jax.random.split(key, 4))[1]

    results = jax.jit(jax.vmap(play))(jax.random.split(jax.random.key(0), 4))
    for level, states, actions, rewards, done, regret in zip(*map(np.array, results), strict=True):
        expected = knowns[level].hindsight_regret(states[:3], actions[:3])
        assert regret[:3] == pytest.approx([0, 0, expected], rel=1e-6)
        assert done.tolist() == [False, False, True, True]
        assert np.isnan(rewards).any(axis=1).tolist() == [False, False, False, True]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_continues_alike(clone):
    env = gymnasium.make("mce_envs/Charging-v0", n_players=5).unwrapped
    env.reset(seed=1)
    env.step(1)
    other = clone(env)
    assert [env.step(1)[1:] for _ in range(11)] == [other.step(1)[1:] for _ in range(11)]


@pytest.mark.filterwarnings("ignore:Observation numpy array is all zeros")
@pytest.mark.parametrize("name", MARKOV)
def test_pettingzoos_checkers(name):
    module = getattr(mce_envs, f"{name}_v0")

    def parallel(**options):
        return module.parallel_env(n_players=3, **options)

    def aec(**options):
        return module.env(n_players=3, **options)

    check_both_apis(parallel, aec, cycles=30, aec_cycles=100)


@pytest.mark.parametrize(
    "name", [x if x == "charging" else pytest.param(x, marks=pytest.mark.slow) for x in MARKOV]
)
def test_the_checkers_of_gymnasium_and_sb3(name):
    env = gymnasium.make(f"mce_envs/{MARKOV[name].id}")
    check_env(env.unwrapped)
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(env)


def test_every_form_terminates_at_the_horizon_whatever_is_assigned():
    game = random_game(0).game()
    parallel, aec = mce_envs.parallel_env(game), mce_envs.env(game, max_cycles=2)
    single = gymnasium.make("mce_envs/Rides-v0", game=game)
    vector = gymnasium.make_vec("mce_envs/Rides-v0", 2, game=game)
    for env in (parallel, aec, single, vector):
        env.reset(seed=0)
        env.unwrapped.max_cycles = 1
    for is_last in (False, True):
        flags = parallel.step(dict.fromkeys(parallel.agents, 0))[2:4]
        assert [set(x.values()) for x in flags] == [{is_last}, {False}]
        for _ in range(3):
            aec.step(0)
        assert aec.last()[2:4] == single.step(0)[2:4] == (is_last, False)
        assert [x.tolist() for x in vector.step([0, 0])[2:4]] == [[is_last] * 2, [False] * 2]
    assert (parallel.states.shape, vector.states.shape, parallel.agents) == ((3,), (2, 3), [])
    assert vector.step([0, 0])[0][:, -1].tolist() == [0, 0]


def test_sb3_does_not_bootstrap_past_the_horizon():
    pytest.importorskip("stable_baselines3")
    env = mce_envs.sb3_vec_env(random_game(0).game(), 2)
    env.reset()
    _, _, dones, infos = [env.step(np.zeros(6, int)) for _ in range(2)][-1]
    assert dones.all()
    assert not any(info["TimeLimit.truncated"] for info in infos)
    assert infos[0]["terminal_observation"][-1] == 1


def test_gymnasiums_others_play_an_equilibrium_of_their_level():
    # Road 0 costs 4 k / n, and road 1 costs 1 or 3: a quarter or three quarters take road 0.
    levels = [
        games.MarkovCongestionGame(
            [[[1], [1]]], [[0, 4e-4], [x]], [1], 1, 10**4, resources=[[0, 1]]
        )
        for x in (1, 3)
    ]
    env = gymnasium.make_vec("mce_envs/Rides-v0", 2, game=Scenario(levels))
    env.reset(seed=0, options={"level": [1, 0]})
    assert env.step([0, 0])[1] == pytest.approx([-3, -1], abs=0.07)


def test_others_may_be_nested_lists_that_look_like_pairs_of_a_mixture():
    rooms = games.MarkovCongestionGame([np.eye(2)] * 2, [[0, 1]] * 2, [1, 0], 2, n_players=3)
    env = mce_envs.batch_env(rooms, others=[[[0, 1], [0, 1]]] * 2)
    env.reset(seed=0)
    env.step([[0]])
    assert env.states.tolist() == [[0, 1, 1]]


def test_render_draws_the_crowd():
    env = mce_envs.parallel_env("evacuation")
    env.reset(seed=0)
    frames = [env.render("rgb_array")]
    env.step(dict.fromkeys(env.agents, 0))
    frames.append(env.render("rgb_array"))
    assert frames[0].shape == frames[1].shape
    assert (frames[0][-400:] != frames[1][-400:]).any()
    title, *_, grid = env.render("ansi").split("\n\n")
    assert title.startswith("Step 1 of 20, 60 players")
    cells = grid.split()
    assert cells.count("#") == 12
    counts = [int(cell) if cell.isdigit() else 0 for cell in cells]
    assert counts == np.bincount(env.states, minlength=49).tolist()


CHARGING = games.charging(4)
UNIFORM = uniform_policy(CHARGING)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cycles": 200}, "max_cycles must be the game's horizon, 12"),
        ({"metrics": "ne_gap"}, r"'ne_gap' needs many plays.*metrics\.ne_gap"),
        ({"metrics": "hindsight"}, "Did you mean 'hindsight_regret'"),
        ({"observation": "centroid"}, "no observation 'centroid'"),
        ({"observation": ("features", "regrets")}, "no observation 'regrets'"),
        ({"observation": Noisy("reward", 0.1)}, "no observation Noisy"),
        ({"others": UNIFORM, "warm_up": 3}, "warm_up"),
        ({"others": "jsfp"}, "`others` must be a policy table"),
        ({"others": [("jsfp", 3)]}, "`others` must be a policy table"),
        ({"others": [("jsfp", [1, 2, 3])]}, "`others` must be a policy table"),
        ({"others": UNIFORM * 2}, "others: step 0"),
        ({"others": UNIFORM[1:]}, "others must have shape"),
        ({"others": [[UNIFORM]] * 2}, "others must be one policy"),
        ({"others": UNIFORM, "seats": 4}, "`others` has no seat"),
        ({"seats": 2}, "seats leaves 2 players"),
        ({"tolls": True}, "tolls"),
        ({"recorder": Recorder(games.pigou(4), 5)}, "a recorder needs frequencies"),
        ({"n_games": 10**6}, "hindsight_regret would hold"),
    ],
)
def test_an_option_without_an_effect_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mce_envs.batch_env(CHARGING, **options)


def test_what_belongs_to_repeated_games_is_refused_and_the_reverse():
    with pytest.raises(ValueError, match=r"changes\[0\], Drift, needs a congestion game without"):
        Scenario(CHARGING, [changes.Drift(0.1)])
    with pytest.raises(ValueError, match="tolls need a congestion game without states"):
        mce_envs.toll_env(CHARGING)
    with pytest.raises(ValueError, match="'features' needs a Markov"):
        mce_envs.batch_env("pigou", observation="features")
    env = mce_envs.batch_env("pigou")
    env.reset()
    assert not hasattr(env, "states")


def test_a_frozen_policy_plays_through_policy():
    env = mce_envs.parallel_env(CHARGING, observation=("loads", "features"))
    act = mce_envs.policy(Frozen(lambda x: (x[..., 0] > 0.6).astype(int), "features"), env)
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions = act(observations)
        assert list(actions.values()) == (env.states // 13 >= 3).tolist()
        observations = env.step(actions)[0]


@pytest.mark.parametrize(
    ("learner", "advice"),
    [("jsfp", "In `play`"), ("ecfp", "In `play`"), (Frozen(np.argmax, "loads"), "build it with")],
)
def test_policy_advises_only_an_observation_that_a_markov_game_has(learner, advice):
    with pytest.raises(ValueError, match=advice):
        mce_envs.policy(learner, mce_envs.parallel_env(CHARGING))
