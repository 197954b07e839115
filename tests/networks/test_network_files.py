"""Files as people save them give the clean file's game; broken ones name their line."""

import contextlib
import csv
import random
import re
import warnings

import networkx
import numpy as np
import pandas as pd
import pytest

from mce_envs import networks
from mce_envs.checks import MAX_PLAYERS


def decimal_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


def replace(old, new):
    def edit(text):
        assert old in text
        return text.replace(old, new)

    return edit


def without_column(text, index, separator):
    rows = [line.split(separator) for line in text.split("\n")]
    return "\n".join(separator.join(row[:index] + row[index + 1 :]) for row in rows)


ANY_FORMAT = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "lower case": str.lower,
    "upper case": str.upper,
    "title": lambda text: "Town model, 2020; from the survey\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n \n"),
    "no last line end": str.rstrip,
}
TNTP = ANY_FORMAT | {
    "no semicolons": lambda text: text.replace(";", ""),
    "glued semicolons": lambda text: text.replace("\t;", ";"),
    "spaces": lambda text: text.replace("\t", "  "),
    "semicolons between cells": lambda text: text.replace("\t", ";"),
    "commas between cells": lambda text: text.replace("\t", ",").replace("\n", ",,\n"),
    "decimal commas": decimal_commas,
    "text after the metadata": lambda text: text.replace("METADATA>", "METADATA> Init node Term"),
    "no header": lambda text: re.sub("~.*", "", text),
    "short header": lambda text: text.replace("\tspeed\ttoll\tlink_type", ""),
    "header in words": lambda text: re.sub("~.*", "~ Init node Term node Capacity Length", text),
    **{
        f"header between spaces: {names}": lambda text, names=names: re.sub(
            "~.*", f"~ {names}", text
        )
        for names in (
            "Tail Head Capacity Length Free Flow Time B Power ;",
            "Init node Term node Capacity Length Free Flow Time B Power Speed limit Toll Type ;",
            "from to capacity (veh/h) length fftt b power speed limit toll type",
        )
    },
    "end-of-file mark": lambda text: text + "\x1a",
    "header with units": lambda text: text.replace("free_flow_time", "Free Flow Time (min)"),
    "three-digit exponents": lambda text: re.sub(r"\b12\.0", "1.2e+001", text).replace(
        "1000", "1.0E+003"
    ),
    "Latin-1 comment": lambda text: ("~ Stra\xdfe, caf\xe9\n" + text).encode("latin-1"),
    "trailing comments": lambda text: text.replace(";\n", "; ~ checked\n"),
    "no counts": lambda text: re.sub("<(NUMBER|TOTAL|END).*", "", text),
}
CSV = ANY_FORMAT | {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "space after commas": lambda text: text.replace(",", ", "),
    "decimal commas": lambda text: decimal_commas(text.replace(",", ";")),
    "quoted decimal commas": lambda text: decimal_commas(re.sub(r"[^,\n]+", r'"\g<0>"', text)),
    "thousands commas": lambda text: text.replace("1000", '"1,000"'),
    "thousands points": lambda text: decimal_commas(text.replace(",", ";")).replace(
        "1000", "1.000"
    ),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "bare separators": lambda text: text.replace("\n", ",\n") + ",,,\n",
    "nodes as 1.0": lambda text: re.sub(r"(?m)^(\d+),", r"\1.0,", text),
    "other names": lambda text: (
        text.replace("init_node,term_node", "From,To")
        .replace("free_flow_time,b,power", "Free flow time (min),Alpha,Beta")
        .replace("origin,destination,trips", "O,D,Demand")
    ),
    "reversed columns": lambda text: "\n".join(
        ",".join(line.split(",")[::-1]) for line in text.split("\n")
    ),
    "index column": lambda text: "," + text.strip().replace("\n", "\n7,"),
}


@pytest.mark.parametrize("name", TNTP)
def test_resaved_tntp_files_give_the_same_game(town, expected, name):
    assert town.describe(town.tntp(TNTP[name](town.net), TNTP[name](town.trips))) == expected


