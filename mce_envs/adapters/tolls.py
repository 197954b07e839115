"""Gymnasium's APIs for a toll authority."""

from mce_envs.adapters.gym import SeatEnv, SeatVectorEnv
from mce_envs.core.tolls import TollSetting

DEFAULTS = {"dynamics": TollSetting}


class TollEnv(SeatEnv):
    """An authority sets tolls, and learning drivers respond to them.

    An action holds one number from 0 to 1 per tollable resource. Times `max_toll`, it replaces the
    tolls there for `period` rounds. Drivers learn of a toll when they pay it, or would have.
    The reward is the mean welfare of those rounds, in which tolls are transfers.

    The observation is of the last of them: each resource's load as a share of all drivers, each
    resource's cost without tolls, and the action. An empty resource shows the cost to its first
    user, so the first observation holds the free-flow costs. `info` is of that round too.

    Args:
        game: A congestion game, a scenario, or a spec string that names one; by default `braess()`.
        drivers: A learner, its name, or (learner, count) pairs, for all players.
        tollable: The resources that can be tolled, in the action's order; by default all.
        max_toll: The highest toll, in money; by default the mean cost of a trip in uniform play.
        period: The rounds in one step.
        max_cycles: The number of steps after which an episode is truncated.
        metrics: The names of the metrics in `info`, beside "welfare".
        render_mode: "ansi", "rgb_array" or "human".
        **game_options: Those of a game that is named by a string.

    Examples:
        >>> env = TollEnv("braess:n_players=60", tollable=[4], max_toll=30, period=50)
        >>> _ = env.reset(seed=0)
        >>> [round(env.step([toll])[4]["welfare"]) for toll in (0, 1, 1)]
        [-92, -83, -83]
    """

    defaults = DEFAULTS


class TollVectorEnv(SeatVectorEnv):
    """`num_envs` copies of `toll_env` in one array step. The step after a truncation resets."""

    defaults = DEFAULTS
