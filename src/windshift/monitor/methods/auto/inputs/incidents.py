"""The Python half: after an alarm, find what moved and when, and start those columns again."""

from dataclasses import dataclass

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.events import Finding
from windshift.method import StreamView
from windshift.monitor.methods.auto.inputs.bets import NATS_TO_ALARM, RARE
from windshift.monitor.methods.auto.inputs.columns import BLOCK, RECENT
from windshift.monitor.methods.auto.inputs.signals import (
    BLANK,
    LEVEL,
    SLOW_BETS,
    SPREAD,
)
from windshift.monitor.methods.auto.inputs.watcher import Inputs
from windshift.monitor.methods.auto.inputs.wording import describe, latest

NAMING_NATS = 3.0  # beyond chance among all the signals, for a further column to be named
ABRUPT = 64  # independent rows; a move found within so many has a sharp onset
LONGEST_STREAK = 3  # a column that goes on and on no longer draws others into its incident
KEPT_ROWS, KEPT_CONTRASTS = 256, 32  # what a restarted column remembers of its dependence


@dataclass(frozen=True)
class _Alarm:
    signal: int
    up: bool
    rows: int  # since the estimated onset
    slow: bool  # the move is small or gradual


def explain_inputs(inputs: Inputs, stream: StreamView) -> Finding | None:
    """Answer a true `see`. None means that an incident already reported is still unfolding."""
    s = inputs.scalars[0]
    alarm = _strongest(inputs)
    moved = _moved(inputs, alarm)
    finding = None if _continues(inputs, alarm) else describe(inputs, stream, moved, alarm.rows)
    column = inputs.columns[inputs.signals[alarm.signal].column]
    slowly = alarm.slow or not finding
    column.streak = 0 if finding else column.streak + 1
    if column.streak <= LONGEST_STREAK:
        s.alarmed_at, s.alarmed_slowly = s.row, slowly
    _restart(inputs, moved, slowly)
    return finding


def _scores(inputs: Inputs, at: Ints, rows: int) -> Floats:
    """For each of these signals, its scores on the latest rows, oldest first; NaN for none."""
    kinds, columns = inputs.signals["kind"][at], inputs.signals["column"][at]
    values = latest(inputs, columns, rows)
    scores = (values == inputs.code_of(at)[:, None]).astype(float)
    binned = columns[kinds < BLANK, None]
    bins = (values[kinds < BLANK, :, None] > inputs.columns["edges"][binned]).sum(axis=2)
    scores[kinds < BLANK] = inputs.columns["scores"][binned, bins]
    scores[kinds == SPREAD] **= 2
    blank = np.isnan(values)
    return np.where((kinds == BLANK)[:, None], blank, np.where(blank, np.nan, scores))


def _strongest(inputs: Inputs) -> _Alarm:
    at, which = np.unravel_index(np.argmax(inputs.bets["evidence"]), inputs.bets.shape)
    bet = inputs.bets[at, which]
    column = inputs.columns[inputs.signals[at].column]
    step = BLOCK if which < SLOW_BETS else column.rows / column.present
    rows = 1 + int(
        float(bet.aged / max(bet.evidence, 1.0) * step)
    )  # the mean over the possible onsets
    (scores,) = _scores(inputs, np.array([at]), RECENT)
    gains = np.nan_to_num(bet.tilt * scores - bet.cost)[::-1].cumsum()
    likeliest = int(np.argmax(gains)) + 1
    if rows < RECENT - BLOCK or (
        likeliest < RECENT - BLOCK // 2 and gains.max() > NATS_TO_ALARM / 2
    ):
        rows = _shared_onset(inputs, likeliest) if which >= SLOW_BETS else likeliest
    rows = min(rows, int(inputs.scalars[0].seen))
    slow = rows > ABRUPT * inputs.signals[at].memory[-1]
    return _Alarm(int(at), bool(bet.tilt > 0), rows, bool(slow))


def _shared_onset(inputs: Inputs, rows: int) -> int:
    """Several levels that moved at once place the onset better than the one that gave `rows`."""
    watched = np.flatnonzero(inputs.bets["weight"][:, SLOW_BETS:].any(axis=1))
    signals, longest = inputs.signals[watched], min(2 * rows, RECENT)
    scores = _scores(inputs, watched, longest)[:, ::-1]
    sums = np.nan_to_num(scores - signals["usual"][:, None]).cumsum(axis=1)
    scale = np.maximum(signals["variance"], 0.25) * signals["memory"][:, -1]
    beyond_chance = (sums**2 / (2 * np.outer(scale, np.arange(1, longest + 1))) - 3).clip(min=0)
    best = int(np.argmax(beyond_chance.sum(axis=0)))
    return best + 1 if np.count_nonzero(beyond_chance[:, best] > 1) >= 3 else rows


