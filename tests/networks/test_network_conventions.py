"""A file is read as its format fixes it or as the user states, or refused. Values are by hand."""

import contextlib
import io
import sqlite3

import networkx
import numpy as np
import pandas as pd
import pytest

from mce_envs import networks
from mce_envs.baselines.cli import main

GMNS = "link_id,from_node_id,to_node_id,capacity,"
OSM_1 = "link_id,osm_way_id,from_node_id,to_node_id,facility_type,length,free_speed,lanes,capacity"
TRIP, ZONE_TRIP = "o,d,trips\n1,2,1", "o_zone_id,d_zone_id,volume\n1,2,1"
ROAD = "from,to,capacity,time\n1,2,1,1\n2,1,1,2\n"


@pytest.fixture
def folder(town):
    """Write CSV files by their names, and return the game of their folder, without congestion."""

    def game(options=None, **files):
        for name, text in ({"demand": TRIP} | files).items():
            town.write(f"{name}.csv", text)
        return networks.from_spec(str(town.folder), **{"b": 0, "power": 1} | (options or {}))

    return game


def cost(game):
    """Return the first player's least cost."""
    return -game.deviation_payoffs([0] * game.n_players)[0].max()


def times(game):
    return game.link_table()["free_flow_cost"].tolist()


def trips(game):
    return game.player_table().groupby(["origin", "destination"]).size().to_dict()


# From 1 to 2 the road over 4 costs 12, and the way through 3 costs 4.
SHORTCUT = GMNS + "{}\n1,1,4,1,6\n2,4,2,1,6\n3,1,3,1,2\n4,3,2,1,2\n"
OWN_ZONES = "node_id,zone_id\n1,1\n2,2\n3,3\n4,0"


@pytest.mark.parametrize(
    ("time", "node", "expected"),
    [
        (
            "time",
            "node_id,zone_id,node_type\n1,1,centroid\n2,2,Centroid\n3,3,centroid\n4,,stop",
            12,
        ),
        ("time", "node_id,is_centroid\n1,1\n2,TRUE\n3,1.0\n4,0", 12),
        ("vdf_fftt", OWN_ZONES, 12),
        ("VDF_fftt1", OWN_ZONES, 4),
        ("time", OWN_ZONES, 4),
    ],
)
@pytest.mark.parametrize("demand", [TRIP, ZONE_TRIP])
def test_no_route_passes_through_a_centroid(folder, time, node, expected, demand):
    assert cost(folder(link=SHORTCUT.format(time), node=node, demand=demand)) == expected
    assert cost(folder({"through_centroids": True}, demand=demand)) == 4


def test_a_graph_may_mark_its_centroids():
    links = pd.read_csv(io.StringIO(SHORTCUT.format("time")))
    ends = "from_node_id", "to_node_id"
    graph = networkx.from_pandas_edgelist(links, *ends, True, networkx.DiGraph)
    graph.nodes[3]["is_centroid"] = True
    assert cost(networks.from_networkx(graph, {(1, 2): 1}, b=0, power=1)) == 12


def test_where_every_node_is_a_centroid_only_the_demand_can_open_them(folder):
    node = "node_id,is_centroid\n1,1\n2,1\n3,1"
    link = GMNS + "time\n1,1,3,1,2\n2,3,2,1,2\n"
    assert cost(folder(link=link + "3,1,2,1,12", node=node)) == 12
    game = folder(link=link)
    assert cost(game) == 4
    assert "Every node is a centroid, so routes pass through them" in game.summary
    with pytest.raises(ValueError, match=r"no path from 1 to 2.*through_centroids="):
        folder(node=node.replace("2,1", "2,0"))


