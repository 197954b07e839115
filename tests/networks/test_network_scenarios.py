"""Levels, changes and tolls on networks, against plain sums over all paths of a small grid."""

import pickle
from itertools import pairwise

import networkx
import numpy as np
import pandas as pd
import pytest

import mce_envs
from mce_envs import Scenario, networks, play
from mce_envs.changes import Drift, Event, Incidents
from mce_envs.networks.shortest_paths import ShortestPaths

GRID = networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(3, 3)).to_directed()
ENDS = list(GRID.edges)
DEMAND = {(0, 8): 8, (2, 6): 6, (3, 5): 4}
VEHICLES, PLAYERS = 2, 9
PATHS = {
    pair: [
        [ENDS.index(ends) for ends in pairwise(nodes)]
        for nodes in networkx.all_simple_paths(GRID, *pair)
    ]
    for pair in DEMAND
}
ENGINES = ["numpy", *(pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "torch"))]


def grid_links(seed, power=2):
    rng = np.random.default_rng(seed)
    links = pd.DataFrame(ENDS, columns=["from", "to"])
    return links.assign(
        time=rng.uniform(1, 4, len(ENDS)), capacity=rng.uniform(4, 9, len(ENDS)), b=0.5, power=power
    )


def grid(seed, power=2, demand=DEMAND, vehicles=VEHICLES):
    return networks.from_tables(grid_links(seed, power), demand, vehicles)


def cost(links, flows, factor=1.0, extra=0.0):
    calm = links["time"] * (1 + 0.5 * (flows / links["capacity"]) ** links["power"])
    return factor * calm.to_numpy() + extra


def by_definition(game, links, profile, factor, extra, amounts, values):
    """Return the flows, costs, tolls and metrics when player i plays a with `profile[i, a]`."""
    routes, players = game.route_table(), game.player_table()
    uses = np.zeros((PLAYERS, len(ENDS)))
    for action in range(game.n_actions):
        for i, route in enumerate(game.player_table([action] * PLAYERS)["route"]):
            uses[i, list(routes["links"][route])] += profile[i, action]
    flows = VEHICLES * uses.sum(axis=0)
    costs, others = cost(links, flows, factor, extra), np.maximum(flows - VEHICLES, 0)
    harm = others / VEHICLES * (costs - cost(links, others, factor, extra))
    tolls = harm * values[0] if amounts is None else amounts
    excess = []
    for i, pair in enumerate(zip(players["origin"], players["destination"], strict=True)):
        felt = costs + tolls / values[i]
        excess.append(uses[i] @ felt - min(felt[path].sum() for path in PATHS[pair]))
    delays = (cost(links, flows) - cost(links, 0.0)) / (links["power"].to_numpy() + 1)
    beckmann = flows @ (factor * (cost(links, 0.0) + delays) + extra)
    metrics = {"wardrop_gap": np.mean(excess), "beckmann": beckmann}
    return {"flow": flows, "cost": costs, "toll": tolls, "revenue": tolls * flows}, uses, metrics


