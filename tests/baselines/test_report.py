import csv
import json
import re
import shutil
from html.parser import HTMLParser

import pandas as pd
import pytest

from mce_envs import games, play
from mce_envs.baselines import compare, write_report
from mce_envs.baselines.reporting import exports, report
from mce_envs.baselines.reporting.columns import LEARNER, SCORE, Table
from mce_envs.registry import make_game

NAMES = ["<script>", "=1+1", "a_b%", "_$x^$ | {{ é }}"]
CITY = "mce_envs.baselines.suites:grid_city"
GAME = "</svg><script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    learners = dict(zip(NAMES, ["jsfp", "ecfp", "random", "fp"], strict=True))
    out = tmp_path_factory.mktemp("report")
    played = {GAME: "braess", "=A1": "own_code:two_roads"}
    results = compare(games=played, learners=learners, rounds=30, seeds=3, out=out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "_drawings", lambda *_: {})  # They take seconds.
        write_report(results)
    return results


def read(results, name):
    return (results.path / name).read_text(encoding="utf-8-sig")


@pytest.mark.slow
def test_the_page_is_self_contained_and_names_stay_text(results):
    page = Page(write_report(results).read_text(encoding="utf-8"))
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("svg")) == (1, 10)
    assert all(page.texts.count(name) > 7 for name in NAMES)
    for tag, attributes in page.tags:
        for key in {"src", "href", "xlink:href"} & set(attributes):
            if tag == "a":
                assert (results.path / attributes[key]).read_bytes().startswith(b"%PDF")
            else:
                assert attributes[key].startswith(("#", "data:"))


@pytest.mark.slow
def test_a_network_gets_a_map_and_its_busiest_links_in_place_of_loads(tmp_path):
    city = f"{CITY}:n_players=12,size=3,n_pairs=2"
    results = compare(games=city, learners="jsfp", rounds=5, seeds=1, out=tmp_path)
    game, last = make_game(city), play(city, "jsfp", 5).actions[0]
    assert results.runs[city, "jsfp"][0]["links"]["flow"] == game.link_flows(last).tolist()
    texts = Page(write_report(results).read_text(encoding="utf-8")).texts
    busiest = game.link_table(last).sort_values("flow", ascending=False, kind="stable")
    labels = [f"{row.init_node} → {row.term_node}" for row in busiest.itertuples()]
    assert [text for text in texts if "→" in text] == labels[:12]
    assert game.summary.strip() in texts
    assert "Map" in texts
    assert "Loads over time" not in texts


@pytest.mark.slow
@pytest.mark.parametrize("game", ["rides", "beach_bar"])
def test_a_markov_game_gets_its_crowd_in_place_of_loads(game, tmp_path):
    results = compare(games=game, learners=["ecfp", "random"], rounds=3, seeds=2, out=tmp_path)
    texts = Page(write_report(results).read_text(encoding="utf-8")).texts
    assert "The crowd over time" in texts
    assert "Loads over time" not in texts


def test_csv_holds_every_value_and_no_formula(results):
    header, *rows = csv.reader(read(results, "results.csv").splitlines())
    assert header[:5] == ["game", "learner", "seed", "round", "ne_gap"]
    assert {row[1] for row in rows} == {"<script>", "'=1+1", "a_b%", NAMES[3]}
    assert [float(row[-1]) for row in rows] == results.curves["mean_welfare"].tolist()
    assert set(pd.read_csv(results.path / "summary.csv")["game"]) == {GAME, "'=A1"}


def test_names_stay_text_in_latex(results):
    text = read(results, "tables.tex")
    for name in (r"\textless{}script\textgreater{}", r"& a\_b\% &", r"\_\$x\textasciicircum{}\$"):
        assert name in text
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert len(rows) == 3 * 6
    assert not any(re.search(r"(?<!\\)[%_#^]", row) for row in rows)


