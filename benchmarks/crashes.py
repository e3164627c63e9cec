"""Kills `watch` at random moments and checks each outcome: python -m benchmarks.crashes [KILLS]"""

import filecmp
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.logs import labelled_rows

OUTPUTS = ["events.jsonl", "predictions.csv"]
# Checkpoints come as often as they can, so that many kills land inside one.
PROGRAM = (
    "from windshift import cli; from windshift.job import checkpoint; "
    "from windshift.streams.files import progress; "
    "checkpoint._PERIOD, progress.CHUNK_ROWS = 0, 20_000; cli.main()"
)


def write_inputs(folder: Path, rows: int = 400_000) -> None:
    """Keyed rows for the default learner, with late labels, in two untidy exports that overlap."""
    rng, table, seq = np.random.default_rng(0), labelled_rows(rows, 3), np.arange(rows)
    columns = {name: table[name] for name in table.column_names[:-1]}
    log = pa.table(columns | {"id": seq, "t": seq, "k": seq % 3})
    jittered = np.argsort(seq + rng.integers(100, size=rows))
    csv.write_csv(log[: 5 * rows // 8], folder / "early.csv")
    csv.write_csv(log.take(jittered[rows // 2 :]), folder / "late.csv")
    labels = pa.table({"id": seq, "y": table["y"], "t": seq + rng.integers(3000, size=rows)})
    csv.write_csv(labels.sort_by("t"), folder / "labels.csv")


def start(folder: Path) -> subprocess.Popen[bytes]:
    folder.mkdir(exist_ok=True)
    words = "watch ../late.csv ../early.csv --labels ../labels.csv --label y --id id --time t"
    words += " --key k --state state --fail-on-drift"
    outputs = ["--events", OUTPUTS[0], "--predictions", OUTPUTS[1]]
    command = [sys.executable, "-c", PROGRAM, *words.split(), *outputs]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)


def killed(process: subprocess.Popen[bytes], seconds: float) -> int:
    """Its exit status, which is negative unless it ended in time."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.kill()
    return process.wait()


def main(wanted: int) -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        write_inputs(root := Path(name))
        assert start(root / "warm").wait() == 3
        began = time.monotonic()
        assert start(root / "whole").wait() == 3
        span = time.monotonic() - began
        kills = runs = 0
        while kills < wanted:
            folder, runs = root / f"run{runs}", runs + 1
            while (status := killed(start(folder), random.uniform(0.3, 1) * span)) < 0:
                kills += 1
            assert status == 3, f"run {runs} ended with status {status}"
            same, *_ = filecmp.cmpfiles(root / "whole", folder, OUTPUTS, shallow=False)
            assert same == OUTPUTS, f"run {runs} differs"
        events = len((root / "whole" / OUTPUTS[0]).read_text().splitlines())
        print(f"{kills} kills in {runs} runs: {events} events and every prediction were identical.")
        print("Every run that ended did so with status 3.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
