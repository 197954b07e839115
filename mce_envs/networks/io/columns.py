"""The columns of link, demand and node tables, and the names that people and tools give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

_SIDE = re.compile(r"^(ab|ba)[\W_]|[\W_](ab|ba)$")
_UNIT = re.compile(
    r"((veh|vehicle|trip|pcu|vph|min|minute|s|sec|second|h|hr|hour|km|m|mi|mile|ft)s?\b\W*)*"
)

# A shapefile cuts headings to ten letters. Those that stay clear are read as the full ones.
_CUT_HEADINGS = {
    name[:10]: name
    for name in """
        from_node_id allowed_uses capacity_ab capacity_ba facility_type link_type_name is_centroid
        destination value_of_time departure_time time_period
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
        "origin": "(o|orig|origin|from)((zone|taz|node)(id)?)?|source",
        "destination": "(d|dest|destination|to)((zone|taz|node)(id)?)?|target",
        "trips": "demand|flow|volume|vehicles|total",
        "value_of_time": "vot|valuesoftime",
        "pce": "pcu",
        "departure_time": "(dep|depart|start)time",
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
        "zone_id": "zone|taz(id)?",
        "node_type": "",
        "is_centroid": "centroid",
    },
    required=("node", "x", "y"),
)
ZONES = replace(NODES, required=("node",))
# The files of a GMNS folder that say how its links are read.
GMNS_FILES = {
    "config.csv": Schema({"long_length": "", "speed": ""}, required=()),
    "use_definition.csv": Schema({"use": "", "mode_id": ""}, required=("use",)),
    "use_group.csv": Schema({"use_group": "", "uses": ""}, required=("use_group", "uses")),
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
