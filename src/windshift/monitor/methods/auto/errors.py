"""Evidence that a model's errors have changed: a mixture of Shiryaev-Roberts statistics.

Each statistic follows R <- (R + rows) * likelihood ratio, for one guess at the change. Without a
change, R grows on average by no more than the rows, so its threshold is a false-alarm interval.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, scalars, within
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity
from windshift.monitor.methods.auto.dependence import (
    ALL,
    ErrorDependence,
    Probation,
    new_dependence,
    new_probation,
    tempered,
)
from windshift.monitor.methods.auto.outcomes import OutcomeRing, new_outcomes

# A guess turns the odds p / (1 - p) into (FACTOR * p + FLOOR) / (1 - p). The floor matters where p
# is tiny. The last two guesses take p from the rows of like confidence, the others from the class.
FACTOR = (1.35, 2.25, 2.5, 5.0, 5.0, 1.0)
FLOOR = (0.0, 0.0, 0.06, 0.4, 0.4, 7.0)
GUESSES, BY_CONFIDENCE = len(FACTOR), 4
# Weights, by guess: for all classes together, then for the classes one by one.
DEPLOYED = ((0.01, 0.17, 0.02, 0.09, 0.08, 0.03), (0.005, 0.015, 0.0, 0.09, 0.025, 0.015))
LEARNING = ((0.0, 0.05, 0.03, 0.05, 0.22, 0.45), (0.0, 0.01, 0.01, 0.02, 0.02, 0.04))
WORSE, BETTER = 0, 1
LABELS, ERRORS = 0, 1
CONFIDENCE_EDGES = (0.6, 0.75, 0.9, 0.98)
BANDS = len(CONFIDENCE_EDGES) + 1
BORROWED = 8.0  # labels' worth of its class's error rate that a band of confidence starts with
MOST_SURPRISE = 60.0  # the largest likelihood ratio, so that two or three errors are no event
LARGEST_STAKE = 0.01  # of the threshold, so that one label after a long silence is no event
AFTERMATH = 500  # rows after an alarm, whose errors say nothing of their usual dependence
HEALTHY_LEAN = 0.94  # the weight on "worse" while a deployed model is not in a bad spell


@state
class ErrorEvidence(NamedTuple):
    scalars: Scalars
    weights: Floats  # by all or one class, and guess
    statistics: Floats  # by scope, side and guess
    baseline: Floats  # labels and errors, by class and band; the last band is the whole class
    healthy: Floats  # the baseline before the present bad spell
    spell: Ints  # labels and errors since the last onset, by class
    spent: Floats  # by class: `scalars.spent` at its last label
    first_row: Ints  # by class: the earliest row with that label
    predicted: Flags  # by class: whether the model has ever said it
    probation: Probation
    dependence: ErrorDependence
    outcomes: OutcomeRing

    def see(self, now: Any, classes: int) -> bool:
        """Score a label against its prediction. True means an alarm."""
        s, label = self.scalars[0], now.label
        if now.labelled_row < s.since:
            s.shock = 0.0
            return False
        wrong = now.prediction != label
        self.outcomes.push(now.labelled_row, label, wrong)
        self.spell[label, LABELS] += 1
        self.spell[label, ERRORS] += wrong
        rate, banded = self.follow(label, wrong, now.confidence)
        rows = self.spend(now.row, now.labelled_row < now.row)
        inflation = self.dependence.allowance(label + 1, rows)
        inflation = max(inflation, self.probation.inflation(now.row, label, wrong))
        # The rarer a class, the less the pooled statistics say of it, so the more weight it gets.
        class_rows = max(s.spent - rows - self.spent[label], 0.0) / max(classes - 1, 1)
        self.spent[label] = s.spent
        rows = min(rows, s.threshold * LARGEST_STAKE)
        class_rows = min(class_rows, s.threshold * LARGEST_STAKE)

        suspicion, alarm = 0.0, False
        for side in range(2 if s.deployed else 1):
            hit = wrong == (side == WORSE)
            lean = s.lean if side == WORSE else 1.0 - s.lean
            total = 0.0
            for guess in range(GUESSES):
                p = banded if guess >= BY_CONFIDENCE else rate
                ratio = _ratio(guess, p if side == WORSE else 1.0 - p, hit)
                if inflation > 1.0:
                    ratio = tempered(ratio, inflation)
                pooled = self.statistics[ALL, side, guess] + lean * self.weights[0, guess] * rows
                own = self.statistics[label + 1, side, guess]
                own += lean * self.weights[1, guess] * class_rows
                self.statistics[ALL, side, guess] = pooled * ratio
                self.statistics[label + 1, side, guess] = own * ratio
                total += (pooled + own) * ratio
            if hit and total > s.threshold:
                s.side, alarm = side, True
            suspicion = max(suspicion, total)

        usual = inflation * s.rows / s.labels * (20.0 + 1.0 / (rate * (1.0 - rate)))
        s.suspicious = suspicion > usual
        s.shock = _ratio(GUESSES - 1, banded, wrong)
        if s.last_alarm < 0 or now.row > s.last_alarm + AFTERMATH:
            for scope in (ALL, label + 1):
                self.dependence.add(scope, wrong - rate, not s.suspicious)
        if s.deployed and self.is_newcomer(now, inflation):
            s.side, s.newcomer, alarm = WORSE, label, True
        return alarm

    def follow(self, label: int, wrong: bool, confidence: float) -> tuple[float, float]:
        """Add a label to the baseline. Returns the chances of error that were expected of it."""
        counts = self.baseline[label]
        rate = (counts[BANDS, ERRORS] + 0.5) / (counts[BANDS, LABELS] + 1.0)
        band = 0
        for edge in CONFIDENCE_EDGES:
            band += confidence >= edge
        banded = (counts[band, ERRORS] + BORROWED * rate) / (counts[band, LABELS] + BORROWED)
        for at in (band, BANDS):
            fade = 0.75 if counts[at, LABELS] >= self.scalars[0].memory else 1.0
            counts[at, LABELS] = fade * counts[at, LABELS] + 1.0
            counts[at, ERRORS] = fade * counts[at, ERRORS] + wrong
        return rate, banded

    def spend(self, row: int, late: bool) -> float:
        """The rows that this label answers for. Late ones come in bursts, so they share evenly."""
        s = self.scalars[0]
        s.labels += 1.0
        s.rows += row - s.last_row
        s.last_row = row
        rows = row + 1.0 - s.spent
        rows = max(1.0, min(rows, s.rows / s.labels) if late else rows)
        s.spent += rows
        if s.rows > 100_000.0:
            s.rows *= 0.5
            s.labels *= 0.5
        return rows

    def is_newcomer(self, now: Any, inflation: float) -> bool:
        """Whether a class that the model never predicts has turned up too often to be just rare.

        It has no baseline to fall from. If it had always been there, each of its labels would fall
        as late as its first with a chance of the share of the rows since then.
        """
        s = self.scalars[0]
        s.origin = min(s.origin, now.labelled_row)
        self.predicted[now.prediction] = True
        if self.predicted[now.label]:
            return False
        first = self.first_row[now.label] = min(self.first_row[now.label], now.labelled_row)
        late = math.log((now.row + 1.0 - s.origin) / (now.row + 1.0 - first))
        evidence = (self.spell[now.label, LABELS] - 1) * late / inflation
        return evidence > math.log(s.threshold)

    def is_valid(self) -> bool:
        s, classes = self.scalars[0], len(self.spell)
        labels_fit = within(self.outcomes.label, 0, classes)
        return labels_fit and s.side in (WORSE, BETTER) and -1 <= s.newcomer < classes


@inlined
def _ratio(guess: int, p: float, hit: bool) -> float:
    """A guess's likelihood ratio for an outcome of chance `p` having happened, or not."""
    odds = FACTOR[guess] * p + FLOOR[guess]
    return min((odds if hit else p) / (p * (odds + 1.0 - p)), MOST_SURPRISE)


