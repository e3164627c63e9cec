"""When a new version of a model is worse than the one before it.

A version is remembered as its `number`, the row `since` which it has served, its predecessor's
number (`before`) and losses (`old`), the row `until` which it counts as in use, and whether it is
`settled`, and so no longer judged.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from windshift.auto.reviews.concerns import LABELS, RELATIVE_RISE, Review
from windshift.events import Finding
from windshift.metrics.evidence import Sample
from windshift.metrics.rows import Rows
from windshift.metrics.windows import RECENT
from windshift.status import Status

JUDGED_LABELS = 4000
_SERVING, _GAPS = 200, 15  # a version is withdrawn after so many rows without it, and usual gaps

Version = dict[str, Any]


def review_versions(review: Review) -> list[Finding]:
    newest = _newest(review)
    for other in review.memory["versions"]:
        if other is not newest and review.concern(_topic(other)):
            summary = (
                f"Model version {_name(review, other['number'])} is no longer the newest in use."
            )
            return review.close(_topic(other), summary, max(review.row - _SERVING, 0), math.nan)
    concern = newest and review.concern(_topic(newest))
    if not newest or (newest["settled"] and not concern):
        return []
    if not (compared := _compared(review, newest)):
        return []
    rise = Sample.rise_in_errors if review.windows.given.classes else Sample.rise_from
    measure = max(compared, key=lambda name: rise(*compared[name]))
    new, old = compared[measure]
    summary = _comparison(review, newest, measure, new, old)
    if concern and new.mean <= old.mean * (1 + RELATIVE_RISE / 2):
        newest["settled"] = True
        return review.close(_topic(newest), summary, review.row, new.mean)
    is_clear = rise(new, old) >= review.threshold(LABELS / len(compared))
    if concern or (is_clear and new.mean >= old.mean * (1 + RELATIVE_RISE)):
        figures = measure, new.mean, old.mean, new.size
        return review.hold(
            _topic(newest), Status("degraded", summary, newest["since"], None, *figures)
        )
    return []


def with_version(review: Review, finding: Finding, incident: str) -> Finding:
    """A method's finding of harm names the version that began about when it did."""
    newest = _newest(review)
    if not newest or abs(finding.onset - newest["since"]) > RECENT:
        return finding
    if not (summary := _overall(review, newest)):
        return finding
    newest["settled"] = True  # so that it is not told twice
    if (concern := review.concern(_topic(newest))) and concern.incident:
        review.join(incident, concern.incident)
    return replace(finding, summary=f"{finding.summary} {summary}")


def version_note(review: Review) -> str | None:
    known = review.memory["versions"]
    return _overall(review, dict(known[-1])) if len(known) > 1 else None


def _newest(review: Review) -> Version | None:
    """Of those in use, the one that came last, if another came before it."""
    known, windows = review.memory["versions"], review.windows
    rows = windows.recent if known else windows.history.baseline.rows.latest(1) + windows.recent
    rows = rows.where(~np.isnan(rows.version))
    for number in _numbers(rows):
        if any(number == each["number"] for each in known):
            continue
        first, since, before = (rows.version == number).argmax(), 0, None
        if known:
            since = int(rows.row[first])
            before = int(rows.version[first - 1]) if first else known[-1]["number"]
        known.append(
            {"number": number, "since": since, "before": before, "old": {}, "settled": False}
        )
    newest = next((each for each in known[::-1] if _is_serving(each, rows)), None)
    return newest if newest and newest["before"] is not None else None


def _is_serving(version: Version, rows: Rows) -> bool:
    """A canary's rows lie far apart, so it is withdrawn only after far more than its usual gap."""
    if len(own := rows.row.compress(rows.version == version["number"])):
        span = own[-1] - max(rows.row[0], version["since"]) + 1
        until = own[-1] + max(_SERVING, _GAPS * span / len(own))
        version["until"] = max(float(until), version.get("until", 0))
    return bool(len(rows) and rows.row[-1] < version.get("until", 0))


def _numbers(rows: Rows) -> list[int]:
    """Of their versions, in order of appearance."""
    versions = rows.version.astype(np.intp)
    changes = versions[1:].compress(versions[1:] != versions[:-1])
    return list(dict.fromkeys(versions[:1].tolist() + changes.tolist()))


def _compared(review: Review, version: Version) -> dict[str, tuple[Sample, Sample]]:
    """By measure, the version's losses and its predecessor's."""
    windows, overall = review.windows, review.measure
    parts = (
        windows.history.baseline.labelled.latest(JUDGED_LABELS),
        windows.latest_labels(JUDGED_LABELS),
    )
    new, old = (_samples(review, parts, version[each]) for each in ("number", "before"))
    # The predecessor's labels pass out of reach, so its fullest figures are kept.
    kept = {name: Sample(*each) for name, each in version["old"].items()}
    old = kept if kept and kept[overall].size > old[overall].size else old
    version["old"] = {name: list(each) for name, each in old.items()}
    version["settled"] |= new[overall].size >= JUDGED_LABELS
    if not (new[overall].size and old[overall].size):
        return {}
    return {name: (new[name], old[name]) for name in new if name in old}


def _samples(review: Review, parts: tuple[Rows, ...], number: int) -> dict[str, Sample]:
    task, parts = review.windows.given, tuple(rows.where(rows.version == number) for rows in parts)
    losses = np.concatenate([task.losses(rows) for rows in parts])
    samples = {review.measure: Sample.of(losses)}
    if task.classes == 2:
        labels = np.concatenate([rows.label for rows in parts])
        for code in range(2):
            if len(own := losses.compress(labels == code)):
                samples[f"error rate on {review.class_name(code)!r}"] = Sample.of(own)
    return samples


def _overall(review: Review, version: Version) -> str | None:
    samples = _compared(review, version).get(review.measure)
    return samples and _comparison(review, version, review.measure, *samples)


def _comparison(review: Review, version: Version, measure: str, new: Sample, old: Sample) -> str:
    return (
        f"Under model version {_name(review, version['number'])}, from row {version['since']:,}, "
        f"the {measure} is {review.shown(new.mean)} on {new.size:,} labels, against "
        f"{review.shown(old.mean)} under {_name(review, version['before'])}."
    )


def _name(review: Review, number: int) -> str:
    return repr(review.version_names[number])


def _topic(version: Version) -> str:
    return f"version {version['number']}"
