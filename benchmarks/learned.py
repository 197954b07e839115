"""Train `learned` with five seeds on each task, also blind, and play it far from its training.

python benchmarks/learned.py train weights      # writes weights/TASK-SEED[-VARIANT].safetensors
python benchmarks/learned.py transfer weights   # 100,000 players, and two real cities

Seed 0 is what the package ships. Finished files are kept, so the same command resumes.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from mce_envs import games, tasks
from mce_envs.baselines.stats import mean_across_seeds
from mce_envs.tasks.levels import published_city

TASKS = ("settle", "incidents", "noisy", "bandit", "centroid", "city", "fleet")
SEEDS = range(5)
OPPONENTS = {
    "regrets": ["proportional"],
    "payoff": ["q_learning", "simple_experimentation", "exp3"],
}


def variants(task: str) -> dict[str, dict[str, object]]:
    """Return the settings behind each ending of a file's name."""
    ablation = {"-without-centroid": {"without": ["centroid"]}}
    return {"": {}, "-blind": {"blind": True}} | (ablation if task == "centroid" else {})


def train(folder: Path, names: list[str] | None) -> None:
    from mce_envs.baselines.trainers import learned

    runs = [
        (end, seed, task) for task in names or TASKS for end in variants(task) for seed in SEEDS
    ]
    for ending, seed, task in sorted(runs):
        out, start = folder / f"{task}-{seed}{ending}.safetensors", time.process_time()
        if not out.exists():
            learned.train(task, out, learned.RuleSettings(seed=seed, **variants(task)[ending]))
            print(f"{out.name}: {time.process_time() - start:.1f} s", flush=True)


def transfer(folder: Path) -> None:
    """Print each score's mean over the seeds, with its 95% interval. A seed plays one episode."""
    tuned = json.loads(Path(__file__).with_name("tuned.json").read_text())
    unseen = {
        "100,000 players on 10 roads": ("settle", games.parallel_roads(100_000, 10, seed=30_000)),
        "Sioux Falls": ("city", published_city("SiouxFalls", vehicles_per_player=100)),
        "Anaheim": ("city", published_city("Anaheim", vehicles_per_player=20)),
    }
    for title, (name, game) in unseen.items():
        task = replace(tasks.get(name), levels=lambda split, game=game: [game])
        rows = {"learned": f"learned:path={folder}/{name}-SEED.safetensors"}
        rivals = OPPONENTS[task.feedback]
        for row, spec in (rows | {f"{x} tuned": tuned[task.id][x] for x in rivals}).items():
            scores = [
                tasks.evaluate(task, spec.replace("SEED", str(seed)), "transfer", seed, episodes=1)
                for seed in SEEDS
            ]
            mean, low, high = mean_across_seeds(np.array([result.score for result in scores]))
            print(f"| {title} | {row} | {mean:.3f} [{low:.3f}, {high:.3f}] |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    for part in (train, transfer):
        options = parts.add_parser(part.__name__)
        options.add_argument("folder", type=Path)
        options.set_defaults(part=part)
    parts.choices["train"].add_argument("--task", dest="names", action="append", choices=TASKS)
    given = vars(parser.parse_args())
    given.pop("part")(**given)
