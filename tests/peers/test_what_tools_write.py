"""Networks as osm2gmns and AequilibraE write them, against values by hand."""

import contextlib
import sqlite3
import zipfile
from importlib.resources import files
from types import SimpleNamespace

import pandas as pd
import pytest

from mce_envs import networks

BPR = {"b": 0.15, "power": 4}
# Four nodes on the equator, a mile apart, and a footpath that is a shortcut in name only.
MILE = 1609.344 / 111_195  # degrees
WAYS = [
    ((1, 2), {"highway": "primary", "oneway": "yes", "lanes": 2, "maxspeed": "30 mph"}),
    ((2, 3), {"highway": "residential", "lanes": 2, "maxspeed": 20}),
    ((3, 4), {"highway": "secondary", "lanes": 4, "maxspeed": 60}),
    ((2, 4), {"highway": "footway"}),
]


def osm_map():
    nodes = [f'<node id="{node}" lat="0" lon="{node * MILE:.7f}"/>' for node in range(1, 5)]
    ways = [
        f'<way id="{way}"><nd ref="{start}"/><nd ref="{end}"/>'
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + "</way>"
        for way, ((start, end), tags) in enumerate(WAYS, 1)
    ]
    return f'<?xml version="1.0"?><osm version="0.6">{"".join(nodes + ways)}</osm>'


def test_osm2gmns_writes_whole_capacities_metres_and_km_per_hour(tmp_path):
    osm2gmns = pytest.importorskip("osm2gmns")
    (tmp_path / "map.osm").write_text(osm_map())
    network = osm2gmns.getNetFromFile(str(tmp_path / "map.osm"), mode_types=["auto", "walk"])
    lane = {"primary": 1800, "residential": 700, "secondary": 1500}
    osm2gmns.fillLinkAttributesWithDefaultValues(
        network,
        default_lanes=True,
        default_speed=True,
        default_capacity=True,
        default_capacity_dict=lane,
    )
    osm2gmns.outputNetToCSV(network, str(tmp_path))

    game = networks.from_tables(tmp_path, {(1, 4): 1}, **BPR)
    links = game.link_table()
    assert links["capacity"].tolist() == [3600, 700, 700, 3000, 3000]
    # It rounds 30 mph to 48 km/h.
    minutes = [60 * 1.609344 / speed for speed in (48, 20, 20, 60, 60)]
    assert links["free_flow_cost"].tolist() == pytest.approx(minutes, rel=1e-4)
    assert "osm2gmns 1.x" in game.summary


def export(folder, links, nodes, modes):
    """Run AequilibraE's exporter on its three tables; a whole project would need SpatiaLite."""
    exporter = pytest.importorskip("aequilibrae.project.network.gmns_exporter")
    folder.mkdir()
    tables = (SimpleNamespace(data=table) for table in (links, nodes, modes))
    exporter.GMNSExporter(*tables, str(folder)).doWork()
    return folder


def test_aequilibraes_export_is_the_network_of_its_tables(tmp_path):
    # From 1 to 2 the road over 4 takes 12 minutes, the centroid 3 would take 4, and walking 1.
    links = pd.DataFrame(
        [
            (1, 1, 4, 0, "ct", 6, 7, 3600, 1000),
            (2, 2, 4, -1, "cwb", None, 6, None, 2000),
            (3, 1, 3, 1, "c", 2, None, 500, None),
            (4, 3, 2, 1, "cx", 2, None, 500, None),
            (5, 1, 2, 0, "wb", 1, 1, None, None),
        ],
        columns=[
            *("link_id", "a_node", "b_node", "direction", "modes"),
            *("travel_time_ab", "travel_time_ba", "capacity_ab", "capacity_ba"),
        ],
    ).assign(distance=1000.0, lanes_ab=2, lanes_ba=2)
    nodes = pd.DataFrame({"node_id": [1, 2, 3, 4], "is_centroid": [1, 1, 1, 0]})
    nodes = nodes.assign(x_coord=range(4), y_coord=0)
    modes = pd.DataFrame(
        {"mode_name": ["car", "transit", "walk", "bicycle", "van"], "mode_id": list("ctwbx")}
    ).assign(description="", pce=1, vot=0, ppv=1)

    folder = export(tmp_path / "gmns", links.copy(), nodes.copy(), modes)
    roads = [(1, 3, 500, 2), (1, 4, 3600, 6), (3, 2, 500, 2), (4, 1, 1000, 7), (4, 2, 2000, 6)]
    for game in (
        networks.from_tables(folder, {(1, 2): 1}, **BPR),
        networks.from_tables(links, {(1, 2): 1}, nodes=nodes, **BPR),
    ):
        table = game.link_table()[["init_node", "term_node", "capacity", "free_flow_cost"]]
        assert sorted(table.itertuples(index=False, name=None)) == roads
        assert game.route_table()["nodes"].tolist() == [(1, 4, 2)]


def test_aequilibraes_sioux_falls_is_one_game_as_a_database_and_as_gmns(tmp_path):
    aequilibrae = pytest.importorskip("aequilibrae")
    with zipfile.ZipFile(files(aequilibrae) / "reference_files/sioux_falls.zip") as project:
        project.extractall(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "project_database.sqlite")) as database:
        links, nodes, modes = (
            pd.read_sql(f"select * from {name}", database).drop(columns="geometry", errors="ignore")
            for name in ("links", "nodes", "modes")
        )
    folder = export(tmp_path / "gmns", links.copy(), nodes.assign(x_coord=0, y_coord=0), modes)
    for source in (tmp_path, folder):
        game = networks.from_tables(source, tmp_path / "matrices/demand.omx", 100, toll_weight=0)
        assert game.n_players == 3606
        assert game.link_table()["capacity"].tolist() == links["capacity_ab"].tolist()
        assert game.link_table()["free_flow_cost"].tolist() == links["free_flow_time"].tolist()
