"""The ways to make a network game: from TNTP files, tables, a graph, a name or a spec string."""

import os
import re
import sys
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mce_envs import checks
from mce_envs.networks.aliases import FilePath
from mce_envs.networks.demand import DemandLike, build_city, read_demand
from mce_envs.networks.game import NetworkGame
from mce_envs.networks.io import collection, tables, tntp
from mce_envs.networks.io.cells import RawTable, agree_on_notation
from mce_envs.networks.io.formats import LINKS, ZONES, Conventions, NetworkOptions
from mce_envs.networks.io.links import read_costs, read_links, read_transfers
from mce_envs.networks.network import build_network, check_cost_range, names_zones, with_nodes
from mce_envs.specs import instantiate

if TYPE_CHECKING:
    from networkx import Graph

# Files of GMNS that would change the game, and what is assumed instead.
_UNREAD_FILES = {
    "link_tod": "links are the same at all times of day",
    "movement": "every turn is allowed, and free",
}
_TABLE_SUFFIXES = (".txt", ".tsv", ".csv")  # of tables with one name, the last is read
_SUFFIXES = (*_TABLE_SUFFIXES, ".tntp", ".graphml", ".omx", ".sqlite")
_COMPANION_WORDS = {"node", "nodes", "zone", "zones", "centroids", "config"}
_WORDS = {
    "links": {"net", "network", "link", "links", "edges"},
    "demand": {"trips", "demand", "od"},
    "nodes": {"node", "nodes"},
}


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
    places = nodes if nodes != net and nodes.exists() else None
    conventions = Conventions(("TNTP",), tolls_are_costs="toll_weight" in published)
    return _build(links, conventions, trips, chosen, None, places)


def from_tables(
    links: tables.TableLike, demand: DemandLike | None = None, *args: Any, **options: Any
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
        table, conventions = read_links(tables.read_sheet(links, LINKS, "links"), chosen, {})
        if demand is None:
            raise TypeError("from_tables needs a demand, unless the links are a file or a folder")
        return _build(table, conventions, read_demand(demand, chosen), chosen)
    if (path := checks.check_path("links", links)).is_dir():
        path = _find_file(path, "links")
    sheet = tables.read_sheet(path, LINKS, "links")
    files = [file for file in sorted(path.resolve().parent.iterdir()) if file.is_file()]
    beside = {
        f.stem.lower(): f for end in _TABLE_SUFFIXES for f in files if f.suffix.lower() == end
    }
    table, conventions = read_links(sheet, chosen, beside)
    for name in sorted(_UNREAD_FILES.keys() & beside.keys()):
        table.remarks.append(f"{beside[name].name}: left, so {_UNREAD_FILES[name]}.")
        warnings.warn(f"{beside[name]} is not read, so {_UNREAD_FILES[name]}", stacklevel=2)
    trips = read_demand(
        _find_file(path.parent, "demand", path) if demand is None else demand, chosen
    )
    is_gmns = "GMNS" in conventions.formats
    nodes = _find_nodes(path, list(beside.values()), is_gmns) if chosen.nodes is None else None
    read = {path.name, Path(trips.source).name, Path(str(nodes or chosen.nodes)).name}
    read |= {remark.partition(":")[0] for remark in table.remarks}
    left = [f.name for f in beside.values() if _COMPANION_WORDS & set(_words(f))]
    table.remarks += [f"{name}: left." for name in left if name not in read]
    return _build(table, conventions, trips, chosen, nodes)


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
    edges, nodes, places = tables.read_graph(graph)
    links, conventions = read_links(edges, chosen, {}, two_way=not graph.is_directed())
    return _build(links, conventions, read_demand(demand, chosen), chosen, nodes, places)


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


def is_spec(text: str) -> bool:
    """Tell whether a spec string is the name of a known network, or is meant as a path."""
    like_a_path = Path(text).suffix.lower() in _SUFFIXES or "/" in text
    return collection.known_name(text) is not None or like_a_path or _exists(text)


def _exists(text: str) -> bool:
    # Unlike pathlib, os.path never raises for a string that is no path.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def from_spec(text: str, **options: Any) -> NetworkGame:
    """Return the game of a network's name, a folder, or a TNTP, CSV, SQLite or GraphML file.

    A path that exists comes before a name. The demand is the file given as `trips=` or
    `demand=`, or else the file beside the links whose name says "trips", "demand" or "od".
    The other options are those of `NetworkOptions`.
    """
    given = [options.pop(name) for name in ("trips", "demand") if name in options and _exists(text)]
    options = vars(instantiate(text, NetworkOptions, options))  # a misspelt name gets a hint
    if not _exists(text):
        if Path(text).suffix or Path(text).name != text:
            raise ValueError(f"no file or folder {text!r}")
        return load(text, **options)
    if len(given) > 1:
        raise ValueError("trips= and demand= name the same file; give one")
    if (links := Path(text).expanduser()).is_dir():
        links = _find_file(links, "links")
    demand = Path(str(given[0])) if given else _find_file(links.parent, "demand", links)
    if not (demand := demand.expanduser()).is_file():
        raise ValueError(f"no demand file {str(demand)!r}")
    if links.suffix.lower() == ".graphml":
        return from_networkx(tables.read_graphml(links), demand, **options)
    return (from_tntp if tntp.is_tntp(links) else from_tables)(links, demand, **options)


def _words(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem).casefold())


