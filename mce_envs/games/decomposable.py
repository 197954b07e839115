"""Decomposable games: a private payoff, plus a term φ of the counts that all players share.

A user describes φ by a `Form` or a plain function. For a game's size that becomes a `Term`, which
is the game's structure, and some numbers, which are its `Params.common`.
"""

import copy
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sparse import count_vectors
from mce_envs.checks import check_finite, check_list, check_size
from mce_envs.expectations.convolutions import log_tail_bound_for
from mce_envs.expectations.count_tables import CountTables, bernoulli_pmfs, look_up
from mce_envs.games.base import Choices, Game, Structure, Switches, SwitchTable
from mce_envs.games.inputs import evaluated
from mce_envs.games.params import Params

_FEWER_NOW_MORE = np.arange(-1, 2).reshape(3, 1, 1, 1)
_NEGLIGIBLE = 1e-24
_MAX_SUMS = 10_000_000
_MAX_WORK = 2_000_000_000  # players × span²; the convolutions take a few hundred steps for each
MAX_COUNT_VECTORS = 2_000_000  # of n players or fewer: C(n + m, m)
_MAX_TABLE_CELLS = 20_000_000


class Term(Structure, ABC):
    """φ for n players and m actions, given its `numbers`. Counts are (m, games, 1)."""

    form: object  # what levels must share
    cells = 0  # numbers per game in its largest array, where that can pass n · m and m²
    log_tail_bound = 0.0  # where it needs convolutions

    @abstractmethod
    def value(self, e: Engine, numbers: Any, counts: Array, /) -> Array:
        """Return φ(counts), (games, 1)."""

    @abstractmethod
    def definition(self, numbers: Any, /) -> list[np.ndarray]:
        """Return the arrays that fix φ, if it is held as numbers."""

    @abstractmethod
    def bounds(self, numbers: Any, /) -> tuple[float, float]:
        """Return bounds on how far a lone switch can change φ, and on the size of φ."""

    def switched(self, e: Engine, numbers: Any, counts: Array, value: Array, /) -> Array:
        """Return out[b, a] = φ after one player goes from a to b, (m, m, games, 1).

        `value` is φ(counts). Where b is a, or nobody is on a, any finite value will do.
        A form overrides this with a formula that does not evaluate φ for each switch.
        """
        unit = e.astype(diagonal(e, len(counts)), e.real)
        moves = (unit[:, :, None] - unit[:, None]) * e.astype(counts > 0, e.real)
        return self.value(e, numbers, counts[:, None, None] + moves)

    def switches(self, e: Engine, params: Params, choices: Choices) -> Switches:
        counts = choices.counts
        stay = e.broadcast(self.value(e, params.common, counts), tuple(counts.shape))

        def table() -> Array:
            switched = self.switched(e, params.common, counts, stay)
            return e.xp.where(diagonal(e, len(counts)), stay, switched)

        return SwitchTable(choices, stay, table)

    def potential(self, e: Engine, params: Params, choices: Choices) -> Array:
        return self.value(e, params.common, choices.counts)[:, 0]


def diagonal(e: Engine, m: int) -> Array:
    """Return out[b, a] = (b == a), (m, m, 1, 1)."""
    return e.constant(_identity(m))


@functools.lru_cache(maxsize=8)
def _identity(m: int) -> np.ndarray:
    return np.eye(m, dtype=bool)[..., None, None]


class Form(ABC):
    """A form of φ that keeps expectations exact at any size."""

    @abstractmethod
    def term(self, n: int, m: int) -> tuple[Term, Any]:
        """Return φ for n players and m actions, and its numbers."""