def test_a_few_pairs_without_a_path_do_not_open_the_centroids(folder):
    node = "node_id,is_centroid\n1,1\n2,1\n3,1"
    link = GMNS + "time\n1,1,3,1,2\n2,3,2,1,2\n3,1,2,1,12\n"
    with pytest.warns(UserWarning, match="dropped 1 of 2 trips"):
        game = folder({"drop_unreachable": True}, link=link, node=node, demand=TRIP + "\n2,1,1")
    assert cost(game) == 12
    with pytest.raises(ValueError, match=r"no path from 2 to 3.*through_centroids="):
        folder(link=link + "4,2,1,1,12", demand=TRIP + "\n2,3,1")


@pytest.mark.parametrize("suffix", ["txt", "TSV"])
def test_the_tables_beside_the_links_may_have_any_suffix(folder, town, suffix):
    town.write(f"node.{suffix}", "node_id\tis_centroid\n3\t1")
    town.write(f"config.{suffix}", "long_length\tspeed\nkm\tm/s")
    town.write(f"zones.{suffix}", "zone_id\n1")
    links = "from,to,capacity,length,free_speed\n1,2,1,36,50\n1,3,1,6,50\n3,2,1,6,50"
    game = folder(links=links)
    assert cost(game) == pytest.approx(12)
    left = [line for line in game.summary.splitlines() if line.endswith("left.")]
    assert left == [f"zones.{suffix}: left."]


def test_centroids_in_a_file_of_another_name_are_not_lost(folder, town):
    with pytest.raises(ValueError, match=r"city_nodes\.csv has zones or centroids.*nodes="):
        folder(links=SHORTCUT.format("time"), city_nodes="node_id,is_centroid\n3,1")
    assert cost(folder({"nodes": town.folder / "city_nodes.csv"})) == 12
    town.write("city_links.csv", ROAD)
    assert cost(networks.from_tables(town.folder / "links.csv", b=0, power=1)) == 4


def test_names_of_places_are_no_headings_and_no_totals(folder):
    links = "from,to,capacity,time\n1,Sum,1,3\nSum,2,1,7"
    assert cost(folder(links=links, nodes="name,x,y\nOzone Park,1,1\nZone,2,2")) == 10
    with pytest.raises(ValueError, match="line 4: a row of totals"):
        folder(links=ROAD + "Sum,3,2,3")


def test_a_zones_trips_start_at_its_centroid(folder):
    link = GMNS + "time\n1,10,11,1,1\n2,11,21,1,2\n3,21,20,1,4\n"
    node = "node_id,zone_id,node_type\n10,1,centroid\n11,1,\n21,2,\n20,2,{}"
    assert cost(folder(link=link, node=node.format("centroid"), demand=ZONE_TRIP)) == 7
    assert cost(folder(node=node.format(""), demand=ZONE_TRIP)) == 3


def test_a_zone_may_have_several_centroids(folder):
    link = GMNS + "time\n1,1,30,1,1\n2,30,2,1,1\n3,1,2,1,12\n4,31,2,1,0.5\n5,1,31,1,3\n"
    node = "node_id,zone_id,is_centroid,x,y\n1,1,0,0,0\n2,2,0,4,0\n30,3,1,2,1\n31,3,1,2,3"
    game = folder(link=link, node=node, demand=ZONE_TRIP + "\n3,2,1\n1,3,1")
    assert (-game.deviation_payoffs([0] * 3).max(axis=1)).tolist() == [12, 0.5, 1]
    assert game.link_table()["init_node"].tolist()[:5] == [1, 30, 1, 31, 1]
    assert game.numbers_of("links", [(1, 30), (30, 2)]) == [0, 1]
    assert game.link_ends()[:2].tolist() == [[[0, 0], [2, 1]], [[2, 1], [4, 0]]]


def test_zone_0_is_a_zone_where_the_demand_names_it(folder):
    link, node = GMNS + "time\n1,5,6,1,3\n2,6,7,1,4", "node_id,zone_id\n5,0\n6,1\n7,2"
    assert cost(folder(link=link, node=node, demand=ZONE_TRIP.replace("1,2,", "0,2,"))) == 7
    assert "between 2 zones" in folder(demand=ZONE_TRIP + "\n0,2,0.0").summary


