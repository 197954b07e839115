"""Scores against hand-written loops, enforced feedback, frozen policies, and trainers' budgets."""

import dataclasses
import gc
import itertools
import subprocess
import sys
import types

import numpy as np
import pytest
from enumeration import congestion
from scipy import stats

import mce_envs
from mce_envs import agents, games, tasks
from mce_envs.observations import Centroid, Delayed, Noisy, Part, Regrets, RunningMean

COSTS = [[[0, 1], [1, 2]], [[2, 1], [0, 0, 1]]]


def two_levels(split):
    return [games.CongestionGame(costs, n_players=3) for costs in COSTS]


TINY = tasks.Task("tiny", 1, "", two_levels, "regrets", rounds=5)


class Spy(agents.Learner):
    """Stays where it is, and keeps all that it is given."""

    def __init__(self, observation=(), needs_game=False):
        self.observation, self.needs_game, self.given = observation, needs_game, []

    def draws(self, seats):
        self.given.append(seats)
        return 1

    def start(self, seats):
        self.given.append(seats)

    def act(self, memory, turn):
        self.given.append(turn)
        return turn.actions, None


def split_one_two(observations):
    return np.broadcast_to([0, 1, 1], observations.shape[:2])


def test_the_score_is_a_ratio_of_regrets_by_enumeration():
    ours = uniform = 0
    for costs in COSTS:
        game = congestion(costs, [[[0], [1]]], [3])
        ours += game.regrets([0, 1, 1]).max(1).mean()
        uniform += np.mean([game.regrets(y).max(1) for y in itertools.product((0, 1), repeat=3)])
    result = tasks.evaluate(TINY, split_one_two, episodes=20_000)
    assert result.low < 1 - ours / uniform < result.high < result.low + 0.03
    assert result.by_round == pytest.approx([1 - ours / uniform] * 5, abs=0.02)


def test_a_frozen_policy_meets_the_episodes_of_the_tasks_environment():
    def slow_reply(observations, state):
        t = state or 0
        moves = np.arange(60) % 8 == t % 8
        stay = observations[..., 6:12].argmax(-1) if t else np.arange(60) % 6
        return np.where(moves & (t > 0), observations[..., :6].argmax(-1), stay), t + 1

    task, levels = tasks.get("noisy"), [0, 1, 2, 3]
    env = mce_envs.batch_env(**task.options("test"), n_games=4)
    observations, state, regrets = env.reset(7, {"level": levels})[0], None, np.zeros(4)
    for _ in range(48):
        actions, state = slow_reply(observations, state)
        observations = env.step(actions)[0]
        for g, y in enumerate(actions):
            game = env.current_game(g)
            regrets[g] += (game.deviation_payoffs(y).max(1) - game.payoffs(y)).mean() / 48
    run = mce_envs.play(env.game, "random", 48, 7, 4, level=levels, metrics="dynamic_regret")
    uniform = run.metrics["dynamic_regret"][:, -1]
    ratio = regrets.sum() / uniform.sum()
    variance = np.array([1, -ratio]) @ np.cov(regrets, uniform) @ np.array([1, -ratio]) / 4
    margin = stats.t.ppf(0.975, 3) * variance**0.5 / uniform.mean()
    result = tasks.evaluate("noisy", slow_reply, seed=7, episodes=4)
    expected = 1 - ratio, 1 - ratio - margin, 1 - ratio + margin
    assert (result.score, result.low, result.high) == pytest.approx(expected)


def sampling(observations, random):
    return random.integers(2, size=observations.shape[:2])


