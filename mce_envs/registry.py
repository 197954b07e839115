"""The one table of named games. It feeds the environment ids, the command line and the tests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from mce_envs import checks, games, specs
from mce_envs.games.base import Game
from mce_envs.games.catalogue import VERSIONS
from mce_envs.scenario import Scenario, as_scenario

GameLike = Game | Scenario | str | None  # a spec string names one; None is `parallel_roads()`
Answer = Literal["yes", "same gains", "no"]


class Assumptions(NamedTuple):
    """Which assumptions of Swenson, Kar and Xavier a game meets, and whether it has a potential.

    "same gains" means that the payoffs do not have that form, but every gain from deviating equals
    that in a game whose payoffs do. The answers follow from the game's family, so a degenerate
    case, such as a lone player, may meet more. In a Markov game an action is a deterministic table.
    """

    a1: Answer  # all players have the same actions
    a2: Answer  # a private payoff, plus one shared term that ignores who is who
    a3: Answer  # that shared term alone
    potential: Answer


@dataclass(frozen=True)
class Entry:
    """A named game. Its `version` rises whenever the same parameters give other payoffs."""

    make: Callable[..., Game]
    version: int = 0

    @property
    def name(self) -> str:
        return self.make.__name__

    @property
    def id(self) -> str:
        return f"{self.name.title().replace('_', '')}-v{self.version}"

    @property
    def summary(self) -> str:
        return (self.make.__doc__ or "").partition("\n")[0]

    def assumptions(self, **options: Any) -> Assumptions:
        """Return what the game with these options meets.

        Examples:
            >>> GAMES["beach"].assumptions(reward="share")
            Assumptions(a1='yes', a2='same gains', a3='same gains', potential='yes')
        """
        game = specs.instantiate(self.name, self.make, options)
        with_potential = games.CongestionGame, games.MarkovCongestionGame, games.DecomposableGame
        if not isinstance(game, with_potential):
            raise TypeError(f"{self.name} is neither a congestion game nor a decomposable game")
        if game.n_populations > 1:
            return Assumptions("no", "no", "no", "yes")
        a2: Answer = "yes" if isinstance(game, games.DecomposableGame) else "same gains"
        return Assumptions("yes", a2, a2 if game.params.own_payoffs is None else "no", "yes")


GAMES = {make.__name__: Entry(make, version) for make, version in VERSIONS.items()}


def make_game(game: Any, /, **options: Any) -> Any:
    """Return the game or scenario that a spec string names.

    A game or a scenario passes, and None is `parallel_roads()`. The string is a name, a road
    network's name or path, or `module:attribute`. Options follow a colon or come as keywords,
    which win. `tolls=true` adds marginal-cost tolls to any congestion game.

    Examples:
        >>> make_game("parallel_roads:n_players=1000,tolls=true")
        <CongestionGame: 1000 players, 10 actions>
    """
    if game is None or isinstance(game, str):
        name, written = specs.parse("parallel_roads" if game is None else game)
        options = written | options
    else:
        name = repr(game)
        as_scenario(game)
    tolls = checks.check_bool("tolls", options.pop("tolls", False))
    is_built = isinstance(game, Game | Scenario)
    made = specs.instantiate(name, game, options) if is_built else _build(name, options)
    scenario = as_scenario(made)
    if not tolls:
        return made
    if not isinstance(scenario.levels[0], games.CongestionGame):
        raise ValueError(f"tolls need a congestion game without states, and {name} is not one")
    return made.with_tolls()


def _build(name: str, options: dict[str, Any]) -> Any:
    table: dict[str, Any] = {key: entry.make for key, entry in GAMES.items()}
    if name not in table:
        from mce_envs import networks  # it loads SciPy and pandas

        if networks.is_spec(name):
            return networks.from_spec(name, **options)
        table |= dict.fromkeys(networks.NAMES)  # so that a misspelt network is suggested too
    return specs.instantiate(name, specs.find("game", name, table), options)
