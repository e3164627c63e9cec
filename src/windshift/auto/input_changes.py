"""Answers the alarms of the inputs: what moved together, and whether that is news."""

import math
from functools import cached_property, partial

import numpy as np

from windshift.auto import signals as kinds
from windshift.auto.columns import EARLY, NO_STEP, RECENT, REFIT, SCORE, UNIT
from windshift.auto.evidence import SUSPICIOUS, restart
from windshift.auto.figures import Figure, Sample, are_swapped, correlation, may_be_swapped
from windshift.auto.input_alarms import BREAKAGE, Alarm, restart_feature, restart_shares
from windshift.auto.outcomes import SHOWN_CLASSES
from windshift.auto.shares import Shares
from windshift.auto.signals import COLUMN_SIGNALS, STRIDES
from windshift.auto.vectors import KEPT
from windshift.auto.watcher import AutoWatcher
from windshift.auto.wording import capitalised, listed, moved
from windshift.core.arrays import Floats, Ints
from windshift.events import Finding, Shift
from windshift.method import StreamView

FALSE_NAMES = 0.01  # the share of the columns named beside the main one that did not move
MOST_DRAWN = 4  # columns
STANDS_OUT = 2.0  # standard deviations of a row's novelty
LEAST_SWAP = 0.25  # the distance from its past at which a column may hold another's values


