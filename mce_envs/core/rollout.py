"""`rollout`: an entrant plays a dynamics with no environment in between. `play` is its front."""

from collections.abc import Callable, Sequence
from typing import Any

from mce_envs.agents.base import Entrant
from mce_envs.agents.entrants import make_players
from mce_envs.arrays import NUMPY, Array, get_engine
from mce_envs.core.dynamics import Dynamics, State
from mce_envs.core.options import make_dynamics
from mce_envs.core.recorder import Recorder, Run, Scores, Stop
from mce_envs.core.rng import Draws, Rng, checked_seeds, row_of
from mce_envs.registry import GameLike

_SoFar = tuple[State, Any, Scores]  # of the dynamics, the entrant and the recorder


def play(
    game: GameLike,
    learner: Any,
    rounds: int = 1000,
    seed: int | Sequence[int] | None = 0,
    n_games: int | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    at: Sequence[int] | None = None,
    tail: float | None = None,
    level: int | Sequence[int] | None = None,
    progress: Callable[[int], Any] | None = None,
    engine: str = "numpy",
    device: Any = None,
    precision: str = "float64",
) -> Run:
    """Let learners play `game` for `rounds` rounds, and return the record.

    In a Markov game a round is one whole play, in which each player picks a table.

    Args:
        game: A game, a scenario, or a spec string that names one.
        learner: A learner or its name, for all players. Or a mixed population: pairs of a learner
            and its seats, which are a list of players or a count of the first free ones; or
            shares, such as "80% jsfp + 20% random", which are spread evenly over the players.
        rounds: The number of rounds.
        seed: A number, or one per game. With a list, each game equals a lone run with its seed.
        n_games: How many independent games to play at once; by default one per seed.
        metrics: Names of metrics; by default the game's own default ones.
        at: The rounds at which to take them; the last is always taken. By default they are
            log-spaced, or evenly spaced if the game has changes.
        tail: A share of the rounds, such as 0.2. `Run.tail_metrics` then holds the metrics of
            those last rounds alone, with frequencies counted afresh.
        level: A scenario's level, or one per game; by default each game draws its own.
        progress: Called now and then with the number of rounds played.
        engine: "numpy", "jax" or "torch". All get the same random numbers.
        device: The engine's device, such as "cuda".
        precision: "float64", or "float32" for speed at the cost of exact gaps.

    Examples:
        >>> from mce_envs import games
        >>> run = play(games.braess(), "jsfp", rounds=200)
        >>> run.metrics["pure_ne_gap"][:, -1].tolist(), run.counts[:, -1].tolist()
        ([0.0], [[2, 2, 2]])
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the rounds played, got {progress!r:.60}")
    e, seeds = get_engine(engine, device, precision), checked_seeds(seed, n_games)
    if n_games is None:
        n_games = len(seeds) if isinstance(seeds, list) else 1
    dynamics = make_dynamics(e, game, n_games, {"metrics": ()}, "rollout")[1]
    recorder = Recorder(dynamics.scenario, rounds, metrics, at, tail, n_games, e)
    return rollout(dynamics, make_players(learner), recorder, seeds, level, progress)


def rollout(
    dynamics: Dynamics,
    entrant: Entrant | None,
    recorder: Recorder,
    seed: Any,
    level: Any = None,
    progress: Callable[[int], Any] | None = None,
) -> Run:
    """Play one episode of the recorder's length, with `entrant` in the agents' seats.

    With None the agents stay out: learners keep all seats, and nobody sets tolls.
    """
    e, agents = dynamics.engine, None if entrant is None else dynamics.seat(entrant)
    at_reset, per_round = dynamics.draws_at_reset, dynamics.draws_per_round
    if agents:
        at_reset = at_reset._replace(
            noise=at_reset.noise + agents.noise, actions=agents.draws_at_reset
        )
        per_round = per_round._replace(noise=at_reset.noise, actions=agents.draws_per_round)
    rng = Rng(e.precision, dynamics.n_games, at_reset, per_round, for_policy=True)

    def one_round(stop: Stop, so_far: _SoFar, random: Draws[Array]) -> tuple[_SoFar, Any]:
        state, memory, scores = so_far
        state, now = dynamics.step(state, memory and memory.actions, random)
        if agents:
            memory = agents.after(memory, now, now.rewards, e.asarray(random.actions))
        scores, checkpoint = recorder.consume(stop, scores, now)
        return (state, memory, scores), checkpoint

    def quiet_rounds(so_far: _SoFar, block: Draws[Array], begin: int, end: int) -> _SoFar:
        block = Draws(*map(e.asarray, block))
        return e.loop(lambda s, i: one_round(None, s, row_of(block, i))[0], so_far, begin, end)

    stop_round, stretch = e.compile_briefly(one_round, n_static=1), e.compile_briefly(quiet_rounds)
    dynamics.prepare(recorder.rounds)
    random = rng.reset(seed, recorder.rounds)
    levels = (
        dynamics.draw_levels(NUMPY, random)
        if level is None
        else dynamics.scenario.checked_level(level, dynamics.n_games)
    )
    with e.scope():
        state, now = dynamics.reset(levels, recorder.rounds, random)
        memory = agents and agents.start(now, e.asarray(random.actions))
        for random in rng.before_episode(dynamics.warm_up, dynamics.draws_in_warm_up):
            state = dynamics.rehearse(state, random)
    while recorder.played < recorder.rounds:
        so_far = state, memory, recorder.scores
        if (stop := recorder.next_stop()) or not recorder.quiet_rounds():
            (state, memory, scores), checkpoint = stop_round(stop, so_far, rng.next_round())
            recorder.advance(1, scores, checkpoint)
        else:
            block, begin, end = rng.block(recorder.quiet_rounds())
            state, memory, scores = stretch(so_far, block, begin, end)
            recorder.advance(end - begin, scores, None)
        if progress is not None:
            progress(recorder.played)
    return recorder.run()