def _departures(inputs: Inputs, at: Ints, rows: int) -> Floats:
    """The log likelihood ratio that each signal moved in the latest rows, signed as the move."""
    signals, scores = inputs.signals[at], _scores(inputs, at, rows)
    reference, present = (inputs.columns[name][signals["column"]] for name in ("rows", "present"))
    count = np.count_nonzero(~np.isnan(scores), axis=1)
    # Both formulas are worked for all the signals, and each signal takes that of its kind.
    with np.errstate(divide="ignore", invalid="ignore"):
        before, after = signals["usual"], np.nansum(scores, axis=1) / count
        usual = np.where(abs(after - before) > RARE, before.clip(RARE, 1 - RARE), after)
        pairs = ((after, usual), (1 - after, 1 - usual))
        of_share = sum(np.where(new > 0, new * np.log(new / old), 0) for new, old in pairs)
        # The larger variance keeps one odd row, or a wider spread, from passing for a move.
        own_variance = np.nansum((scores - after[:, None]) ** 2, axis=1) / count
        variance = np.maximum(signals["variance"] * reference / present, own_variance)
        nats = np.where(signals["kind"] >= BLANK, of_share, (after - before) ** 2 / (2 * variance))
        worth = count / (1 + count / reference) / signals["memory"][:, -1]
        return np.where(count > 0, np.copysign(nats * worth, after - before), 0.0)


def _moved(inputs: Inputs, alarm: _Alarm) -> dict[int, bool]:
    """One signal for each column that moved, the most changed first, and whether it rose."""
    signals, bets = inputs.signals, inputs.bets
    watched = np.flatnonzero(bets["weight"].any(axis=1))
    nats = np.zeros(len(signals))
    nats[watched] = _departures(inputs, watched, alarm.rows)
    if alarm.rows > RECENT:  # the bets have seen more of it than the recent rows hold
        best = bets[watched, bets["evidence"][watched].argmax(axis=1)]
        usual = bets["weight"][watched].max(axis=1) * alarm.rows
        won = np.copysign(np.log(np.maximum(best["evidence"] / usual, 1.0)), best["tilt"])
        nats[watched] = np.where(abs(won) > abs(nats[watched]), won, nats[watched])

    # The more columns have moved, the less it takes to believe in one more (Benjamini-Hochberg).
    strongest = np.zeros(len(inputs.columns))
    np.maximum.at(strongest, signals["column"], abs(nats))
    bars = NAMING_NATS + np.log(max(len(watched), 1) / np.arange(1, len(strongest) + 1))
    enough = bars[np.sort(strongest)[::-1] >= bars].min(initial=bars[0])
    nats[alarm.signal] = max(abs(nats[alarm.signal]), enough) * (1 if alarm.up else -1)
    # A moved level drags the spread along, and one category's rise is another's fall.
    by_column: dict[int, int] = {}
    for at in sorted(np.flatnonzero(abs(nats) >= enough).tolist(), key=lambda at: -abs(nats[at])):
        column = int(signals["column"][at])
        level = 3 * column + LEVEL
        dragged = abs(nats[level]) > max(abs(nats[at]) / 5, enough / 2)
        if signals["kind"][at] == SPREAD and dragged:
            at = level
        by_column.setdefault(column, at)
    return {at: bool(nats[at] > 0) for at in by_column.values()}


def _continues(inputs: Inputs, alarm: _Alarm) -> bool:
    """Whether the move may have begun by the last alarm. A slow move's onset is the vaguer."""
    s, signal = inputs.scalars[0], inputs.signals[alarm.signal]
    column = inputs.columns[signal.column]
    onset = s.row - alarm.rows
    doubt = alarm.rows * (2 if alarm.slow and s.alarmed_slowly else 0.6)
    overlaps = bool(s.alarmed_at and onset < s.alarmed_at + doubt)
    was_blank = column.moved_signal == 3 * signal.column + BLANK
    if not column.moved_at or was_blank != (signal.kind == BLANK):
        return overlaps
    if column.moved_signal == alarm.signal and column.moved_up != alarm.up:  # it turned back
        return overlaps and column.moved_at < s.alarmed_at
    doubt = 3 * max(alarm.rows, RECENT) if alarm.slow or column.moved_slowly else alarm.rows
    return overlaps or onset < column.moved_at + RECENT + BLOCK + doubt


def restart_outputs(inputs: Inputs) -> None:
    """A new concept moves the predictions and labels, which must not come up later as a shift."""
    columns = range(len(inputs.columns) - len(inputs.outputs), len(inputs.columns))
    watched = {3 * column: True for column in columns if inputs.columns[column].studied > 0}
    _restart(inputs, watched, slowly=False)


def _restart(inputs: Inputs, moved: dict[int, bool], slowly: bool) -> None:
    s, signals, columns = inputs.scalars[0], inputs.signals, inputs.columns
    at = signals["column"][list(moved)]
    columns["moved_signal"][at], columns["moved_up"][at] = list(moved), list(moved.values())
    columns["moved_at"][at], columns["moved_slowly"][at] = s.row, slowly
    for name in ("blocks", "due", "marks", "ratios"):
        columns[name][at] = 0
    kept = np.ones(len(columns))
    kept[at] = KEPT_ROWS / np.maximum(columns["studied"][at], KEPT_ROWS)
    columns["studied"] *= kept
    columns["contrasts"][at] = columns["contrasts"][at].clip(max=KEPT_CONTRASTS)
    own = signals["used"] & np.isin(signals["column"], at)
    for name in ("squares", "steps"):
        signals[name][own] *= kept[signals["column"][own]]
    signals["hits"][own] = 0
    inputs.bets[own] = 0
    s.slow = inputs.bets["evidence"][:, :SLOW_BETS].sum()
