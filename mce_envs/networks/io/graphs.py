"""Read NetworkX graphs and GraphML files."""

from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

import numpy as np

from mce_envs.networks.aliases import FilePath
from mce_envs.networks.io.cells import Cells
from mce_envs.networks.io.columns import LINKS, NODES
from mce_envs.networks.io.tables import Sheet

if TYPE_CHECKING:
    from networkx import Graph


def read_graphml(path: FilePath) -> "Graph":
    """Return the graph of a GraphML file."""
    import networkx  # slow to import, and only this needs it

    try:
        return networkx.read_graphml(path)
    except (ParseError, networkx.NetworkXError, ValueError, KeyError) as error:
        raise ValueError(f"{path}: not a GraphML file: {error}") from None


def edge_sheet(graph: "Graph") -> Sheet:
    """Return a graph's edges, with their attributes as columns."""
    if not hasattr(graph, "is_directed"):
        raise TypeError(f"graph must be a NetworkX graph, got {type(graph).__name__}")
    ends = [(u, v) for u, v in graph.edges()]
    if not ends:
        raise ValueError("graph has no edges")
    defaults = graph.graph.get("edge_default", {})  # where NetworkX puts GraphML's <default>
    edges = [defaults | data for *_, data in graph.edges(data=True)]
    headings = ["init_node", "term_node"]
    names = dict.fromkeys(name for edge in edges for name in edge)
    attributes = [name for name in names if LINKS.column(name) not in headings]
    columns: list[Cells] = [*zip(*ends, strict=True)]
    columns += [[edge.get(name) for edge in edges] for name in attributes]
    return Sheet("graph", "graph's edge attributes", headings + attributes, columns, ends, "edge")


def read_graph_nodes(graph: "Graph") -> tuple[Sheet, dict[Any, Any] | None]:
    """Return the zones and centroid marks of a graph's nodes, and their places if all have one."""
    defaults = graph.graph.get("node_default", {})
    nodes = {node: defaults | data for node, data in graph.nodes(data=True)}
    names = dict.fromkeys(name for data in nodes.values() for name in data)
    marks = [name for name in names if NODES.column(name) not in (None, *NODES.required)]
    columns: list[Cells] = [list(nodes), *([d.get(name) for d in nodes.values()] for name in marks)]
    sheet = Sheet("graph's nodes", "graph's nodes", ["node", *marks], columns, list(nodes), "node")
    places = {node: data.get("pos", (data.get("x"), data.get("y"))) for node, data in nodes.items()}
    is_complete = all(np.shape(place) == (2,) and None not in place for place in places.values())
    return sheet, places if is_complete else None
