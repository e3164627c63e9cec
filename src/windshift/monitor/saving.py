"""A monitor as JSON and plain arrays, and back.

Each part has a version. The parts in `LASTING` are described by what they mean, and every release
reads their earlier versions. The model and the method's evidence are named arrays that are used
where their version and shapes still fit, and are rebuilt where they do not.
"""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from windshift.core.archive import Contents
from windshift.core.arrays import by_field, differences, fits, flattened, overlay, validate, within
from windshift.core.box import Box
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.events import Event, Shift
from windshift.monitor import saved_metrics
from windshift.monitor.components import Components
from windshift.monitor.id_index import LABEL_ENTRY, ROW_ENTRY
from windshift.monitor.label_queue import QUEUED, new_label_queue
from windshift.monitor.loop import StreamState
from windshift.monitor.pending import ROW, needs_features, new_pending
from windshift.monitor.reference import Reference, ReferenceRows
from windshift.monitor.router import Router
from windshift.monitor.stream import Stream
from windshift.monitor.stream_spec import Roles
from windshift.streams.targets import Targets
from windshift.streams.values import plain

Arrays = dict[str, np.ndarray]
LASTING = dict.fromkeys(
    ["settings", "classes", "features", "ids", "reference", "events", "waiting", "bookkeeping"], 1
) | {"metrics": 1}


def contents(parts: Components) -> Contents:
    index, reference, router = parts.id_index, parts.reference, parts.router
    header: dict[str, Any] = {
        "versions": LASTING | _versions(parts),
        "settings": json.loads(json.dumps(dataclasses.asdict(parts.settings), default=plain)),
        "waits_by_clock": parts.waits_by_clock,
        "task": parts.targets.task,
        "classes": parts.targets.classes.saved(),
        "features": parts.features and parts.features.saved(),
        "model_versions": parts.versions.names,
        "reference": None,
        "streams": None,
    }
    ids = {"counters": index.box.state.counters, "rows": index.held_rows()}
    arrays = _under("ids", ids | {"labels": index.held_labels()})
    if reference:
        described = {"keys": reference.keys, "parts": len(reference.parts)}
        header["reference"] = {"roles": vars(reference.roles)} | described
        for number, part in enumerate(reference.parts):
            arrays |= _under(f"reference{number}", part._asdict())
    if router and parts.is_under_way:
        header["streams"], more = _streams(router)
        header["events"] = [
            vars(each) | {"shifts": [*map(vars, each.shifts)]} for each in router.events
        ]
        arrays |= more
    return header, by_field(arrays)


def restore(parts: Components, saved: Contents) -> None:
    header, sections = saved[0], _sections(saved[1])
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

    index, ids = parts.id_index, sections["ids"]
    rows, labels = _records(ROW_ENTRY, "rows", ids), _records(LABEL_ENTRY, "labels", ids)
    keys = len(header["streams"]["keys"]) if header["streams"] else 0
    in_range = within(rows["key"], 0, keys) and targets.are_valid(labels["label"])
    require(in_range, "the saved ids are out of range")
    index.box.state.counters[:] = _records(index.box.state.counters.dtype, "counters", ids)
    index.hold(rows, labels)

    if header["streams"] and parts.features:
        parts.router = router = parts.new_router(
            parts.features, Roles(**header["streams"]["roles"])
        )
        router.events += map(_event, header["events"])
        outdated = {
            name for name, now in _versions(parts).items() if header["versions"][name] != now
        }
        _restore_streams(router, header["streams"], sections, outdated)


def _versions(parts: Components) -> dict[str, int]:
    return {"model": parts.learner.version if parts.learner else 1, "watcher": parts.method.version}


def _streams(router: Router) -> tuple[dict[str, Any], Arrays]:
    """Like arrays are stacked, so that 10,000 keys are still a few hundred of them."""
    spec, streams = router.spec, router.all_streams
    metrics = _under("metrics", saved_metrics.contents(streams))  # first, to empty the journals
    groups = defaultdict(list)
    baselines: dict[Any, dict[int, np.ndarray]] = defaultdict(dict)
    for number, stream in enumerate(streams):
        groups[stream.capacity].append(number)
        for name, array in spec.method.baselines(stream).items():
            baselines[name, array.shape, array.dtype][number] = array
    arrays: Arrays = {}
    for index, (capacity, numbers) in enumerate(groups.items()):
        blank = spec.blank(capacity)
        states = [flattened(streams[number].state.with_waiting_of(blank)) for number in numbers]
        stacked = {path: _stacked([state[path] for state in states]) for path in states[0]}
        arrays |= _under(f"group{index}", differences(stacked, blank))
    for index, by_number in enumerate(baselines.values()):
        arrays[f"baselines/{index}"] = np.stack(list(by_number.values()))
    rows, raw = zip(*(each.bookkeeping.pending.held() for each in streams), strict=True)
    labels = [each.bookkeeping.label_queue.held() for each in streams]
    waiting = {
        "rows": _joined(rows),
        "features": np.concatenate(raw),
        "labels": _joined(labels),
        "counts": np.array([[*map(len, rows)], [*map(len, labels)]]),
    }
    header = {
        "roles": vars(spec.roles),
        "history": spec.history,
        "keys": [stream.key for stream in streams],
        "has_pooled": router.pooled is not None,  # it is then the last
        "newest": router.newest and router.newest.number,
        "memories": [stream.memory for stream in streams],
        "groups": [[capacity._asdict(), numbers] for capacity, numbers in groups.items()],
        "baselines": [[name, list(by_number)] for (name, *_), by_number in baselines.items()],
    }
    return header, arrays | metrics | _under("waiting", waiting)


