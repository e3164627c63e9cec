"""Follows, from a few labels, how far a model has moved from its calibration.

The departure is one of a fixed set of states. It holds, and now and then jumps: to a state of the
prior, or to one that it has been in before.
"""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import entry
from windshift.metrics.rows import Rows

STEP = 125  # rows over which the state is taken to be constant
DRAWS = 512  # histories of the state that are drawn for each window
MOST_STEPS = 256  # in a window, and with labels before it
UNCHANGED = 0.5  # the prior probability of no departure
_HOLDS = np.array([500.0, 2000.0, 8000.0, 64000.0])  # rows between jumps; the labels choose
_PRIOR_JUMPS = 2.0  # what the prior is worth beside the jumps that were seen
_AT_FIRST = 0.5  # the probability that a jump came before the first label
_SHAPE_LABELS = 20  # what the states' forms are worth; set so that the intervals hold
_UNIFORMS = np.random.default_rng(0).random(1 << 16)
NORMALS = np.random.default_rng(1).standard_normal((2, DRAWS))


class Steps(NamedTuple):
    """A window's steps, after the earlier ones that have labels."""

    of_earlier: Ints  # by earlier label; negative if it is too old to count
    of_rows: Ints  # by row of the window, from 0
    first: int  # of the window's
    gaps: Floats  # rows since the step before
    weights: Floats  # of the earlier labels, and then of the window's rows

    @property
    def own(self) -> int:
        return len(self.gaps) - self.first

    def counts(self, cells: int, earlier: Ints, own: Ints) -> Floats:
        """Labels by step and cell. A negative cell is no label."""
        step, cell = np.append(self.of_earlier, self.of_rows + self.first), np.append(earlier, own)
        used = (step >= 0) & (cell >= 0)
        counts = np.bincount(
            (step * cells + cell)[used], self.weights[used], len(self.gaps) * cells
        )
        return counts.reshape(-1, cells).astype(float)

    def misfit(self, counts: Floats, calibrated: float, departed: float) -> float:
        """The variance of the calibration itself, as one over a number of labels.

        The `calibrated` labels count only until a departure, whose true form no state has exactly.
        """
        labels = counts[self.first :].sum() + min(counts[: self.first].sum(), _SHAPE_LABELS)
        return departed / (labels + _SHAPE_LABELS) + (1 - departed) / (calibrated + labels + 1)


def steps_of(labelled: Rows, rows: Rows, budget: float) -> Steps:
    """Of a window's `rows`, and the `labelled` ones before it.

    A label budget is spent in bursts after errors. So under one, a label weighs what the rows since
    the one before it have earned, which its own outcome cannot affect.
    """
    earlier, window = labelled.row, rows.row
    known = np.append(np.ones(len(earlier), bool), ~np.isnan(rows.label))
    weights = np.zeros(len(known))
    weights[known] = np.minimum(
        np.diff(np.append(earlier, window)[known], prepend=-np.inf) * budget, 1
    )
    size = max(STEP, math.ceil((window[-1] - window[0] + 1) / MOST_STEPS))
    own = ((window - window[0]) // size).astype(np.intp)
    before, which = np.unique((earlier - window[0]) // size, return_inverse=True)
    dropped = max(len(before) - MOST_STEPS, 0)
    places = np.append(before[dropped:], np.arange(own[-1] + 1))
    gaps = np.diff(places, prepend=places[0] - 1) * size
    return Steps(which - dropped, own, len(before) - dropped, gaps, weights)


def drawn_states(steps: Steps, log_likelihood: Floats, departures: Floats) -> Ints:
    """By step of the window and draw. State 0 is no departure; `departures` weighs the others."""
    prior = np.append(UNCHANGED, (1 - UNCHANGED) * departures / departures.sum())
    likelihood = np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    jumps = -np.expm1(-steps.gaps / _HOLDS[:, None])
    jumps[:, 0] = _AT_FIRST
    beliefs, stays = np.empty((2, len(_HOLDS), *likelihood.shape))
    evidence = np.zeros(len(_HOLDS))
    _filter(likelihood, jumps, prior, np.empty_like(prior), beliefs, stays, evidence)
    shares = np.exp(evidence - evidence.max()).cumsum()
    holds = np.searchsorted(shares, (np.arange(DRAWS) + 0.5) / DRAWS * shares[-1])
    states = np.empty((steps.own, DRAWS), np.intp)
    _draw(
        beliefs[:, steps.first :].cumsum(2),
        stays[:, steps.first :].copy(),
        holds,
        _UNIFORMS,
        states,
    )
    return states


def central(draws: Floats) -> Ints:
    """The middle half. A remote chance of disaster belongs in the interval, not in the estimate."""
    return np.argsort(draws, kind="stable")[DRAWS // 4 : -DRAWS // 4]


@entry
def _filter(
    likelihood: Floats,
    jumps: Floats,
    prior: Floats,
    visited: Floats,
    beliefs: Floats,
    stays: Floats,
    evidence: Floats,
) -> None:
    """Each step's belief, and for each state the probability that it was held, not jumped to."""
    for hold in range(len(jumps)):
        visits = _PRIOR_JUMPS
        for state in range(len(prior)):
            visited[state] = _PRIOR_JUMPS * prior[state]
        for step in range(len(likelihood)):
            jump, total = jumps[hold, step], 0.0
            for state in range(len(prior)):
                held = (1 - jump) * (beliefs[hold, step - 1, state] if step else 1.0 * (state == 0))
                expected = held + jump * visited[state] / visits
                stays[hold, step, state] = held / expected
                beliefs[hold, step, state] = expected * likelihood[step, state]
                total += beliefs[hold, step, state]
            for state in range(len(prior)):
                beliefs[hold, step, state] /= total
                visited[state] += jump * beliefs[hold, step, state]
            visits += jump
            evidence[hold] += math.log(total)


@entry
def _draw(cumulative: Floats, stays: Floats, holds: Ints, uniforms: Floats, states: Ints) -> None:
    """Backwards from the last step."""
    used, last = 0, len(states) - 1
    for draw in range(len(holds)):
        hold, state = holds[draw], 0
        for step in range(last, -1, -1):
            used = (used + 2) % len(uniforms)
            if step == last or uniforms[used] >= stays[hold, step + 1, state]:
                state, chosen = 0, uniforms[used + 1] * cumulative[hold, step, -1]
                while cumulative[hold, step, state] < chosen:
                    state += 1
            states[step, draw] = state
