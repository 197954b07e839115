"""Reference values: the welfare of random play, of equilibria and of the optimum."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mce_envs.baselines.references.equilibria import (
    mixed_equilibrium,
    of_all_equilibria,
    pure_equilibria,
)
from mce_envs.baselines.references.optima import optimum
from mce_envs.baselines.references.search import ActionSearch, Reference
from mce_envs.core.info import UniformPlay
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.metrics import ne_gap
from mce_envs.registry import make_game
from mce_envs.scenario import Scenario, as_scenario

__all__ = ["Reference", "anarchy_from", "price_of_anarchy", "reference_record", "reference_values"]

_SAMPLED_LEVELS = 32


def reference_values(game: Game | str) -> dict[str, Reference]:
    """Return the welfare per player of "random", "mixed", "pure", "worst_pure" and "optimum" play.

    "mixed" is a symmetric mixed equilibrium, and "pure" and "worst_pure" are the best and the worst
    pure one; each is absent where none was found. An optimum that is only the best found comes with
    an "optimum_bound", if one is known.

    Examples:
        >>> values = reference_values("braess")
        >>> [(round(values[name].value, 6), values[name].status) for name in ("pure", "optimum")]
        [(-92.0, 'exact'), (-83.0, 'exact')]
    """
    scenario = as_scenario(make_game(game))
    if scenario.varies:
        raise ValueError(
            "a scenario has no reference values, since its game varies; give one of its games, "
            "such as scenario.levels[0], env.current_game() or run.game_at()"
        )
    return _values(ActionSearch(scenario.levels[0]))


def price_of_anarchy(game: Game | str) -> Reference | None:
    """Return the factor by which the worst pure equilibrium is worse than the optimum.

    It is "exact", or a lower "bound". It is None if no pure equilibrium was found, or unless the
    two welfares are both negative (costs) or both positive.

    Examples:
        >>> price_of_anarchy("pigou:n_players=2")[:2]
        (1.3333333333333333, 'exact')
    """
    return anarchy_from(reference_values(game))


def anarchy_from(values: Mapping[str, Reference]) -> Reference | None:
    """Return the price of anarchy that follows from a game's reference values."""
    worst, best = values.get("worst_pure"), values.get("optimum")
    if worst is None or best is None or np.sign(worst.value) * np.sign(best.value) <= 0:
        return None
    ratio = max(worst.value / best.value, best.value / worst.value)
    if worst.status == best.status == "exact":
        return Reference(ratio, "exact", "the worst pure equilibrium against the optimum")
    return Reference(ratio, "bound", "at least this: the worst equilibrium and best outcome found")


def reference_record(name: str, game: Game | Scenario) -> dict[str, Any]:
    """Return what a results folder keeps of a game's reference values.

    A scenario has none, since no one game's would hold. Its gap unit is the mean of its levels'.
    A Markov game has none either, since no optimum is known.
    """
    if isinstance(game, Scenario | MarkovCongestionGame):
        levels = as_scenario(game).levels
        sample = levels[:: math.ceil(len(levels) / _SAMPLED_LEVELS)]
        unit = float(np.mean([_gap_unit(level) for level in sample]))
        return {"game": name, "gap_unit": unit, "welfare": {}}
    with threadpool_limits(1, user_api="blas"):
        search = ActionSearch(game)
        welfare = {key: value._asdict() for key, value in _values(search).items()}
    return {"game": name, "gap_unit": search.gap_unit, "welfare": welfare}


def _gap_unit(game: Game) -> float:
    if isinstance(game, MarkovCongestionGame):
        shape = game.horizon, game.n_states, game.n_actions
        return float(ne_gap(game, np.full(shape, 1 / game.n_actions)))
    return ActionSearch(game).gap_unit


def _values(search: ActionSearch) -> dict[str, Reference]:
    highest, worst, best_stable = -math.inf, math.inf, -math.inf
    for welfare, is_stable in search.all_outcomes():
        highest = max(highest, float(welfare.max()))
        worst = welfare.min(where=is_stable, initial=worst)
        best_stable = welfare.max(where=is_stable, initial=best_stable)
    if highest > -math.inf:
        best, bound = Reference(highest, "exact", "enumeration"), None
        mixed = mixed_equilibrium(search)
        pure = of_all_equilibria(worst, best_stable, "by enumeration") if worst < math.inf else {}
    else:
        best, bound, best_actions = optimum(search)
        mixed, pure = mixed_equilibrium(search), pure_equilibria(search, best_actions)
    if (equilibrium := pure.get("pure")) and best.status != "exact":
        best = best._replace(value=max(best.value, equilibrium.value))
    found = {"random": _random_play(search), "mixed": mixed, **pure}
    found |= {"optimum": best, "optimum_bound": bound}
    return {name: value for name, value in found.items() if value is not None}


def _random_play(search: ActionSearch) -> Reference:
    try:
        return Reference(UniformPlay(search.game).welfare.item(), "exact", "the expectation")
    except ValueError:  # The game refuses expectations at this size.
        sample = search.each(search.game.welfare, search.random_actions(20_000))
        error = np.std(sample, ddof=1) / np.sqrt(len(sample))
        method = f"the mean of {len(sample):,} random rounds, with standard error {error:.2g}"
        return Reference(float(sample.mean()), "estimate", method)
