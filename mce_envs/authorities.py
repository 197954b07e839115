"""Reference rules for setting the tolls of `toll_env`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, cast

import numpy as np

from mce_envs import checks
from mce_envs.adapters.batch import BatchEnv
from mce_envs.agents import entrants
from mce_envs.agents.base import Authority as Authority
from mce_envs.agents.base import Trainer
from mce_envs.agents.base import View as View
from mce_envs.arrays import NUMPY
from mce_envs.checks import CheckedFields, Fraction, NonNegative, PositiveInt, check_int
from mce_envs.core.tolls import AuthorityMemory, SeatedAuthority, TollSetting
from mce_envs.registry import GameLike


@dataclass(frozen=True)
class NoTolls(Authority):
    """Leaves the drivers alone."""

    def act(self, memory: None, view: View) -> tuple[np.ndarray, None]:
        return np.zeros_like(view.tolls), None


@dataclass(frozen=True)
class Constant(Authority):
    """Always charges `amounts`: one toll per tollable resource, in money."""

    amounts: Sequence[float]

    def __post_init__(self) -> None:
        amounts = np.atleast_1d(checks.check_finite("amounts", self.amounts))
        vars(self)["amounts"] = tuple(checks.check_finite("amounts", amounts, ndim=1).tolist())
        checks.check_float("each of amounts", min(self.amounts, default=0), 0)

    def start(self, view: View) -> None:
        if len(self.amounts) != len(view.tollable) or max(self.amounts) > view.max_toll:
            raise ValueError(
                f"amounts must hold one toll per tollable resource, {len(view.tollable)}, each at "
                f"most max_toll = {view.max_toll}; got {list(self.amounts)}"
            )

    def act(self, memory: None, view: View) -> tuple[np.ndarray, None]:
        return np.broadcast_to(np.divide(self.amounts, view.max_toll), view.tolls.shape), None


@dataclass(frozen=True)
class Delta(Authority, CheckedFields):
    """Delta-tolling, after Sharon et al.: each toll moves towards `beta` times its link's delay.

    The delay is the observed cost less the free-flow cost, which the first observation shows. With
    costs t + a · load^p, the marginal-cost toll has `beta` = p times the value of time.

    Args:
        beta: Money per unit of delay.
        rate: The share of the way that a toll moves in one step.
    """

    beta: NonNegative = 4.0
    rate: Fraction = 0.1

    def start(self, view: View) -> np.ndarray:
        return view.costs

    def act(self, free_flow: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
        return _moved(view, self.beta * (view.costs - free_flow), self.rate), free_flow


@dataclass(frozen=True)
class Marginal(Authority, CheckedFields):
    """Each toll moves towards the delay that a user causes the others, at the mean value of time.

    That is (k - 1)(c(k) - c(k - 1)) at the last round's load k, so it needs the cost functions.

    Args:
        scale: A factor on it; where only some links are tolled, 1 need not be best.
        rate: The share of the way that a toll moves in one step.
    """

    scale: NonNegative = 1.0
    rate: Fraction = 0.1
    needs_game = True

    def act(self, memory: None, view: View) -> tuple[np.ndarray, None]:
        game = view.game
        assert game is not None
        assert game.params.tolls is not None
        others = np.maximum(
            np.rint(view.observations.T[: game.n_resources] * game.n_players) - 1, 0
        )
        before, after = game.without_transfers().rewards_at(NUMPY, others[..., None])[..., 0]
        values = game.params.tolls.values_of_time.mean(axis=-1, keepdims=True)
        delays = (others * (before - after))[view.tollable].T
        return _moved(view, self.scale * delays * values, self.rate), None


def _moved(view: View, target: np.ndarray, rate: float) -> np.ndarray:
    """Return the actions that move the tolls towards `target`, which is in money."""
    return np.clip(view.tolls + rate * (target / view.max_toll - view.tolls), 0, 1)


class TollPolicy:
    """Calls `authority` with the observations of any form of `toll_env`, and returns the actions.

    Call it once a step. It notices a reset of `env`.

    Args:
        authority: An `Authority` or its spec string; an SB3 model, which plays its mean action; or
            a function from observations (games, d) to actions (games, k).
        env: The environment.
    """

    def __init__(self, authority: Any, env: Any) -> None:
        self._batch, self._episode = batch_of(env), 0
        dynamics = cast(TollSetting, self._batch.dynamics)
        self._seated = SeatedAuthority(dynamics, entrants.make_authority(authority))
        self._memory: AuthorityMemory | None = None

    def __call__(self, observations: Any) -> np.ndarray:
        batch, rows = self._batch, checks.check_finite("observations", observations)
        if batch.episodes == 0 or (self._episode != batch.episodes and batch.round):
            raise RuntimeError("call the policy in every step, from env.reset() on")
        (length,) = batch.single_observation_space.shape
        if rows.shape[-1:] != (length,) or rows.size != batch.n_games * length:
            raise ValueError(f"observations must be the environment's, got shape {rows.shape}")
        memory = self._memory if batch.round else None
        self._memory = self._seated.decide(memory, rows.reshape(-1, length), batch.game_in_play())
        self._episode = batch.episodes
        return self._memory.actions.reshape(*rows.shape[:-1], -1).astype(np.float32)


policy = Policy = TollPolicy


def batch_of(env: Any) -> BatchEnv:
    """Return the arrays under any form of `toll_env`, wrapped or not."""
    batch = getattr(getattr(env, "unwrapped", env), "batch", env)
    if not isinstance(batch, BatchEnv) or not isinstance(batch.dynamics, TollSetting):
        raise TypeError(f"env must be a form of mce_envs.toll_env, got {env!r:.60}")
    return batch


@dataclass(frozen=True)
class BestConstant(Trainer, CheckedFields):
    """A trainer that finds the constant tolls of the highest mean welfare, with SciPy.

    Differential evolution scores `candidates` at once, all on the same `episodes`.
    """

    episodes: PositiveInt = 128
    candidates: Annotated[int, partial(check_int, low=5)] = 24
    sets_tolls = True

    @property
    def n_games(self) -> int:  # type: ignore[override]
        return self.episodes * self.candidates

    def train(self, env: Any, seed: int, steps: int) -> Constant:
        """Play a generation in each episode of `steps`; `env` has `n_games` copies."""
        from scipy import optimize

        batch, rng = batch_of(env), np.random.default_rng(check_int("seed", seed))
        check_int("the number of copies", batch.n_games, self.n_games, self.n_games)
        seeds = np.tile(rng.integers(2**62, size=self.episodes), self.candidates)
        dynamics = cast(TollSetting, batch.dynamics)
        first = rng.random((self.candidates, len(dynamics.tollable)))
        first[0] = 0  # so the result is no worse than no tolls

        def costs(candidates: np.ndarray) -> np.ndarray:
            actions = candidates.T.repeat(self.episodes, axis=0)[:, None].astype(np.float32)
            batch.reset(seeds)
            rewards = [batch.step(actions)[1] for _ in range(batch.max_cycles)]
            welfare = np.mean(rewards, axis=0)
            return -welfare.reshape(self.candidates, self.episodes).mean(axis=1)

        best = optimize.differential_evolution(
            costs,
            [(0, 1)] * len(dynamics.tollable),
            maxiter=check_int("steps", steps, batch.max_cycles) // batch.max_cycles - 1,
            tol=0,
            seed=rng,
            polish=False,  # the welfare is a step function of the tolls
            init=first,
            updating="deferred",
            vectorized=True,
        )
        return Constant(best.x * dynamics.max_toll)


def best_constant(
    game: GameLike = None,
    *,
    episodes: int = 32,
    generations: int = 20,
    seed: int = 0,
    **options: Any,
) -> Constant:
    """Return the best constant tolls that `BestConstant` finds for `toll_env(game, **options)`."""
    trainer = BestConstant(episodes)
    env = BatchEnv(game, trainer.n_games, dynamics=TollSetting, **options)
    return trainer.train(env, seed, check_int("generations", generations, 1) * env.max_cycles)


AUTHORITIES = {"no_tolls": NoTolls, "constant": Constant, "delta": Delta, "marginal": Marginal}
entrants.register(lambda: AUTHORITIES | {"best_constant": BestConstant}, for_authority=True)