def test_a_sampling_policy_repeats_from_the_seed_and_can_be_named():
    first, other = (tasks.evaluate(TINY, sampling, seed=seed) for seed in (0, 1))
    assert first == tasks.evaluate(TINY, f"{__name__}:sampling") != other


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda observations: 0, r"must return actions of shape \(5, 3\)"),
        (lambda observations: np.full((5, 3), 2), "from 0 to 1"),
        (lambda observations, state: np.zeros((5, 3), int), r"must return \(actions, state\)"),
    ],
)
def test_a_wrong_answer_is_refused(policy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tasks.evaluate(TINY, policy)


class Subclass(Regrets):
    """It could show anything."""


ALWAYS = ["last_action", "own_frequencies", "reward", "preferences", "time", "id"]
ADDED = {
    "bandit": [],
    "noisy": ["regrets", Regrets(0.3), Delayed("regrets", 1)],
    "centroid": ["centroid", "loads", Centroid(0.5), Noisy("loads", 0.1)],
}
NEVER = ["frequencies", "last_actions", RunningMean("last_actions"), Subclass(), Part()]


@pytest.mark.parametrize("name", ADDED)
def test_a_task_shows_its_feedback_and_refuses_the_rest(name):
    allowed = ALWAYS + ADDED[name]
    assert tasks.evaluate(name, Spy(allowed), episodes=1).ranked
    for part in itertools.chain(NEVER, *ADDED.values()):
        if part not in allowed:
            with pytest.raises(tasks.FeedbackError, match=f"{name}-v1 gives .* not include"):
                tasks.evaluate(name, Spy(("time", part)), episodes=1)


def test_all_regrets_come_from_the_one_late_and_noisy_reading():
    spy = Spy((Regrets(1), Regrets(None), Delayed(Regrets(1), 0)))
    tasks.evaluate(dataclasses.replace(TINY, delay=2, noise=0.5), spy, episodes=500)
    seen = np.array([turn.observations for turn in spy.given if isinstance(turn, agents.Turn)])
    last, mean, wrapped = np.split(seen, 3, axis=-1)
    assert last[0].std() == pytest.approx(0.5, rel=0.05)  # nothing but noise has arrived
    np.testing.assert_allclose(mean[-1], last.mean(axis=0), atol=1e-12)
    np.testing.assert_array_equal(wrapped, last)


def reaches_a_game(given):
    seen, queue = set(), list(given)
    while queue:
        x = queue.pop()
        kind = type(x)  # `isinstance` fails on a dead weak proxy
        if id(x) not in seen and not issubclass(kind, type | types.ModuleType | types.FunctionType):
            seen.add(id(x))
            queue += gc.get_referents(x)
            if issubclass(kind, games.Game) or kind.__name__ == "Params":
                return True
    return False


def test_only_a_learner_that_says_so_reaches_the_game_and_it_is_not_ranked():
    planner, declared = Spy("regrets"), Spy("frequencies", needs_game=True)
    assert tasks.evaluate(TINY, planner).ranked
    assert not tasks.evaluate(TINY, declared).ranked
    assert reaches_a_game(declared.given)
    assert not reaches_a_game(planner.given)
    game = planner.given[-1].seats.game
    assert (game.n_players, game.n_actions) == (3, 2)
    with pytest.raises(AttributeError, match="needs_game = True"):
        game.deviation_payoffs([0, 0, 0])


class Fixed:
    """Plays one joint action for `extra` rounds more than it may."""

    observation = None

    def __init__(self, extra=0, n_games=None, policy=split_one_two):
        self.extra, self.n_games, self.policy = extra, n_games, policy

    def train(self, env, seed, rounds):
        for t in range(rounds + self.extra):
            if t % env.max_cycles == 0:
                env.reset(seed=t)
            y = [0, 1, 1]
            env.step([y] * env.n_games if self.n_games else dict(zip(env.agents, y, strict=True)))
        return self.policy


@pytest.mark.parametrize(("n_games", "steps"), [(None, 990), (4, 960)])
def test_a_trainer_gets_whole_episodes_within_its_budget_and_is_then_frozen(n_games, steps):
    result = tasks.evaluate(TINY, Fixed(n_games=n_games), budget=1000)
    assert result == tasks.evaluate(TINY, split_one_two)
    assert result.training.steps[-1] == steps
    with pytest.raises(RuntimeError, match=r"past its budget of 1,000 .* env.step \d+ times"):
        tasks.train(TINY, Fixed(1, n_games), budget=1000)


def test_the_learning_curve_scores_the_training_episodes():
    one_level = dataclasses.replace(TINY, levels=lambda split: two_levels(split)[:1])
    curve = tasks.train(one_level, Fixed(), budget=45)
    assert curve.steps.tolist() == [15, 30, 45]
    assert curve.scores == pytest.approx(
        [tasks.evaluate(one_level, split_one_two, episodes=1).score] * 3
    )


def test_bad_trainers_and_budgets_are_refused():
    with pytest.raises(TypeError, match="must return its policy"):
        tasks.train(TINY, Fixed(policy=None), budget=15)
    with pytest.raises(ValueError, match="budget must be at least 15"):
        tasks.train(TINY, Fixed(), budget=14)
    with pytest.raises(ValueError, match="budget is for trainers"):
        tasks.evaluate(TINY, "jsfp", budget=100)
    with pytest.raises(tasks.FeedbackError):
        tasks.evaluate(TINY, Fixed(policy=Spy("centroid")), budget=15)


@pytest.mark.parametrize("library", ["random", "numpy.random", "torch"])
def test_a_policy_on_a_global_generator_repeats_from_the_seed(library):
    module = pytest.importorskip(library)
    draw = (lambda: module.rand(1).item()) if library == "torch" else module.random
    seed = module.manual_seed if library == "torch" else module.seed

    def policy(observations):
        return np.array([[draw() < 0.5 for _ in game] for game in observations], int)

    seed(1)
    expected = draw()
    seed(1)
    first = tasks.evaluate(TINY, policy)
    assert draw() == expected
    assert tasks.evaluate(TINY, policy) == first != tasks.evaluate(TINY, policy, seed=1)


class Unobservant:
    def train(self, env, seed, rounds):
        return split_one_two


@pytest.mark.parametrize(
    ("entrant", "message"),
    [
        (Fixed, r"write Fixed\(\)"),
        (Unobservant(), "observation = None"),
        (f"{__name__}:Unobservant", "observation = None"),
        (lambda observations, hidden=None: (observations[..., 0], hidden), "parameter .* `state`"),
    ],
)
def test_an_entrant_that_is_nearly_right_is_told_what_to_change(entrant, message):
    with pytest.raises(TypeError, match=message):
        tasks.evaluate(TINY, entrant)


LATE_TORCH = """
import sys
from mce_envs import tasks

def policy(observations):
    import torch
    return torch.randint(6, observations.shape[:2]).numpy()

assert "torch" not in sys.modules
print(*(tasks.evaluate("bandit", policy, episodes=1).score for _ in range(2)))
"""


@pytest.mark.slow
def test_a_policy_that_loads_torch_late_is_seeded_as_if_it_were_loaded():
    pytest.importorskip("torch")
    late, loaded = subprocess.check_output([sys.executable, "-c", LATE_TORCH], text=True).split()
    assert late == loaded


def test_a_policy_may_return_probabilities():
    def mostly_first(observations):
        return np.broadcast_to([0.8, 0.2], (*observations.shape[:2], 2))

    run = mce_envs.play(games.pigou(500), mostly_first, 20)
    assert run.centroids[0, -1] == pytest.approx([0.8, 0.2], abs=0.02)
    with pytest.raises(ValueError, match="must be probabilities that sum to 1"):
        tasks.evaluate(TINY, lambda observations: 2 * mostly_first(observations))


def controller(observations, state):
    """Sees everyone's road and cost, and moves one driver from the worst road to the best."""
    if state is None:
        return np.broadcast_to(np.arange(60) % 6, observations.shape[:2]), True
    roads, rewards = observations[..., :6].argmax(-1), observations[..., 6]
    games = np.arange(len(roads))
    roads[games, rewards.argmin(1)] = roads[games, rewards.argmax(1)]
    return roads, True


def test_a_policy_that_pools_its_players_rows_loses_its_lead():
    task, episodes = tasks.get("bandit"), {"n_games": 40, "level": range(40)}
    central, uniform = (
        mce_envs.play(task.scenario("test"), x, 48, metrics="dynamic_regret", **episodes)
        .metrics["dynamic_regret"][:, -1]
        .sum()
        for x in (agents.Frozen(controller, task.observation), "random")
    )
    assert tasks.evaluate(task, controller, episodes=40).score + 0.25 < 1 - central / uniform


def as_a_users(name):
    """The package's own rules are not shuffled, so hide that this is one."""
    return agents.entrants.OwnLearner(agents.make_learner(name))


@pytest.mark.parametrize(
    "learner",
    [
        *map(as_a_users, ["jsfp", "hedge", "exp3"]),
        [(as_a_users("q_learning"), 0.5), (as_a_users("jsfp"), 0.5)],
        "log_linear:warm_up=False",
    ],
)
def test_keeping_players_apart_does_not_change_an_honest_learner(learner):
    scenario, levels = tasks.get("settle").scenario("test"), range(6)
    ours, uniform = (
        mce_envs.play(scenario, x, 48, n_games=6, level=levels, metrics="dynamic_regret")
        .metrics["dynamic_regret"][:, -1]
        .sum()
        for x in (learner, "random")
    )
    score = tasks.evaluate("settle", learner, episodes=6).score
    assert score == pytest.approx(1 - ours / uniform, abs=1e-12)
