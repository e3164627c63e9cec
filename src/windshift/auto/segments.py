"""Signals from the errors within each range of a number and each frequent category."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.evidence import Bank, Terms, new_bank, restart
from windshift.auto.performance import (
    FEWEST_ERRORS,
    INSIDE,
    KEPT,
    MOST_ALLOWANCE,
    MOST_RECORD,
    OUTSIDE,
    OVERALL,
    UNPLACED,
    WARM_UP,
    Performance,
)
from windshift.auto.profiles import cell_of
from windshift.auto.signals import RANGE_ERROR, STRIDES
from windshift.core.arrays import Flags, Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity

SEGMENTS_SHARE = 0.1  # of the labels' false alarms
CUTS = np.array([0.03, *np.linspace(0.08, 0.92, 12), 0.97])  # quantiles between the ranges
BLANK = len(CUTS) + 1  # the range of a missing value
RANGES = BLANK + 1  # signals for each feature
FIRST_FIT = 256  # labels
MOST_CONDITIONS = 2
NEVER = 1 << 62
# A category is the range that holds only its slot. Bounds of NaN ask for a blank.
CONDITION = np.dtype([("column", "i4"), ("above", "f4"), ("up_to", "f4")])


@state
class Segments(NamedTuple):
    """Its columns are `AutoWatcher.features`. It has none but for a deployed classifier."""

    scalars: Scalars
    latest: Floats  # by label and column, beside `Performance.outcomes`
    usual: Floats  # the same, of the labels that were kept when the model was good,
    usual_errors: Flags  # and whether each was an error
    edges: Floats  # by column: where its ranges end
    bank: Bank
    ended: Ints  # room for the signals whose stride a label has ended
    conditions: Any  # of the open incident's segment

    def side(self, x: Floats, features: Ints, now: Any) -> int:
        """Whether a label's row is in the open incident's segment."""
        if len(self.edges) == 0 or now.corrected_label >= 0:
            return UNPLACED
        inside = self.scalars[0].conditions > 0
        for index in range(self.scalars[0].conditions):
            condition = self.conditions[index]
            value = np.float32(x[features[condition.column]])
            both_blank = math.isnan(value) and math.isnan(condition.above)
            inside &= both_blank or condition.above < value <= condition.up_to
        return INSIDE if inside else OUTSIDE

    def see(
        self, performance: Performance, x: Floats, features: Ints, now: Any, terms: Terms
    ) -> bool:
        """Take the label that `performance` has just kept. `terms.every` is in rows."""
        s, theirs = self.scalars[0], performance.scalars[0]
        at = (theirs.labels - 1) % len(performance.outcomes)
        if performance.outcomes[at].side == UNPLACED:
            return False
        for column in range(len(features)):
            self.latest[at, column] = x[features[column]]
        if theirs.lead >= 0:  # the baselines wait for the incident's end
            return theirs.labels >= s.refine_at
        alarm = theirs.labels >= s.fit_at
        if s.usual == 0 or performance.is_outdated(performance.outcomes[at]):
            return alarm
        every = terms.every * performance.labelled(now) * len(features) / SEGMENTS_SHARE
        terms = Terms(
            every=every,
            warm_up=float(WARM_UP),
            repeats=terms.repeats,
            least_allowance=max(performance.bank.signals[OVERALL].allowance, 1.0),
            most_allowance=MOST_ALLOWANCE,
            scales=terms.scales,
            most_record=MOST_RECORD,
            floor=FEWEST_ERRORS,
            falls=0.0,
            memory=terms.memory,
        )
        wrong, ended = 1 * (now.prediction != now.label), 0
        for column in range(len(features)):
            value = self.latest[at, column]
            cell = BLANK if math.isnan(value) else cell_of(self.edges[column], value)
            signal = self.ended[ended] = column * RANGES + cell
            self.bank.add_hits(signal, wrong, 1, 0.0)
            ended += self.bank.signals[signal].held >= STRIDES[RANGE_ERROR]  # a branch is slower
        for index in range(ended):
            signal = self.ended[index]
            alarm |= self.bank.settle(signal, not now.in_reference)
            if self.bank.is_due(signal):
                self.bank.fit(signal, terms)
        return alarm

    def all_valid(self) -> bool:
        s, used = self.scalars, np.arange(MOST_CONDITIONS) < self.scalars["conditions"]
        return (
            within(s["conditions"], 0, MOST_CONDITIONS + 1)
            and within(self.conditions["column"][used], 0, self.edges.shape[1])
            and within(s["usual"], 0, self.usual.shape[1] + 1)
        )


def new_segments(capacity: Capacity, columns: int) -> Segments:
    labels = min(KEPT, capacity.rows)
    return Segments(
        scalars(usual=0, conditions=0, must_recover=False, fit_at=FIRST_FIT, refine_at=NEVER),
        np.zeros((labels, columns), np.float32),
        np.zeros((labels, columns), np.float32),
        np.zeros(labels * (columns > 0), bool),
        np.zeros((columns, len(CUTS)), np.float32),
        new_bank([RANGE_ERROR] * RANGES * columns),
        np.zeros(columns, np.int64),
        np.zeros(MOST_CONDITIONS, (np.record, CONDITION)),
    )


def end_reference(segments: Segments, performance: Performance) -> None:
    if len(segments.edges) and performance.scalars[0].has_reference:
        keep_usual(segments, performance)
        if segments.scalars[0].fit_at != NEVER:
            fit_ranges(segments)


def keep_usual(segments: Segments, performance: Performance) -> None:
    """Take the remembered labels as those of a good model."""
    placed = performance.outcomes["side"] != UNPLACED
    labels = performance.outcomes.compress(placed)
    segments.scalars["usual"] = len(labels)
    segments.usual[: len(labels)] = segments.latest[placed]
    segments.usual_errors[: len(labels)] = labels["label"] != labels["prediction"]


def fit_ranges(segments: Segments) -> None:
    for column, values in enumerate(segments.usual[: segments.scalars[0].usual].T):
        ends = range_ends(values, CUTS)[: len(CUTS)]
        segments.edges[column] = np.inf
        segments.edges[column, : len(ends)] = ends
    start_from_usual(segments, np.arange(len(segments.bank.signals)))


def start_from_usual(segments: Segments, signals: Ints) -> None:
    rows = segments.scalars[0].usual
    cells = cells_of(segments.usual[:rows].T, segments.edges)
    right, wrong = tally(cells, segments.usual_errors[:rows], RANGES, 2).reshape(2, -1)[:, signals]
    restart(segments.bank, signals, wrong, right + wrong)


def cells_of(values: Floats, edges: Floats) -> Ints:
    """Blanks come after the last range. Both may have a first axis for columns."""
    values = np.ascontiguousarray(values)
    # With so few edges, comparing all is quicker than a binary search.
    cells = (values[..., None, :] > edges[..., None]).sum(axis=-2, dtype=np.int16)
    cells[np.isnan(values)] = edges.shape[-1] + 1
    return cells


def tally(cells: Ints, groups: Ints | Flags, width: int, group_count: int) -> Ints:
    """How many rows there are by group, column and cell. `cells` is by column and row."""
    size = len(cells) * width
    places = cells + np.arange(0, size, width)[:, None] + groups * size
    return np.bincount(places.ravel(), None, group_count * size).reshape(group_count, -1, width)


def range_ends(values: Floats, cuts: Floats) -> Floats:
    """The last value of each range between quantiles. A frequent value has a range to itself."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < len(cuts) / 2:
        return distinct
    weights, most_share = counts.astype(float), 2 / (len(cuts) - 1)
    for _ in range(8):  # capping the frequent values lowers the total, and so the cap
        if (cap := most_share * weights.sum()) >= weights.max():
            break
        np.minimum(weights, cap, out=weights)
    totals = weights.cumsum()
    is_end = np.zeros(len(distinct) + 1, bool)
    is_end[(totals - weights / 2).searchsorted(cuts * totals[-1], "right")] = is_end[-1] = True
    return distinct[is_end[1:]]
