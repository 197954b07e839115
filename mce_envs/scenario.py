"""Games that change: a level is drawn for each episode, and changes act within it."""

import bisect
import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from mce_envs import checks
from mce_envs.arrays import Array, Engine
from mce_envs.changes import LAST_ROUND, Change, Closure, Day, Drift, Event, Incidents, Period
from mce_envs.checks import LARGEST_PAYOFF, Fixed, check_float, check_int, check_list, check_size
from mce_envs.games import CongestionGame, Game
from mce_envs.games.params import Effects, Params
from mce_envs.statistics import Count

MAX_LEVELS = 1_000_000
_EVEN_POINTS = 100
_MAX_TRIED_SINGLY = 8  # tollable resources


class MissingDetoursWarning(UserWarning):
    """A change plans no costs, so a road network has no routes around what it does."""


class Scenario:
    """Games of one structure, of which each episode draws one, and changes to their costs.

    It goes wherever a game does. The levels drawn and the changes depend on the seed alone.

    Args:
        levels: A game, or a list of games that share their family, players, populations and
            routes. Road networks with the same links and demand take the union of their routes.
        changes: A list of objects from `mce_envs.changes`, for congestion games.
        warn: Whether to give a `MissingDetoursWarning` if a road network may lack routes.

    Attributes:
        levels: The games, with any detours open.
        stacked: One game with the numbers of all levels, as they are before round 1.

    Examples:
        >>> from mce_envs import games, play
        >>> closure = Scenario(games.pigou(4), [Closure(start=51, resources=[1])])
        >>> play(closure, "jsfp", rounds=100).game_at().loads([0, 1, 1, 1]).tolist()
        [4.0, 0.0]
    """

    levels, changes = Fixed[tuple[Game, ...]](), Fixed[tuple[Change, ...]]()
    _possible_tolls: Sequence[np.ndarray] = ()

    def __init__(
        self, levels: Game | Sequence[Game], changes: Sequence[Change] = (), *, warn: bool = True
    ) -> None:
        self._given = given = _checked_levels(levels)
        self.changes = _checked_changes(changes, given[0])
        self.n_resources = getattr(given[0], "n_resources", 0)
        self.draws = sum(change.draws for change in self.changes) * self.n_resources
        self._cost_changes = [change for change in self.changes if type(change) is not Closure]
        # Events count together only where they meet, so that a timetable keeps tight bounds.
        events = _Timetable([c for c in self.changes if type(c) is Event], self.n_resources)
        rest = [change for change in self.changes if type(change) is not Event]
        factor, extra = events.factors.max(initial=1), abs(events.extras).max(initial=0)
        self.largest_factor = float(factor) * math.prod(change.largest_factor for change in rest)
        self.largest_extra = float(extra) + sum(change.largest_extra for change in rest)
        timetable = _Timetable(_checked_plans(self.changes, given, warn), self.n_resources)
        self._turns, usual_actions = timetable.turns, given[0].n_actions
        if isinstance(given[0], CongestionGame):
            planned = timetable.distinct_effects()
            given, usual_actions = given[0].as_levels(given, planned, self._possible_tolls)
        self.levels, first = tuple(given), given[0]
        self.stacked = first if len(given) == 1 else first.stacked(self.levels)
        if has_detours := usual_actions < first.n_actions:
            substitutes = np.indices((first.n_actions, 1, first.n_populations))[0] % usual_actions
            params = self.stacked.params.changed(Effects(substitutes=substitutes))
            self.stacked = self.stacked.replaced(params=params)
        diverts = timetable.closed.any() or (timetable.turns and has_detours)
        self._diversions = _Diversions(given, timetable) if diverts else None
        self.n_players, self.n_actions = first.n_players, first.n_actions
        self.n_populations, self.population_of = first.n_populations, first.population_of
        if self.changes and not self.largest_payoff() <= LARGEST_PAYOFF:
            raise ValueError(f"changes must keep the costs below {LARGEST_PAYOFF}")

    def __repr__(self) -> str:
        changes = "".join(f", {change!r}" for change in self.changes)
        return f"<Scenario: {len(self.levels)} × {self.levels[0]!r}{changes}>"

    @property
    def varies(self) -> bool:
        """Whether it is more than one fixed game."""
        return bool(self.changes) or len(self.levels) > 1

    def equals(self, other: "Scenario") -> bool:
        """Say whether `other` has the same levels and changes."""
        return self is other or (
            self.stacked.equals(other.stacked)
            and len(self.changes) == len(other.changes)
            and all(map(_are_alike, self.changes, other.changes))
        )

    def with_tolls(self) -> "Scenario":
        """Return this scenario of congestion games with marginal-cost tolls in every level."""
        return Scenario([level.with_tolls() for level in self._given], self.changes, warn=False)

    @property
    def effects_size(self) -> int:
        """A bound on how many numbers the `Effects` of a round hold for one game."""
        diverted = (self.n_resources + self.n_actions * self.n_populations) * bool(self._diversions)
        return 2 * self.n_resources * bool(self._cost_changes) + diverted

    def payoff_spread(self) -> float:
        """Return a bound on what a player can gain or lose by switching alone."""
        return max(game.payoff_spread() for game in self._dearest_levels)

    def largest_payoff(self) -> float:
        """Return a bound on the size of any payoff, with tolls or without."""
        untolled = [game.without_transfers() for game in self._dearest_levels if game.params.tolls]
        return max(game.largest_payoff() for game in (*self._dearest_levels, *untolled))

    @cached_property
    def _dearest_levels(self) -> Sequence[Game]:
        """The levels under the largest factor and extra that the changes can bring."""
        if not self.changes:
            return self.levels
        factor, extra = (np.full((1, 1, 1), x) for x in (self.largest_factor, self.largest_extra))
        # An extra of the level itself must not cancel the bound.
        extremes = []
        for level in self.levels:
            own = level.params.effects
            own = own if own.extra is None else own._replace(extra=abs(own.extra))
            params = level.params._replace(effects=own.then(Effects(factor, extra)))
            extremes.append(level.replaced(params=params))
        return extremes

    def checked_level(self, level: Any, n_games: int) -> np.ndarray:
        """Return a user's choice of one level, or of one per game, as (games,)."""
        last = len(self.levels) - 1
        if not isinstance(level, list | tuple | range) and np.ndim(level) == 0:
            return np.full(n_games, check_int("level", np.asarray(level).item(), 0, last))
        chosen = np.asarray(check_list("level", level, "levels")).tolist()
        checks.check_shape("level", (len(chosen),), (n_games,), "hold one level per game")
        return np.array([check_int("each level", one, 0, last) for one in chosen])

    def reset_changes(self, e: Engine, n_games: int) -> tuple[Any, ...] | None:
        """Return the changes' memories before round 1; None if there are no changes."""
        memories = (change.reset(e, (n_games, self.n_resources)) for change in self._cost_changes)
        return tuple(memories) if self.changes else None

    def apply_changes(
        self, e: Engine, params: Params, memories: Sequence[Any], t: Count, random: Array
    ) -> tuple[Params, tuple[Any, ...]]:
        """Return the numbers of round t's game, and the changes' next memories.

        `params` are the copies' numbers without any changes, and `random` is (games, `draws`).
        """
        by_draw = e.permute(random.reshape(len(random), -1, self.n_resources), (1, 0, 2))
        factor = extra = None
        kept, used = [], 0
        for place, change in enumerate(self._cost_changes):
            day = Day(t, by_draw[used : (used := used + change.draws)], e)
            result = change.apply(memories[place], day)
            if type(change) not in (Event, Incidents, Drift):
                result = _checked_result(change, result, day)
            factor = result[0] if factor is None else factor * result[0]
            if change.largest_extra:
                extra = result[1] if extra is None else extra + result[1]
            kept.append(result[2])
        closed, substitutes = None, params.effects.substitutes
        if self._diversions:
            closed, substitutes = self._diversions.in_round(e, params, t)
        factor = None if factor is None else factor.T[..., None]
        extra = None if extra is None else extra.T[..., None]
        return params.changed(Effects(factor, extra, closed, substitutes)), tuple(kept)

    def rounds_to_record(self, rounds: int) -> list[int]:
        """Return evenly spaced rounds, and, if events are few, those on either side of each."""
        turns = [t for t in self._turns if t <= rounds]
        edges = [*turns, *(t - 1 for t in turns if t > 1)] if len(turns) <= _EVEN_POINTS else []
        even = np.linspace(0, rounds, _EVEN_POINTS + 1).round().astype(np.int64).clip(1)
        return sorted({*even.tolist(), *edges})


