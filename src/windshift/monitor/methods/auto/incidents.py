"""What follows an alarm from the errors: its onset, the new baseline, and the words for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.events import Finding, Shift
from windshift.method import StreamView
from windshift.monitor.methods.auto.errors import (
    BANDS,
    BY_CONFIDENCE,
    ERRORS,
    HEALTHY_LEAN,
    LABELS,
    WORSE,
    ErrorEvidence,
)
from windshift.monitor.methods.auto.outcomes import Outcomes

ODDS = 1.25 * 1.5 ** np.arange(20)  # the odds ratios tried in the search for the onset
LEAST_EVIDENCE = 2.0  # log-likelihood ratio; a statistic can also creep up on no evidence at all
FRESH_EVIDENCE = 5.0  # needed of the present spell alone, when the baseline is an older one
ALIKE = 3.0  # below this evidence, a recovery is taken to be a return to the healthy baseline
BURST = 400  # rows; alarms closer together than this tell of dependence
SPANS = 3  # a change is a new incident after a quiet this many times as long as it took to find
UNFOLDING = 25  # a gradual change may go on this many times as long as it took to find,
LONG_UNFOLDING = 4500  # but seldom for more rows than this
UNHEALED = 1.5  # it is over once a learner's errors are under this many times their old rate
LEAP = 7.0  # an odds ratio that is no part of a gradual change,
CAUTION = 4  # even with this many labels at the old rate mixed in
TEMPER = 1.5  # labels at the old rate that join the reported new rate
SEED_WEIGHT = 0.5  # the labels that raised an alarm overstate the change
LOOSE = 100  # labels' worth of a learner's baseline that outlasts an input shift
ADJUSTMENT, LONG_ADJUSTMENT = 1200, 10_000  # rows in which a learner adjusts to an input shift
SHOWN_CLASSES = 12
FEW_LABELS = 30  # a figure that rests on fewer says so


class Change(NamedTuple):
    onset: int
    culprit: int | None  # the one class that changed, if it was one
    before: Ints  # labels and errors, by class
    after: Ints

    @property
    def classes(self) -> slice:
        return slice(None) if self.culprit is None else slice(self.culprit, self.culprit + 1)


def settle(
    errors: ErrorEvidence, stream: StreamView, shifted_at: int
) -> tuple[int | None, Finding | None]:
    """Answer an alarm, where the inputs or the class shares last moved at row `shifted_at`.

    Returns the onset, unless the alarm proves empty, and a finding, unless the incident is known.
    """
    s, row = errors.scalars[0], int(stream.now.row)
    change = _locate(errors, row)
    newcomer, s.newcomer = s.newcomer >= 0, -1
    errors.statistics.fill(0.0)
    if change is None:
        return None, None
    if not s.deployed and _is_trade_off(change, shifted_at):
        errors.baseline[:] = 0.0
        errors.baseline[:, BANDS] = change.after
        return None, None
    span = int(errors.outcomes.since(change.onset, row).row[-1]) - change.onset
    known = _is_known(change, span, s)
    if not known:
        s.usual_rate, s.unfolds_until = _rate(change.before.sum(axis=0)), 0
        s.culprit = -1 if change.culprit is None else change.culprit
    unfolding = max(min(UNFOLDING * span, LONG_UNFOLDING), 2 * SPANS * span)
    s.unfolds_until = max(s.unfolds_until, row + unfolding)
    came_and_went = s.side != s.last_side or not s.deployed
    errors.dependence.restart(row, came_and_went and s.last_alarm >= max(row - BURST, 0))
    _rebaseline(errors, change, row)
    return change.onset, None if known else _describe(change, s.side, newcomer, stream)


def loosen(errors: ErrorEvidence) -> None:
    """After an input shift, let a learner's errors find a new level unless they leap."""
    if not errors.scalars[0].deployed:
        labels = errors.baseline[:, BANDS, LABELS]
        errors.baseline[:] *= np.minimum(LOOSE / np.maximum(labels.sum(), 1), 1)
        errors.statistics[:, :, :BY_CONFIDENCE] = 0.0