def random_tolls(kind, seed):
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(0, 9, len(ENDS)) * (rng.random(len(ENDS)) < 0.5)
    return {
        "none": (0 * amounts, np.ones(PLAYERS)),
        "marginal": (None, np.full(PLAYERS, 2.5)),
        "fixed": (amounts, rng.uniform(0.3, 4, PLAYERS)),
    }[kind]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("kinds", "power"),
    [
        pytest.param(["none", "none"], 2, marks=pytest.mark.slow),
        (["fixed"], 2),
        pytest.param(["fixed", "marginal", "none"], 2.5, marks=pytest.mark.slow),
    ],
    ids=["plain", "one tolled level", "all tolls, tabulated"],
)
def test_metrics_and_tables_follow_levels_changes_and_tolls(kinds, power, engine):
    pytest.importorskip(engine)
    tolls = [random_tolls(kind, seed) for seed, kind in enumerate(kinds)]
    levels = [
        grid(seed, power) if kind == "none" else grid(seed, power).with_tolls(*tolls[seed])
        for seed, kind in enumerate(kinds)
    ]
    changes = [Event(2, 2, [(3, 4), 0], factor=1.5, extra=7), Event(2, resources=[5], factor=3)]
    scenario, rng = Scenario(levels, changes), np.random.default_rng(0)
    m, named = scenario.n_actions, [ENDS.index((3, 4)), 0]
    recorder = mce_envs.Recorder(scenario, 3, at=[1, 2], n_games=len(levels), engine=engine)
    metrics = ["wardrop_gap", "beckmann", "revenue", "welfare"]
    env = mce_envs.batch_env(
        scenario, n_games=len(levels), engine=engine, metrics=metrics, recorder=recorder
    )
    order = list(reversed(range(len(levels))))
    info, expected_links = env.reset(seed=0, options={"level": order})[1], {}
    profiles = np.full((len(levels), PLAYERS, m), 1 / m)
    for t in range(4):
        factor, extra = np.ones(len(ENDS)), np.zeros(len(ENDS))
        if t:
            actions = rng.integers(m, size=(len(levels), PLAYERS))
            info, profiles = env.step(actions)[-1], np.eye(m)[actions]
            factor[5], factor[named], extra[named] = 1 + 2 * (t > 1), 1 + (t == 2) / 2, 7 * (t == 2)
        for copy, level in enumerate(order):
            game, values = env.current_game(copy), tolls[level][1]
            links, uses, expected = by_definition(
                game, grid_links(level, power), profiles[copy], factor, extra, *tolls[level]
            )
            if t:
                expected_links[t, copy] = links
                paid, driven = uses @ links["toll"], uses @ links["cost"]
                players = game.player_table(actions[copy])
                columns = players[["value_of_time", "cost", "toll", "payoff"]].to_numpy().T
                assert columns == pytest.approx(
                    np.array([values, driven, paid, -driven - paid / values]), rel=1e-9
                )
                assert game.wardrop_gap(actions[copy]) == pytest.approx(expected["wardrop_gap"])
                assert game.beckmann(actions[copy]) == pytest.approx(expected["beckmann"])
                expected |= {"revenue": paid.mean(), "welfare": -driven.mean()}
            found = {name: float(info[name][copy]) for name in expected}
            assert found == pytest.approx(expected, rel=1e-9)
    run = pickle.loads(pickle.dumps(recorder.run()))
    for (t, copy), links in expected_links.items():
        table = networks.link_history(run, copy).query(f"round == {t}")
        assert np.transpose(table[list(links)].to_numpy()) == pytest.approx(
            np.array(list(links.values()))
        )


@pytest.mark.slow
def test_the_gap_is_the_same_under_jit_and_vmap():
    jax = pytest.importorskip("jax")
    levels = [grid(seed).with_tolls(*random_tolls("fixed", seed)) for seed in range(2)]
    scenario = Scenario(levels, [Event(1, resources=[(3, 4)], extra=5)])
    env = mce_envs.functional_env(scenario, metrics=["wardrop_gap"])
    actions = np.arange(PLAYERS) % scenario.n_actions

    def gap(key, level):
        return env.step(key, env.reset(key, level)[0], actions)[-1]["wardrop_gap"]

    found = jax.jit(jax.vmap(gap))(jax.random.split(jax.random.key(0)), np.arange(2))
    run = play(scenario, "jsfp", rounds=1, n_games=2, level=[0, 1])
    expected = [run.game_at(game=copy).wardrop_gap(actions) for copy in range(2)]
    assert np.asarray(found) == pytest.approx(expected, rel=1e-5)