@pytest.mark.parametrize("name", CSV)
def test_resaved_csv_files_give_the_same_game(town, expected, name):
    assert town.describe(town.csv(CSV[name](town.links), CSV[name](town.demand))) == expected


@pytest.mark.filterwarnings("ignore:.*toll has no effect")
def test_data_frames_give_the_same_game(town, expected):
    links = pd.read_csv(town.write("links.csv", town.links)).astype(float)
    demand = pd.read_csv(town.write("demand.csv", town.demand), dtype=str)
    game = networks.from_tables(links, demand.set_index(["origin", "destination"]), zones=[1, 2, 3])
    assert town.describe(game) == expected


@pytest.mark.filterwarnings("ignore:.*toll has no effect")
def test_a_table_of_links_takes_a_tntp_trips_file(town, expected):
    links, trips = town.write("links.csv", town.links), town.write("trips.tntp", town.trips)
    assert town.describe(networks.from_tables(links, trips, first_thru_node=4)) == expected
    town.write("trips.tntp", town.trips.partition("Origin 3")[0])
    with pytest.raises(ValueError, match="ends after 10 trips"):
        networks.from_tables(links, trips)


@pytest.mark.filterwarnings("ignore:.*toll has no effect")
def test_a_graph_gives_the_game_of_its_edge_table(town):
    links = pd.read_csv(town.write("links.csv", town.links))
    graph = networkx.from_pandas_edgelist(
        links, "init_node", "term_node", True, networkx.MultiDiGraph
    )
    demand = {(1, 1): 1, (1, 2): 8.25, (1, 3): 0.75, (3, 2): 2}
    table = networks.from_tables(networkx.to_pandas_edgelist(graph), demand, zones=[1, 2, 3])
    game = networks.from_networkx(graph, demand, zones=[1, 2, 3])
    assert town.describe(game) == town.describe(table)


def test_an_undirected_edge_is_a_link_each_way():
    graph = networkx.Graph([((0, 0), (0, 1), {"capacity": 1, "free_flow_time": 2})])
    demand = {((0, 0), (0, 1)): 2, ((0, 1), (0, 0)): 1}
    game = networks.from_networkx(graph, demand, b=1, power=1)
    assert game.payoffs([0, 0, 0]).tolist() == [-6, -6, -4]
    assert game.player_table()["origin"].tolist() == [(0, 0), (0, 0), (0, 1)]


def test_a_tntp_header_may_reorder_the_columns(town, expected):
    swapped = re.sub(r"(?m)^(~?(?:\t[^\t]+){3})(\t[^\t]+)(\t[^\t]+)", r"\1\3\2", town.net)
    assert "free_flow_time\tlength" in swapped
    assert town.describe(town.tntp(swapped)) == expected


def test_a_ninth_column_is_not_always_a_toll(town, expected):
    net = town.net.replace("toll", "critical_speed")
    assert town.describe(town.tntp(net)) == expected
    with pytest.raises(ValueError, match="missing column toll"):
        town.tntp(net, toll_weight=0.1)


def test_a_header_that_ends_early_keeps_the_toll(town):
    short = town.tntp(TNTP["short header"](town.net), toll_weight=0.1)
    assert town.describe(short) == town.describe(town.tntp(toll_weight=0.1))
    with pytest.raises(ValueError, match="missing column toll"):
        town.tntp(town.net.replace("\tspeed", ""), toll_weight=0.1)


def test_a_weight_in_the_tags_is_not_ignored_silently(town):
    with pytest.warns(UserWarning, match="line 1: the toll factor 0.02 is not applied"):
        town.tntp("<TOLL FACTOR> 0.02\n" + town.net)


@pytest.mark.parametrize("total", ["1.20000e+006", "1200004", "1,200,004"])
def test_the_total_may_be_rounded(town, total):
    trips = f"<TOTAL OD FLOW> {total}\nOrigin 1\n2 : 1200004.25;"
    assert town.tntp(trips=trips, vehicles_per_player=100_000).n_players == 12


def test_a_total_that_is_slightly_off_is_a_warning(town):
    trips = "<TOTAL OD FLOW> 1200009.0\nOrigin 1\n2 : 1200004;"
    with pytest.warns(UserWarning, match="ends after 1,200,004 trips"):
        town.tntp(trips=trips, vehicles_per_player=100_000)


