"""The tables of GMNS, Path4GMNS and AequilibraE, matrices and GraphML, against costs by hand."""

import io

import networkx
import numpy as np
import pandas as pd
import pytest

from mce_envs import networks

FREE = {"b": 0, "power": 1}
ROAD = "from,to,capacity,time\n1,2,1,1\n2,1,1,2\n"


@pytest.fixture
def folder(town):
    """Write CSV files by their names, and return the game of their folder."""

    def game(options=FREE, **files):
        for name, text in files.items():
            town.write(f"{name}.csv", text)
        return networks.from_spec(str(town.folder), **options)

    return game


def costs(game):
    return (-game.payoffs([0] * game.n_players)).tolist()


def frame(text):
    return pd.read_csv(io.StringIO(text))


def trips(game):
    return game.player_table().groupby(["origin", "destination"]).size().to_dict()


@pytest.mark.parametrize(
    ("column", "first", "others", "cost"),
    [
        ("direction", 0, 1, 1),
        ("direction", -1, 1, 1),
        ("direction", 1, 1, 10),
        ("directed", "FALSE", "TRUE", 1),
        ("directed", 0, "", 1),
        ("directed", "true", "true", 10),
        ("dir_flag", 0, 1, 10),
        ("direction", "NB", "south", 10),
    ],
)
def test_a_link_runs_the_way_that_its_table_says(folder, column, first, others, cost):
    links = f"a_node,b_node,capacity,time,{column}\n1,2,1,1,{first}\n"
    links += f"2,3,1,5,{others}\n3,1,1,5,{others}\n"
    assert costs(folder(links=links, demand="o,d,trips\n2,1,1")) == [cost]
    assert costs(networks.from_tables(frame(links), {(2, 1): 1}, **FREE)) == [cost]


AEQUILIBRAE = """\
link_id,a_node,b_node,direction,modes,lanes_ab,travel_time_ab,travel_time_ba,capacity_ab,capacity_ba
1,1,2,0,cw,2,3,4,10,20
2,2,3,-1,c,2,,5,,30
3,1,2,1,w,,1,,,
"""


def test_aequilibrae_has_values_per_direction_and_links_closed_to_cars(folder):
    table = folder(links=AEQUILIBRAE, demand="o,d,trips\n3,1,1").link_table()
    assert table.to_numpy().tolist() == [[1, 1, 2, 10, 3], [1, 2, 1, 20, 4], [2, 3, 2, 30, 5]]


def test_an_empty_standard_column_gives_way_to_a_filled_one():
    links = frame("a_node,b_node,direction,capacity,travel_time_ab,travel_time_ba,fft\n1,2,0,1,,,7")
    assert costs(networks.from_tables(links, {(2, 1): 1}, **FREE)) == [7]


GMNS = "link_id,from_node_id,to_node_id,lanes,capacity,free_flow_time,b,power\nx,1,2,2,10,10,0.15,4"


@pytest.mark.parametrize(
    ("links", "cost"),
    [
        (GMNS, 11.5),
        (GMNS.replace(",2,10,", ",,10,"), 34),
        (GMNS.replace("link_id", "name"), 34),
        (GMNS.replace("link_id", "name").replace("capacity", "Capacity (veh/h/lane)"), 11.5),
        (GMNS.replace("from_node_id", "from"), 34),
    ],
)
def test_capacity_is_per_lane_in_gmns_only(links, cost):
    assert costs(networks.from_tables(frame(links), {(1, 2): 20}))[0] == pytest.approx(cost)


def test_capacity_is_per_lane_in_a_gmns_folder(folder):
    files = {"node": "node_id,x_coord,y_coord\n1,0,0\n2,5,5"}
    game = folder({}, link=GMNS.replace("link_id", "name"), demand="o,d,trips\n1,2,20", **files)
    assert costs(game)[0] == pytest.approx(11.5)
    assert game.plot([0] * 20).axes[0].texts[1].get_position() == (5, 5)


