"""The costs of all resources as functions of their loads: low polynomials, or tables.

Either is a tuple of arrays, and so can be `Params.common`. Loads are (resources, games, 1).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.checks import check_finite, check_size
from mce_envs.expectations import moments
from mce_envs.expectations.count_tables import CountTables, bernoulli_pmfs
from mce_envs.games.inputs import evaluated
from mce_envs.games.params import Effects

# Past this degree the moments of a rarely used resource lose too many digits.
MAX_POLYNOMIAL_DEGREE = 6
_ORDERS = MAX_POLYNOMIAL_DEGREE + 1
_NOW_AND_JOINED = np.array([0.0, 1.0]).reshape(2, 1, 1, 1)


class PolynomialCosts(NamedTuple):
    """c_r(k) = Σ_j coefficients[j, r] · k^j, and its `differences` as `moments` defines them."""

    coefficients: Array
    differences: Array

    @classmethod
    def of(cls, coefficients: np.ndarray) -> Self:
        """Return the costs with `coefficients` (resources, powers)."""
        degree = np.flatnonzero(coefficients.any(axis=0)).max(initial=1)
        coefficients = np.column_stack([coefficients, np.zeros(len(coefficients))])[:, : degree + 1]
        differences = moments.signed_differences(coefficients)
        return cls(coefficients.T.copy()[..., None, None], differences[..., None, None])

    def now_and_joined(self, e: Engine, loads: Array) -> Array:
        """Return c(load) and c(load + 1), stacked; any finite value where that cannot occur."""
        return e.polyval(self.coefficients, loads + e.constant(_NOW_AND_JOINED))

    def summed(self, e: Engine, loads: Array, on_host: Self) -> Array:
        """Return c(1) + ... + c(load), by Newton's series: Σ_j Δ^j c(1) · C(load, j + 1).

        `on_host` holds costs of the same layout in NumPy, since these may be traced.
        """
        total, subsets = 0.0, 1.0
        for order, difference in enumerate(self.differences[:, 0]):
            subsets = subsets * (loads - order) / (order + 1)
            total = total + difference * subsets
        return total

    def definition(self) -> list[np.ndarray]:
        return [np.ascontiguousarray(self.coefficients[..., 0, 0].T)]

    def marginal(self, where: np.ndarray) -> Self:
        """Return k·c(k) - (k - 1)·c(k - 1), the cost and the harm to others, `where` it is true."""
        powers = range(len(self.coefficients))
        matrix = [
            [(-1) ** (j - i) * math.comb(j + 1, i) * (i <= j) for i in powers] for j in powers
        ]
        (plain,) = self.definition()
        return self.of(np.where(where[:, None], plain @ np.array(matrix, dtype=np.float64), plain))

    def negated(self) -> Self:
        return type(self)(0.0 - self.coefficients, 0.0 - self.differences)

    def never_rises(self) -> bool:
        """Say whether c(k + 1) <= c(k) is known to hold throughout."""
        return bool((self.differences[1:, 0] <= 0).all())

    def largest(self, users: np.ndarray) -> np.ndarray:
        """Return a bound on |c_r| at the loads 1 to `users[r]`."""
        with np.errstate(over="ignore", invalid="ignore"):
            return _values(abs(self.coefficients[..., 0, 0]), users)

    def tabulated(self, users: np.ndarray) -> "TableCosts":
        rows = zip(self.definition()[0], users, strict=True)
        return TableCosts.from_loads([_values(c, np.arange(1.0, k + 1)) for c, k in rows])


class TableCosts(CountTables):
    """c_r at every load that resource r can have. The methods are those of `PolynomialCosts`."""

    @classmethod
    def from_loads(cls, rows: Sequence[np.ndarray]) -> Self:
        """Return the costs c_r(k) = rows[r][k - 1]."""
        return cls.of([np.append(0.0, row) for row in rows])

    def now_and_joined(self, e: Engine, loads: Array) -> Array:
        return self.at(e, e.astype(loads + e.constant(_NOW_AND_JOINED), e.index))

    def summed(self, e: Engine, loads: Array, on_host: Self) -> Array:
        # Row by row: one running sum over all rows would lose the small ones.
        rows = zip(on_host.starts.flat, on_host.ends.flat, strict=True)
        sums = [e.xp.cumulative_sum(self.values[:, a : b + 1], axis=1) for a, b in rows]
        return self._replace(values=e.xp.concat(sums, axis=1)).at(e, e.astype(loads, e.index))

    def definition(self) -> list[np.ndarray]:
        return [row[1:] for row in self.rows()]

    def marginal(self, where: np.ndarray) -> Self:
        rows = zip(self.rows(), where, strict=True)
        return self.from_loads([c[1:] + on * np.arange(len(c) - 1) * np.diff(c) for c, on in rows])

    def negated(self) -> Self:
        return self._replace(values=0.0 - self.values)

    def never_rises(self) -> bool:
        return all((np.diff(row) <= 0).all() for row in self.definition())

    def largest(self, users: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(abs(self.values[0]), self.starts.ravel())

    def tabulated(self, users: np.ndarray) -> Self:
        return self


def _values(coefficients: np.ndarray, loads: np.ndarray) -> np.ndarray:
    return np.polynomial.polynomial.polyval(loads, coefficients, tensor=False)


Costs: TypeAlias = PolynomialCosts | TableCosts


def changed(effects: Effects, rewards: Array, rows: Array | None = None) -> Array:
    """Return `rewards` (..., rows, games, k) under `factor` and `extra`; may consume `rewards`.

    Being linear, this holds for expected rewards too, which keeps every gap exact.
    """
    if effects.factor is not None:
        rewards *= effects.factor if rows is None else effects.factor[rows]
    if effects.extra is not None:
        rewards -= effects.extra if rows is None else effects.extra[rows]
    return rewards


class Users(NamedTuple):
    """Who may use some `resources`, or all if that is None, beside their `certain` users.

    With `groups` (resources, 1, i), entry i stands for that many independent players.
    """

    resources: np.ndarray | None = None
    certain: np.ndarray | None = None
    groups: np.ndarray | None = None


# From costs and probabilities p[r, g, i] to E[c_r(certain_r + 1 + the users other than i)].
Expectation = Callable[[Engine, Any, Array], Array]
ExpectationMaker = Callable[[Users], Expectation]


class PolynomialExpectation:
    def __init__(self, users: Users) -> None:
        self._resources, certain, self._groups = users
        if certain is not None:  # Δ^j c(1 + certain) = Σ_i C(certain, i - j) · Δ^i c(1)
            steps = np.subtract.outer(range(_ORDERS), range(_ORDERS))
            subsets = moments.binomials(certain, _ORDERS)[steps]
            self._shift = (subsets * (steps >= 0)[..., None, None, None])[:, :, None]
        self._subsets = None
        if self._groups is not None and self._groups.shape[-1] == 1:
            self._subsets = moments.binomials(self._groups - 1, _ORDERS)

    def __call__(self, e: Engine, costs: PolynomialCosts, p: Array) -> Array:
        differences, orders = costs.differences, len(costs.differences)
        if self._resources is not None:
            differences = e.take(differences, e.constant(self._resources), 2)[:, None]
            shift = e.constant(self._shift)[:orders, :orders]
            differences = e.dot_over_actions(shift, differences)
        if self._subsets is not None:  # all k others share p, so e_j is C(k, j) · p^j
            return e.polyval(differences[:, 0] * e.constant(self._subsets)[:orders], p)
        groups = None if self._groups is None else e.constant(self._groups)
        return moments.leaving_each_out(e, differences, p, groups)


class TableExpectation:
    """It takes at most one group per resource."""

    def __init__(self, log_tail_bound: float, users: Users) -> None:
        self._log_tail_bound, self._users = log_tail_bound, users
        self._others = None if users.groups is None else np.maximum(users.groups - 1.0, 0.0)

    def __call__(self, e: Engine, tables: CountTables, p: Array) -> Array:
        resources, certain, _ = self._users
        if resources is not None and certain is not None:
            tables = tables.select(e.constant(resources), e.constant(certain)[:, None, None])
        if self._others is None:
            return tables.leaving_each_out(e, bernoulli_pmfs(e, p), self._log_tail_bound)[1]
        return tables.with_binomial(e, self._others, p, self._log_tail_bound)[1]


def expectation_for(all_costs: Sequence[Costs]) -> ExpectationMaker:
    """Return the method of taking expectations that is exact for `all_costs`, of one kind."""
    bounds = [costs.log_tail_bound() for costs in all_costs if isinstance(costs, TableCosts)]
    return partial(TableExpectation, max(bounds)) if bounds else PolynomialExpectation


def costs_from(specs: Mapping[int, Any], users: np.ndarray, n_players: int) -> Costs:
    """Return the costs that a user gave as coefficients or functions, by the resource's number."""
    named = {f"costs[{r}]": spec for r, spec in specs.items()}
    polynomials = {
        name: _coefficients(name, spec) for name, spec in named.items() if not callable(spec)
    }
    if len(polynomials) == len(named) and max(map(len, polynomials.values())) <= _ORDERS:
        coefficients = np.zeros((len(named), _ORDERS))
        for row, given in zip(coefficients, polynomials.values(), strict=True):
            row[: len(given)] = given
        return PolynomialCosts.of(coefficients)
    check_size(
        "the tables of costs", users.sum(), "give the costs as polynomials of degree 6 or less"
    )
    loads = np.arange(1, n_players + 1)
    named |= {name: np.polynomial.Polynomial(c) for name, c in polynomials.items()}
    return TableCosts.from_loads(
        [
            evaluated(name, function, loads, "load")[:top].copy()
            for (name, function), top in zip(named.items(), users, strict=True)
        ]
    )


def _coefficients(name: str, spec: Any) -> np.ndarray:
    coefficients = check_finite(name, spec)
    if coefficients.ndim != 1 or len(coefficients) == 0:
        raise (TypeError if coefficients.ndim == 0 else ValueError)(
            f"{name} must be a list of coefficients, lowest first, or a function; got {spec!r:.60}"
        )
    return coefficients[: np.flatnonzero(coefficients).max(initial=0) + 1]
