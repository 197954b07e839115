"""Gaps, welfare and best replies of Markov congestion games, against enumeration."""

import pickle
import tracemalloc

import numpy as np
import pytest
from markov_enumeration import random_game, random_policy, uniform_policy

from mce_envs import Scenario, games, metrics
from mce_envs.games import CongestionGame, MarkovCongestionGame

close = {"rel": 1e-9, "abs": 1e-9}
SCORES = {
    "ne_gap": metrics.ne_gap,
    "nash_conv": metrics.nash_conv,
    "mce_gap": metrics.mce_gap,
    "welfare": MarkovCongestionGame.welfare,
    "occupancy": MarkovCongestionGame.occupancy,
    "best_reply": MarkovCongestionGame.best_reply,
}
SIZES = [((3,), (2, 3, 2)), ((2, 1), (2, 2, 3)), ((1, 1), (3, 2, 2)), ((1,), (3, 2, 2))]


@pytest.mark.parametrize("rows", ["shared", "populations", "players"])
@pytest.mark.parametrize("tabulated", [False, True])
@pytest.mark.parametrize(("sizes", "shape"), SIZES)
def test_all_values_equal_enumeration(sizes, shape, tabulated, rows):
    known = random_game(len(rows), sizes, tabulated, shape)
    leading = {"shared": (), "populations": (len(sizes),), "players": (sum(sizes),)}[rows]
    game, policy = known.game(), random_policy(known, *leading)
    returns, best = known.values(policy)
    assert metrics.ne_gap(game, policy) == pytest.approx((best - returns).max(), **close)
    assert metrics.nash_conv(game, policy) == pytest.approx((best - returns).sum(), **close)
    assert game.welfare(policy) == pytest.approx(returns.mean(), **close)
    against_mean, best_against_mean = known.values(policy, against_centroids=True)
    mce_gap = (best_against_mean - against_mean).max()
    assert metrics.mce_gap(game, policy) == pytest.approx(mce_gap, **close)

    tables, replies = known.per_player(policy), known.per_player(game.best_reply(policy))
    assert set(np.unique(replies)) == {0, 1}
    paths = [known.path_probabilities(*x) for x in enumerate(tables)]
    for i, occupancy in enumerate(known.per_player(game.occupancy(policy))):
        assert occupancy == pytest.approx(known.occupancy(i, tables[i]), **close)
        reached = known.path_probabilities(i, replies[i]) @ known.by_own_path(i, paths)
        assert reached == pytest.approx(best[i], **close)


@pytest.mark.parametrize("costs", [[[0, 1, 0.5], [1, 2], [0.2, 0, 0, 1]], [np.sqrt, np.exp, [1]]])
def test_one_state_and_one_step_is_a_congestion_game(costs):
    plain = CongestionGame(costs, n_players=7)
    markov = MarkovCongestionGame(np.ones((1, 3, 1)), costs, [1], 1, 7, resources=[[0, 1, 2]])
    profile = np.random.default_rng(0).dirichlet(np.ones(3), (4, 7))
    for gap in (metrics.ne_gap, metrics.nash_conv, metrics.mce_gap, metrics.consensus_gap):
        assert gap(markov, profile[:, :, None, None]) == pytest.approx(gap(plain, profile), **close)
    welfare = (profile * plain.expected_payoffs(profile)).sum(-1).mean(-1)
    assert markov.welfare(profile[:, :, None, None]) == pytest.approx(welfare, **close)


@pytest.mark.parametrize(
    ("sizes", "given", "rows"),
    [
        ((3,), (), ()),
        ((3,), (1,), (1,)),
        ((3,), (4, 5, 3), (4, 5, 3)),
        ((2, 1), (), (2,)),
        ((2, 1), (4, 1), (4, 2)),
    ],
)
def test_tables_keep_the_shape_of_the_policy_with_a_row_per_population(sizes, given, rows):
    known = random_game(0, sizes)
    game, policy = known.game(), random_policy(known, *given)
    assert game.occupancy(policy).shape == game.best_reply(policy).shape == (*rows, *known.shape)
    assert np.shape(game.welfare(policy)) == np.shape(metrics.ne_gap(game, policy)) == given[:-1]
    if len(given) > 1:
        last = (-1,) * (len(given) - 1)
        assert metrics.ne_gap(game, policy)[last] == pytest.approx(
            metrics.ne_gap(game, policy[last])
        )