def test_path4gmns_columns_come_first_cell_by_cell():
    links = frame(
        "link_id,from_node_id,to_node_id,length,free_speed,lanes,capacity,allowed_uses,"
        "VDF_fftt1,VDF_cap1,VDF_alpha1,VDF_beta1,VDF_fftt2\n"
        "1,1,2,5,30,2,10,all,3,5,1,2,99\n2,2,3,5,30,2,10,auto;walk,,,,,99\n3,1,3,1,5,0,0,walk;bike"
    )
    table = networks.from_tables(links, {(1, 3): 20}, b=0.15, power=4).link_table([0] * 20)
    assert table["cost"].tolist() == pytest.approx([3 * (1 + 4**2), 11.5])


@pytest.mark.parametrize(
    ("units", "minutes"), [("mile,mph", 10), ("m,kph", 0.01), ("mi,km/h", 16.09344)]
)
def test_length_and_speed_have_the_units_of_the_config(folder, units, minutes):
    link = "link_id,from_node_id,to_node_id,length,free_speed,capacity\n1,1,2,5,30,9"
    config = f"dataset_name,short_length,long_length,speed\ntown,ft,{units}"
    game = folder(link=link, config=config, demand="o,d,trips\n1,2,1")
    assert costs(game) == pytest.approx([minutes])


def test_a_speed_in_a_heading_is_no_time():
    links = frame("from,to,capacity,length (m),free flow (km/h)\n1,2,1,5000,30")
    assert costs(networks.from_tables(links, {(1, 2): 1}, **FREE)) == pytest.approx([10])


CHAIN = "link_id,from_node_id,to_node_id,capacity,time\n1,1,2,1,1\n2,2,3,1,2\n3,3,4,1,4\n"
ZONE_TRIPS = "o_zone_id,d_zone_id,volume\n1,2,1\n"


@pytest.mark.parametrize(
    ("zones", "demand", "cost"),
    [
        (("1", "", "2", "0"), ZONE_TRIPS, 3),
        (("1", "", "2", "0"), ",1,2\n1,0,1\n2,0,0", 3),
        (("1", "", "2", "0"), "origin,destination,trips\n1,2,1", 1),
        (("1", "1", "2", "2"), ZONE_TRIPS, 2),
        (("1", "7", "7", "2"), ZONE_TRIPS, 7),  # through zone 7, and not over its centroid
    ],
)
def test_trips_between_zones_use_any_of_their_nodes(folder, zones, demand, cost):
    rows = "".join(f"{node},{zone},{node},0\n" for node, zone in enumerate(zones, 1))
    game = folder(link=CHAIN, node="node_id,zone_id,x_coord,y_coord\n" + rows, demand=demand)
    assert costs(game) == [cost]
    assert np.isfinite(game.plot([0]).axes[0].collections[0].get_segments()).all()


def test_data_frames_take_their_zones_from_nodes():
    nodes = frame("node_id,zone_id\n1,1\n2,\n3,2")
    assert costs(networks.from_tables(frame(CHAIN), frame(ZONE_TRIPS), nodes=nodes, **FREE)) == [3]
    with pytest.raises(ValueError, match="nodes= has no effect"):
        networks.from_tables(frame(CHAIN), {(1, 2): 1}, nodes=nodes, **FREE)


def test_leading_zeros_keep_numbered_nodes_apart(folder):
    links = "from,to,capacity,time\n5,01,1,1\n1,6,1,1\n5,6,1,9\n"
    game = folder(FREE | {"first_thru_node": 1}, links=links, demand="o,d,trips\n5,6,1")
    assert costs(game) == [9]


def test_leading_zeros_keep_nodes_apart(folder):
    links = "from,to,capacity,time\na,01,1,1\n1,b,1,1\na,b,1,9\nb,002,1,1\n"
    assert costs(folder(links=links, demand="o,d,trips\na,b,1\na,01,1\nb,2,1")) == [9, 1, 1]


def test_a_mapping_finds_the_nodes_of_a_frame_of_strings():
    game = networks.from_tables(frame(ROAD).astype(str), {("1", "2"): 1}, zones=["2"], **FREE)
    assert costs(game) == [1]


