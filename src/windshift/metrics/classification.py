"""A classifier's metrics over a window in which some labels are missing."""

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.calibration import LEAST, Calibration, expit, logit
from windshift.metrics.catalog import LOSSES, OF_CLASSES, OF_PREDICTIONS
from windshift.metrics.measures import Counts
from windshift.metrics.rows import Rows
from windshift.metrics.scores import of_scores
from windshift.metrics.tracking import DRAWS, NORMALS, Steps, central, drawn_states

# A departure either shifts the log-odds of an error, or makes a share of rows wrong at any score.
_SHIFTS = np.sinh(np.arange(-12, 19) * 0.15)
_SHIFTS = _SHIFTS[_SHIFTS != 0]
_SHARES = np.sin(np.linspace(0.08, 1.45, 28)) ** 2
_DEPARTURES = np.append(np.exp(-np.abs(np.arcsinh(_SHIFTS)) / 3), np.exp(-_SHARES))
_LEVELS = np.linspace(-1, 1, 75) * -np.log(LEAST)  # log-odds to which rows are rounded
_SHIFT = np.concatenate([[0], _SHIFTS, 0 * _SHARES])
_SHARE = np.concatenate([[0], 0 * _SHIFTS, _SHARES])
_WRONG = _SHARE + (1 - _SHARE) * expit(_LEVELS[:, None] + _SHIFT)  # by level and state
_LOG_LIKELIHOOD = np.log(np.concatenate([1 - _WRONG, _WRONG]))
_HIGHEST = np.array([np.inf if name in LOSSES else 1 for name in OF_CLASSES])


def estimated(
    calibration: Calibration, rows: Rows, earlier: Rows, steps: Steps, trust: float
) -> Floats:
    """By metric: the estimate, and the ends of its 95% interval.

    Each source of doubt is moved to its own limits, and the changes are added in quadrature.
    `trust` is below 1 where the rows are far from those of the calibration.
    """
    task, unknown = calibration.task, np.isnan(rows.label)
    expected, expected_earlier = calibration.wrong(rows), calibration.wrong(earlier)
    if np.isnan(expected).any():
        return np.full((len(OF_CLASSES), 3), np.nan)
    cells, earlier_cells = _cells(rows, expected), _cells(earlier, expected_earlier)
    wrong = np.where(unknown, expected, rows.prediction != rows.label)
    moves, inflation = [], np.ones(len(rows))
    # Misses and false alarms move apart, so two classes are followed one by one.
    for side in range(2 if task.classes == 2 else 1):
        mine, mine_earlier = (
            (each.prediction == side) | (task.classes > 2) for each in (rows, earlier)
        )
        if not (unlabelled := mine & unknown).any():
            continue
        counts = steps.counts(
            len(_LOG_LIKELIHOOD),
            np.where(mine_earlier, earlier_cells, -1),
            np.where(mine & ~unknown, cells, -1),
        )
        errors, departed = np.full(DRAWS, expected[unlabelled].sum()), 0.0
        if counts.any() or trust < 1:
            tracked, errors, departed = _tracked(steps, counts, unlabelled, cells, expected)
            wrong[unlabelled] = tracked if counts.any() else wrong[unlabelled]
        calibrated = calibration.predicted[side] if task.classes == 2 else calibration.labels
        inflation[unlabelled] = factor = 1 + unlabelled.sum() * steps.misfit(
            counts, calibrated, departed
        )
        for move in _error_limits(wrong[unlabelled], errors, factor, NORMALS[side]):
            moves.append(np.zeros(len(rows)))
            moves[-1][unlabelled] = move
    if unknown.all() and trust < 1:
        usual = task.losses(earlier).mean() if len(earlier) else calibration.overall
        wrong = _without_gain(wrong, usual, trust)
    tilt = _tilt(rows, wrong, expected, inflation)
    right = np.clip(1 - wrong - np.array([0 * wrong, *moves, tilt, -tilt]), 0, 1)
    by_class = _expected_counts(calibration, rows, earlier, right)
    by_score = of_scores(task, rows, np.array([len(rows)]), right=right)
    found = np.array([*map(by_class.metric, OF_PREDICTIONS), *by_score[..., 0]])
    estimate, changes = found[:, 0], np.nan_to_num(found[:, 1:] - found[:, :1])
    down, up = (np.sqrt((np.maximum(sign * changes, 0) ** 2).sum(1)) for sign in (-1, 1))
    high = np.minimum(estimate + up, _HIGHEST)
    return np.array([estimate, np.maximum(estimate - down, 0), high]).T


