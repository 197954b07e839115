"""Learners that play tables, the named Markov games, and the tasks on them."""

import dataclasses

import numpy as np
import pytest
from markov_enumeration import random_game, uniform_policy
from named_games import MARKOV
from scipy.special import softmax

from mce_envs import Scenario, agents, games, metrics, play, tasks
from mce_envs.baselines.references import reference_record

close = {"rel": 1e-9, "abs": 1e-9}
LEARNERS = ["ecfp", "fp", "jsfp", "best_reply", "random", "mirror_descent"]
KNOWN = random_game(5)


def tables_played(learner, rounds, known=KNOWN):
    """Return each player's table in each round, (rounds, n, horizon, S, m)."""
    runs = [play(known.game(), learner, t, metrics=(), at=()) for t in range(1, rounds + 1)]
    return np.array([known.per_player(run.actions[0]) for run in runs])


def paths_of(tables, known=KNOWN):
    return np.array([[known.path_probabilities(*x) for x in enumerate(row)] for row in tables])


@pytest.mark.parametrize(
    "learner", [*LEARNERS, [("ecfp", 1), ("jsfp:willingness=0.5", 2)]], ids=str
)
def test_the_record_of_a_run_equals_enumeration(learner):
    names = "ne_gap", "mce_gap", "pure_ne_gap", "welfare", "mean_welfare", "nash_conv"
    run = play(KNOWN.game(), learner, 4, metrics=(*names, "dynamic_regret"), at=(), tail=0.5)
    tables = tables_played(learner, 4)
    occupancies = np.array([[KNOWN.occupancy(*x) for x in enumerate(row)] for row in tables])
    assert KNOWN.per_player(run.frequencies[0]) == pytest.approx(occupancies.mean(0), **close)
    policy = KNOWN.per_player(run.policy[0])
    assert paths_of([policy]).sum(axis=-1) == pytest.approx(1)
    assert KNOWN.occupancy(2, policy[2]) == pytest.approx(occupancies.mean(0)[2], **close)
    assert run.crowd[0] == pytest.approx(occupancies.mean((0, 1)).sum(-1), **close)
    returns, best = np.array([KNOWN.values(row) for row in tables]).swapaxes(0, 1)
    gains = np.subtract(*KNOWN.values(policy)[::-1])
    expected = {
        "ne_gap": gains.max(),
        "mce_gap": np.subtract(*KNOWN.values(policy, against_centroids=True)[::-1]).max(),
        "pure_ne_gap": (best - returns)[-1].max(),
        "welfare": returns[-1].mean(),
        "mean_welfare": returns.mean(),
        "nash_conv": gains.sum(),
        "dynamic_regret": (best - returns).mean(),
    }
    assert {name: x.item() for name, x in run.metrics.items()} == pytest.approx(expected, **close)
    assert run.returns[0] == pytest.approx(returns.sum(axis=0), **close)
    assert run.tail_metrics["mean_welfare"][0] == pytest.approx(returns[2:].mean(), **close)


@pytest.mark.parametrize("learner", ["fp", "ecfp", "ecfp:step_size=0.5", "jsfp:willingness=1"])
def test_each_table_is_a_best_reply_to_what_the_rule_believes(learner):
    paths = paths_of(tables_played(learner, 5))
    every = [paths_of([[x] * 3])[0] for x in KNOWN.deterministic_policies()]
    for t, i in np.ndindex(4, 3):
        fades = learner in ("ecfp:step_size=0.5", "jsfp:willingness=1")
        weights = (
            0.5 ** np.minimum(np.arange(t + 1, 0, -1), t) if fades else np.ones(t + 1) / (t + 1)
        )
        mean = np.tensordot(weights, paths[: t + 1], 1)
        if learner.startswith("jsfp"):
            believed = weights @ [KNOWN.by_own_path(i, row) for row in paths[: t + 1]]
        else:
            centroids = [mean[KNOWN.population_of == p].mean(0) for p in KNOWN.population_of]
            believed = KNOWN.by_own_path(i, mean if learner == "fp" else centroids)
        assert paths[t + 1, i] @ believed == pytest.approx(max(x[i] @ believed for x in every))


def test_smoothing_and_mirror_descent_are_softmaxes_of_action_values():
    # Two players, and roads that cost k and k + 1. Against uniform play they cost 1.5 and 2.5.
    game = games.MarkovCongestionGame([[[1], [1]]], [[0, 1], [1, 1]], [1], 1, 2, resources=[[0, 1]])
    second = softmax(np.array([-1.5, -2.5]) / 2)
    assert play(game, "ecfp:smoothing=2", 2).actions.ravel() == pytest.approx(second)
    third = softmax((np.array([-1.5, -2.5]) - [1, 2] - second) / 2)
    assert play(game, "mirror_descent:learning_rate=0.5", 3).actions.ravel() == pytest.approx(third)


