"""What every game offers, and the `Outcome` of a joint action in it.

Public methods check their input. The kernels beneath them do not.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from mce_envs.arrays import NUMPY, Array, Engine, Incidence, engine_of
from mce_envs.checks import MAX_ACTIONS, MAX_PLAYERS, check_int, check_shape, check_size, check_type
from mce_envs.games.inputs import all_allowed, checked_actions, checked_profile
from mce_envs.games.params import Effects, Params, arrays_of, map_arrays, stack

Kernel = Callable[[Engine, Any, Array], Array]  # of an engine, the game on it, and an array


class Choices:
    """A joint action (games, n), and its `counts` of players, (m, games, populations)."""

    def __init__(self, e: Engine, game: "Game", actions: Array) -> None:
        m, n_games, populations = game.n_actions, actions.shape[0], game.n_populations
        cells = actions  # each player's place in the flattened counts
        if n_games * populations > 1:
            cells = actions * (n_games * populations)
        if n_games > 1:
            cells += (e.arange(n_games) * populations)[:, None]
        if populations > 1:
            cells += e.constant(game.population_of)
        self.engine, self.actions, self.cells = e, actions, cells
        self.counts = e.bincount(cells, m * n_games * populations).reshape(m, n_games, populations)

    def look_up(self, table: Array) -> Array:
        """Return each player's entry (..., games, n) of `table` (..., m, games, populations)."""
        return self.engine.take(table.reshape(*table.shape[:-3], -1), self.cells, -1)


class Switches(Protocol):
    """The common part of the payoffs: as played, (games, n), and after each lone switch."""

    payoffs: Array

    def deviations(self) -> Array:
        """Return a new array of what each player would get on each action, (m, games, n)."""

    def gains(self) -> Array | None:
        """Return the best gain of a player on each action, (m, games, populations).

        A gain of 0 may show as a loss. It is None if players on one action are not alike.
        """


class SwitchTable:
    """Switches among players who are alike. A player on action a gets `stay[a]`.

    After a switch to b it gets `table()[b, a]`, (m, m, games, populations), computed on demand.
    """

    def __init__(self, choices: Choices, stay: Array, table: Callable[[], Array]) -> None:
        self._choices, self._stay, self._make_table = choices, stay, table
        self.payoffs = choices.look_up(stay)

    @cached_property
    def _table(self) -> Array:
        return self._make_table()

    def deviations(self) -> Array:
        return self._choices.look_up(self._table)

    def gains(self) -> Array:
        return self._choices.engine.max(self._table, 0) - self._stay


class Structure(Protocol):
    """The rules of the payoffs' common part, as pure functions of a game's `Params`."""

    def switches(self, e: Engine, params: Params, choices: Choices) -> Switches: ...

    def potential(self, e: Engine, params: Params, choices: Choices) -> Array:
        """Return the common part's potential, (games,)."""

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        """Return a new array of its mean for each action and player; both (m, games, n)."""

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        """Return the same when all play `centroids` (m, games, populations).

        The result has a column per population, or per player if those are not alike.
        """


class Play(Protocol):
    """What a game's own metrics read: an `Outcome`, or at reset the means of uniform play."""

    engine: Engine
    game: Any
    counts: Array

    def mean_own_payoff(self) -> Array:
        """Return the players' mean of `Params.own_payoffs` at their actions, (games,) or (1,)."""


