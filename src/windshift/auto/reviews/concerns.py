"""A review's open incidents. Each can make a key's status worse than its method's, never better."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from windshift.events import Finding, Level
from windshift.metrics.catalog import shown
from windshift.metrics.windows import Windows
from windshift.overview import LEVELS
from windshift.status import Status

RATE_SHARE = 0.1  # of the false alarms that are allowed
ROWS, LABELS = 500, 50  # between looks
CLEAR = 4.5  # nats, or three standard errors: enough where no new incident can come of it
RELATIVE_RISE = 0.2  # in a loss: a smaller one is not worth an event


def new_memory() -> dict[str, Any]:
    return {
        "count": 0,  # of incidents
        "concerns": {},  # by topic, a status as a dict
        "cleared": {},  # by requirement, the first row that may count against it again
        "expected": None,  # the latest expected fall
        "versions": [],  # in order of first appearance
        "joined": {},  # the method's latest incident that continues one of these
    }


def status(memory: dict[str, Any], own: Status) -> Status:
    """The key's, given its method's."""
    own = replace(own, incident=memory["joined"].get(own.incident, own.incident))
    concerns = [Status(**each) for each in memory["concerns"].values()]
    worst, *others = sorted([*concerns, own], key=lambda each: LEVELS.index(each.status))
    told = [worst, *(each for each in others if each.status != "ok")]
    return replace(worst, summary=" ".join(each.summary for each in told))


@dataclass
class Review:
    """One look at one key."""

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

    def shown(self, loss: float) -> str:
        return shown(self.measure, loss)

    def threshold(self, rows: float) -> float:
        """The evidence that opens an incident, for a look that is taken once in so many rows."""
        return max(math.log(self.rows_per_false_alarm / RATE_SHARE / rows), CLEAR)

    def concern(self, topic: str) -> Status | None:
        return Status(**kept) if (kept := self.memory["concerns"].get(topic)) else None

    def doubt(self, topic: str, concern: Status) -> None:
        """With no incident and no event."""
        self.memory["concerns"][topic] = vars(concern)

    def drop(self, topic: str) -> bool:
        return self.memory["concerns"].pop(topic, None) is not None

    def hold(
        self, topic: str, concern: Status, kind: Literal["concept", "estimate"] = "concept"
    ) -> list[Finding]:
        """Open an incident or renew its figures. Only a change of its level is an event."""
        was = self.concern(topic)
        if was and was.incident:
            concern = replace(concern, incident=was.incident, since=was.since)
        else:
            self.memory["count"] += 1
            concern = replace(concern, incident=f"review {self.memory['count']}")
        self.memory["concerns"][topic] = vars(concern)
        if was and was.status == concern.status:
            return []
        finding = Finding(
            kind=kind,
            onset=concern.since or 0,
            summary=concern.summary,
            measure=concern.measure or "",
            before=concern.reference,
            after=concern.current,
            incident=concern.incident,
        )
        return [finding]

    def close(self, topic: str, summary: str, onset: int, after: float) -> list[Finding]:
        concern = Status(**self.memory["concerns"].pop(topic))
        finding = Finding(
            kind="concept" if concern.status == "degraded" else "estimate",
            onset=onset,
            summary=summary,
            measure=concern.measure or "",
            before=concern.current,
            after=after,
            direction="better",
            incident=concern.incident,
        )
        return [finding]

    def join(self, methods_incident: str, incident: str) -> None:
        if methods_incident not in self.memory["joined"]:
            self.memory["joined"] = {methods_incident: incident}
