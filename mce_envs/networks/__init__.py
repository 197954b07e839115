"""Road networks as congestion games: files and graphs become routes, then a game."""

from mce_envs.networks.assignment import RoutesCutWarning as RoutesCutWarning
from mce_envs.networks.demand import read_omx as read_omx
from mce_envs.networks.game import NetworkGame as NetworkGame
from mce_envs.networks.game import link_history as link_history
from mce_envs.networks.io.collection import NAMES as NAMES
from mce_envs.networks.io.collection import TERMS as TERMS
from mce_envs.networks.io.collection import fetch as fetch
from mce_envs.networks.io.formats import NetworkOptions as NetworkOptions
from mce_envs.networks.io.links import TollsAsCostsWarning as TollsAsCostsWarning
from mce_envs.networks.sources import from_networkx as from_networkx
from mce_envs.networks.sources import from_spec as from_spec
from mce_envs.networks.sources import from_tables as from_tables
from mce_envs.networks.sources import from_tntp as from_tntp
from mce_envs.networks.sources import is_spec as is_spec
from mce_envs.networks.sources import load as load
