"""The baselines and the open incident in a state that release 0.1 saved."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from windshift.auto.bets import RAREST
from windshift.auto.format2 import FIRST_CLASS, OVERALL
from windshift.auto.history import History
from windshift.auto.performance import HARM

WORSE = 0


def migrated(old: Mapping[str, np.ndarray], rows: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """One key's memory and baselines, from the arrays of its watcher."""
    s = old["errors.scalars"][0]
    # Both are labels and errors, by class and band of confidence; the last band is the whole class.
    level, healthy = (old[f"errors.{name}"][:, -1, ::-1] for name in ("baseline", "healthy"))
    fell = s["deployed"] and healthy.any() and not s["restored"]
    labels, usual = level[:, 1], float(s["usual_rate"])
    if (
        not s["deployed"]
        and s["last_side"] == WORSE
        and level[:, 0].sum() > (usual + HARM) * labels.sum()
    ):
        fell, healthy = True, np.column_stack([usual * labels, labels])  # it has not relearned
    by_class = np.column_stack([healthy if fell else level, level])
    errors = by_class.sum(axis=0, keepdims=True)
    history = History(lead=OVERALL, last_change=int(s["since"]), last_alarm=int(s["last_alarm"]))
    if fell:
        culprit = int(s["culprit"]) if s["deployed"] else -1
        table = by_class[culprit] if culprit >= 0 else errors[0]
        target, worst = table[::2] / np.maximum(table[1::2], 1)
        if s["last_side"] == WORSE or worst > target:
            history.incident, history.since = history.new_number(), history.last_change
            history.lead = FIRST_CLASS + 2 * culprit if culprit >= 0 else OVERALL
            history.target, history.worst = max(float(target), RAREST), float(worst)
    inflation = old["errors.dependence.inflation"]  # of all the errors, and of each class's
    baselines = {
        "errors": errors,
        "errors by class": by_class,
        "errors dependence": inflation[:1],
        "errors by class dependence": inflation[1:],
        "reference was given": np.array([False]),
        "latest labels": _latest_labels(old, rows),
    }
    return {"history": asdict(history)}, baselines | _inputs(old)


def _latest_labels(old: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    """They were kept as runs of right answers and single errors, without what was predicted."""
    pushed = int(old["errors.outcomes.pushed"][0])
    row, label, right = (old[f"errors.outcomes.{name}"] for name in ("row", "label", "right"))
    runs = np.arange(max(pushed - len(row), 0), pushed) % len(row)
    places = np.repeat(runs, np.maximum(right[runs], 1))
    labels = label[places].astype(int)
    full_rows = rows - (rows - row[places].astype(int)) % 2**32
    return np.column_stack([full_rows, labels, np.where(right[places], labels, labels == 0)])


def _inputs(old: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    s, columns, signals = old["inputs.scalars"][0], old["inputs.columns"], old["inputs.signals"]
    features, size = len(columns) - len(old["inputs.outputs"]), columns["recent"].shape[1]
    recent = columns["recent"][:features, np.arange(max(s["seen"] - size, 0), s["seen"]) % size]
    counts = np.column_stack(
        [columns["rows"][signals["column"]] - signals["hits"], signals["hits"]]
    )
    numeric = ~columns["categorical"][:features]
    categories = slice(s["first_slot"], None)
    predictions = slice(3 * len(columns), s["first_slot"])
    return {
        "features": np.flatnonzero(numeric),
        "rows": recent[numeric],
        "categories": counts[categories].clip(min=0),
        "categories dependence": signals["memory"][categories, 0],
        "predictions": counts[predictions].clip(min=0),
        "predictions dependence": signals["memory"][predictions, 0],
    }