BROKEN = [
    ("net", lambda t: t[: t.index("\t3\t2\t1000")], "line 14: the file ends after 7 links"),
    ("net", lambda t: t[:-8], "line 16: 7 values where other rows have 10"),
    ("net", replace("\t4.25\t", "\t\t"), "line 9: 9 values where other rows have 10"),
    ("net", replace("\t2.5\t3", "\t0\t3"), "line 9: capacity is '0', expected a positive"),
    ("net", replace("4.25", "inf"), "line 9: free_flow_time is 'inf'"),
    ("net", replace("4.25", "-4.25"), "line 9: free_flow_time is '-4.25'"),
    ("net", replace("0.15\t4", "0.15\t400"), "line 9: the cost overflows"),
    ("net", replace("\t1\t10\t", "\tx\t10\t"), "line 8: init_node is 'x'"),
    ("net", replace("NODE> 4", "NODE> four"), "line 3: <FIRST THRU NODE> is 'four'"),
    ("net", lambda t: without_column(t, 3, "\t"), "line 7: missing column capacity"),
    ("net", lambda t: re.sub(r"(?m)^(\t\d+\t\d+)\t\S+", r"\1", t), "line 8: 9 values under 10"),
    ("net", lambda t: "", "line 1: no links"),
    ("net", lambda t: t.encode("utf-16"), "line 1: no links; expected UTF-8"),
    ("trips", lambda t: t[: t.index("Origin 3")], "line 6: the file ends after 10 trips"),
    ("trips", lambda t: t[:-6], "line 9: trips is empty"),
    ("trips", lambda t: t[:-8], "line 9: cannot read '2'"),
    ("trips", replace("8.25", "-8.25"), "line 6: trips is '-8.25'.* not negative"),
    ("trips", replace("Origin 1\n", ""), "line 5: trips come before the first 'Origin'"),
    ("trips", replace("Origin 1\n", "Orign 1"), "line 5: cannot read 'Orign 1"),
    ("trips", replace("1 : 0.0", "1 : 0.01"), "line 9: no path from 3 to 1"),
    ("trips", replace("3 : 0.75", "7 : 0.75"), "line 6: no path from 1 to 7: no link starts"),
    ("trips", replace("3 : 0.75", "2 : 0.75"), "line 6: the pair from 1 to 2 repeats line 6"),
    ("links", lambda t: without_column(t, 2, ","), "line 1: missing column capacity"),
    ("links", replace("length", "Capacity"), "line 1: the columns .* each mean capacity"),
    ("links", replace("4.25", "4,25"), "line 3: 9 cells under 8 column names"),
    ("links", replace("4.25", ""), "line 3: free_flow_time is empty"),
    ("links", replace("4.25", '"4,25"'), "line 3: free_flow_time is '4,25'"),
    ("links", lambda t: t[:-5], "line 10: 6 cells under 8 column names; is it cut off"),
    ("links", replace(",25\n", ',"25\n'), "line 3: a quote is never closed"),
    ("links", replace("10,30", "10,x"), "line 5: term_node is 'x', expected a node's number"),
    ("links", lambda t: "", "line 1: no header"),
    ("demand", replace("8.25", "-8"), "line 3: trips is '-8'"),
    ("demand", replace("8.25", "n/a"), "line 3: trips is 'n/a'"),
    ("demand", replace("3,1,0", "2,1,5"), "line 5: no path from 2 to 1"),
    ("demand", lambda t: t + "Total,,12\n", "line 7: destination is empty"),
    ("demand", lambda t: "o;d;trips\n1;2;1.500", "line 2: trips is '1.500'.* not ambiguous"),
]


@pytest.mark.parametrize(("part", "edit", "message"), BROKEN)
def test_a_broken_file_is_refused_with_its_line_and_cause(town, part, edit, message):
    build = town.tntp if part in ("net", "trips") else town.csv
    with pytest.raises(ValueError, match=rf"{part}\.(tntp|csv), {message}"):
        build(**{part: edit(getattr(town, part))})


