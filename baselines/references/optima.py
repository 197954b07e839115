"""The highest welfare: exact where a method proves it, else the best found, with a bound."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from mce_envs.arrays import NUMPY
from mce_envs.baselines.references.search import ROUNDING, ActionSearch, Reference
from mce_envs.games import CongestionGame, DecomposableGame, Game
from mce_envs.games.congestion.routes import RouteSets, route_sets_from
from mce_envs.games.decomposable import AggregativeTerm, PairwiseTerm, SeparableTerm
from mce_envs.games.optimum import best_preferences_by_sum, highest_welfare, total_rewards

_MAX_STATES = 300_000_000  # players × actions × vectors of counts, in the dynamic programme
_MAX_SUM_STATES = 2_000_000_000  # players × actions × sums, in the dynamic programme
_MAX_TABLE = 30_000_000  # resources × loads
_MAX_SPLITS = 2_000_000_000  # actions × players², in the dynamic programme
_MAX_VARIABLES = 50_000  # in the linear programme


def optimum(search: ActionSearch) -> tuple[Reference, Reference | None, np.ndarray | None]:
    """Return the optimum, a bound if it is not exact, and joint actions that give it, if known."""
    game = search.game.without_transfers()
    n, m = game.n_players, game.n_actions
    if from_term := _optimum_from_term(game):
        return from_term[0], None, from_term[1]
    width = max(n, game.n_resources) if isinstance(game, CongestionGame) else n
    if search.can_list_counts(width) and n * m * (n + 1) ** (m - 1) <= _MAX_STATES:
        method = "the best assignment of players to every vector of counts"
        return Reference(highest_welfare([game]).item(), "exact", method), None, None
    resources = Resources.of(game)
    if resources and resources.only_loads_matter:
        actions = _best_split(resources.totals, n)
        method = "dynamic programming over the loads"
        return Reference(float(game.welfare(actions)), "exact", method), None, actions

    starts, prices = search.starts(), []
    if resources and (relaxed := resources.relaxation(search.gap_unit)):
        starts, prices = [relaxed[0], *starts[1:]], [relaxed[1]]
    switches = _welfare_switches(game)
    ends = np.array([search.climb(start, switches, game.welfare) for start in starts])
    actions = ends[search.each(game.welfare, ends).argmax()]
    found = Reference(float(game.welfare(actions)), "best found", "local search")
    if not resources:
        return found, None, actions
    bound = min(map(resources.bound, [*prices, resources.marginal_prices(actions)]))
    if bound <= found.value + ROUNDING * search.tolerance(game.payoffs(actions)):
        return Reference(found.value, "exact", "it meets the Lagrangian bound"), None, actions
    return found, Reference(bound, "bound", "Lagrangian relaxation of the loads"), actions


def _welfare_switches(game: Game) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function whose rows rise as a lone switch raises the welfare."""
    if isinstance(game, CongestionGame):
        return game.with_tolls(values_of_time=1).deviation_payoffs
    if isinstance(game, DecomposableGame):
        others_share = game.preferences * (1 - 1 / game.n_players)
        return lambda actions: game.deviation_payoffs(actions) - others_share
    return game.deviation_payoffs


def _optimum_from_term(game: Game) -> tuple[Reference, np.ndarray | None] | None:
    """Return the optimum and, if known, joint actions that give it; None if no method applies."""
    if not isinstance(game, DecomposableGame):
        return None
    n, has_preferences = game.n_players, game.params.own_payoffs is not None
    if isinstance(game.structure, AggregativeTerm):
        steps, table = game.structure.definition(game.params.common)
        method = "dynamic programming over the sum"
        if not has_preferences:
            actions = _actions_of_best_sum(steps, table, n)
            return Reference(float(game.welfare(actions)), "exact", method), actions
        if game.preferences.size * len(table) <= _MAX_SUM_STATES:
            value = (best_preferences_by_sum(steps, game.preferences) / n + table).max()
            return Reference(float(value), "exact", method), None
    if isinstance(game.structure, PairwiseTerm) and not has_preferences:
        (matrix,) = game.structure.definition(game.params.common)
        if matrix.diagonal().max() == matrix.max():
            actions = np.full(n, matrix.diagonal().argmax())
            method = "every pair gets the highest payoff of a pair"
            return Reference(float(game.welfare(actions)), "exact", method), actions
    return None


