"""Where and why: a hurt segment in shuffled real rows, and a moved feature that matters.

Usage: python -m benchmarks.segments DIR [--logs NAME ...] [--tables NAME ...] [--trials N]
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import windshift as ws
from benchmarks.real_logs import ROLES, Log, parser_for, print_tables

REFERENCE, ONSET, ROWS = 4000, 6000, 9000
USUAL, HURT, SHARE = 0.08, 0.7, 0.03
STEADY = 10  # runs with no fault, for each one with


def rows_in(segment: dict | None, X: pd.DataFrame) -> np.ndarray:
    inside = np.full(len(X), segment is not None)
    for feature, condition in (segment or {}).items():
        if isinstance(condition, dict):
            low, high = condition.get("above", -np.inf), condition.get("up_to", np.inf)
            inside &= X[feature].between(low, high, "right").to_numpy()
        else:
            held = X[feature].isna() if condition is None else X[feature].astype(str) == condition
            inside &= held.to_numpy()
    return inside


def features_of(log: Log) -> pd.DataFrame:
    return pd.concat([log.reference, log.rows]).drop(columns=ROLES.values(), errors="ignore")


def candidates(X: pd.DataFrame) -> list[np.ndarray]:
    """The values and the tails that hold about SHARE of the rows."""
    found = []
    for _, column in X.items():
        found += [column == value for value in column.value_counts().index[:40]]
        if pd.api.types.is_float_dtype(column) or pd.api.types.is_integer_dtype(column):
            found += [column < column.quantile(SHARE), column > column.quantile(1 - SHARE)]
    return [each.to_numpy(bool) for each in found if abs(each.mean() - SHARE) < SHARE / 4]


def watched(X: pd.DataFrame, rates: np.ndarray, rng: np.random.Generator) -> tuple[list, dict]:
    """The concept events and the last status, where rows from ONSET on are wrong at `rates`."""
    y = rng.integers(2, size=ROWS)
    wrong = rng.random(ROWS) < np.where(np.arange(ROWS) < ONSET, USUAL, rates)
    monitor, prediction = ws.Monitor(), y ^ wrong
    monitor.set_reference(X[:REFERENCE], y[:REFERENCE], prediction=prediction[:REFERENCE])
    events = monitor.run(X[REFERENCE:], y[REFERENCE:], prediction=prediction[REFERENCE:]).events
    return [each for each in events if each.kind == "concept"], monitor.status()[None]


def segments(logs: list[Log], trials: int) -> Iterator[dict]:
    """A named segment is right if it and the true one have over half of their rows in common."""
    results: list[tuple] = []

    def line(name: str, found: list[tuple]) -> dict:
        delays, *shares = np.array(found).T
        names = [
            "Found",
            "Right in the event",
            "Right in the status",
            "Wrongly closed",
            "Named in a general fall",
        ]
        figures = {name: f"{each.mean():.0%}" for name, each in zip(names, shares, strict=True)}
        return {"Log": name, "Median delay, its labels": f"{np.median(delays):.0f}"} | figures

    for log in logs:
        rng, features = np.random.default_rng(0), features_of(log)
        for _ in range(trials):
            X = features.sample(ROWS, random_state=rng).reset_index(drop=True)
            choices = candidates(X)
            inside = choices[rng.integers(len(choices))]
            events, status = watched(X, np.where(inside, HURT, USUAL), rng)
            found = bool(events) and REFERENCE + events[0].row >= ONSET
            delay = inside[ONSET : REFERENCE + events[0].row + 1 if found else ROWS].sum()
            named = [
                rows_in(each, X)
                for each in (events[0].segment if found else None, status["segment"])
            ]
            right = [(each & inside).sum() > (each | inside).sum() / 2 for each in named]
            closed = any(each.status == "ok" for each in events)
            general = watched(X, np.full(ROWS, rng.choice([0.15, 0.3, 0.7])), rng)
            wrongly = any(each.segment for each in general[0]) or bool(general[1]["segment"])
            results.append((delay, found, *right, closed, wrongly))
        yield line(log.name, results[-trials:])
    yield line("All", results)


def false_alarms(logs: list[Log], trials: int) -> Iterator[dict]:
    """Where every row keeps its usual chance of an error."""
    counts = []

    def line(name: str, found: list[tuple[int, int]]) -> dict:
        incidents, named = np.sum(found, axis=0)
        rows = f"{len(found) * (ROWS - REFERENCE):,}"
        return {"Log": name, "Rows": rows, "Incidents": incidents, "With a segment": named}

    for log in logs:
        rng, features = np.random.default_rng(1), features_of(log)
        for _ in range(STEADY * trials):
            X = features.sample(ROWS, random_state=rng).reset_index(drop=True)
            falls = [e for e in watched(X, np.full(ROWS, USUAL), rng)[0] if e.direction == "worse"]
            counts.append((len({e.incident for e in falls}), any(e.segment for e in falls)))
        yield line(log.name, counts[-STEADY * trials :])
    yield line("All", counts)


def ranking(logs: list[Log], trials: int) -> Iterator[dict]:
    """Six of ten features move equally. The model relies on x0 and x6 alone."""
    for correlation in (0.0, 0.5):
        for move in (0.5, 1.0, 2.0):
            rng, first = np.random.default_rng(0), []
            for _ in range(5 * trials):
                X = rng.normal(size=(3000, 10)) * (1 - correlation) ** 0.5
                X += rng.normal(size=(3000, 1)) * correlation**0.5
                X[2000:, :6] += move
                score = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 6]))
                y, prediction = 1 * (rng.random(3000) < score), 1 * (score > 0.5)
                monitor = ws.Monitor()
                monitor.set_reference(X[:2000], y[:2000], prediction=prediction[:2000])
                monitor.run(X[2000:], prediction=prediction[2000:])
                first.append(monitor.compare_features()["feature"][0].as_py() == "x0")
            yield {
                "Correlation": correlation,
                "Move, sd": move,
                "x0 first": f"{np.mean(first):.0%}",
            }


TABLES = {each.__name__: each for each in (segments, false_alarms, ranking)}


if __name__ == "__main__":
    print_tables(TABLES, parser_for(TABLES, __doc__).parse_args())
