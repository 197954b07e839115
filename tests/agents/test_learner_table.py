"""What holds for every learner in the table."""

import pickle

import numpy as np
import pytest
from learner_cases import DEFAULTS, WITH_OPTIONS, history, history_in_env, roads

import mce_envs
from mce_envs import games, play
from mce_envs.agents import LEARNERS, make_learner
from mce_envs.observations import parts_of


def counts(game, learner, rounds=30, seed=0, **options):
    run = play(game, learner, rounds, seed, metrics=(), at=[], **options)
    return np.rint(np.asarray(run.frequencies) * rounds)


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_play_equals_policy(name):
    learner = make_learner(name)
    played = history_in_env(roads(), learner, learner.observation, 30, seed=5)
    np.testing.assert_array_equal(played, history(roads(), learner, 30, seed=5)[0])


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_a_list_of_seeds_equals_lone_runs(name):
    alone = [counts(roads(), name, seed=seed)[0] for seed in (3, 1, 4)]
    np.testing.assert_array_equal(counts(roads(), name, seed=[3, 1, 4]), alone)


@pytest.mark.parametrize("name", DEFAULTS)
def test_the_unit_and_the_zero_of_payoffs_do_not_matter(name):
    plain = counts(roads(), name, 60, n_games=4)
    shifts = () if name == "aspiration" else (1000, -1000)  # Its rule divides by the cost.
    for change in ({"scale": 1e-6}, {"scale": 1e6}, *({"shift": x} for x in shifts)):
        np.testing.assert_array_equal(counts(roads(**change), name, 60, n_games=4), plain)


@pytest.mark.parametrize("name", [name for name in DEFAULTS if name != "random"])
def test_each_seat_of_a_mixed_population_learns_its_own_preference(name):
    liked = np.array([0, 1, 2, 2, 0, 1, 1])
    game = games.CongestionGame([[0, 0.01]] * 3, preferences=np.eye(3)[liked])
    rounds = 800 if name == "simple_experimentation" else 250  # it seldom tries another action
    run = play(game, [("random", 2), (name, 3), ("jsfp", 2)], rounds, metrics=(), at=[], n_games=3)
    assert (run.frequencies.mean(axis=0).argmax(axis=1) == liked)[2:].all()


def test_all_learners_share_one_game_alike_in_play_and_policy():
    learners = [make_learner(name) for name in WITH_OPTIONS]
    observation = tuple({part: 0 for one in learners for part in parts_of(one.observation)})
    pairs, game = [(learner, 2) for learner in learners], roads(2 * len(learners))
    played = history_in_env(game, pairs, observation, 20)
    np.testing.assert_array_equal(np.eye(3)[played].sum(axis=0), counts(game, pairs, 20)[0])


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_it_pickles_before_and_during_play(name):
    learner = make_learner(name)
    assert pickle.loads(pickle.dumps(learner)) == learner
    env = mce_envs.batch_env(roads(), others=learner, seats=[4], metrics=())
    env.reset(seed=0)
    for _ in range(5):
        env.step([[0]])
    copy = pickle.loads(pickle.dumps(env))
    for _ in range(10):
        env.step([[1]])
        copy.step([[1]])
        np.testing.assert_array_equal(copy.last_actions, env.last_actions)


@pytest.mark.parametrize("name", DEFAULTS)
def test_games_without_a_choice_or_a_reason_to_choose(name):
    lone_road, lone_player = games.CongestionGame([[0, 1]], n_players=3), roads(1)
    flat = games.CongestionGame([[0], [0]], n_players=4)
    for game in (lone_road, lone_player, flat):
        assert set(history(game, name, 8).flat) <= set(range(game.n_actions))
        assert (counts(game, name, 8, precision="float32").sum(axis=-1) == 8).all()


def assert_engine_equals_numpy(engine, learner, game):
    pytest.importorskip(engine)
    np.testing.assert_array_equal(
        counts(game, learner, 12, n_games=2, engine=engine), counts(game, learner, 12, n_games=2)
    )


@pytest.mark.parametrize("engine", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_other_engines_equal_numpy(name, engine):
    assert_engine_equals_numpy(engine, name, roads())


@pytest.mark.slow
def test_all_learners_in_one_jitted_game_equal_numpy():
    assert_engine_equals_numpy("jax", [(name, 2) for name in LEARNERS], roads(2 * len(LEARNERS)))


@pytest.mark.parametrize(
    ("n_players", "n_roads", "rounds"),
    [
        (30, 4, 1000),
        pytest.param(30, 4, 5000, marks=pytest.mark.slow),
        pytest.param(10, 4, 5000, marks=pytest.mark.slow),
        pytest.param(10_000, 10, 1000, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("name", [name for name in DEFAULTS if name != "random"])
def test_the_defaults_halve_the_gap_of_random_play(name, n_players, n_roads, rounds):
    game = games.parallel_roads(n_players, n_roads)
    of_random_play = mce_envs.metrics.ne_gap(game, np.full((n_players, n_roads), 1 / n_roads))
    run = play(game, name, rounds, metrics="ne_gap", at=[])
    assert run.metrics["ne_gap"][0, -1] < of_random_play / 2


@pytest.mark.parametrize(
    ("text", "error", "named"),
    [
        ("sampled_fp:samples=0", ValueError, "samples"),
        ("sampled_fp:samples=10000000", ValueError, "fewer samples"),
        ("adaptive_play:memory=2,samples=3", ValueError, "samples must be from 1 to 2"),
        ("adaptive_play:memory=100000000", ValueError, "shorter memory"),
        ("aspiration:sensitivity=-1", ValueError, "sensitivity"),
        ("aspiration:step_size=0", ValueError, "step_size"),
        ("aspiration:level=0", ValueError, "level must not be 0"),
        ("ecfp:smoothing=-1", ValueError, "smoothing"),
        ("ecfp:step_size=2", ValueError, "step_size"),
        ("distributed_ecfp:graph=rnig", ValueError, "Did you mean 'ring'"),
        ("jsfp:willingness=0", ValueError, "willingness"),
        ("best_reply:forgetting=0.5", ValueError, "unknown option"),
        ("regret_matching:memory=1.5", TypeError, "memory"),
        ("regret_matching:willingness=2", ValueError, "willingness"),
        ("regret_matching:plus=1", TypeError, "plus must be true or false"),
        ("regret_matching:memory=3,predictive=true", ValueError, "no memory"),
        ("proportional:rate=0", ValueError, "rate must be above 0"),
        ("proportional:scale=0", ValueError, "scale must be above 0"),
        ("log_linear:beta=-1", ValueError, "beta"),
        ("log_linear:warm_up=3", TypeError, "warm_up"),
        ("hedge:learning_rate=fast", TypeError, "learning_rate"),
        ("exp3:bounds=(1,0)", ValueError, "bounds"),
        ("q_learning:step_size=0", ValueError, "step_size"),
        ("q_learning:exploration=1.5", ValueError, "exploration"),
        ("simple_experimentation:exploration=0", ValueError, "exploration"),
    ],
)
def test_a_bad_setting_is_named(text, error, named):
    with pytest.raises(error, match=named):
        play(roads(), text, 1)
