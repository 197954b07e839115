"""Build a network game from the spec string of a `--game` option."""

import os
from pathlib import Path
from typing import Any

from mce_envs.networks.game import NetworkGame
from mce_envs.networks.io import collection, folders
from mce_envs.networks.io.formats import NetworkOptions
from mce_envs.networks.io.graphs import read_graphml
from mce_envs.networks.io.tntp import is_tntp
from mce_envs.networks.sources import from_networkx, from_tables, from_tntp, load
from mce_envs.specs import made


def is_spec(text: str) -> bool:
    """Tell whether a spec string is the name of a known network, or is meant as a path."""
    like_a_path = Path(text).suffix.lower() in folders.SUFFIXES or "/" in text
    return collection.known_name(text) is not None or like_a_path or _exists(text)


def _exists(text: str) -> bool:
    # Unlike pathlib, os.path never raises for a string that is no path.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def from_spec(text: str, **options: Any) -> NetworkGame:
    """Return the game of a network's name, a folder, or a TNTP, CSV, SQLite or GraphML file.

    A path that exists comes before a name. The demand is the file given as `trips=` or
    `demand=`, or else the file beside the links whose name says "trips", "demand" or "od".
    The other options are those of `NetworkOptions`.
    """
    given = [options.pop(name) for name in ("trips", "demand") if name in options and _exists(text)]
    options = vars(made(text, NetworkOptions, options))  # a misspelt name gets a suggestion
    if not _exists(text):
        if Path(text).suffix or Path(text).name != text:
            raise ValueError(f"no file or folder {text!r}")
        return load(text, **options)
    if len(given) > 1:
        raise ValueError("trips= and demand= name the same file; give one")
    if (links := Path(text).expanduser()).is_dir():
        links = folders.find(links, "links")
    demand = (
        Path(str(given[0])).expanduser() if given else folders.find(links.parent, "demand", links)
    )
    if not demand.is_file():
        raise ValueError(f"no demand file {str(demand)!r}")
    if links.suffix.lower() == ".graphml":
        return from_networkx(read_graphml(links), demand, **options)
    return (from_tntp if is_tntp(links) else from_tables)(links, demand, **options)
