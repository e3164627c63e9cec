"""The cases that `benchmarks.interfaces` times in each release. It prints microseconds as JSON."""

import json
import sys
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

import windshift as ws
from benchmarks.logs import prediction_log
from benchmarks.peers import best_time

Cases = Iterator[tuple[str, Callable[[], object], int]]  # each with its number of rows


def calls(rows: int = 30_000) -> Cases:
    log = prediction_log(2 * rows, 20, 5)[:rows].to_pydict()
    seq, y, said = log["seq"], log["y"], log["said"]
    scores = [0.1 + 0.5 * each + 0.3 * x for each, x in zip(said, log["x0"], strict=True)]
    features = [{f"x{j}": log[f"x{j}"][row] for j in range(5)} for row in seq]

    def pairs(
        ids: Any = seq, late: int = 0, reference: bool = False, x: Any = None, **columns: Any
    ) -> None:
        monitor, none = ws.Monitor(), [None] * rows
        if reference and hasattr(monitor, "set_reference"):  # 0.1 takes none
            monitor.set_reference(None, y[:3000], prediction=said[:3000])
        x, score, time, key = x or none, *(columns.get(n, none) for n in ("score", "time", "key"))
        for i in seq:
            monitor.update(
                x[i], id=ids[i], prediction=said[i], score=score[i], time=time[i], key=key[i]
            )
            if i >= late:
                monitor.label(ids[i - late], y[i - late], time[i])

    def plain() -> None:
        monitor = ws.Monitor()
        for i in seq:
            monitor.update(None, id=i, prediction=said[i])
            monitor.label(i, y[i])

    varied: dict[str, dict[str, Any]] = {
        "a score": {"score": scores},
        "an epoch time": {"time": [1.7e9 + row for row in seq]},
        "20 keys": {"key": log["shop"]},
        "5 features": {"x": features},
        "text ids": {"ids": [f"order-{row}" for row in seq]},
        "a reference": {"reference": True},
        "labels 100 rows late": {"late": 100},
    }
    varied["all of those"] = {name: v for each in varied.values() for name, v in each.items()}
    varied["dates"] = {"time": [datetime(2026, 1, 1) + timedelta(minutes=row) for row in seq]}
    yield "A log", plain, rows
    yield from ((f"With {name}", partial(pairs, **given), rows) for name, given in varied.items())


def keys(rows: int = 1_000_000) -> Cases:
    def late(log: Any) -> None:
        monitor, seq = ws.Monitor(), log["seq"].to_numpy()
        monitor.labels(seq, log["y"], seq + np.random.default_rng(0).integers(10_000, size=rows))
        monitor.run(None, prediction=log["said"], id=seq, time=seq)

    def keyed(log: Any) -> None:
        ws.Monitor().run(log, "y", prediction="said", key="shop")

    yield "Late labels, given first", partial(late, prediction_log(rows)), rows
    for features in (0, 5):
        for count in (1, 1000, 10_000):
            log = prediction_log(rows, count, features).drop_columns("seq")
            yield f"{features} features, {count:,} keys", partial(keyed, log), rows


if __name__ == "__main__":
    cases = {"calls": calls, "keys": keys}[sys.argv[1]]()
    print(json.dumps({name: best_time(run, 2) / rows * 1e6 for name, run, rows in cases}))
