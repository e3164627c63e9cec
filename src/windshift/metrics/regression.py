"""A regressor's metrics over a window in which some labels are missing."""

from functools import cached_property

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.metrics import measures
from windshift.metrics.rows import Rows
from windshift.metrics.sums import mean_known, window_means
from windshift.metrics.tracking import DRAWS, NORMALS, Steps, central, drawn_states

_BINS, _BIN_LABELS = 16, 100  # of the prediction: at most, and the fewest labels in each
_OWN_LABELS = 100  # what the tracked state is worth beside the mean of a window's own labels
_EDGES = np.sinh(np.linspace(-5, 5, 51))  # of errors, in units of their usual size
_UNITS = [0, 1, 2, 0]  # by metric, the loss that it is measured in: for bias, the absolute error

# A departure adds a bias, in those units, and multiplies the spread.
_BIAS, _SPREAD = (
    grid.ravel()
    for grid in np.meshgrid(
        np.sinh(0.2 * np.array(sorted(range(-20, 21), key=abs))),
        2 ** (np.array([0, -4, -2, -1, 1, 2, 3, 4, 6, 8, 11]) / 3),
    )
)
_DEPARTURES = np.exp(-np.abs(np.arcsinh(_BIAS)) - 2 * np.abs(np.log(_SPREAD)))[1:]
# The errors that a state would move onto an edge, in order; and their places by edge and state.
_LIMITS, _PLACES = np.unique((_EDGES[:, None] - _BIAS) / _SPREAD, return_inverse=True)


class ErrorProfile:
    """The errors that labelled rows show at each size of prediction."""

    def __init__(self, labelled: Rows) -> None:
        self.labels, self._labelled = len(labelled), labelled
        if not self.labels:
            return
        self._losses = losses = measures.regression_losses(labelled)
        order = np.argsort(labelled.prediction, kind="stable")
        bins = min(max(self.labels // _BIN_LABELS, 1), _BINS)
        sizes = self.labels // bins + (np.arange(bins) < self.labels % bins)
        self._centres = window_means(labelled.prediction[order], sizes)
        means = window_means(losses.take(order, 1), sizes)
        self.usual = mean_known(losses)
        self._means = np.where(np.isnan(means), self.usual[:, None], means)
        self._means[0] = np.maximum(self._means[0], max(losses[0].mean() / 100, 1e-100))

    def expected(self, rows: Rows) -> Floats:
        """By metric and row, as `regression_losses`."""
        return np.array([np.interp(rows.prediction, self._centres, each) for each in self._means])

    def cells(self, rows: Rows) -> Ints:
        """-1 for no label."""
        errors = (rows.prediction - rows.label) / np.interp(
            rows.prediction, self._centres, self._means[0]
        )
        return np.where(np.isnan(errors), -1, np.searchsorted(_EDGES, errors))

    @cached_property
    def _expected_losses(self) -> Floats:
        return self.expected(self._labelled)

    @cached_property
    def states(self) -> tuple[Floats, Floats]:
        """By state: each cell's log-likelihood; and how each metric's loss changes.

        That is as a multiple of what is expected, or for bias, of the expected size.
        """
        sizes = self._expected_losses[0]
        errors = np.sort(self._losses[3] / sizes)
        below = np.bincount(_LIMITS.searchsorted(errors), None, len(_LIMITS)).cumsum().take(_PLACES)
        shares = np.diff(below, axis=0, prepend=0, append=len(errors)) / len(errors)
        shares = (np.roll(shares, 1, 0) + 6 * shares + np.roll(shares, -1, 0)) / 8
        sums, negative = np.append(0, errors.cumsum()), np.searchsorted(errors, -_BIAS / _SPREAD)
        mean = _BIAS + _SPREAD * errors.mean()
        size = mean - 2 * (_BIAS * negative + _SPREAD * sums[negative]) / len(errors)
        square = mean**2 + _SPREAD**2 * errors.var()
        losses = np.array([size, square, self._relative(sizes)])
        changes = losses / np.maximum(losses[:, :1], 1e-12) - 1
        return np.log(shares + 0.1 / len(errors)), np.vstack([changes, mean - mean[0]])

    def _relative(self, sizes: Floats) -> Floats:
        """By state: the mean relative error of some rows, whose labels move with their errors."""
        rows, some = self._labelled, slice(None, None, self.labels // _BIN_LABELS + 1)
        errors = np.array([_BIAS, _SPREAD]).T @ [sizes[some], self._losses[3, some]]
        least = np.abs(rows.label).min(initial=np.inf, where=rows.label != 0)
        return (np.abs(errors) / np.maximum(np.abs(rows.prediction[some] - errors), least)).mean(1)

    @cached_property
    def variances(self) -> Floats:
        """By metric: of a row's loss, in units of the loss expected (for bias, of its size)."""
        expected = self._expected_losses
        squares = mean_known((self._losses - expected) ** 2)
        return squares / np.maximum((expected[_UNITS] ** 2).mean(1), 1e-300)


@np.errstate(invalid="ignore")
def estimated(
    profile: ErrorProfile, rows: Rows, earlier: Rows, steps: Steps, trust: float
) -> Floats:
    """By metric: the estimate, and the ends of its 95% interval."""
    if profile.labels < 2:
        return np.full((4, 3), np.nan)
    unknown = np.isnan(rows.label)
    expected, losses = profile.expected(rows), measures.regression_losses(rows[~unknown])
    count = int(unknown.sum())
    log_likelihood, by_state = profile.states
    counts = steps.counts(len(log_likelihood), profile.cells(earlier), profile.cells(rows))
    states: Ints = np.zeros((steps.own, DRAWS), np.intp)
    if counts.any() or trust < 1:
        states = drawn_states(steps, counts @ log_likelihood, _DEPARTURES)
    changes, units = by_state.take(states, 1), expected[_UNITS]
    by_step = np.array([np.bincount(steps.of_rows, each * unknown, steps.own) for each in units])
    draws = (by_step[..., None] * changes).sum(1)
    middle = central(draws[0])
    centre = draws[:, middle].mean(1)
    if not counts.any():
        # A regressor says nothing of its own doubt, so only labels can show that it has improved.
        centre = np.maximum(count * profile.usual - expected.sum(1), 0) * [1, 1, 1, 0]
    # What the states cannot express shows in the window's own labels.
    fitted = expected + units * changes[..., middle].mean(2)[:, steps.of_rows]
    weights = steps.weights[len(earlier) :][~unknown]
    missed = np.nansum((losses - fitted[:, ~unknown]) * weights, 1)
    correction = count * missed / (weights.sum() + _OWN_LABELS)
    base = np.nansum(losses, 1) + expected[:, unknown].sum(1) + correction
    growth = 1 + changes.mean((1, 2))[_UNITS] * bool(counts.any())
    chance = profile.variances * (units[:, unknown] ** 2).sum(1) * growth**2
    misfit = steps.misfit(counts, profile.labels, (states > 0).mean())
    chance *= 1 + count * (misfit + weights.sum() / (weights.sum() + _OWN_LABELS) ** 2)
    draws = np.sort(draws + np.sqrt(chance)[:, None] * NORMALS[0])
    low, high = draws[:, DRAWS // 40], draws[:, -1 - DRAWS // 40] + centre * (not counts.any())
    limits = np.minimum(low, centre), np.maximum(high, centre)
    means = (base + np.array([centre, *limits])) / (count + np.isfinite(losses).sum(1))
    means[:, :3] = np.maximum(means[:, :3], 0)
    return measures.from_mean_losses(means.T)