def _is_known(change: Change, span: int, s: Any) -> bool:
    """Whether a change that took `span` rows to find belongs to the last incident."""
    before, after = (each[change.classes].sum(axis=0) for each in (change.before, change.after))
    if s.restored and _gap(before, after) < FRESH_EVIDENCE:
        return True  # the recovery was less complete than it looked
    if s.side != s.last_side:
        return False
    if change.onset - s.last_alarm < max(BURST, SPANS * span):
        return True
    if change.onset >= s.unfolds_until:
        return False
    if not s.deployed:
        return _rate(change.before.sum(axis=0)) > UNHEALED * s.usual_rate
    same_classes = change.culprit is None or s.culprit in (-1, change.culprit)
    cautious = after + CAUTION * before / max(before[LABELS], 1)
    return same_classes and abs(_log_odds(cautious) - _log_odds(before)) < math.log(LEAP)


def _is_trade_off(change: Change, shifted_at: int) -> bool:
    """Whether a learner is only trading one class's recall for another's, after an input shift."""
    age = change.onset - shifted_at
    if shifted_at < 0 or age > LONG_ADJUSTMENT:
        return False
    before, after = change.before.sum(axis=0), change.after.sum(axis=0)
    no_worse = _rate(after) < _rate(before) or _gap(before, after) < LEAST_EVIDENCE
    return no_worse or (change.culprit is not None and 0 <= age < ADJUSTMENT)


def _locate(errors: ErrorEvidence, row: int) -> Change | None:
    s = errors.scalars[0]
    seen = errors.outcomes.since(s.since, row)
    culprit: int | None
    if s.newcomer >= 0:
        culprit = int(s.newcomer)
        onset = max(int(errors.first_row[culprit]), int(s.since))
    else:
        whole = errors.baseline[:, BANDS]
        rates = (whole[:, ERRORS] + 0.5) / (whole[:, LABELS] + 1)
        scores = _scores(seen, rates, ODDS if s.side == WORSE else 1 / ODDS)
        evidence, start = _best_tail(scores)
        culprit = int(errors.statistics[1:, s.side].sum(axis=1).argmax())
        own = np.flatnonzero(seen.label == culprit)
        own_evidence, own_start = _best_tail(scores[own])
        if max(evidence, own_evidence) < LEAST_EVIDENCE:
            return None
        # A rare class tells much the same story as the pool; a common one must tell a better one.
        share = seen.labels[own].sum() / seen.labels.sum()
        if len(own) and own_evidence > evidence + 5 * share - 1:
            start = own[own_start]
        else:
            culprit = None
        onset = int(seen.row[start])
    after = np.zeros_like(errors.spell)
    late = seen.row >= onset
    np.add.at(after, seen.label[late], np.column_stack([seen.labels, seen.errors])[late])
    return Change(onset, culprit, np.maximum(errors.spell - after, 0), after)


def _scores(seen: Outcomes, rates: Floats, odds: Floats) -> Floats:
    """Log-likelihood ratios, by run and odds ratio."""
    norms = np.log1p(np.outer(rates, odds - 1))
    return np.outer(seen.errors, np.log(odds)) - seen.labels[:, None] * norms[seen.label]


def _best_tail(scores: Floats) -> tuple[float, int]:
    """The most evidence that any last stretch gives, and where that stretch starts."""
    if not len(scores):
        return 0.0, 0
    tails = np.cumsum(scores[::-1], axis=0).max(axis=1)
    return float(tails.max()), len(tails) - 1 - int(tails.argmax())