def test_many_values_of_time_give_an_exact_gap_in_few_searches(monkeypatch):
    rng = np.random.default_rng(3)
    amounts, values = random_tolls("fixed", 0)[0], rng.lognormal(size=1800)
    game = grid(0, vehicles=0.01).with_tolls(amounts, values)
    actions = rng.integers(game.n_actions, size=1800)
    costs, players = game.link_table(actions)["cost"].to_numpy(), game.player_table(actions)
    least = [
        min(costs[path].sum() + amounts[path].sum() / value for path in PATHS[start, end])
        for start, end, value in zip(players["origin"], players["destination"], values, strict=True)
    ]
    searches, search = [], ShortestPaths.costs
    monkeypatch.setattr(ShortestPaths, "costs", lambda *a: searches.append(1) or search(*a))
    expected = -players["payoff"].mean() - np.mean(least)
    assert game.wardrop_gap(actions) == pytest.approx(expected, rel=1e-12)
    assert len(searches) < 400


@pytest.mark.parametrize(("extra", "is_defined"), [(-4.5, True), (-99, False)])
def test_a_negative_cost_gives_the_true_gap_or_none(extra, is_defined):
    links = grid_links(0).assign(time=lambda table: np.where(table.index == 0, 1, 4))
    scenario = Scenario(
        networks.from_tables(links, DEMAND, VEHICLES), Event(1, None, [0], 1, extra)
    )
    run = play(scenario, "random", rounds=1)
    game, extras = run.game_at(), extra * (links.index == 0)
    profile = np.eye(game.n_actions)[run.actions[0]]
    table, _, expected = by_definition(game, links, profile, 1, extras, *random_tolls("none", 0))
    assert table["cost"][0] < 0
    gap = expected["wardrop_gap"] if is_defined else np.nan
    assert run.metrics["wardrop_gap"][0, -1] == pytest.approx(gap, nan_ok=True)


def roads(*times, demand=None):
    """Return parallel roads from home to work, each costing its time + 0.1 per vehicle."""
    links = pd.DataFrame({"from": "home", "to": "work", "time": times})
    links = links.assign(capacity=10 * links["time"], b=1, power=1)
    return networks.from_tables(links, {("home", "work"): 20} if demand is None else demand)


def routes_of(game):
    return [links[0] for links in game.route_table()["links"]]


def test_levels_take_the_union_of_their_routes_in_one_order():
    levels = [roads(1, 50, 50, 50), roads(50, 50, 1, 50).with_tolls(), roads(50, 1, 50, 50)]
    scenario = Scenario(levels, [Incidents(0.1, 2, 2), Drift(0.1)], warn=False)
    assert [routes_of(level) for level in levels] == [[0], [2], [1]]
    assert [routes_of(level) for level in scenario.levels] == [[0, 2, 1]] * 3
    assert scenario.levels[1].payoffs([1] * 19 + [0]).tolist() == pytest.approx(
        [-4.7] * 19 + [-50.1]
    )
    assert Scenario(scenario.levels, scenario.changes, warn=False).equals(scenario)


def test_events_bring_their_detours_alone_and_together():
    first, second = Event(5, 90, [0], extra=1e4), Event(50, 200, [1], factor=1e100)
    assert routes_of(Scenario(roads(1, 10, 20, 30), first).levels[0]) == [0, 1]
    scenario = Scenario(roads(1, 10, 20, 30), [first, second])
    assert routes_of(scenario.levels[0]) == [0, 1, 2]
    run = play(scenario, "jsfp:forgetting=1,willingness=0.5", rounds=150, at=[49, 90])
    assert run.link_flows[0].tolist() == [[0, 20, 0, 0], [0, 0, 20, 0], [20, 0, 0, 0]]
    assert run.metrics["wardrop_gap"][0] == pytest.approx([0, 0, 0], abs=1e-9)


def test_a_detour_allows_for_the_tolls():
    game = roads(1, 10, 20, 30).with_tolls({1: 100})
    assert routes_of(game) == [0]
    assert routes_of(Scenario(game, Event(1, None, [0], extra=1e4)).levels[0]) == [0, 1, 2]


def test_each_class_gets_the_route_that_it_prefers():
    game = roads(1, 10, 20, 90).with_tolls([100, 30, 0, 0], [1] * 6 + [5] * 7 + [50] * 7)
    assert sorted(routes_of(game)) == [0, 1, 2]
    run = play(game, "jsfp", rounds=100)
    assert game.player_table(run.actions)["toll"].tolist() == [0] * 6 + [30] * 7 + [100] * 7
    assert run.metrics["wardrop_gap"][0, -1] == pytest.approx(0, abs=1e-9)