@pytest.mark.parametrize("name", [*NAMES, "1. a", "- a", "*a* `b` [c](d) \\ &amp; ~~e~~"])
def test_names_stay_text_in_markdown(name):
    from markdown_it import MarkdownIt  # rich's Markdown parser

    table = Table(name, [LEARNER, SCORE], [{"learner": name, "score": 1}], note=name)
    text = f"{exports.paragraph([name])}\n{exports.markdown(table)}"
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    assert page.texts.count(name) == 4


def test_marl_eval_gets_its_layout(results):
    (tasks,) = json.loads(read(results, "marl_eval.json")).values()
    assert list(tasks) == [GAME, "=a1"]
    *steps, (last, final) = tasks[GAME]["<script>"]["seed_2"].items()
    run, alone = results.runs[GAME, "<script>"][2], play("braess", "jsfp", 30, 2, at=range(1, 31))
    assert [name for name, _ in steps] == [f"step_{k + 1}" for k in range(30)]
    assert [step["step_count"] for _, step in steps] == list(range(1, 31))
    assert [step["ne_gap"][0] for _, step in steps] == pytest.approx(alone.metrics["ne_gap"][0])
    assert (last, final["return"]) == ("absolute_metrics", [run["tail"]["mean_welfare"]])


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"games": [games.CongestionGame([[0]], n_players=1)], "rounds": 1, "seeds": 1},
        {"games": [games.CongestionGame([[0, 1e-12], [0, 2e-12]], n_players=5)]},
        {"games": [games.CongestionGame([[0, 1e12], [0, 2e12]], n_players=5)]},
        {"games": ["braess", "pigou"], "metrics": ["welfare"], "seeds": 1},
        {"games": ["braess", "pigou"], "rank_by": "welfare", "learners": ["jsfp", "fp"]},
        {"games": "pigou:n_players=3|9", "rank_by": "rounds", "target": "mce_gap=0"},
        {"games": f"{CITY}:n_players=4|8,size=3", "rank_by": "beckmann", "seeds": 1},
        {"games": "pigou:n_players=3|9", "rank_by": "cce_gap", "learners": ["jsfp", "fp"]},
    ],
)
def test_extremes_give_a_report_without_warnings(settings, tmp_path):
    results = compare(**{"learners": "jsfp", "rounds": 9, "seeds": 2} | settings, out=tmp_path)
    texts = Page(write_report(results).read_text(encoding="utf-8")).texts
    assert "jsfp" in texts
    assert not any(re.search(r"\b(nan|inf)\b", text) for text in texts)


@pytest.mark.slow
def test_the_page_works_in_a_browser(results):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=offline)
        page, events = browser.new_page(), []
        for event in ("request", "console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.goto(url := write_report(results).as_uri())
        assert [button.inner_text() for button in page.locator("nav button").all()] == NAMES
        assert page.locator(".game summary b").all_inner_texts() == [GAME, "=A1"]

        second_game = page.locator(".game").nth(1)
        assert not second_game.locator("svg").first.is_visible()
        second_game.locator("summary").click()
        assert all(one.bounding_box()["height"] > 100 for one in page.locator("svg").all())

        def opacities():
            marks = (second_game.locator(f'[id^="learner-{k}-"]').first for k in range(2))
            return [
                float(mark.evaluate("mark => getComputedStyle(mark).opacity")) for mark in marks
            ]

        page.get_by_role("button", name="=1+1").click()
        assert opacities() == [0.08, 1]
        page.get_by_role("button", name="=1+1").click()
        assert opacities() == [1, 1]

        page.set_viewport_size({"width": 1300, "height": 800})
        cut_off = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
        assert page.locator(".scroll").evaluate_all(cut_off) == 0
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        ranked = page.locator("td.main").first.bounding_box()
        assert ranked["x"] + ranked["width"] <= 400
        assert [getattr(event, "url", event) for event in events] == [url]
        browser.close()
