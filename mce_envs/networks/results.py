"""Tables of a network's links, routes and pairs, under the names that the input gave them."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from mce_envs import atomic, checks
from mce_envs.arrays import Array
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.networks.aliases import FilePath, Floats, Ints
from mce_envs.networks.conditions import Conditions
from mce_envs.networks.drivers import Drivers
from mce_envs.networks.network import Network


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


def link_table(network: Network, conditions: Conditions, flows: Floats | None) -> pd.DataFrame:
    columns = {
        **{column: pd.Series(labels, dtype=object) for column, labels in network.labels.items()},
        "init_node": _names(network, network.tails),
        "term_node": _names(network, network.heads),
        "capacity": conditions.calm.capacity,
        "free_flow_cost": conditions.costs(0.0),
    }
    if flows is not None:
        costs, tolls = conditions.costs(flows), conditions.tolls(flows)
        columns |= {"flow": flows, "cost": costs, "toll": tolls, "revenue": tolls * flows}
    elif conditions.amounts.any():
        columns["toll"] = conditions.amounts
    if conditions.closed.any():
        columns["closed"] = conditions.closed > 0
    return pd.DataFrame(columns).rename_axis("link")


def write_flows(path: FilePath, links: pd.DataFrame) -> None:
    header = {"init_node": "From", "term_node": "To", "flow": "Volume", "cost": "Cost"}
    table = links[list(header)].rename(columns=header)
    for end in ("From", "To"):  # a spreadsheet would run such a name as a formula
        table[end] = table[end].replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    atomic.save(path, table.to_csv(sep="\t", index=False, lineterminator="\n").encode())


def route_table(network: Network, drivers: Drivers, routes: RouteSets) -> pd.DataFrame:
    pairs = routes.population_of_route
    tails, heads = network.tails.tolist(), network.heads.tolist()
    all_nodes, all_links = [], []
    for node, used in zip(
        drivers.origins[pairs].tolist(),
        np.split(routes.resources, routes.route_starts[1:-1]),
        strict=True,
    ):
        leaving = {tails[link]: link for link in used.tolist()}
        nodes, links = [network.nodes[node]], []
        while leaving:
            links.append(leaving.pop(node))
            node = heads[links[-1]]
            nodes.append(network.nodes[node])
        all_nodes.append(tuple(nodes))
        all_links.append(tuple(links))
    table = pair_table(network, drivers, pairs).rename_axis("route")
    return table.assign(action=routes.action_of_route, nodes=all_nodes, links=all_links)


def pair_table(network: Network, drivers: Drivers, pairs: Ints) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "pair": pairs,
            "origin": _names(network, drivers.origins[pairs]),
            "destination": _names(network, drivers.destinations[pairs]),
        }
    )


def _names(network: Network, nodes: Ints) -> pd.Series:
    return pd.Series(network.nodes).take(nodes).reset_index(drop=True)
