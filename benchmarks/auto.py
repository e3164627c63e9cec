"""The default method's delays, misses and false alarms on synthetic streams.

Usage: python -m benchmarks.auto [--data DIR] [--runs N] [--seed FIRST] [TABLE ...]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.io import arff
from scipy.signal import lfilter
from scipy.special import expit

import windshift as ws
from benchmarks.harms import AT as HARMED_FROM
from benchmarks.harms import HARMS
from benchmarks.peers import print_table
from benchmarks.real_streams import real_streams

ROWS = 100_000
DRIFTS = (20_000, 40_000, 60_000, 80_000)
ROW = np.arange(ROWS)
CHANGED = np.searchsorted(DRIFTS, ROW, side="right") % 2 == 1
Random = np.random.Generator
Table = tuple[list[str], Iterable[list[object]]]


@dataclass
class Case:
    """A stream. With a prediction it is a deployed model's log, and every other drift heals."""

    X: Any
    y: np.ndarray
    drifts: tuple[int, ...] = DRIFTS
    log: dict[str, np.ndarray] = field(default_factory=dict)
    delays: np.ndarray | None = None  # of the labels, in rows

    def watch(self, **settings: Any) -> tuple[list[ws.Event], ws.Result]:
        monitor = ws.Monitor(**settings)
        if self.delays is None:
            result = monitor.run(self.X, self.y, **self.log)
            return result.events, result
        monitor.labels(ROW, self.y, ROW + self.delays)
        result = monitor.run(self.X, id=ROW, time=ROW, **self.log)
        return result.events, result


Maker = Callable[[Random], Case]


def generated(name: str, rng: Random, **shape: Any) -> Case:
    stream = ws.generate(name, ROWS, seed=int(rng.integers(2**31)), **{"width": 0, **shape})
    return Case(stream.X, stream.y, stream.drifts)


def two_of_ten(rng: Random) -> Case:
    y = rng.integers(10, size=ROWS)
    X = rng.normal(size=(ROWS, 10)) + 3 * np.eye(10)[y]
    return Case(X, np.where(CHANGED & (y < 2), 1 - y, y))


