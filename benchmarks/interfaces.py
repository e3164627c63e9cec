"""The command, start-up, keys, late labels and saving: python -m benchmarks.interfaces [TABLE ...]

Times are by the wall clock, the least of a few, so run it on a quiet machine. With `--beside SRC`,
the tables `calls` and `keys` give each time as a share of that of the release in that folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pyarrow import csv, parquet

import windshift as ws
from benchmarks.logs import labelled_rows, prediction_log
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


def river_import() -> float:
    return wall(command(sys.executable, "-c", "from river import drift, tree"))


def start_up(folder: Path) -> Rows:
    csv.write_csv(prediction_log(1000, 1, 2).drop_columns(["seq", "shop"]), folder / "log.csv")
    csv.write_csv(labelled_rows(1000, 2), folder / "rows.csv")
    river = river_import()
    times = {"importing river's drift and tree": river}
    times["`windshift --help`"] = wall(command(*WINDSHIFT, "--help"))
    for name, arguments in {
        "a log": [folder / "log.csv", "--prediction", "said"],
        "the learner": [folder / "rows.csv"],
    }.items():
        cache = tempfile.mkdtemp(dir=folder)
        watch = command(*WINDSHIFT, "watch", *arguments, "--label", "y", NUMBA_CACHE_DIR=cache)
        times[f"`watch` on 1,000 rows with {name}, first ever"] = wall(watch, 1)
        times[f"`watch` on 1,000 rows with {name}, warm"] = wall(watch)
    for name, seconds in times.items():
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


def saving(folder: Path) -> Rows:
    river, path = river_import(), folder / "state"
    for features in (0, 5):
        log = prediction_log(1_100_000, 10_000, features).drop_columns("seq")
        run = partial(ws.Monitor.run, y="y", prediction="said", key="shop")
        run(monitor := ws.Monitor(), log[:1_000_000])
        seconds = {"`save`": wall(partial(monitor.save, path), 1)}
        seconds["... again"] = wall(partial(monitor.save, path), 1)
        seconds["`load`"] = wall(partial(ws.Monitor.load, path), 2)
        monitor, size = ws.Monitor.load(path), f"{path.stat().st_size / 1e6:.0f}"
        for name, task in {
            "... then `status`": monitor.status,
            "... 1,000 more rows": partial(run, monitor, log[1_000_000:1_001_000]),
            "... `save`": partial(monitor.save, path),
            "... rows for every key": partial(run, monitor, log[1_001_000:]),
        }.items():
            seconds[name] = wall(task, 1)
        for name, each in seconds.items():
            yield [features, size, name, f"{each:.2f}", f"{each / river:.2f}"]


def beside(table: str, source: str | None) -> Rows:
    """Each release times the cases in a process of its own, turn about."""
    timing = command(sys.executable, "-m", "benchmarks.calls", table)
    releases = [timing]
    if source:
        releases.append(partial(timing, env=os.environ | {"PYTHONPATH": source}))
    turns = [[json.loads(release().stdout) for release in releases] for _ in range(2)]
    for name in turns[0][0]:
        ours, *theirs = (min(t[name] for t in times) for times in zip(*turns, strict=True))
        share = f"{ours / theirs[0]:.2f}" if theirs else ""
        yield [name, f"{ours:.2f}", f"{theirs[0]:.2f}" if theirs else "", share]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--beside", metavar="SRC")
    options = parser.parse_args()
    compared = ["The other release", "Share"]
    tables: dict[str, tuple[Callable[[Path], Rows], list[str]]] = {
        "start_up": (start_up, ["Start-up", "Seconds", "Of river's import"]),
        "watching": (
            watching,
            ["Format", "Features", "Method", "Reading", "`run`", "`watch`", "Of the slower"],
        ),
        "scaling": (scaling, ["Rows", "Seconds", "Peak MB", "Report MB"]),
        "saving": (saving, ["Features", "MB", "10,000 keys", "Seconds", "Of river's import"]),
        "calls": (
            lambda _: beside("calls", options.beside),
            ["`update` and `label`", "µs a pair", *compared],
        ),
        "keys": (lambda _: beside("keys", options.beside), ["`run`", "µs a row", *compared]),
    }
    for name in options.tables or tables:
        with tempfile.TemporaryDirectory() as folder:
            print_table(tables[name][1], tables[name][0](Path(folder)))
