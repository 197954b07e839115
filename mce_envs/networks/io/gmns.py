"""What the General Modeling Network Specification keeps beside the links: uses and zones."""

import re
from collections.abc import Collection, Hashable, Mapping

import numpy as np

from mce_envs.networks.aliases import Bools
from mce_envs.networks.io.cells import Table, node_name
from mce_envs.networks.io.demand import MATRIX
from mce_envs.networks.io.formats import CAR_USES, OTHER_USES, Conventions
from mce_envs.networks.io.names import spelling

_IS_CENTROID = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Uses:
    """Tells whether a cell of `allowed_uses` or `modes` admits cars.

    A word means what the user says, or else use_group.csv, or else common use. Any other word
    that use_definition.csv lists is no car.
    """

    def __init__(self, files: Mapping[str, Table], car_uses: Collection[str] | None) -> None:
        self._cars = None if car_uses is None else set(map(_key, car_uses))
        self._groups: dict[str, str] = {}
        self._defined: set[str] = set()
        self._defines_letters = False
        if groups := files.get("use_group.csv"):
            names = map(_key, groups.texts("use_group"))
            self._groups = dict(zip(names, groups.texts("uses"), strict=True))
        if definitions := files.get("use_definition.csv"):
            self._defined = set(map(_key, definitions.texts("use")))
            self._defines_letters = any(definitions.texts("mode_id"))

    def are_letters(self, links: Table, column: str) -> bool:
        """Tell whether a column holds AequilibraE's letters, one per mode, of which c is cars."""
        cells = set(links.texts(column))
        sign = ".*c.*" if column == "modes" or self._defines_letters else "[wbtA-Z]*c[wbtA-Z]*"
        has_words = any(len(cell) > 2 and self._meaning(cell) is not None for cell in cells)
        return not has_words and any(re.fullmatch(sign, cell) for cell in cells)

    def open_to_cars(self, links: Table, column: str) -> Bools:
        """Tell which links a column opens to cars, and refuse the cells that nobody defines."""
        cells, in_letters = links.texts(column), self.are_letters(links, column)
        admits = {cell: self._admits(cell, in_letters) for cell in set(cells)}
        expected = (
            "a use that is common or defined in use_definition.csv or use_group.csv; "
            "list the words that mean cars in car_uses=, which may be []"
        )
        is_unknown = np.array([admits[cell] is None for cell in cells], dtype=bool)
        links.expect(column, is_unknown & (self._cars is None), expected)
        return np.array([bool(admits[cell]) for cell in cells], dtype=bool)

    def _admits(self, text: str, in_letters: bool, within: tuple[str, ...] = ()) -> bool | None:
        """Tell whether any of a cell's uses is cars; None if that depends on an unknown word."""
        meanings = []
        for use in re.findall(r"[^,;|/]*\w[^,;|/]*", text):
            meaning = self._meaning(use := use.strip(), within)
            is_letters = re.fullmatch("[a-zA-Z]+" if in_letters else "[cwbt]+", use)
            if is_letters and len(set(use)) == len(use) and (in_letters or meaning is None):
                meaning = "c" in use or use in (self._cars or ())
            elif meaning is None and len(words := use.split()) > 1:
                meaning = self._admits(",".join(words), in_letters, within)
            meanings.append(meaning)
        # An empty cell sets no limit.
        return True if any(meanings) or not text else None if None in meanings else False

    def _meaning(self, use: str, within: tuple[str, ...] = ()) -> bool | None:
        """Tell whether one word means cars. `within` holds the groups that led to it."""
        if (key := _key(use)) in (self._cars or ()):
            return True
        if key in self._groups and key not in within:
            return self._admits(self._groups[key] or "none", False, (*within, key))
        if CAR_USES.fullmatch(key):
            return True
        return False if OTHER_USES.fullmatch(key) or key in self._defined else None


def _key(use: str) -> str:
    return re.sub(r"[\W_]", "", use.casefold())


def read_centroids(nodes: Table, conventions: Conventions) -> Bools:
    """Tell which nodes are centroids: trips start and end there, and no route passes through."""
    marks = [str(node_name(text) or 0).casefold() for text in nodes.texts("is_centroid")]
    is_unknown = np.array([mark not in _IS_CENTROID for mark in marks], dtype=bool)
    nodes.expect("is_centroid", is_unknown, f"one of {', '.join(_IS_CENTROID)}")
    is_centroid = np.array([_IS_CENTROID.get(mark) for mark in marks], dtype=bool)
    is_centroid |= np.isin(list(map(_key, nodes.texts("node_type"))), ["centroid", "zonecentroid"])
    if conventions.own_zone_is_centroid:
        ids = zip(nodes.nodes("node"), nodes.texts("zone_id"), strict=True)
        is_centroid |= np.array(
            [spelling(node) == spelling(zone) != "0" for node, zone in ids], bool
        )
    nodes.refuse_problems()
    return is_centroid


def names_zones(demand: Table) -> bool:
    """Tell whether the demand has columns such as `o_zone_id`."""
    return bool(re.search("zone|taz", demand.heading("origin").key))


def read_zones(nodes: Table, is_centroid: Bools, demand: Table) -> dict[Hashable, list[Hashable]]:
    """Return the nodes where each zone's trips start and end, or nothing if the demand names nodes.

    Zones are what a matrix labels, and what columns such as `o_zone_id` hold. A zone's nodes are
    its centroids, or all that have its `zone_id` if it has none.
    """
    if not (names_zones(demand) or demand.heading("origin") == MATRIX):
        return {}
    ids = list(map(node_name, nodes.texts("zone_id")))
    if 0 in ids and 0 not in _places_with_trips(demand):  # Path4GMNS writes 0 for no zone
        ids = [zone or None for zone in ids]
    if all(zone is None for zone in ids):
        return {}
    zones: dict[Hashable, list[Hashable]] = {}
    centroids: dict[Hashable, list[Hashable]] = {}
    for node, zone, is_marked in zip(nodes.nodes("node"), ids, is_centroid, strict=True):
        if zone is not None:
            zones.setdefault(zone, []).append(node)
        if is_marked:
            centroids.setdefault(node if zone is None else zone, []).append(node)
    nodes.refuse_problems()
    return zones | centroids


def _places_with_trips(demand: Table) -> set[Hashable]:
    rows = zip(*map(demand.cells, ("trips", "origin", "destination")), strict=True)
    return set(map(node_name, {end for trips, *ends in rows if node_name(trips) for end in ends}))
