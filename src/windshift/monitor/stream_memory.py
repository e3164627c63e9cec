"""One key's state: a block, or after a load its compressed frame, and views of its parts."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from windshift.core.archive import Frame, decompressed
from windshift.core.arrays import Floats
from windshift.core.blocks import Block, Template
from windshift.core.box import Box
from windshift.core.layout import Layout
from windshift.learners.base import Model
from windshift.monitor import growth
from windshift.monitor.bookkeeping import Bookkeeping
from windshift.monitor.growth import LABEL_QUEUE, MODEL
from windshift.monitor.journal import Journal
from windshift.monitor.label_queue import Inlet

_NOW, _COUNTERS = "bookkeeping.now", "bookkeeping.counters"
S = TypeVar("S", bound="StreamMemory")


class Packed(NamedTuple):
    """A loaded state, checked, that stays compressed until its key is next used."""

    template: Template
    frame: Frame
    outside: dict[str, Any]  # as a block's
    rows: int


class StreamMemory:
    def __init__(self, state: Block | Packed) -> None:
        self._hold(state)

    def _hold(self, state: Block | Packed) -> None:
        self._former_box: Block | None = None
        self._inlet = Inlet(state.outside[LABEL_QUEUE]) if LABEL_QUEUE in state.outside else None
        self.packed = state if isinstance(state, Packed) else None
        if isinstance(state, Packed):
            vars(self).pop("box", None)
        else:
            self.box = state

    @cached_property
    def box(self) -> Block:
        assert self.packed
        (template, frame, outside, _), self.packed = self.packed, None
        return template.block(decompressed(frame, template.size).copy(), outside)

    @property
    def template(self) -> Template:
        return (self.packed or self.box).template

    def waiting(self, path: str) -> Any:
        """Its `PENDING` rows or its `LABEL_QUEUE`; None if nothing has waited there."""
        return (self.packed or self.box).outside.get(path)

    def set_waiting(self, path: str, part: Any) -> None:
        if self.packed:
            self._hold(self.packed._replace(outside=self.packed.outside | {path: part}))
        else:
            self._hold(self.box.replacing({path: part}))

    def enqueue(self, late: Box, start: int, stop: int) -> None:
        """Some `LateLabels`, whose rows are this stream's."""
        while not (self._inlet and self._inlet.push(late, start, stop)):
            self._hold(growth.with_longer_queue(self.box, stop - start))

    @property
    def next_due(self) -> float:
        return self._inlet.next_due if self._inlet else math.inf

    def swap_models(self) -> None:
        box = self.box
        # They trade places back and forth, and boxing costs more than the rest.
        self._hold(self._former_box or growth.with_models_swapped(box))
        self._former_box = box

    @property
    def bookkeeping(self) -> Bookkeeping:
        return self.box.part("bookkeeping")

    @property
    def journal(self) -> Journal:
        return self.box.part("bookkeeping.journal")

    @property
    def rows(self) -> int:
        return self.packed.rows if self.packed else self.box.part(_NOW)["row"].item() + 1

    @property
    def time(self) -> float:
        """Of its newest row."""
        return self.box.part(_COUNTERS)["time"].item()

    @property
    def counters(self) -> Any:
        return self.box.part(_COUNTERS)[0]

    @property
    def watcher(self) -> Any:
        return self.box.part("watcher")

    @property
    def model(self) -> Model:
        return self.box.part(MODEL)

    @property
    def layout(self) -> Layout:
        return self.bookkeeping.codebook.layout

    @property
    def now(self) -> Any:
        return self.box.part(_NOW)[0]

    @property
    def x(self) -> Floats:
        return self.bookkeeping.x


def for_reading(streams: Iterable[S]) -> Iterator[S]:
    """Each in turn, not to be changed. Packed ones stay so, and are read in a block they share."""
    shared: dict[Template, Block] = {}
    for stream in streams:
        if not (packed := stream.packed):
            yield stream
            continue
        template, frame, outside, _ = packed
        if template not in shared:
            shared[template] = template.block(template.blank(), {})
        box = shared[template]
        box.memory[:] = decompressed(frame, template.size)
        stream._hold(box.replacing(outside) if outside else box)
        yield stream
        stream._hold(packed)
