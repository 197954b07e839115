"""A road network as a congestion game: its levels, tolls and metrics, and views of a round."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mce_envs import atomic, checks
from mce_envs.arrays import NUMPY, Array, Engine, engine_of
from mce_envs.games.base import Game, Outcome, Play
from mce_envs.games.congestion import CongestionGame
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.games.params import Effects, Params, map_arrays
from mce_envs.networks.aliases import FilePath, Floats, Ints
from mce_envs.networks.assignment import Paths, detours, extended, first_routes, toll_detours
from mce_envs.networks.city import City, Conditions
from mce_envs.networks.io.tables import NodesLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _conditions_table(e: Engine, params: Params, n_games: int, n_links: int) -> Array:
    """Return each game's level and its arrays of `Conditions`, (games, 6, links)."""
    tolls, zeros = params.tolls, e.full((n_links, n_games, 1), 0)
    given = params.level, *params.effects[:3], tolls and tolls.amounts, tolls and tolls.marginal
    usual = 0, 1, 0, 0, 0, 0
    rows = [zeros + (value if x is None else x) for x, value in zip(given, usual, strict=True)]
    return e.permute(e.xp.stack(rows)[..., 0], (2, 0, 1))


def _on_host(metric: Callable[[Conditions, Floats, float], float], play: Play) -> Array:
    """Return, for each game, `metric` of its conditions, its flows and its mean fixed toll."""
    e, game = play.engine, play.game
    loads = game.loads_of(e, play.counts)
    # Drivers have no preferences, so their own payoffs are minus the fixed tolls.
    rows = e.xp.stack([loads, 0 * loads - play.mean_own_payoff()[:, None]], axis=1)
    table = [rows, _conditions_table(e, game.params, *loads.shape)]

    def of_games(table: np.ndarray) -> list[float]:
        return [
            metric(game._conditions_of(*numbers), loads * game.vehicles_per_player, tolls[0])
            for loads, tolls, *numbers in table.astype(np.float64)
        ]

    return e.on_host(of_games, e.xp.concat(table, axis=1), (len(loads),))


