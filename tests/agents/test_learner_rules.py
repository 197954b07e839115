"""Every move is one that the rule's source allows, and is made as often as the source says."""

from functools import partial

import enumeration
import networkx as nx
import numpy as np
import pytest
import textbook_rules as rules
from learner_cases import history, history_in_env

from mce_envs import games
from mce_envs.agents import FP, JSFP, LEARNERS, DistributedECFP, make_learner


def table_with_ties():
    table = np.random.default_rng(4).integers(0, 4, (3, 3, 3, 3)).astype(float)
    return games.NormalFormGame(table), enumeration.Enumerated(lambda i, y: table[i][y], [3], 3)


def congestion(route_sets, sizes):
    costs = [[0, 1], [0.5, 0, 0.5], lambda k: 1 + np.sqrt(k)]
    own = np.random.default_rng(1).uniform(0, 1, (3, 3))
    known = enumeration.congestion(costs, route_sets, sizes, own)
    return games.CongestionGame(costs, route_sets, sizes, own), known


GAMES = {
    "ties": table_with_ties,
    "roads": partial(congestion, [[[0], [1], [2]]], [3]),
    "populations": partial(congestion, [[[0], [1], [2]], [[0, 1], [2]]], [2, 1]),
}
PAPERS = {
    "fp": rules.fp,
    "ecfp": rules.ecfp,
    "jsfp": partial(rules.jsfp, willingness=None, forgetting=0.5),
    "jsfp:willingness=0.5,forgetting=0.03": partial(rules.jsfp, willingness=0.5, forgetting=0.03),
    "jsfp:willingness=0.8,forgetting=None": partial(rules.jsfp, willingness=0.8, forgetting=None),
}
OTHERS = {
    "random": lambda game, past: np.full((game.n, game.m), 1 / game.m),
    "sampled_fp:samples=2": rules.sampled_fp_of_two,
    "adaptive_play:memory=4,samples=3": partial(rules.adaptive_play, memory=4, samples=3),
    "adaptive_play:memory=3,samples=3": partial(rules.adaptive_play, memory=3, samples=3),
    "adaptive_play:memory=5,samples=1": partial(rules.adaptive_play, memory=5, samples=1),
    "ecfp:step_size=0.3": partial(rules.ecfp, step_size=0.3),
    "ecfp:willingness=0.4,step_size=1": partial(rules.ecfp, willingness=0.4, step_size=1),
    "ecfp:smoothing=0.3": partial(rules.ecfp, smoothing=0.3),
    "best_reply:willingness=0.7": partial(rules.jsfp, willingness=0.7, forgetting=1),
    "better_reply:willingness=0.7": partial(rules.better_reply, willingness=0.7),
    "regret_matching": rules.regret_matching,
    "regret_matching:memory=3": partial(rules.regret_matching, memory=3, willingness=None),
    "regret_matching:memory=2,willingness=0.8": partial(
        rules.regret_matching, memory=2, willingness=0.8
    ),
    "regret_matching:plus=true": rules.regret_matching_plus,
    "regret_matching:plus=true,predictive=true": partial(
        rules.regret_matching_plus, predictive=True
    ),
    "proportional": rules.proportional,
    "log_linear": rules.log_linear,
    "log_linear:beta=1.5": partial(rules.log_linear, beta=1.5),
    "hedge": rules.adahedge,
    "hedge:learning_rate=0.3": partial(rules.hedge, learning_rate=0.3),
    "hedge:optimistic=true": partial(rules.adahedge, optimistic=True),
    "exp3": rules.exp3,
    "exp3:bounds=(-1,3)": partial(rules.exp3, bounds=(-1, 3)),
    "q_learning": partial(rules.q_learning, step_size=0.1, exploration=None),
    "q_learning:step_size=0.5,exploration=0.2": partial(
        rules.q_learning, step_size=0.5, exploration=0.2
    ),
    "aspiration": partial(rules.aspiration, c=4, k=0.03, level=None),
    "aspiration:sensitivity=0.7,step_size=0.4,level=-2.5": partial(
        rules.aspiration, c=0.7, k=0.4, level=-2.5
    ),
    "simple_experimentation:exploration=0.3": partial(
        rules.simple_experimentation, exploration=0.3
    ),
}
RULES = PAPERS | OTHERS
CASES = [(name, game) for name in PAPERS for game in GAMES] + [(name, "ties") for name in OTHERS]


