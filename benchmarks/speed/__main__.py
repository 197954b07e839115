"""Time this package, alone and beside its peers, and print the results as Markdown.

The exit status is 1 if a target is missed or could not be measured.
"""

import argparse
import contextlib
import os
import pkgutil
import sys
from pathlib import Path

from benchmarks.speed import machine
from benchmarks.speed.tables import with_section

# Named, not imported: the libraries size their pools of threads when they load.
SECTIONS = {
    "peers": "peers:measure",
    "scenarios": "scenarios:measure",
    "markov": "markov:beside_peers",
    "markov_sizes": "markov:sizes",
    "features": "grids:features",
    "sizes": "grids:sizes",
    "waits": "footprint:waits",
    "memory": "footprint:memory",
    "other_sizes": "peers:other_sizes",
    "compiled": "compiled:on_cpu",
    "adapters": "adapters:measure",
    "families": "grids:families",
    "metrics": "grids:metrics",
    "observations": "grids:observations",
    "learners": "grids:learners",
    "play": "grids:play",
    "accuracy": "accuracy:measure",
    "gambit": "peers:gambit",
    "gpu": "compiled:on_gpu",
}


def keep_to_one_core() -> None:
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{name}_NUM_THREADS"] = "1"
    os.environ["JAX_PLATFORMS"] = "cpu"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all but the last two"
    )
    parser.add_argument(
        "--write", type=Path, metavar="PAGE", help="fill this page's places for tables"
    )
    arguments = parser.parse_args()
    names = arguments.sections or list(SECTIONS)[:-2]
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]!r}. Known: {', '.join(SECTIONS)}")
    if "gpu" in names and len(names) > 1:
        parser.error("run gpu alone: the other sections keep to one core of the CPU")

    def report(name: str, text: str) -> None:
        print(f"## {name}\n\n{text}\n", flush=True)
        if page := arguments.write:
            page.write_text(with_section(page.read_text("utf-8"), name, text), "utf-8")

    if "gpu" not in names:
        keep_to_one_core()
        report("machine", machine.describe())
    misses = []
    for name in names:
        with contextlib.redirect_stdout(sys.stderr):  # some peers print when they load
            table = pkgutil.resolve_name(f"benchmarks.speed.{SECTIONS[name]}")()
        report(name, str(table))
        misses += table.misses
    for miss in misses:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