class NetworkGame(CongestionGame):
    """Drivers who choose routes: a population per row of the demand, a resource per link.

    Make one with `from_tntp`, `from_tables`, `from_networkx` or `load`. A player moves
    `vehicles_per_player` vehicles, and its payoff is minus its route's cost to one vehicle.
    """

    own_metrics: ClassVar = {
        "beckmann": partial(_on_host, Conditions.beckmann),
        "wardrop_gap": partial(_on_host, Conditions.wardrop_gap),
    }
    vehicles_per_player: float

    def __init__(self, city: City, routes: RouteSets | None = None) -> None:
        self._city, self._network, routes = city, city.network, routes or first_routes(city)
        self.vehicles_per_player, self.needs_detours = city.vehicles_per_player, not city.k_shortest
        advice = "raise vehicles_per_player or set max_routes"
        checks.check_size(
            "a table of players by routes", city.sizes.sum() * routes.n_actions, advice
        )
        self._set_size(city.sizes, routes.n_actions)
        self._assemble(
            routes, city.network.costs.by_players(city.vehicles_per_player, routes.users)
        )

    def with_tolls(self, amounts: Any = None, values_of_time: Any = None) -> Self:
        """Return this game with these tolls, and with any further routes that they call for.

        See `CongestionGame.with_tolls`. `amounts` are per vehicle, and a mapping may name links by
        their end nodes, as in `{(10, 15): 2.5}`. `values_of_time` are at first the demand's.
        """
        game = super().with_tolls(amounts, values_of_time)
        if values_of_time is not None:
            game = game.replaced(_city=replace(self._city, values_of_time=game.values_of_time))
        found = [*toll_detours(game._conditions(), [])]
        return game._on_routes(extended(self.route_sets, found, self._city))

    @property
    def default_metrics(self) -> tuple[str, ...]:
        return (*super().default_metrics, "beckmann", "wardrop_gap")

    @property
    def values_of_time(self) -> np.ndarray:
        """What a unit of cost is worth to each player, in money, (n,)."""
        if self.has_tolls:
            return super().values_of_time
        return np.broadcast_to(self._city.values_of_time, self.n_players)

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

    def layout(self) -> dict[str, Any]:
        """The routes may differ: `as_levels` joins them."""
        city, network = self._city, self._network
        links = np.concatenate([network.tails, network.heads, network.is_zone])
        trips = np.concatenate([city.origins, city.destinations, city.sizes])
        return {
            "family": type(self).__name__,
            "links, their order and the zones": (network.nodes, links.tobytes()),
            "demand, its order and the vehicles_per_player": (
                trips.tobytes(),
                city.vehicles_per_player,
            ),
        }

    def equals(self, other: Game) -> bool:
        return super().equals(other) and self.route_sets.equals(cast(Self, other).route_sets)

    def as_levels(
        self, levels: Sequence[Self], planned: Sequence[Effects], tolls: Sequence[Floats]
    ) -> tuple[Sequence[Self], int]:
        """The levels take the union of their routes, and then the detours that they may need."""
        ours, city = self.route_sets, self._city
        others = [Paths.of(x.route_sets, city) for x in levels if not x.route_sets.equals(ours)]
        usual = extended(ours, others, city)
        if others and any(level._network is not self._network for level in levels):
            usual = replace(usual, numbering=None)  # no numbering suits all, so take the shortest
        found: list[Paths] = []
        for level in levels:
            found += toll_detours(level._conditions(), tolls) if tolls else []
            for effects in planned:
                conditions = level.replaced(params=level.params.changed(effects))._conditions()
                found += [detours(conditions), *toll_detours(conditions, tolls)]
        routes = extended(usual, found, city)
        return [level._on_routes(routes) for level in levels], usual.n_actions

    def link_flows(self, actions: ArrayLike) -> Array:
        """Return the vehicles on each link, (..., links), in the order of the input."""
        return self.loads(actions) * self.vehicles_per_player

    def beckmann(self, actions: ArrayLike) -> Array:
        """Return the Beckmann objective, (...): the sum over links of ∫ cost, from 0 to the flow.

        The continuous equilibrium minimises it. The tolls of `with_tolls` are left out.
        """
        return self.on_actions(lambda *y: _on_host(Conditions.beckmann, Outcome(*y)), actions)

    def wardrop_gap(self, actions: ArrayLike) -> Array:
        """Return the average excess cost, (...), in the unit of the link costs.

        That is the mean over players of their route's cost minus the cost of their shortest path
        in the whole network, at the current link costs, with tolls at their own value of time.
        """
        return self.on_actions(lambda *y: _on_host(Conditions.wardrop_gap, Outcome(*y)), actions)

    def link_table(
        self, actions: ArrayLike | None = None, *, flows: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Return one row per link; with a joint action, also `flow`, `cost`, `toll` and `revenue`.

        `flows`, such as a row of `Run.link_flows`, can stand in for the joint action. Costs follow
        any change, and include what `toll_weight` and `distance_weight` add. `toll` is what
        `with_tolls` charges a vehicle on top, in money, and `revenue` is that times the flow.
        """
        network, conditions = self._network, self._conditions()
        columns = {
            **{name: pd.Series(labels, dtype=object) for name, labels in network.labels.items()},
            "init_node": self._names(network.tails),
            "term_node": self._names(network.heads),
            "capacity": network.costs.capacity,
            "free_flow_cost": conditions.costs(0.0),
        }
        if actions is not None or flows is not None:
            flows = self._flows(actions, flows)
            costs, tolls = conditions.costs(flows), conditions.tolls(flows)
            columns |= {"flow": flows, "cost": costs, "toll": tolls, "revenue": tolls * flows}
        elif conditions.amounts.any():
            columns["toll"] = conditions.amounts
        if conditions.closed.any():
            columns["closed"] = conditions.closed > 0
        return pd.DataFrame(columns).rename_axis("link")

    def route_table(self) -> pd.DataFrame:
        """Return one row per route, with its `nodes` and `links` in driving order.

        `action` is the lowest action that takes the route. A pair with fewer routes than actions
        repeats some; `player_table` gives the route behind any action.
        """
        routes, names = self.route_sets, self._network.nodes
        tails, heads = self._network.tails.tolist(), self._network.heads.tolist()
        origins = self._city.origins[routes.population_of_route].tolist()
        all_nodes, all_links = [], []
        for node, used in zip(
            origins, np.split(routes.resources, routes.route_starts[1:-1]), strict=True
        ):
            leaving = {tails[link]: link for link in used.tolist()}
            nodes, links = [names[node]], []
            while leaving:
                links.append(leaving.pop(node))
                node = heads[links[-1]]
                nodes.append(names[node])
            all_nodes.append(tuple(nodes))
            all_links.append(tuple(links))
        table = self._pair_table(routes.population_of_route).rename_axis("route")
        return table.assign(action=routes.action_of_route, nodes=all_nodes, links=all_links)

    def player_table(self, actions: ArrayLike | None = None) -> pd.DataFrame:
        """Return one row per player; with a joint action, also `route`, `payoff`, `cost`, `toll`.

        `pair` and `route` refer to `route_table`. `payoff` is -`cost` - `toll` / `value_of_time`.
        These are per vehicle, and `revenue` is the toll of all the player's vehicles.
        """
        table = self._pair_table(self.population_of).rename_axis("player")
        table["value_of_time"] = self.values_of_time
        if actions is None:
            return table
        actions = self._joint_action(actions)
        links, chosen = self.link_table(actions), (actions.astype(np.int64), self.population_of)
        table["route"], table["payoff"] = self.route_sets.route_of[chosen], self.payoffs(actions)
        for name in ("cost", "toll"):
            table[name] = self.route_sets.sums(links[name].to_numpy())[chosen]
        return table.assign(revenue=table["toll"] * self.vehicles_per_player)

    def write_flows(self, path: FilePath, actions: ArrayLike) -> None:
        """Write the flow and the cost of each link under one joint action as a TNTP flow file."""
        header = {"init_node": "From", "term_node": "To", "flow": "Volume", "cost": "Cost"}
        table = self.link_table(self._joint_action(actions))[list(header)].rename(columns=header)
        for end in ("From", "To"):  # a spreadsheet would run such a name as a formula
            is_formula = [isinstance(x, str) and x.startswith((*"=+-@\t\r",)) for x in table[end]]
            table[end] = table[end].astype(str).mask(is_formula, "'" + table[end].astype(str))
        atomic.save(path, table.to_csv(sep="\t", index=False, lineterminator="\n").encode())

    def plot(
        self,
        actions: ArrayLike | None = None,
        nodes: NodesLike | None = None,
        ax: "Axes | None" = None,
        *,
        flows: ArrayLike | None = None,
    ) -> "Figure":
        """Return a matplotlib figure of the links under one joint action, coloured by congestion.

        Without one, the roads are empty. Changed links are dashed, and closed ones black.
        `flows` is as in `link_table`. `nodes` gives coordinates: a TNTP node file, a table with
        `node`, `x` and `y`, or a mapping from node to (x, y). By default they come from the `_node`
        file beside a `_net` file, or from the graph; without any, the layout is schematic.
        """
        from mce_envs.networks.picture import draw  # only this needs matplotlib

        nodes = self._city.places if nodes is None else nodes
        if actions is None and flows is None:
            flows = np.zeros(self.n_resources)
        return draw(self._conditions(), self._flows(actions, flows), nodes, ax)

    @property
    def summary(self) -> str:
        """How the input was read: the files and columns, units, centroids, and what was dropped."""
        return self._network.summary

    @property
    def has_coordinates(self) -> bool:
        """Whether the input placed the nodes; if not, `plot` draws a schematic layout."""
        return self._city.places is not None

    def link_ends(self) -> Floats:
        """Return the x and y of each link's start and end as `plot` places them, (links, 2, 2)."""
        from mce_envs.networks.picture import node_places

        ends = np.column_stack([self._network.tails, self._network.heads])
        return node_places(self._network, self._city.places)[ends]

    def _pair_table(self, populations: Ints) -> pd.DataFrame:
        ends = {"origin": self._city.origins, "destination": self._city.destinations}
        names = {column: self._names(nodes[populations]) for column, nodes in ends.items()}
        return pd.DataFrame({"pair": populations, **names})

    def _names(self, nodes: Ints) -> pd.Series:
        return pd.Series(self._network.nodes).take(nodes).reset_index(drop=True)

    def _row(self, name: str, given: object) -> int:
        """Return a link's number, unless the user may have meant another link's `link_id`."""
        number = checks.check_int(name, given)
        if (with_id := self._network.labelled("link_id", number)) not in ([], [number]):
            raise ValueError(
                f"{name} counts links from 0, but {number} is also the link_id of the link "
                f"{self._network.ends(with_id[0])}; give a link's end nodes, or its link_id as "
                f"the string '{number}'"
            )
        return checks.check_int(name, number, 0, self.n_resources - 1)

    def _is_link(self, start: object, end: object) -> bool:
        try:
            return bool(self.resource_numbers("", (start, end)))
        except (TypeError, ValueError):
            return False

    def _on_routes(self, routes: RouteSets) -> Self:
        """Return the game with the same costs, changes and tolls on other routes."""
        if routes.equals(self.route_sets):
            return self
        game = type(self)(self._city, routes)
        if tolls := self.params.tolls:
            game = game._tolled(tolls.amounts.ravel(), tolls.marginal.ravel(), tolls.values_of_time)
        return game.replaced(params=game.params.changed(self.params.effects))

    def _conditions(self) -> Conditions:
        self._check_batch(1)
        params = self.params._replace(common=None, own_payoffs=None)
        params = map_arrays(lambda x: engine_of(x).to_numpy(x), params)
        return self._conditions_of(*_conditions_table(NUMPY, params, 1, self.n_resources)[0])

    def _conditions_of(self, level: Floats, *numbers: Floats) -> Conditions:
        """Return the conditions in a row of `_conditions_table`."""
        return Conditions((self.levels[int(level[0])] if self.levels else self)._city, *numbers)

    def _flows(self, actions: Any, flows: Any) -> Floats:
        if (actions is None) == (flows is None):
            raise TypeError("give either actions or flows")
        if flows is None:
            return np.asarray(self.link_flows(self._joint_action(actions)))
        flows = checks.check_finite("flows", _one_row("flows", flows, "row", self.n_resources))
        if flows.min() < 0:
            raise ValueError(f"flows must not be negative, got {flows.min()}")
        return flows

    def _joint_action(self, actions: ArrayLike | None) -> np.ndarray:
        return _one_row("actions", actions, "joint action", self.n_players)


class _Run(Protocol):
    """What is read of `mce_envs.Run`."""

    @property
    def rounds(self) -> np.ndarray: ...

    @property
    def link_flows(self) -> Array: ...

    def game_at(self, round: int | None = None, game: int = 0) -> Any: ...


def link_history(run: _Run, game: int = 0) -> pd.DataFrame:
    """Return the `link_table` of one of a run's games in each recorded round, as one long table.

    It starts with the columns `round` and `link`. Costs and tolls are those of each round.
    """
    if run.link_flows is None:
        raise ValueError("run must be the record of a road network; this one has no link flows")
    flows = run.link_flows[checks.check_int("game", game, 0, len(run.link_flows) - 1)]
    tables = {
        t: run.game_at(t, game).link_table(flows=row)
        for t, row in zip(run.rounds.tolist(), flows, strict=True)
    }
    history = pd.concat(tables, names=["round"]).reset_index()
    return history.assign(closed=history["closed"].eq(True)) if "closed" in history else history


def _one_row(name: str, given: Any, what: str, length: int) -> np.ndarray:
    """Return `given` (length,) on the host; a run of one game holds it as (1, length)."""
    if (shape := tuple(np.shape(given))) not in ((length,), (1, length)):
        got = shape or f"a {type(given).__name__}"
        raise ValueError(
            f"{name} must be one {what}, of shape ({length},), got {got}; "
            "a run has one per game, as in run.actions[0] or run.link_flows[0, -1]"
        )
    return np.asarray(engine_of(given).to_numpy(given)).reshape(-1)
