"""What decides how a value is read: the user's options, and the conventions of each format.

The conventions come from the GMNS specification, from the source of osm2gmns 0.7 and 1.0 and of
AequilibraE 2.0, and from the README of the GMNS Plus data set.
"""

import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from mce_envs import checks
from mce_envs.networks.aliases import FilePath


@dataclass
class NetworkOptions:
    """The options of `load`, `from_tntp`, `from_tables`, `from_networkx` and `from_spec`.

    A link costs each vehicle on it

        free_flow_time * (1 + b * (flow / (hours * capacity))^power)
            + toll_weight * toll + distance_weight * length

    Attributes:
        vehicles_per_player: A player moves this many vehicles along one route, and its payoff is
            minus the route's cost to one vehicle.
        max_routes: A pair has at most so many of the routes that the equilibrium and optimum need.
        toll_weight: Makes the tolls part of the costs. Without it they are charged as by
            `with_tolls`, if the demand has a `value_of_time`.
        distance_weight: The cost of a unit of length; by default 0.
        k_shortest: A pair has instead its k shortest paths without loops at free flow.
        hours: The period that the demand covers; by default 1.
        b: Stands in for missing values.
        power: Stands in for missing values.
        first_thru_node: No route passes through a node with a lower number.
        zones: No route passes through these nodes.
        nodes: A table with each node's `zone_id`, centroid mark or coordinates; by default the
            node file beside the links.
        through_centroids: Whether routes may pass through the centroids of that table.
        length_unit: That of `length`, such as "m", "km", "ft" or "mi", whatever the files say.
        speed_unit: That of `free_speed`, such as "km/h" or "mph", whatever config.csv says.
        capacity_per_lane: Whether `capacity` is that of one lane, whatever the format says.
        car_uses: Further words of `allowed_uses` or `modes` that mean cars. With this list, even
            an empty one, every other unknown word means something else.
        ignore_columns: Columns that are not read, such as the demand's `pce`.
        drop_unreachable: Whether to leave out pairs without a path, with a warning that counts
            their trips.
        matrix: The demand's matrix in an OMX file; see `read_omx`.
        lookup: The labels of that matrix's zones.
    """

    vehicles_per_player: float = 1
    max_routes: int | None = None
    toll_weight: float | None = None
    distance_weight: float | None = None
    _: KW_ONLY
    k_shortest: int | None = None
    hours: float | None = None
    b: float | None = None
    power: float | None = None
    first_thru_node: int | None = None
    zones: Iterable[Hashable] = ()
    nodes: FilePath | pd.DataFrame | None = None
    through_centroids: bool = False
    length_unit: str | None = None
    speed_unit: str | None = None
    capacity_per_lane: bool | None = None
    car_uses: Collection[str] | None = None
    ignore_columns: Collection[str] = ()
    drop_unreachable: bool = False
    matrix: str | None = None
    lookup: str | Literal[False] | None = None

    def __post_init__(self) -> None:
        checks.check_float("vehicles_per_player", self.vehicles_per_player, 1e-9, 1e15)
        for name in ("max_routes", "k_shortest"):
            if (count := getattr(self, name)) is not None:
                checks.check_int(name, count, 1, checks.MAX_ACTIONS)
        if self.max_routes and self.k_shortest:
            raise ValueError("give max_routes or k_shortest, not both")
        if self.first_thru_node is not None:
            checks.check_int("first_thru_node", self.first_thru_node)
        for name in ("through_centroids", "capacity_per_lane", "drop_unreachable"):
            if (flag := getattr(self, name)) not in (True, False, None):
                raise TypeError(f"{name} must be True or False, got {flag!r:.60}")
        if isinstance(self.zones, str) or not isinstance(self.zones, Iterable):
            raise TypeError(f"zones must be a list of nodes, got {self.zones!r}")
        self.zones, self.ignore_columns = list(self.zones), _listed(self.ignore_columns)
        self.car_uses = None if self.car_uses is None else _listed(self.car_uses)


def _listed(words: object) -> list[str]:
    """Return a list of words, which a spec string gives as "pce" or "[pce,departure_time]"."""
    if isinstance(words, Iterable) and not isinstance(words, str):
        return list(map(str, words))
    return re.findall(r"[^\[\],]+", str(words))


class Conventions(NamedTuple):
    """How a table of links is read. The defaults are those of a table of no known format."""

    formats: tuple[str, ...] = ()
    capacity_per_lane: bool | None = False  # None if the files do not say
    units: tuple[str, str] = ("", "")  # of length and speed, where no file gives them
    own_zone_is_centroid: bool = False  # a node whose id is its zone_id needs no mark
    lists_both_directions: bool = False  # a two-way row is followed by a row for the way back


# Each format has signs, which are headings without their underscores ("a|b" is either), and
# conventions. All formats whose signs a table shows apply, and a later one overrules an earlier.
# Two signs are no headings: link.csv beside node.csv, and modes written as AequilibraE's letters.
_GMNS = ("linkid|gmns folder", "fromnodeid|gmns folder")
_OSM, _PLUS = "osmwayid|freespeedraw", "vdffftt|vdftoll"
FORMATS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "GMNS": (_GMNS, {"capacity_per_lane": True}),
    "osm2gmns": ((_OSM,), {"units": ("m", "km/h"), "capacity_per_lane": None}),
    "osm2gmns 1.x": ((_OSM, "facilitytype|freespeedraw|notes"), {"capacity_per_lane": False}),
    "GMNS Plus": ((_PLUS,), {"own_zone_is_centroid": True}),
    "GMNS Plus from osm2gmns": ((_PLUS, _OSM), {"capacity_per_lane": None}),
    "osm2gmns 0.7": ((_OSM, "frombiway|linktypename|islink"), {"capacity_per_lane": True}),
    "AequilibraE's export": (
        (*_GMNS, "mode letters"),
        {"capacity_per_lane": False, "lists_both_directions": True},
    ),
}


def conventions_of(signs: set[str]) -> Conventions:
    """Return the conventions of a table that shows these signs.

    >>> conventions_of({"linkid", "fromnodeid", "osmwayid", "notes"})[:2]
    (('GMNS', 'osm2gmns', 'osm2gmns 1.x'), False)
    """
    conventions = Conventions()
    for name, (needed, fixed) in FORMATS.items():
        if all(signs.intersection(sign.split("|")) for sign in needed):
            conventions = conventions._replace(formats=(*conventions.formats, name), **fixed)
    return conventions


# The words of `allowed_uses` and `modes`. Path4GMNS abbreviates auto and passenger.
CAR_USES = re.compile(r"(all|auto(mobile)?|car|sov|drive|motorvehicle|passenger|a|p)s?(only)?")
OTHER_USES = re.compile(
    r"(walk|foot|ped|pedestrian|bike|bicycle|cycle|bus|transit|tram|(light)?rail(way)?|train|subway"
    r"|ferry|truck|taxi|hov\d?|emergency|parking|shoulder|twltl|none)(e?s)?(only)?"
)

# Units by their spellings: metres in a length, and minutes in a time.
METRES = {
    r"m|met(er|re)s?": 1,
    r"km|kilomet(er|re)s?": 1000,
    r"mi|miles?": 1609.344,
    r"ft|foot|feet": 0.3048,
}
MINUTES = {r"s|sec(ond)?s?": 1 / 60, r"min(ute)?s?": 1, r"h|hrs?|hours?": 60}
SPEEDS = {"mph": "mi/h", "kph": "km/h", "kmph": "km/h", "kmh": "km/h", "mps": "m/s"}
