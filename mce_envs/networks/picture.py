"""Draw a network with its links coloured by congestion."""

from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mce_envs.checks import check_type
from mce_envs.networks.aliases import Bools, Floats
from mce_envs.networks.city import Conditions
from mce_envs.networks.io.cells import find_names
from mce_envs.networks.io.tables import NodesLike
from mce_envs.networks.network import Network, read_coordinates

# The palest yellow would vanish on white. A closed link has no slowdown, and is black.
_COLOURS = ListedColormap(colormaps["plasma_r"](np.linspace(0.1, 1, 256))).with_extremes(bad="k")
_PIVOTS = 50
_NAMED_UP_TO = 40  # nodes


def draw(
    conditions: Conditions, flows: Floats, nodes: NodesLike | None, axes: Axes | None
) -> Figure:
    """Draw the links, coloured by cost over unchanged free-flow cost and as wide as their flow."""
    if axes is None:
        axes = Figure(figsize=(7, 6), layout="constrained").add_subplot()
    check_type("ax", axes, Axes, "matplotlib axes")
    network = conditions.city.network
    places = node_places(network, nodes)
    ends = places[np.column_stack([network.tails, network.heads])]
    widest = 4.0 if len(network.nodes) <= _NAMED_UP_TO else 2.5
    widths = widest * flows / (flows.max() or 1)
    costs, base = conditions.costs(flows), conditions.base
    is_changed = (conditions.factor != 1) | (conditions.extra != 0) | (conditions.closed != 0)
    slowdown = np.where(conditions.closed, np.nan, slowdowns(costs, base(0.0)))
    lines = draw_links(axes, ends, widths, slowdown, is_changed)
    if len(network.nodes) <= _NAMED_UP_TO:
        circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": "0.6"}
        for name, (x, y) in zip(network.nodes, places, strict=True):
            axes.text(
                x, y, str(name), ha="center", va="center", size=7, bbox=circle, parse_math=False
            )
    if nodes is None:
        axes.text(0, 0, "schematic layout", transform=axes.transAxes, size=7, color="0.4")
    extend = "max" if (slowdown > lines.get_clim()[1]).any() else "neither"
    axes.figure.colorbar(lines, ax=axes, shrink=0.7, label="cost / free-flow cost", extend=extend)
    return cast(Figure, axes.figure)


def draw_links(
    axes: Axes, ends: Floats, widths: Floats, slowdown: Floats, is_changed: Bools | None = None
) -> LineCollection:
    """Draw a line between the `ends` of each link, (links, 2, 2), coloured by its slowdown.

    If only some links are changed, they are dashed, and do not stretch the colour scale.
    """
    if is_changed is None or is_changed.all():
        is_changed = np.zeros(len(ends), dtype=bool)
    # Each link keeps to its right, so both directions of a road show.
    along = ends[:, 1] - ends[:, 0]
    lengths = np.hypot(*along.T)
    sideways = along[:, ::-1] * [1, -1] / np.where(lengths > 0, lengths, 1)[:, None]
    apart = min(0.008 * np.ptp(ends, axis=(0, 1)).max(), 0.1 * np.median(lengths))
    order = np.argsort(slowdown, kind="stable")  # the worst links end up on top
    lines = LineCollection(
        list((ends + apart * sideways[:, None])[order]),
        array=slowdown[order],
        linewidths=np.maximum(0.4 + widths, 1.5 * is_changed)[order],
        linestyles=["--" if dashed else "-" for dashed in is_changed[order]],
        cmap=_COLOURS,
        clim=(1, np.nanmax([*slowdown[~is_changed], 1.01])),
    )
    axes.add_collection(lines)
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    return lines


def slowdowns(costs: Floats, free_flow_costs: Floats) -> Floats:
    """Return cost over free-flow cost, (..., links); 1 on a link that is free when empty."""
    return np.divide(costs, free_flow_costs, out=np.ones(costs.shape), where=free_flow_costs > 0)


def node_places(network: Network, nodes: NodesLike | None) -> Floats:
    """Return each node's x and y: those in `nodes`, or a schematic layout."""
    return _lay_out(network) if nodes is None else _look_up(network, nodes)


def _look_up(network: Network, nodes: NodesLike) -> Floats:
    table = read_coordinates(nodes)
    index = find_names(table.nodes("node"), network.nodes)
    coordinates = np.stack([table.numbers("x"), table.numbers("y")], axis=1)
    table.refuse_problems()
    places = np.full((len(network.nodes), 2), np.nan)
    places[index[index >= 0]] = coordinates[index >= 0]
    for centroid, members in network.centroids.items():
        places[centroid] = places[members].mean(axis=0)
    if (missing := np.flatnonzero(np.isnan(places[:, 0]))).size:
        raise ValueError(f"{table.source}: no coordinates for node {network.nodes[missing[0]]!r}")
    return places


def _lay_out(network: Network) -> Floats:
    """Place nodes so that distance follows the links between them (pivot MDS)."""
    size = len(network.nodes)
    ends = (network.tails, network.heads)
    graph = sparse.csr_matrix((np.ones(len(network.tails)), ends), shape=(size, size))
    pivots = np.linspace(0, size - 1, _PIVOTS).astype(int)
    hops = dijkstra(graph, directed=False, indices=pivots, unweighted=True).T
    squares = np.where(np.isinf(hops), hops[np.isfinite(hops)].max() + 1, hops) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(squares, full_matrices=False)
    places = np.zeros((size, 2))
    places[:, : len(values)] = vectors[:, :2] * np.sqrt(values[:2])
    return places
