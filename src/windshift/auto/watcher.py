"""The compiled half of the method: it hands each row and label to the signals."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.budget import LabelBudget, new_budget
from windshift.auto.columns import REFIT, SCORE, Columns, new_columns
from windshift.auto.evidence import Terms, plain_terms
from windshift.auto.fitting import fit_profiles
from windshift.auto.pair import ClassifierPair, new_pair
from windshift.auto.performance import OVERALL, Performance, new_performance
from windshift.auto.residuals import Residuals, new_residuals
from windshift.auto.seasons import DAY, WEEK, hour_of_week
from windshift.auto.segments import SEGMENTS_SHARE, Segments, new_segments
from windshift.auto.shares import Shares, new_shares
from windshift.auto.signals import COLUMN_SIGNALS, STRIDES
from windshift.auto.vectors import KEPT, WORD_BUCKETS, Vectors, new_vectors
from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import inlined, state
from windshift.core.layout import OWN_CATEGORIES, Capacity, Layout
from windshift.method import GivenRow, StreamKind

LABELS_SHARE = 0.8  # of the false alarms; a failing model matters more than a moved input
LABELS_STOPPED = 10_000  # rows without a label, after which the inputs have them all
CLASSES_SHARE = 0.05  # of the inputs' false alarms, for the predicted and the true classes each
# Of a text column's false alarms, which its signals for numbers leave unused.
CATEGORIES_SHARE, WORDS_SHARE = 0.8, 0.5
CHANCE_REPEATS = 4.0  # independent rows give 2 at most, as every other run is then a single row

LAST_ROW, LAST_LABELLED = range(2)  # in `AutoWatcher.previous`


@state
class AutoWatcher(NamedTuple):
    scalars: Scalars
    features: Ints  # by column after the first: its feature. Embeddings have none
    embedded: Ints  # by embedding: its first feature
    previous: Floats  # each a class code, and then the features
    columns: Columns
    categories: Shares
    predictions: Shares
    labels: Shares
    embeddings: Vectors
    texts: Vectors  # by column
    performance: Performance
    residuals: Residuals
    segments: Segments
    pair: ClassifierPair
    budget: LabelBudget

    def see_row(self, layout: Layout, x: Floats, now: Any, given: GivenRow) -> bool:
        s, live = self.scalars[0], not now.in_reference
        now.disagreement = self.pair.compare(layout, x, -1 if s.regression else now.prediction)
        now.wants_label = now.in_reference or self.budget.wants()
        hour, fraction = hour_of_week(now.time if len(self.columns.seasons.profile) else math.nan)
        self.count_runs(x, now.forecast if s.regression else now.prediction)
        watched = len(self.features) + len(self.embedded) + s.scored
        each = self.terms_for(now, (1 - 2 * CLASSES_SHARE) / max(watched, 1))
        rows = self.columns.scalars[0].rows

        self.columns.begin_row(hour, fraction)
        self.categories.begin_row(hour)
        alarm = self.see_columns(layout, x, now, given, each)
        alarm |= self.see_embeddings(x, rows % KEPT, each, live)
        if s.deployed and now.prediction >= 0 and not s.regression:
            share = CLASSES_SHARE if watched else 1 - CLASSES_SHARE
            alarm |= self.predictions.see(now.prediction, hour, self.terms_for(now, share), live)

        if hour >= 0 and math.isnan(s.first_time):
            s.first_time, s.week_ends, s.seasons_due = now.time, now.time + WEEK, now.time + 2 * DAY
        # Like a profile, a season needs some rows to be fitted to.
        s.wants_seasons = now.time >= s.seasons_due and rows >= s.seasons_fitted + REFIT
        return alarm or s.wants_seasons

    def see_columns(
        self, layout: Layout, x: Floats, now: Any, given: GivenRow, each: Terms
    ) -> bool:
        """The model's output and each feature, on the terms for `each` one."""
        s, columns, live = self.scalars[0], self.columns, not now.in_reference
        rows, alarm, texts = columns.scalars[0].rows, False, 0
        output = now.forecast if s.regression else now.confidence
        s.scored |= s.deployed and not math.isnan(output)
        if s.scored:
            columns.see(SCORE, output, False)
        for index in range(len(self.features)):
            at, feature = index + 1, self.features[index]
            value, is_text = x[feature], layout.categories[feature] > 0
            texts += is_text
            if is_text and not math.isnan(value):
                slot, value = int(value), given.raw[feature]
                is_own = layout.rank[slot] < OWN_CATEGORIES  # shared slots come into use late
                self.categories.add(slot, at, is_own * columns.columns[at].rows)
                if len(given.text_spans):
                    start, stop = given.text_spans[feature, 0], given.text_spans[feature, 1]
                    if stop > start:
                        value = -float(self.texts.put_words(at, given.text[start:stop]))
                        alarm |= self.texts.see(at, rows % KEPT, shared(each, WORDS_SHARE), live)
            columns.see(at, value, is_text)
        alarm |= columns.end_row(each, live)
        if (rows + 1) % STRIDES[COLUMN_SIGNALS - 1] == 0:  # all their signals have just settled
            fit_profiles(columns, each)
        columns.scalars[0].rows += 1
        if texts:
            alarm |= self.categories.end_row(shared(each, CATEGORIES_SHARE * texts), live)
        return alarm

    def see_embeddings(self, x: Floats, place: int, each: Terms, live: bool) -> bool:
        alarm = False
        for at in range(len(self.embedded)):
            vector = self.embeddings.vectors[at]
            for index in range(vector.stop - vector.start):
                value = x[self.embedded[at] + index]
                self.embeddings.row[vector.start + index] = 0.0 if math.isnan(value) else value
            alarm |= self.embeddings.see(at, place, each, live)
            alarm |= self.embeddings.wants_fit(at)
        return alarm

    def see_label(self, layout: Layout, x: Floats, now: Any) -> bool:
        s, performance, alarm = self.scalars[0], self.performance, False
        dated = len(self.columns.seasons.profile) > 0
        hour = hour_of_week(now.time if dated else math.nan)[0]
        late = now.labelled_row < now.row
        if not late and now.corrected_label < 0:  # the mix of late labels tells of their delays
            labelled = (self.labels.scalars[0].rows + 1) / self.columns.scalars[0].rows
            terms = self.terms_for(now, CLASSES_SHARE / labelled)
            alarm = self.labels.see(now.label, hour, terms, not now.in_reference)
        if now.prediction < 0:
            return alarm
        if not now.in_reference:
            s.last_label, s.labelled = now.row, True
        # A learner is sure to get right the very row that it has just learned.
        if not s.deployed and self.is_repeat(
            LAST_LABELLED, x, now.target if s.regression else now.label
        ):
            return alarm
        terms = plain_terms(s.every / LABELS_SHARE, 0.0, s.repeats, 1.0)
        hour = hour if s.deployed else -1
        if s.regression:
            alarm |= self.residuals.see(performance, now, hour, terms)
        else:
            side = self.segments.side(x, self.features, now)
            own = shared(terms, 1 - SEGMENTS_SHARE * (len(self.segments.edges) > 0))
            asked = performance.see(now, layout.seen[0].classes, hour, own, side)
            asked |= self.segments.see(performance, x, self.features, now, terms)
            alarm |= performance.may_ask(asked)
        if not now.in_reference:
            usual = min(max(performance.bank.signals[OVERALL].mean, 0.01), 0.99)
            suspicious = performance.bank.has_passed(OVERALL, 0.5)  # else labels go on chance
            wrong = self.residuals.is_large(now) if s.regression else now.prediction != now.label
            self.budget.hear(wrong, usual, suspicious, late)
        return alarm

    def terms_for(self, now: Any, share: float) -> Terms:
        s = self.scalars[0]
        if s.labelled and now.row - s.last_label < LABELS_STOPPED:
            share *= 1 - LABELS_SHARE
        return plain_terms(s.every / share, REFIT / 2, s.repeats, 1.0)

    def is_repeat(self, which: int, x: Floats, code: float) -> bool:
        previous = self.previous[which]
        differences = int(previous[0] != code)
        previous[0] = code
        for feature in range(len(x)):
            last, value = previous[feature + 1], x[feature]
            differences += (last != value) & ((last == last) | (value == value))
            previous[feature + 1] = value
        return differences == 0

    def count_runs(self, x: Floats, prediction: float) -> None:
        """Rows that nearly always come in copies show it long before a rare signal could."""
        s = self.scalars[0]
        s.run, s.rows = s.run + 1, s.rows + 1
        if not self.is_repeat(LAST_ROW, x, prediction if s.deployed else 0):
            s.runs, s.single_runs, s.run = s.runs + 1, s.single_runs + (s.run == 1), 0
            s.repeats = min(s.runs / s.single_runs, s.rows / s.runs)
            s.repeats = s.repeats if s.repeats > CHANCE_REPEATS else 1.0

    def all_valid(self) -> bool:
        width = self.previous.shape[2] - 1
        widths = self.embeddings.vectors["stop"] - self.embeddings.vectors["start"]
        return within(self.features, 0, width) and within(self.embedded, 0, width - widths + 1)


