"""Any detector of errors as a method.

A spare model starts learning at a warning and takes over at the drift.
"""

import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, mapped, scalars, within
from windshift.core.box import Box
from windshift.core.jit import entry, state
from windshift.core.layout import Capacity, Layout
from windshift.detectors.adwin import ADWIN
from windshift.detectors.base import DRIFT, STABLE, WARNING, Detector
from windshift.errors import require
from windshift.events import Finding
from windshift.learners.base import Model, no_model
from windshift.method import POOLED_KEY, GivenRow, Method, StreamKind, StreamView

_REMEMBERED = 1024  # outcomes searched for the onset; a power of two
_ASK_PYTHON = 3


@state
class PythonRelay(NamedTuple):
    """Stands in for a detector written in Python."""

    nothing: Ints

    def step(self, x: float) -> int:
        return _ASK_PYTHON


@state
class ErrorWatcher(NamedTuple):
    scalars: Scalars
    detector: Any
    spare: Model
    outcomes: Ints  # a ring of 2 * row + error, since the last event

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        return False

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        if now.prediction < 0:
            return False
        s, error = self.scalars[0], now.prediction != now.label
        self.outcomes[s.outcomes % _REMEMBERED] = 2 * now.labelled_row + error
        s.outcomes += 1
        self.spare.grade(now.labelled_row, now.row - now.labelled_row, now.label)
        status = self.detector.step(1.0 if error else 0.0)
        if now.corrected_label >= 0 and status < DRIFT:  # there is no row for the spare to learn
            return False
        return status == _ASK_PYTHON or self.follow(status, layout, x, now.label)

    def follow(self, status: int, layout: Layout, x: Floats, y: int) -> bool:
        s = self.scalars[0]
        if status == STABLE:
            s.spare_is_old = True
            return False
        if s.spare_is_old and (status == WARNING or not s.spare_warned):
            self.spare.reset()
        s.spare_is_old, s.spare_warned = status == DRIFT, status == WARNING
        self.spare.predict(layout, x)
        self.spare.learn(layout, x, y)
        return status == DRIFT

    def all_valid(self) -> bool:
        return within(self.scalars["outcomes"], 0, 2**62)


@entry
def _follow(watcher: Box, status: int, layout: Box, x: Floats, y: int) -> bool:
    return watcher.state.follow(status, layout.state, x, y)


@dataclass(frozen=True)
class OnErrors(Method):
    """`detector` is built in, or any object whose `update(error)` gives 0, 1 or 2."""

    detector: Any
    copies: dict[Any, Any] = field(default_factory=dict)  # of a Python detector, by key

    needs_labels: ClassVar[bool] = True

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> ErrorWatcher:
        compiled = isinstance(self.detector, Detector)
        return ErrorWatcher(
            scalars=scalars(outcomes=0, spare_is_old=True, spare_warned=False),
            detector=self.detector.start() if compiled else PythonRelay(np.zeros(0, np.int64)),
            spare=kind.learner.start(capacity, seed) if kind.learner else no_model(),
            outcomes=np.zeros(_REMEMBERED, np.int64),
        )

    def react(self, stream: StreamView) -> list[Finding]:
        watcher = stream.watcher
        if isinstance(watcher.detector, PythonRelay) and not self._python_detector_alarms(stream):
            return []
        s = watcher.scalars[0]
        recent = watcher.outcomes[
            np.arange(max(s.outcomes - _REMEMBERED, 0), s.outcomes) % _REMEMBERED
        ]
        s.outcomes = 0
        if isinstance(self.detector, ADWIN):  # it would go on shedding the same change
            mapped(np.copyto, watcher.detector, self.detector.start())
        errors, two_sided = recent % 2, getattr(self.detector, "two_sided", False)
        first = _likeliest_change(errors, two_sided)
        onset, after = int(recent[first] // 2), float(errors[first:].mean())
        before = float(errors[:first].mean()) if first else None
        better = two_sided and before is not None and after < before
        if better and not stream.deployed:
            return []  # the model has only learned
        stream.swap_models()
        stream.relearn_user_model(onset)
        if before is None or (after > before) == better or after == before:
            change = f"set off the detector, at {after:.0%}"
        else:
            change = f"{'fell' if better else 'rose'} from {before:.0%} to {after:.0%}"
        finding = Finding(
            kind="concept",
            onset=onset,
            summary=f"The error rate {change} since about row {onset:,}.",
            measure="error rate",
            before=before,
            after=after,
            direction="better" if better else "worse",
        )
        return [finding]

    def end_reference(self, stream: StreamView) -> None:
        """Reference rows that are still held count as row 0, the earliest onset."""
        stream.watcher.outcomes[:] %= 2

    def _python_detector_alarms(self, stream: StreamView) -> bool:
        if stream.key not in self.copies:
            borrows = stream.now.pooled_reference
            origin = self.copies.get(POOLED_KEY, self.detector) if borrows else self.detector
            mine = stream.key is None and not borrows
            self.copies[stream.key] = origin if mine else copy.deepcopy(origin)
        detector, now = self.copies[stream.key], stream.now
        status = detector.update(int(now.prediction != now.label))
        if status is None and hasattr(detector, "drift_detected"):  # river's way of answering
            status = DRIFT if detector.drift_detected else getattr(detector, "warning_detected", 0)
        require(status in (0, 1, 2), f"a detector's update must give 0, 1 or 2, not {status!r}")
        if status == STABLE:
            return stream.watcher.follow(STABLE, stream.layout, stream.x, now.label)
        return _follow(Box(stream.watcher), int(status), Box(stream.layout), stream.x, now.label)


def _likeliest_change(errors: Ints, two_sided: bool) -> int:
    """The index that best splits the errors into two rates: a rise, unless `two_sided`."""
    count, total = len(errors), errors.sum()
    if count < 2:
        return 0
    early, early_errors = np.arange(1, count), np.cumsum(errors)[:-1]
    fit = _log_likelihood(early_errors, early) + _log_likelihood(
        total - early_errors, count - early
    )
    if not two_sided:
        fit[early_errors * count >= total * early] = -np.inf
    return int(fit.argmax()) + 1 if fit.max() > -np.inf else 0


def _log_likelihood(errors: Ints, count: Ints) -> Floats:
    rate = np.clip(errors / count, 1e-12, 1 - 1e-12)
    return errors * np.log(rate) + (count - errors) * np.log1p(-rate)
