"""The only place where a round is played: pure functions of a state and of random numbers.

They check no input, and run on every engine, under `jax.jit` too.
"""

from typing import Any, NamedTuple

from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import in_proportion, uniform_actions
from mce_envs.core.learners import Learners
from mce_envs.core.rng import Draws, row_of
from mce_envs.core.spec import Spec
from mce_envs.games.outcome import Outcome
from mce_envs.games.params import Params
from mce_envs.statistics import Count, Round


class State(NamedTuple):
    """All that changes while a batch of games is played.

    Attributes:
        round: The number of rounds played in this episode, of `max_cycles`.
        params: The numbers of each copy's level; None while all play `spec.game` itself.
        changes: The changes' memories; None while no change acts.
        statistics: The value of each of `spec.statistics`.
        memories: The memory of each learner.
        next_actions: What the learners have chosen for the next round.
        since_warm_up: The value of each of `spec.settling.statistics`.
    """

    round: Count
    max_cycles: Count
    params: Params | None
    changes: tuple[Any, ...] | None
    statistics: tuple[Any, ...]
    memories: tuple[Any, ...]
    next_actions: Array | None
    since_warm_up: tuple[Any, ...] = ()


def draw_levels(e: Engine, spec: Spec, random: Draws[Array]) -> Array:
    """Return each game's level, (games,), from the numbers of a reset."""
    if not spec.draws_at_reset.scenario:
        return e.full((spec.n_games,), 0, e.index)
    return uniform_actions(e, len(spec.scenario.levels), random.scenario[:, 0])


def params_of(spec: Spec, levels: Array) -> Params | None:
    """Return `State.params` for copies that play `levels`."""
    e, params = spec.engine, spec.game.params
    return None if params.level is None else params.of_games(e, e.asarray(levels, e.index))


def reset(
    spec: Spec, levels: Array, max_cycles: Count, random: Draws[Array]
) -> tuple[State, Round]:
    """Start an episode in which game g plays `levels[g]`."""
    e, params = spec.engine, params_of(spec, levels)
    game = spec.game if params is None else spec.game.replaced(params=params)
    now = Round(e, game, spec.n_games, 0)
    now.noise = e.asarray(random.noise)
    statistics, changes = now.start(spec.statistics), spec.scenario.reset_changes(e, spec.n_games)
    learners: tuple[Any, ...] = (), None
    if spec.settling:
        theirs = random._replace(noise=now.noise)
        last = _settled(spec.settling, spec.warm_up, levels, max_cycles, theirs)
        learners = last.memories, last.next_actions, last.statistics
    elif spec.others:
        numbers = e.asarray(random.learners)
        learners = spec.others.start(game, numbers, lambda x: x.observer.observe(now))[::-1]
    return State(0, max_cycles, params, changes, statistics, *learners), now


def step(spec: Spec, state: State, actions: Array, random: Draws[Array]) -> tuple[State, Round]:
    """Play one round with the agents' `actions`, if there are agents; may consume `state`."""
    e, t = spec.engine, state.round + 1
    game, params, changes = spec.game, state.params, state.changes
    if changes is not None:
        numbers = e.asarray(random.scenario)
        params, changes = spec.scenario.apply_changes(e, params or game.params, changes, t, numbers)
    if params:
        game = game.replaced(params=params)

    if spec.action_mode == "mixed":
        actions = _drawn(e, actions, e.asarray(random.actions))
    if spec.others:
        actions = _joint_action(spec, actions, state.next_actions)

    now = Round(e, game, spec.n_games, t)
    now.outcome = outcome = Outcome(e, game, actions)
    now.rewards = outcome.payoffs if spec.reward_mode == "own" else _shared_rewards(spec, outcome)
    now.max_cycles = state.max_cycles
    if spec.draws_per_round.noise:
        now.noise = e.asarray(random.noise)
    statistics = now.update(spec.statistics, state.statistics)

    learners = _learners_after(spec, spec.others, state, now, random) if spec.others else ((), None)
    return State(t, state.max_cycles, state.params, changes, statistics, *learners), now


def feedback(spec: Spec, now: Round) -> tuple[Array, Array | None, dict[str, Array]]:
    """Return the k agents' observations, rewards (games, k) and metrics; no rewards at a reset.

    Observations are (games or 1, k or 1, d). No later step changes any of these arrays.
    """
    if not len(spec.players):
        return None, None, spec.info.measure(now)
    observations, metrics = spec.observer.observe(now), spec.info.measure(now)
    rewards = None if now.is_reset else now.rewards
    if spec.others:
        e, players = spec.engine, spec.engine.constant(spec.players)
        rewards = None if rewards is None else e.take(rewards, players, 1)
        metrics |= {name: e.take(metrics[name], players, 1) for name in spec.info.per_player}
    return observations, rewards, metrics


def _learners_after(
    spec: Spec, others: Learners, state: State, now: Round, random: Draws[Array]
) -> tuple[Any, ...]:
    """Let `others` choose; return the state's `memories`, `next_actions` and `since_warm_up`."""
    since_warm_up = state.since_warm_up
    if spec.settling:
        now = now.counted_after(spec.warm_up)
        since_warm_up = now.update(spec.settling.statistics, since_warm_up)
    inputs = [group.input_after(now) for group in others.groups]
    numbers = spec.engine.asarray(random.learners)
    next_actions, memories = others.act(now.game, state.memories, now.t, inputs, numbers)
    return memories, next_actions, since_warm_up


def _settled(
    spec: Spec, rounds: int, levels: Array, max_cycles: Count, random: Draws[Array]
) -> State:
    """Return the state after `rounds` rounds without changes, played on a reset's numbers."""
    e, first, later = spec.engine, [], []
    unchanging = spec.draws_at_reset._replace(scenario=0), spec.draws_per_round._replace(scenario=0)
    for numbers, at_reset, per_round in zip(map(e.asarray, random), *unchanging, strict=True):
        first.append(numbers[:, :at_reset])
        rest = numbers[:, at_reset : at_reset + rounds * per_round]
        later.append(e.permute(rest.reshape(spec.n_games, rounds, per_round), (1, 0, 2)))
    state = reset(spec, levels, max_cycles + rounds, Draws(*first))[0]._replace(changes=None)
    return e.loop(lambda s, i: step(spec, s, None, row_of(Draws(*later), i))[0], state, 0, rounds)


def _drawn(e: Engine, weights: Array, random: Array) -> Array:
    """Return actions (games, k) drawn from `weights` (games, k, m); all zeros is uniform."""
    by_action = e.permute(e.asarray(weights), (2, 0, 1))
    weights = by_action.reshape(-1).reshape(by_action.shape)  # players last in memory too
    return in_proportion(e, e.xp.where(e.max(weights, 0) > 0, weights, 1.0), random)


def _joint_action(spec: Spec, agents: Array | None, learners: Array) -> Array:
    if agents is None:
        return learners
    e = spec.engine
    joint = e.xp.concat([agents, learners], axis=1)
    return joint if spec.seat_order is None else e.take(joint, e.constant(spec.seat_order), 1)


def _shared_rewards(spec: Spec, outcome: Outcome) -> Array:
    """Return the team's mean payoff, or the welfare, for agents, and their own for learners."""
    e, shared = spec.engine, outcome.welfare
    if spec.reward_mode == "team":
        of_agents = outcome.payoffs[:, spec.observer.selection(e)]
        shared = e.sum_over_players(of_agents) / len(spec.players)
    if not spec.others:
        return shared[:, None] + e.full((1, len(spec.players)), 0)
    return e.xp.where(e.constant(spec.is_agent), shared[:, None], outcome.payoffs)
