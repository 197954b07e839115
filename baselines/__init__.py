"""Comparisons of learners and trainers: run them, keep the results, and report on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mce_envs.baselines.experiments.comparison import compare
    from mce_envs.baselines.references import price_of_anarchy, reference_values
    from mce_envs.baselines.reporting.leaderboard import leaderboard
    from mce_envs.baselines.reporting.report import write_report
    from mce_envs.baselines.reporting.results import Results

__all__ = [
    "Results",
    "compare",
    "leaderboard",
    "price_of_anarchy",
    "reference_values",
    "write_report",
]

_HOMES = {
    "Results": "reporting.results",
    "compare": "experiments.comparison",
    "leaderboard": "reporting.leaderboard",
    "price_of_anarchy": "references",
    "reference_values": "references",
    "write_report": "reporting.report",
}


def __getattr__(name: str) -> Any:
    # Worker processes import this package, and should not wait for pandas and matplotlib.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
