"""What moved, as figures in the column's own units, one sentence and histograms."""

import math
from dataclasses import dataclass

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.events import Finding, Shift
from windshift.method import StreamView
from windshift.monitor.methods.auto.inputs.columns import BINS, BLOCK, RECENT
from windshift.monitor.methods.auto.inputs.signals import BLANK, CATEGORY, LEVEL
from windshift.monitor.methods.auto.inputs.watcher import CLASS_SIGNALS, Inputs

MOST_DRAWN = 4  # columns
MOST_NAMED = 3  # further columns, in the sentence
MOST_BARS = 10  # categories
OUTPUT_NAMES = ("the model's confidence", "the model's predictions")


def latest(inputs: Inputs, column: int | Ints, rows: int) -> Floats:
    """The latest values of one column or several, oldest first, as far as they are kept."""
    seen = inputs.scalars[0].seen
    return inputs.columns["recent"][column][..., np.arange(seen - min(rows, RECENT), seen) % RECENT]


def describe(inputs: Inputs, stream: StreamView, moved: dict[int, bool], rows: int) -> Finding:
    """`moved` maps signals, the most changed first, to whether they rose in the last `rows`."""
    changes = [_Change(inputs, stream, at, up, rows) for at, up in moved.items()]
    first, others = changes[0], [change.title for change in changes[1:]]
    measure, before, after = first.figures()
    shown = _percentages(before, after) if measure.startswith("share") else _numbers(before, after)
    onset = max(int(inputs.scalars[0].row) - rows + 1, 0)
    verb = "rose" if after > before else "fell"
    summary = f"The {measure} {verb} from {shown[0]} to {shown[1]} since about row {onset:,}"
    if len(others) > MOST_NAMED + 1:
        others[MOST_NAMED:] = [f"{len(others) - MOST_NAMED} more"]
    if others:
        listed = " and ".join(filter(None, [", ".join(others[:-1]), others[-1]]))
        summary += f"; {listed} changed too"
    return Finding(
        kind="input",
        direction="changed",
        onset=onset,
        summary=summary + ".",
        measure=measure,
        before=before,
        after=after,
        features=[change.name for change in changes if change.is_feature],
        shifts=[change.shift() for change in changes[:MOST_DRAWN]],
    )


