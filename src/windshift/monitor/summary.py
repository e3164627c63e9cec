"""Gathers a router's overview."""

import dataclasses
import heapq
import math
from typing import Any

import numpy as np

from windshift.monitor import timeline
from windshift.monitor.column_checks import remarks
from windshift.monitor.comparison import Comparison
from windshift.monitor.growth import LABEL_QUEUE, PENDING
from windshift.monitor.label_queue import ASSUMED
from windshift.monitor.metric_table import headline_of
from windshift.monitor.pending import CLOSED
from windshift.monitor.reference import Reference
from windshift.monitor.retraining import advice_on
from windshift.monitor.router import Router
from windshift.monitor.stream import Stream
from windshift.monitor.stream_memory import for_reading
from windshift.overview import HEADLINE_KEYS, KeyOverview, Overview, Totals, counted
from windshift.streams.classes import canonical


def overview_of(router: Router, reference: Reference | None, **tables: Any) -> Overview:
    spec = router.spec
    keys = [_key_overview(stream) for stream in for_reading(router.started)]
    settings = {
        name: value
        for name, value in dataclasses.asdict(spec.settings).items()
        if name in _relevant_settings(router) and value not in (None, [], {})
    }
    if spec.learner and not spec.method.learner:
        settings.setdefault("learner", "mixture")
    settings |= {"task": "regression"} if spec.targets.is_regression else {}
    notes = (
        _with_headlines(router.started, keys, reference)
        + _label_notes(router, keys)
        + _column_notes(router)
        + _time_notes(router)
    )
    if pooled := router.pooled and sum(s.now.pooled_reference for s in for_reading(router.started)):
        notes.append(f"The pooled reference served for {counted(pooled, 'key')} with too few rows.")
    return Overview(
        settings, spec.roles.key, keys, list(router.events), _late(router), notes, **tables
    )


def statuses(streams: list[Stream]) -> dict[Any, dict[str, Any]]:
    found = {}
    for stream in for_reading(streams):
        status = stream.status()
        since_time = None if status.since is None else stream.time_of(status.since)
        placed = {"since_time": since_time, "rows": stream.rows}
        found[stream.key] = {"key": stream.key} | vars(status) | placed
    return found


def totals(streams: list[Stream]) -> Totals:
    counts = np.zeros(len(dataclasses.fields(Totals)), int)
    kinds = ["concept_events", "input_events", "recoveries", "estimate_events"]
    for stream in for_reading(streams):
        labels, counters = stream.bookkeeping.timeline.counts.sum(0), stream.bookkeeping.counters
        counts[0] += stream.rows
        counts[1:4] += labels[[timeline.LABELS, timeline.SCORED, timeline.ERRORS]]
        counts[4:] += [counters[kind][0] for kind in kinds]
    return Totals(*counts.tolist())


def _relevant_settings(router: Router) -> set[str]:
    spec = router.spec
    conditional = {
        "false_alarm_every": spec.settings.method == "auto",
        "threshold": spec.classes.sided,
        "keep_labels": spec.settings.keep_labels < 1,
        "max_pending": router.id_index.counters.received,
        "challenger": False,
        "max_memory": False,
    }
    return {name for name in vars(spec.settings) if conditional.get(name, True)}


def _key_overview(stream: Stream) -> KeyOverview:
    counters, bin_rows = stream.counters, 1 << int(stream.bookkeeping.timeline.doublings[0])
    bins, kept = math.ceil(stream.rows / bin_rows), stream.bookkeeping.timeline
    counts = kept.counts[:bins].T.copy()
    return KeyOverview(
        key=stream.key,
        rows=stream.rows,
        bin_rows=bin_rows,
        labels=counts[timeline.LABELS],
        scored=counts[timeline.SCORED],
        errors=counts[timeline.ERRORS],
        compared=counts[timeline.COMPARED],
        disagreed=counts[timeline.DISAGREED],
        concept_events=int(counters.concept_events),
        input_events=int(counters.input_events),
        recoveries=int(counters.recoveries),
        advice=advice_on(stream) if stream.spec.advises and counts[timeline.SCORED].any() else None,
        estimate_events=int(counters.estimate_events),
        absolute_errors=kept.absolute_errors[:bins].copy() if len(kept.absolute_errors) else None,
        status=stream.status(),
        time_of=stream.time_of,
        reference_rows=int(counters.reference_rows),
        has_reference_errors=bool(stream.bookkeeping.recent_errors.has_reference()),
    )


