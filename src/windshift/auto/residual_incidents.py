"""A regressor's incidents and status: a classifier's policy, told in errors and bias."""

import dataclasses
import math
from typing import Literal, NamedTuple

import numpy as np

from windshift.auto import outcomes
from windshift.auto.evidence import CELLS, restart
from windshift.auto.history import SUSTAINED, History
from windshift.auto.incidents import CLEAR, LIKELY, NOTABLE, Incidents
from windshift.auto.onsets import changed_rows, standard_errors
from windshift.auto.outcomes import Change
from windshift.auto.performance import COUNT, FEW_LABELS, HARM, HITS, OVERALL
from windshift.auto.residual_reference import UNLIKE, fit_before_change, refit
from windshift.auto.residuals import LARGE, OVER, UNDER, Residuals
from windshift.auto.status import plain_status
from windshift.auto.wording import capitalised, moved, numbers
from windshift.core.arrays import Floats, Ints
from windshift.events import Finding, Shift
from windshift.method import StreamView
from windshift.status import Status

MAE, BIAS = "mean absolute error", "mean bias"
ONE_SIDED = 0.5  # of the mean absolute error: a bias that is three quarters of all the error
GROUPS = 16
UNEXPLAINED = 1.5  # times the usual mean absolute error


class Errors(NamedTuple):
    mae: float
    bias: float  # prediction minus label

    @classmethod
    def of(cls, pairs: Floats) -> "Errors":
        errors = pairs[:, 0] - pairs[:, 1]
        return cls(float(np.abs(errors).mean()), float(errors.mean()))


class ResidualIncidents(Incidents):
    def __init__(self, stream: StreamView, history: History) -> None:
        super().__init__(stream, history)
        self.residuals: Residuals = stream.watcher.residuals
        self.last_change = history.last_change

    def answer(self) -> Finding | None:
        finding = super().answer()
        wants_fit = self.residuals.scalars[0].wants_fit
        if finding is None and self.history.incident is None:
            finding = self._answer_spread() or (self._early_fault() if wants_fit else None)
        if self.history.incident is not None:
            self.residuals.spread.bets["evidence"] = 0
        if wants_fit:
            refit(self.residuals, self.performance)
        return finding

    def _answer_spread(self) -> Finding | None:
        spread, progress = self.residuals.spread, self.residuals.spread.progress()[0]
        if progress.max() <= 1:
            return None
        rows, pairs = _remembered(self.stream, int(self.scalars.since))
        age = int(spread.bets["age"][0, progress.argmax()])
        cells = [self.residuals.cell(self.residuals.error(*pair)) for pair in pairs]
        count = changed_rows(np.array(cells, float), spread.signals["mean"][0], age)
        return self._worsen(self._since(LARGE, int(rows[-count])))

    def _early_fault(self) -> Finding | None:
        """A rise in errors within the labels that were about to become the reference."""
        every, reference = self.stream.watcher.scalars[0].every, self.performance.reference
        if (onset := fit_before_change(self.residuals, self.performance, every)) is None:
            return None
        restart(self.bank, slice(OVERALL, None), *(each[OVERALL:] for each in self._counts(0)))
        _, under, over = changes = [self._since(at, onset) for at in (LARGE, UNDER, OVER)]
        under.before = over.before = max(under.before, over.before)  # shedding a bias is no harm
        worst = max(changes, key=lambda each: each.after - each.before)
        if worst.after - worst.before < HARM:
            return None
        for change in changes:  # so few labels may have been lucky, and a recovery must show
            labels = reference[change.signal, COUNT]
            doubt = LIKELY * math.sqrt(change.before * (1 - change.before) / labels)
            room = max(change.after - change.before - HARM, 0)
            reference[change.signal, HITS] = labels * (change.before + min(doubt, room))
        return self._worsen(worst)

    def _still_harmed(self, onset: int) -> Change | None:
        """A bias that the whole incident shows is not gone for a few labels with small errors."""
        side = _harmed_side(self.stream, self.history.since)
        if side is not None and side != self.scalars.lead:
            change = self._since(side, onset)
            if change.after > self.performance.usual(side) + NOTABLE:
                return change
        return super()._still_harmed(onset)

    def _finding(self, change: Change, direction: Literal["worse", "better"]) -> Finding:
        """Its figures are of the first measure that moved as the alarm says."""
        is_worse, is_open = direction == "worse", self.history.incident is not None
        start = self.last_change if is_worse else min(self.last_change, change.onset)
        rows, pairs = _remembered(self.stream, start)
        cut = min(int(np.searchsorted(rows, change.onset)), len(rows) - 1)
        usual, after = Errors(*self.residuals.usual[:2]), Errors.of(pairs[cut:])
        before = Errors.of(pairs[:cut]) if cut >= (FEW_LABELS if is_worse else 1) else usual
        leaning = _leaning(self.stream, int(rows[cut])) if is_worse else ""
        sign = 1 if is_worse else -1
        figures: tuple[str, float, float]
        if sign * (after.mae - before.mae) > 0:
            figures = MAE, before.mae, after.mae
        elif sign * (abs(after.bias) - abs(before.bias)) > 0 or leaning:
            figures = BIAS, before.bias, after.bias
        else:
            name = outcomes.measure_of(change.signal, self.stream).name
            figures = name, change.before, change.after
        summary = f"the {figures[0]} {moved(*figures[1:], figures[0] not in (MAE, BIAS))}"
        summary += f" since about row {change.onset:,}"
        if figures[0] != MAE:
            summary += f", with a {MAE} of {_shown(after.mae)}"
        elif leaning:
            summary += f", with a {BIAS} of {_shown(after.bias)}"
        if len(rows) - cut < FEW_LABELS or rows[0] > change.onset:
            summary += f", judging by {len(rows) - cut:,} labels"
        if not is_worse:
            summary += f"; the errors are {'not yet shown to be ' * is_open}back near the "
            summary += f"reference's, whose {MAE} is {_reference(self.residuals, pairs[cut:])}"
        return Finding(
            kind="concept",
            onset=change.onset,
            summary=capitalised(f"the model {leaning}: " * bool(leaning) + summary + "."),
            measure=figures[0],
            before=figures[1],
            after=figures[2],
            direction=direction,
            shifts=[_shift(pairs[:cut], pairs[cut:])] if cut >= CELLS else [],
            status="degraded" if is_open else "ok",
            incident=self.history.incident,
        )


