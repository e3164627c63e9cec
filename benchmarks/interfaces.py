"""The command, start-up, keys, late labels, saving and the report: python -m benchmarks.interfaces

Times are by the wall clock, the least of three, so run it on a quiet machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pyarrow import csv, parquet

import windshift as ws
from benchmarks.logs import LOG_OPTIONS, labelled_rows, prediction_log
from benchmarks.peers import best_time, print_table
from windshift.streams import files
from windshift.streams.source import Columns, ReadOptions

WINDSHIFT = [sys.executable, "-m", "windshift"]
Rows = Iterator[list[object]]
wall = partial(best_time, clock=time.perf_counter)


def command(*words: object, **environment: str) -> Callable[[], object]:
    options = {"check": True, "capture_output": True, "env": os.environ | environment}
    return partial(subprocess.run, list(map(str, words)), **options)


def peak_megabytes(*arguments: object) -> float:
    """Through a small parent, since a child's peak starts from its parent's size."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(command(sys.executable, "-c", measure, *WINDSHIFT, *arguments)().stdout) / 1024


def start_up(folder: Path) -> Rows:
    csv.write_csv(labelled_rows(1000, 2), small := folder / "small.csv")
    watch = [*WINDSHIFT, "watch", small, "--label", "y"]
    river = wall(command(sys.executable, "-c", "from river import drift, tree"))
    cold = str(folder / "cache")
    for name, seconds in {
        "importing river's drift and tree": river,
        "`windshift --help`": wall(command(*WINDSHIFT, "--help")),
        "`watch` on 1,000 rows, first ever": wall(command(*watch, NUMBA_CACHE_DIR=cold), 1),
        "`watch` on 1,000 rows, warm": wall(command(*watch, NUMBA_CACHE_DIR=cold)),
    }.items():
        yield [name, f"{seconds:.2f}", f"{seconds / river:.2f}"]


def watching(folder: Path) -> Rows:
    for features, rows in ((2, 4_000_000), (20, 1_000_000), (200, 200_000)):
        table = labelled_rows(rows, features)
        for suffix, write in (("csv", csv.write_csv), ("parquet", parquet.write_table)):
            write(table, large := folder / f"large.{suffix}")
            write(table[:100], small := folder / f"small.{suffix}")
            read = partial(files.read, [str(large)], Columns(text=("y",)), ReadOptions())
            reading = wall(lambda read=read: deque(read(), 0), 2)
            for method, learner in (("ddm", "hoeffding-tree"), ("auto", "mixture")):
                new = partial(ws.Monitor, method, learner)
                running = wall(lambda new=new, table=table: new().run(table, "y"), 2)
                watch = [
                    *WINDSHIFT,
                    "watch",
                    "--label",
                    "y",
                    "--method",
                    method,
                    "--learner",
                    learner,
                ]
                whole = wall(command(*watch, large), 2) - wall(command(*watch, small), 2)
                speeds = (f"{rows / seconds:,.0f}" for seconds in (reading, running, whole))
                yield [suffix, features, method, *speeds, f"{max(reading, running) / whole:.0%}"]


def scaling(folder: Path) -> Rows:
    for rows in (1_000_000, 10_000_000):
        csv.write_csv(labelled_rows(rows, 5), path := folder / "rows.csv")
        outputs = ["--predictions", folder / "out.csv", "--report", folder / "out.html"]
        started = time.perf_counter()
        peak = peak_megabytes(
            "watch", path, "--label", "y", "--state", folder / str(rows), *outputs
        )
        took, size = time.perf_counter() - started, (folder / "out.html").stat().st_size
        yield [f"{rows:,}", f"{took:.1f}", f"{peak:.0f}", f"{size / 1e6:.1f}"]


def keys(folder: Path) -> Rows:
    rows = 5_000_000
    for features in (0, 5):
        for count in (1, 1000, 10_000):
            table = prediction_log(rows, count, features).drop_columns("seq")
            parquet.write_table(table, path := folder / "keys.parquet")
            roles = {"prediction": "said", "key": "shop"}
            running = wall(
                lambda table=table, roles=roles: ws.Monitor().run(table, "y", **roles), 2
            )
            started = time.perf_counter()
            peak = peak_megabytes("watch", path, *LOG_OPTIONS, "--key", "shop")
            speeds = (f"{rows / each:,.0f}" for each in (running, time.perf_counter() - started))
            yield [features, f"{count:,}", *speeds, f"{peak:.0f}"]


def chores(folder: Path) -> Rows:
    def late(log):
        monitor, seq = ws.Monitor(), log["seq"].to_numpy()
        monitor.labels(
            seq, log["y"], seq + np.random.default_rng(0).integers(10_000, size=len(seq))
        )
        monitor.run(None, prediction=log["said"], id=seq, time=seq)

    def one_by_one(rows):
        monitor = ws.Monitor()
        for row in range(rows):
            monitor.update(None, id=row, prediction=row % 2)
            monitor.label(row, row % 2)

    for rows in (100_000, 1_000_000):
        seconds = wall(partial(late, prediction_log(rows)))
        yield [f"{rows:,} rows of a log, each labelled late", f"{seconds:.3f}"]
    yield [
        "100,000 calls each of `update` and `label`",
        f"{wall(partial(one_by_one, 100_000)):.3f}",
    ]
    learning, keyed = ws.Monitor(), ws.Monitor()
    results = {
        "a default monitor of 20 features": (
            learning,
            learning.run(labelled_rows(200_000, 20), "y"),
        ),
        "a log's 10,000 keys": (
            keyed,
            keyed.run(
                prediction_log(1_000_000, 10_000).drop_columns("seq"),
                "y",
                prediction="said",
                key="shop",
            ),
        ),
    }
    for name, (monitor, result) in results.items():
        saving = wall(partial(monitor.save, path := folder / "state"))
        yield [f"saving {name} ({path.stat().st_size / 1e6:.1f} MB)", f"{saving:.3f}"]
        yield ["... loading it", f"{wall(partial(ws.Monitor.load, path), 1):.3f}"]
        yield ["... its report", f"{wall(result.report, 2):.3f}"]


TABLES = {
    start_up: ["Start-up", "Seconds", "Of river's import"],
    watching: ["Format", "Features", "Method", "Reading", "`run`", "`watch`", "Of the slower"],
    scaling: ["Rows", "Seconds", "Peak MB", "Report MB"],
    keys: ["Features", "Keys", "`run`, rows/s", "`watch`, rows/s", "`watch`, peak MB"],
    chores: ["Task", "Seconds"],
}

if __name__ == "__main__":
    for measure, header in TABLES.items():
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                print_table(header, measure(Path(folder)))