class TolledScenario(Scenario):
    """A scenario in which an authority charges from 0 to `max_toll` on the resources `tollable`.

    The other resources keep the levels' own tolls. A road network gets the detours that the
    authority's tolls call for; in each copy they open when a toll is first set.
    """

    def __init__(self, scenario: Scenario, tollable: Sequence[int], max_toll: float) -> None:
        self._max_toll, self._place = max_toll, np.zeros(scenario.n_resources, np.int64)
        self._place[list(tollable)] = range(len(tollable))
        self._is_tollable = np.isin(range(scenario.n_resources), tollable)[:, None]
        # Routes are found for these shares; with few resources, also for each and all but each.
        shares = np.outer([0, 1, 0.5], np.ones(len(tollable)))
        if len(tollable) <= _MAX_TRIED_SINGLY:
            shares = np.vstack([shares, alone := np.eye(len(tollable)), 1 - alone])
        amounts = np.zeros((len(shares), scenario.n_resources))
        amounts[:, list(tollable)] = max_toll * shares
        self._possible_tolls = list(np.unique(amounts, axis=0))
        levels = [level.without_tolls_on(tollable) for level in scenario._given]
        super().__init__(levels, scenario.changes, warn=False)

    def charged(self, e: Engine, params: Params, shares: Array) -> Params:
        """Return `params` with `shares` (games, tollable) of `max_toll` as the authority's tolls.

        `params` must be the last result in this episode, or at first the levels' own numbers.
        """
        assert params.tolls is not None
        amounts = e.take(shares.T * self._max_toll, e.constant(self._place))
        amounts = e.xp.where(e.constant(self._is_tollable), amounts, params.tolls.amounts[..., 0])
        if (substitutes := params.effects.substitutes) is not None:
            is_set, actions = e.max(shares, -1)[:, None] > 0, e.arange(self.n_actions)
            substitutes = e.xp.where(is_set, actions[:, None, None], substitutes)
            params = params.changed(Effects(substitutes=substitutes))
        return cast(CongestionGame, self.stacked).charging(e, params, amounts[..., None])

    def largest_cost(self) -> float:
        """Return a bound on the size of any payoff, and of any resource's cost without tolls."""
        games = [cast(CongestionGame, game).without_transfers() for game in self._dearest_levels]
        return max(self.largest_payoff(), *(float(game.largest_costs().max()) for game in games))


