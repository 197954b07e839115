"""The faster parts give the numbers of SB3's and torch's own."""

import pytest

import mce_envs
from mce_envs.baselines.trainers import IPPO, PPO

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")
models = pytest.importorskip("mce_envs.baselines.trainers.models")
SB3Policy = sb3.common.policies.ActorCriticPolicy


def trained_model(trainer):
    env = mce_envs.parallel_env("braess", observation=trainer.observation)
    return trainer.train(env, 0, 40).model


def test_tanh_and_its_gradient():
    x = torch.linspace(-100, 100, 2001, requires_grad=True)
    ours, theirs = models.FastTanh()(x), x.tanh()
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))


@pytest.mark.parametrize("trainer", [PPO(), IPPO()], ids=["ppo", "ippo"])
def test_the_policy_samples_and_scores_as_sb3s_does(trainer):
    model = trained_model(trainer)
    policy, batch = model.policy, next(model.rollout_buffer.get())
    rows, actions = batch.observations, batch.actions.long().flatten()
    torch.testing.assert_close(
        policy.evaluate_actions(rows, actions), SB3Policy.evaluate_actions(policy, rows, actions)
    )
    torch.testing.assert_close(policy(rows, True), SB3Policy.forward(policy, rows, True))
    samples = []
    for forward in (type(policy).forward, SB3Policy.forward):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            samples.append(forward(policy, rows))
    torch.testing.assert_close(*samples)


def test_the_buffer_holds_the_rows_of_sb3s():
    buffer = trained_model(PPO()).rollout_buffer
    ours = next(buffer.get())
    theirs = next(sb3.common.buffers.RolloutBuffer.get(buffer))
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert sorted(torch.column_stack(ours).tolist()) == sorted(torch.column_stack(theirs).tolist())


@pytest.mark.parametrize("order", [range(120), [0, 1, 6, 8], [0, 6, 1], [3, 9, 15], [5, 4, 11, 10]])
def test_ippo_gives_a_row_the_same_value_in_any_company(order):
    model = trained_model(IPPO())
    rows = next(model.rollout_buffer.get()).observations[list(order)]
    alone = torch.cat([model.policy.predict_values(row[None]) for row in rows])
    torch.testing.assert_close(model.policy.predict_values(rows), alone)
