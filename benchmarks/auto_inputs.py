"""Delays and false alarms of the default method on streams with no labels."""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

import windshift as ws
from benchmarks.input_streams import (
    CHANGES,
    DEPENDENT,
    INDEPENDENT,
    UNBOUNDED,
    Change,
    Maker,
    shift,
    table,
)
from benchmarks.peers import best_time, print_table
from benchmarks.real_streams import real_streams

SEED = 30_000  # the constants were chosen on other seeds
GAUSSIAN = INDEPENDENT["Gaussian"]


def events(rows, **settings) -> list:
    return ws.Monitor(learner="none", **settings).run(rows).events


def false_alarms(make: Maker, features: int, rows: int, streams: int, **settings) -> float:
    """Events a row."""
    made = (make(np.random.default_rng([SEED, i]), (rows, features)) for i in range(streams))
    return sum(len(events(table(values), **settings)) for values in made) / (rows * streams)


def trial(make: Maker, change: Change, at=5000, after=3000, features=10, streams=40) -> dict:
    """Change the first feature of each stream at row `at`."""
    firsts, before, since = [], 0, 0
    for i in range(streams):
        rng = np.random.default_rng([SEED + 1, i])
        rows = table(make(rng, (at + after, features)))
        rows["x0"] = change(rng, rows["x0"].to_numpy(), np.arange(-at, after))
        found = events(rows)
        later = [event for event in found if event.row >= at]
        firsts += later[:1]
        before, since = before + len(found) - len(later), since + len(later)
    return {
        "Found": f"{len(firsts)}/{streams}",
        "Mean delay": f"{np.mean([e.row - at for e in firsts]):,.0f}" if firsts else "-",
        "Named first": sum(e.features[:1] == ["x0"] for e in firsts),
        "Onset error": f"{np.median([abs(e.onset - at) for e in firsts]):,.0f}" if firsts else "-",
        "Events a change": f"{since / streams:.2f}",
        "Earlier alarms": before,
    }


def changes() -> Iterator[dict]:
    for at in (500, 2000, 5000):
        yield {"Change": f"Mean up 1 sd at row {at:,}"} | trial(GAUSSIAN, shift(1), at, streams=100)
    yield {"Change": "The same, 100 features"} | trial(GAUSSIAN, shift(1), features=100)
    for name in ("Uniform", "Log-normal", "Student's t, 3 degrees"):
        yield {"Change": f"The same, {name}"} | trial(INDEPENDENT[name], shift(1))
    for name, change in CHANGES.items():
        yield {"Change": name} | trial(GAUSSIAN, change, after=8000)


def calibration() -> Iterator[dict]:
    """False alarms as a share of those allowed."""
    for name, make in INDEPENDENT.items():
        row = {"Features": name}
        for features, every in ((1, 10_000), (10, 10_000)):
            rate = false_alarms(make, features, 250_000, 4, false_alarm_every=every)
            row[f"{features} at {every:,}"] = f"{rate * every:.2f}"
        yield row


def long_calibration() -> Iterator[dict]:
    for features, every in ((200, 10_000), (10, 100_000), (2, 1_000_000), (1, 3_000_000)):
        rate = false_alarms(GAUSSIAN, features, 5 * every, 16, false_alarm_every=every)
        yield {"Features": features, "Setting": f"{every:,}", "Share": f"{rate * every:.2f}"}


def dependence() -> Iterator[dict]:
    for name, make in (DEPENDENT | UNBOUNDED).items():
        row = {"Stream": name, "Events": f"{1e5 * false_alarms(make, 5, 100_000, 10):.1f}"}
        for size in (1, 3):
            row[f"{size} sd"] = "-"
            if name in DEPENDENT:
                found = trial(make, shift(size), 20_000, 10_000, features=5, streams=20)
                row[f"{size} sd"] = f"{found['Mean delay']} ({found['Found']})"
        yield row


def real(folder: Path) -> Iterator[dict]:
    known = {"Electricity": 17_424, "NSL-KDD": 25_192}
    for name, rows, _ in real_streams(folder):
        found = [event.row for event in events(rows)]
        delays = [row - known[name] for row in found if row >= known.get(name, np.inf)]
        yield {
            "Stream": name,
            "Events": len(found),
            "In 1,000 rows": f"{1000 * len(found) / len(rows):.2f}",
            "Delay at the known change": delays[0] if delays else "-",
        }


def speed() -> Iterator[dict]:
    for name in ("Gaussian", "Categories, many rare", "5,000 categories"):
        rows = table(INDEPENDENT[name](np.random.default_rng(SEED), (200_000, 20)))
        seconds = best_time(partial(events, rows))
        yield {"Features": name, "ns a value": f"{seconds / rows.size * 1e9:.0f}"}


TABLES = {
    each.__name__: each for each in (changes, calibration, long_calibration, dependence, speed)
}


def show(rows: Iterator[dict]) -> None:
    first = next(rows)
    print_table(list(first), (row.values() for row in chain([first], rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    parser.add_argument("--only", nargs="*", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    for name in arguments.only:
        show(TABLES[name]())
    if arguments.data:
        show(real(arguments.data))


if __name__ == "__main__":
    main()
