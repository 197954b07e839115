"""Mixed populations: several learners that share one game, and who takes which seat."""

import math
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mce_envs import checks
from mce_envs.agents.base import Entrant, Learner
from mce_envs.observations import Part, parts_of

_GROUP = re.compile(r"\s*(\d+|[\d.]*\d%)\s+([A-Za-z_].*?)\s*")

Size = int | float | tuple[int, ...]
"""A count of seats, a share of all seats, or the seats themselves."""


class Group(NamedTuple):
    """A learner, the `name` that it was given by, and its seats."""

    name: str
    learner: Learner
    size: Size


@dataclass(frozen=True)
class Mixture(Entrant):
    """Groups of players, each with its own learner.

    Neighbouring players are alike: on a network they make the same trip. So with `spread` the
    groups alternate, and each gets its share of every population. Without it, a count takes the
    first free seats.

    >>> from mce_envs.agents import resolve
    >>> [seats.tolist() for seats in resolve("25% jsfp + 75% random").seats(np.arange(8))]
    [[1, 5], [0, 2, 3, 4, 6, 7]]
    """

    groups: tuple[Group, ...]
    spread: bool = True

    @classmethod
    def of(cls, source: Any, make_learner: Callable[[Any], Learner], spread: bool) -> Self:
        """Read "80% jsfp + 20% random", "30 jsfp + 70 random", or (learner, size) pairs.

        Text and shares are always spread.
        """
        is_text = isinstance(source, str)
        pairs = [*map(_parsed, re.split(r"\s\+\s", source))] if is_text else source
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
            raise TypeError(f"mixed learners must be (learner, count) pairs, got {source!r:.80}")
        groups = tuple(Group(_name(one), make_learner(one), _size(size)) for one, size in pairs)
        shares = [group.size for group in groups if isinstance(group.size, float)]
        mixture = cls(groups, spread or is_text or bool(shares))
        if shares and len(shares) < len(groups):
            raise ValueError(f"give all of {mixture} as counts, or all as shares")
        if shares and not math.isclose(sum(shares), 1):
            raise ValueError(f"the shares of {mixture} must add up to 100%")
        return mixture

    def __str__(self) -> str:
        return " + ".join(
            f"{100 * size:g}% {name}" if isinstance(size, float) else f"{_count(size)} {name}"
            for name, _, size in self.groups
        )

    @property
    def observation(self) -> tuple[Part, ...]:  # type: ignore[override]
        """All that any of the groups observes."""
        return tuple(part for group in self.groups for part in parts_of(group.learner.observation))

    @property
    def needs_game(self) -> bool:  # type: ignore[override]
        return any(group.learner.needs_game for group in self.groups)

    def with_each(self, change: Callable[[Learner], Learner]) -> Self:
        """Return these groups with `change` applied to each learner."""
        groups = tuple(group._replace(learner=change(group.learner)) for group in self.groups)
        return replace(self, groups=groups)

    def left_over(self, n_players: int) -> np.ndarray:
        """Return the seats that the groups leave to agents: the first ones that no list names.

        Shares fit any number of seats, and leave one.
        """
        if any(isinstance(group.size, float) for group in self.groups):
            return np.arange(1)
        free = self._unlisted(np.arange(n_players))
        counted = sum(group.size for group in self.groups if isinstance(group.size, int))
        if counted == len(free):
            raise ValueError(
                f"`others` take all {n_players} seats: leave some, or with warm_up give `seats`"
            )
        checks.check_int("the sum of the counts in `others`", counted, 0, len(free) - 1)
        return free[: len(free) - counted]

    def seats(self, players: np.ndarray) -> list[np.ndarray]:
        """Share out `players`, and return each group's seats in increasing order."""
        if len(self.groups) == 1 and isinstance(self.groups[0].size, float):
            return [players]  # one learner for millions of players needs no sorting
        free = self._unlisted(players)
        counts = self._counts(len(free))
        if sum(counts) != len(free):
            raise ValueError(
                f"the learners' counts must add up to {len(players)} players, got "
                f"{sum(counts) + len(players) - len(free)} in {self}"
            )
        owners = np.repeat(np.arange(len(counts)), counts)
        if self.spread:
            places = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
            owners = owners[np.argsort(places, kind="stable")]
        return [
            np.array(group.size, np.int64) if isinstance(group.size, tuple) else free[owners == k]
            for k, group in enumerate(self.groups)
        ]

    def _unlisted(self, players: np.ndarray) -> np.ndarray:
        """Return those of `players` that no group lists as its seats."""
        listed = [i for group in self.groups if isinstance(group.size, tuple) for i in group.size]
        seats, times = np.unique(np.array(listed, np.int64), return_counts=True)
        if (times > 1).any():
            raise ValueError(f"seat {seats[times > 1][0]} is listed twice")
        if len(taken := np.setdiff1d(seats, players)):
            raise ValueError(f"seat {taken[0]} is an agent's, or is not in the game")
        return players[~np.isin(players, seats)]

    def _counts(self, n_free: int) -> list[int]:
        """Return how many of the unlisted seats each group takes."""
        sizes = [0 if isinstance(group.size, tuple) else group.size for group in self.groups]
        if not any(isinstance(size, float) for size in sizes):
            return [*map(int, sizes)]
        counts = np.diff(np.rint(np.cumsum(sizes) * n_free), prepend=0).astype(np.int64).tolist()
        for group, count in zip(self.groups, counts, strict=True):
            if group.size and not count:
                raise ValueError(
                    f"in {self}, the share of {group.name} is none of {n_free} players"
                )
        return counts


def is_mixture(source: object) -> bool:
    """Say whether `source` names a mixed population, and not one learner or a list of them."""
    if isinstance(source, str):
        return bool(_GROUP.fullmatch(source)) or " + " in source.partition("=")[0]
    return isinstance(source, list | tuple) and bool(source) and all(map(_is_pair, source))


def _is_pair(item: object) -> bool:
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    size = item[1]
    is_list = isinstance(size, list | tuple | range | np.ndarray)
    return all(isinstance(x, numbers.Real) for x in (size if is_list else [size]))


def _parsed(text: str) -> tuple[str, int | float]:
    if not (match := _GROUP.fullmatch(text)):
        raise ValueError(f"write a mixed population as '80% jsfp + 20% random'; got {text!r}")
    size, learner = match.groups()
    return learner, float(size[:-1]) / 100 if size.endswith("%") else int(size)


def _name(learner: object) -> str:
    return learner if isinstance(learner, str) else type(learner).__name__


def _size(size: Any) -> Size:
    if isinstance(size, numbers.Integral):
        return checks.check_int("a learner's count", size)
    if isinstance(size, numbers.Real):
        return checks.check_float("a learner's share", size, 0, 1)
    seats = checks.check_list("a learner's seats", size, "players, or a count")
    return tuple(sorted(checks.check_int("each of a learner's seats", i) for i in seats))


def _count(size: int | tuple[int, ...]) -> int:
    return size if isinstance(size, int) else len(size)
