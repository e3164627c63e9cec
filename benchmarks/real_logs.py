"""The default method on real prediction logs, untouched and with faults planted in them.

Usage: python -m benchmarks.real_logs DIR [--logs NAME ...] [--tables NAME ...] [--plot FILE]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import windshift as ws
from benchmarks.peers import print_table

LOGS = ("elec", "cic", "census", "kdd", "claims", "hotel")
ROWS, PATIENCE = 40_000, 500
ROLES = {"y": "label", "prediction": "prediction", "score": "score", "time": "time"}
BREAKAGES = {
    "×100": lambda x, sd: 100 * x,
    "×2": lambda x, sd: 2 * x,
    "stuck": lambda x, sd: np.full_like(x, x[0]),
    "blank": lambda x, sd: np.full_like(x, np.nan),
    "up 2 sd": lambda x, sd: x + 2 * sd,
}


@dataclass
class Log:
    name: str
    reference: pd.DataFrame
    rows: pd.DataFrame

    @classmethod
    def read(cls, folder: Path, name: str) -> "Log":
        parts = (
            pd.read_parquet(folder / name / f"{p}.parquet") for p in ("reference", "production")
        )
        return cls(name, next(parts), next(parts)[:ROWS])

    def events(self, rows: pd.DataFrame | None = None, kind: str = "concept") -> list[ws.Event]:
        roles = {role: column for role, column in ROLES.items() if column in self.rows}
        monitor = ws.Monitor()
        monitor.set_reference(self.reference, **roles)
        found = monitor.run(self.rows if rows is None else rows, **roles).events
        return [event for event in found if event.kind == kind]

    def degraded(self, events: list[ws.Event]) -> np.ndarray:
        flags = np.zeros(len(self.rows), bool)
        for event in events:
            flags[event.row :] = event.status == "degraded"
        return flags

    def harmed(self) -> pd.Series:
        excess = wrong(self.rows) - wrong(self.reference).mean()
        return (excess.rolling(500).mean() >= 0.1) & (excess.rolling(100).mean() >= 0.1)

    def healthy(self) -> pd.Series:
        errors, usual = wrong(self.rows), wrong(self.reference)
        fine = errors.rolling(2000).mean() <= usual.mean() + 0.02
        for label, rate in usual.groupby(self.reference.label).mean().items():
            missed = errors.where(self.rows.label == label).rolling(2000, min_periods=1).mean()
            fine &= ~(missed > rate + 0.05)
        return fine


def wrong(rows: pd.DataFrame) -> pd.Series:
    return (rows.label != rows.prediction) * 1.0


def adwin_alarms(rows: pd.DataFrame) -> np.ndarray:
    return np.flatnonzero(ws.detectors.ADWIN().scan(wrong(rows)) == 2)


def share(flags: np.ndarray) -> str:
    return f"{np.mean(flags):.1%} of {len(flags):,}" if len(flags) else "-"


def status(logs: list[Log], trials: int) -> Iterator[dict]:
    caught, cleared, counts = [], [], np.zeros(3, int)

    def line(name: str, first: int, events: np.ndarray) -> dict:
        return {
            "Log": name,
            "`degraded` on harmed rows": share(np.concatenate(caught[first:])),
            "`ok` on healthy rows": share(np.concatenate(cleared[first:])),
            **dict(zip(["Concept events", "ADWIN's alarms", "Input events"], events, strict=True)),
        }

    for log in logs:
        events = log.events()
        caught.append(log.degraded(events)[log.harmed()])
        cleared.append(~log.degraded(events)[log.healthy()])
        own = np.array([len(events), len(adwin_alarms(log.rows)), len(log.events(kind="input"))])
        counts += own
        yield line(f"{log.name}, {len(log.rows):,} rows", -1, own)
    yield line("All", 0, counts)


def found(delays: list[int], middle=np.mean) -> str:
    return f"{share(np.less(delays, PATIENCE))}, {middle(delays):.0f}" if delays else "-"


def flips(logs: list[Log], trials: int) -> Iterator[dict]:
    """From a random row on, 30% or all of the labels flip, raising errors by 15 points or more."""
    totals: dict[str, list[int]] = {"Found, mean delay": [], "ADWIN": []}
    for log in logs:
        rng, delays = np.random.default_rng(0), {name: [] for name in totals}
        for fraction in [0.3, 1.0] * trials:
            at = int(rng.integers(1000, len(log.rows) - PATIENCE))
            rows = log.rows[: at + PATIENCE].copy()
            flipped = (rng.random(len(rows)) < fraction) & (rows.index >= at)
            rows["label"] = np.where(flipped, 1 - rows.label, rows.label)
            if wrong(rows)[at:].mean() - wrong(rows)[at - PATIENCE : at].mean() < 0.15:
                continue
            ours = [event.row for event in log.events(rows) if event.direction == "worse"]
            for name, alarms in zip(totals, (ours, adwin_alarms(rows)), strict=True):
                delays[name].append(
                    min((row - at for row in alarms if row >= at), default=PATIENCE)
                )
                totals[name].append(delays[name][-1])
        yield {"Log": log.name} | {name: found(each) for name, each in delays.items()}
    yield {"Log": "All"} | {name: found(each) for name, each in totals.items()}


def breakage(logs: list[Log], trials: int) -> Iterator[dict]:
    """From a random row on, a continuous column breaks. Delays are medians."""
    totals: dict[str, list[int]] = {name: [] for name in BREAKAGES}

    def line(name: str, delays: dict[str, list[int]]) -> dict:
        delays = delays | {"All": [delay for each in delays.values() for delay in each]}
        return {"Log": name} | {name: found(each, np.median) for name, each in delays.items()}

    for log in logs:
        numeric = log.reference.select_dtypes("number").drop(
            columns=ROLES.values(), errors="ignore"
        )
        columns = numeric.columns[numeric.nunique() > 50]
        rng, delays = np.random.default_rng(0), {name: [] for name in totals}
        for name, change in list(BREAKAGES.items()) * trials * bool(len(columns)):
            at, column = int(rng.integers(1000, len(log.rows) - PATIENCE)), rng.choice(columns)
            rows = log.rows[: at + PATIENCE].astype({column: float})
            rows.loc[at:, column] = change(rows[column][at:].to_numpy(), numeric[column].std())
            named = [
                event.row - at for event in log.events(rows, "input") if column in event.features
            ]
            delays[name].append(min((delay for delay in named if delay >= 0), default=PATIENCE))
            totals[name].append(delays[name][-1])
        yield line(log.name, delays)
    yield line("All", totals)


def plot(logs: list[Log], path: Path) -> None:
    from plotly.subplots import make_subplots

    figure = make_subplots(len(logs), subplot_titles=[log.name for log in logs])
    for place, log in enumerate(logs, 1):
        events, errors = log.events(), wrong(log.rows).rolling(200).mean()
        figure.add_scatter(y=log.degraded(events) * errors.max(), fill="tozeroy", row=place, col=1)
        figure.add_scatter(y=errors, row=place, col=1)
        rows, texts = [event.row for event in events], [event.summary for event in events]
        figure.add_scatter(x=rows, y=errors[rows], text=texts, mode="markers", row=place, col=1)
    figure.update_layout(height=250 * len(logs), showlegend=False).write_html(path)


TABLES = {each.__name__: each for each in (status, flips, breakage)}


def parser_for(tables: dict, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="each log's reference and production Parquet")
    parser.add_argument("--logs", nargs="*", default=LOGS)
    parser.add_argument("--tables", nargs="*", choices=tables, default=tables)
    parser.add_argument("--trials", type=int, default=20, help="for each log and kind of fault")
    return parser


def print_tables(tables: dict, options: argparse.Namespace) -> list[Log]:
    """Returns the logs that were read for them."""
    logs = [Log.read(options.folder, name) for name in options.logs]
    for name in options.tables:
        lines = list(tables[name](logs, options.trials))
        print_table(list(lines[0]), (line.values() for line in lines))
    return logs


def main() -> None:
    parser = parser_for(TABLES, __doc__)
    parser.add_argument("--plot", type=Path, help="an HTML page of the errors under the events")
    options = parser.parse_args()
    logs = print_tables(TABLES, options)
    if options.plot:
        plot(logs, options.plot)


if __name__ == "__main__":
    main()
