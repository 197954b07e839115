"""`fetch` and `load` against a server on loopback, and networks given as text."""

import hashlib

import networkx
import pandas as pd
import pytest

from mce_envs import networks
from mce_envs.networks.io.collection import DIGESTS

pytestmark = pytest.mark.filterwarnings("ignore:.*toll has no effect")


@pytest.fixture
def publish(server, town, monkeypatch):
    """Serve the sample network under a name of the collection."""
    monkeypatch.delenv("MCE_ENVS_DATA", raising=False)

    def publish(name):
        files = {"t_net.tntp": town.net, "t_trips.tntp": town.trips, "t_node.tntp": "1 0 0"}
        (server.folder / name).mkdir(exist_ok=True)
        for file, text in files.items():
            (server.folder / name / file).write_bytes(text.encode())
        digests = {file: hashlib.sha256(text.encode()).hexdigest() for file, text in files.items()}
        monkeypatch.setitem(DIGESTS, name, digests)
        return server.folder / name

    return publish


def test_load_downloads_once_and_prints_the_terms(publish, server, town, expected, capsys):
    publish("SiouxFalls")
    assert town.describe(networks.load("SiouxFalls")) == expected
    assert "academic research only" in capsys.readouterr().err
    assert town.describe(networks.from_spec("sioux-falls")) == expected
    assert networks.fetch("SiouxFalls")[0].read_text() == town.net
    assert sorted(server.asked) == [f"/SiouxFalls/t_{p}.tntp" for p in ("net", "node", "trips")]


def test_a_wrong_download_is_refused_and_not_kept(publish, tmp_path):
    (publish("SiouxFalls") / "t_net.tntp").write_text("other")
    with pytest.raises(ValueError, match="SHA256 hash"):
        networks.fetch("SiouxFalls")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_damaged_cache_is_downloaded_again(publish, town):
    publish("SiouxFalls")
    networks.fetch("SiouxFalls")[0].write_text("damaged")
    assert networks.fetch("SiouxFalls")[0].read_text() == town.net


def test_a_failed_download_says_how_to_work_offline(publish):
    (publish("SiouxFalls") / "t_net.tntp").unlink()
    with pytest.raises(OSError, match=r"cannot download .*404.*MCE_ENVS_DATA"):
        networks.load("SiouxFalls")


def test_a_local_copy_comes_first_and_is_verified(publish, server, monkeypatch):
    folder = publish("SiouxFalls")
    monkeypatch.setenv("MCE_ENVS_DATA", str(server.folder))
    (folder / "t_node.tntp").unlink()
    assert networks.load("SiouxFalls").n_players == 12
    assert not server.asked
    (folder / "t_trips.tntp").write_text("Origin 1\n2 : 5;")
    with pytest.raises(ValueError, match="differs from the published file"):
        networks.load("SiouxFalls")


def test_a_copy_with_windows_line_ends_is_the_published_one(publish, server, monkeypatch):
    for path in publish("SiouxFalls").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("MCE_ENVS_DATA", str(server.folder))
    assert networks.load("SiouxFalls").n_players == 12


def test_published_files_get_their_weights(publish, town, expected, monkeypatch):
    weighted = town.describe(town.tntp(toll_weight=0.02, distance_weight=0.04))
    monkeypatch.chdir(publish("Chicago-Sketch").parent)
    assert town.describe(networks.from_spec("Chicago-Sketch")) == weighted  # the folder
    assert (
        town.describe(
            town.tntp(town.net.replace("\n", "\r\n"), town.trips + "\n", toll_weight=None)
        )
        == weighted
    )
    assert (
        town.describe(town.tntp(town.net + "\n", town.trips + "\n", toll_weight=None)) == expected
    )
    assert town.describe(networks.load("Chicago-Sketch")) == weighted != expected
    plain = networks.load("Chicago-Sketch", toll_weight=0, distance_weight=0)
    assert town.describe(plain) == expected


@pytest.mark.parametrize(("city", "hours"), [("Winnipeg", 7), ("Terrassa", 5), ("Hessen", 21.5)])
def test_asymmetric_networks_spread_their_demand_over_its_hours(publish, city, hours):
    publish(f"{city}-Asymmetric")
    with pytest.warns(UserWarning, match="junction costs"):
        link = networks.load(f"{city}-Asymmetric").link_table([0] * 12).loc[1]
    assert link["flow"] == 8
    assert link["cost"] == pytest.approx(4.25 * (1 + 0.15 * (8 / (hours * 2.5)) ** 4))


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Anaheim"):
        networks.load("Anahiem")


def test_a_folder_or_a_file_names_a_game(town, expected):
    town.tntp()
    net = town.folder / "town_net.tntp"
    assert town.describe(networks.from_spec(str(town.folder))) == expected
    other = town.write("other_trips.tntp", "Origin 1\n2 : 6;")
    assert town.describe(networks.from_spec(str(net))) == expected
    assert networks.from_spec(str(net), trips=str(other), vehicles_per_player=2).n_players == 3
    assert [networks.is_spec(text) for text in (str(net), "anaheim", "braess")] == [1, 1, 0]
    with pytest.raises(ValueError, match="vehicles_per_player"):
        networks.from_spec(str(net), vehicle_per_player=2)
    town.write("links.csv", town.links)
    with pytest.raises(ValueError, match=r"found links\.csv, town_net\.tntp"):
        networks.from_spec(str(town.folder))


def test_tables_and_graphs_name_a_game(town, expected, tmp_path):
    town.csv()
    assert town.describe(networks.from_spec(str(town.folder), first_thru_node=4)) == expected
    links = pd.read_csv(town.folder / "links.csv")
    graph = networkx.from_pandas_edgelist(
        links, "init_node", "term_node", True, networkx.MultiDiGraph
    )
    networkx.write_graphml(graph, tmp_path / "town.graphml")
    game = networks.from_spec(str(tmp_path / "town.graphml"), demand=town.folder / "demand.csv")
    assert game.route_table()["nodes"].tolist() == [("1",), ("1", "3", "2"), ("1", "3"), ("3", "2")]
