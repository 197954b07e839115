"""The benchmark's tasks: games with pinned levels, four splits, and a stated feedback.

Examples:
    >>> import mce_envs
    >>> env = mce_envs.parallel_env(**get("bandit").options("train"))
    >>> len(env.possible_agents)
    60
"""

from mce_envs.tasks.evaluation import Result as Result
from mce_envs.tasks.evaluation import evaluate as evaluate
from mce_envs.tasks.evaluation import train as train
from mce_envs.tasks.feedback import FeedbackError as FeedbackError
from mce_envs.tasks.feedback import entrant_of as entrant_of
from mce_envs.tasks.table import NAMES as NAMES
from mce_envs.tasks.table import get as get
from mce_envs.tasks.task import BUDGET as BUDGET
from mce_envs.tasks.task import SPLITS as SPLITS
from mce_envs.tasks.task import Task as Task
from mce_envs.tasks.training import Training as Training
