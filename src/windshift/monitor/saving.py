"""All streams as JSON and arrays, and back."""

import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np

from windshift.core.archive import Contents
from windshift.core.arrays import flattened, restore, within
from windshift.core.box import Box
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.events import Event, Shift
from windshift.monitor.id_index import IdIndex, new_table
from windshift.monitor.router import Router
from windshift.monitor.stream import Stream
from windshift.streams.classes import Classes


def contents(classes: Classes, id_index: IdIndex, router: Router | None) -> Contents:
    header: dict[str, Any] = {
        "classes": classes.saved(),
        "fleet": None,
    }
    arrays = _prefixed("ledger", flattened(id_index.box.state))
    if router is None:
        return header, arrays
    # Streams of one size are stacked, so that 10,000 keys are still a few dozen arrays.
    groups = defaultdict(list)
    for stream in router.streams:
        sizes = len(stream.bookkeeping.pending.rows), len(stream.bookkeeping.label_queue.heap)
        groups[stream.capacity, sizes].append(stream)
    for index, streams in enumerate(groups.values()):
        states = [flattened(stream.state) for stream in streams]
        stacked = {name: _stacked([state[name] for state in states]) for name in states[0]}
        arrays |= _prefixed(f"streams{index}", stacked)
    features = router.spec.features
    header["fleet"] = {
        "roles": dataclasses.asdict(router.spec.roles),
        "features": features.saved(),
        "history": router.spec.history,
        "keys": [stream.key for stream in router.streams],
        "memories": [stream.memory for stream in router.streams],
        "groups": [
            [capacity, sizes, [stream.number for stream in streams]]
            for (capacity, sizes), streams in groups.items()
        ],
        "events": [
            {**vars(each), "shifts": list(map(vars, each.shifts))} for each in router.events
        ],
    }
    return header, arrays


def restore_labels(classes: Classes, id_index: IdIndex, saved: Contents) -> None:
    header, arrays = saved
    classes.restore(header["classes"])
    table = new_table(len(arrays["ledger/entries"]))
    restore(table, _unprefixed("ledger", arrays))
    keys = len(header["fleet"]["keys"]) if header["fleet"] else 0
    entries = table.entries[table.entries["id"] != 0]
    require(within(entries["key"], -len(classes.values), keys), "the saved ids are out of range")
    id_index.box = Box(table)


def restore_router(router: Router, saved: Contents) -> None:
    header, arrays = saved[0]["fleet"], saved[1]
    spec, features = router.spec, router.spec.features
    wanted, spec.history = spec.history, header["history"]
    for event in header["events"]:
        router.events.append(Event(**{**event, "shifts": [Shift(**s) for s in event["shifts"]]}))

    states = {}
    for index, (dimensions, sizes, numbers) in enumerate(header["groups"]):
        capacity, stacked = Capacity(*dimensions), _unprefixed(f"streams{index}", arrays)
        for place, number in enumerate(numbers):
            state = spec.blank(capacity, *sizes)
            restore(state, {name: array[place] for name, array in stacked.items()})
            known = state.bookkeeping.codebook.classes[
                : state.bookkeeping.codebook.layout.seen[0].classes
            ]
            fits = (
                capacity.features == len(features.names)
                and state.bookkeeping.counters[0].row_capacity == capacity.rows
            )
            fits = fits and within(known, 0, len(spec.classes.values))
            require(fits, "the saved streams do not fit the saved columns and classes")
            states[number] = capacity, state
    # A callback given only now needs a history that the saved monitor did not keep.
    lacks_history, spec.history = wanted > spec.history, max(wanted, spec.history)
    for number, key in enumerate(header["keys"]):
        capacity, state = states[number]
        if lacks_history:
            blank = spec.blank(capacity).bookkeeping
            state = state.keeping(
                history=blank.history, history_predictions=blank.history_predictions
            )
        router.add(Stream(spec, key, number, capacity, Box(state)))
        router.streams[-1].memory = header["memories"][number]


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0][None]
    # Through bytes, since NumPy is slow to join records and drops their padding.
    joined = np.frombuffer(b"".join(arrays), arrays[0].dtype)  # type: ignore[arg-type]
    return joined.reshape(len(arrays), *arrays[0].shape)


def _prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _unprefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name.removeprefix(start): v for name, v in arrays.items() if name.startswith(start)}
