"""Speed and accuracy of a Hoeffding tree with DDM, beside warm MOA and river.

Times are processor time, the best of several passes, each from a fresh model. `Monitor` is timed
from its construction and a pandas table; MOA is given parsed instances, and river ready-made dicts.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river.drift.binary import DDM
from river.tree import HoeffdingTreeClassifier

import windshift as ws
from benchmarks.peers import best_time, print_table, run_moa
from benchmarks.real_streams import Stream, as_numbers, real_streams

TREE = {"method": "ddm", "learner": "hoeffding-tree"}
MOA_TREE = "drift.DriftDetectionMethodClassifier -l trees.HoeffdingTree -d DDM"
LAP = 500_000  # a longer stream repeats these rows, so that MOA can hold it parsed
RIVER_VALUES = 1_000_000  # river gets the first rows only: this many over features times classes

# Features, classes, rows, and whether the features are categories.
GRID = [
    (2, 2, 100_000, False),
    (50, 2, 40_000, False),
    (10, 5, 100_000, True),
    (2, 2, 1_000, False),
    (2, 2, 10_000, False),
    (2, 2, 10_000_000, False),
    (2, 40, 100_000, False),
    (200, 2, 20_000, False),
    (200, 40, 10_000, False),
    (2, 2, 100_000, True),
    (200, 2, 20_000, True),
    (200, 40, 10_000, True),
]


def synthetic(features: int, classes: int, rows: int, categorical: bool) -> Stream:
    """Classes are bands of a weighted sum, with 10% random labels; they shift halfway through."""
    rng, size = np.random.default_rng(features * classes), min(rows, LAP)
    x = rng.integers(5, size=(size, features)) if categorical else rng.random((size, features))
    score = x @ 0.6 ** np.arange(features)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    y[size // 2 :] = (y[size // 2 :] + 1) % classes
    y = np.where(rng.random(size) < 0.1, rng.integers(classes, size=size), y)
    table = pd.DataFrame(x).add_prefix("x")
    if categorical:
        table = table.astype(str).astype("category")
    name = f"{features} {'categories' if categorical else 'numbers'}, {classes} classes"
    laps = rows // size
    return name, pd.concat([table] * laps, ignore_index=True), np.tile(y, laps)


def ours(table: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
    """Seconds a row, and accuracy."""
    predictions = ws.Monitor(**TREE).run(table, y).predictions  # also compiles
    seconds = best_time(lambda: ws.Monitor(**TREE).run(table, y), 1 if len(y) > LAP else 4)
    return seconds / len(y), float(np.mean(np.asarray(predictions) == y))


def moa(table: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
    x, categorical = as_numbers(table[:LAP])
    run = run_moa(MOA_TREE, x, y[:LAP], categorical, seconds=0.5, laps=len(y) // len(x))
    return run.seconds / len(y), float(np.mean(run.predictions == y[:LAP]))


def river_loop(rows: list[dict[str, Any]], labels: list[int]) -> int:
    """River's tree and DDM with a spare tree, predicting each row once. Counts the right ones."""
    text = [name for name, value in rows[0].items() if isinstance(value, str)]
    new_tree = partial(HoeffdingTreeClassifier, nominal_attributes=text or None)
    tree, spare, detector, right = new_tree(), None, DDM(), 0
    for x, y in zip(rows, labels, strict=True):
        wrong = tree.predict_one(x) != y
        right += not wrong
        detector.update(wrong)
        if detector.drift_detected:
            tree, spare = spare or new_tree(), None
        elif detector.warning_detected:
            spare = spare or new_tree()
            spare.learn_one(x, y)
        else:
            spare = None
        tree.learn_one(x, y)
    return right


def as_dicts(table: pd.DataFrame, y: np.ndarray) -> tuple[list[dict[str, Any]], list[int]]:
    width = table.shape[1] + 10 * table.select_dtypes("category").shape[1]  # those are slow
    size = max(RIVER_VALUES // (width * (int(y.max()) + 1)), 300)
    return table[:size].to_dict("records"), y[:size].tolist()


def tree_row(name: str, table: pd.DataFrame, y: np.ndarray) -> list[str]:
    (seconds, accuracy), (theirs, their_accuracy) = ours(table, y), moa(table, y)
    rows, labels = as_dicts(table, y)
    river = best_time(lambda: river_loop(rows, labels), 2) / len(rows)
    times = [f"{each * 1e9:,.0f}" for each in (seconds, theirs, river)]
    ratios = [f"{each / seconds:.1f}" for each in (theirs, river)]
    return [name, f"{len(y):,}", *times, *ratios, f"{accuracy:.1%}", f"{their_accuracy:.1%}"]


def update_row(name: str, table: pd.DataFrame, y: np.ndarray) -> list[str]:
    rows, labels = as_dicts(table, y)

    def update_loop() -> None:
        monitor = ws.Monitor(**TREE)
        for x, label in zip(rows, labels, strict=True):
            monitor.update(x, label)

    seconds, river = best_time(update_loop), best_time(lambda: river_loop(rows, labels))
    times = [f"{each / len(rows) * 1e9:,.0f}" for each in (seconds, river)]
    return [name, *times, f"{river / seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    parser.add_argument("--quick", action="store_true", help="a few synthetic streams only")
    options = parser.parse_args()
    real = list(real_streams(options.data)) if options.data and not options.quick else []
    made = [synthetic(*shape) for shape in GRID[: 3 if options.quick else None]]

    print("### Hoeffding tree and DDM through `Monitor.run`, in ns a row\n")
    header = ["Stream", "Rows", "windshift", "MOA", "river", "× MOA", "× river"]
    print_table([*header, "Accuracy", "MOA's"], (tree_row(*each) for each in made + real))
    print("### Hoeffding tree and DDM through `Monitor.update` with dicts, in ns a row\n")
    header = ["Stream", "windshift", "river", "× river"]
    print_table(header, (update_row(*each) for each in made[:3]))


if __name__ == "__main__":
    main()
