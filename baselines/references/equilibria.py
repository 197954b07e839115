"""Pure and symmetric mixed equilibria, each checked against every player's deviations."""

from collections.abc import Callable

import numpy as np

from mce_envs.arrays import NUMPY
from mce_envs.arrays.sparse import offsets
from mce_envs.baselines.references.optima import Resources
from mce_envs.baselines.references.search import ROUNDING, ActionSearch, Reference
from mce_envs.games import Game

_NEAR = 1e10  # tolerances; a profile further from equilibrium is no reference at all
_STEPS, _RESTARTS = 5000, 40


def of_all_equilibria(worst: float, best: float, how: str) -> dict[str, Reference | None]:
    """Return "pure" and "worst_pure" where a method has covered every pure equilibrium."""
    return {
        "pure": Reference(float(best), "exact", f"the best of all pure equilibria, {how}"),
        "worst_pure": Reference(float(worst), "exact", f"the worst of all pure equilibria, {how}"),
    }


def pure_equilibria(
    search: ActionSearch, optimum: np.ndarray | None
) -> dict[str, Reference | None]:
    """Return "pure" and "worst_pure" for a game that is too large to enumerate."""
    game, resources = search.game, Resources.of(search.game)
    if resources and (ends := resources.extreme_equilibria()) is not None:
        worst, best = game.welfare(ends)
        return of_all_equilibria(worst, best, "by dynamic programming over the loads")
    starts = search.starts() if optimum is None else [optimum, *search.starts()[1:]]
    try:
        ends = np.array([search.climb(y, game.deviation_payoffs, game.potential) for y in starts])
    except ValueError:  # The game has no potential to climb.
        return {}
    gaps, welfare = search.gaps(ends), search.each(game.welfare, ends)
    tolerances = search.tolerance(search.each(game.payoffs, ends))
    stable = gaps <= ROUNDING * tolerances
    chosen = np.lexsort((-welfare, gaps * ~stable))[0]
    found = {
        "pure": _checked(search, welfare[chosen], gaps[chosen], tolerances[chosen], "best replies")
    }
    if stable.any():
        method = "the worst equilibrium that best replies reached; a worse one may exist"
        found["worst_pure"] = Reference(float(welfare[stable].min()), "bound", method)
    return found


def mixed_equilibrium(search: ActionSearch) -> Reference | None:
    """Return an equilibrium in which each population shares one mixed strategy."""
    game = search.game
    first_players = offsets(game.population_sizes)
    own = game.params.own_payoffs
    if own is not None and (own != own[..., first_players][..., game.population_of]).any():
        return None  # Players with different preferences seldom agree on one strategy.

    def advantages(strategies: np.ndarray) -> np.ndarray:
        payoffs = game.expected_under_centroids(NUMPY, strategies[:, None])[:, 0]
        payoffs = np.broadcast_to(payoffs, (game.n_actions, game.n_players))[:, first_players]
        return payoffs - payoffs.max(axis=0)

    strategies = np.full((game.n_actions, game.n_populations), 1 / game.n_actions)
    steps = min(_STEPS, max(300, 10**9 // game.cells()))
    # A steep cost shrinks the gap by many powers of ten, so the ascent restarts in each new unit.
    for _ in range(_RESTARTS):
        try:
            gap = _gap(strategies, advantages(strategies))
        except ValueError:  # The game refuses expectations at this size.
            return None
        tolerance = search.tolerance(search.each(game.payoffs, search.drawn_from(strategies))).max()
        if gap <= 10 * tolerance or not steps:
            break
        goal = max(10 * tolerance, 1e-8 * gap)
        strategies, steps = _ascend(game, advantages, strategies, goal, gap, steps)
    else:
        return None
    centroids = strategies[:, None]
    played = game.to_players(NUMPY, centroids)
    # The ascent listens to one player per population; in a table of payoffs the rest may disagree.
    expected = game.expected_under_centroids(NUMPY, centroids)
    gap = ((expected.max(axis=0) - expected) * (played > 0)).max()
    payoffs = game.without_transfers().expected_under_centroids(NUMPY, centroids)
    welfare = (payoffs * played).sum(axis=0).mean()
    return _checked(search, welfare, gap, tolerance, "projected ascent from uniform play")


def _gap(strategies: np.ndarray, advantages: np.ndarray) -> float:
    """Return the largest regret of an action in use; a mean one is tiny much too early."""
    return float(-advantages[strategies > 0].min())


def _checked(
    search: ActionSearch, welfare: float, gap: float, tolerance: float, how: str
) -> Reference | None:
    if gap <= ROUNDING * tolerance:
        return Reference(float(welfare), "exact", f"{how}, until nobody gains; others may exist")
    if gap <= min(_NEAR * tolerance, 0.01 * search.gap_unit):
        return Reference(float(welfare), "best found", f"{how}, until nobody gains over {gap:.2g}")
    return None


def _ascend(
    game: Game,
    advantages: Callable[[np.ndarray], np.ndarray],
    now: np.ndarray,
    goal: float,
    unit: float,
    steps: int,
) -> tuple[np.ndarray, int]:
    """Improve the strategies `now` (m, populations) until their gap is `goal`, or `steps` run out.

    This is Malitsky's adaptive golden ratio algorithm. Unlike plain gradient ascent it needs no
    step size, and does not cycle in zero-sum games. It returns the steps that are left too.
    """
    ratio, sizes = 1.5, game.headcounts / game.headcounts.mean()
    anchor, pull, step, growth = now, advantages(now) / unit, 1e-3, 1.0
    while steps and _gap(now, pull) * unit > goal:
        anchor = ((ratio - 1) * now + anchor) / ratio
        # Steps move equal numbers of players, so a large population changes its shares slowly.
        following = _onto_simplex(anchor + step * pull / sizes)
        next_pull = advantages(following) / unit
        moved = np.sum(((following - now) * sizes) ** 2)
        changed = np.sum((next_pull - pull - (next_pull - pull).mean(axis=0)) ** 2)
        safe = ratio * growth / (4 * step) * moved / changed if changed else np.inf
        next_step = min((1 / ratio + 1 / ratio**2) * step, safe, 1e6)
        now, pull, growth, step = following, next_pull, ratio * next_step / step, next_step
        steps -= 1
    return now, steps


def _onto_simplex(points: np.ndarray) -> np.ndarray:
    """Return the nearest probability vector to each column."""
    excess = np.cumsum(np.sort(points, axis=0)[::-1], axis=0) - 1
    shift = (excess / np.arange(1, len(points) + 1)[:, None]).max(axis=0)
    nearest = np.maximum(points - shift, 0)
    return nearest / nearest.sum(axis=0)
