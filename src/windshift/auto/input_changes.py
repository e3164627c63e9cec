"""Answers the alarms of the inputs: what moved together, and whether that is news."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from windshift.auto import signals as kinds
from windshift.auto.columns import EARLY, NO_STEP, RECENT, REFIT, SCORE, UNIT, restart_column
from windshift.auto.evidence import SUSPICIOUS, Bank, restart
from windshift.auto.figures import Figure, Sample, are_swapped, correlation
from windshift.auto.shares import Shares
from windshift.auto.signals import COLUMN_SIGNALS, MOVES, STRIDES
from windshift.auto.vectors import KEPT
from windshift.auto.watcher import AutoWatcher
from windshift.auto.wording import capitalised, listed, moved
from windshift.events import Finding, Shift
from windshift.method import StreamView

FALSE_NAMES = 0.01  # the share of the columns named beside the first that did not move
MOST_DRAWN = 4
BREAKAGE = (kinds.BLANK, kinds.FAR, kinds.STUCK, kinds.UNSEEN)
STANDS_OUT = 2.0  # standard deviations of a row's lean


class Alarm(NamedTuple):
    progress: float  # above 1 if it rang
    source: str  # the watcher's part
    signal: int
    column: int  # or the embedding; -1 for classes
    kind: int
    rose: bool
    observations: int  # since its onset

    @property
    def subject(self) -> str:
        in_column = self.source in ("columns", "categories", "texts")
        return f"{'column' if in_column else self.source} {self.column}"


class InputChange:
    """The alarm that is furthest past its limit, with the others that began about then."""

    def __init__(self, stream: StreamView, alarms: list[Alarm]) -> None:
        self.stream, self.row, self.first = stream, int(stream.now.row), alarms[0]
        self.watcher: AutoWatcher = stream.watcher
        first, self.columns = self.first, self.watcher.columns
        self.rows = self._rows(first)
        self.alarms = {first.subject: first}
        for alarm in alarms:
            alike = alarm.kind == first.kind and self._rows(alarm) <= 2 * self.rows + REFIT // 8
            if alarm.progress > 1 or (alike and alarm.progress > 2 * SUSPICIOUS):
                self.alarms.setdefault(alarm.subject, alarm)
        for alarm in self._moved_too():
            self.alarms.setdefault(alarm.subject, alarm)
        self.breakage = [each for each in alarms if each.kind in BREAKAGE]
        self.figure, self.shifts, self.cited = self._explain()
        self.onset = self.row + 1 - self.rows

    def is_news(self) -> bool:
        """Not if it began by the last event, or is the same drift going on."""
        last = self.stream.memory.get("last_input")
        if last is None:
            return True
        gap = self.onset - last["row"]
        if last["moves"].get(self.first.subject) == [self.first.kind in BREAKAGE, self.first.rose]:
            return gap > 2 * (REFIT + self.rows)
        # A feature's name is news after an event that had none; a slow change's onset is vague.
        return gap > self.rows / 2 + STRIDES[self.first.kind] or (
            bool(self.features()) and not last["named"]
        )

    def features(self) -> list[str]:
        return [name for each in self.alarms.values() if (name := self._feature(each))]

    def finding(self) -> Finding:
        figure, others = self.figure, [self._title(each) for each in self.alarms.values()]
        are_shares = figure.measure.startswith("share")
        summary = f"the {figure.measure} {moved(figure.before, figure.after, are_shares)}"
        summary = capitalised(f"{figure.cause}: {summary}" if figure.cause else summary)
        summary += f" since about row {self.onset:,}{self.cited}"
        if others := [title for title in others if title not in summary]:
            summary += f"; {listed(others)} changed too"
        return Finding(
            kind="input",
            direction="changed",
            onset=self.onset,
            summary=summary + ".",
            measure=figure.measure,
            before=figure.before,
            after=figure.after,
            features=self.features(),
            shifts=self.shifts,
        )

    def adopt(self, was_news: bool) -> None:
        """Let all that moved start a new baseline."""
        last = self.stream.memory.get("last_input") or {
            "row": self.row,
            "moves": {},
            "named": False,
        }
        moves = {name: [each.kind in BREAKAGE, each.rose] for name, each in self.alarms.items()}
        self.stream.memory["last_input"] = {
            "row": self.row if was_news or self.first.subject in last["moves"] else last["row"],
            "moves": moves if was_news else last["moves"] | moves,
            "named": bool(self.features()) or (not was_news and last["named"]),
        }
        for subject, alarm in self.alarms.items():
            if alarm.source == "embeddings":
                self.watcher.embeddings.restart(alarm.column)
            elif alarm.column < 0:
                restart_shares(getattr(self.watcher, alarm.source))
            else:
                also = [each.kind for each in self.breakage if each.subject == subject]
                restart_feature(self.stream, alarm.column, min(self.rows, RECENT) // 2, also)

    def _moved_too(self) -> list[Alarm]:
        """The columns whose level has moved since the onset, by Benjamini and Hochberg's rule."""
        if self.first.kind not in (kinds.LEVEL, kinds.SLOW_LEVEL):
            return []
        steps = self.columns.steps[:, self._places(min(self.rows, RECENT), 0)]
        known, signals = steps != NO_STEP, self.columns.bank.signals
        scores = (steps * known).sum(axis=1) / UNIT / np.sqrt(np.maximum(known.sum(axis=1), 1))
        scores /= np.sqrt(signals["allowance"][kinds.SLOW_LEVEL :: COLUMN_SIGNALS].clip(1))
        order = np.argsort(-abs(scores), kind="stable")
        chances = np.array([math.erfc(abs(score) / math.sqrt(2)) for score in scores[order]])
        passed = np.flatnonzero(chances < FALSE_NAMES * np.arange(1, len(order) + 1) / len(order))
        moved = order[: passed.max(initial=-1) + 1].tolist()
        return [self.first._replace(column=at, rose=bool(scores[at] > 0)) for at in moved]

    def _rows(self, alarm: Alarm) -> int:
        rows = alarm.observations
        if alarm.source == "labels":
            rows *= self.columns.scalars[0].rows / self.watcher.labels.scalars[0].rows
        return int(min(rows + (alarm.kind == kinds.JUMP) * 2, self.row + 1))

    def _explain(self) -> tuple[Figure, list[Shift], str]:
        first = self.first
        if first.source in ("embeddings", "texts"):
            return self._new_rows()
        if first.column < 0:
            return self._classes()
        if first.kind == kinds.RELATION:
            figure = self._relation()
        else:
            self.rows = (
                min(self._sample(first.column).changed_rows(first.kind), self.row + 1)
                if self.rows < RECENT - REFIT
                else self.rows
            )
            figure = self._with_swap(self._sample(first.column).figure(first.kind, first.rose))
        drawn = [each for each in self.alarms.values() if each.subject.startswith("column")]
        shifts = [self._sample(each.column).shift(self._name(each)) for each in drawn[:MOST_DRAWN]]
        first_row, last_row = self._rows_before(self.first.column)
        cited = f"rows {max(first_row, 0):,} to {last_row:,}" if last_row >= 0 else ""
        cited = " and ".join(filter(None, ["the last reference rows" * (first_row < 0), cited]))
        latest = f"the last {RECENT:,} rows " * (self.rows > RECENT)
        return figure, shifts, f" ({latest}against {cited})"

    def _relation(self) -> Figure:
        """A column that moves by itself also breaks its relations, and then it is the news."""
        first = self.first
        pair = [first.column, int(self.columns.columns[first.column].partner)]
        steps = self.columns.steps[pair][:, self._places(min(self.rows, RECENT), 0)] / UNIT
        moves = abs(np.log(np.mean(steps**2, axis=1) + 1e-9))
        self.alarms.pop(first.subject)
        if moves.max() > max(1.0, 3 * np.sqrt(2 / steps.shape[1])):
            self.first = first._replace(column=pair[int(moves.argmax())], kind=kinds.SPREAD)
            others = {name: each for name, each in self.alarms.items() if each.kind != first.kind}
            self.alarms = {self.first.subject: self.first} | others
            for column in pair:
                restart(self.columns.bank, column * COLUMN_SIGNALS + kinds.RELATION)
            return self._with_swap(self._sample(self.first.column).figure(kinds.SPREAD, True))
        both = [first._replace(column=column) for column in pair]
        self.alarms = {each.subject: each for each in both} | self.alarms
        return correlation(*(self._sample(column, like=pair[0]) for column in pair))

    def _with_swap(self, figure: Figure) -> Figure:
        first, one = self.first, self._sample(self.first.column)
        if first.column == SCORE or not one.distance(one) > 0.25:
            return figure
        for column in range(1, len(self.columns.columns)):
            if column != first.column and are_swapped(one, other := self._sample(column)):
                partner = first._replace(column=column)
                self.alarms = {first.subject: first, partner.subject: partner} | self.alarms
                self.breakage += [partner._replace(kind=kind) for kind in BREAKAGE]
                return figure._replace(cause=f"{one.title} and {other.title} look swapped")
        return figure

    def _new_rows(self) -> tuple[Figure, list[Shift], str]:
        first, rows = self.first, min(self.rows, KEPT - REFIT)
        vectors = getattr(self.watcher, first.source)
        known = min(int(vectors.vectors[first.column].rows), KEPT)
        scores = vectors.scores[first.column, self._places(max(known, rows + 1), 0)]
        before, after = (float(np.mean(each > STANDS_OUT)) for each in np.split(scores, [-rows]))
        typical = np.sort(self.row - np.argsort(-scores[: -rows - 1 : -1], kind="stable")[:3])
        what = "words" if first.source == "texts" else "vectors"
        cause = (
            f"{self._title(first)} has new {what}, as in rows {listed([f'{n:,}' for n in typical])}"
        )
        return Figure("share of rows that are like those", before, after, cause), [], ""

    def _classes(self) -> tuple[Figure, list[Shift], str]:
        shares: Shares = getattr(self.watcher, self.first.source)
        codes = int(shares.scalars[0].codes)
        after = shares.latest(self.first.observations)
        totals = shares.bank.signals["counts"][:codes, 1].astype(float)
        counted = np.bincount(after, minlength=codes) * self.first.observations / len(after)
        before = np.maximum(totals - counted, 0)
        before, counted = before / max(before.sum(), 1), counted / counted.sum()
        moves = np.arcsin(np.sqrt(counted)) - np.arcsin(np.sqrt(before))
        shown = np.argsort(-np.where(moves > 0, moves, -moves / 2), kind="stable")[:12]
        self.first = self.first._replace(signal=int(shown[0]))
        names = [self.stream.class_name(int(code)) for code in shown]
        where = (
            "among the labels" if self.first.source == "labels" else "in the model's predictions"
        )
        figure = Figure(f"share of '{names[0]}' {where}", before[shown[0]], counted[shown[0]])
        was, now = before[shown].tolist(), counted[shown].tolist()
        sizes = [max(int(totals.sum()) - self.first.observations, 0), len(after)]
        shift = Shift(self._name(self.first), names, was, now, sizes)
        return figure, [shift], ""

    def _places(self, rows: int, back: int) -> Any:
        end = self.columns.scalars[0].rows - back
        return np.arange(end - rows, end) % RECENT

    def _rows_before(self, column: int) -> tuple[int, int]:
        """The first and last row that the figures compare with; a reference's are negative."""
        record, seen = self.columns.columns[column], self.columns.scalars[0].rows
        kept = min(max(record.rows, self.rows + REFIT), seen, RECENT) - self.rows
        if kept >= REFIT or not 0 < record.early_end <= seen - self.rows:
            return self.row + 1 - self.rows - int(max(kept, 0)), self.row - self.rows
        last = self.row - (seen - record.early_end)
        return int(last + 1 - min(EARLY, record.rows - (seen - record.early_end))), int(last)

    def _sample(self, column: int, like: int | None = None) -> Sample:
        first, last = self._rows_before(column if like is None else like)
        after = self.columns.recent[column, self._places(min(self.rows, RECENT), 0)]
        if self.row - first < RECENT:
            before = self.columns.recent[column, self._places(last + 1 - first, self.row - last)]
        else:
            before = self.columns.early[column, first - last - 1 :]
        alarm = self.first._replace(source="columns", column=column)
        if not self.columns.columns[column].is_text:
            return Sample(self._title(alarm), before, after)
        if np.mean(after < 0) > 0.5 and self.first.kind not in (kinds.BLANK, kinds.SHARE):
            before, after = (np.where(each < 0, -each, np.nan) for each in (before, after))
            return Sample(f"the length of {self._title(alarm)}", before, after)
        feature = int(self.watcher.features[column - 1])
        name_of = partial(token_name, self.stream, feature)
        return Sample(self._title(alarm), np.maximum(before, -1), np.maximum(after, -1), name_of)

    def _feature(self, alarm: Alarm) -> str | None:
        if alarm.source == "embeddings":
            return self.stream.kind.embeddings[alarm.column].name
        is_feature = alarm.column > SCORE
        return (
            self.stream.feature_name(self.watcher.features[alarm.column - 1])
            if is_feature
            else None
        )

    def _name(self, alarm: Alarm) -> str:
        outputs = {"predictions": "the model's predictions", "labels": "the labels"}
        output = "the model's " + ("prediction" if self.stream.kind.regression else "confidence")
        return self._feature(alarm) or outputs.get(alarm.source, output)

    def _title(self, alarm: Alarm) -> str:
        return f"'{self._name(alarm)}'" if self._feature(alarm) else self._name(alarm)