class Game(ABC):
    """An immutable game of `n_players` players with `n_actions` actions each.

    It is a `structure`, which holds its rules, and `params`, which hold its numbers. Players come
    in populations: consecutive blocks, of `population_sizes`, that share an action set.

    The public methods take leading batch axes, and answer on the engine of their input. The
    kernels take an engine `e`, to which `to(e)` has moved the game, and arrays with players last.
    """

    own_metrics: ClassVar[dict[str, Callable[["Play"], Array]]] = {}  # each gives (games,)
    structure: Structure
    params: Params  # setting it ends the construction
    levels: Sequence[Self] = ()  # the games behind `params.level`

    @property
    def default_metrics(self) -> tuple[str, ...]:
        """The names of the metrics that are taken unless others are chosen."""
        return ("ne_gap", "mce_gap", "pure_ne_gap", "welfare", "mean_welfare")

    def _set_size(self, population_sizes: Any, n_actions: int) -> None:
        self.population_sizes = np.array(population_sizes, dtype=np.int64)
        self.n_players = check_int("n_players", int(self.population_sizes.sum()), 1, MAX_PLAYERS)
        self.n_actions = check_int("the number of actions", n_actions, 1, MAX_ACTIONS)
        check_size("players × actions", self.n_players * n_actions, "use fewer players or actions")
        self.n_populations = len(self.population_sizes)
        self.population_of = np.repeat(np.arange(self.n_populations), self.population_sizes)
        self.headcounts = self.population_sizes.astype(np.float64)
        for array in (self.population_sizes, self.population_of, self.headcounts):
            array.flags.writeable = False

    def _checked_own_payoffs(self, name: str, own: np.ndarray) -> np.ndarray | None:
        """Return `own` (n, m) as `Params.own_payoffs`."""
        wanted = self.n_players, self.n_actions
        check_shape(name, own.shape, wanted, "have one row per player and one column per action")
        return np.ascontiguousarray(own.T)[:, None, :] if own.any() else None

    def __setattr__(self, name: str, value: Any) -> None:
        if "params" in vars(self):
            self.__delattr__(name)
        if name == "params":
            for array in arrays_of(value):
                array.flags.writeable = False
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a game is immutable; build a new one to change {name}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n_players} players, {self.n_actions} actions>"

    def payoffs(self, actions: ArrayLike) -> Array:
        """Return each player's payoff u_i(y), (..., n), for the joint action y, (..., n)."""
        return self.on_actions(lambda e, game, y: Outcome(e, game, y).payoffs, actions)

    def deviation_payoffs(self, actions: ArrayLike) -> Array:
        """Return u_i(a, y_-i), (..., n, m): what i would get if it alone switched to a."""
        return self.on_actions(
            lambda e, game, y: e.permute(Outcome(e, game, y).deviations, (1, 2, 0)), actions
        )

    def expected_payoffs(self, profile: ArrayLike) -> Array:
        """Return U_i(a, profile), (..., n, m): i's exact expected payoff for action a.

        The others draw independently from their rows of `profile`, (..., n, m).
        """
        return self.on_profile(
            lambda e, game, q: e.permute(game.expected_under(e, q), (1, 2, 0)), profile
        )

    def potential(self, actions: ArrayLike) -> Array:
        """Return the potential, (...): it rises by exactly a lone deviator's gain."""
        return self.on_actions(lambda e, game, y: Outcome(e, game, y).potential(), actions)

    def welfare(self, actions: ArrayLike) -> Array:
        """Return the mean payoff per player, (...). Tolls are transfers, and are left out."""
        return self.on_actions(lambda e, game, y: Outcome(e, game, y).welfare, actions)

    @property
    def preferences(self) -> np.ndarray:
        """The players' own payoffs f_i(a), (n, m); zeros in a game without them."""
        own = self.params.without_tolls().own_payoffs
        if own is None:
            return np.broadcast_to(0.0, (self.n_players, self.n_actions))
        with (e := engine_of(own)).scope():
            own = self._of_all_copies("preferences", self.as_chosen(e, own))
        return NUMPY.read_only(own.T, (self.n_players, len(own)))

    def _of_all_copies(self, name: str, numbers: Array) -> np.ndarray:
        """Return `numbers` without their games axis, if all copies share them."""
        if numbers.shape[-2] > 1:
            raise ValueError(
                f"each copy of this scenario has its own {name}: play one game at a time, or use "
                "what takes a row per copy, such as observations and `deviation_payoffs`"
            )
        return engine_of(numbers).to_numpy(numbers)[..., 0, :]

    def as_played(self, effects: Effects, copy: int) -> Self:
        """Return this level as an ordinary game, under the `effects` of one copy of a batch."""
        return self

    def on_actions(self, kernel: Kernel, actions: Any) -> Array:
        """Check `actions` (..., n), run `kernel` on them as (games, n), and restore the axes."""
        e = engine_of(actions)
        with e.scope():
            y = checked_actions(e, actions, self.n_players, self.n_actions)
            self._check_batch(math.prod(y.shape[:-1]))
            result = kernel(e, self.to(e), y.reshape(-1, self.n_players))
            if not e.is_concrete(actions):
                allowed = all_allowed(e, actions, self.n_actions)
                result = e.xp.where(allowed.reshape(-1, *[1] * (result.ndim - 1)), result, math.nan)
            result = result.reshape((*y.shape[:-1], *result.shape[1:]))[()]
        return e.hand_back(result)

    def on_profile(self, kernel: Kernel, profile: Any) -> Array:
        """Check `profile` (..., n, m), run `kernel` on it as (m, games, n), restore the axes."""
        e = engine_of(profile)
        with e.scope():
            q, batch = checked_profile(e, profile, self.n_players, self.n_actions)
            self._check_batch(q.shape[1])
            result = kernel(e, self.to(e), q)
            result = result.reshape((*batch, *result.shape[1:]))[()]
        return e.hand_back(result)

    def _check_batch(self, n_games: int) -> None:
        if (copies := self.n_copies) not in (1, n_games):
            raise ValueError(
                f"this game holds the numbers of {copies} copies of a scenario, so it needs one "
                f"row for each; got {n_games}"
            )

    @property
    def n_copies(self) -> int:
        """The length of the games axis of `params`: 1 for an ordinary game."""
        return max(array.shape[-2] for array in arrays_of(self.params))

    def expected_under(self, e: Engine, profile: Array) -> Array:
        """Return a new array of U_i(a, profile); both are (m, games, n)."""
        own, profile = self.params.own_payoffs, self.as_driven(e, profile)
        common = self.structure.expected(e, self.params, profile)
        return self.as_chosen(e, common if own is None else common + own)

    def expected_under_centroids(self, e: Engine, centroids: Array) -> Array:
        """Return a new array of U_i(a, ·) when all others play `centroids` (m, games, populations).

        The result is (m, games, n), or (m, games, 1) if it is the same for all players.
        """
        own, centroids = self.params.own_payoffs, self.as_driven(e, centroids)
        common = self.structure.expected_under_centroids(e, self.params, centroids)
        if self.n_populations > 1:
            common = self.to_players(e, common)
        return self.as_chosen(e, common if own is None else common + own)

    def as_driven(self, e: Engine, shares: Array) -> Array:
        """Move the `shares` (m, games, n or populations) of closed actions to their substitutes."""
        if self.params.effects.substitutes is None:
            return shares
        m, n_games, columns = shape = tuple(shares.shape)
        cells = self._substitutes(e, columns) * (n_games * columns)
        cells = cells + e.arange(n_games * columns).reshape(shape[1:])
        return e.bincount(cells, m * n_games * columns, shares).reshape(shape)

    def as_chosen(self, e: Engine, payoffs: Array) -> Array:
        """Give closed actions the `payoffs` (m, games, n or populations) of their substitutes."""
        if self.params.effects.substitutes is None:
            return payoffs
        return e.xp.take_along_axis(payoffs, self._substitutes(e, payoffs.shape[-1]), axis=0)

    def _substitutes(self, e: Engine, columns: int) -> Array:
        """Return `Effects.substitutes` for arrays with a column per population or per player."""
        substitutes = self.params.effects.substitutes
        return substitutes if columns == self.n_populations else self.to_players(e, substitutes)

    def nash_gains(self, e: Engine, q: Array) -> Array:
        """Return each player's gain (games, n) from its best reply to q (m, games, n)."""
        return e.regret(q, self.expected_under(e, q))

    def centroid_gains(self, e: Engine, q: Array, centroids: Array) -> Array:
        """Return each player's gain over q from its best reply to `centroids`."""
        return e.regret(q, self.expected_under_centroids(e, centroids))

    def consensus_gains(self, e: Engine, centroids: Array) -> Array:
        """Return the gains, (games, n) or (games, 1), when everyone plays `centroids`."""
        return self.centroid_gains(e, self.to_players(e, centroids), centroids)

    def to_players(self, e: Engine, x: Array) -> Array:
        """Spread `x` (..., populations) to (..., n); one population stays (..., 1)."""
        return x if self.n_populations == 1 else e.take(x, e.constant(self.population_of), -1)

    @property
    def strategy_shape(self) -> tuple[int, ...]:
        """The leading axes of a profile in the kernels, before those of games and players."""
        return (self.n_actions,)

    def for_users(self, e: Engine, x: Array) -> Array:
        """Return a profile (m, games, n) as (games, n, m), or a joint action as a copy."""
        return e.permute(x, (1, 2, 0)) if x.ndim > 2 else e.astype(x, e.index)

    def by_action(self, e: Engine, counts: Array) -> Array:
        """Return `counts` (m, games, populations) summed over the populations, (games, m)."""
        return e.permute(e.sum_over_players(counts), (1, 0))

    def sum_over_players(self, e: Engine, x: Array) -> Array:
        """Sum `x` (..., n); a column of `x` (..., populations) counts once for each member."""
        if x.shape[-1] == self.n_players:
            return e.sum_over_players(x)
        return e.dot_over_players(x, e.constant(self.headcounts))

    def centroids_of(self, e: Engine, q: Array) -> Array:
        """Return each population's mean of `q` (..., n), which may be those means already."""
        n = self.n_players
        if q.shape[-1] == self.n_populations:
            return q
        if self.n_populations == 1:
            return e.sum(q, -1)[..., None] / n
        members = Incidence(self.population_of, np.arange(n), (self.n_populations, n))
        totals = e.permute(e.gather_sums(members, e.permute(q.reshape(-1, n), (1, 0))), (1, 0))
        return totals.reshape(*q.shape[:-1], -1) / e.constant(self.headcounts)

    def replaced(self, **attributes: Any) -> Self:
        """Return a copy with other `params`, or another `structure`. It checks nothing."""
        game = object.__new__(type(self))
        object.__setattr__(game, "__dict__", vars(self) | attributes)
        return game

    def to(self, e: Engine) -> Self:
        """Return this game with its numbers on `e`."""
        if e is NUMPY and isinstance(arrays_of(self.params)[0], np.ndarray):
            return self
        return self.replaced(params=map_arrays(e.constant, self.params))

    def without_transfers(self) -> Self:
        """Return the game whose payoffs count as welfare."""
        return self.replaced(params=self.params.without_tolls())

    def stacked(self, levels: Sequence[Self]) -> Self:
        """Return one game with the numbers of all `levels`, which have this game's `layout`."""
        structure, params = self._shared_structure(levels)
        numbers = stack(params)._replace(level=np.arange(len(levels))[:, None])
        return self.replaced(structure=structure, params=numbers, levels=levels)

    def layout(self) -> dict[str, Any]:
        """Return, by name, what the levels of a scenario must have in common."""
        return {
            "family": type(self).__name__,
            "players per population": self.population_sizes.tolist(),
            "number of actions": self.n_actions,
        }

    def equals(self, other: "Game") -> bool:
        """Say whether `other` has the same rules and numbers."""
        ours, theirs = arrays_of(self.params), arrays_of(other.params)
        same = len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
        return same and self.layout() == other.layout()

    def definition(self) -> list[np.ndarray]:
        """Return the arrays that tell this game from another of its family."""
        return [self.population_sizes, *arrays_of(self.params.own_payoffs)]

    def cells(self) -> int:
        """Return how many numbers the largest array of a round holds for one game."""
        return self.n_players * self.n_actions

    def payoff_spread(self) -> float:
        """Return a bound on what a player can gain or lose by switching alone."""
        own = self.params.own_payoffs
        return self._common_bounds()[0] + (0.0 if own is None else float(np.ptp(own, axis=0).max()))

    def largest_payoff(self) -> float:
        """Return a bound on the size of any payoff."""
        own = self.params.own_payoffs
        return self._common_bounds()[1] + (0.0 if own is None else float(abs(own).max()))

    @abstractmethod
    def _common_bounds(self) -> tuple[float, float]:
        """Return `payoff_spread` and `largest_payoff` for the common part."""

    @abstractmethod
    def _shared_structure(self, levels: Sequence[Self]) -> tuple[Structure, list[Params]]:
        """Return a structure that suits all `levels`, and their numbers in the form it reads."""


