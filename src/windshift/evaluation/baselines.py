"""What can be had without detecting drift."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.events import Finding
from windshift.method import GivenRow, Method, StreamKind, StreamView

NEVER = 2**62


def last_label(labels: Ints, shown: Flags) -> Ints:
    """For each row, the latest label shown before it, or -1."""
    latest = np.maximum.accumulate(np.where(shown, np.arange(len(labels)), -1))
    return np.append(-1, np.where(latest >= 0, labels[latest], -1)[:-1])


@state
class TimerWatcher(NamedTuple):
    scalars: Scalars

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        return now.row == self.scalars[0].due

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        return False


@dataclass(frozen=True)
class Timer(Method):
    """Every so many rows, the learner starts again from the labels of those rows."""

    every: int

    relearns: ClassVar[bool] = True

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> TimerWatcher:
        return TimerWatcher(scalars(due=self.every))

    def react(self, stream: StreamView) -> list[Finding]:
        stream.watcher.scalars[0].due += self.every
        stream.relearn(stream.now.row - self.every)
        return []
