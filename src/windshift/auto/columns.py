"""Signals from each column: its level, spread and shape, its steps and relations, and breakage."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto import profiles
from windshift.auto import signals as kinds
from windshift.auto.bets import tilt_rate, withdraw
from windshift.auto.evidence import CELLS, Bank, Terms, new_bank, plain_terms, restart
from windshift.auto.seasons import Seasons, new_seasons
from windshift.auto.signals import COLUMN_SIGNALS, STRIDES
from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import inlined, rare, state
from windshift.core.random import scramble

SCORE = 0  # the column of a deployed model's confidence or forecast; the features follow
RECENT = 1024  # rows kept, for fitting a profile and for an event's figures; a power of two
FIRST_FIT, REFIT = 256, 128  # rows before a column is watched, and before it is again
EARLY = 256  # rows kept of each baseline's start, for a change that began before the recent rows
NEW_FOR = 64  # rows for which a value is still unseen, so that a single one can make a burst
SLOTS = 2048  # enough to tell a turnover among some 50,000 equally common values
UNIT = 16  # steps to a standard deviation in `Columns.steps`
NO_STEP = -128
JUMP_SHARE = 0.4  # of a smooth column's false alarms, which its level leaves unused
MARGIN = 0.25  # of the known range: a doubled column passes it
OUTLIER = 8.0  # standard deviations
MOST_VOLATILITY = 3.0  # the allowance lent by spells of high variance
GRID = np.linspace(-3.75, 3.75, CELLS)  # the cells of a standardised score
# The signals that depend on the profile, and so are counted again when it is fitted.
OF_LEVEL = (kinds.LEVEL, kinds.SLOW_LEVEL, kinds.SPREAD, kinds.PEAKEDNESS, kinds.SKEW)
OF_PROFILE = (*OF_LEVEL, kinds.STEP, kinds.STEP_SPREAD)
ALWAYS = 1 << kinds.BLANK | 1 << kinds.STUCK  # the signals that need no profile

COLUMN = np.dtype(
    [
        ("rows", "i8"),  # since its baseline began
        ("fit_at", "i8"),  # the count at which its profile is next fitted
        ("active", "i8"),  # a bit for each signal that applies to it
        ("previous", "f8"),
        ("origin", "f8"),  # its first scaled value; seasons are summed from there, for precision
        ("lags", "f8", 3),  # of a smooth series, centred
        ("last_step", "f8"),
        ("largest_jump", "f8"),
        ("jump_limit", "f8"),
        ("margin", "f8"),  # ranges beyond which a value is far outside it; 0 until it is fitted
        ("lowest", "f8"),  # what the known range will be, unless it turns out to be broken
        ("highest", "f8"),
        ("partner", "i4"),  # -1 for none
        ("partner_sign", "f4"),
        ("gap_spread", "f4"),
        ("seeks_partner", "?"),
        ("is_text", "?"),
        ("was_far", "?"),
        ("early_end", "i8"),  # rows of the stream, up to the last one in `Columns.early`
        *profiles.PROFILE,
    ],
    align=True,
)


@state
class Columns(NamedTuple):
    """A category is kept as its token, and a free text as minus its length."""

    scalars: Scalars
    columns: Any
    recent: Floats  # by column and place
    steps: Ints  # the same, standardised, after taking out the season and the row before
    hours: Floats  # by place: the hour of the week, with its fraction; -1 for none
    early: Floats
    seen: Ints  # by column and slot: the fingerprint of the last older value that fell there
    bank: Bank
    seasons: Seasons

    def begin_row(self, hour: int, fraction: float) -> None:
        s = self.scalars[0]
        self.hours[s.rows & RECENT - 1] = hour + min(fraction, 0.999)
        s.fraction += (fraction - s.fraction) / min(s.rows + 1, 1 << 20)

    def see(self, at: int, value: float, is_text: bool) -> None:
        column, first, place = self.columns[at], at * COLUMN_SIGNALS, self.place(0)
        self.recent[at, place], self.steps[at, place] = value, NO_STEP
        column.rows += 1
        slot, fingerprint = _fingerprint(self.recent[at, self.place(NEW_FOR)])
        self.seen[at, slot] = fingerprint
        self.bank.add(first + kinds.BLANK, int(math.isnan(value)))
        if math.isnan(value):
            return
        self.bank.add(first + kinds.STUCK, int(value == column.previous))
        column.previous, column.is_text = value, is_text
        if applies(column, kinds.UNSEEN) and at != SCORE:
            slot, fingerprint = _fingerprint(value)
            self.bank.add(first + kinds.UNSEEN, int(self.seen[at, slot] != fingerprint))
        if is_text and value > 0:
            return
        if applies(column, kinds.FAR):
            margin = (column.high - column.low) * column.margin + 1e-6 * abs(value)
            far = not column.low - margin <= value <= column.high + margin
            self.bank.add(first + kinds.FAR, int(far))
            # One wild value moves the range only a little, unless there was none to speak of.
            reach = margin if column.high > column.low else math.inf
            column.lowest = min(column.lowest, max(value, column.low - reach))
            column.highest = max(column.highest, min(value, column.high + reach))
        value = profiles.scaled(value, column.knee)
        residual = self.residual(at, place, value)
        if len(self.seasons.profile):
            is_far = column.margin > 0 and abs(residual - column.centre) > OUTLIER * column.spread
            if column.was_far or not is_far:  # a lone outlier would pass for a season
                column.origin = value if math.isnan(column.origin) else column.origin
                self.seasons.add(at, math.floor(self.hours[place]), value - column.origin, 1)
            column.was_far = is_far
        if applies(column, kinds.LEVEL):
            self.score(at, place, residual)

    def place(self, back: int) -> int:
        return self.scalars[0].rows - back & RECENT - 1

    def residual(self, at: int, place: int, value: float) -> float:
        """A scaled value less its season."""
        resolution = self.columns[at].resolution
        if resolution == 0:
            return value
        hour = math.floor(self.hours[place])
        value -= self.seasons.at(at, hour, self.hours[place] - hour - self.scalars[0].fraction)
        return np.rint((value - self.columns[at].origin) / resolution) * resolution

    def score(self, at: int, place: int, value: float) -> None:
        """Of a value less its season."""
        column, first = self.columns[at], at * COLUMN_SIGNALS
        cell = profiles.cell_of(column.edges, value)
        for kind in OF_LEVEL:
            if not applies(column, kind):
                break
            self.bank.add(first + kind, cell)
        if column.step_spread == 0:
            return
        value -= column.centre
        lags, scale = column.lags, 1 / column.step_spread
        step = (value - column.correlation * lags[0] - column.step_mean) * scale
        self.steps[at, place] = min(max(step * UNIT, NO_STEP + 1), -NO_STEP - 1)
        if applies(column, kinds.STEP):
            self.bank.add(first + kinds.STEP, grid_cell(step))
            self.bank.add(first + kinds.STEP_SPREAD, grid_cell(step))
            # The step before counts as a jump as far as the series has stayed where it led.
            stayed = 2 * scale * min(abs(value - lags[1]), abs(value - lags[2]))
            jump = min(abs(column.last_step), stayed)
            self.bank.add(first + kinds.JUMP, int(jump > column.jump_limit))
            column.largest_jump = max(column.largest_jump, min(jump, 2 * column.jump_limit) / scale)
            lags[2], lags[1], lags[0], column.last_step = lags[1], lags[0], value, step

    def end_row(self, terms: Terms, live: bool) -> bool:
        """`terms` are for one column."""
        place, alarm = self.place(0), False
        rows = self.scalars[0].rows + 1
        for at in range(len(self.columns)):
            column = self.columns[at]
            if column.partner >= 0:
                own, other = self.steps[at, place], self.steps[column.partner, place]
                if own != NO_STEP and other != NO_STEP:
                    gap = (own - column.partner_sign * other) / column.gap_spread
                    self.bank.add(at * COLUMN_SIGNALS + kinds.RELATION, grid_cell(gap))
        for kind in range(COLUMN_SIGNALS):
            if rows & STRIDES[kind] - 1:
                break
            for at in range(len(self.columns)):
                if applies(self.columns[at], kind):
                    alarm |= self.bank.settle(at * COLUMN_SIGNALS + kind, live)
                    if self.bank.is_due(at * COLUMN_SIGNALS + kind):
                        _fit_signal(self, at, kind, terms)
        return alarm

    def terms_of(self, at: int, kind: int, terms: Terms) -> Terms:
        """The level's short stride shows dependence soonest, and the spread shows volatility."""
        first, smooth = at * COLUMN_SIGNALS, applies(self.columns[at], kinds.STEP)
        spread = self.bank.signals[first + (kinds.STEP_SPREAD if smooth else kinds.SPREAD)]
        lent = min(spread.own_allowance, MOST_VOLATILITY)
        if kind in OF_LEVEL or (kind == kinds.UNSEEN and self.columns[at].correlation == 1):
            lent = max(lent, self.bank.signals[first + kinds.LEVEL].own_allowance)
        elif kind == kinds.STEP:  # a correlation fitted to few waves leaves some level in the step
            waves = (
                min(self.columns[at].rows, RECENT)
                / self.bank.signals[first + kinds.LEVEL].allowance
            )
            lent = max(lent, 1 + 32 / waves**2)
        elif kind in (kinds.BLANK, kinds.STUCK, kinds.UNSEEN):
            lent = 1.0
        return plain_terms(terms.every, terms.warm_up, terms.repeats, max(lent, 1.0))

    def widen(self, at: int) -> None:
        """Take in the range seen so far. A smooth series may have shown only part of its own."""
        column = self.columns[at]
        allowance = self.bank.signals[at * COLUMN_SIGNALS + kinds.LEVEL].own_allowance
        column.low, column.high = column.lowest, column.highest
        column.margin = MARGIN + math.sqrt(min(allowance / max(column.rows, 1), 4))

    def all_valid(self) -> bool:
        hours = self.seasons.profile.shape[2] if self.seasons.profile.shape[1] else 0
        partners = within(self.columns["partner"], -1, self.columns.shape[1])
        counted = within(self.scalars["rows"], 0, math.inf)
        return partners and counted and within(self.hours, -1, hours)