def _expected_counts(calibration: Calibration, rows: Rows, earlier: Rows, right: Floats) -> Counts:
    """By scenario."""
    task, predictions = calibration.task, rows.prediction.astype(np.intp)
    predicted = np.bincount(predictions, minlength=task.classes)
    hits = np.array([np.bincount(predictions, each, task.classes) for each in right])
    missed = predicted - hits
    if task.classes == 2:
        return Counts(task, hits, predicted, hits + missed[:, ::-1])
    known = Counts.of(task, labelled := rows.labelled())
    missed = np.maximum(missed - (known.predicted - known.hits), 0)
    actual = hits + (known.actual - known.hits) + missed @ calibration.confusion(earlier + labelled)
    return Counts(task, hits, predicted, actual)


def _without_gain(wrong: Floats, usual: float, trust: float) -> Floats:
    """Far from its reference a model is often surer of itself, and seldom better."""
    gain = max(usual - wrong.mean(), 0)
    return wrong + (1 - trust) * gain * (1 - wrong) / (1 - wrong.mean())


def _cells(rows: Rows, expected: Floats) -> Ints:
    """Each row's line of the log-likelihoods: by its level, and whether it was wrong."""
    level = np.rint((logit(expected) - _LEVELS[0]) / (_LEVELS[1] - _LEVELS[0])).astype(np.intp)
    return level + len(_LEVELS) * (np.abs(rows.prediction - rows.label) > 0)


def _tracked(
    steps: Steps, counts: Floats, unlabelled: Flags, cells: Ints, expected: Floats
) -> tuple[Floats, Floats, float]:
    """Each unlabelled row's chance of being wrong, draws of the errors expected of them all, and
    the probability of a departure."""
    states = drawn_states(steps, counts @ _LOG_LIKELIHOOD, _DEPARTURES)
    step, level = steps.of_rows[unlabelled], cells[unlabelled]
    levels, kinds = _WRONG.shape
    places = states + kinds * np.arange(steps.own)[:, None]
    present = np.bincount(step * levels + level, minlength=steps.own * levels).reshape(-1, levels)
    rounding = expected[unlabelled] - _WRONG[level, 0]
    errors = (present @ _WRONG).take(places).sum(0) + rounding.sum()
    middle = places[:, central(errors)]
    shares = (
        np.bincount(middle.ravel(), minlength=steps.own * kinds).reshape(-1, kinds)
        / middle.shape[1]
    )
    wrong = np.clip((shares @ _WRONG.T)[step, level] + rounding, LEAST / 10, 1 - LEAST / 10)
    return wrong, errors, float((states > 0).mean())


def _error_limits(wrong: Floats, errors: Floats, inflation: float, normals: Floats) -> list[Floats]:
    """The changes to rows' chances that take their errors to the 2.5% and 97.5% quantiles."""
    count, total = len(wrong), wrong.sum()
    sharpness = (wrong * (1 - wrong)).sum() / (total * (1 - total / count))
    # Chance in these rows and in the calibration's, on the scale where it is nearly normal.
    spread = np.sqrt(sharpness * inflation / count) / 2
    angles = np.arcsin(np.sqrt(np.clip(errors / count, 0, 1))) + spread * normals
    limits = np.sort(angles)[[DRAWS // 40, -1 - DRAWS // 40]]
    low, high = count * np.sin(np.clip(limits, 0, np.pi / 2)) ** 2
    low, high = np.floor(min(low, total)), np.ceil(max(high, total))
    return [wrong * (low / total - 1), (1 - wrong) * (high - total) / (count - total)]


def _tilt(rows: Rows, wrong: Floats, expected: Floats, inflation: Floats) -> Floats:
    """Two standard deviations of errors moving between sure rows and doubtful ones."""
    variance = wrong * (1 - wrong)
    order, rank = expected.argsort(), np.empty(len(rows))
    ranked = expected.take(order)
    rank[order] = ranked.searchsorted(ranked)
    sides = rows.prediction.astype(np.intp)
    rank -= (np.bincount(sides, rank * variance) / (np.bincount(sides, variance) + 1e-12))[sides]
    variance *= inflation
    return 1.96 * variance * rank / np.sqrt(variance @ rank**2 + 1e-12)
