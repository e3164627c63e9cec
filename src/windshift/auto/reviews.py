"""The incidents that come from the metrics: requirements, expected falls and model versions.

They are looked into at fixed counts of rows and labels, under any method. Each open one is a
concern, which can make a key's status worse than its method's, and never better.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from windshift.events import Finding, Level
from windshift.metrics.catalog import Requirement, shown
from windshift.metrics.evidence import Sample, breach, expected_losses
from windshift.metrics.rows import Rows
from windshift.metrics.windows import RECENT, Windows
from windshift.status import SMALLEST_RISE, Status

RATE_SHARE = 0.1  # of the false alarms that are allowed
ROWS, LABELS = 500, 50  # between looks
SPANS = (100, 400, 1600, 6400, 25_600)  # of the latest labels, over which a requirement must hold
CLEAR = 4.5  # nats, or three standard errors: enough where no false alarm can come of it
VERSION_LABELS = 4000  # over which a version is judged
_SERVING = 200  # rows, in none of which a version that has been withdrawn appears
_RELATIVE_RISE = 0.2  # in a loss: a smaller one is not worth an event
_EXPECTED, _VERSION = "expected fall", "model version"


def new_memory() -> dict[str, Any]:
    return {
        "count": 0,  # of incidents
        "concerns": {},  # by topic, a status as a dict
        "cleared": {},  # by requirement, the first row that may count against it again
        "expected": None,  # the latest expected fall
        "versions": [],  # in order of first appearance
        "joined": {},  # the method's latest incident that continues one of these
    }


def keep_requirements(memory: dict[str, Any], requirements: list[str]) -> None:
    for topic in memory["concerns"].keys() - {_EXPECTED, _VERSION, *requirements}:
        del memory["concerns"][topic]


def status(memory: dict[str, Any], own: Status) -> Status:
    """The key's, given its method's."""
    own = replace(own, incident=memory["joined"].get(own.incident, own.incident))
    concerns = [Status(**each) for each in memory["concerns"].values()]
    worst, *others = sorted(
        [*concerns, own], key=lambda each: ("degraded", "unknown", "ok").index(each.status)
    )
    told = [worst, *(each for each in others if each.status != "ok")]
    return replace(worst, summary=" ".join(each.summary for each in told))


@dataclass
class Reviews:
    memory: dict[str, Any]
    windows: Windows
    level: Callable[[], Level]  # the method's status
    class_name: Callable[[int], str]
    version_names: Sequence[str]
    rows_per_false_alarm: float  # for each thing that is watched

    @property
    def row(self) -> int:
        return int(self.windows.history.open.row[-1])

    @property
    def measure(self) -> str:
        return "error rate" if self.windows.given.classes else "mean absolute error"

    def requirement(self, requirement: Requirement, labels: range) -> list[Finding]:
        """`labels` are the counts since the last look. A span is judged once half of it is new."""
        topic, metric, memory = str(requirement), requirement.metric, self.memory
        spans = [each for each in SPANS if 2 * labels.stop // each > 2 * labels.start // each]
        is_breached = memory["concerns"].get(topic, {}).get("status") == "degraded"
        rows = self.windows.latest_labels(max(spans, default=0))
        since = (
            memory["concerns"][topic]["since"] if is_breached else memory["cleared"].get(topic, 0)
        )
        rows = rows.where(rows.row >= since)
        for span in spans if len(rows) else []:
            latest = rows.latest(span)
            value, evidence = breach(self.windows.task, latest, requirement)
            onset, figure = int(latest.row[0]), shown(metric, value)
            summary = f"{metric} is {figure} on the last {len(latest):,} labels."
            figures = metric, value, requirement.bound, len(latest)
            if is_breached and (evidence <= -CLEAR or (evidence < 0 and span >= SPANS[2])):
                memory["cleared"][topic] = onset
                return self._close(
                    topic, f"The requirement {topic} is met again: {summary}", onset, value
                )
            if evidence >= self._threshold(span / 2 / len(SPANS)) or (
                is_breached and evidence >= CLEAR
            ):
                summary = f"The requirement {topic} is breached: {summary}"
                return self._hold(topic, Status("degraded", summary, onset, None, *figures))
            if not is_breached and evidence >= CLEAR:
                summary = f"The requirement {topic} is in doubt: {summary}"
                memory["concerns"][topic] = vars(Status("unknown", summary, None, None, *figures))
            elif not is_breached and len(latest) >= memory["concerns"].get(topic, {}).get(
                "labels", math.inf
            ):
                del memory["concerns"][topic]
        return []

    def expected_fall(self) -> list[Finding]:
        windows, fall = self.windows, self.memory["expected"]
        rows, is_open = windows.recent.predicted(), bool(fall and fall["until"] is None)
        if not len(rows) or not windows.is_calibrated(rows):
            return self._end_fall("The model has been replaced", math.nan) if is_open else []
        baseline, task = windows.history.baseline, windows.task
        usual = baseline.expected(task)
        losses = expected_losses(baseline.fitted(task), rows)
        now, notable = Sample.of(losses), self._notable(usual.mean)
        if is_open:
            if now.mean < usual.mean + notable / 2:
                return self._end_fall("The predictions are like the reference's again", now.mean)
            return self._weigh_labels(fall, now.mean, notable)
        if now.mean < usual.mean + notable or now.rise_from(usual) < self._threshold(ROWS):
            return []
        corrected = windows.recent_loss()
        if corrected < usual.mean + notable or self.level() == "degraded":
            return []
        start = int(np.argmin(np.cumsum(np.append(0, losses[:-1] - (usual.mean + now.mean) / 2))))
        onset, after = int(rows.row[start]), float(losses[start:].mean())
        summary = f"The {self.measure} is expected to have risen from {self._shown(usual.mean)} to "
        summary += f"{self._shown(after)} since about row {onset:,}, judging by the model's own "
        summary += "output; labels have yet to confirm it."
        concern = Status("unknown", summary, onset, None, self.measure, after, usual.mean)
        found = self._hold(_EXPECTED, concern, "estimate")
        self.memory["expected"] = {"since": onset, "until": None, "incident": found[0].incident}
        return found

    def versions(self) -> list[Finding]:
        newest, concern = self._newest_version(), self.memory["concerns"].get(_VERSION)
        worse = next((each for each in self.memory["versions"] if each.get("worse")), None)
        if worse and worse is not newest:
            worse["worse"] = False
            summary = f"Model version {self._name(worse['number'])} is no longer the newest in use."
            return self._close(_VERSION, summary, max(self.row - _SERVING, 0), math.nan)
        if not newest or (newest.get("settled") and not concern):
            return []
        compared = self._compared(newest)
        if not compared:
            return []
        measure, (new, old) = max(compared.items(), key=lambda each: Sample.rise_from(*each[1]))
        summary = self._comparison(newest, measure, new, old)
        if concern and new.mean < old.mean * (1 + _RELATIVE_RISE / 2):
            newest["worse"], newest["settled"] = False, True
            return self._close(_VERSION, summary, self.row, new.mean)
        is_clear = new.rise_from(old) >= self._threshold(LABELS / len(compared))
        if concern or (is_clear and new.mean >= old.mean * (1 + _RELATIVE_RISE)):
            newest["worse"] = True
            figures = measure, new.mean, old.mean, new.size
            return self._hold(
                _VERSION, Status("degraded", summary, newest["since"], None, *figures)
            )
        return []

    def version_note(self) -> str | None:
        newest = self.memory["versions"][-1] if self.memory["versions"] else None
        compared = self._compared(dict(newest)) if newest else None
        return (
            self._comparison(newest, self.measure, *compared[self.measure])
            if newest and compared
            else None
        )

    def amended(self, finding: Finding, incident: str) -> Finding:
        """A method's finding of harm, joined to the expected fall or the version behind it."""
        fall, concerns, joined = self.memory["expected"], self.memory["concerns"], None
        if fall and fall["since"] - RECENT <= finding.onset <= (fall["until"] or math.inf):
            joined = fall["incident"]
            if concerns.pop(_EXPECTED, None):
                finding = replace(finding, summary=f"{finding.summary} That confirms the estimate.")
        newest = self._newest_version() if self.version_names else None
        if newest and not newest.get("told") and abs(finding.onset - newest["since"]) <= RECENT:
            compared = self._compared(newest)
            if compared:
                summary = self._comparison(newest, self.measure, *compared[self.measure])
                finding = replace(finding, summary=f"{finding.summary} {summary}")
                newest["told"], newest["settled"] = True, True
                joined = concerns.get(_VERSION, {}).get("incident", joined)
        if joined and incident not in self.memory["joined"]:
            self.memory["joined"] = {incident: joined}
        return finding

    def _weigh_labels(self, fall: dict[str, Any], expected: float, notable: float) -> list[Finding]:
        windows, concern = self.windows, self.memory["concerns"].get(_EXPECTED)
        if not concern:
            return []  # the labels have spoken
        rows = windows.latest_labels(RECENT)
        seen = Sample.of(windows.task.losses(rows.where(rows.row >= fall["since"])))
        usual = Sample.of(windows.task.losses(windows.history.baseline.labelled))
        figures = (
            f"the {self.measure} is {self._shown(seen.mean)} on {seen.size:,} labels since row "
        )
        figures += f"{fall['since']:,}, against a reference of {self._shown(usual.mean)}."
        if (
            seen.mean < usual.mean + notable / 2
            and seen.rise_from(usual._replace(mean=expected)) <= -CLEAR
        ):
            summary = f"Labels do not bear out the expected fall: {figures}"
            return self._close(_EXPECTED, summary, fall["since"], seen.mean)
        if seen.mean >= usual.mean + notable and seen.rise_from(usual) >= CLEAR:
            confirmed = self.measure, seen.mean, usual.mean, seen.size
            summary = f"Labels confirm the expected fall: {figures}"
            return self._hold(
                _EXPECTED, Status("degraded", summary, fall["since"], None, *confirmed)
            )
        return []

    def _end_fall(self, reason: str, expected: float) -> list[Finding]:
        self.memory["expected"]["until"] = self.row
        if _EXPECTED not in self.memory["concerns"]:
            return []
        onset = max(self.row - RECENT + 1, self.memory["expected"]["since"])
        return self._close(
            _EXPECTED, f"{reason}, so a fall is no longer expected.", onset, expected
        )

    def _newest_version(self) -> dict[str, Any] | None:
        """Of those in use, the one that came last, if another came before it."""
        known, history = self.memory["versions"], self.windows.history
        rows = history.baseline.rows.latest(0 if known else 1) + self.windows.recent
        rows = rows.where(~np.isnan(rows.version))
        numbers, firsts = np.unique(rows.version, return_index=True)
        for first in sorted(firsts[~np.isin(numbers, [each["number"] for each in known])]):
            is_reference = not known and len(history.baseline.rows) and first == 0
            before = rows.version[first - 1] if first else known[-1]["number"] if known else None
            since = 0 if is_reference else int(rows.row[first])
            known.append(
                {
                    "number": int(rows.version[first]),
                    "since": since,
                    "before": None if before is None else int(before),
                }
            )
        serving = set(rows.latest(_SERVING).version.tolist())
        newest = next((each for each in known[::-1] if each["number"] in serving), None)
        return newest if newest and newest["before"] is not None else None

    def _compared(self, version: dict[str, Any]) -> dict[str, tuple[Sample, Sample]]:
        """By measure, the version's losses and its predecessor's."""
        windows = self.windows
        rows = windows.history.baseline.labelled.latest(VERSION_LABELS) + windows.latest_labels(
            VERSION_LABELS
        )
        new, old = (
            self._samples(rows.where(rows.version == version[each]))
            for each in ("number", "before")
        )
        # The predecessor's labels pass out of reach, so its fullest figures are kept.
        kept = {name: Sample(*each) for name, each in version.get("old", {}).items()}
        old = old if not kept or old[self.measure].size >= kept[self.measure].size else kept
        version["old"] = {name: list(each) for name, each in old.items()}
        version["settled"] = version.get("settled") or new[self.measure].size >= VERSION_LABELS
        if not (new[self.measure].size and old[self.measure].size):
            return {}
        return {name: (new[name], old[name]) for name in new if name in old}

    def _samples(self, rows: Rows) -> dict[str, Sample]:
        task = self.windows.given
        samples = {self.measure: Sample.of(losses := task.losses(rows))}
        for code in np.unique(rows.label).astype(int).tolist() if task.classes == 2 else []:
            samples[f"error rate on {self.class_name(code)!r}"] = Sample.of(
                losses[rows.label == code]
            )
        return samples

    def _comparison(self, version: dict[str, Any], measure: str, new: Sample, old: Sample) -> str:
        return (
            f"Under model version {self._name(version['number'])}, from row {version['since']:,}, "
            f"the {measure} is {self._shown(new.mean)} on {new.size:,} labels, against "
            f"{self._shown(old.mean)} under {self._name(version['before'])}."
        )

    def _name(self, version: int) -> str:
        return repr(self.version_names[version])

    def _shown(self, loss: float) -> str:
        return shown(self.measure, loss)

    def _notable(self, usual: float) -> float:
        return min(SMALLEST_RISE, usual) if self.windows.given.classes else _RELATIVE_RISE * usual

    def _threshold(self, rows: float) -> float:
        """For a look that is taken once in so many rows, at most."""
        return max(math.log(self.rows_per_false_alarm / RATE_SHARE / rows), CLEAR)

    def _hold(
        self, topic: str, concern: Status, kind: Literal["concept", "estimate"] = "concept"
    ) -> list[Finding]:
        """Open a concern or renew its figures. Only a change of its level is an event."""
        was = self.memory["concerns"].get(topic, {})
        if was.get("incident"):
            concern = replace(concern, incident=was["incident"], since=was["since"])
        else:
            self.memory["count"] += 1
            concern = replace(concern, incident=f"review {self.memory['count']}")
        self.memory["concerns"][topic] = vars(concern)
        if was.get("status") == concern.status and was.get("incident"):
            return []
        return [
            Finding(
                kind=kind,
                onset=concern.since or 0,
                summary=concern.summary,
                measure=concern.measure or "",
                before=concern.reference,
                after=concern.current,
                incident=concern.incident,
            )
        ]

    def _close(self, topic: str, summary: str, onset: int, after: float) -> list[Finding]:
        concern = Status(**self.memory["concerns"].pop(topic))
        return [
            Finding(
                kind="concept" if concern.status == "degraded" else "estimate",
                onset=onset,
                summary=summary,
                measure=concern.measure or "",
                before=concern.current,
                after=after,
                direction="better",
                incident=concern.incident,
            )
        ]
