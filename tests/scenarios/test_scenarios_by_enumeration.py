"""Rewards and every metric equal their definitions in each round of a changing game."""

import itertools

import numpy as np
import pytest
from small_scenarios import FAMILIES, ROUTES, SIZES, M, N, congestion_level, make, planned

import mce_envs
from mce_envs import changes, games
from mce_envs.arrays import engine_of
from mce_envs.core.info import METRICS

LEVELS = [2, 0, 1, 2]
SLOW = pytest.mark.slow


NAMES = [name for name in METRICS if name != "potential"]  # some of these games have none


def close(actual, expected):
    np.testing.assert_allclose(engine_of(actual).to_numpy(actual), expected, 1e-9, 1e-9)


def at_reset(known):
    uniform = np.full((N, M), 1 / M)
    welfare = known.untolled.expected(uniform).mean(axis=1)
    paid = welfare - known.game.expected(uniform).mean(axis=1)
    gaps = known.game.gaps(uniform)
    return gaps | {
        "pure_ne_gap": gaps["ne_gap"],
        "welfare": welfare.mean(),
        "mean_welfare": welfare.mean(),
        "regret": np.zeros(N),
        "cce_gap": 0,
        "dynamic_regret": 0,
        "revenue": (paid * known.values_of_time).mean(),
    }


def after(rounds):
    """The metrics after (definition, joint action) pairs, each round in its own game."""
    known, last = rounds[-1]
    regrets = np.array([one.game.regrets(y) for one, y in rounds])
    welfare = [one.untolled.payoffs(y).mean() for one, y in rounds]
    paid = known.untolled.payoffs(last) - known.game.payoffs(last)
    return known.game.gaps(np.eye(M)[np.array([y for _, y in rounds])].mean(axis=0)) | {
        "pure_ne_gap": regrets[-1].max(),
        "welfare": welfare[-1],
        "mean_welfare": np.mean(welfare),
        "regret": regrets.mean(axis=0).max(axis=1),
        "cce_gap": max(0, regrets.mean(axis=0).max()),
        "dynamic_regret": regrets.max(axis=2).mean(),
        "revenue": (paid * known.values_of_time).mean(),
    }


def check(info, copy, wanted):
    assert wanted.keys() == set(NAMES)
    for name, value in wanted.items():
        close(info[name][copy], value)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("engine", "seed"),
    [("numpy", 0), *(pytest.param(*case, marks=SLOW) for case in [("torch", 1), ("jax", 2)])],
)
def test_every_copy_plays_its_own_level_in_each_rounds_game(family, engine, seed):
    pytest.importorskip(engine)
    scenario, definition = make(family, seed)
    parts = ("regrets", "reward", "preferences")
    env = mce_envs.batch_env(scenario, 4, metrics=NAMES, observation=parts, engine=engine)
    _, info = env.reset(options={"level": LEVELS})
    for copy in range(3):
        check(info, copy, at_reset(definition(LEVELS[copy], 0)))
    played = np.random.default_rng(seed).integers(M, size=(4, 4, N))
    for t, actions in enumerate(played, 1):
        observations, rewards, _, _, info = env.step(actions)
        for copy, level in enumerate(LEVELS[:3]):
            rounds = [(definition(level, s), y[copy]) for s, y in enumerate(played[:t], 1)]
            known = rounds[-1][0].game
            check(info, copy, after(rounds))
            close(rewards[copy], known.payoffs(actions[copy]))
            close(env.current_game(copy).deviation_payoffs([0] * N), known.deviations([0] * N))
            close(env.current_game(copy).preferences, rounds[-1][0].preferences)
            regrets = np.mean([one.game.regrets(y) for one, y in rounds], axis=0)
            seen = np.column_stack(
                [regrets, known.payoffs(actions[copy]), rounds[-1][0].preferences]
            )
            np.testing.assert_allclose(observations[copy], seen, 1e-6, 1e-6)  # none is clipped


