"""The ways to make a network game: from TNTP files, tables, a graph, or a name."""

import os
import re
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mce_envs import checks
from mce_envs.networks.aliases import FilePath
from mce_envs.networks.demand import build_demand, count_players, has_values_of_time
from mce_envs.networks.drivers import Drivers
from mce_envs.networks.game import NetworkGame
from mce_envs.networks.io import collection, folders, gmns, graphs, tntp
from mce_envs.networks.io.cells import Table, agree_on_notation, read_text
from mce_envs.networks.io.columns import GMNS_FILES, LINKS, ZONES, Heading
from mce_envs.networks.io.demand import DemandLike, read_demand
from mce_envs.networks.io.formats import Conventions, NetworkOptions, conventions_of
from mce_envs.networks.io.links import read_costs, read_links, read_transfers
from mce_envs.networks.io.tables import NodesLike, TableLike, is_database, read_sheet
from mce_envs.networks.network import (
    Network,
    build_network,
    check_cost_range,
    with_centroids,
    with_zones,
)

if TYPE_CHECKING:
    from networkx import Graph

# Files of GMNS that would change the game, and what is assumed instead.
_UNREAD_FILES = {
    "link_tod.csv": "links are the same at all times of day",
    "movement.csv": "every turn is allowed, and free",
}


@dataclass
class _Input:
    """The tables of one network, and what their format fixes."""

    links: Table
    trips: Table
    conventions: Conventions
    nodes: Table | None = None
    places: NodesLike | None = None  # where the nodes lie
    files: Mapping[str, Table] = field(default_factory=dict)  # those of `GMNS_FILES`
    has_published_tolls: bool = False


def from_tntp(
    net_path: FilePath, trips_path: FilePath | pd.DataFrame, *args: Any, **options: Any
) -> NetworkGame:
    """Return the game of a TNTP network file and its trips file, or a table of demand.

    No route passes through a node below `<FIRST THRU NODE>`. The files of a published network
    bring its weights and hours. The other arguments are those of `NetworkOptions`.
    """
    chosen = NetworkOptions(*args, **options)
    file = tntp.TntpFile.read(net_path)
    links = tntp.read_links(file)
    is_table = str(trips_path).lower().endswith((".csv", ".tsv", ".omx"))
    if is_table or not isinstance(trips_path, str | PathLike):
        trips, paths = read_demand(trips_path, chosen), [net_path]
    else:
        trips, paths = tntp.read_trips(tntp.TntpFile.read(trips_path)), [net_path, trips_path]
    published = collection.published_options(paths)
    defaults: dict[str, Any] = published | {"first_thru_node": file.int_tag("FIRST THRU NODE")}
    chosen = replace(chosen, **{k: v for k, v in defaults.items() if getattr(chosen, k) is None})
    tntp.check_weights(file, chosen.toll_weight, chosen.distance_weight)
    net = checks.check_path("net_path", net_path).resolve()
    nodes = net.with_name(re.sub(r"_net(?=\.|$)", "_node", net.name))
    given = _Input(links, trips, Conventions(("TNTP",)))
    given.places = nodes if nodes != net and nodes.exists() else None
    given.has_published_tolls = "toll_weight" in published
    return _build(given, chosen)


def from_tables(
    links: TableLike, demand: DemandLike | None = None, *args: Any, **options: Any
) -> NetworkGame:
    """Return the game of a table of links and one of demand, each a CSV file or a data frame.

    `links` has the columns `init_node`, `term_node`, `capacity`, `free_flow_time`, `b` and
    `power`, and `toll` and `length` where they have a weight; or those of GMNS, Path4GMNS,
    osm2gmns or AequilibraE. It may also be a folder, or AequilibraE's project_database.sqlite.
    `demand` has `origin`, `destination` and `trips`, or is a square matrix, an OMX file or a
    mapping from pairs to trips; by default it is the file beside the links. With a column
    `value_of_time`, a pair may have one row for each class of drivers.
    The other arguments are those of `NetworkOptions`.
    """
    chosen = NetworkOptions(*args, **options)
    if not isinstance(links, str | PathLike):
        sheet = read_sheet(links, LINKS, "links")
        if demand is None:
            raise TypeError("from_tables needs a demand, unless the links are a file or a folder")
        table, conventions = read_links(sheet, chosen, {})
        return _build(_Input(table, read_demand(demand, chosen), conventions), chosen)
    return _build(_read_folder(checks.check_path("links", links), demand, chosen), chosen)