def two_roads(first, second, column="allowed_uses"):
    return f'{GMNS}time,{column}\n1,1,2,1,8,"{first}"\n2,1,2,1,5,"{second}"\n'


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        *(("auto", use, 8) for use in ("tram", "foot", "bus_only", "wb", "WALK, BIKE", "hov2+")),
        *(("auto", use, 8) for use in ("parking", "shoulder", "walk bike", "['bus', 'tram']")),
        *(("auto", use, 5) for use in ("", "NaN", "ALL", "bus;sov", "auto;hovercraft", "cw")),
        ("cwb", "wb", 8),
        ("cMT", "Tb", 8),
        ("c", "tram", 8),
        ("auto", "auto;bicycle", 5),
        ("auto", "bicycle", 8),
    ],
)
@pytest.mark.parametrize("column", ["allowed_uses", "modes"])
def test_only_roads_that_admit_cars_are_used(first, second, column, expected):
    links = pd.read_csv(io.StringIO(two_roads(first, second, column)), keep_default_na=False)
    game = networks.from_tables(links, {(1, 2): 1}, b=0, power=1)
    assert times(game) == ([8, 5] if expected == 5 else [8])


@pytest.mark.parametrize("first", ["auto", "c"])
def test_a_use_that_nobody_defines_is_refused(folder, first):
    with pytest.raises(ValueError, match=r"line 3: Allowed Uses is 'hovercraft'.*car_uses="):
        folder(link=two_roads(first, "hovercraft", "Allowed Uses"))
    assert cost(folder({"car_uses": []})) == 8
    assert cost(folder({"car_uses": "Hovercraft"})) == 5
    assert cost(folder(use_definition="use,pce\nhovercraft,3")) == 8


@pytest.mark.parametrize(
    ("first", "second"),
    [("voiture", "camion"), ("cw", "scoter"), ("auto", "no auto"), ("car", "not car")],
)
def test_unknown_words_are_not_taken_apart(folder, first, second):
    with pytest.raises(ValueError, match=r"modes is '.*car_uses="):
        folder(link=two_roads(first, second, "modes"))
    assert cost(folder({"car_uses": [first]})) == 8


def test_other_letters_need_a_definition_or_aequilibraes_headings(folder):
    link = two_roads("c", "cx", "modes")
    with pytest.raises(ValueError, match="modes is 'cx'"):
        folder(link=link)
    assert cost(folder(link=link.replace("from_node_id,to_node_id", "a_node,b_node"))) == 5
    assert cost(folder(link=link, use_definition="use,mode_id\nhovercraft,x")) == 5


@pytest.mark.parametrize(("use", "expected"), [("slow", 8), ("motor", 5), ("auto", 8), ("loop", 8)])
def test_groups_of_uses_come_from_their_file(folder, use, expected):
    groups = 'use_group,uses\nslow,"walk, bike"\nmotor,"bus,private"\nprivate,sov\nauto,truck\n'
    groups += 'loop,"slow, bus"\nbus,"bus, tram"'
    assert cost(folder(link=two_roads("all", use), use_group=groups)) == expected


@pytest.mark.parametrize(
    ("columns", "cells", "capacity"),
    [
        ("osm_way_id,facility_type,notes", "7,primary,", 3600),
        ("osm_way_id,link_type_name,from_biway", "7,primary,1", 7200),
        ("facility_type,allowed_uses", "primary,ct", 3600),
        ("facility_type,allowed_uses", "primary,auto", 7200),
    ],
)
def test_each_tool_has_its_own_capacity(folder, columns, cells, capacity):
    link = f"{GMNS}lanes,time,{columns}\n1,1,2,3600,2,1,{cells}"
    assert folder(link=link).link_table()["capacity"].tolist() == [capacity]
    for per_lane, stated in ((True, 7200), (False, 3600)):
        assert folder({"capacity_per_lane": per_lane}).link_table()["capacity"].tolist() == [stated]