def test_many_classes_settle_as_on_all_paths():
    values = np.random.default_rng(0).lognormal(size=360)
    amounts = {ends: 6 for ends in ENDS if 4 in ends}
    plain = grid(1, vehicles=0.05)
    game = plain.with_tolls(amounts, values)
    assert len(game.route_table()) > len(plain.route_table())
    run = play(game, "jsfp", rounds=300, metrics=["wardrop_gap", "welfare"])
    assert run.metrics["wardrop_gap"][0, -1] < -1e-3 * run.metrics["welfare"][0, -1]


def test_an_authority_gets_the_routes_that_its_tolls_need():
    def routes_under_tolls(game):
        env = mce_envs.toll_env(game, tollable=[0, 1], max_toll=100)
        return sorted(routes_of(env.batch.scenario.levels[0]))

    game = roads(1, 10, 20, 30, 500)
    assert routes_under_tolls(game) == [0, 1, 2]
    assert routes_under_tolls(Scenario(game, Event(1, None, [2], extra=1e4))) == [0, 1, 2, 3]


def closed_links(game, resources):
    run = play(Scenario(game, Event(1, resources=resources, extra=1e4)), "random", 1)
    return run.game_at().link_table().query("free_flow_cost >= 1e4").index.tolist()


def streets():
    rows = [(1, "High St", 1, 2, 0), (2, "High St", 2, 3, 1), (3, None, 1, 3, 1)]
    links = pd.DataFrame(rows, columns=["link_id", "name", "from", "to", "directed"])
    return networks.from_tables(links.assign(capacity=1, time=1), {(1, 3): 2}, b=1, power=1)


def test_links_keep_the_ids_and_names_of_their_file():
    game = streets()
    assert game.link_table()["link_id"].tolist() == [1, 1, 2, 3]
    assert closed_links(game, ["high st"]) == [0, 1, 2]
    assert closed_links(game, ["1"]) == [0, 1]
    assert closed_links(game, ["3", 0]) == closed_links(game, [3, (1, 2)]) == [0, 3]
    assert game.with_tolls({"2": 5}).link_table()["toll"].tolist() == [0, 0, 5, 0]
    scenario = Scenario(game, Event(1, resources=["1"], extra=9))
    assert "resources=['1']" in repr(scenario)
    assert mce_envs.toll_env(scenario, tollable=["High St"]).action_space.shape == (3,)


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ((2, 3), r"write \[\(2, 3\)\]"),
        ([1], r"1 is also the link_id of the link \(1, 2\)"),
        ([(3, 2)], r"one-way: did you mean \(2, 3\)"),
        (["Hihg St"], "did you mean 'High St'"),
    ],
)
def test_a_slip_never_closes_or_tolls_another_link(resources, message):
    with pytest.raises(ValueError, match=message):
        closed_links(streets(), resources)
    with pytest.raises(ValueError, match=message):
        mce_envs.toll_env(streets(), tollable=resources)


def test_end_nodes_name_all_parallel_links(town):
    game = town.tntp()
    assert closed_links(game, [(10, 20), ["30", 20.0], 0]) == [0, 1, 2, 4]
    tolls = game.with_tolls({(10, 20): 2, 7: 3}).link_table()["toll"]
    assert tolls.tolist() == [0, 2, 2, 0, 0, 0, 0, 3, 0]


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (("work", "home"), "no link from 'work' to 'home'"),
        (("hom", "work"), "no link starts or ends at 'hom'; did you mean 'home'"),
        (("home", "work", 0), "a link's number or its two end nodes"),
        (({}, "work"), "a link's number or its two end nodes"),
        (2, "from 0 to 1"),
    ],
)
def test_an_unknown_link_is_refused(link, message):
    with pytest.raises(ValueError, match=f"each of resources must be .*{message}"):
        Scenario(roads(1, 2), Event(1, resources=[link], factor=2))


