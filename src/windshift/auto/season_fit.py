"""Fits the profile of the week to each series' sums by hour.

The profile has three parts: the hour of the day, the day of the week, and what is left. Each is
kept only as far as it repeats: the first from day to day, and the others from week to week.
"""

from typing import Any, NamedTuple

import numpy as np

from windshift.auto.seasons import COUNT, HOURS, SUM, Seasons
from windshift.core.arrays import Flags, Floats, Ints

FADE = 0.875  # of the past, each week: a profile follows the year over about two months
NOTICEABLE = 0.05  # standard deviations; a fifth of the smallest move that is bet on
DAYS, DAY_HOURS = -2, -1  # the axes of a series' table
CELLS = DAYS, DAY_HOURS


class Refit(NamedTuple):
    """Of the series whose profile changed noticeably."""

    changed: Ints
    overturned: Ints  # those whose old profile left most of the season in,
    means: Floats  # and their means


def adopt_new_days(seasons: Seasons) -> None:
    """If the week after an alarm shows another daily cycle, the past takes that cycle too.

    The old one would take months to fade, and till then the new would pass for dependence.
    """
    if not len(series := seasons.skipped.nonzero()[0]):
        return
    week = seasons.week[series]
    new = _profile(week, np.zeros_like(week), 0.0)[0]  # one week shows only the hours of the day
    old = seasons.profile[series].reshape(-1, 7, 24).mean(DAYS, dtype=float)
    old = np.tile(old - old.mean(axis=1, keepdims=True), 7)
    counts = seasons.week[series, :, COUNT]
    differs = new.any(axis=1) & (np.vecdot((new - old) ** 2, counts) > np.vecdot(old**2, counts))
    series, change = series[differs], (new - old)[differs]
    seasons.past[series, :, SUM] += change * seasons.past[series, :, COUNT]
    seasons.disturbed[series] = True


def drop_disturbed_week(seasons: Seasons) -> None:
    """A week with an alarm in it holds a change. Two such weeks running are a new season."""
    series = (seasons.disturbed & ~seasons.skipped).nonzero()[0]
    seasons.skipped[:] = False
    if len(series):
        is_known = seasons.profile[series].any(axis=1) & seasons.past[series].any(axis=(1, 2))
        series = series[is_known]
        seasons.week[series], seasons.disturbed[series], seasons.skipped[series] = 0, False, True


def begin_week(seasons: Seasons) -> None:
    seasons.past[:] *= FADE
    seasons.past[:] += seasons.week
    seasons.week[:], seasons.disturbed[:] = 0, False


def refit(seasons: Seasons, series: Ints, deviations: Floats, least_variances: Floats) -> Refit:
    """Fit some series again. `deviations` are the standard deviations of all.

    A few observations may agree by chance, so their noise counts as at least `least_variances`.
    """
    totals = np.ones(HOURS, np.float32) @ abs(seasons.week[series])
    # Most categories are rare, and one that did not occur this week cannot have gained a season.
    may_change = (totals[:, SUM] > 0) | seasons.profile[series].any(axis=1)
    series = series[may_change & (totals[:, COUNT] > 0)]
    if not len(series):
        return Refit(series, series, np.zeros(0))
    week, past, old = seasons.week[series], seasons.past[series], seasons.profile[series]
    profile, means = _profile(week, past, least_variances[series])
    counts = week[..., COUNT] + past[..., COUNT]
    weights = counts / counts.sum(axis=1, keepdims=True)
    squares = np.square([profile - old, old], dtype=float)  # they may not fit in 32 bits
    change, old_size = np.sqrt(np.vecdot(squares, weights))
    changed = change > NOTICEABLE * deviations[series]
    overturned = changed & (change > np.minimum(old_size, deviations[series])) & profile.any(axis=1)
    seasons.profile[series[changed]] = profile[changed]
    return Refit(series[changed], series[overturned], means[overturned])


