"""Hand-written policies that the package has no name for. They read only their task's features."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, softmax

Policy = Callable[[np.ndarray], np.ndarray]

_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0]])


def even_split(observations: np.ndarray) -> np.ndarray:
    """Player i always takes action i mod 6."""
    return np.broadcast_to(np.arange(observations.shape[1]) % 6, observations.shape[:2])


def follow_demand(temperature: float = 0.2, reach: float = 2.0, lead: float = 2.5) -> Policy:
    """In `rides`, climb the demand that is due in `lead` steps, blurred over `reach` cells."""

    def policy(observations: np.ndarray) -> np.ndarray:
        bumps = observations[..., :12].reshape(*observations.shape[:2], 1, 3, 4) * [5, 5, 16, 3]
        distances = np.sum((bumps[..., :2] - _MOVES[:, None]) ** 2, axis=-1) / reach**2
        demand = bumps[..., 3] * np.exp(-(distances + ((bumps[..., 2] - lead) / 3) ** 2) / 2)
        return softmax(demand.sum(axis=-1) / temperature, axis=-1)

    return policy


def head_for_exits(
    temperature: float = 0.2, indifference: float = 1.5, patience: float = 0.0
) -> Policy:
    """In `evacuation`, descend the soft minimum distance to an exit; `patience` favours a stay."""

    def policy(observations: np.ndarray) -> np.ndarray:
        changes = observations[..., :8].reshape(*observations.shape[:2], 4, 2)
        changes = np.pad(changes, [(0, 0), (0, 0), (0, 1), (0, 0)])
        distances = 12 * observations[..., None, 8:10] + changes
        nearness = indifference * logsumexp(-distances / indifference, axis=-1)
        return softmax((nearness + patience * ~_MOVES.any(axis=1)) / temperature, axis=-1)

    return policy
