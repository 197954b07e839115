"""Close the link from 10 to 15 in Sioux Falls from day 100 to day 600, and watch drivers adapt.

python examples/road_closure.py docs/images/road-closure.png
"""

import sys

from matplotlib.figure import Figure

from mce_envs import Scenario, networks, play
from mce_envs.changes import Closure

VEHICLES, CLOSED, START, END, DAYS = 10, (10, 15), 100, 600, 900
THE_LINK = "(init_node == {} and term_node == {})".format(*CLOSED)

city = networks.load("SiouxFalls", VEHICLES)
closure = Scenario(city, [Closure(START, END, resources=[CLOSED])])
run = play(closure, "jsfp", DAYS, metrics="welfare", at=range(5, DAYS, 5))
travel_time = -run.metrics["welfare"][0]
on_the_link = networks.link_history(run).query(THE_LINK)

# To compare: the same city, built without that link.
links = city.link_table().rename(columns={"free_flow_cost": "time"}).query(f"not {THE_LINK}")
trips = VEHICLES * city.player_table().groupby(["origin", "destination"]).size()
without = networks.from_tables(links, trips.to_dict(), VEHICLES, b=0.15, power=4)
time_without = -play(without, "jsfp", END, metrics="welfare").metrics["welfare"][0, -1]

last_closed = run.rounds.tolist().index(END)
print(f"Day {END}: {travel_time[last_closed]:.2f}; without the link: {time_without:.2f}")

figure = Figure(figsize=(10, 5), layout="constrained")
axes = figure.subplot_mosaic([["time", "map"], ["flow", "map"]], width_ratios=[5, 4])
axes["time"].plot(run.rounds, travel_time, label="JSFP")
axes["time"].hlines(time_without, START, END, "black", "--", label="city built without the link")
axes["time"].set(ylabel="mean travel time")
axes["time"].legend(loc="upper right")
axes["flow"].plot(on_the_link["round"], on_the_link["flow"])
axes["flow"].set(xlabel="day", ylabel="vehicles from {} to {}".format(*CLOSED))
for name in ("time", "flow"):
    axes[name].axvspan(START, END, color="0.93", zorder=0)
run.game_at(END).plot(flows=run.link_flows[0, last_closed], ax=axes["map"])
axes["map"].set_title(f"Day {END}; the closed link is dashed")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "road-closure.png", dpi=80)
