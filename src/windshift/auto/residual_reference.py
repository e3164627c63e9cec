"""When and how a regressor's units of error, and its reference in them, are fitted."""

import math

import numpy as np

from windshift.auto.dependence import SIGNIFICANT
from windshift.auto.evidence import CELLS, restart
from windshift.auto.performance import KEPT, OPENING, WARM_UP, Performance
from windshift.auto.residuals import (
    CELLS_A_UNIT,
    FIRST_FIT,
    MAE,
    SIGNALS,
    Residuals,
    count_hits,
    rescore,
)
from windshift.core.arrays import Floats
from windshift.core.box import Box

QUANTILE = 0.8  # of the errors' sizes: the unit, beyond which an error is large
BIN_LABELS = 100  # at least, in each bin of the forecast
UNLIKE = 0.25  # a change in a unit that chance does not give
NEVER = 2**62


def refit(residuals: Residuals, performance: Performance) -> None:
    """At each doubling of the labels, through the reference or else the stream's first stretch."""
    s, theirs = residuals.scalars[0], performance.scalars[0]
    labels, s.wants_fit = int(theirs.labels), False
    s.fit_at = labels + FIRST_FIT
    if theirs.deployed and s.bins and (theirs.has_reference or theirs.since or theirs.lead >= 0):
        s.fit_at = NEVER
    elif theirs.live_labels and _may_hold_a_change(residuals, performance):
        return
    elif theirs.deployed:
        s.fit_at = NEVER if theirs.live_labels and labels >= KEPT else 2 * labels
        fit_to_sample(
            residuals, performance, only_if_unlike=labels > KEPT and not theirs.live_labels
        )
    else:  # a learner begins badly, and should do as well as it once has
        s.fit_at, ring = labels + min(labels, KEPT), len(residuals.pairs)
        pairs = residuals.pairs[np.arange(labels - min(labels, ring) // 2, labels) % ring]
        if labels <= KEPT or np.abs(np.diff(pairs)).mean() < residuals.usual[MAE]:
            _fit(residuals, performance, pairs, in_order=True)


def end_reference(residuals: Residuals, performance: Performance) -> None:
    theirs = performance.scalars[0]
    if theirs.deployed and theirs.labels >= 2 * WARM_UP:
        fit_to_sample(residuals, performance, only_if_unlike=theirs.labels > KEPT)
        residuals.usual[:2] = residuals.totals / theirs.labels
    # An alarm must be borne out by production's own rows.
    performance.bank.bets["evidence"] = residuals.spread.bets["evidence"] = 0


def fit_to_sample(residuals: Residuals, performance: Performance, only_if_unlike: bool) -> bool:
    """To all the labels so far. False if the units were good enough as they were."""
    labels = int(performance.scalars[0].labels)
    pairs = residuals.sample[:labels]
    if only_if_unlike:
        changes = [unit / residuals.unit(at) for at, unit in _units(pairs, len(residuals.units))]
        if np.abs(np.log(changes)).max() < UNLIKE:
            return False
    _fit(residuals, performance, pairs, in_order=labels <= len(pairs))
    return True


def _may_hold_a_change(residuals: Residuals, performance: Performance) -> bool:
    """A suspicion may also be of an unlucky reference: a short one, if it outlasts it by far."""
    watched = [(performance.bank, at) for at in (OPENING, *SIGNALS)] + [(residuals.spread, 0)]
    fitted, labels = residuals.scalars[0].fitted, performance.scalars[0].labels
    is_firm = fitted >= max(FIRST_FIT * residuals.allowances[1], min(labels, KEPT) / 3)
    is_suspicious = is_firm and any(bank.is_suspicious(at) for bank, at in watched)
    return is_suspicious or performance.scalars[0].lead >= 0


def _units(pairs: Floats, most: int) -> Floats:
    sizes = np.abs(pairs[:, 0] - pairs[:, 1])
    bins = np.array_split(np.argsort(pairs[:, 0]), np.clip(len(pairs) // BIN_LABELS, 1, most))
    least = max(np.quantile(sizes, 0.99) / 1000, np.abs(pairs).mean() * 1e-6, 1e-30)  # for no error
    units = [max(np.quantile(sizes[each], QUANTILE), least) for each in bins]
    centres = [np.median(pairs[each, 0]) for each in bins]
    return np.column_stack([centres, np.multiply(units, 1 + 1e-9)])  # so that a tie is not large


def _fit(residuals: Residuals, performance: Performance, pairs: Floats, in_order: bool) -> None:
    s, fitted = residuals.scalars[0], _units(pairs, len(residuals.units))
    s.bins, s.fitted, residuals.units[: len(fitted)] = len(fitted), len(pairs), fitted
    errors, units = pairs[:, 0] - pairs[:, 1], np.interp(pairs[:, 0], *fitted.T)
    residuals.usual[:] = np.abs(errors).mean(), errors.mean(), units.mean()
    if in_order:
        bounded = np.clip(errors / units, -CELLS / CELLS_A_UNIT, CELLS / CELLS_A_UNIT)
        residuals.allowances[:] = [*map(_variance_inflation, (bounded, np.abs(bounded)))]
    hits = np.zeros(len(SIGNALS))
    restart(residuals.spread, 0)
    count_hits(Box(residuals), pairs, hits)
    rescore(Box(residuals), performance.outcomes)
    for signal, count in zip(SIGNALS, hits, strict=True):
        performance.reference[signal] = count, len(pairs)
        performance.observed[signal] = performance.scalars[0].labels
        restart(performance.bank, signal, count, len(pairs))
    restart(performance.bank, OPENING)


def _variance_inflation(series: Floats) -> float:
    """As an AR(1) series. Amounts show it far sooner than the rates that are cut from them."""
    gaps, error = series - series.mean(), 1 / math.sqrt(len(series))
    correlation = float(gaps[1:] @ gaps[:-1] / max(gaps @ gaps, 1e-9))
    if correlation < SIGNIFICANT * error:
        return 1.0
    correlation += 2 * error * (1 - correlation**2)  # a short series understates it
    return (1 + correlation) / max(1 - correlation, error**2)
