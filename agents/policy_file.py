"""The file of a trained policy, whatever trained it: weights and settings, and no code.

It is a safetensors file. Its metadata holds the policy's `kind`, and its `content` as JSON, in
which `{"$array": name}` stands for one of the file's arrays. Reading imports and unpickles nothing.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from array_api_compat import is_array_api_obj

from mce_envs import atomic, checks
from mce_envs.observations import Part
from mce_envs.observations.neighbours import Links

FORMAT, FORMAT_VERSION = "mce-envs trained policy", "1"

FilePath = str | os.PathLike[str]
_Classes = Mapping[str, type]
_NONE: _Classes = {}


def write(path: FilePath, kind: str, content: Mapping[str, Any], classes: _Classes = _NONE) -> None:
    """Write a policy to exactly `path`; if that fails, an older file stays as it was.

    `content` nests dicts and lists of plain values, arrays of any engine, slices, observation
    parts, and any of `classes`. Tuples come back as lists, and keys of digits as integers.
    """
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, type):
            if classes.get(value.__name__) is not value:
                raise TypeError(f"cannot save {name}: the file holds no code, and {value} is code")
            return {"$class": value.__name__}
        if isinstance(value, np.generic):
            return value.item()
        if is_array_api_obj(value):
            arrays[name] = np.asarray(value).copy()  # contiguous, as safetensors assumes
            return {"$array": name}
        if isinstance(value, Mapping):
            return {key: encode(x, f"{name}/{key}") for key, x in value.items()}
        if isinstance(value, list | tuple):
            return [encode(x, f"{name}/{place}") for place, x in enumerate(value)]
        if isinstance(value, Part):
            settings = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"$part": [type(value).__name__, encode(settings, name)]}
        if isinstance(value, Links):
            return {"$graph": encode(value.edges, name)}
        return {"$slice": [value.start, value.stop]} if isinstance(value, slice) else value

    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind}
    header["content"] = json.dumps({key: encode(value, key) for key, value in content.items()})
    atomic.save(path, safetensors.numpy.save(arrays, header))


def kind_of(path: FilePath) -> str:
    """Return the `kind` with which a policy was written."""
    with _opened(path) as file:
        return file.metadata()["kind"]


def read(path: FilePath, framework: str = "numpy", classes: _Classes = _NONE) -> dict[str, Any]:
    """Return the `content` that `write` got, with the arrays of "numpy" or "torch"."""

    def decode(value: dict[str, Any]) -> Any:
        match value:
            case {"$array": name}:
                return file.get_tensor(name)
            case {"$class": name}:
                return checks.lookup("class", name, classes)
            case {"$part": [name, settings]}:
                return checks.lookup("observation part", name, _subclasses(Part))(**settings)
            case {"$graph": edges}:
                import networkx as nx

                return nx.Graph([(0, 0), *edges.tolist()])  # a lone player has no edge
            case {"$slice": [start, stop]}:
                return slice(start, stop)
        return {int(key) if key.isdigit() else key: x for key, x in value.items()}

    with _opened(path, framework) as file:
        return json.loads(file.metadata()["content"], object_hook=decode)


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    """Turn whatever a wrong content leads to into one error, which names the file."""
    try:
        yield
    except (safetensors.SafetensorError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a policy that mce-envs can open: {error}") from None


@contextmanager
def _opened(path: FilePath, framework: str = "numpy") -> Iterator[Any]:
    path = checks.check_path("path", path)
    with reading(path), safetensors.safe_open(path, framework) as file:
        header = file.metadata() or {}
        if header.get("format") != FORMAT:
            raise ValueError("a trained policy's `save` did not write it")
        if header["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format version is not {FORMAT_VERSION}; try a newer release")
        yield file


def _subclasses(base: type[Part]) -> dict[str, type]:
    """Return, by name, `base` and all its subclasses that are imported, a user's own included."""
    found: dict[str, type] = {}
    for subclass in base.__subclasses__():
        found = _subclasses(subclass) | found  # the earlier one wins, so a built-in part does
    return found | {base.__name__: base}