def test_successors_may_repeat_and_rewards_broadcast():
    known = random_game(1)
    known.rewards[:] = known.rewards[0, 0, 0]
    successors = np.broadcast_to([0, 1, 2, 0, 1, 2], (3, 2, 6))
    pair = successors, np.tile(known.transitions, 2) / 2
    game, policy = (
        known.game(transitions=pair, rewards=known.rewards[0, 0, 0]),
        random_policy(known),
    )
    assert game.welfare(policy) == pytest.approx(known.values(policy)[0].mean(), **close)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("kinds", [(False, False, False), (True, True, True), (True, False, True)])
def test_each_copy_of_a_scenario_has_its_own_level(kinds, rows):
    knowns = [random_game(seed, tabulated=kind) for seed, kind in enumerate(kinds)]
    knowns[0].rewards[:] = 1.5
    knowns[1].transitions = np.eye(3)[[[0, 1], [2, 2], [1, 0]]]
    levels = [knowns[0].game(rewards=1.5), *(known.game() for known in knowns[1:])]
    stacked = pickle.loads(pickle.dumps(Scenario(levels))).stacked
    policies = random_policy(knowns[0], 3, rows)
    expected = [
        np.subtract(*k.values(p)[::-1]).sum() for k, p in zip(knowns, policies, strict=True)
    ]
    assert metrics.nash_conv(stacked, policies) == pytest.approx(expected, **close)


def test_observations_are_the_features_and_the_time():
    known = random_game(0)
    seen = known.game().observations()
    assert (seen.shape, seen.dtype) == ((2, 2, 3, 6), np.float32)
    assert seen[1, 1, 2].tolist() == [0, 0, 1, 0, 1, 0.5]
    assert seen[0, 0, 1].tolist() == [0, 1, 0, 1, 0, 0]
    for shape in [(4,), (3, 4), (2, 1, 4), (2, 1, 3, 4), (2, 2, 3, 4)]:
        features = np.random.default_rng(0).integers(9, size=shape)
        seen = known.game(features=features).observations()
        assert (seen[..., :-1] == np.broadcast_to(features, (2, 2, 3, 4))).all()


@pytest.mark.parametrize("cost", [[0, 1e-6], pytest.param(np.log, marks=pytest.mark.slow)])
def test_memory_grows_with_neither_the_square_of_the_states_nor_players_times_states(cost):
    n_states, successors = 5000, (np.arange(5000)[:, None, None] + [[0], [1]]) % 5000
    start = np.full(n_states, 1 / n_states)

    def gap():
        transitions = successors, np.ones_like(successors)
        game = MarkovCongestionGame(transitions, [cost] * n_states, start, 2, 10**5)
        return metrics.ne_gap(game, uniform_policy(game))

    gap()  # it may load the compiler
    tracemalloc.start()
    try:
        assert gap() == pytest.approx(0, abs=1e-9)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("tabulated", [False, True])
@pytest.mark.parametrize("rows", [2, 3])
def test_torch_agrees_with_numpy(tabulated, rows):
    torch = pytest.importorskip("torch")
    known = random_game(2, tabulated=tabulated)
    game, policy = known.game(), random_policy(known, 2, rows)
    for score in SCORES.values():
        assert score(game, torch.tensor(policy)).numpy() == pytest.approx(
            score(game, policy), **close
        )


def test_torch_differentiates_the_welfare():
    torch = pytest.importorskip("torch")
    game, logits = random_game(3).game(), torch.linspace(-1, 1, 12, dtype=torch.float64)
    logits = logits.reshape(2, 3, 2).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: game.welfare(x.softmax(-1)), logits)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tabulated", "sizes", "rows"), [(False, (2, 1), 1), (True, (3,), 1), (True, (2, 1), 3)]
)
def test_jax_agrees_with_numpy_under_jit_and_vmap(tabulated, sizes, rows):
    jax = pytest.importorskip("jax")
    known = random_game(2, sizes, tabulated)
    game, policy = known.game(), random_policy(known, 4, rows)
    with jax.enable_x64(True):
        found = jax.jit(jax.vmap(lambda x: {k: f(game, x) for k, f in SCORES.items()}))(policy)
    for name, score in SCORES.items():
        assert np.asarray(found[name]) == pytest.approx(score(game, policy), **close)


@pytest.mark.slow
def test_a_network_is_scored_under_jit_in_plain_jax():
    jax = pytest.importorskip("jax")
    game, weights = games.rides(), np.random.default_rng(0).normal(size=(3, 15, 5)).astype("f")

    def policy(weights):
        return jax.nn.softmax(game.observations() @ weights)

    found = jax.jit(jax.vmap(lambda w: metrics.ne_gap(game, policy(w))))(weights)
    expected = [metrics.ne_gap(game, np.asarray(policy(w))) for w in weights]
    assert np.asarray(found) == pytest.approx(expected, rel=1e-5)


