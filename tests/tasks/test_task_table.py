"""The tasks are what their table says, and stay so."""

import dataclasses
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import mce_envs
from mce_envs import games, tasks
from mce_envs.changes import Event
from mce_envs.observations import Regrets

# The summed payoffs of an even split over a split's levels. A change needs a new version.
PINS = {
    ("settle-v1", "train"): -99461.695,
    ("settle-v1", "validation"): -19807.474,
    ("settle-v1", "test"): -19730.234,
    ("settle-v1", "transfer"): -33043.430,
    ("centroid-v1", "train"): 301073.120,
    ("centroid-v1", "validation"): 60055.306,
    ("centroid-v1", "test"): 59860.518,
    ("centroid-v1", "transfer"): 98615.111,
    ("city-v1", "train"): -493210.736,
    ("city-v1", "validation"): -97824.807,
    ("city-v1", "test"): -98755.451,
    ("fleet-v1", "train"): -86060.169,
    ("fleet-v1", "validation"): -17307.350,
    ("fleet-v1", "test"): -17414.383,
    ("fleet-v1", "transfer"): -16875.944,
    ("tolls-v1", "train"): -90009.841,
    ("tolls-v1", "validation"): -18078.284,
    ("tolls-v1", "test"): -18168.146,
    ("tolls-v1", "transfer"): -17688.132,
    ("city-v2", "transfer"): -4035350.852,
    # Here it is the summed welfare of uniform play on the first 20 levels.
    ("rides-v1", "train"): -24.1042,
    ("rides-v1", "test"): -26.6759,
    ("rides-v1", "transfer"): 24.8135,
    ("rides-v1", "validation"): -14.51,
    ("evacuation-v1", "train"): -1867.5624,
    ("evacuation-v1", "test"): -1903.359,
    ("evacuation-v1", "transfer"): -1963.0836,
    ("evacuation-v1", "validation"): -2139.0758,
}
# These tasks share their levels.
PINS |= {
    (twin, split): PINS[name, split]
    for name, twins in (
        ("settle-v1", ("incidents-v1", "noisy-v1", "bandit-v1")),
        ("city-v1", ["city-v2"]),
    )
    for twin in twins
    for split in tasks.SPLITS
    if (name, split) in PINS
}


@pytest.mark.parametrize(("name", "split"), PINS)
def test_the_levels_are_pinned(name, split):
    if (name, split) == ("city-v2", "transfer") and "MCE_ENVS_DATA" not in os.environ:
        pytest.skip("MCE_ENVS_DATA does not name the published networks")
    levels = tasks.get(name).scenario(split).levels
    first = levels[0]
    if tasks.get(name).score == "gap":
        uniform = np.full((first.horizon, first.n_states, first.n_actions), 1 / first.n_actions)
        total = sum(game.welfare(uniform) for game in levels[:20])
    else:
        actions = np.arange(first.n_players) % first.n_actions
        total = sum(game.payoffs(actions).sum() for game in levels)
    assert total == pytest.approx(PINS[name, split], rel=1e-7, abs=1e-3)


@pytest.mark.parametrize("name", ["settle", "centroid", "city", "fleet", "tolls"])
def test_no_level_is_in_two_splits(name):
    splits = [
        {game.payoffs(np.zeros(game.n_players, int)).sum() for game in scenario.levels}
        for scenario in map(tasks.get(name).scenario, ("train", "test", "validation"))
    ]
    assert [*map(len, splits), len(set.union(*splits))] == [1000, 200, 200, 1400]


@pytest.mark.parametrize("name", ["settle", "incidents", "noisy", "bandit", "centroid", "city"])
def test_a_policy_fits_every_split(name):
    has_data = name != "city" or "MCE_ENVS_DATA" in os.environ
    task, spaces = pickle.loads(pickle.dumps(tasks.get(name))), set()
    for split in tasks.SPLITS if has_data else tasks.SPLITS[:2]:
        env = mce_envs.parallel_env(**task.options(split))
        env.reset(seed=0)
        *_, infos = env.step(dict.fromkeys(env.agents, 0))
        assert infos["player_0"]["dynamic_regret"] > 0
        assert split != "transfer" or env.num_agents >= 1000
        spaces.add((env.observation_space("player_0").shape, env.action_space("player_0").n))
    assert len(spaces) == 1


def test_noisy_shows_regrets_two_rounds_late_with_its_noise():
    task, rng = tasks.get("noisy"), np.random.default_rng(0)
    observation = Regrets(1), task.regrets(), task.regrets(None)
    env = mce_envs.batch_env(**task.options("test") | {"observation": observation}, n_games=10)
    env.reset(seed=0)
    seen = np.array([env.step(rng.integers(6, size=(10, 60)))[0] for _ in range(8)])
    true, shown, mean = np.split(seen, 3, axis=-1)
    assert (shown[2:] - true[:-2]).std() == pytest.approx(0.2, rel=0.02)
    np.testing.assert_allclose(mean[-1], shown.mean(axis=0), atol=1e-5)