def status(stream: StreamView) -> Status:
    residuals, history = stream.watcher.residuals, History.of(stream)
    plain, is_open = plain_status(stream), history.incident is not None
    rows, pairs = _remembered(stream, history.last_change if is_open or stream.deployed else 0)
    pairs = pairs[-SUSTAINED:]
    if plain.measure is None:
        return plain
    if not len(pairs):
        summary = f"No label has come since row {history.last_change:,}."
        return Status(plain.status, summary, plain.since, plain.incident)
    now, usual = Errors.of(pairs), residuals.usual[0]
    figures = f"{_shown(now.mae)} on the last {len(pairs):,} labels, "
    figures += f"against a reference of {_reference(residuals, pairs)}"
    level, summary, record = plain.status, f"The {MAE} is {figures}", stream.error_record()
    if record.stopped:
        summary = f"No label has come for the last {record.silence:,} rows; before that, "
        summary += f"the {MAE} was {figures}"
    elif is_open and (leaning := _leaning(stream, int(rows[-len(pairs)]))):
        summary += f": the model {leaning}, with a {BIAS} of {_shown(now.bias)}"
    elif is_open and now.mae <= usual:
        summary += ": it is not yet shown to have recovered"
    elif not is_open and (doubt := _doubt(stream, pairs, plain)):
        level, summary = "unknown", f"{summary}: {doubt}"
    return dataclasses.replace(
        plain,
        status=level,
        summary=summary + ".",
        since=None if level == "unknown" else plain.since,
        measure=MAE,
        current=now.mae,
        reference=usual,
        labels=len(pairs),
    )


