"""Turning values (m, games, k or 1) and uniform numbers (games, k) into actions (games, k)."""

from mce_envs.agents.base import Turn
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import in_proportion as in_proportion
from mce_envs.arrays.sampling import uniform_actions as uniform_actions

# Values closer than this, relative to their size, differ only by rounding.
_TIE = {"float64": 2e-14, "float32": 5e-7}
_LOWEST_EXPONENT = -80.0  # exp of it is far below rounding, and still a normal float32


def one_of(e: Engine, allowed: Array, random: Array) -> Array:
    """Return an action drawn uniformly from those that `allowed` marks."""
    ranks = e.accumulate(allowed)
    return e.count_true(ranks[:-1] <= e.astype(random * ranks[-1], ranks.dtype))


def best_of(e: Engine, payoffs: Array, random: Array) -> Array:
    """Return an action with the highest payoff; ties are broken uniformly."""
    best = e.max(payoffs, 0)
    return one_of(e, payoffs >= best - rounding_error(e, best), random)


def logit_weights(e: Engine, values: Array, temperature: Array) -> Array:
    """Return exp((values - their maximum) / temperature), for a temperature of 0 or more."""
    temperature = temperature + tiny(e)
    exponents = e.maximum(values - e.max(values, 0), _LOWEST_EXPONENT * temperature)
    exponents /= temperature
    return e.xp.exp(exponents)


def logit(e: Engine, values: Array, temperature: Array) -> Array:
    """Return the probabilities that are in proportion to `logit_weights`."""
    weights = logit_weights(e, values, temperature)
    return weights / e.sum(weights, 0)


def exploring(turn: Turn, usual: Array, probability: Array, random: Array) -> Array:
    """Return a uniformly drawn action with that `probability`, and otherwise the `usual` one."""
    e = turn.engine
    explores, random = bernoulli(e, probability, random)
    return e.xp.where(explores, uniform_actions(e, turn.seats.game.n_actions, random), usual)


def bernoulli(e: Engine, probability: Array, random: Array) -> tuple[Array, Array]:
    """Return where an event of positive `probability` happens, and new uniform numbers there.

    Given that `random < probability`, their ratio is uniform, so one number serves two draws.
    """
    happens = random < probability
    below_one = 1 - float(e.xp.finfo(e.real).eps)  # a compiler may divide by a rounded reciprocal
    return happens, e.xp.where(happens, random, 0.0) * below_one / probability


def rounding_error(e: Engine, size: Array) -> Array:
    """Return the difference below which two payoffs of about `size`, or their regrets, tie."""
    return _TIE[e.precision] * abs(size)


def tiny(e: Engine) -> float:
    """Return the smallest safe divisor."""
    return float(e.xp.finfo(e.real).tiny)
