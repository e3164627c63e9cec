"""When a deployed model has stopped answering: rows with no prediction are in no error rate."""

from dataclasses import replace

from windshift.auto.history import SUSTAINED
from windshift.auto.incidents import CLEAR
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import FEW_LABELS, HARM
from windshift.core.arrays import Ints
from windshift.status import Status


def status(labels: Ints, scored: Ints, own: Status) -> Status:
    """The key's, given its labels by bin of rows, and those of them that had a prediction."""
    total = labels.sum()
    if not 0 < scored.sum() < total:
        return own
    usual, _ = _missing(labels, scored, min(SUSTAINED, total // 2))
    share, count = _missing(labels[::-1], scored[::-1], FEW_LABELS)
    # Some models abstain by habit, but none is well that answers for under half of its rows.
    usual = min(usual, 0.5 - HARM)
    if share < usual + HARM or standard_errors(share, usual, count) <= CLEAR:
        return own
    summary = f"{share:.0%} of the latest {count:,} labelled rows have no prediction."
    if share < 1:  # else it would tell of labels that have stopped
        summary += f" {own.summary}"
    if own.status == "degraded":
        return replace(own, summary=summary)
    return replace(own, status="unknown", summary=summary, since=None)


def _missing(labels: Ints, scored: Ints, fewest: int) -> tuple[float, int]:
    """The share of the first bins' labels that had no prediction, and their number."""
    stop = labels.cumsum().searchsorted(max(fewest, 1)) + 1
    count = int(labels[:stop].sum())
    return 1 - scored[:stop].sum() / count, count
