"""What each hour of the week adds to a series' mean. `season_fit` fits it."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats
from windshift.core.jit import inlined, state

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
HOURS = 168
SUM, COUNT = 0, 1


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

    def forget(self, series: int) -> None:
        for hour in range(HOURS):
            self.profile[series, hour] = 0
            for part in SUM, COUNT:
                self.week[series, hour, part] = self.past[series, hour, part] = 0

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
