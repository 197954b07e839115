"""Policies that no longer learn: plain functions and SB3 models, for players or an authority."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mce_envs.agents.base import Authority, Learner, Seats, Turn, View
from mce_envs.arrays import Array, engine_of
from mce_envs.arrays.sampling import in_proportion
from mce_envs.games.inputs import checked_distributions
from mce_envs.observations import Observation, parts_of

_Memory = tuple[Any, np.random.Generator | None]


@dataclass(frozen=True)
class Frozen(Learner):
    """Plays `policy`, a function from observations (games, k, d) to actions (games, k).

    It may return probabilities (games, k, m) instead, from which the actions are drawn.

    The function sees what an agent of `batch_env` sees: float32, from the reset on. If it has a
    parameter `random`, that gets a NumPy generator made from the run's seed. If it has a parameter
    `state`, it returns (actions, state) and gets that state back, or None when an episode starts.

    Examples:
        >>> from mce_envs import games, play
        >>> def alternate(observations, state):
        ...     return np.full(observations.shape[:2], int(not state)), not state
        >>> play(games.pigou(4), Frozen(alternate), rounds=3).counts[0].tolist()
        [[0, 4], [4, 0], [0, 4]]
    """

    policy: Callable[..., Any]
    observation: Observation = ()

    acts_at_reset = True

    def __post_init__(self) -> None:
        if not callable(self.policy):
            raise TypeError(f"policy must be a function of observations, got {self.policy!r:.60}")
        parts_of(self.observation)

    @property
    def original(self) -> object:
        return self.policy

    def start(self, seats: Seats) -> _Memory:
        return None, None

    def act(self, memory: _Memory, turn: Turn) -> tuple[Array, _Memory]:
        (state, random), rows = memory, as_agents_see(turn)
        if random is None:
            first = turn.engine.to_numpy(turn.random[0, :, 0])
            random = np.random.default_rng((first * 2.0**53).astype(np.uint64))
        actions, state = _call(self.policy, rows, state=state, random=random)
        e, actions = turn.engine, checked_result(actions, rows, turn.seats.game.n_actions)
        if actions.ndim == 3:
            by_action = e.permute(e.asarray(actions), (2, 0, 1))
            weights = checked_distributions(
                e, by_action, lambda *_: "each row of the policy's answer"
            )
            actions = in_proportion(e, weights, turn.random[0])
        return actions, (state, random)

    def as_function(self) -> Callable[[np.ndarray], Any]:
        if kept := _parameters(self.policy) & {"state", "random"}:
            raise TypeError(
                f"a policy with `{min(kept)}` has no table: it must be a function of the "
                "observation alone, and may return probabilities"
            )
        return self.policy


def checked_result(result: Any, rows: np.ndarray, m: int) -> np.ndarray:
    """Return what a policy gave for the observations `rows`: actions, or their probabilities."""
    shape = rows.shape[:2]
    if tuple(np.shape(result)) not in (shape, (*shape, m)):
        raise ValueError(
            f"the policy gets observations of shape (games, players, d) = {rows.shape}, and "
            f"must return actions of shape {shape}, or their probabilities, {(*shape, m)}; "
            f"got {tuple(np.shape(result))}"
        )
    return engine_of(result).to_numpy(result)


@dataclass(frozen=True)
class FrozenAuthority(Authority):
    """Sets the tolls (games, k) that `policy` gives for observations (games, d).

    The function may keep a `state`, as in `Frozen`.
    """

    policy: Callable[..., Any]

    @property
    def original(self) -> object:
        return self.policy

    def act(self, state: Any, view: View) -> tuple[np.ndarray, Any]:
        return _call(self.policy, view.observations, state=state)


def as_agents_see(turn: Turn) -> np.ndarray:
    """Return the observations as an environment gives them: new NumPy float32, (games, k, d)."""
    if not turn.engine.is_concrete(turn.observations):
        raise ValueError("JAX cannot compile a frozen policy; use the engine numpy")
    seen = turn.engine.to_numpy(turn.observations)
    rows = np.zeros((*turn.seats.shape, max(seen.shape[-1], 1)), np.float32)
    rows[..., : seen.shape[-1]] = seen
    return rows


def _parameters(policy: Callable[..., Any]) -> set[str]:
    # A torch module hands its arguments on to `forward`.
    return set(inspect.signature(getattr(policy, "forward", policy)).parameters)


def _call(policy: Callable[..., Any], rows: np.ndarray, **offered: Any) -> tuple[Any, Any]:
    """Call `policy` with those of `offered` that it names; return its actions and its state."""
    wanted = _parameters(policy)
    result = policy(rows, **{name: offered[name] for name in wanted & set(offered)})
    is_pair = isinstance(result, tuple) and len(result) == 2
    if "state" in wanted and not is_pair:
        raise TypeError(f"a policy with a state must return (actions, state), got {result!r:.60}")
    if "state" not in wanted and is_pair and len(rows) != 2:
        raise TypeError(
            "the policy returned a pair; to keep a state, call its parameter for it `state`"
        )
    return result if "state" in wanted else (result, None)