class DecomposableGame(Game):
    """u_i(y) = f_i(y_i) + φ(counts(y)): assumption A.2 of Swenson, Kar and Xavier; A.3 if f = 0.

    Args:
        own: f, of shape (n, m).
        shared: φ. `Separable`, `Pairwise` and `Aggregative` are exact at any size. A plain
            function from counts (..., m) to (...) has expected payoffs only in small games.

    Examples:
        Two players are paid the size of the largest group, and the first likes action 1:

        >>> game = DecomposableGame([[0, 0.5], [0, 0]], lambda counts: counts.max(axis=-1))
        >>> game.payoffs([1, 1]).tolist()
        [2.5, 2.0]
    """

    structure: Term

    def __init__(self, own: Any, shared: Form | Callable[[np.ndarray], Any]) -> None:
        own = check_finite("own", own, ndim=2)
        n, m = own.shape
        self._set_size([n], m)
        check_size("the table of switches between actions", m * m, "use fewer actions", 4_000_000)
        own = self._checked_own_payoffs("own", own)
        term_and_numbers = (
            shared.term(n, m) if isinstance(shared, Form) else _plain_term(shared, n, m)
        )
        self.structure, numbers = term_and_numbers
        self.params = Params(numbers, own)

    def layout(self) -> dict[str, Any]:
        return super().layout() | {"form of the shared term": self.structure.form}

    def definition(self) -> list[np.ndarray]:
        return [*super().definition(), *self.structure.definition(self.params.common)]

    def cells(self) -> int:
        return max(super().cells(), self.n_actions**2, self.structure.cells)

    def _common_bounds(self) -> tuple[float, float]:
        return self.structure.bounds(self.params.common)

    def _shared_structure(self, levels: Sequence[Self]) -> tuple[Term, list[Params]]:
        term = copy.copy(self.structure)
        term.cells = max(level.structure.cells for level in levels)
        term.log_tail_bound = max(level.structure.log_tail_bound for level in levels)
        return term, [level.params for level in levels]


class Separable(Form):
    """φ = Σ_a g_a(count_a).

    `functions` holds one g_a per action. Each is called once, on the array of counts 0 to n.
    """

    def __init__(self, functions: Sequence[Callable[[np.ndarray], Any]]) -> None:
        self.functions = check_list("functions", functions, "functions, one per action")

    def term(self, n: int, m: int) -> tuple[Term, Any]:
        if len(self.functions) != m:
            raise ValueError(
                f"Separable needs {m} functions, one per action; got {len(self.functions)}"
            )
        counts = np.arange(n + 1)
        tables = CountTables.of(
            [evaluated(f"functions[{a}]", g, counts, "count") for a, g in enumerate(self.functions)]
        )
        return SeparableTerm(n, m, tables.log_tail_bound()), tables


class SeparableTerm(Term):
    form = "Separable"

    def __init__(self, n: int, m: int, log_tail_bound: float) -> None:
        self._others, self.log_tail_bound = np.full((m, 1, 1), n - 1.0), log_tail_bound

    def value(self, e: Engine, tables: CountTables, counts: Array) -> Array:
        return e.sum(tables.at(e, e.astype(counts, e.index)), 0)

    def switched(self, e: Engine, tables: CountTables, counts: Array, value: Array) -> Array:
        nearby = e.astype(counts, e.index) + e.constant(_FEWER_NOW_MORE)
        values = tables.at(e, e.maximum(nearby, 0))
        fewer, now, more = values[0], values[1, :, None], values[2, :, None]
        return e.sums_of_the_rest(e.xp.where(diagonal(e, len(counts)), fewer, now)) + more

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        pmfs = bernoulli_pmfs(e, profile)
        return _joining_one(e, params.common.leaving_each_out(e, pmfs, self.log_tail_bound))

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        expected = params.common.with_binomial(e, self._others, centroids, self.log_tail_bound)
        return _joining_one(e, expected)

    def definition(self, tables: CountTables) -> list[np.ndarray]:
        return [tables.values[0]]

    def bounds(self, tables: CountTables) -> tuple[float, float]:
        rows = np.array(tables.rows())
        return 2 * float(abs(np.diff(rows)).max()), float(abs(rows).max(axis=1).sum())


def _joining_one(e: Engine, expected: Array) -> Array:
    return e.sums_of_the_rest(expected[0]) + expected[1]


class Pairwise(Form):
    """φ = Σ_{i<j} W[y_i, y_j], for a symmetric `matrix` W of shape (m, m)."""

    def __init__(self, matrix: Any) -> None:
        matrix = check_finite("matrix", matrix, ndim=2)
        if matrix.shape != matrix.T.shape:
            raise ValueError(f"matrix must be square, got shape {matrix.shape}")
        uneven = np.argwhere(np.abs(matrix - matrix.T) > 1e-12 * np.abs(matrix).max(initial=0))
        if len(uneven):
            a, b = uneven[0]
            raise ValueError(
                f"matrix must be symmetric, got {matrix[a, b]} at [{a}, {b}] and "
                f"{matrix[b, a]} at [{b}, {a}]"
            )
        self.matrix = (matrix + matrix.T) / 2

    def term(self, n: int, m: int) -> tuple[Term, Any]:
        if len(self.matrix) != m:
            raise ValueError(
                f"matrix must have shape {(m, m)} for {m} actions, got {self.matrix.shape}"
            )
        diagonal = np.diag(self.matrix).reshape(m, 1, 1).copy()
        return PairwiseTerm(n), Pairs(self.matrix[:, :, None, None], diagonal)


