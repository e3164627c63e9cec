"""Makes four more classifiers' logs for `real_logs.py`, from data that `auto` was not tuned on.

Usage: python -m benchmarks.held_out_logs DATA LOGS OUTPUT

LightGBM learns from the first fifth of each stream, and the next tenth is the reference. The two
regression logs become classes by whether the amount is above the median of that first fifth.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.real_logs import ROWS
from benchmarks.real_streams import Stream, real_streams


def streams(data: Path, logs: Path) -> Iterator[Stream]:
    for name, table, y in real_streams(data):
        if name in ("Phishing", "Shuttle"):
            yield name.lower(), table[:ROWS], (y == np.bincount(y).argmax())[:ROWS]
    for name in ("bike", "houses"):
        parts = [logs / name / f"{part}.parquet" for part in ("reference", "production")]
        table = pd.concat(map(pd.read_parquet, parts), ignore_index=True)
        amounts = table.pop("label").to_numpy()
        yield (
            name,
            table.drop(columns="prediction"),
            amounts > np.median(amounts[: len(table) // 5]),
        )


def write_log(folder: Path, table: pd.DataFrame, y: np.ndarray) -> None:
    trained, features = len(y) // 5, table.drop(columns="time", errors="ignore")
    model = LGBMClassifier(num_leaves=15, n_jobs=1, random_state=0, verbose=-1)
    score = model.fit(features[:trained], y[:trained]).predict_proba(features)[:, 1]
    log = table.assign(label=1 * y, prediction=1 * (score >= 0.5), score=score)[trained:]
    folder.mkdir(parents=True, exist_ok=True)
    log[: trained // 2].to_parquet(folder / "reference.parquet", index=False)
    log[trained // 2 :].to_parquet(folder / "production.parquet", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "logs", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    for name, table, y in streams(options.data, options.logs):
        write_log(options.output / name, table, y)


if __name__ == "__main__":
    main()