def _restore_streams(
    router: Router, header: dict[str, Any], sections: Mapping[str, Arrays], outdated: set[str]
) -> None:
    spec, streams = router.spec, {}
    # A callback given only now needs a history that the saved monitor did not keep.
    spec.history = max(spec.history, header["history"])
    waiting = _waiting(sections["waiting"])
    baselines: dict[int, Arrays] = defaultdict(dict)
    for index, (name, numbers) in enumerate(header["baselines"]):
        for number, array in zip(numbers, sections["baselines"][str(index)], strict=True):
            baselines[number][name] = np.array(array)
    for index, (sizes, numbers) in enumerate(header["groups"]):
        capacity, stacked = Capacity(**sizes), sections[f"group{index}"]
        require(capacity.features == len(spec.features.names), "the saved columns do not fit")
        blank = spec.blank(capacity)
        lost = outdated | _misfits(blank, stacked)
        require("bookkeeping" not in lost, "a saved array has the wrong shape or type")
        usable = {path: each for path, each in stacked.items() if path.split(".")[0] not in lost}
        for place, number in enumerate(numbers):
            state = spec.blank(capacity)
            overlay(state, {path: array[place] for path, array in usable.items()})
            state = state.keeping(**waiting[number])
            _check(state, capacity, spec.targets)
            stream = Stream(spec, header["keys"][number], number, capacity, Box(state))
            stream.memory, streams[number] = header["memories"][number], stream
            stream.recover(lost, baselines[number])
    saved_metrics.restore([streams[number] for number in sorted(streams)], sections["metrics"])
    router.pooled = streams.pop(len(streams) - 1) if header["has_pooled"] else None
    for number in range(len(streams)):
        router.add(streams[number])
        router.schedule.set(number, streams[number].next_due)
    router.newest = streams.get(header["newest"])


def _misfits(blank: StreamState, stacked: Arrays) -> set[str]:
    first = {path: array[0] for path, array in stacked.items()}
    return {
        part
        for part in blank._fields
        if not fits(blank, {path: each for path, each in first.items() if path.startswith(part)})
    }


def _check(state: StreamState, capacity: Capacity, targets: Targets) -> None:
    validate(state)
    bookkeeping = state.bookkeeping
    codebook, classes = bookkeeping.codebook, len(targets.classes.values) or targets.is_regression
    require(
        within(codebook.classes[: codebook.layout.seen[0].classes], 0, classes)
        and targets.are_valid(bookkeeping.label_queue.held()["label"])
        and bookkeeping.counters[0].row_capacity == capacity.rows
        and bookkeeping.pending.raw.shape[1] == capacity.features,
        "the saved streams do not fit the saved columns and classes",
    )


def _waiting(saved: Arrays) -> list[dict[str, Any]]:
    rows, labels = _records(ROW, "rows", saved), _records(QUEUED, "labels", saved)
    row_stops, label_stops = np.cumsum(saved["counts"], axis=1)[:, :-1]
    waits = np.append(0, np.cumsum(needs_features(rows["label"])))
    require(waits[-1] == len(saved["features"]), "the saved waiting rows lack their features")
    by_stream = zip(
        np.split(rows, row_stops),
        np.split(saved["features"], waits[row_stops]),
        np.split(labels, label_stops),
        strict=True,
    )
    return [
        {"pending": new_pending(held, raw), "label_queue": new_label_queue(queued)}
        for held, raw, queued in by_stream
    ]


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


def _records(kind: np.dtype, name: str, saved: Arrays) -> np.ndarray:
    """A table from its columns. One that was not saved is 0."""
    columns = {field: saved.get(f"{name}.{field}") for field in kind.names or ()}
    found = {field: column for field, column in columns.items() if column is not None}
    records = np.zeros(max(map(len, found.values()), default=0), (np.record, kind))
    for field, column in found.items():
        records[field] = column
    return records


def _joined(arrays: Any) -> np.ndarray:
    # Through bytes, since NumPy is slow to join records and drops their padding.
    return np.frombuffer(b"".join(arrays), arrays[0].dtype)


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0][None]
    return _joined(arrays).reshape(len(arrays), *arrays[0].shape)


def _under(section: str, arrays: Arrays) -> Arrays:
    return {f"{section}/{name}": array for name, array in arrays.items()}


def _sections(arrays: Arrays) -> dict[str, Arrays]:
    sections: dict[str, Arrays] = defaultdict(dict)
    for path, array in arrays.items():
        section, _, name = path.partition("/")
        sections[section][name] = array
    return sections