class Pairs(NamedTuple):
    """W, (m, m, games, 1), and its diagonal, (m, games, 1)."""

    matrix: Array
    diagonal: Array

    def times(self, e: Engine, x: Array) -> Array:
        """Return W·x. BLAS would round a game differently in different batches."""
        return e.dot_over_actions(self.matrix, x[:, None])


class PairwiseTerm(Term):
    form = "Pairwise"

    def __init__(self, n: int) -> None:
        self._n = n

    def value(self, e: Engine, pairs: Pairs, counts: Array) -> Array:
        return e.dot_over_actions(counts, pairs.times(e, counts) - pairs.diagonal) / 2

    def switched(self, e: Engine, pairs: Pairs, counts: Array, value: Array) -> Array:
        with_all = pairs.times(e, counts)
        return (with_all[:, None] - pairs.matrix - (with_all - pairs.diagonal)) + value

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        with_each = params.common.times(e, profile)
        with_others = e.sum_over_players(with_each)[..., None] - with_each
        own_pairs = e.dot_over_actions(profile, with_others)
        return with_others + (e.sum_over_players(own_pairs)[..., None] / 2 - own_pairs)

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        with_one, others = params.common.times(e, centroids), self._n - 1
        among_others = others * (others - 1) / 2 * e.dot_over_actions(centroids, with_one)
        return others * with_one + among_others

    def definition(self, pairs: Pairs) -> list[np.ndarray]:
        return [pairs.matrix[..., 0, 0]]

    def bounds(self, pairs: Pairs) -> tuple[float, float]:
        n, matrix = self._n, pairs.matrix
        return (n - 1) * float(np.ptp(matrix)), n * (n - 1) / 2 * float(abs(matrix).max())


class Aggregative(Form):
    """φ = g(Σ_i values[y_i]).

    `values` holds one integer per action. `function` is g; it is called once, on the array
    of the sums from n · min(values) to n · max(values), in steps that the values can make.
    """

    def __init__(self, values: Any, function: Callable[[np.ndarray], Any]) -> None:
        values = check_finite("values", values, ndim=1)
        if (values != np.round(values)).any() or (np.abs(values) > 1e9).any():
            raise ValueError(f"values must be integers of at most 1e9, got {values}")
        self.values, self.function = values.astype(np.int64), function

    def term(self, n: int, m: int) -> tuple[Term, Any]:
        if len(self.values) != m:
            raise ValueError(
                f"Aggregative needs {m} values, one per action; got {len(self.values)}"
            )
        lowest = int(self.values.min())
        unit = math.gcd(*(self.values - lowest).tolist()) or 1
        steps = (self.values - lowest) // unit
        span = int(steps.max())
        advice = "round the values to a coarser unit"
        check_size("the table of an Aggregative term", n * span, advice, _MAX_SUMS)
        check_size("the convolutions of an Aggregative term", n * span**2, advice, _MAX_WORK)
        sums = n * lowest + unit * np.arange(n * span + 1)
        table = evaluated("function", self.function, sums, "sum")
        return AggregativeTerm(n, table), Sums(steps.reshape(m, 1, 1), CountTables.of([table]))


class Sums(NamedTuple):
    """What each action adds to the sum, (m, games, 1), and φ at each sum, as one row."""

    steps: Array
    table: CountTables

    def at(self, e: Engine, sums: Array) -> Array:
        return self.table.at(e, e.maximum(sums, 0)[..., None, :, :])[..., 0, :, :]

    def total(self, e: Engine, counts: Array) -> Array:
        return e.sum(e.astype(counts, e.index) * self.steps, 0)

    def by_action(self, e: Engine, by_step: Array) -> Array:
        """Return `by_step` (steps, 1, games, k) for each action's step, (m, games, k)."""
        return by_step[self.steps[..., 0], 0, e.arange(by_step.shape[2])]


