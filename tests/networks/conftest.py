import functools
import http.server
import os
import threading
from pathlib import Path

import pytest

from mce_envs import networks

# Zones 1 to 3, gaps in the node numbers, parallel links from 10 to 20, links of no cost, and a
# shortcut 1 -> 3 -> 2 that only FIRST THRU NODE forbids.
NET = """\
<NUMBER OF ZONES> 3
<NUMBER OF NODES> 6
<FIRST THRU NODE> 4
<NUMBER OF LINKS> 9
<END OF METADATA>

~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\tlink_type\t;
\t1\t10\t1000\t0.5\t0\t0\t0\t0\t0\t1\t;
\t10\t20\t2.5\t3\t4.25\t0.15\t4\t0\t25\t1\t;
\t10\t20\t3\t2\t5\t0.5\t2\t0\t0\t1\t;
\t10\t30\t4\t1\t2.5\t0.25\t1\t0\t0\t1\t;
\t30\t20\t2\t1\t2.75\t0.3\t3\t0\t10\t1\t;
\t20\t2\t1000\t0.5\t0\t0\t0\t0\t0\t1\t;
\t1\t3\t1000\t0.5\t0.5\t1\t0\t0\t0\t1\t;
\t3\t2\t1000\t0.5\t0.5\t0\t4\t0\t0\t1\t;
\t3\t30\t1000\t0.5\t0\t0\t4\t0\t0\t1\t;
"""
TRIPS = """\
<NUMBER OF ZONES> 3
<TOTAL OD FLOW> 12.0
<END OF METADATA>

Origin 1
    1 : 1.0;    2 : 8.25;    3 : 0.75;

Origin 3
    1 : 0.0;    2 : 2.0;
"""
LINKS = """\
init_node,term_node,capacity,length,free_flow_time,b,power,toll
1,10,1000,0.5,0,0,0,0
10,20,2.5,3,4.25,0.15,4,25
10,20,3,2,5,0.5,2,0
10,30,4,1,2.5,0.25,1,0
30,20,2,1,2.75,0.3,3,10
20,2,1000,0.5,0,0,0,0
1,3,1000,0.5,0.5,1,0,0
3,2,1000,0.5,0.5,0,4,0
3,30,1000,0.5,0,0,4,0
"""
DEMAND = "origin,destination,trips\n1,1,1\n1,2,8.25\n1,3,0.75\n3,1,0\n3,2,2\n"


class Town:
    """The sample network, written to a folder in either format, with optional edits."""

    net, trips, links, demand = NET, TRIPS, LINKS, DEMAND

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def tntp(self, net=NET, trips=TRIPS, **options):
        paths = self.write("town_net.tntp", net), self.write("town_trips.tntp", trips)
        return networks.from_tntp(*paths, **{"toll_weight": 0, **options})

    def csv(self, links=LINKS, demand=DEMAND, **options):
        paths = self.write("links.csv", links), self.write("demand.csv", demand)
        return networks.from_tables(*paths, **{"first_thru_node": 4, "toll_weight": 0, **options})

    @staticmethod
    def describe(game):
        """Return all that makes two games the same."""
        actions = [player % game.n_actions for player in range(game.n_players)]
        tables = game.link_table(actions), game.route_table(), game.player_table(actions)
        return [table.to_dict("list") for table in tables]


@pytest.fixture
def town(tmp_path):
    (tmp_path / "town").mkdir()
    return Town(tmp_path / "town")


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    town = Town(tmp_path_factory.mktemp("clean"))
    return town.describe(town.tntp())


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MCE_ENVS_DATA"):
        pytest.skip("MCE_ENVS_DATA does not name a folder of networks")
    return Path(os.environ["MCE_ENVS_DATA"]).resolve()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    handler = functools.partial(_Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder = folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def server(_server, tmp_path, monkeypatch):
    """Point every download at a server on loopback, and at an empty cache."""
    _server.asked = []
    monkeypatch.setenv("MCE_ENVS_MIRROR", f"http://127.0.0.1:{_server.server_port}/")
    monkeypatch.setenv("MCE_ENVS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return _server
