"""Closures and detours on road networks, against the same network without the link."""

from itertools import pairwise

import networkx
import numpy as np
import pandas as pd
import pytest

import mce_envs
from mce_envs import Scenario, changes, networks, play
from mce_envs.baselines import compare
from mce_envs.changes import Closure, Event, Incidents
from mce_envs.registry import make_game
from mce_envs.scenario import MissingDetoursWarning

GRID = networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(3, 3)).to_directed()
LINKS = pd.DataFrame(list(GRID.edges), columns=["from", "to"]).assign(
    time=np.random.default_rng(0).uniform(1, 4, 24), capacity=8, b=0.5, power=2
)
DEMAND, CLOSED = {(0, 8): 8, (2, 6): 6, (3, 5): 4}, (3, 4)
LINK = list(GRID.edges).index(CLOSED)
CITY = networks.from_tables(LINKS, DEMAND, 2)
N, M = CITY.n_players, CITY.n_actions
ENGINES = ["numpy", *(pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "torch"))]


def routes_by_action(game):
    """Return the links that each player takes under each action."""
    links = game.route_table()["links"]
    return [links[game.player_table([a] * N)["route"]].tolist() for a in range(game.n_actions)]


@pytest.mark.parametrize(
    "derive",
    [
        lambda: Scenario(CITY, [Closure(5, 9, [CLOSED])]).levels[0],
        lambda: Scenario(CITY, [Event(5, 9, [CLOSED], extra=50)]).levels[0],
        lambda: CITY.with_tolls({CLOSED: 50}),
        lambda: Scenario([CITY, CITY.with_tolls({CLOSED: 50})]).levels[1],
        lambda: Scenario(CITY.with_tolls({CLOSED: 50}), [Closure(1, 1, [(0, 1)])]).levels[0],
    ],
    ids=["closure", "event", "tolls", "levels", "twice"],
)
def test_each_action_keeps_its_route_and_new_routes_come_in_blocks(derive):
    game = derive()
    routes, table = routes_by_action(game), game.route_table()
    assert (routes[:M], game.n_actions % M) == (routes_by_action(CITY), 0)
    assert len(table) > len(CITY.route_table())
    first_players = game.player_table().reset_index().groupby("pair")["player"].first()
    for pair, action, links in table[["pair", "action", "links"]].itertuples(index=False):
        assert [row[first_players[pair]] for row in routes].index(links) == action


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("change", [Closure(3, 3, [CLOSED]), Event(3, 3, [CLOSED], extra=50)])
def test_detours_open_with_the_first_planned_change(change, engine):
    pytest.importorskip(engine)
    city = CITY.with_tolls({(0, 1): 1, (3, 6): 2}, np.linspace(1, 2, N))
    scenario, m = Scenario(city, [change]), city.n_actions
    metrics = ["welfare", "pure_ne_gap", "ne_gap", "wardrop_gap", "beckmann", "revenue"]
    ours, theirs = (mce_envs.batch_env(g, metrics=metrics, engine=engine) for g in (scenario, city))

    def numbers(info):
        return {name: float(value[0]) for name, value in info.items()}

    assert scenario.n_actions > m
    assert numbers(ours.reset(seed=0)[1]) == pytest.approx(numbers(theirs.reset(seed=0)[1]))
    played = np.random.default_rng(0).integers(scenario.n_actions, size=(4, 1, N))
    for y in played[:2]:
        assert numbers(ours.step(y)[-1]) == pytest.approx(numbers(theirs.step(y % m)[-1]))
        assert ours.current_game().route_table().equals(city.route_table())
    ours.step(played[2])
    detours = np.full((1, N), m)
    rewards = np.asarray(ours.step(detours)[1])
    assert rewards == pytest.approx(scenario.levels[0].payoffs(detours))
    assert rewards != pytest.approx(city.payoffs(detours % m))


def test_detours_stay_shut_in_a_warm_up():
    class Last(mce_envs.agents.Learner):
        """It takes the first detour, and keeps its first reward as its memory."""

        acts_at_reset = True

        def act(self, memory, turn):
            if turn.round:
                rewards.append(turn.rewards[0].tolist())
            return turn.actions * 0 + M, memory

    rewards, scenario = [], Scenario(CITY, [Closure(1, None, [CLOSED])])
    mce_envs.batch_env(scenario, others=Last(), seats=1, warm_up=2).reset(seed=0)
    assert np.array(rewards) == pytest.approx(CITY.payoffs([[0] * N] * 2))


def test_an_authoritys_detours_open_with_its_first_toll_and_stay_open():
    env = mce_envs.toll_env(CITY, tollable=[CLOSED], max_toll=50, drivers="random", period=1)
    everything = len(env.batch.scenario.levels[0].route_table())
    usual = len(CITY.route_table())
    for _ in range(2):
        env.reset(seed=0)
        routes = []
        for toll in (0.0, 0.0, 0.5, 0.0):
            welfare = env.step([toll])[1]
            routes.append(len(env.current_game().route_table()))
            assert welfare == pytest.approx(env.current_game().welfare(env.batch.last_actions[0]))
        assert routes == [usual, usual, everything, everything]
    assert usual < everything


