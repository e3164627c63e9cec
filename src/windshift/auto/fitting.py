"""Fits each column's profile and partner to its recent rows, when it has gathered enough."""

import math

import numpy as np

from windshift.auto import profiles
from windshift.auto import signals as kinds
from windshift.auto.columns import (
    ALWAYS,
    EARLY,
    JUMP_SHARE,
    NO_STEP,
    OF_LEVEL,
    OF_PROFILE,
    RECENT,
    REFIT,
    Columns,
    applies,
    bet_on_jump,
)
from windshift.auto.evidence import CELLS, Terms, plain_terms
from windshift.auto.signals import COLUMN_SIGNALS, STRIDES
from windshift.core.jit import rare

NEIGHBOURS = 128  # columns on each side among which one looks for a partner


@rare
def fit_profiles(state: Columns, terms: Terms) -> None:
    for at in range(len(state.columns)):
        column, first = state.columns[at], at * COLUMN_SIGNALS
        if column.rows >= column.fit_at:
            suspicious = False
            for kind in OF_PROFILE:
                suspicious |= state.bank.is_suspicious(first + kind)
            if not suspicious:
                _fit_profile(state, at, terms)
    for at in range(len(state.columns)):
        if state.columns[at].seeks_partner:
            _find_partner(state, at)


@rare
def _fit_profile(state: Columns, at: int, terms: Terms) -> None:
    """Fit a column to its recent rows, and count those again under the new profile."""
    column, first, bank = state.columns[at], at * COLUMN_SIGNALS, state.bank
    span, size = min(column.rows, RECENT), 0
    values, residuals, places = np.empty(span), np.empty(span), np.empty(span, np.int64)
    for back in range(span - 1, -1, -1):
        place = state.place(back)
        value = state.recent[at, place]
        if value < (0.0 if column.is_text else math.inf):
            values[size], places[size] = value, place
            size += 1
    for back in range(EARLY):
        state.early[at, EARLY - 1 - back] = (
            state.recent[at, state.place(back)] if back < span else math.nan
        )
    column.early_end = state.scalars[0].rows + 1
    column.active |= 1 << kinds.UNSEEN
    enough = size >= REFIT // 4
    if not enough or span < RECENT:
        column.fit_at = column.rows + (RECENT - span if enough else span)
    else:
        column.fit_at = 1 << 62
    if not enough:
        return

    ordered, levels = values[:size], np.empty(CELLS)
    profiles.sort(ordered)
    profiles.fit_range(column, ordered)
    if applies(column, kinds.FAR):  # its baseline was counted against the range as it was
        column.low, column.high = min(column.low, column.lowest), max(column.high, column.highest)
    if column.margin == 0 and len(state.seasons.profile):
        column.knee = profiles.knee_of(ordered)
        if column.knee > 0:  # its season so far was on the plain scale
            column.origin, column.resolution = math.nan, 0.0
            state.seasons.forget(at)
    for index in range(size):
        value = profiles.scaled(state.recent[at, places[index]], column.knee)
        residuals[index] = state.residual(at, places[index], value)
    if column.resolution > 0 or column.knee > 0:
        for index in range(size):
            ordered[index] = residuals[index]
        profiles.sort(ordered)
    cells_used = profiles.fit_ranks(column, ordered, levels)
    trimmed = size // profiles.TRIM
    low, high = ordered[trimmed], ordered[size - 1 - trimmed]
    profiles.fit_steps(column, residuals[:size], low - (high - low) / 2, high + (high - low) / 2)
    column.active = ALWAYS | 1 << kinds.UNSEEN | 1 << kinds.FAR
    if column.resolution > 0:  # the recent rows may show little of its season
        for effect in state.seasons.profile[at]:
            usual = column.origin + effect
            column.low = min(column.low, profiles.unscaled(usual + low, column.knee))
            column.high = max(column.high, profiles.unscaled(usual + high, column.knee))
    column.lowest, column.highest = column.low, column.high
    # The first two are the level. Of n values, n - 1 scores tell all that there is to tell.
    for index in range(min(max(cells_used, 2), len(OF_LEVEL))):
        column.active |= 1 << OF_LEVEL[index]
    if column.correlation > 0 and column.step_spread > 1e-6 * column.spread:
        column.active |= 1 << kinds.STEP | 1 << kinds.STEP_SPREAD | 1 << kinds.JUMP
    elif column.correlation > 0:
        column.step_spread = 0.0
    for kind in OF_PROFILE:
        bank.forget(first + kind)
    for cell in range(CELLS):
        level = levels[cell]
        # Half a wave between the middle and one standard deviation sees most changes of shape.
        scores = (level, level, level**2, math.cos(2.5 * level), math.sin(2.5 * level))
        for index in range(len(OF_LEVEL)):
            bank.signals[first + OF_LEVEL[index]].scores[cell] = scores[index]

    column.lags[0] = column.lags[1] = column.lags[2] = residuals[0] - column.centre
    column.last_step = 0.0
    column.jump_limit, column.partner, column.seeks_partner = math.inf, -1, True
    bank.forget(first + kinds.JUMP)
    idle = plain_terms(terms.every, math.inf, terms.repeats, 1.0)
    for index in range(size):
        state.score(at, places[index], residuals[index])
        for kind in OF_PROFILE:
            if (size - 1 - index) & STRIDES[kind] - 1 == 0 and applies(column, kind):
                bank.settle(first + kind, False)
                if index == size - 1:
                    bank.fit(first + kind, state.terms_of(at, kind, terms))
                elif bank.is_due(first + kind):  # dependence is measured about the mean so far
                    bank.fit(first + kind, idle)
    state.widen(at)
    bank.settle(first + kinds.JUMP, False)
    bet_on_jump(state, at, terms.every / JUMP_SHARE)


@rare
def _find_partner(state: Columns, at: int) -> None:
    """The column whose steps have been most correlated with this one's."""
    column, best = state.columns[at], 0.0
    column.seeks_partner, column.partner = False, -1
    state.bank.forget(at * COLUMN_SIGNALS + kinds.RELATION)
    for other in range(max(at - NEIGHBOURS, 1), min(at + NEIGHBOURS + 1, len(state.columns))):
        if at == 0 or other == at or not applies(state.columns[other], kinds.LEVEL):
            continue
        rows = products = own_squares = other_squares = 0
        for back in range(min(column.rows, state.columns[other].rows, RECENT // 4)):
            own, theirs = state.steps[at, state.place(back)], state.steps[other, state.place(back)]
            if own != NO_STEP and theirs != NO_STEP:
                rows, products = rows + 1, products + own * theirs
                own_squares, other_squares = own_squares + own**2, other_squares + theirs**2
        correlation = abs(products) / math.sqrt(max(own_squares * other_squares, 1))
        if rows >= REFIT // 2 and correlation > best:
            best, column.partner, column.partner_sign = correlation, other, 1 - 2 * (products < 0)
            gaps = (own_squares + other_squares - 2 * abs(products)) / rows
            column.gap_spread = max(math.sqrt(gaps), 2.0)  # twice the rounding of `steps`
    if column.partner >= 0:
        column.active |= 1 << kinds.RELATION
