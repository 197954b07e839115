"""PettingZoo's own checks of an environment. Import them from here.

If pygame is installed, `pettingzoo.test` imports PettingZoo's games in a way that PettingZoo itself
has deprecated. The tests treat that warning, like any other, as an error.
"""

import warnings

with warnings.catch_warnings(action="ignore"):
    from pettingzoo import test as checkers
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
    from pettingzoo.test.state_test import state_test

__all__ = [
    "api_test",
    "checkers",
    "parallel_api_test",
    "parallel_seed_test",
    "seed_test",
    "state_test",
]


def check_both_apis(parallel, aec, cycles, aec_cycles):
    """Run the checkers on the environments that the functions `parallel` and `aec` make."""
    checkers.parallel_api_test(parallel(), num_cycles=cycles)
    checkers.parallel_seed_test(parallel, num_cycles=cycles)
    checkers.api_test(aec(), num_cycles=aec_cycles)
    checkers.seed_test(aec, num_cycles=10)
    state_test(aec(), parallel())
    checkers.render_test(aec)
