"""A state of format 1, which release 0.1 wrote, put into the terms of format 2."""

import re
from typing import Any

import numpy as np

from windshift.auto import format1 as auto_format1
from windshift.core.archive import Contents
from windshift.core.arrays import Arrays, by_field
from windshift.core.layout import Capacity
from windshift.monitor import timeline
from windshift.monitor.label_queue import ASSUMED, QUEUED
from windshift.monitor.pending import ROW, UNWANTED, WAITING
from windshift.monitor.recent_errors import SPAN
from windshift.monitor.row_times import SAMPLES

_RENAMED = {
    "books.tally.": "bookkeeping.counters.",
    "books.survey.": "bookkeeping.column_checks.",
    "books.": "bookkeeping.",
}
# What format 2 holds in another form, and the default learner's constants.
_LEFT_OUT = re.compile(
    r"books\.(rules|pending|backlog)\.|(model|watcher\.spare)\..*scalars\.(tolerance|fading|lasting)$"
)


def migrated(saved: Contents) -> Contents:
    old, stored, _ = saved
    fleet = old["fleet"]
    header = {name: old[name] for name in ("settings", "classes", "bookmark")} | {
        "versions": {"model": 1, "watcher": 1},
        "waits_by_clock": False,  # its times were never rescaled
        "features": fleet and fleet["features"],
        "events": fleet and fleet["events"],
        "reference": None,
        "streams": None,
    }
    arrays = _ids(stored["ledger/tally"], stored["ledger/entries"])
    if fleet and fleet["keys"]:
        header["streams"], more = _streams(old, stored)
        arrays |= more
    return Contents(header, by_field(arrays))


def _ids(counters: np.ndarray, entries: np.ndarray) -> Arrays:
    """One table held both: an early label had the key -1 - label, and its arrival as a row."""
    entries = entries[entries["id"] != 0]
    labels = np.sort(entries[entries["key"] < 0], order="row")
    return {
        "ids/counters": counters,
        "ids/counters.keyless": counters["received"],
        "ids/rows": entries[entries["key"] >= 0],
        "ids/labels": labels,
        "ids/labels.arrival": labels["row"],
        "ids/labels.label": -1 - labels["key"],
    }


def _streams(old: dict[str, Any], stored: Arrays) -> tuple[dict[str, Any], Arrays]:
    fleet, arrays, by_number = old["fleet"], {}, {}
    drifts = {event["key"]: event for event in fleet["events"] if event["kind"] == "concept"}
    for index, (_, _, numbers) in enumerate(fleet["groups"]):
        group = _below(f"streams{index}/", stored)
        for path, array in by_field(group).items():
            if array.size and not _LEFT_OUT.match(path):
                start = next((each for each in _RENAMED if path.startswith(each)), "")
                arrays[f"group{index}/{_RENAMED.get(start, '')}{path.removeprefix(start)}"] = array
        added = []
        for place, number in enumerate(numbers):
            stream = by_number[number] = {path: array[place] for path, array in group.items()}
            added.append(_status_arrays(stream, drifts.get(fleet["keys"][number])))
        for path in added[0]:
            arrays[f"group{index}/bookkeeping.{path}"] = np.stack([each[path] for each in added])
    streams = [by_number[number] for number in range(len(by_number))]
    rows, raw = zip(*(_waiting_rows(stream, old) for stream in streams), strict=True)
    labels = [*map(_queued_labels, streams)]
    arrays |= {
        "waiting/rows": np.concatenate(rows),
        "waiting/features": np.concatenate(raw),
        "waiting/labels": np.concatenate(labels),
        "waiting/counts": np.array([[*map(len, rows)], [*map(len, labels)]]),
    }
    times = np.nan_to_num([each["books.tally"]["time"][0] for each in streams], nan=-np.inf)
    header: dict[str, Any] = {name: fleet[name] for name in ("roles", "history", "keys")} | {
        "has_pooled": False,
        "newest": int(times.argmax()),
        "groups": [[Capacity(*sizes)._asdict(), numbers] for sizes, _, numbers in fleet["groups"]],
        "memories": [{} for _ in streams],
        "baselines": [],
    }
    for number, stream in enumerate(streams) if old["settings"]["method"] == "auto" else []:
        header["memories"][number], baselines = auto_format1.migrated(
            _below("watcher.", stream), int(stream["books.now"]["row"][0]) + 1
        )
        for name, array in baselines.items():
            arrays[f"baselines/{len(header['baselines'])}"] = array[None]
            header["baselines"].append([name, [number]])
    return header, arrays