def _find_nodes(links: Path, files: list[Path], is_gmns: bool) -> Path | None:
    """Return the table of nodes that is named like the links, or else node.csv or nodes.csv.

    Outside GMNS it is read only if its headings speak of zones, as otherwise it cannot change the
    game. Such a table under another name is refused, unless other links are named like it.
    """
    if tables.is_database(links):
        return links

    def stems(paths: list[Path], role: str) -> dict[Path, set[str]]:
        words = {path: set(_words(path)) for path in paths if not path.name.startswith(".")}
        return {path: each - _WORDS[role] for path, each in words.items() if each & _WORDS[role]}

    def has_zones(path: Path) -> bool:
        return bool(tables.CsvFile(path).known_columns(ZONES) - {"node", "x", "y"})

    candidates, taken = stems(files, "nodes"), stems(files, "links").values()
    for wanted in (set(_words(links)) - _WORDS["links"], set()):
        if found := [path for path, stem in candidates.items() if stem == wanted]:
            return found[-1] if is_gmns or has_zones(found[-1]) else None
    for path, stem in candidates.items():
        if stem not in taken and has_zones(path):
            raise ValueError(
                f"{path} has zones or centroids, but is not named like {links.name}; "
                "pass it as nodes= if it belongs to these links, or else move it away"
            )
    return None


def _find_file(folder: Path, role: str, links: Path | None = None) -> Path:
    """Return the one file of a folder whose name fits the role."""
    found = [
        path
        for path in sorted(folder.iterdir())
        if path != links
        and not path.name.startswith(".")
        and path.suffix.lower() in _SUFFIXES
        and _WORDS[role] & set(_words(path))
    ]
    if links is None:
        # GMNS keeps link_tod.csv and the like beside link.csv.
        by_link = [path for path in found if _WORDS[role] & set(_words(path)) == {"link"}]
        gmns = [path for path in by_link if _words(path) == ["link"]]
        found = [path for path in found if path not in by_link] + gmns or by_link
        found = found or list(folder.glob("project_database.sqlite"))
    else:
        # Among several networks in one folder, a_net goes with a_trips.
        stem = set(_words(links)) - _WORDS["links"]
        found = [path for path in found if set(_words(path)) - _WORDS[role] == stem] or found
    if len(found) == 1:
        return found[0]
    remedy = f"give that of {links.name} as demand=PATH" if links else "give the links file itself"
    names = ", ".join(path.name for path in found) or "none"
    raise ValueError(
        f"{folder}: expected one {role} file, with {' or '.join(sorted(_WORDS[role]))} "
        f"in its name, found {names}; {remedy}"
    )


def _build(
    links: RawTable,
    conventions: Conventions,
    trips: RawTable,
    options: NetworkOptions,
    nodes: tables.TableLike | tables.Sheet | None = None,
    places: tables.NodesLike | None = None,
) -> NetworkGame:
    """Return the game of any source. `nodes` and `places`, the coordinates, came with the links."""
    agree_on_notation(links, trips)
    costs, tolls = read_costs(links, options, conventions), None
    if not conventions.tolls_are_costs:
        tolls = read_transfers(links, trips, options.toll_weight)
    network = plain = build_network(links, costs, options.first_thru_node, options.zones)
    read = [links, trips]
    if (nodes := nodes if options.nodes is None else options.nodes) is not None:
        table = tables.read_sheet(nodes, ZONES, "nodes").table(ZONES, options.ignore_columns)
        read.append(table)
        network = with_nodes(network, table, trips, conventions, not options.through_centroids)
        if not isinstance(nodes, tables.Sheet) and all(table.filled(axis).all() for axis in "xy"):
            places = nodes
            table.used |= {"x", "y"}
    if network is plain and names_zones(trips) and "GMNS" in conventions.formats:
        raise ValueError(
            f"{trips.source} names zones, but no zone_id says which nodes they have; put node.csv "
            "beside the links or pass it as nodes=, or call the columns origin and destination"
        )
    if network is plain and options.nodes is not None and places is not nodes:
        raise ValueError(
            "nodes= has no effect: expected x and y for every node, centroids, or zone_id and a "
            "demand that is a matrix or has o_zone_id and d_zone_id"
        )
    city = build_city(trips, network, options)
    network = city.network
    check_cost_range(links, network, city.sizes.sum() * city.vehicles_per_player)
    summary = [
        f"Format: {', '.join(conventions.formats) or 'a plain table'}",
        *(line for table in read for line in table.summary()),
        f"Trips run between {f'{len(network.zones):,} zones' if network.zones else 'nodes'}, on "
        f"{len(links):,} one-way links.",
        f"No route passes through {network.is_zone.sum():,} centroid(s).",
    ]
    network = replace(network, summary="\n".join(summary))
    game = NetworkGame(replace(city, network=network, places=places))
    if tolls is None or not tolls.any():
        return game
    return game.with_tolls(np.pad(tolls, (0, game.n_resources - len(tolls))))  # free connectors
