"""Checks of joint actions, mixed profiles and users' functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mce_envs.arrays import NUMPY, Array, Engine, engine_of
from mce_envs.checks import check_finite, check_numeric, check_shape

_ROW_SUM_TOLERANCE = 1e-5  # admits a float32 softmax
_ROUNDING = 1e-9  # a solver's zero may be -2e-17


def checked_actions(
    e: Engine, actions: Any, n: int, m: int, players: Sequence[int] | np.ndarray | None = None
) -> Array:
    """Return a copy of `actions` (..., n) as indexes for `e`. Messages name the `players`."""
    source = engine_of(actions)
    actions = real_numbers(source, "actions", actions)
    if tuple(actions.shape[-1:]) != (n,) or 0 in actions.shape:
        raise ValueError(f"actions must have shape (..., {n}), got {tuple(actions.shape)}")
    if source.is_concrete(actions):
        if not source.are_indexes(actions, m):
            players = range(n) if players is None else players
            _refuse_first_bad_action(source.to_numpy(actions), m, players)
        if source.name != e.name:
            actions = source.to_numpy(actions)
    return e.as_indexes(actions)


def checked_weights(
    e: Engine, weights: Any, n: int, m: int, players: Sequence[int] | np.ndarray
) -> Array:
    """Return mixed actions (..., n, m), which are weights from 0 to 1, for `e`."""
    source = engine_of(weights)
    weights = real_numbers(source, "actions", weights)
    if tuple(weights.shape[-2:]) != (n, m):
        raise ValueError(
            f"actions must be {m} weights for each agent, of shape (..., {n}, {m}); "
            f"got {tuple(weights.shape)}"
        )
    if not source.is_concrete(weights):
        return weights
    if not all_weights(source, weights).all():
        rows = source.to_numpy(weights)
        bad = tuple(np.argwhere(~((rows >= 0) & (rows <= 1)))[0, :-1])
        raise ValueError(
            f"actions: player_{players[bad[-1]]} needs weights from 0 to 1, got {rows[bad]}"
        )
    return e.astype(
        e.asarray(weights if source.name == e.name else source.to_numpy(weights)), e.real
    )


def all_weights(e: Engine, weights: Array) -> Array:
    """Say for each joint action of weights whether it is allowed."""
    return e.xp.all((weights >= 0) & (weights <= 1), axis=(-2, -1))


def real_numbers(source: Engine, name: str, values: Any) -> Array:
    """Return `values`, which belong to the engine `source`, as an array of real numbers."""
    if source is NUMPY:
        return check_numeric(name, values)
    if source.xp.isdtype(values.dtype, "complex floating"):
        raise TypeError(f"{name} must hold real numbers, got {values.dtype}")
    return values


def all_allowed(e: Engine, actions: Array, m: int) -> Array:
    """Say for each joint action whether it is allowed, for compiled code, which cannot raise."""
    actions = e.astype(actions, e.real)  # m may not fit a small integer type
    return e.xp.all((actions >= 0) & (actions < m) & (actions % 1 == 0), axis=-1)


def _refuse_first_bad_action(actions: np.ndarray, m: int, players: Any) -> None:
    bad = np.argwhere(~np.isin(actions, np.arange(m)))
    if len(bad):
        raise ValueError(
            f"actions: player_{players[bad[0, -1]]} needs an integer from 0 to {m - 1}, "
            f"got {actions[tuple(bad[0])]}"
        )


def checked_profile(e: Engine, profile: Any, n: int, m: int) -> tuple[Array, tuple[int, ...]]:
    """Return `profile` (..., n, m) as (m, games, n) with rows that sum to 1, and its batch axes."""
    profile = real_numbers(e, "profile", profile)
    if tuple(profile.shape[-2:]) != (n, m) or 0 in profile.shape:
        raise ValueError(f"profile must have shape (..., {n}, {m}), got {tuple(profile.shape)}")
    rows = e.permute(e.asarray(profile).reshape(-1, n, m), (2, 0, 1))
    q = checked_distributions(e, rows, lambda _, player: f"profile: the row of player_{player}")
    return q, tuple(profile.shape[:-2])


def checked_distributions(e: Engine, rows: Array, name_of: Callable[..., str]) -> Array:
    """Return a copy of `rows` that sums to 1 over axis 0. `name_of(*index)` names a bad one."""
    q = rows.reshape(-1).reshape(rows.shape)  # flattening puts the axes in this order in memory too
    q, lowest = e.maximum(q, 0.0), e.xp.min(q, axis=0)
    totals = e.sum(q, 0)
    if e.is_concrete(totals):
        good = e.to_numpy((e.xp.abs(totals - 1) <= _ROW_SUM_TOLERANCE) & (lowest >= -_ROUNDING))
        if not good.all():
            index = np.argwhere(~good)[0].tolist()
            raise ValueError(
                f"{name_of(*index)} must be probabilities that sum to 1, "
                f"got {e.to_numpy(rows[(slice(None), *index)])}"
            )
    return q / totals


def evaluated(
    name: str, function: Callable[[np.ndarray], Any], arguments: np.ndarray, noun: str
) -> np.ndarray:
    """Call a user's `function` once, and return one finite value for each of `arguments`."""
    if not callable(function):
        raise TypeError(f"{name} must be a function, got {function!r:.60}")
    try:
        with np.errstate(all="ignore"):  # a value that is not finite is refused below, by name
            result = function(arguments.astype(np.float64))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise TypeError(
            f"{name} must take a NumPy float array with one {noun} per row, here of shape "
            f"{arguments.shape} (use np.where for `if`, np.exp for math.exp); it raised: {error}"
        ) from error
    values = check_numeric(f"the result of {name}", result).astype(np.float64)
    if type(result) in (int, float):  # a constant; a NumPy scalar is a sum over the wrong axis
        values = np.full(len(arguments), values)
    rule = f"return one value per {noun} of an array of shape {arguments.shape}"
    check_shape(name, values.shape, arguments.shape[:1], rule)
    if not np.isfinite(values).all():
        first = np.argmin(np.isfinite(values))
        raise ValueError(
            f"{name} must be finite, got {values[first]} at {noun} {arguments[first].tolist()}"
        )
    return check_finite(name, values)
