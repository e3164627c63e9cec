"""The one or two conditions on the features that best mark off a rise in errors."""

import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.segments import CONDITION, RANGES, cells_of, range_ends, tally
from windshift.core.arrays import Flags, Floats, Ints

CUTS = np.arange(1, 64) / 64  # quantiles at which a condition may end
PRIOR = 8  # labels at the overall rate, added to a segment's usual ones
SECOND_BOUND = 2.0  # nats that a range must gain over a tail
JUDGED = 128  # conditions on each column
CONTRAST = 4  # a segment's rise over the other rows', at least
# The first axis of some counts: errors and labels before the onset, and after it.
ERRORS, LABELS, LATER_ERRORS, LATER_LABELS = range(4)
BLANK = math.nan, math.nan  # the bounds that ask for a blank


class Split(NamedTuple):
    """The counts inside a segment and outside it. They may have a second axis for candidates."""

    inside: Floats
    outside: Floats

    @property
    def gain(self) -> Any:
        """The log likelihood ratio of a rise in each part over one rise in both."""
        inside, outside, both = _evidence(_with_sum(*self))
        return np.where(rise(self.inside) > rise(self.outside), inside + outside - both, 0.0)

    @property
    def share_of_rows(self) -> float:
        inside, outside = (each[LATER_LABELS] for each in self)
        return float(inside / max(inside + outside, 1))

    @property
    def share_of_errors(self) -> float:
        """Of those that were added."""
        inside, outside = (max(rise(each), 0) * each[LATER_LABELS] for each in self)
        return float(inside / max(inside + outside, 1e-9))


def rise(counts: Floats) -> Any:
    errors, labels, later_errors, later_labels = counts
    return later_errors / np.maximum(later_labels, 1) - errors / np.maximum(labels, 1)


def holds(conditions: Any, x: Floats) -> Flags:
    inside = np.ones(len(x), bool)
    for column, above, up_to in conditions.tolist():
        values = x[:, column]
        inside &= np.isnan(values) if math.isnan(above) else (above < values) & (values <= up_to)
    return inside


class Search:
    """Of some labels' rows `x`: the first `usual` are from when the model was good.

    `edges` are those of the ranges that each column is watched in.
    """

    def __init__(
        self, x: Floats, wrong: Flags, usual: int, edges: Floats, is_category: Flags
    ) -> None:
        self.x, self.usual, self.edges, self.is_category = x, usual, edges, is_category
        self.groups = wrong.astype(int)  # 0 and 1 for right and wrong before, 2 and 3 for after
        self.groups[usual:] += 2
        self.totals = _counts(np.bincount(self.groups, None, 4))
        self.prior = PRIOR * np.array([self.totals[ERRORS] / max(usual, 1), 1, 0, 0])
        # The gain of the best of so many conditions, by chance.
        self.chance = math.log(len(CUTS) * len(is_category))

    def best(self, margin: float, suspect: int | None = None) -> Any:
        """Conditions that gain `margin` nats more than chance, or None.

        A `suspect` column is searched however little it promises.
        """
        conditions, gain = self._narrowed(np.zeros(0, CONDITION), suspect)
        if gain < self.chance + margin:
            return None
        both, gain_of_both = self._narrowed(conditions)
        if gain_of_both > gain + self.chance:
            conditions = self._narrowed(both[1:])[0]  # the first is chosen again, given the second
        inside = holds(conditions, self.x)
        split = self.split(inside)
        is_apart = rise(split.inside) > CONTRAST * rise(split.outside)
        is_clear = self.gain_over_bursts(inside) > self.chance + margin
        return conditions if is_apart and is_clear and split.share_of_rows < 2 / 3 else None

    def split(self, inside: Flags) -> Split:
        counts = _counts(np.bincount(self.groups[inside], None, 4))
        return Split(counts + self.prior, self.totals - counts)

    def split_by(self, conditions: Any) -> Split:
        return self.split(holds(conditions, self.x))

    def gain_over_bursts(self, inside: Flags) -> float:
        """Rows that come together may share one bad moment, so a run of them counts as one."""
        scatter = min(_scatter(inside[: self.usual]), _scatter(inside[self.usual :]))
        return float(self.split(inside).gain * scatter)

    @cached_property
    def _watched_cells(self) -> Ints:
        return cells_of(self.x.T, self.edges)

    def _narrowed(self, conditions: Any, suspect: int | None = None) -> tuple[Any, float]:
        """With the best condition on another column added, and their gain."""
        rows = holds(conditions, self.x).nonzero()[0]
        groups, taken = self.groups[rows], conditions["column"].tolist()
        # The watched ranges are coarse, but show which columns are worth a fine search.
        table = tally(self._watched_cells.take(rows, axis=1), groups, RANGES, 4)
        counts = _in_ranges(table, *_ranges(RANGES - 1))
        best_ranges = self._rough_scores(counts).argmax(axis=1)
        promise = self._gains(counts[:, np.arange(len(self.edges)), best_ranges])
        if suspect is not None:
            promise[suspect] = math.inf
        columns = [at for at in (-promise).argsort(kind="stable").tolist() if at not in taken]
        # The more columns there are, the more of them outdo the right one by chance.
        columns = sorted(columns[: math.ceil(math.sqrt(len(promise)))])
        gain, condition = max(
            (self._on_column(at, self.x[rows, at], groups) for at in columns),
            key=lambda found: found[0],
            default=(0.0, (0, *BLANK)),
        )
        return np.array([*conditions.tolist(), condition], CONDITION), gain

    def _on_column(self, column: int, values: Floats, groups: Ints) -> tuple[float, Any]:
        """The gain of its best condition, and that condition."""
        if self.is_category[column]:
            edges = np.unique(values[~np.isnan(values)])
            first = last = np.append(np.arange(len(edges)), len(edges) + 1)
        else:
            edges = _inner_edges(range_ends(values, CUTS))
            first, last = _ranges(len(edges) + 1)
        table = tally(cells_of(values[None], edges), groups, len(edges) + 2, 4)
        counts = _in_ranges(table[:, 0], first, last)
        judged = self._rough_scores(counts).argpartition(-min(JUDGED, len(first)))[-JUDGED:]
        gains, first, last = self._gains(counts[:, judged]), first[judged], last[judged]
        if not self.is_category[column]:
            gains -= SECOND_BOUND * ((first > 0) & (last < len(edges)))
        at, bounds = gains.argmax(), [-math.inf, *edges.tolist(), math.inf]
        if first[at] > len(edges):
            return gains[at], (column, *BLANK)
        up_to = bounds[last[at] + 1]
        above = up_to - 1 if self.is_category[column] else bounds[first[at]]
        return gains[at], (column, above, up_to)

    def _gains(self, counts: Floats) -> Floats:
        return Split(counts + self.prior[:, None], self.totals[:, None] - counts).gain

    def _rough_scores(self, counts: Floats) -> Floats:
        """Like a standard score of each segment's rise. `Split.gain` is too slow to use on all."""
        errors, labels, later_errors, later_labels = counts
        usual_rate = (errors + self.prior[ERRORS]) / (labels + PRIOR)
        excess = later_errors - later_labels * (usual_rate + rise(self.totals))
        others = self.totals[LATER_LABELS] + 1 - later_labels
        return excess / np.sqrt(np.maximum(later_labels, 1) * others)