def test_other_links_or_demand_are_refused_by_level():
    others = {
        "links": networks.from_tables(grid_links(0)[::-1], DEMAND, VEHICLES),
        "demand": grid(0, demand={(0, 8): 8, (2, 6): 6, (5, 3): 4}),
        "demand.*vehicles_per_player": grid(0, 2, {p: x / 2 for p, x in DEMAND.items()}, 1),
    }
    for what, other in others.items():
        with pytest.raises(ValueError, match=rf"levels\[2\] must have the {what}"):
            Scenario([grid(0), grid(1), other])


def test_the_picture_and_the_flow_file_follow_a_change(tmp_path):
    run = play(Scenario(roads(2, 2), Event(2, 2, [1], 3, 100)), "random", rounds=3, at=[2])
    game, flows = run.game_at(2), [5, 15]
    (lines,) = game.plot(flows=flows).axes[0].collections
    assert lines.get_array().tolist() == pytest.approx([2.5 / 2, (3 * 3.5 + 100) / 2])
    assert lines.get_clim() == pytest.approx((1, 2.5 / 2))
    assert [dashes is not None for _, dashes in lines.get_linestyle()] == [False, True]
    game.write_flows(tmp_path / "flow.tntp", [routes_of(game).index(1)] * 20)
    assert pd.read_csv(tmp_path / "flow.tntp", sep="\t")["Cost"].tolist() == [2, 3 * 4 + 100]


def test_a_run_says_what_it_has_not_recorded():
    run = play(roads(1, 2), "random", rounds=9, at=[3])
    with pytest.raises(ValueError, match="name 4 in `at`"):
        run.game_at(4)
    with pytest.raises(ValueError, match="no link flows"):
        networks.link_history(play("braess", "random", rounds=1))
    with pytest.raises(TypeError, match="either actions or flows"):
        run.game_at().link_table(run.actions, flows=[0, 20])


def test_a_runs_actions_mean_the_same_roads_in_every_game():
    rows = [("a", "b", 1), ("a", "b", 9), ("c", "d", 1), ("c", "d", 1)]
    links = pd.DataFrame(rows, columns=["from", "to", "time"]).assign(capacity=100)
    city = networks.from_tables(links, {("a", "b"): 20, ("c", "d"): 2}, b=1, power=1)
    tolled = city.with_tolls({0: 50})  # which gives a to b a second route
    assert (city.n_actions, tolled.n_actions) == (2, 4)
    before, after = play(city, "random", 1), play(tolled, "jsfp", 100)
    assert type(before.actions) is np.ndarray
    assert set(before.actions[0, :20]) == {0, 1}
    assert tolled.link_table(before.actions[0])["flow"][:2].tolist() == [20, 0]
    assert tolled.player_table(before.actions)["toll"].sum() == 20 * 50
    assert tolled.link_flows(after.actions[0])[:2].tolist() == [0, 20]
    for method in (city.link_table, city.player_table, city.welfare, city.plot):
        with pytest.raises(ValueError, match="from 0 to 1"):
            method(after.actions)


def test_fixed_tolls_report_their_revenue_unasked():
    links = pd.DataFrame([("a", "b", 1, 1)], columns=["from", "to", "time", "capacity"])
    road = networks.from_tables(links, {("a", "b"): 30}, 10, b=0, power=1)
    tolled = road.with_tolls([2])
    run = play(tolled, "random", 1)
    assert run.metrics["revenue"].tolist() == [[2]]
    assert tolled.player_table(run.actions)["revenue"].tolist() == [20, 20, 20]
    assert "revenue" not in play(road.with_tolls(), "random", 1).metrics


def test_a_network_can_be_drawn_before_anyone_drives():
    assert sorted(text.get_text() for text in streets().plot().axes[0].texts)[:3] == ["1", "2", "3"]


def test_one_tollable_link_takes_one_amount():
    env = mce_envs.toll_env(streets(), tollable=["3"], max_toll=8)
    act = mce_envs.authorities.policy("constant:amounts=2", env)
    assert act(env.reset(seed=0)[0]).tolist() == [0.25]
