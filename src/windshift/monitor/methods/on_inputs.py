"""The window methods that see a change in the inputs, without labels."""

import warnings
from typing import Any, NamedTuple

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.core.window import Window, new_window
from windshift.detectors import D3, NNDVI, STUDD, DetectA
from windshift.detectors.base import DRIFT
from windshift.detectors.batches import Batches
from windshift.detectors.rows import Verdict
from windshift.detectors.studd import STUDDState
from windshift.events import Finding
from windshift.method import GivenRow, StreamKind, StreamView
from windshift.monitor.methods.on_detector import OnDetector, built_on
from windshift.monitor.methods.shifts import largest_shifts

REFIT_LABELS = 30
SAMPLE = 100  # rows from before and after, by which STUDD's events name the features
PATIENCE = 5  # STUDD waits for a window of labels for at most this many windows of rows


@state
class Refit(NamedTuple):
    """Puts off restarting the model after a drift until it has labels to learn from."""

    scalars: Scalars

    def count(self, labelled_row: int) -> bool:
        s = self.scalars[0]
        s.labels += labelled_row >= s.since
        s.due = s.wanted and s.labels >= REFIT_LABELS
        return s.due


def new_refit() -> Refit:
    return Refit(scalars(wanted=False, due=False, since=0, labels=0))


class OnInputs(OnDetector):
    relearns = True

    def react(self, stream: StreamView) -> list[Finding]:
        refit = stream.watcher.refit.scalars[0]
        if refit["due"]:
            stream.relearn(int(refit.since))
            refit.due = refit.wanted = False
            return []
        found = self.detector.decide(stream.watcher.test, stream.layout)
        if found is None:
            return []
        refit.wanted, refit.since, refit.labels = True, found.onset, 0
        shifts = largest_shifts(stream, *self.samples(stream, found))
        features = [shift.name for shift in shifts]
        finding = Finding(
            kind="input",
            onset=found.onset,
            summary=f"The inputs changed near row {found.onset:,}, most of all {features[0]}.",
            measure=found.measure,
            before=found.before,
            after=found.after,
            direction="changed",
            features=features,
            disagreement_rose=found.after > found.before if self.detector_class is STUDD else None,
            shifts=shifts,
        )
        return [finding]

    def end_reference(self, stream: StreamView) -> None:
        super().end_reference(stream)
        stream.watcher.refit.scalars[0].since = 0
        stream.watcher.refit.scalars[0].wanted = False  # the reference's rows are not remembered

    def columns_changed(self, stream: StreamView, features: list[int]) -> None:
        stream.restart_watcher()  # else its old rows would show the same change again

    def samples(self, stream: StreamView, found: Verdict) -> tuple[Floats, ...]:
        """Rows from before the drift, and from after."""
        return found.samples


@state
class BatchWatcher(NamedTuple):
    test: Batches
    refit: Refit

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        return self.test.step(layout, x, now.row, -1, -1) == DRIFT

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        self.test.add_label(now.labelled_row, now.label)
        return self.refit.count(now.labelled_row)


class OnBatches(OnInputs):
    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> BatchWatcher:
        return BatchWatcher(self.detector.start(capacity, seed), new_refit())


@built_on(NNDVI)
class NNDVIMethod(OnBatches):
    pass


@built_on(D3)
class D3Method(OnBatches):
    pass


@built_on(DetectA)
class DetectAMethod(OnBatches):
    pass


@state
class TeacherWatcher(NamedTuple):
    scalars: Scalars
    test: STUDDState
    refit: Refit
    lessons: Window  # the rows that the student last learned
    latest: Window

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        s, mimic = self.scalars[0], self.test.scalars[0]
        if s.teacher_learns:
            has_labels = self.refit.scalars[0].labels >= mimic.window
            s.teacher_learns = now.prediction < 0 or not (has_labels or now.row >= s.deadline)
        if not s.deployed:
            now.wants_label = s.teacher_learns
        if s.teacher_learns or now.prediction < 0:
            return s.teacher_learns and now.row == s.deadline  # to warn that there is no teacher
        (self.lessons if mimic.lessons < mimic.window else self.latest).push(x, -1, now.row)
        return self.test.step(layout, x, now.row, -1, now.prediction) == DRIFT

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        return self.scalars[0].teacher_learns and self.refit.count(now.labelled_row)


@built_on(STUDD)
class STUDDMethod(OnInputs):
    """The teacher is the stream's model.

    One that learns is frozen by asking for no more labels, once it has had `window` of them since
    the start or the last drift.
    """

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> Any:
        deadline = PATIENCE * self.detector.window
        return TeacherWatcher(
            scalars(deployed=kind.deployed, teacher_learns=not kind.deployed, deadline=deadline),
            self.detector.start(capacity, seed),
            new_refit(),
            new_window(capacity, SAMPLE),
            new_window(capacity, SAMPLE),
        )

    def react(self, stream: StreamView) -> list[Finding]:
        s = stream.watcher.scalars[0]
        if s.teacher_learns and not stream.watcher.refit.scalars[0].due:
            if not stream.now.in_reference:
                warnings.warn(
                    "studd is not watching yet: it needs labels or predictions", stacklevel=1
                )
            return []
        findings = super().react(stream)
        if findings:
            s.teacher_learns = not s.deployed
            s.deadline = stream.now.row + PATIENCE * self.detector.window
            stream.watcher.refit.scalars[0].since = stream.now.row  # no earlier label was asked for
            stream.watcher.latest.clear()
        return findings

    def end_reference(self, stream: StreamView) -> None:
        super().end_reference(stream)
        stream.watcher.scalars[0].deadline -= stream.now.row + 1

    def columns_changed(self, stream: StreamView, features: list[int]) -> None:
        super().columns_changed(stream, features)
        stream.watcher.scalars[0].deadline += stream.now.row + 1

    def samples(self, stream: StreamView, found: Verdict) -> tuple[Floats, ...]:
        return tuple(
            each.x[each.order()] for each in (stream.watcher.lessons, stream.watcher.latest)
        )
