"""A road network as a congestion game: its levels, tolls and metrics, and views of a round."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import Progress

from mce_envs import checks
from mce_envs.arrays import NUMPY, Array, engine_of
from mce_envs.games.base import Play
from mce_envs.games.congestion import CongestionGame
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.games.outcome import Outcome
from mce_envs.games.params import Effects, map_arrays
from mce_envs.networks import detours, results
from mce_envs.networks.aliases import FilePath, Floats
from mce_envs.networks.assignment import Paths, find_routes
from mce_envs.networks.conditions import Conditions, conditions_table
from mce_envs.networks.drivers import Drivers
from mce_envs.networks.io.tables import NodesLike
from mce_envs.networks.network import Network
from mce_envs.networks.shortest_paths import ShortestPaths, k_shortest_paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _beckmann(play: Play) -> Array:
    return _on_host(play, lambda conditions, flows, _: conditions.beckmann(flows))


def _wardrop_gap(play: Play) -> Array:
    search = play.game._search
    return _on_host(play, lambda conditions, *rest: conditions.wardrop_gap(search, *rest))


def _on_host(play: Play, metric: Callable[[Conditions, Floats, float], float]) -> Array:
    """Return, for each game, `metric` of its conditions, its flows and its mean fixed toll."""
    e, game = play.engine, play.game
    loads, level = game.loads_of(e, play.counts), game.params.level
    levels = 0 if level is None else e.astype(level, e.real)
    # Drivers have no preferences, so their own payoffs are minus the fixed tolls.
    rows = [loads, 0 * loads + levels, 0 * loads - play.mean_own_payoff()[:, None]]
    table = [e.xp.stack(rows, axis=1), conditions_table(e, game.params, *loads.shape)]

    def of_games(table: np.ndarray) -> list[float]:
        values = []
        for loads, level, fixed_tolls, *numbers in table.astype(np.float64):
            conditions = game._conditions_of(int(level[0]), numbers)
            values.append(metric(conditions, loads * game.vehicles_per_player, fixed_tolls[0]))
        return values

    return e.on_host(of_games, e.xp.concat(table, axis=1), (len(loads),))


class NetworkGame(CongestionGame):
    """Drivers who choose routes: a population per row of the demand, a resource per link.

    Make one with `from_tntp`, `from_tables`, `from_networkx` or `load`. A player moves
    `vehicles_per_player` vehicles, and its payoff is minus its route's cost to one vehicle.
    """

    own_metrics: ClassVar = {"beckmann": _beckmann, "wardrop_gap": _wardrop_gap}
    vehicles_per_player: float

    def __init__(
        self,
        network: Network,
        drivers: Drivers,
        search: ShortestPaths,
        routes: RouteSets,
        max_routes: int | None,
        nodes: NodesLike | None,
        needs_detours: bool = True,
    ) -> None:
        self._network, self._drivers, self._search = network, drivers, search
        self._max_routes, self._nodes, self.needs_detours = max_routes, nodes, needs_detours
        self.vehicles_per_player = drivers.vehicles_per_player
        cells = drivers.sizes.sum() * routes.n_actions
        advice = "raise vehicles_per_player or set max_routes"
        checks.check_size("a table of players by routes", cells, advice)
        self._assemble(routes, network.costs.by_players(self.vehicles_per_player, routes.users))

    @classmethod
    def build(
        cls,
        network: Network,
        drivers: Drivers,
        max_routes: int | None,
        k_shortest: int | None,
        nodes: NodesLike | None,
    ) -> Self:
        """Return the game on the routes of the assignments, or on the `k_shortest` paths."""
        first, pair_of = drivers.pairs
        ends, console = (drivers.origins[first], drivers.destinations[first]), Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task(f"Finding routes for {len(first):,} pairs", total=None)
            if k_shortest:
                paths = Paths.listed(
                    k_shortest_paths(network, *ends, k_shortest), len(network.tails)
                )
            else:
                paths = find_routes(
                    ShortestPaths(network, *ends),
                    [network.costs, network.costs.marginal()],
                    np.bincount(pair_of, drivers.vehicles).astype(np.float64),
                    max_routes,
                    lambda done: bar.update(task, completed=done, total=1),
                )
        search = ShortestPaths(network, drivers.origins, drivers.destinations)
        routes = paths.repeated(pair_of).route_sets(drivers.sizes)
        return cls(network, drivers, search, routes, max_routes, nodes, not k_shortest)

    def with_tolls(self, amounts: Any = None, values_of_time: Any = None) -> Self:
        """Return this game with these tolls, and with any further routes that they call for.

        See `CongestionGame.with_tolls`. `amounts` are per vehicle, and a mapping may name links by
        their end nodes, as in `{(10, 15): 2.5}`. `values_of_time` are at first the demand's.
        """
        game = super().with_tolls(amounts, values_of_time)
        if values_of_time is not None:
            game = game.replaced(
                _drivers=replace(self._drivers, values_of_time=game.values_of_time)
            )
        conditions = game._conditions()
        return game._on_routes(game._with_added(game._tolled_routes(conditions, [0.0])))

    @property
    def default_metrics(self) -> tuple[str, ...]:
        return (*super().default_metrics, "beckmann", "wardrop_gap")

    @property
    def values_of_time(self) -> np.ndarray:
        """What a unit of cost is worth to each player, in money, (n,)."""
        if self.has_tolls:
            return super().values_of_time
        return np.broadcast_to(self._drivers.values_of_time, self.n_players)

    def numbers_of(self, name: str, resources: Any) -> list[int]:
        if isinstance(resources, tuple) and len(resources) == 2 and self._is_link(*resources):
            raise ValueError(
                f"{name} must be a list of links, but {resources!r} is the end nodes of one; "
                f"write [{resources!r}]"
            )
        return super().numbers_of(name, resources)

    def resource_numbers(self, name: str, resource: Any) -> list[int]:
        """Return the link of that number, or all with these end nodes, `link_id` or `name`."""
        if isinstance(resource, str):
            search = partial(self._network.links_called, resource)
        elif isinstance(resource, list | tuple) or np.ndim(resource):
            ends = [tuple(node) if isinstance(node, list) else node for node in resource]
            if len(ends) != 2 or not all(isinstance(node, Hashable) for node in ends):
                raise ValueError(
                    f"{name} must be a link's number or its two end nodes, got {resource!r:.60}"
                )
            search = partial(self._network.links_between, *ends)
        else:
            return [self._row(name, resource)]
        try:
            return search()
        except ValueError as error:
            raise ValueError(f"{name} must be a link, but there is {error}") from None

    def as_levels(
        self, levels: Sequence[Self], planned: Sequence[Effects], tolls: Sequence[Floats]
    ) -> tuple[Sequence[Self], int]:
        """The levels take the union of their routes, and then the detours that they may need."""
        for place, level in enumerate(levels[1:], 1):
            if not self._network.has_links_of(level._network):
                raise ValueError(
                    f"levels[{place}] must have the links and zones of levels[0], in the same "
                    "order; to close a link, give it a high cost"
                )
            if not self._drivers.has_demand_of(level._drivers):
                raise ValueError(
                    f"levels[{place}] must have the demand of levels[0]: the same pairs in the "
                    "same order, with the same players and vehicles_per_player"
                )
        others = [
            level.route_sets for level in levels if not level.route_sets.equals(self.route_sets)
        ]
        usual = self._with_added([Paths.of(routes) for routes in dict.fromkeys(others)])
        if others and any(level._network is not self._network for level in levels):
            usual = replace(usual, numbering=None)  # no numbering suits all, so take the shortest
        found = []
        for level in levels:
            found += level._tolled_routes(level._conditions(), tolls) if tolls else []
            for effects in planned:
                found += level._detours(effects, tolls)
        routes = detours.extended(usual, found, self._drivers)
        return [level._on_routes(routes) for level in levels], usual.n_actions

    def link_flows(self, actions: Any) -> Array:
        """Return the vehicles on each link, (..., links), in the order of the input."""
        return self.loads(actions) * self.vehicles_per_player

    def beckmann(self, actions: Any) -> Array:
        """Return the Beckmann objective, (...): the sum over links of ∫ cost, from 0 to the flow.

        The continuous equilibrium minimises it. The tolls of `with_tolls` are left out.
        """
        return self.on_actions(lambda e, game, y: _beckmann(Outcome(e, game, y)), actions)

    def wardrop_gap(self, actions: Any) -> Array:
        """Return the average excess cost, (...), in the unit of the link costs.

        That is the mean over players of their route's cost minus the cost of their shortest path
        in the whole network, at the current link costs, with tolls at their own value of time.
        """
        return self.on_actions(lambda e, game, y: _wardrop_gap(Outcome(e, game, y)), actions)

    def link_table(self, actions: Any = None, *, flows: Any = None) -> pd.DataFrame:
        """Return one row per link; with a joint action, also `flow`, `cost`, `toll` and `revenue`.

        `flows`, such as a row of `Run.link_flows`, can stand in for the joint action. Costs follow
        any change, and include what `toll_weight` and `distance_weight` add. `toll` is what
        `with_tolls` charges a vehicle on top, in money, and `revenue` is that times the flow.
        """
        given = actions is not None or flows is not None
        flows = self._flows(actions, flows) if given else None
        return results.link_table(self._network, self._conditions(), flows)

    def route_table(self) -> pd.DataFrame:
        """Return one row per route, with its `nodes` and `links` in driving order.

        `action` is the lowest action that takes the route. A pair with fewer routes than actions
        repeats some; `player_table` gives the route behind any action.
        """
        return results.route_table(self._network, self._drivers, self.route_sets)

    def player_table(self, actions: Any = None) -> pd.DataFrame:
        """Return one row per player; with a joint action, also `route`, `payoff`, `cost`, `toll`.

        `pair` and `route` refer to `route_table`. `payoff` is -`cost` - `toll` / `value_of_time`.
        These are per vehicle, and `revenue` is the toll of all the player's vehicles.
        """
        table = results.pair_table(self._network, self._drivers, self.population_of)
        table = table.assign(value_of_time=self.values_of_time).rename_axis("player")
        if actions is None:
            return table
        actions, uses = self._one(actions), Paths.of(self.route_sets).links
        payoffs, links = self.payoffs(actions), self.link_table(actions)
        route = self.route_sets.route_of[actions.astype(np.int64), self.population_of]
        sums = {name: (uses @ links[name].to_numpy())[route] for name in ("cost", "toll")}
        return table.assign(
            route=route, payoff=payoffs, **sums, revenue=sums["toll"] * self.vehicles_per_player
        )

    def write_flows(self, path: FilePath, actions: Any) -> None:
        """Write the flow and the cost of each link under one joint action as a TNTP flow file."""
        results.write_flows(path, self.link_table(self._one(actions)))

    def plot(
        self,
        actions: Any = None,
        nodes: NodesLike | None = None,
        ax: "Axes | None" = None,
        *,
        flows: Any = None,
    ) -> "Figure":
        """Return a matplotlib figure of the links under one joint action, coloured by congestion.

        Without one, the roads are empty. Changed links are dashed, and closed ones black.
        `flows` is as in `link_table`.
        `nodes` gives coordinates: a TNTP node file, a table with `node`, `x` and `y`, or a mapping
        from node to (x, y). By default they come from the `_node` file beside a `_net` file, or
        from the graph; without any, the layout is schematic.
        """
        from mce_envs.networks.picture import draw  # only this needs matplotlib

        nodes = self._nodes if nodes is None else nodes
        if actions is None and flows is None:
            flows = np.zeros(self.n_resources)
        return draw(self._network, self._conditions(), self._flows(actions, flows), nodes, ax)

    @property
    def summary(self) -> str:
        """How the input was read: the files and columns, units, centroids, and what was dropped."""
        return self._network.summary

    @property
    def has_coordinates(self) -> bool:
        """Whether the input placed the nodes; if not, `plot` draws a schematic layout."""
        return self._nodes is not None

    def link_ends(self) -> Floats:
        """Return the x and y of each link's start and end as `plot` places them, (links, 2, 2)."""
        from mce_envs.networks.picture import node_places

        places = node_places(self._network, self._nodes)
        return np.stack([places[self._network.tails], places[self._network.heads]], axis=1)

    def _row(self, name: str, given: Any) -> int:
        """Return a link's number, unless the user may have meant another link's `link_id`."""
        number = checks.check_int(name, given)
        if (with_id := self._network.links_with_id(number)) not in ([], [number]):
            raise ValueError(
                f"{name} counts links from 0, but {number} is also the link_id of the link "
                f"{self._network.ends(with_id[0])}; give a link's end nodes, or its link_id as "
                f"the string '{number}'"
            )
        return checks.check_int(name, number, 0, self.n_resources - 1)

    def _is_link(self, start: Any, end: Any) -> bool:
        try:
            return bool(self.resource_numbers("", (start, end)))
        except (TypeError, ValueError):
            return False

    def _detours(self, effects: Effects, tolls: Sequence[Floats]) -> list[Paths]:
        """Return the routes that `effects` call for, also with each of `tolls` on top."""
        conditions = self.replaced(params=self.params.changed(effects))._conditions()
        is_stranded = np.isinf(
            self._search.avoiding(conditions.closed).costs(self._network.costs(0.0))
        )
        if is_stranded.any():
            ends = self._drivers.origins[is_stranded], self._drivers.destinations[is_stranded]
            origin, destination = (self._network.nodes[nodes[0]] for nodes in ends)
            raise ValueError(f"a Closure leaves no route from {origin!r} to {destination!r}")
        untolled = detours.changed_routes(self._search, conditions, self._max_routes)
        return [untolled, *self._tolled_routes(conditions, tolls or [0.0])]

    def _tolled_routes(
        self, conditions: Conditions, tolls: Sequence[Floats | float]
    ) -> list[Paths]:
        """Return the routes that the fixed tolls call for, with each of `tolls` on top."""
        cases = [replace(conditions, amounts=conditions.amounts + more) for more in tolls]
        cases = [case for case in cases if case.amounts.any()]
        return [detours.tolled_routes(self._network, case, self._max_routes) for case in cases]

    def _with_added(self, found: Sequence[Paths]) -> RouteSets:
        return detours.extended(self.route_sets, found, self._drivers)

    def _on_routes(self, routes: RouteSets) -> Self:
        """Return the game with the same costs, changes and tolls on other routes."""
        if routes.equals(self.route_sets):
            return self
        parts = self._network, self._drivers, self._search, routes, self._max_routes, self._nodes
        game = type(self)(*parts, self.needs_detours)
        if tolls := self.params.tolls:
            game = game._tolled(tolls.amounts.ravel(), tolls.marginal.ravel(), tolls.values_of_time)
        return game.replaced(params=game.params.changed(self.params.effects))

    def _conditions(self) -> Conditions:
        self._check_batch(1)
        params = self.params._replace(common=None, own_payoffs=None)
        params = map_arrays(lambda x: engine_of(x).to_numpy(x), params)
        numbers = conditions_table(NUMPY, params, 1, self.n_resources)[0]
        return self._conditions_of(0 if params.level is None else params.level.item(), numbers)

    def _conditions_of(self, level: int, numbers: Sequence[Floats]) -> Conditions:
        game = self.levels[level] if self.levels else self
        return Conditions(game._network.costs, game._drivers, *numbers)

    def _flows(self, actions: Any, flows: Any) -> Floats:
        if (actions is None) == (flows is None):
            raise TypeError("give either actions or flows")
        if flows is None:
            return np.asarray(self.link_flows(self._one(actions)))
        flows = checks.check_finite("flows", _one_row("flows", flows, "row", self.n_resources))
        if flows.min() < 0:
            raise ValueError(f"flows must not be negative, got {flows.min()}")
        return flows

    def _one(self, actions: Any) -> np.ndarray:
        return _one_row("actions", actions, "joint action", self.n_players)


def _one_row(name: str, given: Any, what: str, length: int) -> np.ndarray:
    """Return `given` (length,) on the host; a run of one game holds it as (1, length)."""
    if (shape := tuple(np.shape(given))) not in ((length,), (1, length)):
        got = shape or f"a {type(given).__name__}"
        raise ValueError(
            f"{name} must be one {what}, of shape ({length},), got {got}; "
            "a run has one per game, as in run.actions[0] or run.link_flows[0, -1]"
        )
    return np.asarray(engine_of(given).to_numpy(given)).reshape(-1)
