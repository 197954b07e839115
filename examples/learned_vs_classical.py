"""Learned and classical rules on a game that neither has seen: 1,000 drivers on 10 roads.

The learned rules were trained, and the classical ones tuned, with 60 drivers on 6 other roads.
"""

import matplotlib.pyplot as plt
import numpy as np

import mce_envs

GAME, ROUNDS, SEEDS = mce_envs.games.parallel_roads(1000, 10, seed=2024), 48, list(range(10))
# The settings are the leaderboard's tuned ones, for the tasks settle and bandit.
PANELS = {
    "Drivers see their regrets": {
        "learned": "learned:task=settle",
        "proportional switching": "proportional:rate=0.2,scale=1",
        "JSFP": "jsfp:willingness=0.05,forgetting=1",
        "regret matching": "regret_matching:memory=1,willingness=0.06",
    },
    "Drivers see only their own travel times": {
        "learned": "learned:task=bandit",
        "aspiration": "aspiration:sensitivity=2,step_size=0.06,level=1.25",
        "simple experimentation": "simple_experimentation:exploration=0.06",
        "Q-learning": "q_learning:step_size=0.01,exploration=0.005",
    },
}
COLOURS = "#d62728", "#1f77b4", "#2ca02c", "#9467bd"


def regret_of_each_round(learner: str) -> np.ndarray:
    """Return what the mean driver could have saved by switching, as a mean over the seeds."""
    every_round = range(1, ROUNDS + 1)
    run = mce_envs.play(GAME, learner, ROUNDS, SEEDS, metrics="dynamic_regret", at=every_round)
    return np.diff(run.metrics["dynamic_regret"].mean(axis=0) * run.rounds, prepend=0)


def main() -> None:
    uniform, rounds = regret_of_each_round("random").mean(), np.arange(1, ROUNDS + 1)
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
    for axes, (title, learners) in zip(panels, PANELS.items(), strict=True):
        for (name, learner), colour in zip(learners.items(), COLOURS, strict=True):
            left = regret_of_each_round(learner) / uniform
            label, width = f"{name}: {1 - left.mean():.2f}", 2.5 if name == "learned" else 1.3
            axes.plot(rounds, left, color=colour, linewidth=width, label=label)
            print(f"{title}, {label}")
        axes.set(title=title, xlabel="round", xlim=(1, ROUNDS), ylim=(-0.02, 1.05))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(title="score of the episode", frameon=False, alignment="left")
    panels[0].set_ylabel("regret, as a share of random play's")
    figure.suptitle("1,000 drivers on 10 roads that no rule was trained or tuned on", weight="bold")
    figure.savefig("learned-vs-classical.png", dpi=130)


if __name__ == "__main__":
    main()
