"""A monitor as JSON and plain arrays, and back.

Each part has a version. The parts in `LASTING` are described by what they mean, and every release
reads their earlier versions. The model and the method's evidence are named arrays that are used
where their version and shapes still fit, and are rebuilt where they do not.
"""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windshift.core.archive import Contents, Frame
from windshift.core.arrays import Arrays, by_field, records, within
from windshift.core.blocks import Template
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.events import Event, Shift
from windshift.monitor import format2, saved_blocks, saved_metrics, saved_waiting
from windshift.monitor.components import Components
from windshift.monitor.id_index import LABEL_ENTRY, ROW_ENTRY, IdIndex
from windshift.monitor.loop import StreamState
from windshift.monitor.reference import Reference, ReferenceRows
from windshift.monitor.roles import Roles
from windshift.monitor.router import Router
from windshift.monitor.stream import Stream
from windshift.monitor.stream_memory import Packed
from windshift.streams.targets import Targets
from windshift.streams.values import plain

LASTING = dict.fromkeys(
    ["settings", "classes", "features", "ids", "reference", "events", "waiting", "bookkeeping"], 1
) | {"metrics": 1}


def contents(parts: Components) -> Contents:
    index, reference, router = parts.id_index, parts.reference, parts.router
    header: dict[str, Any] = {
        "versions": LASTING | _versions(parts),
        "settings": json.loads(json.dumps(vars(parts.settings), default=plain)),
        "waits_by_clock": parts.waits_by_clock,
        "task": parts.targets.task,
        "classes": parts.targets.classes.saved(),
        "features": parts.features and parts.features.saved(),
        "model_versions": parts.versions.names,
        "reference": None,
        "streams": None,
    }
    arrays: Arrays = {}
    frames: list[Frame] = []
    if index.is_used:
        ids = {"counters": index.box.state.counters, "rows": index.held_rows()}
        arrays |= _under("ids", ids | {"labels": index.held_labels()})
    if reference:
        described = {"keys": reference.keys, "parts": len(reference.parts)}
        header["reference"] = {"roles": vars(reference.roles)} | described
        for number, part in enumerate(reference.parts):
            arrays |= _under(f"reference{number}", part._asdict())
    if router and parts.is_under_way:
        header["streams"], more, frames = _streams(router)
        header["events"] = [
            vars(each) | {"shifts": [*map(vars, each.shifts)]} for each in router.events
        ]
        arrays |= more
    return Contents(header, by_field(arrays), frames)


def restore(parts: Components, saved: Contents) -> None:
    header, sections = saved.header, _sections(saved.arrays)
    for part, version in header["versions"].items():
        known = version <= LASTING.get(part, 0) or part in StreamState._fields
        require(known, f"the state's {part} has the newer version {version}: upgrade windshift")
    parts.waits_by_clock = header["waits_by_clock"]
    targets = parts.targets
    targets.settle(header.get("task", "classification"))
    targets.classes.restore(header["classes"])
    for name in header.get("model_versions", []):
        parts.versions.number(name)
    if header["features"]:
        parts.features = parts.new_features().restore(header["features"])
    if header["reference"]:
        parts.reference = _reference(header["reference"], sections, targets)
    if ids := sections["ids"]:
        keys = len(header["streams"]["keys"]) if header["streams"] else 0
        _restore_ids(parts.id_index, ids, keys, targets)
    if header["streams"] and parts.features:
        parts.router = router = parts.new_router(
            parts.features, Roles(**header["streams"]["roles"])
        )
        router.events += map(_event, header["events"])
        outdated = {
            name for name, now in _versions(parts).items() if header["versions"][name] != now
        }
        _restore_streams(router, header["streams"], sections, saved.frames, outdated)


def _versions(parts: Components) -> dict[str, int]:
    return {"model": parts.learner.version if parts.learner else 1, "watcher": parts.method.version}


def _restore_ids(index: IdIndex, saved: Arrays, keys: int, targets: Targets) -> None:
    rows, labels = records(ROW_ENTRY, "rows", saved), records(LABEL_ENTRY, "labels", saved)
    in_range = within(rows["key"], 0, keys) and targets.are_valid(labels["label"])
    require(in_range, "the saved ids are out of range")
    index.box.state.counters[:] = records(index.box.state.counters.dtype, "counters", saved)
    index.hold(rows, labels)