@inlined
def applies(column: Any, kind: int) -> bool:
    return column.active >> kind & 1 == 1


@inlined
def _fingerprint(value: float) -> tuple[Any, Any]:
    """A slot and a mark. Of single precision, which values often pass through on their way."""
    bits = np.int64(scramble(np.uint64(np.float32(value + 0.0).view(np.uint32))) >> np.uint64(1))
    return bits % SLOTS, bits >> 47


@inlined
def grid_cell(score: float) -> int:
    return int(min(max(2 * score + CELLS / 2, 0), CELLS - 1))


@rare
def _fit_signal(state: Columns, at: int, kind: int, terms: Terms) -> None:
    signal = at * COLUMN_SIGNALS + kind
    state.bank.fit(signal, state.terms_of(at, kind, terms))
    if kind == kinds.FAR and not state.bank.is_suspicious(signal):
        state.widen(at)
    if kind == kinds.JUMP:
        bet_on_jump(state, at, terms.every / JUMP_SHARE)


@rare
def bet_on_jump(state: Columns, at: int, every: float) -> None:
    """One jump is an alarm if no normal step would reach it, nor the heavier tails seen so far."""
    column, first = state.columns[at], at * COLUMN_SIGNALS
    bet = state.bank.bets[first + kinds.JUMP, 0]
    withdraw(bet)
    if column.rows >= REFIT and applies(column, kinds.JUMP):
        tilt_rate(bet, 1 / every, 0.5)
        bet.limit = bet.slope / 2
        tails = column.largest_jump / column.step_spread / math.sqrt(2 * math.log(column.rows))
        moving = max(1 - state.bank.signals[first + kinds.STUCK].mean, 1e-6)  # of the steps
        # Near five standard deviations, both tails of a normal hold about exp(-z² / 2) / 8.
        column.jump_limit = math.sqrt(2 * math.log(every / 8)) * max(tails, moving**-0.5)


