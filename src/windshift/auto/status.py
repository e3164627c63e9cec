"""The status that the errors give: a sustained figure against its reference."""

from typing import Literal

from windshift.auto import outcomes
from windshift.auto.evidence import rate_of
from windshift.auto.history import SUSTAINED, History
from windshift.auto.incidents import CLEAR, LIKELY, NOTABLE
from windshift.auto.late_labels import LateLabels
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import COUNT, FEW_LABELS, OPENING, OVERALL
from windshift.method import StreamView
from windshift.status import Status


def plain_status(stream: StreamView) -> Status:
    performance, history = stream.watcher.performance, History.of(stream)
    scalars, is_open = performance.scalars[0], history.incident is not None
    late, signal = LateLabels(stream), history.lead if is_open else OVERALL
    reference = performance.reference
    if not is_open and (taken := late.first_stretch()) is not None:
        reference = taken
    if not is_open and not scalars.live_labels:
        return Status("unknown", "No prediction has had a label, so errors were not watched.")
    kept = late.fair(signal, history.last_change if is_open or scalars.deployed else 0)
    hits = outcomes.seen_by(kept, signal)[1][-SUSTAINED:]
    labels = min(len(hits) if late.age(signal) else scalars.live_labels, reference[OVERALL, COUNT])
    if not is_open and labels < FEW_LABELS:
        summary = "There are too few labels yet to tell how the model is doing"
        why = ": some come sooner than others, so the newest do not count yet"
        return Status("unknown", f"{summary}{why if late.age(signal) else ''}.")
    usual = history.target if is_open else rate_of(*reference[OVERALL])
    rate = hits.mean() if len(hits) else history.worst if is_open else usual
    measure, record = outcomes.measure_of(signal, stream), stream.error_record()
    current, good = (f"{measure.of(each):.1%}" for each in (rate, usual))
    basis = f"on the last {len(hits):,} labels" if len(hits) else "on the first labels to come"
    summary = f"{measure.subject} is {current} {basis}, "
    summary += f"against a reference of {good}"
    beats_guessing = standard_errors(rate, performance.guessing_errors(), len(hits)) <= -LIKELY
    is_in_doubt = True
    is_rising = performance.bank.is_suspicious(OPENING) and rate > usual + NOTABLE
    if standard_errors(rate, usual, len(hits)) > CLEAR and rate > usual + min(NOTABLE, usual):
        is_rising = is_rising or late.may_mislead(signal)  # then its evidence was set aside
    if record.stopped:
        summary = f"No label has come for the last {record.silence:,} rows; before that, "
        summary += f"the {measure.name} was {current}, against a reference of {good}"
    elif signal == OVERALL and len(hits) and not (scalars.has_reference or beats_guessing):
        summary += ": that is no better than guessing"
    elif not is_open and is_rising:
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