@pytest.mark.parametrize("family", ["parallel table, tolled", "routed polynomial, tolled"])
def test_random_changes_keep_the_metrics_exact(family):
    random = [changes.Incidents(0.5, 2, 3), changes.Drift(0.3)]
    scenario, definition = make(family, 3, random)
    env = mce_envs.batch_env(scenario, metrics=NAMES)
    # On roads that cost 1, the same seed shows the random factors as costs.
    unit = games.CongestionGame([[1]] * 3, n_players=1)
    gauge = mce_envs.batch_env(mce_envs.Scenario(unit, random))
    env.reset(seed=1, options={"level": 0}), gauge.reset(seed=1)
    rounds = []
    for t, y in enumerate(np.random.default_rng(0).integers(M, size=(4, N)), 1):
        gauge.step([[0]])
        rounds.append((definition(0, t, gauge.current_game().resource_costs([0])), y))
        check(env.step([y])[4], 0, after(rounds))


@SLOW
@pytest.mark.parametrize(
    "family", ["parallel table, tolled", "routed polynomial, tolled, closures", "pairwise"]
)
def test_different_levels_under_jit_and_vmap(family):
    jax = pytest.importorskip("jax")
    scenario, definition = make(family, 4)
    env = mce_envs.functional_env(scenario, metrics=NAMES)
    keys, played = (
        jax.random.split(jax.random.key(0), 4),
        np.random.default_rng(0).integers(M, size=(3, 4, N)),
    )
    with jax.enable_x64(True):
        state, _, info = jax.jit(jax.vmap(env.reset))(keys, np.array(LEVELS))
        check(info, 1, at_reset(definition(LEVELS[1], 0)))
        step = jax.jit(jax.vmap(env.step))
        for actions in played:
            state, *_, info = step(keys, state, actions)
        for copy, level in enumerate(LEVELS):
            check(
                info,
                copy,
                after([(definition(level, t), y[copy]) for t, y in enumerate(played, 1)]),
            )
    drawn = jax.jit(jax.vmap(env.reset))(jax.random.split(keys[0], 300))[0].level
    assert np.bincount(drawn).tolist() == pytest.approx([100] * 3, abs=30)


@pytest.mark.parametrize("tolls", ["fixed", "marginal"])
@pytest.mark.parametrize("kind", ["polynomial", "table"])
def test_the_potential_rises_by_a_deviators_gain_under_tolls_and_changes(kind, tolls):
    game, definition = congestion_level(np.random.default_rng(5), ROUTES, SIZES, kind, tolls)
    env = mce_envs.batch_env(mce_envs.Scenario(game, make("routed table", 0)[0].changes))
    env.reset()
    env.step([[0] * N]), env.step([[0] * N])
    for one, known in [(game, definition()), (env.current_game(), definition(*planned(2)))]:
        everything = list(itertools.product(range(M), repeat=N))
        potential = one.potential(everything).reshape([M] * N)
        payoffs = np.array([known.game.payoffs(y) for y in everything])
        close(one.payoffs(everything), payoffs)
        close(one.welfare(everything), [known.untolled.payoffs(y).mean() for y in everything])
        for i in range(N):
            close(np.diff(potential, axis=i), np.diff(payoffs[:, i].reshape([M] * N), axis=i))


@pytest.mark.parametrize(
    "learner", ["fp", "ecfp", "distributed_ecfp", "sampled_fp", "adaptive_play"]
)
def test_learners_that_know_the_game_reply_in_the_last_rounds(learner):
    levels = [games.CongestionGame(costs, n_players=3) for costs in ([[1], [2]], [[2], [1]])]
    closure = changes.Event(3, 3, [0], extra=1000)
    learner += ":memory=1,samples=1" * (learner == "adaptive_play")
    run = mce_envs.play(
        mce_envs.Scenario(levels, [closure]), learner, 5, n_games=2, level=[0, 1], at=range(2, 6)
    )
    assert run.counts[..., 0].tolist() == [[3, 3, 0, 3], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("family", "engine"),
    [
        ("parallel table, tolled, closures", "numpy"),
        ("routed polynomial, tolled, closures", "numpy"),
        pytest.param("routed table, closures", "torch", marks=SLOW),
        pytest.param("routed polynomial, tolled, closures", "jax", marks=SLOW),
    ],
)
def test_the_game_of_a_closed_round_is_an_ordinary_game(family, engine):
    pytest.importorskip(engine)
    scenario, definition = make(family, 7)
    run = mce_envs.play(scenario, "random", 3, n_games=3, level=range(3), metrics=(), engine=engine)
    everything = list(itertools.product(range(M), repeat=N))
    profile = np.random.default_rng(0).dirichlet(np.ones(M), N)
    for level in range(3):
        game, known = run.game_at(3, level), definition(level, 3)
        payoffs = np.array([known.game.payoffs(y) for y in everything])
        close(game.payoffs(everything), payoffs)
        close(game.expected_payoffs(profile), known.game.expected(profile))
        close(game.welfare([0, 1, 2, 1]), known.untolled.payoffs([0, 1, 2, 1]).mean())
        potential = game.potential(everything).reshape([M] * N)
        close(np.diff(potential, axis=0), np.diff(payoffs[:, 0].reshape([M] * N), axis=0))
        assert not game.loads(everything)[:, 2].any()


