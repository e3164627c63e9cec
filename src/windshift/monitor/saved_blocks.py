"""The blocks of the keys that share a capacity, as compressed frames, and back.

Two frames describe the rest: one lists where each array and baseline lies, and one is a blank
block. If a release would write those two the same, it takes the blocks as they are. Otherwise it
takes from them, by name, the arrays that differ from that blank.
"""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from windshift.core import archive
from windshift.core.archive import Frame, compressed, decompressed
from windshift.core.arrays import Arrays, differences, fits, flattened, overlay
from windshift.core.blocks import Place, Template, arrays_in
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.monitor.growth import memory_of
from windshift.monitor.loop import StreamState
from windshift.monitor.saved_checks import checked
from windshift.monitor.stream import Stream
from windshift.monitor.stream_spec import StreamSpec

T = TypeVar("T")
_STACKED_BYTES = 8 << 20  # of blocks that are checked at once
_DESCRIPTIONS: WeakKeyDictionary[Template, tuple[list[int], list[Frame]]] = WeakKeyDictionary()

# For some of a group's streams: their arrays by name, stacked, and the baselines of each.
ByName = Callable[[slice], tuple[Arrays, list[Arrays]]]


class Loaded(NamedTuple):
    """One stream's block, checked."""

    block: Frame | np.ndarray  # compressed, unless it is the only one
    rows: int
    classes: int
    lost: set[str]  # the parts that had to start afresh,
    baselines: Arrays  # and what to start them from


def frames_of(streams: list[Stream]) -> tuple[list[int], list[Frame]]:
    """The sizes of the two describing frames, and those frames with one for each stream."""

    def frames(part: slice) -> list[Frame]:
        return [s.packed.frame if s.packed else compressed(memory_of(s.box)) for s in streams[part]]

    template = streams[0].template
    sizes, described = _description(template, streams[0].spec)
    return sizes, described + _by_stack(frames, len(streams), template)


def loaded(
    spec: StreamSpec, capacity: Capacity, sizes: list[int], frames: Sequence[Frame], lost: set[str]
) -> list[Loaded]:
    """From what `frames_of` gave. The parts in `lost` are of another version."""
    template, blocks = spec.template(capacity), frames[2:]
    if lost or (sizes, [*map(bytes, frames[:2])]) != _description(template, spec):
        return converted(spec, capacity, len(blocks), _by_name(sizes, frames), lost)

    def check(part: slice) -> list[Loaded]:
        memory = [decompressed(block, template.size) for block in blocks[part]]
        counts = checked(memory, capacity, spec)
        kept = blocks[part] if len(blocks) > 1 else memory
        return [Loaded(block, *seen, lost, {}) for block, seen in zip(kept, counts, strict=True)]

    return _by_stack(check, len(blocks), template)


def converted(
    spec: StreamSpec, capacity: Capacity, count: int, by_name: ByName, outdated: set[str]
) -> list[Loaded]:
    """Blocks from named arrays, which are used where their version and shapes still fit."""
    template = spec.template(capacity)

    def convert(part: slice) -> list[Loaded]:
        saved, baselines = by_name(part)
        memory = np.tile(template.blank(), (len(baselines), 1))
        stack, lost = arrays_in(memory, template.places), set(outdated)
        for name in StreamState._fields:
            own = {path: each for path, each in saved.items() if path.startswith(f"{name}.")}
            if name not in lost and fits(stack, own):
                overlay(stack, own)
            else:
                lost.add(name)
        require("bookkeeping" not in lost, "a saved array has the wrong shape or type")
        found = zip(memory, checked([*memory], capacity, spec), baselines, strict=True)
        return [Loaded(compressed(block), *seen, lost, own) for block, seen, own in found]

    return _by_stack(convert, count, template)


def _description(template: Template, spec: StreamSpec) -> tuple[list[int], list[Frame]]:
    if template not in _DESCRIPTIONS:
        blank = template.blank()
        views = spec.method.baselines(arrays_in(blank, template.places.watcher))
        baselines = {name: Place.of(view, blank) for name, view in views.items()}
        listing = [
            [[name, archive.spelled(p.dtype), p.shape, p.start, p.strides] for name, p in places]
            for places in (flattened(template.places).items(), baselines.items())
        ]
        text = json.dumps(listing).encode()
        frames: list[Frame] = [compressed(text, level=3), compressed(blank)]
        _DESCRIPTIONS[template] = [len(text), len(blank)], frames
    return _DESCRIPTIONS[template]


def _by_name(sizes: list[int], frames: Sequence[Frame]) -> ByName:
    text, blank = map(decompressed, frames[:2], sizes)
    arrays, baselines = (
        {name: Place(archive.dtype_of(dtype), *rest) for name, dtype, *rest in listed}
        for listed in json.loads(text.tobytes())
    )

    def named(places: dict[str, Place], memory: np.ndarray) -> Arrays:
        return {name: place.array(memory) for name, place in places.items()}

    def by_name(part: slice) -> tuple[Arrays, list[Arrays]]:
        memory = np.stack([decompressed(frame, len(blank)) for frame in frames[2:][part]])
        changed = differences(named(arrays, memory), named(arrays, blank))
        return changed, [named(baselines, block) for block in memory]

    return by_name


def _by_stack(work: Callable[[slice], list[T]], count: int, template: Template) -> list[T]:
    """For so many blocks, a stack at a time. Zstandard lets other threads run."""
    step = max(_STACKED_BYTES // template.size, 1)
    if count <= step:
        return work(slice(count))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        parts = pool.map(work, [slice(start, start + step) for start in range(0, count, step)])
        return [each for part in parts for each in part]
