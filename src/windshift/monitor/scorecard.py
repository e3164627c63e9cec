"""One key's metrics: empties the loop's journal into their history, and has them reviewed."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from windshift.auto.reviews import concerns, expected_falls, model_versions, requirements
from windshift.events import Finding
from windshift.metrics.catalog import Requirement
from windshift.metrics.history import CLOSING_ROWS, REFERENCE_ROWS
from windshift.metrics.rows import Task
from windshift.metrics.windows import Windows
from windshift.monitor.journal import NEVER
from windshift.monitor.stream_spec import HISTORY
from windshift.streams.classes import canonical, positive_of

if TYPE_CHECKING:
    from windshift.monitor.stream import Stream


class Scorecard:
    def __init__(self, stream: "Stream") -> None:
        self.stream, self.history = stream, stream.metrics_history

    @property
    def memory(self) -> dict[str, Any]:
        """Saved with the stream's. It appears at the first review."""
        if "reviews" not in self.stream.memory:
            own = {"labels": 0, "close_at": CLOSING_ROWS, "fair_age": 0, "fair_until": 0}
            self.stream.memory["reviews"] = concerns.new_memory() | own
        return self.stream.memory["reviews"]

    def flush(self) -> None:
        """It changes no result, so it may be done at any time."""
        if not self.stream.packed:
            self.history.add(*self.stream.journal.taken())

    def attend(self) -> list[Finding]:
        """Do what the journal stopped the loop for."""
        stream, counts, history = self.stream, self.stream.journal.counts, self.history
        self.flush()
        if len(history.open) > 2 * REFERENCE_ROWS and stream.now.in_reference:
            history.keep_reference()
        rows, labels, found = stream.rows, counts["labels"].item(), []
        by_rows = rows >= counts["review_rows"].item()
        if not (by_rows or labels >= counts["review_labels"].item()):
            return []
        memory = self.memory
        if len(history.open):
            found = self._review(by_rows, range(memory["labels"], labels))
            if rows >= memory["close_at"]:
                self._close()
        if by_rows:
            is_idle = not (self._expects or stream.spec.roles.version)
            counts["review_rows"] = max(rows + concerns.ROWS, memory["close_at"] * is_idle)
        if stream.spec.reviews_labels or memory["concerns"]:
            # A look at many open rows costs more.
            counts["review_labels"] = labels + max(concerns.LABELS, len(history.open) // 4000)
        else:
            counts["review_labels"] = NEVER
        memory["labels"] = labels
        return found

    def begin_reference(self) -> None:
        counts = self.stream.journal.counts[0]
        counts.review_rows = counts.review_labels = NEVER

    def end_reference(self) -> None:
        self.flush()
        self.history.end_reference()
        self.stream.baseline, counts = self.history.baseline, self.stream.journal.counts[0]
        counts.labels, (counts.review_rows, counts.review_labels) = 0, self.stream.spec.first_review

    def windows(self) -> Windows:
        self.flush()
        return self._windows()

    def _windows(self) -> Windows:
        spec, versions = self.stream.spec, self.stream.memory.get("reviews", {}).get("versions")
        first = versions[0]["number"] if versions else math.nan
        budget = spec.settings.label_budget or 1.0
        return Windows(self.history, self._task(), *spec.window, spec.deployed, first, budget)

    def reconfigure(self, dropped: set[str]) -> None:
        """Take up new requirements, and forget the dropped ones."""
        counts = self.stream.journal.counts[0]
        counts.review_labels = counts.labels + self.stream.spec.first_review[1]
        for requirement in dropped:
            self.memory["concerns"].pop(requirement, None)

    def headline_metric(self, windows: Windows) -> str:
        return next(iter(self.stream.spec.settings.metric), None) or windows.headline

    def amended(self, finding: Finding, incident: str) -> tuple[Finding, str]:
        """A finding and its incident, with what the reviews know of them."""
        if not (self.stream.spec.roles.version or "reviews" in self.stream.memory):
            return finding, incident
        memory, is_harm = self.memory, finding.kind == "concept" and finding.direction == "worse"
        is_known = self.stream.spec.roles.version or memory["expected"]
        if is_harm and is_known and not isinstance(finding.incident, str):
            review = self._look(self.windows())
            finding = expected_falls.as_confirmation(review, finding, incident)
            finding = model_versions.with_version(review, finding, incident)
        if memory["concerns"] and finding.status != "degraded":
            finding = replace(finding, status=None)  # so that the whole status is asked for
        return finding, memory["joined"].get(incident, incident)

    def version_note(self, windows: Windows) -> str | None:
        if "reviews" not in self.stream.memory:
            return None
        return model_versions.version_note(self._look(windows))

    @property
    def _expects(self) -> bool:
        return self.stream.deployed and self.history.baseline.has_labels

    def _review(self, by_rows: bool, labels: range) -> list[Finding]:
        spec, found = self.stream.spec, []
        expects = expected_falls.is_falling(self.memory)
        if by_rows and self._expects and not expects:
            latest = self.history.open.label[-concerns.LABELS :]
            expects = 2 * int(np.count_nonzero(np.isnan(latest))) > len(latest)
        if not (expects or spec.reviews_labels):
            return []
        windows = self._windows()
        windows.remembered, review = partial(self._fair_age, labels.stop), self._look(windows)
        for requirement in map(Requirement.parsed, spec.settings.require):
            found += requirements.review_requirement(review, requirement, labels)
        found += model_versions.review_versions(review) if spec.roles.version else []
        return found + (expected_falls.review_expectation(review) if expects else [])

    def _fair_age(self, labels: int, measure: Callable[[], float]) -> float:
        """It takes a pass over all open rows, so it serves for an eighth more labels."""
        memory = self.memory
        if labels >= memory["fair_until"]:
            memory["fair_age"] = min(measure(), NEVER)
            memory["fair_until"] = labels + 1 + min(labels, len(self.history.open)) // 8
        return memory["fair_age"]

    def _look(self, windows: Windows) -> concerns.Review:
        stream, spec = self.stream, self.stream.spec
        watched = 1 + len(spec.settings.require) + spec.roles.version
        return concerns.Review(
            self.memory,
            windows,
            lambda: spec.method.status(stream).status,
            stream.class_name,
            spec.versions.names,
            spec.settings.false_alarm_every * watched,
        )

    def _close(self) -> None:
        stream = self.stream
        reachable = stream.bookkeeping.pending.in_order()["row"]
        kept = requirements.SPANS[-1] if stream.spec.settings.require else HISTORY
        self._windows().close(reachable, kept)
        self.memory["close_at"] = stream.rows + max(CLOSING_ROWS, len(self.history.open) // 4)

    def _task(self) -> Task:
        stream, spec = self.stream, self.stream.spec
        if spec.targets.is_regression:
            return Task(0)
        count = stream.layout.seen["classes"].item()
        numbers = stream.bookkeeping.codebook.classes[:count].tolist()
        if spec.classes.sided and count <= 2 and len(spec.roles.class_scores) <= 2:
            return Task(2, numbers.index(1) if 1 in numbers else min(count, 1))
        values = [spec.classes.values[number] for number in numbers]
        return _task_of(spec.roles.class_scores, spec.settings.positive, *values)


@lru_cache(typed=True)
def _task_of(score_names: tuple[str, ...], chosen: Any, *values: Any) -> Task:
    """Of a key whose classes are `values`, where the user has `chosen` the positive one or none."""
    columns = _columns(list(values), score_names)
    if (classes := max(len(values), len(columns), 2)) > 2:
        return Task(classes, columns=columns)
    positive, is_named = positive_of(list(values), chosen)
    return Task(2, positive, columns, is_named=is_named)


def _columns(classes: list[Any], names: tuple[str, ...]) -> tuple[int, ...]:
    """By class, its column of the scores: by name, or else in sorted order, as scikit-learn's."""
    places = {canonical(name): place for place, name in enumerate(names)}
    if all(canonical(each) in places for each in classes):
        known = [places[canonical(each)] for each in classes]
        return (*known, *sorted(set(range(len(names))) - set(known)))
    if len(classes) != len(names):
        return ()
    ordered = sorted(classes, key=lambda each: (isinstance(each, str), each))
    return tuple(map(ordered.index, classes))