def test_a_player_of_centroid_pays_one_for_each_mean_load():
    game = tasks.get("centroid").scenario("test").levels[0]
    alone, crowded = ([0] + [others] * 59 for others in (1, 0))
    gains = [
        game.deviation_payoffs(y)[0] - game.deviation_payoffs(y)[0, 2] for y in (alone, crowded)
    ]
    assert gains[0][0] - gains[1][0] == pytest.approx(59 / 10)


def test_names_ids_and_splits():
    assert tasks.get("bandit") is tasks.get("bandit-v1") is tasks.get(tasks.get("bandit"))
    with pytest.raises(ValueError, match="Did you mean 'bandit'"):
        tasks.get("bandt")
    with pytest.raises(ValueError, match="unknown split 'valid'"):
        tasks.get("bandit").options("valid")


def test_a_changed_task_says_so():
    noisy = tasks.get("noisy")
    easier = dataclasses.replace(noisy, noise=0, delay=0)
    assert (noisy.is_standard, easier.is_standard) == (True, False)
    assert tasks.evaluate(easier, "learned", episodes=1).task == "noisy-v1 (modified)"
    assert dataclasses.replace(easier, noise=0.2, delay=2).id == "noisy-v1"
    assert dataclasses.replace(easier, name="mine").id == "mine-v1"


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"name": "a/b"}, "name must be a word"),
        ({"version": 1.5}, "version must be an integer"),
        ({"levels": []}, "levels must be a function"),
        ({"feedback": "regret"}, "Did you mean 'regrets'"),
        ({"score": "return"}, "unknown score"),
        ({"noise": -1}, "noise must be at least 0"),
        ({"delay": 0.5}, "delay must be an integer"),
        ({"rounds": 0}, "rounds must be at least 1"),
        ({"changes": 3}, "changes must be a list"),
        ({"feedback": "payoff"}, "noise and delay act on regrets"),
    ],
)
def test_a_task_checks_its_fields(field, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        dataclasses.replace(tasks.get("noisy"), **field)


def test_a_task_takes_changes_that_cannot_be_hashed():
    def welfare(factor):
        event = Event(start=2, resources=[0], factor=factor)
        task = tasks.Task("own", 1, "", lambda _: [games.pigou(4)], "payoff", [event], rounds=2)
        assert task.scenario("test") is task.scenario("test")
        return tasks.evaluate(task, lambda x: np.zeros(x.shape[:2], int)).reward

    assert welfare(5) == pytest.approx(2 * welfare(2))  # rounds of 1 + 5, against 1 + 2


def test_a_changed_task_ranks_nobody_and_a_task_of_ones_own_does():
    changed = dataclasses.replace(tasks.get("noisy"), rounds=2)
    own = dataclasses.replace(changed, name="own")
    assert [tasks.evaluate(x, "jsfp", episodes=1).ranked for x in (changed, own)] == [False, True]


@pytest.mark.parametrize(
    ("name", "changed", "message"),
    [
        ("settle", {"changes": [1]}, r"changes\[0\] must be a Change"),
        (
            "fleet",
            {"on_transfer": {"other": "jsfp"}},
            "option of on_transfer 'other'. Did you mean",
        ),
        ("settle", {"environment": {"period": 2}}, "option of environment 'period'"),
        ("rides", {"score": "regret"}, "go together"),
    ],
)
def test_a_bad_task_is_refused_at_once(name, changed, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dataclasses.replace(tasks.get(name), **changed)


@pytest.mark.parametrize("name", tasks.NAMES)
def test_every_task_is_pinned_and_in_the_manual(name):
    task = tasks.get(name)
    missing = [split for split in tasks.SPLITS if (task.id, split) not in PINS]
    assert not missing, (
        f"add {task.id} on {missing} to PINS with 0: a failure then shows each value"
    )
    assert f"| `{name}` |" in (Path(__file__).parents[2] / "docs/tasks.md").read_text("utf-8")


def test_where_drivers_reach_the_optimum_alone_there_is_no_score():
    # Equal roads: the drivers' even split is the optimum, up to rounding.
    roads = [games.CongestionGame([[0.3, 0.11]] * 3, n_players=6)]
    options = {"others": "jsfp", "seats": 2, "warm_up": 200}
    task = tasks.Task("own", 1, "", lambda _: roads, "payoff", score="welfare", environment=options)
    assert np.isnan(tasks.evaluate(task, "random").by_round).all()
