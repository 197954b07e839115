"""The trainers' protocol: exact rounds, seeds, units, logs and saved policies."""

import dataclasses
import pickle
import random

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import mce_envs
from mce_envs import agents, games, tasks
from mce_envs.baselines.trainers import (
    DQN,
    IPPO,
    PPO,
    TOLL_TRAINERS,
    TRAINERS,
    Trainer,
    load,
    trainer_class,
)
from mce_envs.baselines.trainers.table import ALGORITHMS, Algorithm

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

COSTS = np.array([[0, 1], [0.5, 1], [1, 2]])
GAME = games.CongestionGame(COSTS.tolist(), n_players=5)
SB3_NAMES = [row.name for row in ALGORITHMS if not row.sets_tolls]
every_trainer = pytest.mark.parametrize("name", SB3_NAMES)


def small(name, **settings):
    return TRAINERS[name](update_every=5, **settings)


def trained_on(trainer, game=GAME, seed=0, rounds=20, wrap=lambda env: env, **options):
    """Return the policy, and the counts of every round."""
    recorder = mce_envs.Recorder(game, rounds, (), at=range(1, rounds + 1))
    options = {"max_cycles": rounds, "metrics": (), "recorder": recorder} | options
    env = mce_envs.parallel_env(game, observation=trainer.observation, **options)
    return trainer.train(wrap(env), seed, rounds), recorder.run().counts[0]


def weights(trained):
    return torch.nn.utils.parameters_to_vector(trained.model.policy.parameters())


def global_state():
    generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()  # noqa: NPY002
    return pickle.dumps(generators), torch.get_num_threads()


@every_trainer
def test_a_trainer_follows_the_protocol_and_observes_centroid_and_id(name):
    assert isinstance(TRAINERS[name](), Trainer)
    assert TRAINERS[name]().observation == ("centroid", "id")
    regrets = agents.resolve(f"{name}:observation=regrets")
    assert regrets.observation == ("regrets", "id")
    assert TRAINERS[name](observation=regrets.observation) == regrets


@every_trainer
@pytest.mark.parametrize(("rounds", "max_cycles"), [(1, 1), (10, 10), (13, 4), (7, 100)])
def test_exactly_the_rounds_asked_for_are_played(name, rounds, max_cycles):
    # The recorder refuses both a round too many and a round too few.
    assert len(trained_on(small(name), rounds=rounds, max_cycles=max_cycles)[1]) == rounds


@every_trainer
def test_the_seed_alone_fixes_the_result_and_global_state_is_left_alone(name):
    results, trainer = [], small(name)
    for seed in (0, 0, 2**40):
        torch.rand(1), np.random.rand(), random.random()  # noqa: NPY002
        before = global_state()
        results.append(trained_on(trainer, seed=seed, others="jsfp", seats=3))
        assert global_state() == before
    (first, counts), (second, same_counts), (_, other_counts) = results
    assert torch.equal(weights(first), weights(second))
    assert counts.tolist() == same_counts.tolist() != other_counts.tolist()


@every_trainer
def test_the_payoffs_unit_and_zero_do_not_matter(name):
    trainer = small(name, observation="regrets")
    variants = COSTS, COSTS * 2.0**-30, COSTS * 2.0**40, COSTS + np.array([1000, 0])
    made = [games.CongestionGame(costs.tolist(), n_players=5) for costs in variants]
    (reference, counts), *others = (trained_on(trainer, game) for game in made)
    for trained, other_counts in others:
        assert other_counts.tolist() == counts.tolist()
        assert torch.allclose(weights(trained), weights(reference), atol=1e-4)


@every_trainer
def test_one_player_with_constant_payoffs_stays_finite(name):
    trained, _ = trained_on(small(name), games.CongestionGame([[1], [1]], n_players=1))
    assert weights(trained).isfinite().all()


def test_dqn_players_explore_one_by_one():
    model = trained_on(DQN(), rounds=4)[0].model
    model.exploration_rate = 0.3
    rows = np.zeros((3000, 8), np.float32)
    strays = model.predict(rows)[0] != model.predict(rows, deterministic=True)[0]
    assert strays.mean() == pytest.approx(0.3 * 2 / 3, abs=0.03)


