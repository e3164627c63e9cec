"""What each hour of the week adds to a series' mean.

The profile has three parts: the hour of the day, the day of the week, and what is left. Each is
kept only as far as it repeats: the first from day to day, and the others from week to week.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.core.jit import inlined, state

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
HOURS = 168
SUM, COUNT = 0, 1
FADE = 0.875  # of the past, each week: a profile follows the year over about two months
NOTICEABLE = 0.05  # standard deviations; a fifth of the smallest move that is bet on


@state
class Seasons(NamedTuple):
    """Empty where the rows have no dates."""

    week: Floats  # by series and hour: a sum and a count, for the present week,
    past: Floats  # and for those before
    profile: Floats  # by series and hour
    disturbed: Flags  # by series: whether it raised an alarm this week,
    skipped: Flags  # and whether last week was left out for that

    def add(self, series: int, hour: int, total: float, count: int) -> float:
        """Take in some observations, and give what their hour adds to the expected value."""
        if hour < 0:
            return 0.0
        self.week[series, hour, SUM] += total
        self.week[series, hour, COUNT] += count
        return self.profile[series, hour]

    def at(self, series: int, hour: int, fraction: float) -> float:
        """The profile within an hour: sloped along a trend, but flat beside a step or a peak."""
        if hour < 0:
            return 0.0
        here = self.profile[series, hour]
        before = here - self.profile[series, (hour + HOURS - 1) % HOURS]
        after = self.profile[series, (hour + 1) % HOURS] - here
        slope = 2 * before * after / (before + after) if before * after > 0 else 0.0
        return here + slope * fraction

    def disturb(self, series: Any) -> None:
        """For Python callers only."""
        if len(self.disturbed):
            self.disturbed[series] = True


def new_seasons(series: int, dated: bool) -> Seasons:
    series *= dated
    week, past = (np.zeros((series, HOURS, 2), np.float32) for _ in range(2))
    flags = (np.zeros(series, bool) for _ in range(2))
    return Seasons(week, past, np.zeros((series, HOURS), np.float32), *flags)


@inlined
def hour_of_week(time: float) -> tuple[int, float]:
    """And the fraction of that hour; -1 for no time."""
    if not abs(time) < 1e15:
        return -1, 0.0
    hours = math.floor(time / HOUR)
    return hours % HOURS, time / HOUR - hours


class Refit(NamedTuple):
    changed: Ints  # the series whose profile changed noticeably,
    means: Floats  # their means,
    overturned: Ints  # and those whose old profile left most of the season in


def refit(seasons: Seasons, deviations: Floats, week_ended: bool) -> Refit:
    # A week with an alarm in it holds a change. Two such weeks running are a new season.
    settled = seasons.profile.any(axis=1) & seasons.past.any(axis=(1, 2))
    skipped = seasons.disturbed & ~seasons.skipped & settled & week_ended
    seasons.week[skipped] = 0
    week, past = (each.reshape(-1, 7, 24, 2).astype(float) for each in (seasons.week, seasons.past))
    profile, means = _profile(week, past)
    counts = (week + past)[..., COUNT].reshape(-1, HOURS)
    change = np.sqrt(_mean((profile - seasons.profile) ** 2, counts, 1)[:, 0])
    changed = np.flatnonzero((change > NOTICEABLE * deviations) & week.any(axis=(1, 2, 3)))
    old_size = np.sqrt(_mean(seasons.profile**2, counts, 1)[:, 0])
    overturned = changed[
        (change > np.minimum(old_size, deviations))[changed] & profile[changed].any(axis=1)
    ]
    seasons.profile[changed] = profile[changed]
    if week_ended:
        seasons.past[:] = FADE * seasons.past + seasons.week
        seasons.week[:], seasons.skipped[:], seasons.disturbed[:] = 0, skipped, False
    return Refit(changed, means[changed], overturned)


def _profile(week: Floats, past: Floats) -> tuple[Floats, Floats]:
    counts = (week + past)[..., COUNT]
    mean, weekdays, hours, rest = _parts(week + past)
    seen = counts > 0
    days, cells = seen.any(axis=2).sum(axis=1), seen.sum(axis=(1, 2))
    day_hours = seen.any(axis=1).sum(axis=1)
    free = cells - days - day_hours + 1
    noise = _energy(rest, counts) / np.maximum(free, 1)
    profile = hours * _reliability(_energy(hours, counts), noise, np.minimum(day_hours - 1, free))

    # The variance of a difference between two means is that of one mean with this count.
    harmonic = week[..., COUNT] * past[..., COUNT] / np.maximum(counts, 1e-9)
    both = harmonic > 0
    shared = [_parts(each * both[..., None]) for each in (week, past)]
    shared_days = both.any(axis=2).sum(axis=1)
    freedoms = shared_days - 1, np.minimum(both.sum(axis=(1, 2)) - shared_days, free)
    for index, part, freedom in zip((1, 3), (weekdays, rest), freedoms, strict=True):
        noise = _energy(shared[0][index] - shared[1][index], harmonic) / np.maximum(freedom, 1)
        profile = profile + part * _reliability(_energy(part, counts * both), noise, freedom)
    return profile.reshape(-1, HOURS), mean[:, 0, 0]


def _parts(table: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A two-way analysis of variance: the mean, days, hours and the rest."""
    counts = table[..., COUNT]
    values = table[..., SUM] / np.maximum(counts, 1e-9)
    mean = _mean(values, counts, (1, 2))
    days = np.zeros_like(mean)
    for _ in range(2):  # as days that are only partly seen confound the two
        hours = _mean(values - mean - days, counts, 1)
        days = _mean(values - mean - hours, counts, 2)
    return mean, days, hours, (values - mean - days - hours) * (counts > 0)


def _mean(values: Floats, counts: Floats, axis: Any) -> Floats:
    total = counts.sum(axis=axis, keepdims=True)
    return (values * counts).sum(axis=axis, keepdims=True) / np.maximum(total, 1e-9)


def _energy(part: Floats, counts: Floats) -> Floats:
    return (part**2 * counts).sum(axis=(1, 2))


def _reliability(energy: Floats, noise: Floats, freedom: Any) -> Floats:
    """1 - 1/F, or 0 where log F is within two standard errors of chance."""
    ratio = energy / np.maximum(freedom * noise, 1e-30)
    significant = (freedom >= 3) & (ratio > np.exp(4 / np.sqrt(np.maximum(freedom, 1))))
    return np.where(significant, 1 - 1 / np.maximum(ratio, 1), 0)[:, None, None]
