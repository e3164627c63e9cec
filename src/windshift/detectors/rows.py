"""What detectors of whole rows, or of labels beside predictions, have in common."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windshift.core.arrays import Floats, Ints, grown, restore, within
from windshift.core.box import Box
from windshift.core.jit import entry
from windshift.core.layout import LARGEST, Capacity, Layout, numeric_layout
from windshift.detectors.base import DRIFT, NUMBERS, STABLE, Detector, Status
from windshift.errors import InputError, require

MAX_CLASSES = 1024
NO_ROOM = Capacity(features=0, classes=0, rows=2**62)  # before any row; windows are at full size


class RowState(Protocol):
    """A named tuple of arrays, marked `@state`."""

    def step(self, layout: Layout, x: Floats, row: int, label: int, prediction: int) -> int:
        """Take a coded row, with -1 for an unknown class. DRIFT asks for a call of `decide`."""


@dataclass(frozen=True)
class Verdict:
    """A drift, with the figure that showed it."""

    onset: int
    measure: str
    before: float
    after: float
    samples: tuple[Floats, ...] = field(default=(), repr=False)  # the old rows, and the new


class StandaloneRows(NamedTuple):
    detector: Any
    layout: Layout
    latest: Ints  # one number: the status of the latest row
    taken: Ints  # one number: the rows so far

    def is_valid(self) -> bool:
        return within(self.latest, 0, len(Status))


@entry(nogil=True)
def _scan_rows(box: Any, rows: Floats, codes: Ints, statuses: Ints, start: int) -> int:
    """Returns the position of the first row that asks for a decision, or the number of rows."""
    alone = box.state
    for i in range(start, len(rows)):
        row, label, prediction = alone.taken[0], codes[0, i], codes[1, i]
        status = alone.detector.step(alone.layout, rows[i], row, label, prediction)
        alone.taken[0] += 1
        statuses[i] = status
        if status == DRIFT:
            return i
    return len(rows)


@dataclass(frozen=True)
class RowDetector(Detector):
    """Takes one row at a time and says whether their distribution has changed.

    `inputs` names the arguments of `update` and `scan`. A row is a sequence of numbers, as long as
    the first one. A label or a prediction is a class's number, counted from 0.
    """

    inputs: ClassVar[tuple[str, ...]] = ("row",)
    least_label: ClassVar[int] = 0  # -1 where rows may be unlabelled

    @abstractmethod
    def start(self, capacity: Capacity = NO_ROOM, seed: int = 0) -> Any:
        """A fresh `RowState`."""

    @abstractmethod
    def decide(self, state: Any, layout: Layout) -> Verdict | None:
        """Finish the test that `step` asked for, and ready the state for the next row."""

    def update(self, *inputs: Any) -> Status:
        """Take one of each input. A bad one raises ValueError and changes nothing."""
        return Status(self.scan(*([each] for each in inputs))[0])

    def scan(self, *inputs: ArrayLike) -> NDArray[np.int8]:
        """The statuses that `update` would give. One bad value raises, and none is taken."""
        rows, codes = self._read(inputs)
        statuses = np.empty(len(rows), np.int8)
        if len(rows):
            self._make_room(rows.shape[1], max(2, int(codes.max()) + 1))
            box, alone, at = self._box, self._box.state, -1
            while (at := _scan_rows(box, rows, codes, statuses, at + 1)) < len(rows):
                statuses[at] = DRIFT if self.decide(alone.detector, alone.layout) else STABLE
            alone.latest[0] = statuses[-1]
        return statuses

    def reset(self) -> None:
        """Forget every row."""
        self._adopt(self._blank(NO_ROOM))

    def __setstate__(self, saved: tuple[dict[str, Any], dict[str, np.ndarray]]) -> None:
        parameters, arrays = saved
        type(self).__init__(self, **parameters)
        classes = int(arrays["layout.seen"]["classes"][0])
        require(0 <= classes <= MAX_CLASSES, f"the saved state has {classes} classes")
        self._make_room(len(arrays["layout.categories"]), classes)
        restore(self._box.state, arrays)

    def _read(self, inputs: tuple[ArrayLike, ...]) -> tuple[Floats, Ints]:
        """The rows, and the labels stacked on the predictions."""
        takes = f"{type(self).__name__} takes"
        require(len(inputs) == len(self.inputs), f"{takes} ({', '.join(self.inputs)})")
        try:
            plain = not any(np.ma.is_masked(each) or np.iscomplexobj(each) for each in inputs)
            require(plain, "some values are masked or complex")
            arrays = [np.require(each, np.float64, ["C", "W", "E"]) for each in inputs]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{takes} numbers: {error}") from None
        lengths = {each.shape[:1] for each in arrays}
        require(len(lengths) == 1 and arrays[0].ndim, f"{takes} sequences of one length")
        rows, codes = np.empty((len(arrays[0]), 0)), np.full((2, len(arrays[0])), -1)
        for name, values in zip(self.inputs, arrays, strict=True) if len(rows) else ():
            if name == "row":
                require(values.ndim == 2 and values.size, f"{takes} rows of one or more numbers")
                fit = np.abs(values).max() <= LARGEST
                require(fit, f"{takes} rows in which each value is {NUMBERS.description}")
                rows = values
            else:
                least = self.least_label
                whole = values.ndim == 1 and within(values, least, MAX_CLASSES)
                wanted = (
                    f"{takes} a {name} that is a whole number from {least} to {MAX_CLASSES - 1}"
                )
                require(whole and not (values % 1).any(), wanted)
                codes[int(name == "prediction")] = values
        return rows, codes

    def _make_room(self, features: int, classes: int) -> None:
        old = self._box.state
        width = len(old.layout.categories) if old.taken[0] else features
        require(features == width, f"a row has {features} values, but the first had {width}")
        if classes > old.layout.seen["classes"][0]:
            blank = self._blank(NO_ROOM._replace(features=features, classes=classes))
            larger = grown(old, blank)._replace(layout=blank.layout) if old.taken[0] else blank
            self._adopt(larger)

    def _blank(self, capacity: Capacity) -> StandaloneRows:
        latest, taken = np.zeros(1, np.int8), np.zeros(1, np.int64)
        return StandaloneRows(self.start(capacity), numeric_layout(capacity), latest, taken)

    def _adopt(self, alone: StandaloneRows) -> None:
        vars(self).update(_box=Box(alone), _latest=alone.latest.data)
