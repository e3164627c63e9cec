"""What a method provides to the loop, and what it may ask of its stream.

A method has a compiled half, its `Watcher`, which sees every row and label, and a Python half,
`Method.react`, which runs only when the watcher asks for it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.layout import Capacity, Layout
from windshift.events import Finding
from windshift.learners.base import Learner, Model
from windshift.status import ErrorRecord, Status, status_of

POOLED_KEY = "(pooled reference)"  # of the stream that sees the reference rows of all keys


def new_now() -> Scalars:
    """The facts of the current step, which the loop and the watcher share as the record `now`."""
    return scalars(
        row=-1,  # the newest row read
        prediction=-1,  # as made when the row came; -1 if by no model, or by one since replaced
        confidence=math.nan,  # how sure it was; a score for two classes is folded at the threshold
        score=math.nan,  # a log's score or a user's model's probability, as given
        time=math.nan,  # in seconds; for a late label, that of its row
        label=-1,  # in `see_label`: the class,
        labelled_row=-1,  # and whose it is: below `row` if it came late
        corrected_label=-1,  # the earlier label that this one replaces; `x` is then all missing
        forecast=math.nan,  # a regressor's prediction, and in `see_label`
        target=math.nan,  # the true amount. Its rows are then all of class 0
        disagreement=-1,  # `see_row` may set it: 1 if its pair of classifiers differed, else 0
        wants_label=True,  # `see_row` may set it: the loop passes on only labels that were wanted
        in_reference=False,  # while reference rows are replayed
        pooled_reference=False,  # this key began from the reference rows of all keys together
    )


class GivenRow(NamedTuple):
    """The row at hand before its categories were coded."""

    raw: Floats  # by feature: the number, or a category's 52-bit token; NaN if missing
    text: Ints  # UTF-8 bytes that hold this row's free text
    text_spans: Ints  # by feature, its start and stop in `text`; of length 0 if there is none


class Embedding(NamedTuple):
    name: str
    start: int  # its coordinates are the features start to stop - 1
    stop: int


@dataclass(frozen=True)
class StreamKind:
    """What is known of a stream before its first row."""

    learner: Learner | None  # None where predictions come from a log or a user's model, or nowhere
    deployed: bool  # the model does not learn: its errors persist after an event, and can recover
    dated: bool  # its times are dates, so it may have seasons
    embeddings: tuple[Embedding, ...] = ()
    regression: bool = False


class Watcher(Protocol):
    """A method's state: a named tuple of arrays, marked `@state`. True asks for `react`."""

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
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
    @property
    def kind(self) -> StreamKind: ...
    @property
    def memory(self) -> dict[str, Any]:
        """The method's own JSON for this key, which is saved and lasts through every release."""

    def error_record(self) -> ErrorRecord: ...
    def windows(self) -> Any:
        """The rows that a label may still reach, as `metrics.windows.Windows`."""

    def feature_name(self, feature: int) -> str: ...
    def category_name(self, slot: int) -> str: ...
    def class_name(self, code: int) -> str: ...
    def value_name(self, feature: int, token: float) -> str | None:
        """A category's text, by its raw token."""

    def relearn(self, since: int) -> None:
        """Reset the model, then teach it the remembered labels of rows `since` onward.

        It needs `Method.relearns`, and leaves a deployed model alone.
        """

    def relearn_user_model(self, since: int) -> None:
        """`relearn` for a user's Python model alone, which has no spare."""

    def restart_watcher(self) -> None:
        """Forget all evidence."""

    def swap_models(self) -> None:
        """Trade the model for the watcher's `spare`, which is scored from the next row."""


class Method(ABC):
    """A method's settings, as a frozen dataclass that checks them on construction.

    Its fields are what `--param` sets.
    """

    version: ClassVar[int] = 1  # of its evidence arrays; saved ones of another are not used
    needs_labels: ClassVar[bool] = False
    needs_features: ClassVar[bool] = False
    needs_classes: ClassVar[bool] = True  # else it can watch a regressor
    relearns: ClassVar[bool] = False  # the stream then remembers its latest labelled rows
    learner: ClassVar[Learner | None] = None  # set where the method dictates the stream's model

    @abstractmethod
    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> Watcher:
        """A fresh watcher."""

    @abstractmethod
    def react(self, stream: StreamView) -> list[Finding]:
        """Adapt, clear the watcher's request, and say what was found, which may be nothing."""

    def status(self, stream: StreamView) -> Status:
        return status_of(stream.error_record())

    def end_reference(self, stream: StreamView) -> None:
        """Called after the last reference row, `now.row`. The next row is row 0."""
        return

    def columns_changed(self, stream: StreamView, features: list[int]) -> None:
        """These features were added or dropped, which the monitor has reported."""
        return

    def reconfigure(self, stream: StreamView) -> None:
        """Take up this method's settings in a stream that was started with others."""
        return

    def baselines(self, watcher: Any) -> dict[str, np.ndarray]:
        """What must outlast a release, by meaning, as views of the watcher's arrays.

        A saved state only notes where they lie, so they may not depend on the arrays' values.
        """
        return {}

    def restore(self, stream: StreamView, baselines: Mapping[str, np.ndarray]) -> None:
        """Carry on from saved baselines and `stream.memory`, where the evidence starts afresh."""
        return