def test_a_capacity_of_an_unknown_version_of_osm2gmns_is_refused(folder):
    link = GMNS + "time,osm_way_id,lanes\n1,1,2,3600,1,7,{}"
    assert folder(link=link.format(1)).link_table()["capacity"].tolist() == [3600]
    with pytest.raises(ValueError, match="capacity_per_lane=True or False"):
        folder(link=link.format(2))


def test_aequilibraes_export_lists_the_way_back_of_a_two_way_link(folder):
    link = GMNS + "time,directed,allowed_uses\n1,1,2,10,3,0,c\n2,2,3,30,5,0,c\n1,2,1,20,4,1,c"
    table = folder(link=link).link_table()[["init_node", "term_node", "capacity"]]
    assert table.to_numpy().tolist() == [[1, 2, 10], [2, 3, 30], [3, 2, 30], [2, 1, 20]]


@pytest.mark.parametrize("unit", ["mph", "miles per hour", "mi/h"])
def test_a_raw_speed_shows_miles_per_hour(folder, unit):
    rows = [(30, f"30 {unit}"), (48.28032, "30 mph"), (48.28032, "48.28032")]
    link = OSM_1 + ",free_speed_raw\n"
    link += "".join(f"1,7,1,2,primary,1609.344,{speed},1,9,{raw}\n" for speed, raw in rows)
    assert times(folder(link=link)) == pytest.approx([2, 2, 2])
    with pytest.raises(ValueError, match=r"free_speed_raw shows .* pass speed_unit="):
        folder(link=link + "1,7,1,2,primary,1609.344,60,1,9,")
    assert times(folder({"speed_unit": "mph"})) == pytest.approx([2, 2, 2, 1])


@pytest.mark.parametrize(
    ("config", "row", "options", "minutes"),
    [
        ("mile,mph", "2640,30", {"length_unit": "ft"}, 1),
        (None, "80,50", {"length_unit": "m", "speed_unit": "km/h"}, 0.096),
        (None, "80,50", {"length_unit": "km", "speed_unit": "km/h"}, 96),
    ],
)
def test_a_median_link_of_over_an_hour_needs_stated_units(folder, config, row, options, minutes):
    files = {"config": f"long_length,speed\n{config}"} if config else {}
    with pytest.raises(ValueError, match=r"(88|1\.6) hours.*length_unit=.*speed_unit="):
        folder(link=f"{GMNS}length,free_speed\n1,1,2,1,{row}", **files)
    assert times(folder(options)) == pytest.approx([minutes])


def test_length_and_speed_match_up_to_an_hour(folder):
    assert times(folder(link=GMNS + "length,free_speed\n1,1,2,1,50,50")) == [60]


@pytest.mark.parametrize(
    ("unit", "minutes"),
    [("miles per hour", 2), ("MPH", 2), ("Kilometers per hour", 3.218688), ("m/s", 0.89408)],
)
def test_speeds_may_be_spelt_out(folder, unit, minutes):
    link, config = GMNS + "length,free_speed\n1,1,2,1,1,30", f"long_length,speed\nmiles,{unit}"
    assert times(folder(link=link, config=config)) == pytest.approx([minutes])


def test_times_in_different_units_become_minutes(folder):
    links = "from,to,capacity,free_flow_time ({}),length (km),free_speed (km/h)\n1,2,1,60,,\n"
    assert times(folder(links=links.format("s"))) == [60]
    assert times(folder(links=links.format("s") + "2,1,1,,1,60")) == pytest.approx([1, 1])
    with pytest.raises(ValueError, match=r"unit of free_flow_time \(ticks\) is 'ticks'"):
        folder(links=links.format("ticks") + "2,1,1,,1,60")
    sides = "a_node,b_node,direction,capacity,time_ab (s),time_ba (h)\n1,2,0,1,30,0.5"
    assert times(folder(links=sides)) == pytest.approx([0.5, 30])