def _actions_of_best_sum(steps: np.ndarray, table: np.ndarray, n: int) -> np.ndarray:
    """Return n actions whose `steps` add up to the best entry of `table` that they can reach.

    One step is 0, so this is change-making: a sum is in reach if at most n steps make it.
    """
    sizes, action_of = np.unique(steps, return_index=True)
    fewest = np.full(len(table) + sizes[-1], n + 1, dtype=np.int32)
    fewest[0] = 0
    for size in sizes[1:]:
        by_remainder = fewest[: len(fewest) // size * size].reshape(-1, size)
        taken = np.arange(len(by_remainder), dtype=np.int32)[:, None]
        by_remainder[:] = np.minimum.accumulate(by_remainder - taken) + taken
    left = int(np.where(fewest[: len(table)] <= n, table, -np.inf).argmax())
    counts = np.zeros(len(sizes), dtype=np.int64)
    for index in range(len(sizes) - 1, 0, -1):
        after = fewest[left :: -sizes[index]]
        counts[index] = np.flatnonzero(after + np.arange(len(after)) == fewest[left])[-1]
        left -= counts[index] * sizes[index]
    counts[0] = n - counts.sum()
    return np.repeat(action_of, counts)


@dataclass(frozen=True)
class Resources:
    """A game whose total welfare is Σ_i f_i(y_i) + Σ_r G_r(load_r), which has optima and bounds.

    `totals[r, k]` is G_r(k), and -inf at loads that resource r cannot have.
    """

    game: Game
    routes: RouteSets
    totals: np.ndarray

    @classmethod
    def of(cls, game: Game) -> "Resources | None":
        """Return this form of a congestion game, or of one with a `Separable` shared term."""
        n, m = game.n_players, game.n_actions
        if isinstance(game, CongestionGame):
            routes = game.route_sets
        elif isinstance(game, DecomposableGame) and isinstance(game.structure, SeparableTerm):
            routes = route_sets_from(None, n, m)
        else:
            return None
        if routes.n_resources * routes.users.max() > _MAX_TABLE:
            return None
        possible = np.arange(routes.users.max() + 1.0)
        if isinstance(game, CongestionGame):
            totals = total_rewards(game, routes.users.max())
        else:
            totals = n * np.array(game.params.common.rows())
        return cls(game, routes, np.where(possible <= routes.users[:, None], totals, -np.inf))

    def extreme_equilibria(self) -> np.ndarray | None:
        """Return the worst and the best pure equilibrium, (2, n), on parallel resources.

        Where costs never fall with the load, the equilibria are the ways to fill the n cheapest
        places. They differ only in the places that tie with the last one.
        """
        game, n = self.game, self.game.n_players
        if not isinstance(game, CongestionGame) or not self.only_loads_matter:
            return None
        loads = np.broadcast_to(np.arange(1.0, n + 1)[:, None], (game.n_actions, n, 1))
        costs = -game.rewards_at(NUMPY, loads)[0, ..., 0]
        if (np.diff(costs) < 0).any():
            return None
        last = np.partition(costs, n - 1, axis=None)[n - 1]
        rounding = 1e-13 * abs(last)
        fewest, most = (costs < last - rounding).sum(axis=1), (costs <= last + rounding).sum(axis=1)
        left = n - fewest.sum()
        options = fewest[:, None] + np.arange(left + 1)
        totals = np.take_along_axis(self.totals, options, axis=1)
        settled = np.repeat(np.arange(game.n_actions), fewest)
        splits = [
            _best_split(np.where(options <= most[:, None], sign * totals, -np.inf), left)
            for sign in (-1, 1)
        ]
        return np.array([np.concatenate([settled, split]) for split in splits])

    @property
    def only_loads_matter(self) -> bool:
        """Whether players are alike, on parallel resources, and few enough to try every split."""
        game = self.game
        affordable = game.n_actions * game.n_players**2 <= _MAX_SPLITS
        return self.routes.is_parallel and game.params.own_payoffs is None and affordable

    def bound(self, prices: np.ndarray) -> float:
        """Return an upper bound on the welfare, which holds for any price of each resource.

        Players buy their best routes at those prices, and each resource sells what pays it most.
        """
        groups, sizes, own = self._groups()
        bought = (own - self.routes.sums(prices)[:, groups]).max(axis=0)
        sold = (self.totals + prices[:, None] * np.arange(self.totals.shape[1])).max(axis=1)
        return float((sizes @ bought + sold.sum()) / self.game.n_players)

    def marginal_prices(self, actions: np.ndarray) -> np.ndarray:
        """Return what a user more or less costs on each resource, given `actions`."""
        route = self.routes.route_of[actions, self.game.population_of]
        uses = self.routes.uses.matrix
        loads = (uses @ np.bincount(route, minlength=uses.shape[1])).astype(np.int64)
        low, high = np.maximum(loads - 1, 0), np.minimum(loads + 1, self.routes.users)
        rows = np.arange(len(loads))
        return (self.totals[rows, low] - self.totals[rows, high]) / np.maximum(high - low, 1)

    def relaxation(self, unit: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Solve the linear programme in which players and loads may be split.

        Return joint actions near its solution, and the resources' prices. They are only hints:
        `bound` and the game itself check what it is worth.
        """
        (groups, sizes, own), m, unit = self._groups(), self.game.n_actions, unit or 1.0
        resource, load = np.nonzero(np.isfinite(self.totals[:, 1:]))
        if own.size + len(load) > _MAX_VARIABLES:
            return None
        steps = self.totals[resource, load + 1] - self.totals[resource, load]
        filled = sparse.csr_array(
            (np.ones(len(load)), (resource, np.arange(len(load)))), (len(self.totals), len(load))
        )
        chosen = sparse.hstack([sparse.identity(len(groups))] * m)
        used = self.routes.uses.matrix.tocsc()[:, self.routes.route_of[:, groups].ravel()]
        solved = optimize.linprog(
            np.clip(-np.concatenate([own.ravel(), steps]) / unit, -1e9, 1e9),
            A_eq=sparse.bmat([[used, -filled], [chosen, None]]),
            b_eq=np.concatenate([np.zeros(len(self.totals)), sizes]),
            bounds=[(0, None)] * own.size + [(0, 1)] * len(load),
        )
        if not solved.success:
            return None
        running = np.rint(np.cumsum(solved.x[: own.size].reshape(m, -1).T))
        counts = np.diff(running, prepend=0).clip(0).astype(np.int64)
        actions = np.resize(np.repeat(np.arange(own.size) % m, counts), self.game.n_players)
        return actions, -unit * solved.eqlin.marginals[: len(self.totals)]

    def _groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the population, size and preferences (m, groups) of each group of like players."""
        game = self.game
        if game.params.own_payoffs is not None:
            return game.population_of, np.ones(game.n_players), game.params.own_payoffs[:, 0]
        populations = np.arange(game.n_populations)
        return populations, game.headcounts, np.zeros((game.n_actions, game.n_populations))


def _best_split(totals: np.ndarray, n: int) -> np.ndarray:
    """Return the actions of n players that maximise Σ_a totals[a, count_a]."""
    m = len(totals)
    best = [totals[0]]  # best[a][k]: the highest total of k players on the actions 0 to a
    for row in totals[1:-1]:
        best.append(np.array([(best[-1][k::-1] + row[: k + 1]).max() for k in range(n + 1)]))
    counts, left = np.zeros(m, dtype=np.int64), n
    for a in range(m - 1, 0, -1):
        counts[a] = (best[a - 1][left::-1] + totals[a, : left + 1]).argmax()
        left -= counts[a]
    counts[0] = left
    return np.repeat(np.arange(m), counts)
