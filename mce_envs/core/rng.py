"""All randomness: uniform numbers in [0, 1), drawn on the host, so that every engine gets the same.

Each purpose has its own stream in each game. So the levels and changes depend on the seed alone,
and a game plays alike in any batch.
"""

from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from mce_envs.checks import MAX_GAMES, check_int, check_list

T = TypeVar("T")

_BLOCK_CELLS = 1 << 17
_BLOCK_ROUNDS = 1024
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_PRIME = 2**64 - 59  # folds a seed of any size into 64 bits


class Draws(NamedTuple, Generic[T]):
    """For each purpose: how many numbers a game needs, or those numbers, (games, count)."""

    scenario: T  # the level at a reset, and the changes in a round
    noise: T
    actions: T  # the agents' own: drawn from the weights that they give, or by an entrant
    learners: T  # the moves of `others`


def splitmix64(states: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Return output number `counters`, from 1, of SplitMix64 (Steele, Lea and Flood, 2014).

    Unlike NumPy's generators, it seeds and advances thousands of streams in one array operation.
    """
    z = states + counters * _GAMMA
    for shift, multiplier in _MIXING:
        z ^= z >> shift
        z *= multiplier
    z ^= z >> _LAST_SHIFT
    return z


_MIXING = np.array([[30, 0xBF58476D1CE4E5B9], [27, 0x94D049BB133111EB]], np.uint64)[..., None]
_LAST_SHIFT = np.uint64(31)
# Child 0 of an episode's key is the next episode's key, and the rest are its purposes' keys.
_CHILDREN = np.arange(1, len(Draws._fields) + 2, dtype=np.uint64)[:, None]


def checked_seeds(seed: Any, n_games: int | None) -> list[int | None] | int | None:
    """Return one seed for a batch, or a list of one per game. None continues, or is fresh."""
    if not isinstance(seed, list | tuple | range) and np.ndim(seed) == 0:
        return None if seed is None else check_int("seed", seed)
    seeds = check_list("seed", seed, "seeds", MAX_GAMES)
    if not seeds or n_games not in (None, len(seeds)):
        raise ValueError(f"seed must hold one seed per game: got {len(seeds)}, n_games={n_games}")
    return [None if one is None else check_int("seed", one) for one in seeds]


class Rng:
    """Gives `n_games` games their numbers: `at_reset` of them at a reset, and `per_round`.

    With `for_policy`, the agents' actions come from NumPy's own generators, on which the seeded
    results of `play` and `policy` rest.
    """

    def __init__(
        self,
        precision: str,
        n_games: int,
        at_reset: Draws[int],
        per_round: Draws[int],
        for_policy: bool = False,
    ) -> None:
        self._dtype, self._n_games = np.dtype(precision), n_games
        self._at_reset, self._per_round, self._for_policy = at_reset, per_round, for_policy
        self.is_needed = any(at_reset) or any(per_round)
        self._keys: np.ndarray | None = None
        self._generators: list[np.random.Generator] = []
        self._block = self.nothing = Draws(*[np.empty((n_games, 0), precision)] * 4)
        self._rounds = self._used = self._drawn = 0

    def reset(self, seed: Any, rounds: int) -> Draws[np.ndarray]:
        """Start an episode of about `rounds` rounds, and return the numbers of its reset."""
        seeds = checked_seeds(seed, self._n_games)
        if not self.is_needed:
            return self.nothing
        self._keys = splitmix64(self._episode_keys(seeds), _CHILDREN)
        if self._for_policy and (seeds is not None or not self._generators):
            self._generators = [*map(np.random.default_rng, self._seed_sequences(seeds))]
        cells = self._n_games * max(sum(self._per_round), 1)
        self._used = self._rounds = max(1, min(_BLOCK_CELLS // cells, _BLOCK_ROUNDS, rounds))
        self._drawn = 0
        return Draws(*[numbers[0] for numbers in self._draw(1, self._at_reset)])

    def before_episode(self, rounds: int, counts: Draws[int]) -> Iterator[Draws[np.ndarray]]:
        """Yield the numbers of each round of a warm-up, which go on where the reset's ended."""
        at_once = max(1, _BLOCK_CELLS // (self._n_games * max(sum(counts), 1)))
        for first in range(0, rounds, at_once):
            assert self._keys is not None
            length, blocks = min(at_once, rounds - first), []
            for keys, used, count in zip(self._keys[1:], self._at_reset, counts, strict=True):
                of_reset = splitmix64(keys, _CHILDREN[0])
                numbers = self._from_keys(of_reset, length * count, used + first * count)
                blocks.append(numbers.reshape(self._n_games, length, count).swapaxes(0, 1))
            yield from (row_of(Draws(*blocks), row) for row in range(length))

    def block(self, most: int) -> tuple[Draws[np.ndarray], int, int]:
        """Return arrays (rounds, games, count), and the range of up to `most` rounds to use now.

        An episode's blocks have one shape, so that an engine compiles its loop over them once.
        """
        if self._used == self._rounds:
            self._block, self._used = self._draw(self._rounds, self._per_round), 0
        begin, self._used = self._used, min(self._used + most, self._rounds)
        return self._block, begin, self._used

    def next_round(self) -> Draws[np.ndarray]:
        block, row, _ = self.block(1)
        return row_of(block, row)

    def _episode_keys(self, seeds: list[int | None] | int | None) -> np.ndarray:
        if isinstance(seeds, list):
            given = np.array([(seed or 0) % _PRIME for seed in seeds], np.uint64)
            keys = splitmix64(splitmix64(given, _CHILDREN[0]), _CHILDREN[0])
            return np.where([seed is None for seed in seeds], self._episode_keys(None), keys)
        if seeds is None and self._keys is not None:
            return self._keys[0]
        root = np.random.SeedSequence().generate_state(1, np.uint64)[0] if seeds is None else seeds
        root = splitmix64(np.array([int(root) % _PRIME], np.uint64), _CHILDREN[0])
        return splitmix64(root, np.arange(1, self._n_games + 1, dtype=np.uint64))

    def _seed_sequences(self, seeds: list[int | None] | int | None) -> list[np.random.SeedSequence]:
        if isinstance(seeds, list):
            return [*map(np.random.SeedSequence, seeds)]
        first = np.random.SeedSequence(seeds)
        return [first, *first.spawn(self._n_games - 1)]

    def _draw(self, rounds: int, counts: Draws[int]) -> Draws[np.ndarray]:
        assert self._keys is not None
        counters = np.arange(self._drawn + 1, self._drawn + rounds + 1, dtype=np.uint64)[:, None]
        self._drawn += rounds
        blocks = []
        for purpose, keys, count in zip(Draws._fields, self._keys[1:], counts, strict=True):
            if not count:
                blocks.append(np.empty((rounds, self._n_games, 0), self._dtype))
            elif purpose == "actions" and self._for_policy:
                blocks.append(self._from_generators(rounds, count))
            else:
                blocks.append(self._from_keys(splitmix64(keys, counters), count))
        return Draws(*blocks)

    def _from_keys(self, keys: np.ndarray, count: int, used: int = 0) -> np.ndarray:
        digits = 53 if self._dtype == np.float64 else 24
        bits = splitmix64(keys[..., None], np.arange(used + 1, used + count + 1, dtype=np.uint64))
        bits >>= np.uint64(64 - digits)
        return np.multiply(bits.view(np.int64), 2.0**-digits, dtype=self._dtype)

    def _from_generators(self, rounds: int, count: int) -> np.ndarray:
        numbers = np.empty((self._n_games, rounds, count), self._dtype)
        for generator, rows in zip(self._generators, numbers, strict=True):
            generator.random(dtype=rows.dtype, out=rows)
        return numbers.swapaxes(0, 1)


def row_of(block: Draws[Any], row: Any) -> Draws[Any]:
    scenario, noise, actions, learners = block
    return Draws(scenario[row], noise[row], actions[row], learners[row])