def assert_follows(rule, known, histories):
    game = rules.Replay(known)
    probabilities = np.array([rule(game, h[:t]) for h in histories for t in range(1, len(h))])
    moves = game.unit[histories[:, 1:]].reshape(probabilities.shape)
    assert ((probabilities * moves).sum(axis=-1) > 0).all(), "a move that the rule forbids"
    # A player's surprises are a martingale, whichever way its actions are scored beforehand.
    last = game.unit[histories[:, :-1]].reshape(probabilities.shape)
    for score in (*game.unit, probabilities, last):
        expected = (probabilities * score).sum(axis=-1)
        surprise = ((moves * score).sum(axis=-1) - expected).sum(axis=0)
        variance = (probabilities * (score - expected[..., None]) ** 2).sum(axis=(0, 2))
        assert (abs(surprise) <= 4 * np.sqrt(variance) + 1e-6).all(), "the wrong frequency"


@pytest.mark.parametrize("n_games", [30, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("learner", "game"), CASES)
def test_the_moves_follow_the_rule(learner, game, n_games):
    game, known = GAMES[game]()
    assert_follows(RULES[learner], known, history(game, learner, 12, n_games))


@pytest.mark.parametrize("game", ["ties", "roads"])
def test_distributed_ecfp_replies_to_its_own_estimate(game):
    game, known = GAMES[game]()
    histories = history(game, DistributedECFP(nx.path_graph(3)), 12, 20)
    assert_follows(rules.ecfp_on_a_path_of_three, known, histories)


@pytest.mark.parametrize("learner", PAPERS)
def test_long_play_on_float32_observations_follows_the_paper(learner):
    game, known = table_with_ties()
    played = history_in_env(game, learner, make_learner(learner).observation, 100, dtype="float32")
    assert_follows(PAPERS[learner], known, played[None])


def test_jsfp_sees_a_tie_when_its_last_reward_is_zero():
    (game, known), name = table_with_ties(), "jsfp:willingness=0.8,forgetting=None"
    assert_follows(PAPERS[name], known, history(game, name, 12, 400))


def test_an_aspiration_level_far_below_the_costs_at_most_doubles():
    game, known = GAMES["roads"]()
    rule = partial(rules.aspiration, c=0.6, k=1, level=0.02)
    learner = "aspiration:sensitivity=0.6,step_size=1,level=0.02"
    assert_follows(rule, known, history(game, learner, 12, 60))


def test_every_learner_has_a_replay():
    assert {name.partition(":")[0] for name in RULES} | {"distributed_ecfp"} == set(LEARNERS)


@pytest.mark.parametrize(
    ("learner", "complaint"),
    [("jsfp:willingness=0.5,forgetting=None", "frequency"), ("fp", "forbids")],
)
def test_the_replay_notices_another_rule(learner, complaint):
    game, known = table_with_ties()
    rule = PAPERS["jsfp:willingness=0.8,forgetting=None"]
    with pytest.raises(AssertionError, match=complaint):
        assert_follows(rule, known, history(game, learner, 12, 60))


def three_free_roads(n_players):
    # The first cost differs from the next two by rounding alone.
    return games.CongestionGame([[0.1 + 0.2], [0.3], [0.3], [1]], n_players=n_players)


@pytest.mark.parametrize(
    "learner", ["fp", "sampled_fp", "adaptive_play", "ecfp", "distributed_ecfp:graph=ring"]
)
def test_ties_are_broken_uniformly(learner):
    second = history(three_free_roads(6000), learner, 2)[0, 1]
    np.testing.assert_allclose(np.bincount(second) / 6000, [1 / 3] * 3, atol=0.02)


@pytest.mark.parametrize("willingness", [0.2, 0.5, 1])
def test_jsfp_keeps_a_best_action_and_otherwise_moves_as_often_as_it_is_willing(willingness):
    first, second = history(three_free_roads(80_000), JSFP(willingness), 2)[0]
    assert (second == first)[first < 3].all()
    shares = np.bincount(second[first == 3], minlength=4) / (first == 3).sum()
    np.testing.assert_allclose(shares, [willingness / 3] * 3 + [1 - willingness], atol=0.012)


@pytest.mark.parametrize("seed", range(3))
def test_with_two_players_fp_is_jsfp_without_inertia(seed):
    first = np.random.default_rng(seed).normal(size=(4, 4))
    game = games.NormalFormGame([first, -first])
    by_fp = history(game, FP(), 200, 4)
    assert (by_fp[:, 20:] != by_fp[:, 19:-1]).any()  # play has not merely come to rest
    np.testing.assert_array_equal(by_fp, history(game, JSFP(1, forgetting=None), 200, 4))


def test_log_linear_without_warm_up_moves_one_player_a_round():
    played = history(three_free_roads(50), "log_linear:beta=0,warm_up=false", 40, 5)
    assert (np.diff(played, axis=1) != 0).sum(axis=2).max() == 1
