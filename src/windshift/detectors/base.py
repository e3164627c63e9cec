"""What every detector is: parameters, a compiled state, and the calls that Python makes on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from enum import IntEnum
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windshift.core import archive
from windshift.core.arrays import Floats, Ints, Scalars, flattened, restore, scalars, within
from windshift.core.box import Box
from windshift.core.jit import bind, entry, inlined
from windshift.core.layout import LARGEST
from windshift.detectors.parameters import checked
from windshift.errors import InputError, require

STABLE, WARNING, DRIFT = 0, 1, 2
_REFUSED = 3


class Status(IntEnum):
    """A detector's verdict on its latest value."""

    STABLE = 0
    WARNING = 1
    DRIFT = 2


_STATUSES = tuple(Status)


class Domain(NamedTuple):
    """The values that a detector takes."""

    description: str
    low: float
    high: float
    ends_only: bool = False


ERRORS = Domain("0 (correct) or 1 (error)", 0.0, 1.0, ends_only=True)
UNIT_INTERVAL = Domain("a number from 0 to 1", 0.0, 1.0)
NUMBERS = Domain(f"a finite number of size at most {LARGEST:g}", -LARGEST, LARGEST)


class DetectorState(Protocol):
    """A named tuple of arrays of fixed size, marked `@state`."""

    def step(self, x: float) -> int:
        """Take a value of the detector's domain, unchecked, and give STABLE, WARNING or DRIFT."""


class Standalone(NamedTuple):
    """A detector's state, with what it needs outside a monitor."""

    detector: Any
    latest: Ints  # one number: the status of the latest value
    domain: Scalars

    def is_valid(self) -> bool:
        return within(self.latest, 0, len(Status))


@inlined
def _allows(domain: Any, x: float) -> bool:
    at_an_end = (x == domain.low) | (x == domain.high)
    return at_an_end | ((domain.low < x) & (x < domain.high) & (not domain.ends_only))


@entry
def _update(box: Any, x: float) -> int:
    alone = box.state
    if not _allows(alone.domain[0], x):
        return _REFUSED
    status = alone.detector.step(x)
    alone.latest[0] = status
    return status


@entry(nogil=True)
def _scan(box: Any, values: Floats, words: Ints) -> None:
    # Statuses are stored eight at a time: between stores, the state can stay in registers.
    detector = box.state.detector
    for at in range(len(words)):
        word = 0
        for i in range(min(8, len(values) - 8 * at)):
            word |= detector.step(np.float64(values[np.uint64(8 * at + i)])) << (8 * i)
        words[at] = word


@entry(nogil=True)
def _first_refused(domain: Scalars, values: Floats) -> int:
    refused = 0
    for i in range(len(values)):  # with no early exit, this loop is vectorised
        refused += not _allows(domain[0], values[i])
    if refused:
        for i in range(len(values)):
            if not _allows(domain[0], values[i]):
                return i
    return -1


def _flat_numbers(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    require(array.ndim == 1, f"expected a flat sequence, not one of shape {array.shape}")
    require(not np.ma.is_masked(values), "some values are masked")
    require(array.dtype.kind not in "cmM", f"the values are of type {array.dtype}")
    # Each type kept is one more compilation, but converting an array costs a third of a scan.
    kept = array is values and array.dtype in (np.bool_, np.int8, np.int64)
    array = np.ascontiguousarray(array, None if kept else np.float64).view()
    array.flags.writeable = False  # so that read-only input compiles nothing new
    return array


@dataclass(frozen=True)
class Detector(ABC):
    """Takes one value at a time and says whether their distribution has changed.

    A subclass is a frozen dataclass whose fields are its parameters. It supplies `start`.
    """

    domain: ClassVar[Domain] = ERRORS
    if TYPE_CHECKING:  # not fields; and were they class attributes, `update` would be slower
        _box: ClassVar[Box]
        _step: ClassVar[Callable[..., int]]
        _latest: ClassVar[memoryview]

    def __post_init__(self) -> None:
        for parameter in fields(self):
            value = checked(type(self).__name__, parameter, getattr(self, parameter.name))
            object.__setattr__(self, parameter.name, value)
        self.check()
        self.reset()
        object.__setattr__(self, "_step", self._first_step)

    def check(self) -> None:  # noqa: B027
        """Raise InputError if the parameters, each valid alone, do not go together."""

    @abstractmethod
    def start(self) -> DetectorState:
        """A fresh state, which shares nothing that changes with this detector or any other."""

    def update(self, x: float) -> Status:
        """Take one value. A value outside the domain raises ValueError and changes nothing."""
        try:
            return _STATUSES[self._step(self._box, x)]
        except (IndexError, TypeError, ValueError, OverflowError):
            raise InputError(f"{self._takes()}, not {x!r}") from None

    def scan(self, values: ArrayLike) -> NDArray[np.int8]:
        """The statuses that `update` would give. One bad value raises, and none is taken."""
        try:
            numbers = _flat_numbers(values)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self._takes()}: {error}") from None
        alone = self._box.state
        if (bad := _first_refused(alone.domain, numbers)) >= 0:
            raise InputError(f"{self._takes()}, not {numbers[bad]} at position {bad}")
        words = np.empty(-(-len(numbers) // 8), "<i8")
        _scan(self._box, numbers, words)
        statuses = words.view(np.int8)[: len(numbers)]
        if len(statuses):
            alone.latest[0] = statuses[-1]
        return statuses

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def status(self) -> Status:
        """The status of the latest value."""
        return _STATUSES[self._latest[0]]

    @property
    def drift_detected(self) -> bool:
        return self._latest[0] == DRIFT

    @property
    def warning_detected(self) -> bool:
        return self._latest[0] == WARNING

    def reset(self) -> None:
        """Forget every value."""
        _, low, high, ends_only = self.domain
        domain = scalars(low=low, high=high, ends_only=ends_only)
        alone = Standalone(self.start(), np.zeros(1, np.int8), domain)
        object.__setattr__(self, "_box", Box(alone))
        object.__setattr__(self, "_latest", alone.latest.data)

    def clone(self) -> Self:
        """A fresh detector with the same parameters."""
        return replace(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters and state to a file of JSON and plain arrays."""
        header = {"detector": type(self).__name__, "parameters": self.parameters}
        archive.write(path, header, flattened(self._box.state))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The detector of this class that `save` wrote, ready for its next value."""
        header, arrays, _ = archive.read(path)
        saved = header.get("detector", "no detector")
        require(saved == cls.__name__, f"{path} holds {saved}, not {cls.__name__}")
        detector = cls.__new__(cls)
        try:
            detector.__setstate__((header["parameters"], arrays))
        except (LookupError, TypeError) as error:
            raise InputError(f"{path} holds another kind of {saved}") from error
        return detector

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.parameters, flattened(self._box.state)

    def __setstate__(self, saved: tuple[dict[str, Any], dict[str, np.ndarray]]) -> None:
        type(self).__init__(self, **saved[0])
        alone = self._box.state
        restore(alone, saved[1] | {"domain": alone.domain})  # indices rely on the class's own

    def _first_step(self, box: Box, x: float) -> int:
        """Compile on first use, as a monitor needs only `start`."""
        object.__setattr__(self, "_step", bind(_update, box, 0.0))
        return self._step(box, x)

    def _takes(self) -> str:
        return f"{type(self).__name__} takes {self.domain.description}"
