"""Relearns a model from a key's recent labels, to advise on the deployed one."""

import numpy as np

from windshift.learners import LEARNERS
from windshift.learners.base import teach
from windshift.metrics.advice import FEWEST_LABELS, advised, no_advice, taught_count
from windshift.monitor.stream import Stream
from windshift.monitor.stream_spec import HISTORY
from windshift.overview import Advice


def advice_on(stream: Stream) -> Advice:
    """From the labels since the last onset."""
    if not stream.spec.features.names:
        return no_advice("there are no feature columns")
    if stream.error_record().stopped:
        return no_advice("no label has come lately")
    windows, history = stream.scorecard.windows(), stream.bookkeeping.history
    rows, places = (
        windows.latest_labels(HISTORY),
        stream.labelled_since(stream.counters.concept_onset),
    )
    if len(rows):
        rows = rows.where(~(np.abs(rows.version - windows.recent.version[-1]) > 0))
    _, at, kept = np.intersect1d(rows.row, history.row[places], return_indices=True)
    rows, places = rows[at], places[kept]
    if len(rows) < FEWEST_LABELS:
        return no_advice("there are too few recent labels")
    model = LEARNERS["mixture"]().start(stream.capacity, stream.spec.settings.seed)
    shown = np.where(np.arange(len(rows)) < taught_count(len(rows)), rows.label, -1)
    predictions, confidence = teach(model, stream.layout, stream.coded(places), shown)
    return advised(
        windows.task, stream.scorecard.headline_metric(windows), rows, predictions, confidence
    )
