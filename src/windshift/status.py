"""How a model is doing now against how it should."""

import math
from dataclasses import dataclass

import numpy as np

from windshift.events import Level, Segment

FEWEST_LABELS = 30  # on each side of a comparison
SMALLEST_RISE = 0.05  # in the error rate, or a doubling where that is less
CLEAR = 3.0  # standard errors
SHORT_SPAN = 100  # labels: a sudden rise shows in these before it moves the longer mean


@dataclass(frozen=True)
class Status:
    status: Level
    summary: str  # one sentence: how the model is doing against how it should, or why unknown
    since: int | None = None  # the row from which it has had this status, or the incident's onset
    incident: str | None = None
    measure: str | None = None  # such as "error rate"
    current: float | None = None  # sustained
    reference: float | None = None
    labels: int = 0  # behind `current`
    segment: Segment | None = None  # where an open incident's added errors are,
    segment_rows: float | None = None  # with its share of the rows,
    segment_errors: float | None = None  # and of those errors

    def __post_init__(self) -> None:
        for name, kind in {
            "since": int,
            "current": float,
            "reference": float,
            "labels": int,
        }.items():
            figure = getattr(self, name)  # JSON has no NaN, and no NumPy numbers
            known = figure is not None and math.isfinite(figure)
            object.__setattr__(self, name, kind(figure) if known else None)


@dataclass(frozen=True)
class ErrorRecord:
    """One key's errors, from which any method can tell a status."""

    rows: np.ndarray  # of the latest scored labels, in the order in which those came,
    wrong: np.ndarray  # and whether each was an error
    reference_labels: int
    reference_errors: int
    chance: float | None  # the error rate of guessing, where no reference vouches for the model
    silence: int  # rows since the last scored label,
    stopped: bool  # and whether that is far more than usual
    drift_onset: int | None  # of a concept drift that no recovery has followed
    incident: int | None  # the latest one's number


def status_of(record: ErrorRecord) -> Status:
    """Compare the latest errors with the reference's, over a long span, a short one and a drift."""
    if not len(record.rows):
        return Status("unknown", "No prediction has had a label, so errors were not watched.")
    if min(len(record.rows), record.reference_labels) < FEWEST_LABELS:
        return Status("unknown", "There are too few labels yet to tell how the model is doing.")
    usual, rate = record.reference_errors / record.reference_labels, record.wrong.mean()
    spans = [np.arange(len(record.rows)), np.arange(len(record.rows))[-SHORT_SPAN:]]
    if record.drift_onset is not None and (drifted := record.rows >= record.drift_onset).any():
        spans.insert(0, np.flatnonzero(drifted))
    risen = [span for span in spans if _has_risen(record.wrong[span].mean(), usual)]
    for span in risen:
        if _standard_errors(record.wrong[span], record) >= CLEAR:
            return _compared("degraded", record, span, "")
    whole = np.arange(len(record.rows))
    if record.chance is not None and rate >= record.chance:
        return _compared("degraded", record, whole, ": no better than guessing")
    if record.stopped:
        return Status("unknown", f"No label has come for the last {record.silence:,} rows.")
    for span in risen:
        if span is not spans[-1] and (len(span) < SHORT_SPAN or span is spans[-2]):
            return _compared("unknown", record, span, ": too few to tell a rise from chance")
    return _compared("ok", record, whole, "")


def _has_risen(rate: float, usual: float) -> bool:
    return rate > usual and rate - usual >= min(SMALLEST_RISE, usual)


def _standard_errors(wrong: np.ndarray, record: ErrorRecord) -> float:
    """Of the difference in rates, on the arcsine scale, where they do not depend on the rate."""
    usual = record.reference_errors / record.reference_labels
    rise = math.asin(math.sqrt(wrong.mean())) - math.asin(math.sqrt(usual))
    return 2 * rise / math.sqrt(1 / len(wrong) + 1 / record.reference_labels)


def _compared(level: Level, record: ErrorRecord, span: np.ndarray, remark: str) -> Status:
    rate, usual = record.wrong[span].mean(), record.reference_errors / record.reference_labels
    in_incident = level == "degraded" and record.drift_onset is not None
    since = record.drift_onset if in_incident else record.rows[span].min()
    return Status(
        level,
        f"The error rate is {rate:.1%} on the last {len(span):,} labels, "
        f"against a reference of {usual:.1%}{remark}.",
        since=0 if level == "ok" and record.incident is None else since,
        incident=str(record.incident) if in_incident else None,
        measure="error rate",
        current=rate,
        reference=usual,
        labels=len(span),
    )
