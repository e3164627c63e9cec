"""The status that the errors give: a sustained figure against its reference."""

import numpy as np

from windshift.auto import outcomes
from windshift.auto.evidence import rate_of
from windshift.auto.history import SUSTAINED, History
from windshift.auto.incidents import CLEAR, LIKELY, NOTABLE
from windshift.auto.late_labels import LateLabels
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import (
    FEW_LABELS,
    FIRST_CLASS,
    OPENING,
    OVERALL,
    RANKING,
    WARM_UP,
    Performance,
)
from windshift.core.arrays import Floats
from windshift.events import Level
from windshift.method import StreamView
from windshift.status import Status


def plain_status(stream: StreamView) -> Status:
    performance, history = stream.watcher.performance, History.of(stream)
    scalars, is_open = performance.scalars[0], history.incident is not None
    if not is_open and not scalars.live_labels:
        return Status("unknown", "No prediction has had a label, so errors were not watched.")
    late, signal = LateLabels(stream), history.lead if is_open else OVERALL
    taken = None if is_open else late.first_stretch()
    usual_hits, usual_labels = (performance.reference if taken is None else taken)[signal]
    kept = late.fair(signal, history.last_change if is_open or scalars.deployed else 0)
    hits = outcomes.seen_by(kept, signal)[1][-SUSTAINED:]
    labels = len(hits) if late.age(signal) else scalars.live_labels
    if not is_open and min(labels, usual_labels) < FEW_LABELS:
        summary = "There are too few labels yet to tell how the model is doing"
        why = ": some come sooner than others, so the newest do not count yet"
        return Status("unknown", f"{summary}{why if late.age(signal) else ''}.")
    usual = history.target if is_open else rate_of(usual_hits, usual_labels)
    rate = hits.mean() if len(hits) else history.worst if is_open else usual
    measure, record = outcomes.measure_of(signal, stream), stream.error_record()
    current = f"{measure.of(rate):.1%}"
    standard = "a reference of" if usual_labels > WARM_UP else "an expected"  # as for a new class
    against = f"against {standard} {measure.of(usual):.1%}"
    doubt = _doubt(stream, late, hits, usual, is_open) if signal == OVERALL and len(hits) else ""
    if record.stopped:
        summary = f"No label has come for the last {record.silence:,} rows; before that, "
        summary += f"the {measure.name} was {current}, {against}."
    else:
        basis = f"the last {len(hits):,} labels" if len(hits) else "the first labels to come"
        summary = f"{measure.subject} is {current} on {basis}, {against}"
        summary += f": {doubt}." if doubt else "."
    level: Level = "degraded" if is_open else "unknown" if doubt or record.stopped else "ok"
    return Status(
        level,
        summary,
        since=history.since if level != "unknown" else None,
        incident=str(history.incident) if is_open else None,
        measure=measure.name,
        current=measure.of(rate),
        reference=measure.of(usual),
        labels=len(hits),
    )


def _doubt(
    stream: StreamView, late: LateLabels, errors: Floats, usual: float, is_open: bool
) -> str:
    """Why the latest errors do not show that the model is well."""
    performance, rate = stream.watcher.performance, errors.mean()
    if not performance.scalars[0].has_reference:
        if standard_errors(rate, performance.guessing_errors(), len(errors)) > -LIKELY:
            return "that is no better than guessing"
        if not (stream.kind.regression or _tells_classes_apart(performance)):
            return "it tells the classes apart no better than guessing"
    is_rising = performance.bank.is_suspicious(OPENING) and rate > usual + NOTABLE
    if standard_errors(rate, usual, len(errors)) > CLEAR and rate > usual + min(NOTABLE, usual):
        is_rising = is_rising or late.may_mislead(OVERALL)  # then its evidence was set aside
    return "too few labels yet to tell a rise from chance" if is_rising and not is_open else ""


def _tells_classes_apart(performance: Performance) -> bool:
    """Where one class is common, a guess is seldom wrong; but its recalls add up to 1."""
    counts = performance.bank.signals["counts"]
    caught, missed = counts[FIRST_CLASS::2, :2].T
    seen = caught + missed >= WARM_UP
    labels = (caught + missed)[seen]
    recalls, (ranked, misranked) = caught[seen] / labels, counts[RANKING, :2]
    error = np.sqrt(np.sum(recalls * (1 - recalls) / labels))
    if ranked - misranked > CLEAR * np.sqrt(ranked + misranked):
        return True  # by its scores, whatever its threshold
    is_untold = len(labels) < 2 or caught[~seen].any()
    return bool(is_untold or recalls.sum() - 1 > LIKELY * error)
