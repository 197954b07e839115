"""The congestion game, and its tolls."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mce_envs import checks
from mce_envs.arrays import NUMPY, Array, Engine, engine_of
from mce_envs.checks import LARGEST_PAYOFF, check_finite, check_list, check_shape
from mce_envs.games.base import Choices, Game
from mce_envs.games.congestion.costs import Costs, TableCosts, changed, costs_from
from mce_envs.games.congestion.routes import RouteSets, route_sets_from
from mce_envs.games.congestion.traffic import Traffic, traffic_for
from mce_envs.games.params import Effects, Params, Tolls, arrays_of, map_arrays


class CongestionGame(Game):
    """u_i(y) = f_i(y_i) - Σ_{r in y_i} c_r(load_r(y)), where the load counts i too.

    Args:
        costs: One per resource: polynomial coefficients, lowest first, or a function from an
            array of loads to an array of costs. A function is called once, on the loads 1 to n.
        routes: Lists of resource numbers; by default one route per resource. With several
            populations, one list of routes for each. Shorter lists repeat to fill the actions.
        n_players: A number, or one number per population.
        preferences: f, of shape (n, m); by default 0.

    Examples:
        With k users, road 0 costs k and road 1 costs k + 0.5:

        >>> game = CongestionGame([[0, 1], [0.5, 1]], n_players=2)
        >>> game.payoffs([0, 1]).tolist()
        [-1.0, -1.5]
        >>> game.deviation_payoffs([0, 1]).tolist()
        [[-1.0, -2.5], [-2.0, -1.5]]
    """

    structure: Traffic
    vehicles_per_player: float | None = None  # only a road network has it
    needs_detours = False  # whether it has only the routes that its present costs call for

    def __init__(
        self,
        costs: Sequence[Any],
        routes: Sequence[Any] | None = None,
        n_players: int | Sequence[int] | None = None,
        preferences: Any = None,
    ) -> None:
        costs = check_list("costs", costs, "costs, one per resource")
        if not costs:
            raise ValueError("costs must hold at least one resource")
        if preferences is not None:
            preferences = check_finite("preferences", preferences, ndim=2)
            n_players = len(preferences) if n_players is None else n_players
        route_sets = route_sets_from(routes, n_players, len(costs))
        self._set_size(route_sets.population_sizes, route_sets.n_actions)
        own = None if preferences is None else self._checked_own_payoffs("preferences", preferences)
        checked = costs_from(dict(enumerate(costs)), route_sets.users, self.n_players)
        self._assemble(route_sets, checked, own)

    def _assemble(self, routes: RouteSets, costs: Costs, own: np.ndarray | None = None) -> None:
        """End the construction: after this the game is immutable. Its size is set before."""
        self.route_sets, self.n_resources = routes, routes.n_resources
        rewards = self._checked(costs.negated())
        self.structure = traffic_for(routes, [rewards])
        self.params = Params(rewards, own)

    def _checked(self, rewards: Costs) -> Costs:
        allowed = rewards.largest(self.route_sets.users) <= LARGEST_PAYOFF
        if not allowed.all():
            raise ValueError(
                f"costs[{np.argmin(allowed)}] must stay finite and below {LARGEST_PAYOFF} at "
                "every load; use a larger unit"
            )
        return rewards

    @property
    def has_tolls(self) -> bool:
        return self.params.tolls is not None

    @property
    def default_metrics(self) -> tuple[str, ...]:
        charges = self.params.tolls is not None and bool(self.params.tolls.amounts.any())
        return super().default_metrics + ("revenue",) * charges

    def with_tolls(self, amounts: Any = None, values_of_time: Any = None) -> Self:
        """Return this game with these tolls, in place of any earlier ones.

        Player i pays a toll as `toll / values_of_time[i]` units of cost. Tolls are transfers: they
        count in rewards and gaps, and not in welfare.

        Args:
            amounts: The toll on each resource, in money, or a mapping from some resources to
                theirs. By default they are marginal-cost tolls, worth (k - 1)(c(k) - c(k - 1))
                with k users. Everyone then pays for the delay that they cause, so the potential
                is the total welfare.
            values_of_time: One positive number, or one per player; by default the present ones,
                which are 1 at first.

        Examples:
            >>> road = CongestionGame([[0, 1]], n_players=2)
            >>> road.with_tolls().payoffs([0, 0]).tolist()
            [-3.0, -3.0]
            >>> road.with_tolls([6], values_of_time=[1, 3]).payoffs([0, 0]).tolist()
            [-8.0, -4.0]
        """
        values, nothing = self._checked_values_of_time(values_of_time), np.zeros(self.n_resources)
        if amounts is not None:
            return self._tolled(self._checked_amounts(amounts, values.min()), nothing, values)
        if np.ptp(values) > 0:
            raise ValueError(
                "marginal-cost tolls need equal values_of_time, or the game has no exact "
                "potential; give fixed amounts instead"
            )
        return self._tolled(nothing, nothing + 1, values)

    def without_tolls_on(self, resources: Sequence[int]) -> Self:
        """Return a tolled game that charges nothing on `resources`, and elsewhere as this one."""
        kept, tolls = np.ones(self.n_resources), self.params.tolls
        kept[list(resources)] = 0
        amounts, marginal = (tolls.amounts.ravel(), tolls.marginal.ravel()) if tolls else (0, 0)
        return self._tolled(kept * amounts, kept * marginal, self.values_of_time[None])

    def _tolled(self, amounts: np.ndarray, marginal: np.ndarray, values: np.ndarray) -> Self:
        """Return this game with the fields of `Tolls`, of which the first two are (resources,)."""
        params, structure = self.params.without_tolls(), self.structure
        tolls = Tolls(*params[:2], amounts[:, None, None], marginal[:, None, None], values)
        if marginal.any():
            params = params._replace(common=self._checked(tolls.common.marginal(marginal > 0)))
            structure = traffic_for(self.route_sets, [params.common, tolls.common])
        params = params._replace(tolls=tolls)
        if amounts.any() or not marginal.all():
            params = self.charging(NUMPY, params, tolls.amounts)
        return self.replaced(structure=structure, params=params)

    def charging(self, e: Engine, params: Params, amounts: Array) -> Params:
        """Return a tolled game's `params` with the fixed tolls `amounts` (resources, games, 1)."""
        routes, tolls = self.route_sets, params.tolls
        assert tolls is not None
        by_route = e.gather_sums(routes.used_by, amounts[..., 0])
        by_action = e.permute(e.take(by_route, e.constant(routes.route_of)), (0, 2, 1))
        own = 0.0 if tolls.own_payoffs is None else tolls.own_payoffs
        return params._replace(
            own_payoffs=own - self.to_players(e, by_action) / tolls.values_of_time,
            tolls=tolls._replace(amounts=amounts),
        )

    @property
    def values_of_time(self) -> np.ndarray:
        """What a unit of cost is worth to each player, in money, (n,)."""
        tolls = self.params.tolls
        values = self._of_all_copies("values_of_time", tolls.values_of_time) if tolls else 1.0
        return np.broadcast_to(values, self.n_players)

    def _checked_values_of_time(self, given: Any) -> np.ndarray:
        n = self.n_players
        values = self.values_of_time if given is None else check_finite("values_of_time", given)
        if values.ndim:
            check_shape("values_of_time", values.shape, (n,), "hold one value per player")
        if values.min() <= 0:
            raise ValueError(f"values_of_time must be positive, got {values.min()}")
        return np.broadcast_to(values, (1, n))

    def _checked_amounts(self, given: Any, lowest_value_of_time: float) -> np.ndarray:
        given = self._amounts_by_number(given) if isinstance(given, Mapping) else given
        amounts = check_finite("amounts", given)
        check_shape("amounts", amounts.shape, (self.n_resources,), "hold one toll per resource")
        if amounts.min() < 0:
            raise ValueError(
                f"amounts must not be negative, got the toll {amounts.min()} on resource "
                f"{amounts.argmin()}"
            )
        if amounts.max() / LARGEST_PAYOFF > lowest_value_of_time:
            raise ValueError(f"amounts over values_of_time must stay below {LARGEST_PAYOFF}")
        return amounts

    def _amounts_by_number(self, amounts: Mapping[Any, Any]) -> list[Any]:
        tolls = {}
        for resource, toll in amounts.items():
            for number in self.resource_numbers("each key of amounts", resource):
                if number in tolls:
                    raise ValueError(f"amounts names resource {number} twice")
                tolls[number] = checks.check_float(f"amounts[{resource!r}]", toll)
        return [tolls.get(number, 0.0) for number in range(self.n_resources)]

    def loads(self, actions: ArrayLike) -> Array:
        """Return the number of players on each resource, (..., resources)."""
        return self.on_actions(lambda e, g, y: g.loads_of(e, Choices(e, g, y).counts), actions)

    def loads_of(self, e: Engine, counts: Array) -> Array:
        """Return the loads (games, resources) of the `counts` (m, games, populations)."""
        return e.permute(self.structure.loads(e, self.as_driven(e, counts))[..., 0], (1, 0))

    def rewards_at(self, e: Engine, loads: Array) -> Array:
        """Return minus the costs at `loads` (resources, games, 1) and at one more, stacked.

        Marginal-cost tolls count, and fixed tolls do not.
        """
        return changed(self.params.effects, self.params.common.now_and_joined(e, loads))

    def resource_costs(self, actions: ArrayLike) -> Array:
        """Return what each resource costs a user, tolls included, (..., resources).

        For an empty resource that is what it would cost its first user. Fixed tolls count at the
        players' mean value of time.
        """

        def kernel(e: Engine, game: Self, y: Array) -> Array:
            params, counts = game.params, Choices(e, game, y).counts
            loads = e.maximum(game.structure.loads(e, game.as_driven(e, counts)), 1.0)
            costs = 0.0 - game.rewards_at(e, loads)[0]
            if tolls := params.tolls:
                costs += tolls.amounts / e.xp.mean(tolls.values_of_time, axis=-1, keepdims=True)
            return e.permute(costs[..., 0], (1, 0))

        return self.on_actions(kernel, actions)

    def numbers_of(self, name: str, resources: Any) -> list[int]:
        """Return the numbers of a user's list of resources, in its order."""
        named = check_list(name, resources, "resources")
        return [r for one in named for r in self.resource_numbers(f"each of {name}", one)]

    def resource_numbers(self, name: str, resource: Any) -> list[int]:
        """Return the numbers of the resources that a user named as `resource`."""
        return [checks.check_int(name, resource, 0, self.n_resources - 1)]

    def as_levels(
        self, levels: Sequence[Self], planned: Sequence[Effects], tolls: Sequence[np.ndarray]
    ) -> tuple[Sequence[Self], int]:
        """Return `levels`, of which this game is the first, as a scenario will play them.

        The second result is the number of their actions before any detours were added.

        Args:
            levels: The games that the user gave.
            planned: The effects that the scenario is sure to meet.
            tolls: Amounts (resources,) that an authority may charge on top of the levels' own.
        """
        return levels, self.n_actions

    def substitutes(self, closed: np.ndarray) -> np.ndarray:
        """Return `Effects.substitutes` while resources are `closed`, (cases, m, populations).

        `closed` is (cases, resources). A closed action's substitute is the open one that is the
        cheapest at a load of 1 without tolls, and of those the lowest.
        """
        routes, actions = self.route_sets, np.arange(self.n_actions)[:, None]
        rewards = self.without_transfers().rewards_at(NUMPY, np.ones((self.n_resources, 1, 1)))[0]
        mantissas, exponents = np.frexp(-routes.sums(rewards.ravel()))
        costs = np.ldexp(mantissas.round(13), exponents)  # the order of a sum must not break a tie
        is_closed = np.array([routes.sums(row) > 0 for row in closed])
        if (stranded := is_closed.all(axis=1).any(axis=0)).any():
            raise ValueError(f"a Closure leaves population {stranded.argmax()} no open route")
        cheapest = np.where(is_closed, np.inf, costs).argmin(axis=1, keepdims=True)
        return np.where(is_closed, cheapest, actions)

    def as_played(self, effects: Effects, copy: int) -> Self:
        """Closed actions become repeats of their substitutes, and their routes are dropped."""
        if not arrays_of(effects):
            return self

        def of_copy(x: Array) -> np.ndarray:
            return engine_of(x).to_numpy(x)[:, [copy if x.shape[1] > 1 else 0]].astype(np.float64)

        effects = map_arrays(of_copy, effects)
        params = self.params._replace(effects=effects._replace(substitutes=None))
        if effects.substitutes is None:
            return self.replaced(params=params)
        substitutes = effects.substitutes[:, 0].astype(np.int64)

        def copied(own: Array | None) -> Array | None:
            by_player = substitutes[:, None, self.population_of]
            return None if own is None else np.take_along_axis(own, by_player, 0)

        routes, tolls = self.route_sets.substituted(substitutes), params.tolls
        tolls = tolls and tolls._replace(own_payoffs=copied(tolls.own_payoffs))
        structure = traffic_for(routes, [params.common, params.without_tolls().common])
        params = params._replace(own_payoffs=copied(params.own_payoffs), tolls=tolls)
        return self.replaced(route_sets=routes, structure=structure, params=params)

    def layout(self) -> dict[str, Any]:
        routes = [array.tobytes() for array in self.route_sets.definition()]
        return super().layout() | {"number of resources": self.n_resources, "routes": routes}

    def definition(self) -> list[np.ndarray]:
        params, routes, costs = self.params, self.route_sets, self.params.common.definition()
        if isinstance(params.common, TableCosts):  # a resource on no route plays no part
            is_used = np.isin(range(self.n_resources), routes.resources)
            costs = [row if used else row[:0] for row, used in zip(costs, is_used, strict=True)]
        arrays = [*super().definition(), *routes.definition(), *costs]
        if params.tolls and (params.tolls.amounts.any() or (self.values_of_time != 1).any()):
            arrays += [params.tolls.amounts, params.tolls.values_of_time]
        return arrays + arrays_of(params.effects)

    def cells(self) -> int:
        if self.route_sets.is_parallel:
            return super().cells()
        return max(super().cells(), self.n_actions**2 * self.n_populations, self.n_resources)

    def largest_costs(self) -> np.ndarray:
        """Return a bound on the size of each resource's cost, without fixed tolls."""
        effects, largest = self.params.effects, self.params.common.largest(self.route_sets.users)
        if effects.extra is not None:
            effects = effects._replace(extra=-abs(effects.extra))
        return changed(effects, largest[:, None, None]).ravel()

    def _common_bounds(self) -> tuple[float, float]:
        dearest = float(self.route_sets.sums(self.largest_costs()).max())
        return 2 * dearest, dearest

    def _shared_structure(self, levels: Sequence[Self]) -> tuple[Traffic, list[Params]]:
        if any(level.has_tolls for level in levels):
            levels = [level if level.has_tolls else level.without_tolls_on([]) for level in levels]
        numbers = [level.params for level in levels]
        if any(params.effects.factor is not None for params in numbers):
            numbers = [p.changed(Effects(np.ones((self.n_resources, 1, 1)))) for p in numbers]
        if any(isinstance(params.common, TableCosts) for params in numbers):
            numbers = [self._tabulated(params) for params in numbers]
        rewards = [p.common for p in numbers] + [p.tolls.common for p in numbers if p.tolls]
        return traffic_for(self.route_sets, rewards), numbers

    def _tabulated(self, params: Params) -> Params:
        users, tolls = self.route_sets.users, params.tolls
        tolls = tolls and tolls._replace(common=tolls.common.tabulated(users))
        return params._replace(common=params.common.tabulated(users), tolls=tolls)
