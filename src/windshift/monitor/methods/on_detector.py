"""Methods that are built round one detector and share its parameters."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from windshift.core.arrays import walk
from windshift.core.window import Window
from windshift.detectors.base import Detector
from windshift.detectors.disagreement import Disagreement
from windshift.detectors.parameters import checked
from windshift.method import Method, StreamView

M = TypeVar("M", bound=type["OnDetector"])


@dataclass(frozen=True)
class OnDetector(Method):
    detector_class: ClassVar[type[Detector]]
    needs_features = True

    def __post_init__(self) -> None:
        self.detector.check()
        for each in fields(self):
            value = checked(type(self).__name__, each, getattr(self, each.name))
            object.__setattr__(self, each.name, value)

    @cached_property
    def detector(self) -> Any:
        """It only holds the parameters: each stream's state is in its watcher."""
        names = (each.name for each in fields(self.detector_class))
        return self.detector_class(**{name: getattr(self, name) for name in names})

    def end_reference(self, stream: StreamView) -> None:
        """Reference rows that are still held count as row 0, the earliest onset."""
        for _, part in walk(stream.watcher):
            if isinstance(part, Window):
                part.row[:] = 0
            elif isinstance(part, Disagreement):
                part.scalars[0].onset = 0


def built_on(detector_class: type[Detector]) -> Callable[[M], M]:
    """Make a method a frozen dataclass whose fields are the detector's and then its own."""

    def build(method: M) -> M:
        method.detector_class = detector_class
        shared = {each.name: each.type for each in fields(detector_class)}
        method.__annotations__ = shared | inspect.get_annotations(method)
        for each in fields(detector_class):
            setattr(method, each.name, each.default)
        dataclass(frozen=True)(method)
        return method

    return build
