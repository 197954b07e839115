"""Spec strings for games and learners: `name`, `name:key=value,...` or `module:attribute`."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Mapping
from typing import Any

from mce_envs.checks import lookup

_KEY = r"\s*([A-Za-z_]\w*)\s*="
_WORDS = {"none": None, "true": True, "false": False}


def parse(text: str) -> tuple[str, dict[str, Any]]:
    """Split a spec string into its name and its options.

    >>> parse("jsfp:willingness=0.5,forgetting=None")
    ('jsfp', {'willingness': 0.5, 'forgetting': None})
    >>> parse("my_module:MyLearner:sizes=[1,2]")
    ('my_module:MyLearner', {'sizes': [1, 2]})
    """
    first = re.search(":" + _KEY, text)
    if first is None:
        return text.strip(), {}
    _, *fields = re.split("," + _KEY, "," + text[first.start() + 1 :])
    keys = fields[::2]
    for key in keys:
        if keys.count(key) > 1:
            raise ValueError(f"{key} is given twice in {text!r}")
    return text[: first.start()].strip(), dict(zip(keys, map(_value, fields[1::2]), strict=True))


def _value(text: str) -> Any:
    text = text.strip()
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)


def find(kind: str, name: str, table: Mapping[str, Any]) -> Any:
    """Return what `name` stands for: a row of `table`, or `module:attribute`."""
    module_name, colon, attribute = name.partition(":")
    if module_name.endswith(".py") or (not colon and "." in name):
        raise ValueError(f"write your own {kind} as module:attribute, without .py; got {name!r}")
    if not colon and "," in name:
        raise ValueError(f"give one {kind} at a time, and repeat the option for more; got {name!r}")
    if not colon:
        return lookup(kind, name, table)
    if module_name in table:
        raise ValueError(f"options are written {module_name}:key=value,key=value; got {name!r}")
    try:
        return pkgutil.resolve_name(name)
    except ModuleNotFoundError as error:
        raise ValueError(f"cannot import the {kind} {name!r}: {error}") from None
    except AttributeError as error:
        if module_name not in sys.modules:  # the module's own code failed
            raise
        public = dict.fromkeys(key for key in dir(error.obj) if not key.startswith("_"))
        lookup(f"attribute of {module_name}", attribute.rpartition(".")[2], public)
        raise
    except ValueError as error:
        raise ValueError(f"cannot read the {kind} {name!r} as module:attribute: {error}") from None


def instantiate(name: str, make: Any, options: Mapping[str, Any]) -> Any:
    """Return `make(**options)`, or `make` itself if it is a finished object."""
    if not callable(make):
        if options:
            raise ValueError(f"{name} is a finished object, and takes no options")
        return make
    parameters = inspect.signature(make).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options:
            lookup(f"option of {name}", key, parameters)
    return make(**options)