class _Timetable:
    """What some events and closures do together, in each phase between two `turns`.

    Attributes:
        turns: The rounds in which one has just begun or ended. Phase 0 comes before them all.
        factors, extras, closed: As in `Effects`, but (phases, resources).
    """

    def __init__(self, periods: Sequence[Period], n_resources: int) -> None:
        spans = np.array([(p.start, (p.end or LAST_ROUND) + 1) for p in periods]).reshape(-1, 2)
        self.turns: list[int] = sorted(set(spans[spans <= LAST_ROUND].tolist()))
        check_size("the planned changes", spans.size * n_resources, "plan fewer of them")
        first, stop = np.searchsorted(self.turns, spans.T) + 1
        hit = np.reshape([p.affected(n_resources) for p in periods], (len(periods), n_resources))
        rows = [(p.factor, p.extra, 0) if isinstance(p, Event) else (1, 0, 1) for p in periods]
        factor, extra, closes = np.reshape(rows, (-1, 3)).T[..., None]
        phases = first, stop, len(self.turns) + 1
        with np.errstate(over="ignore", invalid="ignore"):  # such a scenario is refused
            self.factors = _combined(np.multiply, np.where(hit, factor, 1.0), *phases)
            self.extras = _combined(np.add, hit * extra, *phases)
        self.closed = _combined(np.add, hit * closes, *phases).clip(max=1)

    def distinct_effects(self) -> list[Effects]:
        """Return those of the phases in which something happens, in order and each once."""
        rows = np.stack([self.factors, self.extras, self.closed], axis=1)[..., None, None]
        return [Effects(*row) for row in {row.tobytes(): row for row in rows}.values()][1:]