def test_a_recorder_scores_each_round_in_its_own_game():
    scenario, definition = make("routed polynomial, tolled, closures", 6)
    recorder = mce_envs.Recorder(scenario, 4, NAMES, at=[3], tail=0.5)
    env, rounds = mce_envs.batch_env(scenario, max_cycles=2, recorder=recorder), []
    for level in (1, 0):
        env.reset(options={"level": level})
        for t, y in enumerate(np.random.default_rng(level).integers(M, size=(2, N)), 1):
            env.step([y])
            rounds.append((definition(level, t), y))
    run = recorder.run()
    check({name: x[0] for name, x in run.metrics.items()}, 0, after(rounds[:3]))
    check(run.tail_metrics, 0, after(rounds[2:]))
    close(run.returns[0], sum(known.game.payoffs(y) for known, y in rounds))


def test_a_toll_on_the_shortcut_undoes_braess_paradox():
    game = games.braess(60)
    for one, welfare in [(game, -92), (game.with_tolls([0, 0, 0, 0, 30]), -83)]:
        run = mce_envs.play(one, "jsfp", 1000, metrics=("welfare", "pure_ne_gap"))
        assert run.metrics["pure_ne_gap"][0, -1] < 1e-9
        assert run.metrics["welfare"][0, -1] == pytest.approx(welfare, abs=0.5)


def test_amounts_replace_earlier_tolls_and_keep_the_values_of_time():
    road = games.CongestionGame([[0, 1]], n_players=2)
    tolled = road.with_tolls().with_tolls([100], values_of_time=[1, 2]).with_tolls([6])
    assert tolled.payoffs([0, 0]).tolist() == [-8, -5]
    assert not tolled.preferences.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1],), "amounts must not be negative, got the toll -1.0 on resource 1"),
        (([1],), "amounts must hold one toll per resource, 2"),
        (([1, np.nan],), "amounts must be finite"),
        (([1, 1], [1, 0, 1]), "values_of_time must be positive"),
        (([1, 1], [1, 1]), "values_of_time must hold one value per player, 3"),
        ((None, [1, 2, 1]), "marginal-cost tolls need equal values_of_time"),
    ],
)
def test_bad_tolls_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        games.pigou(3).with_tolls(*arguments)


def test_the_record_shows_a_short_late_event():
    closure = mce_envs.Scenario(games.pigou(4), changes.Event(803, 804, extra=10))
    run = mce_envs.play(closure, "random", 1000, metrics="welfare")
    assert run.rounds[run.metrics["welfare"][0] < -10].tolist() == [803, 804]
    assert {1, 802, 805} <= set(run.rounds)
    assert np.diff(run.rounds).max() == 10


@pytest.mark.parametrize("engine", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
def test_the_metric_potential_is_that_of_each_copys_last_game(engine):
    pytest.importorskip(engine)
    levels = [mce_envs.games.CongestionGame([np.sqrt, [x, 1]], n_players=3) for x in (0, 1)]
    event = mce_envs.changes.Event(start=1, resources=[1], factor=2)
    env = mce_envs.batch_env(
        mce_envs.Scenario(levels, [event]), 2, metrics="potential", engine=engine
    )
    close(env.reset(options={"level": [0, 1]})[1]["potential"], -1 - 2**0.5 - np.array([1, 2]))
    close(env.step([[0, 1, 1]] * 2)[-1]["potential"], [-1 - 2 * (1 + 2), -1 - 2 * (2 + 3)])
