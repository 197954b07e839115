"""Sampled fictitious play."""

import math
from dataclasses import dataclass

from mce_envs.agents.base import Learner, Seats, Turn
from mce_envs.agents.choosing import best_of, in_proportion
from mce_envs.agents.everyone import Beliefs, expected_payoffs, summed_deviations
from mce_envs.arrays import Array
from mce_envs.checks import CheckedFields, PositiveInt, check_size


@dataclass(frozen=True)
class SampledFP(Learner, CheckedFields):
    """Sampled fictitious play: a best reply to joint actions drawn from the empirical frequencies.

    From Lambert, Epelman and Smith (2005). All seats reply to the same draws, so a round takes time
    in proportion to players × samples. It needs no expectation, and so plays any game. The proof of
    convergence, in games of identical interests, needs a sample that grows without bound. Here its
    size is fixed, so `ne_gap` may keep a floor, which a larger sample lowers.

    Args:
        samples: How many joint actions are drawn in each round.
    """

    samples: PositiveInt = 10
    observation = "frequencies"
    needs_game = True

    def draws(self, seats: Seats) -> int:
        # One breaks ties. The rest draw an action for every player, seated here or not.
        return 1 + math.ceil(self.samples * seats.game.n_players / len(seats.players))

    def start(self, seats: Seats) -> None:
        cells = self.samples * seats.n_games * seats.game.n_players * seats.game.n_actions
        check_size("the sampled payoffs", cells, "use fewer samples")

    def act(self, memory: None, turn: Turn) -> tuple[Array, None]:
        e, seats, n = turn.engine, turn.seats, turn.seats.game.n_players
        by_game = e.permute(turn.random[1:], (1, 0, 2)).reshape(seats.n_games, -1)
        random = by_game[:, : self.samples * n].reshape(seats.n_games, self.samples, n)

        def under_samples(beliefs: Beliefs) -> Array:
            drawn = in_proportion(e, beliefs.strategies[:, :, None], random[beliefs.copies])
            return summed_deviations(e, beliefs.game, drawn) / self.samples

        return best_of(e, expected_payoffs(turn, under_samples), turn.random[0]), None
