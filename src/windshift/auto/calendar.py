"""When the seasons are fitted, and what a new profile does to the baselines."""

import numpy as np

from windshift.auto.columns import OF_PROFILE, RECENT, restart_column
from windshift.auto.evidence import Bank, forget_dependence, restart
from windshift.auto.performance import COUNT, HITS, OVERALL
from windshift.auto.residual_reference import fit_to_sample
from windshift.auto.seasons import DAY, WEEK, Seasons, refit
from windshift.auto.signals import COLUMN_SIGNALS, JUMP
from windshift.auto.watcher import AutoWatcher
from windshift.core.arrays import Ints

LEARNED = 3.5 * WEEK
RESOLUTION = 0.02  # of a profile's range: about what is lost within an hour of a daily wave


def fit_seasons(watcher: AutoWatcher, time: float) -> None:
    """After two days, four days, and then each week."""
    s, columns, performance = watcher.scalars[0], watcher.columns, watcher.performance
    age = time - s.first_time
    if not age >= 2 * DAY:
        return
    week_ended = bool(time >= s.week_ends)
    s.week_ends = s.first_time + (age // WEEK + 1) * WEEK
    s.seasons_due = s.first_time + 4 * DAY if age < 4 * DAY else s.week_ends
    s.seasons_fitted, s.wants_seasons = columns.scalars[0].rows, False

    fitted = refit(columns.seasons, columns.columns["spread"], week_ended)
    for at in fitted.changed.tolist():
        column = columns.columns[at]
        column["resolution"] = RESOLUTION * np.ptp(columns.seasons.profile[at])
        restart_column(columns, at, min(columns.scalars[0].rows, RECENT), [])
    # What was measured then was mostly the season.
    forget_dependence(
        columns.bank, _of_profile(fitted.changed if age < LEARNED else fitted.overturned)
    )
    for shares in (watcher.categories, watcher.predictions, watcher.labels):
        _refit_rates(shares.seasons, shares.bank, week_ended, rebase=True)
    if len(performance.seasons.profile):
        # A first stretch may have been one night, but later weeks may hold a fall.
        own = not performance.scalars[0].has_reference and age < LEARNED
        signals = _refit_rates(performance.seasons, performance.bank, week_ended, rebase=own)
        if own:
            counts = performance.bank.signals["counts"][signals]
            performance.reference[signals, HITS] = counts[:, 1]
            performance.reference[signals, COUNT] = counts.sum(axis=1)
        # So may a regressor's units be of one night. The season must then be learned in the new.
        is_first_season = own and age < 4 * DAY and OVERALL in signals
        if (
            is_first_season
            and watcher.residuals.scalars[0].bins
            and fit_to_sample(watcher.residuals, performance, only_if_unlike=True)
        ):
            performance.seasons.week[:] = performance.seasons.profile[:] = 0


def _of_profile(columns: Ints) -> np.ndarray:
    return (columns[:, None] * COLUMN_SIGNALS + [*OF_PROFILE, JUMP]).ravel()


def _refit_rates(seasons: Seasons, bank: Bank, week_ended: bool, rebase: bool) -> Ints:
    """With `rebase`, the rates that gain a season take its mean: their own may be of part of it."""
    usual = bank.signals["mean"].clip(0.01, 0.99)
    changed, means, overturned = refit(seasons, np.sqrt(usual * (1 - usual)), week_ended)
    forget_dependence(bank, overturned)
    bank.signals["due"][changed] = -1
    if rebase:
        counts = bank.signals["counts"][overturned].sum(axis=1)
        restart(bank, overturned, means[np.isin(changed, overturned)] * counts, counts)
    return overturned