def from_networkx(graph: "Graph", demand: DemandLike, *args: Any, **options: Any) -> NetworkGame:
    """Return the game of a NetworkX graph whose edges carry the columns of `from_tables`.

    Links are in the order of `graph.edges`. An undirected edge is two links, one each way,
    and each has the full capacity. `plot` places nodes by their `pos`, or `x` and `y`.
    The other arguments are those of `NetworkOptions`.

    Examples:
        >>> import networkx
        >>> graph = networkx.MultiDiGraph()
        >>> _ = graph.add_edge("home", "work", free_flow_time=10, capacity=2)
        >>> _ = graph.add_edge("home", "work", free_flow_time=15, capacity=3)
        >>> game = from_networkx(graph, {("home", "work"): 3}, b=1, power=1)
        >>> game.payoffs([0, 0, 1]).round(9).tolist()  # 10 * (1 + 2/2) and 15 * (1 + 1/3)
        [-20.0, -20.0, -20.0]
    """
    chosen = NetworkOptions(*args, **options)
    edges = graphs.edge_sheet(graph)
    links, conventions = read_links(edges, chosen, {}, two_way=not graph.is_directed())
    sheet, places = graphs.read_graph_nodes(graph)
    nodes = sheet.table(ZONES, chosen.ignore_columns)
    links.literal_nodes = nodes.literal_nodes = True
    return _build(_Input(links, read_demand(demand, chosen), conventions, nodes, places), chosen)


def load(name: str, *args: Any, **options: Any) -> NetworkGame:
    """Return the game of one of `NAMES`, with the weights and hours that it was published with.

    The files are those of `fetch`, and `TERMS` is printed to standard error.
    The other arguments are those of `NetworkOptions`.
    """
    if isinstance(name, str) and not collection.known_name(name) and os.path.exists(name):  # noqa: PTH110
        raise ValueError(
            f"load takes a published network; for your files, call from_spec({name!r})"
        )
    name = collection.resolve(name)
    chosen = NetworkOptions(*args, **options)  # a bad value should not wait for a download
    print(collection.TERMS, file=sys.stderr)
    net = collection.fetch_part(name, "net")
    if name not in collection.NAMES:  # the file's own lines say best what is wrong with it
        links = tntp.read_links(tntp.TntpFile.read(net))
        build_network(links, read_costs(links, chosen, Conventions()))
    trips = collection.fetch_part(name, "trips")
    collection.fetch_coordinates(name, beside=net)
    return from_tntp(net, trips, **vars(chosen))


def _read_folder(path: Path, demand: DemandLike | None, options: NetworkOptions) -> _Input:
    """Read a file of links, or that of a folder, and the files that go with it."""
    path = folders.find(path, "links") if path.is_dir() else path
    sheet, beside = read_sheet(path, LINKS, "links"), folders.beside(path)
    signs = ("gmns folder",) if path.name.casefold() == "link.csv" and "node.csv" in beside else ()
    is_gmns = "GMNS" in conventions_of({*signs, *(Heading.parse(h).key for h in sheet.headings)})[0]
    files = {
        name: read_sheet(beside[name], schema, name).table(schema)
        for name, schema in GMNS_FILES.items()
        if name in beside and (is_gmns or name != "config.csv")
    }
    if "config.csv" in files and not files["config.csv"]:
        raise ValueError(f"{beside['config.csv']}: no row of units below the header")
    links, conventions = read_links(sheet, options, files, signs)
    demand = folders.find(path.parent, "demand", path) if demand is None else demand
    given = _Input(links, read_demand(demand, options), conventions, files=files)
    nodes = path if is_database(path) else folders.find_nodes(path)
    # Outside GMNS, a node file changes the game only if it speaks of zones.
    is_read = (
        nodes == path or is_gmns or (nodes and re.search("(?i)zone|taz|centroid", read_text(nodes)))
    )
    if nodes and is_read and options.nodes is None:
        _read_nodes(given, nodes, options)
    for name in sorted(_UNREAD_FILES.keys() & beside.keys()):
        links.remarks.append(f"{name}: left, so {_UNREAD_FILES[name]}.")
        warnings.warn(f"{beside[name]} is not read, so {_UNREAD_FILES[name]}", stacklevel=3)
    return given


