"""Changes to a congestion game within an episode: resource r costs `factor · c_r(k) + extra`.

Several changes' factors multiply, and their extras add. They act on the cost without tolls: fixed
tolls stay, and marginal-cost tolls follow. A `Closure` takes resources away. Rounds count from 1.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from mce_envs import checks
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import MAX_DEVIATIONS, gaussian
from mce_envs.checks import NonNegative, Probability, check_float, checked_fields
from mce_envs.games import CongestionGame
from mce_envs.statistics import Count

__all__ = ["Change", "Closure", "Day", "Drift", "Event", "Incidents"]

LAST_ROUND = 2**31 - 1


class Day(NamedTuple):
    """What a change knows when it sets a round's costs. It never sees the actions.

    Attributes:
        round: The round about to be played, from 1.
        random: Fresh uniform numbers in [0, 1), (draws, games, resources).
        engine: The engine of these arrays.
    """

    round: Count
    random: Array
    engine: Engine


class Change(ABC):
    """A rule for the costs of each round. Like a learner, it keeps what changes in its memory.

    Attributes:
        draws: How many random numbers it needs per resource and round.
        largest_factor, largest_extra: Bounds on the factor and on the size of the extra, from
            which the bounds of observations follow.
    """

    draws: int = 0
    largest_factor: float = 1.0
    largest_extra: float = 0.0

    def reset(self, e: Engine, shape: tuple[int, int]) -> Any:
        """Return the memory before round 1; `shape` is (games, resources)."""
        return None

    @abstractmethod
    def apply(self, memory: Any, day: Day) -> tuple[Array, Array, Any]:
        """Return the round's factor and extra, which broadcast to `shape`, and the next memory."""

    def planned(self) -> Sequence["Period"]:
        """Return the costs that this change plans, as a list of `Event`; by default none.

        A road network adds the detours that they call for, and opens them when the first one
        starts. The costs themselves still come from `apply`. A `Closure` in the list takes place.
        """
        return ()

    def for_game(self, game: CongestionGame) -> Self:
        """Return this change as it applies to `game`, or refuse that game."""
        return self


@dataclass(frozen=True)
class Period(Change):
    """What `Event` and `Closure` share: some resources, from round `start` to round `end`."""

    start: int
    end: int | None = None
    resources: Sequence[Any] | None = None
    _numbers: ClassVar[list[int]]  # of `resources`; `for_game` sets them

    def __post_init__(self) -> None:
        checks.check_int("start", self.start, 1, LAST_ROUND)
        if self.end is not None:
            checks.check_int("end", self.end, self.start, LAST_ROUND)
        if self.resources is not None:
            resources = checks.check_list("resources", self.resources, "resources")
            if not resources:
                raise ValueError("resources must name at least one resource")
            if not isinstance(self.resources, tuple):  # which may be one link's end nodes
                vars(self)["resources"] = resources

    def planned(self) -> Sequence["Period"]:
        return [self]

    def for_game(self, game: CongestionGame) -> Self:
        if self.resources is None:
            return self
        period = copy.copy(self)
        vars(period)["_numbers"] = game.numbers_of("resources", self.resources)
        return period

    def affected(self, n_resources: int) -> np.ndarray:
        """Return 1 for each of its resources, and 0 for the others."""
        affected = np.zeros(n_resources)
        affected[slice(None) if self.resources is None else self._numbers] = 1
        return affected


@dataclass(frozen=True)
class Closure(Period):
    """Nobody uses the resources in the rounds from `start` to `end`, both included.

    A player who chooses a route through one takes its population's cheapest open route, and is
    paid for that. "Cheapest" is at a load of 1, in the level's own costs without tolls, and the
    lowest action wins a tie. A closure that leaves a population no route is refused.

    Args:
        start, end: Its first and last round; None lasts to the end of the episode.
        resources: A list of their numbers. On a road network, a link may also be a pair of end
            nodes, a `link_id` or a `name`, as in `[(10, 15), "7", "High Street"]`.
    """

    def __post_init__(self) -> None:
        if self.resources is None:
            raise TypeError("a Closure needs resources, as in Closure(100, 300, resources=[2])")
        super().__post_init__()

    def apply(self, memory: None, day: Day) -> tuple[float, float, None]:
        return 1.0, 0.0, None


@dataclass(frozen=True)
class Event(Period):
    """A planned change of costs, such as roadworks, in the rounds from `start` to `end`.

    Args:
        start, end: Its first and last round; None lasts to the end of the episode.
        resources: As in `Closure`; by default all.
        factor, extra: What the costs are multiplied by, and what is then added.
    """

    factor: NonNegative = 1.0
    extra: Annotated[float, check_float] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(checked_fields(self))
        if (self.factor, self.extra) == (1, 0):
            raise ValueError("an Event needs a factor or an extra; to close a road, use Closure")
        vars(self).update(largest_factor=max(self.factor, 1.0), largest_extra=abs(self.extra))

    def reset(self, e: Engine, shape: tuple[int, int]) -> Array:
        return e.asarray(self.affected(shape[1])[None])

    def apply(self, memory: Array, day: Day) -> tuple[Array, Array, Array]:
        hit = memory * ((day.round >= self.start) & (day.round <= (self.end or LAST_ROUND)))
        return hit * self.factor + (1 - hit), hit * self.extra, memory


@dataclass(frozen=True)
class Incidents(Change):
    """Random incidents, independent between resources. All are calm before round 1.

    Args:
        rate: The probability that a calm resource is hit in a round.
        duration: The mean length of an incident: it ends with probability 1 / `duration`.
        factor: What a resource's cost is multiplied by meanwhile.
    """

    rate: Probability
    duration: Annotated[float, partial(check_float, low=1)]
    factor: NonNegative
    draws = 1

    def __post_init__(self) -> None:
        vars(self).update(checked_fields(self))
        vars(self)["largest_factor"] = max(self.factor, 1)

    def reset(self, e: Engine, shape: tuple[int, int]) -> Array:
        return e.full(shape, False, e.xp.bool)

    def apply(self, memory: Array, day: Day) -> tuple[Array, float, Array]:
        e, random = day.engine, day.random[0]
        hit = e.xp.where(memory, random >= 1 / self.duration, random < self.rate)
        return e.xp.where(hit, e.full((1, 1), self.factor), 1.0), 0.0, hit


@dataclass(frozen=True)
class Drift(Change):
    """Slow random drift: each resource's log factor is a stationary AR(1) process.

    Args:
        scale: Its standard deviation. It is clipped at 6 of them.
        persistence: Its correlation from one round to the next; 0 is day-to-day noise.
    """

    scale: Annotated[float, partial(check_float, low=0, high=10)]
    persistence: Probability = 0.95
    draws = 2

    def __post_init__(self) -> None:
        vars(self).update(checked_fields(self))
        vars(self)["largest_factor"] = math.exp(MAX_DEVIATIONS * self.scale)

    def reset(self, e: Engine, shape: tuple[int, int]) -> Array:
        return e.full(shape, 0)

    def apply(self, memory: Array, day: Day) -> tuple[Array, float, Array]:
        e, kept = day.engine, self.persistence * (day.round > 1)  # round 1 is a stationary draw
        deviations = kept * memory + (1 - kept**2) ** 0.5 * gaussian(e, *day.random)
        clipped = e.clipped(deviations, -MAX_DEVIATIONS, MAX_DEVIATIONS, e.real)
        return e.xp.exp(self.scale * clipped), 0.0, deviations
