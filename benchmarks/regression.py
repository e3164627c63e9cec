"""How soon planted faults are found in real regressors' shuffled rows, beside river's ADWIN.

    python benchmarks/regression.py LOGS

LOGS has a folder for each log, with reference.parquet and production.parquet.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from river.drift import ADWIN

import windshift as ws

REFERENCE, BEFORE, AFTER = 2000, 500, 500  # rows
FAULTS = {
    "labels 1 sd higher": lambda errors: errors + errors.std(),
    "labels 1 sd lower": lambda errors: errors - errors.std(),
    "spread doubled": lambda errors: 2 * errors - errors.mean(),
}


def windshift_alarms(forecasts, labels, every=500_000):
    monitor = ws.Monitor(task="regression", false_alarm_every=every)
    monitor.set_reference(None, labels[:REFERENCE], prediction=forecasts[:REFERENCE])
    events = monitor.run(None, labels[REFERENCE:], prediction=forecasts[REFERENCE:]).events
    return np.array([e.row for e in events if (e.kind, e.direction) == ("concept", "worse")])


def adwin_alarms(forecasts, labels):
    detector, rows = ADWIN(), []
    for row, size in enumerate(np.abs(labels - forecasts).tolist(), -REFERENCE):
        detector.update(size)
        rows += [row] * (detector.drift_detected and row >= 0)
    return np.array(rows)


def planted(forecasts, errors, runs):
    for fault, change in FAULTS.items():
        for name, alarms in (("windshift", windshift_alarms), ("ADWIN", adwin_alarms)):
            delays = []
            for seed in range(runs):
                rows = np.random.default_rng(seed).permutation(len(errors))
                rows = rows[: REFERENCE + BEFORE + AFTER]
                faulty = np.append(errors[rows[:-AFTER]], change(errors)[rows[-AFTER:]])
                found = alarms(forecasts[rows], forecasts[rows] + faulty)
                delays.append(found[found >= BEFORE].min(initial=10**9) - BEFORE + 1)
            hits = [each for each in delays if each <= AFTER]
            print(
                f"  {fault:<20}{name:<10} found {len(hits)} of {runs}, in a median of "
                f"{np.median(delays):.0f} labels and a mean of {np.mean(hits):.0f}"
            )


def untouched(forecasts, errors, runs, length=100_000):
    tried = {
        "windshift, 1 in 500,000": windshift_alarms,
        "windshift, 1 in 10,000": lambda *columns: windshift_alarms(*columns, 10_000),
        "ADWIN": adwin_alarms,
    }
    for name, alarms in tried.items():
        count = 0
        for seed in range(runs):
            rows = np.random.default_rng(seed).integers(len(errors), size=REFERENCE + length)
            count += len(alarms(forecasts[rows], (forecasts + errors)[rows]))
        print(f"  {name:<30} {count} false alarms in {runs * length:,} rows")


def in_order(reference, production):
    monitor, roles = ws.Monitor(), {"y": "label", "prediction": "prediction", "time": "time"}
    monitor.set_reference(reference, **roles)
    for event in monitor.run(production, **roles).events:
        if event.kind != "input":
            print(f"  row {event.row:>6,} {event.status:<9}{event.summary}")
    print(f"  {monitor.overview().verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    given = parser.parse_args()
    for log in ("bike", "houses"):
        print(log)
        parts = [
            pq.read_table(given.logs / log / f"{n}.parquet") for n in ("reference", "production")
        ]
        in_order(*parts)
        predictions = parts[0]["prediction"].to_numpy()
        residuals = parts[0]["label"].to_numpy() - predictions
        planted(predictions, residuals, given.runs)
        untouched(predictions, residuals, max(given.runs // 5, 1))
