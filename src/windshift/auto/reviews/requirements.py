"""When a requirement such as recall>=0.8 is breached, and when it is met again."""

import math

from windshift.auto.reviews.concerns import CLEAR, Review
from windshift.events import Finding
from windshift.metrics.catalog import Requirement, shown
from windshift.metrics.evidence import breach
from windshift.status import Status

SPANS = (100, 400, 1600, 6400, 25_600)  # of the latest labels, over which it must hold
_LONG = SPANS[2]  # the metric over so many is taken as it is


def review_requirement(review: Review, requirement: Requirement, labels: range) -> list[Finding]:
    """`labels` are the counts since the last look. A span is judged once half of it is new."""
    topic, metric, cleared = str(requirement), requirement.metric, review.memory["cleared"]
    spans = [each for each in SPANS if 2 * labels.stop // each > 2 * labels.start // each]
    if not spans:
        return []
    concern = review.concern(topic)
    breached = concern if concern and concern.status == "degraded" else None
    rows = review.windows.latest_labels(spans[-1])
    rows = rows.where(rows.row >= (breached.since if breached else cleared.get(topic, 0)))
    for span in spans if len(rows) else []:
        latest = rows.latest(span)
        value, evidence = breach(review.windows.task_for(metric), latest, requirement)
        onset, is_long = int(latest.row[0]), len(latest) >= _LONG
        figure = "undefined" if math.isnan(value) else shown(metric, value)
        basis = f"{metric} is {figure} on the last {len(latest):,} labels."
        figures = metric, value, requirement.bound, len(latest)
        is_clear = abs(evidence) >= CLEAR or is_long
        if breached and is_clear and evidence < 0:
            cleared[topic] = onset
            return review.close(
                topic, f"The requirement {topic} is met again: {basis}", onset, value
            )
        if evidence >= review.threshold(span / 2 / len(SPANS)) or (
            breached and is_clear and evidence > 0
        ):
            summary = f"The requirement {topic} is breached: {basis}"
            return review.hold(topic, Status("degraded", summary, onset, None, *figures))
        if breached:
            continue
        if evidence >= CLEAR or (is_long and math.isnan(value)):
            summary = f"The requirement {topic} is in doubt: {basis}"
            review.doubt(topic, Status("unknown", summary, None, None, *figures))
        elif concern and len(latest) >= concern.labels:
            review.drop(topic)
    return []
