"""Detectors that compare a batch of new rows with a batch of old ones."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.core.random import generator
from windshift.core.window import Window, new_window
from windshift.detectors.base import DRIFT, STABLE
from windshift.detectors.rows import NO_ROOM, RowDetector, Verdict
from windshift.detectors.samples import embed

Figures = tuple[str, float, float]  # a measure, its value with no drift, and its value now


@state
class Batches(NamedTuple):
    scalars: Scalars
    window: Window  # the old rows and then the new; it never wraps
    rng: Ints

    def step(self, layout: Layout, x: Floats, row: int, label: int, prediction: int) -> int:
        self.window.push(x, label, row)
        return DRIFT if self.window.pushed[0] == self.scalars[0].rows else STABLE

    def add_label(self, row: int, label: int) -> None:
        """Label a row, if it is among the latest unbroken run of rows held."""
        newest = self.window.size() - 1
        if newest >= 0:
            place = newest - (self.window.row[newest] - row)
            if 0 <= place <= newest and self.window.row[place] == row:
                self.window.y[place] = label

    def keep(self, places: range) -> None:
        """Forget all other rows. For Python callers only."""
        for values in (self.window.x, self.window.y, self.window.row):
            values[: len(places)] = values[places.start : places.stop]
        self.window.pushed[0] = len(places)

    def is_valid(self) -> bool:
        return within(self.window.pushed, 0, min(self.scalars[0].rows, len(self.window.y) + 1))


@dataclass(frozen=True)
class BatchDetector(RowDetector):
    @property
    @abstractmethod
    def sizes(self) -> tuple[int, int]:
        """How many old and how many new rows a test takes."""

    @abstractmethod
    def compare(self, columns: Floats, labels: Ints, rng: Ints) -> Figures | None:
        """Test the embedded rows, old ones first. None means no drift."""

    @abstractmethod
    def kept(self, drifted: bool) -> range:
        """The places of the rows that stay for the next test."""

    def start(self, capacity: Capacity = NO_ROOM, seed: int = 0) -> Any:
        size = sum(self.sizes)
        return Batches(scalars(rows=size), new_window(capacity, size), generator(seed))

    def decide(self, state: Batches, layout: Layout) -> Verdict | None:
        window, old = state.window, self.sizes[0]
        verdict = None
        if figures := self.compare(embed(layout, window.x), window.y, state.rng):
            samples = window.x[:old].copy(), window.x[old:].copy()
            verdict = Verdict(int(window.row[old]), *figures, samples)
        state.keep(self.kept(verdict is not None))
        return verdict
