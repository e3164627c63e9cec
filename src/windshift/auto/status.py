"""The status that the errors give: a sustained figure against its reference."""

from typing import Literal

from windshift.auto import outcomes
from windshift.auto.history import SUSTAINED, History
from windshift.auto.incidents import NOTABLE
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import (
    COUNT,
    FEW_LABELS,
    OPENING,
    OVERALL,
)
from windshift.auto.wording import capitalised
from windshift.method import StreamView
from windshift.status import Status


def plain_status(stream: StreamView) -> Status:
    performance, history = stream.watcher.performance, History.of(stream)
    s, is_open = performance.scalars[0], history.incident is not None
    signal = history.lead if is_open else OVERALL
    kept = outcomes.kept(performance, history.last_change if is_open or s.deployed else 0)
    hits = outcomes.seen_by(kept, signal)[1][-SUSTAINED:]
    if not is_open and not s.live_labels:
        return Status("unknown", "No prediction has had a label, so errors were not watched.")
    if not is_open and min(s.live_labels, performance.reference[OVERALL, COUNT]) < FEW_LABELS:
        return Status("unknown", "There are too few labels yet to tell how the model is doing.")
    measure = outcomes.measure_of(signal, stream)
    usual = history.target if is_open else performance.usual(OVERALL)
    rate = hits.mean() if len(hits) else history.worst if is_open else usual
    shown = [f"{measure.of(each):.1%}" for each in (rate, usual)]
    summary = capitalised("the " * measure.is_error + measure.name)
    summary += f" is {shown[0]} on the last {len(hits):,} labels, against a reference of {shown[1]}"
    level: Literal["ok", "degraded", "unknown"] = "degraded" if is_open else "ok"
    record = stream.error_record()
    guessing = 1 - 1 / max(int(s.classes), 2)
    if record.stopped:
        level = level if is_open else "unknown"
        summary = f"No label has come for the last {record.silence:,} rows; before that, "
        summary += f"the {measure.name} was {shown[0]}, against a reference of {shown[1]}"
    elif (
        not s.has_reference
        and signal == OVERALL
        and standard_errors(rate, guessing, len(hits)) > -2
    ):
        level = level if is_open else "unknown"
        summary += ": that is no better than guessing"
    elif not is_open and performance.bank.is_suspicious(OPENING) and rate > usual + NOTABLE:
        level, summary = "unknown", f"{summary}: too few labels yet to tell a rise from chance"
    return Status(
        level,
        summary + ".",
        since=history.since if level != "unknown" else None,
        incident=str(history.incident) if is_open else None,
        measure=measure.name,
        current=measure.of(rate),
        reference=measure.of(usual),
        labels=len(hits),
    )