def test_swapped_files_are_named(town):
    with pytest.raises(ValueError, match="this is a trips file"):
        town.tntp(town.trips, town.net)


def test_the_shape_of_the_cost_is_never_assumed(town):
    links = without_column(town.links, 6, ",")
    with pytest.raises(ValueError, match="missing column power; add it, or pass power="):
        town.csv(links)
    squares = re.sub(r"(?m),\d+(,\d+)$", r",2\1", town.links)
    assert town.describe(town.csv(links, power=2)) == town.describe(town.csv(squares))
    with pytest.raises(ValueError, match="has a column b"):
        town.csv(b=0.15)


def test_errors_in_frames_and_graphs_name_the_row_or_edge():
    links = pd.DataFrame({"from": "a", "to": "harbour", "capacity": [1, np.nan], "time": 1})
    with pytest.raises(ValueError, match="links, row 1: capacity is empty"):
        networks.from_tables(links, {("a", "harbour"): 1}, b=1, power=1)
    with pytest.raises(ValueError, match="did you mean 'harbour'"):
        networks.from_tables(links[:1], {("a", "Harbor"): 1}, b=1, power=1)
    graph = networkx.DiGraph([(1, 2, {"capacity": 1, "time": 1}), (2, 3, {"capacity": 1})])
    with pytest.raises(ValueError, match=r"graph, edge \(2, 3\): time is empty"):
        networks.from_networkx(graph, {(1, 3): 1}, b=1, power=1)


def test_too_many_trips_are_refused_with_a_size_that_fits(town):
    trips = 3.5 * MAX_PLAYERS
    with pytest.raises(ValueError, match="vehicles_per_player=4 would fit"):
        town.tntp(trips=f"Origin 1\n2 : {trips};")


@pytest.mark.parametrize(
    "option",
    [
        {"vehicles_per_player": 0},
        {"vehicles_per_player": 100},
        {"max_routes": 0},
        {"toll_weight": -1},
        {"distance_weight": float("nan")},
    ],
)
def test_bad_options_are_refused_by_name(town, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        town.tntp(**option)


@pytest.mark.slow
def test_fuzzed_tntp_files_give_a_sound_game_or_name_the_file(town):
    rng = random.Random(0)
    pieces = [*'\t\n;:~<>,.-e"\0 09\xe9\u0663', "", "nan", "1e999", "1e-320", "9" * 40, "Origin"]
    built = 0
    for _ in range(400):
        part = rng.choice(["net", "trips"])
        text = getattr(town, part)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 1, 5, 500]) :]
        with warnings.catch_warnings(), names_the_file():
            warnings.filterwarnings("ignore", ".*TOTAL OD FLOW")
            game = town.tntp(**{part: text}, vehicles_per_player=2)
            assert np.isfinite(game.payoffs(np.zeros(game.n_players, int))).all(), text
            built += 1
    assert 20 < built < 380


@contextlib.contextmanager
def names_the_file():
    try:
        yield
    except ValueError as error:
        if not re.search(r"town_(net|trips)\.tntp", str(error)):
            raise


def test_tolls_without_a_weight_give_a_warning(town):
    links = town.write("links.csv", "From,To,Capacity,Time,Toll\na,b,1,2,5\n")
    options = {"demand": {("a", "b"): 1}, "b": 0, "power": 1}
    with pytest.warns(UserWarning, match="toll has no effect") as seen:
        assert networks.from_tables(links, **options).payoffs([0]).tolist() == [-2]
    assert seen[0].filename == __file__
    assert networks.from_tables(links, toll_weight=1, **options).payoffs([0]).tolist() == [-7]


def test_utf_16_is_refused_with_the_remedy(town):
    with pytest.raises(ValueError, match="as CSV UTF-8"):
        town.csv(town.links.encode("utf-16"))


def test_a_long_cell_in_an_unused_column_does_no_harm(town, expected):
    shape = '"LINESTRING (' + "1.5 2.5, " * 30_000 + ')"'
    links = town.links.replace("\n", f",{shape}\n").replace(shape, "geometry", 1)
    limit = csv.field_size_limit()
    assert town.describe(town.csv(links)) == expected
    assert csv.field_size_limit() == limit
