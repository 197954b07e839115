"""Measure the RL baselines over the last 20% of 3,000 rounds; exit with 1 if one misses its bar.

python benchmarks/rl.py results   # every baseline on four games, 5 seeds
python benchmarks/rl.py regrets   # the same on parallel roads, observing the regrets
python benchmarks/rl.py traps     # what the usual mistakes cost
"""

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pettingzoo.utils import BaseParallelWrapper

import mce_envs
from mce_envs import agents
from mce_envs.baselines.trainers import DQN, TRAINERS, trainer_class
from mce_envs.baselines.trainers.table import ALGORITHMS
from mce_envs.games import Game
from mce_envs.registry import make_game

ROUNDS, TAIL, SEEDS, BAR = 3000, 0.2, range(5), 0.8
OTHER_GAMES = ("beach", "channel_selection", "braess")
GAPS = ("ne_gap", "mce_gap", "pure_ne_gap")


class Result(NamedTuple):
    metrics: dict[str, float]
    seconds: float
    trained: Any


class ShuffledRewards(BaseParallelWrapper):
    """Deals rewards out at random: this round's among the "players", or those of all "rounds".

    The first still tells each player the round's mean welfare. The second tells it nothing.
    """

    def __init__(self, env: Any, among: str, seed: int) -> None:
        super().__init__(env)
        self._among, self._random = among, np.random.default_rng([seed, 1])
        self._past: list[list[float]] = []

    def step(self, actions: Any) -> Any:
        observations, rewards, *rest = self.env.step(actions)
        self._past.append(list(rewards.values()))
        chosen = self._random.integers(len(self._past)) if self._among == "rounds" else -1
        dealt = self._random.permutation(self._past[chosen])
        return observations, dict(zip(rewards, dealt, strict=True)), *rest


def one_coin_dqn() -> Any:
    """Return the baseline's settings on SB3's own DQN."""
    return trainer_class(replace(DQN.algorithm, model="DQN"))()


def train(
    game: Game, trainer: Any, seed: int, rounds: int = ROUNDS, shuffle: str | None = None
) -> Result:
    recorder = mce_envs.Recorder(game, rounds, at=[rounds], tail=TAIL)
    env = mce_envs.parallel_env(
        game, observation=trainer.observation, max_cycles=rounds, metrics=(), recorder=recorder
    )
    start = time.process_time()
    trained = trainer.train(ShuffledRewards(env, shuffle, seed) if shuffle else env, seed, rounds)
    seconds = time.process_time() - start
    metrics = {name: float(x[0]) for name, x in recorder.run().tail_metrics.items()}
    return Result(metrics, seconds, trained)


def anchors(game: Game) -> tuple[float, float]:
    """Return the welfare of uniform play, and the mean of that of 5 exact pure equilibria."""
    metrics = mce_envs.play(game, "jsfp", 2000, list(SEEDS), len(SEEDS), at=[2000]).metrics
    if metrics["pure_ne_gap"].max() > 1e-9:
        raise RuntimeError(f"JSFP has not reached a pure equilibrium of {game}")
    return float(mce_envs.batch_env(game).reset()[1]["welfare"][0]), float(
        metrics["welfare"].mean()
    )


def gained(welfare: Any, ends: tuple[float, float]) -> Any:
    """Return the share of the way from uniform play to a pure equilibrium."""
    return (np.asarray(welfare) - ends[0]) / (ends[1] - ends[0])


def report(name: str, results: Sequence[Result], ends: tuple[float, float]) -> float:
    """Print a table's row, and return the lowest share gained."""
    welfare = [result.metrics["mean_welfare"] for result in results]
    shares = gained(welfare, ends)
    share = f"{shares.mean():.0%} ({shares.min():.0%} to {shares.max():.0%})"
    gaps = [f"{np.mean([result.metrics[gap] for result in results]):.2g}" for gap in GAPS]
    seconds = f"{np.mean([result.seconds for result in results]):.1f}"
    cells = name, f"{np.mean(welfare):.4g}", share if ends[1] > ends[0] else "-", *gaps, seconds
    print("|", " | ".join(cells), "|", flush=True)
    return float(shares.min())


def heading(name: str, game: Game) -> tuple[float, float]:
    ends = anchors(game)
    print(
        f"\n{name}, {game}: welfare {ends[0]:.4g} at random, {ends[1]:.4g} at a pure equilibrium\n"
    )
    print("| | mean_welfare | gained |", " | ".join(GAPS), "| CPU seconds |\n" + "|---" * 7 + "|")
    return ends


def table(name: str, options: str = "") -> bool:
    game = make_game(name)
    ends, lowest = heading(name, game), []
    for text in (row.name + options for row in ALGORITHMS if not row.sets_tolls):
        trainer = agents.resolve(text)
        lowest.append(report(f"`{text}`", [train(game, trainer, seed) for seed in SEEDS], ends))
    return min(lowest) >= BAR


def results() -> bool:
    passed = table("parallel_roads")
    for name in OTHER_GAMES:
        table(name)
    return passed


def regrets() -> bool:
    return table("parallel_roads", ":observation=regrets")


def traps() -> bool:
    game, ppo, seeds = make_game("parallel_roads"), TRAINERS["ppo"], SEEDS[:3]
    ends = heading("parallel_roads", game)
    without_id = [train(game, ppo(with_id=False), seed) for seed in seeds]
    report("`ppo:with_id=false`", without_id, ends)
    report("its likeliest action", [likeliest(game, x.trained) for x in without_id], ends)
    report("`dqn` with SB3's one coin", [train(game, one_coin_dqn(), s) for s in seeds], ends)
    for among in ("players", "rounds"):
        shuffled = [train(game, ppo(), seed, shuffle=among) for seed in seeds]
        report(f"`ppo`, rewards shuffled among {among}", shuffled, ends)
    report("`ppo` with tolls", [train(game.with_tolls(), ppo(), seed) for seed in seeds], ends)
    # With tolls the potential is the total welfare, and on parallel roads it has one local maximum.
    print(f"\nThe optimum's welfare is {anchors(game.with_tolls())[1]:.4g}.")
    return gained([result.metrics["mean_welfare"] for result in shuffled], ends).max() < BAR


def likeliest(game: Game, trained: Any) -> Result:
    env, start = mce_envs.batch_env(game, observation=trained.observation), time.process_time()
    observations, info = env.reset()
    while not env.is_over:
        observations, *_, info = env.step(trained.probabilities(observations).argmax(-1))
    return Result({name: x[0] for name, x in info.items()}, time.process_time() - start, trained)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (results, regrets, traps)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts, nargs="?", default="results")
    chosen = parts[parser.parse_args().part]
    train(make_game("braess"), TRAINERS["ppo"](), 0, 40)  # loads torch before anything is timed
    sys.exit(0 if chosen() else 1)
