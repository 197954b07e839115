"""Plain loops over NumPy arrays, which numba compiles. They hold no rule of any game.

The first five do the same operations in the same order as the NumPy engine's methods of those
names, so no result shows which of the two has run.

The rest take expectations of a tabulated function of a sum, as `expectations.convolutions` does,
and likewise subtract no probabilities. Row r of game g has the function
f(k) = values[g, min(starts[r] + k, ends[r])]. A pmf's tails are dropped as far as their probability
is at most `negligible`. No sum is reordered, so a game rounds alike in any batch, compiled or not.

numba notices edits in this file only, so a loop may call nothing from another.
"""

import numpy as np
from numpy import ndarray

_BLOCK = 24  # terms are first added in blocks, whose sums reach at most this far
_LANES = 128  # so many blocks are worked on side by side, in vector instructions
_PAD = 3  # a padded array has so many spare entries at each end, so that weights go four at a time


def affine(terms: ndarray, weights: tuple[ndarray, ...]) -> ndarray:
    _, powers, rows, copies, _ = terms.shape
    n_games = weights[0].shape[1]
    assert len(weights) < len(terms)
    assert len(weights[0]) == rows
    out = np.empty((powers, rows, n_games, 1), terms.dtype)
    for j in range(len(weights)):
        weight = weights[j]
        for k in range(powers):
            for r in range(rows):
                for g in range(n_games):
                    copy = min(g, copies - 1)
                    so_far = out[k, r, g, 0] if j else terms[0, k, r, copy, 0]
                    out[k, r, g, 0] = so_far + terms[j + 1, k, r, copy, 0] * weight[r, g]
    return out


def polyval(coefficients: ndarray, x: ndarray) -> ndarray:
    powers, rows, copies, _ = coefficients.shape
    assert x.shape[-3] == rows
    assert copies == 1 or copies == x.shape[-2]
    result = np.empty(x.shape, x.dtype)
    shape = -1, rows, copies, x.shape[-1] * x.shape[-2] // copies
    points, out = np.ascontiguousarray(x).reshape(shape), result.reshape(shape)
    for k in range(len(out)):
        for r in range(rows):
            if shape[-1] == 1:  # one point per game: make the games the innermost loop
                for g in range(copies):
                    out[k, r, g, 0] = coefficients[-1, r, g, 0]
                for power in range(powers - 2, -1, -1):
                    for g in range(copies):
                        product = out[k, r, g, 0] * points[k, r, g, 0]
                        out[k, r, g, 0] = product + coefficients[power, r, g, 0]
                continue
            for g in range(copies):
                highest, following = coefficients[-1, r, g, 0], coefficients[-2, r, g, 0]
                for i in range(shape[-1]):
                    out[k, r, g, i] = highest * points[k, r, g, i] + following
                for power in range(powers - 3, -1, -1):
                    following = coefficients[power, r, g, 0]
                    for i in range(shape[-1]):
                        out[k, r, g, i] = out[k, r, g, i] * points[k, r, g, i] + following
    return result


def regret(strategies: ndarray, payoffs: ndarray) -> ndarray:
    m, n_games, columns = payoffs.shape
    assert strategies.shape[:2] == (m, n_games)
    n = max(columns, strategies.shape[2])
    out, best = np.zeros((n_games, n), payoffs.dtype), np.empty(columns, payoffs.dtype)
    for g in range(n_games):
        for i in range(columns):
            best[i] = payoffs[0, g, i]
        for a in range(1, m):
            for i in range(columns):
                best[i] = max(best[i], payoffs[a, g, i])
        for a in range(m):
            if columns < n:
                loss = best[0] - payoffs[a, g, 0]
                for i in range(n):
                    out[g, i] += strategies[a, g, i] * loss
            elif strategies.shape[2] < n:
                for i in range(n):
                    out[g, i] += strategies[a, g, 0] * (best[i] - payoffs[a, g, i])
            else:
                for i in range(n):
                    out[g, i] += strategies[a, g, i] * (best[i] - payoffs[a, g, i])
    return out


def sums_of_the_rest(x: ndarray) -> ndarray:
    result = np.zeros(x.shape, x.dtype)
    terms, out = np.ascontiguousarray(x).reshape(len(x), -1), result.reshape(len(x), -1)
    before = np.zeros(terms.shape[1], x.dtype)
    for a in range(len(x) - 1, 0, -1):
        for i in range(len(before)):
            out[a - 1, i] = out[a, i] + terms[a, i]
    for a in range(1, len(x)):
        for i in range(len(before)):
            before[i] += terms[a - 1, i]
            out[a, i] += before[i]
    return result