class InputChange:
    """The main alarm, with the others that began about then.

    Its figures are worked out only when asked for, which must be before `adopt`.
    """

    def __init__(self, stream: StreamView, alarms: list[Alarm]) -> None:
        self.watcher: AutoWatcher = stream.watcher
        self.stream, self.row, self.columns = stream, int(stream.now.row), self.watcher.columns
        self.seen = int(self.columns.scalars[0].rows)  # with the reference's
        self.main = main = alarms[0]
        self.rows = self._rows_since(main)
        self.alarms = {main.subject: main}
        for alarm in [*filter(self._belongs, alarms), *self._moved_too()]:
            self.alarms.setdefault(alarm.subject, alarm)
        self.breakage = [each for each in alarms if each.kind in BREAKAGE]
        self._samples: dict[tuple[int, int], Sample] = {}
        self._swapped_with: int | None = None
        if main.kind == kinds.RELATION:
            self._blame_relation()
        elif self._is_in_values and self.rows < RECENT - REFIT:
            self.rows = min(self._sample(main.column).changed_rows(main.kind), self.row + 1)
        if self._is_in_values and self.main.kind != kinds.RELATION:
            self._find_swap()
        self.onset = self.row + 1 - self.rows

    def is_news(self) -> bool:
        """Not if it began by the last event, or is the same drift going on."""
        last = self.stream.memory.get("last_input")
        if last is None:
            return True
        gap = self.onset - last["row"]
        if last["moves"].get(self.main.subject) == _move(self.main):
            return gap > 2 * (REFIT + self.rows)
        # A feature's name is news after an event that had none; a slow change's onset is vague.
        adds_a_name = not last["named"] and bool(self.features())
        return adds_a_name or gap > self.rows / 2 + STRIDES[self.main.kind]

    def features(self) -> list[str]:
        return [name for each in self.alarms.values() if (name := self._feature(each))]

    @cached_property
    def figure(self) -> Figure:
        main = self.main
        if main.column < 0:
            return self._classes[1]
        if not self._is_in_values:
            return self._new_rows()
        if main.kind == kinds.RELATION:
            partner = int(self.columns.columns["partner"][main.column])
            before = self._rows_before(main.column)
            return correlation(self._sample(main.column), self._new_sample(partner, *before))
        sample = self._sample(main.column)
        figure = sample.figure(main.kind, main.rose)
        if self._swapped_with is None:
            return figure
        other = self._sample(self._swapped_with)
        return figure._replace(cause=f"{sample.title} and {other.title} look swapped")

    @property
    def moved_class(self) -> int:
        return self._classes[0]

    def finding(self) -> Finding:
        figure = self.figure
        are_shares = figure.measure.startswith("share")
        summary = f"the {figure.measure} {moved(figure.before, figure.after, are_shares)}"
        summary = capitalised(f"{figure.cause}: {summary}" if figure.cause else summary)
        summary += f" since about row {self.onset:,}"
        if self._is_in_values:
            summary += f" ({self._compared_rows()})"
        titles = map(self._title, self.alarms.values())
        if others := [title for title in titles if title not in summary]:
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
            shifts=self._shifts(),
        )

    def adopt(self, was_news: bool) -> None:
        """Remember the change, and let all that moved start a new baseline."""
        moves = {subject: _move(alarm) for subject, alarm in self.alarms.items()}
        latest = {"row": self.row, "moves": moves, "named": bool(self.features())}
        if not was_news and (last := self.stream.memory.get("last_input")):
            latest = {
                "row": self.row if self.main.subject in last["moves"] else last["row"],
                "moves": last["moves"] | moves,
                "named": last["named"] or latest["named"],
            }
        self.stream.memory["last_input"] = latest
        for subject, alarm in self.alarms.items():
            if alarm.source == "embeddings":
                self.watcher.embeddings.restart(alarm.column)
            elif alarm.column < 0:
                restart_shares(getattr(self.watcher, alarm.source))
            else:
                also = [each.kind for each in self.breakage if each.subject == subject]
                restart_feature(self.stream, alarm.column, min(self.rows, RECENT) // 2, also)

    @property
    def _is_in_values(self) -> bool:
        """Whether it is in a column's kept values, and not in classes, words or vectors."""
        return self.main.source in ("columns", "categories")

    def _rows_since(self, alarm: Alarm) -> int:
        rows = alarm.observations
        if alarm.source == "labels":
            rows *= self.seen / self.watcher.labels.scalars[0].rows
        if alarm.kind == kinds.JUMP:  # it is scored once the series has stayed
            rows += 2
        return int(min(rows, self.row + 1))

    def _belongs(self, alarm: Alarm) -> bool:
        if alarm.kind != self.main.kind or alarm.progress > 1:
            return alarm.progress > 1
        began_then = self._rows_since(alarm) <= 2 * self.rows + REFIT // 8
        return began_then and alarm.progress > 2 * SUSPICIOUS

    def _moved_too(self) -> list[Alarm]:
        """The columns whose level has moved since the onset, by Benjamini and Hochberg's rule."""
        if self.main.kind not in (kinds.LEVEL, kinds.SLOW_LEVEL):
            return []
        steps = self._since_onset(self.columns.steps)
        known, signals = steps != NO_STEP, self.columns.bank.signals
        allowances = signals["allowance"][kinds.SLOW_LEVEL :: COLUMN_SIGNALS]
        variances = np.maximum(known.sum(axis=1), 1) * np.maximum(allowances, 1)
        scores = (steps * known).sum(axis=1) / UNIT / np.sqrt(variances)
        order = np.argsort(-abs(scores), kind="stable")
        chances = np.array([math.erfc(abs(score) / math.sqrt(2)) for score in scores[order]])
        passed = np.flatnonzero(chances < FALSE_NAMES * np.arange(1, len(order) + 1) / len(order))
        columns = order[: passed.max(initial=-1) + 1].tolist()
        return [self.main._replace(column=at, rose=bool(scores[at] > 0)) for at in columns]

    def _blame_relation(self) -> None:
        """A column that moves by itself also breaks its relations, and then it is the news."""
        main = self.alarms.pop(self.main.subject)
        pair = [main.column, int(self.columns.columns["partner"][main.column])]
        steps = self._since_onset(self.columns.steps[pair]) / UNIT
        moves = abs(np.log(np.mean(steps**2, axis=1) + 1e-9))
        if moves.max() <= max(1.0, 3 * math.sqrt(2 / steps.shape[1])):
            both = [main._replace(column=column) for column in pair]
            self.alarms = {each.subject: each for each in both} | self.alarms
            return
        self.main = main._replace(column=pair[int(moves.argmax())], kind=kinds.SPREAD)
        others = {name: each for name, each in self.alarms.items() if each.kind != kinds.RELATION}
        self.alarms = {self.main.subject: self.main} | others
        restart(self.columns.bank, np.array(pair) * COLUMN_SIGNALS + kinds.RELATION)

    def _find_swap(self) -> None:
        main, sample = self.main, self._sample(self.main.column)
        if main.column == SCORE or not sample.distance(sample) > LEAST_SWAP:
            return
        is_text = self.columns.columns["is_text"]
        candidates = is_text == is_text[main.column]
        if not is_text[main.column]:
            candidates &= may_be_swapped(sample, self._since_onset(self.columns.recent))
        candidates[[SCORE, main.column]] = False
        for column in np.flatnonzero(candidates).tolist():
            if are_swapped(sample, self._sample(column)):
                self._swapped_with, partner = column, main._replace(column=column)
                self.alarms = {main.subject: main, partner.subject: partner} | self.alarms
                self.breakage += [partner._replace(kind=kind) for kind in BREAKAGE]
                return

    def _new_rows(self) -> Figure:
        main, rows = self.main, min(self.rows, KEPT - REFIT)
        vectors = getattr(self.watcher, main.source)
        known = min(int(vectors.vectors["rows"][main.column]), KEPT)
        scores = vectors.scores[main.column, self._places(max(known, rows + 1), 0)]
        before, after = (float(np.mean(each > STANDS_OUT)) for each in np.split(scores, [-rows]))
        typical = np.sort(self.row - np.argsort(-scores[: -rows - 1 : -1], kind="stable")[:3])
        what = "words" if main.source == "texts" else "vectors"
        examples = listed([f"{row:,}" for row in typical])
        cause = f"{self._title(main)} has new {what}, as in rows {examples}"
        return Figure("share of rows that are like those", before, after, cause)

    @cached_property
    def _classes(self) -> tuple[int, Figure, Shift]:
        """The class whose share moved most, with its figure, and the shares of all."""
        shares: Shares = getattr(self.watcher, self.main.source)
        codes, observations = int(shares.scalars[0].codes), self.main.observations
        latest = shares.latest(observations)
        after = np.bincount(latest, minlength=codes) / len(latest)
        totals = shares.bank.signals["counts"][:codes, 1].astype(float)
        before = np.maximum(totals - after * observations, 0)
        before /= max(before.sum(), 1)
        moves = np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))
        shown = np.argsort(-np.maximum(moves, -moves / 2), kind="stable")[:SHOWN_CLASSES]
        names = [self.stream.class_name(code) for code in shown.tolist()]
        was, now = before[shown].tolist(), after[shown].tolist()
        where = "among the labels" if self.main.source == "labels" else "in the model's predictions"
        figure = Figure(f"share of '{names[0]}' {where}", was[0], now[0])
        sizes = [max(int(totals.sum()) - observations, 0), len(latest)]
        return int(shown[0]), figure, Shift(self._name(self.main), names, was, now, sizes)

    def _shifts(self) -> list[Shift]:
        if not self._is_in_values:
            return [self._classes[2]] if self.main.column < 0 else []
        drawn = [each for each in self.alarms.values() if each.in_column][:MOST_DRAWN]
        return [self._sample(each.column).shift(self._name(each)) for each in drawn]

    def _compared_rows(self) -> str:
        first, last = self._rows_before(self.main.column)
        earlier = ["the last reference rows"] if first < 0 else []
        if last >= 0:
            earlier.append(f"rows {max(first, 0):,} to {last:,}")
        later = f"the last {RECENT:,} rows " if self.rows > RECENT else ""
        return f"{later}against {' and '.join(earlier)}"

    def _places(self, rows: int, back: int) -> Ints:
        return np.arange(self.seen - back - rows, self.seen - back) & RECENT - 1

    def _since_onset(self, rings: np.ndarray) -> Floats:
        return rings.take(self._places(min(self.rows, RECENT), 0), axis=-1)

    def _rows_before(self, column: int) -> tuple[int, int]:
        """The first and last row that the figures compare with; a reference's are negative."""
        baseline = int(self.columns.columns["rows"][column])
        early_end = int(self.columns.columns["early_end"][column])
        kept = min(max(baseline, self.rows + REFIT), self.seen, RECENT) - self.rows
        if kept >= REFIT or not 0 < early_end <= self.seen - self.rows:
            return self.row + 1 - self.rows - max(kept, 0), self.row - self.rows
        back = self.seen - early_end
        return self.row - back + 1 - min(EARLY, baseline - back), self.row - back

    def _sample(self, column: int) -> Sample:
        if (column, self.rows) not in self._samples:
            self._samples[column, self.rows] = self._new_sample(column, *self._rows_before(column))
        return self._samples[column, self.rows]

    def _new_sample(self, column: int, first: int, last: int) -> Sample:
        """Its values since the onset, against those of rows `first` to `last`."""
        recent = self.columns.recent[column]
        after = self._since_onset(recent)
        if self.row - first < RECENT:
            before = recent[self._places(last + 1 - first, self.row - last)]
        else:
            before = self.columns.early[column, first - last - 1 :]
        title = self._title(self.main._replace(source="columns", column=column))
        if not self.columns.columns["is_text"][column]:
            return Sample(title, before, after)
        is_free_text = np.count_nonzero(after < 0) > len(after) / 2
        if is_free_text and self.main.kind not in (kinds.BLANK, kinds.SHARE):
            return Sample.of_lengths(f"the length of {title}", before, after)
        name_of = partial(token_name, self.stream, int(self.watcher.features[column - 1]))
        return Sample.of_categories(title, before, after, name_of)

    def _feature(self, alarm: Alarm) -> str | None:
        if alarm.source == "embeddings":
            return self.stream.kind.embeddings[alarm.column].name
        if alarm.column > SCORE:
            return self.stream.feature_name(self.watcher.features[alarm.column - 1])
        return None

    def _name(self, alarm: Alarm) -> str:
        classes = {"predictions": "the model's predictions", "labels": "the labels"}
        output = "the model's " + ("prediction" if self.stream.kind.regression else "confidence")
        return self._feature(alarm) or classes.get(alarm.source, output)

    def _title(self, alarm: Alarm) -> str:
        return f"'{name}'" if (name := self._feature(alarm)) else self._name(alarm)


def token_name(stream: StreamView, feature: int, token: float) -> str:
    name = stream.value_name(feature, token) if token > 0 else "(free text)"
    return name or "(a rare value)"


def _move(alarm: Alarm) -> list[bool]:
    """As the stream's memory has it."""
    return [alarm.kind in BREAKAGE, alarm.rose]
