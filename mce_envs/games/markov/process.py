"""What one player faces: its moves and own rewards, their checks, and planning on them.

A *table* is an array (horizon, m, S, games, k): a policy, an occupancy, rewards or action values.
Its k columns are the populations or the players.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mce_envs.arrays import NUMPY, Array, Engine
from mce_envs.checks import check_finite, check_numeric, check_size
from mce_envs.games.inputs import checked_distributions


class Process(NamedTuple):
    """A Markov decision process for each population. As in `Params`, games are on axis -2.

    Attributes:
        successors, probabilities: Where an action may lead from a state, (j, m, S, games, 1).
        resources: The resource that it uses, (m, S, games, 1). The last one stands for none.
        start: The distribution of the first state, (S, games, populations).
        rewards: A player's own part, (horizon or 1, m, S, games, populations).
        features: (horizon or 1, populations, S, games, d); None for the one-hot default, which
            would hold S² numbers.
    """

    successors: Array
    probabilities: Array
    resources: Array
    start: Array
    rewards: Array
    features: Array | None

    @classmethod
    def checked(
        cls,
        transitions: Any,
        start: Any,
        rewards: Any,
        resources: Any,
        features: Any,
        *,
        n_populations: int,
        horizon: int,
        n_resources: int,
    ) -> Self:
        """Return the process of the arguments of `MarkovCongestionGame`."""
        successors, probabilities = _checked_transitions(transitions)
        _, m, n_states = successors.shape
        sizes = {"populations": n_populations, "horizon": horizon, "S": n_states}
        cells = n_populations * horizon * n_states * m
        check_size("populations × horizon × states × actions", cells, "lower one of them")
        rewards = _broadcast("rewards", 0.0 if rewards is None else rewards, sizes | {"m": m})
        if features is not None:
            d = max((1, *check_numeric("features", features).shape[-1:]))
            features = _broadcast("features", features, sizes | {"d": d}).swapaxes(0, 1)
        return cls(
            successors[..., None, None],
            probabilities[..., None, None],
            _checked_resources(resources, n_states, m, n_resources)[..., None, None],
            _checked_start(start, n_populations, n_states)[:, None],
            rewards.transpose(1, 3, 2, 0)[:, :, :, None].copy(),
            None if features is None else features[:, :, :, None].copy(),
        )

    def occupancy(self, e: Engine, policy: Array, start: Array) -> Array:
        """Return the table of P(state s and action a in step t), from `start` (S, games, k)."""
        horizon, m, n_states, n_games, k = policy.shape
        shape = n_states, n_games, max(k, start.shape[-1])
        targets = cells_of(e, rows_of(e, self.successors, n_games), shape[-1])
        length = n_states * n_games * shape[-1]

        def forward(so_far: tuple[Array, Array], t: Any) -> tuple[Array, Array]:
            now = policy[t] * so_far[1]
            arrivals = e.bincount(targets, length, self.probabilities * now)
            return e.set_row(so_far[0], t, now), arrivals.reshape(shape)

        first = e.full((horizon, m, *shape), 0), start + e.full(shape, 0)
        return e.loop(forward, first, 0, horizon)[0]

    def action_values(self, e: Engine, rewards: Array, policy: Array | None = None) -> Array:
        """Return the table Q(t, s, a), by backward induction: optimal, or that of `policy`."""
        horizon, _, *shape = rewards.shape
        successors = rows_of(e, self.successors, shape[1])

        def backward(so_far: tuple[Array, Array], steps_left: Any) -> tuple[Array, Array]:
            t = horizon - 1 - steps_left
            q = rewards[t] + self.expected_next(e, so_far[1], successors)
            values = e.max(q, 0) if policy is None else e.dot_over_actions(policy[t], q)
            return e.set_row(so_far[0], t, q), values

        return e.loop(backward, (e.full(rewards.shape, 0), e.full(tuple(shape), 0)), 0, horizon)[0]

    def expected_next(self, e: Engine, values: Array, successors: Array) -> Array:
        """Return Σ_s' P(s' | s, a) · values[s'], (m, S, games, k); `successors` is `rows_of`'s."""
        return e.dot_over_actions(self.probabilities, picked(e, values, successors))


def rows_of(e: Engine, indexes: Array, n_games: int) -> Array:
    """Return (..., games): the rows of a (-1, k) view of x (length, games, k) at `indexes`.

    Each game has its own `indexes` (..., games or 1, 1), since levels may differ in them.
    """
    return indexes[..., 0] * n_games + e.arange(n_games)


def cells_of(e: Engine, rows: Array, k: int) -> Array:
    """Return where each of the k numbers of `rows` lies in the flattened array, (..., k)."""
    return rows[..., None] if k == 1 else rows[..., None] * k + e.arange(k)


def picked(e: Engine, x: Array, rows: Array) -> Array:
    """Return those `rows` of `x` (..., k), as (*rows.shape, k)."""
    return e.take(x.reshape(-1, x.shape[-1]), rows)


def expected_sum(e: Engine, occupancy: Array, amounts: Array) -> Array:
    """Return the expected sum over a play of a table of `amounts`, (games, k)."""
    by_state = e.dot_over_actions(*(x.reshape(-1, *x.shape[2:]) for x in (occupancy, amounts)))
    return e.sum(by_state, 0)


def regrets_of(e: Engine, action_values: Array) -> Array:
    """Return the table of max_b Q(t, s, b) - Q(t, s, a), for optimal action values.

    Its `expected_sum` under a policy is what a best reply gains over that policy. Unlike a
    difference of two returns, that sum is never negative, and exactly 0 for a best reply.
    """
    return e.max(action_values, 1)[:, None] - action_values


def deterministic(e: Engine, actions: Array, m: int) -> Array:
    """Return the policy that takes `actions` (horizon, S, games, k) for certain."""
    return e.astype(actions[:, None] == e.arange(m)[:, None, None, None], e.real)


def with_equal_horizons(levels: Sequence[Process]) -> Sequence[Process]:
    """Return `levels` in one shape: if one's rewards or features change with time, all do."""
    for name in ("rewards", "features"):
        arrays = [getattr(level, name) for level in levels]
        if arrays[0] is not None and len(steps := {len(x) for x in arrays}) > 1:
            arrays = [np.broadcast_to(x, (max(steps), *x.shape[1:])) for x in arrays]
            levels = [one._replace(**{name: x}) for one, x in zip(levels, arrays, strict=True)]
    return levels


def _checked_transitions(transitions: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the successors and their probabilities, each (j, m, S)."""
    is_pair = isinstance(transitions, tuple | list) and len(transitions) == 2
    if is_pair and check_numeric("transitions", transitions[0]).ndim == 3:
        probabilities = check_finite("the probabilities of transitions", transitions[1])
        successors = _checked_indexes("successors", transitions[0], 0, len(transitions[0]) - 1)
        if successors.shape != probabilities.shape or not successors.size:
            raise ValueError(
                "transitions must be a pair (successors, probabilities) of one shape, (S, m, j); "
                f"got {successors.shape} and {probabilities.shape}"
            )
        return successors.T.copy(), _distributions("transitions", probabilities)
    dense = check_finite("transitions", transitions)
    if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or not dense.size:
        raise ValueError(
            "transitions must have shape (S, m, S), or be a pair (successors, probabilities) of "
            f"shape (S, m, j); got {dense.shape}"
        )
    dense = _distributions("transitions", dense)
    width = np.count_nonzero(dense, axis=0).max()
    successors = np.argsort(dense == 0, axis=0, kind="stable")[:width].copy()
    return successors, np.take_along_axis(dense, successors, axis=0)


def _checked_start(start: Any, n_populations: int, n_states: int) -> np.ndarray:
    """Return the first state's distribution, (S, populations)."""
    start = check_finite("start", start)
    if start.shape not in ((n_states,), (n_populations, n_states)):
        raise ValueError(
            f"start must have shape (S,) or (populations, S), here {(n_populations, n_states)}; "
            f"got {start.shape}. n_players gives the populations"
        )
    return _distributions("start", start).reshape(n_states, -1) + np.zeros(n_populations)


def _checked_resources(resources: Any, n_states: int, m: int, n_resources: int) -> np.ndarray:
    """Return each action's resource, (m, S), with `n_resources` for none."""
    if resources is None:
        if n_resources != n_states:
            raise ValueError(
                f"costs must hold one cost per state, {n_states}, unless `resources` is given; "
                f"got {n_resources}"
            )
        return np.tile(np.arange(n_states), (m, 1))
    resources = _checked_indexes("resources", resources, -1, n_resources - 1)
    if resources.shape != (n_states, m):
        raise ValueError(f"resources must have shape {(n_states, m)}, got {resources.shape}")
    return resources.T.copy() % (n_resources + 1)


def _checked_indexes(name: str, given: Any, low: int, high: int) -> np.ndarray:
    values = check_finite(name, given)
    if len(bad := np.argwhere((values < low) | (values > high) | (values % 1 != 0))):
        raise ValueError(
            f"{name}{bad[0].tolist()} must be an integer from {low} to {high}, "
            f"got {values[tuple(bad[0])]:g}"
        )
    return values.astype(np.int64)


def _distributions(name: str, rows: np.ndarray) -> np.ndarray:
    """Return `rows`, which sum to 1 over their last axis, with their axes reversed."""
    return checked_distributions(NUMPY, rows.T, lambda *at: f"{name}{list(at[::-1]) or ''}")


def _broadcast(name: str, given: Any, sizes: dict[str, int]) -> np.ndarray:
    """Return `given` as (populations, horizon or 1, S, last): a constant keeps a single step."""
    values, full = check_finite(name, given), tuple(sizes.values())
    steps = full[1] if values.ndim > 2 and values.shape[-3] > 1 else 1
    try:
        values = np.broadcast_to(values, (full[0], steps, *full[2:]))
    except ValueError:
        raise ValueError(
            f"{name} must broadcast to ({', '.join(sizes)}), here {full}; got {values.shape}"
        ) from None
    check_size(name, values.size, "use fewer states or populations")
    return values
