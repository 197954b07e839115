"""The benchmark's tasks: games with pinned levels, four splits, and a stated feedback.

Examples:
    >>> import mce_envs
    >>> env = mce_envs.parallel_env(**get("bandit").options("train"))
    >>> len(env.possible_agents)
    60
"""

from mce_envs.tasks.evaluation import Result, evaluate, train
from mce_envs.tasks.feedback import FeedbackError, entrant_of
from mce_envs.tasks.table import NAMES, get
from mce_envs.tasks.task import BUDGET, SPLITS, Task
from mce_envs.tasks.training import Training

__all__ = [
    "BUDGET",
    "NAMES",
    "SPLITS",
    "FeedbackError",
    "Result",
    "Task",
    "Training",
    "entrant_of",
    "evaluate",
    "get",
    "train",
]