@pytest.mark.parametrize("engine", ENGINES)
def test_nobody_uses_a_closed_link_and_the_wardrop_gap_skips_it(engine):
    pytest.importorskip(engine)
    scenario = Scenario(CITY, [Closure(2, 3, [CLOSED])])
    run = play(scenario, "random", 4, at=range(1, 4), metrics="wardrop_gap", engine=engine)
    history = networks.link_history(run)
    on_link = history.query(f"link == {LINK}")
    assert on_link["closed"].tolist() == (on_link["flow"] == 0).tolist() == [0, 1, 1, 0]
    links = history.query("round == 3")
    cost = dict(zip(GRID.edges, links["cost"], strict=True))
    without = networkx.restricted_view(GRID, [], [CLOSED])
    least = sum(
        trips
        * min(
            sum(map(cost.get, pairwise(path))) for path in networkx.all_simple_paths(without, *pair)
        )
        for pair, trips in DEMAND.items()
    )
    excess = (links["flow"] @ links["cost"] - least) / sum(DEMAND.values())
    assert float(run.metrics["wardrop_gap"][0, 2]) == pytest.approx(excess)


def test_drivers_settle_as_in_a_city_built_without_the_link():
    closed = Scenario(networks.from_tables(LINKS, DEMAND, 0.1), [Closure(5, None, [CLOSED])])
    without = networks.from_tables(LINKS.drop(LINK), DEMAND, 0.1)
    times = [play(g, "jsfp", 200, metrics="welfare").metrics["welfare"] for g in (closed, without)]
    assert times[0][0, -1] == pytest.approx(times[1][0, -1], rel=0.005)


def test_tolls_on_a_closed_network_bring_no_route_through_the_closed_link():
    closed = play(Scenario(CITY, [Closure(1, None, [CLOSED])]), "random", 1).game_at()
    tolled = closed.with_tolls(dict.fromkeys([(3, 0), (0, 1), (3, 6)], 99))
    assert LINK not in set().union(*tolled.route_table()["links"])


def test_a_closure_that_cuts_a_pair_off_is_refused():
    with pytest.raises(ValueError, match="a Closure leaves no route from 0 to 8"):
        Scenario(CITY, [Closure(1, 5, [(0, 1)]), Closure(5, 9, [(0, 3)])])


class Roadworks(Event):
    pass


class Planned(changes.Change):
    largest_extra = 1e4

    def planned(self):
        return [Event(2, None, [CLOSED], extra=1e4)]

    def apply(self, memory, day):
        return 1, 1e4 * (np.arange(len(LINKS)) == LINK) * (day.round >= 2), memory


@pytest.mark.parametrize("change", [Roadworks(2, None, [CLOSED], extra=1e4), Planned()])
def test_any_change_that_plans_its_costs_gets_detours(change):
    run = play(Scenario(CITY, [change]), "jsfp", 60, metrics=(), at=[1])
    assert (run.link_flows[0, :, LINK] > 0).tolist() == [True, False]


def test_a_change_that_plans_nothing_gets_a_warning_unless_the_network_has_spare_routes():
    incidents = [Incidents(0.1, 5, 10)]
    with pytest.warns(MissingDetoursWarning, match="Incidents plans no .*k_shortest") as seen:
        scenario = Scenario(CITY, incidents)
    assert seen[0].filename == __file__
    # Any warning fails a test.
    Scenario(networks.from_tables(LINKS, DEMAND, k_shortest=3).with_tolls({0: 50}), incidents)
    Scenario(CITY, incidents, warn=False)
    mce_envs.toll_env(scenario, tollable=[0])
    assert make_game(scenario, tolls=True).levels[0].has_tolls


def test_an_experiments_file_can_close_a_link(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LINKS.to_csv("links.csv", index=False)
    (tmp_path / "od.csv").write_text("o,d,trips\n3,5,4\n")
    (tmp_path / "study.toml").write_text(
        'learners = ["random"]\nrounds = 4\nseeds = 1\n[[games]]\ngame = "links.csv"\n'
        'changes = [{ change = "closure", start = 3, resources = [[3, 4]] }]'
    )
    (run,) = compare("study.toml", out="out").runs["links.csv + Closure", "random"]
    same = play(Scenario(networks.from_spec("links.csv"), Closure(3, None, [CLOSED])), "random", 4)
    assert run["links"]["flow"] == same.link_flows[0, -1].tolist()
    assert (same.link_flows[0, :, LINK] > 0).tolist() == [True, True, False, False]


def test_the_picture_dashes_a_closed_link():
    run = play(Scenario(CITY, [Closure(1, None, [CLOSED])]), "random", 1)
    (lines,) = run.game_at().plot(run.actions).axes[0].collections
    assert sum(dashes is not None for _, dashes in lines.get_linestyle()) == 1


@pytest.mark.slow
def test_a_closure_that_has_not_begun_leaves_sioux_falls_as_it_is(data):
    city = networks.load("SiouxFalls", 100)
    closure = Scenario(city, [Closure(1000, None, [(10, 15)])])
    for learner in ("random", "q_learning"):
        runs = [play(game, learner, 200, metrics="mean_welfare") for game in (city, closure)]
        before, after = (run.metrics["mean_welfare"][0, -1] for run in runs)
        assert after == pytest.approx(before, rel=0.02)
    assert closure.levels[0].welfare(np.array(runs[0].actions)) == city.welfare(runs[0].actions)