def _read_nodes(given: _Input, nodes: TableLike, options: NetworkOptions) -> None:
    given.nodes = read_sheet(nodes, ZONES, "nodes").table(ZONES, options.ignore_columns)
    if all(given.nodes.filled(axis).all() for axis in "xy"):
        given.places = nodes
        given.nodes.used |= {"x", "y"}


def _with_nodes(network: Network, given: _Input, options: NetworkOptions) -> Network:
    """Return the network with the centroids and zones of its table of nodes."""
    centroids, zones = [], {}
    if options.nodes is not None:
        _read_nodes(given, options.nodes, options)
    if given.nodes is not None:
        is_centroid = gmns.read_centroids(given.nodes, given.conventions)
        centroids = list(compress(given.nodes.nodes("node"), is_centroid))
        zones = gmns.read_zones(given.nodes, is_centroid, given.trips)
    if not (centroids or zones):
        if gmns.names_zones(given.trips) and "GMNS" in given.conventions.formats:
            raise ValueError(
                f"{given.trips.source} names zones, but no zone_id says which nodes they have; put "
                "node.csv beside the links or pass it as nodes=, or call the columns origin and "
                "destination"
            )
        if options.nodes is not None and given.places is not options.nodes:
            raise ValueError(
                "nodes= has no effect: expected x and y for every node, centroids, or zone_id and "
                "a demand that is a matrix or has o_zone_id and d_zone_id"
            )
    network = with_centroids(network, [] if options.through_centroids else centroids)
    return with_zones(network, zones) if zones else network


def _summary(given: _Input, network: Network) -> str:
    tables = [given.links, given.trips, given.nodes, *given.files.values()]
    places = f"{len(network.zones):,} zones" if network.zones else "nodes"
    return "\n".join(
        [
            f"Format: {', '.join(given.conventions.formats) or 'a plain table'}",
            *(line for table in tables if table for line in table.summary()),
            f"Trips run between {places}, on {len(given.links):,} one-way links. "
            f"No route passes through {network.is_zone.sum():,} centroid(s).",
        ]
    )


def _build(given: _Input, options: NetworkOptions) -> NetworkGame:
    links, trips, tolls = given.links, given.trips, None
    agree_on_notation(links, trips)
    costs = read_costs(links, options, given.conventions, given.files.get("config.csv"))
    if not given.has_published_tolls:
        tolls = read_transfers(links, options.toll_weight, has_values_of_time(trips))
    network = build_network(links, costs, options.first_thru_node, options.zones)
    demand, network = build_demand(trips, _with_nodes(network, given, options), options)
    vehicles_per_player = float(options.vehicles_per_player)
    players = count_players(demand.trips, vehicles_per_player, trips.source)
    check_cost_range(links, network, players.sum() * vehicles_per_player)
    played = players > 0
    ends, sizes = (demand.origins[played], demand.destinations[played]), players[played]
    drivers = Drivers(*ends, sizes, np.repeat(demand.values_of_time, players), vehicles_per_player)
    network = replace(network, summary=_summary(given, network))
    game = NetworkGame.build(network, drivers, options.max_routes, options.k_shortest, given.places)
    if tolls is None or not tolls.any():
        return game
    return game.with_tolls(np.pad(tolls, (0, game.n_resources - len(tolls))))  # free connectors