@pytest.mark.parametrize("column", ["vdf_toll", "VDF_toll1", "VDF_tollauto1"])
def test_vdf_toll_is_a_toll(folder, column):
    link = f"{GMNS}time,{column}\n1,1,2,1,5,4\n2,1,2,1,8,"
    assert cost(folder(link=link, demand="o,d,trips,vot\n1,2,1,0.5")) == 8
    assert cost(folder({"toll_weight": 2})) == 8
    with pytest.raises(ValueError, match=f"toll has no effect .column {column}.*toll_weight="):
        folder()
    assert cost(folder({"toll_weight": 0})) == 5


def test_headings_may_be_cut_to_ten_letters(folder):
    link = "link_id,from_node_,to_node_id,lanes,capacity,free_flow_,link_type,link_type_,allowed_us"
    game = folder(link=link + "\n1,1,2,2,10,8,1,road,auto\n2,1,2,0,0,1,2,path,walk")
    assert game.link_table()[["capacity", "free_flow_cost"]].to_numpy().tolist() == [[20, 8]]


@pytest.mark.parametrize(
    ("column", "values"),
    [("PCE", (1, 2.5)), ("departure_time", ("07:00",) * 2), ("time_period", ("AM", "PM"))],
)
def test_trips_that_differ_in_kind_are_refused_unless_that_is_ignored(folder, column, values):
    demand = "o,d,trips,{}\n1,2,3,{}\n2,1,5,{}".format(column, *values)
    with pytest.raises(ValueError, match=rf"cannot use {column}.*ignore_columns=\['{column}'\]"):
        folder(links=ROAD, demand=demand)
    for ignored in ([column], column.lower(), f"[other,{column}]"):
        game = folder({"ignore_columns": ignored}, demand=demand)
        assert trips(game) == {(1, 2): 3, (2, 1): 5}
        assert f"demand.csv: used o, d, trips; left {column}" in game.summary


def test_a_pce_of_1_changes_nothing(folder):
    assert trips(folder(links=ROAD, demand="o,d,trips,pce,mode\n1,2,3,1.0,auto")) == {(1, 2): 3}


@pytest.fixture
def omx(tmp_path):
    h5py = pytest.importorskip("h5py")
    links = pd.DataFrame({"from": [1, 2, 3], "to": [2, 3, 1], "capacity": 1, "time": 1})

    def game(lookups, missing=0, dtype="f8", **options):
        with h5py.File(path := tmp_path / "demand.omx", "w") as file:
            file["data/cars"] = np.array([[0, 3, missing], [0, 0, 5], [0, 0, 0]], dtype)
            file["data/cars"].attrs["NA"] = missing
            for name, labels in lookups.items():
                file[f"lookup/{name}"] = labels
        return networks.from_tables(links, path, b=0, power=1, **options)

    return game


def test_an_omx_lookup_need_not_label_zones(omx):
    by_position, by_label = {(1, 2): 3, (2, 3): 5}, {(3, 1): 3, (1, 2): 5}
    assert trips(omx({"district": [1, 1, 2]})) == by_position
    assert trips(omx({"district": [1, 1, 2], "taz": [3, 1, 2]})) == by_label
    for name in ("rank", "zone_type", "zone_population"):
        with pytest.raises(ValueError, match=f"found {name}; name it with lookup="):
            omx({name: [3, 1, 2]})
    for name in ("zone_number", "main_index", "NO", "ZoneID"):
        assert trips(omx({name: [3, 1, 2], "zone_type": [1, 1, 2]})) == by_label
    assert trips(omx({"rank": [3, 1, 2]}, lookup="rank")) == by_label
    assert trips(omx({"rank": [3, 1, 2]}, lookup=False)) == by_position
    for lookups, options in (({"taz": [1, 1, 2]}, {}), ({"a": [1, 1, 2]}, {"lookup": "a"})):
        with pytest.raises(ValueError, match="2 different zones"):
            omx(lookups, **options)


@pytest.mark.parametrize(("missing", "dtype"), [(9999, "i4"), (-1, "f8"), (9999.9, "f4")])
def test_an_omx_missing_value_is_no_trip(omx, missing, dtype):
    assert trips(omx({}, missing, dtype)) == {(1, 2): 3, (2, 3): 5}


