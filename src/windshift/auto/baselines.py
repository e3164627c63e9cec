"""What outlasts a release when the evidence in progress cannot: references, levels and rows.

Arrays by class have a line for each class code, and those by column one for each feature.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from windshift.auto.columns import EARLY, RECENT
from windshift.auto.evidence import restart
from windshift.auto.history import History
from windshift.auto.incidents import resume
from windshift.auto.performance import FIRST_BAND, FIRST_CLASS, OVERALL, RANKING, SEGMENT
from windshift.auto.residual_reference import NEVER
from windshift.auto.residuals import FIRST_FIT, rescore
from windshift.auto.watcher import AutoWatcher
from windshift.core.box import Box
from windshift.method import StreamView

SCOPES = {
    "errors": slice(OVERALL, OVERALL + 1),
    "misranked pairs": slice(RANKING, RANKING + 1),
    "errors by confidence": slice(FIRST_BAND, FIRST_CLASS),
    "errors by class": slice(FIRST_CLASS, None, 2),
    "errors by prediction": slice(FIRST_CLASS + 1, None, 2),
}
SHARES = ("categories", "predictions", "labels")


def saved(watcher: AutoWatcher) -> dict[str, np.ndarray]:
    """Each scope has hits and observations in its reference, and then in its present baseline."""
    performance, columns, residuals = watcher.performance, watcher.columns, watcher.residuals
    counts = performance.bank.signals["counts"]
    table = np.column_stack([performance.reference, counts[:, 1], counts[:, 0] + counts[:, 1]])
    found = {name: table[scope] for name, scope in SCOPES.items()}
    found["reference was given"] = np.array([performance.scalars[0].has_reference])
    found["features"], found["rows"] = watcher.features, columns.early[1:]
    ring = performance.outcomes
    found["latest labels"] = np.column_stack([ring["row"], ring["label"], ring["prediction"]])
    found["latest labels"][performance.scalars[0].labels :, 0] = -1
    if len(residuals.pairs):
        found["latest amounts"], found["usual errors"] = residuals.pairs, residuals.usual
        found["error dependence"] = residuals.allowances
        found["error units"] = residuals.units[: residuals.scalars[0].bins]
    for name in SHARES:  # by code: rows without it, and with it
        found[name] = getattr(watcher, name).bank.signals["counts"][:, :2]
    return found


def restore(stream: StreamView, found: Mapping[str, np.ndarray]) -> None:
    watcher: AutoWatcher = stream.watcher
    if "errors" in found:
        _restore_errors(stream, found)
    for name in set(SHARES) & set(found):
        shares, counts = getattr(watcher, name), found[name]
        codes = np.flatnonzero(counts[: len(shares.hits), 1])
        restart(shares.bank, codes, counts[codes, 1], counts[codes].sum(axis=1))
        shares.scalars["codes"] = codes.max(initial=-1) + 1
    if "rows" in found:
        columns, rows = watcher.columns, found["rows"][:, -EARLY:]
        known = np.isin(found["features"], watcher.features) & ~np.isnan(rows).all(axis=1)
        places = np.searchsorted(watcher.features, found["features"][known]) + 1
        columns.recent[places, RECENT - rows.shape[1] :] = rows[known]
        columns.columns["rows"][places], columns.columns["fit_at"][places] = rows.shape[1], 0
        columns.columns["is_text"][1:] = stream.layout.categories[watcher.features] > 0
        columns.scalars["rows"] = RECENT


def _restore_errors(stream: StreamView, found: Mapping[str, Any]) -> None:
    performance, history = stream.watcher.performance, History.of(stream)
    s, signals = performance.scalars[0], np.arange(len(performance.reference))
    for name in set(SCOPES) & set(found):
        at = signals[SCOPES[name]][: len(found[name])]
        table = found[name][: len(at)]
        performance.reference[at] = table[:, :2]
        performance.observed[at] = np.maximum(table[:, 1], table[:, 3])
        restart(performance.bank, at, table[:, 2], table[:, 3])
    order = np.argsort(found["latest labels"][:, 0], kind="stable")
    order = order[found["latest labels"][order, 0] >= 0][-len(performance.outcomes) :]
    labels = found["latest labels"][order]
    ring = performance.outcomes[: len(labels)]
    ring["row"], ring["label"], ring["prediction"] = labels.T
    ring["band"] = ring["misranked"] = -1
    if "latest amounts" in found:
        residuals, units = stream.watcher.residuals, found["error units"]
        residuals.allowances[:] = found["error dependence"]
        residuals.pairs[: len(order)] = residuals.sample[: len(order)] = found["latest amounts"][
            order
        ]
        residuals.units[: len(units)], residuals.usual[:] = units, found["usual errors"]
        residuals.scalars["bins"], residuals.scalars["fit_at"] = (
            len(units),
            NEVER if len(units) else FIRST_FIT,
        )
        rescore(Box(residuals), performance.outcomes)
    s.labels = s.live_labels = len(labels)
    performance.observed[:] = (
        performance.observed * s.labels / max(performance.observed[OVERALL], 1)
    )
    s.has_reference, s.classes = found["reference was given"][0], stream.layout.seen[0].classes
    s.since, s.most_errors = history.last_change, performance.usual(OVERALL)
    if history.lead == SEGMENT:  # its conditions are lost, until its ranges find it again
        history.lead, history.target = OVERALL, performance.usual(OVERALL)
        history.keep(stream)
    if history.incident is not None:
        s.hits, s.count = history.worst * s.labels, s.labels
        resume(performance, history)
