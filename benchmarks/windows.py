"""DMDDM-S and the window methods in a monitor: delay, misses, false alarms, memory and time.

Run as `python -m benchmarks.windows [RUNS]`.
"""

import sys
from collections.abc import Iterator

import numpy as np

import windshift as ws
from benchmarks.peers import best_time, print_table
from windshift.core.arrays import flattened
from windshift.core.layout import Capacity
from windshift.learners import HoeffdingTree
from windshift.method import StreamKind
from windshift.monitor.methods import METHODS
from windshift.streams.generators import generate

CASES = [  # method, parameters, input, whether it needs labels
    ("dmddm-s", {}, "a pair's disagreement", "to learn"),
    ("dmddm-s", {"counts": "running"}, "a pair's disagreement", "to learn"),
    ("dmddm-s", {"short_alpha": 0.99}, "a pair's disagreement", "to learn"),
    ("nn-dvi", {}, "features", "no"),
    ("d3", {}, "features", "no"),
    ("detecta", {}, "features", "optional"),
    ("studd", {}, "features, predictions", "to learn"),
    ("lfr", {}, "labels, predictions", "yes"),
    ("hlfr", {}, "labels, predictions, features", "yes"),
]
BEFORE, AFTER, STEADY = 10_000, 4_000, 50_000
WIDTHS = (2, 20, 200)
FIRST_SEED = 1000


def alarms(method: str, params: dict, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    learner = None if METHODS[method].learner else "hoeffding-tree"
    return np.array([e.row for e in ws.Monitor(method, learner, params=params).run(X, y).events])


def delay(method: str, params: dict, generator: str, runs: int) -> str:
    """The mean delay of the first alarm after the drift, among the runs that have one in time."""
    delays = []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        drift = BEFORE + 37 * seed % 200  # anywhere in a batch
        stream = generate(generator, drift + AFTER, drifts=[drift], seed=seed)
        rows = alarms(method, params, stream.X, stream.y)
        delays.extend(rows[rows >= drift][:1] - drift)
    mean = f"{np.mean(delays):,.0f}" if delays else "none"
    return f"{mean} ({runs - len(delays)} missed)" if len(delays) < runs else mean


def false_alarms(method: str, params: dict, runs: int) -> str:
    seeds = range(FIRST_SEED + runs, FIRST_SEED + 2 * runs)
    streams = (generate("sine1", STEADY, drifts=(), seed=seed) for seed in seeds)
    count = sum(len(alarms(method, params, stream.X, stream.y)) for stream in streams)
    return f"{count * 100_000 / (runs * STEADY):,.1f}"


def microseconds(method: str, params: dict, features: int, rows: int = 20_000) -> str:
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    y = ((X[:, 0] > X[:, 1]) ^ (rng.random(rows) < 0.1)).astype(int)
    return f"{best_time(lambda: alarms(method, params, X, y), repeats=2) / rows * 1e6:.2g}"


def state_bytes(method: str, params: dict) -> str:
    capacity = Capacity(features=2, rows=2**30)
    watcher = METHODS[method](**params).start(
        capacity, 0, StreamKind(HoeffdingTree(), False, False)
    )
    return f"{sum(array.nbytes for array in flattened(watcher).values()):,}"


def profiles(runs: int) -> Iterator[list[str]]:
    for method, params, takes, labels in CASES:
        name = " ".join([method, *(f"{key}={value}" for key, value in params.items())])
        delays = [delay(method, params, generator, runs) for generator in ("sine1", "clusters")]
        false = false_alarms(method, params, runs)
        times = " / ".join(microseconds(method, params, features) for features in WIDTHS)
        yield [f"`{name}`", takes, labels, state_bytes(method, params), *delays, false, times]


def main(runs: int = 20) -> None:
    header = ["Method", "Input", "Needs labels", "Memory, bytes", "Delay, labels reverse"]
    header += [
        "Delay, a class moves",
        "False alarms per 100,000",
        "µs a row, 2 / 20 / 200 features",
    ]
    print_table(header, profiles(runs))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
