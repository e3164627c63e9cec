"""What a key remembers of its incidents, through every release."""

from dataclasses import dataclass
from typing import Any

from windshift.auto.outcomes import signal_name, signal_named
from windshift.auto.performance import FEW_LABELS, OVERALL
from windshift.method import StreamView

SUSTAINED = 1000  # labels behind the status's figure


@dataclass
class History:
    """What is saved of a key's incidents, as `stream.memory["history"]`."""

    count: int = 0  # of incidents, in the errors or the inputs
    newest: int = 0  # the number of the last to begin
    newest_onset: int = 0
    incident: int | None = None  # the number of the open one
    lead: int = OVERALL  # the signal that must recover for it to close
    target: float = 0.0  # the lead's reference rate
    worst: float = 0.0  # the lead's worst rate
    waiting: tuple[int, float] | None = None  # a former lead and its worst: it must recover too
    since: int = 0  # the row from which the key has had its status
    last_change: int = 0  # the onset of the last alarm
    last_alarm: int = -1  # its row
    recovered_at: int = 0  # the count of labels at the last recovery's onset
    last_recovery: int = 0  # the labels from then to the next incident's onset

    @classmethod
    def of(cls, stream: StreamView) -> "History":
        history = cls(**stream.memory.get("history", {}))
        if saved := stream.memory.get("history"):
            history.lead = signal_named(*saved["lead"])
            if saved["waiting"]:
                name, worst = saved["waiting"]
                history.waiting = signal_named(*name), worst
        return history

    def saved(self) -> dict[str, Any]:
        """As JSON. Signals go by name, since their places may differ in the next release."""
        waiting = [signal_name(self.waiting[0]), self.waiting[1]] if self.waiting else None
        return vars(self) | {"lead": signal_name(self.lead), "waiting": waiting}

    def keep(self, stream: StreamView) -> None:
        stream.memory["history"] = self.saved()

    def number_for(self, onset: int, row: int) -> int:
        """That of the newest incident if both began about together, as sides of one change."""
        doubt = min(row - onset, SUSTAINED) + FEW_LABELS
        if not self.newest or abs(onset - self.newest_onset) > doubt:
            self.newest, self.newest_onset = self.new_number(), onset
        return self.newest

    def new_number(self) -> int:
        self.count += 1
        return self.count