@pytest.mark.parametrize(
    ("links", "demand", "players"),
    [
        ("from\tto\tcapacity\ttime\n1\t2\t1.400\t5,5", "o\td\ttrips\n1\t2\t1.500", 1500),
        ("from\tto\tcapacity\ttime\n1\t2\t1.400\t5.5", "o\td\ttrips\n1\t2\t3.000", 3),
        ("from,to,capacity,time\n1,2,1400,5.5", 'o,d,trips\n1,2,"1,500"', 1500),
        ("from;to;capacity;time\n1;2;1400;5,5", "o;d;trips\n1;2;3,000", 3),
        ("from;to;capacity;time\n1;2;1400;5,5", "o,d,trips\n1,2,2.75", 3),
    ],
)
def test_files_read_together_share_their_decimal_mark(folder, links, demand, players):
    assert folder(links=links, demand=demand).n_players == players


def test_the_demand_may_show_the_decimal_mark_of_the_links(folder):
    game = folder(links="from\tto\tcapacity\ttime\n1\t2\t1.400\t5", demand="o\td\ttrips\n1\t2\t5,5")
    assert game.link_table()["capacity"].tolist() == [1400]


MATRICES = [
    ",1,2\n1,0,3\n2,5,0\n",
    "origin,2,1\n1,3,\n2,-,5\n",
    "Trips, 1 and 2\n\nfrom/to;1;2;\n1;0;3,0;\n2;5;0;\n",
    '"1","2"\n"1",0,3\n"2",5,0\n',
    '"zone, by id",1,2\n1,0,"3,0"\n2,5,0\n',
    "   1  2\n1  0  3\n2  5  0\n",
    "orig_taz,dest_taz,total\n1,2,3\n2,1,5\n",
]


@pytest.mark.parametrize("demand", MATRICES)
def test_demand_may_be_a_square_matrix(folder, demand):
    assert trips(folder(links=ROAD, demand=demand)) == {(1, 2): 3, (2, 1): 5}


def test_a_data_frame_may_be_a_square_matrix():
    pivoted = frame(MATRICES[-1]).pivot(index="orig_taz", columns="dest_taz", values="total")
    for demand in (frame(MATRICES[0]), frame(MATRICES[1]).set_index("origin"), pivoted):
        assert trips(networks.from_tables(frame(ROAD), demand, **FREE)) == {(1, 2): 3, (2, 1): 5}


def test_demand_may_be_an_omx_file(folder, town):
    h5py = pytest.importorskip("h5py")

    def add(name, values):
        with h5py.File(town.folder / "demand.omx", "a") as file:
            file[name] = values

    add("data/cars", [[0, 3], [5, np.nan]])
    assert trips(folder(links=ROAD)) == {(1, 2): 3, (2, 1): 5}
    add("lookup/taz", [2, 1])
    assert trips(folder()) == {(2, 1): 3, (1, 2): 5}
    add("data/vans", [[0, 1], [0, 0]])
    with pytest.raises(ValueError, match="expected one matrix, found cars, vans; name it"):
        folder()
    add("lookup/name", [b"1", b"2"])
    assert trips(folder(FREE | {"matrix": "vans", "lookup": "name"})) == {(1, 2): 1}
    town.write("demand.omx", "text")
    with pytest.raises(ValueError, match="not a readable OMX file"):
        folder()


def test_a_graphml_default_holds_for_edges_without_the_key(town):
    graph = networkx.DiGraph([("a", "b", {"time": 1, "capacity": 1}), ("b", "c", {"capacity": 1})])
    graph.graph["edge_default"] = {"time": 4}
    networkx.write_graphml(graph, path := town.folder / "town.graphml")
    assert "<default>4</default>" in path.read_text()
    town.write("demand.csv", "o,d,trips\na,c,1")
    assert costs(networks.from_spec(str(path), **FREE)) == [5]


