"""How learners and planners do on the Markov games: python -m benchmarks.markov_learners.

It prints the tables of docs/markov-games.md, in about six minutes. Nothing in it is timed.
"""

from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from benchmarks.speed.tables import Table
from mce_envs import games, play, tasks
from mce_envs.arrays import NUMPY
from mce_envs.games import MarkovCongestionGame
from mce_envs.games.markov.process import rows_of
from mce_envs.tasks.scores import Trial, anchors_of

GAMES = games.beach_bar, games.rides, games.evacuation, games.charging
GAPS = {"ecfp": "mce_gap", "fp": "ne_gap", "mirror_descent": "ne_gap"}
ROUNDS, SEEDS = 3000, range(3)
TEMPERATURES = np.geomspace(0.05, 5, 41)


def learners() -> Table:
    """The worst seed's gap over uniform play's, and when JSFP's gap is 0 for good."""
    table = Table(["game", *(f"`{x}`: `{gap}`" for x, gap in GAPS.items()), "`jsfp`: rounds"])
    for make in GAMES:
        game, cells = make(), []
        uniform = play(game, "random", 1).metrics["ne_gap"].item()
        for learner, gap in GAPS.items():
            worst = play(game, learner, ROUNDS, SEEDS, metrics=gap, at=()).metrics[gap].max()
            cells.append(f"{worst / uniform:.2%}")
        run = play(game, "jsfp", ROUNDS, SEEDS, metrics="pure_ne_gap", at=range(50, ROUNDS, 50))
        unsettled = run.rounds[(run.metrics["pure_ne_gap"] > 1e-9).any(axis=0)].max(initial=0)
        table.add(
            f"`{make.__name__}`", *cells, f"{unsettled + 50:,}" if unsettled < ROUNDS else "more"
        )
    return table


def without_the_crowd(game: MarkovCongestionGame, temperature: float, is_soft: bool) -> np.ndarray:
    """The softmax of a lone player's action values; `is_soft` also plans for its own softness."""
    rewards = game.expected_under(NUMPY, 0 * game.uniform_policy(NUMPY, game.n_copies))
    successors, values = rows_of(NUMPY, game.process.successors, game.n_copies), 0 * rewards[0, 0]
    for q in rewards[::-1]:
        q += game.process.expected_next(NUMPY, values, successors)
        values = temperature * logsumexp(q / temperature, axis=0) if is_soft else q.max(axis=0)
    return softmax(rewards / temperature, axis=1)


def planners() -> Table:
    """Scores on `test`. The temperature is the best one there, so that no other could do better."""
    table = Table(["task", "solver", "without the crowd", "the same, planning for its softness"])
    for name in ("rides", "evacuation"):
        trial, cells = Trial(tasks.get(name), "test", 0, 200), []
        for is_soft in (False, True):
            plans = [
                partial(without_the_crowd, temperature=x, is_soft=is_soft) for x in TEMPERATURES
            ]
            gap = min(trial.score_tables(plan).values.sum() for plan in plans)
            cells.append(f"{1 - gap / anchors_of(trial).zero.sum():.3f}")
        table.add(f"`{name}`", f"{tasks.evaluate(name, 'oracle').score:.4f}", *cells)
    return table


if __name__ == "__main__":
    print(planners(), flush=True)
    print(f"\n{learners()}")
