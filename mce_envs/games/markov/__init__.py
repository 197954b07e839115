"""Markov congestion games: players move through states of their own, and meet in the costs."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from mce_envs.arrays import NUMPY, Array, Engine, engine_of
from mce_envs.checks import LARGEST_PAYOFF, check_int, check_list, check_size
from mce_envs.games.base import Game, Kernel
from mce_envs.games.congestion.costs import (
    Costs,
    Expectation,
    TableCosts,
    Users,
    costs_from,
    expectation_for,
)
from mce_envs.games.congestion.routes import population_sizes_from
from mce_envs.games.inputs import checked_distributions, real_numbers
from mce_envs.games.markov.process import (
    Process,
    cells_of,
    deterministic,
    expected_sum,
    picked,
    regrets_of,
    with_equal_horizons,
)
from mce_envs.games.params import Params, map_arrays

MAX_HORIZON = 100_000
_FREE = (0.0,)  # the cost of the extra resource that stands for none


class Numbers(NamedTuple):
    """A Markov game's `Params.common`. As elsewhere, `costs` holds minus the resources' costs."""

    process: Process
    costs: Costs


class Crowds:
    """Takes the expected costs of resources, when each player uses them independently."""

    def __init__(self, all_costs: Sequence[Costs], sizes: np.ndarray, n_resources: int) -> None:
        self._expectation, self._sizes = expectation_for(all_costs), sizes
        self._n_resources = n_resources
        self.can_pool = len(sizes) == 1 or not isinstance(all_costs[0], TableCosts)

    @cached_property
    def of_players(self) -> Expectation:
        return self._expectation(Users())

    @cached_property
    def of_populations(self) -> Expectation:
        groups = np.tile(self._sizes.astype(np.float64), (self._n_resources, 1, 1))
        return self._expectation(Users(groups=groups))


class MarkovCongestionGame(Game):
    """Each player moves through its own states for `horizon` steps, and pays for crowding.

    In step t, from 0, a player in state s who takes action a gets `rewards[t, s, a] - c_r(k)`.
    Here r is `resources[s, a]`, and k counts the players who use r in that step, itself included.
    Then it moves, whatever the others do. Its return is the plain sum.

    A policy is a table of probabilities: (horizon, S, m) for all players, or
    (..., k, horizon, S, m), where k is 1, the number of populations or n.

    Args:
        transitions: The probabilities (S, m, S) of the next state; or, for many states, a pair
            (successors, probabilities), both (S, m, j).
        costs: One per resource, as in `CongestionGame`.
        start: The distribution of the first state, (S,) or (populations, S).
        horizon: The number of steps.
        n_players: A number, or one number per population.
        rewards: A player's own part, which broadcasts to (populations, horizon, S, m).
        resources: The resource that an action in a state uses, (S, m), or -1 for none; by default
            the state itself.
        features: What a player sees, which broadcasts to (populations, horizon, S, d); by default
            its state and its population, one-hot.
        grid: The (rows, columns) in which pictures lay out the states; by default one row.

    Attributes:
        pays_by_state: Whether all actions of each state use one resource.

    Examples:
        Two players start in room 0, and action a leads to room a. A room costs k for k players.
        Under uniform play they pay 2 in the first step, and 1.5 on average in the second:

        >>> game = MarkovCongestionGame([np.eye(2)] * 2, [[0, 1]] * 2, [1, 0], 2, n_players=2)
        >>> float(game.welfare(np.full((2, 2, 2), 0.5)))
        -3.5
    """

    structure: Crowds  # type: ignore[assignment]

    def __init__(
        self,
        transitions: Any,
        costs: Sequence[Any],
        start: Any,
        horizon: int = 16,
        n_players: int | Sequence[int] = 60,
        rewards: Any = None,
        resources: Any = None,
        features: Any = None,
        *,
        grid: tuple[int, int] | None = None,
    ) -> None:
        costs = check_list("costs", costs, "costs, one per resource")
        sizes = population_sizes_from(n_players)
        self.horizon, self.n_resources = check_int("horizon", horizon, 1, MAX_HORIZON), len(costs)
        process = Process.checked(
            *(transitions, start, rewards, resources, features),
            n_populations=len(sizes),
            horizon=self.horizon,
            n_resources=self.n_resources,
        )
        m, self.n_states = process.resources.shape[:2]
        self._set_size(sizes, m)
        self.pays_by_state = bool((process.resources == process.resources[0]).all())
        self.grid = _checked_grid(grid, self.n_states)
        self._distinct_costs, self._cost_of = _distinct_costs([*costs, _FREE], self.n_players)
        self.structure = Crowds([self._distinct_costs], self.population_sizes, len(costs) + 1)
        # A table that several resources share stays one array, into which all their starts point.
        by_resource = map_arrays(
            lambda x: x.take(self._cost_of, -3) if x.ndim > 2 else x, self._distinct_costs
        )
        self.params = Params(Numbers(process, by_resource))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, {self.n_states} states, {self.horizon} steps>"

    @property
    def process(self) -> Process:
        return self.params.common.process

    @property
    def n_features(self) -> int:
        features = self.process.features
        return self.n_states + self.n_populations if features is None else features.shape[-1]

    def occupancy(self, policy: Any) -> Array:
        """Return the probability of each step, state and action.

        It has the shape of `policy`, but at least a row per population if there are several.
        """
        return self._tables_for(policy, lambda e, game, occupancy: occupancy)

    def best_reply(self, policy: Any) -> Array:
        """Return a deterministic table for each row of `occupancy(policy)`.

        It is the best policy for one player of that row, while all others keep to `policy`.
        """

        def kernel(e: Engine, game: Self, occupancy: Array) -> Array:
            values = game.process.action_values(e, game.expected_under(e, occupancy))
            return deterministic(e, e.xp.argmax(values, axis=1), game.n_actions)

        return self._tables_for(policy, kernel)

    def welfare(self, policy: Any) -> Array:
        """Return the mean expected return per player, (...)."""

        def kernel(e: Engine, game: Self, occupancy: Array) -> Array:
            returns = expected_sum(e, occupancy, game.expected_under(e, occupancy))
            return game.sum_over_players(e, returns) / game.n_players

        return self.on_profile(kernel, policy)

    def observations(self) -> np.ndarray:
        """Return the default observation everywhere, float32 (populations, horizon, S, d).

        It is the features, and then the time as t / horizon. So a network's policy is
        `softmax(net(game.observations()))`.
        """
        shape = self.n_populations, self.horizon, self.n_states, self.n_features + 1
        check_size("the observations", math.prod(shape), "give the game a few `features`")
        self._check_batch(1)
        populations, steps, states = np.indices(shape[:3], sparse=True)
        table = np.empty(shape, np.float32)
        table[..., :-1] = self.features_at(NUMPY, steps, populations, states, 0)
        table[..., -1] = steps / self.horizon
        return table

    def features_at(self, e: Engine, t: Any, populations: Any, states: Array, games: Any) -> Array:
        """Return the features (..., d) at these indexes, which broadcast to (...)."""
        if (table := self.process.features) is None:
            columns, population = e.arange(self.n_features), self.n_states + populations[..., None]
            return e.astype((columns == states[..., None]) | (columns == population), e.real)
        steps, n_populations, n_states, n_games, _ = table.shape
        rows = (t % steps * n_populations + populations) * n_states + states
        return picked(e, table, rows if n_games == 1 else rows * n_games + games)

    def on_actions(self, kernel: Kernel, actions: Any) -> NoReturn:
        raise TypeError(
            "a Markov congestion game has no payoffs of one joint action: score a policy with "
            "metrics.ne_gap or game.welfare"
        )

    def expected_payoffs(self, profile: Any) -> Array:
        return self.payoffs(profile)

    def on_profile(self, kernel: Kernel, profile: Any) -> Array:
        """Check a policy, run `kernel` on its occupancy as a table, and restore the batch axes."""
        e = engine_of(profile)
        with e.scope():
            policy, batch = self.checked_policy(e, profile)
            self._check_batch(policy.shape[-2])
            game = self.to(e)
            result = kernel(e, game, game.occupancy_of(e, policy))
            result = result.reshape((*batch, *result.shape[1:]))[()]
        return e.hand_back(result)

    def _tables_for(self, policy: Any, kernel: Kernel) -> Array:
        tables = self.on_profile(lambda e, *rest: self.for_users(e, kernel(e, *rest)), policy)
        return tables[0] if np.ndim(policy) == 3 and self.n_populations == 1 else tables

    def checked_policy(
        self, e: Engine, policy: Any, name: str = "policy"
    ) -> tuple[Array, tuple[int, ...]]:
        """Return a user's `policy` as a table, and its batch axes."""
        policy = real_numbers(e, name, policy)
        shape, wanted = tuple(policy.shape), (self.horizon, self.n_states, self.n_actions)
        k, allowed = math.prod(shape[-4:-3]), sorted({1, self.n_populations, self.n_players})
        if shape[-3:] != wanted or k not in allowed or 0 in shape:
            raise ValueError(
                f"{name} must have shape (horizon, S, m), here {wanted}, or "
                f"(..., k, horizon, S, m) with k in {allowed}; got {shape}"
            )
        self.check_tables(math.prod(shape[:-4]), max(k, self.n_populations))
        rows = e.permute(e.asarray(policy).reshape(-1, k, *wanted), (4, 2, 3, 0, 1))
        table = checked_distributions(
            e, rows, lambda t, s, _, row: f"{name}: step {t}, state {s} of table {row}"
        )
        return e.permute(table, (1, 0, 2, 3, 4)), shape[:-4]

    def check_tables(self, n_games: int, k: int) -> None:
        """Refuse to plan for k columns in each of `n_games` games, if that is past the limit."""
        steps = max(self.horizon, len(self.process.successors))
        crowd = self.horizon * (self.n_resources + 1)
        check_size(
            f"the tables of {k:,} policies in {n_games:,} games",
            n_games * k * max(steps * self.n_states * self.n_actions, crowd),
            "share one policy per population, or take fewer games at once",
        )

    @property
    def strategy_shape(self) -> tuple[int, ...]:
        return self.horizon, self.n_actions, self.n_states

    def for_users(self, e: Engine, x: Array) -> Array:
        """Return a table as (games, k, horizon, S, m)."""
        return e.permute(x, (3, 4, 0, 2, 1))

    def uniform_policy(self, e: Engine, n_games: int, k: int = 1) -> Array:
        return e.full((*self.strategy_shape, n_games, k), 1 / self.n_actions)

    def occupancy_of(self, e: Engine, policy: Array) -> Array:
        """Return the occupancy of a table of policies, with a column per population at least."""
        return self.process.occupancy(e, policy, self.spread(e, self.process.start, policy))

    def expected_under(self, e: Engine, profile: Array) -> Array:
        """Return the table of each column's expected rewards, when the others have that occupancy.

        The steps go side by side as further games, so that one expectation serves them all.
        """
        horizon, _, _, n_games, k = profile.shape
        slots, n_resources = horizon * n_games, self.n_resources + 1
        rows = self.process.resources[..., 0] * slots + e.arange(slots).reshape(-1, 1, 1, n_games)
        usage = e.bincount(cells_of(e, rows, k), n_resources * slots * k, profile)
        costs = Params(self.params.common.costs).of_games(e, e.arange(slots) % n_games).common
        crowding = self._expected_crowding(e, costs, usage.reshape(n_resources, slots, k))
        return picked(e, crowding, rows) + self.spread(e, self.process.rewards, profile)

    def _expected_crowding(self, e: Engine, costs: Costs, usage: Array) -> Array:
        """Return E[-c_r(1 + the other users)], for the probabilities `usage` (resources, _, k)."""
        if usage.shape[-1] > self.n_populations:
            return self.structure.of_players(e, costs, usage)
        if self.structure.can_pool:
            return self.structure.of_populations(e, costs, usage)
        cells = math.prod(usage.shape[:2]) * self.n_players
        check_size("tabulated costs among several populations", cells, "give polynomial costs")
        each = self.structure.of_players(e, costs, self.to_players(e, usage))
        return e.take(each, e.asarray(self.population_sizes.cumsum() - 1, e.index), -1)

    def centroid_gains(self, e: Engine, q: Array, centroids: Array) -> Array:
        """Return each column's gain (games, k) over the occupancy q, against `centroids`."""
        return self.gains(e, q, self.expected_under(e, centroids))

    def nash_gains(self, e: Engine, q: Array) -> Array:
        return self.centroid_gains(e, q, q)

    def consensus_gains(self, e: Engine, centroids: Array) -> Array:
        return self.nash_gains(e, centroids)

    def gains(self, e: Engine, occupancy: Array, rewards: Array) -> Array:
        """Return what the best policy for `rewards` gains over `occupancy`, (games, k)."""
        regrets = regrets_of(e, self.process.action_values(e, rewards))
        return expected_sum(e, occupancy, self.spread(e, regrets, occupancy))

    def spread(self, e: Engine, x: Array, like: Array) -> Array:
        """Return `x` (..., populations) with a column per player, if `like` has more than `x`."""
        return self.to_players(e, x) if like.shape[-1] > x.shape[-1] else x

    def of_players(self, e: Engine, x: Array, indexes: Any, axes: int = 1) -> Array:
        """Return each player's x[..., indexes[g, i], g, its column], (..., games, n).

        `x` is (..., length, games or 1, k), with one column, or one per population or player.
        Its `length` may be several `axes`, which `indexes` run through as one.
        """
        shape = x.shape
        n_games, k = shape[-2:]
        if n_games > 1:
            indexes = indexes * n_games + e.arange(n_games)[:, None]
        if k > 1:
            columns = e.arange(k) if k == self.n_players else e.constant(self.population_of)
            indexes = indexes * k + columns
        return e.take(x.reshape((*shape[: -2 - axes], -1)), indexes, -1)

    def by_action(self, e: Engine, counts: Array) -> Array:
        """Return the mean over the steps of `Game.by_action`, over all states."""
        return super().by_action(e, e.sum(e.sum(counts, 2), 0) / self.horizon)

    def layout(self) -> dict[str, Any]:
        return super().layout() | {
            "horizon": self.horizon,
            "number of states": self.n_states,
            "number of resources": self.n_resources,
            "number of features": self.n_features,
            "choice to have default features": self.process.features is None,
        }

    def definition(self) -> list[np.ndarray]:
        arrays = [x for x in self.process if x is not None] + self._distinct_costs.definition()
        return [*super().definition(), np.array([self.horizon]), self._cost_of, *arrays]

    def cells(self) -> int:
        return max(super().cells(), 2 * (self.n_resources + 1), self.n_populations * self.n_states)

    def _common_bounds(self) -> tuple[float, float]:
        """Return bounds on a gain over a whole play, and on the reward of one step."""
        everyone = np.full(self._cost_of.max() + 1, self.n_players)
        largest = self._distinct_costs.largest(everyone).max() + abs(self.process.rewards).max()
        return 2 * self.horizon * float(largest), float(largest)

    def stacked(self, levels: Sequence[Self]) -> Self:
        return super().stacked(levels).replaced(pays_by_state=all(x.pays_by_state for x in levels))

    def _shared_structure(self, levels: Sequence[Self]) -> tuple[Any, list[Params]]:
        costs = [level.params.common.costs for level in levels]
        distinct = [level._distinct_costs for level in levels]
        tabulated = [isinstance(one, TableCosts) for one in distinct]
        lie_alike = all(tabulated) and len({level._cost_of.tobytes() for level in levels}) == 1
        if any(tabulated) and not lie_alike:  # then each resource needs a table of its own
            size = len(levels) * len(self._cost_of) * self.n_players
            check_size("the levels' tables of costs", size, "give polynomial costs")
            distinct = costs = [level._tabulated() for level in levels]
        processes = with_equal_horizons([level.process for level in levels])
        structure = Crowds(distinct, self.population_sizes, self.n_resources + 1)
        return structure, [Params(Numbers(*pair)) for pair in zip(processes, costs, strict=True)]

    def _tabulated(self) -> TableCosts:
        everyone = np.full(self._cost_of.max() + 1, self.n_players)
        rows = self._distinct_costs.tabulated(everyone).definition()
        return TableCosts.from_loads([rows[row] for row in self._cost_of])


def _distinct_costs(costs: Sequence[Any], n_players: int) -> tuple[Costs, np.ndarray]:
    """Return minus the distinct `costs`, and which of them each resource has.

    So `[function] * S` is called and tabulated once, however many states there are.
    """
    first: dict[int, int] = {}
    numbers, cost_of = np.unique(
        [first.setdefault(id(cost), r) for r, cost in enumerate(costs)], return_inverse=True
    )
    everyone = np.full(len(numbers), n_players)
    distinct = costs_from({r: costs[r] for r in numbers.tolist()}, everyone, n_players)
    if not (allowed := distinct.largest(everyone) <= LARGEST_PAYOFF).all():
        raise ValueError(
            f"costs[{numbers[allowed.argmin()]}] must stay below {LARGEST_PAYOFF} at every load"
        )
    return distinct.negated(), cost_of


def _checked_grid(grid: Any, n_states: int) -> tuple[int, ...]:
    sides = [1, n_states] if grid is None else check_list("grid", grid, "two integers")
    if len(sides) != 2 or math.prod(check_int("grid", side, 1) for side in sides) != n_states:
        raise ValueError(f"grid must be (rows, columns) of {n_states} states in all, got {grid}")
    return tuple(sides)