class Outcome:
    """The joint `actions` (games, n) of `game`. Its arrays are shared: read them only.

    Attributes:
        counts: The number of players who chose each action, (m, games, populations).
        payoffs: u_i(y), (games, n).
    """

    _welfare: Array | None = None
    _deviations: Array | None = None

    def __init__(self, e: Engine, game: Game, actions: Array) -> None:
        params, choices = game.params, Choices(e, game, actions)
        self.engine, self.game, self.actions, self.counts = e, game, actions, choices.counts
        if params.effects.substitutes is not None:
            driven = choices.look_up(e.broadcast(params.effects.substitutes, choices.counts.shape))
            choices = Choices(e, game, driven)
        self._choices, self._switches = choices, game.structure.switches(e, params, choices)
        self.payoffs = self._switches.payoffs
        if params.own_payoffs is not None:
            self.payoffs = self.payoffs + self._chosen(params.own_payoffs)

    @property
    def welfare(self) -> Array:
        """The mean of the payoffs without tolls, which are transfers, (games,)."""
        if self._welfare is None:
            payoffs = self.untolled_payoffs if self.game.params.tolls else self.payoffs
            self._welfare = self.engine.sum_over_players(payoffs) / float(self.game.n_players)
        return self._welfare

    @cached_property
    def untolled_payoffs(self) -> Array:
        """The payoffs without tolls, (games, n)."""
        params, common = self.game.params.without_tolls(), self._switches.payoffs
        if params.common is not self.game.params.common:  # marginal-cost tolls are in that part
            common = self.game.structure.switches(self.engine, params, self._choices).payoffs
        return common if params.own_payoffs is None else common + self._chosen(params.own_payoffs)

    @property
    def deviations(self) -> Array:
        """u_i(a, y_-i), (m, games, n)."""
        if self._deviations is None:
            own, common = self.game.params.own_payoffs, self._switches.deviations()
            deviations = common if own is None else common + own
            self._deviations = self.game.as_chosen(self.engine, deviations)
        return self._deviations

    def largest_gain(self) -> Array:
        """Return the most that any player gains by switching alone, (games,)."""
        e = self.engine
        if (gains := self._gains_by_action()) is not None:
            return e.max_per_game(gains, self.counts)
        return e.max(e.max(self.deviations, 0) - self.payoffs, -1)

    def mean_gain(self) -> Array:
        """Return the mean over players of the most that each gains by switching alone, (games,)."""
        e = self.engine
        if (gains := self._gains_by_action()) is not None:
            totals = e.dot_over_actions(self.counts, e.maximum(gains, 0.0))
        else:
            totals = e.max(self.deviations, 0) - self.payoffs
        return e.sum_over_players(totals) / self.game.n_players

    def potential(self) -> Array:
        """Return the potential, (games,)."""
        e, params = self.engine, self.game.params
        common = self.game.structure.potential(e, params, self._choices)
        if params.own_payoffs is None:
            return common
        return common + e.sum_over_players(self._chosen(params.own_payoffs))

    def mean_own_payoff(self) -> Array:
        """Return the players' mean of `Params.own_payoffs` at their actions, (games,) or (1,)."""
        e, own = self.engine, self.game.params.own_payoffs
        if own is None:
            return e.full((1,), 0)
        return e.sum_over_players(self._chosen(own)) / self.game.n_players

    def _gains_by_action(self) -> Array | None:
        """Return `Switches.gains` if they are the players' whole gains."""
        params = self.game.params
        is_whole = params.own_payoffs is None and params.effects.substitutes is None
        return self._switches.gains() if is_whole else None

    def _chosen(self, own_payoffs: Array) -> Array:
        """Return f_i(y_i), (games, n)."""
        e, actions, (_, n_games, n) = self.engine, self._choices.actions, own_payoffs.shape
        if n_games > 1:
            return e.chosen(own_payoffs, actions)
        return e.take(own_payoffs.reshape(-1), actions * n + e.arange(n))


def even_split(game: Game, n_games: int) -> np.ndarray:
    """Return the joint actions (games, n) in which player i takes action i mod m."""
    return np.tile(np.arange(game.n_players) % game.n_actions, (n_games, 1))


def checked_game(game: object) -> Game:
    return check_type("game", game, Game, "a Game, such as games.parallel_roads()")
