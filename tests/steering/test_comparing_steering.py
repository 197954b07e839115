"""`compare` on `fleet` and `tolls`."""

import dataclasses

import pytest

import mce_envs
from mce_envs import agents, authorities, tasks
from mce_envs.baselines import compare, write_report


def few_calm(split):
    return tasks.get("fleet").scenario("test").levels[:5]


def few_wasteful(split):
    return tasks.get("tolls").scenario("test").levels[:5]


FLEET = dataclasses.replace(tasks.get("fleet"), levels=few_calm, rounds=8)
TOLLS = dataclasses.replace(tasks.get("tolls"), levels=few_wasteful, rounds=8)


def test_each_task_plays_its_own_entrants_and_skips_the_rest(tmp_path):
    learners = ["jsfp", "delta", "marginal", agents.Random(), authorities.Constant([1, 0, 0])]
    settings = {"tasks": [FLEET, TOLLS], "learners": learners, "seeds": 1, "out": tmp_path}
    results = compare(**settings)
    summary = results.summary.set_index(["task", "learner"])
    assert {*summary.loc[FLEET.id].index} == {"jsfp", "Random"}
    assert {*summary.loc[TOLLS.id].index} == {"delta", "marginal", "Constant"}
    assert summary.loc[TOLLS.id, "rank"].isna().to_dict()["marginal"]
    assert summary.loc[(TOLLS.id, "delta"), "test"] == tasks.evaluate(TOLLS, "delta").score
    assert f"Skipped delta: the task {FLEET.id} takes a rule for" in " ".join(results.notes())
    assert compare(**settings).finals.equals(results.finals)  # it resumes

    _, after = tasks.evaluate(FLEET, "jsfp").travel_times["fleet"]
    assert f"{after:.3f}" in write_report(results).read_text(encoding="utf-8")


def test_tolls_alone_plays_the_reference_authorities_by_default(tmp_path):
    results = compare(tasks=TOLLS, seeds=1, out=tmp_path)
    assert ({*results.learners}, results.notes()) == ({"no_tolls", "delta", "marginal"}, [])


@pytest.mark.slow
def test_ppo_trains_players_or_an_authority_and_a_model_is_an_authority(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    env = mce_envs.sb3_toll_env(n_games=2, **TOLLS.options("train"))
    model = sb3.PPO("MlpPolicy", env, n_steps=2, batch_size=4, device="cpu").learn(4)
    learners = {"ppo": "ppo:n_games=2", "mine": model, "jsfp": "jsfp"}
    results = compare(tasks=[TOLLS, FLEET], learners=learners, seeds=1, budget=384, out=tmp_path)
    finals = results.finals.set_index(["task", "learner"])["test"]
    assert {*finals.index} >= {(TOLLS.id, "ppo"), (FLEET.id, "ppo")}
    assert finals[TOLLS.id, "mine"] == tasks.evaluate(TOLLS, model).score


@pytest.mark.parametrize(
    ("task", "entrant", "message"),
    [
        (TOLLS, "jsfp", "takes an authority, such as no_tolls"),
        (TOLLS, agents.JSFP(), "JSFP is for players"),
        (FLEET, "sac", "sac sets tolls"),
        (FLEET, authorities.BestConstant(), "BestConstant sets tolls"),
    ],
)
def test_an_entrant_of_the_other_role_is_refused(task, entrant, message):
    with pytest.raises(tasks.FeedbackError, match=message):
        tasks.evaluate(task, entrant)