@inlined
def shared(terms: Terms, share: float) -> Terms:
    """With that share of their false alarms."""
    return plain_terms(terms.every / share, terms.warm_up, terms.repeats, 1.0)


def new_watcher(
    capacity: Capacity, seed: int, kind: StreamKind, every: float, label_budget: float | None
) -> AutoWatcher:
    features = np.ones(capacity.features, bool)
    for embedding in kind.embeddings:
        features[embedding.start : embedding.stop] = False
    width = int(features.sum()) + 1
    return AutoWatcher(
        scalars=scalars(
            every=every,
            deployed=kind.deployed,
            regression=kind.regression,
            scored=False,  # whether a deployed model has given a score
            labelled=False,
            last_label=0,  # the row at which it came
            run=1,  # so that the run before the first row is not a single one
            rows=0,
            runs=0,
            single_runs=0,
            repeats=1.0,
            first_time=math.nan,
            week_ends=math.nan,
            seasons_due=math.nan,
            seasons_fitted=0,  # the count of rows then
            wants_seasons=False,
        ),
        features=np.flatnonzero(features),
        embedded=np.array([each.start for each in kind.embeddings], np.int64),
        previous=np.full((2, capacity.features + 1), -np.inf),
        columns=new_columns(width, kind.dated),
        categories=new_shares(capacity.slots, width, kind.dated),
        predictions=new_shares(capacity.classes * kind.deployed, 1, kind.dated),
        labels=new_shares(capacity.classes, 1, kind.dated),
        embeddings=new_vectors([each.stop - each.start for each in kind.embeddings], True),
        texts=new_vectors([WORD_BUCKETS] * width * (capacity.slots > 0), False),
        performance=new_performance(capacity, kind.deployed, kind.dated),
        residuals=new_residuals(capacity, kind.regression),
        segments=new_segments(capacity, (width - 1) * (kind.deployed and not kind.regression)),
        pair=new_pair(capacity, seed),
        budget=new_budget(label_budget, seed),
    )
