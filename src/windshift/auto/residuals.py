"""Signals from a regressor's residuals: large errors, bias each way, outliers and spread.

An error is measured in units of the size that was usual for such a forecast, so a busy hour or a
dear house is no drift. All but the spread are then rates, which `Performance` bets on.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.evidence import CELLS, Bank, Terms, new_bank, restart
from windshift.auto.performance import (
    COUNT,
    HITS,
    KEPT,
    OPENING,
    RESIDUAL_SIGNALS,
    Performance,
)
from windshift.auto.signals import RESIDUAL_SIZE
from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.box import Box
from windshift.core.jit import entry, inlined, state
from windshift.core.layout import Capacity

LARGE, UNDER, OVER, OUTLIER = SIGNALS = RESIDUAL_SIGNALS
SPREAD_SHARE = 0.12  # of the labels' false alarms: what bands and precisions leave unused

QUANTILE = 0.8  # of the errors' sizes: the unit, beyond which an error is large
TO_ONE_SIDE = 0.6  # units; about half of the errors are beyond it
FAR_OUT = 4.0  # units; five standard deviations of a normal error
CELLS_A_UNIT = 6
BINS, BIN_LABELS = 8, 100  # of the forecast: at most, and the fewest labels in each
FIRST_FIT = 64  # labels; the units are fitted again at each doubling, up to KEPT
FORECAST, TARGET = 0, 1
NEVER = 2**62


@state
class Residuals(NamedTuple):
    """Its arrays are empty for a classifier."""

    scalars: Scalars
    units: Floats  # for each bin: a forecast, and the unit there
    usual: Floats  # sums over the reference: of labels, errors, their sizes, and units
    pairs: Floats  # forecasts and targets, beside `Performance.outcomes`
    spread: Bank

    def see(self, performance: Performance, now: Any, hour: int, terms: Terms) -> bool:
        """As `Performance.see`."""
        s, theirs = self.scalars[0], performance.scalars[0]
        for at in range(len(self.pairs) if now.corrected_label >= 0 else 0):
            if performance.outcomes[at].row == now.labelled_row:
                performance.outcomes[at].row = -1
        outcome, at = performance.keep(now), (theirs.labels - 1) % len(self.pairs)
        self.pairs[at, FORECAST], self.pairs[at, TARGET] = now.forecast, now.target
        error = self.error(at)
        outcome.hits, theirs.classes = self.hits(error), 2
        s.wants_fit = theirs.labels >= s.fit_at
        if now.in_reference:
            self.add_usual(at)
        if s.bins == 0 or now.labelled_row < theirs.since:
            return s.wants_fit
        _even_sides(performance)
        alarm = False
        for bit in range(len(SIGNALS) if theirs.deployed else len(SIGNALS) - 1):
            hit = outcome.hits >> bit & 1
            asked, seasonal = performance.score(SIGNALS[bit], hit, hour, now, terms)
            alarm |= asked
            if SIGNALS[bit] == LARGE:
                alarm |= performance.observe(OPENING, hit, seasonal, now)
        if theirs.lead < 0:
            alarm |= self.see_size(performance, error, now, terms)
        return alarm or s.wants_fit or performance.needs_review()

    def see_size(self, performance: Performance, error: float, now: Any, terms: Terms) -> bool:
        self.spread.add(0, self.cell(error))
        alarm = self.spread.settle(0, not now.in_reference)
        if self.spread.is_due(0):
            every = terms.every * performance.labelled(now) / SPREAD_SHARE
            shared = max(performance.bank.signals[LARGE].allowance, terms.repeats)
            self.spread.fit(0, Terms(every, 0.0, 1.0, 0.0, False, terms.memory, shared))
        return alarm

    def unit(self, forecast: float) -> float:
        last, units = self.scalars[0].bins - 1, self.units
        if last < 0:
            return math.inf
        for at in range(last + 1):
            if forecast <= units[at, 0]:
                if at == 0:
                    return units[0, 1]
                along = (forecast - units[at - 1, 0]) / (units[at, 0] - units[at - 1, 0])
                return units[at - 1, 1] + along * (units[at, 1] - units[at - 1, 1])
        # Errors may grow with the amounts, but never so fast as to excuse a forecast gone wild.
        growth = min(units[last, 1] / units[last, 0], 0.5) if units[last, 0] > 0 else 0.0
        return units[last, 1] + growth * (forecast - units[last, 0])

    def error(self, at: int) -> float:
        """Of a remembered label, in units. Below 0, the model under-predicted."""
        forecast = self.pairs[at, FORECAST]
        return (forecast - self.pairs[at, TARGET]) / self.unit(forecast)

    def is_large(self, now: Any) -> bool:
        return abs(now.forecast - now.target) > self.unit(now.forecast)

    def hits(self, error: float) -> int:
        """A bit for each of SIGNALS, and a last one that is always set."""
        sides = 2 * (error < -TO_ONE_SIDE) + 4 * (error > TO_ONE_SIDE)
        return (abs(error) > 1) + sides + 8 * (abs(error) > FAR_OUT) + 16

    def cell(self, error: float) -> int:
        return int(min(abs(error) * CELLS_A_UNIT, CELLS - 1))

    def add_usual(self, at: int) -> None:
        error = self.pairs[at, FORECAST] - self.pairs[at, TARGET]
        self.usual[0] += 1
        self.usual[1] += error
        self.usual[2] += abs(error)
        self.usual[3] += self.unit(self.pairs[at, FORECAST])

    def is_valid(self) -> bool:
        return 0 <= self.scalars[0].bins <= len(self.units)


@inlined
def _even_sides(performance: Performance) -> None:
    """A model that sheds its bias errs more often on the other side, and is no worse for it."""
    reference = performance.reference
    if min(reference[UNDER, COUNT], reference[OVER, COUNT]) > 0:
        under, over = performance.usual(UNDER), performance.usual(OVER)
        rarer = UNDER if under < over else OVER
        reference[rarer, HITS] += abs(under - over) * (reference[rarer, COUNT] + 1)


def new_residuals(capacity: Capacity, regression: bool) -> Residuals:
    spread = new_bank([RESIDUAL_SIZE] * regression)
    spread.signals["scores"] = np.arange(CELLS)
    return Residuals(
        scalars(bins=0, fit_at=FIRST_FIT, wants_fit=False),
        np.zeros((BINS * regression, 2)),
        np.zeros(4 * regression),
        np.zeros((min(KEPT, capacity.rows) * regression, 2)),
        spread,
    )


def refit(residuals: Residuals, performance: Performance) -> None:
    """Take the remembered labels as the reference, unless they may hold a change."""
    s, theirs = residuals.scalars[0], performance.scalars[0]
    labels, s.wants_fit = int(theirs.labels), False
    s.fit_at = labels + FIRST_FIT
    if theirs.deployed and s.bins and (theirs.has_reference or theirs.since or theirs.lead >= 0):
        s.fit_at = NEVER
        return
    watched = [(performance.bank, at) for at in (OPENING, *SIGNALS)] + [(residuals.spread, 0)]
    if theirs.live_labels and (theirs.lead >= 0 or any(b.is_suspicious(at) for b, at in watched)):
        return
    count = min(labels, len(residuals.pairs))
    s.fit_at = labels + min(labels, KEPT)
    if theirs.deployed and labels >= KEPT:
        s.fit_at = NEVER
    # A learner begins badly, and should do as well as it once has.
    places = np.arange(labels - (count if theirs.deployed else count // 2), labels)
    places %= len(residuals.pairs)
    forecasts, targets = residuals.pairs[places].T
    sizes = np.abs(forecasts - targets)
    if labels > KEPT and not theirs.deployed and sizes.mean() >= usual_errors(residuals)[0]:
        return
    bins = np.array_split(np.argsort(forecasts), np.clip(len(places) // BIN_LABELS, 1, BINS))
    least = max(sizes.mean() / 100, np.abs(targets).mean() * 1e-6, 1e-30)  # where errors were nil
    s.bins = len(bins)
    for at, each in enumerate(bins):
        unit = max(np.quantile(sizes[each], QUANTILE), least) * (1 + 1e-9)  # a tie is not large
        residuals.units[at] = np.median(forecasts[each]), unit
    residuals.usual[:] = 0
    restart(residuals.spread, 0)
    rescore(Box(residuals), performance.outcomes, places)
    hits = performance.outcomes["hits"][places]
    for bit, signal in enumerate(SIGNALS):
        performance.reference[signal] = np.count_nonzero(hits >> bit & 1), len(places)
        performance.observed[signal] = labels
        restart(performance.bank, signal, *performance.reference[signal])
    restart(performance.bank, OPENING)


def usual_errors(residuals: Residuals) -> tuple[float, float]:
    """The reference's mean absolute error and mean bias."""
    labels, errors, sizes, _ = residuals.usual.tolist()
    return (sizes / labels, errors / labels) if labels else (math.nan, math.nan)


@entry
def rescore(box: Box, outcomes: Any, usual: np.ndarray) -> None:
    """Score the remembered labels in new units. Those at the places `usual` join the reference."""
    residuals = box.state
    for at in range(len(residuals.pairs)):
        outcomes[at].hits = residuals.hits(residuals.error(at))
    for at in usual:
        residuals.add_usual(at)
        residuals.spread.signals[0].counts[residuals.cell(residuals.error(at))] += 1