@pytest.mark.parametrize(("learner", "share"), [("jsfp", 0.1), ("ecfp:willingness=0.3", 0.3)])
def test_willingness_is_the_share_that_moves(learner, share):
    game = games.MarkovCongestionGame([[[1], [1]]], [[0]], [1], 1, 20_000, rewards=[0, 1])
    before, after = play(game, learner, 2).counts[0, :, 0]
    assert 1 - after / before == pytest.approx(share, abs=0.02)


def test_the_default_rate_of_mirror_descent_ignores_the_unit():
    scaled = KNOWN.game(costs=(1024 * np.array(KNOWN.costs)), rewards=1024 * KNOWN.rewards)
    policies = [play(game, "mirror_descent", 30).policy for game in (KNOWN.game(), scaled)]
    assert policies[0] == pytest.approx(policies[1], **close)


@pytest.mark.parametrize("engine", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_the_engines_and_lone_runs_agree(engine):
    pytest.importorskip(engine)
    scenario = Scenario([random_game(seed).game() for seed in range(2)])
    learner, options = (
        [("mirror_descent", 1), ("jsfp", 1), ("ecfp", 1)],
        {"at": [], "tail": 0.5, "metrics": "ne_gap"},
    )
    run = play(scenario, learner, 8, [3, 4], level=[0, 1], engine=engine, **options)
    lone = play(scenario.levels[1], learner, 8, 4, **options)
    assert np.asarray(run.policy)[1] == pytest.approx(lone.policy[0], **close)
    for name, value in lone.tail_metrics.items():
        assert np.asarray(run.tail_metrics[name])[1] == pytest.approx(value[0], **close)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("hedge", "Hedge cannot play a Markov"),
        ("better_reply", "BetterReply cannot play a Markov"),
        ("jsfp:noise=0.1", "noise and delay"),
        (lambda observations: 0, r"metrics\.ne_gap"),
    ],
)
def test_other_learners_are_refused_by_name(learner, message):
    with pytest.raises(ValueError, match=message):
        play(KNOWN.game(), learner)


def test_a_comparisons_gap_unit_takes_each_level_once():
    knowns = [random_game(seed) for seed in range(3)]
    uniform = uniform_policy(KNOWN.game())
    gaps = [np.subtract(*known.values(uniform)[::-1]).max() for known in knowns]
    record = reference_record("levels", Scenario([known.game() for known in knowns]))
    assert record["gap_unit"] == pytest.approx(np.mean(gaps), **close)


def test_other_refusals_of_play():
    with pytest.raises(ValueError, match="mirror_descent plays tables"):
        play("pigou", "mirror_descent")
    with pytest.raises(ValueError, match="metric 'regret'"):
        play("rides", "ecfp", metrics="regret")
    with pytest.raises(ValueError, match="tables of 1,000,000 policies"):
        play("rides:n_players=1000000", "fp")


@pytest.mark.slow
def test_the_papers_carry_over():
    """benchmarks/markov_learners.py does this on every named game, at its usual size."""
    game = games.beach_bar(20, n_places=8, horizon=6)
    uniform = metrics.ne_gap(game, uniform_policy(game))
    for learner, gap in (("ecfp", "mce_gap"), ("fp", "ne_gap"), ("mirror_descent", "ne_gap")):
        assert play(game, learner, 500, at=()).metrics[gap].item() < 0.01 * uniform
    assert play(game, "jsfp", 500, at=()).metrics["pure_ne_gap"].item() < 1e-9


def test_rides_follows_its_description():
    game = games.rides(60, seed=3)
    seen, stay = game.observations()[0].astype(float), np.eye(5)[np.full((16, 36), 4)]
    bumps = seen[..., :12].reshape(16, 36, 3, 4) * [5, 5, 16, 3]
    down, right, wait, height = np.moveaxis(bumps, -1, 0)
    assert (np.diff(wait) > 0).all()
    demand = (height * np.exp(-(down**2 + right**2) / 2 - wait**2 / 18)).sum(axis=-1)
    crowding = 16 * 9 * (1 + 59 / 36) / 60
    assert game.welfare(stay) == pytest.approx(demand.mean(axis=1).sum() - crowding, rel=1e-5)
    up = game.occupancy(np.eye(5)[np.zeros((16, 36), int)])[1].sum(axis=-1).reshape(6, 6)
    assert 36 * up[:, 0] == pytest.approx([1.9, 1, 1, 1, 1, 0.1])


