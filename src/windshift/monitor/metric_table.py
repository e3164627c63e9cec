"""The metrics of many keys, as a table and as sentences."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.metrics.baseline import Baseline
from windshift.metrics.catalog import shown
from windshift.metrics.measures import names_of
from windshift.metrics.rows import Rows
from windshift.metrics.windows import FIGURES, PLACE, Windows
from windshift.monitor.stream import Stream
from windshift.monitor.stream_memory import for_reading
from windshift.overview import Headline, counted
from windshift.streams.times import written
from windshift.streams.tokens import as_text

_NUMBERS = (*PLACE, *FIGURES, "reference")
_COLUMNS = ("key", *PLACE[:4], "metric", "labels", *FIGURES, "reference")


def metric_table(streams: list[Stream], latest: int | None) -> pa.Table:
    parts, metrics, counts = [np.empty((0, len(_NUMBERS)))], [], []
    for stream in for_reading(streams):
        windows = stream.scorecard.windows()
        lines, known = windows.lines(latest), names_of(windows.task)
        names = list(stream.spec.settings.metric or windows.names)
        chosen = [known.index(name) for name in names]
        part = np.empty((len(lines), len(names), len(_NUMBERS)))
        part[..., : len(PLACE)] = lines[:, None, : len(PLACE)]
        figures = lines[:, len(PLACE) :].reshape(len(lines), len(known), len(FIGURES))
        part[..., len(PLACE) : -1] = figures[:, chosen]
        part[..., -1] = windows.standard.realized(windows.task)[chosen]
        parts.append(part.reshape(-1, len(_NUMBERS)))
        metrics += names * len(lines)
        counts.append(len(parts[-1]))
    numbers = dict(zip(_NUMBERS, np.concatenate(parts).T, strict=True))
    columns = {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
    for name in ("start_row", "end_row", "labels"):
        columns[name] = columns[name].cast(pa.int64())
    for name in ("start_time", "end_time"):
        times, which = np.unique(numbers[name], return_inverse=True)
        spelled = [written(each, streams[0].spec.roles.time) for each in times.tolist()]
        columns[name] = _column(spelled).take(which)
    columns["metric"] = pa.array(metrics, pa.string())
    columns["key"] = _column([each.key for each in streams]).take(
        np.repeat(np.arange(len(counts)), counts)
    )
    return pa.table({name: columns[name] for name in _COLUMNS})


def headline_of(stream: Stream, windows: Windows) -> Headline | None:
    """The headline metric over the latest rows. Those before a fall would hide it."""
    status, recent = stream.status(), windows.recent
    onset = status.since if status.status == "degraded" else None
    recent = recent.where(recent.row >= (onset or 0))
    rows, metric = recent.predicted(), stream.scorecard.headline_metric(windows)
    if not len(rows):
        return None
    at, stop = names_of(windows.task).index(metric), len(windows.history.open)
    labels, figures = windows.figures(stop - len(recent), stop)
    standard = _standard_before(windows, rows.row[0] if onset is None else onset)
    reference = standard.realized(windows.task)[at] if standard.has_labels else math.nan
    _, estimate, low, high = figures[at]
    if math.isnan(estimate):
        return None
    sentence = f"On the latest {counted(len(rows), 'row')}, {metric} "
    if metric in ("precision", "recall", "f1") and windows.task.classes == 2:
        is_seen = windows.task.positive < stream.layout.seen[0].classes
        sentence += f"for {stream.class_name(windows.task.positive)!r} " if is_seen else ""
    if labels == len(rows):
        sentence += f"is {shown(metric, estimate)}"
    else:
        sentence += f"is estimated at {shown(metric, estimate)} "
        sentence += f"({shown(metric, low)} to {shown(metric, high)})"
    if not math.isnan(reference):
        when = "in the reference" if windows.history.baseline.has_labels else "at first"
        sentence += f", against {shown(metric, reference)} {when}"
    caveats = _caveats(windows, recent) if labels < len(rows) else []
    numbers = [None if math.isnan(each) else float(each) for each in (*figures[at], reference)]
    return Headline(metric, " ".join([f"{sentence}.", *caveats]), len(rows), labels, *numbers)


def _standard_before(windows: Windows, row: float) -> Baseline:
    """The reference, or as much of the first stretch as is not being judged."""
    if windows.history.baseline.has_labels:
        return windows.standard
    first = windows.standard.rows
    return Baseline(first.where(first.row < row))


def _caveats(windows: Windows, recent: Rows) -> list[str]:
    rows, caveats = recent.predicted(), []
    if windows.fair_age:
        caveats.append("Some labels come sooner than others, so the newest do not count yet.")
    if len(windows.fair(recent).labelled()):
        return caveats
    has_labels = len(windows.latest_labels(1))
    source = "at the latest labels" if has_labels else "in the reference"
    if has_labels or windows.is_calibrated(rows):
        assumed = f"a given output is right as often as {source}"
        assumed = assumed if windows.task.classes else f"errors are of the same size as {source}"
    else:
        assumed = "the scores are true probabilities"
    caveats.append(f"With no labels for them, that assumes that {assumed}.")
    if windows.history.baseline.trust(rows) < 1:
        caveats.append("The inputs are too far from the reference to tell: label a few rows.")
    return caveats


def _column(values: list[Any]) -> pa.Array:
    """Of their own type if they have but one, and otherwise text."""
    kinds = {type(each) for each in values if each is not None}
    fits = kinds in ({float}, {bool}) or (
        kinds == {int} and all(abs(each or 0) < 2**63 for each in values)
    )
    return pa.array(values) if fits else pa.array(map(as_text, values), pa.string())