def _doubt(stream: StreamView, pairs: Floats, plain: Status) -> str:
    """Why a model with no incident cannot be called well."""
    residuals: Residuals = stream.watcher.residuals
    mae, (forecasts, targets) = Errors.of(pairs).mae, pairs.T
    is_vouched_for = stream.watcher.performance.scalars[0].has_reference
    # An MAE favours the median, and a squared error the mean: it must beat neither.
    is_guess = mae >= np.abs(targets - np.median(targets)).mean() > 0
    is_guess &= np.mean((forecasts - targets) ** 2) >= targets.var()
    if is_guess and not is_vouched_for and len(pairs) >= FEW_LABELS:
        return "that is no better than always predicting one amount"
    centres = residuals.units[: residuals.scalars[0].bins, 0]
    if len(pairs) >= FEW_LABELS and np.ptp(forecasts) == 0 < np.ptp(centres):
        return "the model now always predicts one amount"
    if plain.status == "unknown":
        return "too few labels yet to tell a rise from chance"
    least = residuals.units[: residuals.scalars[0].bins, 1].min()
    if len(pairs) >= FEW_LABELS and mae > max(UNEXPLAINED * _expected(residuals, pairs), least):
        return "the rise rests on too few errors to tell it from chance"
    return ""


def _leaning(stream: StreamView, since: int) -> str:
    """What the model has done since a row, if its errors clearly lean to one side."""
    pairs = _remembered(stream, since)[1]
    mae, bias = Errors.of(pairs)
    side = UNDER if bias < 0 else OVER
    is_clear = abs(bias) * np.sqrt(len(pairs)) > CLEAR * np.std(pairs[:, 0] - pairs[:, 1])
    if is_clear and (abs(bias) > ONE_SIDED * mae or _harmed_side(stream, since) == side):
        return "under-predicts" if side == UNDER else "over-predicts"
    return ""


def _expected(residuals: Residuals, pairs: Floats) -> float:
    """The reference's mean absolute error, had its predictions been as large as these."""
    mae, _, unit = residuals.usual
    # The unit is nearly linear within a group of like forecasts, so their mean serves for them all.
    starts = np.arange(0, len(pairs), len(pairs) // GROUPS + 1)
    sizes = np.append(starts[1:], len(pairs)) - starts
    means = np.add.reduceat(np.sort(pairs[:, 0]), starts) / sizes
    return float(mae / unit * (sizes @ [*map(residuals.unit, means.tolist())]) / len(pairs))


def _reference(residuals: Residuals, pairs: Floats) -> str:
    usual, expected = residuals.usual[0], _expected(residuals, pairs)
    if abs(expected - usual) <= UNLIKE * usual:
        return _shown(usual)
    return f"{_shown(usual)} ({_shown(expected)} for predictions of this size)"


def _harmed_side(stream: StreamView, since: int) -> int | None:
    """The side whose errors have clearly risen above the reference, and above the other's."""
    performance = stream.watcher.performance
    hits, count = outcomes.counts(outcomes.kept(performance, since), OVER + 1)
    side = UNDER if hits[UNDER] > hits[OVER] else OVER
    rate, usual = hits[side] / max(count[side], 1), performance.usual(side)
    leads = abs(hits[UNDER] - hits[OVER]) > CLEAR * np.sqrt(hits[UNDER] + hits[OVER])
    is_clear = rate > usual + NOTABLE and standard_errors(rate, usual, count[side]) > CLEAR
    return side if leads and is_clear else None


def _remembered(stream: StreamView, since: int) -> tuple[Ints, Floats]:
    """The rows, forecasts and targets of `outcomes.kept`."""
    performance = stream.watcher.performance
    places = outcomes.places(performance, since)
    return performance.outcomes["row"][places], stream.watcher.residuals.pairs[places]


def _shift(before: Floats, after: Floats) -> Shift:
    errors = [each[:, 0] - each[:, 1] for each in (before, after)]
    edges = np.unique(np.quantile(errors[0], [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]))
    shown = numbers(*edges.tolist())
    names = [f"up to {each}" for each in shown] + [f"over {shown[-1]}"]
    was, now = (np.bincount(edges.searchsorted(e), None, len(names)) / len(e) for e in errors)
    return Shift("prediction minus label", names, was.tolist(), now.tolist(), [*map(len, errors)])


def _shown(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"