def add_chosen(values: ndarray, actions: ndarray, amounts: ndarray | float) -> ndarray:
    assert values.shape[1:] == actions.shape
    values, each = np.ascontiguousarray(values), np.broadcast_to(amounts, actions.shape)
    for g in range(actions.shape[0]):
        for i in range(actions.shape[1]):
            assert 0 <= actions[g, i] < len(values)
            values[actions[g, i], g, i] += values.dtype.type(each[g, i])
    return values


def leaving_each_out(
    pmfs: ndarray, values: ndarray, starts: ndarray, ends: ndarray, negligible: float
) -> ndarray:
    """Return out[x, r, g, i] = E[f(x + the terms other than i)]; i is x with `pmfs[x, r, g, i]`."""
    width, rows, n_games, terms = pmfs.shape
    blocks = -(-terms // max(1, _BLOCK // max(width - 1, 1)))
    depth, step = -(-terms // blocks), max(1, _LANES // blocks)
    out = np.empty(pmfs.shape)
    for first in range(0, rows * n_games, step):
        sums = min(step, rows * n_games - first)
        lanes = np.zeros((depth, width, sums * blocks))
        for s in range(sums):
            r, g = (first + s) // n_games, (first + s) % n_games
            for block in range(blocks):
                for place in range(depth):
                    i, lane = block * depth + place, s * blocks + block
                    for x in range(width):
                        lanes[place, x, lane] = pmfs[x, r, g, i] if i < terms else x == 0
        partial_sums = _forward(lanes)
        for s in range(sums):
            table = _table(values, starts, ends, (first + s) // n_games, (first + s) % n_games)
            _through_tree(partial_sums[depth], s * blocks, blocks, width - 1, table, negligible)
        expected = _backward(lanes, partial_sums)
        for s in range(sums):
            r, g = (first + s) // n_games, (first + s) % n_games
            for block in range(blocks):
                for place in range(min(depth, terms - block * depth)):
                    for x in range(width):
                        out[x, r, g, block * depth + place] = expected[place, x, s * blocks + block]
    return out


def with_copies(
    pmfs: ndarray, values: ndarray, starts: ndarray, ends: ndarray, negligible: float, copies: int
) -> ndarray:
    """Return out[x, r, g, 0] = E[f(x + the sum of `copies` draws from `pmfs[:, r, g, 0]`)]."""
    width, rows, n_games, _ = pmfs.shape
    out = np.zeros(pmfs.shape)
    for r in range(rows):
        for g in range(n_games):
            one, total, start = np.zeros(width + 2 * _PAD), np.zeros(1 + 2 * _PAD), 0
            for x in range(width):
                one[_PAD + x] = pmfs[x, r, g, 0]
            total[_PAD], bit = 1, 1
            while 2 * bit <= copies:
                bit *= 2
            while bit:
                total, cut = _added(total, total, negligible)
                start = 2 * start + cut
                if copies & bit:
                    total, cut = _added(total, one, negligible)
                    start += cut
                bit //= 2
            table, mass = _table(values, starts, ends, r, g), 0.0
            for k in range(len(total) - 2 * _PAD):
                mass += total[_PAD + k]
                for x in range(width):
                    out[x, r, g, 0] += total[_PAD + k] * _at(table, start + k + x)
            for x in range(width):  # each squaring doubles the rounding error of the total
                out[x, r, g, 0] /= mass
    return out


def with_binomial(
    p: ndarray, values: ndarray, starts: ndarray, ends: ndarray, negligible: float, trials: ndarray
) -> ndarray:
    """Return out[x, r, g, 0] = E[f(x + a binomial count)], for x = 0 and x = 1."""
    rows, n_games, _ = p.shape
    out = np.empty((2, rows, n_games, 1))
    for r in range(rows):
        for g in range(n_games):
            table, n = _table(values, starts, ends, r, g), int(trials[r, 0, 0])
            q = min(max(p[r, g, 0], 0.0), 1.0)
            mode = min(int((n + 1) * q), n)
            mass, without, joined = 1.0, _at(table, mode), _at(table, mode + 1)
            for way in (-1, 1):  # by the ratios of neighbours, where factorials would lose digits
                k, weight = mode, 1.0
                while 0 <= k + way <= n and weight > negligible:
                    if way > 0:
                        weight *= (n - k) * q / ((k + 1) * (1 - q))
                    else:
                        weight *= k * (1 - q) / ((n - k + 1) * q)
                    k += way
                    mass += weight
                    without += weight * _at(table, k)
                    joined += weight * _at(table, k + 1)
            out[0, r, g, 0], out[1, r, g, 0] = without / mass, joined / mass
    return out


def _table(values: ndarray, starts: ndarray, ends: ndarray, r: int, g: int) -> ndarray:
    start, end = starts[r, 0, 0], ends[r, g % ends.shape[1], 0]
    return values[g % len(values), min(start, end) : end + 1]


def _at(table: ndarray, k: int) -> float:
    return table[min(max(k, 0), len(table) - 1)]


def _forward(pmfs: ndarray) -> ndarray:
    """Return out[i, k, lane], the probability that a lane's first i terms add up to k."""
    depth, width, lanes = pmfs.shape
    out = np.zeros((depth + 1, depth * (width - 1) + 1, lanes))
    for lane in range(lanes):
        out[0, 0, lane] = 1
    for i in range(depth):
        for k in range(i * (width - 1) + 1):
            for x in range(width):
                for lane in range(lanes):
                    out[i + 1, k + x, lane] += out[i, k, lane] * pmfs[i, x, lane]
    return out


def _backward(pmfs: ndarray, partial_sums: ndarray) -> ndarray:
    """Return the expectations without each term, (depth, width, lanes).

    The last row of `partial_sums` holds the expectation given the sum of all of a lane's terms.
    Each earlier row in turn goes from a pmf to the expectation given that partial sum.
    """
    depth, width, lanes = pmfs.shape
    out = np.zeros((depth, width, lanes))
    for i in range(depth - 1, -1, -1):
        row, next_row = partial_sums[i], partial_sums[i + 1]
        for k in range(i * (width - 1) + 1):
            for x in range(width):
                for lane in range(lanes):
                    out[i, x, lane] += next_row[k + x, lane] * row[k, lane]
            for lane in range(lanes):
                row[k, lane] = next_row[k, lane] * pmfs[i, 0, lane]
            for x in range(1, width):
                for lane in range(lanes):
                    row[k, lane] += next_row[k + x, lane] * pmfs[i, x, lane]
    return out


def _through_tree(
    leaves: ndarray, first: int, n: int, span: int, table: ndarray, negligible: float
) -> None:
    """Replace the n pmfs from `leaves[:, first]` on by the expectation given each of their values.

    Node n + j is the sum of the nodes 2j and 2j + 1. Its expectations reach `span` further than
    its pmf on both sides, for a term that is left out and then takes any value.
    """
    if n == 1:  # the lists below would be most of a small game's time
        for k in range(len(leaves)):
            leaves[k, first] = _at(table, k)
        return
    root, start = 2 * n - 2, 0
    pmfs, cuts = [np.zeros(0)] * (root + 1), [0] * (root + 1)
    for node in range(n):
        pmfs[node] = pmf = np.zeros(len(leaves) + 2 * _PAD)
        for k in range(len(leaves)):
            pmf[_PAD + k] = leaves[k, first + node]
    for j in range(n - 1):
        pmfs[n + j], cuts[n + j] = _added(pmfs[2 * j], pmfs[2 * j + 1], negligible)
        start += cuts[n + j]
    given = [np.zeros(0)] * (root + 1)
    given[root] = expected = np.zeros(len(pmfs[root]) + 2 * span)
    for k in range(len(expected)):
        expected[k] = _at(table, start + k - span - _PAD)
    for node in range(root - 1, -1, -1):
        parent = n + node // 2
        given[node] = expected = np.zeros(len(pmfs[node]) + 2 * span)
        _correlate(expected, given[parent], pmfs[node ^ 1], -cuts[parent], 1)
        if node < n:
            for k in range(len(leaves)):
                leaves[k, first + node] = expected[_PAD + span + k]


def _added(left: ndarray, right: ndarray, negligible: float) -> tuple[ndarray, int]:
    """Return the pmf of the sum without its tails, and how much was cut in front; all padded."""
    pmf = np.zeros(len(left) + len(right) - 2 * _PAD - 1)
    _correlate(pmf, left, right, 2 * _PAD + 1 - len(right), -1)
    begin, end = _PAD, len(pmf) - _PAD - 1
    below, above = pmf[begin], pmf[end]
    while below <= negligible and begin < end:
        begin += 1
        below += pmf[begin]
    while above <= negligible and begin < end:
        end -= 1
        above += pmf[end]
    return pmf[begin - _PAD : end + _PAD + 1], begin - _PAD


def _correlate(out: ndarray, values: ndarray, weights: ndarray, shift: int, way: int) -> None:
    """Add Σ_j values[k + j + shift] · weights[::way][j] to out[k]. All three are padded."""
    for j in range(0, len(weights) - 2 * _PAD, 4):
        at = _PAD + j if way > 0 else len(weights) - 1 - _PAD - j
        a, b, c, d = weights[at], weights[at + way], weights[at + 2 * way], weights[at + 3 * way]
        # Indexes that are plainly not negative let the compiler vectorise the loop.
        to, source = max(_PAD, -j - shift), max(_PAD + j + shift, 0)
        for k in range(min(len(out) - to, len(values) - source) - _PAD):
            i = source + k
            out[to + k] += values[i] * a + values[i + 1] * b + values[i + 2] * c + values[i + 3] * d
