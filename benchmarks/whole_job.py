"""The whole monitoring job on real logs, warm, beside NannyML and Evidently on the same windows.

Usage: python -m benchmarks.whole_job DIR [--nannyml PYTHON] [--evidently PYTHON]

Each peer needs a venv of its own. Times are processor time, from pandas tables in memory.
"""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import windshift as ws
from benchmarks.peers import best_time, print_table
from benchmarks.real_logs import ROLES

PEERS = {"nannyml": "NannyML", "evidently": "Evidently"}


def whole_job(reference: pd.DataFrame, rows: pd.DataFrame, window: int) -> None:
    roles = {role: column for role, column in ROLES.items() if column in rows}
    monitor = ws.Monitor(window=window)
    monitor.set_reference(reference, **roles)
    monitor.run(rows, **roles)
    monitor.metrics()
    monitor.status()


def line(log: Path, window: int, pythons: dict[str, str]) -> Iterator[str]:
    reference, rows = (
        pd.read_parquet(log / f"{part}.parquet") for part in ("reference", "production")
    )
    ours = best_time(lambda: whole_job(reference, rows, window), 5)
    yield from (log.name, f"{window:,}", f"{ours:.3f}")
    for peer, python in pythons.items():
        command = [python, Path(__file__).with_name("whole_job_peers.py"), peer, log, str(window)]
        theirs = float(subprocess.check_output(command).split()[-1])
        yield from (f"{theirs:.1f}", f"{theirs / ours:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="each log's reference and production Parquet")
    parser.add_argument("--logs", nargs="*", default=["census", "hotel"])
    parser.add_argument("--windows", nargs="*", type=int, default=[1000, 5000])
    for peer, name in PEERS.items():
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"of a venv that has {name}")
    options = parser.parse_args()
    pythons = {peer: vars(options)[peer] for peer in PEERS if vars(options)[peer]}
    header = [each for peer in pythons for each in (f"{PEERS[peer]}, s", f"× {PEERS[peer]}")]
    print_table(
        ["Log", "Window", "windshift, s", *header],
        (
            list(line(options.folder / log, window, pythons))
            for log in options.logs
            for window in options.windows
        ),
    )


if __name__ == "__main__":
    main()
