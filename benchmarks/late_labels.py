"""The default learner's accuracy and calibration when every label comes some rows late."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import windshift as ws
from benchmarks.accuracy import synthetic_streams
from benchmarks.peers import print_table
from benchmarks.real_streams import real_streams

DELAYS = (0, 10, 100, 1000, 5000)


def figures(table: pd.DataFrame, y: np.ndarray, delay: int) -> str:
    monitor, rows = ws.Monitor(), np.arange(len(y))
    monitor.labels(rows, y, rows + delay + 0.5)
    result = monitor.run(table, id=rows, time=rows)
    known = ~np.isnan(result.probabilities)
    right, confidence = (result.predictions == y)[known], result.probabilities[known]
    loss = -np.log(np.where(right, confidence, 1 - confidence)).mean()
    return f"{100 * right.mean():.1f} / {100 * confidence.mean():.1f} / {loss:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    folder = parser.parse_args().data
    streams = [*(real_streams(folder) if folder else ()), *synthetic_streams()]
    print("### Accuracy % / mean confidence % / log loss of that confidence, by delay in rows\n")
    rows = ([name, *(figures(X, y, delay) for delay in DELAYS)] for name, X, y in streams)
    print_table(["Stream", *(f"{delay:,}" for delay in DELAYS)], rows)


if __name__ == "__main__":
    main()
