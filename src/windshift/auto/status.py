"""The status that the errors give: a sustained figure against its reference."""

from typing import Literal

from windshift.auto import outcomes
from windshift.auto.history import SUSTAINED, History
from windshift.auto.incidents import LIKELY, NOTABLE
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import COUNT, FEW_LABELS, OPENING, OVERALL
from windshift.method import StreamView
from windshift.status import Status


def plain_status(stream: StreamView) -> Status:
    performance, history = stream.watcher.performance, History.of(stream)
    scalars, is_open = performance.scalars[0], history.incident is not None
    labels = min(scalars.live_labels, performance.reference[OVERALL, COUNT])
    if not is_open and not scalars.live_labels:
        return Status("unknown", "No prediction has had a label, so errors were not watched.")
    if not is_open and labels < FEW_LABELS:
        return Status("unknown", "There are too few labels yet to tell how the model is doing.")
    signal = history.lead if is_open else OVERALL
    kept = outcomes.kept(performance, history.last_change if is_open or scalars.deployed else 0)
    hits = outcomes.seen_by(kept, signal)[1][-SUSTAINED:]
    usual = history.target if is_open else performance.usual(OVERALL)
    rate = hits.mean() if len(hits) else history.worst if is_open else usual
    measure, record = outcomes.measure_of(signal, stream), stream.error_record()
    current, reference = (f"{measure.of(each):.1%}" for each in (rate, usual))
    summary = f"{measure.subject} is {current} on the last {len(hits):,} labels, "
    summary += f"against a reference of {reference}"
    beats_guessing = standard_errors(rate, performance.guessing_errors(), len(hits)) <= -LIKELY
    is_in_doubt = True
    if record.stopped:
        summary = f"No label has come for the last {record.silence:,} rows; before that, "
        summary += f"the {measure.name} was {current}, against a reference of {reference}"
    elif signal == OVERALL and not (scalars.has_reference or beats_guessing):
        summary += ": that is no better than guessing"
    elif not is_open and performance.bank.is_suspicious(OPENING) and rate > usual + NOTABLE:
        summary += ": too few labels yet to tell a rise from chance"
    else:
        is_in_doubt = False
    level: Literal["ok", "degraded", "unknown"] = "unknown" if is_in_doubt else "ok"
    level = "degraded" if is_open else level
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