def test_an_ippo_player_learns_nothing_from_anothers_rewards():
    class Flipped(BaseParallelWrapper):
        def step(self, actions):
            observations, rewards, *rest = self.env.step(actions)
            return observations, rewards | {"player_1": -(rewards["player_1"] ** 3)}, *rest

    plain, flipped = (
        trained_on(IPPO(), wrap=wrap)[0].model.policy for wrap in (BaseParallelWrapper, Flipped)
    )
    changed = np.zeros(5, bool)
    for ours, theirs in zip(plain.parameters(), flipped.parameters(), strict=True):
        changed |= (ours != theirs).flatten(1).any(1).numpy()
    assert changed.tolist() == [False, True, False, False, False]


@every_trainer
def test_a_saved_policy_loads_and_evaluates_the_same(name, tmp_path):
    trained, _ = trained_on(small(name, observation="regrets"))
    trained.save(tmp_path / "new folder" / "policy")
    before = global_state()
    loaded = load(tmp_path / "new folder" / "policy")
    first, second, other = (
        policy.evaluate(GAME, 30, seed) for policy, seed in ((trained, 0), (loaded, 0), (loaded, 1))
    )
    assert global_state() == before
    assert loaded.observation == ("regrets", "id")
    assert torch.equal(weights(loaded), weights(trained))
    assert first.counts.tolist() == second.counts.tolist()
    is_greedy = hasattr(loaded.model, "exploration_rate")  # its seed then rarely matters
    assert is_greedy or first.counts.tolist() != other.counts.tolist()
    with pytest.raises(ValueError, match="was trained with"):
        loaded.evaluate("parallel_roads")


@pytest.mark.parametrize(
    "trainer", [PPO(update_every=5), DQN(final_epsilon=0.5)], ids=["ppo", "dqn"]
)
def test_a_trained_policy_samples_as_its_sb3_model_does(trainer):
    trained, _ = trained_on(trainer)
    env = mce_envs.parallel_env(GAME, observation=trained.observation)
    observations, _ = env.reset()
    generator, rows = np.random.default_rng(0), np.tile(observations["player_2"], (4000, 1))
    assert list(trained.act(observations, generator)) == env.agents
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        theirs = trained.model.predict(rows)[0]
    for actions in (trained.act(rows, generator), theirs):
        shares = np.bincount(actions, minlength=3) / len(rows)
        assert shares == pytest.approx(trained.probabilities(rows[0]), abs=0.03)


@pytest.mark.parametrize("name", TOLL_TRAINERS)
def test_a_saved_authority_sets_the_same_tolls(name, tmp_path):
    env = mce_envs.toll_env(max_cycles=3)
    trained = TOLL_TRAINERS[name](hidden=8).train(env, 0, 6)
    trained.save(tmp_path / "authority")
    copies = trained, load(tmp_path / "authority"), pickle.loads(pickle.dumps(trained))
    observation = env.reset(seed=0)[0]
    first, *others = (mce_envs.authorities.policy(x, env)(observation).tolist() for x in copies)
    assert others == [first, first]


def test_a_saved_policy_names_no_module_and_can_name_no_other_class(tmp_path):
    trained_on(small("ppo"))[0].save(path := tmp_path / "policy")
    content = path.read_bytes()
    assert b"mce_envs." not in content
    assert b"stable_baselines3" not in content
    path.write_bytes(content.replace(b"FastTanh", b"os.abort"))
    with pytest.raises(ValueError, match=r"policy is not a policy.*class 'os\.abort'"):
        load(path)


@pytest.mark.parametrize("kind", [PPO, DQN, IPPO, *TOLL_TRAINERS.values()])
def test_a_trainer_is_an_instance_of_its_class_which_pickles_and_can_be_subclassed(kind):
    class Mine(kind):
        pass

    assert isinstance(Mine(gamma=0.5), kind)
    assert pickle.loads(pickle.dumps(kind)) is kind
    assert pickle.loads(pickle.dumps(kind(gamma=0.5))) == kind(gamma=0.5) != kind()


