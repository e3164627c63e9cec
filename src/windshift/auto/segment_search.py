"""The one or two conditions on the features that best mark off a rise in errors."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.segments import CONDITION, cells_of, range_ends
from windshift.core.arrays import Flags, Floats

CUTS = np.arange(1, 64) / 64
PRIOR = 8  # labels at the overall rate, added to a segment's usual ones
SECOND_BOUND = 2.0  # nats that a range must gain over a tail
JUDGED = 128  # conditions on each column
CONTRAST = 4  # a segment's rise over the other rows', at least


class Labelled(NamedTuple):
    x: Floats  # by label and column
    wrong: Flags


class Split(NamedTuple):
    """Errors and labels inside a segment and outside it. Each may be an array of candidates."""

    inside: Any  # errors before, labels before, errors after, labels after
    outside: Any

    @property
    def gain(self) -> Any:
        """The log likelihood ratio of a rise in each part over one rise in both."""
        parts = _evidence(*self.inside) + _evidence(*self.outside)
        gain = parts - _evidence(*map(np.add, self.inside, self.outside))
        return np.where(rise(*self.inside) > rise(*self.outside), gain, 0.0)

    @property
    def share_of_rows(self) -> float:
        return float(self.inside[3] / max(self.inside[3] + self.outside[3], 1))

    @property
    def share_of_errors(self) -> float:
        """Of those that were added."""
        own, others = (max(rise(*each), 0) * each[3] for each in self)
        return float(own / max(own + others, 1e-9))


def rise(errors: Any, labels: Any, later_errors: Any, later_labels: Any) -> Any:
    return later_errors / np.maximum(later_labels, 1) - errors / np.maximum(labels, 1)


def holds(conditions: Any, x: Floats) -> Flags:
    inside = np.ones(len(x), bool)
    for column, above, up_to in conditions.tolist():
        values = x[:, column]
        inside &= np.isnan(values) if math.isnan(above) else (above < values) & (values <= up_to)
    return inside


class Search:
    def __init__(self, before: Labelled, after: Labelled, is_category: Flags) -> None:
        self.before, self.after, self.is_category = before, after, is_category
        self.totals = self._counts(*(np.ones(len(each.x), bool) for each in (before, after)))
        # The gain of the best of so many conditions, by chance.
        self.chance = math.log(len(CUTS) * len(is_category))

    def best(self, margin: float) -> Any:
        """Conditions that gain `margin` nats more than chance, or None."""
        first, gain = self._narrowed(np.zeros(0, CONDITION))
        if gain < self.chance + margin:
            return None
        both, better = self._narrowed(first)
        if better > gain + self.chance:
            first = self._narrowed(both[1:])[0]
        inside = holds(first, self.before.x), holds(first, self.after.x)
        split = self.split(*inside)
        is_apart = rise(*split.inside) > CONTRAST * rise(*split.outside)
        is_clear = self.gain_over_bursts(*inside) > self.chance + margin
        return first if is_apart and is_clear and split.share_of_rows < 2 / 3 else None

    def split(self, before: Flags, after: Flags) -> Split:
        return self._split(self._counts(before, after))

    def split_by(self, conditions: Any) -> Split:
        return self.split(holds(conditions, self.before.x), holds(conditions, self.after.x))

    def gain_over_bursts(self, before: Flags, after: Flags) -> float:
        """Rows that come together tell of their moment, so a run of them counts as one."""
        return float(self.split(before, after).gain * min(_scatter(before), _scatter(after)))

    def _counts(self, before: Flags, after: Flags) -> Floats:
        pairs = (self.before.wrong, before), (self.after.wrong, after)
        return np.array([n for wrong, at in pairs for n in (wrong[at].sum(), at.sum())], float)

    def _split(self, counts: Any) -> Split:
        outside = [total - each for total, each in zip(self.totals, counts, strict=True)]
        usual = self.totals[0] / self.totals[1]
        return Split([counts[0] + PRIOR * usual, counts[1] + PRIOR, *counts[2:]], outside)

    def _narrowed(self, conditions: Any) -> tuple[Any, float]:
        """With the best condition on another column added, and their gain."""
        kept = [holds(conditions, each.x) for each in (self.before, self.after)]
        x = np.concatenate([self.before.x[kept[0]], self.after.x[kept[1]]])
        kinds = np.append(self.before.wrong[kept[0]], 2 + self.after.wrong[kept[1]])
        gain, found = max(
            (
                self._on_column(column, x[:, column], kinds)
                for column in range(x.shape[1])
                if column not in conditions["column"]
            ),
            key=lambda each: each[0],
            default=(0.0, (0, math.nan, math.nan)),
        )
        return np.append(conditions, np.array(found, CONDITION)), gain

    def _on_column(self, column: int, values: Floats, kinds: Any) -> tuple[float, Any]:
        """`kinds` are 0 and 1 for the right and the wrong before, and 2 and 3 for those after."""
        if self.is_category[column]:
            edges = np.unique(values[~np.isnan(values)])
            bounds, first = np.array([*edges - 1, np.inf, np.inf]), np.arange(len(edges))
            last, cost = first, np.zeros(len(first) + 1)
        else:
            edges = _rounded(range_ends(values, CUTS))[:-1]
            bounds, (first, last) = np.append(-np.inf, edges), np.triu_indices(len(edges) + 1)
            cost = SECOND_BOUND * np.append((first > 0) & (last < len(edges)), False)
        blank = len(edges) + 1
        table = np.bincount(4 * cells_of(values, edges) + kinds + 4, None, 4 * blank + 8)
        sums = table.reshape(-1, 4).cumsum(axis=0).T
        counts = sums[:, np.append(last, blank) + 1] - sums[:, np.append(first, blank)]
        counts = np.array([counts[1], counts[0] + counts[1], counts[3], counts[2] + counts[3]])
        # Logarithms are slow, so a rough standard score picks the ones to judge.
        lead = rise(*self._split(counts).inside) - rise(*self.totals)
        rough = lead * np.sqrt(counts[3] / (self.totals[3] + 1 - counts[3]))
        judged = np.argpartition(rough, -min(JUDGED, len(rough)))[-JUDGED:]
        gains = self._split(counts[:, judged]).gain - cost[judged]
        if (at := judged[gains.argmax()]) == len(first):
            return gains.max(), (column, math.nan, math.nan)
        return gains.max(), (column, bounds[first[at]], np.append(edges, np.inf)[last[at]])


def _scatter(inside: Flags) -> float:
    """Its runs, as a share of those that a random order would give."""
    runs = np.count_nonzero(np.diff(inside, prepend=False) & inside)
    return min((runs + 1) / (inside.sum() * (1 - inside.mean()) + 1), 1.0)


def _rounded(ends: Floats) -> Floats:
    """Upwards, to a tenth of the gap to the next."""
    exact = ends.astype(float)
    steps = 10 ** np.floor(np.log10(np.diff(exact)) - 1)
    return np.append(np.ceil(exact[:-1] / steps - 1e-3) * steps + 0.0, exact[-1:]).astype(
        np.float32
    )


def _evidence(errors: Any, labels: Any, later_errors: Any, later_labels: Any) -> Any:
    """The log likelihood ratio of a higher rate after over one rate throughout."""
    apart = _likelihood(errors, labels) + _likelihood(later_errors, later_labels)
    together = _likelihood(errors + later_errors, labels + later_labels)
    return (apart - together) * (later_errors * labels > errors * later_labels)


def _likelihood(errors: Any, labels: Any) -> Any:
    rate = (errors + 1e-9) / (labels + 2e-9)
    return errors * np.log(rate) + (labels - errors) * np.log1p(-rate)