@dataclass
class _Change:
    """One column, before and after the onset."""

    inputs: Inputs
    stream: StreamView
    signal: int
    up: bool
    rows: int

    def __post_init__(self) -> None:
        inputs = self.inputs
        self.at = int(inputs.signals[self.signal].column)
        self.column = inputs.columns[self.at]
        output = self.at - len(inputs.columns) + len(inputs.outputs)
        self.is_feature = output < 0
        self.name = self.stream.feature_name(self.at) if self.is_feature else OUTPUT_NAMES[output]
        self.title = f"'{self.name}'" if self.is_feature else self.name
        self.values = latest(inputs, self.at, self.rows)
        self.present = self.values[~np.isnan(self.values)]

    def figures(self) -> tuple[str, float, float]:
        kind = self.inputs.signals[self.signal].kind
        if kind == BLANK or not len(self.present):
            return f"share of blanks in {self.title}", *self._blanks()
        if kind == CATEGORY:
            slots, before, after = self._categories()
            at = int(np.searchsorted(slots, self.signal))
            if (after - before).max() > 0.8 * abs(after - before)[at] and not self.up:
                at = int(np.argmax(after - before))  # what took its place says more
            measure = f"share of '{self._category_name(slots[at])}' in {self.title}"
            return measure, float(before[at]), float(after[at])
        return self._numeric(kind)

    def shift(self) -> Shift:
        names, before, after = self._bars() if self.column.categorical else self._histogram()
        was_blank, is_blank = self._blanks()
        before, after = before * (1 - was_blank), after * (1 - is_blank)
        bars = [*zip(names, before, after, strict=True), ("(blank)", was_blank, is_blank)]
        bars = [bar for bar in bars if max(bar[1:]) > 1e-9]
        return Shift(
            self.name,
            bins=[bar[0] for bar in bars],
            before=[float(bar[1]) for bar in bars],
            after=[float(bar[2]) for bar in bars],
        )

    def _earlier(self, totals: Floats, seen: float, later: Floats) -> Floats:
        """Means over the reference, less the rows since the onset that it has taken in.

        `later` has a line for each kept row since the onset that is among the `seen`.
        """
        waiting = self.inputs.scalars[0].seen % BLOCK
        taken = min(max(self.rows - waiting, 0) * len(later) / len(self.values), seen / 2)
        if self.rows <= RECENT:
            later = later[: round(taken)]
        if not len(later):
            return totals / max(seen, 1)
        return (totals - taken * later.mean(axis=0)) / max(seen - taken, 1)

    def _shares(self, counts: Floats, members: Floats) -> tuple[Floats, Floats]:
        before = self._earlier(counts, self.column.present, members).clip(min=0)
        return before / (before.sum() or 1), members.sum(axis=0) / max(len(members), 1)

    def _blanks(self) -> tuple[float, float]:
        column, blank = self.column, np.isnan(self.values)
        before = self._earlier(column.rows - column.present, column.rows, blank)
        return float(np.clip(before, 0, 1)), float(blank.mean())

    def _categories(self) -> tuple[np.ndarray, Floats, Floats]:
        signals = self.inputs.signals
        slots = np.flatnonzero((signals["column"] == self.at) & (signals["kind"] == CATEGORY))
        codes = self.inputs.code_of(slots)
        return slots, *self._shares(signals["hits"][slots], self.present[:, None] == codes)

    def _category_name(self, signal: int) -> str:
        code = int(self.inputs.code_of(signal))
        if self.is_feature:
            return self.stream.category_name(code)
        return self.stream.class_name(code) if code < CLASS_SIGNALS - 1 else "(other classes)"

    def _bars(self) -> tuple[list[str], Floats, Floats]:
        slots, before, after = self._categories()
        top = np.argsort(-np.maximum(before, after), kind="stable")[:MOST_BARS]
        names = [self._category_name(slot) for slot in slots[top]]
        rest = (np.append(shares[top], 1 - shares[top].sum()) for shares in (before, after))
        return [*names, "(other)"], *rest  # type: ignore[return-value]

    def _histogram(self) -> tuple[list[str], Floats, Floats]:
        edges = self.column.edges
        members = np.searchsorted(edges, self.present)[:, None] == np.arange(BINS)
        return _bin_names(edges), *self._shares(self.column.counts, members)

    def _moments(self) -> tuple[Floats, Floats]:
        """The means before and after the onset, and then the standard deviations."""
        column = self.column
        onset = self.inputs.scalars[0].seen - self.rows
        marks = column.marks[column.marks[:, 1] > 0]
        older = marks[:, 0] <= onset
        before = marks[np.argmax(older) if older.any() else -1, 1:]
        offsets = self.present - column.centre
        after = np.array([len(offsets), offsets.sum(), offsets @ offsets])
        if not older.all():  # the sums since a mark may cover more of it than the recent rows do
            sums = np.array([column.present, column.sum_of_values, column.sum_of_squares])
            after = max(after, sums - marks[~older][-1, 1:], key=lambda sums: sums[0])
        rows, offsets, squares = np.array([before, after]).T
        means = offsets / rows
        return column.centre + means, np.sqrt((squares / rows - means**2).clip(min=0))

    def _numeric(self, kind: int) -> tuple[str, float, float]:
        means, deviations = self._moments()
        if kind == LEVEL and (means[1] > means[0]) != self.up:  # outliers pull the other way
            ranks = np.cumsum(self._histogram()[1])[:-1]
            before = float(np.interp(0.5, ranks, self.column.edges))
            return f"median of {self.title}", before, float(np.median(self.present))
        if kind == LEVEL or abs(means[1] - means[0]) > 2 * abs(deviations[1] - deviations[0]):
            return f"mean of {self.title}", float(means[0]), float(means[1])
        return f"standard deviation of {self.title}", float(deviations[0]), float(deviations[1])


def _bin_names(edges: Floats) -> list[str]:
    tied = np.isclose(edges[:-1], edges[1:], rtol=1e-14, atol=1e-290)
    edges = np.where(abs(edges) < 1e-290, 0.0, edges)
    distinct = edges[np.append(~tied, True)]
    shown = np.array(_numbers(*distinct))[np.append(0, np.cumsum(~tied))]
    between = [
        high if same else f"{low} to {high}"
        for low, high, same in zip(shown, shown[1:], tied, strict=False)
    ]
    lowest = f"below {shown[0]}" if tied[0] else f"up to {shown[0]}"
    return [lowest, *map(str, between), f"above {shown[-1]}"]


def _numbers(*values: float) -> list[str]:
    """With enough digits to tell them apart."""
    gap = min(np.diff(np.unique(values)), default=abs(values[0])) or 1.0
    decimals = max(1 - math.floor(math.log10(gap)), 0)
    if decimals > 9 or max(map(abs, values)) > 1e15:
        return [f"{value:.6g}" for value in values]
    grouping = "," if max(map(abs, values)) >= 10_000 else ""
    shown = [f"{round(value, decimals) + 0.0:{grouping}.{decimals}f}" for value in values]
    return [text.rstrip("0").rstrip(".") if decimals else text for text in shown]


def _percentages(*shares: float) -> list[str]:
    return [f"{number}%" for number in _numbers(*(100 * share for share in shares))]
