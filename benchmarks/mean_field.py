"""Draw the gap of MFGLib's solved policies among n players: python -m benchmarks.mean_field.

It writes docs/images/gap-against-n.png, and prints the numbers. It needs MFGLib.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.speed import peer_games
from mce_envs import metrics

PLAYERS = np.geomspace(10, 100_000, 13).round().astype(int)
ITERATIONS, LEARNING_RATE = 300, 0.1


def main() -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name in peer_games.MEAN_FIELD_GAMES:
        env = peer_games.mean_field_game(name)
        from mfglib.alg import OnlineMirrorDescent

        solver = OnlineMirrorDescent(LEARNING_RATE)
        policies, scores, _ = solver.solve(env, max_iter=ITERATIONS, atol=None, rtol=None)
        table = peer_games.as_table(env, policies[-1])
        gaps = [metrics.ne_gap(peer_games.with_players(env, n), table) for n in PLAYERS]
        (line,) = axes.loglog(PLAYERS, gaps, "o-", markersize=4, label=name)
        axes.axhline(scores[-1], color=line.get_color(), linestyle=":")
        print(name, f"exploitability {scores[-1]:.3g}, gaps", *(f"{x:.3g}" for x in gaps[::3]))
    axes.plot([], [], ":", color="grey", label="MFGLib's exploitability")
    axes.set(xlabel="players n", ylabel="ne_gap", title="Mean-field solutions, played by n players")
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/gap-against-n.png", dpi=120)


if __name__ == "__main__":
    main()