def _streams(router: Router) -> tuple[dict[str, Any], Arrays, list[Frame]]:
    spec, streams = router.spec, router.all_streams
    arrays = _under("metrics", saved_metrics.contents(streams))  # first, to empty the journals
    arrays |= _under("waiting", saved_waiting.contents(streams))
    by_capacity, groups, frames = defaultdict(list), [], []
    for number, stream in enumerate(streams):
        by_capacity[stream.capacity].append(number)
    for capacity, numbers in by_capacity.items():
        sizes, more = saved_blocks.frames_of([streams[number] for number in numbers])
        groups.append([capacity._asdict(), numbers, sizes])
        frames += more
    header = {
        "roles": vars(spec.roles),
        "history": spec.history,
        "keys": [stream.key for stream in streams],
        "has_pooled": router.pooled is not None,  # it is then the last
        "newest": router.newest and router.newest.number,
        "memories": [stream.memory for stream in streams],
        "groups": groups,
    }
    return header, arrays, frames


def _restore_streams(
    router: Router,
    header: dict[str, Any],
    sections: Mapping[str, Arrays],
    frames: Sequence[Frame],
    outdated: set[str],
) -> None:
    spec = router.spec
    by_number: dict[int, tuple[Capacity, Template, saved_blocks.Loaded]] = {}
    # A callback given only now needs a history that the saved monitor did not keep.
    spec.history = max(spec.history, header["history"])
    named = [] if frames else format2.groups(header, sections, spec)
    for index, (shape, numbers, *sizes) in enumerate(header["groups"]):
        capacity = Capacity(**shape)
        require(capacity.features == len(spec.features.names), "the saved columns do not fit")
        if named:
            blocks = saved_blocks.converted(spec, capacity, len(numbers), named[index], outdated)
        else:
            own, frames = frames[: 2 + len(numbers)], frames[2 + len(numbers) :]
            blocks = saved_blocks.loaded(spec, capacity, sizes[0], own, outdated)
        template = spec.template(capacity)
        by_number |= {n: (capacity, template, b) for n, b in zip(numbers, blocks, strict=True)}
    found = [by_number[number] for number in range(len(header["keys"]))]
    counts = np.array([(each.rows, each.classes) for *_, each in found])
    waiting, streams = saved_waiting.restored(sections["waiting"], spec, *counts.T), []
    for number, (capacity, template, (block, rows, *_)) in enumerate(found):
        state = (
            template.block(block, waiting[number])
            if isinstance(block, np.ndarray)
            else Packed(template, block, waiting[number], rows)
        )
        streams.append(stream := Stream(spec, header["keys"][number], number, capacity, state))
        stream.memory = header["memories"][number]
    saved_metrics.restore(streams, sections["metrics"])
    for stream, (*_, loaded) in zip(streams, found, strict=True):
        stream.recover(loaded.lost, loaded.baselines)
    router.pooled = streams.pop() if header["has_pooled"] else None
    for stream in streams:
        router.add(stream)
        router.schedule.set(stream.number, stream.next_due)
    router.newest = None if header["newest"] is None else streams[header["newest"]]


def _reference(
    header: dict[str, Any], sections: Mapping[str, Arrays], targets: Targets
) -> Reference:
    reference = Reference(Roles(**header["roles"]))
    reference.keys = header["keys"]
    for number in range(header["parts"]):
        saved = sections[f"reference{number}"]
        part = ReferenceRows._make(saved[name].copy() for name in ReferenceRows._fields)
        require(
            len({len(column) for column in part[:-1]}) == 1
            and targets.are_valid(np.append(part.label, part.prediction))
            and within(part.key, 0, len(reference.keys))
            and within(part.text_spans, 0, len(part.text) + 1),
            "the saved reference is out of range",
        )
        reference.parts.append(part)
    return reference


def _event(saved: dict[str, Any]) -> Event:
    known = {
        each.name: saved[each.name] for each in dataclasses.fields(Event) if each.name in saved
    }
    known["shifts"] = [Shift(**shift) for shift in saved["shifts"]]
    return Event(**known)


def _under(section: str, arrays: Arrays) -> Arrays:
    return {f"{section}/{name}": array for name, array in arrays.items()}


def _sections(arrays: Arrays) -> dict[str, Arrays]:
    sections: dict[str, Arrays] = defaultdict(dict)
    for path, array in arrays.items():
        section, _, name = path.partition("/")
        sections[section][name] = array
    return sections
