"""Road networks as congestion games: files and graphs become routes, then a game."""

from mce_envs.networks.assignment import RoutesCutWarning
from mce_envs.networks.demand import read_omx
from mce_envs.networks.game import NetworkGame, link_history
from mce_envs.networks.io.collection import NAMES, TERMS, fetch
from mce_envs.networks.io.formats import NetworkOptions
from mce_envs.networks.io.links import TollsAsCostsWarning
from mce_envs.networks.sources import (
    from_networkx,
    from_spec,
    from_tables,
    from_tntp,
    is_spec,
    load,
)

__all__ = [
    "NAMES",
    "TERMS",
    "NetworkGame",
    "NetworkOptions",
    "RoutesCutWarning",
    "TollsAsCostsWarning",
    "fetch",
    "from_networkx",
    "from_spec",
    "from_tables",
    "from_tntp",
    "is_spec",
    "link_history",
    "load",
    "read_omx",
]