def _rebaseline(errors: ErrorEvidence, change: Change, row: int) -> None:
    s = errors.scalars[0]
    falls_ill = s.side == WORSE and s.last_side != WORSE
    s.last_alarm, s.last_side = row, s.side
    if not s.deployed:
        s.since = row + 1  # the model is about to be another
        errors.baseline.fill(0.0)
        errors.spell.fill(0)
        return
    s.since = change.onset
    s.lean = 0.5 if s.side == WORSE else HEALTHY_LEAN
    if falls_ill:
        errors.healthy[:] = errors.baseline
        errors.healthy[:, BANDS] = np.maximum(errors.baseline[:, BANDS] - change.after, 0)
    healthy = errors.healthy[change.classes, BANDS].sum(axis=0)
    after = change.after[change.classes].sum(axis=0)
    s.restored = s.side != WORSE and healthy[LABELS] > 0 and _gap(healthy, after) < ALIKE
    if s.restored:
        errors.baseline[:] = errors.healthy
    else:
        errors.baseline[change.classes] = 0.0
        errors.baseline[change.classes, BANDS] = SEED_WEIGHT * change.after[change.classes]
    errors.spell[:] = change.after
    errors.first_row[change.after[:, LABELS] > 0] = 0  # they are newcomers no longer


def _describe(change: Change, side: int, newcomer: bool, stream: StreamView) -> Finding:
    since = f"since about row {change.onset:,}"
    worse = side == WORSE
    if change.culprit is None or newcomer:
        measure = "error rate"
        counts = change.after.sum(axis=0)
        before = _rate(change.before.sum(axis=0))
        after = _tempered_rate(counts, before)
        summary = f"The error rate {moved(before, after)} {since}"
        if change.culprit is not None:
            name = stream.class_name(change.culprit)
            summary += f", when the class '{name}' appeared, which the model never predicts"
    else:
        name = stream.class_name(change.culprit)
        measure = f"recall of '{name}'"
        counts, before = change.after[change.culprit], 1 - _rate(change.before[change.culprit])
        after = 1 - _tempered_rate(counts, 1 - before)
        summary = f"Recall of '{name}' {moved(before, after)} {since}"
    if counts[LABELS] < FEW_LABELS:
        summary += f", judging by {counts[LABELS]} labels"
    return Finding(
        kind="concept",
        onset=change.onset,
        summary=summary + ".",
        measure=measure,
        before=before,
        after=after,
        direction="worse" if worse else "better",
        shifts=[_errors_by_class(change, stream)],
    )


def _gap(one: Floats | Ints, other: Floats | Ints) -> float:
    """The log-likelihood ratio for two counts of labels and errors having different rates."""
    return _fit(one) + _fit(other) - _fit(one + other)


def _fit(counts: Floats | Ints) -> float:
    parts = (counts[ERRORS], counts[LABELS] - counts[ERRORS])
    return sum(part * math.log(part / counts[LABELS]) for part in parts if part > 0)


def _rate(counts: Ints) -> float:
    return float(counts[ERRORS] / max(counts[LABELS], 1))


def _tempered_rate(counts: Ints, before: float) -> float:
    """The labels that raised an alarm were picked for being extreme, so mix in some calm ones."""
    return float((counts[ERRORS] + TEMPER * before) / (counts[LABELS] + TEMPER))


def _log_odds(counts: Floats | Ints) -> float:
    return math.log((counts[ERRORS] + 0.5) / (counts[LABELS] - counts[ERRORS] + 0.5))


def moved(before: float, after: float) -> str:
    close = abs(after - before) < 0.03 or 0 < min(before, after) < 0.01
    digits = 1 if close else 0
    return f"{'rose' if after > before else 'fell'} from {before:.{digits}%} to {after:.{digits}%}"


def _errors_by_class(change: Change, stream: StreamView) -> Shift:
    """The errors on each class as a share of all labels, for the classes that moved most."""
    before, after = (
        counts[:, ERRORS] / max(counts[:, LABELS].sum(), 1)
        for counts in (change.before, change.after)
    )
    classes = stream.layout.seen[0].classes
    shown = np.argsort(-np.abs(after - before)[:classes], kind="stable")[:SHOWN_CLASSES]
    names = [stream.class_name(int(code)) for code in shown]
    return Shift("errors by true class", names, before[shown].tolist(), after[shown].tolist())
