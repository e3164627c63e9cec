"""When a model's own output shows that it has likely got worse, and what labels then say."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from windshift.auto.reviews.concerns import CLEAR, RELATIVE_RISE, ROWS, Review
from windshift.events import Finding
from windshift.metrics.evidence import Sample, expected_losses
from windshift.metrics.windows import RECENT
from windshift.status import SMALLEST_RISE, Status

_TOPIC = "expected fall"
_MOST_INFLATION = 4.0  # swings within the reference may double the bar, but not hide a fall


def is_falling(memory: dict[str, Any]) -> bool:
    return bool(memory["expected"]) and memory["expected"]["until"] is None


def review_expectation(review: Review) -> list[Finding]:
    windows, is_open = review.windows, is_falling(review.memory)
    rows, baseline = windows.recent.predicted(), windows.history.baseline
    if not len(rows) or not windows.is_calibrated(rows):
        return _end(review, "The model has been replaced", math.nan) if is_open else []
    usual = baseline.expected(windows.task)
    losses = expected_losses(baseline.fitted(windows.task), rows)
    expected = float(losses.sum()) / len(losses)
    notable = min(SMALLEST_RISE, usual.mean) if windows.task.classes else RELATIVE_RISE * usual.mean
    if is_open and expected < usual.mean + notable / 2:
        return _end(review, "The predictions are like the reference's again", expected)
    if is_open and not review.memory["expected"]["incident"] and review.level() != "degraded":
        review.memory["expected"]["until"] = review.row  # newer rows may start another incident
        return []
    if is_open:
        return _weigh_labels(review, expected, notable)
    if expected < usual.mean + notable:
        return []
    usual = usual._replace(inflation=min(usual.inflation, _MOST_INFLATION))
    if Sample.of(losses).rise_from(usual) < review.threshold(ROWS):
        return []
    if review.level() == "degraded" or windows.recent_loss() < usual.mean + notable:
        return []  # labels have spoken already
    start = int(np.argmin(np.cumsum(np.append(0, losses[:-1] - (usual.mean + expected) / 2))))
    onset, after = int(rows.row[start]), float(losses[start:].mean())
    summary = (
        f"The {review.measure} is expected to have risen from {review.shown(usual.mean)} to "
        f"{review.shown(after)} since about row {onset:,}, judging by the model's own output; "
        "labels have yet to confirm it."
    )
    concern = Status("unknown", summary, onset, None, review.measure, after, usual.mean)
    found = review.hold(_TOPIC, concern, "estimate")
    review.memory["expected"] = {"since": onset, "until": None, "incident": found[0].incident}
    return found


def as_confirmation(review: Review, finding: Finding, incident: str) -> Finding:
    """A method's finding of harm continues the incident of a fall that was expected there."""
    fall = review.memory["expected"]
    if not (fall and fall["since"] - RECENT <= finding.onset <= (fall["until"] or math.inf)):
        return finding
    if fall["incident"]:
        review.join(incident, fall["incident"])
        fall["incident"] = None  # it is the method's from now on
    if review.drop(_TOPIC):
        return replace(finding, summary=f"{finding.summary} That confirms the estimate.")
    return finding


def _weigh_labels(review: Review, expected: float, notable: float) -> list[Finding]:
    windows, since = review.windows, review.memory["expected"]["since"]
    if not review.concern(_TOPIC):
        return []
    rows = windows.latest_labels(RECENT)
    seen = Sample.of(windows.task.losses(rows.where(rows.row >= since)))
    usual = Sample.of(windows.task.losses(windows.history.baseline.labelled))
    basis = (
        f"the {review.measure} is {review.shown(seen.mean)} on {seen.size:,} labels since row "
        f"{since:,}, against a reference of {review.shown(usual.mean)}."
    )
    is_unexpected = seen.rise_from(usual._replace(mean=expected)) <= -CLEAR
    if is_unexpected and seen.mean < usual.mean + notable / 2:
        summary = f"Labels do not bear out the expected fall: {basis}"
        return review.close(_TOPIC, summary, since, seen.mean)
    if seen.mean >= usual.mean + notable and seen.rise_from(usual) >= CLEAR:
        figures = review.measure, seen.mean, usual.mean, seen.size
        summary = f"Labels confirm the expected fall: {basis}"
        return review.hold(_TOPIC, Status("degraded", summary, since, None, *figures))
    return []


def _end(review: Review, reason: str, expected: float) -> list[Finding]:
    fall = review.memory["expected"]
    fall["until"] = review.row
    if not review.concern(_TOPIC):
        return []
    onset = max(review.row - RECENT + 1, fall["since"])
    return review.close(_TOPIC, f"{reason}, so a fall is no longer expected.", onset, expected)
