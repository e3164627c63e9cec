"""What a key remembers of its incidents, through every release."""

from dataclasses import asdict, dataclass
from typing import Any

from windshift.auto.performance import (
    FEW_LABELS,
    OVERALL,
)
from windshift.method import StreamView

SUSTAINED = 1000  # labels behind the status's figure


@dataclass
class History:
    """What is saved of a key's incidents, as `stream.memory["history"]`."""

    count: int = 0  # of all kinds
    newest: int = 0  # the last to begin,
    newest_onset: int = 0  # and when
    incident: int | None = None  # the open one's number,
    lead: int = OVERALL  # its signal,
    target: float = 0.0  # that signal's reference,
    worst: float = 0.0  # and its worst rate
    waiting: list[Any] | None = None  # the lead before that, with its worst: it must recover too
    since: int = 0  # the row from which the key has had its status
    last_change: int = 0  # the onset of the last alarm,
    last_alarm: int = -1  # and its row
    recovered_at: int = 0  # the count of labels at the last recovery's onset,
    last_recovery: int = 0  # and how many more came before the next incident's

    @classmethod
    def of(cls, stream: StreamView) -> "History":
        return cls(**stream.memory.get("history", {}))

    def keep(self, stream: StreamView) -> None:
        stream.memory["history"] = asdict(self)

    def number_for(self, onset: int, row: int) -> int:
        """That of the latest incident if both began about together, as sides of one change."""
        if (
            not self.newest
            or abs(onset - self.newest_onset) > min(row - onset, SUSTAINED) + FEW_LABELS
        ):
            self.newest, self.newest_onset = self.new_number(), onset
        return self.newest

    def new_number(self) -> int:
        self.count += 1
        return self.count
