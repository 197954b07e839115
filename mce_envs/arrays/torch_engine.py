"""The torch engine."""

from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from mce_envs.arrays.engine import Array, Engine
from mce_envs.arrays.sparse import Incidence


class TorchEngine(Engine):
    name = "torch"
    xp = array_api_compat.torch

    def __init__(self, device: Any, precision: str) -> None:
        super().__init__(device, precision)
        try:
            self.device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"torch has no device {device!r}: {error}") from None

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        if isinstance(values, np.ndarray):
            values = np.require(values, requirements=["C", "W"])  # torch shares only such memory
        return torch.as_tensor(values, dtype=dtype or self.real, device=self.device)

    def to_numpy(self, x: Array) -> np.ndarray:
        return x.numpy(force=True)

    def maximum(self, x: Array, low: float) -> Array:
        return x.clamp(min=low)

    def minimum(self, x: Array, high: float) -> Array:
        return x.clamp(max=high)

    def read_only(self, x: Array, shape: tuple[int, ...]) -> Array:
        return self.broadcast(x, shape).clone()  # a tensor has no such flag

    def max(self, x: Array, axis: int) -> Array:
        return x.amax(axis)

    def sum(self, x: Array, axis: int) -> Array:
        return x.sum(axis)

    def add_chosen(self, values: Array, actions: Array, amounts: Array) -> Array:
        amounts = self.asarray(amounts, values.dtype).expand(1, *actions.shape)
        return values.scatter_add_(0, actions[None], amounts)

    def bincount(self, indexes: Array, length: int, weights: Array | None = None) -> Array:
        flat = indexes.reshape(-1)
        weights = self.full((1,), 1).expand(len(flat)) if weights is None else weights.reshape(-1)
        return self.full((length,), 0).scatter_add_(0, flat, weights)

    def gather_sums(self, incidence: Incidence, x: Array) -> Array:
        sums = self.full((incidence.shape[0], x.shape[1]), 0)
        terms = x[self.constant(incidence.columns)]
        return sums.index_add_(0, self.constant(incidence.rows), terms)