def new_errors(capacity: Capacity, threshold: float, deployed: bool) -> ErrorEvidence:
    return ErrorEvidence(
        scalars=scalars(
            threshold=float(threshold),
            deployed=deployed,
            memory=50_000.0 if deployed else 1500.0,  # labels of a class in the baseline
            lean=HEALTHY_LEAN if deployed else 1.0,
            suspicious=False,  # whether the statistics are above their usual range
            shock=1.0,  # the last label's likelihood ratio under the boldest guess
            side=WORSE,  # of the alarm being raised
            newcomer=-1,  # the class that raised it, if new
            origin=2**62,  # the earliest row with a label
            since=0,  # the last onset; labels of earlier rows are ignored
            last_alarm=-1,
            last_side=-1,
            usual_rate=0.0,  # of errors, before the last incident
            culprit=-1,  # the one class that it was about, if any
            unfolds_until=0,  # the row up to which that incident may go on
            restored=False,  # whether the baseline is taken from before the last bad spell
            spent=0.0,
            rows=0.0,
            labels=0.0,
            last_row=-1,
        ),
        weights=np.array(DEPLOYED if deployed else LEARNING),
        statistics=np.zeros((capacity.classes + 1, 2, GUESSES)),
        baseline=np.zeros((capacity.classes, BANDS + 1, 2)),
        healthy=np.zeros((capacity.classes, BANDS + 1, 2)),
        spell=np.zeros((capacity.classes, 2), np.int64),
        spent=np.zeros(capacity.classes),
        first_row=np.full(capacity.classes, np.iinfo(np.int64).max),
        predicted=np.zeros(capacity.classes, np.bool_),
        probation=new_probation(capacity.classes),
        dependence=new_dependence(capacity.classes),
        outcomes=new_outcomes(capacity),
    )
