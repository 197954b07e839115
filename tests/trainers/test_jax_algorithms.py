"""Each JAX algorithm solves a tiny problem that needs what is special to it, by the usual update.

The reference losses restate, with Python loops, those of `ippo_rnn_mpe.py`, `mappo_rnn_mpe.py` and
`pqn_vdn_rnn.py` in JaxMARL's baselines, without their clipping of values.
"""

import numpy as np
import pytest

from mce_envs import games, tasks

pytest.importorskip("flax")
pytest.importorskip("optax")
pytestmark = pytest.mark.slow

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from jax.flatten_util import ravel_pytree  # noqa: E402

from mce_envs.baselines.trainers.jax_ippo import Critic, JaxIPPO  # noqa: E402
from mce_envs.baselines.trainers.jax_mappo import JaxMAPPO  # noqa: E402
from mce_envs.baselines.trainers.jax_pqn import JaxPQN  # noqa: E402
from mce_envs.tasks.compiled import TrainingSizes, Trajectories  # noqa: E402

SHAPE = STEPS, GAMES, AGENTS = 2, 32, 2
COMMON = {"epochs": 1, "minibatches": 1, "hidden": 16, "centre": "none", "learning_rate": 0.02}
PPO = COMMON | {"gamma": 0.0, "entropy_weight": 0.0, "recurrent": False}
PQN = COMMON | {"gamma": 1.0, "gap_weight": 0.0, "temperature": 1.0, "recurrent": False}


def logits_of(trainer, weights, observations):
    def one_player(seen):
        first = trainer.first_memory(weights)
        return jax.lax.scan(lambda memory, x: trainer.act(weights, memory, x)[::-1], first, seen)[1]

    return jax.vmap(jax.vmap(one_player, 1, 1), 1, 1)(observations)


def fit(trainer, draw_episodes, updates=200):
    """Return the trained policy, from observations to logits, of a problem with two actions."""

    def update(carry, key):
        episodes = draw_episodes(key, lambda x: logits_of(trainer, carry[0], x))
        return trainer.update(key, *carry, episodes), None

    first = trainer.init(jax.random.key(0), TrainingSizes(1, 1, 2, AGENTS, STEPS, updates))
    weights = jax.lax.scan(update, first, jax.random.split(jax.random.key(1), updates))[0][0]
    return lambda observations: logits_of(trainer, weights, observations)


def per_step(*values):
    return jnp.stack([jnp.broadcast_to(x, SHAPE[1:]) for x in values]).astype(float)


@pytest.mark.parametrize(("recurrent", "best"), [(True, 1.0), (False, 0.5)])
def test_ippo_needs_its_memory_to_repeat_a_cue(recurrent, best):
    def episodes(key, policy):
        keys = jax.random.split(key)
        cues = jax.random.bernoulli(keys[0], shape=SHAPE[1:])
        seen = per_step(2 * cues - 1, 0)[..., None]
        actions = jax.random.categorical(keys[1], logits := policy(seen))
        rewards = per_step(0, actions[1] == cues)
        return Trajectories(seen, logits, actions, rewards, jnp.zeros((STEPS, GAMES, 1)))

    policy = fit(JaxIPPO(**PPO | {"recurrent": recurrent}), episodes)
    last = jax.nn.softmax(policy(per_step(np.array([-1, 1]), 0)[..., None]))[1, 0]
    assert jnp.trace(last) / 2 == pytest.approx(best, abs=0.02)


def test_ippo_needs_its_discount_to_pay_now_and_gain_later():
    # Action 1 costs 1 and leads to state 1, which pays 3. Nobody is in anybody's way.
    transitions, rewards = np.tile(np.eye(2), (2, 1, 1)), [[0, -1], [3, 3]]
    game = games.MarkovCongestionGame(transitions, [[0], [0]], [1, 0], 2, 20, rewards=rewards)
    task = tasks.Task("invest", 1, "", lambda split: [game], "features", rounds=2, score="gap")
    patient, greedy = (
        tasks.train(task, JaxIPPO(gamma=gamma), budget=8000).scores[-1] for gamma in (1.0, 0.0)
    )
    # The best return is 2. Uniform play gets 0.75, and never paying gets 0.
    assert (patient, greedy) == pytest.approx((1, 1 - 2 / 1.25), abs=0.05)


def test_mappo_needs_the_state_to_see_a_small_gain_under_large_luck():
    def episodes(key, policy):
        keys, seen = jax.random.split(key), jnp.zeros((*SHAPE, 1))
        luck = jax.random.rademacher(keys[0], (STEPS, GAMES, 1), float)
        actions = jax.random.categorical(keys[1], logits := policy(seen))
        return Trajectories(seen, logits, actions, actions + 200 * luck, luck)

    central, own = (
        jax.nn.softmax(fit(kind(**PPO), episodes, 400)(jnp.zeros((*SHAPE, 1))))[0, 0, 0, 1]
        for kind in (JaxMAPPO, JaxIPPO)
    )
    assert own < 0.9 < 0.98 < central


@pytest.mark.parametrize(("td_lambda", "ratio"), [(0.0, 2.0), (1.0, -1.0)])
def test_pqn_learns_the_best_values_from_random_play_unless_lambda_is_1(td_lambda, ratio):
    def episodes(key, policy):
        """Action 0 pays 1 and ends the choices. After action 1, action 0 pays 2 and 1 pays -4."""
        actions = jax.random.randint(key, SHAPE, 0, 2)
        seen = per_step(0, 2 * actions[0] - 1)[..., None]
        rewards = per_step(1 - actions[0], actions[0] * (2 - 6 * actions[1]))
        return Trajectories(seen, None, actions, rewards, None)

    policy = fit(JaxPQN(**PQN, td_lambda=td_lambda, team=False), episodes, 400)
    safe, risky = policy(jnp.zeros((*SHAPE, 1)))[0, 0, 0]
    assert risky / safe == pytest.approx(ratio, abs=0.15)