def alarms(stream: StreamView) -> list[Alarm]:
    """The suspicious signals, the furthest first; none unless one has passed its limit."""
    watcher, found = stream.watcher, []
    sources = ("columns", "categories", "texts", "embeddings", "predictions", "labels")
    for source in sources:
        bank: Bank = getattr(watcher, source).bank
        progress = bank.progress()
        for signal in np.flatnonzero((progress > SUSPICIOUS).any(axis=1)).tolist():
            bet, kind = int(progress[signal].argmax()), int(bank.signals[signal].kind)
            column = {"columns": signal // COLUMN_SIGNALS, "predictions": -1, "labels": -1}.get(
                source, signal
            )
            if source == "categories":
                column = column_of(watcher, stream.layout.owner[signal])
            age = int(bank.bets[signal, bet].age * STRIDES[kind])
            rose = bool(MOVES[kind, bet, 0] >= 0)
            found.append(
                Alarm(float(progress[signal, bet]), source, signal, column, kind, rose, age)
            )
    # Breakage says most, and a relation least.
    found.sort(
        key=lambda a: (
            a.progress <= 1,
            a.kind not in BREAKAGE,
            a.kind == kinds.RELATION,
            -a.progress,
        )
    )
    return found if found and found[0].progress > 1 else []


def token_name(stream: StreamView, feature: int, token: float) -> str:
    name = stream.value_name(feature, token) if token > 0 else "(free text)"
    return name or "(a rare value)"


def column_of(watcher: AutoWatcher, feature: int) -> int:
    return int(np.searchsorted(watcher.features, feature)) + 1


def restart_feature(stream: StreamView, column: int, rows: int, also: list[int]) -> None:
    watcher = stream.watcher
    restart_column(watcher.columns, column, rows, also)
    watcher.columns.seasons.disturb(column)
    if column != SCORE and watcher.columns.columns[column].is_text:
        owners = stream.layout.owner[: watcher.categories.scalars[0].codes]
        restart_shares(watcher.categories, np.flatnonzero(owners == watcher.features[column - 1]))
        watcher.texts.restart(column)


def restart_shares(shares: Shares, codes: Any = slice(None)) -> None:
    restart(shares.bank, codes)
    shares.seasons.disturb(codes)
