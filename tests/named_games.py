"""The named games of each kind."""

from mce_envs.games import MarkovCongestionGame
from mce_envs.registry import GAMES

MARKOV = {name: x for name, x in GAMES.items() if isinstance(x.make(), MarkovCongestionGame)}
REPEATED = {name: entry for name, entry in GAMES.items() if name not in MARKOV}