def test_a_task_replaces_only_defaults():
    bandit, plain = tasks.get("bandit"), PPO(with_id=False, observation="reward")
    assert dataclasses.replace(plain, gamma=0.9).in_task(bandit).gamma == 0.9
    assert plain.in_task(bandit).update_every == 4
    chosen = pickle.loads(pickle.dumps(PPO(update_every=20, centred=False))).in_task(bandit)
    assert (chosen.update_every, chosen.centred) == (20, False)


def test_a_new_algorithm_is_one_row(tmp_path):
    def keywords(s, slots, rounds):
        return {"n_steps": rounds, "batch_size": rounds * slots}

    make = trainer_class(Algorithm("trpo", "TRPO", keywords, defaults={"update_every": 5}))
    trained, counts = trained_on(make(hidden=8))
    trained.save(tmp_path / "policy")
    assert (len(counts), trained.model.n_steps) == (20, 5)
    assert torch.equal(weights(load(tmp_path / "policy")), weights(trained))


def test_load_refuses_other_files(tmp_path):
    (tmp_path / "notes.zip").write_text("hello")
    sb3.A2C("MlpPolicy", mce_envs.sb3_vec_env(GAME), device="cpu").save(tmp_path / "plain.zip")
    for file in ("notes.zip", "plain.zip"):
        with pytest.raises(ValueError, match=f"{file} is not a policy"):
            load(tmp_path / file)


@pytest.mark.parametrize(("name", "metrics"), [("ppo", ()), ("dqn", ()), ("a2c", None)])
def test_tensorboard_holds_the_gaps_of_the_rounds_played(name, metrics, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    recorder = mce_envs.Recorder(GAME, 20, at=[5, 10, 15, 20])
    trainer = small(name, tensorboard=tmp_path)
    options = {"observation": trainer.observation, "metrics": metrics, "recorder": recorder}
    trainer.train(mce_envs.parallel_env(GAME, **options), 7, 20)
    logs = events.EventAccumulator(str(tmp_path / f"{name}_seed7_1")).Reload()
    for metric, values in recorder.run().metrics.items():
        points = logs.Scalars(f"game/{metric}")
        assert [point.step for point in points] == [25, 50, 75, 100]
        assert [point.value for point in points] == pytest.approx(values[0], rel=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ppo:learningrate=0.1", "Did you mean 'learning_rate'"),
        ("ppo:observation=regret", "Did you mean 'regrets'"),
        ("a2c:learning_rate=0", "learning_rate must be above 0 and at most 1, got 0"),
        ("a2c:with_id=no", "with_id must be true or false, got 'no'"),
        ("dqn:final_epsilon=2", "final_epsilon must be from 0 to 1, got 2"),
        ("ppo:entropy=1e999", "entropy must be finite"),
        ("ippo:hidden=0", "hidden must be from 1 to 4,096"),
        ("dqn:update_every=1", "update_every must be at least 2"),
        ("ppo:tensorboard=3", "tensorboard must be a path"),
        ("a2c:epochs=2", "epochs"),
        ("ippo:with_id=false", "ippo needs with_id"),
    ],
)
def test_bad_settings_are_refused_before_training(text, message):
    with pytest.raises((TypeError, ValueError), match=message):
        agents.resolve(text)


def test_an_unfit_environment_is_refused():
    with pytest.raises(ValueError, match=r"observation=trainer\.observation"):
        PPO().train(mce_envs.parallel_env(GAME), 0, 10)
    with pytest.raises(TypeError, match=r"must come from mce_envs\.parallel_env"):
        PPO().train(mce_envs.env(GAME, observation=("centroid", "id")), 0, 10)
    with pytest.raises(ValueError, match="n_games=4 needs a task"):
        trained_on(PPO(n_games=4))
    with pytest.raises(ValueError, match="with_id=false"):
        trained_on(PPO(), games.parallel_roads(5000))
