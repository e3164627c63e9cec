"""What a column's change is, in plain words and in figures that its rows bear out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from windshift.auto import signals as kinds
from windshift.auto.onsets import changed_rows
from windshift.auto.wording import listed, numbers
from windshift.core.arrays import Flags, Floats, Ints
from windshift.events import Shift

BINS = 10
LEAST_FACTOR = 8  # of a unit change; a smaller one may as well be growth, or a wider spread


class Figure(NamedTuple):
    measure: str
    before: float
    after: float
    cause: str = ""  # the kind of breakage, if it is one

    @property
    def is_telling(self) -> bool:
        return math.isfinite(self.before + self.after) and self.before != self.after


@dataclass
class Sample:
    """A column's values before and after an onset; NaN is a blank."""

    title: str
    all_before: Floats
    all_after: Floats
    name_of: Callable[[float], str] | None = None  # for categories

    @classmethod
    def of_lengths(cls, title: str, before: Floats, after: Floats) -> "Sample":
        """Of a text column's free texts, which are kept as minus their lengths."""
        before, after = (np.where(each < 0, -each, np.nan) for each in (before, after))
        return cls(title, before, after)

    @classmethod
    def of_categories(
        cls, title: str, before: Floats, after: Floats, name_of: Callable[[float], str]
    ) -> "Sample":
        """Of a text column's tokens. All its free texts are one category."""
        return cls(title, np.maximum(before, -1), np.maximum(after, -1), name_of)

    @cached_property
    def before(self) -> Floats:
        return self.all_before[~np.isnan(self.all_before)]

    @cached_property
    def after(self) -> Floats:
        return self.all_after[~np.isnan(self.all_after)]

    @cached_property
    def sorted_before(self) -> Floats:
        return np.sort(self.before)

    @cached_property
    def sorted_after(self) -> Floats:
        return np.sort(self.after)

    def figure(self, kind: int, rose: bool) -> Figure:
        """That of the alarm's kind, or else the next most apt that shows a change."""
        if kind == kinds.BLANK or not (len(self.before) and len(self.after)):
            return self._blanks()
        choices: list[Callable[[], Figure | None]] = []
        if kind == kinds.STUCK or (not self.name_of and self._is_stuck()):
            choices.append(self._stuck)
        if self.name_of:
            choices += [self._unseen, self._category] if kind == kinds.UNSEEN else [self._category]
        else:
            level = self._shape if kind == kinds.SKEW else partial(self._level, rose, kind)
            by_kind: dict[int, Callable[[], Figure | None]] = {
                kinds.UNSEEN: self._unseen,
                kinds.FAR: self._far,
                kinds.SPREAD: self._spread,
                kinds.STEP_SPREAD: self._steps,
                kinds.PEAKEDNESS: self._shape,
            }
            choices += [self._rescaled, by_kind.get(kind, level), level, self._shape]
        found = (choice() for choice in choices)
        return next((each for each in found if each and each.is_telling), None) or self._blanks()

    def changed_rows(self, kind: int) -> int:
        """How many of the last rows follow the change, which a bet knows only to a stride."""
        values, guess = np.concatenate([self.all_before, self.all_after]), len(self.all_after)
        if kind == kinds.BLANK or not len(self.before):
            scores = np.isnan(values)
        elif kind == kinds.STUCK:
            scores = np.append(np.diff(values) == 0, True)
        elif kind == kinds.SHARE and len(self.after):
            scores = values == self._most_moved()
        elif kind == kinds.UNSEEN:
            scores = ~np.isin(values, self.all_before[:-32]) & ~np.isnan(values)
            return changed_rows(scores * 1.0, 0.0, guess)
        elif kind == kinds.FAR:
            scores = self._are_far(values)
        elif kind in (kinds.LEVEL, kinds.SLOW_LEVEL, kinds.SPREAD):
            ranks = self.sorted_before.searchsorted(values) / len(self.before) - 0.5
            scores = np.where(np.isnan(values), np.nan, ranks**2 if kind == kinds.SPREAD else ranks)
        else:
            return guess
        return changed_rows(scores * 1.0, float(np.nanmean(scores[:-guess])), guess)

    def distance(self, other: "Sample") -> float:
        """Kolmogorov and Smirnov's, between these values after and another column's before."""
        after, before = self.sorted_after, other.sorted_before
        if not (len(after) and len(before)):
            return math.nan
        # The largest gap is at one of these values, or just below it.
        gaps = [
            after.searchsorted(after, side) / len(after)
            - before.searchsorted(after, side) / len(before)
            for side in ("left", "right")
        ]
        return float(np.abs(gaps).max())

    def shift(self, name: str) -> Shift:
        names, before, after = self._bars()
        sizes = [max(len(self.all_before), 1), max(len(self.all_after), 1)]
        blanks = len(self.all_before) - len(self.before), len(self.all_after) - len(self.after)
        bars = [*zip(names, before.tolist(), after.tolist(), strict=True), ("(blank)", *blanks)]
        bars = [bar for bar in bars if bar[1] or bar[2]]
        was, now = [bar[1] / sizes[0] for bar in bars], [bar[2] / sizes[1] for bar in bars]
        return Shift(name, [bar[0] for bar in bars], was, now, sizes)

    def _bars(self) -> tuple[list[str], Ints, Ints]:
        """Their names, and the counts before and after."""
        if not len(self.before) + len(self.after):
            return [], np.zeros(0, int), np.zeros(0, int)
        return self._category_bars(self.name_of) if self.name_of else self._range_bars()

    def _category_bars(self, name_of: Callable[[float], str]) -> tuple[list[str], Ints, Ints]:
        tokens, *sides = self._counts
        shares = (counts / max(counts.sum(), 1) for counts in sides)
        shown = np.argsort(-np.maximum(*shares), kind="stable")[:BINS]
        before, after = (np.append(each[shown], each.sum() - each[shown].sum()) for each in sides)
        return [*map(name_of, tokens[shown]), "(others)"], before, after

    def _range_bars(self) -> tuple[list[str], Ints, Ints]:
        """They end at the quantiles of each side."""
        sides, steps = (self.sorted_before, self.sorted_after), BINS // 2
        quantiles = [
            each[(len(each) - 1) * np.arange(1, steps + 1) // steps] for each in sides if len(each)
        ]
        highs = np.unique(quantiles)
        values = np.sort(np.concatenate(sides))
        lows = [values[0], *values[values.searchsorted(highs[:-1], "right")]]
        names = [
            f"{low:.6g}" if low == high else " to ".join(numbers(low, high))
            for low, high in zip(lows, highs, strict=True)
        ]
        up_to = (each.searchsorted(highs, "right") for each in sides)
        before, after = (each - np.concatenate([[0], each[:-1]]) for each in up_to)
        return names, before, after

    @cached_property
    def _counts(self) -> tuple[Floats, Ints, Ints]:
        """The distinct values, and how often each occurs before and after."""
        sides = self.sorted_before, self.sorted_after
        tokens = np.unique(np.concatenate(sides))
        before, after = (
            each.searchsorted(tokens, "right") - each.searchsorted(tokens) for each in sides
        )
        return tokens, before, after

    def _most_moved(self) -> float:
        """What took a category's place says more than that it fell."""
        tokens, before, after = self._counts
        moves = np.arcsin(np.sqrt(after / after.sum())) - np.arcsin(np.sqrt(before / before.sum()))
        moves[(moves > 0) & (after < 3)] = 0
        return float(tokens[np.argmax(np.where(moves > 0, moves, -moves / 2))])

    def _name(self, value: float) -> str:
        return f"'{self.name_of(value)}'" if self.name_of else f"{value:.6g}"

    def _blanks(self) -> Figure:
        before, after = (
            np.isnan(each).sum() / max(len(each), 1) for each in (self.all_before, self.all_after)
        )
        cause = f"{self.title} went blank" if after > max(before, 0.9) else ""
        return Figure(f"share of blanks in {self.title}", before, after, cause)

    def _is_stuck(self) -> bool:
        return len(self.after) > 2 and _repeats(self.after) == 1 and _repeats(self.before) < 0.5

    def _stuck(self) -> Figure:
        cause = (
            f"{self.title} is stuck at {self._name(self.after[-1])}"
            if np.ptp(self.after) == 0
            else ""
        )
        measure = f"share of repeated values in {self.title}"
        return Figure(measure, _repeats(self.before), _repeats(self.after), cause)

    def _unseen(self) -> Figure | None:
        new = self.after[~np.isin(self.after, self.before)]
        tokens, counts = np.unique(new, return_counts=True)
        if not len(new) or (self.name_of and counts.max() > len(new) / 2):
            return None
        cut = len(self.before) - min(len(self.after), len(self.before) // 4) - 1
        before = np.mean(~np.isin(self.before[cut:], self.before[:cut]))
        examples = listed([self._name(each) for each in tokens[np.argsort(-counts)[:3]]])
        what = "categories" if self.name_of else "values"
        cause = f"{self.title} has a burst of unseen {what}, such as {examples}"
        measure = f"share of unseen {what} in {self.title}"
        return Figure(measure, float(before), len(new) / len(self.after), cause)

    def _category(self) -> Figure:
        token = self._most_moved()
        before, after = (np.mean(each == token) for each in (self.all_before, self.all_after))
        cause = "" if before else f"{self.title} has an unseen category"
        return Figure(f"share of {self._name(token)} in {self.title}", before, after, cause)

    def _are_far(self, values: Floats) -> Flags:
        distinct = np.unique(self.before)
        low, high = _quantile(distinct, 0.005), _quantile(distinct, 0.995)
        return abs(values - (low + high) / 2) > high - low

    def _far(self) -> Figure:
        cause = f"{self.title} has values far outside its known range, such as "
        gaps = abs(self.after - _quantile(self.sorted_before, 0.5))
        cause += self._name(self.after[gaps.argmax()])
        before, after = (self._are_far(each).mean() for each in (self.before, self.after))
        if after > 0.5:
            return self._mean()._replace(cause=cause)
        return Figure(f"share of outlying values in {self.title}", before, after, cause)

    def _rescaled(self) -> Figure | None:
        """Whether a factor explains the new values better than an offset does."""
        before, after = self.before[self.before != 0], self.after[self.after != 0]
        if min(len(before), len(after)) < 3 or not before.std():
            return None
        factor = _quantile(np.sort(abs(after)), 0.5) / _quantile(np.sort(abs(before)), 0.5)
        if 1 / LEAST_FACTOR < factor < LEAST_FACTOR:
            return None
        as_scaled, as_shifted = (
            np.log1p(((each - before.mean()) / before.std()) ** 2).mean()
            for each in (after / factor, after - after.mean() + before.mean())
        )
        if as_scaled + math.log(factor) / 2 > as_shifted:
            return None
        rounded = numbers(float(f"{factor:.1g}"))[0]
        cause = f"{self.title} looks to have had a unit change, by a factor of roughly {rounded}"
        one_signed = abs(np.sign(before).mean()) > 0.5
        return (self._mean() if one_signed else self._deviation())._replace(cause=cause)

    def _mean(self) -> Figure:
        return Figure(f"mean of {self.title}", self.before.mean(), self.after.mean())

    def _deviation(self) -> Figure:
        return Figure(f"standard deviation of {self.title}", self.before.std(), self.after.std())

    def _level(self, rose: bool, kind: int) -> Figure:
        mean = self._mean()
        latter = self.after[len(self.after) // 2 :]  # as a rare value's onset is vague
        if len(latter) > 32 and np.ptp(latter) == 0 < np.ptp(self.before):
            return mean._replace(cause=f"{self.title} is stuck at {self._name(latter[0])}")
        if (mean.after > mean.before) == rose or kind == kinds.JUMP:
            return mean
        before, after = (_quantile(each, 0.5) for each in (self.sorted_before, self.sorted_after))
        return Figure(f"median of {self.title}", before, after)

    def _spread(self) -> Figure:
        mean, deviation = self._mean(), self._deviation()
        return max(deviation, mean, key=lambda each: abs(each.after - each.before))

    def _steps(self) -> Figure | None:
        if min(len(self.before), len(self.after)) < 2:
            return None
        before, after = (abs(np.diff(each)).mean() for each in (self.before, self.after))
        return Figure(f"mean step between rows of {self.title}", before, after)

    def _shape(self) -> Figure:
        names, *counts = self._bars()
        before, after = (each / each.sum() for each in counts)
        at = int(np.argmax(abs(after - before)))
        cause = f"{self.title} changed shape"
        return Figure(f"share of {self.title} at {names[at]}", before[at], after[at], cause)


def correlation(one: Sample, other: Sample) -> Figure:
    def of(first: Floats, second: Floats) -> float:
        both = ~np.isnan(first + second)
        first, second = (
            each[both] - each[both].sum() / max(both.sum(), 1) for each in (first, second)
        )
        return float(first @ second / (math.sqrt((first @ first) * (second @ second)) or math.inf))

    before, after = of(one.all_before, other.all_before), of(one.all_after, other.all_after)
    return Figure(f"correlation of {one.title} with {other.title}", before, after)


def are_swapped(one: Sample, other: Sample) -> bool:
    """Whether each has left its own past and fits the other's."""
    chance = _chance_distance(one)
    pairs = (other, one), (one, other)
    return all(a.distance(a) > chance > a.distance(b) for a, b in pairs)


def may_be_swapped(one: Sample, after: Floats) -> Flags:
    """By column of `after`: a quick part of `are_swapped`, on a few quantiles of `one`'s past."""
    past = one.sorted_before
    points = past[len(past) * np.arange(1, 8, 2) // 8, None, None]
    known = np.maximum(np.count_nonzero(~np.isnan(after), axis=1), 1)
    gaps = [
        (after <= points).sum(axis=2) / known - (past <= points).sum(axis=2) / len(past),
        (after < points).sum(axis=2) / known - (past < points).sum(axis=2) / len(past),
    ]
    return np.abs(gaps).max(axis=(0, 1)) < _chance_distance(one)


def _chance_distance(sample: Sample) -> float:
    """What values that have not changed reach once in a hundred tries. A run counts as one."""
    runs = 1 + np.count_nonzero(sample.after[1:] != sample.after[:-1])
    return min(1.7 / math.sqrt(runs) + 0.1, 0.99)


def _quantile(ordered: Floats, share: float) -> float:
    """As `np.quantile`, which takes a hundred times as long."""
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[int(below) + (fraction > 0)]
    return float(low + fraction * (high - low))


def _repeats(values: Floats) -> float:
    return float(np.mean(np.diff(values) == 0)) if len(values) > 1 else math.nan
