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
PLACES = 40  # the independent tests that a search for a change is worth, 20; doubled as it repeats


def refit(residuals: Residuals, performance: Performance) -> None:
    """At each doubling of the labels, through the reference or else the stream's first stretch."""
    schedule, counts = residuals.scalars[0], performance.scalars[0]
    labels, is_live = int(counts.labels), counts.live_labels > 0
    schedule.wants_fit, schedule.fit_at = False, labels + FIRST_FIT
    if _is_final(residuals, performance):
        schedule.fit_at = NEVER
    elif is_live and _may_hold_a_change(residuals, performance):
        return
    elif counts.deployed and is_live:
        schedule.fit_at = min(2 * labels, KEPT) if labels < KEPT else NEVER
        fit_to_sample(residuals, performance, only_if_unlike=False)
    elif counts.deployed:
        schedule.fit_at = 2 * labels
        fit_to_sample(residuals, performance, only_if_unlike=labels > KEPT)
    else:  # a learner begins badly, and should do as well as it once has
        schedule.fit_at, ring = labels + min(labels, KEPT), len(residuals.pairs)
        pairs = residuals.pairs[np.arange(labels - min(labels, ring) // 2, labels) % ring]
        if labels <= KEPT or np.abs(np.diff(pairs)).mean() < residuals.usual[MAE]:
            _fit(residuals, performance, pairs, in_order=True)


def end_reference(residuals: Residuals, performance: Performance) -> None:
    counts = performance.scalars[0]
    if counts.deployed and counts.labels >= 2 * WARM_UP:
        fit_to_sample(residuals, performance, only_if_unlike=counts.labels > KEPT)
        residuals.usual[:2] = residuals.totals / counts.labels
    # An alarm must be borne out by production's own rows.
    performance.bank.bets["evidence"] = residuals.spread.bets["evidence"] = 0


def fit_before_change(residuals: Residuals, performance: Performance, every: float) -> int | None:
    """If the stream's first stretch holds a change, fit to the labels before it, and give its row.

    Bets need a baseline, so they miss a fault that begins among the first labels. Looking back
    from many later labels shows it. `every` is the rows between false alarms.
    """
    counts = performance.scalars[0]
    labels = int(counts.labels)
    is_first_stretch = counts.deployed and counts.live_labels and labels <= KEPT
    if not is_first_stretch or _is_final(residuals, performance):
        return None
    pairs = residuals.sample[:labels]
    units = np.interp(pairs[:, 0], *_units(pairs, len(residuals.units)).T)
    evidence, before = _clearest_change((pairs[:, 0] - pairs[:, 1]) / units)
    if evidence < math.log(PLACES * max(every / labels, 1)):
        return None
    _fit(residuals, performance, pairs[:before], in_order=True)
    return max(int(performance.outcomes["row"][before]), 0)


def _is_final(residuals: Residuals, performance: Performance) -> bool:
    """A deployed model's units stay once it has had a reference or an incident."""
    counts = performance.scalars[0]
    is_vouched_for = counts.has_reference or counts.since or counts.lead >= 0
    return bool(counts.deployed and residuals.scalars[0].bins and is_vouched_for)


def _clearest_change(errors: Floats) -> tuple[float, int]:
    """A shift, or a rise in size: its evidence in nats, and the errors before it.

    A shift is judged by Mann and Whitney's test. The sizes' ranks are made exponential (Savage's
    scores), as what a wider spread changes most is the largest errors.
    """
    labels, signed, sizes = len(errors), _ranks(errors) - 0.5, -np.log1p(-_ranks(abs(errors)))
    before = np.arange(WARM_UP, labels - WARM_UP)
    after = labels - before
    shifts = signed.cumsum()[before - 1] ** 2 / (2 * (signed.var() or 1) * before * after / labels)
    early = sizes.cumsum()[before - 1] / sizes.mean() / before
    rises = -before * np.log(early) - after * np.log((labels - before * early) / after)
    evidence = np.maximum(shifts, rises * (early < 1))
    cut = int(before[evidence.argmax()])
    for scores in (signed, sizes):  # else the change itself would pass for dependence
        scores[:cut] -= scores[:cut].mean()
        scores[cut:] -= scores[cut:].mean()
    return float(evidence.max()) / max(map(_variance_inflation, (signed, sizes))), cut


def _ranks(values: Floats) -> Floats:
    """Between 0 and 1. Ties share theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places] / len(values)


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
    """A suspicion counts only against a reference that is too long to be merely unlucky."""
    watched = [(performance.bank, at) for at in (OPENING, *SIGNALS)] + [(residuals.spread, 0)]
    fitted, labels = residuals.scalars[0].fitted, performance.scalars[0].labels
    is_firm = fitted >= max(FIRST_FIT * residuals.allowances[1], min(labels, KEPT) / 3)
    is_suspicious = is_firm and any(bank.is_suspicious(at) for bank, at in watched)
    return is_suspicious or performance.scalars[0].lead >= 0


def _units(pairs: Floats, most: int) -> Floats:
    """For each bin of the forecast: its middle, and the size of error that is a unit there."""
    sizes = np.abs(pairs[:, 0] - pairs[:, 1])
    bins = np.array_split(np.argsort(pairs[:, 0]), np.clip(len(pairs) // BIN_LABELS, 1, most))
    least = max(np.quantile(sizes, 0.99) / 1000, np.abs(pairs).mean() * 1e-6, 1e-30)  # for no error
    units = [max(np.quantile(sizes[each], QUANTILE), least) for each in bins]
    centres = [np.median(pairs[each, 0]) for each in bins]
    return np.column_stack([centres, np.multiply(units, 1 + 1e-9)])  # so that a tie is not large


def _fit(residuals: Residuals, performance: Performance, pairs: Floats, in_order: bool) -> None:
    fitted = _units(pairs, len(residuals.units))
    residuals.units[: len(fitted)] = fitted
    residuals.scalars["bins"], residuals.scalars["fitted"] = len(fitted), len(pairs)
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
