"""What a network's links cost under changes and tolls, and the metrics that follow from that.

All of it runs on the host: there SciPy searches, and a B of 1e-70 does not underflow in float32.
"""

from dataclasses import dataclass

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.games.params import Params
from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.drivers import Drivers
from mce_envs.networks.link_costs import LinkCosts
from mce_envs.networks.shortest_paths import ShortestPaths

_ROUNDING = 1e-14


def conditions_table(e: Engine, params: Params, n_games: int, n_links: int) -> Array:
    """Return each game's arrays of `Conditions`, (games, 5, links)."""
    tolls, zeros = params.tolls, e.full((n_links, n_games, 1), 0)
    given = *params.effects[:3], tolls and tolls.amounts, tolls and tolls.marginal
    usual = 1, 0, 0, 0, 0
    rows = [zeros + (value if x is None else x) for x, value in zip(given, usual, strict=True)]
    return e.permute(e.xp.stack(rows)[..., 0], (2, 0, 1))


@dataclass(frozen=True)
class Conditions:
    """One game's links. Flows are in vehicles, and need not be those of whole players.

    Attributes:
        calm: The costs before any change.
        factor, extra, closed, amounts, marginal: One for each link; see `Effects` and `Tolls`.
    """

    calm: LinkCosts
    drivers: Drivers
    factor: Floats
    extra: Floats
    closed: Floats
    amounts: Floats
    marginal: Floats

    def costs(self, flows: Floats | float) -> Floats:
        """Return each link's cost to one vehicle, without tolls."""
        return self.factor * self.calm(flows) + self.extra

    def tolls(self, flows: Floats) -> Floats:
        """Return each link's toll for one vehicle, in money."""
        return self.amounts + self._marginal_tolls(flows) * self.drivers.values_of_time[0]

    def beckmann(self, flows: Floats) -> float:
        return float(flows @ (self.factor * self.calm.averaged()(flows) + self.extra))

    def wardrop_gap(self, search: ShortestPaths, flows: Floats, fixed_tolls: float) -> float:
        """Return the average excess cost; `fixed_tolls` is their mean cost to a player."""
        drivers, costs = self.drivers, self.costs(flows) + self._marginal_tolls(flows)
        search = search.avoiding(self.closed)
        if self.amounts.any():
            populations, values, sizes = drivers.classes
            least = _least_costs(search, costs, self.amounts, populations, 1 / values) @ sizes
        else:
            least = search.costs(costs) @ drivers.sizes
        excess = flows @ costs / drivers.vehicles_per_player - least
        return float(np.maximum(excess / len(drivers.values_of_time) + fixed_tolls, 0))

    def _marginal_tolls(self, flows: Floats) -> Floats | float:
        """Return (k - 1)(c(k) - c(k - 1)) for k players, in units of cost, if that is charged."""
        if not self.marginal.any():
            return 0.0
        step = self.drivers.vehicles_per_player
        others = np.maximum(flows - step, 0)
        return self.marginal * self.factor * others / step * (self.calm(flows) - self.calm(others))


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
