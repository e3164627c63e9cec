"""What a method provides to the loop, and what it may ask of its stream.

A method has a compiled half, its `Watcher`, which sees every row and label, and a Python half,
`Method.react`, which runs only when the watcher asks for it.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.layout import Capacity, Layout
from windshift.events import Finding
from windshift.learners.base import Learner, Model


def new_now() -> Scalars:
    """The facts of the current step, which the loop and the watcher share as the record `now`."""
    return scalars(
        row=-1,  # the newest row read
        prediction=-1,  # as made when the row came; -1 if by no model, or by one since replaced
        confidence=math.nan,  # its probability; NaN if unknown
        label=-1,  # in `see_label`: the class,
        labelled_row=-1,  # and whose it is: below `row` if it came late
        disagreement=-1,  # `see_row` may set it: 1 if its pair of classifiers differed, else 0
        wants_label=True,  # `see_row` may set it: the loop passes on only labels that were wanted
    )


class Watcher(Protocol):
    """A method's state: a named tuple of arrays, marked `@state`. True asks for `react`."""

    def see_row(self, layout: Layout, x: Floats, now: Any) -> bool:
        """Called for every row, once it is predicted and before any label is known."""

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        """Called for every label, with its row. The stream's model learns it before `react`."""


class StreamView(Protocol):
    """One key's stream, stopped at the step where its watcher asked for `react`."""

    @property
    def watcher(self) -> Any: ...
    @property
    def model(self) -> Model: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def now(self) -> Any: ...
    @property
    def x(self) -> Floats: ...
    @property
    def deployed(self) -> bool: ...
    @property
    def key(self) -> Any: ...

    def feature_name(self, feature: int) -> str: ...
    def category_name(self, slot: int) -> str: ...
    def class_name(self, code: int) -> str: ...

    def relearn(self, since: int) -> None:
        """Reset the model, then teach it the remembered labels of rows `since` onward.

        It needs `Method.relearns`, and leaves a deployed model alone.
        """

    def relearn_user_model(self, since: int) -> None:
        """`relearn` for a user's Python model alone, which has no spare."""

    def replace(self, model: Model, watcher: Watcher) -> None:
        """Carry on with another model, whose predictions are scored from the next row."""


class Method(ABC):
    """A method's settings, as a frozen dataclass that checks them on construction.

    Its fields are what `--param` sets.
    """

    needs_labels: ClassVar[bool] = False
    needs_features: ClassVar[bool] = False
    relearns: ClassVar[bool] = False  # the stream then remembers its latest labelled rows
    learner: ClassVar[Learner | None] = None  # set where the method dictates the stream's model

    @abstractmethod
    def start(
        self, capacity: Capacity, seed: int, learner: Learner | None, deployed: bool
    ) -> Watcher:
        """A fresh watcher.

        `learner` makes the stream's model; it is None where predictions come from a log or from
        a user's Python model, or there are none. `deployed` is true where that outside model
        does not learn: its errors then persist after an event, and it can recover.
        """

    @abstractmethod
    def react(self, stream: StreamView) -> list[Finding]:
        """Adapt, clear the watcher's request, and say what was found, which may be nothing."""
