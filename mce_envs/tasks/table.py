"""The table of tasks. A released task never changes: add a row with the next version."""

from dataclasses import replace

from mce_envs.changes import Incidents
from mce_envs.checks import lookup
from mce_envs.tasks import levels
from mce_envs.tasks.task import STANDARD, Task

_INCIDENTS = Incidents(rate=0.02, duration=12, factor=2.5)
_DRIVERS = "jsfp:willingness=0.15"
_OTHER_DRIVERS = (("regret_matching", 20), ("proportional", 20), ("q_learning", 20))
_CITY = Task(
    "city",
    1,
    "Cross a city with incidents, from one's own travel times.",
    levels.cities,
    "payoff",
    changes=(Incidents(rate=0.01, duration=12, factor=2.5),),
)

TASKS = (
    Task("settle", 1, "Reach the equilibrium of unknown roads fast.", levels.roads, "regrets"),
    Task(
        "incidents",
        1,
        "Follow an equilibrium that incidents move.",
        levels.roads,
        "regrets",
        changes=(_INCIDENTS,),
    ),
    Task(
        "noisy",
        1,
        "Follow incidents from regrets that are late and noisy.",
        levels.roads,
        "regrets",
        changes=(_INCIDENTS,),
        noise=0.2,
        delay=2,
    ),
    Task("bandit", 1, "Find the equilibrium from one's own payoffs.", levels.roads, "payoff"),
    Task(
        "centroid",
        1,
        "Weigh one's own preferences against what the crowd does.",
        levels.crowded_choices,
        "centroid",
    ),
    _CITY,
    replace(_CITY, version=2, levels=levels.cities_with_shortest_routes),
    Task(
        "fleet",
        1,
        "Steer selfish drivers from 40% of the seats.",
        levels.any_traffic,
        "regrets",
        score="welfare",
        environment={
            "others": _DRIVERS,
            "seats": tuple(seat for seat in range(levels.N_DRIVERS) if seat % 5 < 2),
            "warm_up": 50,
            "reward_mode": "welfare",
        },
        on_transfer={"others": _OTHER_DRIVERS},
    ),
    Task(
        "tolls",
        1,
        "Steer selfish drivers with tolls on three links.",
        levels.wasteful_traffic,
        "traffic",
        changes=(Incidents(rate=0.01, duration=25, factor=3),),
        rounds=100,
        score="welfare",
        environment={"drivers": _DRIVERS, "tollable": (0, 2, 3), "max_toll": 2.0, "period": 4},
        on_transfer={"drivers": _OTHER_DRIVERS},
    ),
    Task(
        "rides",
        1,
        "Spread taxis over surges of demand, ahead of time.",
        levels.surges,
        "features",
        rounds=16,
        score="gap",
    ),
    Task(
        "evacuation",
        1,
        "Leave a floor by two exits without jamming.",
        levels.floors,
        "features",
        rounds=20,
        score="gap",
    ),
)

for _task in TASKS:
    STANDARD.setdefault(_task.name, []).append(_task)

NAMES = tuple(STANDARD)
_BY_NAME = {task.name: task for task in TASKS} | {task.id: task for task in TASKS}


def get(task: str | Task) -> Task:
    """Return a task by its name, or by its id, such as "bandit-v1"; a task passes."""
    return task if isinstance(task, Task) else lookup("task", task, _BY_NAME)
