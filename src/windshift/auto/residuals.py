"""Signals from a regressor's residuals: large errors, bias each way, outliers and spread.

An error is measured in units of the size that was usual for such a forecast, so a busy hour or a
dear house is no drift. All but the spread are then rates, which `Performance` bets on.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.evidence import CELLS, Bank, Terms, new_bank, plain_terms
from windshift.auto.performance import (
    COUNT,
    HITS,
    KEPT,
    OPENING,
    RESIDUAL_SIGNALS,
    Performance,
)
from windshift.auto.signals import RESIDUAL_SIZE
from windshift.core.arrays import Floats, Scalars, scalars, within
from windshift.core.box import Box
from windshift.core.jit import entry, inlined, state
from windshift.core.layout import Capacity
from windshift.core.random import scramble

LARGE, UNDER, OVER, OUTLIER = SIGNALS = RESIDUAL_SIGNALS
SPREAD_SHARE = 0.12  # of the labels' false alarms: what bands and precisions leave unused

TO_ONE_SIDE = 0.6  # units; about half of the errors are beyond it
FAR_OUT = 4.0  # units; five standard deviations of a normal error
CELLS_A_UNIT = 6
BINS = 8  # of the forecast, at most
FIRST_FIT = 64  # labels
FORECAST, TARGET = 0, 1
MAE, BIAS, UNIT = range(3)


@state
class Residuals(NamedTuple):
    """Its arrays are empty for a classifier."""

    scalars: Scalars
    units: Floats  # for each bin: a forecast, and the unit there
    usual: Floats  # the reference's mean absolute error, mean bias and mean unit
    totals: Floats  # of the first two, over all labels
    allowances: Floats  # for dependence, as the reference showed it: of errors, and of their sizes
    pairs: Floats  # forecasts and targets, beside `Performance.outcomes`
    sample: Floats  # the same, drawn evenly from all labels
    spread: Bank

    def see(self, performance: Performance, now: Any, hour: int, terms: Terms) -> bool:
        """As `Performance.see`."""
        s, theirs = self.scalars[0], performance.scalars[0]
        for at in range(len(self.pairs) if now.corrected_label >= 0 else 0):
            if performance.outcomes[at].row == now.labelled_row:
                performance.outcomes[at].row = -1
        outcome = performance.keep(now)
        at = (theirs.labels - 1) % len(self.pairs)
        self.pairs[at, FORECAST], self.pairs[at, TARGET] = now.forecast, now.target
        error = self.error(now.forecast, now.target)
        outcome.hits, theirs.classes = self.hits(error), 2
        s.wants_fit = theirs.labels >= s.fit_at
        self.add_to_sample(now, theirs.labels)
        if s.bins == 0 or performance.is_outdated(outcome):
            return s.wants_fit
        _even_sides(performance)
        alarm = False
        for bit in range(len(SIGNALS) if theirs.deployed else len(SIGNALS) - 1):
            hit = outcome.hits >> bit & 1
            least = self.allowances[0 if SIGNALS[bit] in (UNDER, OVER) else 1]
            own = plain_terms(terms.every, 0.0, terms.repeats, least)
            asked, seasonal = performance.score(SIGNALS[bit], hit, hour, now, own)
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
            self.spread.fit(0, plain_terms(every, 0.0, 1.0, shared))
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

    def error(self, forecast: float, target: float) -> float:
        """In units. Below 0, the model under-predicted."""
        return (forecast - target) / self.unit(forecast)

    def is_large(self, now: Any) -> bool:
        return abs(self.error(now.forecast, now.target)) > 1

    def hits(self, error: float) -> int:
        """A bit for each of SIGNALS, and a last one that is always set."""
        sides = 2 * (error < -TO_ONE_SIDE) + 4 * (error > TO_ONE_SIDE)
        return (abs(error) > 1) + sides + 8 * (abs(error) > FAR_OUT) + 16

    def cell(self, error: float) -> int:
        return int(min(abs(error) * CELLS_A_UNIT, CELLS - 1))

    def add_to_sample(self, now: Any, labels: int) -> None:
        """A reservoir, which is in order until it is full."""
        self.totals[MAE] += abs(now.forecast - now.target)
        self.totals[BIAS] += now.forecast - now.target
        at = labels - 1
        if at >= len(self.sample):
            at = int(np.int64(scramble(np.uint64(labels)) >> np.uint64(1))) % labels
        if at < len(self.sample):
            self.sample[at, FORECAST], self.sample[at, TARGET] = now.forecast, now.target

    def all_valid(self) -> bool:
        return within(self.scalars["bins"], 0, self.units.shape[1] + 1)


@inlined
def _even_sides(performance: Performance) -> None:
    """A model that sheds its bias errs more often on the other side, and is no worse for it."""
    reference = performance.reference
    if min(reference[UNDER, COUNT], reference[OVER, COUNT]) > 0:
        under, over = performance.usual(UNDER), performance.usual(OVER)
        rarer = UNDER if under < over else OVER
        reference[rarer, HITS] += abs(under - over) * (reference[rarer, COUNT] + 1)


def new_residuals(capacity: Capacity, regression: bool) -> Residuals:
    spread, kept = new_bank([RESIDUAL_SIZE] * regression), min(KEPT, capacity.rows) * regression
    spread.signals["scores"] = np.arange(CELLS)
    return Residuals(
        scalars(bins=0, fitted=0, fit_at=FIRST_FIT, wants_fit=False),
        np.zeros((BINS * regression, 2)),
        np.full(3 * regression, np.nan),
        np.zeros(2 * regression),
        np.ones(2 * regression),
        np.zeros((kept, 2)),
        np.zeros((kept, 2)),
        spread,
    )


@entry
def rescore(box: Box, outcomes: Any) -> None:
    """Score the remembered labels in new units."""
    residuals = box.state
    for at in range(len(residuals.pairs)):
        error = residuals.error(residuals.pairs[at, FORECAST], residuals.pairs[at, TARGET])
        outcomes[at].hits = residuals.hits(error)


@entry
def count_hits(box: Box, pairs: Floats, hits: Floats) -> None:
    """For each of SIGNALS. The sizes join the spread's baseline."""
    residuals = box.state
    for at in range(len(pairs)):
        error = residuals.error(pairs[at, FORECAST], pairs[at, TARGET])
        residuals.spread.signals[0].counts[residuals.cell(error)] += 1
        for bit in range(len(hits)):
            hits[bit] += residuals.hits(error) >> bit & 1
