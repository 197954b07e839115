"""Games: the families that you build your own from, and the named games.

`x as x` marks a name as public for type checkers, so a new game needs only its one line here.
"""

from mce_envs.games.base import Game as Game
from mce_envs.games.catalogue import beach as beach
from mce_envs.games.catalogue import braess as braess
from mce_envs.games.catalogue import channel_selection as channel_selection
from mce_envs.games.catalogue import coordination as coordination
from mce_envs.games.catalogue import el_farol as el_farol
from mce_envs.games.catalogue import gaussian_squeeze as gaussian_squeeze
from mce_envs.games.catalogue import minority as minority
from mce_envs.games.catalogue import parallel_roads as parallel_roads
from mce_envs.games.catalogue import pigou as pigou
from mce_envs.games.catalogue import random_decomposable as random_decomposable
from mce_envs.games.congestion import CongestionGame as CongestionGame
from mce_envs.games.decomposable import Aggregative as Aggregative
from mce_envs.games.decomposable import DecomposableGame as DecomposableGame
from mce_envs.games.decomposable import Pairwise as Pairwise
from mce_envs.games.decomposable import Separable as Separable
from mce_envs.games.markov import MarkovCongestionGame as MarkovCongestionGame
from mce_envs.games.markov.named import beach_bar as beach_bar
from mce_envs.games.markov.named import charging as charging
from mce_envs.games.markov.named import evacuation as evacuation
from mce_envs.games.markov.named import rides as rides
from mce_envs.games.normal_form import NormalFormGame as NormalFormGame