def hourly(rng: Random, drifts: tuple[int, ...] = DRIFTS) -> Case:
    """Demand with daily and weekly cycles, where the class share and the errors follow them."""
    load = np.sin(ROW * 2 * np.pi / 24) - (ROW % 168 >= 120) + rng.normal(0, 0.5, ROWS)
    X = np.column_stack([load, ROW % 24, ROW // 24 % 7, rng.normal(size=ROWS)])
    y = rng.random(ROWS) < expit(3 * load + X[:, 3])
    return Case(X, y ^ CHANGED if drifts else y, drifts)


def log(
    rng: Random, good: Any, bad: Any, positives: Any = 0.5, spell: int = 20_000, ramp: int = 1
) -> Case:
    """A bare log whose spells alternate between two error rates, or pairs of them by class."""
    y = (rng.random(ROWS) < positives).astype(int)
    progress = np.minimum((ROW % spell + 1) / ramp, 1)
    badness = np.where(ROW // spell % 2, progress, (1 - progress) * (spell <= ROW))
    low, high = (np.broadcast_to(rates, 2)[y] for rates in (good, bad))
    wrong = rng.random(ROWS) < low + badness * (high - low)
    drifts = tuple(range(spell, ROWS, spell)) if good != bad else ()
    return Case(None, y, drifts, {"prediction": y ^ wrong})


def scored(rng: Random, soften: bool) -> Case:
    """A calibrated model. In bad spells its scores go soft, or else a tenth of the labels flip."""
    margin = np.abs(rng.normal(0, 5, ROWS)) * np.where(CHANGED & soften, 0.2, 1)
    y = rng.integers(2, size=ROWS)
    wrong = (rng.random(ROWS) > expit(margin)) ^ (CHANGED & (not soften) & (rng.random(ROWS) < 0.1))
    return Case(None, y, DRIFTS, {"prediction": y ^ wrong, "score": expit(margin)})


def many_classes(rng: Random, classes: int) -> Case:
    y = rng.integers(classes, size=ROWS)
    wrong = rng.random(ROWS) < np.where(CHANGED & (y < 2), 0.6, 0.1)
    return Case(None, y, DRIFTS, {"prediction": (y + wrong) % classes})


def steady(classes: int, rng: Random) -> Case:
    y = rng.integers(classes, size=ROWS)
    wrong = rng.random(ROWS) < rng.uniform(0.05, 0.6, classes)[y]
    return Case(None, y, (), {"prediction": (y + wrong) % classes})


def overlapping(rng: Random) -> Case:
    y = rng.integers(10, size=ROWS)
    return Case(rng.normal(size=(ROWS, 10)) + 1.5 * np.eye(10)[y], y, ())


def weak_signal(rng: Random) -> Case:
    X = rng.normal(size=(ROWS, 10))
    return Case(X, rng.random(ROWS) < expit(0.3 * X[:, 0]), ())


def noiseless(rng: Random) -> Case:
    X = rng.normal(size=(ROWS, 12))
    return Case(X, (X @ rng.normal(size=(12, 4))).argmax(axis=1), ())


def late(make: Maker, delays: Callable[[Random, np.ndarray], np.ndarray], rng: Random) -> Case:
    case = make(rng)
    case.delays = delays(rng, case.y)
    return case


def noisy_sign(X: np.ndarray, rng: Random) -> Case:
    return Case(X, (X[:, 0] + X[:, 1] > 0) ^ (rng.random(ROWS) < 0.1), ())


def independent(rng: Random) -> Case:
    return noisy_sign(rng.normal(size=(ROWS, 4)), rng)


def autoregressive(rng: Random) -> Case:
    return noisy_sign(lfilter([1], [1, -0.9], rng.normal(size=(ROWS, 4)), axis=0), rng)


def heavy_tailed(rng: Random) -> Case:
    return noisy_sign(rng.standard_t(1.5, (ROWS, 4)), rng)


def repeated(rng: Random) -> Case:
    case = independent(rng)
    return Case(case.X[ROW // 20], case.y[ROW // 20], ())


def deployed(make: Maker, rng: Random) -> Case:
    case = make(rng)
    return Case(case.X, case.y, (), {"prediction": case.X[:, 0] + 0.7 * case.X[:, 1] > 0})


def unlabelled(make: Maker, rng: Random) -> Case:
    case = make(rng)
    return Case(case.X, np.full(ROWS, np.nan), (), case.log)


def class_share(rng: Random) -> Case:
    y = rng.random(ROWS) < np.where(CHANGED, 0.9, 0.5)
    return Case(rng.normal(size=(ROWS, 3)) + y[:, None], y)


def input_shift(rng: Random) -> Case:
    X = rng.normal(size=(ROWS, 4))
    X[CHANGED, 0] += 1.5
    return Case(X, noisy_sign(X, rng).y)


class Score(NamedTuple):
    delays: list[int]
    recoveries: list[int]
    missed: int
    extra: int  # events that are not the first for their drift


def score(case: Case, events: list[ws.Event], kind: str) -> Score:
    delays, recoveries, missed = [], [], 0
    for number, (start, end) in enumerate(
        zip(case.drifts, [*case.drifts[1:], np.inf], strict=False)
    ):
        heals = bool(case.log) and number % 2 == 1 and kind == "concept"
        found = [
            event.row - start
            for event in events
            if start <= event.row < min(end, start + 10_000)
            and (event.kind, event.direction == "better") == (kind, heals)
        ]
        (recoveries if heals else delays).extend(found[:1])
        missed += not found
    closings = sum(  # that follow the first word of a recovery
        first.direction == second.direction == "better" and second.status == "ok"
        for first, second in pairwise(event for event in events if event.kind == "concept")
    )
    return Score(delays, recoveries, missed, len(events) - len(delays) - len(recoveries) - closings)


def mean(values: list[int]) -> str:
    if not values:
        return "-"
    error = np.std(values) / np.sqrt(len(values))
    digits = int(error < 3)
    return f"{np.mean(values):,.{digits}f} ± {error:.{digits}f}"


@dataclass
class Bench:
    runs: int
    seed: int
    data: Path | None

    def trials(self, make: Maker, **settings: Any) -> Iterator[tuple[Case, list, ws.Result]]:
        for seed in range(self.seed, self.seed + self.runs):
            case = make(np.random.default_rng(seed))
            yield case, *case.watch(seed=seed, **settings)

    def measure(self, make: Maker, kind: str = "concept", **settings: Any) -> dict[str, str]:
        scores, accuracies, labels = [], [], []
        for case, events, result in self.trials(make, **settings):
            scores.append(score(case, events, kind))
            accuracies.append(np.mean(result.predictions == case.y))
            labels.append(result.label_used.mean())
        drifts = sum(len(each.delays) + len(each.recoveries) + each.missed for each in scores)
        return {
            "Delay": mean([delay for each in scores for delay in each.delays]),
            "Recovery": mean([delay for each in scores for delay in each.recoveries]),
            "Missed": f"{sum(each.missed for each in scores)} of {drifts}",
            "Other events": f"{np.mean([each.extra for each in scores]):.2f}",
            "Accuracy": f"{np.mean(accuracies):.1%}",
            "Labels used": f"{np.mean(labels):.2%}",
        }

    def table(self, columns: list[str], cases: list[tuple[str, Maker, dict[str, Any]]]) -> Table:
        rows = ([name, *map(self.measure(make, **how).get, columns)] for name, make, how in cases)
        return ["Stream", *columns], rows

    def learner(self) -> Table:
        half = {"keep_labels": 0.5}
        cases = [
            (f"{name}, {title}", partial(generated, name, width=width), settings)
            for title, width, settings in (
                ("half the labels", 0, half),
                ("half the labels, 50-row transition", 50, half),
                ("budget of 5%", 0, {"label_budget": 0.05}),
                ("budget of 1%", 0, {"label_budget": 0.01}),
            )
            for name in ("sine1", "sine2", "mixed")
        ]
        cases += [
            ("sine1, 1,000-row transition", partial(generated, "sine1", width=1000), half),
            ("sine1, 5,000-row transition", partial(generated, "sine1", width=5000), half),
            ("Two classes of ten swap", two_of_ten, half),
            ("Hourly cycles, reversals", hourly, half),
            ("Class share 50% to 90% (`input`)", class_share, {"kind": "input", **half}),
            ("A feature moves by 1.5 sd (`input`)", input_shift, {"kind": "input", **half}),
        ]
        return self.table(["Delay", "Missed", "Other events", "Accuracy", "Labels used"], cases)

    def logs(self) -> Table:
        changes = {
            "Error 10% to 50%": partial(log, good=0.1, bad=0.5),
            "Error 10% to 20%": partial(log, good=0.1, bad=0.2),
            "2% positives, recall 80% to 30%": partial(
                log, good=(0.01, 0.2), bad=(0.01, 0.7), positives=0.02
            ),
        }
        jump = changes["Error 10% to 50%"]
        cases = [(name, make, {}) for name, make in changes.items()]
        cases += [
            (f"{name}, spells of 5,000", partial(make, spell=5000), {})
            for name, make in changes.items()
        ]
        scattered = partial(late, jump, lambda rng, y: rng.exponential(1000, ROWS))
        batched = partial(late, jump, lambda rng, y: 1000 - ROW % 1000 + 0.5)
        cases += [
            ("Error 10% to 50% over 5,000 rows", partial(jump, ramp=5000), {}),
            ("Scores go soft", partial(scored, soften=True), {}),
            ("A tenth of the labels flip", partial(scored, soften=False), {}),
            ("Recall 90% to 40% in two classes of 10", partial(many_classes, classes=10), {}),
            ("Recall 90% to 40% in two classes of 40", partial(many_classes, classes=40), {}),
            ("Error 10% to 50%, labels a mean 1,000 rows late, out of order", scattered, {}),
            ("Error 10% to 50%, labels in a batch every 1,000 rows", batched, {}),
            ("Error 10% to 50%, budget of 5%", jump, {"label_budget": 0.05}),
        ]
        return self.table(["Delay", "Recovery", "Missed", "Other events"], cases)

    def harms(self) -> Table:
        def row(name: str, make: Callable[[Random], tuple]) -> list[object]:
            delays, early, at = [], 0, 0 if "first row" in name else HARMED_FROM
            for seed in range(self.seed, self.seed + 20):
                monitor, (y, prediction, score) = ws.Monitor(), make(np.random.default_rng(seed))
                events = monitor.run(None, y, prediction=prediction, score=score).events
                early += sum(event.row < at for event in events)
                falls = [e.row - at for e in events if e.direction == "worse" and e.row >= at]
                delays += falls[:1] * (monitor.status()[None]["status"] == "degraded")
            return [name, mean(delays), f"{20 - len(delays)} of 20", early]

        rows = (row(name, make) for name, make in HARMS.items())
        return ["Stream", "Delay", "Missed", "Earlier events"], rows

    def rates(self) -> Table:
        plain = partial(generated, "sine1", drifts=())
        bare = partial(log, good=0.1, bad=0.1)
        with_features = partial(deployed, independent)
        settings = (10_000, 100_000)

        def wait(rng: Random, y: np.ndarray) -> np.ndarray:
            return rng.exponential(1000, ROWS)

        def realised(make: Maker, every: int) -> str:
            trials = self.trials(make, false_alarm_every=every)
            alarms = sum(len(events) for _, events, _ in trials)
            return f"{alarms * every / (self.runs * ROWS):.2f} ({alarms})"

        streams = {
            "Learner, labels": plain,
            "Features alone": partial(unlabelled, plain),
            "Log with features and labels": with_features,
            "Bare log, labels": bare,
            "Bare log alone": partial(unlabelled, bare),
            "Log of 30 classes, labels 1,000 rows late": partial(late, partial(steady, 30), wait),
            "Log of 1,000 classes": partial(steady, 1000),
            "Learner, 10 overlapping classes": overlapping,
            "Learner, a weak signal": weak_signal,
            "Learner, no noise": noiseless,
        }
        rows = ([name, *(realised(make, n) for n in settings)] for name, make in streams.items())
        return ["Stream", *(f"{every:,}" for every in settings)], rows

    def dependent(self) -> Table:
        streams = {
            "AR(1) inputs at 0.9": autoregressive,
            "Heavy tails": heavy_tailed,
            "Daily and weekly cycles": partial(hourly, drifts=()),
            "Every row 20 times": repeated,
        }
        cases = [(f"{name}, learner", make, {}) for name, make in streams.items()]
        cases += [(f"{name}, log", partial(deployed, make), {}) for name, make in streams.items()]
        fraud = partial(log, good=(0.01, 0.3), bad=(0.01, 0.3), positives=0.05)
        for name, waits in (("Positives", (5000, 50)), ("Negatives", (50, 5000))):
            make = partial(late, fraud, lambda rng, y, w=waits: rng.exponential(np.take(w, y)))
            cases.append((f"{name} labelled 100 times sooner, log", make, {}))
        return self.table(["Other events"], cases)

    def files(self) -> Table:
        def from_file(name: str, rng: Random) -> Case:
            table = pd.DataFrame(arff.loadarff(self.data / name)[0])
            text = table.select_dtypes(object).columns
            table[text] = table[text].map(bytes.decode)
            return Case(table.iloc[:, :-1], table.iloc[:, -1].to_numpy(object))

        names = sorted(path.name for path in self.data.glob("*.arff")) if self.data else []
        cases = [(name, partial(from_file, name), {"keep_labels": 0.5}) for name in names]
        return self.table(["Delay", "Missed", "Other events", "Accuracy"], cases)

    def real(self) -> Table:
        def rows() -> Iterator[list[object]]:
            for name, X, y in real_streams(self.data) if self.data else ():
                kinds = [event.kind for event in ws.Monitor().run(X, y).events]
                per_1000 = f"{1000 * len(kinds) / len(y):.2f}"
                yield [name, f"{len(y):,}", kinds.count("concept"), kinds.count("input"), per_1000]

        return ["Stream", "Rows", "`concept`", "`input`", "Events per 1,000 rows"], rows()


TABLES = ("learner", "files", "logs", "harms", "rates", "dependent", "real")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--data", type=Path, help="the folder of public streams")
    parser.add_argument("--runs", type=int, default=25, help="streams of 100,000 rows for a case")
    parser.add_argument("--seed", type=int, default=1000, help="tuning used seeds below 1000")
    options = parser.parse_args()
    bench = Bench(options.runs, options.seed, options.data)
    for name in options.tables or TABLES:
        if name not in TABLES:
            parser.error(f"there is no table {name!r}")
        print(f"\n## {name}\n")
        print_table(*getattr(bench, name)())


if __name__ == "__main__":
    main()
