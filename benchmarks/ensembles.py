"""Speed and accuracy of the default monitor beside MOA's ensembles, with every label.

The peers are the adaptive random forest of 10 and of 100 trees, and Streaming Random Patches of
100. Times are processor time. `Monitor` is timed from its construction and a pandas table, at its
best of four passes. MOA is given parsed instances and a warm-up, and repeats only a short pass.
The two large ensembles take about a quarter of an hour, so they run on the real streams only.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

import windshift as ws
from benchmarks.accuracy import moa_scores, monitor_scores
from benchmarks.learners import synthetic
from benchmarks.peers import ENSEMBLES, best_time, print_table, run_moa
from benchmarks.real_streams import Stream, as_numbers, real_streams

# Features, classes, rows, and whether the features are categories.
GRID = [
    (2, 2, 30_000, False),
    (10, 5, 20_000, True),
    (50, 2, 5_000, False),
    (200, 2, 2_000, False),
    (10, 40, 5_000, False),
]


def ours(table: pd.DataFrame, y: np.ndarray) -> tuple[float, str]:
    """Seconds, and scores."""
    result = ws.Monitor().run(table, y)  # also compiles
    return best_time(lambda: ws.Monitor().run(table, y), 4), monitor_scores(result, y)


def rows(streams: list[Stream], peers: list[str]) -> Iterator[list[str]]:
    ratios: dict[str, list[float]] = {peer: [] for peer in peers}
    for name, table, y in streams:
        (seconds, scores), (x, categorical) = ours(table, y), as_numbers(table)
        row = [name, f"{len(y):,}", f"{seconds / len(y) * 1e9:,.0f}", scores]
        for peer in peers:
            run = run_moa(ENSEMBLES[peer], x, y, categorical, seconds=0.5)
            ratios[peer].append(run.seconds / seconds)
            row += [moa_scores(run, y), f"{ratios[peer][-1]:,.0f}"]
        yield row
    means = [cell for each in ratios.values() for cell in ("", f"{geometric_mean(each):,.1f}")]
    yield ["Geometric mean", "", "", "", *means]


def report(title: str, streams: list[Stream], peers: list[str]) -> None:
    print(f"### {title}: accuracy in % (ROC AUC), and how many times as fast windshift is\n")
    theirs = [heading for peer in peers for heading in (peer, f"× {peer}")]
    print_table(["Stream", "Rows", "ns a row", "windshift", *theirs], rows(streams, peers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    parser.add_argument("--peers", nargs="+", choices=ENSEMBLES, default=list(ENSEMBLES))
    options = parser.parse_args()
    if options.data:
        report("Real streams", list(real_streams(options.data)), options.peers)
    if "forest-10" in options.peers:
        report("Synthetic streams", [synthetic(*shape) for shape in GRID], ["forest-10"])


if __name__ == "__main__":
    main()