@pytest.mark.parametrize("seed", range(5))
def test_everyone_can_leave_an_evacuation(seed):
    alone = games.evacuation(1, seed)
    assert alone.observations()[0, 0, 0, -50:-1].sum() == 12
    plan = alone.best_reply(uniform_policy(alone))
    end = alone.occupancy(plan)[-1].sum(axis=-1)
    distances = alone.observations()[0, 0, :, 8:10] * 12
    exits = np.flatnonzero((distances.min(axis=1) == 0) & (distances.max(axis=1) > 0))
    assert len(exits) == 2
    assert end[exits].sum() > 0.95
    steps = alone.occupancy(plan)[0].sum(axis=-1) @ distances.min(axis=1) / 0.9
    assert -alone.welfare(plan) == pytest.approx(steps, rel=1e-2)


def test_a_car_that_never_charges_pays_for_its_missing_units():
    assert games.charging().welfare(np.eye(2)[np.zeros((12, 65), int)]) == pytest.approx(-3 * 2.5)


# An id promises the same game for ever. If a number changes, raise the game's version.
PINNED = {"beach_bar": 77.734571, "rides": 13.41016, "evacuation": 85.182211, "charging": 2.143679}


@pytest.mark.parametrize("name", MARKOV)
def test_the_default_instance_is_pinned_and_its_size_is_checked(name):
    make = MARKOV[name].make
    assert metrics.ne_gap(make(), uniform_policy(make())) == pytest.approx(PINNED[name], rel=1e-6)
    for bad in (0, 2.5, 10**12, "many"):
        with pytest.raises((TypeError, ValueError), match="n_players"):
            make(bad)


def linear_policy(observations):
    weights = np.random.default_rng(0).normal(size=(observations.shape[-1], 5))
    return softmax(observations @ weights, axis=-1)


@pytest.mark.parametrize("name", ["rides", "evacuation"])
@pytest.mark.parametrize("is_certain", [False, True])
def test_a_task_scores_nash_conv_against_uniform_play(name, is_certain):
    def policy(observations):
        assert (observations.dtype, observations.ndim) == (np.float32, 3)
        return linear_policy(observations).argmax(-1) if is_certain else linear_policy(observations)

    levels = [getattr(games, name)(1000, seed) for seed in range(20_000, 20_004)]
    tables = [linear_policy(level.observations()) for level in levels]
    tables = [np.eye(5)[x.argmax(-1)] for x in tables] if is_certain else tables
    gap = sum(map(metrics.nash_conv, levels, tables))
    uniform = sum(metrics.nash_conv(level, uniform_policy(level)) for level in levels)
    result = tasks.evaluate(name, policy, "transfer", episodes=4)
    assert (result.score, result.ranked) == (pytest.approx(1 - gap / uniform), True)
    welfare = np.mean([level.welfare(x) for level, x in zip(levels, tables, strict=True)])
    assert result.reward == pytest.approx(welfare)


@pytest.mark.slow
def test_learners_play_a_thousand_rounds_and_are_not_ranked():
    small = dataclasses.replace(
        tasks.get("rides"), name="own", levels=lambda _: [KNOWN.game()], rounds=2
    )
    gap = play(KNOWN.game(), "ecfp", 1000, metrics="nash_conv", at=()).metrics["nash_conv"].item()
    uniform = metrics.nash_conv(KNOWN.game(), uniform_policy(KNOWN.game()))
    result = tasks.evaluate(small, "ecfp")
    assert (result.score, result.ranked) == (pytest.approx(1 - gap / uniform), False)


@pytest.mark.parametrize("name", ["rides", "evacuation"])
def test_the_oracle_wins_the_task(name):
    result = tasks.evaluate(name, "oracle", "transfer", episodes=1)
    assert (result.score > 0.99, result.ranked) == (True, False)


@pytest.mark.parametrize(
    ("entrant", "message"),
    [
        (lambda observations, state: (0, None), "a policy with `state`"),
        (lambda observations, random: 0, "a policy with `random`"),
        (agents.Frozen(linear_policy, ("features", "loads")), "does not include 'loads'"),
        (agents.Frozen(linear_policy, ("features", "id")), "does not include 'id'"),
        ("hedge", "Hedge cannot play"),
        ("learned", "Learned"),
        (lambda observations: np.full(observations.shape[:2], 5), "from 0 to 4, got 5"),
        (lambda observations: np.ones((*observations.shape[:2], 5)), "must be probabilities"),
        (lambda observations: np.zeros(3), "must return actions of shape"),
    ],
)
def test_what_has_no_table_is_refused_on_a_task(entrant, message):
    with pytest.raises(ValueError, match=message):
        tasks.evaluate("rides", entrant, "transfer", episodes=1)


def test_a_task_has_no_more_episodes_than_levels():
    with pytest.raises(ValueError, match="episodes must be from 1 to 20"):
        tasks.evaluate("rides", linear_policy, "transfer", episodes=21)
