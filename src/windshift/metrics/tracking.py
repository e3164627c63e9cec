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
_QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS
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

    def without_silence(self) -> "Steps":
        """As if no time passed after the last earlier label."""
        return self._replace(gaps=np.where(np.arange(len(self.gaps)) < self.first, self.gaps, 1))

    def counts(self, cells: int, earlier: Ints, own: Ints) -> Floats:
        """Labels by step and cell. A negative cell is no label."""
        step = np.concatenate([self.of_earlier, self.of_rows + self.first])
        cell = np.concatenate([earlier, own])
        used = (np.minimum(step, cell) >= 0).nonzero()[0]
        places = (step * cells + cell).take(used)
        counts = np.bincount(places, self.weights.take(used), len(self.gaps) * cells)
        return np.asarray(counts, float).reshape(-1, cells)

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
    weights = np.concatenate([np.ones(len(earlier)), ~np.isnan(rows.label)])
    if budget < 1:
        known = weights > 0
        earned = np.diff(np.append(earlier, window)[known], prepend=-np.inf) * budget
        weights[known] = np.minimum(earned, 1)
    size = max(STEP, math.ceil((window[-1] - window[0] + 1) / MOST_STEPS))
    own = (window - window[0]).astype(np.intp) // size
    before = (earlier - window[0]).astype(np.intp) // size
    is_first = np.ones(len(before), bool)
    is_first[1:] = before[1:] != before[:-1]
    before = before[is_first]
    dropped = max(len(before) - MOST_STEPS, 0)
    places = np.concatenate([before[dropped:], np.arange(own[-1] + 1)])
    gaps = np.concatenate([[1], places[1:] - places[:-1]]) * size
    return Steps(is_first.cumsum() - 1 - dropped, own, len(before) - dropped, gaps, weights)


def drawn_states(steps: Steps, log_likelihood: Floats, departures: Floats) -> Ints:
    """By step of the window and draw. State 0 is no departure; `departures` weighs the others."""
    prior = np.append(UNCHANGED, (1 - UNCHANGED) * departures / departures.sum())
    likelihood = np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    jumps = -np.expm1(-steps.gaps / _HOLDS[:, None])
    jumps[:, 0] = _AT_FIRST
    beliefs, stays = np.empty((2, len(_HOLDS), steps.own, len(prior)))
    evidence = np.zeros(len(_HOLDS))
    for hold, each in enumerate(zip(jumps, beliefs, stays, strict=True)):
        belief = np.zeros(len(prior))
        belief[0] = 1
        evidence[hold] = _filter(likelihood, belief, _PRIOR_JUMPS * prior, *each)
    shares = np.exp(evidence - evidence.max()).cumsum()
    states = np.empty((steps.own, DRAWS), np.intp)
    _draw(beliefs.cumsum(2), stays, shares.searchsorted(_QUANTILES * shares[-1]), _UNIFORMS, states)
    return states


def central(draws: Floats) -> Ints:
    """The middle half. A remote chance of disaster belongs in the interval, not in the estimate."""
    return np.argsort(draws, kind="stable")[DRAWS // 4 : -DRAWS // 4]


@entry
def _filter(
    likelihood: Floats,
    belief: Floats,
    visited: Floats,
    jumps: Floats,
    beliefs: Floats,
    stays: Floats,
) -> float:
    """The labels' log-likelihood. For each of the last steps, it fills in the belief, and for each
    state the probability that it was held, not jumped to."""
    visits, evidence = _PRIOR_JUMPS, 0.0
    for step in range(len(likelihood)):
        jump, total, own = jumps[step], 0.0, max(step - len(likelihood) + len(beliefs), 0)
        for state in range(len(belief)):
            held = (1 - jump) * belief[state]
            expected = held + jump / visits * visited[state]
            stays[own, state] = held / expected
            belief[state] = expected * likelihood[step, state]
        for state in range(len(belief)):
            total += belief[state]
        for state in range(len(belief)):
            belief[state] = beliefs[own, state] = belief[state] * (1 / total)
            visited[state] += jump * belief[state]
        visits += jump
        evidence += math.log(total)
    return evidence


@entry
def _draw(cumulative: Floats, stays: Floats, holds: Ints, uniforms: Floats, states: Ints) -> None:
    """Backwards from the last step."""
    used, last = 0, len(states) - 1
    for draw in range(len(holds)):
        hold, state = holds[draw], 0
        for step in range(last, -1, -1):
            used = used + 2 if used + 2 < len(uniforms) else 0
            if step == last or uniforms[used] >= stays[hold, step + 1, state]:
                state, chosen = 0, uniforms[used + 1] * cumulative[hold, step, -1]
                while cumulative[hold, step, state] < chosen:
                    state += 1
            states[step, draw] = state