def _profile(week: Floats, past: Floats, least_variances: Any) -> tuple[Floats, Floats]:
    """And the mean."""
    week, past = week.reshape(-1, 7, 24, 2), past.reshape(-1, 7, 24, 2)
    # Times that are dates alone use one hour of the day.
    used = np.flatnonzero((week + past).sum(axis=0)[..., COUNT].any(axis=0))
    week, past = week[:, :, used].astype(float), past[:, :, used].astype(float)
    # The variance of a difference between two means is that of one mean with this count.
    harmonic = _ratio(week[..., COUNT] * past[..., COUNT], week[..., COUNT] + past[..., COUNT])
    shared = harmonic > 0
    tables = np.stack([week + past, week * shared[..., None], past * shared[..., None]])
    means, days, hours, rest = _two_way(tables[..., SUM].copy(), tables[..., COUNT].copy())

    counts = tables[0, ..., COUNT]
    _, seen_hours, rest_freedom = _freedom(counts > 0)
    shared_days, _, shared_freedom = _freedom(shared)
    hours_freedom = np.minimum(seen_hours, rest_freedom)
    # The two weeks' own effects take up more of their noise, the fewer cells they share.
    shared_rest = rest_freedom * shared.sum(CELLS) / np.maximum((counts > 0).sum(CELLS), 1)
    shared_counts = counts * shared
    hours_kept, days_kept, rest_kept = _reliability(
        squares=[
            _squares(hours[0], counts),
            _squares(days[0], shared_counts),
            _squares(rest[0], shared_counts),
        ],
        noise=[
            _squares(rest[0], counts) * hours_freedom / np.maximum(rest_freedom, 1),
            _squares(days[1] - days[2], harmonic),
            _squares(rest[1] - rest[2], harmonic) * shared_rest / np.maximum(shared_freedom, 1),
        ],
        freedom=[hours_freedom, shared_days, shared_freedom],
        least_variances=least_variances,
    )[..., None, None]
    # One busy hour a week is spread over all three, so what is left needs the other two.
    hours_kept, days_kept = np.maximum([hours_kept, days_kept], rest_kept)
    profile = np.repeat(days[0] * days_kept, 24, DAY_HOURS)
    profile[..., used] += hours[0] * hours_kept + rest[0] * rest_kept
    return profile.reshape(-1, HOURS), means[0, :, 0, 0]


def _two_way(sums: Floats, counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """An analysis of variance: the mean, the effects of days and of hours, and the rest."""
    mean = _ratio(sums.sum(CELLS, keepdims=True), counts.sum(CELLS, keepdims=True))
    sums = sums - mean * counts
    day_sums, day_counts = (each.sum(DAY_HOURS, keepdims=True) for each in (sums, counts))
    hour_sums, hour_counts = (each.sum(DAYS, keepdims=True) for each in (sums, counts))
    days = np.zeros_like(day_sums)
    for _ in range(2):  # as days that are only partly seen confound the two
        hours = _ratio(hour_sums - days.mT @ counts, hour_counts)
        days = _ratio(day_sums - counts @ hours.mT, day_counts)
    return mean, days, hours, (_ratio(sums, counts) - days - hours) * (counts > 0)


def _freedom(seen: Flags) -> tuple[Ints, Ints, Ints]:
    """The degrees of freedom of the days, the hours and the rest, in tables with these cells."""
    days, hours = (seen.any(axis).sum(axis=1) - 1 for axis in (DAY_HOURS, DAYS))
    return days, hours, seen.sum(CELLS) - days - hours - 1


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return sums / np.maximum(counts, 1e-9)


def _squares(effects: Floats, counts: Floats) -> Floats:
    return (effects**2 * counts).sum(CELLS)


def _reliability(
    squares: list[Floats], noise: list[Floats], freedom: list[Ints], least_variances: Any
) -> Floats:
    """1 - 1/F, or 0 where log F is within two standard errors of chance."""
    ratio = squares / np.maximum(noise, np.maximum(freedom, 0) * least_variances + 1e-30)
    least = np.exp(4 / np.sqrt(np.maximum(freedom, 1)))
    return np.where(np.greater_equal(freedom, 3) & (ratio > least), 1 - 1 / np.maximum(ratio, 1), 0)