@pytest.mark.parametrize(
    "corner", ["destination/origin", "To \\ From", "d/o", "Destinations/Origins", "dst/src"]
)
def test_a_matrix_may_have_destinations_as_rows(folder, corner):
    assert trips(folder(links=ROAD, demand=f"{corner},1,2\n1,0,5\n2,3,0")) == {(1, 2): 3, (2, 1): 5}


def test_a_pivoted_frame_may_have_destinations_as_rows(folder):
    pairs = pd.DataFrame({"origin": [1, 2], "destination": [2, 1], "trips": [3, 5]})
    matrix = pairs.pivot(index="destination", columns="origin", values="trips")
    for demand in (matrix, matrix.rename_axis(index=None)):
        game = networks.from_tables(pd.read_csv(io.StringIO(ROAD)), demand, b=0, power=1)
        assert trips(game) == {(1, 2): 3, (2, 1): 5}
    for corner in ("destination by origin", "Ziel/Quelle", "to/dest"):
        with pytest.raises(ValueError, match="write origin/destination in that cell"):
            folder(links=ROAD, demand=f"{corner},1,2\n1,0,5\n2,3,0")
    assert trips(folder(demand="taz/taz,1,2\n1,0,5\n2,3,0")) == {(1, 2): 5, (2, 1): 3}


def test_a_node_file_beside_plain_links_maps_the_zones(folder):
    matrix = ",1,2\n1,0,3\n2,0,0"
    assert trips(folder(links=ROAD, demand=matrix, nodes="1,0.5,0.5\n2,1,1")) == {(1, 2): 3}
    assert trips(folder(demand=matrix, nodes="node_id,zone_id\n1,2\n2,1")) == {(2, 1): 3}


def test_aequilibraes_database_is_read(town):
    path = town.folder / "project_database.sqlite"
    links = pd.read_csv(io.StringIO(SHORTCUT.format("travel_time_ab"))).assign(geometry=b"\0\1")
    links = links.rename(columns={"from_node_id": "a_node", "to_node_id": "b_node"})
    with contextlib.closing(sqlite3.connect(path)) as database:
        links.assign(direction=1, modes="ct").to_sql("links", database)
        pd.DataFrame({"node_id": [3, 4], "is_centroid": [1, 0]}).to_sql("nodes", database)
    town.write("demand.csv", TRIP)
    for source in (path, town.folder):
        assert cost(networks.from_spec(str(source), b=0, power=1)) == 12
    with pytest.raises(ValueError, match=r"not UTF-8 text.*database"):
        networks.from_tables(town.write("project.db", path.read_bytes()))
    path.write_text("no database")
    with pytest.raises(ValueError, match="expected a database of AequilibraE"):
        networks.from_tables(path)


def test_pairs_without_a_path_may_be_dropped(folder):
    links, demand = "from,to,capacity,time\n1,2,1,1", "o,d,trips\n1,2,3\n2,1,1.5\n1,9,4"
    with pytest.raises(ValueError, match=r"line 3: no path from 2 to 1.*drop_unreachable=True"):
        folder(links=links, demand=demand)
    with pytest.warns(UserWarning, match=r"dropped 5\.5 of 8\.5 trips, of 2 pair"):
        game = folder({"drop_unreachable": True}, demand=demand)
    assert trips(game) == {(1, 2): 3}
    assert "Dropped: 5.5 of 8.5 trips" in game.summary
    with pytest.raises(ValueError, match="no path from 2 to 1"):
        folder({"drop_unreachable": True}, demand="o,d,trips\n2,1,1")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"links": "From,To,Cap (veh/h),FFTT\n1,2,0,1"}, r"Cap \(veh/h\) is '0'"),
        ({"links": "From,To,Cap,FFTT\n1,,1,1"}, "To is empty"),
        ({"links": GMNS + "lanes,VDF_fftt1\n1,1,2,,2,1"}, "capacity is empty"),
        ({"links": GMNS + "lanes,VDF_fftt1\n1,1,2,1,2,x"}, "VDF_fftt1 is 'x'"),
        ({"links": "from,to,cap,time,Alpha\n1,2,1,1,1"}, "has a column Alpha"),
        ({"links": ROAD, "demand": "o,d,Volume\n1,2,-1"}, "Volume is '-1'"),
    ],
)
def test_a_refusal_names_a_column_as_the_file_spells_it(folder, files, message):
    with pytest.raises(ValueError, match=message):
        folder(**files)