def _below(prefix: str, arrays: Arrays) -> Arrays:
    return {path.removeprefix(prefix): v for path, v in arrays.items() if path.startswith(prefix)}


def _status_arrays(stream: Arrays, last_drift: dict[str, Any] | None) -> Arrays:
    """The first and the latest errors, each bin's spread evenly over its labels."""
    counts, tally = stream["books.timeline.counts"], stream["books.tally"][0]
    rows, width = int(stream["books.now"]["row"][0]) + 1, 1 << stream["books.timeline.doublings"][0]
    scored, errors = counts[:, timeline.SCORED], counts[:, timeline.ERRORS]
    stops = np.cumsum(scored)

    def outcomes(places: np.ndarray) -> np.ndarray:
        bins = np.searchsorted(stops, places, side="right")
        rank, size = places - (stops - scored)[bins], scored[bins]
        wrong = (rank + 1) * errors[bins] // size - rank * errors[bins] // size
        return 2 * (bins * width + rank * np.minimum(width, rows - bins * width) // size) + wrong

    first, latest = np.zeros(SPAN, bool), np.zeros(SPAN, np.int64)
    places = np.arange(max(stops[-1] - SPAN, 0), stops[-1])
    first[: len(places)] = outcomes(np.arange(len(places))) % 2
    latest[places % SPAN] = outcomes(places)
    in_drift = tally["concept_events"] > tally["recoveries"]
    numbers = {
        "recent_errors.counts.scored": stops[-1],
        "recent_errors.counts.last_heard": latest.max() // 2,
        "counters.in_drift": last_drift["direction"] != "better" if last_drift else in_drift,
        "counters.incident": -tally["concept_events"],
        "times.doublings": (max(rows - 1, 0) // SAMPLES).bit_length(),
    }
    added = {"recent_errors.first": first, "recent_errors.latest": latest}
    return added | {path: np.array([number]) for path, number in numbers.items()}


def _waiting_rows(stream: Arrays, old: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    ring = stream["books.pending.rows"]
    places = np.flatnonzero(ring["row"] >= 0)
    places = places[np.argsort(ring["row"][places])]
    held, rows = ring[places], np.zeros(len(places), ROW)
    rows["row"], rows["prediction"] = held["row"], held["prediction"]
    rows["label"] = np.where(held["wanted"], WAITING, UNWANTED)
    rows["time"], rows["label_time"], rows["output"] = np.nan, -np.inf, held["confidence"]
    if old["fleet"]["roles"]["score"] and stream["books.codebook.layout.seen"]["classes"][0] <= 2:
        rows["output"] = _scores(held, stream["books.codebook.classes"], old)
    return rows, stream["books.pending.raw"][places[held["wanted"]]]


def _scores(held: np.ndarray, classes: np.ndarray, old: dict[str, Any]) -> np.ndarray:
    """They were folded at 0.5. NaN where the prediction does not show which side one was on."""
    high, low = held["confidence"], 1 - held["confidence"]
    if old["fleet"]["roles"]["prediction"]:
        return np.full(len(held), np.nan)
    threshold = old["settings"]["threshold"]
    scores = np.where(classes[held["prediction"]] == 1, high, low)
    return np.where((high >= threshold) != (low >= threshold), scores, np.nan)


def _queued_labels(stream: Arrays) -> np.ndarray:
    heap = stream["books.backlog.heap"][: stream["books.backlog.size"][0]]
    heap, labels = np.sort(heap, order=["time", "row", "assumed"]), np.zeros(len(heap), QUEUED)
    labels["time"], labels["row"], labels["label"] = heap["time"], heap["row"], heap["label"]
    labels["arrival"] = np.where(heap["assumed"], ASSUMED, np.arange(len(heap)))
    return labels
