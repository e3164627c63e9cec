"""What each feature of the metrics adds to a log's time, with its table asked for at the end.

Usage: python -m benchmarks.metrics [ROWS]
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

import windshift as ws
from benchmarks.peers import best_time, print_table

REFERENCE_ROWS = 5000
Log = dict[str, Any]


def cases(rows: int) -> dict[str, tuple[Log, dict[str, Any]]]:
    """By name, a log that starts with its reference, and the monitor's settings."""
    rng, row = np.random.default_rng(0), np.arange(REFERENCE_ROWS + rows)
    score, size = expit(rng.normal(0, 2.5, len(row))), rng.normal(50, 10, len(row))
    scores = softmax(rng.normal(0, 3, (len(row), 10)), axis=1)
    two = {"y": 1.0 * (rng.random(len(row)) < score), "prediction": score >= 0.5, "score": score}
    ten = {"y": (scores.cumsum(1) < rng.random((len(row), 1))).sum(1), "score": scores}
    amounts = {"y": size + rng.normal(0, 3, len(row)), "prediction": size}

    def keeping(share: float, log: Log) -> Log:
        kept = (row < REFERENCE_ROWS) | (rng.random(len(row)) < share)
        return log | {"y": np.where(kept, log["y"], np.nan)}

    return {
        "Every label": (two, {}),
        "Windows of 50 rows": (two, {"window": 50}),
        "5% of labels": (keeping(0.05, two), {}),
        "No labels": (keeping(0, two), {}),
        "A requirement on recall": (two, {"require": "recall>=0.7"}),
        "A requirement on ROC AUC": (two, {"require": "roc-auc>=0.7"}),
        "Three model versions": (two | {"model_version": 3 * row // len(row)}, {}),
        "Ten classes": (ten, {}),
        "Regression": (amounts, {}),
        "Regression, 5% of labels": (keeping(0.05, amounts), {}),
    }


def job(log: Log, settings: dict[str, Any]) -> None:
    monitor = ws.Monitor(**settings)
    monitor.set_reference(None, **{name: each[:REFERENCE_ROWS] for name, each in log.items()})
    monitor.run(None, **{name: each[REFERENCE_ROWS:] for name, each in log.items()})
    monitor.metrics()


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 100_000
    times = {name: best_time(partial(job, *case)) for name, case in cases(rows).items()}
    print_table(
        ["Log", "µs a row", "× every label"],
        (
            (name, f"{1e6 * time / rows:.2f}", f"{time / times['Every label']:.1f}")
            for name, time in times.items()
        ),
    )


if __name__ == "__main__":
    main()