HALVES = np.full((3, 2, 2), 0.5)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"transitions": np.full((3, 2, 3), 0.3)}, r"transitions\[0, 0\] must be probabilities"),
        ({"transitions": np.tile([1.5, -0.5, 0], (3, 2, 1))}, "transitions.* must be probab"),
        ({"transitions": HALVES}, r"transitions must have shape \(S, m, S\)"),
        ({"transitions": np.full((3, 2, 3), np.nan)}, "transitions must be finite"),
        ({"transitions": (HALVES * 6, HALVES)}, r"successors\[0, 0, 0\] .* from 0 to 2, got 3"),
        ({"transitions": (HALVES * -2, HALVES)}, "successors.* got -1"),
        ({"transitions": (HALVES, HALVES)}, "successors.* integer"),
        ({"transitions": (HALVES * 2, HALVES[..., :1])}, "transitions must be a pair"),
        ({"transitions": (HALVES * 2, HALVES * 2)}, "transitions.* sum to 1"),
        ({"start": [0.5, 0.4, 0]}, "start must be probabilities"),
        ({"start": [[1, 0, 0], [0, 0, 0]]}, r"start\[1\] must be probabilities"),
        ({"start": np.eye(3)}, "start must have shape"),
        ({"horizon": 0}, "horizon must be from 1"),
        ({"horizon": 10**9}, "horizon must be from 1 to 100,000"),
        ({"horizon": 2.0}, "horizon must be an integer"),
        ({"n_players": [2, 0]}, r"n_players\[1\]"),
        ({"n_players": [1] * 1000, "horizon": 10**5}, "horizon × states × actions would hold"),
        ({"rewards": np.zeros((3, 3, 2))}, "rewards must broadcast"),
        ({"rewards": np.inf}, "rewards must be finite"),
        ({"features": np.zeros((2, 4))}, "features must broadcast"),
        ({"features": np.zeros((3, 0))}, "features must broadcast"),
        ({"resources": None}, "costs must hold one cost per state"),
        ({"resources": np.full((3, 2), 4)}, r"resources\[0, 0\] must be an integer from -1 to 3"),
        ({"resources": np.zeros((2, 3))}, "resources must have shape"),
        ({"costs": [np.sqrt] * 3 + [lambda k: 1 / (k - 2)]}, r"costs\[3\] must be finite"),
        ({"costs": [[0]] * 3 + [[0, 0, 1e280]]}, r"costs\[3\] must stay below"),
        ({"grid": (2, 2)}, "grid must be"),
    ],
)
def test_a_bad_argument_is_refused_by_name(changed, message):
    with pytest.raises((ValueError, TypeError), match=message):
        random_game(0).game(**changed)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((2, 3, 2), 0.4), "policy: step 0, state 0 of table 0 must be probabilities"),
        (np.full((2, 3, 2), np.nan), "must be probabilities"),
        (np.full((3, 2), 0.5), "policy must have shape"),
        (np.full((4, 2, 3, 2), 0.5), r"k in \[1, 2, 3\]"),
        (np.broadcast_to(0.5, (10**8, 3, 2, 3, 2)), "past the limit"),
        ("uniform", "policy must hold real numbers"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        metrics.ne_gap(random_game(0).game(), policy)


def test_joint_actions_are_refused_with_a_pointer():
    game = random_game(0).game()
    for call in (game.payoffs, game.expected_payoffs, lambda y: metrics.pure_ne_gap(game, y)):
        with pytest.raises(TypeError, match=r"metrics\.ne_gap"):
            call([0, 0, 0])


@pytest.mark.parametrize(
    ("changed", "message"),
    [({"horizon": 3, "rewards": 0}, "horizon"), ({"features": np.ones(5)}, "default features")],
)
def test_levels_must_share_their_sizes(changed, message):
    with pytest.raises(ValueError, match=message):
        Scenario([random_game(0).game(), random_game(0).game(**changed)])


def test_the_game_of_deterministic_tables_has_a_symmetric_potential():
    """That is what carries the papers' theorems over."""
    known = random_game(0, (2,), tabulated=True, shape=(2, 2, 2))
    paths = np.array([known.path_probabilities(0, x) for x in known.deterministic_policies()])
    game = games.NormalFormGame([paths @ returns @ paths.T for returns in known.returns])
    potential = game.potential(np.indices((16, 16)).T)  # it raises if there is none
    assert potential == pytest.approx(potential.T, **close)
