"""`play`: a loop over `step`, with learners in all seats and no environment in between."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mce_envs.arrays import NUMPY, Array, get_engine
from mce_envs.core.recorder import Checkpoint, Recorder, Run, Scores, Stop
from mce_envs.core.rng import Draws, Rng, checked_seeds, row_of
from mce_envs.core.spec import Spec
from mce_envs.core.step import State, draw_levels, reset, step
from mce_envs.registry import GameLike, make_game
from mce_envs.scenario import as_scenario

Progress = tuple[State, Scores]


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
    e, scenario = get_engine(engine, device, precision), as_scenario(make_game(game))
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the rounds played, got {progress!r:.60}")
    seeds = checked_seeds(seed, n_games)
    if n_games is None:
        n_games = len(seeds) if isinstance(seeds, list) else 1
    recorder = Recorder(scenario, rounds, metrics, at, tail, n_games, e)
    spec = Spec(e, scenario, n_games, np.arange(0), learner)
    rng = Rng(precision, n_games, spec.draws_at_reset, spec.draws_per_round, for_policy=True)

    def one_round(
        stop: Stop, so_far: Progress, random: Draws[Array]
    ) -> tuple[Progress, Checkpoint | None]:
        state, now = step(spec, so_far[0], None, random)
        scores, checkpoint = recorder.consume(stop, so_far[1], now)
        return (state, scores), checkpoint

    def quiet_rounds(so_far: Progress, block: Draws[Array], begin: int, end: int) -> Progress:
        block = Draws(*map(e.asarray, block))
        return e.loop(lambda s, i: one_round(None, s, row_of(block, i))[0], so_far, begin, end)

    stop_round, stretch = e.compile_briefly(one_round, n_static=1), e.compile_briefly(quiet_rounds)
    random = rng.reset(seeds, rounds)
    levels = (
        draw_levels(NUMPY, spec, random)
        if level is None
        else scenario.checked_level(level, n_games)
    )
    with e.scope():
        state = reset(spec, levels, rounds, random)[0]
    while recorder.played < rounds:
        if stop := recorder.next_stop():
            (state, scores), checkpoint = stop_round(
                stop, (state, recorder.scores), rng.next_round()
            )
            recorder.advance(1, scores, checkpoint)
        else:
            block, begin, end = rng.block(recorder.quiet_rounds())
            state, scores = stretch((state, recorder.scores), block, begin, end)
            recorder.advance(end - begin, scores, None)
        if progress is not None:
            progress(recorder.played)
    return recorder.run()