LIST = "o,d,trips\n1,2,1"
REFUSED = [
    ({"links": CHAIN + "Total,6,9,3,7"}, "line 5: a row of totals is no link"),
    ({"links": AEQUILIBRAE.replace(",0,cw", ",2,cw")}, "line 2: direction is '2', expected one of"),
    ({"links": AEQUILIBRAE.replace("direction", "way")}, "missing column direction"),
    ({"links": AEQUILIBRAE.replace(",20", ",")}, "line 2, backwards: capacity_ba is empty"),
    ({"links": ROAD.replace("time", "free flow (km/h)")}, "missing column length, which a speed"),
    ({"links": "from,to,cap,length,free flow (km/h)\n1,2,1,5,30"}, "unit of length is missing"),
    ({"links": ROAD.replace("capacity", "capacity (per lane)")}, "missing column lanes"),
    ({"links": ROAD + "2,Bridge,1,1\nbridge,1,1,1"}, "line 5: the nodes 'Bridge' and 'bridge'"),
    ({"links": ROAD + "2,a b,1,1\na\xa0b,1,1,1"}, "line 5: .* are spelt almost alike"),
    ({"links": CHAIN, "demand": ZONE_TRIPS}, "names zones, but no zone_id says which nodes"),
    ({"links": CHAIN, "node": "node_id,zone_id\n1,1", "demand": ZONE_TRIPS}, "a node of zone 2"),
    ({"demand": "o,d,demand,Trips (trucks)\n1,2,9,1"}, r"'demand' and 'Trips \(trucks\)' each"),
    ({"demand": 'o,d,trips\n1,2,"1,500"'}, "line 2: trips is '1,500'.* not ambiguous"),
    ({"links": ROAD.replace(",", ";"), "demand": LIST + ".500"}, "'1.500'.* not ambiguous"),
    ({"demand": "a,b,c\n1,2,3"}, "missing column origin, destination, trips.* found 'a', 'b'"),
    ({"demand": "1,2,3\n2,1,5\n3,1,7"}, "no header"),
    ({"demand": ",1,2\n1,0,3\n"}, "'2' labels only a row or only a column"),
    ({"demand": ",1,2\n1,0,3\n2,x,0"}, "line 3: trips is 'x'"),
    ({"demand": "destination,1,2\n1,0,3\n2,5,0"}, "the rows of a matrix are origins"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED)
def test_what_could_mean_two_things_is_refused(folder, files, message):
    with pytest.raises(ValueError, match=message):
        folder(**{"links": ROAD, "demand": LIST} | files)


def test_from_tables_finds_the_files_of_a_folder(town):
    town.write("link.csv", ROAD)
    town.write("demand.csv", "o,d,trips\n2,1,1")
    for links in (town.folder, str(town.folder / "link.csv")):
        assert costs(networks.from_tables(links, **FREE)) == [2]
    assert costs(networks.from_tables(town.folder, {(1, 2): 1}, **FREE)) == [1]
    with pytest.raises(TypeError, match="needs a demand"):
        networks.from_tables(frame(ROAD), **FREE)
    with pytest.raises(ValueError, match="for your files, call from_spec"):
        networks.load(str(town.folder))


def test_metres_are_not_taken_for_kilometres(folder):
    links = "link_id,{},from_node_id,to_node_id,length,free_speed,capacity\n1,77,1,2,{},30,1"
    demand = "o,d,trips\n1,2,1"
    assert costs(folder(link=links.format("osm_way_id", 500), demand=demand)) == pytest.approx([1])
    with pytest.raises(ValueError, match=r"only 0\.5; was it converted.*length_unit="):
        folder(link=links.format("osm_way_id", 0.5))
    for unit, minutes in (("km", 1), ("m", 0.001)):
        assert costs(folder(FREE | {"length_unit": unit})) == pytest.approx([minutes])
    with pytest.raises(ValueError, match=r"take 16\.7 hours; are the lengths in metres"):
        folder(link=links.format("notes", 500))
    stated = folder(FREE | {"length_unit": "km"}, link=links.format("osm_way_id", 500))
    assert costs(stated) == pytest.approx([1000])