def test_a_teams_values_add_up_to_its_reward():
    seen = per_step(*[np.array([-1, 1])] * STEPS)[..., None]
    joint = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (STEPS, GAMES // 4, 1))
    team = joint @ [3.0, -1.0]
    episodes = Trajectories(seen, None, jnp.array(joint), jnp.stack([team, team], -1), None)
    values = fit(JaxPQN(**PQN | {"gamma": 0.0}, team=True), lambda *_: episodes)(seen)
    total = np.take_along_axis(values, joint[..., None], -1).sum((-1, -2))
    np.testing.assert_allclose(total, team / np.sqrt(np.mean(team**2)), atol=0.02)


def random_case(trainer):
    """Return random weights and extras, and random episodes whose rewards have the size 1."""
    rng, shape = np.random.default_rng(0), (4, 3, 2)
    weights, extras = trainer.init(jax.random.key(0), TrainingSizes(5, 2, 3, 2, 4, 10))

    def noisy(tree):
        return jax.tree.map(lambda x: x + 0.3 * rng.normal(size=x.shape), tree)

    rewards = rng.normal(size=(4, 3, 1 if getattr(trainer, "team", False) else 2)) + np.zeros(shape)
    observations, logits, states = (
        rng.normal(size=x) for x in [(*shape, 5), (*shape, 3), (4, 3, 2)]
    )
    rewards /= np.sqrt(np.mean(rewards**2))
    episodes = Trajectories(observations, logits, rng.integers(3, size=shape), rewards, states)
    return weights, extras, jax.tree.map(jnp.asarray, episodes), noisy


def assert_same_direction(adam, gradient):
    """After one step, Adam's first moment is a multiple of the gradient."""
    ours, theirs = (ravel_pytree(x)[0] for x in (adam.moments[1][0].mu, gradient))
    np.testing.assert_allclose(*(x / np.linalg.norm(x) for x in (ours, theirs)), atol=1e-5)


def taken(values, actions):
    return jnp.take_along_axis(values, actions[..., None], -1)[..., 0]


@pytest.mark.parametrize("kind", [JaxIPPO, JaxMAPPO])
def test_the_gradient_is_that_of_ppo_with_generalised_advantages(kind):
    own = {"gamma": 0.9, "gae_lambda": 0.7, "entropy_weight": 0.1, "value_weight": 0.25}
    trainer = kind(**PPO | own | {"recurrent": True})
    agent, (critic, *rest), episodes, noisy = random_case(trainer)
    agent, critic = agent.replace(params=noisy(agent.params)), noisy(critic)

    def loss(params, critic):
        features = jax.lax.stop_gradient(
            agent.unroll(params, jnp.arcsinh(episodes.observations))[0]
        )
        if kind is JaxMAPPO:
            features = jnp.concat([features, jnp.stack([episodes.states] * 2, 2)], axis=-1)
        values = Critic(16).apply(critic, features)
        old, gae, gaes = [*jax.lax.stop_gradient(values), 0], 0, []
        for t in reversed(range(4)):
            gae = episodes.rewards[t] + 0.9 * old[t + 1] - old[t] + 0.9 * 0.7 * gae
            gaes.insert(0, gae)
        gaes = jnp.stack(gaes)
        value_loss = jnp.mean((values - gaes - jnp.stack(old[:-1])) ** 2) / 2
        gaes = (gaes - gaes.mean()) / gaes.std()
        policy = jax.nn.softmax(logits_of(trainer, agent.replace(params=params), episodes[0]))
        ratios = taken(policy / jax.nn.softmax(episodes.logits), episodes.actions)
        gain = jnp.minimum(ratios * gaes, ratios.clip(0.8, 1.2) * gaes).mean()
        return 0.5 * value_loss - gain - 0.1 * jax.scipy.special.entr(policy).sum(-1).mean()

    adam = jax.jit(trainer.update)(jax.random.key(0), agent, (critic, *rest), episodes)[1][1]
    assert_same_direction(adam, jax.jit(jax.grad(loss, (0, 1)))(agent.params, critic))


@pytest.mark.parametrize(("team", "gap_weight"), [(True, 0.0), (False, 0.5)])
def test_the_gradient_is_that_of_pqn(team, gap_weight):
    own = {"gamma": 0.9, "td_lambda": 0.7, "recurrent": True, "gap_weight": gap_weight}
    trainer = JaxPQN(**PQN | own, team=team)
    (agent, _), extras, episodes, noisy = random_case(trainer)
    agent = agent.replace(params=noisy(agent.params))

    def loss(params):
        values = logits_of(trainer, (agent.replace(params=params), 1.0), episodes.observations)
        chosen, best, rewards = taken(values, episodes.actions), values.max(-1), episodes.rewards
        if team:
            chosen, best, rewards = chosen.sum(-1), best.sum(-1), rewards[..., 0]
        targets = [rewards[3]]
        for t in reversed(range(3)):
            targets.insert(0, rewards[t] + 0.9 * (best[t + 1] + 0.7 * (targets[0] - best[t + 1])))
        targets = jnp.stack(targets) - gap_weight * (best - chosen)
        return jnp.mean((chosen - jax.lax.stop_gradient(targets)) ** 2)

    adam = jax.jit(trainer.update)(jax.random.key(0), (agent, 1.0), extras, episodes)[1][0]
    assert_same_direction(adam, jax.jit(jax.grad(loss))(agent.params))
