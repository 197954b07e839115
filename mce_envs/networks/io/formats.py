"""What decides how a value is read: the columns' names, each format's conventions, and the options.

The conventions come from the GMNS specification, from the source of osm2gmns 0.7 and 1.0 and of
AequilibraE 2.0, and from the README of the GMNS Plus data set.
"""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd

from mce_envs import checks
from mce_envs.checks import Flag, NonNegative
from mce_envs.networks.aliases import FilePath

_SIDE = re.compile(r"^(ab|ba)[\W_]|[\W_](ab|ba)$")
_UNIT = re.compile(
    r"((veh|vehicle|trip|pcu|vph|min|minute|s|sec|second|h|hr|hour|km|m|mi|mile|ft)s?\b\W*)*"
)

# A shapefile cuts headings to ten letters. Those that stay clear are read as the full ones.
_CUT_HEADINGS = {
    name[:10]: name
    for name in """
        from_node_id allowed_uses capacity_ab capacity_ba facility_type link_type_name is_centroid
        destination value_of_time departure_time time_period long_length
    """.split()  # noqa: SIM905
}


class Heading(NamedTuple):
    """The parts of a column's heading.

    >>> Heading.parse("Travel Time_AB (min)")
    Heading(text='Travel Time_AB (min)', key='traveltime', side='ab', note='min')
    """

    text: str  # as the file spells it
    key: str = ""
    side: str = ""  # the direction, "ab" or "ba", if the column holds for only one
    note: str = ""  # what stands in brackets

    @classmethod
    def parse(cls, heading: object) -> "Heading":
        name, _, note = str(heading).casefold().replace("[", "(").partition("(")
        side = _SIDE.search(name := _CUT_HEADINGS.get(name.strip(), name.strip()))
        key = re.sub(r"[\W_]", "", _SIDE.sub("", name))
        return cls(
            str(heading).strip(), key, side[1] or side[2] if side else "", note.strip(' )]"')
        )


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table."""

    aliases: Mapping[str, str]  # a pattern for each column's other names
    required: tuple[str, ...]  # "a|b" needs one of the two

    def column(self, heading: object) -> str | None:
        """Return the column that a heading stands for, if any."""
        _, key, _, note = Heading.parse(heading)
        for name, aliases in self.aliases.items():
            if key and (key == name.replace("_", "") or re.fullmatch(aliases, key)):
                unit, meaning = _MEANING_BY_UNIT.get(name, ("", name))
                return meaning if re.search(unit, note) else name
        return None

    def rank(self, heading: object) -> tuple[bool, bool]:
        """Order headings of one meaning: its own name comes first, then a value per direction."""
        _, key, side, note = Heading.parse(heading)
        is_own_name = key == str(self.column(heading)).replace("_", "")
        return is_own_name and bool(_UNIT.fullmatch(note)), bool(side)

    @property
    def expected(self) -> str:
        """The usual names of the required columns."""
        return ", ".join(names.partition("|")[0] for names in self.required)


LINKS = Schema(
    {
        # In the order of a TNTP file.
        "init_node": "(from|tail)(node(id)?)?|init|source|start|anode|u",
        "term_node": "(to|head)(node(id)?)?|term|target|end|bnode|v",
        "capacity": "cap",
        "length": "distance",
        "free_flow_time": "fftt?|ftime|freeflow|(freeflow)?traveltime|time|t0",
        "b": "(bpr)?alpha",
        "power": "(bpr)?beta|exponent",
        "speed": "speedlimit",
        "toll": "",
        "link_type": "type",
        # GMNS
        "link_id": "",
        "name": "",
        "directed": "",
        "allowed_uses": "alloweduse",
        "lanes": "",
        "lane_capacity": "capacityperlane",
        "free_speed": "freeflowspeed",
        # osm2gmns; a shapefile numbers the second heading that starts with free_speed
        "free_speed_raw": "freespe1",
        # Path4GMNS, GMNS Plus and DTALite
        "vdf_fftt": "vdffftt1",
        "vdf_cap": "vdfcap1",
        "vdf_alpha": "vdfalpha1",
        "vdf_beta": "vdfbeta1",
        "vdf_toll": "vdftoll(auto|sov)?1?",
        # AequilibraE
        "direction": "dir",
        "modes": "",
    },
    required=(
        "init_node",
        "term_node",
        "capacity|lane_capacity|vdf_cap",
        "free_flow_time|free_speed|vdf_fftt",
    ),
)
DEMAND = Schema(
    {
        "origin": "((o|orig|origin|from)((zone|taz|node)(id)?)?|source|src)s?",
        "destination": "((d|dest|destination|to)((zone|taz|node)(id)?)?|target|dst)s?",
        "trips": "demand|flow|volume|vehicles|total",
        "value_of_time": "vot|valuesoftime",
        "pce": "pc[eu](factor)?",
        "departure_time": "(dep|depart|start)time|departure",
        "period": "(time|demand)period",
        "mode": "agenttype|modetype",
    },
    required=("origin", "destination", "trips"),
)
NODES = Schema(
    {
        "node": "id|nodeid",
        "x": "xcoord|lon|longitude",
        "y": "ycoord|lat|latitude",
        "zone_id": "(zone|taz)(id|no|number)?",
        "node_type": "",
        "is_centroid": "centroid",
    },
    required=("node", "x", "y"),
)
ZONES = replace(NODES, required=("node",))
# The tables of a GMNS folder that say how its links are read.
GMNS_FILES = {
    "config": Schema({"long_length": "", "speed": ""}, required=()),
    "use_definition": Schema({"use": "", "mode_id": ""}, required=("use",)),
    "use_group": Schema({"use_group": "", "uses": ""}, required=("use_group", "uses")),
}

# Units in brackets that make a column another one.
_MEANING_BY_UNIT = {
    "free_flow_time": (
        r"speed|mph|kph|km\W?h|kmph|(m|mi|mile|meter|metre|ft)s?\s*(/|per)",
        "free_speed",
    ),
    "capacity": (r"lane|/\s*ln?\b|phpl", "lane_capacity"),
}
# Their cells say nothing about the decimal mark.
TEXT_COLUMNS = {
    "init_node",
    "term_node",
    "origin",
    "destination",
    "node",
    "zone_id",
    "link_id",
    "name",
    "free_speed_raw",
    "link_type",
    "allowed_uses",
}
MATRIX = Heading("origin", "matrix")  # stands for the heading of a matrix's labels


class Conventions(NamedTuple):
    """How a table of links is read. The defaults are those of a table of no known format."""

    formats: tuple[str, ...] = ()
    capacity_per_lane: bool | None = False  # None if the files do not say
    units: tuple[str, str] = ("", "")  # of length and speed, where no file gives them
    config_units: tuple[str, ...] = ("", "")  # the same, from config.csv
    own_zone_is_centroid: bool = False  # a node whose id is its zone_id needs no mark
    tolls_are_costs: bool = False  # a published network says so, which needs no warning
    lists_both_directions: bool = False  # a two-way row is followed by a row for the way back


# Each format has signs, which are headings without their underscores ("a|b" is either), and
# conventions. All formats whose signs a table shows apply, and a later one overrules an earlier.
# Two signs are no headings. A "gmns folder" has link.csv beside node.csv, or a config.csv with
# `long_length`. "mode letters" are uses written as AequilibraE's letters.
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


BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}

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


_RouteCount = Annotated[int, partial(checks.check_int, low=1, high=checks.MAX_ACTIONS)]


@dataclass
class NetworkOptions(checks.CheckedFields):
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

    vehicles_per_player: Annotated[float, partial(checks.check_float, low=1e-9, high=1e15)] = 1
    max_routes: _RouteCount | None = None
    toll_weight: NonNegative | None = None
    distance_weight: NonNegative | None = None
    _: KW_ONLY
    k_shortest: _RouteCount | None = None
    hours: Annotated[float, partial(checks.check_float, low=1e-6, high=1e6)] | None = None
    b: NonNegative | None = None
    power: NonNegative | None = None
    first_thru_node: Annotated[int, checks.check_int] | None = None
    zones: Iterable[Hashable] = ()
    nodes: FilePath | pd.DataFrame | None = None
    through_centroids: Flag = False
    length_unit: str | None = None
    speed_unit: str | None = None
    capacity_per_lane: Flag | None = None
    car_uses: Collection[str] | None = None
    ignore_columns: Collection[str] = ()
    drop_unreachable: Flag = False
    matrix: str | None = None
    lookup: str | Literal[False] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_routes and self.k_shortest:
            raise ValueError("give max_routes or k_shortest, not both")
        if isinstance(self.zones, str) or not isinstance(self.zones, Iterable):
            raise TypeError(f"zones must be a list of nodes, got {self.zones!r}")
        self.zones, self.ignore_columns = list(self.zones), _listed(self.ignore_columns)
        self.car_uses = None if self.car_uses is None else _listed(self.car_uses)


def _listed(words: object) -> list[str]:
    """Return a list of words, which a spec string gives as "pce" or "[pce,departure_time]"."""
    if isinstance(words, Iterable) and not isinstance(words, str):
        return list(map(str, words))
    return re.findall(r"[^\[\],]+", str(words))
