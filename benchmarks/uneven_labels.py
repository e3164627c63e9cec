"""False incidents, delays and misses where some labels come a mean of 2,000 rows after the others.

Usage: python -m benchmarks.uneven_labels [--runs N]
"""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

import windshift as ws
from benchmarks.peers import print_table

ROWS, FAULT, WAIT = np.arange(24_000), 16_000, 2000
SLOW = {
    "Errors": lambda y, wrong: wrong,
    "Right answers": lambda y, wrong: ~wrong,
    "Missed positives": lambda y, wrong: wrong & y,
    "Positives": lambda y, wrong: y,
    "Negatives": lambda y, wrong: ~y,
}
WAITS = (
    lambda rng: WAIT,
    lambda rng: rng.exponential(WAIT, len(ROWS)),
    lambda rng: 2 * WAIT - ROWS % (2 * WAIT) - 0.5,
)


def outcomes(rng: np.random.Generator, harmed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    y = rng.random(len(harmed)) < 0.2
    return y, rng.random(len(y)) < np.where(y, np.where(harmed, 0.7, 0.2), 0.03)


def watched(slow, waits, has_reference: bool, seed: int, fault: float) -> tuple[list[int], str]:
    """The rows of the events that tell of harm, and the status once every label is in."""
    rng, monitor = np.random.default_rng(seed), ws.Monitor()
    if has_reference:
        y, wrong = outcomes(rng, np.zeros(4000, bool))
        monitor.set_reference(None, y, prediction=y ^ wrong)
    y, wrong = outcomes(rng, fault <= ROWS)
    monitor.labels(ROWS, y, ROWS + np.where(slow(y, wrong), waits(rng), 20))
    events = monitor.run(None, prediction=y ^ wrong, id=ROWS, time=ROWS).events + monitor.settle()
    rows = [each.row for each in events if (each.kind, each.direction) == ("concept", "worse")]
    return rows, monitor.status()[None]["status"]


def lines(runs: int) -> Iterator[list[object]]:
    for name, slow in SLOW.items():
        cases = list(enumerate(product(WAITS, (True, False), range(runs)), 1000))
        steady, faulty = (
            [watched(slow, waits, given, seed, fault) for seed, (waits, given, _) in cases]
            for fault in (np.inf, FAULT)
        )
        delays = [min((at for at in rows if at >= FAULT), default=np.inf) for rows, _ in faulty]
        yield [
            name,
            len(cases),
            sum(bool(rows) for rows, _ in steady),
            sum(status != "ok" for _, status in steady),
            f"{np.median(delays) - FAULT:,.0f}",
            sum(status != "degraded" for _, status in faulty),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="for each kind of wait and reference")
    columns = ["Slow", "Runs", "False incident", "Not ok at the end", "Median delay", "Missed"]
    print_table(columns, lines(parser.parse_args().runs))
