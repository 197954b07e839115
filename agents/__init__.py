"""Reference learners, and the one table of their names.

`x as x` marks a name as public for type checkers, so a new learner needs only its one line here.
"""

from mce_envs.agents import entrants
from mce_envs.agents.adaptive_play import AdaptivePlay as AdaptivePlay
from mce_envs.agents.aspiration import Aspiration as Aspiration
from mce_envs.agents.base import Learner as Learner
from mce_envs.agents.base import Seats as Seats
from mce_envs.agents.base import Turn as Turn
from mce_envs.agents.best_reply import BestReply as BestReply
from mce_envs.agents.better_reply import BetterReply as BetterReply
from mce_envs.agents.distributed_ecfp import DistributedECFP as DistributedECFP
from mce_envs.agents.ecfp import ECFP as ECFP
from mce_envs.agents.entrants import Impaired as Impaired
from mce_envs.agents.entrants import make_learner as make_learner
from mce_envs.agents.entrants import resolve as resolve
from mce_envs.agents.exp3 import Exp3 as Exp3
from mce_envs.agents.fp import FP as FP
from mce_envs.agents.frozen import Frozen as Frozen
from mce_envs.agents.hedge import Hedge as Hedge
from mce_envs.agents.jsfp import JSFP as JSFP
from mce_envs.agents.learned import Learned as Learned
from mce_envs.agents.log_linear import LogLinear as LogLinear
from mce_envs.agents.mirror_descent import MirrorDescent as MirrorDescent
from mce_envs.agents.proportional import Proportional as Proportional
from mce_envs.agents.q_learning import QLearning as QLearning
from mce_envs.agents.random import Random as Random
from mce_envs.agents.regret_matching import RegretMatching as RegretMatching
from mce_envs.agents.sampled_fp import SampledFP as SampledFP
from mce_envs.agents.simple_experimentation import SimpleExperimentation as SimpleExperimentation

_NOT_NAMED = Learner, Frozen, Impaired
# A learner's name is that of its file.
NAMED: dict[str, type[Learner]] = {
    kind.__module__.rpartition(".")[2]: kind
    for kind in tuple(globals().values())
    if isinstance(kind, type) and issubclass(kind, Learner) and kind not in _NOT_NAMED
}
# Those that play any repeated game: `learned` needs weights, and `mirror_descent` a Markov game.
LEARNERS = {name: kind for name, kind in NAMED.items() if kind not in (Learned, MirrorDescent)}
entrants.register(NAMED.copy)
