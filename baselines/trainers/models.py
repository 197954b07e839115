"""SB3's classes, with the changes that many players in one `VecEnv` call for.

Some compute the same numbers as SB3's own, only faster for many rows of few actions. Rows of the
table and saved policies name them through `CLASSES`.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, RolloutBufferSamples
from torch import Tensor, nn

# Adam moves all weights equally fast, and those that players share then move them as a herd.
# A louder id lets each player's own weights outrun them.
_ID_GAIN = 10.0

_LEAST_VARIANCE = 1e-4  # an input that hardly varies is amplified at most 100 times


class ScaledParts(BaseFeaturesExtractor):
    """Divides each part that is in the payoffs' unit by its largest entry, and amplifies the id.

    The columns `compressed` become sign(x) · log(1 + |x|) instead, which keeps their size.
    """

    gains: Tensor

    def __init__(
        self,
        observation_space: spaces.Box,
        in_payoffs: list[slice],
        ids: slice,
        compressed: Sequence[slice] = (),
    ) -> None:
        super().__init__(observation_space, observation_space.shape[0])
        self.in_payoffs, self.compressed = in_payoffs, compressed
        gains = torch.ones(observation_space.shape)
        gains[ids] = _ID_GAIN
        self.register_buffer("gains", gains, persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        features = observations * self.gains
        for columns in self.in_payoffs:
            largest = features[:, columns].abs().amax(1, keepdim=True)
            features[:, columns] /= torch.where(largest > 0, largest, 1)
        for columns in self.compressed:
            x = features[:, columns]
            features[:, columns] = x.abs().add_(1).log_().copysign_(x)
        return features


class StandardisedParts(ScaledParts):
    """`ScaledParts`, less their running means, over their running standard deviations.

    The moments are saved with the weights. They move only in `update`, so that a rollout and the
    gradient steps on it see the same network. The id stays as it is.
    """

    shift: Tensor
    scale: Tensor

    def __init__(self, observation_space: spaces.Box, **scaling: Any) -> None:
        super().__init__(observation_space, **scaling)
        self._ids, self._moments = scaling["ids"], RunningMeanStd(1e-8, observation_space.shape)
        self.register_buffer("shift", torch.zeros(observation_space.shape))
        self.register_buffer("scale", torch.ones(observation_space.shape))

    def update(self, observations: np.ndarray) -> None:
        """Add observations (rows, d) to the moments."""
        features = super().forward(torch.as_tensor(observations, dtype=torch.float32))
        mean = features.mean(0)
        variance = features.sub_(mean).square_().mean(0)
        self._moments.update_from_moments(mean.numpy(), variance.numpy(), len(features))
        self.shift.copy_(torch.as_tensor(self._moments.mean))
        self.scale.copy_(torch.as_tensor(self._moments.var + _LEAST_VARIANCE).rsqrt())
        self.shift[self._ids], self.scale[self._ids] = 0, 1

    def forward(self, observations: Tensor) -> Tensor:
        standardised = super().forward(observations).sub_(self.shift).mul_(self.scale)
        return standardised.clamp_(-_ID_GAIN, _ID_GAIN)  # a rare input is no louder than the id


class FastTanh(nn.Module):
    """tanh through the sigmoid, since torch's own is several times slower on some processors."""

    def forward(self, x: Tensor) -> Tensor:
        return (2 * x).sigmoid_().mul(2).sub_(1)