class AggregativeTerm(Term):
    form = "Aggregative"

    def __init__(self, n: int, table: np.ndarray) -> None:
        self._n = n
        self.cells = len(table) * n.bit_length()  # each level of the tree keeps its pmfs
        # Resolving a bump's tails down to underflow would triple the windows, for nothing.
        sizes = np.abs(table)
        floor = min(1e-16 * sizes.max(), _NEGLIGIBLE)
        self.log_tail_bound = log_tail_bound_for(np.maximum(sizes[sizes > 0], floor))

    def value(self, e: Engine, sums: Sums, counts: Array) -> Array:
        return sums.at(e, sums.total(e, counts))

    def switched(self, e: Engine, sums: Sums, counts: Array, value: Array) -> Array:
        return sums.at(e, sums.total(e, counts) + (sums.steps[:, None] - sums.steps))

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        sums, pmfs = params.common, self._pmfs(e, params.common, profile)
        return sums.by_action(e, sums.table.leaving_each_out(e, pmfs, self.log_tail_bound))

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        sums, pmf = params.common, self._pmfs(e, params.common, centroids)
        return sums.by_action(e, sums.table.with_copies(e, pmf, self._n - 1, self.log_tail_bound))

    def _pmfs(self, e: Engine, sums: Sums, profile: Array) -> Array:
        """Return the probability that each player adds each step, (steps, 1, games, k)."""
        steps = e.arange((sums.table.values.shape[1] - 1) // self._n + 1)[:, None, None]
        adds = e.astype(sums.steps[:, None] == steps, e.real)
        return e.dot_over_actions(adds, profile[:, None])[:, None]

    def definition(self, sums: Sums) -> list[np.ndarray]:
        return [sums.steps.ravel(), sums.table.values[0]]

    def bounds(self, sums: Sums) -> tuple[float, float]:
        return float(np.ptp(sums.table.values)), float(abs(sums.table.values).max())


def _plain_term(function: Callable[[np.ndarray], Any], n: int, m: int) -> tuple[Term, np.ndarray]:
    """Return `function` as a table over all count vectors or, past the limit, as it is."""
    advice = "use fewer actions, or games.Separable, games.Pairwise or games.Aggregative"
    check_size(
        "the counts after each switch, for a plain `shared` function,",
        m**3,
        advice,
        _MAX_TABLE_CELLS,
    )
    vectors = math.comb(n + m, m)
    if vectors <= MAX_COUNT_VECTORS and m * math.comb(n + m - 1, n) <= _MAX_TABLE_CELLS:
        return _TabulatedTerm(n, m), _row_by_row(function, count_vectors(n, m).T)[None]
    return _CalledTerm(function, n, m), np.empty((1, 0))


def _row_by_row(function: Callable[[np.ndarray], Any], counts: np.ndarray) -> np.ndarray:
    """Return `function(counts)`, if a row's value does not depend on the other rows."""
    values = evaluated("shared", function, counts, "count vector")
    middle = len(counts) // 2
    (alone,) = evaluated("shared", function, counts[middle : middle + 1], "count vector")
    if abs(alone - values[middle]) > 1e-6 * abs(alone) + 1e-12 * np.abs(values).max():
        raise ValueError(
            f"shared must treat each row of counts on its own, but gives {alone} for "
            f"{counts[middle].tolist()} alone and {values[middle]} in a batch; "
            "does a sum lack axis=-1?"
        )
    return values


class _TabulatedTerm(Term):
    """Its numbers are φ at every count vector, (games, vectors).

    A vector is numbered by its first m - 1 counts, lower totals first. The vectors of k players
    are then the first ones of those of k + 1, and one table of successors serves every k.
    """

    form = "a plain function"

    def __init__(self, n: int, m: int) -> None:
        self._n = n
        self._sizes = [math.comb(k + m - 1, m - 1) for k in range(n + 1)]
        self.cells = max(m**3, m * self._sizes[-1], sum(self._sizes))
        ranks = [[math.comb(total + a, a + 1) for total in range(n + 1)] for a in range(m - 1)]
        self._ranks = np.array([*ranks, [0] * (n + 1)])
        fewer = count_vectors(n, m).cumsum(axis=0)[:, : self._sizes[n - 1]]
        fewer[-1] = n - 1
        rows = np.arange(m)[:, None]
        steps = self._ranks[rows, fewer + 1] - self._ranks[rows, fewer]
        self._after = np.arange(fewer.shape[1]) + np.cumsum(steps[::-1], axis=0)[::-1]
        self._before = np.full((m, self._sizes[n]), self._sizes[n])
        self._before[rows, self._after] = np.arange(fewer.shape[1])

    def value(self, e: Engine, table: Array, counts: Array) -> Array:
        totals = e.astype(e.accumulate(counts), e.index)
        rows = (e.arange(counts.shape[0]) * (self._n + 1)).reshape(-1, *[1] * (counts.ndim - 1))
        ranks = e.take(e.constant(self._ranks).reshape(-1), totals + rows)
        return look_up(e, table, e.sum(ranks, 0))

    def _joined(self, e: Engine, pmf: Array, strategy: Array, players: int) -> Array:
        """Return the pmf (games, vectors) of the counts of `players` and one more player."""
        padded = e.xp.concat([pmf, e.full((pmf.shape[0], 1), 0)], axis=1)
        before = e.minimum(e.constant(self._before)[:, : self._sizes[players + 1]], pmf.shape[1])
        return e.dot_over_actions(e.permute(e.take(padded, before, 1), (1, 0, 2)), strategy)

    def _by_action(self, e: Engine, values: Array, players: int) -> Array:
        """Return `values` (games, vectors) after one more than `players` joins each action."""
        after = e.constant(self._after)[:, : self._sizes[players]]
        return e.permute(e.take(values, after, 1), (1, 0, 2))

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        pmfs = [e.full((profile.shape[1], 1), 1)]
        for i in range(self._n - 1):
            pmfs.append(self._joined(e, pmfs[-1], profile[..., i : i + 1], i))
        values, payoffs = params.common, []
        for i in reversed(range(self._n)):
            by_action = self._by_action(e, values, i)
            payoffs.append(e.dot_over_players(by_action, pmfs.pop()))
            values = e.dot_over_actions(by_action, profile[..., i : i + 1])
        return e.xp.stack(payoffs[::-1], axis=-1)

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        pmf = e.full((centroids.shape[1], 1), 1)
        for i in range(self._n - 1):
            pmf = self._joined(e, pmf, centroids, i)
        by_action = self._by_action(e, params.common, self._n - 1)
        return e.dot_over_players(by_action, pmf)[..., None]

    def definition(self, table: np.ndarray) -> list[np.ndarray]:
        return [table[0]]

    def bounds(self, table: np.ndarray) -> tuple[float, float]:
        return float(np.ptp(table)), float(abs(table).max())


class _CalledTerm(Term):
    """φ in a game too large for a table: the function is called in every round."""

    def __init__(self, function: Callable[[np.ndarray], Any], n: int, m: int) -> None:
        self._function, self._n, self._m, self.cells = function, n, m, m**3
        self.form = function  # it has no numbers, so levels must share the function itself
        even = np.bincount(np.arange(n) % m, minlength=m)
        # A broken function should fail now, not in a round.
        _row_by_row(function, np.array([even, np.sort(even)]))

    def __getstate__(self) -> bytes:
        import cloudpickle  # unlike pickle, it takes lambdas

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        import cloudpickle

        vars(self).update(cloudpickle.loads(state))

    def _call(self, counts: np.ndarray) -> np.ndarray:
        return evaluated("shared", self._function, counts, "count vector")

    def value(self, e: Engine, table: Array, counts: Array) -> Array:
        rows = e.permute(counts.reshape(self._m, -1), (1, 0))
        return e.on_host(self._call, rows, (rows.shape[0],)).reshape(counts.shape[1:])

    def expected(self, e: Engine, params: Params, profile: Array) -> NoReturn:
        raise ValueError(
            f"with a plain `shared` function, exact expected payoffs of {self._n} players on "
            f"{self._m} actions are past the limit of {MAX_COUNT_VECTORS:,} count vectors. Write "
            "it as games.Separable, games.Pairwise or games.Aggregative, exact at any size. "
            "The metrics regret and cce_gap still work, and in `play` so do pure_ne_gap, welfare "
            "and mean_welfare (an environment needs an expectation for those at reset)"
        )

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> NoReturn:
        self.expected(e, params, centroids)

    def definition(self, table: np.ndarray) -> list[np.ndarray]:
        return []

    def bounds(self, table: np.ndarray) -> tuple[float, float]:
        return math.inf, math.inf