def restart_column(state: Columns, at: int, rows: int, also: list[int]) -> None:
    """Begin a column's baseline anew, `rows` ago. Signals of breakage stay, unless in `also`."""
    column = state.columns[at]
    column["rows"], column["fit_at"] = rows, REFIT
    restarted = np.array([*OF_PROFILE, kinds.JUMP, *also])
    restart(state.bank, at * COLUMN_SIGNALS + restarted)
    column["active"] &= ~np.bitwise_or.reduce(1 << restarted) | ALWAYS
    related = np.append(np.flatnonzero(state.columns["partner"] == at), at)
    restart(state.bank, related * COLUMN_SIGNALS + kinds.RELATION)
    state.columns["partner"][related], state.columns["seeks_partner"][related[:-1]] = -1, True


def new_columns(width: int, dated: bool) -> Columns:
    columns = np.zeros(width, (np.record, COLUMN))
    columns["fit_at"], columns["active"], columns["partner"] = FIRST_FIT, ALWAYS, -1
    columns["previous"] = columns["origin"] = np.nan
    bank = new_bank(np.tile(np.arange(COLUMN_SIGNALS), width))
    scores = bank.signals["scores"].reshape(width, COLUMN_SIGNALS, CELLS)
    scores[:, kinds.STEP], scores[:, [kinds.STEP_SPREAD, kinds.RELATION]] = GRID, GRID**2
    return Columns(
        scalars(rows=0, fraction=0.0),
        columns,
        np.full((width, RECENT), np.nan),
        np.full((width, RECENT), NO_STEP, np.int8),
        np.full(RECENT, -1, np.float32),
        np.full((width, EARLY), np.nan),
        np.zeros((width, SLOTS), np.uint16),
        bank,
        new_seasons(width, dated),
    )
