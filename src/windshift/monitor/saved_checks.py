"""Refuses loaded blocks that hold an index which a kernel could not safely follow."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from windshift.core.arrays import indexing_parts, leaves, validate_part, within
from windshift.core.blocks import Template, arrays_in
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.monitor.stream_spec import StreamSpec

_SMALL = 1 << 20  # bytes of a stack that is kept, as its views take longer to make than to check
_IDLE: WeakKeyDictionary[Template, "_Stack"] = WeakKeyDictionary()


def checked(
    blocks: Sequence[np.ndarray], capacity: Capacity, spec: StreamSpec
) -> list[tuple[int, int]]:
    """How many rows and classes each block has seen."""
    template = spec.template(capacity)
    stack = _IDLE.pop(template, None)  # so that no other thread has it
    if stack is None or len(stack.memory) != len(blocks):
        stack = _Stack(template, len(blocks))
    stack.validate(blocks)
    bookkeeping = stack.state.bookkeeping
    codebook = bookkeeping.codebook
    require(
        within(codebook.classes, 0, max(len(spec.classes.values), 1))
        and within(bookkeeping.counters["row_capacity"], capacity.rows, capacity.rows + 1),
        "the saved streams do not fit the saved columns and classes",
    )
    rows, classes = bookkeeping.now["row"] + 1, codebook.layout.seen["classes"]
    counts = list(zip(rows.ravel().tolist(), classes.ravel().tolist(), strict=True))
    if stack.memory.size <= _SMALL:
        _IDLE[template] = stack
    return counts


class _Stack:
    """Memory for so many blocks, with views of their arrays."""

    def __init__(self, template: Template, count: int) -> None:
        self._bytes = bytearray(count * template.size)
        self.memory = np.frombuffer(self._bytes, np.uint8).reshape(count, -1)
        self.state = arrays_in(self.memory, template.places)
        blank, places = template.blank().data, indexing_parts(template.places)
        self._parts = []
        for path, part in indexing_parts(self.state).items():
            own = leaves(places[path])
            start, stop = own[0].start, own[-1].start + own[-1].array(self.memory[0]).nbytes
            starts = range(start, len(self._bytes), template.size)
            self._parts.append((path, part, blank[start:stop], starts))

    def validate(self, blocks: Sequence[np.ndarray]) -> None:
        """Many parts are still blank, and so need no check."""
        for memory, block in zip(self.memory, blocks, strict=True):
            memory[:] = block
        for path, part, blank, starts in self._parts:
            if not all(self._bytes.startswith(blank, start) for start in starts):
                validate_part(path, part, len(blocks))