class CategoricalPolicy(ActorCriticPolicy):
    """Trains without `torch.distributions`, whose reductions over a short last axis are slow."""

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probs_and_values(obs)
        probs = log_probs.exp().T.contiguous()  # in this layout a seed draws what SB3 draws
        actions = probs.argmax(1) if deterministic else probs.multinomial(1)[:, 0]
        return actions, values, log_probs.gather(0, actions[None])[0]

    def evaluate_actions(self, obs: PyTorchObs, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._log_probs_and_values(obs)
        entropy = -(log_probs.exp() * log_probs).sum(0)
        return values, log_probs.gather(0, actions[None])[0], entropy

    def _log_probs_and_values(self, obs: PyTorchObs) -> tuple[Tensor, Tensor]:
        """Return shapes (m, rows) and (rows, 1)."""
        actor, critic = self.mlp_extractor(self.extract_features(obs))
        return self.action_net(actor).T.contiguous().log_softmax(0), self.value_net(critic)


class FullBatchBuffer(RolloutBuffer):
    """Hands out a batch of the whole rollout round by round, with no shuffle and no copy."""

    def get(self, batch_size: int | None = None) -> Generator[RolloutBufferSamples, None, None]:
        if batch_size not in (None, self.buffer_size * self.n_envs):
            yield from super().get(batch_size)
            return
        columns = self.values, self.log_probs, self.advantages, self.returns
        arrays = self.observations, self.actions, *columns
        yield RolloutBufferSamples(
            *(torch.as_tensor(x, device=self.device).flatten(0, 1) for x in arrays)
        )


class PerPlayerDQN(sb3.DQN):
    """DQN in which each slot flips its own exploration coin. SB3's flips one for all."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        # SB3's `predict` spends most of its time on a training mode that no layer here has.
        rows, is_batch = self.policy.obs_to_tensor(observation)
        with torch.no_grad():
            actions = self.q_net(rows).argmax(1).cpu().numpy()
        actions = actions if is_batch else actions.squeeze(0)
        if deterministic:
            return actions, state
        assert isinstance(self.action_space, spaces.Discrete)
        random = self.action_space.np_random
        explores = random.random(actions.shape) < self.exploration_rate
        uniform = random.integers(self.action_space.n, size=actions.shape)
        return np.where(explores, uniform, actions), state


class _LayerPerPlayer(nn.Module):
    def __init__(self, players: int, inputs: int, outputs: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(players, inputs, outputs) * gain / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.zeros(players, outputs))

    def forward(self, x: Tensor, players: Tensor) -> Tensor:
        """Map (players, rounds, inputs) to (players, rounds, outputs)."""
        weight, bias = self.weight.index_select(0, players), self.bias.index_select(0, players)
        return torch.baddbmm(bias[:, None], x, weight)


class _NetworkPerPlayer(nn.Module):
    """One hidden layer. The columns `ids` of a row select whose weights the rest goes through."""

    def __init__(self, length: int, ids: slice, hidden: int, outputs: int) -> None:
        super().__init__()
        players, self.ids = ids.stop - ids.start, ids
        self.first = _LayerPerPlayer(players, max(length - players, 1), hidden, 1.0)
        self.second = _LayerPerPlayer(players, hidden, outputs, 0.01)

    def forward(self, rows: Tensor) -> Tensor:
        players = rows[:, self.ids].argmax(1)
        seen = torch.cat([rows[:, : self.ids.start], rows[:, self.ids.stop :]], dim=1)
        seen = seen if seen.shape[1] else torch.ones(len(rows), 1)
        # A rollout lists the same players round after round, so their weights are fetched once.
        rounds = max(1, int((players == players[:1]).sum()))
        if not torch.equal(players, players[: len(rows) // rounds].repeat(rounds)):
            rounds = 1
        players, seen = players[: len(rows) // rounds], seen.unflatten(0, (rounds, -1))
        outputs = self.second(self.first(seen.transpose(0, 1), players).tanh(), players)
        return outputs.transpose(0, 1).flatten(0, 1)


class IndependentPolicy(CategoricalPolicy):
    """An actor and a critic per player, computed side by side, which is many times as fast.

    Players share no parameter, and Adam scales each parameter on its own.
    """

    def _build(self, lr_schedule: Any) -> None:
        assert isinstance(self.net_arch, list)
        assert isinstance(self.action_space, spaces.Discrete)
        (hidden,), self.net_arch = self.net_arch, []
        self._build_mlp_extractor()  # without layers, it hands the features to the two heads
        sizes = self.features_dim, self.features_extractor_kwargs["ids"], hidden
        self.action_net = _NetworkPerPlayer(*sizes, int(self.action_space.n))
        self.value_net = _NetworkPerPlayer(*sizes, 1)  # type: ignore[assignment]
        # The loss is a mean over all players, so a player's gradient is small beside SB3's ε.
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-10)


class PlayerSequences(RecurrentRolloutBuffer):
    """Hands out whole rollouts of some players. sb3-contrib's pads its sequences one by one."""

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[RecurrentRolloutBufferSamples, None, None]:
        batches = self.buffer_size * self.n_envs // (batch_size or self.buffer_size * self.n_envs)
        for players in np.array_split(np.random.permutation(self.n_envs), batches):  # noqa: NPY002
            yield self.sequences_of(players)

    def sequences_of(self, players: np.ndarray) -> RecurrentRolloutBufferSamples:
        def rows(x: np.ndarray) -> Tensor:
            return torch.from_numpy(x.swapaxes(0, 1)[players]).flatten(0, 1)

        def first(*states: np.ndarray) -> tuple[Tensor, ...]:
            kept = 1 - self.episode_starts[0, players, None]
            return tuple(torch.from_numpy(x[0].take(players, 1) * kept) for x in states)

        # With the first states reset here, the policy can run its LSTM over all rounds at once.
        starts = self.episode_starts.copy()
        starts[0] = 0
        states = RNNStates(
            first(self.hidden_states_pi, self.cell_states_pi),
            first(self.hidden_states_vf, self.cell_states_vf),
        )
        return RecurrentRolloutBufferSamples(
            observations=rows(self.observations),
            actions=rows(self.actions),
            old_values=rows(self.values),
            old_log_prob=rows(self.log_probs),
            advantages=rows(self.advantages),
            returns=rows(self.returns),
            lstm_states=states,
            episode_starts=rows(starts),
            mask=rows(np.ones_like(starts)),
        )


class SequencePPO(sb3_contrib.RecurrentPPO):
    """sb3-contrib's RecurrentPPO, with a buffer that is fast for many players."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self.rollout_buffer.__class__ = PlayerSequences  # sb3-contrib has no option for it


_EXPORTED = [getattr(library, name) for library in (sb3, sb3_contrib) for name in library.__all__]
_ALGORITHMS = [x for x in _EXPORTED if isinstance(x, type) and issubclass(x, BaseAlgorithm)]
_POLICIES = [x for kind in _ALGORITHMS for x in kind.policy_aliases.values()]
_OWN = [ScaledParts, StandardisedParts, FastTanh, CategoricalPolicy, IndependentPolicy]
_OWN += [FullBatchBuffer, PerPlayerDQN, SequencePPO]
_PARTS = [nn.Tanh, nn.ReLU, torch.optim.Adam, torch.optim.RMSprop, RolloutBuffer, ReplayBuffer]

CLASSES: dict[str, Any] = {x.__name__: x for x in (*_ALGORITHMS, *_POLICIES, *_PARTS, *_OWN)}
"""All that a row or a saved policy may name. Saved policies hold these names, so none may go."""
