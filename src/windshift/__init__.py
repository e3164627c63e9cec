"""Tells the owner of a model whether it is still good, and if not, since when, where and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windshift.errors import InputError as InputError
    from windshift.evaluation import compare as compare
    from windshift.evaluation import score as score
    from windshift.events import Event as Event
    from windshift.monitor.monitor import Monitor as Monitor
    from windshift.monitor.results import Result as Result
    from windshift.monitor.results import Step as Step
    from windshift.streams.generators import generate as generate

# Imported on first use, which keeps Numba out of `windshift --help`.
_HOMES = {
    "Event": "events",
    "InputError": "errors",
    "Monitor": "monitor.monitor",
    "Result": "monitor.results",
    "Step": "monitor.results",
    "compare": "evaluation",
    "score": "evaluation",
    "generate": "streams.generators",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("detectors", "learners", "spark"):
        return import_module(f"windshift.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'windshift' has no attribute {name!r}")
    return getattr(import_module(f"windshift.{_HOMES[name]}"), name)
