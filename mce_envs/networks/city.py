"""A network with its drivers, and what its links cost them under changes and tolls.

All of it runs on the host: there SciPy searches, and a B of 1e-70 does not underflow in float32.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.io.tables import NodesLike
from mce_envs.networks.link_costs import LinkCosts
from mce_envs.networks.network import Network
from mce_envs.networks.shortest_paths import ShortestPaths

_MAX_FACTOR = 1e9  # it closes a link as well as a larger one, and nothing overflows
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class City:
    """A network, and the populations of players who drive on it, each between one pair of nodes.

    Attributes:
        origins, destinations, sizes: One for each population.
        values_of_time: One for each player.
        vehicles_per_player, max_routes, k_shortest: As in `NetworkOptions`.
        places: Where the input puts the nodes, if it does.
    """

    network: Network
    origins: Ints
    destinations: Ints
    sizes: Ints
    values_of_time: Floats
    vehicles_per_player: float
    max_routes: int | None
    k_shortest: int | None
    places: NodesLike | None = None

    @cached_property
    def pair_of(self) -> Ints:
        """The pair of each population. Distinct pairs are numbered in the order of the input."""
        keys = self.origins * (self.destinations.max() + 1) + self.destinations
        return pd.factorize(keys)[0]

    @cached_property
    def pair_ends(self) -> tuple[Ints, Ints]:
        """The origin and the destination of each pair."""
        first = np.unique(self.pair_of, return_index=True)[1]
        return self.origins[first], self.destinations[first]

    @property
    def pair_vehicles(self) -> Floats:
        return np.bincount(self.pair_of, self.sizes * self.vehicles_per_player).astype(np.float64)

    @cached_property
    def search(self) -> ShortestPaths:
        return ShortestPaths(self.network, *self.pair_ends)

    @cached_property
    def classes(self) -> tuple[Ints, Floats, Ints]:
        """The pair, value of time and size of each class: a population's players of one value."""
        values, value_of_player = np.unique(self.values_of_time, return_inverse=True)
        keys = np.repeat(np.arange(len(self.sizes)) * len(values), self.sizes) + value_of_player
        keys, sizes = np.unique(keys, return_counts=True)
        return self.pair_of[keys // len(values)], values[keys % len(values)], sizes


@dataclass(frozen=True)
class Conditions:
    """A city's links in one game. Flows are in vehicles, and need not be those of whole players.

    Attributes:
        factor, extra, closed, amounts, marginal: One for each link; see `Effects` and `Tolls`.
    """

    city: City
    factor: Floats
    extra: Floats
    closed: Floats
    amounts: Floats
    marginal: Floats

    @property
    def base(self) -> LinkCosts:
        """The costs before any change."""
        return self.city.network.costs

    def for_assignment(self) -> LinkCosts:
        """Return the changed costs without tolls. The assignment takes a negative one as 0."""
        base, factor = self.base, np.minimum(self.factor, _MAX_FACTOR)
        fixed = np.maximum(factor * base.fixed + self.extra, 0)
        return replace(base, fixed=fixed, delay=factor * base.delay)

    def costs(self, flows: Floats | float) -> Floats:
        """Return each link's cost to one vehicle, without tolls."""
        return self.factor * self.base(flows) + self.extra

    def tolls(self, flows: Floats) -> Floats:
        """Return each link's toll for one vehicle, in money."""
        return self.amounts + self._marginal_tolls(flows) * self.city.values_of_time[0]

    def beckmann(self, flows: Floats, fixed_tolls: float) -> float:
        """Return the Beckmann objective, which leaves all tolls out."""
        return float(flows @ (self.factor * self.base.averaged()(flows) + self.extra))

    def wardrop_gap(self, flows: Floats, fixed_tolls: float) -> float:
        """Return the average excess cost; `fixed_tolls` is their mean cost to a player."""
        city, costs = self.city, self.costs(flows) + self._marginal_tolls(flows)
        search, (pairs, values, sizes) = city.search.avoiding(self.closed), city.classes
        weights = 1 / values if self.amounts.any() else 0 * values
        least = _least_costs(search, costs, self.amounts, pairs, weights) @ sizes
        excess = flows @ costs / city.vehicles_per_player - least
        return float(np.maximum(excess / len(city.values_of_time) + fixed_tolls, 0))

    def _marginal_tolls(self, flows: Floats) -> Floats | float:
        """Return (k - 1)(c(k) - c(k - 1)) for k players, in units of cost, if that is charged."""
        if not self.marginal.any():
            return 0.0
        step = self.city.vehicles_per_player
        others = np.maximum(flows - step, 0)
        return self.marginal * self.factor * others / step * (self.base(flows) - self.base(others))


def _least_costs(
    search: ShortestPaths, costs: Floats, tolls: Floats, pairs: Ints, weights: Floats
) -> Floats:
    """Return the least cost of each of `pairs`, at the link costs `costs + its weight · tolls`.

    A pair's least cost is concave in the weight. So if it meets a chord in the middle, it follows
    that chord throughout, and many different weights need few searches.
    """
    least, waiting = np.empty(len(pairs)), [np.arange(len(pairs))]

    def at(weight: float, entries: Ints) -> Floats:
        return search.costs(costs + weight * tolls)[pairs[entries]]

    while waiting:
        entries = waiting.pop()
        weight = weights[entries]
        low, high = weight.min(), weight.max()
        least[entries] = first = at(low, entries)
        if low == high:
            continue
        last, middle = at(high, entries), (low + high) / 2
        least[entries] += (last - first) * (weight - low) / (high - low)
        bends = (low < weight) & (weight < high)
        if bends.any():
            bends &= at(middle, entries) - (first + last) / 2 > _ROUNDING * abs(last)
        halves = entries[bends & (weight <= middle)], entries[bends & (weight > middle)]
        waiting += [half for half in halves if half.size]
    return least
