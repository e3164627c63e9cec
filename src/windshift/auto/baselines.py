"""What outlasts a release when the evidence in progress cannot: references, levels and rows.

Arrays by class have a line for each class code, and those by column one for each feature.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from windshift.auto import dependence
from windshift.auto.columns import EARLY, RECENT
from windshift.auto.evidence import restart
from windshift.auto.history import History
from windshift.auto.incidents import resume
from windshift.auto.outcomes import FAMILIES
from windshift.auto.performance import OVERALL, SEGMENT
from windshift.auto.residual_reference import NEVER
from windshift.auto.residuals import FIRST_FIT, rescore
from windshift.auto.watcher import AutoWatcher
from windshift.core.box import Box
from windshift.method import StreamView

# A segment is found again after an upgrade.
SCOPES = {
    name: slice(signals.start, signals.stop, signals.step)
    for name, signals in FAMILIES.items()
    if SEGMENT not in signals
}
SHARES = ("categories", "predictions", "labels")


def saved(watcher: AutoWatcher) -> dict[str, np.ndarray]:
    """As views. Each scope has hits and observations in its reference, and misses and hits now."""
    performance, columns, residuals = watcher.performance, watcher.columns, watcher.residuals
    ring = performance.outcomes
    found: dict[str, np.ndarray] = {}
    for name, scope in SCOPES.items():
        found[f"{name} in the reference"] = performance.reference[scope]
        found[name] = performance.bank.signals["counts"][scope, :2]
        found[f"{name} dependence"] = performance.bank.signals["own_allowance"][scope]
    found["reference was given"] = performance.scalars["has_reference"]
    found["features"], found["rows"] = watcher.features, columns.early[1:]
    found["labels held"], found["latest rows"] = performance.scalars["labels"], ring["row"]
    found["latest labels"], found["latest predictions"] = ring["label"], ring["prediction"]
    if len(residuals.pairs):
        found["latest amounts"], found["usual errors"] = residuals.pairs, residuals.usual
        found["error dependence"] = residuals.allowances
        found["error units"], found["error bins"] = residuals.units, residuals.scalars["bins"]
    for name in SHARES:  # by code: rows without it, and with it
        signals = getattr(watcher, name).bank.signals
        found[name], found[f"{name} dependence"] = (
            signals["counts"][:, :2],
            signals["own_allowance"],
        )
    return found


def restore(stream: StreamView, found: Mapping[str, np.ndarray]) -> None:
    watcher: AutoWatcher = stream.watcher
    if "errors" in found:
        _restore_errors(stream, found)
    for name in set(SHARES) & set(found):
        shares, counts = getattr(watcher, name), found[name]
        codes = np.flatnonzero(counts[: len(shares.hits), 1])
        restart(shares.bank, codes, counts[codes, 1], counts[codes].sum(axis=1))
        if (allowances := found.get(f"{name} dependence")) is not None:
            dependence.assume(shares.bank.signals, codes, allowances[codes])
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
        (misses, hits), reference = found[name][: len(at)].T, found[f"{name} in the reference"]
        performance.reference[at] = reference[: len(at)]
        performance.observed[at] = np.maximum(reference[: len(at), 1], misses + hits)
        restart(performance.bank, at, hits, misses + hits)
        if (allowances := found.get(f"{name} dependence")) is not None:
            dependence.assume(performance.bank.signals, at, allowances[: len(at)])
    rows = found["latest rows"][: found["labels held"][0]]
    order = np.argsort(rows, kind="stable")
    order = order[rows[order] >= 0][-len(performance.outcomes) :]
    ring = performance.outcomes[: len(order)]
    ring["row"], ring["label"] = rows[order], found["latest labels"][order]
    ring["prediction"] = found["latest predictions"][order]
    ring["band"] = ring["misranked"] = -1
    if "latest amounts" in found:
        residuals, units = stream.watcher.residuals, found["error units"][: found["error bins"][0]]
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
    s.labels = s.live_labels = len(order)
    performance.observed[:] = (
        performance.observed * s.labels / max(performance.observed[OVERALL], 1)
    )
    s.has_reference, s.classes = found["reference was given"][0], stream.layout.seen[0].classes
    s.since = history.last_change
    if history.lead == SEGMENT:  # its conditions are lost, until its ranges find it again
        history.lead, history.target = OVERALL, performance.usual(OVERALL)
        history.keep(stream)
    if history.incident is not None:
        s.hits, s.count = history.worst * s.labels, s.labels
        resume(performance, history)
