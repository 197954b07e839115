"""Checks of users' input, made once at the boundary, and the limits of size."""

import dataclasses
import difflib
import importlib
import math
import numbers
import os
from collections.abc import Mapping
from decimal import Decimal
from functools import partial, wraps
from pathlib import Path
from types import ModuleType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, dataclass_transform, get_args

import numpy as np

T = TypeVar("T")

MAX_PLAYERS = 20_000_000
MAX_ACTIONS = 10_000
MAX_GAMES = 2_000_000  # in one batch
LARGEST_PAYOFF = 1e280  # leaves room for sums over pairs of players, and over rounds
MAX_CELLS = 200_000_000  # numbers in one array, such as games × players × actions


def check_type(name: str, value: Any, kind: type | UnionType, expected: str) -> Any:
    """Return `value`, if it is of the type `kind`, which `expected` puts in words."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {expected}, got {value!r:.60}")
    return value


def check_shape(name: str, shape: tuple[int, ...], wanted: tuple[int, ...], rule: str) -> None:
    """Refuse any `shape` but `wanted`. `rule` explains it, as in "hold one toll per resource"."""
    if shape != wanted:
        sizes = wanted if len(wanted) > 1 else wanted[0]
        raise ValueError(f"{name} must {rule}, {sizes}; got shape {shape}")


def check_int(name: str, value: object, low: float = 0, high: float = math.inf) -> int:
    """Return `value` as an int, if it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be {_span(low, high)}, got {value}")
    return int(value)


def check_float(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float, if it is a finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be {_span(low, high)}, got {value}")
    return float(value)


def check_fraction(name: str, value: float) -> float:
    """Return `value` as a float, if it is above 0 and at most 1."""
    if not 0 < check_float(name, value) <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, got {value}")
    return float(value)


def check_positive(name: str, value: float) -> float:
    """Return `value` as a float, if it is a finite number above 0."""
    if check_float(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, got {value}")
    return float(value)


def check_bool(name: str, value: object) -> bool:
    """Return `value`, if it is True or False."""
    return check_type(name, value, bool, "true or false")


def _span(low: float, high: float) -> str:
    return f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"


# Types of a dataclass's fields that carry their check; see `CheckedFields`.
PositiveInt = Annotated[int, partial(check_int, low=1)]
NonNegative = Annotated[float, partial(check_float, low=0)]
Positive = Annotated[float, check_positive]
Probability = Annotated[float, partial(check_float, low=0, high=1)]
Fraction = Annotated[float, check_fraction]
Flag = Annotated[bool, check_bool]
Text = Annotated[str, partial(check_type, kind=str, expected="text")]


class CheckedFields:
    """A dataclass whose fields are checked as their types say, when it is made.

    The type `Annotated[float, check]` calls `check(name, value)`, and `... | None` admits None.

    >>> @dataclasses.dataclass
    ... class Rule(CheckedFields):
    ...     rate: Fraction | None = None
    >>> Rule(2)
    Traceback (most recent call last):
    ValueError: rate must be above 0 and at most 1, got 2
    """

    def __post_init__(self) -> None:
        checked_fields(self)


def checked_fields(options: Any) -> dict[str, Any]:
    """Check a dataclass as `CheckedFields` does, and return the values that the checks return."""
    return {x.name: _checked(x, getattr(options, x.name)) for x in dataclasses.fields(options)}


@dataclass_transform(kw_only_default=True, frozen_default=True)
def validated(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass of settings, which users give by name.

    A misspelt name gets a suggestion. Fields are checked as in `CheckedFields`, and keep what their
    check returns. The attribute `_given` holds the keywords of the call.
    """
    dataclasses.dataclass(cls, frozen=True, kw_only=True)  # type: ignore[call-overload]
    fields, assign = {x.name: x for x in dataclasses.fields(cls)}, cls.__init__  # type: ignore[arg-type]

    @wraps(assign)
    def initialise(self: T, **given: Any) -> None:
        assign(self, **{x: _checked(lookup("setting", x, fields), given[x]) for x in given})
        vars(self)["_given"] = given

    cls.__init__ = initialise  # type: ignore[assignment,method-assign]
    return cls


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    is_optional = type(None) in get_args(field.type)
    kind: Any = get_args(field.type)[0] if is_optional else field.type
    has_check = hasattr(kind, "__metadata__") and not (is_optional and value is None)
    return kind.__metadata__[0](field.name, value) if has_check else value


def check_numeric(name: str, value: object) -> np.ndarray:
    """Return `value` as a NumPy array of real numbers, in its own dtype."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length") from None
    if array.dtype == object and all(isinstance(x, numbers.Real | Decimal) for x in array.flat):
        array = array.astype(np.float64)  # such as the exact fractions of Gambit
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {value!r:.60}")
    return array


def check_finite(name: str, value: object, ndim: int | None = None) -> np.ndarray:
    """Return a read-only float64 copy of `value`, if all its entries are finite."""
    array = check_numeric(name, value)
    check_size(name, array.size, "use fewer players or actions")
    array = array.astype(np.float64, order="C")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, got shape {array.shape}")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        bad = np.atleast_1d(array)[tuple(where)]
        raise ValueError(f"{name} must be finite, got {bad} at index {where.tolist()}")
    if array.size and max(array.max(), -array.min()) > LARGEST_PAYOFF:
        raise ValueError(f"{name} must stay below {LARGEST_PAYOFF} in size; use a larger unit")
    array.flags.writeable = False
    return array


def check_list(name: str, value: Any, of: str, limit: int = MAX_PLAYERS) -> list[Any]:
    """Return the items of a list, tuple, range or array, if there are at most `limit`."""
    if not isinstance(value, list | tuple | range) and not getattr(value, "ndim", 0):
        raise TypeError(f"{name} must be a list of {of}, got {value!r:.60}")
    if len(value[limit : limit + 1]):  # the length of a huge range overflows
        raise ValueError(f"{name} must hold at most {limit:,} {of}")
    return list(value)


def check_path(name: str, value: Any) -> Path:
    """Return `value` as a path, with `~` expanded."""
    check_type(name, value, str | os.PathLike, "a path")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's own raises on "~draft.csv")


def check_size(what: str, cells: float, advice: str, limit: int = MAX_CELLS) -> None:
    """Refuse, before any memory is taken, something that holds more than `limit` numbers."""
    if cells > limit:
        raise ValueError(
            f"{what} would hold {cells:,.0f} numbers, past the limit of {limit:,}; {advice}"
        )


def lookup(kind: str, name: object, table: Mapping[str, T]) -> T:
    """Return `table[name]`; for an unknown name, suggest the nearest."""
    if not isinstance(name, str):
        raise TypeError(f"{kind} must be a name such as {next(iter(table))!r}, got {name!r:.60}")
    if name in table:
        return table[name]
    by_lower_case = {known.lower(): known for known in table}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    raise ValueError(f"unknown {kind} {name!r}. {hint}Known: {', '.join(table) or 'none'}")


class Fixed(Generic[T]):
    """An attribute that is set once. A later assignment would have no effect, so it raises."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: T) -> None:
        if self._name in vars(instance):
            raise AttributeError(
                f"{self._name} cannot be changed; build a new {type(instance).__name__}"
            )
        vars(instance)[self._name] = value

    if TYPE_CHECKING:  # without `__get__`, reading costs no Python call

        def __get__(self, instance: object, owner: type) -> T: ...


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say in one line which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed; it comes with the extra {extra!r} of mce-envs: "
            f'in a checkout, pip install ".[{extra}]"',
            name=error.name,
        ) from None
