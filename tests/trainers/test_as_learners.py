"""Trainers on scenarios and tasks, and their policies in the place of learners."""

import pickle

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import mce_envs
from mce_envs import Scenario, changes, games, tasks
from mce_envs.baselines import compare
from mce_envs.baselines.trainers import DQN, IPPO, PPO, RecurrentPPO, load

pytest.importorskip("sb3_contrib")
sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

SCENARIO = Scenario([games.parallel_roads(5, 3, seed) for seed in range(3)], changes.Drift(0.1))


@pytest.fixture(scope="module", params=[PPO, RecurrentPPO])
def trained(request):
    trainer = request.param(observation=("regrets", "time"), with_id=False, update_every=6)
    env = mce_envs.batch_env(SCENARIO, 3, observation=trainer.observation, max_cycles=4)
    return trainer.train(env, 0, 24)


def test_a_policy_plays_as_its_sb3_model_does_from_the_reset_on(trained):
    trained = pickle.loads(pickle.dumps(trained))
    with torch.no_grad():  # all but certain of its likeliest action
        trained.model.policy.action_net.weight *= 1e6
        trained.model.policy.action_net.bias += torch.tensor([0, 0, 1e3])
    env = mce_envs.batch_env(SCENARIO, observation=trained.observation, max_cycles=8)
    observations, state, expected = env.reset(seed=3)[0], None, []
    for _ in range(8):
        actions, state = trained.model.predict(observations[0].copy(), state, deterministic=True)
        observations = env.step([actions])[0]
        expected.append(np.bincount(actions, minlength=3).tolist())
    assert (
        mce_envs.play(SCENARIO, trained, 8, seed=3, at=range(1, 9)).counts[0].tolist() == expected
    )
    assert trained.evaluate(SCENARIO, 8, seed=3).counts[0].tolist() == expected


def test_a_policy_goes_wherever_a_learner_does(trained, tmp_path):
    run = mce_envs.play(SCENARIO, trained, 6, seed=1)
    env = mce_envs.parallel_env(SCENARIO, observation=trained.observation, max_cycles=6)
    act, observations = mce_envs.policy(trained, env, seed=1), env.reset(seed=1)[0]
    while env.agents:
        observations = env.step(actions := act(observations))[0]
    assert list(actions.values()) == run.actions[0].tolist()

    env = mce_envs.batch_env(SCENARIO, 2, others=trained, seats=2)
    env.reset(seed=0)
    assert env.step(np.zeros((2, 2), int))[1].shape == (2, 2)

    trained.save(tmp_path / "policy.zip")
    saved = f"mce_envs.baselines.trainers:load:path={tmp_path / 'policy.zip'}"
    options = {"games": "parallel_roads:n_players=5,n_roads=3", "rounds": 5, "seeds": 2}
    for _ in range(2):  # it resumes too
        results = compare(learners={"saved": saved, "object": trained}, **options, out=tmp_path)
    first, second = (rows["mean_welfare"].tolist() for _, rows in results.curves.groupby("learner"))
    assert first == second
    with pytest.raises(ValueError, match="was trained with"):
        mce_envs.play("parallel_roads", load(tmp_path / "policy.zip"), 2)


def test_act_refuses_to_forget_a_recurrent_state():
    trained = tasks.train("bandit", RecurrentPPO(n_games=1), budget=2880).policy
    with pytest.raises(TypeError, match="needs its state"):
        trained.act(np.zeros((2, 8)), np.random.default_rng(0))


@pytest.mark.parametrize("max_cycles", [3, 4])
def test_the_recurrent_buffer_replays_the_probabilities_of_its_rollout(max_cycles):
    trainer = RecurrentPPO(update_every=6, learning_rate=1e-30, minibatches=2)
    env = mce_envs.batch_env(SCENARIO, 2, observation=trainer.observation, max_cycles=max_cycles)
    model = trainer.train(env, 0, 12).model
    batches = list(model.rollout_buffer.get(model.batch_size))
    assert [len(batch.actions) for batch in batches] == [30, 30]
    for x in batches:
        values, log_probs, _ = model.policy.evaluate_actions(
            x.observations, x.actions.long().flatten(), x.lstm_states, x.episode_starts
        )
        assert torch.allclose(log_probs, x.old_log_prob, atol=1e-6)
        assert torch.allclose(values.flatten(), x.old_values, atol=1e-6)


