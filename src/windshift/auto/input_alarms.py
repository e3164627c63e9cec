"""The alarms of the inputs' signals, and starting those signals again."""

from typing import Any, NamedTuple

import numpy as np

from windshift.auto import signals as kinds
from windshift.auto.columns import SCORE, restart_column
from windshift.auto.evidence import SUSPICIOUS, restart
from windshift.auto.shares import Shares
from windshift.auto.signals import COLUMN_SIGNALS, MOVES, STRIDES
from windshift.auto.watcher import AutoWatcher
from windshift.method import StreamView

BREAKAGE = (kinds.BLANK, kinds.FAR, kinds.STUCK, kinds.UNSEEN)
SOURCES = ("columns", "categories", "texts", "embeddings", "predictions", "labels")


class Alarm(NamedTuple):
    progress: float  # its evidence over its limit; up to 1 it is only a suspicion
    source: str  # the part of the watcher that has its signal
    signal: int
    column: int  # or the embedding; -1 for classes
    kind: int
    rose: bool
    observations: int  # since its onset

    @property
    def in_column(self) -> bool:
        return self.source in ("columns", "categories", "texts")

    @property
    def subject(self) -> str:
        return f"{'column' if self.in_column else self.source} {self.column}"


def alarms(stream: StreamView) -> list[Alarm]:
    """The suspicious signals, the most telling first; none unless one has passed its limit."""
    banks = {source: getattr(stream.watcher, source).bank for source in SOURCES}
    progress = {source: bank.progress() for source, bank in banks.items() if len(bank.signals)}
    if not any(each.max() > 1 for each in progress.values()):
        return []
    found = []
    for source, by_bet in progress.items():
        signals = np.unique((by_bet > SUSPICIOUS).nonzero()[0])
        signal_kinds, ages = banks[source].signals["kind"], banks[source].bets["age"]
        for signal, bet in zip(signals.tolist(), by_bet[signals].argmax(1).tolist(), strict=True):
            kind, column = int(signal_kinds[signal]), _column(stream, source, signal)
            rose, age = bool(MOVES[kind, bet, 0] >= 0), int(ages[signal, bet] * STRIDES[kind])
            found.append(Alarm(float(by_bet[signal, bet]), source, signal, column, kind, rose, age))
    return sorted(found, key=_rank)


def _column(stream: StreamView, source: str, signal: int) -> int:
    if source == "columns":
        return signal // COLUMN_SIGNALS
    if source == "categories":
        return column_of(stream.watcher, stream.layout.owner[signal])
    return -1 if source in ("predictions", "labels") else signal


def _rank(alarm: Alarm) -> tuple[bool, bool, bool, float]:
    """Breakage says most, and a relation least."""
    is_relation = alarm.kind == kinds.RELATION
    return alarm.progress <= 1, alarm.kind not in BREAKAGE, is_relation, -alarm.progress


def column_of(watcher: AutoWatcher, feature: int) -> int:
    return int(watcher.features.searchsorted(feature)) + 1


def restart_feature(stream: StreamView, column: int, rows: int, also: list[int]) -> None:
    """`restart_column`, with the column's season, categories and words."""
    watcher = stream.watcher
    restart_column(watcher.columns, column, rows, also)
    watcher.columns.seasons.disturb(column)
    if column != SCORE and watcher.columns.columns["is_text"][column]:
        owners = stream.layout.owner[: watcher.categories.scalars[0].codes]
        restart_shares(watcher.categories, np.flatnonzero(owners == watcher.features[column - 1]))
        watcher.texts.restart(column)


def restart_shares(shares: Shares, codes: Any = slice(None)) -> None:
    restart(shares.bank, codes)
    shares.seasons.disturb(codes)
