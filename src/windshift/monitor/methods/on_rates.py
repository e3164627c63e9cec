"""The window methods that watch the confusion matrix."""

from abc import abstractmethod
from typing import Any, NamedTuple

from windshift.core.arrays import Floats
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.detectors import HLFR, LFR
from windshift.detectors.base import DRIFT
from windshift.detectors.rows import RowState, Verdict
from windshift.events import Finding
from windshift.method import GivenRow, StreamKind, StreamView
from windshift.monitor.methods.on_detector import OnDetector, built_on


@state
class RateWatcher(NamedTuple):
    test: RowState

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        return False

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        if now.prediction < 0:
            return False
        return self.test.step(layout, x, now.labelled_row, now.label, now.prediction) == DRIFT


class OnRates(OnDetector):
    needs_labels = True
    relearns = True

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> RateWatcher:
        return RateWatcher(self.detector.start(capacity, seed))

    def react(self, stream: StreamView) -> list[Finding]:
        found = self.detector.decide(stream.watcher.test, stream.layout)
        if found is None:
            return []
        measure, better = self.describe(stream, found)
        if better and not stream.deployed:
            return []  # a learner that improves is no event
        stream.relearn(found.onset)
        finding = Finding(
            kind="concept",
            onset=found.onset,
            summary=f"The {measure} went from {found.before:.0%} to {found.after:.0%}, "
            f"starting near row {found.onset:,}.",
            measure=measure,
            before=found.before,
            after=found.after,
            direction="better" if better else "worse",
        )
        return [finding]

    @abstractmethod
    def describe(self, stream: StreamView, found: Verdict) -> tuple[str, bool]:
        """What changed, and whether for the better."""


@built_on(LFR)
class LFRMethod(OnRates):
    needs_features = False

    def end_reference(self, stream: StreamView) -> None:
        stream.watcher.test.rates["calm"] = 0

    def describe(self, stream: StreamView, found: Verdict) -> tuple[str, bool]:
        name = stream.class_name(stream.watcher.test.scalars[0].code)
        return f"{found.measure} of class {name}", found.after > found.before


@built_on(HLFR)
class HLFRMethod(OnRates):
    def end_reference(self, stream: StreamView) -> None:
        super().end_reference(stream)
        test = stream.watcher.test
        test.rates.rates["calm"] = test.onsets[test.onsets > 0] = 0

    def describe(self, stream: StreamView, found: Verdict) -> tuple[str, bool]:
        # Layer II has shown a new concept, which a learner may already have caught up with.
        return found.measure, stream.deployed and found.after < found.before