def _with_headlines(
    streams: list[Stream], keys: list[KeyOverview], reference: Reference | None
) -> list[str]:
    """Give the worst keys theirs, and return the notes on their model versions."""
    notes = []
    for at in heapq.nlargest(HEADLINE_KEYS, range(len(keys)), key=lambda at: keys[at].severity):
        stream = streams[at]
        windows = stream.scorecard.windows()
        keys[at] = dataclasses.replace(keys[at], headline=headline_of(stream, windows))
        if keys[at].concept_events + keys[at].input_events + keys[at].estimate_events:
            keys[at] = dataclasses.replace(keys[at], why=Comparison(stream, reference).why())
        if note := stream.scorecard.version_note(windows):
            notes.append(note if stream.key is None else f"Key {stream.key}: {note}")
    return notes


def _late(router: Router) -> dict[str, int]:
    id_index = router.id_index.counters
    kept = b"".join(each.bookkeeping.counters.tobytes() for each in for_reading(router.streams))
    counters = np.frombuffer(kept, router.streams[0].bookkeeping.counters.dtype)
    queued = [queue.held() for each in router.streams if (queue := each.waiting(LABEL_QUEUE))]
    held = [rows.in_order()["label"] for each in router.streams if (rows := each.waiting(PENDING))]
    counts = {
        "received": id_index.received,
        "expired": counters["expired"].sum(),
        "duplicate": id_index.duplicate + counters["duplicate"].sum(),
        "unknown": id_index.unknown,
        "not_yet_due": sum(np.count_nonzero(heap["arrival"] != ASSUMED) for heap in queued),
        "assumed": counters["assumed"].sum(),
        "corrected": counters["corrected"].sum(),
        "rows_waiting": sum(np.count_nonzero((each > CLOSED) & (each < 0)) for each in held),
        "rows_expired": counters["dropped"].sum(),
    }
    return {name: int(count) for name, count in counts.items()} if any(counts.values()) else {}


def _label_notes(router: Router, keys: list[KeyOverview]) -> list[str]:
    spec, notes = router.spec, []
    scored, errors = (
        sum(getattr(key, name).sum() for key in keys) for name in ("scored", "errors")
    )
    if not any(key.labels.any() for key in keys):
        notes.append("No labels were used, so a change in the labels alone could not be seen.")
    elif spec.deployed and not scored:
        notes.append("No labelled row had a prediction, so the model's errors were not watched.")
    elif spec.deployed and not (spec.advises or spec.targets.is_regression):
        notes.append("Use --challenger to hear for each key whether retraining would help.")
    if scored == errors >= 20:
        spellings = ", ".join(map(repr, spec.classes.values[:8]))
        notes.append(f"No prediction ever matched its label: are both spelled alike ({spellings})?")
    ids = router.id_index.counters
    positive = spec.settings.positive
    if positive is not None and scored and canonical(positive) not in spec.classes.numbers:
        notes.append(f"The positive class, {positive!r}, never appeared: is it spelled rightly?")
    if repeated := int(ids.repeated + (ids.shared if ids.keyless else 0)):
        notes.append(f"{counted(repeated, 'row')} reused an id; a label goes to the newest row.")
    return notes


def _time_notes(router: Router) -> list[str]:
    spec = router.spec
    is_guessed = spec.roles.time == "number" and (spec.waits_by_clock or spec.window[1])
    return ["The times are not dates, so spans such as 1d took them for seconds."] * is_guessed


def _column_notes(router: Router) -> list[str]:
    notes: dict[tuple[int, str], str] = {}
    unwatched = router.spec.features.unwatched
    for stream in for_reading(router.started) if router.spec.features.names else []:
        for topic, remark in remarks(
            stream.bookkeeping.column_checks, stream.layout, stream.rows
        ).items():
            if stream.feature_name(topic[0]) in unwatched:
                continue
            where = "" if stream.key is None or topic[1] == "id" else f" of key {stream.key!r}"
            notes.setdefault(topic, f"Column {stream.feature_name(topic[0])!r}{where} {remark}.")
    return [*notes.values(), *router.spec.features.notes(), *router.spec.classes.notes()]
