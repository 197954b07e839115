"""`k_shortest=`, against a sorted list of all paths."""

import networkx
import numpy as np
import pandas as pd
import pytest

from mce_envs import networks
from mce_envs.registry import make_game

NAMES = [10, 9, 100, 2, 31, 4]  # in neither the order of numbers nor that of text


@pytest.mark.parametrize("seed", range(12))
def test_each_pair_gets_the_first_of_all_its_paths(seed):
    """Times such as 0.1 + 0.2 and 0.3 tie, some links are free or parallel, and 4 is a zone."""
    rng, k = np.random.default_rng(seed), [1, 3, 6, 500][seed % 4]
    ring = list(zip(NAMES[:5], np.roll(NAMES[:5], 1).tolist(), strict=True))
    ends = [*ring, (4, 9), (2, 4), *(rng.choice(NAMES, 2, False).tolist() for _ in range(13))]
    tenths = rng.integers(4, size=len(ends)).tolist()
    links = pd.DataFrame(ends, columns=["from", "to"]).assign(time=np.divide(tenths, 10))
    demand = {(origin, destination): 1 for origin in NAMES for destination in NAMES}
    game = networks.from_tables(
        links.assign(capacity=1), demand, b=1, power=1, zones=[4], k_shortest=k
    )
    graph = networkx.MultiDiGraph([(*pair, link, {}) for link, pair in enumerate(ends)])
    for (origin, destination), routes in game.route_table().groupby(["origin", "destination"]):
        paths = [] if origin != destination else [(0, (origin,), ())]
        for path in filter(None, networkx.all_simple_edge_paths(graph, origin, destination)):
            _, nodes, used = zip(*path, strict=True)
            if 4 not in nodes[:-1]:
                paths.append((sum(tenths[link] for link in used), (origin, *nodes), used))
        assert routes["links"].tolist() == [used for *_, used in sorted(paths)[:k]]


def test_numbers_come_before_other_names_and_count_as_numbers():
    stops = ["b", "10", "a", "09", "2.5"]
    ends = [pair for stop in stops for pair in [("home", stop), (stop, "work")]]
    links = pd.DataFrame(ends, columns=["from", "to"]).assign(time=1, capacity=1)
    game = networks.from_tables(links, {("home", "work"): 1}, b=1, power=1, k_shortest=5)
    assert [nodes[1] for nodes in game.route_table()["nodes"]] == ["2.5", "09", 10, "a", "b"]


def test_every_source_takes_the_option(town):
    tntp, graph = town.tntp(k_shortest=2), networkx.grid_2d_graph(3, 3)
    assert tntp.route_table().query("origin == 1 and destination == 2")["links"].tolist() == [
        (0, 1, 5),
        (0, 2, 5),
    ]
    assert town.describe(town.csv(k_shortest=2)) == town.describe(tntp)
    assert make_game(f"{town.folder / 'town_net.tntp'}:k_shortest=2,toll_weight=0").equals(tntp)
    networkx.set_edge_attributes(graph, 1, "time"), networkx.set_edge_attributes(graph, 1, "cap")
    grid = networks.from_networkx(graph, {((0, 0), (1, 1)): 1}, b=1, power=1, k_shortest=2)
    assert [nodes[1] for nodes in grid.route_table()["nodes"]] == [(0, 1), (1, 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k_shortest": 0}, "k_shortest must be"), ({"k_shortest": 2, "max_routes": 2}, "not both")],
)
def test_a_bad_number_of_paths_is_refused(town, options, message):
    with pytest.raises(ValueError, match=message):
        town.tntp(**options)


@pytest.mark.slow
def test_sioux_falls_has_the_lengths_that_networkx_finds(data):
    game = networks.load("SiouxFalls", 100, k_shortest=6)
    links, graph = game.link_table(), networkx.DiGraph()
    graph.add_weighted_edges_from(links[["init_node", "term_node", "free_flow_cost"]].to_numpy())
    for pair, routes in game.route_table().groupby(["origin", "destination"]):
        theirs = zip(range(6), networkx.shortest_simple_paths(graph, *pair, "weight"), strict=False)
        expected = [networkx.path_weight(graph, path, "weight") for _, path in theirs]
        assert [networkx.path_weight(graph, x, "weight") for x in routes["nodes"]] == expected
