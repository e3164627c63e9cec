"""The experiment's results as tables and plots, beside the published figures."""

import csv
import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from windshift.evaluation import paper
from windshift.evaluation.paper import STREAMS, Results, Setup, mean_and_margin

_MAIN = [*paper.READINGS, *paper.BASELINES, *paper.ADDED]
_HEADINGS = {  # and the decimals shown
    "delay": ("Delay", 1),
    "hits": ("True detections", 2),
    "false_alarms": ("False alarms", 1),
    "misses": ("Misses", 2),
    "milliseconds": ("Detector ms", 2),
    "bytes": ("Bytes", 0),
    "final_accuracy": ("Final accuracy", 1),
    "mean_accuracy": ("Mean accuracy", 2),
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(results: Results) -> list[Table]:
    """A cell is the mean ± half its 95% interval, with the published figure in brackets."""
    made = [
        Table(
            f"{stream.title()} (the paper's Table {number})",
            ["Method", *(heading for heading, _ in _HEADINGS.values())],
            [
                [setup.title, *(_beside(results, setup, stream, name) for name in _HEADINGS)]
                for setup in _MAIN
            ],
        )
        for number, stream in enumerate(STREAMS, 2)
    ]
    calm = {"calm_alarms": "alarms", "calm_hits": '"detections"', "calm_delay": '"delay"'}
    varied = {"false_alarms": "false alarms", "delay": "delay", "mean_accuracy": "accuracy"}
    thresholds = [setup for setups in paper.THRESHOLDS.values() for setup in setups.values()]
    return [
        *made,
        _across("The same streams with no drift, scored at the same rows", results, _MAIN, calm),
        _across("The threshold λ (the paper's Figure 5)", results, thresholds, varied),
        _clustering(results),
    ]


def records(results: Results) -> list[dict[str, Any]]:
    """One record for each figure."""
    found = []
    for (setup, stream), runs in results.items():
        for name in runs[0].keys() - {"curve"}:
            mean, margin = mean_and_margin([run[name] for run in runs])
            place = {"stream": stream, "method": setup.title, "measure": name, "runs": len(runs)}
            figures = {"mean": mean, "margin": None if math.isnan(margin) else margin}
            found.append(place | figures | {"published": _published(setup, stream, name)})
    return sorted(found, key=lambda record: (record["stream"], record["method"], record["measure"]))


def write_plots(path: Path, results: Results, rows: int) -> None:
    from windshift.evaluation import plots

    def mean(setup: Setup, name: str, streams: Sequence[str] = STREAMS) -> Any:
        return np.mean([run[name] for each in streams for run in results[setup, each]], axis=0)

    points = {setup.title: (mean(setup, "false_alarms"), mean(setup, "delay")) for setup in _MAIN}
    title = "Delay against false alarms a stream, over Sine1, Sine2 and Mixed"
    figures = [plots.delay_against_false_alarms(title, points)]
    for setups in paper.THRESHOLDS.values():
        lines = {
            _HEADINGS[name][0]: {
                stream: {at: mean(setup, name, [stream]) for at, setup in setups.items()}
                for stream in STREAMS
            }
            for name in ("false_alarms", "delay", "mean_accuracy")
        }
        figures.append(plots.panels(setups[100].title, "λ", lines))
    drawn = [setup for setup in _MAIN if setup.learner != "perceptron" and setup.method != "timer"]
    for stream in STREAMS:
        curves = {setup.title: mean(setup, "curve", [stream]) for setup in drawn}
        title = f"Accuracy along {stream.title()}"
        figures.append(plots.accuracy_curves(title, curves, rows, paper.drift_points(rows)))
    plots.write_page(path, figures)


def _across(title: str, results: Results, setups: list[Setup], measures: dict[str, str]) -> Table:
    columns = [(stream, name) for name in measures for stream in STREAMS]
    header, rows = [f"{stream.title()} {measures[name]}" for stream, name in columns], []
    for setup in setups:
        values = ([run[name] for run in results[setup, stream]] for stream, name in columns)
        rows.append([setup.title, *(_cell(each, 1) for each in values)])
    return Table(title, ["Method", *header], rows)


def _clustering(results: Results) -> Table:
    rows = []
    for setup, without in paper.WITHOUT_CLUSTERING.items():
        pairs = [zip(results[setup, each], results[without, each], strict=True) for each in STREAMS]
        gains = [[a["mean_accuracy"] - b["mean_accuracy"] for a, b in runs] for runs in pairs]
        rows.append([setup.title, *(_cell(each, 2) for each in gains)])
    title = "Points of mean accuracy that the k-prototypes step adds"
    return Table(title, ["Method", *map(str.title, STREAMS)], rows)


def _beside(results: Results, setup: Setup, stream: str, name: str) -> str:
    runs, published = results[setup, stream], _published(setup, stream, name)
    ours = _cell([run[name] for run in runs], _HEADINGS[name][1]) if name in runs[0] else "–"
    return ours if published is None else f"{ours} ({round(published, 1):g})"


def _cell(values: Sequence[float], decimals: int) -> str:
    mean, margin = mean_and_margin(values)
    spread = f" ± {margin:.{decimals}f}" if round(margin, decimals) > 0 else ""
    return f"{mean:.{decimals}f}{spread}"


def _published(setup: Setup, stream: str, name: str) -> float | None:
    in_paper = setup in paper.BASELINES or setup in paper.READINGS
    figure = _figures().get((stream, setup.method, setup.learner or ""), {}).get(name)
    return float(figure) if in_paper and figure else None


@cache
def _figures() -> dict[tuple[str, str, str], dict[str, str]]:
    """Tables 2 to 4 of Mahdi, Pardede, Ali and Cao 2020."""
    lines = files("windshift.evaluation").joinpath("published.csv").read_text().splitlines()
    return {(row["stream"], row["method"], row["learner"]): row for row in csv.DictReader(lines)}