def _counts(by_group: Ints) -> Floats:
    right, wrong, later_right, later_wrong = by_group
    return np.array([wrong, right + wrong, later_wrong, later_right + later_wrong], float)


@cache
def _ranges(cells: int) -> tuple[Ints, Ints]:
    """The first and last cell of each run of cells, and then the cell of the blanks."""
    first, last = np.triu_indices(cells)
    return np.append(first, cells), np.append(last, cells)


def _in_ranges(table: Ints, first: Ints, last: Ints) -> Floats:
    """The counts in some ranges, from a `tally` of the groups."""
    counts = _counts(table)
    up_to = counts.cumsum(axis=-1)
    return up_to.take(last, axis=-1) - (up_to - counts).take(first, axis=-1)


def _scatter(inside: Flags) -> float:
    """Its runs, as a share of those that a random order would give."""
    runs, rows = np.count_nonzero(inside[1:] > inside[:-1]) + inside[:1].sum(), inside.sum()
    return min((runs + 1) / (rows * (1 - rows / max(len(inside), 1)) + 1), 1.0)


def _inner_edges(ends: Floats) -> Floats:
    """All but the last, rounded up to a tenth of the gap to the next."""
    edges = ends[:-1].astype(float)
    steps = 10 ** np.floor(np.log10(ends[1:] - edges) - 1)
    rounded = np.ceil(edges / steps - 1e-3) * steps + 0.0  # adding 0 turns -0 into 0
    return rounded.astype(np.float32)


def _with_sum(one: Floats, other: Floats) -> Floats:
    """Both and their sum, along a new second axis."""
    return np.array([one, other, one + other]).swapaxes(0, 1)


def _evidence(counts: Floats) -> Floats:
    """The log likelihood ratio of a higher rate after over one rate throughout."""
    before, after = counts[:LATER_ERRORS], counts[LATER_ERRORS:]
    errors, labels = _with_sum(before, after)
    rates = (errors + 1e-9) / (labels + 2e-9)
    earlier, later, together = errors * np.log(rates) + (labels - errors) * np.log1p(-rates)
    return (earlier + later - together) * (errors[1] * labels[0] > errors[0] * labels[1])
