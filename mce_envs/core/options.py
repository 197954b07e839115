"""From the keywords of an environment to its game and its dynamics."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from mce_envs import specs
from mce_envs.arrays import Engine
from mce_envs.checks import lookup
from mce_envs.core.dynamics import DEFAULT_OTHERS, Dynamics, Options, Use
from mce_envs.core.markov import MarkovPlay, WholePlays
from mce_envs.core.repeated import RepeatedPlay, WarmedUp
from mce_envs.games import Game, MarkovCongestionGame
from mce_envs.registry import GAMES, GameLike, make_game
from mce_envs.scenario import Scenario, as_scenario


def make_dynamics(
    e: Engine,
    game: GameLike,
    n_games: int,
    keywords: Mapping[str, Any],
    use: Use,
    kind: type[Dynamics] | None = None,
    caller: Callable[..., Any] = Options,
) -> tuple[Game | Scenario, Dynamics]:
    """Return the game that `game` names, and `n_games` copies of it in play.

    Args:
        keywords: The options of the dynamics, and those of a game that is named by a string.
        kind: The dynamics; by default the one for the game's players.
        caller: What took its own keywords first, so that a misspelt one can be suggested.
    """
    names = _keywords((kind or Dynamics).options_type)
    own = {name: x for name, x in keywords.items() if name in names}
    of_game = {name: x for name, x in keywords.items() if name not in names}
    game = (kind or Dynamics).default_game if game is None else game
    _check_names(game, of_game, [*names, *_keywords(caller)])
    scenario = as_scenario(made := make_game(game, **of_game))
    if kind is None and isinstance(scenario.stacked, MarkovCongestionGame):
        kind = WholePlays if use == "rollout" else MarkovPlay
    kind = kind or (WarmedUp if own.get("warm_up") else RepeatedPlay)
    if own.get("others") is DEFAULT_OTHERS:
        own["others"] = kind.default_others
    return made, kind(e, scenario, n_games, kind.options_type(**own), use)


def _check_names(game: GameLike, options: Mapping[str, Any], known: list[str]) -> None:
    """Refuse `options` that `game` cannot take. A network or a user's function checks its own."""
    name = specs.parse(game)[0] if isinstance(game, str) else None
    if name in GAMES:
        known = [*known, *_keywords(GAMES[name].make), "tolls"]
    elif name is not None:
        return
    for option in options:
        try:
            lookup("option", option, dict.fromkeys(known))
        except ValueError as error:
            hint = "" if name else "; a game's options need the game's name"
            # TorchRL looks for these first words.
            raise TypeError(f"unexpected keyword argument {option!r}: {error}{hint}") from None


def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
