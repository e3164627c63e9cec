"""A monitor's settings: checked, and turned into the method and learner that they name."""

import dataclasses
import math
import re
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import Any

from windshift.detectors import DETECTORS
from windshift.errors import InputError, require
from windshift.learners import LEARNERS
from windshift.learners.base import Learner
from windshift.method import Method
from windshift.metrics.catalog import MAX_WINDOW, Requirement, metric_name
from windshift.monitor.methods import METHODS
from windshift.monitor.methods.on_errors import OnErrors
from windshift.streams.tasks import TASKS, TaskName
from windshift.streams.times import duration, has_unit

FALSE_ALARM_EVERY = 500_000
MAX_PENDING = 1_000_000
OWN = "(your own)"  # names a Python object that cannot be saved


@dataclass(frozen=True)
class Settings:
    """Everything that decides a monitor's results, in a form that JSON holds."""

    method: str
    learner: str | None  # None for the default
    params: dict[str, Any]
    false_alarm_every: float
    label_budget: float | None
    keep_labels: float
    seed: int
    categorical: list[str]
    ignore: list[str]
    embedding: list[str]
    positive: Any
    threshold: float
    assume_label: Any
    assume_after: float | None
    max_pending: int
    challenger: bool
    max_memory: int
    metric: list[str]  # the first is the headline; empty for all that the columns allow
    require: list[str]
    window: float | str | None  # rows, or seconds as in "86400s"
    task: TaskName | None  # None where it is to be inferred

    def __post_init__(self) -> None:
        require(
            self.task in (None, *TASKS), f"task must be {' or '.join(TASKS)}, not {self.task!r}"
        )
        require(0 <= self.keep_labels <= 1, "keep_labels must be a share from 0 to 1")
        require(0 <= self.threshold <= 1, "threshold must be from 0 to 1")
        require(
            isinstance(self.seed, Integral) and self.seed >= 0, "seed must be a whole number >= 0"
        )
        require(
            isinstance(self.max_pending, Integral) and 1 <= self.max_pending <= 100 * MAX_PENDING,
            f"max_pending must be a whole number from 1 to {100 * MAX_PENDING:,}",
        )
        require(
            (self.assume_label is None) == (self.assume_after is None),
            "assume_label and assume_after go together",
        )
        if self.method != "auto":
            ignored = f"applies only to the method auto, and {self.method} would ignore it"
            require(self.false_alarm_every == FALSE_ALARM_EVERY, f"false_alarm_every {ignored}")
            require(self.label_budget is None, f"label_budget {ignored}")

    def check_regression(self, method: Method) -> None:
        require(
            not method.needs_classes,
            f"the method {self.method} needs classes, and this is regression: use auto",
        )
        require(self.positive is None, "positive names a class, and this is regression")
        require(not self.challenger, "the challenger is a classifier, and this is regression")

    def make_method(self, own: Any) -> Method:
        params = {name: value for name, value in self.params.items() if "." not in name}
        if self.method == OWN:
            require(not params, "set the parameters of your own detector on the object itself")
            if isinstance(own, dict):  # one for each key, handed to `load`
                return OnErrors(next(iter(own.values())), own)
            require(
                isinstance(own, Method) or hasattr(own, "update"),
                "method must be a name, or a detector with an update method",
            )
            return own if isinstance(own, Method) else OnErrors(own)
        if self.method == "auto":
            rates = {"false_alarm_every": self.false_alarm_every, "label_budget": self.label_budget}
            return _made("method", METHODS, "auto", params, rates)
        made = _made("method", DETECTORS | METHODS, self.method, params, {"seed": self.seed})
        return made if isinstance(made, Method) else OnErrors(made)

    def make_learner(self, method: Method, own: Any) -> Learner | None:
        """The compiled learner, if there is one."""
        prefix = "learner."
        params = {name.removeprefix(prefix): v for name, v in self.params.items() if "." in name}
        if method.learner:
            chosen = self.learner is not None or params
            require(not chosen, f"{self.method} has its own classifiers, so takes no learner")
            return method.learner
        if self.learner in (OWN, "none"):
            require(not params, f"there is no built-in learner to take {', '.join(params)}")
            return own if isinstance(own, Learner) else None
        return _made("learner", LEARNERS, self.learner or "mixture", params, {})


def metric_names(given: str | Iterable[str] | None) -> list[str]:
    return [*dict.fromkeys(map(metric_name, [given] if isinstance(given, str) else given or []))]


def requirements(given: str | Iterable[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else given or []
    return [*dict.fromkeys(str(Requirement.parsed(text)) for text in texts)]


def window_size(given: float | str | timedelta | None) -> float | str | None:
    if given is None:
        return None
    size = duration(given)
    if has_unit(given):
        require(size > 0, "a window's span must be more than 0")
        return f"{size:.15g}s"
    require(
        1 <= size <= MAX_WINDOW and size.is_integer(),
        f"a window is a span such as 1d, or a whole number of rows from 1 to {MAX_WINDOW:,}",
    )
    return int(size)


def byte_count(size: float | str) -> int:
    """A number of bytes, or a size such as 500MB or 8GB."""
    match = re.fullmatch(r"(\d+\.?\d*) *([kmgt]?)b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"max_memory must be a size such as 500MB or 8GB, not {size!r}")
    return int(float(match[1]) * 1000 ** " kmgt".index(match[2] or " "))


def named(choice: Any, registry: Mapping[str, Any], prefix: str = "") -> tuple[Any, dict[str, Any]]:
    """The name and parameters of a method or learner that was given by name or as an object."""
    if choice is None or isinstance(choice, str):
        return choice, {}
    for name, kind in registry.items():
        if type(choice) in (kind, getattr(kind, "detector_class", None)):
            return name, {
                prefix + each: value for each, value in dataclasses.asdict(choice).items()
            }
    return OWN, {}


def _made(
    what: str,
    registry: Mapping[str, Any],
    name: str,
    params: dict[str, Any],
    common: dict[str, Any],
) -> Any:
    require(name in registry, f"there is no {what} {name!r}: choose {', '.join(sorted(registry))}")
    fields = {each.name.rstrip("_"): each.name for each in dataclasses.fields(registry[name])}
    values = {each: value for each, value in common.items() if each in fields}
    for given, value in params.items():
        field = fields.get(given.replace("-", "_").replace("λ", "lambda").rstrip("_"))
        if field is None:
            raise InputError(
                f"{name} has no parameter {given!r}: it takes {', '.join(fields) or 'none'}"
            )
        values[field] = (
            _parsed(given, value, typing.get_type_hints(registry[name])[field])
            if isinstance(value, str)
            else value
        )
    return registry[name](**values)


def _parsed(name: str, text: str, kind: Any) -> Any:
    """A parameter as typed on a command line."""
    kinds = typing.get_args(kind) or (kind,)
    if bool in kinds:
        require(text.lower() in ("true", "false"), f"{name} must be true or false, not {text!r}")
        return text.lower() == "true"
    if int not in kinds and float not in kinds:
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    require(math.isfinite(number), f"{name} must be a number, not {text!r}")
    require(float in kinds or number.is_integer(), f"{name} must be a whole number, not {text!r}")
    return number if float in kinds else int(number)
