"""Download the networks of Transportation Networks for Research, verified and cached."""

import hashlib
import io
import os
import warnings
from pathlib import Path

import pooch

from mce_envs import atomic
from mce_envs.checks import check_type, lookup
from mce_envs.networks.aliases import FilePath

_SOURCE = (
    "https://raw.githubusercontent.com/bstabler/TransportationNetworks/"
    "d1639b4ef218c17928ba573e806ddf8ba5e7ae6d"
)

# network -> file name -> SHA-256 digest, for each file that may be downloaded
DIGESTS: dict[str, dict[str, str]] = {}
for _line in Path(__file__).with_name("checksums.tsv").read_text().splitlines():
    _network, _file, _digest = _line.split("\t")
    DIGESTS.setdefault(_network, {})[_file] = _digest

TERMS = (
    "Data: Transportation Networks for Research Core Team, "
    "https://github.com/bstabler/TransportationNetworks.\n"
    "Its terms allow academic research only. Name this source in any publication that uses it."
)

# Munich has links without capacity or time: it can be fetched, but `load` refuses it.
NAMES = tuple(name for name in DIGESTS if name != "Munich")

# The published equilibria rest on these options of `from_tntp`, which only a README gives.
PUBLISHED_OPTIONS = {
    "Chicago-Sketch": {"toll_weight": 0.02, "distance_weight": 0.04},
    "Hessen-Asymmetric": {"hours": 21.5},
    "Terrassa-Asymmetric": {"hours": 5.0},
    "Winnipeg-Asymmetric": {"hours": 7.0},
}


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def known_name(text: str) -> str | None:
    """Return the collection's spelling of a name, ignoring case, spaces and hyphens."""
    return next((name for name in DIGESTS if _plain(name) == _plain(text)), None)


def resolve(name: str) -> str:
    """Return the collection's spelling of a name, or refuse it with the nearest one."""
    check_type("name", name, str, "the name of a network")
    return known_name(name) or lookup("network", name, {known: known for known in NAMES})


def published_options(paths: list[FilePath]) -> dict[str, float]:
    """Return the weights and hours of the published network that one of the files belongs to."""
    digests = {
        digest for path in paths for digest in _digests(Path(path).expanduser().read_bytes())
    }
    for name, options in PUBLISHED_OPTIONS.items():
        if not digests.isdisjoint(DIGESTS[name].values()):
            if name.endswith("-Asymmetric"):
                warnings.warn(
                    f"{name} was published with junction costs; this game has only its link costs",
                    stacklevel=3,
                )
            return options
    return {}


def _digests(content: bytes) -> set[str]:
    """Return a file's SHA-256 digest as it is, and with either line end, which git may change."""
    unix = content.replace(b"\r\n", b"\n")
    forms = (content, unix, unix.replace(b"\n", b"\r\n"))
    return {hashlib.sha256(form).hexdigest() for form in forms}


def fetch(name: str) -> list[Path]:
    """Return the paths of a network's files, downloading those that are not here yet.

    Each file is checked against its SHA-256 digest. The data comes under `TERMS`.
    `MCE_ENVS_DATA` names a copy of the collection that is used first, `MCE_ENVS_CACHE`
    the folder for downloads, and `MCE_ENVS_MIRROR` another address to download from.
    """
    name = resolve(name)
    return [_fetch_file(name, file) for file in DIGESTS[name]]


def fetch_part(name: str, part: str) -> Path:
    """Return the path of the "net", "trips" or "node" file of a network."""
    return _fetch_file(name, next(file for file in DIGESTS[name] if f"_{part}." in file))


def fetch_coordinates(name: str, beside: Path) -> None:
    """Put the node file, if there is one, beside a network file that was downloaded."""
    if beside.parent == _cache(name) and any("_node." in file for file in DIGESTS[name]):
        fetch_part(name, "node")


def _cache(name: str) -> Path:
    root = os.environ.get("MCE_ENVS_CACHE") or pooch.os_cache("mce-envs")
    return Path(root, name).expanduser().resolve()


def _fetch_file(name: str, file: str) -> Path:
    digest = DIGESTS[name][file]
    copy = os.environ.get("MCE_ENVS_DATA")
    if copy and (local := Path(copy, name, file).expanduser()).is_file():
        if digest not in _digests(local.read_bytes()):
            raise ValueError(
                f"{local} differs from the published file (SHA-256 checksum); "
                "read an edited network with from_tntp, or by its path"
            )
        return local
    url = f"{os.environ.get('MCE_ENVS_MIRROR', '').rstrip('/') or _SOURCE}/{name}/{file}"
    cached, content = _cache(name) / file, io.BytesIO()
    if cached.is_file() and digest in _digests(cached.read_bytes()):
        return cached
    try:
        pooch.HTTPDownloader()(url, content, None)
    except OSError as error:  # includes every error of `requests`
        raise OSError(
            f"cannot download {url}: {error}. "
            "To work offline, set MCE_ENVS_DATA to a copy of the collection."
        ) from error
    if digest not in _digests(content.getvalue()):
        raise ValueError(f"{url} differs from the published file (SHA256 hash), and was not kept")
    atomic.write_bytes(cached, content.getvalue())
    return cached
