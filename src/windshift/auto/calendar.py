"""When the seasons are fitted, and what a new profile does to the baselines."""

import numpy as np

from windshift.auto.columns import OF_PROFILE, RECENT, Columns, restart_column
from windshift.auto.evidence import Bank, forget_dependence, restart
from windshift.auto.history import History
from windshift.auto.incidents import NOTABLE, resume
from windshift.auto.performance import COUNT, HITS, OVERALL
from windshift.auto.profiles import scaled
from windshift.auto.residual_reference import fit_to_sample
from windshift.auto.season_fit import adopt_new_days, begin_week, drop_disturbed_week, refit
from windshift.auto.seasons import DAY, WEEK, Seasons
from windshift.auto.signals import COLUMN_SIGNALS, JUMP
from windshift.auto.watcher import AutoWatcher
from windshift.core.arrays import Ints
from windshift.method import StreamView

LEARNED = 3.5 * WEEK
# Once an input's profile has a full memory, a week moves it little, and each move restarts a
# baseline. The errors' profile costs no restart, and is fitted every week.
WEEKLY_UNTIL, WEEKS_BETWEEN_FITS = 8, 4
RESOLUTION = 0.02  # of a profile's range: about what is lost within an hour of a daily wave


def fit_seasons(watcher: AutoWatcher, time: float, ends_reference: bool = False) -> None:
    """Called after two days, four days, and then at the end of each week."""
    schedule, columns = watcher.scalars[0], watcher.columns
    start = schedule.first_time
    age = time - start
    if not age >= 2 * DAY:
        return
    week, last_week = age // WEEK, round((schedule.week_ends - start) / WEEK) - 1
    schedule.week_ends = start + (week + 1) * WEEK
    schedule.seasons_due = start + 4 * DAY if age < 4 * DAY else schedule.week_ends
    schedule.seasons_fitted, schedule.wants_seasons = columns.scalars[0].rows, False
    is_turn = week <= WEEKLY_UNTIL or week // WEEKS_BETWEEN_FITS > last_week // WEEKS_BETWEEN_FITS
    fits_all, performance = is_turn or ends_reference, watcher.performance
    all_shares = watcher.categories, watcher.predictions, watcher.labels
    ended = [each.seasons for each in (columns, performance, *all_shares) if week > last_week]

    for seasons in ended:
        adopt_new_days(seasons)
        drop_disturbed_week(seasons)
    _refit_columns(columns, fits_all, is_learning=age < LEARNED)
    for shares in all_shares:
        _refit_rates(shares.seasons, shares.bank, fits_all, rebase=True)
    # The stream's first labels may all be of one night, but later weeks may hold a fall.
    rebase = age < LEARNED and not performance.scalars[0].has_reference
    overturned = _refit_rates(performance.seasons, performance.bank, True, rebase)
    if rebase:
        _rebase_reference(watcher, overturned, is_first_fit=age < 4 * DAY)
    for seasons in ended:
        begin_week(seasons)


def retarget(stream: StreamView, history: History) -> None:
    """A first day's incident may have been measured against the season's best hours.

    If the model still does as well in those, it has only to be back at the whole day's rate.
    """
    performance, lead = stream.watcher.performance, history.lead
    if history.incident is None or performance.scalars[0].has_reference or not stream.deployed:
        return
    age = stream.now.time - stream.watcher.scalars[0].first_time
    days = 2 if history.last_recovery else 1  # it may have ended with that day, and come back
    began_on_first_day = history.since * age < days * DAY * stream.now.row
    usual = performance.usual(lead)
    at_best = usual + performance.seasons.profile[lead].min()
    if began_on_first_day and history.target < usual and abs(at_best - history.target) < NOTABLE:
        history.target = usual
        resume(performance, history)


def _due(seasons: Seasons, fits_all: bool) -> Ints:
    """A series that may have a new season does not wait for its turn."""
    return (seasons.disturbed | fits_all).nonzero()[0]


def _refit_columns(columns: Columns, fits_all: bool, is_learning: bool) -> None:
    if not len(due := _due(columns.seasons, fits_all)):
        return
    fitted = refit(columns.seasons, due, columns.columns["spread"], np.zeros(len(columns.columns)))
    ranges = np.ptp(columns.seasons.profile[fitted.changed], axis=1)
    # A season finer than a column's values, as of a flag, would only order its ties by the hour.
    ranges *= ranges > np.array([_spacing(columns, at) for at in fitted.changed]) / 2
    changed = fitted.changed[(ranges > 0) | (columns.columns["resolution"][fitted.changed] > 0)]
    columns.columns["resolution"][fitted.changed] = RESOLUTION * ranges
    for column in changed.tolist():
        restart_column(columns, column, min(columns.scalars[0].rows, RECENT), [])
    # The dependence that these showed was mostly the season.
    mistaken = changed if is_learning else np.intersect1d(changed, fitted.overturned)
    signals = mistaken[:, None] * COLUMN_SIGNALS + np.array([*OF_PROFILE, JUMP], int)
    forget_dependence(columns.bank, signals.ravel())


def _spacing(columns: Columns, at: int) -> float:
    """From a column's median to the nearest other value that it is known to take."""
    low, high, knee = columns.columns[["low", "high", "knee"]][at].item()
    values = scaled(np.append(columns.recent[at], [low, high]), knee)
    values = np.sort(values[~np.isnan(values)])
    gaps = abs(values - values[len(values) // 2])
    return gaps[gaps > 0].min() if gaps.any() else 0.0


def _refit_rates(seasons: Seasons, bank: Bank, fits_all: bool, rebase: bool) -> Ints:
    """Give the signals whose season was overturned.

    With `rebase` they take its mean, as their own may be that of a part of it.
    """
    if not len(due := _due(seasons, fits_all)):
        return due
    usual = bank.signals["mean"].clip(0.01, 0.99)
    changed, overturned, means = refit(
        seasons, due, np.sqrt(usual * (1 - usual)), bank.signals["variance"]
    )
    bank.signals["due"][changed] = -1
    if len(overturned):
        forget_dependence(bank, overturned)
        if rebase:
            counts = bank.signals["counts"][overturned].sum(axis=1)
            restart(bank, overturned, means * counts, counts)
    return overturned


def _rebase_reference(watcher: AutoWatcher, signals: Ints, is_first_fit: bool) -> None:
    performance, residuals = watcher.performance, watcher.residuals
    counts = performance.bank.signals["counts"][signals]
    performance.reference[signals, HITS] = counts[:, 1]
    performance.reference[signals, COUNT] = counts.sum(axis=1)
    # A regressor's units may be of one night too. With new ones, its season is learned again.
    has_units = is_first_fit and OVERALL in signals and residuals.scalars[0].bins
    if has_units and fit_to_sample(residuals, performance, only_if_unlike=True):
        performance.seasons.week[:] = performance.seasons.profile[:] = 0
