"""Which labels to ask for, when only a share of them may be had."""

from typing import NamedTuple

from windshift.auto.bets import moved_rate
from windshift.core.arrays import Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.random import generator, uniform

ALLOWANCE = 200.0  # labels that may be had before any row has earned them
RESERVE = 30.0  # kept for confirming a sudden change
SAVINGS = 400.0  # beyond this, nothing more is put by for relearning
PROBING = 0.64  # the share of the budget that goes on probes while saving
WORTH_FOLLOWING = 0.5  # the odds of a gross change above which the next label is wanted at once
LATE_BURST = 3  # follow-ups for a label that came late, as the next will too
CHECK = 16  # labels asked for when the inputs have moved
TRAINING = 400  # labels that a model gets to learn a concept from, if they can be afforded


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
        elif s.training > 0 and s.balance > RESERVE + 1.0:
            s.training -= 1
        elif s.until_probe <= 0.0:
            # Uneven steps keep the probes from locking on to a cycle in the stream.
            s.until_probe = max(s.until_probe, -1.0) + 0.8 + 0.4 * uniform(self.rng)
            s.training, s.odds = 0, s.odds + 1.0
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
        ratio = gross / usual if wrong else (1 - gross) / (1 - usual)
        s.odds = min((1.0 if late else max(s.odds, 0.2)) * ratio, 1e4)
        # The fewer labels are left, the higher the odds must be.
        needed = WORTH_FOLLOWING * max(1.0, 0.5 * RESERVE / (s.balance + 1.0)) ** 2
        if s.odds > needed or (suspicious and s.balance > RESERVE):
            s.follow_ups = max(s.follow_ups, LATE_BURST if late else 1)

    def ask_for_check(self) -> None:
        """Ask for a few labels now, as something other than the errors has changed."""
        s = self.scalars[0]
        s.training, s.until_probe = max(s.training, CHECK), 0.0

    def ask_for_training(self) -> None:
        s = self.scalars[0]
        s.training, s.odds, s.follow_ups = TRAINING, 0.0, 0


def new_budget(share: float | None, seed: int) -> LabelBudget:
    return LabelBudget(
        scalars=scalars(
            share=1.0 if share is None else float(share),
            balance=ALLOWANCE,
            until_probe=0.0,
            odds=0.0,  # of a gross change by the last probe, in units of their prior
            follow_ups=0,
            training=TRAINING,
        ),
        rng=generator(seed),
    )
