"""How near the estimates come to the truth on real logs, beside NannyML's.

Usage: python -m benchmarks.estimates LOGS [nannyml.json]

LOGS has a folder for each log, with reference.parquet and production.parquet. The JSON is from
`estimates_nannyml.py`. Errors are mean absolute, over windows of 1,000 rows, in points but for mae.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import windshift as ws

WINDOW, SHARE, SEEDS, DELAY = 1000, 0.02, range(5), 5000
COLUMNS = ("label", "prediction", "score")


def monitored(reference: pd.DataFrame, **settings: float) -> ws.Monitor:
    monitor = ws.Monitor(window=WINDOW, **settings)
    monitor.set_reference(**arguments(reference))
    return monitor


def arguments(log: pd.DataFrame) -> dict:
    features = log.drop(columns=[*COLUMNS, "time"], errors="ignore")
    return {"X": features, "y": log.label, "prediction": log.prediction, "score": log.get("score")}


def table(reference: pd.DataFrame, production: pd.DataFrame, **settings: float) -> pd.DataFrame:
    monitor = monitored(reference, **settings)
    monitor.run(**arguments(production))
    return monitor.metrics().to_pandas()


def with_late_labels(reference: pd.DataFrame, production: pd.DataFrame) -> pd.DataFrame:
    """Each window as it stood at its end."""
    monitor, tables, ids = monitored(reference), [], np.arange(len(production))
    monitor.labels(ids, production.label, ids + DELAY)
    for rows in ids.reshape(-1, WINDOW):
        monitor.run(**arguments(production.iloc[rows]) | {"y": None}, id=rows, time=rows)
        tables.append(monitor.metrics(latest=1).to_pandas())
    return pd.concat(tables)


def errors(folder: Path, peer: dict) -> dict[tuple[str, str], float]:
    reference, production = (
        pd.read_parquet(folder / f"{part}.parquet") for part in ("reference", "production")
    )
    production = production[: len(production) // WINDOW * WINDOW]
    full, none = (table(reference, production, keep_labels=share) for share in (1, 0))
    few = pd.concat(table(reference, production, keep_labels=SHARE, seed=seed) for seed in SEEDS)
    late, found = with_late_labels(reference, production), {}
    metrics, scale = (("accuracy", "roc-auc", "f1"), 100) if "score" in reference else (("mae",), 1)
    for metric in metrics:
        known, bare, some, delayed = (
            each[each.metric == metric] for each in (full, none, few, late)
        )
        truth, usual = known.realized.to_numpy(), known.reference.iloc[0]
        guesses = {
            "no labels": bare.estimate,
            "2% of labels": some.estimate,
            "labels 5,000 rows late": delayed.estimate,
            "peer: no change": np.full(len(truth), usual),
            "peer: those 2% alone": some.realized,
            "peer: last complete window": np.append([usual] * (DELAY // WINDOW), truth)[
                : len(truth)
            ],
        }
        intervals = {
            "% held, no labels": (bare.low, bare.high),
            "% held, 2%": (some.low, some.high),
        }
        if theirs := peer.get(metric):
            guesses["peer: NannyML"] = theirs["estimate"]
            intervals["% held, NannyML"] = theirs["low"], theirs["high"]
        for case, guess in guesses.items():
            found[metric, case] = scale * np.nanmean(np.abs(by_run(guess, truth) - truth))
        for case, (low, high) in intervals.items():
            holds = (by_run(low, truth) <= truth + 1e-12) & (truth <= by_run(high, truth) + 1e-12)
            found[metric, case] = 100 * holds[:, ~np.isnan(truth)].mean()
    return found


def by_run(values: object, truth: np.ndarray) -> np.ndarray:
    return np.array(values, float).reshape(-1, len(truth))


if __name__ == "__main__":
    peers = json.loads(Path(sys.argv[2]).read_text()) if len(sys.argv) > 2 else {}
    folders = sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())
    results = pd.DataFrame({each.name: errors(each, peers.get(each.name, {})) for each in folders})
    for _, rows in results.groupby(level=0, sort=False):
        rows = rows.dropna(axis=1, how="all")
        print(rows.assign(mean=rows.mean(axis=1)).round(2).to_string(), end="\n\n")