def test_in_a_task_a_trainer_takes_its_observation_without_ids_unless_told():
    noisy = tasks.get("noisy")
    assert PPO().in_task(noisy).observation == DQN().in_task(noisy).observation == noisy.observation
    assert IPPO().in_task(noisy).observation == (*noisy.observation, "id")
    assert PPO(observation="regrets").in_task(noisy).observation == (noisy.regrets(None),)
    with pytest.raises(tasks.FeedbackError, match="does not include 'centroid'"):
        PPO(observation="centroid").in_task(noisy)


def test_ppo_learns_a_task_and_its_policy_transfers():
    result = tasks.evaluate("settle", "ppo", budget=200_000, episodes=10)
    assert result.training.steps[-1] == 184_320
    assert result.training.scores[0] < 0.2 < result.low
    assert tasks.evaluate("settle", result.training.policy, "transfer", episodes=1).score > 0


@pytest.mark.parametrize("kind", ["PPO", "DQN"])
def test_a_plain_sb3_model_plays_by_sampling_and_repeats_from_the_seed(kind):
    slots = mce_envs.sb3_vec_env(**tasks.get("bandit").options("train"))
    model = getattr(sb3, kind)("MlpPolicy", slots, device="cpu")
    model.exploration_rate = 0.9
    first, again = (tasks.evaluate("bandit", model, episodes=2).score for _ in range(2))
    assert first == again
    assert abs(first) < 0.5  # an untrained model plays about uniformly; a herd scores far below -1
    with pytest.raises(ValueError, match=r"agents\.resolve\(model, observation\)"):
        mce_envs.play(games.parallel_roads(5, slots.action_space.n), model, 2)


def test_a_plain_sb3_model_keeps_its_vec_normalize_also_in_a_copy_or_a_file(tmp_path):
    game = games.parallel_roads(40, 3)
    slots = sb3.common.vec_env.VecNormalize(mce_envs.sb3_vec_env(game), clip_obs=1)
    model = sb3.A2C("MlpPolicy", slots, device="cpu").learn(400)
    assert mce_envs.play(game, model, 3).counts.min() > 0
    trained = mce_envs.agents.resolve(model).trained
    trained.save(tmp_path / "policy")
    rows = np.float32([[0.3, 0.3, 0.4], [1, 0, 0]])
    scaled = torch.tensor(slots.normalize_obs(rows))
    expected = model.policy.get_distribution(scaled).distribution.probs.detach().numpy()
    for policy in trained, pickle.loads(pickle.dumps(trained)), load(tmp_path / "policy"):
        assert policy.probabilities(rows).tolist() == expected.tolist()


@pytest.mark.parametrize("make", [PPO, DQN], ids=["ppo", "dqn"])
def test_inputs_are_standardised_by_the_moments_of_training_and_the_id_is_not(make):
    seen = []

    class Watched(BaseParallelWrapper):
        def step(self, actions):
            seen.extend((result := self.env.step(actions))[0].values())
            return result

    trainer = make(observation=("reward", "last_action"), update_every=4)
    env = mce_envs.parallel_env(SCENARIO, observation=trainer.observation)
    policy = trainer.train(Watched(env), 0, 24).model.policy
    layer = (policy.q_net if make is DQN else policy).features_extractor
    features = layer(torch.tensor(np.array(seen[: 20 * 5])))  # all rollouts but the last
    assert features[:, :4].mean(0).tolist() == pytest.approx([0] * 4, abs=1e-4)
    assert features[:, :4].std(0, correction=0).tolist() == pytest.approx([1] * 4, abs=0.02)
    assert features[:5, 4:].tolist() == (10 * np.eye(5)).tolist()


@pytest.mark.parametrize("name", ["ppo", "recurrent_ppo", "dqn", "ippo"])
def test_a_reloaded_policy_scores_exactly_the_same(name, tmp_path):
    trained = tasks.train("noisy", f"{name}:n_games=1", budget=2880).policy
    trained.save(tmp_path / "policy")
    copies = trained, load(tmp_path / "policy")
    first, second = (tasks.evaluate("noisy", x, "validation", episodes=2).score for x in copies)
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "recurrent_ppo"])
def test_ppo_learns_from_payoffs_alone(name):
    assert tasks.evaluate("bandit", name, "validation").score > 0.45


def test_a_model_of_mixed_actions_is_refused_for_that_reason():
    slots = mce_envs.sb3_vec_env("braess", action_mode="mixed")
    with pytest.raises(ValueError, match=r"only with discrete actions.*action_mode='mixed'"):
        mce_envs.play("braess", sb3.A2C("MlpPolicy", slots, device="cpu"), 2)
