"""Find the links and the demand among the files of a folder."""

import re
from pathlib import Path

SUFFIXES = (".tntp", ".txt", ".csv", ".tsv", ".graphml", ".omx", ".sqlite")
_WORDS = {
    "links": {"net", "network", "link", "links", "edges"},
    "demand": {"trips", "demand", "od"},
    "nodes": {"node", "nodes"},
}


def _words(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem).casefold())


def beside(links: Path) -> dict[str, Path]:
    """Return the files in the folder of the links, by their names in lower case."""
    return {path.name.casefold(): path for path in sorted(links.resolve().parent.iterdir())}


def find_nodes(links: Path) -> Path | None:
    """Return the table of nodes that is named like the links, or else node.csv or nodes.csv."""
    tables = [path for path in beside(links).values() if path.suffix.lower() in (".csv", ".tsv")]
    for stem in (set(_words(links)) - _WORDS["links"], set()):
        for path in tables:
            if (words := set(_words(path))) != stem and words - _WORDS["nodes"] == stem:
                return path
    return None


def find(folder: Path, role: str, links: Path | None = None) -> Path:
    """Return the one file of a folder whose name fits the role."""
    found = [
        path
        for path in sorted(folder.iterdir())
        if path != links
        and not path.name.startswith(".")
        and path.suffix.lower() in SUFFIXES
        and _WORDS[role] & set(_words(path))
    ]
    if links is None:
        # GMNS keeps link_tod.csv and the like beside link.csv.
        by_link = [path for path in found if _WORDS[role] & set(_words(path)) == {"link"}]
        gmns = [path for path in by_link if _words(path) == ["link"]]
        found = [path for path in found if path not in by_link] + gmns or by_link
        found = found or list(folder.glob("project_database.sqlite"))
    else:
        # Among several networks in one folder, a_net goes with a_trips.
        stem = set(_words(links)) - _WORDS["links"]
        found = [path for path in found if set(_words(path)) - _WORDS[role] == stem] or found
    if len(found) == 1:
        return found[0]
    remedy = f"give that of {links.name} as demand=PATH" if links else "give the links file itself"
    names = ", ".join(path.name for path in found) or "none"
    raise ValueError(
        f"{folder}: expected one {role} file, with {' or '.join(sorted(_WORDS[role]))} "
        f"in its name, found {names}; {remedy}"
    )
