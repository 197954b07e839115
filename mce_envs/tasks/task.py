"""What a task is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from mce_envs import checks
from mce_envs.changes import Change
from mce_envs.checks import CheckedFields, NonNegative, PositiveInt, check_int, lookup
from mce_envs.core.dynamics import Dynamics
from mce_envs.core.tolls import TollSetting
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.observations import Delayed, Noisy, Part, Regrets, RunningMean, parts_of
from mce_envs.scenario import Scenario

SPLITS = ("train", "test", "transfer", "validation")
BUDGET = 1_000_000
"""The agent-steps that a trainer may play on a task's training levels."""
STANDARD: dict[str, list["Task"]] = {}
"""The versions of each task that comes with the package, by name; `table` fills it."""


_OWN = ("last_action", "reward", "time")
_FEEDBACK: dict[str, tuple[str, ...]] = {
    "payoff": _OWN,
    "regrets": ("regrets", *_OWN),
    "centroid": ("centroid", "loads", "preferences", *_OWN),
    "features": ("features", "time"),  # of a Markov game
    "traffic": (),  # `toll_env` has one fixed observation
}
METRICS = {"regret": "dynamic_regret", "welfare": "mean_welfare", "gap": "hindsight_regret"}
"""The metric in `info` for each kind of score. The first two are means over the rounds so far.

No episode shows a policy's gap per player, but the expected `hindsight_regret` is at least that.
"""

# Changes need not be hashable, so they count by identity, and are kept alive beside their scenario.
_BUILT: dict[tuple[Any, ...], tuple[tuple[Change, ...], Scenario]] = {}
_Options = Mapping[str, Any] | tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Task(CheckedFields):
    """Games to train on, other games to be scored on, and what the players may see.

    Attributes:
        name: The name, which stands for the newest version.
        version: It changes with anything that changes a score.
        summary: One sentence on what the task asks.
        levels: A function from a split to its games.
        feedback: What players see beyond their own actions, rewards and preferences, and the time;
            "traffic" is the observation of `toll_env`, and "features" that of a Markov game.
        changes: How costs change within an episode.
        noise: The standard deviation of the noise on the regrets.
        delay: How many rounds late the regrets come.
        rounds: The length of an episode.
        score: What is scored. "welfare" needs learning drivers, whom the agents steer.
            "gap" is the exact `nash_conv` of a policy, in Markov games.
        environment: More options of its environment, such as `others` and `seats`.
        on_transfer: Those of them that differ on the split "transfer".
    """

    name: str
    version: Annotated[int, check_int]
    summary: str
    levels: Callable[[str], Sequence[Game]]
    feedback: Literal["payoff", "regrets", "centroid", "features", "traffic"]
    changes: tuple[Change, ...] = field(default=(), hash=False)
    noise: NonNegative = 0.0
    delay: Annotated[int, check_int] = 0
    rounds: PositiveInt = 48
    score: Literal["regret", "welfare", "gap"] = "regret"
    environment: _Options = field(default=(), hash=False)
    on_transfer: _Options = field(default=(), hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.isidentifier():
            raise ValueError(f"name must be a word of letters, digits and _, got {self.name!r:.60}")
        checks.check_type("summary", self.summary, str, "a sentence")
        if not callable(self.levels):
            raise TypeError(f"levels must be a function of the split, got {self.levels!r:.60}")
        super().__post_init__()
        lookup("feedback", self.feedback, _FEEDBACK)
        lookup("score", self.score, METRICS)
        if (self.noise or self.delay) and self.feedback != "regrets":
            raise ValueError(f"noise and delay act on regrets, not on {self.feedback} feedback")
        if (self.score == "gap") != (self.feedback == "features"):
            raise ValueError("the score 'gap' and the feedback 'features' go together")
        vars(self)["changes"] = tuple(checks.check_list("changes", self.changes, "changes"))
        for place, change in enumerate(self.changes):
            checks.check_type(f"changes[{place}]", change, Change, "a Change")
        known = (self.dynamics or Dynamics).options_type.__dataclass_fields__
        for name in ("environment", "on_transfer"):  # as pairs, so that nobody can edit a task
            vars(self)[name] = tuple(dict(getattr(self, name)).items())
            for option, _ in getattr(self, name):
                lookup(f"option of {name}", option, known)
        has_drivers = self.sets_tolls or "warm_up" in dict(self.environment)
        if self.score == "welfare" and not has_drivers:
            raise ValueError(
                "the welfare score compares with drivers who are left alone: give `environment` "
                "the options others, seats and warm_up, or take the feedback 'traffic'"
            )

    @property
    def is_standard(self) -> bool:
        """Whether this task comes with the package, and is unchanged."""
        return self in STANDARD.get(self.name, ())

    @property
    def is_modified(self) -> bool:
        """Whether it has the name of a task that comes with the package, but differs from it."""
        return self.name in STANDARD and not self.is_standard

    @property
    def id(self) -> str:
        """The name with the version, such as "bandit-v1". A changed task adds " (modified)"."""
        return f"{self.name}-v{self.version}" + (" (modified)" if self.is_modified else "")

    @property
    def sets_tolls(self) -> bool:
        """Whether its one agent is an authority."""
        return self.feedback == "traffic"

    @property
    def dynamics(self) -> type[Dynamics] | None:
        """The option `dynamics` of `batch_env`; None is the one for the game's players."""
        return TollSetting if self.sets_tolls else None

    @property
    def observation(self) -> tuple[Part, ...]:
        """What agents observe: the feedback, then their last action, last reward and the time."""
        return parts_of([self.regrets() if x == "regrets" else x for x in _FEEDBACK[self.feedback]])

    def regrets(self, forgetting: float | None = 1.0) -> Part:
        """Return `Regrets(forgetting)` as this task shows it, after its noise and delay."""
        if not self.noise and not self.delay:
            return Regrets(forgetting)
        last = Delayed(Noisy(Regrets(1.0), self.noise), self.delay)
        return last if forgetting == 1 else RunningMean(last, forgetting)

    def scenario(self, split: str) -> Scenario:
        """Return the levels and changes of one of `SPLITS`; they are built once."""
        key = self.levels, lookup("split", split, {s: s for s in SPLITS}), *map(id, self.changes)
        if key not in _BUILT:
            _BUILT[key] = self.changes, Scenario(self.levels(split), self.changes, warn=False)
        scenario = _BUILT[key][1]
        if isinstance(scenario.stacked, MarkovCongestionGame) != (self.score == "gap"):
            raise ValueError("the score 'gap' and levels that are Markov games go together")
        return scenario

    def options(self, split: str) -> dict[str, Any]:
        """Return the options that make any environment play a split of this task."""
        own = dict(self.environment) | dict(self.on_transfer if split == "transfer" else ())
        options = {
            "game": self.scenario(split),
            "max_cycles": self.rounds // own.get("period", 1),
            "metrics": (METRICS[self.score],),
        }
        return options | ({"observation": self.observation} if self.observation else {}) | own