def test_a_tntp_refusal_names_a_column_as_its_header_spells_it(town):
    with pytest.raises(ValueError, match="Free Flow Time is '-1'"):
        town.tntp(town.net.replace("free_flow_time", "Free Flow Time").replace("4.25", "-1"))


@pytest.mark.parametrize("name", ["link_tod", "movement"])
def test_files_that_would_change_the_game_give_a_warning(folder, name):
    with pytest.warns(UserWarning, match=f"{name}.csv is not read"):
        game = folder(link=GMNS + "time\n1,1,2,1,1", **{name: "link_id,lanes\n1,0"})
    assert f"{name}.csv: left" in game.summary


def test_a_tntp_toll_without_effect_gives_a_warning(town):
    with pytest.warns(UserWarning, match="toll has no effect") as seen:
        game = town.tntp(toll_weight=None)
    assert seen[0].filename.endswith("conftest.py")
    assert times(game)[1] == 4.25


def test_a_name_like_a_formula_is_written_as_text(folder, tmp_path):
    game = folder(links="from,to,capacity,time\n=1+1,-2,1,1", demand="o,d,trips\n=1+1,-2,1")
    game.write_flows(tmp_path / "flow.tntp", [0])
    assert (tmp_path / "flow.tntp").read_text().splitlines()[1].split("\t")[:2] == ["'=1+1", "-2"]


def test_the_summary_says_how_the_files_were_read(folder):
    link = GMNS + "lanes,length,free_speed,allowed_uses,grade\n"
    link += "1,1,2,9,2,1,30,auto,0\n2,1,2,0,0,1,3,walk,0"
    node = "node_id,zone_id,node_type,z_coord\n1,1,centroid,0\n2,2,,0"
    game = folder(link=link, node=node, config="long_length,speed,crs\nmi,mph,1", demand=ZONE_TRIP)
    assert game.with_tolls().summary == game.summary
    assert game.summary.splitlines() == [
        "Format: GMNS",
        "link.csv: used link_id, from_node_id, to_node_id, capacity, lanes, length, free_speed, "
        "allowed_uses; left grade",
        "config.csv: used long_length, speed; left crs",
        "Dropped: 1 row(s) of links closed to cars.",
        "Capacities are per lane, and were multiplied by the lanes.",
        "Units: length in mi and free_speed in mph.",
        "Times are in minutes.",
        "demand.csv: used o_zone_id, d_zone_id, volume",
        "node.csv: used node_id, zone_id, node_type; left z_coord",
        "Trips run between 2 zones, on 1 one-way links.",
        "No route passes through 1 centroid(s).",
    ]


def test_a_tntp_network_has_a_summary_too(town):
    summary = town.tntp().summary
    assert "free_flow_time, b, power; left length, speed, toll, link_type" in summary
    assert "No route passes through 3 centroid(s)." in summary


@pytest.mark.slow
def test_the_command_line_and_the_report_show_the_summary_as_text(town, tmp_path, capsys):
    town.write("links.csv", "from,to,capacity,time,b,power,<em>[red]\n1,2,1,1,1,1,x")
    town.write("demand.csv", TRIP)
    options = ["--game", str(town.folder), "--learner", "jsfp", "--rounds", "5"]
    assert main(["run", *options]) == 0
    assert "left <em>[red]" in capsys.readouterr().out
    assert main(["compare", *options, "--seeds", "2", "--out", str(tmp_path / "out")]) == 0
    assert "left &lt;em&gt;[red]" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