def _combined(
    operation: np.ufunc, values: np.ndarray, first: np.ndarray, stop: np.ndarray, n_phases: int
) -> np.ndarray:
    """Return for each phase the sum or product of the `values` whose span, [first, stop), has it.

    The odd ends of the spans are applied here. What is left covers whole pairs of phases, and is
    the same problem at half the size. Undoing a value at its end would be inexact, or divide by 0.
    """
    result = np.full((n_phases, values.shape[1]), float(operation.identity))
    if not (lasts := first < stop).any():
        return result
    values, first, stop = values[lasts], first[lasts], stop[lasts]
    for is_odd, phase in ((first % 2 == 1, first), (stop % 2 == 1, stop - 1)):
        operation.at(result, phase[is_odd], values[is_odd])
    pairs = _combined(operation, values, (first + 1) // 2, stop // 2, (n_phases + 1) // 2)
    return operation(result, pairs.repeat(2, axis=0)[:n_phases])


class _Diversions:
    """Which resources are closed in each round, and which action stands in for each action."""

    def __init__(self, levels: Sequence[CongestionGame], timetable: _Timetable) -> None:
        closed, case_of_phase = np.unique(timetable.closed, axis=0, return_inverse=True)
        cells = len(closed) * len(levels) * levels[0].route_sets.route_of.size
        check_size("the substitutes of closed routes", cells, "use fewer closures or levels")
        self._turns, self._case_of_phase = np.array(timetable.turns), case_of_phase.ravel()
        self._closed = closed[..., None, None]  # in case 0 nothing is
        self._substitutes = np.stack([level.substitutes(closed) for level in levels], axis=2)

    def in_round(self, e: Engine, params: Params, t: Count) -> tuple[Array | None, Array | None]:
        """Return round t's `Effects.closed` and `.substitutes`, for the copies with `params`."""
        at_first = params.effects.substitutes
        if isinstance(t, int):  # a round without a closure can then skip all the work
            phase = bisect.bisect_right(self._turns, t)
            if not (case := int(self._case_of_phase[phase])):
                return None, None if phase else at_first
        else:
            phase = e.count_true(e.constant(self._turns) <= t)
            case = e.constant(self._case_of_phase)[phase]
        substitutes = e.constant(self._substitutes)[case]
        if params.level is not None:
            substitutes = e.take(substitutes, params.level[:, 0], 1)
        if at_first is not None and not isinstance(t, int):
            substitutes = e.xp.where(phase > 0, substitutes, at_first)
        return e.constant(self._closed)[case], substitutes


def as_scenario(game: Any) -> Scenario:
    """Return a scenario as it is, and a game as a scenario of one level."""
    expected = "a Game, such as games.parallel_roads(), or a Scenario"
    checks.check_type("game", game, Game | Scenario, expected)
    return game if isinstance(game, Scenario) else Scenario(game)


def _are_alike(one: Change, other: Change) -> bool:
    ours, theirs = vars(one), vars(other)
    return (type(one), ours.keys()) == (type(other), theirs.keys()) and all(
        x is theirs[name] or np.array_equal(x, theirs[name]) for name, x in ours.items()
    )


def _checked_levels(levels: Any) -> Sequence[Any]:
    given = [levels] if isinstance(levels, Game) else check_list("levels", levels, "games")
    check_int("the number of levels", len(given), 1, MAX_LEVELS)
    for place, level in enumerate(given):
        checks.check_type(f"levels[{place}]", level, Game, "a Game")
    wanted = given[0].layout() if len(given) > 1 else {}
    for place, level in enumerate(given[1:], 1):
        for name, value in level.layout().items():
            if value != wanted[name]:
                both = f", {wanted[name]!r}; got {value!r}"
                shown = both if len(both) < 80 else ""  # not the bytes of a long array
                raise ValueError(f"levels[{place}] must have the {name} of levels[0]{shown}")
    return given


def _checked_changes(changes: Any, game: Game) -> tuple[Change, ...]:
    given = [changes] if isinstance(changes, Change) else check_list("changes", changes, "changes")
    for place, change in enumerate(given):
        name = f"changes[{place}]"
        checks.check_type(name, change, Change, "a Change, such as changes.Drift(0.1)")
        if not isinstance(game, CongestionGame):
            raise ValueError(
                f"{name}, {type(change).__name__}, needs a congestion game without states; "
                f"got a {type(game).__name__}"
            )
        check_int(f"{name}.draws", change.draws)
        check_float(f"{name}.largest_factor", change.largest_factor, 0)
        check_float(f"{name}.largest_extra", change.largest_extra, 0)
    return tuple(change.for_game(cast(CongestionGame, game)) for change in given)


def _checked_plans(changes: Sequence[Change], levels: Sequence[Any], warn: bool) -> list[Period]:
    """Return the events and closures that `changes` plan."""
    periods: list[Period] = []
    for change in changes:
        name = type(change).__name__
        plan = check_list(f"{name}.planned()", change.planned(), "events and closures")
        if not all(isinstance(period, Event | Closure) for period in plan):
            raise TypeError(f"{name}.planned() must list events and closures, got {plan!r:.60}")
        if warn and not plan and any(level.needs_detours for level in levels):
            warnings.warn(
                f"{name} plans no costs, so this network has no detours for it, and drivers may be "
                "stuck on a slow link; load the network with spare routes, as with k_shortest=6",
                MissingDetoursWarning,
                stacklevel=3,
            )
        periods += [period.for_game(levels[0]) for period in plan]
    return periods


def _checked_result(change: Change, result: Any, day: Day) -> tuple[Array, Array, Any]:
    """Check what a user's change returned. Compiled code cannot raise, and gives NaN instead."""
    e, name, shape = day.engine, f"{type(change).__name__}.apply", tuple(day.random.shape[1:])
    if not isinstance(result, tuple) or len(result) != 3:
        raise TypeError(f"{name} must return (factor, extra, memory), got {result!r:.60}")
    checked = []
    for given, what in zip(result, ("factor", "extra"), strict=False):
        x, high = e.asarray(given), getattr(change, f"largest_{what}")
        low, sizes = -high if what == "extra" else 0, zip(x.shape[::-1], shape[::-1], strict=False)
        if x.ndim > 2 or any(size not in (1, wanted) for size, wanted in sizes):
            raise ValueError(
                f"{name} must return a {what} that broadcasts to (games, resources) = {shape}, "
                f"got shape {tuple(x.shape)}"
            )
        x = e.broadcast(x, shape)
        allowed = (x >= low) & (x <= high)
        if e.is_concrete(allowed) and not e.xp.all(allowed):
            raise ValueError(
                f"{name} must keep its {what} from {abs(low) and low} to largest_{what} = {high}, "
                f"got {e.to_numpy(x[~allowed])[0]} in round {day.round}"
            )
        checked.append(e.xp.where(allowed, x, math.nan))
    if not change.largest_extra:  # the extra is then left out, so its NaN must show here
        checked[0] = checked[0] + checked[1]
    return checked[0], checked[1], result[2]
