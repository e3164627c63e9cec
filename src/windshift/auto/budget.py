"""Which labels to ask for, when only a share of them may be had."""

from typing import NamedTuple

from windshift.auto.bets import moved_rate
from windshift.core.arrays import Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.random import generator, uniform

ALLOWANCE = 200.0  # labels that may be had before any row has earned them
RESERVE = 30.0  # kept for confirming a sudden change
SAVINGS = 400.0  # beyond this, nothing more is put by for relearning
PROBING = 0.64  # the share of the income that goes on probes while saving
WORTH_FOLLOWING = 0.5  # the hunch above which the next label is wanted at once
LATE_BURST = 3  # follow-ups for a label that came late, as the next will too
LOOK = 16  # labels asked for when the inputs have moved
LESSON = 400  # labels that a model gets to learn a concept from, if they can be afforded


@state
class LabelBudget(NamedTuple):
    scalars: Scalars
    rng: Ints

    def wants(self) -> bool:
        """Whether to ask for the label of the row that has just come."""
        s = self.scalars[0]
        if s.share >= 1.0:
            return True
        s.balance += s.share
        pace = PROBING * min(1.0, 0.5 + 0.5 * s.balance / RESERVE) if s.balance < SAVINGS else 1.0
        s.until_probe -= s.share * pace
        if s.balance < 1.0:
            return False
        if s.follow_ups > 0:
            s.follow_ups -= 1
        elif s.lesson > 0 and s.balance > RESERVE + 1.0:
            s.lesson -= 1
        elif s.until_probe <= 0.0:
            # Uneven steps keep the probes from locking on to a cycle in the stream.
            s.until_probe = max(s.until_probe, -1.0) + 0.8 + 0.4 * uniform(self.rng)
            s.lesson, s.hunch = 0, s.hunch + 1.0
        else:
            return False
        s.balance -= 1.0
        return True

    def hear(self, wrong: bool, usual: float, suspicious: bool, late: bool) -> None:
        """Take in a label, where `usual` is the error rate that was expected."""
        s = self.scalars[0]
        if s.share >= 1.0:
            return
        gross = moved_rate(usual, 1.75)
        shock = gross / usual if wrong else (1 - gross) / (1 - usual)
        s.hunch = min((1.0 if late else max(s.hunch, 0.2)) * shock, 1e4)
        # The emptier the purse, the stronger the hunch must be.
        needed = WORTH_FOLLOWING * max(1.0, 0.5 * RESERVE / (s.balance + 1.0)) ** 2
        if s.hunch > needed or (suspicious and s.balance > RESERVE):
            s.follow_ups = max(s.follow_ups, LATE_BURST if late else 1)

    def look_into(self) -> None:
        """Ask for a few labels now, as something other than the errors has changed."""
        s = self.scalars[0]
        s.lesson, s.until_probe = max(s.lesson, LOOK), 0.0

    def start_lesson(self) -> None:
        s = self.scalars[0]
        s.lesson, s.hunch, s.follow_ups = LESSON, 0.0, 0


def new_budget(share: float | None, seed: int) -> LabelBudget:
    return LabelBudget(
        scalars=scalars(
            share=1.0 if share is None else float(share),
            balance=ALLOWANCE,
            until_probe=0.0,
            hunch=0.0,  # the odds of a gross change by the last probe, in units of their prior
            follow_ups=0,
            lesson=LESSON,
        ),
        rng=generator(seed),
    )
